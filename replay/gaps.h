/* Every mode of a capture or a model that the software NPU lacks. A run stops at the first; this
 * looks at each task's registers alone, and computes nothing. */
#ifndef RKRE_REPLAY_GAPS_H
#define RKRE_REPLAY_GAPS_H

#include "core/reader.h"
#include "core/text.h"
#include "dict/dict.h"

/* Appends a line for each, with how many tasks need it and where the first is. Faults that show
 * only in a task's data, such as a damaged stream of weights, are not found. */
int rkre_gaps_text(rkre_reader *reader, const rkre_dict *dict, rkre_text *text, rkre_error *err);

#endif
