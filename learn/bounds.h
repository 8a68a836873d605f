/* Proposes where the fields of a register lie, from how its bits move. */
#ifndef RKRE_LEARN_BOUNDS_H
#define RKRE_LEARN_BOUNDS_H

#include "learn/frame.h"
#include "learn/solve/solver.h"

typedef struct rkre_bit_range {
    unsigned low, high;
} rkre_bit_range;

static inline uint32_t rkre_bit_mask(rkre_bit_range range)
{
    return UINT32_MAX >> (31 - range.high) & UINT32_MAX << range.low;
}

/* Covers those bits of `unclaimed` that are ever set on `rows`, lowest first. Returns how many
 * ranges that took, or -1. */
int rkre_bounds_propose(const rkre_frame *frame, rkre_solver *solver, const rkre_track *track,
                        rkre_rows rows, uint32_t unclaimed, rkre_bit_range ranges[32],
                        rkre_error *err);

#endif
