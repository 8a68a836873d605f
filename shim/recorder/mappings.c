#include "shim/recorder/mappings.h"

#include <stdatomic.h>
#include <unistd.h>

#include "shim/recorder/buffers.h"
#include "shim/recorder/system.h"

struct mapping {
    uintptr_t start, end;
    struct file *file;
    struct buffer *buffer; /* or NULL */
};

static struct mapping *mappings; /* by address; no two overlap */
static size_t count, capacity;
static atomic_bool any;

bool mappings_exist(void)
{
    return any;
}

static uintptr_t end_of(const void *start, size_t size)
{
    uintptr_t page = (uintptr_t)getpagesize();
    return ((uintptr_t)start + size + page - 1) & ~(page - 1);
}

static size_t first_ending_after(uintptr_t address)
{
    size_t low = 0, high = count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (mappings[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

bool mappings_touch(const void *start, size_t size)
{
    size_t at = first_ending_after((uintptr_t)start);
    return at < count && mappings[at].start < end_of(start, size);
}

static bool insert(struct mapping mapping)
{
    if (!RESERVE(mappings, capacity, count + 1))
        return false;
    size_t at = first_ending_after(mapping.start);
    memmove(mappings + at + 1, mappings + at, (count++ - at) * sizeof *mappings);
    mappings[at] = mapping;
    mapping.file->users++;
    if (mapping.buffer)
        mapping.buffer->holders++;
    any = true;
    return true;
}

static void stop_reading(const struct mapping *mapping)
{
    if (mapping->buffer && (uintptr_t)mapping->buffer->view == mapping->start)
        buffers_drop_view(mapping->buffer);
}

/* Takes the bytes from `start` to `end` out of one mapping, and keeps what is left on each side. */
static void cut(size_t at, uintptr_t start, uintptr_t end)
{
    struct mapping old = mappings[at];
    stop_reading(&old);
    memmove(mappings + at, mappings + at + 1, (--count - at) * sizeof *mappings);
    if (old.start < start)
        insert((struct mapping){old.start, start, old.file, old.buffer});
    if (end < old.end)
        insert((struct mapping){end, old.end, old.file, old.buffer});
    if (old.buffer)
        buffers_release(old.buffer, NULL);
    files_release(old.file);
    any = count > 0;
}

void mappings_remove(const void *start, size_t size)
{
    while (size && mappings_touch(start, size))
        cut(first_ending_after((uintptr_t)start), (uintptr_t)start, end_of(start, size));
}

void mappings_distrust(const void *start, size_t size)
{
    uintptr_t end = end_of(start, size);
    for (size_t at = first_ending_after((uintptr_t)start); at < count && mappings[at].start < end;
         at++)
        stop_reading(&mappings[at]);
}

void mappings_add(const void *start, size_t size, bool readable, struct file *file, uint64_t offset)
{
    mappings_remove(start, size);
    bool dmabuf = file->identity.kind == FILE_DMABUF;
    struct buffer *buffer = dmabuf ? file->exported : buffers_by_key(KEY_OFFSET, offset);
    struct mapping mapping = {(uintptr_t)start, end_of(start, size), file, buffer};
    if (!insert(mapping) || !buffer || !readable || (dmabuf && offset))
        return;
    if (mapping.end - mapping.start < buffer->size || !buffer->live)
        return;
    buffers_drop_view(buffer);
    buffer->view = start;
}

void mappings_after_fork(void)
{
    for (size_t at = count; at-- > 0;) {
        if (mappings[at].file->identity.kind == FILE_RKNPU)
            cut(at, mappings[at].start, mappings[at].end);
        else
            stop_reading(&mappings[at]);
    }
    struct buffer *buffer;
    for (size_t i = 0; (buffer = buffers_nth(i)); i++)
        if (!buffer->foreign)
            buffers_drop_view(buffer);
}
