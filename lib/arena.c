#include "lib/arena.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/output.h"
#include "core/util.h"

enum {
    /* A new buffer is as large as all before it, within these bounds. */
    LEAST_CHUNK = 1 << 20,
    MOST_CHUNK = 64 << 20,
    /* Blocks share no cache line, so that syncing one leaves its neighbours alone. */
    BLOCK_ALIGN = 128,
};

typedef struct rkre_chunk {
    rkre_bo *bo;
    rkre_arena_block *blocks; /* by offset */
    size_t block_count, block_capacity;
    uint64_t free_bytes;
} chunk;

/* 1 when the first gap that is wide enough was taken, 0 when there is none, -1 on error. */
static int take_gap(chunk *from, uint64_t size, rkre_arena_block *block, rkre_error *err)
{
    uint64_t offset = 0;
    size_t index = 0;
    if (from->free_bytes < size)
        return 0;
    for (; index < from->block_count && from->blocks[index].offset - offset < size; index++)
        offset = from->blocks[index].offset + from->blocks[index].size;
    if (from->bo->size - offset < size)
        return 0;
    if (!RKRE_RESERVE(from->blocks, from->block_capacity, from->block_count + 1))
        return rkre_fail_memory(err);
    memmove(from->blocks + index + 1, from->blocks + index,
            (from->block_count++ - index) * sizeof *from->blocks);
    *block = from->blocks[index] = (rkre_arena_block){from->bo, offset, size};
    from->free_bytes -= size;
    return 1;
}

static int add_chunk(rkre_arena *arena, uint64_t size, uint32_t domain, rkre_error *err)
{
    uint64_t usual = RKRE_MIN(RKRE_MAX(arena->taken[domain], LEAST_CHUNK), MOST_CHUNK);
    uint64_t room = (arena->domain_bytes - arena->taken[domain]) / RKRE_PAGE * RKRE_PAGE;
    /* Weights come in runs of one size, so a multiple of it leaves nothing over. */
    uint64_t bytes = RKRE_MAX(RKRE_MIN(usual, room) / size, 1) * size;
    if (!RKRE_RESERVE(arena->chunks, arena->chunk_capacity, arena->chunk_count + 1))
        return rkre_fail_memory(err);
    rkre_bo *bo = rkre_bo_create(arena->device, bytes, domain, err);
    if (!bo)
        return -1;
    arena->chunks[arena->chunk_count++] = (chunk){.bo = bo, .free_bytes = bo->size};
    arena->taken[domain] += bo->size;
    return 0;
}

static int grow(rkre_arena *arena, uint64_t size, rkre_error *err)
{
    uint32_t domains = RKRE_MIN(rkre_device_about(arena->device)->domains, RKRE_DOMAINS);
    uint64_t needed = rkre_align(size, RKRE_PAGE);
    for (uint32_t domain = 0; domain < domains; domain++)
        if (needed <= arena->domain_bytes - arena->taken[domain])
            return add_chunk(arena, size, domain, err);
    return rkre_fail(err,
                     "no room for %" PRIu64 " bytes of weights: the device has %u IOMMU domain%s, "
                     "and weights may take %" PRIu64 " bytes of each",
                     size, domains, rkre_plural(domains), arena->domain_bytes);
}

int rkre_arena_take(rkre_arena *arena, uint64_t size, rkre_arena_block *block, rkre_error *err)
{
    size = rkre_align(size, BLOCK_ALIGN);
    int found = 0;
    for (size_t i = 0; found == 0 && i < arena->chunk_count; i++)
        found = take_gap(&arena->chunks[i], size, block, err);
    if (found == 0 && grow(arena, size, err) == 0)
        found = take_gap(&arena->chunks[arena->chunk_count - 1], size, block, err);
    return found > 0 ? 0 : -1;
}

static void drop_chunk(rkre_arena *arena, chunk *dropped)
{
    arena->taken[dropped->bo->domain] -= dropped->bo->size;
    rkre_bo_free(dropped->bo);
    free(dropped->blocks);
    *dropped = arena->chunks[--arena->chunk_count];
}

void rkre_arena_give(rkre_arena *arena, const rkre_arena_block *block)
{
    chunk *owner = arena->chunks;
    while (owner->bo != block->bo)
        owner++;
    size_t index = 0;
    while (owner->blocks[index].offset != block->offset)
        index++;
    memmove(owner->blocks + index, owner->blocks + index + 1,
            (--owner->block_count - index) * sizeof *owner->blocks);
    owner->free_bytes += block->size;
    if (owner->block_count == 0)
        drop_chunk(arena, owner);
}

void rkre_arena_free(rkre_arena *arena)
{
    while (arena->chunk_count > 0)
        drop_chunk(arena, &arena->chunks[arena->chunk_count - 1]);
    free(arena->chunks);
    arena->chunks = NULL;
    arena->chunk_capacity = 0;
}

uint32_t rkre_arena_domains(const rkre_arena *arena)
{
    uint32_t count = 0;
    for (size_t domain = 0; domain < RKRE_DOMAINS; domain++)
        count += arena->taken[domain] > 0;
    return count;
}
