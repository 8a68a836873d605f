/* Fits the DPU's two lookup tables to an activation. */
#include <math.h>

#include "core/dtype.h"
#include "core/util.h"
#include "synth/dpu/activation.h"

enum {
    INTERVALS = RKRE_TABLE_ENTRIES - 1,
    VENDOR_STEP = 5,
    MAX_STEP = 14,
    MAX_ENTRY = INT16_MAX - 1, /* leaves room to break a flat run */
    MAX_EXPONENT = 28,         /* two fp16 multipliers undo it */
    /* MINUS_EXP takes up to 15 from an fp16 exponent, which wraps below this. */
    LEAST_POSITIVE = 2,
    /* rockchip-npu-notes saw spikes from tables with runs of zeros, or of this many equals. */
    FLAT_RUN = 8,
};

/* Shares of the results' range: tables that are this close end the search, and ones that are not
 * this close are refused. */
#define GOOD_ERROR 0.001
#define PASSABLE_ERROR 0.008

typedef struct fitter {
    const rkre_activation *activation;
    const rkre_table_limits *limits;
    double low, high;
    bool rises;
    double span; /* of the results in the tables that were made last */
} fitter;

static double wanted(const fitter *f, double x)
{
    return fmin(fmax(rkre_activation_at(f->activation, x), f->limits->low), f->limits->high);
}

/* The input, times the gain, at a position from 0 to 2 * INTERVALS. */
static double input_at(const rkre_table_pair *tables, double position)
{
    double second = fmax(position - INTERVALS, 0);
    return tables->start + ldexp(position - second, tables->steps[0]) +
           ldexp(second, tables->steps[1]);
}

/* The caller's own samples come out exactly where each falls on an entry. */
static double choose_gain(const fitter *f, const rkre_table_pair *tables)
{
    double length = ldexp(INTERVALS, tables->steps[0]) + ldexp(INTERVALS, tables->steps[1]);
    size_t gaps = f->activation->samples ? f->activation->sample_count - 1 : SIZE_MAX;
    if (gaps <= 2 * INTERVALS && tables->steps[0] == tables->steps[1])
        length = ldexp((double)(2 * INTERVALS - 2 * INTERVALS % gaps), tables->steps[0]);
    double gain = fmin(length / (f->high - f->low), f->limits->gain);
    if (!f->limits->gain_is_fp16)
        return gain;
    uint16_t bits = rkre_fp16_from_float((float)gain);
    return rkre_fp16_to_float(bits - (rkre_fp16_to_float(bits) > (float)gain));
}

/* The tables are written one after the other, so a run may cross from the first to the second.
 * Before them, a task writes a 0 while the port is closed. */
static void break_flat_runs(rkre_table_pair *tables)
{
    int16_t *joint = &tables->entries[0][INTERVALS], previous = 0;
    unsigned run = 1;
    *joint = (int16_t)(*joint + (*joint == 0));
    for (size_t i = 0; i < 2 * RKRE_TABLE_ENTRIES; i++) {
        int16_t *entry = &tables->entries[i / RKRE_TABLE_ENTRIES][i % RKRE_TABLE_ENTRIES];
        run = *entry == previous ? run + 1 : 1;
        if (run == (*entry ? FLAT_RUN : 2)) {
            ++*entry;
            run = 1;
        }
        previous = *entry;
    }
}

static bool fill(fitter *f, rkre_table_pair *tables)
{
    double values[2 * INTERVALS + 1], least = INFINITY, most = -INFINITY;
    for (size_t i = 0; i < RKRE_COUNT(values); i++) {
        values[i] = wanted(f, input_at(tables, (double)i) / tables->gain);
        least = fmin(least, values[i]);
        most = fmax(most, values[i]);
    }
    double exponent = fmin(floor(log2(MAX_ENTRY / fmax(most, -least))), MAX_EXPONENT);
    if (!(exponent >= -MAX_EXPONENT))
        return false;
    f->span = most > least ? most - least : fmax(fabs(most), 1);
    tables->exponent = (int32_t)exponent;
    tables->positive = least >= 0 && !f->rises;
    tables->slope = f->rises ? ldexp(1 / tables->gain, tables->exponent) : 0;
    for (size_t table = 0; table < 2; table++) {
        for (size_t i = 0; i < RKRE_TABLE_ENTRIES; i++) {
            double entry = nearbyint(ldexp(values[table * INTERVALS + i], tables->exponent));
            tables->entries[table][i] =
                (int16_t)(tables->positive ? fmax(entry, LEAST_POSITIVE) : entry);
        }
    }
    break_flat_runs(tables);
    return true;
}

/* The input is rounded to an integer on its way in, and the result on its way out. */
static double error_at(const fitter *f, const rkre_table_pair *tables, double x)
{
    double offset = fmax(x * tables->gain - tables->start, 0);
    double first = ldexp(INTERVALS, tables->steps[0]);
    size_t table = offset >= first;
    double position =
        fmin(ldexp(table ? offset - first : offset, -tables->steps[table]), INTERVALS);
    size_t index = RKRE_MIN((size_t)position, INTERVALS - 1);
    const int16_t *entry = &tables->entries[table][index];
    double rise = entry[1] - entry[0], got = entry[0] + rise * (position - (double)index);
    double rounding = ldexp(fabs(rise), -tables->steps[table] - 1) + 1;
    return fabs(ldexp(got, -tables->exponent) - wanted(f, x)) + ldexp(rounding, -tables->exponent);
}

/* A line strays furthest from a curve between its entries, and from a corner at the corner. */
static double measure(const fitter *f, const rkre_table_pair *tables)
{
    double worst = fmax(error_at(f, tables, f->low), error_at(f, tables, f->high));
    for (int i = 0; i < 2 * INTERVALS; i++)
        worst = fmax(worst, error_at(f, tables, input_at(tables, i + 0.5) / tables->gain));
    size_t count = f->activation->samples ? f->activation->sample_count : 0;
    for (size_t i = 1; i + 1 < count; i++) {
        double x = f->low + (f->high - f->low) * (double)i / (double)(count - 1);
        worst = fmax(worst, error_at(f, tables, x));
    }
    return worst;
}

static void try_steps(fitter *f, int32_t first, int32_t second, rkre_table_pair *best)
{
    rkre_table_pair tables = {.steps = {first, second}};
    tables.gain = choose_gain(f, &tables);
    double start = nearbyint(f->low * tables.gain);
    if (!(tables.gain > 0) || fabs(start) > INT32_MAX / 2)
        return;
    tables.start = (int32_t)start;
    if (fill(f, &tables) && (tables.error = measure(f, &tables)) < best->error)
        *best = tables;
}

int rkre_table_pair_make(rkre_table_pair *tables, const rkre_activation *activation,
                         const rkre_table_limits *limits, rkre_error *err)
{
    fitter f = {.activation = activation, .limits = limits};
    f.rises = !rkre_activation_range(activation, &f.low, &f.high) &&
              activation->function->ends == RKRE_FUNCTION_RISES;
    tables->error = INFINITY;
    /* The vendor's steps come first. A function that bends at one end wants finer ones there. */
    for (int32_t apart = 0; apart <= MAX_STEP - VENDOR_STEP; apart++) {
        for (int32_t fine = VENDOR_STEP; fine >= 1; fine -= 2) {
            if (tables->error <= (limits->error != 0 ? limits->error / 4 : GOOD_ERROR * f.span))
                return 0;
            try_steps(&f, fine, fine + apart, tables);
            if (apart)
                try_steps(&f, fine + apart, fine, tables);
        }
    }
    if (tables->error <= (limits->error != 0 ? limits->error : PASSABLE_ERROR * f.span))
        return 0;
    if (isinf(tables->error))
        return rkre_fail(err, "the NPU's tables cannot hold %s from %g to %g",
                         activation->function->name, f.low, f.high);
    return rkre_fail(err,
                     "the NPU's tables follow %s from %g to %g only to within %.3g; "
                     "give it a narrower range",
                     activation->function->name, f.low, f.high, tables->error);
}
