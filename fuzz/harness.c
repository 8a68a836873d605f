#include "fuzz/harness.h"

#include <stdlib.h>
#include <string.h>

#include "core/util.h"

int rkre_harness_open(rkre_harness *harness, rkre_error *err)
{
    rkre_harness_free(harness);
    harness->options.assumed = &harness->assumed;
    harness->device = rkre_device_open(&harness->options, err);
    harness->replayer = harness->device ? rkre_replayer_create(harness->device, err) : NULL;
    return harness->replayer ? 0 : -1;
}

void rkre_harness_free(rkre_harness *harness)
{
    rkre_replayer_free(harness->replayer);
    if (harness->device)
        rkre_device_free(harness->device);
    harness->replayer = NULL;
    harness->device = NULL;
}

bool rkre_harness_is_virtual(const rkre_harness *harness)
{
    return !harness->options.path || strcmp(harness->options.path, "virtual") == 0;
}

int rkre_harness_run(rkre_harness *harness, rkre_reader *reader, rkre_replay_options options,
                     rkre_error *err)
{
    options.guard_pages = RKRE_HARNESS_GUARD_PAGES;

    return rkre_replayer_run(harness->replayer, reader, &options, err);
}

static void overlay_recorded(rkre_buffer_copy *image, const rkre_buffer *buffer)
{
    for (uint64_t offset = 0; offset < buffer->size;) {
        rkre_extent run = rkre_memory_run(buffer, offset);
        if (run.bytes)
            memcpy(image->bytes + offset, run.bytes, run.size);
        else if (!run.lost)
            memset(image->bytes + offset, 0, run.size);
        offset += run.size;
    }
}

static bool add_image(rkre_run_copy *snapshot, const rkre_buffer *buffer, const uint8_t *bytes,
                      bool recorded)
{
    if (!bytes)
        return true;
    if (snapshot->image_count == snapshot->images_made &&
        !RKRE_PUSH(snapshot->images, snapshot->images_made, snapshot->image_capacity))
        return false;
    rkre_buffer_copy *image = &snapshot->images[snapshot->image_count];
    if (!RKRE_RESERVE(image->bytes, image->capacity, buffer->size + 1))
        return false;
    image->buffer = *buffer;
    memcpy(image->bytes, bytes, buffer->size);
    if (recorded)
        overlay_recorded(image, buffer);
    snapshot->image_count++;
    return true;
}

int rkre_run_copy_take(rkre_run_copy *snapshot, rkre_replayer *replayer,
                       const rkre_replayed *replayed, rkre_run_copy_of what, rkre_error *err)
{
    snapshot->taken = true;
    snapshot->submit = replayed->submit->id;
    snapshot->result = replayed->result;
    snapshot->wrote_guard = replayed->wrote_guard;
    snapshot->image_count = snapshot->written_count = 0;
    if (!RKRE_RESERVE(snapshot->written, snapshot->written_capacity, replayed->written_count + 1))
        return rkre_fail_memory(err);
    for (size_t i = 0; i < replayed->written_count; i++)
        snapshot->written[snapshot->written_count++] = replayed->written[i];

    bool all = what == RKRE_SNAPSHOT_ALL;
    size_t count = all ? rkre_memory_live_count(replayed->memory) : replayed->output_count;
    for (size_t i = 0; i < count; i++) {
        const rkre_buffer *buffer =
            all ? rkre_memory_live(replayed->memory, i) : replayed->outputs[i];
        if (buffer->domain == replayed->submit->domain &&
            !add_image(snapshot, buffer, rkre_replayer_bytes(replayer, buffer),
                       what == RKRE_SNAPSHOT_RECORDED))
            return rkre_fail_memory(err);
    }
    return 0;
}

void rkre_run_copy_free(rkre_run_copy *snapshot)
{
    for (size_t i = 0; i < snapshot->images_made; i++)
        free(snapshot->images[i].bytes);
    free(snapshot->images);
    free(snapshot->written);
    *snapshot = (rkre_run_copy){0};
}

const rkre_buffer_copy *rkre_run_copy_buffer(const rkre_run_copy *snapshot, uint32_t id)
{
    for (size_t i = 0; i < snapshot->image_count; i++)
        if (snapshot->images[i].buffer.id == id)
            return &snapshot->images[i];
    return NULL;
}

uint8_t *rkre_run_copy_bytes(const rkre_run_copy *snapshot, rkre_span span)
{
    for (size_t i = 0; i < snapshot->image_count; i++) {
        const rkre_buffer *buffer = &snapshot->images[i].buffer;
        if (span.start >= buffer->address && span.start <= span.end &&
            span.end <= buffer->address + buffer->size)
            return snapshot->images[i].bytes + (span.start - buffer->address);
    }
    return NULL;
}

bool rkre_run_copy_equal(const rkre_run_copy *a, const rkre_run_copy *b)
{
    if (!a->taken || !b->taken || a->result.end != b->result.end ||
        a->wrote_guard != b->wrote_guard)
        return false;
    for (size_t i = 0; i < a->image_count; i++) {
        const rkre_buffer_copy *image = &a->images[i],
                               *other = rkre_run_copy_buffer(b, image->buffer.id);
        if (other && memcmp(image->bytes, other->bytes, image->buffer.size) != 0)
            return false;
    }
    return true;
}
