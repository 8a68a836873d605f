#include "npu/model/lut.h"

#include "npu/model/number.h"

enum {
    MUX_BOTH_TABLES = 2,
    LAST = RKRE_LUT_ENTRIES - 1,
    LONGEST_STEP = 52, /* a longer one gives the same for inputs of 32 bits */
};

bool rkre_lut_access(rkre_exec *job, const rkre_register *reg)
{
    const rkre_fields *f = job->model->fields;
    const rkre_regfile *regs = &job->core->regs;
    rkre_lut_memory *lut = &job->core->lut;
    /* Without one of these, the task is refused when it starts. */
    if (!f->lut_index || !f->lut_table || !f->lut_write || !f->lut_data)
        return false;
    if (reg == f->lut_index->reg) {
        lut->index = rkre_regfile_bits(regs, f->lut_index);
        lut->table = rkre_regfile_bits(regs, f->lut_table) != 0;
        lut->writable = rkre_regfile_bits(regs, f->lut_write);
    }
    if (reg != f->lut_data->reg || !lut->writable || lut->index > LAST)
        return false;
    lut->entry[lut->table][lut->index++] = (int16_t)rkre_regfile_bits(regs, f->lut_data);
    return true;
}

static double slope(int64_t scale, int64_t shift)
{
    return rkre_operand16(scale, false) * rkre_shift_factor(shift);
}

/* A real result keeps its fraction unless the output converter works on it. Both come from board
 * tests: allbilly's activations need the fraction, and rocket-userspace's LeakyReLU, which has an
 * offset, needs it rounded down. */
static bool keeps_fraction(const rkre_settings *set)
{
    return rkre_is_real((rkre_dtype)set->dpu_precision) &&
           rkre_is_real((rkre_dtype)set->out_precision) && set->out_scale == 1 && !set->out_shift &&
           !set->out_offset;
}

#define TABLE(name, number)                                                                        \
    (rkre_lut_table)                                                                               \
    {                                                                                              \
        .entry = job->core->lut.entry[number], .start = set->name##_start, .end = set->name##_end, \
        .step = (unsigned)RKRE_MIN(set->name##_step, LONGEST_STEP),                                \
        .keeps_fraction = keeps_fraction(set),                                                     \
        .slope_below = slope(set->name##_below_scale, set->name##_below_shift),                    \
        .slope_above = slope(set->name##_above_scale, set->name##_above_shift),                    \
    }

int rkre_lut_open(rkre_exec *job, rkre_lut *lut)
{
    const rkre_settings *set = &job->set;
    lut->table[0] = TABLE(le, 0);
    lut->table[1] = TABLE(lo, 1);
    lut->when_both = set->lut_both_table != 0;
    lut->when_below = set->lut_below_table != 0;
    lut->when_above = set->lut_above_table != 0;
    lut->has_ends = rkre_exec_has(job, &set->lut_below);
    lut->ends[0] = (double)set->lut_below;
    lut->ends[1] = (double)set->lut_above;
    const int64_t *ends[] = {&set->le_end, &set->lo_end};
    for (size_t i = 0; i < RKRE_COUNT(ends); i++) {
        const rkre_lut_table *table = &lut->table[i];
        if (table->end < table->start)
            return rkre_refuse(job, ends[i], "not modelled, as the range ends before it starts");
        if (table->end - table->start > (int64_t)LAST << table->step &&
            rkre_assume(job, ASSUME_WIDE_LUT_RANGE, ends[i], "the range is wider than the table") <
                0)
            return -1;
    }
    return rkre_exec_expect(job, &set->lut_mux, MUX_BOTH_TABLES);
}

/* A slope that leads toward zero stops there: on a board, the tails of rocket-userspace's sigmoid
 * and GELU gates do not turn negative. */
static double extend(double entry, double change)
{
    double value = entry + rkre_round_even(change);
    return entry >= 0 && value < 0 ? 0 : value;
}

static double look_up(const rkre_lut_table *table, int64_t input)
{
    int64_t inside = RKRE_MIN(RKRE_MAX(input, table->start), table->end);
    int64_t position = RKRE_MIN(inside - table->start, (int64_t)LAST << table->step);
    int64_t index = RKRE_MIN(position >> table->step, LAST - 1);
    int64_t rise = table->entry[index + 1] - table->entry[index];
    int64_t part = rise * (position - (index << table->step));
    double value = table->entry[index] + (table->keeps_fraction
                                              ? (double)part / (double)(INT64_C(1) << table->step)
                                              : (double)(part >> table->step));
    if (input == inside)
        return value;
    double slope = input < inside ? table->slope_below : table->slope_above;
    return rkre_saturate_int32(extend(value, (double)(input - inside) * slope));
}

static double leave(double end, int64_t distance, double slope)
{
    return rkre_saturate_int32(end + rkre_round_even((double)distance * slope));
}

static unsigned choose_table(const rkre_lut *lut, int64_t input)
{
    const rkre_lut_table *le = &lut->table[0], *lo = &lut->table[1];
    bool in_le = (uint64_t)(input - le->start) <= (uint64_t)(le->end - le->start);
    bool in_lo = (uint64_t)(input - lo->start) <= (uint64_t)(lo->end - lo->start);
    if (in_le != in_lo)
        return in_lo;
    if (input < le->start && input < lo->start)
        return lut->when_below;
    if (input > le->end && input > lo->end)
        return lut->when_above;
    return lut->when_both;
}

void rkre_lut_apply(const rkre_lut *lut, size_t count, double *values)
{
    for (size_t i = 0; i < count; i++) {
        int64_t input = (int64_t)values[i];
        const rkre_lut_table *le = &lut->table[0], *lo = &lut->table[1];
        if (lut->has_ends && input < le->start)
            values[i] = leave(lut->ends[0], input - le->start, le->slope_below);
        else if (lut->has_ends && input >= lo->end)
            values[i] = leave(lut->ends[1], input - lo->end, lo->slope_above);
        else
            values[i] = look_up(&lut->table[choose_table(lut, input)], input);
    }
}
