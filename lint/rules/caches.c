/* Rules on cache maintenance. The NPU is not coherent with the CPU. */
#include <stdlib.h>

#include "lint/check.h"

/* Further unsynced runs of a buffer are forgotten, which can only hide a finding. */
enum {
    MAX_DIRTY = 8
};

typedef struct cached_buffer {
    rkre_span dirty[MAX_DIRTY]; /* the CPU wrote these, and has not synced them */
    size_t dirty_count;
    bool used;    /* by a job, so the capture has spoken of its bytes */
    bool cleaned; /* it was synced to the device at least once */
} cached_buffer;

struct lint_caches {
    rkre_map places; /* buffer id to index */
    cached_buffer *buffers;
    size_t count, capacity;
    uint32_t unread; /* a cached buffer that a job wrote, with no sync from the device since */
};

struct lint_caches *rkre_lint_caches_create(void)
{
    return calloc(1, sizeof(struct lint_caches));
}

void rkre_lint_caches_free(struct lint_caches *caches)
{
    if (!caches)
        return;
    rkre_map_free(&caches->places);
    free(caches->buffers);
    free(caches);
}

static cached_buffer *find(const rkre_linter *l, uint32_t id)
{
    const uint64_t *place = rkre_map_get(&l->caches->places, id);
    return place ? &l->caches->buffers[*place] : NULL;
}

static void add_buffer(rkre_linter *l, const rkre_buffer *buffer)
{
    struct lint_caches *caches = l->caches;
    if (l->driver == RKRE_DRIVER_RKNPU && !(buffer->flags & RKRE_MEM_CACHEABLE))
        return;
    if (!RKRE_PUSH(caches->buffers, caches->count, caches->capacity) ||
        !rkre_map_put(&caches->places, buffer->id, caches->count - 1))
        l->out_of_memory = true;
}

static void add_dirty(cached_buffer *buffer, rkre_span span)
{
    rkre_span *last = buffer->dirty_count ? &buffer->dirty[buffer->dirty_count - 1] : NULL;
    if (span.start >= span.end)
        return;
    if (last && span.start <= last->end && span.end >= last->start)
        *last = (rkre_span){RKRE_MIN(last->start, span.start), RKRE_MAX(last->end, span.end)};
    else if (buffer->dirty_count < MAX_DIRTY)
        buffer->dirty[buffer->dirty_count++] = span;
}

static void take_data(rkre_linter *l, const rkre_data *data)
{
    cached_buffer *buffer = find(l, data->buffer);
    if (!buffer)
        return;
    for (size_t i = 0; i < data->extent_count && !data->by_device; i++) {
        const rkre_extent *extent = &data->extents[i];
        /* A new buffer is zeros without anybody writing them. */
        if (extent->bytes || (buffer->used && !extent->lost))
            add_dirty(buffer, (rkre_span){extent->offset, extent->offset + extent->size});
    }
}

static void take_sync(rkre_linter *l, const rkre_sync *sync)
{
    cached_buffer *buffer = find(l, sync->buffer);
    if (sync->direction & RKRE_SYNC_FROM_DEVICE)
        l->caches->unread = 0;
    if (!buffer || !(sync->direction & RKRE_SYNC_TO_DEVICE))
        return;
    /* A capture tells which pages changed, but not always which bytes of them. */
    uint64_t first = sync->offset - sync->offset % RKRE_PAGE;
    uint64_t end = rkre_align(sync->offset + sync->size, RKRE_PAGE);
    cached_buffer before = *buffer;
    buffer->cleaned = true;
    buffer->dirty_count = 0;
    for (size_t i = 0; i < before.dirty_count; i++) {
        rkre_span span = before.dirty[i];
        add_dirty(buffer, (rkre_span){span.start, RKRE_MIN(span.end, first)});
        add_dirty(buffer, (rkre_span){RKRE_MAX(span.start, end), span.end});
    }
}

void rkre_lint_caches_event(rkre_linter *l, const rkre_event *event)
{
    if (!lint_knows(l, RKRE_UNKNOWN_SYNCS))
        return;
    if (event->kind == RKRE_EVENT_BUFFER)
        add_buffer(l, &event->buffer);
    else if (event->kind == RKRE_EVENT_DATA)
        take_data(l, &event->data);
    else if (event->kind == RKRE_EVENT_SYNC)
        take_sync(l, &event->sync);
    else if (event->kind == RKRE_EVENT_DONE && event->done.error)
        l->caches->unread = 0;
}

/* A recorder tells only which pages changed. The vendor's runtime patches its copy of an old
 * model's file, in pages that also hold the end of some weights. */
static bool only_shares_a_page(const rkre_linter *l, rkre_span dirty, rkre_span span)
{
    uint64_t first = rkre_align(RKRE_MAX(dirty.start, span.start), RKRE_PAGE);
    return dirty.start % RKRE_PAGE == 0 && dirty.end % RKRE_PAGE == 0 &&
           (span.start != 0 || l->compiled) && first + RKRE_PAGE > RKRE_MIN(dirty.end, span.end);
}

void rkre_lint_caches_access(rkre_linter *l, const rkre_buffer *of, rkre_span span,
                             const char *what, bool written, bool constant)
{
    cached_buffer *buffer = find(l, of->id);
    if (!buffer)
        return;
    buffer->used = true;
    if (written)
        l->caches->unread = of->id;
    for (size_t i = 0; i < buffer->dirty_count; i++) {
        rkre_span dirty = buffer->dirty[i];
        if (dirty.start >= span.end || dirty.end <= span.start ||
            (constant && only_shares_a_page(l, dirty, span)))
            continue;
        rkre_lint_report(l, RULE_MISSING_SYNC, NULL,
                         "the CPU wrote bytes %llu to %llu of buffer %u, which holds the %s, and "
                         "did not sync them",
                         (unsigned long long)dirty.start, (unsigned long long)dirty.end, of->id,
                         what);
        buffer->dirty_count = 0;
        buffer->cleaned = true;
    }
    /* rocket cleans a buffer when it creates it. */
    if (!buffer->cleaned && l->driver == RKRE_DRIVER_RKNPU)
        rkre_lint_doubt(
            l, RULE_MISSING_SYNC, NULL,
            "buffer %u, which holds the %s, is cached and was never synced to the device", of->id,
            what);
    buffer->cleaned = true;
}

/* Outputs that feed later jobs need no sync, so only a last job with none at all is suspect. */
void rkre_lint_caches_end(rkre_linter *l)
{
    if (l->caches->unread)
        rkre_lint_report(
            l, RULE_MISSING_READ_SYNC, NULL,
            "the job wrote the cached buffer %u, and nothing was synced from the device afterwards",
            l->caches->unread);
    l->caches->unread = 0;
}
