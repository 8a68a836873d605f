#include "learn/analogy.h"

#include <stdlib.h>

#include "core/util.h"
#include "dict/formulas.h"

enum {
    ROWS = 512,
    MAX_NAMES = 32,
    MAX_DEPTH = 32,
    AGREES_IN_PLACE = 60, /* percent of rows: chips that are alike still differ in some modes */
    AGREES_ELSEWHERE = 98,
};

/* What the known chip's formula gives on our first rows. */
typedef struct prediction {
    bool made, varies;
    int64_t values[ROWS];
} prediction;

struct rkre_analogy {
    const rkre_frame *frame;
    const rkre_dict *known;
    rkre_formulas *formulas;
    size_t rows;
    prediction *predictions;         /* by the known chip's field */
    const rkre_register **taken_for; /* by track */
};

static const prediction *predict(rkre_analogy *l, const rkre_field *field, int depth);

static const int64_t *values_of(rkre_analogy *l, const char *name, int depth)
{
    int variable = rkre_frame_variable(l->frame, name);
    if (variable >= 0)
        return l->frame->table.variables[variable].values;
    const rkre_field *field = rkre_dict_field(l->known, name, NULL);
    return field && depth < MAX_DEPTH ? predict(l, field, depth + 1)->values : NULL;
}

static const prediction *predict(rkre_analogy *l, const rkre_field *field, int depth)
{
    prediction *p = &l->predictions[field->index];
    const rkre_formula_entry *entry = l->formulas ? rkre_formulas_entry(l->formulas, field) : NULL;
    if (p->made || !entry || !entry->formula || entry->formula->name_count > MAX_NAMES ||
        field->kind == RKRE_FIELD_ADDRESS)
        return p;
    p->made = true;
    const int64_t *columns[MAX_NAMES];
    for (size_t i = 0; i < entry->formula->name_count; i++)
        if (!(columns[i] = values_of(l, entry->formula->names[i], depth)))
            return p;
    for (size_t row = 0; row < l->rows; row++) {
        int64_t values[MAX_NAMES];
        for (size_t i = 0; i < entry->formula->name_count; i++)
            values[i] = columns[i][row];
        p->values[row] = rkre_formula_eval(entry->formula, values);
        p->varies |= p->values[row] != p->values[0];
    }
    return p;
}

static uint32_t mask_at(const rkre_field *field, unsigned low)
{
    return field->mask >> field->low << low;
}

static int64_t commonest(const int64_t *values, size_t count)
{
    int64_t leader = 0;
    for (size_t i = 0, lead = 0; i < count; i++) {
        leader = lead ? leader : values[i];
        lead = values[i] == leader ? lead + 1 : lead - 1;
    }
    return leader;
}

/* In percent. The commonest value is scored apart, or a constant would pass for a rare flag. */
static unsigned agreement(const rkre_analogy *l, const rkre_track *track, const rkre_field *field,
                          unsigned low)
{
    const prediction *p = &l->predictions[field->index];
    if (!p->varies || !track || !track->values || low + field->width > 32)
        return 0;
    int64_t usual = commonest(p->values, l->rows);
    unsigned rows[2] = {0, 0}, equal[2] = {0, 0};
    for (size_t row = 0; row < l->rows; row++) {
        uint32_t bits = rkre_frame_value(l->frame, track, row) >> low << field->low;
        rows[p->values[row] == usual]++;
        equal[p->values[row] == usual] += rkre_field_stored(field, bits) == p->values[row];
    }
    return rows[0] && rows[1] ? RKRE_MIN(100 * equal[0] / rows[0], 100 * equal[1] / rows[1]) : 0;
}

/* The nearest other place where the field's values show, clear of `taken`; or -1. A single bit
 * could match anywhere by chance. */
static int moved_to(const rkre_analogy *l, const rkre_track *track, const rkre_field *field,
                    uint32_t taken)
{
    /* A count that still varies in its old place has more likely changed its unit than moved. */
    for (size_t row = 0; row < l->rows && field->kind != RKRE_FIELD_ENUM && track->values; row++)
        if ((rkre_frame_value(l->frame, track, row) ^ rkre_frame_value(l->frame, track, 0)) &
            field->mask)
            return -1;
    for (int step = 1; step < 64 && field->width > 1; step++) {
        int low = (int)field->low + (step % 2 ? (step + 1) / 2 : -step / 2);
        if (low >= 0 && low < 32 && !(mask_at(field, (unsigned)low) & taken) &&
            agreement(l, track, field, (unsigned)low) >= AGREES_ELSEWHERE)
            return low;
    }
    return -1;
}

static unsigned resemblance(const rkre_analogy *l, const rkre_track *track,
                            const rkre_register *reg)
{
    unsigned score = 0;
    for (const rkre_field *f = reg->fields; f < reg->fields + reg->field_count; f++) {
        if (agreement(l, track, f, f->low) >= AGREES_IN_PLACE)
            score += 2;
        else
            score += moved_to(l, track, f, 0) >= 0;
    }
    return score;
}

static bool is_taken(const rkre_analogy *l, const rkre_register *reg)
{
    for (size_t i = 0; i < l->frame->samples->track_count; i++)
        if (l->taken_for[i] == reg)
            return true;
    return false;
}

/* The free register of the same block that the track is most like. */
static const rkre_register *likest(const rkre_analogy *l, const rkre_track *track)
{
    size_t count;
    const rkre_register *all = rkre_dict_registers(l->known, &count), *best = NULL;
    unsigned most = 0;
    for (const rkre_register *reg = all; reg < all + count; reg++) {
        if (reg->offset >> 12 != track->offset >> 12 || is_taken(l, reg))
            continue;
        unsigned score = resemblance(l, track, reg);
        if (score > most ||
            (best && score == most &&
             abs(reg->offset - track->offset) < abs(best->offset - track->offset))) {
            most = score;
            best = reg;
        }
    }
    return best;
}

/* Place and values together count most, then values alone, then place alone. */
static void pair_registers(rkre_analogy *l)
{
    const rkre_samples *samples = l->frame->samples;
    for (size_t i = 0; i < samples->track_count; i++) {
        const rkre_register *reg = rkre_dict_at(l->known, samples->tracks[i].offset);
        if (reg && resemblance(l, &samples->tracks[i], reg))
            l->taken_for[i] = reg;
    }
    for (size_t i = 0; i < samples->track_count; i++)
        if (!l->taken_for[i] && samples->tracks[i].values)
            l->taken_for[i] = likest(l, &samples->tracks[i]);
    for (size_t i = 0; i < samples->track_count; i++) {
        const rkre_register *reg = rkre_dict_at(l->known, samples->tracks[i].offset);
        if (!l->taken_for[i] && reg && !is_taken(l, reg))
            l->taken_for[i] = reg;
    }
}

rkre_analogy *rkre_analogy_create(const rkre_frame *frame, const rkre_dict *known, rkre_error *err)
{
    size_t count;
    const rkre_field *fields = rkre_dict_fields(known, &count);
    rkre_analogy *l = calloc(1, sizeof *l);
    if (!l || !(l->predictions = calloc(count + 1, sizeof *l->predictions)) ||
        !(l->taken_for = calloc(frame->samples->track_count + 1, sizeof *l->taken_for))) {
        rkre_analogy_free(l);
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    l->frame = frame;
    l->known = known;
    l->rows = RKRE_MIN(frame->table.row_count, (size_t)ROWS);
    if (frame->signature &&
        rkre_formulas_load(known, frame->signature->name, &l->formulas, err) < 0) {
        rkre_analogy_free(l);
        return NULL;
    }
    for (size_t i = 0; i < count; i++)
        predict(l, &fields[i], 0);
    pair_registers(l);
    return l;
}

void rkre_analogy_free(rkre_analogy *analogy)
{
    if (!analogy)
        return;
    rkre_formulas_free(analogy->formulas);
    free(analogy->predictions);
    free(analogy->taken_for);
    free(analogy);
}

const rkre_register *rkre_analogy_register(const rkre_analogy *analogy, const rkre_track *track)
{
    return analogy->taken_for[track - analogy->frame->samples->tracks];
}

static bool is_same_constant(const rkre_analogy *l, const rkre_track *track,
                             const rkre_field *field)
{
    const prediction *p = &l->predictions[field->index];
    for (size_t row = 0; row < l->rows && track->in_body; row++)
        if (p->values[row] != rkre_field_stored(field, rkre_frame_value(l->frame, track, row)))
            return false;
    return true;
}

size_t rkre_analogy_fields(const rkre_analogy *analogy, const rkre_track *track,
                           rkre_like_field fields[32])
{
    const rkre_register *reg = rkre_analogy_register(analogy, track);
    size_t count = 0;
    uint32_t taken = 0, placed = 0;
    for (int round = 0; round < 3 && reg; round++)
        for (size_t i = 0; i < reg->field_count; i++) {
            const rkre_field *field = &reg->fields[i];
            int low = round == 1 ? moved_to(analogy, track, field, taken) : (int)field->low;
            if (placed >> i & 1 || low < 0 || mask_at(field, (unsigned)low) & taken ||
                (round == 0 && agreement(analogy, track, field, field->low) < AGREES_IN_PLACE))
                continue;
            rkre_analogy_basis basis = round < 2 ? RKRE_LIKE_VALUES
                                       : is_same_constant(analogy, track, field)
                                           ? RKRE_LIKE_CONSTANT
                                           : RKRE_LIKE_PLACE;
            fields[count++] = (rkre_like_field){field, (unsigned)low, basis};
            taken |= mask_at(field, (unsigned)low);
            placed |= 1U << i;
        }
    return count;
}
