/* Arrays of 32-bit words, each distinct one kept once. Most tasks repeat another's registers. */
#ifndef RKRE_DIFF_COMPARE_POOL_H
#define RKRE_DIFF_COMPARE_POOL_H

#include "core/map.h"

/* A zeroed pool is empty. */
typedef struct rkre_pool {
    uint32_t *words;
    size_t count, capacity;
    rkre_map by_hash;
} rkre_pool;

/* Keeps `size` bytes, padded with zeros to whole words. False when out of memory. */
bool rkre_pool_add(rkre_pool *pool, const void *bytes, size_t size, uint32_t *id, uint64_t *hash);
/* The array, until the next is added. `size` may be NULL. */
const void *rkre_pool_get(const rkre_pool *pool, uint32_t id, size_t *size);
void rkre_pool_free(rkre_pool *pool);

static inline uint64_t rkre_hash_mix(uint64_t hash, uint64_t value)
{
    hash = (hash ^ value) * 0x9e3779b97f4a7c15U + 1;
    return hash ^ hash >> 32;
}

#endif
