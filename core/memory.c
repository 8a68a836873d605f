#include "core/memory.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/bisect.h"
#include "core/map.h"
#include "core/util.h"

enum {
    MAX_LIVE_BUFFERS = 1 << 18,
    /* Buffers overlap only when one was imported twice or its free was lost. */
    OVERLAP_SEARCH_DEPTH = 8,
};

typedef struct tracked {
    rkre_buffer buffer; /* first, so that a buffer leads back to this */
    bool live;
    rkre_extent *runs; /* disjoint, by rising offset */
    size_t run_count, run_capacity;
} tracked;

struct rkre_memory {
    tracked **all, **live;
    size_t all_count, all_capacity, live_count, live_capacity;
    rkre_map by_id; /* to positions in `all` */
};

rkre_memory *rkre_memory_create(rkre_error *err)
{
    rkre_memory *memory = calloc(1, sizeof *memory);
    if (!memory)
        rkre_error_set(err, "out of memory");
    return memory;
}

void rkre_memory_reset(rkre_memory *memory)
{
    for (size_t i = 0; i < memory->all_count; i++) {
        free(memory->all[i]->runs);
        free(memory->all[i]);
    }
    free(memory->all);
    free(memory->live);
    rkre_map_free(&memory->by_id);
    *memory = (rkre_memory){0};
}

void rkre_memory_free(rkre_memory *memory)
{
    if (memory)
        rkre_memory_reset(memory);
    free(memory);
}

static tracked *by_id(const rkre_memory *memory, uint32_t id)
{
    const uint64_t *position = rkre_map_get(&memory->by_id, id);
    return position ? memory->all[*position] : NULL;
}

/* The position of the first live buffer that starts after the address. */
static size_t live_after(const rkre_memory *memory, uint32_t domain, uint64_t address)
{
    RKRE_BISECT(at, memory->live_count,
                memory->live[at]->buffer.domain < domain ||
                    (memory->live[at]->buffer.domain == domain &&
                     memory->live[at]->buffer.address <= address));
    return at;
}

static int add_buffer(rkre_memory *memory, const rkre_buffer *buffer, rkre_error *err)
{
    if (!buffer->id || by_id(memory, buffer->id))
        return rkre_fail(err, "buffer id %u is %s", buffer->id,
                         buffer->id ? "used twice" : "not allowed");
    if (buffer->size > RKRE_MAX_BUFFER_BYTES || buffer->address > UINT64_MAX - buffer->size)
        return rkre_fail(err, "buffer %u: %" PRIu64 " bytes at 0x%" PRIx64 " fit no address space",
                         buffer->id, buffer->size, buffer->address);
    if (memory->live_count == MAX_LIVE_BUFFERS)
        return rkre_fail(err, "more than %d buffers are live at once", MAX_LIVE_BUFFERS);
    tracked *entry = calloc(1, sizeof *entry);
    if (!entry || !RKRE_RESERVE(memory->all, memory->all_capacity, memory->all_count + 1) ||
        !RKRE_RESERVE(memory->live, memory->live_capacity, memory->live_count + 1) ||
        !rkre_map_put(&memory->by_id, buffer->id, memory->all_count)) {
        free(entry);
        return rkre_fail_memory(err);
    }
    *entry = (tracked){.buffer = *buffer, .live = true};
    memory->all[memory->all_count++] = entry;
    size_t at = live_after(memory, buffer->domain, buffer->address);
    memmove(memory->live + at + 1, memory->live + at, (memory->live_count++ - at) * sizeof entry);
    memory->live[at] = entry;
    return 0;
}

static void free_buffer(rkre_memory *memory, tracked *entry)
{
    if (!entry->live)
        return;
    entry->live = false;
    size_t at = live_after(memory, entry->buffer.domain, entry->buffer.address) - 1;
    while (memory->live[at] != entry)
        at--;
    memmove(memory->live + at, memory->live + at + 1, (--memory->live_count - at) * sizeof entry);
}

/* The position of the first run that ends after `offset`. */
static size_t run_reaching(const tracked *entry, uint64_t offset)
{
    RKRE_BISECT(at, entry->run_count, entry->runs[at].offset + entry->runs[at].size <= offset);
    return at;
}

static rkre_extent tail_from(rkre_extent run, uint64_t offset)
{
    uint64_t skipped = offset - run.offset;
    return (rkre_extent){offset, run.size - skipped, run.bytes ? run.bytes + skipped : NULL,
                         run.lost};
}

/* Lays `extent` over the runs, keeping the parts of those that stick out on either side. */
static bool overlay(tracked *entry, rkre_extent extent)
{
    if (!RKRE_RESERVE(entry->runs, entry->run_capacity, entry->run_count + 2))
        return false;
    uint64_t end = extent.offset + extent.size;
    size_t first = run_reaching(entry, extent.offset), last = run_reaching(entry, end);
    rkre_extent pieces[3];
    size_t count = 0;
    if (first < entry->run_count && entry->runs[first].offset < extent.offset) {
        pieces[count] = entry->runs[first];
        pieces[count++].size = extent.offset - entry->runs[first].offset;
    }
    pieces[count++] = extent;
    if (last < entry->run_count && entry->runs[last].offset < end)
        pieces[count++] = tail_from(entry->runs[last++], end);
    if (first + count != last)
        memmove(entry->runs + first + count, entry->runs + last,
                (entry->run_count - last) * sizeof extent);
    memcpy(entry->runs + first, pieces, count * sizeof extent);
    entry->run_count += count - (last - first);
    return true;
}

static int add_data(tracked *entry, const rkre_data *data, rkre_error *err)
{
    uint64_t size = entry->buffer.size;
    for (size_t i = 0; i < data->extent_count; i++) {
        rkre_extent extent = data->extents[i];
        if (extent.offset > size || extent.size > size - extent.offset)
            return rkre_fail(err,
                             "%" PRIu64 " bytes at offset %" PRIu64
                             " do not fit buffer %u of %" PRIu64 " bytes",
                             extent.size, extent.offset, data->buffer, size);
        if (extent.size && !overlay(entry, extent))
            return rkre_fail_memory(err);
    }
    return 0;
}

int rkre_memory_apply(rkre_memory *memory, const rkre_event *event, rkre_error *err)
{
    if (event->kind == RKRE_EVENT_BUFFER)
        return add_buffer(memory, &event->buffer, err);
    if (event->kind != RKRE_EVENT_FREE && event->kind != RKRE_EVENT_DATA)
        return 0;
    uint32_t id = event->kind == RKRE_EVENT_FREE ? event->buffer.id : event->data.buffer;
    tracked *entry = by_id(memory, id);
    if (!entry)
        return rkre_fail(err, "no buffer has the id %u", id);
    if (event->kind == RKRE_EVENT_DATA)
        return add_data(entry, &event->data, err);
    free_buffer(memory, entry);
    return 0;
}

const rkre_buffer *rkre_memory_buffer(const rkre_memory *memory, uint32_t id)
{
    return (const rkre_buffer *)by_id(memory, id);
}

bool rkre_memory_is_live(const rkre_buffer *buffer)
{
    return ((const tracked *)buffer)->live;
}

const rkre_buffer *rkre_memory_find(const rkre_memory *memory, uint32_t domain, uint64_t address)
{
    size_t at = live_after(memory, domain, address);
    for (int depth = 0; at > 0 && depth < OVERLAP_SEARCH_DEPTH; depth++) {
        const rkre_buffer *buffer = &memory->live[--at]->buffer;
        if (buffer->domain == domain && address - buffer->address < buffer->size)
            return buffer;
    }
    return NULL;
}

const rkre_buffer *rkre_memory_next(const rkre_memory *memory, uint32_t domain, rkre_span *span)
{
    const rkre_buffer *buffer =
        span->start < span->end ? rkre_memory_find(memory, domain, span->start) : NULL;
    if (buffer)
        span->start = buffer->address + buffer->size;
    return buffer;
}

size_t rkre_memory_live_count(const rkre_memory *memory)
{
    return memory->live_count;
}

const rkre_buffer *rkre_memory_live(const rkre_memory *memory, size_t index)
{
    return &memory->live[index]->buffer;
}

rkre_extent rkre_memory_run(const rkre_buffer *buffer, uint64_t offset)
{
    const tracked *entry = (const tracked *)buffer;
    size_t at = run_reaching(entry, offset);
    uint64_t next = at < entry->run_count ? entry->runs[at].offset : buffer->size;
    if (at == entry->run_count || next > offset)
        return (rkre_extent){.offset = offset, .size = next - offset, .lost = true};
    return tail_from(entry->runs[at], offset);
}

bool rkre_memory_read(const rkre_buffer *buffer, uint64_t offset, void *bytes, uint64_t size)
{
    bool known = true;
    for (uint8_t *to = bytes; size;) {
        rkre_extent run = {.size = size, .lost = true};
        if (offset < buffer->size)
            run = rkre_memory_run(buffer, offset);
        size_t part = RKRE_MIN(run.size, size);
        if (run.bytes)
            memcpy(to, run.bytes, part);
        else
            memset(to, 0, part);
        known &= !run.lost;
        to += part;
        offset += part;
        size -= part;
    }
    return known;
}
