#include "npu/model/array.h"

#include <pthread.h>
#include <stdalign.h>
#include <stdatomic.h>

#include "npu/model/number.h"

enum {
    TILE = RKRE_RUN * RKRE_PANEL,
    FEATURE_BUDGET = 2 << 20, /* bytes of widened features in a block, to stay in cache */
    WORK_PER_THREAD = 1 << 23,
    MAX_THREADS = 64,
    WIDE_COST = 8, /* int16 has no vector path */
    /* For types whose order of summation is unmeasured, no span calls for the exact path. */
    NO_SPAN = 0,
};

/* A run of each kernel of a group, or of each pixel of a panel, as the array takes them. */
typedef union widened {
    alignas(64) int16_t integers[RKRE_MAX_KERNELS * RKRE_RUN];
    double reals[RKRE_MAX_KERNELS / 2 * RKRE_RUN];
} widened;

typedef struct crew {
    const rkre_array *array;
    atomic_size_t next_group;
} crew;

static bool is_narrow(const rkre_conv *conv)
{
    return conv->bits <= 8;
}

static size_t sum_size(const rkre_conv *conv)
{
    return conv->type == RKRE_INT16 ? sizeof(double) : sizeof(float);
}

/* Rounds to a 10-bit mantissa, ties to even. */
static float to_tf32(const uint8_t *bytes)
{
    uint32_t bits;
    memcpy(&bits, bytes, sizeof bits);
    if (isnan(rkre_fp32_of_bits(bits)))
        return NAN;
    return rkre_fp32_of_bits((bits + 0xfff + (bits >> 13 & 1)) & ~0x1fffU);
}

/* Widens whole runs, and returns their span. */
static unsigned widen(const rkre_array *array, const uint8_t *bytes, size_t count, widened *wide)
{
    rkre_dtype type = array->conv->type;
    if (type == RKRE_FP16)
        return array->mac->widen_fp16(bytes, count, wide->reals);
    if (type == RKRE_INT8) {
        array->mac->widen_int8(bytes, count, wide->integers);
    } else if (type == RKRE_INT4) {
        for (size_t i = 0; i < count; i += RKRE_RUN) {
            for (size_t j = 0; j < RKRE_RUN / 2; j++) {
                wide->integers[i + 2 * j] = (int16_t)(((bytes[i / 2 + j] & 15) ^ 8) - 8);
                wide->integers[i + 2 * j + 1] = (int16_t)((bytes[i / 2 + j] >> 4 ^ 8) - 8);
            }
        }
    } else {
        for (size_t i = 0; i < count; i++)
            wide->reals[i] =
                type == RKRE_TF32 ? to_tf32(bytes + 4 * i) : rkre_dtype_load(type, bytes, i);
    }
    return NO_SPAN;
}

static size_t run_channels(const rkre_conv *conv, size_t first_channel)
{
    return RKRE_MIN(conv->group_channels, conv->channels - first_channel);
}

/* Turns [pixel][channel] into the array's order. */
static void store_panel(rkre_array *array, const widened *wide, size_t tile)
{
    if (is_narrow(array->conv)) {
        int16_t *out = (int16_t *)array->features + tile * TILE;
        for (size_t c = 0; c < RKRE_RUN; c += 2)
            for (size_t p = 0; p < RKRE_PANEL; p++, out += 2)
                memcpy(out, &wide->integers[p * RKRE_RUN + c], 2 * sizeof *out);
        return;
    }
    double *out = (double *)array->features + tile * TILE;
    for (size_t c = 0; c < RKRE_RUN; c++)
        for (size_t p = 0; p < RKRE_PANEL; p++)
            *out++ = wide->reals[p * RKRE_RUN + c];
}

static void add_windows(const rkre_conv *conv, const widened *wide, double *sums)
{
    for (size_t i = 0; i < TILE; i++)
        sums[i / RKRE_RUN] += is_narrow(conv) ? wide->integers[i] : wide->reals[i];
}

/* Runs go in the order of the weights: by group of channels, then by tap. */
static void gather_panel(rkre_array *array, size_t panel, size_t first_pixel, size_t count)
{
    const rkre_conv *conv = array->conv;
    size_t run_bytes = rkre_conv_bytes(conv, RKRE_RUN);
    rkre_window windows[RKRE_PANEL];
    for (size_t p = 0; p < count; p++)
        windows[p] = rkre_cna_window(conv, first_pixel + p);

    for (size_t run = 0; run < array->runs; run++) {
        uint8_t bytes[RKRE_PANEL * RKRE_RUN_BYTES];
        widened wide;
        size_t channel = run / conv->taps * conv->group_channels;
        size_t size = rkre_ceil_div(
            RKRE_MIN(conv->group_channels, conv->real_channels - channel) * conv->bits, 8);
        rkre_window tap = rkre_cna_tap(conv, run % conv->taps);
        memset(bytes, 0, RKRE_PANEL * run_bytes);
        for (size_t p = 0; p < count; p++)
            memcpy(bytes + p * run_bytes, rkre_cna_run(conv, windows[p], tap, channel), size);

        size_t tile = run * array->panels + panel;
        array->spans[tile] = (uint8_t)widen(array, bytes, TILE, &wide);
        store_panel(array, &wide, tile);
        if (array->sums_windows)
            add_windows(conv, &wide, array->window_sums + panel * RKRE_PANEL);
    }
}

/* In memory, a last group of fewer kernels or channels is stored without gaps. */
static unsigned widen_weights(const rkre_array *array, const uint8_t *bytes, size_t kernels,
                              size_t channels, widened *wide)
{
    const rkre_conv *conv = array->conv;
    size_t count = conv->group_kernels * RKRE_RUN;
    if (kernels * channels == count)
        return widen(array, bytes, count, wide);

    uint8_t padded[RKRE_MAX_KERNELS / 4 * RKRE_RUN_BYTES];
    size_t size = rkre_conv_bytes(conv, channels);
    memset(padded, 0, rkre_conv_bytes(conv, count));
    for (size_t n = 0; n < kernels; n++)
        memcpy(padded + rkre_conv_bytes(conv, n * RKRE_RUN), bytes + n * size, size);
    return widen(array, padded, count, wide);
}

static void add_run(const rkre_array *array, size_t run, const widened *weights, unsigned span,
                    void *sums)
{
    const rkre_mac *mac = array->mac;
    size_t kernels = array->conv->group_kernels, stride = array->panels * RKRE_PANEL;
    for (size_t panel = 0; panel < array->panels; panel++) {
        size_t tile = run * array->panels + panel, first = panel * RKRE_PANEL;
        if (is_narrow(array->conv)) {
            mac->add_integers((const int16_t *)array->features + tile * TILE, weights->integers,
                              kernels, (int32_t *)sums + first, stride);
            continue;
        }
        const double *features = (const double *)array->features + tile * TILE;
        if (array->conv->type == RKRE_INT16)
            rkre_mac_add_wide(features, weights->reals, kernels, (double *)sums + first, stride);
        else if (span + array->spans[tile] <= RKRE_EXACT_SPAN)
            mac->add_reals(features, weights->reals, kernels, (float *)sums + first, stride);
        else
            rkre_mac_add_exactly(mac, features, weights->reals, kernels, (float *)sums + first,
                                 stride);
    }
}

static void compute_group(const rkre_array *array, size_t first_kernel)
{
    const rkre_conv *conv = array->conv;
    size_t kernels = RKRE_MIN(conv->group_kernels, conv->kernels - first_kernel);
    size_t line_bytes = array->panels * RKRE_PANEL * sum_size(conv);
    uint8_t *sums = (uint8_t *)array->sums + first_kernel * line_bytes;
    const uint8_t *bytes =
        conv->weights + first_kernel * rkre_conv_bytes(conv, conv->taps * conv->channels);
    size_t run = 0;
    memset(sums, 0, conv->group_kernels * line_bytes);
    for (size_t channel = 0; channel < conv->channels; channel += conv->group_channels) {
        size_t channels = run_channels(conv, channel);
        for (size_t tap = 0; tap < conv->taps; tap++) {
            widened weights;
            unsigned span = widen_weights(array, bytes, kernels, channels, &weights);
            add_run(array, run++, &weights, span, sums);
            bytes += rkre_conv_bytes(conv, kernels * channels);
        }
    }
}

static void *compute_groups(void *argument)
{
    crew *shared = argument;
    const rkre_conv *conv = shared->array->conv;
    for (;;) {
        size_t first = atomic_fetch_add(&shared->next_group, 1) * conv->group_kernels;
        if (first >= conv->kernels)
            return NULL;
        compute_group(shared->array, first);
    }
}

/* A thread that cannot be started leaves its share to the others. */
static void compute_in_threads(const rkre_array *array)
{
    uint64_t work = (uint64_t)array->panels * array->runs * TILE * array->conv->kernels;
    uint64_t wanted = RKRE_MIN(array->threads, work / WORK_PER_THREAD);
    crew shared = {.array = array};
    pthread_t helpers[MAX_THREADS];
    size_t started = 0;
    while (started + 1 < wanted &&
           !pthread_create(&helpers[started], NULL, compute_groups, &shared))
        started++;
    compute_groups(&shared);
    while (started)
        pthread_join(helpers[--started], NULL);
}

void rkre_array_compute(rkre_array *array, size_t first_pixel, size_t count)
{
    array->panels = rkre_ceil_div(count, RKRE_PANEL);
    memset(array->window_sums, 0, array->panels * RKRE_PANEL * sizeof(double));
    for (size_t done = 0; done < count; done += RKRE_PANEL)
        gather_panel(array, done / RKRE_PANEL, first_pixel + done,
                     RKRE_MIN(count - done, RKRE_PANEL));
    compute_in_threads(array);
}

void rkre_array_line(const rkre_array *array, size_t kernel, size_t count, double *values)
{
    size_t first = kernel * array->panels * RKRE_PANEL;
    if (is_narrow(array->conv)) {
        for (size_t i = 0; i < count; i++)
            values[i] = ((const int32_t *)array->sums)[first + i];
    } else if (array->conv->type == RKRE_INT16) {
        memcpy(values, (const double *)array->sums + first, count * sizeof *values);
    } else {
        for (size_t i = 0; i < count; i++)
            values[i] = ((const float *)array->sums)[first + i];
    }
}

int rkre_array_open(rkre_exec *job, const rkre_conv *conv, bool sums_windows, rkre_array *array)
{
    size_t runs = conv->taps * rkre_ceil_div(conv->channels, conv->group_channels);
    size_t kernels = rkre_align(conv->kernels, conv->group_kernels);
    size_t panel_bytes = runs * TILE * (is_narrow(conv) ? sizeof(int16_t) : sizeof(double));
    uint64_t all_panels = rkre_ceil_div(conv->out_pixels, RKRE_PANEL);
    size_t panels = RKRE_MIN(RKRE_MIN(all_panels, RKRE_LINE / RKRE_PANEL),
                             RKRE_MAX(FEATURE_BUDGET / panel_bytes, 1));
    uint64_t cost = (uint64_t)runs * TILE * (conv->type == RKRE_INT16 ? WIDE_COST : 1);
    if (rkre_exec_charge(job, all_panels * kernels, cost) < 0)
        return -1;

    array->conv = conv;
    array->mac = job->model->mac;
    array->threads = RKRE_MIN(job->model->options.threads, MAX_THREADS);
    array->runs = runs;
    array->pixels = panels * RKRE_PANEL;
    array->sums_windows = sums_windows;
    array->features = rkre_exec_scratch(job, RKRE_SCRATCH_PANELS, panels * panel_bytes);
    array->spans = rkre_exec_scratch(job, RKRE_SCRATCH_SPANS, panels * runs);
    array->sums =
        rkre_exec_scratch(job, RKRE_SCRATCH_SUMS, kernels * array->pixels * sum_size(conv));
    return rkre_exec_status(job);
}
