/* Which buffers each submit uses, how they were synced, and what they held. */
#include <stdlib.h>

#include "core/util.h"
#include "diff/compare/builder.h"

enum {
    /* An input up to this size is compared whole; a larger one where the job reads it. */
    WHOLE_BUFFER_BYTES = 1 << 20,
    MAX_RUNS = 1 << 20,
};

uint32_t rkre_tracker_buffer(const rkre_tracker *tracker, uint32_t id)
{
    const uint64_t *number = rkre_map_get(&tracker->by_id, id);
    return number ? (uint32_t)*number : RKRE_NONE;
}

static rkre_outline_buffer *buffer_of(const rkre_tracker *tracker, uint32_t id)
{
    uint32_t number = rkre_tracker_buffer(tracker, id);
    return number == RKRE_NONE ? NULL : &tracker->outline->buffers[number];
}

static bool add_buffer(rkre_tracker *tracker, const rkre_buffer *given)
{
    rkre_outline *outline = tracker->outline;
    rkre_outline_buffer *buffer =
        RKRE_PUSH(outline->buffers, outline->buffer_count, outline->buffer_room);
    if (!buffer)
        return false;
    *buffer = (rkre_outline_buffer){.buffer = *given, .freed = RKRE_NONE, .last_use = RKRE_NONE};
    return rkre_map_put(&tracker->by_id, given->id, outline->buffer_count - 1);
}

static void count_sync(rkre_syncs *syncs, const rkre_sync *sync, uint64_t size)
{
    uint64_t start = RKRE_MIN(sync->offset, size), end = start + RKRE_MIN(sync->size, size - start);
    syncs->start = syncs->count ? RKRE_MIN(syncs->start, start) : start;
    syncs->end = RKRE_MAX(syncs->end, end);
    syncs->bytes += end - start;
    syncs->count++;
    syncs->then_written = false;
}

static void add_sync(rkre_tracker *tracker, const rkre_sync *sync)
{
    rkre_outline_buffer *buffer = buffer_of(tracker, sync->buffer);
    if (!buffer)
        return;
    if (sync->direction & RKRE_SYNC_TO_DEVICE)
        count_sync(&buffer->to_device, sync, buffer->buffer.size);
    if (sync->direction & RKRE_SYNC_FROM_DEVICE && buffer->last_use != RKRE_NONE)
        count_sync(&tracker->outline->uses[buffer->last_use].from_device, sync,
                   buffer->buffer.size);
}

static void add_data(rkre_tracker *tracker, const rkre_data *data)
{
    rkre_outline_buffer *buffer = buffer_of(tracker, data->buffer);
    if (!buffer)
        return;
    buffer->version++;
    /* Zeros may be no more than the first sight of a new buffer. */
    for (size_t i = 0; i < data->extent_count && !data->by_device; i++)
        buffer->to_device.then_written |= data->extents[i].bytes != NULL;
}

bool rkre_tracker_event(rkre_tracker *tracker, const rkre_event *event)
{
    if (event->kind == RKRE_EVENT_BUFFER)
        return add_buffer(tracker, &event->buffer);
    if (event->kind == RKRE_EVENT_FREE && buffer_of(tracker, event->buffer.id))
        buffer_of(tracker, event->buffer.id)->freed = (uint32_t)tracker->outline->submit_count;
    else if (event->kind == RKRE_EVENT_SYNC)
        add_sync(tracker, &event->sync);
    else if (event->kind == RKRE_EVENT_DATA)
        add_data(tracker, &event->data);
    return true;
}

bool rkre_tracker_access(rkre_tracker *tracker, uint32_t number, uint32_t how, int64_t start,
                         int64_t end, const char *purpose)
{
    if (number == RKRE_NONE)
        return true;
    rkre_outline_buffer *buffer = &tracker->outline->buffers[number];
    bool code = how & (RKRE_USE_CODE | RKRE_USE_RECORDS);
    /* The vendor keeps regcmds behind the weights, and that buffer is better known by the latter.
     */
    if (!buffer->purpose || (!code && buffer->holds_code && buffer->last_use == RKRE_NONE))
        buffer->purpose = purpose;
    uint64_t from = RKRE_MIN((uint64_t)RKRE_MAX(start, 0), buffer->buffer.size);
    if (code)
        buffer->code_start = buffer->holds_code ? RKRE_MIN(buffer->code_start, from) : from;
    buffer->holds_code |= code;
    uint64_t to = RKRE_MIN((uint64_t)RKRE_MAX(end, 0), buffer->buffer.size);
    rkre_buffer_use *access =
        RKRE_PUSH(tracker->accesses, tracker->access_count, tracker->access_room);
    if (access)
        *access = (rkre_buffer_use){number, how, from, RKRE_MAX(from, to)};
    return access != NULL;
}

static int by_buffer_and_start(const void *first, const void *second)
{
    const rkre_buffer_use *a = first, *b = second;
    if (a->buffer != b->buffer)
        return a->buffer < b->buffer ? -1 : 1;
    if (a->how != b->how)
        return a->how < b->how ? -1 : 1;
    return (a->start > b->start) - (a->start < b->start);
}

/* Sorts the accesses, and joins those of one kind that touch. */
static void merge_accesses(rkre_tracker *tracker)
{
    if (!tracker->access_count)
        return;
    rkre_buffer_use *all = tracker->accesses, *last = all;
    qsort(all, tracker->access_count, sizeof *all, by_buffer_and_start);
    for (const rkre_buffer_use *next = all + 1; next < all + tracker->access_count; next++) {
        /* A read of unknown extent that follows another stays, to be extended. */
        bool open = next->start == next->end && next->start == last->end && last->start < last->end;
        if (next->buffer == last->buffer && next->how == last->how && next->start <= last->end &&
            !open)
            last->end = RKRE_MAX(last->end, next->end);
        else
            *++last = *next;
    }
    tracker->access_count = (size_t)(last - all) + 1;
}

static bool add_runs(rkre_outline *outline, const rkre_buffer *buffer, const rkre_buffer_use *span,
                     rkre_known_bytes *snapshot)
{
    for (uint64_t at = span->start; at < span->end;) {
        if (outline->run_count == MAX_RUNS) {
            outline->too_scattered = true;
            break;
        }
        rkre_extent run = rkre_memory_run(buffer, at);
        run.size = RKRE_MIN(run.size, span->end - at);
        at += run.size;
        if (!RKRE_RESERVE(outline->runs, outline->run_room, outline->run_count + 1))
            return false;
        /* Lost runs count against the limit too, which bounds the work. */
        outline->runs[outline->run_count++] = run;
        snapshot->partial |= run.lost;
        snapshot->count++;
    }
    return true;
}

/* Jobs that see the same bytes of an unchanged buffer share one snapshot. */
static bool take_snapshot(rkre_tracker *tracker, const rkre_buffer_use *spans, size_t count,
                          uint32_t *number)
{
    rkre_outline *outline = tracker->outline;
    const rkre_outline_buffer *buffer = &outline->buffers[spans->buffer];
    uint64_t key = rkre_hash_mix(rkre_hash_mix(0, spans->buffer), buffer->version);
    for (size_t i = 0; i < count; i++)
        key = rkre_hash_mix(rkre_hash_mix(key, spans[i].start), spans[i].end);
    const uint64_t *known = rkre_map_get(&tracker->snapshots, key);
    *number = (uint32_t)(known ? *known : outline->snapshot_count);
    if (known)
        return true;
    rkre_known_bytes *snapshot =
        RKRE_PUSH(outline->snapshots, outline->snapshot_count, outline->snapshot_room);
    if (!snapshot)
        return false;
    snapshot->first = outline->run_count;
    const rkre_buffer *bytes = rkre_memory_buffer(tracker->memory, buffer->buffer.id);
    for (size_t i = 0; i < count; i++) {
        snapshot->partial |= spans[i].start == spans[i].end;
        if (!add_runs(outline, bytes, &spans[i], snapshot))
            return false;
    }
    return rkre_map_put(&tracker->snapshots, key, *number);
}

/* Constants whose extent the registers do not tell are taken to reach to the next thing that the
 * job reads, or else to the regcmds or the buffer's end. */
static void extend_reads(const rkre_outline_buffer *buffer, rkre_buffer_use *reads, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t end = i + 1 < count ? reads[i + 1].start : buffer->buffer.size;
        if (buffer->holds_code)
            end = RKRE_MIN(end, buffer->code_start);
        if (reads[i].start == reads[i].end)
            reads[i].end = RKRE_MAX(reads[i].start, end);
    }
}

/* Regcmds hold addresses, so a buffer with any is never compared whole. */
static bool snapshot_inputs(rkre_tracker *tracker, rkre_use *use, rkre_buffer_use *reads,
                            size_t count)
{
    const rkre_outline_buffer *buffer = &tracker->outline->buffers[use->buffer];
    rkre_buffer_use whole = {use->buffer, RKRE_USE_READ, 0, buffer->buffer.size};
    if (use->how == RKRE_USE_READ && !buffer->holds_code && whole.end <= WHOLE_BUFFER_BYTES)
        return take_snapshot(tracker, &whole, 1, &use->before);
    if (!(use->how & RKRE_USE_WRITE))
        extend_reads(buffer, reads, count);
    return take_snapshot(tracker, reads, count, &use->before);
}

/* `accesses` are all of one buffer, and its reads come first. */
static bool add_use(rkre_tracker *tracker, rkre_buffer_use *accesses, size_t count)
{
    rkre_outline *outline = tracker->outline;
    rkre_outline_buffer *buffer = &outline->buffers[accesses->buffer];
    rkre_use *use = RKRE_PUSH(outline->uses, outline->use_count, outline->use_room);
    if (!use || !RKRE_RESERVE(tracker->writes, tracker->write_room, tracker->write_count + count))
        return false;
    *use = (rkre_use){
        .buffer = accesses->buffer,
        .before = RKRE_NONE,
        .after = RKRE_NONE,
        .to_device = buffer->to_device,
        .first_write = tracker->write_count,
    };
    buffer->to_device = (rkre_syncs){0};
    buffer->last_use = (uint32_t)outline->use_count - 1;
    size_t reads = 0;
    for (size_t i = 0; i < count; i++) {
        use->how |= accesses[i].how;
        reads += accesses[i].how == RKRE_USE_READ;
        if (accesses[i].how == RKRE_USE_WRITE && tracker->contents)
            tracker->writes[tracker->write_count++] = accesses[i];
    }
    use->writes = tracker->write_count - use->first_write;
    return !reads || !tracker->contents || snapshot_inputs(tracker, use, accesses, reads);
}

bool rkre_tracker_end_submit(rkre_tracker *tracker, rkre_outline_submit *submit)
{
    merge_accesses(tracker);
    submit->first_use = tracker->outline->use_count;
    for (size_t first = 0, end = 0; first < tracker->access_count; first = end) {
        while (end < tracker->access_count &&
               tracker->accesses[end].buffer == tracker->accesses[first].buffer)
            end++;
        if (!add_use(tracker, tracker->accesses + first, end - first))
            return false;
        submit->use_count++;
    }
    tracker->access_count = 0;
    return true;
}

bool rkre_tracker_outputs(rkre_tracker *tracker, const rkre_outline_submit *submit)
{
    for (size_t i = 0; i < submit->use_count; i++) {
        rkre_use *use = &tracker->outline->uses[submit->first_use + i];
        if (use->writes && use->after == RKRE_NONE &&
            !take_snapshot(tracker, tracker->writes + use->first_write, use->writes, &use->after))
            return false;
    }
    return true;
}

void rkre_tracker_free(rkre_tracker *tracker)
{
    rkre_map_free(&tracker->by_id);
    rkre_map_free(&tracker->snapshots);
    free(tracker->accesses);
    free(tracker->writes);
}
