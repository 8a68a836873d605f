/* Tells an observer what happens, in the events of a capture. */
#include <stdlib.h>

#include "core/util.h"
#include "core/word.h"
#include "npu/driver/internal.h"

enum {
    /* More than the PC fetches for one task. */
    MAX_TASK_WORDS = 1 << 17,
    MAX_SUBMIT_WORDS = 1 << 25,
    MAX_UNSYNCED_RUNS = 8,
};

static void tell(rkre_vdriver *driver, const rkre_event *event)
{
    if (driver->options.observe)
        driver->options.observe(driver->options.context, event);
}

/* The bytes are the buffer's own, so the observer sees them change with no further event. */
static void tell_contents(rkre_vdriver *driver, rkre_vobject *object)
{
    rkre_extent whole = {.size = object->size, .bytes = rkre_vcache_cpu_view(object)};
    rkre_data data = {object->serial, .by_device = true, .extents = &whole, .extent_count = 1};
    if (whole.bytes)
        tell(driver, &(rkre_event){.kind = RKRE_EVENT_DATA, .data = data});
}

void rkre_vobserve_buffer(rkre_vdriver *driver, rkre_vobject *object, rkre_event_kind kind)
{
    rkre_buffer buffer = {
        .id = object->serial,
        .handle = object->holder_count ? object->holders[0].handle : 0,
        .flags = object->flags | (object->pages->flags & RKRE_MEM_CACHEABLE),
        .domain = object->space->id,
        .address = object->address,
        .size = object->size,
    };
    tell(driver, &(rkre_event){.kind = kind, .buffer = buffer});
    if (kind == RKRE_EVENT_BUFFER && driver->options.observe)
        tell_contents(driver, object);
}

/* A sync of a dma-buf is one of every buffer that was imported from it. */
void rkre_vobserve_sync(rkre_vdriver *driver, const rkre_vobject *object, uint32_t direction,
                        uint64_t offset, uint64_t size)
{
    if (!driver->options.observe)
        return;
    bool imported = object->pages->importers;
    size_t end = imported ? driver->objects.count : object->slot;
    for (size_t i = imported ? 0 : end - 1; i < end; i++) {
        const rkre_vobject *other = driver->objects.items[i];
        if (!other || other->pages != object->pages || !other->space)
            continue;
        rkre_sync sync = {other->serial, direction, offset, size};
        tell(driver, &(rkre_event){.kind = RKRE_EVENT_SYNC, .sync = sync});
    }
}

/* As many of its words as lie in one buffer. */
static void read_words(rkre_vspace *space, rkre_task *task, uint64_t limit)
{
    uint32_t address = (uint32_t)task->address;
    rkre_vobject *object = rkre_vobject_by_address(space, address);
    const uint8_t *bytes = object ? rkre_vcache_cpu_view(object) : NULL;
    if (!bytes)
        return;
    uint64_t offset = address - object->address;
    uint64_t count = RKRE_MIN((uint64_t)task->amount + RKRE_TRAILER_WORDS, limit);
    count = RKRE_MIN(count, (object->size - offset) / sizeof *task->words);
    if (!count || !(task->words = malloc((size_t)count * sizeof *task->words)))
        return;
    memcpy(task->words, bytes + offset, (size_t)count * sizeof *task->words);
    task->word_count = (uint32_t)count;
}

/* What the CPU wrote and did not sync, and so what the NPU is about to miss. */
static void tell_unsynced(rkre_vdriver *driver, rkre_vobject *object)
{
    rkre_extent extents[MAX_UNSYNCED_RUNS];
    rkre_data data = {.buffer = object->serial, .extents = extents};
    for (uint64_t offset = 0; data.extent_count < MAX_UNSYNCED_RUNS; data.extent_count++) {
        rkre_extent *run = &extents[data.extent_count];
        *run = rkre_vcache_dirty(driver, object, offset);
        if (!run->size)
            break;
        offset = run->offset + run->size;
    }
    if (data.extent_count)
        tell(driver, &(rkre_event){.kind = RKRE_EVENT_DATA, .data = data});
}

void rkre_vobserve_submit(rkre_vdriver *driver, rkre_vspace *space, rkre_submit *submit)
{
    for (size_t i = 0; driver->options.strict_cache && i < space->ranges.count; i++)
        tell_unsynced(driver, space->ranges.items[i].owner);
    uint64_t left = MAX_SUBMIT_WORDS;
    for (size_t i = 0; i < submit->task_count; i++) {
        read_words(space, &submit->tasks[i], RKRE_MIN(left, MAX_TASK_WORDS));
        left -= submit->tasks[i].word_count;
    }
    rkre_event event = {.kind = RKRE_EVENT_SUBMIT, .submit = *submit};
    tell(driver, &event);
    rkre_event_free(&event);
}

void rkre_vobserve_done(rkre_vdriver *driver, const rkre_done *done)
{
    tell(driver, &(rkre_event){.kind = RKRE_EVENT_DONE, .done = *done});
}
