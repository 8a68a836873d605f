/* GEMM's variables, and which part of a product each of the vendor's tasks computes. */
#include <stdlib.h>

#include "core/util.h"
#include "synth/gemm/gemm.h"

enum {
    LABEL_M,
    LABEL_N
};
enum {
    WIDTH,
    HEIGHT,
    CHANNELS,
    FEATURES,
    WEIGHTS
};
enum {
    TILE_M,
    TILE_N,
    M0,
    N0,
    FULL_M
};

#define NAME(name) #name,
static const char *const VARIABLES[] = {RKRE_GEMM_INPUTS(NAME) RKRE_GEMM_CONSTANTS(NAME)};
static const char *const LABELS[] = {"m", "n", "k", NULL};

/* Sizes are those of the output. Of the addresses, only the order counts: a tile starts where those
 * at lower addresses end. */
static const rkre_reading READINGS[] = {
    {"DPU_DATA_CUBE_WIDTH.WIDTH", "tile_m"},     {"DPU_DATA_CUBE_HEIGHT.HEIGHT", "tile_m"},
    {"DPU_DATA_CUBE_CHANNEL.CHANNEL", "tile_n"}, {"CNA_FEATURE_DATA_ADDR.FEATURE_BASE_ADDR", "m0"},
    {"CNA_DCOMP_ADDR0.DECOMPRESS_ADDR0", "n0"},  {0},
};

static const rkre_tile_variable OBSERVED[] = {
    {"tile_m", "m"}, {"tile_n", "n"}, {"m0", NULL}, {"n0", NULL}, {"full_m", "m"}, {0},
};

static int compare_tiles(const void *left, const void *right)
{
    const int64_t *a = *(const int64_t *const *)left, *b = *(const int64_t *const *)right;
    for (size_t i = FEATURES; i <= WEIGHTS; i++)
        if (a[i] != b[i])
            return a[i] < b[i] ? -1 : 1;
    return (a > b) - (a < b);
}

static int observe(const int64_t *labels, const int64_t (*readings)[RKRE_MAX_READINGS],
                   size_t count, int64_t (*values)[RKRE_MAX_OBSERVED])
{
    const int64_t **tiles = calloc(count, sizeof *tiles);
    if (!tiles)
        return -1;
    for (size_t i = 0; i < count; i++)
        tiles[i] = readings[i];
    qsort(tiles, count, sizeof *tiles, compare_tiles);
    int64_t m0 = 0, n0 = 0, rows = 0, columns = 0, full_m = 0, area = 0;
    for (size_t i = 0; i < count; i++) {
        const int64_t *read = tiles[i];
        int64_t *own = values[(read - readings[0]) / RKRE_MAX_READINGS];
        bool new_row = i == 0 || read[FEATURES] != tiles[i - 1][FEATURES];
        bool is_new = new_row || read[WEIGHTS] != tiles[i - 1][WEIGHTS];
        own[M0] = m0 += new_row ? rows : 0;
        own[N0] = n0 = new_row ? 0 : n0 + (is_new ? columns : 0);
        own[TILE_M] = rows = read[WIDTH] * read[HEIGHT];
        own[TILE_N] = columns = read[CHANNELS];
        full_m = RKRE_MAX(full_m, rows);
        area += is_new ? rows * columns : 0;
    }
    for (size_t i = 0; i < count; i++)
        values[i][FULL_M] = full_m;
    free(tiles);
    int64_t m = labels[LABEL_M];
    return m > 0 && area / m == labels[LABEL_N] && area % m == 0;
}

const rkre_signature rkre_gemm_signature = {
    .name = "gemm",
    .title = "GEMM",
    .variables = VARIABLES,
    .variable_count = RKRE_COUNT(VARIABLES),
    .input_count = RKRE_GEMM_INPUT_COUNT,
    .labels = LABELS,
    .readings = READINGS,
    .observed = OBSERVED,
    .observe = observe,
    .of_layers = &rkre_gemm_layer_signature,
};
