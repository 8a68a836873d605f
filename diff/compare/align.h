/* Aligns two sequences of keys. */
#ifndef RKRE_DIFF_COMPARE_ALIGN_H
#define RKRE_DIFF_COMPARE_ALIGN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* `count` keys that are equal, from these positions on. */
typedef struct rkre_match {
    size_t at[2], count;
} rkre_match;

typedef struct rkre_matches {
    rkre_match *items; /* rising in both sequences; the caller's to free */
    size_t count, capacity;
} rkre_matches;

/* Appends the runs that the shortest edit script leaves alone. Where that script is too long to
 * find quickly, it goes by the keys that each sequence has once. False when out of memory. */
bool rkre_align_keys(const uint64_t *const keys[2], const size_t counts[2], rkre_matches *matches);

#endif
