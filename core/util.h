/* Small arithmetic and growable arrays. */
#ifndef RKRE_CORE_UTIL_H
#define RKRE_CORE_UTIL_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define RKRE_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define RKRE_MIN(a, b) ((a) < (b) ? (a) : (b))
#define RKRE_MAX(a, b) ((a) > (b) ? (a) : (b))

static inline uint64_t rkre_ceil_div(uint64_t value, uint64_t unit)
{
    return value / unit + (value % unit != 0);
}

static inline uint64_t rkre_align(uint64_t value, uint64_t unit)
{
    return rkre_ceil_div(value, unit) * unit;
}

/* Makes room for `need` items in the array whose pointer is at `items`. False when out of memory,
 * and the array is then unchanged. */
bool rkre_reserve(void *items, size_t *capacity, size_t need, size_t item_size);
void *rkre_push(void *items, size_t *count, size_t *capacity, size_t item_size);

#define RKRE_RESERVE(items, capacity, need)                                                        \
    rkre_reserve(&(items), &(capacity), (need), sizeof *(items))
/* Appends one zeroed item and gives its address, or NULL when out of memory. */
#define RKRE_PUSH(items, count, capacity)                                                          \
    rkre_push(&(items), &(count), &(capacity), sizeof *(items))

/* A decimal or 0x integer, with an optional sign and nothing after it. */
bool rkre_parse_int(const char *text, int64_t *value);

/* The place of `name` in a NULL-terminated list, or -1. */
int rkre_name_index(const char *const *names, const char *name);
/* Whether the name ends so, in any case, after something else. */
bool rkre_has_ending(const char *name, const char *ending);
/* Whether all of one or more bytes have this value. */
bool rkre_bytes_are(const uint8_t *bytes, size_t size, uint8_t value);

/* Seeded random numbers (SplitMix64): the same on every machine. The state is the seed. */
uint64_t rkre_random(uint64_t *state);

/* CLOCK_MONOTONIC. */
uint64_t rkre_now_ns(void);

#endif
