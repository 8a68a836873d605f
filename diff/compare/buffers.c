/* Pairs buffers, and compares their sizes, syncs and contents. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "core/output.h"
#include "core/util.h"
#include "diff/compare/differ.h"

enum {
    BYTES_SHOWN = 4,
    STRIDE = 4096,
};

static const rkre_outline_buffer *buffer_at(const rkre_differ *d, int side, uint32_t number)
{
    return &d->sides[side].buffers[number];
}

static uint64_t role_key(const rkre_outline_buffer *buffer)
{
    return XXH3_64bits(buffer->buffer.role, strlen(buffer->buffer.role));
}

void rkre_differ_find_roles(rkre_differ *d)
{
    for (int side = 0; side < 2; side++) {
        for (uint32_t i = 0; i < d->sides[side].buffer_count; i++) {
            const rkre_outline_buffer *buffer = buffer_at(d, side, i);
            if (buffer->purpose && *buffer->buffer.role &&
                !rkre_map_put(&d->roles[side], role_key(buffer), i))
                rkre_differ_out_of_memory(d);
        }
    }
}

/* True only the first time for each part and pair of numbers. */
static bool first_time(rkre_differ *d, rkre_diff_part part, uint32_t a, uint32_t b)
{
    uint64_t key = rkre_hash_mix(rkre_hash_mix(0, part), (uint64_t)a << 32 | b);
    if (rkre_map_get(&d->compared, key))
        return false;
    if (!rkre_map_put(&d->compared, key, 0))
        rkre_differ_out_of_memory(d);
    return true;
}

/* "a.size", or with no role on either side, "input.size". */
static void set_name(rkre_differ *d, const uint32_t buffers[2], const char *aspect)
{
    const rkre_outline_buffer *a = buffer_at(d, 0, buffers[0]), *b = buffer_at(d, 1, buffers[1]);
    const char *role = *a->buffer.role ? a->buffer.role : b->buffer.role;
    rkre_text_safe(&d->name, *role ? role : a->purpose ? a->purpose : "buffer");
    rkre_text_printf(&d->name, ".%s", aspect);
}

static void compare_allocations(rkre_differ *d, const uint32_t buffers[2])
{
    const rkre_buffer *a = &buffer_at(d, 0, buffers[0])->buffer;
    const rkre_buffer *b = &buffer_at(d, 1, buffers[1])->buffer;
    if (d->unknown & RKRE_UNKNOWN_BUFFERS || !first_time(d, RKRE_DIFF_BUFFERS, a->id, b->id))
        return;
    /* Some sources give the size that was asked for, and others the driver's whole pages. */
    if (rkre_align(a->size, RKRE_PAGE) != rkre_align(b->size, RKRE_PAGE)) {
        set_name(d, buffers, "size");
        rkre_differ_numbers(d, RKRE_DIFF_BUFFERS, "", (int64_t)a->size, (int64_t)b->size, false);
    }
    /* This flag only tells the driver where to put the buffer. */
    uint32_t changed = (a->flags ^ b->flags) & ~(uint32_t)RKRE_MEM_PAGE_ALIGNED_IOVA;
    if (changed && d->same_driver && d->sides[0].recorded == d->sides[1].recorded) {
        set_name(d, buffers, "flags");
        rkre_differ_numbers(d, RKRE_DIFF_BUFFERS, "", a->flags, b->flags, true);
    }
}

/* A buffer may have a new partner once its old one has been freed. */
static bool is_single(const rkre_differ *d, int side, uint32_t buffer, uint32_t other_submit)
{
    uint32_t partner = d->partners[side][buffer];
    return partner == RKRE_NONE || buffer_at(d, !side, partner)->freed <= other_submit;
}

/* Roles overrule use only where both captures have the role to offer. */
static bool roles_clash(const rkre_differ *d, const uint32_t buffers[2])
{
    const rkre_outline_buffer *a = buffer_at(d, 0, buffers[0]), *b = buffer_at(d, 1, buffers[1]);
    return *a->buffer.role && *b->buffer.role && role_key(a) != role_key(b) &&
           (rkre_map_get(&d->roles[1], role_key(a)) || rkre_map_get(&d->roles[0], role_key(b)));
}

bool rkre_differ_pair(rkre_differ *d, const uint32_t buffers[2],
                      const rkre_outline_task *const tasks[2])
{
    if (d->partners[0][buffers[0]] == buffers[1])
        return true;
    if (!is_single(d, 0, buffers[0], tasks[1]->submit) ||
        !is_single(d, 1, buffers[1], tasks[0]->submit) || roles_clash(d, buffers))
        return false;
    d->partners[0][buffers[0]] = buffers[1];
    d->partners[1][buffers[1]] = buffers[0];
    compare_allocations(d, buffers);
    return true;
}

static void syncs_text(const rkre_syncs *syncs, bool with_writes, rkre_text *text)
{
    if (syncs->count)
        rkre_text_printf(text, "%u sync%s of %" PRIu64 " bytes%s from +0x%" PRIx64, syncs->count,
                         rkre_plural(syncs->count), syncs->bytes,
                         syncs->count == 1 ? "" : " in all", syncs->start);
    else
        rkre_text_puts(text, "no sync");
    if (with_writes && syncs->then_written)
        rkre_text_puts(text, ", then a write by the CPU");
}

static bool covers_all(const rkre_syncs *syncs, const rkre_outline_buffer *buffer)
{
    return syncs->bytes == syncs->count * buffer->buffer.size;
}

/* Ranges are compared as long as they are not simply each buffer's whole size. */
static bool same_syncs(const rkre_differ *d, const uint32_t buffers[2], const rkre_syncs *a,
                       const rkre_syncs *b)
{
    const rkre_outline_buffer *in_a = buffer_at(d, 0, buffers[0]);
    const rkre_outline_buffer *in_b = buffer_at(d, 1, buffers[1]);
    if (!d->same_driver)
        return !a->count == !b->count ||
               !(in_a->buffer.flags & in_b->buffer.flags & RKRE_MEM_CACHEABLE);
    if (a->count != b->count)
        return false;
    return (covers_all(a, in_a) && covers_all(b, in_b)) ||
           (a->start == b->start && a->end == b->end && a->bytes == b->bytes);
}

static void compare_syncs(rkre_differ *d, const uint32_t buffers[2], const char *aspect,
                          const rkre_syncs *a, const rkre_syncs *b)
{
    const rkre_outline_buffer *in_a = buffer_at(d, 0, buffers[0]);
    const rkre_outline_buffer *in_b = buffer_at(d, 1, buffers[1]);
    if (d->unknown & RKRE_UNKNOWN_SYNCS)
        return;
    /* Writes after a sync show only in captures with contents, and matter only when cached. */
    bool writes_seen = in_a->version && in_b->version && (a->count || b->count) &&
                       in_a->buffer.flags & in_b->buffer.flags & RKRE_MEM_CACHEABLE;
    if (same_syncs(d, buffers, a, b) && (!writes_seen || a->then_written == b->then_written))
        return;
    set_name(d, buffers, aspect);
    syncs_text(a, writes_seen, &d->values[0]);
    syncs_text(b, writes_seen, &d->values[1]);
    rkre_differ_report(d, RKRE_DIFF_SYNCS, NULL, -1);
}

typedef struct mismatch {
    uint64_t compared, differing, first;
    uint8_t bytes[2][BYTES_SHOWN];
    size_t shown;
} mismatch;

static void compare_bytes(const uint8_t *a, const uint8_t *b, uint64_t offset, uint64_t size,
                          mismatch *found)
{
    static const uint8_t zeros[STRIDE];
    found->compared += size;
    for (uint64_t done = 0; done < size && (a || b); done += STRIDE) {
        size_t some = (size_t)RKRE_MIN(size - done, STRIDE);
        const uint8_t *left = a ? a + done : zeros, *right = b ? b + done : zeros;
        if (memcmp(left, right, some) == 0)
            continue;
        size_t at = 0;
        while (left[at] == right[at])
            at++;
        if (!found->differing) {
            found->first = offset + done + at;
            found->shown = RKRE_MIN(some - at, BYTES_SHOWN);
            memcpy(found->bytes[0], left + at, found->shown);
            memcpy(found->bytes[1], right + at, found->shown);
        }
        for (; at < some; at++)
            found->differing += left[at] != right[at];
    }
}

static const uint8_t *bytes_from(const rkre_extent *run, uint64_t offset)
{
    return run->bytes ? run->bytes + (offset - run->offset) : NULL;
}

/* Where both know the bytes. */
static mismatch compare_snapshots(const rkre_differ *d, const rkre_known_bytes *const snapshots[2])
{
    mismatch found = {0};
    for (size_t i = 0, j = 0; i < snapshots[0]->count && j < snapshots[1]->count;) {
        const rkre_extent *a = &d->sides[0].runs[snapshots[0]->first + i];
        const rkre_extent *b = &d->sides[1].runs[snapshots[1]->first + j];
        uint64_t a_end = a->offset + a->size, b_end = b->offset + b->size;
        uint64_t start = RKRE_MAX(a->offset, b->offset), end = RKRE_MIN(a_end, b_end);
        if (start < end && !a->lost && !b->lost)
            compare_bytes(bytes_from(a, start), bytes_from(b, start), start, end - start, &found);
        i += a_end <= b_end;
        j += b_end <= a_end;
    }
    return found;
}

/* One buffer often holds many operands: names the address that leads closest below `offset`. */
static void name_operand(rkre_differ *d, const rkre_outline_submit *submit, uint32_t buffer,
                         uint64_t offset)
{
    const rkre_outline *outline = &d->sides[0];
    const rkre_outline_address *best = NULL;
    uint32_t task = 0;
    for (size_t i = submit->first_task; i < submit->first_task + submit->task_count; i++) {
        rkre_state state = rkre_outline_state(outline, &outline->tasks[i]);
        for (const rkre_outline_address *each = state.pointers;
             each < state.pointers + state.pointer_count; each++) {
            if (each->buffer != buffer || each->place > offset ||
                each->place <= (best ? best->place : 0))
                continue;
            best = each;
            task = outline->tasks[i].index;
        }
    }
    if (best)
        rkre_text_printf(&d->detail, ", from %s+0x%" PRIx64 " of task %u",
                         rkre_dict_at(outline->dict, (uint16_t)best->offset)->address->name,
                         offset - best->place, task);
}

static void compare_contents(rkre_differ *d, const rkre_outline_submit *submit,
                             const uint32_t buffers[2], rkre_diff_part part, uint32_t a, uint32_t b)
{
    static const char not_kept[] = "one file does not record them";
    if (a == RKRE_NONE || b == RKRE_NONE) {
        rkre_differ_skip(d, part, not_kept);
        return;
    }
    if (!rkre_differ_wants(d, part) || !first_time(d, part, a, b))
        return;
    const rkre_known_bytes *const snapshots[2] = {&d->sides[0].snapshots[a],
                                                  &d->sides[1].snapshots[b]};
    if (snapshots[0]->partial || snapshots[1]->partial)
        rkre_differ_skip(d, part, not_kept);
    mismatch found = compare_snapshots(d, snapshots);
    if (!found.differing)
        return;
    set_name(d, buffers, part == RKRE_DIFF_INPUTS ? "before" : "after");
    for (int side = 0; side < 2; side++)
        for (size_t i = 0; i < found.shown; i++)
            rkre_text_printf(&d->values[side], "%s%02x", i ? " " : "", found.bytes[side][i]);
    rkre_text_printf(&d->detail, "at +0x%" PRIx64 "; %" PRIu64 " of %" PRIu64 " bytes differ",
                     found.first, found.differing, found.compared);
    if (part == RKRE_DIFF_INPUTS)
        name_operand(d, submit, buffers[0], found.first);
    rkre_differ_report(d, part, NULL, -1);
}

static int by_buffer(const void *wanted, const void *use)
{
    uint32_t a = *(const uint32_t *)wanted, b = ((const rkre_use *)use)->buffer;
    return (a > b) - (a < b);
}

static const rkre_use *find_use(const rkre_outline *outline, const rkre_outline_submit *submit,
                                uint32_t buffer)
{
    if (!submit->use_count)
        return NULL;
    return bsearch(&buffer, outline->uses + submit->first_use, submit->use_count, sizeof(rkre_use),
                   by_buffer);
}

/* No address field leads to regcmds or task records, so those pair by what they are. */
static uint32_t partner_of(const rkre_differ *d, const rkre_outline_submit *const submits[2],
                           const rkre_use *use)
{
    if (use->how & (RKRE_USE_READ | RKRE_USE_WRITE))
        return d->partners[0][use->buffer];
    uint32_t partner = use->buffer == submits[0]->code      ? submits[1]->code
                       : use->buffer == submits[0]->records ? submits[1]->records
                                                            : RKRE_NONE;
    return partner != RKRE_NONE && d->partners[1][partner] == RKRE_NONE ? partner : RKRE_NONE;
}

void rkre_differ_memory(rkre_differ *d, const rkre_outline_submit *const submits[2])
{
    for (size_t i = 0; i < submits[0]->use_count && d->status == 0; i++) {
        const rkre_use *a = &d->sides[0].uses[submits[0]->first_use + i];
        const rkre_use *b = find_use(&d->sides[1], submits[1], partner_of(d, submits, a));
        if (!b)
            continue;
        const uint32_t buffers[2] = {a->buffer, b->buffer};
        compare_allocations(d, buffers);
        compare_syncs(d, buffers, "to_device", &a->to_device, &b->to_device);
        compare_syncs(d, buffers, "from_device", &a->from_device, &b->from_device);
        if (a->how & b->how & RKRE_USE_READ)
            compare_contents(d, submits[0], buffers, RKRE_DIFF_INPUTS, a->before, b->before);
        if (a->how & b->how & RKRE_USE_WRITE)
            compare_contents(d, submits[0], buffers, RKRE_DIFF_OUTPUTS, a->after, b->after);
    }
}
