/* Times planning, emitting and packing against plain C. Prints "name ours baseline", in ns. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "core/util.h"
#include "synth/emit.h"

enum {
    STRIDE = 112,
    SHAPES = 64,
    MAX_TASKS = 64,
    TRIALS = 15,
};

#define CNA(offset, value) (UINT64_C(0x0201) << 48 | (uint64_t)(value) << 16 | (offset))
#define CORE(offset, value) (UINT64_C(0x0801) << 48 | (uint64_t)(value) << 16 | (offset))
#define DPU(offset, value) (UINT64_C(0x1001) << 48 | (uint64_t)(value) << 16 | (offset))
#define PC(offset, value) (UINT64_C(0x0101) << 48 | (uint64_t)(value) << 16 | (offset))

static const rkre_addresses here = {0xfff00000, {0xf0000000, 0xe0000000, 0xd0000000}};
static const rkre_addresses there = {0xffe00000, {0xc0000000, 0xb0000000, 0xa0000000}};
static _Alignas(64) uint64_t words[MAX_TASKS * STRIDE], expected[MAX_TASKS * STRIDE];

static inline __attribute__((always_inline)) uint64_t *zeros(uint64_t *w, uint64_t first, int count)
{
#pragma GCC unroll 32
    for (int i = 0; i < count; i++)
        *w++ = first + 4 * (uint64_t)i;
    return w;
}

static inline uint64_t *plain_cna(uint64_t *w, const rkre_request *g, uint32_t m0, uint32_t rows,
                                  uint32_t banks)
{
    uint32_t k = g->k, entries = k / 32, per_bank = (512 + entries - 1) / entries;
    uint32_t cap = per_bank * (1 + (17 + 512 / entries) / (512 / entries));
    uint32_t grains = rows <= per_bank / 4 * 4 + 12 ? rows + 1 : RKRE_MIN(rows, cap);
    bool reuse = m0 > 0 && g->n * k * 2 <= (12 - banks) << 15;
    *w++ = DPU(0x4004, 0xe);
    *w++ = CNA(0x100c, 0x20000120);
    *w++ = CNA(0x1010, grains << 4);
    *w++ = CNA(0x1014, 9);
    *w++ = CNA(0x1020, 1 << 16 | rows);
    *w++ = CNA(0x1024, (k - 1) << 16 | k);
    *w++ = CNA(0x1028, 1);
    *w++ = CNA(0x102c, rows);
    *w++ = CNA(0x1030, g->n * k * 2);
    *w++ = CNA(0x1034, k * 2);
    *w++ = CNA(0x1038, 0x1010000 | g->n);
    *w++ = CNA(0x1040, reuse << 13 | (12 - banks) << 4 | banks);
    *w++ = CNA(0x1044, entries);
    *w++ = CNA(0x104c, 0xb);
    w = zeros(w, CNA(0x1050, 0x10000), 4);
    w = zeros(w, CNA(0x1060, 0), 3);
    *w++ = CNA(0x1070, here.operands[0] + m0 * k * 2);
    *w++ = CNA(0x1074, 0);
    *w++ = CNA(0x1078, 0xf000f);
    *w++ = CNA(0x107c, k / 8);
    *w++ = CNA(0x1080, 0);
    *w++ = CNA(0x1084, 1 << 16 | rows);
    *w++ = CNA(0x1088, k);
    w = zeros(w, CNA(0x1100, 0), 2);
    *w++ = CNA(0x1110, here.operands[1]);
    return zeros(w, CNA(0x1140, 0), 18);
}

static inline uint64_t *plain_core_and_dpu(uint64_t *w, uint32_t n, uint32_t m0, uint32_t rows)
{
    *w++ = CORE(0x3010, 0x201);
    *w++ = CORE(0x3014, (rows - 1) << 16);
    *w++ = CORE(0x3018, n - 1);
    *w++ = CORE(0x301c, 0);
    *w++ = CORE(0x3030, 0);
    *w++ = DPU(0x400c, 0x1e4);
    *w++ = DPU(0x4010, 0xa8000002);
    *w++ = DPU(0x4014, 0);
    *w++ = DPU(0x4020, here.operands[2] + m0 * n * 4);
    *w++ = DPU(0x4024, 0x10);
    *w++ = DPU(0x4030, 0);
    *w++ = DPU(0x4034, rows - 1);
    *w++ = DPU(0x4038, (n / 4 - 1) << 16 | (n / 4 - 1));
    *w++ = DPU(0x403c, (n - 1) << 16 | (n - 1));
    *w++ = DPU(0x4040, 0x53);
    w = zeros(w, DPU(0x4044, 0), 3);
    *w++ = DPU(0x4050, 0x36e);
    *w++ = DPU(0x4054, 0);
    *w++ = DPU(0x4058, n - 1);
    *w++ = DPU(0x405c, (rows - 1) << 16);
    *w++ = DPU(0x4060, 0x53);
    w = zeros(w, DPU(0x4064, 0), 3);
    *w++ = DPU(0x4070, 0x383);
    *w++ = DPU(0x4074, 0);
    *w++ = DPU(0x4078, 1);
    w = zeros(w, DPU(0x407c, 0), 2);
    *w++ = DPU(0x4084, 1);
    *w++ = DPU(0x4088, 0);
    w = zeros(w, DPU(0x4090, 0), 8);
    *w++ = DPU(0x40c0, 0x40);
    *w++ = DPU(0x40c4, 0);
    return zeros(w, DPU(0x4100, 0), 12);
}

/* Row-major fp16 on the RK3588, for M above 1, K to 4096 and N from 32 to 8160. */
static __attribute__((noinline)) size_t plain_program(const rkre_request *g, uint64_t *w)
{
    uint32_t entries = g->k / 32, two = RKRE_MAX(2, (g->k + 511) / 512), step = g->m;
    uint32_t whole = (g->n * g->k * 2 + 32767) >> 15, banks = (g->m * entries + 511) / 512;
    if (banks + two > 12) {
        banks = 12 - (whole < 12 ? whole : two);
        step = banks * 512 / entries;
    }
    size_t tasks = 0;
    for (uint32_t m0 = 0; m0 < g->m; m0 += step) {
        uint32_t rows = RKRE_MIN(step, g->m - m0);
        bool last = m0 + rows == g->m;
        w = plain_core_and_dpu(plain_cna(w, g, m0, rows, banks), g->n, m0, rows);
        tasks++;
        *w++ = last ? 0 : PC(0x10, here.regcmd + tasks * STRIDE * 8);
        *w++ = PC(0x14, last ? 0 : 0x35);
        *w++ = UINT64_C(0x0041000000000000);
        *w++ = UINT64_C(0x00810000000d0008);
        memset(w, 0, 4 * sizeof *w);
        w += 4;
    }
    return tasks;
}

typedef struct subject {
    rkre_request shapes[SHAPES];
    rkre_plan plan;
    rkre_emitter *emitter;
    const uint8_t *source;
    uint8_t *packed;
    size_t bytes;
} subject;

static void check(int result, const rkre_error *err)
{
    if (result >= 0)
        return;
    fprintf(stderr, "synth: %s\n", err->text);
    exit(2);
}

static void emit_one(subject *s, const rkre_request *gemm)
{
    rkre_error err;
    check(rkre_plan_make(&s->plan, gemm, &err), &err);
    check(rkre_emitter_prepare(s->emitter, &s->plan, &err), &err);
    check(rkre_emit(s->emitter, &s->plan, &here, words, &err), &err);
}

static void emit_ours(subject *s)
{
    for (size_t i = 0; i < SHAPES; i++)
        emit_one(s, &s->shapes[i]);
}

static void emit_plain(subject *s)
{
    for (size_t i = 0; i < SHAPES; i++)
        plain_program(&s->shapes[i], words);
}

static void move_ours(subject *s)
{
    for (size_t i = 0; i < SHAPES; i++)
        rkre_emit_move(s->emitter, &s->plan, i % 2 ? &there : &here, i % 2 ? &here : &there, words);
}

static void pack_ours(subject *s)
{
    rkre_op_gemm.lay_out(&s->plan.request, RKRE_OPERAND_B, s->source, s->packed);
}

static void pack_plain(subject *s)
{
    memcpy(s->packed, s->source, s->bytes);
}

static double cpu_ns(void (*work)(subject *), subject *s, unsigned repeats)
{
    struct timespec start, end;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &start);
    for (unsigned i = 0; i < repeats; i++) {
        work(s);
        __asm__ volatile("" ::: "memory");
    }
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &end);
    return ((end.tv_sec - start.tv_sec) * 1e9 + (double)(end.tv_nsec - start.tv_nsec)) / repeats;
}

/* The best of several trials, taken in turns so that both meet the same noise. */
static void race(const char *name, void (*ours)(subject *), void (*plain)(subject *), subject *s,
                 unsigned repeats, size_t units)
{
    double best[2] = {1e300, 1e300};
    for (int trial = 0; trial < 2 * TRIALS; trial++) {
        double ns = cpu_ns(trial % 2 ? plain : ours, s, repeats);
        best[trial % 2] = RKRE_MIN(best[trial % 2], ns);
    }
    printf("%s %.1f %.1f\n", name, best[0] / (double)units, best[1] / (double)units);
}

/* Sets shapes that all differ, checks that both give the same words, and counts their tasks. */
static size_t set_shapes(subject *s, uint32_t m, uint32_t k, uint32_t n, bool vary)
{
    size_t total = 0;
    for (uint32_t i = 0; i < SHAPES; i++) {
        uint32_t step = vary ? i * 37 % SHAPES : 0;
        rkre_request *gemm = &s->shapes[i];
        gemm->m = m + step;
        gemm->k = k + 32 * (step % 16);
        gemm->n = n + 16 * step;
        size_t tasks = plain_program(gemm, expected);
        emit_one(s, gemm);
        if (s->plan.tile_count != tasks || memcmp(words, expected, tasks * STRIDE * 8) != 0)
            check(-1, &(rkre_error){"the baseline gives other words"});
        total += tasks;
    }
    return total;
}

static void race_packing(subject *s, rkre_dtype type, uint32_t k, uint32_t n, bool transposed)
{
    rkre_error err;
    rkre_request gemm = {&rkre_op_gemm,       s->shapes[0].soc,          1, k, n, type,
                         rkre_sum_type(type), .b_transposed = transposed};
    check(rkre_plan_make(&s->plan, &gemm, &err), &err);
    s->bytes = (size_t)k * n * rkre_dense_bytes(type);
    uint8_t *memory = aligned_alloc(4096, 2 * s->bytes);
    if (!memory)
        check(-1, &(rkre_error){"out of memory"});
    s->source = memset(memory, 3, 2 * s->bytes);
    s->packed = memory + s->bytes;
    char name[64];
    snprintf(name, sizeof name, "pack:%s:%ux%u:%s", rkre_dtype_name(type), k, n,
             transposed ? "[n][k]" : "[k][n]");
    race(name, pack_ours, pack_plain, s, RKRE_MAX(1, (16 << 20) / s->bytes), 1);
    free(memory);
}

int main(void)
{
    static subject s;
    rkre_error err;
    rkre_dict *dict = rkre_dict_load(rkre_soc_default(), NULL, &err);
    check(dict && (s.emitter = rkre_emitter_create(dict, &err)) ? 0 : -1, &err);
    for (size_t i = 0; i < SHAPES; i++)
        s.shapes[i] = (rkre_request){&rkre_op_gemm, rkre_dict_soc(dict), 4, 32, 32,
                                     RKRE_FP16,     .out = RKRE_FP32};

    race("emit:one", emit_ours, emit_plain, &s, 200, set_shapes(&s, 2, 64, 32, true));
    race("emit:many", emit_ours, emit_plain, &s, 20, set_shapes(&s, 400, 3584, 4096, true));
    race("move:one", move_ours, emit_plain, &s, 200, set_shapes(&s, 4, 256, 64, false));
    race("move:many", move_ours, emit_plain, &s, 20, set_shapes(&s, 512, 4096, 4096, false));
    static const rkre_dtype types[] = {RKRE_FP16, RKRE_INT8, RKRE_INT4, RKRE_TF32};
    for (size_t i = 0; i < 2 * RKRE_COUNT(types); i++) {
        race_packing(&s, types[i / 2], 4096, 4096, i % 2);
        race_packing(&s, types[i / 2], 4096, 11008, i % 2);
        race_packing(&s, types[i / 2], 1024, 1024, i % 2);
    }
    rkre_emitter_free(s.emitter);
    rkre_plan_free(&s.plan);
    rkre_dict_free(dict);
    return 0;
}
