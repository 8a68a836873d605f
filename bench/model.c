/* `model TYPE VECTORS THREADS` times a 512x4096x4096 product on the software NPU and in OpenBLAS's
 * sgemm, in turns, and prints the best seconds of each and OpenBLAS's kernel. bench/model.py runs
 * it. */
#include <cblas.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "npu/model.h"
#include "synth/synth.h"

enum {
    M = 512,
    K = 4096,
    N = 4096,
    ROUNDS = 5,
};

/* All from `start` to 4 GiB, where the synthesizer puts its buffers. */
typedef struct memory {
    uint64_t start, size;
    uint8_t *bytes;
} memory;

static uint8_t *map(void *context, uint64_t address, bool write, uint64_t *available)
{
    const memory *all = context;
    (void)write;
    if (address - all->start >= all->size)
        return NULL;
    *available = all->start + all->size - address;
    return all->bytes + (address - all->start);
}

/* Close to a normal distribution, whose small values make exact fp16 sums harder. */
static float random_normal(uint64_t *seed)
{
    uint64_t bits = rkre_random(seed);
    float sum = 0;
    for (int i = 0; i < 4; i++, bits >>= 16)
        sum += (float)(bits & 0xffff) / 0x1p15F - 1;
    return sum;
}

static int load(const rkre_synth *synth, memory *all)
{
    uint64_t seed = 1;
    all->start = synth->addresses.regcmd;
    for (size_t i = 0; i < RKRE_OPERANDS; i++)
        all->start = RKRE_MIN(all->start, synth->addresses.operands[i]);
    all->size = (UINT64_C(1) << 32) - all->start;
    uint16_t *halves = malloc(all->size);
    if (!(all->bytes = (uint8_t *)halves))
        return -1;
    for (size_t i = 0; i < all->size / sizeof *halves; i++)
        halves[i] = rkre_fp16_from_float(random_normal(&seed));
    memcpy(all->bytes + (synth->addresses.regcmd - all->start), synth->words,
           synth->word_count * sizeof *synth->words);
    return 0;
}

static int measure(rkre_model *model, const rkre_synth *synth, memory *all, float *floats)
{
    rkre_kick kick = {.address = synth->addresses.regcmd,
                      .amount = rkre_emitter_shape(synth->emitter, synth->plan.tiles)->amount,
                      .task_count = (uint32_t)synth->plan.tile_count};
    uint64_t ours = UINT64_MAX, theirs = UINT64_MAX, seed = 2;
    float *a = floats, *b = a + M * K, *c = b + K * N;
    for (size_t i = 0; i < M * K + K * N; i++)
        floats[i] = random_normal(&seed);
    for (int round = 0; round < ROUNDS; round++) {
        rkre_kick_result result;
        uint64_t start = rkre_now_ns();
        rkre_model_kick(model, &(rkre_bus){map, all}, &kick, &result);
        uint64_t middle = rkre_now_ns();
        cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, M, N, K, 1, a, K, b, N, 0, c, N);
        uint64_t end = rkre_now_ns();
        ours = RKRE_MIN(ours, middle - start);
        theirs = RKRE_MIN(theirs, end - middle);
        if (result.reason[0]) {
            fprintf(stderr, "%s\n", result.reason);
            return 2;
        }
    }
    printf("%f %f %s\n", (double)ours / 1e9, (double)theirs / 1e9, openblas_get_corename());
    return 0;
}

int main(int argc, char **argv)
{
    rkre_error err = {"usage: model int8|fp16 VECTORS THREADS"};
    rkre_request gemm = {&rkre_op_gemm, .soc = rkre_soc_default(), .m = M, .k = K, .n = N,
                         .cores = 1};
    if (argc != 4 || rkre_dtype_parse(argv[1], &gemm.in, &err) < 0) {
        fprintf(stderr, "%s\n", err.text);
        return 2;
    }
    gemm.out = rkre_sum_type(gemm.in);
    rkre_model_options options = {.threads = strtoul(argv[3], NULL, 10), .vectors = argv[2]};
    openblas_set_num_threads((int)options.threads);

    rkre_synth synth = {0};
    memory all = {0};
    float *floats = malloc((M * K + K * N + M * N) * sizeof *floats);
    rkre_dict *dict = rkre_dict_load(gemm.soc, NULL, &err);
    rkre_model *model = dict ? rkre_model_create(dict, &options, &err) : NULL;
    int status = 2;
    if (floats && model && rkre_synth_make(&synth, dict, &gemm, &err) == 0 &&
        load(&synth, &all) == 0)
        status = measure(model, &synth, &all, floats);
    else
        fprintf(stderr, "%s\n", err.text);
    free(all.bytes);
    free(floats);
    rkre_synth_free(&synth);
    rkre_model_free(model);
    rkre_dict_free(dict);
    return status;
}
