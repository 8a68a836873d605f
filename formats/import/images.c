/* Buffers and their bytes, and which of those a job wrote. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/bisect.h"
#include "decode/cursor.h"
#include "formats/import/importer.h"

/* Past any address or size that an NPU can reach, and far from overflow. */
static const uint64_t ADDRESS_LIMIT = 1ULL << 40;

enum {
    /* Dumps fold runs of zeros, so contents may outgrow the file, but only so far. */
    FREE_BYTES = 64 << 20,
    BYTES_PER_INPUT_BYTE = 256,
};

static bool append(rkre_dumped_buffer ***list, size_t *count, size_t *capacity,
                   rkre_dumped_buffer *image)
{
    if (!rkre_reserve((void *)list, capacity, *count + 1, sizeof(rkre_dumped_buffer *)))
        return false;
    (*list)[(*count)++] = image;
    return true;
}

rkre_dumped_buffer *rkre_importer_add_image(rkre_importer *importer, uint32_t handle, uint64_t size,
                                            rkre_error *err)
{
    if (size == 0 || size > ADDRESS_LIMIT) {
        rkre_error_set(err, "a buffer cannot have %" PRIu64 " bytes", size);
        return NULL;
    }
    if (importer->image_count == RKRE_IMPORT_MAX_BUFFERS) {
        rkre_error_set(err, "has more than the limit of %d buffers", RKRE_IMPORT_MAX_BUFFERS);
        return NULL;
    }
    rkre_dumped_buffer *image = calloc(1, sizeof *image);
    if (!image ||
        !append(&importer->images, &importer->image_count, &importer->image_capacity, image)) {
        free(image);
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    image->buffer = (rkre_buffer){.handle = handle, .size = size};
    return image;
}

static int grow(rkre_importer *importer, rkre_dumped_buffer *image, uint64_t length,
                rkre_error *err)
{
    uint64_t fair = FREE_BYTES + importer->input_bytes * BYTES_PER_INPUT_BYTE;
    uint64_t limit = RKRE_MIN(fair, (uint64_t)RKRE_IMPORT_MAX_BYTES);
    importer->total_bytes += length - image->length;
    if (importer->total_bytes > limit)
        return rkre_fail(err,
                         "the buffers' contents pass the limit of %" PRIu64 " MiB for this file",
                         limit >> 20);
    if (!RKRE_RESERVE(image->bytes, image->capacity, (size_t)length))
        return rkre_fail_memory(err);
    memset(image->bytes + image->length, 0, (size_t)length - image->length);
    image->length = (size_t)length;
    return 0;
}

int rkre_image_put(rkre_importer *importer, rkre_dumped_buffer *image, uint64_t offset,
                   const void *bytes, uint64_t size, rkre_error *err)
{
    if (offset >= image->buffer.size || size == 0)
        return 0;
    size = RKRE_MIN(size, image->buffer.size - offset);
    if (bytes && offset + size > image->length && grow(importer, image, offset + size, err) < 0)
        return -1;
    if (bytes)
        memcpy(image->bytes + offset, bytes, (size_t)size);
    if (offset > image->known)
        return 0;
    if (image->known == 0 &&
        !append(&importer->filled, &importer->filled_count, &importer->filled_capacity, image))
        return rkre_fail_memory(err);
    image->known = RKRE_MAX(image->known, offset + size);
    return 0;
}

static int add_buffer_event(rkre_importer *importer, rkre_event_kind kind,
                            const rkre_buffer *buffer, rkre_error *err)
{
    rkre_event *event = rkre_capture_add(importer->capture, kind, err);
    if (!event)
        return -1;
    event->buffer = *buffer;
    return rkre_memory_apply(importer->memory, event, err);
}

int rkre_importer_drop_buffer(rkre_importer *importer, uint32_t id, rkre_error *err)
{
    const rkre_buffer *buffer = rkre_memory_buffer(importer->memory, id);
    if (!buffer || !rkre_memory_is_live(buffer))
        return 0;
    return add_buffer_event(importer, RKRE_EVENT_FREE, &(rkre_buffer){.id = id}, err);
}

/* The last live buffer that starts before `end`, or NULL. */
static const rkre_buffer *live_before(const rkre_memory *memory, uint64_t end)
{
    RKRE_BISECT(at, rkre_memory_live_count(memory), rkre_memory_live(memory, at)->address < end);
    return at ? rkre_memory_live(memory, at - 1) : NULL;
}

int rkre_importer_announce(rkre_importer *importer, size_t index, rkre_error *err)
{
    rkre_dumped_buffer *image = importer->images[index];
    rkre_buffer *buffer = &image->buffer;
    if (buffer->address > ADDRESS_LIMIT)
        return rkre_fail(err, "0x%" PRIx64 " is not a device address", buffer->address);

    /* Most dumps do not show frees, so an address in new use is the only sign of one. */
    const rkre_buffer *old = NULL;
    while ((old = live_before(importer->memory, buffer->address + buffer->size)) &&
           old->address + old->size > buffer->address)
        if (rkre_importer_drop_buffer(importer, old->id, err) < 0)
            return -1;

    image->placed = true;
    buffer->id = (uint32_t)importer->by_id.count + 1;
    if (!rkre_map_put(&importer->by_id, buffer->id, index))
        return rkre_fail_memory(err);
    return add_buffer_event(importer, RKRE_EVENT_BUFFER, buffer, err);
}

rkre_dumped_buffer *rkre_importer_add_buffer(rkre_importer *importer, const char *line,
                                             const char *address_key, rkre_error *err)
{
    /* The driver maps whole pages, whatever size was asked for. */
    uint64_t size = rkre_align(RKRE_MIN(rkre_key(line, "size"), 2 * ADDRESS_LIMIT), RKRE_PAGE);
    rkre_dumped_buffer *image =
        rkre_importer_add_image(importer, (uint32_t)rkre_key(line, "handle"), size, err);
    if (!image)
        return NULL;
    image->buffer.address = rkre_key(line, address_key);
    image->buffer.flags = (uint32_t)rkre_key(line, "flags");
    return rkre_importer_announce(importer, importer->image_count - 1, err) < 0 ? NULL : image;
}

rkre_dumped_buffer *rkre_importer_image_at(const rkre_importer *importer, uint64_t address)
{
    const rkre_buffer *buffer = rkre_memory_find(importer->memory, 0, address);
    return buffer ? importer->images[*rkre_map_get(&importer->by_id, buffer->id)] : NULL;
}

int rkre_importer_accesses(rkre_importer *importer, rkre_spans *all, rkre_spans *writes,
                           rkre_error *err)
{
    const rkre_dict *dict = rkre_importer_dict(importer, err);
    rkre_cursor *cursor = dict ? rkre_cursor_create(dict, err) : NULL;
    if (!cursor)
        return -1;
    bool ok = true;
    for (size_t i = 0; i < importer->submit_count; i++) {
        rkre_cursor_start(cursor, &importer->submits[i], importer->memory);
        for (const rkre_step *step; (step = rkre_cursor_next(cursor));)
            for (const rkre_access *a = step->accesses; a < step->accesses + step->access_count;
                 a++)
                ok &= rkre_spans_add(all, a->span) &&
                      (!a->written || rkre_spans_add(writes, a->span));
    }
    rkre_cursor_free(cursor);
    rkre_spans_sort(all);
    rkre_spans_sort(writes);
    return ok ? 0 : rkre_fail_memory(err);
}

static int add_bytes(rkre_importer *importer, const rkre_dumped_buffer *image, uint64_t first,
                     uint64_t end, bool by_device, rkre_error *err)
{
    uint32_t id = image->buffer.id;
    uint64_t stored = RKRE_MAX(first, RKRE_MIN(end, (uint64_t)image->length));
    if (first < stored && rkre_capture_add_data(importer->capture, id, first, image->bytes + first,
                                                stored - first, by_device, err) < 0)
        return -1;
    if (stored >= end)
        return 0;
    return rkre_capture_add_data(importer->capture, id, stored, NULL, end - stored, by_device, err);
}

/* Adds either the parts of the image that some task writes, or the others. */
static int add_parts(rkre_importer *importer, const rkre_dumped_buffer *image,
                     const rkre_spans *writes, bool written, rkre_error *err)
{
    uint64_t base = image->buffer.address, at = 0;
    const rkre_span *span = rkre_spans_overlap(writes, (rkre_span){base, base + image->known});
    for (; span && span < writes->items + writes->count && span->start < base + image->known;
         span++) {
        uint64_t first = RKRE_MAX(base + at, span->start) - base;
        uint64_t end = RKRE_MAX(first, RKRE_MIN(image->known, span->end - base));
        if (add_bytes(importer, image, written ? first : at, written ? end : first, written, err) <
            0)
            return -1;
        at = end;
    }
    return written ? 0 : add_bytes(importer, image, at, image->known, false, err);
}

static int add_contents(rkre_importer *importer, const rkre_spans *writes, bool written,
                        rkre_error *err)
{
    for (size_t i = 0; i < importer->filled_count; i++) {
        const rkre_dumped_buffer *image = importer->filled[i];
        const rkre_buffer *buffer = rkre_memory_buffer(importer->memory, image->buffer.id);
        if (buffer && rkre_memory_is_live(buffer) &&
            add_parts(importer, image, writes, written, err) < 0)
            return -1;
    }
    return 0;
}

/* Clears `whole` unless the images show all that is read and written. */
static int find_writes(rkre_importer *importer, rkre_spans *writes, bool *whole, rkre_error *err)
{
    rkre_spans all = {0};
    int status = rkre_importer_accesses(importer, &all, writes, err);
    for (size_t i = 0; i < all.count; i++) {
        const rkre_dumped_buffer *image = rkre_importer_image_at(importer, all.items[i].start);
        *whole &= image && all.items[i].end - image->buffer.address <= image->known;
    }
    rkre_spans_merge(writes);
    free(all.items);
    return status;
}

static bool lacks_tasks(const rkre_submit *submit, const rkre_soc *soc)
{
    rkre_range ranges[RKRE_MAX_CORES];
    size_t count = rkre_submit_ranges(submit, soc, ranges);
    for (size_t i = 0; i < count; i++)
        if (ranges[i].count < ranges[i].slot.count)
            return true;
    return false;
}

static int add_ending(rkre_importer *importer, rkre_event_kind kind, rkre_done done,
                      rkre_error *err)
{
    rkre_event *event = rkre_capture_add(importer->capture, kind, err);
    if (!event)
        return -1;
    event->done = done;
    event->done.submit = importer->next_submit - 1;
    return 0;
}

static int add_submits(rkre_importer *importer, bool *whole, rkre_error *err)
{
    for (size_t i = 0; i < importer->submit_count; i++) {
        rkre_submit *submit = &importer->submits[i];
        if (lacks_tasks(submit, importer->header->soc)) {
            importer->header->unknown |= RKRE_UNKNOWN_HISTORY;
            *whole = false;
        }
        rkre_event *event = rkre_capture_add(importer->capture, RKRE_EVENT_SUBMIT, err);
        if (!event)
            return -1;
        event->submit = *submit;
        *submit = (rkre_submit){0};
    }
    importer->submit_count = 0;
    return 0;
}

static int add_job(rkre_importer *importer, const rkre_done *done, rkre_spans *writes,
                   rkre_error *err)
{
    bool ran = done && importer->submit_count > 0, whole = ran && importer->filled_count > 0;
    if (whole && find_writes(importer, writes, &whole, err) < 0)
        return -1;
    if (add_contents(importer, writes, false, err) < 0 || add_submits(importer, &whole, err) < 0)
        return -1;
    if (!ran)
        return 0;
    if (!(importer->header->unknown & RKRE_UNKNOWN_SUBMITS) &&
        add_ending(importer, RKRE_EVENT_DONE, *done, err) < 0)
        return -1;
    if (add_contents(importer, writes, true, err) < 0)
        return -1;
    return whole ? add_ending(importer, RKRE_EVENT_OUTPUTS, (rkre_done){0}, err) : 0;
}

static void forget_contents(rkre_importer *importer)
{
    for (size_t i = 0; i < importer->filled_count; i++) {
        importer->filled[i]->known = 0;
        importer->filled[i]->length = 0;
    }
    importer->filled_count = 0;
}

int rkre_importer_flush(rkre_importer *importer, const rkre_done *done, rkre_error *err)
{
    rkre_spans writes = {0};
    int status = add_job(importer, done, &writes, err);
    free(writes.items);
    forget_contents(importer);
    return status;
}

int rkre_importer_flush_outputs(rkre_importer *importer, rkre_error *err)
{
    for (size_t i = 0; i < importer->filled_count; i++)
        if (add_bytes(importer, importer->filled[i], 0, importer->filled[i]->known, true, err) < 0)
            return -1;
    forget_contents(importer);
    return add_ending(importer, RKRE_EVENT_OUTPUTS, (rkre_done){0}, err);
}
