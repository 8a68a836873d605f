/* Turns a captured submit into the one to replay, still at the capture's addresses: tasks are
 * selected, chained as rknpu needs, and patched. */
#ifndef RKRE_REPLAY_EDIT_H
#define RKRE_REPLAY_EDIT_H

#include "replay/replay.h"

/* `to` becomes a submit event that holds only the tasks that run, which may be none. Returns 1 when
 * tasks were left out, 0 when not, -1 on error. `to` is the caller's to clear in every case. */
int rkre_edit_submit(const rkre_header *header, const rkre_submit *from,
                     const rkre_replay_options *options, rkre_event *to, rkre_error *err);

/* Whether the patch is for this task, and the task writes its register, or starts its block. */
bool rkre_patch_meets_word(const rkre_patch *patch, uint32_t submit, const rkre_task *task);
bool rkre_patch_meets_block(const rkre_patch *patch, uint32_t submit, const rkre_task *task);
/* Patches the words of a task of that submit, in place. */
void rkre_patches_apply(const rkre_replay_options *options, uint32_t submit, rkre_task *task);

#endif
