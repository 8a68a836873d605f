/* Dumps of GEM objects have bytes but no addresses. The task records give the address of the
 * regcmd buffer, and the address registers must give the rest. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/import/importer.h"

enum {
    MOST_IMAGES = 128, /* placing takes time with the fourth power of this */
    PROBED_RECORDS = 16,
};

/* Pages that operands cover without a gap, and the end of the last operand in them. */
typedef struct area {
    uint64_t first, end;
} area;

typedef struct placing {
    rkre_importer *importer;
    rkre_dumped_buffer **images;
    size_t count;
    uint64_t used[MOST_IMAGES]; /* up to the last byte that is not zero */
    area areas[MOST_IMAGES];
    size_t area_count;
    bool ran; /* the driver has written a status into a record */
} placing;

static bool holds_task(const rkre_dumped_buffer *image, uint64_t base, const rkre_task *record)
{
    uint64_t offset = record->address - base;
    if (record->address < base || offset >= image->length || image->length - offset < 8 ||
        !rkre_word_is_sound(rkre_little_endian(image->bytes + offset, 8)))
        return false;
    /* Some programs count the trailer in their amount. */
    for (uint64_t i = record->amount - 1; i < record->amount + RKRE_TRAILER_WORDS; i++)
        if (offset + 8 * i + 8 <= image->length &&
            rkre_word_is_start(rkre_little_endian(image->bytes + offset + 8 * i, 8)))
            return true;
    return false;
}

static bool holds_tasks(const rkre_dumped_buffer *image, uint64_t base,
                        const rkre_dumped_buffer *table, uint32_t records)
{
    uint32_t stride = records / PROBED_RECORDS + 1;
    for (uint32_t i = 0; i < records; i += stride) {
        rkre_task record = rkre_record_at(table->bytes, i);
        if (!holds_task(image, base, &record))
            return false;
    }
    return true;
}

/* Whether these bytes lie clear of the placed images. */
static bool is_free(const placing *state, uint64_t address, uint64_t size)
{
    for (size_t i = 0; i < state->count; i++) {
        const rkre_buffer *other = &state->images[i]->buffer;
        if (state->images[i]->placed && address < other->address + other->size &&
            other->address < address + size)
            return false;
    }
    return true;
}

static rkre_dumped_buffer *place_regcmd(const placing *state, const rkre_dumped_buffer *table,
                                        uint32_t records)
{
    uint64_t page = rkre_record_at(table->bytes, 0).address / RKRE_PAGE * RKRE_PAGE;
    for (size_t i = 0; page <= UINT32_MAX && i < state->count; i++) {
        rkre_dumped_buffer *image = state->images[i];
        if (image->placed && holds_tasks(image, image->buffer.address, table, records))
            return image;
        for (uint64_t back = 0; !image->placed && back < image->length && back <= page;
             back += RKRE_PAGE) {
            if (!holds_tasks(image, page - back, table, records) ||
                !is_free(state, page - back, image->buffer.size))
                continue;
            image->placed = true;
            image->buffer.address = page - back;
            snprintf(image->buffer.role, sizeof image->buffer.role, "regcmd");
            return image;
        }
    }
    return NULL;
}

static int add_table(placing *state, rkre_dumped_buffer *table, rkre_error *err)
{
    uint32_t records = rkre_count_records(table->bytes, table->length);
    const rkre_dumped_buffer *regcmd = records ? place_regcmd(state, table, records) : NULL;
    if (!regcmd)
        return 0;
    snprintf(table->buffer.role, sizeof table->buffer.role, "tasks");
    for (uint32_t i = 0; i < records; i++) {
        rkre_task record = rkre_record_at(table->bytes, i);
        const uint8_t *status = table->bytes + (size_t)i * RKRE_RECORD_BYTES +
                                offsetof(struct rkre_rknpu_task, int_status);
        state->ran |= rkre_little_endian(status, 4) != 0;
        if (rkre_importer_add_record(state->importer, &record, regcmd->bytes, regcmd->length,
                                     record.address - regcmd->buffer.address, err) < 0)
            return -1;
    }
    return rkre_importer_submit_chains(state->importer, err);
}

/* The driver hands out addresses downward, so the buffers of a process that has freed none lie one
 * below the other. That is taken for true if it gives every operand a buffer that holds it. */
static bool place_in_order(placing *state, const rkre_span *accesses, size_t count)
{
    uint64_t depth[MOST_IMAGES + 1] = {0}, top = 0; /* image i lies depth[i + 1] below the top */
    for (size_t i = 0; i < state->count; i++) {
        const rkre_buffer *buffer = &state->images[i]->buffer;
        depth[i + 1] = depth[i] + rkre_align(buffer->size, RKRE_PAGE);
        if (state->images[i]->placed && top && top != buffer->address + depth[i + 1])
            return false;
        if (state->images[i]->placed)
            top = buffer->address + depth[i + 1];
    }
    if (top < depth[state->count] || top > 1ULL << 32)
        return false;
    for (size_t i = 0, image = state->count - 1; i < count; i++) {
        while (image > 0 && accesses[i].start >= top - depth[image])
            image--;
        uint64_t first = top - depth[image + 1], end = top - depth[image];
        if (accesses[i].start < first || accesses[i].start >= end || accesses[i].end > end ||
            strcmp(state->images[image]->buffer.role, "tasks") == 0)
            return false;
    }
    for (size_t i = 0; i < state->count; i++) {
        state->images[i]->placed = true;
        state->images[i]->buffer.address = top - depth[i + 1];
    }
    return true;
}

static bool find_areas(placing *state, const rkre_span *accesses, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t end = RKRE_MAX(accesses[i].end, accesses[i].start + 1);
        area *last = state->area_count ? &state->areas[state->area_count - 1] : NULL;
        if (last && accesses[i].start < rkre_align(last->end, RKRE_PAGE))
            last->end = RKRE_MAX(last->end, end);
        else if (state->area_count == MOST_IMAGES)
            return false;
        else if (is_free(state, accesses[i].start, 1))
            state->areas[state->area_count++] =
                (area){accesses[i].start / RKRE_PAGE * RKRE_PAGE, end};
    }
    return true;
}

/* How far the bytes in use are from filling the area; UINT64_MAX if the image cannot lie there. */
static uint64_t misfit(const placing *state, size_t image, const area *where)
{
    const rkre_dumped_buffer *candidate = state->images[image];
    uint64_t need = where->end - where->first, used = state->used[image];
    if (candidate->placed || candidate->buffer.role[0] || candidate->buffer.size < need ||
        !is_free(state, where->first, candidate->buffer.size))
        return UINT64_MAX;
    return need > used ? need - used : used - need;
}

static void note_rivals(const placing *state, size_t chosen, const area *where)
{
    const rkre_dumped_buffer *image = state->images[chosen];
    for (size_t i = chosen + 1; i < state->count; i++)
        if (misfit(state, i, where) != UINT64_MAX && state->used[i] == state->used[chosen] &&
            state->used[i] && memcmp(state->images[i]->bytes, image->bytes, state->used[i]) != 0)
            rkre_importer_note(state->importer,
                               "GEM %u and GEM %u both fit at 0x%" PRIx64 "; GEM %u was taken",
                               image->buffer.handle, state->images[i]->buffer.handle, where->first,
                               image->buffer.handle);
}

/* Places the image and area that fit each other best. False when no pair is left. */
static bool place_best(placing *state)
{
    uint64_t least = UINT64_MAX;
    size_t image = 0;
    const area *where = NULL;
    for (const area *at = state->areas; at < state->areas + state->area_count; at++) {
        for (size_t i = 0; i < state->count; i++) {
            uint64_t cost = misfit(state, i, at);
            if (cost < least) {
                least = cost;
                image = i;
                where = at;
            }
        }
    }
    if (!where)
        return false;
    note_rivals(state, image, where);
    state->images[image]->placed = true;
    state->images[image]->buffer.address = where->first;
    return true;
}

static bool place_by_contents(placing *state, const rkre_span *accesses, size_t count)
{
    for (size_t i = 0; i < state->count; i++) {
        const rkre_dumped_buffer *image = state->images[i];
        for (state->used[i] = image->length; state->used[i] && !image->bytes[state->used[i] - 1];)
            state->used[i]--;
    }
    if (!find_areas(state, accesses, count))
        return false;
    while (place_best(state))
        continue;
    bool complete = true;
    for (size_t i = 0; i < state->area_count; i++)
        complete &= !is_free(state, state->areas[i].first, 1);
    /* With a buffer missing, the others may have been matched to the wrong operands. */
    for (size_t i = 0; !complete && i < state->count; i++)
        state->images[i]->placed = strcmp(state->images[i]->buffer.role, "regcmd") == 0;
    return complete;
}

static void place_operands(placing *state, const rkre_span *accesses, size_t count)
{
    rkre_importer *importer = state->importer;
    if (count > 0 && accesses[0].start == 0) {
        importer->header->unknown |= RKRE_UNKNOWN_BUFFERS | RKRE_UNKNOWN_ADDRESSES;
        rkre_importer_note(importer, "the runtime had not yet filled in the addresses");
    } else if (place_in_order(state, accesses, count)) {
        rkre_importer_note(importer, "addresses are inferred from the order of allocation");
    } else if (place_by_contents(state, accesses, count)) {
        rkre_importer_note(importer, "addresses are inferred by matching each operand's extent "
                                     "to the bytes that a GEM has in use");
    } else {
        importer->header->unknown |= RKRE_UNKNOWN_BUFFERS;
        rkre_importer_note(importer, "some operands lie in none of the dumped buffers");
    }
}

/* With no task records, the words are all there is to find. */
static int find_words(rkre_importer *importer, rkre_error *err)
{
    importer->header->unknown = RKRE_UNKNOWN_BUT_WORDS;
    for (size_t i = 0; i < importer->image_count; i++) {
        const rkre_dumped_buffer *image = importer->images[i];
        if (rkre_binary_add_tasks(importer, image->bytes, image->length, err) < 0)
            return -1;
    }
    return 0;
}

int rkre_importer_place(rkre_importer *importer, rkre_error *err)
{
    placing state = {.importer = importer, .images = importer->images};
    state.count = importer->image_count;
    if (state.count > MOST_IMAGES)
        return rkre_fail(err, "has more than the limit of %d buffers without addresses",
                         MOST_IMAGES);
    for (size_t i = 0; i < state.count; i++)
        if (add_table(&state, state.images[i], err) < 0)
            return -1;
    if (importer->submit_count == 0)
        return find_words(importer, err);

    rkre_spans all = {0}, writes = {0};
    int status = rkre_importer_accesses(importer, &all, &writes, err);
    if (status == 0)
        place_operands(&state, all.items, all.count);
    free(all.items);
    free(writes.items);
    for (size_t i = 0; status == 0 && i < state.count; i++)
        if (state.images[i]->placed)
            status = rkre_importer_announce(importer, i, err);
    return status < 0 ? -1 : rkre_importer_flush(importer, state.ran ? &(rkre_done){0} : NULL, err);
}
