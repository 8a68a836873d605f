#include "replay/mismatch.h"

#include <string.h>

#include "core/util.h"

typedef struct scan {
    rkre_replayer *replayer;
    const rkre_replayed *replayed;
    const rkre_operand *operand;
    rkre_byte_tally *comparison;
    rkre_mismatch *mismatch;
    uint64_t address, count;
    uint8_t fill;
    bool nonzero;
} scan;

/* After a job, the recorder reads only the buffers that its words name. */
static bool is_named(const rkre_replayed *replayed, const rkre_buffer *buffer)
{
    for (size_t i = replayed->named_count; i < replayed->output_count; i++)
        if (replayed->outputs[i] == buffer)
            return false;
    return true;
}

/* The recorded and the replayed bytes at the start of `span`, as far as both are one run. Returns
 * that length, or 0 where the device has no buffer. */
static uint64_t both_sides(const scan *s, rkre_span span, rkre_extent *recorded,
                           const uint8_t **replayed)
{
    const rkre_buffer *buffer =
        rkre_memory_find(s->replayed->memory, s->replayed->submit->domain, span.start);
    const uint8_t *bytes = buffer ? rkre_replayer_bytes(s->replayer, buffer) : NULL;
    if (!bytes || span.start >= span.end)
        return 0;
    *recorded = rkre_memory_run(buffer, span.start - buffer->address);
    recorded->lost |= !is_named(s->replayed, buffer);
    *replayed = bytes + recorded->offset;
    return RKRE_MIN(recorded->size, span.end - span.start);
}

static void compare_span(scan *s, rkre_span span)
{
    rkre_byte_tally *comparison = s->comparison;
    rkre_extent recorded;
    const uint8_t *replayed;
    for (uint64_t size; (size = both_sides(s, span, &recorded, &replayed)); span.start += size) {
        if (recorded.lost)
            continue;
        comparison->compared += size;
        s->nonzero = s->nonzero || (recorded.bytes && !rkre_bytes_are(recorded.bytes, size, 0));
        if (recorded.bytes ? memcmp(recorded.bytes, replayed, size) == 0
                           : rkre_bytes_are(replayed, size, 0))
            continue;
        for (uint64_t i = 0; i < size; i++)
            if (replayed[i] != (recorded.bytes ? recorded.bytes[i] : 0) && !comparison->differing++)
                comparison->first = span.start + i;
    }
}

static bool compare_atom(void *context, const rkre_atom *atom)
{
    compare_span(context, atom->bytes);
    return false;
}

void rkre_compare_outputs(rkre_replayer *replayer, const rkre_replayed *replayed,
                          rkre_byte_tally *comparison)
{
    *comparison = (rkre_byte_tally){0};
    scan s = {replayer, replayed, .comparison = comparison};
    /* Tiles interleave in memory, so those that ran are compared element by element. */
    size_t count = replayed->partial ? replayed->written_count : replayed->span_count;
    for (size_t i = 0; i < count; i++) {
        const rkre_operand *operand = replayed->partial ? &replayed->written[i].operand : NULL;
        s.nonzero = false;
        if (!operand)
            compare_span(&s, replayed->spans[i]);
        else if (rkre_operand_is_listable(operand))
            rkre_operand_each_atom(operand, compare_atom, &s);
        comparison->only_zeros |= !s.nonzero;
    }
}

/* False when the element is the same, or either side lacks it. */
static bool element_differs(scan *s, uint64_t address, uint32_t *recorded_bits,
                            uint32_t *replayed_bits)
{
    uint64_t size = RKRE_MAX(rkre_dtype_bits(s->operand->dtype) / 8, 1);
    rkre_extent recorded = {.lost = true};
    const uint8_t *replayed;
    if (both_sides(s, (rkre_span){address, address + size}, &recorded, &replayed) < size ||
        recorded.lost)
        return false;
    *recorded_bits = *replayed_bits = 0;
    if (recorded.bytes)
        memcpy(recorded_bits, recorded.bytes, size);
    memcpy(replayed_bits, replayed, size);
    s->nonzero |= *recorded_bits != 0;
    return *recorded_bits != *replayed_bits;
}

static uint64_t element_address(const scan *s, const rkre_atom *atom, uint32_t lane)
{
    return atom->bytes.start + lane * rkre_dtype_bits(s->operand->dtype) / 8;
}

static bool find_difference(void *context, const rkre_atom *atom)
{
    scan *s = context;
    uint32_t recorded, replayed;
    for (uint32_t lane = 0; lane < atom->count; lane++) {
        s->address = element_address(s, atom, lane);
        if (element_differs(s, s->address, &recorded, &replayed))
            return true;
    }
    return false;
}

static bool holds_address(void *context, const rkre_atom *atom)
{
    const scan *s = context;
    return s->address >= atom->bytes.start && s->address < atom->bytes.end;
}

static void mark(rkre_mismatch *mismatch, uint32_t row, uint32_t column, char sign)
{
    mismatch->map[row / mismatch->rows_per_cell][column / mismatch->columns_per_cell] = sign;
}

static bool map_atom(void *context, const rkre_atom *atom)
{
    scan *s = context;
    rkre_mismatch *mismatch = s->mismatch;
    for (uint32_t lane = 0; lane < atom->count; lane++) {
        uint32_t recorded, replayed;
        if (!element_differs(s, element_address(s, atom, lane), &recorded, &replayed))
            continue;
        mark(mismatch, atom->pixel, atom->channel + lane, 'x');
        if (mismatch->wrong++)
            continue;
        s->address = element_address(s, atom, lane);
        mismatch->row = atom->pixel;
        mismatch->column = atom->channel + lane;
        mismatch->recorded_bits = recorded;
        mismatch->replayed_bits = replayed;
    }
    return false;
}

static void draw_map(scan *s, size_t position)
{
    const rkre_written *written = &s->replayed->written[position];
    rkre_mismatch *mismatch = s->mismatch;
    s->operand = &written->operand;
    mismatch->in_task = true;
    mismatch->position = position;
    mismatch->task = written->task;
    mismatch->core = written->core;
    mismatch->layer = written->layer;
    mismatch->dtype = s->operand->dtype;
    mismatch->rows = s->operand->height * s->operand->width;
    mismatch->columns = s->operand->channels;
    mismatch->rows_per_cell = (uint32_t)rkre_ceil_div(mismatch->rows, RKRE_MAP_ROWS);
    mismatch->columns_per_cell = (uint32_t)rkre_ceil_div(mismatch->columns, RKRE_MAP_COLUMNS);
    for (size_t row = 0; row < rkre_ceil_div(mismatch->rows, mismatch->rows_per_cell); row++)
        memset(mismatch->map[row], '.',
               rkre_ceil_div(mismatch->columns, mismatch->columns_per_cell));
    s->nonzero = false;
    rkre_operand_each_atom(s->operand, map_atom, s);
    mismatch->recorded_zeros = !s->nonzero;
}

static bool visit_output(scan *s, size_t position, rkre_atom_visitor *visit)
{
    s->operand = &s->replayed->written[position].operand;
    return rkre_operand_is_listable(s->operand) && rkre_operand_each_atom(s->operand, visit, s);
}

/* Memory is reused within a job, and only its last writer can be judged by what it holds. */
static size_t last_writer(scan *s, size_t first)
{
    const rkre_replayed *replayed = s->replayed;
    for (size_t position = replayed->written_count - 1; position > first; position--) {
        rkre_span span = rkre_operand_span(&replayed->written[position].operand, replayed->memory,
                                           replayed->submit->domain);
        if (s->address >= span.start && s->address < span.end &&
            visit_output(s, position, holds_address))
            return position;
    }
    return first;
}

void rkre_find_mismatch(rkre_replayer *replayer, const rkre_replayed *replayed, uint64_t first,
                        rkre_mismatch *mismatch)
{
    *mismatch = (rkre_mismatch){.submit = replayed->submit->id};
    scan s = {replayer, replayed, .mismatch = mismatch};
    for (size_t position = 0; position < replayed->written_count; position++) {
        if (visit_output(&s, position, find_difference)) {
            draw_map(&s, last_writer(&s, position));
            first = s.address;
            break;
        }
    }
    const rkre_buffer *buffer = rkre_memory_find(replayed->memory, replayed->submit->domain, first);
    mismatch->buffer = buffer->id;
    mismatch->offset = first - buffer->address;
}

/* By whole atoms, as one element may hold the fill by chance. */
static bool count_filled(void *context, const rkre_atom *atom)
{
    scan *s = context;
    rkre_extent recorded;
    const uint8_t *replayed;
    uint64_t size = both_sides(s, atom->bytes, &recorded, &replayed);
    if (!size || !rkre_bytes_are(replayed, size, s->fill))
        return false;
    s->count += atom->count;
    for (uint32_t lane = 0; s->mismatch && lane < atom->count; lane++)
        mark(s->mismatch, atom->pixel, atom->channel + lane, '-');
    return false;
}

uint64_t rkre_count_unwritten(rkre_replayer *replayer, const rkre_replayed *replayed,
                              size_t position, uint8_t fill, rkre_mismatch *mismatch)
{
    scan s = {replayer, replayed, .mismatch = mismatch, .fill = fill};
    visit_output(&s, position, count_filled);
    return s.count;
}
