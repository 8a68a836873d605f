/* The RK3566/8, restated in the terms of the shared blocks. What its tasks mean is read from the
 * vendor's networks, and what a board does with wrong ones is from iav/rk3568-npu. */
#include <inttypes.h>

#include "npu/model/chips/chip.h"
#include "npu/model/cna.h"
#include "npu/model/rdma.h"

enum {
    /* PER_CHANNEL_CVT_EN, which this chip works out for itself */
    CONVERTS_THREE = 0xfff,
    CONVERTS_ALL = 0xffff,
    IMAGE_OF_THREE = 10, /* ARGB_IN */
    SCATTERED_PIXELS = 8,
    DEPTHWISE_GROUP = 32, /* channels of int8 */
    PER_PIXEL = 1,        /* ERDMA_DATA_MODE */
};

/* A single pixel may be fetched as one row of atoms, and a row as its whole place in the CBUF. */
static int restate_fetch(rkre_exec *job)
{
    rkre_settings *set = &job->set;
    int64_t lanes = (int64_t)rkre_lanes(job, (rkre_dtype)set->cna_in_precision);
    if (set->in_width == 1 && set->in_height == 1 && set->dma_channels == lanes &&
        set->dma_width * lanes == set->in_channels) {
        set->dma_width = set->surface_stride = 1;
        set->dma_channels = set->in_channels;
    }
    if (rkre_exec_expect(job, &set->cbuf_width, RKRE_MAX(set->in_width, set->dma_width)) < 0 ||
        rkre_exec_expect(job, &set->group_line_off, 0) < 0 ||
        rkre_exec_expect(job, &set->nonalign_dma, 0) < 0)
        return -1;
    set->dma_width = RKRE_MIN(set->dma_width, set->in_width);
    set->nonalign_dma = set->argb_in != 0;
    /* Its surface stride is the whole distance, not a skip. */
    set->group_line_off = 1;
    set->surface_stride -= set->in_width;
    return 0;
}

static int restate_convolution(rkre_exec *job)
{
    rkre_settings *set = &job->set;
    if (!rkre_exec_enables(job, RKRE_BLOCK_MAC))
        return rkre_refuse(job, NULL,
                           "enable bitmap 0x%x leaves out the MAC block; this may be an RK3588 "
                           "program",
                           job->enable);
    job->enable &= ~rkre_block_enable(RKRE_BLOCK_MAC);
    if (set->cna_in_precision != RKRE_INT8 && set->cna_in_precision != RKRE_FP16)
        return rkre_refuse(job, &set->cna_in_precision, "not modelled on the RK3566/8");
    if (rkre_exec_expect(job, &set->mac_precision, set->cna_in_precision) < 0 ||
        rkre_exec_expect(job, &set->mac_depthwise, set->depthwise) < 0 ||
        rkre_exec_expect(job, &set->decompress, 0) < 0)
        return -1;
    if (set->cna_in_precision == RKRE_INT8)
        set->pad_value = (set->pad_value & 0xff) * 0x101;
    set->cvt_lanes = set->argb_in == IMAGE_OF_THREE ? CONVERTS_THREE : CONVERTS_ALL;
    return restate_fetch(job);
}

/* NONALIGN writes one run of bytes, which is modelled where the cube is that run already. */
static int restate_flat_output(rkre_exec *job)
{
    rkre_settings *set = &job->set;
    rkre_dtype type = (rkre_dtype)set->out_precision;
    int64_t pixels = set->out_width * set->out_height, lanes = (int64_t)rkre_lanes(job, type);
    int64_t atoms = pixels * (int64_t)rkre_atom_size(job, type) / job->model->soc->atom_bytes;
    int64_t surfaces = (set->out_channels + lanes - 1) / lanes;
    if (pixels > 1 && (rkre_exec_expect(job, &set->out_channels_real, surfaces * lanes) < 0 ||
                       rkre_exec_expect(job, &set->notch_0, 0) < 0))
        return -1;
    if (rkre_exec_expect(job, &set->output_stride, atoms) < 0 ||
        rkre_exec_expect(job, &set->group_stride, set->size_e_0 * atoms) < 0 ||
        rkre_exec_expect(job, &set->surface_length, surfaces * atoms) < 0)
        return -1;
    set->dpu_nonalign = set->surface_length = 0;
    return 0;
}

/* The vendor's one transposition turns a row of eight pixels, so that its surfaces lie side by
 * side.
 */
static int restate_writer(rkre_exec *job)
{
    rkre_settings *set = &job->set;
    if (set->transpose) {
        set->transpose_16_bits = 1;
        set->write_width = (int64_t)rkre_ceil_div((uint64_t)set->out_channels,
                                                  rkre_lanes(job, (rkre_dtype)set->out_precision));
        if (rkre_exec_expect(job, &set->out_width, SCATTERED_PIXELS) < 0 ||
            rkre_exec_expect(job, &set->out_height, 1) < 0)
            return -1;
    }
    if (rkre_exec_expect(job, &set->transpose_original, 0) < 0)
        return -1;
    return set->dpu_nonalign ? restate_flat_output(job) : 0;
}

/* The two readers take a cube's surfaces in turn. From one pair to the next lie EW_SURF_STRIDE, the
 * task's own pixels and SURF_NOTCH. */
static void pair_readers(rkre_settings *set, int64_t address, int64_t unit)
{
    set->main_address = address;
    set->ew_address = address + set->ew_surface_stride * unit;
    set->main_surface_gap += set->ew_surface_stride;
    set->ew_surface_gap = set->main_surface_gap;
}

static int restate_reader(rkre_exec *job)
{
    rkre_settings *set = &job->set;
    /* Only reals are computed in fp32, and PROC_PRECISION has no code for that. */
    if (set->dpu_in_precision == RKRE_FP32 && set->dpu_precision == RKRE_FP16)
        set->dpu_precision = set->read_precision = RKRE_FP32;
    /* The vendor copies and divides fp16 values under the code of int16. */
    if (set->dpu_precision == RKRE_FP16 && set->dpu_in_precision == RKRE_INT16 &&
        set->main_precision == RKRE_INT16) {
        set->dpu_in_precision = set->main_precision = RKRE_FP16;
        set->out_precision = set->out_precision == RKRE_INT16 ? RKRE_FP16 : set->out_precision;
        set->main_widens = 1;
        set->to_fp16 = set->out_precision == RKRE_FP16;
    }
    /* The converter widens an operand only for the ALU. */
    if (set->dpu_precision == RKRE_FP16 && set->ew_multiplies && set->ew_cvt_scale == 1 &&
        !set->ew_cvt_offset && !set->ew_cvt_shift)
        set->ew_convert_bypass = 1;
    if (!set->combine)
        return 0;
    if (rkre_exec_expect(job, &set->dpu_from_memory, 1) < 0 ||
        rkre_exec_expect(job, &set->ew_address, set->main_address) < 0)
        return -1;
    set->ew_line_gap = set->main_line_gap;
    pair_readers(set, set->main_address, job->model->soc->atom_bytes);
    return 0;
}

/* BS's operands come in blocks of four channels, and the reader stops after BS_LENGTH atoms. */
static void check_operand_length(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    int64_t halves = set->bs_use & (RKRE_READS_ZERO_POINT | RKRE_READS_MUL | RKRE_READS_SHIFT);
    int64_t atoms = 2 * (set->bs_use & RKRE_READS_ALU) + __builtin_popcountll((uint64_t)halves);
    if (!atoms || !rkre_exec_has(job, &set->bs_length))
        return;
    int64_t channels = set->bs_length / atoms * 4;
    if (channels < RKRE_MIN(set->out_channels, set->out_channels_real))
        rkre_spoil_from(job, (size_t)channels, &set->bs_length,
                        "only %" PRId64 " channels get their operands", channels);
}

static void check_convolution(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    bool int8_depthwise = set->depthwise && set->cna_in_precision == RKRE_INT8;
    int64_t pair = 2 * (int64_t)rkre_lanes(job, (rkre_dtype)set->cna_in_precision);
    if (int8_depthwise && set->core_channels < DEPTHWISE_GROUP)
        rkre_spoil_from(job, 0, &set->core_channels, "less than a group of %d is not computed",
                        DEPTHWISE_GROUP);
    if (!rkre_exec_enables(job, RKRE_BLOCK_DPU_RDMA) || set->ew_disable || set->combine ||
        set->ew_mode != PER_PIXEL || set->out_channels <= pair)
        return;
    if (int8_depthwise)
        rkre_spoil_from(job, 0, &set->ew_source, "a depthwise task gets other surfaces' operands");
    else if (set->ew_surface_gap >= 0 && set->main_surface_gap != set->ew_surface_gap)
        rkre_spoil_from(job, (size_t)pair, &set->main_surface_gap,
                        "%" PRId64 " atoms of each of the operand's surfaces lie outside the task",
                        set->ew_surface_gap);
}

static int check_windows(rkre_exec *job, const int64_t *size, int64_t reach, int64_t pad_after)
{
    if (reach > *size + pad_after)
        return rkre_hang(job, size, "the PPU waits for ever, as its windows reach %" PRId64, reach);
    if (reach < *size)
        rkre_spoil_from(job, 0, size, "the windows reach only %" PRId64 ", so the output shifts",
                        reach);
    return 0;
}

static int check_pool(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    int64_t right = (set->pool_width - 1) * set->pool_stride_x + set->pool_kernel_width;
    int64_t bottom = (set->pool_height - 1) * set->pool_stride_y + set->pool_kernel_height;
    if (check_windows(job, &set->pool_in_width, right - set->pool_pad_left, set->pool_pad_right) <
        0)
        return -1;
    return check_windows(job, &set->pool_in_height, bottom - set->pool_pad_top,
                         set->pool_pad_bottom);
}

static int check_hazards(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    check_operand_length(job);
    if (rkre_exec_enables(job, RKRE_BLOCK_CNA))
        check_convolution(job);
    else if (set->unpooling && set->out_height > set->read_height)
        return rkre_hang(job, &set->out_height,
                         "the DPU waits for ever, as %" PRId64 " rows are read", set->read_height);
    return rkre_exec_enables(job, RKRE_BLOCK_PPU_RDMA) ? check_pool(job) : 0;
}

static int restate(rkre_exec *job)
{
    if (check_hazards(job) < 0)
        return -1;
    if (rkre_exec_enables(job, RKRE_BLOCK_CNA) && restate_convolution(job) < 0)
        return -1;
    if (rkre_exec_enables(job, RKRE_BLOCK_DPU) && restate_writer(job) < 0)
        return -1;
    return rkre_exec_enables(job, RKRE_BLOCK_DPU_RDMA) ? restate_reader(job) : 0;
}

const rkre_chip rkre_chip_rk3568 = {.family = "lite", .restate = restate};
