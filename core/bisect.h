/* Binary search. `is_before` holds for the items up to some place, and for none from there on:
 *
 *     RKRE_BISECT(at, count, items[at].address < address);
 *
 * declares `at`, and leaves it at the first item for which it does not hold, or at `count`. */
#ifndef RKRE_CORE_BISECT_H
#define RKRE_CORE_BISECT_H

#include <stddef.h>

#define RKRE_BISECT(at, count, is_before)                                                          \
    size_t at = 0;                                                                                 \
    for (size_t low = 0, high = (count); (at) = low + (high - low) / 2, low < high;)               \
    (is_before) ? (low = (at) + 1) : (high = (at))

#endif
