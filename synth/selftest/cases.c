/* The built-in cases. None goes near a known hazard, since they run on other people's boards. */
#include <stdio.h>
#include <string.h>

#include "core/output.h"
#include "core/util.h"
#include "synth/selftest/selftest.h"
#include "synth/synth.h"

typedef struct shape {
    uint32_t m, k, n, cores;
} shape;

/* One row, a few, padding, several banks, tiles in M, the longest K, tiles in N, several cores. */
static const shape SHAPES[] = {
    {1, 32, 64, 1},     {4, 64, 64, 1},     {37, 100, 70, 1},
    {128, 768, 128, 1}, {200, 2048, 64, 1}, {8, 10240, 128, 1},
    {4, 32, 16384, 1},  {64, 256, 256, 2},  {64, 256, 384, 3},
};

static const rkre_dtype TYPES[] = {RKRE_INT8,  RKRE_FP16, RKRE_INT4,
                                   RKRE_INT16, RKRE_BF16, RKRE_TF32};

#define BS_ON "BS_BYPASS=0 "
#define BN_ON "BN_BYPASS=0 "

/* Each turns on one stage of a small product, so that agreement speaks for the fields named. */
static const struct variation {
    const char *name;
    rkre_dtype in, out;
    const char *settings;
} VARIATIONS[] = {
    {"top padding", RKRE_INT8, RKRE_INT32, "CNA_PAD_CON0.PAD_TOP=1"},
    {"accumulator shift", RKRE_INT8, RKRE_INT32, "CORE_CLIP_TRUNCATE.CLIP_TRUNCATE=3"},
    {"zero-point term", RKRE_INT8, RKRE_INT8, "DPU_BS_OW_OP.OW_OP=3"},
    {"BS add", RKRE_INT8, RKRE_INT32, BS_ON "BS_ALU_BYPASS=0 BS_ALU_ALGO=2 BS_ALU_OPERAND=1000"},
    {"BS subtract", RKRE_INT8, RKRE_INT32,
     BS_ON "BS_ALU_BYPASS=0 BS_ALU_ALGO=4 BS_ALU_OPERAND=1000"},
    {"BS multiply", RKRE_INT8, RKRE_INT32, BS_ON "BS_MUL_BYPASS=0 BS_MUL_OPERAND=3"},
    {"BS multiply and shift", RKRE_INT8, RKRE_INT32,
     BS_ON "BS_MUL_BYPASS=0 BS_MUL_OPERAND=3 BS_MUL_SHIFT_VALUE=2 BS_MUL_SHIFT_VALUE_NEG=2"},
    {"BS PReLU", RKRE_INT8, RKRE_INT32, BS_ON "BS_MUL_BYPASS=0 BS_MUL_OPERAND=3 BS_MUL_PRELU=1"},
    {"BS ReLU", RKRE_FP16, RKRE_FP32, BS_ON "BS_RELU_BYPASS=0"},
    {"BS clamp", RKRE_INT8, RKRE_INT32,
     BS_ON "BS_RELU_BYPASS=0 BS_RELUX_EN=1 BS_RELUX_CMP_DAT=500"},
    {"BN add", RKRE_FP16, RKRE_FP32,
     BN_ON "BN_ALU_BYPASS=0 BN_ALU_ALGO=2 BN_ALU_OPERAND=0x3fc00000"},
    {"BN multiply", RKRE_FP16, RKRE_FP32, BN_ON "BN_MUL_BYPASS=0 BN_MUL_OPERAND=0x4200"},
    {"BN ReLU", RKRE_INT8, RKRE_INT32, BN_ON "BN_RELU_BYPASS=0"},
    {"BN clamp", RKRE_INT8, RKRE_INT32,
     BN_ON "BN_RELU_BYPASS=0 BN_RELUX_EN=1 BN_RELUX_CMP_DAT=500"},
    {"EW ReLU", RKRE_FP16, RKRE_FP32, "EW_BYPASS=0 EW_RELU_BYPASS=0"},
    {"output offset", RKRE_INT8, RKRE_INT8, "DPU_OUT_CVT_OFFSET.OUT_CVT_OFFSET=7"},
    {"output scale", RKRE_INT8, RKRE_INT8, "DPU_OUT_CVT_SCALE.OUT_CVT_SCALE=3"},
    {"output shift", RKRE_INT8, RKRE_INT8, "DPU_OUT_CVT_SHIFT.OUT_CVT_SHIFT=8"},
    {"fp16 output", RKRE_FP16, RKRE_FP16, NULL},
    {"int8 output", RKRE_INT8, RKRE_INT8, NULL},
};

#define SQUARE(...) .y = {.size = __VA_ARGS__}, .x = {.size = __VA_ARGS__}

/* Each runs in fp16 and in int8, with a result of the same type. A slide is the input's size, then
 * the kernel, stride, dilation and padding. */
static const struct operator_case {
    const char *name;
    rkre_request request; /* its shift is for int8 */
    const char *activation;
} OPERATORS[] = {
    {"conv 3x3",
     .request = {&rkre_op_conv, .k = 32, .n = 32, SQUARE(14, 3, 1, 1, 1, 1), .shift = 11}},
    {"conv 5x3, strided and dilated",
     .request = {&rkre_op_conv, .k = 19, .n = 37, .y = {17, 5, 2, 1, 2, 1},
                 .x = {23, 3, 1, 2, 2, 2}, .shift = 10}},
    {"conv in tiles of rows",
     .request = {&rkre_op_conv, .k = 64, .n = 32, SQUARE(80, 3, 2, 1, 1, 0), .shift = 11}},
    {"conv in tiles of columns",
     .request = {&rkre_op_conv, .k = 16, .n = 32, .y = {4, 3, 1, 1, 1, 1},
                 .x = {2100, 3, 1, 1, 1, 1}, .shift = 10}},
    {"conv, depthwise", .request = {&rkre_op_conv, .k = 80, .n = 80, .groups = 80,
                                    SQUARE(14, 3, 1, 1, 1, 1), .shift = 8}},
    {"conv, 4 groups", .request = {&rkre_op_conv, .k = 64, .n = 128, .groups = 4,
                                   SQUARE(7, 3, 1, 1, 1, 1), .shift = 10}},
    {"conv, 3 cores", .request = {&rkre_op_conv, .k = 32, .n = 32, SQUARE(28, 3, 1, 1, 1, 1),
                                  .cores = 3, .shift = 11}},
    {"conv, bias and ReLU6",
     {&rkre_op_conv, .k = 32, .n = 32, SQUARE(7, 1, 1, 1), .shift = 9, .fused.bias = true},
     "relu6"},
    {"conv, residual and ReLU",
     {&rkre_op_conv, .k = 32, .n = 32, SQUARE(7, 1, 1, 1), .shift = 9, .fused.residual = true},
     "relu"},
    {"GEMM, bias and SiLU",
     {&rkre_op_gemm, .m = 8, .k = 32, .n = 64, .shift = 9, .fused.bias = true},
     "silu"},
    {"add", .request = {&rkre_op_add, .n = 40, SQUARE(7), .shift = 1}},
    {"mul", .request = {&rkre_op_mul, .n = 40, SQUARE(7), .shift = 7}},
    {"maxpool", .request = {&rkre_op_maxpool, .n = 40, SQUARE(15, 3, 2, 1, 1, 1)}},
    {"avgpool", .request = {&rkre_op_avgpool, .n = 40, SQUARE(14, 2, 2, 1)}},
    {"sigmoid", {&rkre_op_activation, .n = 32, SQUARE(7)}, "sigmoid"},
    {"tanh", {&rkre_op_activation, .n = 32, SQUARE(7)}, "tanh"},
    {"GELU", {&rkre_op_activation, .n = 32, SQUARE(7)}, "gelu"},
};

/* What synth refuses for this SoC is no case. */
static int run_request(rkre_selftest *test, const char *name, const rkre_request *request,
                       const char *settings, rkre_error *err)
{
    rkre_capture capture = {0};
    if (rkre_synth_sample(rkre_selftest_dict(test), request, 1, &capture, NULL) < 0) {
        rkre_capture_free(&capture);
        return 0;
    }
    rkre_reader *reader = rkre_reader_adopt(name, &capture, err);
    int result = reader ? rkre_selftest_case(test, name, reader, settings, err) : -1;
    rkre_reader_free(reader);
    return result;
}

static int run_type(rkre_selftest *test, const rkre_soc *soc, rkre_dtype type, rkre_error *err)
{
    bool planes = rkre_soc_shares_cbuf(soc);
    for (size_t i = 0; i < RKRE_COUNT(SHAPES) * 2; i++) {
        const shape *s = &SHAPES[i / 2];
        bool native = i % 2;
        rkre_request gemm = {&rkre_op_gemm, soc,        .m = s->m,        .k = s->k,
                             .n = s->n,     .in = type, .cores = s->cores};
        /* Such a chip has one layout, and what it writes to an atom's spare lanes is unknown. */
        if (planes && !native)
            continue;
        gemm.n = planes ? (uint32_t)rkre_align(s->n, 4) : s->n;
        gemm.out = rkre_sum_type(type);
        gemm.ac_native = gemm.b_native = native;
        char name[96];
        snprintf(name, sizeof name, "%s %ux%ux%u, %s, %u core%s", rkre_dtype_name(type), s->m, s->k,
                 gemm.n, native ? "native" : "row-major", s->cores, rkre_plural(s->cores));
        if (run_request(test, name, &gemm, NULL, err) < 0)
            return -1;
    }
    return 0;
}

static int run_operators(rkre_selftest *test, const rkre_soc *soc, rkre_dtype type, rkre_error *err)
{
    for (const struct operator_case *c = OPERATORS; c < OPERATORS + RKRE_COUNT(OPERATORS); c++) {
        rkre_request request = c->request;
        request.soc = soc;
        request.in = request.out = type;
        request.scale = 1;
        if (c->activation)
            request.fused.activation.function = rkre_function_by_name(c->activation, NULL);
        char name[96];
        snprintf(name, sizeof name, "%s %s", rkre_dtype_name(type), c->name);
        if (run_request(test, name, &request, NULL, err) < 0)
            return -1;
    }
    return 0;
}

static bool needs_only_converter(const struct variation *v)
{
    return !v->settings || strstr(v->settings, "DPU_OUT_CVT_") == v->settings;
}

int rkre_selftest_run(rkre_selftest *test, rkre_error *err)
{
    const rkre_soc *soc = rkre_dict_soc(rkre_selftest_dict(test));
    for (size_t i = 0; i < RKRE_COUNT(TYPES); i++)
        if (run_type(test, soc, TYPES[i], err) < 0)
            return -1;
    /* These need the narrow results and the stages that come with them. */
    bool all = rkre_soc_has(soc, RKRE_TRAIT_GEMM_TYPES);
    for (const struct variation *v = VARIATIONS; v < VARIATIONS + RKRE_COUNT(VARIATIONS); v++) {
        if (!all && !(needs_only_converter(v) && rkre_soc_shares_cbuf(soc)))
            continue;
        rkre_request gemm = {&rkre_op_gemm, soc,         .m = 8,       .k = 64,
                             .n = 64,       .in = v->in, .out = v->out};
        if (v->out == RKRE_INT8) {
            gemm.scale = 1;
            gemm.shift = 10;
        }
        if (run_request(test, v->name, &gemm, v->settings, err) < 0)
            return -1;
    }
    return run_operators(test, soc, RKRE_FP16, err) < 0 ? -1
                                                        : run_operators(test, soc, RKRE_INT8, err);
}
