#include "npu/model/array.h"

#include <pthread.h>
#include <stdatomic.h>

#include "npu/model/number.h"

enum {
    TILE = RKRE_RUN * RKRE_PANEL,
    SPAN = 8 * RKRE_LINE,  /* pixels, whose sums for a panel stay in cache */
    SUMS_BUDGET = 4 << 20, /* bytes that threads compute between two meetings */
    WORK_PER_THREAD = 1 << 23,
    MAX_THREADS = 64,
    WIDE_COST = 8, /* int16 has no vector path */
    /* For types whose order of summation is unmeasured, no span calls for the exact path. */
    NO_SPAN = 0,
};

_Static_assert(RKRE_LINE % RKRE_PIXEL_STEP == 0, "a path may round the pixels up");

/* A run of each kernel of a panel, as the array takes them. */
typedef union widened {
    alignas(64) int16_t integers[TILE];
    double reals[TILE];
} widened;

typedef struct crew {
    const rkre_array *array;
    atomic_size_t next_panel;
} crew;

static bool is_narrow(const rkre_conv *conv)
{
    return conv->bits <= 8;
}

static size_t operand_size(const rkre_conv *conv)
{
    return is_narrow(conv) ? sizeof(int16_t) : sizeof(double);
}

/* The bytes of one pixel's sums for a panel. */
static size_t sums_size(const rkre_conv *conv)
{
    return RKRE_PANEL * (conv->type == RKRE_INT16 ? sizeof(double) : sizeof(float));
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

/* Returns the span of the values. */
static unsigned widen(const rkre_array *array, const uint8_t *bytes, size_t count, void *wide)
{
    rkre_dtype type = array->conv->type;
    int16_t *integers = wide;
    double *reals = wide;
    if (type == RKRE_FP16)
        return array->mac->widen_fp16(bytes, count, reals);
    if (type == RKRE_INT8) {
        array->mac->widen_int8(bytes, count, integers);
    } else if (type == RKRE_INT4) {
        for (size_t i = 0; i < count / 2; i++) {
            integers[2 * i] = (int16_t)(((bytes[i] & 15) ^ 8) - 8);
            integers[2 * i + 1] = (int16_t)((bytes[i] >> 4 ^ 8) - 8);
        }
    } else if (type == RKRE_TF32) {
        for (size_t i = 0; i < count; i++)
            reals[i] = to_tf32(bytes + 4 * i);
    } else {
        array->lines->load(type, bytes, reals, count);
    }
    return NO_SPAN;
}

static size_t real_channels(const rkre_conv *conv, size_t group)
{
    return RKRE_MIN(conv->group_channels, conv->real_channels - group * conv->group_channels);
}

static void *features_of(const rkre_array *array, size_t group, size_t slot)
{
    size_t index = (group * rkre_cna_slot_count(array->conv) + slot) * array->pitch;
    return (uint8_t *)array->features + index * operand_size(array->conv);
}

/* Integers have no span, so a line of them is widened at once. */
static void widen_integers(rkre_array *array, const uint8_t *bytes, size_t group, size_t first,
                           size_t count)
{
    const int16_t *wide = features_of(array, group, first);
    widen(array, bytes, count * array->pitch, features_of(array, group, first));
    for (size_t slot = first; array->slot_sums && slot < first + count; slot++) {
        int16_t sum = 0; /* a run of bytes fits */
        for (size_t part = 0; part < array->pitch; part += 16, wide += 16)
            for (size_t i = 0; i < 16; i++)
                sum = (int16_t)(sum + wide[i]);
        array->slot_sums[slot] += sum;
    }
}

static void widen_reals(rkre_array *array, const uint8_t *bytes, size_t group, size_t first,
                        size_t count)
{
    const rkre_conv *conv = array->conv;
    size_t slots = rkre_cna_slot_count(conv), pitch = rkre_conv_bytes(conv, array->pitch);
    for (size_t slot = first; slot < first + count; slot++, bytes += pitch) {
        double *wide = features_of(array, group, slot);
        unsigned span = widen(array, bytes, array->pitch, wide);
        array->spans[group * slots + slot] = (uint8_t)span;
        /* The last slot is in use only once rows are lost. */
        if (slot + 1 < slots || conv->rows_held < (size_t)conv->set->in_height)
            array->most_span = RKRE_MAX(array->most_span, span);
        for (size_t i = 0; array->slot_sums && i < array->pitch; i++)
            array->slot_sums[slot] += wide[i];
    }
}

static void widen_features(rkre_array *array, size_t group)
{
    const rkre_conv *conv = array->conv;
    size_t slots = rkre_cna_slot_count(conv), pitch = rkre_conv_bytes(conv, array->pitch);
    size_t size = rkre_ceil_div(real_channels(conv, group) * conv->bits, 8);
    uint8_t bytes[RKRE_LINE * RKRE_RUN_BYTES];
    memset(bytes, 0, RKRE_MIN(slots, RKRE_LINE) * pitch);
    for (size_t slot = 0; slot < slots; slot += RKRE_LINE) {
        size_t count = RKRE_MIN(RKRE_LINE, slots - slot);
        rkre_cna_gather(conv, slot, count, group * conv->group_channels, size, bytes, pitch);
        (is_narrow(conv) ? widen_integers : widen_reals)(array, bytes, group, slot, count);
    }
}

/* In memory, a last group of fewer kernels or channels is stored without gaps. */
static unsigned widen_weights(const rkre_array *array, size_t panel, size_t group, size_t tap,
                              widened *wide)
{
    const rkre_conv *conv = array->conv;
    size_t channel = group * conv->group_channels, run_bytes = rkre_conv_bytes(conv, RKRE_RUN);
    size_t channels = RKRE_MIN(conv->group_channels, conv->weight_channels - channel);
    size_t end = RKRE_MIN((panel + 1) * RKRE_PANEL, conv->kernels);
    size_t size = rkre_conv_bytes(conv, channels);
    uint8_t padded[RKRE_PANEL * RKRE_RUN_BYTES];
    for (size_t kernel = panel * RKRE_PANEL, count; kernel < end; kernel += count) {
        size_t first = kernel - kernel % conv->group_kernels;
        size_t kernels = RKRE_MIN(conv->group_kernels, conv->kernels - first);
        size_t index = (first * conv->weight_channels + kernels * channel) * conv->taps +
                       (tap * kernels + kernel - first) * channels;
        const uint8_t *bytes = conv->weights + rkre_conv_bytes(conv, index);
        count = RKRE_MIN(first + kernels, end) - kernel;
        if (count * channels == TILE)
            return widen(array, bytes, TILE, wide);
        if (kernel % RKRE_PANEL == 0)
            memset(padded, 0, RKRE_PANEL * run_bytes);
        rkre_copy_atoms(padded + kernel % RKRE_PANEL * run_bytes, run_bytes, bytes, size, size,
                        count);
    }
    return widen(array, padded, TILE, wide);
}

/* Turns [kernel][channel] into the array's order. */
static void turn_weights(const rkre_conv *conv, const widened *wide, size_t channels,
                         widened *turned)
{
    for (size_t c = 0; is_narrow(conv) && c < channels; c += 2)
        for (size_t n = 0; n < RKRE_PANEL; n++)
            memcpy(&turned->integers[c * RKRE_PANEL + 2 * n], &wide->integers[n * RKRE_RUN + c],
                   2 * sizeof(int16_t));
    for (size_t c = 0; !is_narrow(conv) && c < channels; c++)
        for (size_t n = 0; n < RKRE_PANEL; n++)
            turned->reals[c * RKRE_PANEL + n] = wide->reals[n * RKRE_RUN + c];
}

static void add_run(const rkre_array *array, size_t panel, size_t group, size_t tap, void *sums)
{
    const rkre_conv *conv = array->conv;
    widened wide, weights;
    rkre_run run = {
        .features = features_of(array, group, 0),
        .slots = array->slots + tap * array->room,
        .pitch = array->pitch,
        .pixels = array->count,
        .channels = rkre_align(real_channels(conv, group), 2),
        .weights = &weights,
        .sums = sums,
    };
    unsigned span = widen_weights(array, panel, group, tap, &wide);
    turn_weights(conv, &wide, run.channels, &weights);
    if (is_narrow(conv))
        array->mac->add_integers(&run);
    else if (conv->type == RKRE_INT16)
        rkre_mac_add_wide(&run);
    else if (span + array->most_span <= RKRE_EXACT_SPAN)
        array->mac->add_reals(&run);
    else
        rkre_mac_add_exactly(array->mac, &run, array->spans + group * rkre_cna_slot_count(conv),
                             span);
}

static void *sums_of(const rkre_array *array, size_t panel, size_t pixel)
{
    size_t index = (panel - array->first_panel) * array->room + pixel;
    return (uint8_t *)array->sums + index * sums_size(array->conv);
}

/* Runs go in the order of the weights: by group of channels, then by tap. */
static void *compute_panels(void *argument)
{
    crew *shared = argument;
    const rkre_array *array = shared->array;
    for (size_t next; (next = atomic_fetch_add(&shared->next_panel, 1)) < array->panels;) {
        size_t panel = array->first_panel + next;
        void *sums = sums_of(array, panel, 0);
        memset(sums, 0, rkre_align(array->count, RKRE_PIXEL_STEP) * sums_size(array->conv));
        for (size_t group = 0; group < array->groups; group++)
            for (size_t tap = 0; tap < array->conv->taps; tap++)
                add_run(array, panel, group, tap, sums);
    }
    return NULL;
}

/* A thread that cannot be started leaves its share to the others. */
static void compute_from(rkre_array *array, size_t panel)
{
    const rkre_conv *conv = array->conv;
    size_t panels = RKRE_MIN(array->most_panels, rkre_ceil_div(conv->kernels, RKRE_PANEL) - panel);
    uint64_t work = (uint64_t)rkre_align(array->count, RKRE_PIXEL_STEP) * conv->taps *
                    conv->real_channels * panels * RKRE_PANEL;
    uint64_t wanted = RKRE_MIN(RKRE_MIN(array->threads, panels), work / WORK_PER_THREAD);
    array->first_panel = panel;
    array->panels = wanted > 1 ? panels : 1;

    crew shared = {.array = array};
    pthread_t helpers[MAX_THREADS];
    size_t started = 0;
    while (started + 1 < wanted &&
           !pthread_create(&helpers[started], NULL, compute_panels, &shared))
        started++;
    compute_panels(&shared);
    while (started)
        pthread_join(helpers[--started], NULL);
}

static void direct_line(rkre_array *array, rkre_line *line)
{
    const rkre_conv *conv = array->conv;
    size_t panel = line->channel / RKRE_PANEL, pixel = line->first_pixel - array->first_pixel;
    if (panel - array->first_panel >= array->panels)
        compute_from(array, panel);
    const void *sums = sums_of(array, panel, pixel);
    if (conv->type == RKRE_INT16)
        memcpy(line->values, sums, line->size * sizeof(double));
    else
        array->lines->load(is_narrow(conv) ? RKRE_INT32 : RKRE_FP32, sums, line->values,
                           line->size);
    for (size_t p = 0; array->slot_sums && p < line->count; p++) {
        double window = array->windows[pixel + p];
        for (size_t n = 0; n < RKRE_PANEL; n++)
            line->window_sums[p * RKRE_PANEL + n] = window;
    }
}

static void to_singles(const rkre_array *array, rkre_dtype type, const uint8_t *bytes, size_t count,
                       float *singles)
{
    alignas(64) double values[RKRE_LINE_VALUES];
    array->lines->load(type, bytes, values, count);
    array->lines->store(RKRE_FP32, values, singles, count);
}

/* Weights are [group][tap][channel]. */
static void widen_depthwise(rkre_array *array, size_t channel)
{
    const rkre_conv *conv = array->conv;
    size_t slots = rkre_cna_slot_count(conv), pitch = rkre_conv_bytes(conv, RKRE_PANEL);
    size_t channels = RKRE_MIN(RKRE_PANEL, conv->channels - channel);
    rkre_dtype weight_type = conv->wide_weights ? RKRE_INT16 : conv->type;
    size_t weight_size = rkre_dtype_bits(weight_type) / 8;
    size_t stored = (size_t)conv->set->weight_bytes / weight_size / conv->taps;
    uint8_t bytes[RKRE_LINE_BYTES] = {0};
    for (size_t slot = 0; slot < slots; slot += RKRE_LINE) {
        size_t count = RKRE_MIN(RKRE_LINE, slots - slot);
        rkre_cna_gather(conv, slot, count, channel, rkre_conv_bytes(conv, channels), bytes, pitch);
        to_singles(array, conv->type, bytes, count * RKRE_PANEL,
                   (float *)array->features + slot * RKRE_PANEL);
    }
    size_t lane = channel % conv->group_kernels, first = channel - lane;
    size_t group_size = RKRE_MIN(conv->group_kernels, stored - first);
    for (size_t tap = 0; tap < conv->taps; tap++) {
        size_t index = first * conv->taps + tap * group_size + lane;
        memcpy(bytes, conv->weights + index * weight_size, channels * weight_size);
        to_singles(array, weight_type, bytes, RKRE_PANEL, array->taps + tap * RKRE_PANEL);
    }
}

/* Each tap is a run of one product. */
static void depthwise_line(rkre_array *array, rkre_line *line)
{
    size_t panel = line->channel / RKRE_PANEL;
    if (!array->panels || panel != array->first_panel)
        widen_depthwise(array, line->channel);
    array->first_panel = panel;
    array->panels = 1;
    rkre_taps taps = {
        .features = array->features,
        .weights = array->taps,
        .slots = array->slots + (line->first_pixel - array->first_pixel),
        .count = array->conv->taps,
        .pitch = array->room,
        .real = rkre_is_real(array->conv->type),
    };
    array->lines->add_taps(&taps, line->values, line->window_sums, line->size);
}

void rkre_array_line(rkre_array *array, rkre_line *line)
{
    if (line->channel >= array->conv->kernels) {
        memset(line->values, 0, line->size * sizeof(double));
        memset(line->window_sums, 0, line->size * sizeof(double));
    } else if (array->conv->depthwise) {
        depthwise_line(array, line);
    } else {
        direct_line(array, line);
    }
}

void rkre_array_seek(rkre_array *array, size_t first_pixel)
{
    const rkre_conv *conv = array->conv;
    array->first_pixel = first_pixel;
    array->count = RKRE_MIN(array->room, conv->out_pixels - first_pixel);
    rkre_cna_slots(conv, first_pixel, array->count, array->room, array->slots);
    if (conv->depthwise)
        return;
    array->panels = 0;
    if (!array->slot_sums)
        return;
    memset(array->windows, 0, array->count * sizeof *array->windows);
    for (size_t tap = 0; tap < conv->taps; tap++)
        for (size_t p = 0; p < array->count; p++)
            array->windows[p] += array->slot_sums[array->slots[tap * array->room + p]];
}

int rkre_array_charge(rkre_exec *job, const rkre_conv *conv)
{
    if (conv->depthwise)
        return rkre_exec_charge(job, (uint64_t)conv->out_pixels * conv->channels,
                                conv->taps * RKRE_WORK_PER_VALUE);
    uint64_t runs = conv->taps * rkre_ceil_div(conv->channels, conv->group_channels);
    return rkre_exec_charge(job,
                            rkre_ceil_div(conv->out_pixels, RKRE_PANEL) *
                                rkre_align(conv->kernels, conv->group_kernels),
                            runs * TILE * (conv->type == RKRE_INT16 ? WIDE_COST : 1));
}

static int open_direct(rkre_exec *job, bool sums_windows, rkre_array *array)
{
    const rkre_conv *conv = array->conv;
    size_t slots = rkre_cna_slot_count(conv), panel_bytes = array->room * sums_size(conv);
    array->groups = rkre_ceil_div(conv->real_channels, conv->group_channels);
    array->pitch = rkre_align(RKRE_MIN(conv->group_channels, RKRE_MAX(conv->real_channels, 1)),
                              conv->type == RKRE_FP16 ? 8 : 16);
    array->most_panels = array->threads > 1 ? RKRE_MIN(rkre_ceil_div(conv->kernels, RKRE_PANEL),
                                                       SUMS_BUDGET / panel_bytes)
                                            : 1;
    array->features = rkre_exec_scratch(job, RKRE_SCRATCH_PANELS,
                                        array->groups * slots * array->pitch * operand_size(conv));
    array->spans = rkre_exec_scratch(job, RKRE_SCRATCH_SPANS, array->groups * slots);
    array->sums = rkre_exec_scratch(job, RKRE_SCRATCH_SUMS, array->most_panels * panel_bytes);
    array->windows =
        rkre_exec_scratch(job, RKRE_SCRATCH_WINDOWS, (array->room + slots) * sizeof(double));
    if (rkre_exec_status(job) < 0)
        return -1;
    array->slot_sums = sums_windows ? array->windows + array->room : NULL;
    if (sums_windows)
        memset(array->slot_sums, 0, slots * sizeof(double));
    for (size_t group = 0; group < array->groups; group++)
        widen_features(array, group);
    return 0;
}

int rkre_array_open(rkre_exec *job, const rkre_conv *conv, bool sums_windows, rkre_array *array)
{
    /* A depthwise panel is widened anew for each span, so its spans are as long as can be. */
    size_t span =
        conv->depthwise ? rkre_align(SUMS_BUDGET / sizeof(uint32_t) / conv->taps, RKRE_LINE) : SPAN;
    *array = (rkre_array){
        .conv = conv,
        .mac = job->model->mac,
        .lines = job->model->lines,
        .threads = RKRE_MIN(job->model->options.threads, MAX_THREADS),
        .room = RKRE_MIN(rkre_align(conv->out_pixels, RKRE_PIXEL_STEP), span),
    };
    array->slots =
        rkre_exec_scratch(job, RKRE_SCRATCH_SLOTS, conv->taps * array->room * sizeof(uint32_t));
    if (!conv->depthwise)
        return open_direct(job, sums_windows, array);
    size_t panel_bytes = RKRE_PANEL * sizeof(float);
    array->features =
        rkre_exec_scratch(job, RKRE_SCRATCH_PANELS, rkre_cna_slot_count(conv) * panel_bytes);
    array->taps = rkre_exec_scratch(job, RKRE_SCRATCH_WINDOWS, conv->taps * panel_bytes);
    return rkre_exec_status(job);
}
