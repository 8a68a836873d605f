#include "cli/synth_request.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/npy.h"

const cli_option cli_synth_shape_options[] = {
    {"op", 0, "OP", "gemm (default), conv, add, mul, maxpool, avgpool or activation"},
    {"m", 'm', "M", "of a GEMM: rows of A and C"},
    {"k", 'k', "K", "columns of A, and rows of B"},
    {"n", 'n', "N", "columns of B and C"},
    {"layout", 0, "LAYOUT", "normal (row-major, the default) or native"},
    {"ac-layout", 0, "LAYOUT", "the same for A and C alone"},
    {"b-layout", 0, "LAYOUT", "the same for B alone"},
    {"plan", 0, "PLAN", "vendor (default), or least-traffic to move the fewest bytes"},
    {"input", 0, "CxHxW", "of the other operators: the shape of A"},
    {"kernels", 0, "N", "a convolution's output channels"},
    {"kernel", 0, "HxW", "the size of its kernels, or of a pooling's window"},
    {"stride", 0, "YxX", "default 1"},
    {"dilation", 0, "YxX", "default 1"},
    {"pad", 0, "T,L,B,R", "default 0"},
    {"pad-value", 0, "N", "what int8 is padded with; default 0"},
    {"groups", 0, "G", "default 1; as many as channels for depthwise"},
    {"dtype", 0, "TYPE",
     "of A and B: fp16 (default) or int8; a GEMM also takes int4, bf16, tf32, int16"},
    {"out-dtype", 0, "TYPE", "of C: fp32 or fp16 from fp16, int32 or int8 from int8"},
    {"cores", 0, "N", "share the work among 2 or 3 cores"},
    {"a-file", 'a', "FILE", "A as a .npy: M x K, or C x H x W"},
    {"b-file", 'b', "FILE", "B as a .npy: K x N, kernels as N x C/G x H x W, or a second tensor"},
    {0},
};

const cli_option cli_synth_stage_options[] = {
    {"bias", 0, "FILE", "add a .npy of one value for each channel of C; or 'random'"},
    {"scale", 0, "N", "int8 C is round(sum * scale / 2^shift) + zero-point; default 1"},
    {"shift", 0, "N", "default 0"},
    {"zero-point", 0, "N", "default 0"},
    {"scales", 0, "FILE", "a .npy of floats: for each channel, a factor of that scale"},
    {"residual", 0, "FILE", "then add a .npy of C's shape; or 'random'"},
    {"activation", 0, "NAME",
     "then apply relu, relu6, sigmoid, tanh, silu, gelu, hardswish, exp or rsqrt"},
    {"table", 0, "FILE", "or a function given as a .npy of values, evenly spaced over --range"},
    {"range", 0, "LOW,HIGH", "clamp the activation's inputs to these"},
    {"in-step", 0, "X", "what 1 stands for in int8 before the activation; default 0.0625"},
    {"out-step", 0, "X", "and after it; default the same"},
    {0},
};

/* An operator takes an option if it has that axis. */
static const struct {
    const char *name;
    rkre_axis axis;
} OWNERS[] = {
    {"m", RKRE_AXIS_M},          {"k", RKRE_AXIS_M},
    {"n", RKRE_AXIS_N},          {"layout", RKRE_AXIS_M},
    {"ac-layout", RKRE_AXIS_M},  {"b-layout", RKRE_AXIS_M},
    {"plan", RKRE_AXIS_M},       {"input", RKRE_AXIS_H},
    {"kernels", RKRE_AXIS_IN_C}, {"kernel", RKRE_AXIS_OUT_H},
    {"stride", RKRE_AXIS_OUT_H}, {"dilation", RKRE_AXIS_OUT_H},
    {"pad", RKRE_AXIS_OUT_H},    {"pad-value", RKRE_AXIS_OUT_H},
    {"groups", RKRE_AXIS_IN_C},
};

/* An activation's name is short for --op activation. */
static int read_op(const cli_args *args, rkre_request *request, rkre_error *err)
{
    const char *name = cli_value(args, "op");
    for (size_t i = 0; rkre_ops[i] && !request->op; i++)
        if (!name || strcasecmp(name, rkre_ops[i]->name) == 0)
            request->op = rkre_ops[i];
    if (!request->op && (request->fused.activation.function = rkre_function_by_name(name, NULL)))
        request->op = &rkre_op_activation;
    if (!request->op)
        return rkre_fail(err, "--op: unknown operator '%s'; use %s", name,
                         cli_synth_shape_options[0].help);
    for (size_t i = 0; i < RKRE_COUNT(OWNERS); i++)
        if (cli_value(args, OWNERS[i].name) && !rkre_op_has(request->op, OWNERS[i].axis))
            return rkre_fail(err, "-%s%s is not for --op %s", OWNERS[i].name[1] ? "-" : "",
                             OWNERS[i].name, request->op->name);
    if (cli_value(args, "b-file") && !request->op->operands[RKRE_OPERAND_B][0])
        return rkre_fail(err, "--op %s has no B", request->op->name);
    return 0;
}

static int read_number(const cli_args *args, const char *name, int64_t min, int64_t max,
                       int32_t *number, rkre_error *err)
{
    int64_t value = *number;
    int result = cli_int(args, name, min, max, &value, err);
    *number = (int32_t)value;
    return result;
}

static int read_types(const cli_args *args, rkre_request *request, rkre_error *err)
{
    const char *in = cli_value(args, "dtype"), *out = cli_value(args, "out-dtype");
    if (rkre_dtype_parse(in ? in : "fp16", &request->in, err) < 0)
        return rkre_fail_in(err, "--dtype");
    request->out = request->op->keeps_type ? request->in : rkre_sum_type(request->in);
    if (out && rkre_dtype_parse(out, &request->out, err) < 0)
        return rkre_fail_in(err, "--out-dtype");
    if (request->out != RKRE_INT8 &&
        (cli_value(args, "scale") || cli_value(args, "shift") || cli_value(args, "zero-point")))
        return rkre_fail(err, "--scale, --shift and --zero-point need --out-dtype int8");
    request->scale = 1;
    if (read_number(args, "scale", 1, RKRE_REQUEST_MAX_SCALE, &request->scale, err) < 0 ||
        read_number(args, "shift", 0, RKRE_REQUEST_MAX_SHIFT, &request->shift, err) < 0)
        return -1;
    return read_number(args, "zero-point", INT8_MIN, INT8_MAX, &request->offset, err);
}

static int read_layouts(const cli_args *args, rkre_request *request, rkre_error *err)
{
    static const char *const layouts[] = {"normal", "native", NULL};
    int both = cli_choice(args, "layout", layouts, err);
    int ac = cli_value(args, "ac-layout") ? cli_choice(args, "ac-layout", layouts, err) : both;
    int b = cli_value(args, "b-layout") ? cli_choice(args, "b-layout", layouts, err) : both;
    request->ac_native = ac > 0;
    request->b_native = b > 0;
    if (ac == 0 && rkre_soc_shares_cbuf(request->soc) &&
        (cli_flag(args, "layout") || cli_flag(args, "ac-layout")))
        cli_note("no row-major program is known for the %s, so A and C are native",
                 request->soc->title);
    return both < 0 || ac < 0 || b < 0 ? -1 : 0;
}

/* `count` numbers with x or commas between them. With `repeats`, fewer stand for all: "3" for
 * "3x3", and "1,2" for "1,2,1,2". Leaves `sizes` alone when the option is absent. */
static int read_list(const cli_args *args, const char *name, uint32_t least, bool repeats,
                     uint32_t *sizes, size_t count, rkre_error *err)
{
    const char *text = cli_value(args, name);
    size_t given = 0;
    for (char *end = NULL; text && given < count && (!end || *end);) {
        const char *at = end ? end + 1 : text;
        unsigned long size = strtoul(at, &end, 10);
        if (!isdigit((unsigned char)*at) || size < least || size > RKRE_REQUEST_MAX_SIZE ||
            !strchr(given + 1 < count ? "xX," : "", *end)) {
            given = 0;
            break;
        }
        sizes[given++] = (uint32_t)size;
    }
    if (text && (given == 0 || count % given || (given < count && !repeats)))
        return rkre_fail(err, "--%s: expected %zu numbers from %u to %d, as in %s, not '%s'", name,
                         count, least, RKRE_REQUEST_MAX_SIZE,
                         count == 2   ? "3x3"
                         : count == 3 ? "16x28x28"
                                      : "1,1,0,0",
                         text);
    for (size_t i = given; text && i < count; i++)
        sizes[i] = sizes[i - given];
    return 0;
}

static int read_tensor_sizes(const cli_args *args, rkre_request *request, rkre_error *err)
{
    uint32_t input[3] = {0}, kernel[2] = {0}, stride[2] = {1, 1}, dilation[2] = {1, 1},
             pad[4] = {0};
    if (read_list(args, "input", 1, false, input, 3, err) < 0 ||
        read_list(args, "kernel", 1, true, kernel, 2, err) < 0 ||
        read_list(args, "stride", 1, true, stride, 2, err) < 0 ||
        read_list(args, "dilation", 1, true, dilation, 2, err) < 0 ||
        read_list(args, "pad", 0, true, pad, 4, err) < 0)
        return -1;
    *(rkre_op_has(request->op, RKRE_AXIS_IN_C) ? &request->k : &request->n) = input[0];
    rkre_slide *slides[] = {&request->y, &request->x};
    for (size_t i = 0; i < 2; i++)
        *slides[i] = (rkre_slide){input[i + 1], kernel[i],       stride[i],
                                  dilation[i],  (int32_t)pad[i], (int32_t)pad[i + 2]};
    return read_number(args, "pad-value", INT8_MIN, INT8_MAX, &request->pad_value, err);
}

static int read_sizes(const cli_args *args, rkre_request *request, rkre_error *err)
{
    static const char *const plans[] = {"vendor", "least-traffic", NULL};
    int32_t m = 0, k = 0, n = 0, groups = 0, cores = 1;
    int plan = cli_choice(args, "plan", plans, err);
    if (plan < 0 || read_number(args, "m", 1, RKRE_REQUEST_MAX_SIZE, &m, err) < 0 ||
        read_number(args, "k", 1, RKRE_REQUEST_MAX_SIZE, &k, err) < 0 ||
        read_number(args, "n", 1, RKRE_REQUEST_MAX_SIZE, &n, err) < 0 ||
        read_number(args, "kernels", 1, RKRE_REQUEST_MAX_SIZE, &n, err) < 0 ||
        read_number(args, "groups", 1, RKRE_REQUEST_MAX_SIZE, &groups, err) < 0 ||
        read_number(args, "cores", 1, RKRE_MAX_CORES, &cores, err) < 0)
        return -1;
    request->m = m;
    request->k = k;
    request->n = n;
    request->groups = groups;
    request->cores = cores;
    request->least_traffic = plan > 0;
    return rkre_op_has(request->op, RKRE_AXIS_H) ? read_tensor_sizes(args, request, err) : 0;
}

static const char *missing_size(const rkre_request *request)
{
    if (rkre_op_has(request->op, RKRE_AXIS_M))
        return !request->m ? "-m" : !request->k ? "-k" : !request->n ? "-n" : NULL;
    if (!request->y.size)
        return "--input";
    if (!request->n)
        return "--kernels";
    return rkre_op_has(request->op, RKRE_AXIS_OUT_H) && !request->y.kernel ? "--kernel" : NULL;
}

static int read_operand(const cli_args *args, const char *name, cli_synth_request *asked,
                        rkre_operand_id operand, rkre_error *err)
{
    const char *path = cli_value(args, name);
    if (!path || (operand > RKRE_OPERAND_C && strcmp(path, "random") == 0))
        return 0;
    return rkre_operands_read(&asked->operands, &asked->request, operand, path, err);
}

static int read_reals(const cli_args *args, const char *name, double *values, size_t count,
                      rkre_error *err)
{
    const char *text = cli_value(args, name), *at = text;
    for (size_t i = 0; text && i < count; i++) {
        char *end;
        values[i] = strtod(at, &end);
        if (end == at || *end != (i + 1 < count ? ',' : '\0') || !isfinite(values[i]) ||
            !(values[i] > (count == 1 ? 0
                           : i        ? values[0]
                                      : -INFINITY)))
            return rkre_fail(err, "--%s: expected %s, not '%s'", name,
                             count > 1 ? "two rising numbers, as in -4,4" : "a positive number",
                             text);
        at = end + 1;
    }
    return 0;
}

/* A vector, with any axes of 1. */
static int read_floats(const char *path, float **values, size_t *count, rkre_error *err)
{
    rkre_npy array;
    if (rkre_npy_read(path, &array, err) < 0)
        return -1;
    int result = 0;
    for (unsigned i = 0; i < array.rank; i++)
        if (array.shape[i] != 1 && array.shape[i] != array.count)
            result = rkre_fail(err, "%s: expected a vector, not an array of %u dimensions", path,
                               array.rank);
    if (result == 0 && !(*values = calloc(array.count + 1, sizeof **values)))
        result = rkre_fail_memory(err);
    for (*count = 0; result == 0 && *count < array.count; ++*count)
        (*values)[*count] = (float)rkre_npy_at(&array, *count);
    rkre_npy_free(&array);
    return result;
}

static int read_activation(const cli_args *args, cli_synth_request *asked, rkre_error *err)
{
    rkre_activation *activation = &asked->request.fused.activation;
    const char *name = cli_value(args, "activation"), *table = cli_value(args, "table");
    double range[2] = {0};
    if (name && activation->function)
        return rkre_fail(err, "--op %s and --activation both name a function",
                         activation->function->name);
    if ((name || table) && !activation->function &&
        !(activation->function = rkre_function_by_name(name ? name : "table", err)))
        return rkre_fail_in(err, "--activation");
    if (read_reals(args, "range", range, 2, err) < 0 ||
        read_reals(args, "in-step", &activation->in_step, 1, err) < 0 ||
        read_reals(args, "out-step", &activation->out_step, 1, err) < 0 ||
        (table && read_floats(table, &asked->table, &activation->sample_count, err) < 0))
        return -1;
    activation->low = range[0];
    activation->high = range[1];
    activation->samples = asked->table;
    return rkre_activation_check(activation, err);
}

static int read_stages(const cli_args *args, cli_synth_request *asked, rkre_error *err)
{
    rkre_request *request = &asked->request;
    const char *scales = cli_value(args, "scales");
    size_t count = 0;
    request->fused.bias = cli_value(args, "bias") != NULL;
    request->fused.residual = cli_value(args, "residual") != NULL;
    if (read_operand(args, "bias", asked, RKRE_OPERAND_BIAS, err) < 0 ||
        read_operand(args, "residual", asked, RKRE_OPERAND_RESIDUAL, err) < 0 ||
        (scales && read_floats(scales, &asked->scales, &count, err) < 0))
        return -1;
    if (scales && count != request->n)
        return rkre_fail(err, "%s: it has %zu scales, but C has %u channels", scales, count,
                         request->n);
    request->fused.scales = asked->scales;
    return read_activation(args, asked, err);
}

int cli_synth_request_read(const cli_args *args, cli_synth_request *asked, rkre_error *err)
{
    rkre_request *request = &asked->request;
    if (!(request->soc = cli_soc(args, err)) || read_op(args, request, err) < 0 ||
        read_types(args, request, err) < 0 || read_layouts(args, request, err) < 0 ||
        read_sizes(args, request, err) < 0 ||
        read_operand(args, "a-file", asked, RKRE_OPERAND_A, err) < 0 ||
        read_operand(args, "b-file", asked, RKRE_OPERAND_B, err) < 0)
        return -1;
    if (missing_size(request))
        return rkre_fail(err, "synth needs %s, or operands that tell it", missing_size(request));
    return read_stages(args, asked, err);
}

void cli_synth_request_free(cli_synth_request *asked)
{
    rkre_operands_free(&asked->operands);
    free(asked->scales);
    free(asked->table);
}
