#include "shim/recorder/contents.h"

#include <sys/mman.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include "core/abi.h"
#include "core/util.h"
#include "shim/recorder/jobs.h"
#include "shim/recorder/settings.h"
#include "shim/recorder/store.h"
#include "shim/recorder/system.h"

/* Writes that no sync announced are a common fault, so cached buffers are searched for them too,
 * as far as that is cheap: tiny ones always, small ones until they prove constant. */
enum {
    TINY_BUFFER = 64 << 10,
    SMALL_BUFFER = 1 << 20,
    SEARCH_PER_JOB = 2 << 20,
    QUIET_JOBS = 2,
};

enum {
    EXTENTS_PER_LINE = 1024,
    WINDOW_BLOCKS = 1024,
};

struct scan {
    struct buffer *buffer;
    bool by_device;
    struct text *line; /* NULL between lines */
    size_t extents;
    uint64_t offset, size; /* of the extent that is growing */
    int64_t at;
    bool changed; /* beyond the zeros that a buffer starts with */
};

static bool reported_shortcut;

bool contents_wanted(void)
{
    return output_state() == OUTPUT_OPEN && store_is_open() && jobs_next_is_wanted();
}

static size_t block_count(const struct buffer *buffer)
{
    return (size_t)rkre_ceil_div(buffer->size, BLOCK_BYTES);
}

void contents_forget(struct buffer *buffer)
{
    sys_release(buffer->contents.hashes, block_count(buffer) * sizeof(uint64_t));
    buffer->contents = (struct contents){0};
}

void contents_restart(void)
{
    reported_shortcut = false;
}

static void end_line(struct scan *scan)
{
    if (!scan->line)
        return;
    text_put(scan->line, "]");
    output_end();
    scan->line = NULL;
    scan->extents = 0;
}

static void write_extent(struct scan *scan)
{
    if (!scan->size)
        return;
    if (!scan->line) {
        scan->line = output_begin("data", sys_now());
        text_number(scan->line, "buffer", scan->buffer->id);
        text_string(scan->line, "by", scan->by_device ? "device" : "cpu");
        text_key(scan->line, "extents");
    }
    text_put(scan->line, scan->extents ? ",[" : "[[");
    text_int(scan->line, (int64_t)scan->offset);
    text_put(scan->line, ",");
    text_int(scan->line, (int64_t)scan->size);
    text_put(scan->line, ",");
    text_int(scan->line, scan->at);
    text_put(scan->line, "]");
    if (++scan->extents == EXTENTS_PER_LINE)
        end_line(scan);
    scan->size = 0;
}

static void add_block(struct scan *scan, uint64_t offset, int64_t at)
{
    int64_t continuation = scan->at < 0 ? scan->at : scan->at + (int64_t)scan->size;
    if (offset != scan->offset + scan->size || at != continuation)
        write_extent(scan);
    if (!scan->size) {
        scan->offset = offset;
        scan->at = at;
    }
    scan->size += RKRE_MIN(BLOCK_BYTES, scan->buffer->size - offset);
}

static void scan_block(struct scan *scan, size_t block, bool hole)
{
    const uint8_t *bytes = scan->buffer->view + block * BLOCK_BYTES;
    uint64_t *known = &scan->buffer->contents.hashes[block];
    uint64_t hash = hole ? store_hash_of_zeros() : store_hash(bytes);
    if (hash == *known)
        return;
    int64_t at = store_add(bytes, &hash, output_room_for_data());
    scan->changed |= *known || at != AT_ZEROS;
    *known = hash;
    add_block(scan, (uint64_t)block * BLOCK_BYTES, at);
}

/* Reading a page of shared memory that nobody has written would allocate it. With nothing swapped
 * out, a page that is not resident is such a page. */
static bool may_skip_holes(const struct buffer *buffer, size_t blocks)
{
    struct sysinfo system;
    return buffer->shared_memory && blocks >= WINDOW_BLOCKS && getpagesize() == BLOCK_BYTES &&
           sysinfo(&system) == 0 && system.freeswap == system.totalswap;
}

static bool prepare(struct buffer *buffer)
{
    struct contents *contents = &buffer->contents;
    if (!contents->hashes && buffers_view(buffer))
        contents->hashes = sys_allocate(block_count(buffer) * sizeof(uint64_t));
    return contents->hashes && buffers_view(buffer);
}

static void report_unreadable(struct buffer *buffer, bool by_device)
{
    if (!buffer->contents.reported_unreadable)
        output_omitted("contents", "a buffer could not be mapped");
    contents_forget(buffer);
    buffer->contents.reported_unreadable = true;
    struct scan scan = {buffer, by_device, .size = buffer->size, .at = AT_LOST};
    write_extent(&scan);
    end_line(&scan);
}

/* Returns whether anything changed. The buffer must be prepared. */
static bool scan_range(struct buffer *buffer, uint64_t from, uint64_t to, bool by_device)
{
    struct scan scan = {.buffer = buffer, .by_device = by_device};
    size_t first = (size_t)(from / BLOCK_BYTES), end = (size_t)rkre_ceil_div(to, BLOCK_BYTES);
    bool skip_holes = first < end && may_skip_holes(buffer, end - first);
    for (; first < end; first += WINDOW_BLOCKS) {
        size_t count = RKRE_MIN(WINDOW_BLOCKS, end - first);
        unsigned char resident[WINDOW_BLOCKS + 1] = {0};
        void *window = (void *)(buffer->view + first * BLOCK_BYTES);
        bool told = skip_holes && mincore(window, count * BLOCK_BYTES, resident) == 0;
        for (size_t i = 0; i < count; i++)
            scan_block(&scan, first + i, told && !(resident[i] & 1));
    }
    write_extent(&scan);
    end_line(&scan);
    return scan.changed;
}

void contents_sync(struct buffer *buffer, uint32_t direction, uint64_t offset, uint64_t size,
                   struct call *call)
{
    /* The driver does not check the range. */
    uint64_t from = RKRE_MIN(offset, buffer->size);
    uint64_t to = from + RKRE_MIN(size, buffer->size - from);
    if (direction & RKRE_SYNC_TO_DEVICE) {
        buffer->cached = true;
        buffer->contents.quiet_jobs = 0;
        if (from < to && contents_wanted() && prepare(buffer))
            scan_range(buffer, from, to, false);
    }
    struct text *line = output_begin("sync", call ? call->start : sys_now());
    text_number(line, "buffer", buffer->id);
    text_number(line, "direction", direction);
    text_nonzero(line, "offset", (int64_t)RKRE_MIN(offset, INT64_MAX));
    text_number(line, "size", (int64_t)RKRE_MIN(size, INT64_MAX));
    output_call(call);
    output_end();
}

static bool worth_searching(const struct buffer *buffer, uint64_t *budget)
{
    const struct contents *contents = &buffer->contents;
    if (!buffer->cached || !contents->used || contents->unsynced_writes ||
        settings.keep == KEEP_UNSYNCED)
        return true;
    uint64_t limit = contents->quiet_jobs < QUIET_JOBS ? SMALL_BUFFER : TINY_BUFFER;
    if (buffer->size > limit || *budget + buffer->size > SEARCH_PER_JOB)
        return false;
    *budget += buffer->size;
    return true;
}

void contents_before_job(struct buffer *buffer, uint64_t *budget)
{
    if (!worth_searching(buffer, budget)) {
        if (!reported_shortcut)
            output_omitted("unsynced", "large cached buffers are read again only where synced");
        reported_shortcut = true;
        return;
    }
    if (!prepare(buffer)) {
        report_unreadable(buffer, false);
        return;
    }
    /* What a job in the background may be writing is not the CPU's doing. */
    bool busy = buffer->use.background_writers && buffer->contents.used;
    uint64_t to = busy ? buffer->use.write_from / BLOCK_BYTES * BLOCK_BYTES : buffer->size;
    /* Syncs from before the capture began to keep contents were not followed. */
    bool followed = buffer->contents.used || !settings.first_submit;
    if (scan_range(buffer, 0, to, false) && followed)
        buffer->contents.unsynced_writes = true;
    buffer->contents.used = true;
    buffer->contents.quiet_jobs += buffer->contents.quiet_jobs < QUIET_JOBS;
}

bool contents_after_job(struct buffer *buffer, uint64_t from, uint64_t to)
{
    if (!buffer->live || !store_is_open())
        return false;
    if (!prepare(buffer)) {
        report_unreadable(buffer, true);
        return false;
    }
    scan_range(buffer, from, RKRE_MIN(to, buffer->size), true);
    return true;
}
