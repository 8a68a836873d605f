/* The RK3576. Its cores share one CBUF, which tasks address themselves. Its stages take every
 * operand from memory and clamp between two limits, and its strides count in other ways. All but
 * the CBUF is restated in the RK3588's terms. */
#include <inttypes.h>

#include "npu/model/chips/chip.h"
#include "npu/model/dpu.h"
#include "npu/model/image.h"

enum {
    ENTRY_BYTES = 64,
    IMAGE_LANES = 4,
    IMAGE_OF_NONE = 7,        /* ARGB_IN counts an image's channels from this */
    START_COUPLED = 1 << 24,  /* in the start word of a task that two cores share */
    SMALL_GROUP_BYTES = 1024, /* of weights, which then leave a shared bank's features alone */
    LANE_MASK_OFFSET = 0x40d0,
    LANE_MASK = 0x0040ffff,
    FP16_ONE = 0x3c00,
};

#define FP32_MINUS_INFINITY INT64_C(0xff800000)

/* The output is wrong from that channel on. */
#define spoil_from(job, channel, ...) (rkre_warn(job, __VA_ARGS__), mark_spoiled(job, channel))

static void mark_spoiled(rkre_exec *job, size_t channel)
{
    job->first_spoiled = RKRE_MIN(job->first_spoiled, channel);
}

/* What the task has in a field, whatever its setting was restated to. */
static int64_t as_written(const rkre_exec *job, const int64_t *setting)
{
    return rkre_regfile_quantity(&job->core->regs, job->model->fields->all[setting - job->set.all]);
}

static int64_t round_up(int64_t count, size_t unit)
{
    return (int64_t)rkre_align((uint64_t)count, unit);
}

static bool convolves(const rkre_exec *job)
{
    return rkre_exec_enables(job, RKRE_BLOCK_CNA);
}

/* A kernel has four lanes for each tap, and for int8 each of its rows is whole atoms. The converter
 * works only on the lanes that it is told of. */
static int restate_image(rkre_exec *job, size_t lanes)
{
    rkre_settings *set = &job->set;
    int64_t channels = set->argb_in - IMAGE_OF_NONE, row = IMAGE_LANES * set->kernel_width;
    bool real = set->cna_in_precision == RKRE_FP16;
    int64_t bytes = set->kernel_height * (real ? 2 * row : round_up(row, RKRE_ATOM));
    if (rkre_exec_expect(job, &set->in_channels, real ? channels : row) < 0 ||
        rkre_exec_expect(job, &set->kernel_bytes, bytes) < 0 ||
        rkre_exec_expect(job, &set->weight_bytes, bytes * set->kernels) < 0)
        return -1;
    if (!set->cvt_lanes)
        set->cvt_bypass = set->data_sign = 1;
    else if (channels > 0 && channels <= IMAGE_LANES &&
             rkre_exec_expect(job, &set->cvt_lanes, ((1 << channels) - 1) * 0x111) < 0)
        return -1;
    set->cvt_lanes = channels == 3 ? 0xfff : 0xffff;
    set->in_channels = (int64_t)lanes;
    set->dma_width = set->in_width;
    set->row_entries = set->data_entries;
    set->kernel_bytes = set->kernel_width * set->kernel_height * RKRE_ATOM;
    set->weight_bytes = set->kernel_bytes * set->kernels;
    return 0;
}

static int restate_cube(rkre_exec *job, size_t lanes)
{
    rkre_settings *set = &job->set;
    if (rkre_exec_expect(job, &set->dma_channels, set->in_channels) < 0 ||
        rkre_assume_equal(job, ASSUME_SIZES_DISAGREE, &set->full_width, set->in_width) < 0)
        return -1;
    set->in_channels = round_up(set->in_channels, lanes);
    if (set->conv_mode != RKRE_MODE_DEPTHWISE || set->cna_in_precision != RKRE_INT8)
        return 0;
    set->pad_value = (set->pad_value & 0xff) * 0x0101;
    if (rkre_exec_expect(job, &set->kernels, 2) < 0 ||
        rkre_exec_expect(job, &set->weight_bytes, 2 * set->kernel_bytes) < 0)
        return -1;
    set->kernels = 1;
    set->weight_bytes = set->kernel_bytes;
    return 0;
}

static int restate_input(rkre_exec *job)
{
    rkre_settings *set = &job->set;
    bool real = set->cna_in_precision == RKRE_FP16;
    if (!real && set->cna_in_precision != RKRE_INT8)
        return rkre_refuse(job, &set->cna_in_precision, "not modelled on the RK3576");
    if (set->decompress)
        return rkre_refuse(job, &set->decompress, "not modelled on the RK3576");
    if (real && !set->real_input)
        spoil_from(job, 0, &set->real_input, "fp16 surfaces are read twice without it");
    if (real && set->window_sums)
        spoil_from(job, 0, &set->window_sums, "fp16 sums overflow with it");
    if (!set->data_enable)
        spoil_from(job, 0, &set->data_enable, "the whole output is wrong without it");
    size_t lanes = rkre_lanes(job, (rkre_dtype)set->cna_in_precision);
    int64_t group_atoms = set->conv_mode == RKRE_MODE_DEPTHWISE
                              ? set->weight_bytes / RKRE_ATOM
                              : set->kernel_bytes * 2 * (int64_t)lanes / RKRE_ATOM;
    if ((!real && rkre_exec_expect(job, &set->real_input, 0) < 0) ||
        rkre_assume_equal(job, ASSUME_SIZES_DISAGREE, &set->weight_group_atoms, group_atoms) < 0 ||
        rkre_assume_equal(job, ASSUME_SIZES_DISAGREE, &set->cbuf_width, set->in_width) < 0 ||
        rkre_assume_equal(job, ASSUME_SIZES_DISAGREE, &set->fetch_entries,
                          set->data_entries * set->dma_height) < 0 ||
        (set->argb_in ? restate_image : restate_cube)(job, lanes) < 0)
        return -1;
    set->dma_channels = set->in_channels;
    set->dma_height = set->in_height;

    /* Channels that only fill a pair of kernels, or a depthwise atom, are surplus. */
    bool depthwise = set->conv_mode == RKRE_MODE_DEPTHWISE;
    int64_t filled = round_up(set->core_channels, depthwise ? lanes : 2);
    if (set->out_channels == set->core_channels && (depthwise || set->kernels == filled)) {
        if (set->read_channels == set->out_channels)
            set->read_channels = filled;
        set->core_channels = set->out_channels = filled;
    }
    return 0;
}

/* The operands of BS or BN that are one for all channels. */
typedef struct shared_operands {
    int64_t addend, zero_point, factor, shifts;
} shared_operands;

/* Each that is read is there for eight channels, in the order of their bits. */
static int read_shared(rkre_exec *job, const int64_t *reads, const int64_t *address, int64_t wanted,
                       shared_operands *operands)
{
    int64_t *values[] = {&operands->addend, &operands->zero_point, &operands->factor,
                         &operands->shifts};
    rkre_dma port = rkre_dma_open(job, address, RKRE_ATOM);
    int64_t offset = 0;
    *operands = (shared_operands){0};
    if (wanted & ~*reads)
        return rkre_refuse(job, reads, "the DPU takes operands that are not read");
    for (size_t i = 0; i < RKRE_COUNT(values); i++) {
        size_t size = i ? sizeof(int16_t) : sizeof(int32_t);
        if (wanted >> i & 1)
            rkre_dma_read(&port, offset, values[i], size);
        offset += *reads >> i & 1 ? 8 * (int64_t)size : 0;
    }
    return rkre_exec_status(job);
}

/* The ends of int32 stand for no limit, for reals too. */
#define RESTATE_LIMITS(set, stage, real)                                                           \
    do {                                                                                           \
        (set)->stage##_relux_en = (set)->stage##_ceiling != INT32_MAX;                             \
        (set)->stage##_relu_bypass =                                                               \
            (set)->stage##_floor == INT32_MIN && !(set)->stage##_relux_en;                         \
        if ((real) && (set)->stage##_floor == INT32_MIN)                                           \
            (set)->stage##_floor = FP32_MINUS_INFINITY;                                            \
    } while (0)

#define WANTED_BY(set, stage)                                                                      \
    ((!(set)->stage##_alu_bypass && !(set)->stage##_alu_source ? RKRE_READS_ALU : 0) |             \
     (!(set)->stage##_mul_bypass && !(set)->stage##_mul_source ? RKRE_READS_MUL : 0) |             \
     (!(set)->stage##_shift_bypass ? RKRE_READS_SHIFT : 0))

/* The shared blocks shift only a product. */
#define RESTATE_OPERANDS(set, stage, operands, real)                                               \
    do {                                                                                           \
        (set)->stage##_alu_operand = (operands).addend;                                            \
        (set)->stage##_mul_operand = (operands).factor;                                            \
        (set)->stage##_shift = (operands).shifts & 0x3f;                                           \
        (set)->stage##_shift_negative = (operands).shifts >> 8 & 0x3f;                             \
        if ((set)->stage##_mul_bypass && (operands).shifts) {                                      \
            (set)->stage##_mul_bypass = (set)->stage##_mul_source = 0;                             \
            (set)->stage##_mul_operand = (real) ? FP16_ONE : 1;                                    \
        }                                                                                          \
    } while (0)

static int restate_channel_stages(rkre_exec *job, bool real)
{
    rkre_settings *set = &job->set;
    shared_operands bs, bn;
    bool has_term = !real && !set->zero_point_bypass;
    int64_t term = has_term && !set->zero_point_source ? RKRE_READS_ZERO_POINT : 0;
    if (read_shared(job, &set->bs_shared_use, &set->bs_shared_address,
                    set->bs_bypass ? 0 : WANTED_BY(set, bs) | term, &bs) < 0 ||
        read_shared(job, &set->bn_shared_use, &set->bn_shared_address,
                    set->bn_bypass ? 0 : WANTED_BY(set, bn), &bn) < 0 ||
        (has_term && (rkre_exec_expect(job, &set->zero_point_algo, RKRE_ALU_ADD) < 0 ||
                      rkre_exec_expect(job, &set->window_sums, 1) < 0)))
        return -1;
    set->zero_point = bs.zero_point;
    RESTATE_OPERANDS(set, bs, bs, real);
    RESTATE_OPERANDS(set, bn, bn, real);
    RESTATE_LIMITS(set, bs, real);
    RESTATE_LIMITS(set, bn, real);
    return 0;
}

/* EW has an ALU, a divider and a multiplier. Beside a convolution, its reader takes a group's
 * surfaces together, as the writer does. */
static int restate_ew(rkre_exec *job, bool real)
{
    rkre_settings *set = &job->set;
    int64_t pixels = set->read_width * set->read_height;
    RESTATE_LIMITS(set, ew, real);
    if (set->ew_bypass || set->ew_op_bypass)
        return 0;
    if (set->ew_units > 1 || !set->ew_source)
        return rkre_refuse(job, &set->ew_units, "modelled only with one operand from memory");
    if (real)
        set->ew_convert_bypass |= set->ew_multiplies;
    if (!convolves(job) || set->ew_mode != RKRE_WHOLE_CUBE)
        return 0;
    if (rkre_exec_expect(job, &set->ew_surface_gap,
                         set->size_e_0 * set->ew_surface_stride - pixels) < 0)
        return -1;
    set->ew_surface_gap = set->ew_surface_stride - pixels;
    return 0;
}

/* IN_PRECISION does nothing. With a wider PROC_PRECISION than its own, an int8 convolution hands
 * over half a group at a time; as fp16, its sums pass untouched. */
static int restate_types(rkre_exec *job)
{
    rkre_settings *set = &job->set;
    set->dpu_in_precision = convolves(job) ? set->cna_in_precision : set->main_precision;
    if (!convolves(job) || set->dpu_in_precision != RKRE_INT8 || set->dpu_precision == RKRE_INT8)
        return 0;
    if (set->dpu_precision == RKRE_FP16 && set->out_precision == RKRE_FP32 && set->bs_bypass &&
        set->bn_bypass && set->ew_bypass)
        set->dpu_precision = set->out_precision = RKRE_INT32;
    if (set->dpu_precision != RKRE_INT32 || set->out_precision != RKRE_INT32 ||
        set->conv_mode != RKRE_MODE_DIRECT || set->out_channels % RKRE_RUN)
        return rkre_refuse(job, &set->dpu_precision,
                           "modelled for int8 only with whole groups of 32-bit sums");
    set->dpu_precision = RKRE_INT8;
    job->halves_groups = true;
    return 0;
}

static int check_last_group(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    size_t lanes = rkre_lanes(job, (rkre_dtype)set->out_precision);
    size_t group = rkre_lanes(job, (rkre_dtype)set->cna_in_precision) *
                   (set->conv_mode == RKRE_MODE_DEPTHWISE ? 4 : 2);
    size_t rest = (size_t)(set->out_channels - 1) % group;
    int64_t atoms = RKRE_MIN((int64_t)(rest / lanes) + 1, set->size_e_0);
    if (set->size_e_last < atoms)
        return rkre_hang(job, &set->size_e_last, "the last group has %" PRId64 " atoms", atoms);
    if (set->size_e_last > atoms)
        spoil_from(job, (size_t)set->out_channels - 1 - rest, &set->size_e_last,
                   "the last group has only %" PRId64 " atoms, and is not written whole", atoms);
    return 0;
}

/* The step to the next group counts from the end of a group's first surface. */
static int restate_writer(rkre_exec *job)
{
    rkre_settings *set = &job->set;
    size_t lanes = rkre_lanes(job, (rkre_dtype)set->out_precision);
    int64_t atoms =
        set->out_width * set->out_height * round_up(set->out_channels, lanes) / (int64_t)lanes;
    int64_t pixels = set->write_width * set->write_height;
    bool transposes = set->transpose || set->transpose_original;
    set->group_stride += pixels + (set->write_height - 1) * set->notch_0;
    if (transposes) {
        set->write_channels = set->out_channels;
        set->write_surfaces = atoms / (pixels * set->size_e_0) - 1;
        set->surface_length = set->transpose ? 0 : atoms;
    } else if (!set->dpu_nonalign) {
        set->surface_length = 0;
    }
    if (!transposes && rkre_regfile_read(&job->core->regs, LANE_MASK_OFFSET) != LANE_MASK)
        return rkre_refuse(job, NULL, "0x%04x is not 0x%08x, without which lanes go unwritten",
                           LANE_MASK_OFFSET, LANE_MASK);
    if (convolves(job))
        return check_last_group(job);
    if (set->dpu_nonalign || transposes)
        return 0;
    return rkre_exec_expect(job, &set->size_e_last, set->size_e_0);
}

static int restate_dpu(rkre_exec *job)
{
    rkre_settings *set = &job->set;
    if (restate_types(job) < 0)
        return -1;
    bool real = rkre_is_real((rkre_dtype)set->dpu_in_precision);
    size_t lanes = rkre_lanes(job, (rkre_dtype)set->dpu_in_precision);
    if (!convolves(job) && set->read_channels == round_up(set->out_channels, lanes))
        set->out_channels = set->read_channels;
    /* Operands that are one for all do not depend on the reader's cube. */
    if (convolves(job) && !set->bs_use && !set->bn_use && set->ew_disable)
        set->read_channels = set->out_channels;
    if (restate_channel_stages(job, real) < 0 || restate_ew(job, real) < 0)
        return -1;
    return restate_writer(job);
}

/* The PPU keeps the sums of every output row that an input row is part of. These are the widest
 * outputs that rocket-userspace did not find wrong, by the number of such rows. */
static int restate_ppu(rkre_exec *job)
{
    static const int64_t widest[] = {[2] = 64, [3] = 32, [4] = 33, [5] = 29};
    const rkre_settings *set = &job->set;
    size_t rows = rkre_ceil_div((uint64_t)set->pool_kernel_height, (uint64_t)set->pool_stride_y);
    int64_t most = widest[RKRE_MIN(rows, RKRE_COUNT(widest) - 1)];
    if (most && set->pool_width > most && set->pool_height > 1)
        spoil_from(job, 0, &set->pool_width, "windows that overlap so are wrong past %" PRId64,
                   most);
    /* There are registers for 2, 3 and 4 pad elements. */
    return set->pool_method ? 0
                            : rkre_exec_expect(job, &set->pool_pad_sums, 9 * set->pool_pad_value);
}

static int restate(rkre_exec *job)
{
    job->enable &= ~(uint32_t)START_COUPLED;
    if (rkre_exec_enables(job, RKRE_BLOCK_DPU) && !rkre_exec_written(job, &job->set.out_channels))
        return rkre_hang(job, &job->set.out_channels, "never written in this register group");
    if (convolves(job) && rkre_exec_written(job, &job->set.in_channels) && restate_input(job) < 0)
        return -1;
    if (rkre_exec_enables(job, RKRE_BLOCK_DPU) && restate_dpu(job) < 0)
        return -1;
    return rkre_exec_enables(job, RKRE_BLOCK_PPU) ? restate_ppu(job) : 0;
}

/* A part of the CBUF, whose end leads back to its start. */
typedef struct ring {
    uint8_t *bytes;
    size_t size;
} ring;

static void ring_copy(ring area, size_t at, uint8_t *bytes, size_t size, bool write)
{
    for (size_t part; size; size -= part, bytes += part, at += part) {
        at %= area.size;
        part = RKRE_MIN(size, area.size - at);
        memcpy(write ? area.bytes + at : bytes, write ? bytes : area.bytes + at, part);
    }
}

static size_t group_bytes(const rkre_exec *job, const rkre_conv *conv)
{
    return (size_t)as_written(job, &job->set.kernel_bytes) *
           RKRE_MIN(conv->group_kernels, conv->kernels);
}

/* The entries that features may take. Unless they are few, weights also take what lies before them
 * in their first bank. */
static size_t feature_room(const rkre_exec *job, const rkre_conv *conv, size_t entries)
{
    const rkre_soc *soc = job->model->soc;
    bool few = conv->depthwise ? conv->taps == 1 : group_bytes(job, conv) <= SMALL_GROUP_BYTES;
    size_t bank = soc->cbuf_bank_bytes / ENTRY_BYTES;
    return RKRE_MIN(few ? entries : entries / bank * bank, soc->feature_entries);
}

static void read_row(rkre_dma *port, const rkre_conv *conv, int64_t y, uint8_t *row)
{
    const rkre_settings *set = conv->set;
    if (conv->is_image) {
        rkre_dma_read(port, y * set->line_stride * RKRE_ATOM, row,
                      (size_t)conv->width * conv->pixel_bytes);
    } else {
        int64_t start = y / 4 * set->line_stride + y % 4 * set->dma_width;
        for (int64_t s = 0; s < (int64_t)conv->pixel_bytes / RKRE_ATOM; s++)
            rkre_dma_atoms(port, (start + s * set->surface_stride) * RKRE_ATOM, RKRE_ATOM,
                           row + s * RKRE_ATOM, conv->pixel_bytes, RKRE_ATOM, (size_t)conv->width,
                           false);
    }
    rkre_image_convert(conv, row);
}

/* The columns beside an int8 image do not take the pad value, but a zero that passes the converter.
 * With the converter on, that is measured only on the right. Gives a row with those columns. */
static int pad_image(rkre_exec *job, rkre_conv *conv, uint8_t *row)
{
    rkre_settings *set = &job->set;
    size_t pixel = conv->pixel_bytes, left = (size_t)set->pad_left;
    uint32_t value = (uint32_t)set->pad_value;
    memset(conv->padding, 0, sizeof conv->padding);
    memcpy(conv->padding[0], &value, sizeof value);
    conv->width += set->pad_left + set->pad_right;
    memset(row, 0, (size_t)conv->width * pixel);
    rkre_image_convert(conv, row);
    bool differs = memcmp(row, &value, pixel) != 0 && (set->pad_right || (left && set->cvt_bypass));
    for (size_t x = 0; !set->cvt_bypass && x < left; x++)
        memcpy(row + x * pixel, &value, pixel);
    set->pad_left = 0;
    return differs ? rkre_assume(job, ASSUME_IMAGE_PAD_COLUMNS, &set->pad_value,
                                 "columns beside the image read another value")
                   : 0;
}

/* New rows are stored from FETCH_BASE on. The task's own start at DATA_BASE, and may lie further
 * apart than they were stored. */
static int fetch_features(rkre_exec *job, rkre_conv *conv, uint8_t *cbuf)
{
    const rkre_settings *set = &job->set;
    int64_t bank = job->model->soc->cbuf_bank_bytes / ENTRY_BYTES;
    int64_t first = (set->data_bank_end - set->data_bank_count) * bank;
    int64_t end = set->coupled ? set->data_bank_end * bank : set->weight_base;
    size_t row_size = (size_t)conv->width * conv->pixel_bytes;
    const int64_t *bases[] = {&set->data_base, &set->fetch_base};
    const int64_t *entries[] = {&set->data_entries, &set->row_entries};
    for (size_t i = 0; i < RKRE_COUNT(bases); i++) {
        if (first < 0 || *bases[i] < first || *bases[i] >= end || end > set->weight_base)
            return rkre_refuse(job, bases[i],
                               "not modelled, as it lies outside the features' banks");
        if ((size_t)*entries[i] * ENTRY_BYTES < row_size)
            return rkre_refuse(job, entries[i], "too few for a row of %zu bytes", row_size);
    }
    ring area = {cbuf + first * ENTRY_BYTES, (size_t)(end - first) * ENTRY_BYTES};
    size_t room = feature_room(job, conv, (size_t)(end - first));
    conv->rows_held = RKRE_MIN(room / (size_t)set->row_entries, (size_t)set->in_height);
    if (conv->rows_held < (size_t)set->in_height)
        rkre_warn(job, &set->weight_base, "only %zu of %" PRId64 " rows fit; the rest are wrong",
                  conv->rows_held, set->in_height);

    bool pads = conv->is_image && conv->type == RKRE_INT8;
    size_t left = pads ? (size_t)set->pad_left * conv->pixel_bytes : 0;
    conv->row_bytes = left + row_size + (pads ? (size_t)set->pad_right * conv->pixel_bytes : 0);
    int64_t rows = as_written(job, &set->dma_height);
    uint8_t *held =
        rkre_exec_scratch(job, RKRE_SCRATCH_FEATURES, (conv->rows_held + 1) * conv->row_bytes);
    if (!held || rkre_exec_charge(job, (uint64_t)rows * row_size, RKRE_WORK_PER_VALUE / 8) < 0)
        return -1;
    uint8_t *spare = held + conv->rows_held * conv->row_bytes;
    rkre_dma port = rkre_dma_open(job, &set->feature_address, 1);
    for (int64_t y = 0; y < rows && rkre_exec_status(job) == 0; y++) {
        read_row(&port, conv, y, spare);
        if ((y + 1) * set->data_entries <= end - first)
            ring_copy(area, (size_t)(set->fetch_base - first + y * set->data_entries) * ENTRY_BYTES,
                      spare, row_size, true);
    }
    if (pads && pad_image(job, conv, spare) < 0)
        return -1;
    for (size_t y = 0; y < conv->rows_held; y++) {
        uint8_t *row = held + y * conv->row_bytes;
        if (pads)
            memcpy(row, spare, conv->row_bytes);
        ring_copy(area,
                  (size_t)(set->data_base - first + (int64_t)y * set->row_entries) * ENTRY_BYTES,
                  row + left, row_size, false);
    }
    conv->features = held;
    rkre_spoil(conv->spoiled, sizeof conv->spoiled, 0);
    return rkre_exec_status(job);
}

/* An image's weights have the taps of a row side by side, and a depthwise int8 weight is the sum
 * of two. */
static const uint8_t *rearrange(rkre_exec *job, rkre_conv *conv, const uint8_t *weights,
                                size_t size)
{
    rkre_settings *set = &job->set;
    uint8_t *out = rkre_exec_scratch(job, RKRE_SCRATCH_WEIGHTS, size);
    if (out && conv->depthwise) {
        for (size_t i = 0; i < size / 2; i++) {
            const int8_t *pair = (const int8_t *)weights + i / 2 * 4 + i % 2;
            ((int16_t *)out)[i] = (int16_t)(pair[0] + pair[2]);
        }
        conv->wide_weights = true;
        set->weight_bytes = (int64_t)size;
    }
    size_t height = (size_t)set->kernel_height, width = (size_t)set->kernel_width;
    size_t pitch = rkre_align(IMAGE_LANES * width, RKRE_ATOM);
    for (size_t first = 0; out && conv->is_image && first < conv->kernels;
         first += conv->group_kernels) {
        size_t count = RKRE_MIN(conv->group_kernels, conv->kernels - first);
        for (size_t tap = 0; tap < conv->taps; tap++)
            rkre_copy_atoms(out + (first * conv->taps + tap * count) * IMAGE_LANES, IMAGE_LANES,
                            weights + (first * height + tap / width * count) * pitch +
                                tap % width * IMAGE_LANES,
                            pitch, IMAGE_LANES, count);
    }
    return out;
}

/* Groups of kernels follow one another through the weights' banks. One that touches more banks
 * than there are overwrites itself, which gives every limit that rocket-userspace measured. */
static int check_groups(rkre_exec *job, const rkre_conv *conv, size_t room)
{
    size_t bank = job->model->soc->cbuf_bank_bytes, bytes = group_bytes(job, conv);
    size_t total = (size_t)as_written(job, &job->set.weight_bytes);
    if (bytes > room)
        return rkre_hang(job, &job->set.weight_base, "a group of kernels needs %zu bytes", bytes);
    for (size_t at = 0, kernel = 0; at < total; at += bytes, kernel += conv->group_kernels)
        if (at % bank + RKRE_MIN(bytes, total - at) > rkre_align(room, bank))
            spoil_from(job, kernel, &job->set.weight_base,
                       "kernels from %zu on are wrong: their group touches too many banks", kernel);
    return 0;
}

/* Of two cores that share a convolution, one loads the weights for both. */
static int fetch_weights(rkre_exec *job, rkre_conv *conv, uint8_t *cbuf)
{
    const rkre_settings *set = &job->set;
    const rkre_soc *soc = job->model->soc;
    size_t size = (size_t)as_written(job, &set->weight_bytes);
    size_t start = (size_t)set->weight_base * ENTRY_BYTES;
    size_t end = (size_t)RKRE_MIN(set->weight_bank_end, soc->cbuf_banks) * soc->cbuf_bank_bytes;
    bool rearranges = conv->type == RKRE_INT8 && (conv->depthwise || conv->is_image);
    if (end <= start)
        return rkre_hang(job, &set->weight_base, "no room is left for weights");
    if (rearranges && size > end - start)
        return rkre_refuse(job, &set->weight_bytes, "not modelled, as they do not fit their banks");
    if (!conv->depthwise && check_groups(job, conv, end - start) < 0)
        return -1;
    bool reuses = set->weight_reuse && (!set->coupled || set->weights_shared);
    if (reuses && size > end - start)
        spoil_from(job, 0, &set->weight_reuse, "%zu bytes of weights did not fit their banks",
                   size);
    conv->weights = cbuf + start;
    if (!reuses || size > end - start) {
        rkre_dma port = rkre_dma_open(job, &set->weight_address, RKRE_ATOM);
        if (!(conv->weights = rkre_dma_view(&port, size, RKRE_SCRATCH_WEIGHTS)))
            return -1;
        memcpy(cbuf + start, conv->weights, RKRE_MIN(size, end - start));
    }
    if (conv->is_image)
        conv->weight_channels = IMAGE_LANES;
    if (rearranges)
        conv->weights = rearrange(job, conv, cbuf + start, size);
    return rkre_exec_status(job);
}

/* The CBUF is cleared when the first convolution after a reset comes. */
static int fetch(rkre_exec *job, rkre_conv *conv)
{
    rkre_model *model = job->model;
    size_t size = (size_t)model->soc->cbuf_banks * model->soc->cbuf_bank_bytes;
    uint8_t *cbuf = rkre_exec_scratch(job, RKRE_SCRATCH_SHARED_CBUF, size);
    bool in_use = false;
    for (size_t i = 0; i < RKRE_MAX_CORES; i++)
        in_use |= model->cores[i].used && model->cores[i].feature_top;
    if (!cbuf)
        return -1;
    if (!in_use)
        memset(cbuf, 0, size);
    job->core->feature_top = 1;
    return fetch_weights(job, conv, cbuf) < 0 ? -1 : fetch_features(job, conv, cbuf);
}

/* These repeat other fields, or are the same in every task of a kind, and do nothing known. */
static const char *const inert[] = {
    "CNA_CBUF_WEIGHT_CON.UNKNOWN_8",
    "CNA_DMA_CON3",
    "CNA_DATA_SIZE4",
    "CORE_MISC_CFG.UNKNOWN_28",
    "CORE_MISC_CFG.ARGB_EN",
    "DPU_FEATURE_MODE_CFG.UNKNOWN_30",
    "DPU_WDMA_SIZE_0",
    "DPU_BS_MODE_CFG.UNKNOWN_4",
    "DPU_EW_CFG",
    "DPU_LUT_*",
    "DPU_RDMA_RDMA_ERDMA_CFG",
    "DPU_RDMA_RDMA_FEATURE_MODE_CFG.UNKNOWN_30",
    NULL,
};

const rkre_chip rkre_chip_rk3576 = {
    .family = "f2", .restate = restate, .fetch = fetch, .inert = inert};
