/* Patches as people write them. */
#ifndef RKRE_REPLAY_PATCH_H
#define RKRE_REPLAY_PATCH_H

#include "replay/replay.h"

/* "FIELD=VALUE" or "REGISTER=VALUE", with "@TASK" or "@SUBMIT.TASK" after it to name one task. The
 * value is the stored number, or the name of an enum's value. */
int rkre_patch_parse(const rkre_dict *dict, const char *text, rkre_patch *patch, rkre_error *err);

/* Fails unless the patch meets a word of a task that runs. With `may_add`, a task that starts the
 * register's block will do, and the patch is then made to add a word. */
int rkre_patch_aim(rkre_patch *patch, rkre_reader *reader, const rkre_replay_options *options,
                   bool may_add, rkre_error *err);

#endif
