/* The two allocators of a kernel driver: ranges of addresses, and small numbers. Zeroed ones are
 * empty. */
#ifndef RKRE_NPU_DRIVER_RANGES_H
#define RKRE_NPU_DRIVER_RANGES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct rkre_vrange {
    uint64_t start, size;
    void *owner;
} rkre_vrange;

typedef struct rkre_vranges {
    rkre_vrange *items; /* by rising start */
    size_t count, capacity;
    size_t packed; /* this many items lie from 0 with no gap */
} rkre_vranges;

/* Takes the lowest free range that ends on a multiple of `alignment`, at most at `limit`. Returns
 * 0, -ENOSPC or -ENOMEM. */
int rkre_vranges_take(rkre_vranges *ranges, uint64_t size, uint64_t alignment, uint64_t limit,
                      void *owner, uint64_t *start);
/* Takes a range that another allocator found free. Returns 0 or -ENOMEM. */
int rkre_vranges_put(rkre_vranges *ranges, uint64_t start, uint64_t size, void *owner);
const rkre_vrange *rkre_vranges_find(const rkre_vranges *ranges, uint64_t position);
/* Frees the range that holds `position`. */
void rkre_vranges_free(rkre_vranges *ranges, uint64_t position);

typedef struct rkre_vtable {
    void **items;
    size_t count, capacity;
    size_t packed; /* this many items are in use from the first */
} rkre_vtable;

/* The lowest free number from 1, or 0 when out of memory. */
uint32_t rkre_vtable_add(rkre_vtable *table, void *item);
void *rkre_vtable_get(const rkre_vtable *table, uint32_t number);
void rkre_vtable_remove(rkre_vtable *table, uint32_t number);

#endif
