/* The RK3576. Its cores share one CBUF, which tasks address themselves. Its stages take every
 * operand from memory and clamp between two limits, and its strides count in other ways. All but
 * the CBUF is restated in the RK3588's terms. */
#include <inttypes.h>

#include "npu/model/chips/chip.h"
#include "npu/model/dpu.h"
#include "npu/model/shared_cbuf.h"

enum {
    IMAGE_OF_NONE = 7,       /* ARGB_IN counts an image's channels from this */
    START_COUPLED = 1 << 24, /* in the start word of a task that two cores share */
    LANE_MASK_OFFSET = 0x40d0,
    LANE_MASK = 0x0040ffff,
    LANE_MASK_OF_MAXIMA = 0x0048ffff,
    ATOM_MAXIMUM = 0x25, /* MINMAX_CTL */
    PLUS_128 = 0x8080,   /* WEIGHT_OFFSET */
    FP16_ONE = 0x3c00,
};

#define FP32_MINUS_INFINITY INT64_C(0xff800000)

static int64_t round_up(int64_t count, size_t unit)
{
    return (int64_t)rkre_align((uint64_t)count, unit);
}

static bool convolves(const rkre_exec *job)
{
    return rkre_exec_enables(job, RKRE_BLOCK_CNA);
}

/* A kernel has four lanes for each tap, and where an int8 task counts a row of taps as its
 * channels, each row is whole atoms. The converter works only on the lanes that it is told of. */
static int restate_image(rkre_exec *job, size_t lanes)
{
    rkre_settings *set = &job->set;
    int64_t channels = set->argb_in - IMAGE_OF_NONE, row = RKRE_IMAGE_LANES * set->kernel_width;
    bool real = set->cna_in_precision == RKRE_FP16;
    bool in_rows =
        !real && (set->in_channels != channels || set->kernel_bytes != set->kernel_height * row);
    int64_t bytes = set->kernel_height * (in_rows ? round_up(row, RKRE_ATOM) : row << real);
    if (rkre_exec_expect(job, &set->in_channels, in_rows ? row : channels) < 0 ||
        rkre_exec_expect(job, &set->kernel_bytes, bytes) < 0 ||
        rkre_exec_expect(job, &set->weight_bytes, bytes * set->kernels) < 0)
        return -1;
    if (!set->cvt_lanes)
        set->cvt_bypass = set->data_sign = 1;
    else if (channels > 0 && channels <= RKRE_IMAGE_LANES &&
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
    if (set->weight_offset)
        return rkre_exec_expect(job, &set->weight_offset, PLUS_128);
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
    if (set->weight_offset && (real || set->argb_in || set->conv_mode != RKRE_MODE_DEPTHWISE))
        return rkre_refuse(job, &set->weight_offset, "modelled only for int8 depthwise");
    if (real && !set->real_input)
        rkre_spoil_from(job, 0, &set->real_input, "fp16 surfaces are read twice without it");
    if (real && set->window_sums)
        rkre_spoil_from(job, 0, &set->window_sums, "fp16 sums overflow with it");
    if (!set->data_enable)
        rkre_spoil_from(job, 0, &set->data_enable, "the whole output is wrong without it");
    /* A broadcast never steps to a second row, and the vendor gives its row no entries. */
    if (!set->data_entries && set->in_height == 1)
        set->data_entries = set->row_entries;
    size_t lanes = rkre_lanes(job, (rkre_dtype)set->cna_in_precision);
    int64_t group_atoms = set->conv_mode == RKRE_MODE_DEPTHWISE
                              ? set->weight_bytes / RKRE_ATOM
                              : set->kernel_bytes * 2 * (int64_t)lanes / RKRE_ATOM;
    if ((!real && rkre_exec_expect(job, &set->real_input, 0) < 0) ||
        rkre_assume_equal(job, ASSUME_SIZES_DISAGREE, &set->weight_group_atoms, group_atoms) < 0 ||
        (!set->argb_in &&
         rkre_assume_equal(job, ASSUME_SIZES_DISAGREE, &set->cbuf_width, set->in_width) < 0) ||
        rkre_assume_equal(job, ASSUME_SIZES_DISAGREE, &set->fetch_entries,
                          set->data_entries * set->dma_height) < 0 ||
        (set->argb_in ? restate_image : restate_cube)(job, lanes) < 0)
        return -1;
    set->dma_channels = set->in_channels;
    set->dma_height = set->in_height;

    /* Channels that only fill a pair of kernels, or an atom of an image's or a depthwise result,
     * are surplus. */
    bool depthwise = set->conv_mode == RKRE_MODE_DEPTHWISE;
    int64_t filled = round_up(set->core_channels, depthwise ? lanes : 2);
    if (set->argb_in && set->kernels == round_up(filled, lanes))
        filled = set->kernels;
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

/* IN_PRECISION does nothing, and the reader unpools every type as int32. With a wider
 * PROC_PRECISION than its own, an int8 convolution hands over half a group at a time; as fp16, its
 * sums pass untouched. */
static int restate_types(rkre_exec *job)
{
    rkre_settings *set = &job->set;
    if (!convolves(job) && set->unpooling) {
        set->read_channels = set->read_channels * rkre_dtype_bits((rkre_dtype)set->main_precision) /
                             rkre_dtype_bits((rkre_dtype)set->dpu_precision);
        set->main_precision = set->dpu_precision;
        set->size_e_2 = set->size_e_0;
    }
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

static size_t kernel_group(const rkre_exec *job)
{
    return rkre_lanes(job, (rkre_dtype)job->set.cna_in_precision) *
           (job->set.conv_mode == RKRE_MODE_DEPTHWISE ? 4 : 2);
}

/* The DPU's cube has each atom of the CORE's as a pixel. Only one atom of a pixel, or one group of
 * a convolution, was seen. */
static int restate_maxima(rkre_exec *job)
{
    rkre_settings *set = &job->set;
    if (!set->minmax)
        return rkre_exec_expect(job, &set->out_round_away, 0);
    int64_t lanes = (int64_t)rkre_lanes(job, RKRE_FP16);
    if (rkre_exec_expect(job, &set->minmax, ATOM_MAXIMUM) < 0 ||
        rkre_exec_expect(job, &set->out_precision, RKRE_FP16) < 0 ||
        rkre_exec_expect(job, &set->out_channels, lanes) < 0)
        return -1;
    set->minmax = RKRE_GREATEST_VALUE;
    if (!convolves(job))
        return rkre_exec_expect(job, &set->piece_bytes, 0);
    if (rkre_exec_expect(job, &set->cna_in_precision, RKRE_FP16) < 0 ||
        rkre_exec_expect(job, &set->core_channels, (int64_t)kernel_group(job)) < 0 ||
        rkre_exec_expect(job, &set->out_width, set->core_width * set->core_channels / lanes) < 0)
        return -1;
    set->out_width = set->core_width;
    set->out_channels = set->out_channels_real = set->core_channels;
    return 0;
}

/* A writer that takes each row for a group counts the real channels of all rows, but writes whole
 * groups. */
static void restate_rows_as_groups(rkre_exec *job)
{
    rkre_settings *set = &job->set;
    if (set->write_width != 1 || set->write_height != set->out_width || set->out_height < 2 ||
        set->write_channels != set->out_height * set->out_channels_real ||
        set->size_e_last != set->size_e_0 || set->core_channels != set->out_channels)
        return;
    int64_t whole = round_up(set->out_channels, kernel_group(job));
    if (set->read_channels == set->out_channels)
        set->read_channels = whole;
    set->core_channels = set->out_channels = whole;
    set->write_channels = set->out_height * whole;
}

static int check_last_group(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    size_t lanes = rkre_lanes(job, (rkre_dtype)set->out_precision), group = kernel_group(job);
    size_t rest = (size_t)(set->out_channels - 1) % group;
    int64_t atoms = RKRE_MIN((int64_t)(rest / lanes) + 1, set->size_e_0);
    if (set->size_e_last < atoms)
        return rkre_hang(job, &set->size_e_last, "the last group has %" PRId64 " atoms", atoms);
    if (set->size_e_last > atoms)
        rkre_spoil_from(job, (size_t)set->out_channels - 1 - rest, &set->size_e_last,
                        "the last group has only %" PRId64 " atoms, and is not written whole",
                        atoms);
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
    bool reduces_sums = set->minmax && convolves(job);
    uint32_t mask = reduces_sums ? LANE_MASK_OF_MAXIMA : LANE_MASK;
    set->group_stride += pixels + (set->write_height - 1) * set->notch_0;
    if (transposes) {
        set->write_channels = set->out_channels;
        set->write_surfaces = atoms / (pixels * set->size_e_0) - 1;
        set->surface_length = set->transpose ? 0 : atoms;
    } else if (!set->dpu_nonalign && !reduces_sums) {
        set->surface_length = 0;
    }
    if (!transposes && rkre_regfile_read(&job->core->regs, LANE_MASK_OFFSET) != mask)
        return rkre_refuse(job, NULL, "0x%04x is not 0x%08x, without which lanes go unwritten",
                           LANE_MASK_OFFSET, mask);
    if (convolves(job) && !reduces_sums) {
        restate_rows_as_groups(job);
        return check_last_group(job);
    }
    if (set->dpu_nonalign || transposes)
        return 0;
    return rkre_exec_expect(job, &set->size_e_last, set->size_e_0);
}

static int restate_dpu(rkre_exec *job)
{
    rkre_settings *set = &job->set;
    if (restate_types(job) < 0 || restate_maxima(job) < 0)
        return -1;
    bool real = rkre_is_real((rkre_dtype)set->dpu_in_precision);
    size_t lanes = rkre_lanes(job, (rkre_dtype)set->dpu_in_precision);
    if (!convolves(job) && set->read_channels == round_up(set->out_channels, lanes))
        set->out_channels = set->read_channels;
    /* Whether or not the converter scales reals, a factor of 1 leaves them alone. */
    if (real && (set->ew_bypass || set->lut_bypass) && set->out_shift < 16 &&
        set->out_scale == 1 << set->out_shift) {
        set->out_scale = 1;
        set->out_shift = 0;
    }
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
        rkre_spoil_from(job, 0, &set->pool_width, "windows that overlap so are wrong past %" PRId64,
                        most);
    /* There are registers for 2, 3 and 4 pad elements. */
    return set->pool_method ? 0
                            : rkre_exec_expect(job, &set->pool_pad_sums, 9 * set->pool_pad_value);
}

/* The map has gaps, and a bit in one of them may well turn a mode on. */
static int check_gaps(rkre_exec *job)
{
    size_t count;
    const rkre_register *regs = rkre_dict_registers(job->model->dict, &count);
    for (const rkre_register *reg = regs; reg < regs + count; reg++) {
        rkre_block block = (rkre_block)(reg->offset >> 12);
        if (!reg->field_count || block == RKRE_BLOCK_PC || !rkre_regfile_holds(reg->offset) ||
            !rkre_exec_enables(job, block))
            continue;
        uint32_t stray = rkre_regfile_read(&job->core->regs, reg->offset) & ~reg->known_mask;
        if (stray)
            return rkre_refuse(job, NULL, "%s & 0x%x: these bits lie in no known field", reg->name,
                               stray);
    }
    return 0;
}

static int restate(rkre_exec *job)
{
    job->enable &= ~(uint32_t)START_COUPLED;
    if (check_gaps(job) < 0)
        return -1;
    if (rkre_exec_enables(job, RKRE_BLOCK_DPU) && !rkre_exec_written(job, &job->set.out_channels))
        return rkre_hang(job, &job->set.out_channels, "never written in this register group");
    if (convolves(job) && rkre_exec_written(job, &job->set.in_channels) && restate_input(job) < 0)
        return -1;
    if (rkre_exec_enables(job, RKRE_BLOCK_DPU) && restate_dpu(job) < 0)
        return -1;
    return rkre_exec_enables(job, RKRE_BLOCK_PPU) ? restate_ppu(job) : 0;
}

/* These repeat other fields, or are the same in every task of a kind, and do nothing known. */
static const char *const inert[] = {
    "CNA_CBUF_WEIGHT_CON.UNKNOWN_8",
    "CNA_DMA_CON3",
    "CNA_DATA_SIZE4",
    "CORE_CLIP_TRUNCATE.UNKNOWN_5",
    "CORE_MISC_CFG.UNKNOWN_28",
    "CORE_MISC_CFG.ARGB_EN",
    "DPU_FEATURE_MODE_CFG.UNKNOWN_30",
    "DPU_DATA_CUBE_NOTCH_ADDR.NOTCH_ADDR_1",
    "DPU_WDMA_SIZE_0",
    "DPU_BS_MODE_CFG.UNKNOWN_4",
    "DPU_EW_CFG",
    "DPU_EW_CVT_OFFSET_VALUE.UNKNOWN_16",
    "DPU_LUT_*",
    "DPU_UNKNOWN_40C0",
    "DPU_UNKNOWN_40D0",
    "DPU_RDMA_RDMA_ERDMA_CFG",
    "DPU_RDMA_RDMA_FEATURE_MODE_CFG.UNKNOWN_30",
    NULL,
};

const rkre_chip rkre_chip_rk3576 = {
    .family = "f2", .restate = restate, .fetch = rkre_shared_cbuf_fetch, .inert = inert};
