#include "diff/compare/pool.h"

#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "core/util.h"

/* An array's id is the position of its size in bytes, which its words follow. */

bool rkre_pool_add(rkre_pool *pool, const void *bytes, size_t size, uint32_t *id, uint64_t *hash)
{
    *hash = XXH3_64bits(bytes, size);
    const uint64_t *known = rkre_map_get(&pool->by_hash, *hash);
    if (known && pool->words[*known] == size &&
        (!size || memcmp(pool->words + *known + 1, bytes, size) == 0)) {
        *id = (uint32_t)*known;
        return true;
    }
    size_t end = pool->count + 1 + rkre_ceil_div(size, sizeof *pool->words);
    if (end > UINT32_MAX || !RKRE_RESERVE(pool->words, pool->capacity, end) ||
        !rkre_map_put(&pool->by_hash, *hash, pool->count))
        return false;
    *id = (uint32_t)pool->count;
    pool->words[end - 1] = 0;
    pool->words[*id] = (uint32_t)size;
    if (size)
        memcpy(pool->words + *id + 1, bytes, size);
    pool->count = end;
    return true;
}

const void *rkre_pool_get(const rkre_pool *pool, uint32_t id, size_t *size)
{
    if (size)
        *size = pool->words[id];
    return pool->words + id + 1;
}

void rkre_pool_free(rkre_pool *pool)
{
    free(pool->words);
    rkre_map_free(&pool->by_hash);
    *pool = (rkre_pool){0};
}
