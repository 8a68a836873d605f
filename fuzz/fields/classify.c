/* Says what a trial did, by comparing the buffers with those of the unchanged job. */
#include <stdlib.h>
#include <string.h>

#include "core/map.h"
#include "fuzz/fields/fuzzer.h"

enum {
    EXAMPLES = 3
};

static const uint64_t AMBIGUOUS = UINT64_MAX;

typedef struct census {
    const rkre_operand *output;
    const rkre_run_copy *good, *snapshot;
    fuzz_lines *lines;
    uint64_t elements, changed, unwritten; /* unwritten ones count as changed too */
    uint64_t bytes_changed;
} census;

static uint32_t element_bits(const uint8_t *bytes, unsigned bits, uint32_t index)
{
    uint32_t value = 0;
    if (bits == 4)
        return bytes[index / 2] >> index % 2 * 4 & 15;
    memcpy(&value, bytes + (size_t)index * bits / 8, bits / 8);
    return value;
}

/* Sums do not depend on the order of visits, so each term includes its place along the line. */
static uint64_t mix(uint32_t value, uint32_t place)
{
    uint64_t state = (uint64_t)place << 32 | value;
    return rkre_random(&state);
}

static bool count_atom(void *context, const rkre_atom *atom)
{
    static const uint8_t filled[4] = {FUZZ_FILL, FUZZ_FILL, FUZZ_FILL, FUZZ_FILL};
    census *c = context;
    const uint8_t *good = rkre_run_copy_bytes(c->good, atom->bytes);
    const uint8_t *now = rkre_run_copy_bytes(c->snapshot, atom->bytes);
    unsigned bits = rkre_dtype_bits(c->output->dtype);
    if (!good || !now)
        return false;
    for (uint32_t i = 0; i < atom->count; i++) {
        uint32_t value = element_bits(now, bits, i);
        c->lines->hashes[atom->pixel] += mix(value, atom->channel + i);
        c->lines->hashes[c->lines->rows + atom->channel + i] += mix(value, atom->pixel);
        c->elements++;
        c->changed += value != element_bits(good, bits, i);
        c->unwritten += value == element_bits(filled, bits, 0);
    }
    for (uint64_t i = 0; i < atom->bytes.end - atom->bytes.start; i++)
        c->bytes_changed += good[i] != now[i];
    return false;
}

static bool take_census(census *c)
{
    fuzz_lines *lines = c->lines;
    lines->rows = (size_t)c->output->width * c->output->height;
    lines->columns = c->output->channels;
    if (!RKRE_RESERVE(lines->hashes, lines->capacity, lines->rows + lines->columns))
        return false;
    memset(lines->hashes, 0, (lines->rows + lines->columns) * sizeof *lines->hashes);
    rkre_operand_each_atom(c->output, count_atom, c);
    return true;
}

/* Maps each hash to its line, or to AMBIGUOUS. */
static bool index_lines(const uint64_t *hashes, size_t count, rkre_map *index)
{
    for (size_t i = 0; i < count; i++)
        if (!rkre_map_put(index, hashes[i], rkre_map_get(index, hashes[i]) ? AMBIGUOUS : i))
            return false;
    return true;
}

int rkre_fuzz_is_varied(rkre_fuzzer *fuzzer, const rkre_run_copy *snapshot)
{
    census c = {&fuzzer->operation.operands[RKRE_OPERAND_OUTPUT],
                snapshot,
                snapshot,
                &fuzzer->good_lines,
                0,
                0,
                0,
                0};
    rkre_map rows = {0}, columns = {0};
    /* Where it cannot be told, random inputs are the safer choice. */
    if (!rkre_operand_is_listable(c.output))
        return 0;
    const fuzz_lines *lines = c.lines;
    bool ok = take_census(&c) && index_lines(lines->hashes, lines->rows, &rows) &&
              index_lines(lines->hashes + lines->rows, lines->columns, &columns);
    /* Convolutions pad their channels, so few columns need differ. */
    int varied =
        ok ? 2 * rows.count > lines->rows && columns.count >= RKRE_MIN(lines->columns, 3) : -1;
    rkre_map_free(&rows);
    rkre_map_free(&columns);
    return varied;
}

typedef struct movement {
    size_t changed, moved;
    int64_t to[EXAMPLES], from[EXAMPLES];
    bool shifted; /* every moved line went the same distance */
    bool strided; /* every moved line came from the same multiple of its place */
} movement;

static bool find_movement(const uint64_t *good, const uint64_t *now, size_t count, movement *m)
{
    rkre_map index = {0};
    bool ok = index_lines(good, count, &index);
    *m = (movement){.shifted = true, .strided = true};
    for (int64_t to = 0; ok && to < (int64_t)count; to++) {
        const uint64_t *found = now[to] != good[to] ? rkre_map_get(&index, now[to]) : NULL;
        m->changed += now[to] != good[to];
        if (!found || *found == AMBIGUOUS)
            continue;
        int64_t from = (int64_t)*found;
        if (m->moved < EXAMPLES) {
            m->to[m->moved] = to;
            m->from[m->moved] = from;
        }
        m->moved++;
        m->shifted &= to - from == m->to[0] - m->from[0];
        m->strided &= to && from % to == 0 && from * m->to[0] == to * m->from[0];
    }
    rkre_map_free(&index);
    return ok;
}

static void describe_movement(const movement *m, bool rows, size_t count, rkre_observed *seen)
{
    const char *line = rows ? "row" : "column";
    long long distance = m->to[0] - m->from[0];
    char *text = seen->detail, *end = text + sizeof seen->detail;
    seen->effect = rows ? RKRE_EFFECT_ROWS : RKRE_EFFECT_COLUMNS;
    if (m->shifted) {
        const char *way = rows ? (distance > 0 ? "down" : "up") : (distance > 0 ? "right" : "left");
        snprintf(text, sizeof seen->detail, "%s by %lld, %zu of %zu", way, llabs(distance),
                 m->moved, count);
    } else if (m->strided && !m->from[0]) {
        snprintf(text, sizeof seen->detail, "%zu %ss repeat %s 0", m->moved, line, line);
    } else if (m->strided) {
        snprintf(text, sizeof seen->detail, "%s i holds %s %lld x i", line, line,
                 (long long)(m->from[0] / m->to[0]));
    } else {
        text += snprintf(text, sizeof seen->detail, "%zu of %zu, such as", m->moved, count);
        for (size_t i = 0; i < RKRE_MIN(m->moved, EXAMPLES); i++)
            text += snprintf(text, (size_t)(end - text), "%s %lld to %lld", i ? "," : "",
                             (long long)m->from[i], (long long)m->to[i]);
    }
}

/* A few short lines can match by chance, so a good part of those that changed must have moved. */
static bool classify_movement(const rkre_fuzzer *fuzzer, rkre_observed *seen)
{
    const fuzz_lines *good = &fuzzer->good_lines, *now = &fuzzer->trial_lines;
    movement rows, columns;
    if (!find_movement(good->hashes, now->hashes, good->rows, &rows) ||
        !find_movement(good->hashes + good->rows, now->hashes + good->rows, good->columns,
                       &columns))
        return false;
    if (rows.moved && 4 * rows.moved >= rows.changed)
        describe_movement(&rows, true, good->rows, seen);
    else if (columns.moved > 1 && (good->rows > 1 ? 4 : 2) * columns.moved >= columns.changed)
        describe_movement(&columns, false, good->columns, seen);
    return true;
}

/* Counts the changed bytes of the output's buffer, and finds another buffer that changed. */
static uint64_t compare_buffers(const rkre_fuzzer *fuzzer, const fuzz_station *station,
                                uint32_t *other)
{
    const rkre_operand *output = &fuzzer->operation.operands[RKRE_OPERAND_OUTPUT];
    uint64_t changed = 0;
    for (size_t i = 0; i < station->good.image_count; i++) {
        const rkre_buffer_copy *good = &station->good.images[i];
        const rkre_buffer_copy *now = rkre_run_copy_buffer(&station->latest, good->buffer.id);
        if (!now || memcmp(good->bytes, now->bytes, good->buffer.size) == 0)
            continue;
        if (output->used && output->address - good->buffer.address >= good->buffer.size)
            *other = good->buffer.id;
        for (uint64_t at = 0; at < good->buffer.size; at++)
            changed += good->bytes[at] != now->bytes[at];
    }
    return changed;
}

static bool classify_output(rkre_fuzzer *fuzzer, const fuzz_station *station,
                            uint64_t bytes_changed, rkre_observed *seen)
{
    const rkre_operand *output = &fuzzer->operation.operands[RKRE_OPERAND_OUTPUT];
    seen->effect = RKRE_EFFECT_VALUES;
    if (!rkre_operand_is_listable(output)) {
        snprintf(seen->detail, sizeof seen->detail, "%llu bytes",
                 (unsigned long long)bytes_changed);
        return true;
    }
    census good = {output, &station->good, &station->good, &fuzzer->good_lines, 0, 0, 0, 0};
    census now = {output, &station->good, &station->latest, &fuzzer->trial_lines, 0, 0, 0, 0};
    if (!take_census(&good) || !take_census(&now))
        return false;
    unsigned long long beside = bytes_changed - RKRE_MIN(bytes_changed, now.bytes_changed);
    unsigned long long unwritten = now.unwritten - RKRE_MIN(now.unwritten, good.unwritten);
    if (now.unwritten == now.elements && !beside) {
        seen->effect = RKRE_EFFECT_NOTHING_WRITTEN;
        return true;
    }
    snprintf(seen->detail, sizeof seen->detail, "%llu of %llu", (unsigned long long)now.changed,
             (unsigned long long)now.elements);
    if (!classify_movement(fuzzer, seen))
        return false;
    size_t length = strlen(seen->detail);
    /* One narrow element can equal the fill by chance. */
    if (unwritten * rkre_dtype_bits(output->dtype) >= 128 && unwritten * 64 >= now.changed)
        length += (size_t)snprintf(seen->detail + length, sizeof seen->detail - length,
                                   ", %llu values unwritten", unwritten);
    if (beside && length < sizeof seen->detail)
        snprintf(seen->detail + length, sizeof seen->detail - length,
                 ", %llu bytes beside the tile", beside);
    return true;
}

int rkre_fuzz_classify(rkre_fuzzer *fuzzer, const fuzz_station *station, rkre_observed *seen,
                       rkre_error *err)
{
    const rkre_run_copy *snapshot = &station->latest;
    uint32_t other = 0;
    uint64_t changed = compare_buffers(fuzzer, station, &other);
    *seen = (rkre_observed){.effect = RKRE_EFFECT_NONE};

    if (snapshot->result.end != RKRE_JOB_DONE) {
        seen->effect = snapshot->result.end == RKRE_JOB_HUNG      ? RKRE_EFFECT_HANG
                       : snapshot->result.end == RKRE_JOB_REFUSED ? RKRE_EFFECT_REFUSED
                                                                  : RKRE_EFFECT_UNSUPPORTED;
        snprintf(seen->detail, sizeof seen->detail, "%s%.160s",
                 snapshot->wrote_guard ? "after writing outside its buffer: " : "",
                 snapshot->result.reason);
    } else if (snapshot->wrote_guard || other) {
        seen->effect = RKRE_EFFECT_OUTSIDE;
        snprintf(seen->detail, sizeof seen->detail, other ? "into buffer %u" : "into a guard page",
                 other);
    } else if (changed && !classify_output(fuzzer, station, changed, seen)) {
        return rkre_fail_memory(err);
    }
    return 0;
}
