#include "replay/placement.h"

#include <stdlib.h>
#include <string.h>

#include "core/util.h"

enum {
    GUARD_BYTE = 0xc3,
    LARGEST_SPARE_BYTES = 64 << 20,
};

uint32_t rkre_placement_domain(const rkre_placement *placement, uint32_t captured)
{
    return captured % rkre_device_about(placement->device)->domains;
}

static void drop_spares(rkre_placement *placement)
{
    while (placement->spare_count)
        rkre_bo_free(placement->spare[--placement->spare_count]);
}

/* The highest that fits, so that a run's addresses do not depend on how many came before it. */
static rkre_bo *take_spare(rkre_placement *placement, uint64_t size, uint32_t domain)
{
    rkre_bo **best = NULL;
    for (rkre_bo **bo = placement->spare; bo < placement->spare + placement->spare_count; bo++)
        if ((*bo)->domain == domain && (*bo)->size == rkre_align(RKRE_MAX(size, 1), RKRE_PAGE) &&
            (!best || (*bo)->address > (*best)->address))
            best = bo;
    if (!best)
        return NULL;
    rkre_bo *taken = *best;
    *best = placement->spare[--placement->spare_count];
    return taken;
}

static rkre_bo *create(rkre_placement *placement, uint64_t size, uint32_t domain, rkre_error *err)
{
    rkre_bo *bo = rkre_bo_create(placement->device, size, domain, err);
    if (bo || !placement->spare_count)
        return bo;
    drop_spares(placement);
    return rkre_bo_create(placement->device, size, domain, err);
}

rkre_bo *rkre_placement_take(rkre_placement *placement, uint64_t size, uint32_t domain,
                             rkre_error *err)
{
    rkre_bo *bo = take_spare(placement, size, domain);
    return bo ? bo : create(placement, size, domain, err);
}

void rkre_placement_give_back(rkre_placement *placement, rkre_bo *bo)
{
    if (!bo || bo->size > LARGEST_SPARE_BYTES) {
        rkre_bo_free(bo);
        return;
    }
    if (placement->spare_count == RKRE_COUNT(placement->spare))
        drop_spares(placement);
    placement->spare[placement->spare_count++] = bo;
}

static void leave_region(rkre_placement *placement, struct rkre_placed *placed)
{
    if (placed->region && --placed->region->buffers == 0) {
        rkre_placement_give_back(placement, placed->region->bo);
        free(placed->region);
    }
    placed->region = NULL;
}

void rkre_placement_reset(rkre_placement *placement)
{
    while (placement->placed_count)
        leave_region(placement, &placement->placed[--placement->placed_count]);
    rkre_map_free(&placement->by_id);
}

void rkre_placement_free(rkre_placement *placement)
{
    rkre_placement_reset(placement);
    drop_spares(placement);
    free(placement->placed);
}

static struct rkre_placed *entry_of(const rkre_placement *placement, const rkre_buffer *buffer)
{
    const uint64_t *position = rkre_map_get(&placement->by_id, buffer->id);
    return position ? &placement->placed[*position] : NULL;
}

rkre_region *rkre_placement_find(const rkre_placement *placement, const rkre_buffer *buffer)
{
    const struct rkre_placed *placed = entry_of(placement, buffer);
    return placed ? placed->region : NULL;
}

void rkre_placement_remove(rkre_placement *placement, const rkre_buffer *buffer)
{
    struct rkre_placed *placed = entry_of(placement, buffer);
    if (placed)
        leave_region(placement, placed);
}

/* Bit 6 of each byte is clear, so that floats of every width are finite and below 2. */
static void invent_bytes(uint8_t *bytes, uint64_t size, uint64_t seed)
{
    for (uint64_t done = 0; done < size; done += sizeof seed) {
        uint64_t value = rkre_random(&seed) & 0xbfbfbfbfbfbfbfbfULL;
        memcpy(bytes + done, &value, RKRE_MIN(sizeof value, size - done));
    }
}

/* Zeros are not written into a buffer that is still all zeros, so a sparse one stays sparse. */
static void copy_contents(const rkre_placement *placement, const rkre_region *region,
                          const rkre_buffer *buffer, uint64_t offset, uint64_t end, bool zeroed)
{
    uint8_t *bytes = region->bo->bytes + rkre_region_offset(region, buffer->address);
    while (offset < end) {
        rkre_extent run = rkre_memory_run(buffer, offset);
        size_t size = RKRE_MIN(run.size, end - offset);
        if (run.bytes)
            memcpy(bytes + offset, run.bytes, size);
        else if (run.lost && placement->invent)
            invent_bytes(bytes + offset, size, (uint64_t)buffer->id << 32 | offset);
        else if (!zeroed)
            memset(bytes + offset, 0, size);
        offset += size;
    }
}

static void renew_guards(const rkre_region *region)
{
    uint64_t after = region->guard + region->size;
    memset(region->bo->bytes, GUARD_BYTE, region->guard);
    memset(region->bo->bytes + after, region->guard ? GUARD_BYTE : 0, region->bo->size - after);
}

static rkre_region *create_region(rkre_placement *placement, uint32_t domain, uint64_t address,
                                  uint64_t size, bool *zeroed, rkre_error *err)
{
    rkre_region *region = calloc(1, sizeof *region);
    if (!region) {
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    *region = (rkre_region){.address = address, .size = size};
    region->guard = (uint64_t)placement->guard_pages * RKRE_PAGE;
    region->bo = take_spare(placement, size + 2 * region->guard, domain);
    *zeroed = !region->bo;
    if (!region->bo && !(region->bo = create(placement, size + 2 * region->guard, domain, err))) {
        free(region);
        return NULL;
    }
    renew_guards(region);
    return region;
}

rkre_region *rkre_placement_add(rkre_placement *placement, const rkre_buffer *buffer,
                                rkre_error *err)
{
    rkre_region *region = rkre_placement_find(placement, buffer);
    if (region)
        return region;
    struct rkre_placed *placed =
        RKRE_PUSH(placement->placed, placement->placed_count, placement->placed_capacity);
    if (!placed || !rkre_map_put(&placement->by_id, buffer->id, placement->placed_count - 1)) {
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    bool zeroed;
    uint32_t domain = rkre_placement_domain(placement, buffer->domain);
    if (!(region = create_region(placement, domain, buffer->address, buffer->size, &zeroed, err)))
        return NULL;
    *placed = (struct rkre_placed){buffer, region};
    region->buffers = 1;
    copy_contents(placement, region, buffer, 0, buffer->size, zeroed);
    return rkre_bo_to_device(region->bo, 0, region->bo->size, err) < 0 ? NULL : region;
}

int rkre_placement_join(rkre_placement *placement, const rkre_buffer *low, const rkre_buffer *high,
                        rkre_error *err)
{
    rkre_region *parts[2] = {rkre_placement_add(placement, low, err), NULL};
    if (!parts[0] || !(parts[1] = rkre_placement_add(placement, high, err)))
        return -1;
    if (parts[0] == parts[1])
        return 0;
    uint64_t start = RKRE_MIN(parts[0]->address, parts[1]->address);
    uint64_t end = RKRE_MAX(parts[0]->address + parts[0]->size, parts[1]->address + parts[1]->size);
    bool zeroed;
    rkre_region *whole =
        create_region(placement, parts[0]->bo->domain, start, end - start, &zeroed, err);
    if (!whole)
        return -1;
    for (size_t i = 0; i < 2; i++) {
        memcpy(whole->bo->bytes + rkre_region_offset(whole, parts[i]->address),
               parts[i]->bo->bytes + parts[i]->guard, parts[i]->size);
        whole->buffers += parts[i]->buffers;
    }
    for (size_t i = 0; i < placement->placed_count; i++)
        if (placement->placed[i].region == parts[0] || placement->placed[i].region == parts[1])
            placement->placed[i].region = whole;
    for (size_t i = 0; i < 2; i++) {
        rkre_placement_give_back(placement, parts[i]->bo);
        free(parts[i]);
    }
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): the entries of both buffers now own it
    return rkre_bo_to_device(whole->bo, 0, whole->bo->size, err);
}

int rkre_placement_refresh(rkre_placement *placement, const rkre_buffer *buffer, uint64_t offset,
                           uint64_t size, rkre_error *err)
{
    rkre_region *region = rkre_placement_find(placement, buffer);
    if (!region)
        return 0;
    copy_contents(placement, region, buffer, offset, offset + size, false);
    return rkre_bo_to_device(region->bo, rkre_region_offset(region, buffer->address + offset), size,
                             err);
}

int rkre_region_check_guards(rkre_region *region, rkre_error *err)
{
    const rkre_bo *bo = region->bo;
    uint64_t after = region->guard + region->size;
    if (!region->guard || (rkre_bytes_are(bo->bytes, region->guard, GUARD_BYTE) &&
                           rkre_bytes_are(bo->bytes + after, bo->size - after, GUARD_BYTE)))
        return 0;
    renew_guards(region);
    return rkre_bo_to_device(region->bo, 0, bo->size, err) < 0 ? -1 : 1;
}
