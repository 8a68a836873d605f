#include "npu/model/cna.h"

#include <inttypes.h>

#include "npu/model/dcomp.h"
#include "npu/model/image.h"

enum {
    ATOMS_PER_ENTRY = 4,
    ROWS_PER_FETCH = 4,
    /* The vendor's later compilers write only the low bits of DATAIN_CHANNEL_REAL. */
    REAL_CHANNEL_PERIOD = 64,

    /* Sums of this many int8 products still fit 32 bits. */
    MAX_KERNEL_ELEMENTS = (1 << 17) - 1,
};

/* Groups are multiples of the atom, so the RK3566/8's are half the RK3588's. */
static int choose_groups(rkre_exec *job, rkre_conv *conv)
{
    const rkre_settings *set = &job->set;
    size_t lanes = job->model->soc->atom_bytes * 8 / conv->bits;

    bool usual = conv->type == RKRE_INT8 || conv->type == RKRE_FP16;
    if (conv->type == RKRE_INT32 || conv->type == RKRE_FP32)
        return rkre_refuse(job, &set->cna_in_precision, "only the DPU has this type");
    if (conv->depthwise && !usual)
        return rkre_refuse(job, &set->conv_mode, "depthwise %s is not modelled",
                           rkre_dtype_name(conv->type));
    conv->group_channels = RKRE_MIN(ATOMS_PER_ENTRY * lanes, RKRE_RUN);
    conv->group_kernels = (conv->depthwise || conv->type == RKRE_TF32 ? 4 : 2) * lanes;
    if (conv->channels == 0 || conv->channels % lanes)
        return rkre_refuse(job, &set->in_channels, "not modelled, as it is not whole atoms of %zu",
                           lanes);
    return 0;
}

static int check_modes(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    if (set->conv_mode != RKRE_MODE_DIRECT && set->conv_mode != RKRE_MODE_DEPTHWISE)
        return rkre_refuse(job, &set->conv_mode, "not modelled");
    const int64_t *counts[] = {&set->kernel_width, &set->kernel_height};
    for (size_t i = 0; i < RKRE_COUNT(counts); i++)
        if (*counts[i] <= 0)
            return rkre_refuse(job, counts[i], "not modelled");
    if (!set->deconv && (rkre_exec_expect(job, &set->deconv_stride_x, 1) < 0 ||
                         rkre_exec_expect(job, &set->deconv_stride_y, 1) < 0))
        return -1;
    if (!set->argb_in && set->feature_address % job->model->soc->atom_bytes)
        return rkre_refuse(job, &set->feature_address, "not modelled, as it lies inside an atom");
    return rkre_exec_expect(job, &set->cna_precision, set->cna_in_precision);
}

static int check_input_sizes(rkre_exec *job, const rkre_conv *conv)
{
    const rkre_settings *set = &job->set;
    bool last_run =
        conv->real_channels > 0 && conv->channels - conv->real_channels < conv->group_channels;
    if (!last_run && rkre_exec_expect(job, &set->in_channels_real, set->in_channels) < 0)
        return -1;
    /* A row may be padded to more pixels than are fetched. */
    if (set->dma_width > set->in_width && rkre_exec_expect(job, &set->in_width, set->dma_width) < 0)
        return -1;
    if (rkre_exec_expect(job, &set->dma_height, set->in_height) < 0)
        return -1;
    return rkre_exec_expect(job, &set->dma_channels, set->in_channels);
}

/* With too few, the CORE would wait for the rest. */
static int check_weight_bytes(rkre_exec *job, int64_t needed)
{
    const int64_t *bytes = &job->set.weight_bytes;
    return *bytes > needed ? rkre_assume_equal(job, ASSUME_SIZES_DISAGREE, bytes, needed)
                           : rkre_exec_expect(job, bytes, needed);
}

static int check_weight_sizes(rkre_exec *job, rkre_conv *conv)
{
    const rkre_settings *set = &job->set;
    if (conv->taps * conv->channels > MAX_KERNEL_ELEMENTS)
        return rkre_refuse(job, &set->in_channels, "a kernel is past the limit of %d weights",
                           MAX_KERNEL_ELEMENTS);
    /* The vendor fills a last run of three atoms up with a fourth. */
    size_t whole =
        rkre_align(conv->channels, conv->depthwise ? conv->group_kernels : conv->group_channels);
    bool filled = set->kernel_bytes == (int64_t)rkre_conv_bytes(conv, conv->taps * whole) &&
                  whole - conv->channels == rkre_lanes(job, conv->type);
    conv->weight_channels = filled ? whole : conv->channels;
    int64_t kernel_bytes = (int64_t)rkre_conv_bytes(conv, conv->taps * conv->weight_channels);
    if (rkre_exec_expect(job, &set->kernel_bytes, kernel_bytes) < 0)
        return -1;
    if (conv->depthwise) {
        size_t padded = conv->taps * rkre_align(conv->channels, conv->group_kernels);
        if (rkre_exec_expect(job, &set->kernels, 1) < 0)
            return -1;
        if (set->weight_bytes == (int64_t)rkre_conv_bytes(conv, padded))
            return 0;
        return check_weight_bytes(job, kernel_bytes);
    }
    /* The CORE may round the kernels up to a whole group, or to 32. */
    uint64_t given = (uint64_t)set->kernels;
    if (conv->kernels == rkre_align(given, conv->group_kernels) ||
        conv->kernels == rkre_align(given, 32))
        conv->kernels = (size_t)set->kernels;
    if (rkre_exec_expect(job, &set->kernels, (int64_t)conv->kernels) < 0)
        return -1;
    return check_weight_bytes(job, kernel_bytes * (int64_t)conv->kernels);
}

/* Repeats the low `period` bits of the value. */
static void fill_padding(uint8_t padding[RKRE_RUN_BYTES], uint32_t value, unsigned period)
{
    if (period < 32)
        value &= (1U << period) - 1;
    for (; period < 32; period *= 2)
        value |= value << period;
    for (size_t i = 0; i < RKRE_RUN_BYTES; i += sizeof value)
        memcpy(padding + i, &value, sizeof value);
}

int rkre_cna_plan(rkre_exec *job, rkre_conv *conv)
{
    const rkre_settings *set = &job->set;
    if (check_modes(job) < 0)
        return -1;
    *conv = (rkre_conv){
        .set = set,
        .type = (rkre_dtype)set->cna_in_precision,
        .bits = rkre_dtype_bits((rkre_dtype)set->cna_in_precision),
        .depthwise = set->conv_mode == RKRE_MODE_DEPTHWISE,
        .is_image = set->argb_in != 0,
        .channels = (size_t)set->in_channels,
        .kernels = (size_t)set->core_channels,
        .taps = (size_t)(set->kernel_width * set->kernel_height),
        .width = RKRE_MIN(set->in_width, set->dma_width),
        .spread_x = RKRE_MAX(set->deconv_stride_x, 1),
        .spread_y = RKRE_MAX(set->deconv_stride_y, 1),
        .out_width = (size_t)set->core_width,
        .out_pixels = (size_t)(set->core_width * set->core_height),
    };
    if (conv->depthwise)
        conv->kernels = conv->channels;
    size_t surplus = (size_t)(set->in_channels - set->in_channels_real) % REAL_CHANNEL_PERIOD;
    conv->real_channels = conv->channels - RKRE_MIN(surplus, conv->channels);
    conv->pixel_bytes =
        rkre_conv_bytes(conv, conv->is_image ? conv->real_channels : conv->channels);
    /* In Mesa's board output for int8 depthwise, the odd channels among the first 32 of a group
     * take the value's second byte. */
    fill_padding(conv->padding[0], (uint32_t)set->pad_value, conv->depthwise ? 16 : conv->bits);
    fill_padding(conv->padding[1], (uint32_t)set->pad_value, conv->bits);
    if (choose_groups(job, conv) < 0 || rkre_image_check(job, conv) < 0 ||
        check_input_sizes(job, conv) < 0)
        return -1;
    return check_weight_sizes(job, conv);
}

/* In atoms: where a row starts, and how far its surfaces lie apart. */
static int64_t row_start(const rkre_exec *job, int64_t y, int64_t *surface_step)
{
    const rkre_settings *set = &job->set;

    int64_t rows = set->group_line_off ? 1 : ROWS_PER_FETCH;
    *surface_step = set->surface_stride + rows * set->in_width;
    return y / rows * set->line_stride + y % rows * set->in_width;
}

static void fetch_row(rkre_dma *port, const rkre_conv *conv, int64_t y, uint8_t *row)
{
    int64_t pixel_bytes = (int64_t)conv->pixel_bytes;
    if (conv->is_image) {
        rkre_image_fetch_row(port, conv, y, row);
        return;
    }
    int64_t atom = port->job->model->soc->atom_bytes, surface_step;
    int64_t start = row_start(port->job, y, &surface_step);

    for (int64_t s = 0; s < pixel_bytes / atom; s++)
        rkre_dma_atoms(port, (start + s * surface_step) * atom, atom, row + s * atom,
                       conv->pixel_bytes, (size_t)atom, (size_t)conv->width, false);
    rkre_image_convert(conv, row);
}

/* Rows take whole entries, and those that pass the data banks are lost. How much room the rows of
 * an image take is unmeasured; it cannot be less than their bytes. */
static void count_rows(rkre_exec *job, rkre_conv *conv, size_t row_size)
{
    const rkre_settings *set = &job->set;
    const rkre_soc *soc = job->model->soc;
    size_t room = (size_t)RKRE_MIN(set->data_bank, soc->cbuf_banks) * soc->cbuf_bank_bytes;
    conv->row_bytes = (size_t)set->data_entries * ATOMS_PER_ENTRY * soc->atom_bytes;
    /* A broadcast never steps to a second row, and the vendor gives its row no entries. */
    if (conv->is_image || (set->stride_y == 0 && set->in_height == 1))
        conv->row_bytes = row_size;
    conv->rows_held = 0;
    if (set->fc_data_bank) {
        rkre_warn(job, &set->fc_data_bank, "anything but 0 spoils the features");
    } else if (set->data_bank >= soc->cbuf_banks) {
        rkre_warn(job, &set->data_bank, "no bank is left, so weights overwrite the features");
    } else if (conv->row_bytes < row_size || conv->row_bytes == 0) {
        rkre_exec_end(job, RKRE_KICK_UNSUPPORTED, &set->data_entries,
                      "too few for a row of %zu bytes", row_size);
    } else {
        conv->rows_held = RKRE_MIN(room / conv->row_bytes, (size_t)set->in_height);
    }
}

static bool is_zeros(const uint8_t *bytes, size_t size)
{
    return !size || (!bytes[0] && memcmp(bytes, bytes + 1, size - 1) == 0);
}

/* Whether the rows that the CBUF holds have values, but none in a window that takes a lost row. */
static bool values_end_early(const rkre_conv *conv)
{
    size_t reach = (size_t)((conv->set->kernel_height - 1) * conv->set->dilation_y);
    for (size_t y = conv->rows_held; y-- > 0;)
        if (!is_zeros(conv->features + y * conv->row_bytes,
                      (size_t)conv->width * conv->pixel_bytes))
            return y + reach < conv->rows_held;
    return false;
}

/* The results of lost rows are spoiled either way. Those of zeros alone are taken to be unwanted.
 */
static int report_lost_rows(rkre_exec *job, const rkre_conv *conv, bool zeros)
{
    const rkre_settings *set = &job->set;
    if (conv->rows_held >= (size_t)set->in_height)
        return 0;
    if (zeros && values_end_early(conv))
        return rkre_assume(job, ASSUME_ZERO_ROWS_DISCARDED, &set->data_bank,
                           "only %zu of %" PRId64
                           " rows fit; the rest are zeros, and their results are wrong",
                           conv->rows_held, set->in_height);
    rkre_warn(job, &set->data_bank, "only %zu of %" PRId64 " rows fit; the rest are wrong",
              conv->rows_held, set->in_height);
    return 0;
}

static int fetch_features(rkre_exec *job, rkre_conv *conv)
{
    const rkre_settings *set = &job->set;
    rkre_core_state *core = job->core;
    size_t row_size = (size_t)set->in_width * conv->pixel_bytes;
    count_rows(job, conv, row_size);
    conv->features = core->cbuf;
    rkre_spoil(conv->spoiled, sizeof conv->spoiled, 0);
    if (set->data_reuse)
        return report_lost_rows(job, conv, false);
    if (rkre_exec_charge(job, (uint64_t)set->in_height * row_size, RKRE_WORK_PER_VALUE / 8) < 0)
        return -1;

    rkre_dma port = rkre_dma_open(job, &set->feature_address, 1);
    core->feature_top = RKRE_MAX(core->feature_top, conv->rows_held * conv->row_bytes);
    for (size_t y = 0; y < conv->rows_held && rkre_exec_status(job) == 0; y++)
        fetch_row(&port, conv, (int64_t)y, core->cbuf + y * conv->row_bytes);
    if (conv->rows_held >= (size_t)set->in_height)
        return rkre_exec_status(job);

    /* Rows that are lost are fetched all the same, and may fault. */
    uint8_t *lost = rkre_exec_scratch(job, RKRE_SCRATCH_FEATURES, row_size);
    if (!lost)
        return -1;
    bool zeros = !conv->is_image && set->cvt_bypass;
    for (int64_t y = (int64_t)conv->rows_held; y < set->in_height && !rkre_exec_status(job); y++) {
        fetch_row(&port, conv, y, lost);
        zeros = zeros && is_zeros(lost, (size_t)conv->width * conv->pixel_bytes);
    }
    return rkre_exec_status(job) < 0 ? -1 : report_lost_rows(job, conv, zeros);
}

/* Weights stream through their banks as through a ring, so the last of them stay. */
static void keep_weights(rkre_core_state *core, size_t start, size_t room, const uint8_t *weights,
                         size_t size)
{
    size_t kept = RKRE_MIN(size, room), first = (size - kept) % room;
    size_t part = RKRE_MIN(kept, room - first);
    memcpy(core->cbuf + start + first, weights + size - kept, part);
    memcpy(core->cbuf + start, weights + size - kept + part, kept - part);
    core->weight_bottom = core->weight_top ? RKRE_MIN(core->weight_bottom, start) : start;
    core->weight_top = RKRE_MAX(core->weight_top, start + kept);
}

static const uint8_t *reuse_weights(rkre_exec *job, const uint8_t *banks, size_t room, size_t size)
{
    if (size <= room)
        return banks;
    rkre_warn(job, &job->set.weight_reuse, "%zu bytes of weights did not fit their banks", size);
    uint8_t *copy = rkre_exec_scratch(job, RKRE_SCRATCH_WEIGHTS, size);
    for (size_t done = 0; copy && done < size; done += room)
        memcpy(copy + done, banks, RKRE_MIN(room, size - done));
    return copy;
}

static int fetch_weights(rkre_exec *job, rkre_conv *conv)
{
    const rkre_settings *set = &job->set;
    const rkre_soc *soc = job->model->soc;
    size_t kernel_bytes = rkre_conv_bytes(conv, conv->taps * conv->weight_channels);
    size_t size = conv->depthwise ? (size_t)set->weight_bytes : kernel_bytes * conv->kernels;
    size_t first_bank = (size_t)RKRE_MIN(set->data_bank, soc->cbuf_banks - 1);
    size_t start = first_bank * soc->cbuf_bank_bytes;
    size_t room = (soc->cbuf_banks - first_bank) * soc->cbuf_bank_bytes;

    bool spoiled = conv->rows_held < (size_t)set->in_height;
    if (!spoiled && rkre_exec_expect(job, &set->weight_bank, soc->cbuf_banks - set->data_bank) < 0)
        return -1;
    if (!spoiled && kernel_bytes > room)
        return rkre_refuse(job, &set->weight_bank, "not modelled, as one kernel does not fit");
    if (set->weight_reuse) {
        conv->weights = reuse_weights(job, job->core->cbuf + start, room, size);
        return rkre_exec_status(job);
    }
    rkre_dma port = rkre_dma_open(job, &set->weight_address, soc->atom_bytes);
    conv->weights = set->decompress ? rkre_dcomp_expand(job, size)
                                    : rkre_dma_view(&port, size, RKRE_SCRATCH_WEIGHTS);
    if (!conv->weights)
        return -1;
    keep_weights(job->core, start, room, conv->weights, size);
    return 0;
}

int rkre_cna_fetch(rkre_exec *job, rkre_conv *conv)
{
    return fetch_features(job, conv) < 0 ? -1 : fetch_weights(job, conv);
}

/* The input pixel at a position, or -1 for padding, which also fills the gaps of a deconvolution.
 */
static int64_t input_at(int64_t position, int64_t spread, int64_t size)
{
    if (spread > 1)
        position = position % spread ? -1 : position / spread;
    return position >= 0 && position < size ? position : -1;
}

static void fill_slots(const rkre_conv *conv, int64_t tap, size_t pixel, size_t count,
                       uint32_t *slots)
{
    const rkre_settings *set = conv->set;
    int64_t padding = (int64_t)rkre_cna_slot_count(conv) - 2, step = set->stride_x;
    int64_t left = (int64_t)(pixel % conv->out_width) * step - set->pad_left +
                   tap % set->kernel_width * set->dilation_x;
    int64_t y = input_at((int64_t)(pixel / conv->out_width) * set->stride_y - set->pad_top +
                             tap / set->kernel_width * set->dilation_y,
                         conv->spread_y, set->in_height);
    int64_t width = y < 0 ? 0 : conv->width, spread = conv->spread_x;
    bool lost = y >= (int64_t)conv->rows_held;
    for (size_t i = 0; i < count;) {
        int64_t x = input_at(left + (int64_t)i * step, spread, width);
        slots[i++] = (uint32_t)(x < 0 ? padding : lost ? padding + 1 : y * width + x);
        if (x < 0 || lost || spread > 1 || !step)
            continue;
        /* The rest of the input's row follows evenly. */
        size_t end = RKRE_MIN(count, i + (size_t)((width - 1 - x) / step));
        for (uint32_t slot = slots[i - 1]; i < end; i++)
            slots[i] = slot += (uint32_t)step;
    }
}

void rkre_cna_slots(const rkre_conv *conv, size_t first_pixel, size_t count, size_t pitch,
                    uint32_t *slots)
{
    for (size_t tap = 0; tap < conv->taps; tap++, slots += pitch) {
        for (size_t done = 0, part; done < count; done += part) {
            size_t pixel = first_pixel + done;
            part = RKRE_MIN(count - done, conv->out_width - pixel % conv->out_width);
            fill_slots(conv, (int64_t)tap, pixel, part, slots + done);
        }
        memset(slots + count, 0, (pitch - count) * sizeof *slots);
    }
}

void rkre_cna_gather(const rkre_conv *conv, size_t first_slot, size_t count, size_t channel,
                     size_t size, uint8_t *bytes, size_t pitch)
{
    size_t held = rkre_cna_slot_count(conv) - 2, width = (size_t)conv->width;
    for (size_t slot = first_slot, part; slot < first_slot + count; slot += part) {
        const uint8_t *from = slot == held ? conv->padding[channel / RKRE_RUN % 2] : conv->spoiled;
        part = slot < held ? RKRE_MIN(first_slot + count - slot, width - slot % width) : 1;
        if (slot < held)
            from = conv->features + slot / width * conv->row_bytes +
                   slot % width * conv->pixel_bytes + rkre_conv_bytes(conv, channel);
        rkre_copy_atoms(bytes + (slot - first_slot) * pitch, pitch, from, conv->pixel_bytes, size,
                        part);
    }
}
