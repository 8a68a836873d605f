/* Device memory for weights: a few large buffers, spread over the IOMMU domains and cut into
 * blocks. One caller at a time. */
#ifndef RKRE_LIB_ARENA_H
#define RKRE_LIB_ARENA_H

#include "device/device.h"

/* Set the first two members and zero the rest. */
typedef struct rkre_arena {
    rkre_device *device;
    uint64_t domain_bytes; /* the most that it takes of one domain */
    struct rkre_chunk *chunks;
    size_t chunk_count, chunk_capacity;
    uint64_t taken[RKRE_DOMAINS];
} rkre_arena;

typedef struct rkre_arena_block {
    rkre_bo *bo;
    uint64_t offset, size;
} rkre_arena_block;

int rkre_arena_take(rkre_arena *arena, uint64_t size, rkre_arena_block *block, rkre_error *err);
/* A buffer goes back to the driver with its last block. */
void rkre_arena_give(rkre_arena *arena, const rkre_arena_block *block);
void rkre_arena_free(rkre_arena *arena);
/* How many domains hold blocks. */
uint32_t rkre_arena_domains(const rkre_arena *arena);

#endif
