/* Where a capture's buffers lie on the device. A buffer is placed when a job first needs it. */
#ifndef RKRE_REPLAY_PLACEMENT_H
#define RKRE_REPLAY_PLACEMENT_H

#include "core/map.h"
#include "core/memory.h"
#include "device/device.h"

/* One device buffer. It holds one buffer of the capture, or neighbours that an operand runs across,
 * as some of the vendor's programs do. */
typedef struct rkre_region {
    rkre_bo *bo;
    uint64_t address, size; /* in the capture */
    uint64_t guard;         /* bytes on each side */
    size_t buffers;
    uint64_t mark; /* for the user, to visit each region once */
} rkre_region;

typedef struct rkre_placement {
    rkre_device *device;
    uint32_t guard_pages;
    bool invent; /* unknown contents are seeded random bytes, not zeros */
    struct rkre_placed {
        const rkre_buffer *buffer;
        rkre_region *region; /* NULL once freed */
    } * placed;
    size_t placed_count, placed_capacity;
    rkre_map by_id; /* to positions in `placed` */
    rkre_bo *spare[64];
    size_t spare_count;
} rkre_placement;

/* Forgets every buffer, and keeps some device memory for the next run. */
void rkre_placement_reset(rkre_placement *placement);
void rkre_placement_free(rkre_placement *placement);

uint32_t rkre_placement_domain(const rkre_placement *placement, uint32_t captured);
/* A device buffer with any contents, and its return. */
rkre_bo *rkre_placement_take(rkre_placement *placement, uint64_t size, uint32_t domain,
                             rkre_error *err);
void rkre_placement_give_back(rkre_placement *placement, rkre_bo *bo);

/* NULL when the buffer is not on the device. */
rkre_region *rkre_placement_find(const rkre_placement *placement, const rkre_buffer *buffer);
/* Puts the buffer on the device, if it is not there, with the contents that the capture gives. */
rkre_region *rkre_placement_add(rkre_placement *placement, const rkre_buffer *buffer,
                                rkre_error *err);
/* Keeps two buffers as far apart as they are in the capture. */
int rkre_placement_join(rkre_placement *placement, const rkre_buffer *low, const rkre_buffer *high,
                        rkre_error *err);
/* Copies part of a buffer from the capture again, if it is on the device. */
int rkre_placement_refresh(rkre_placement *placement, const rkre_buffer *buffer, uint64_t offset,
                           uint64_t size, rkre_error *err);
void rkre_placement_remove(rkre_placement *placement, const rkre_buffer *buffer);

/* Where the capture's `address` lies in the region's device buffer. */
static inline uint64_t rkre_region_offset(const rkre_region *region, uint64_t address)
{
    return region->guard + (address - region->address);
}

/* 1 when the guard pages were written, which are then renewed; else 0, or -1. */
int rkre_region_check_guards(rkre_region *region, rkre_error *err);

#endif
