#include "fuzz/harness.h"

#include <stdlib.h>
#include <string.h>

#include "core/util.h"

int rkre_rig_open(rkre_rig *rig, rkre_error *err)
{
    rkre_rig_close(rig);
    rig->device = rkre_device_open(&rig->options, err);
    rig->replayer = rig->device ? rkre_replayer_create(rig->device, err) : NULL;
    return rig->replayer ? 0 : -1;
}

void rkre_rig_close(rkre_rig *rig)
{
    rkre_replayer_destroy(rig->replayer);
    if (rig->device)
        rkre_device_close(rig->device);
    rig->replayer = NULL;
    rig->device = NULL;
}

bool rkre_rig_is_virtual(const rkre_rig *rig)
{
    return !rig->options.path || strcmp(rig->options.path, "virtual") == 0;
}

int rkre_rig_run(rkre_rig *rig, rkre_reader *reader, rkre_replay_options options, rkre_error *err)
{
    options.guard_pages = RKRE_RIG_GUARD_PAGES;

    return rkre_replayer_run(rig->replayer, reader, &options, err);
}

static void overlay_recorded(rkre_image *image, const rkre_buffer *buffer)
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

static bool add_image(rkre_shot *shot, const rkre_buffer *buffer, const uint8_t *bytes,
                      bool recorded)
{
    if (!bytes)
        return true;
    if (shot->image_count == shot->images_made &&
        !RKRE_PUSH(shot->images, shot->images_made, shot->image_capacity))
        return false;
    rkre_image *image = &shot->images[shot->image_count];
    if (!RKRE_RESERVE(image->bytes, image->capacity, buffer->size + 1))
        return false;
    image->buffer = *buffer;
    memcpy(image->bytes, bytes, buffer->size);
    if (recorded)
        overlay_recorded(image, buffer);
    shot->image_count++;
    return true;
}

int rkre_shot_take(rkre_shot *shot, rkre_replayer *replayer, const rkre_replayed *replayed,
                   rkre_shot_of what, rkre_error *err)
{
    shot->taken = true;
    shot->submit = replayed->submit->id;
    shot->result = replayed->result;
    shot->wrote_guard = replayed->wrote_guard;
    shot->image_count = shot->written_count = 0;
    if (!RKRE_RESERVE(shot->written, shot->written_capacity, replayed->written_count + 1))
        return rkre_fail_memory(err);
    for (size_t i = 0; i < replayed->written_count; i++)
        shot->written[shot->written_count++] = replayed->written[i];

    bool all = what == RKRE_SHOT_ALL;
    size_t count = all ? rkre_memory_live_count(replayed->memory) : replayed->output_count;
    for (size_t i = 0; i < count; i++) {
        const rkre_buffer *buffer =
            all ? rkre_memory_live(replayed->memory, i) : replayed->outputs[i];
        if (buffer->domain == replayed->submit->domain &&
            !add_image(shot, buffer, rkre_replayer_bytes(replayer, buffer),
                       what == RKRE_SHOT_RECORDED))
            return rkre_fail_memory(err);
    }
    return 0;
}

void rkre_shot_clear(rkre_shot *shot)
{
    for (size_t i = 0; i < shot->images_made; i++)
        free(shot->images[i].bytes);
    free(shot->images);
    free(shot->written);
    *shot = (rkre_shot){0};
}

const rkre_image *rkre_shot_image(const rkre_shot *shot, uint32_t id)
{
    for (size_t i = 0; i < shot->image_count; i++)
        if (shot->images[i].buffer.id == id)
            return &shot->images[i];
    return NULL;
}

uint8_t *rkre_shot_bytes(const rkre_shot *shot, rkre_span span)
{
    for (size_t i = 0; i < shot->image_count; i++) {
        const rkre_buffer *buffer = &shot->images[i].buffer;
        if (span.start >= buffer->address && span.start <= span.end &&
            span.end <= buffer->address + buffer->size)
            return shot->images[i].bytes + (span.start - buffer->address);
    }
    return NULL;
}

bool rkre_shot_equal(const rkre_shot *a, const rkre_shot *b)
{
    if (!a->taken || !b->taken || a->result.end != b->result.end ||
        a->wrote_guard != b->wrote_guard)
        return false;
    for (size_t i = 0; i < a->image_count; i++) {
        const rkre_image *image = &a->images[i], *other = rkre_shot_image(b, image->buffer.id);
        if (other && memcmp(image->bytes, other->bytes, image->buffer.size) != 0)
            return false;
    }
    return true;
}
