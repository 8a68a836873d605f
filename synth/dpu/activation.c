#include "synth/dpu/activation.h"

#include <math.h>
#include <strings.h>

#include "core/text.h"
#include "core/util.h"

#define DEFAULT_STEP (1.0 / 16)
#define LARGEST_RESULT 60000.0 /* fp16 holds it */
#define RSQRT_RATIO 40000.0    /* past this many times its least input, it is all but level */

static double relu(double x)
{
    return x < 0 ? 0 : x;
}

static double relu6(double x)
{
    return x > 6 ? 6 : relu(x);
}

static double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static double silu(double x)
{
    return x * sigmoid(x);
}

static double gelu(double x)
{
    return x * erfc(-x / M_SQRT2) / 2;
}

static double hardswish(double x)
{
    return x * relu6(x + 3) / 6;
}

static double rsqrt_of(double x)
{
    return 1 / sqrt(x);
}

static const rkre_function FUNCTIONS[] = {
    {"relu", relu, -8, 8, RKRE_FUNCTION_RISES, INFINITY},
    {"relu6", relu6, -8, 8, RKRE_FUNCTION_LEVELS, 6},
    {"sigmoid", sigmoid, -12.8, 12.8, RKRE_FUNCTION_LEVELS, 0},
    {"tanh", tanh, -6.4, 6.4, RKRE_FUNCTION_LEVELS, 0},
    {"silu", silu, -12.8, 12.8, RKRE_FUNCTION_RISES, 0},
    {"gelu", gelu, -6.4, 6.4, RKRE_FUNCTION_RISES, 0},
    {"hardswish", hardswish, -4, 4, RKRE_FUNCTION_RISES, 0},
    {"exp", exp, -12, 4, RKRE_FUNCTION_CLAMPED, 0},
    {"rsqrt", rsqrt_of, 1.0 / 16, 16 + 1.0 / 16, RKRE_FUNCTION_CLAMPED, 0},
    {"table", NULL, 0, 0, RKRE_FUNCTION_CLAMPED, 0},
};

const rkre_function *rkre_function_by_name(const char *name, rkre_error *err)
{
    for (size_t i = 0; i < RKRE_COUNT(FUNCTIONS); i++)
        if (strcasecmp(name, FUNCTIONS[i].name) == 0)
            return &FUNCTIONS[i];
    rkre_text names = {0};
    for (size_t i = 0; i < RKRE_COUNT(FUNCTIONS); i++)
        rkre_text_printf(&names, "%s%s", i ? ", " : "", FUNCTIONS[i].name);
    rkre_error_set(err, "unknown activation '%s'; there are %s", name, rkre_text_string(&names));
    rkre_text_free(&names);
    return NULL;
}

static bool has_range(const rkre_activation *activation)
{
    return activation->low != 0 || activation->high != 0;
}

static int check_samples(const rkre_activation *activation, rkre_error *err)
{
    if (activation->function->at)
        return activation->samples
                   ? rkre_fail(err, "%s takes no table of values", activation->function->name)
                   : 0;
    if (!activation->samples || activation->sample_count < 2 || !has_range(activation))
        return rkre_fail(err, "a table needs two or more values, and the range that they cover");
    for (size_t i = 0; i < activation->sample_count; i++)
        if (!isfinite(activation->samples[i]))
            return rkre_fail(err, "value %zu of the table is %g", i, activation->samples[i]);
    return 0;
}

int rkre_activation_check(const rkre_activation *activation, rkre_error *err)
{
    const rkre_function *function = activation->function;
    double low = activation->low, high = activation->high;
    if (!function)
        return has_range(activation) || activation->samples || activation->in_step != 0 ||
                       activation->out_step != 0
                   ? rkre_fail(err, "a range, a table or a step needs an activation")
                   : 0;
    if (!(activation->in_step >= 0 && activation->out_step >= 0 &&
          isfinite(activation->in_step + activation->out_step)))
        return rkre_fail(err, "the steps of int8 must be positive numbers");
    if (has_range(activation) && !(low < high && isfinite(high - low)))
        return rkre_fail(err, "the range %g to %g must be finite, with its low end first", low,
                         high);
    if (function->at && has_range(activation) && !isfinite(function->at(low) + function->at(high)))
        return rkre_fail(err, "%s has no finite value at one end of the range %g to %g",
                         function->name, low, high);
    return check_samples(activation, err);
}

bool rkre_activation_range(const rkre_activation *activation, double *low, double *high)
{
    bool given = has_range(activation);
    *low = given ? activation->low : activation->function->low;
    *high = given ? activation->high : activation->function->high;
    return given || activation->function->ends == RKRE_FUNCTION_CLAMPED;
}

double rkre_activation_at(const rkre_activation *activation, double x)
{
    double low, high;
    if (!activation->function || isnan(x))
        return x;
    if (rkre_activation_range(activation, &low, &high))
        x = fmin(fmax(x, low), high);
    if (activation->function->at)
        return activation->function->at(x);
    const float *samples = activation->samples;
    double position = (x - low) / (high - low) * (double)(activation->sample_count - 1);
    size_t index = RKRE_MIN((size_t)position, activation->sample_count - 2);
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): only a table lacks `at`
    double rise = (double)samples[index + 1] - samples[index];
    return samples[index] + rise * (position - (double)index);
}

double rkre_activation_span(const rkre_activation *activation)
{
    double low, high, least = INFINITY, most = -INFINITY;
    size_t gaps = activation->samples ? activation->sample_count - 1 : RKRE_TABLE_ENTRIES;
    rkre_activation_range(activation, &low, &high);
    for (size_t i = 0; i <= gaps; i++) {
        double value =
            rkre_activation_at(activation, low + (high - low) * (double)i / (double)gaps);
        least = fmin(least, value);
        most = fmax(most, value);
    }
    return most > least ? most - least : fmax(fabs(most), 1);
}

bool rkre_activation_cover(rkre_activation *activation, double least, double most)
{
    const rkre_function *function = activation->function;
    if (has_range(activation) || !(least <= most))
        return false;
    if (function->at == exp) {
        activation->high = fmin(fmax(most, function->low), log(LARGEST_RESULT));
        activation->low = activation->high - (function->high - function->low);
    } else if (function->at == rsqrt_of && least > 0) {
        activation->low = least;
        activation->high = fmin(fmax(most, 2 * least), least * RSQRT_RATIO);
    }
    return has_range(activation);
}

double rkre_activation_in_step(const rkre_activation *activation)
{
    return activation->in_step != 0 ? activation->in_step : DEFAULT_STEP;
}

double rkre_activation_out_step(const rkre_activation *activation)
{
    return activation->out_step != 0 ? activation->out_step : rkre_activation_in_step(activation);
}

bool rkre_activation_needs_table(const rkre_activation *activation)
{
    return activation->function &&
           (activation->function->ceiling == 0 || has_range(activation) ||
            rkre_activation_in_step(activation) != rkre_activation_out_step(activation));
}
