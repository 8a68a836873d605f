/* Patches as people write them. */
#ifndef RKRE_REPLAY_PATCH_H
#define RKRE_REPLAY_PATCH_H

#include "replay/replay.h"

/* "FIELD=VALUE" or "REGISTER=VALUE", with "@TASK" or "@SUBMIT.TASK" after it to name one task. The
 * value is the stored number, or the name of an enum's value. */
int rkre_patch_parse(const rkre_dict *dict, const char *text, rkre_patch *patch, rkre_error *err);

/* Fails unless each patch meets a word of a task that runs. */
int rkre_patches_check(rkre_reader *reader, const rkre_replay_options *options, rkre_error *err);

#endif
