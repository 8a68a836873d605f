/* Tells what the model assumed. Every verdict with the oracle `model` comes with one of these. */
#ifndef RKRE_NPU_ASSUMED_H
#define RKRE_NPU_ASSUMED_H

#include "core/text.h"
#include "npu/assumptions.h"

/* In all of these, `assumed` may be NULL, and nothing is added when nothing was assumed. */

/* "assumed in 3 tasks, first in submit 0 task 1: DETAIL [name]", with no line ending. */
void rkre_assumption_line(const rkre_assumed *assumed, size_t index, rkre_text *text);
/* Such a line for each. */
void rkre_assumed_lines(const rkre_assumed *assumed, rkre_text *text);
/* ", assuming no-marker and stray-word", to follow the oracle. */
void rkre_assumed_names(const rkre_assumed *assumed, rkre_text *text);
/* The member "assumptions" of the open object: each name with its count of tasks. */
void rkre_assumed_put(const rkre_assumed *assumed, rkre_text *text);

#endif
