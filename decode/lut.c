/* A table is recognized by fitting `a * f(scale * x + shift) + b` to it for each known f, so its
 * range and its number format do not matter. */
#include "decode/lut.h"

#include <math.h>
#include <string.h>
#include <xxhash.h>

#include "core/util.h"

enum {
    SAMPLES = 40,
    FEWEST_SAMPLES = 12,
    SCALES = 12, /* the first guesses, from 0.5 up by half octaves */
    SHIFTS = 4,  /* on each side of 0 */
    MOST_STEPS = 200,
};

/* Root mean square error, as a share of the entries' deviation. GELU fits SiLU's curve to 0.006. */
static const double TOLERANCE = 0.003;

void rkre_tables_write(rkre_tables *tables, const rkre_fields *f, const rkre_regfile *regs,
                       uint16_t offset)
{
    if (!f->lut_index || !f->lut_table || !f->lut_write || !f->lut_data)
        return;
    if (offset == f->lut_index->offset) {
        tables->index = rkre_regfile_bits(regs, f->lut_index);
        tables->table = rkre_regfile_bits(regs, f->lut_table) != 0;
        tables->writable = rkre_regfile_bits(regs, f->lut_write);
    }
    if (offset != f->lut_data->offset || !tables->writable || tables->index >= RKRE_TABLE_ENTRIES)
        return;
    uint16_t *loaded = &tables->loaded[tables->table];
    *loaded += tables->index == *loaded;
    tables->entries[tables->table][tables->index++] = (int16_t)rkre_regfile_bits(regs, f->lut_data);
}

#define CURVE(name, value)                                                                         \
    static double name(double x)                                                                   \
    {                                                                                              \
        return value;                                                                              \
    }

/* clang-format off */
CURVE(sigmoid, 1 / (1 + exp(-x)))
CURVE(silu, x * sigmoid(x))
CURVE(normal_cdf, erfc(-x / M_SQRT2) / 2)
CURVE(gelu, x * normal_cdf(x))
CURVE(hard_sigmoid, fmin(fmax(x / 6 + 0.5, 0), 1))
CURVE(hard_swish, x * hard_sigmoid(x))
CURVE(softplus, log1p(exp(x)))
CURVE(mish, x * tanh(softplus(x)))
CURVE(elu, x < 0 ? expm1(x) : x)
CURVE(relu, fmax(x, 0))
CURVE(rsqrt, 1 / sqrt(x))
CURVE(reciprocal, x > 0 ? 1 / x : NAN)
CURVE(none, 0 * x)
CURVE(one, 1 + 0 * x)
CURVE(same, x)
/* clang-format on */

/* A later one wins only by fitting twice as well. */
static const struct curve {
    const char *name;
    double (*f)(double);
    double (*term)(double); /* a second one, with a factor of its own */
    /* The x of the bend that tells it from others, and how far from the tables' middle that may be,
     * where 1 is their edge. */
    double bend, reach;
} curves[] = {
    {"ReLU", relu, none, 0, 0.9},
    {"hard sigmoid", hard_sigmoid, none, -3, 1.05},
    {"linear", same, none, 0, INFINITY},
    {"LeakyReLU", relu, same, 0, 0.9},
    {"exp", exp, none, 0, INFINITY},
    {"sigmoid", sigmoid, none, 0, 1.05},
    {"tanh", tanh, none, 0, 1.05},
    {"SiLU", silu, none, 0, 1.05},
    {"GELU", gelu, none, 0, 1.05},
    {"GELU gate", normal_cdf, none, 0, 1.05},
    {"hard swish", hard_swish, none, 0, 1.05},
    {"ELU", elu, none, 0, 1.05},
    {"softplus", softplus, none, 0, 1.05},
    {"mish", mish, none, 0, 1.05},
    {"sqrt", sqrt, none, 0, 2},
    {"rsqrt", rsqrt, none, 0, 2},
    {"reciprocal", reciprocal, none, 0, 2},
    /* With a zero point in the table. */
    {"exp", exp, one, 0, INFINITY},
    {"sigmoid", sigmoid, one, 0, 0.9},
    {"SiLU", silu, one, 0, 0.9},
    {"GELU", gelu, one, 0, 0.9},
    {"hard swish", hard_swish, one, 0, 0.9},
    {"ELU", elu, one, 0, 0.9},
    {"softplus", softplus, one, 0, 0.9},
    {"mish", mish, one, 0, 0.9},
    {"log", log, one, 0, 2},
};

typedef struct samples {
    double x[SAMPLES], y[SAMPLES]; /* x is -1 to 1 */
    size_t count;
    double squares, variation; /* the sums of y's squares, and of those of y less its mean */
} samples;

typedef struct guess {
    double scale, shift, error;
} guess;

/* The factors that fit best follow from the normal equations. The first must be positive. */
static guess try_guess(const samples *s, const struct curve *curve, double scale, double shift)
{
    double ff = 0, fg = 0, gg = 0, fy = 0, gy = 0;
    for (size_t i = 0; i < s->count; i++) {
        double x = scale * s->x[i] + shift, f = curve->f(x), g = curve->term(x);
        ff += f * f;
        fg += f * g;
        gg += g * g;
        fy += f * s->y[i];
        gy += g * s->y[i];
    }
    gg += gg == 0;
    double determinant = ff * gg - fg * fg;
    double a = (fy * gg - gy * fg) / determinant, b = (gy * ff - fy * fg) / determinant;
    double error = sqrt(fabs(s->squares - a * fy - b * gy) / s->variation);
    bool valid = fabs(curve->bend - shift) <= curve->reach * scale && a > 0 &&
                 determinant > 1e-9 * ff * gg && isfinite(error);
    return (guess){scale, shift, valid ? error : INFINITY};
}

static bool improve(guess *best, guess other)
{
    if (other.error >= best->error)
        return false;
    *best = other;
    return true;
}

/* A coarse grid, and then steps in eight directions that shrink when none helps. */
static double fit(const samples *s, const struct curve *curve)
{
    guess best = {1, 0, INFINITY};
    for (int octave = 0; octave < SCALES; octave++) {
        double scale = 0.5 * exp2(octave / 2.0);
        for (int shift = -SHIFTS; shift <= SHIFTS + 1; shift++)
            improve(&best, try_guess(s, curve, scale, scale * shift / SHIFTS));
    }
    double step = 0.2;
    for (int i = 0; i < MOST_STEPS && step > 1e-4 && best.error < 0.5; i++) {
        guess from = best;
        bool better = false;
        for (int dx = -1; dx <= 1; dx++)
            for (int dy = -1; dy <= 1; dy++)
                better |=
                    (dx || dy) && improve(&best, try_guess(s, curve, from.scale * (1 + dx * step),
                                                           from.shift + from.scale * dy * step));
        step *= better ? 1 : 0.5;
    }
    return best.error;
}

/* The tables from `first` up to `end`, side by side. Saturated entries tell nothing. */
static samples take_samples(const rkre_tables *tables, unsigned first, unsigned end)
{
    samples s = {.count = 0};
    size_t steps = RKRE_TABLE_ENTRIES - 1, all = steps * (end - first);
    double sum = 0;
    for (size_t i = 0; i < SAMPLES; i++) {
        size_t at = (2 * i + 1) * all / SAMPLES / 2;
        size_t table = first + at / steps;
        int16_t entry = tables->entries[table][at % steps];
        if (at % steps >= tables->loaded[table])
            return (samples){.count = 0};
        if (entry == INT16_MAX || entry <= -INT16_MAX)
            continue;
        s.x[s.count] = 2 * (double)at / (double)all - 1;
        s.y[s.count++] = entry;
        sum += entry;
        s.squares += (double)entry * entry;
    }
    s.variation = s.count ? s.squares - sum * sum / (double)s.count : 0;
    return s;
}

static const char *recognize(samples s)
{
    const char *name = "";
    double bound = TOLERANCE;
    for (size_t i = 0; s.count >= FEWEST_SAMPLES && s.variation > 1 && i < RKRE_COUNT(curves);
         i++) {
        /* Rounding to integers is an error that no curve can undo. */
        double error = fmax(fit(&s, &curves[i]), sqrt((double)s.count / s.variation));
        if (error < bound) {
            name = curves[i].name;
            bound = error / 2;
        }
    }
    return name;
}

const char *rkre_tables_curve(rkre_tables *tables)
{
    uint64_t hash = XXH3_64bits(tables, offsetof(rkre_tables, table));
    struct rkre_known_curve *known = &tables->known[hash % RKRE_COUNT(tables->known)];
    if (known->name && known->hash == hash)
        return known->name;
    unsigned first = !tables->loaded[0], end = 1 + (tables->loaded[1] != 0);
    const char *name = first < end ? recognize(take_samples(tables, first, end)) : "";
    *known = (struct rkre_known_curve){hash, name};
    return name;
}
