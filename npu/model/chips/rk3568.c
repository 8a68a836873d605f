/* The RK3566/8. Nobody has published its map or measured it, so the model takes only what the
 * vendor's GEMM programs do, and restates that in the RK3588's terms. */
#include "npu/model/chips/chip.h"
#include "npu/model/cna.h"

enum {
    CONVOLUTION = 0xf
};

typedef struct usual {
    const int64_t *setting;
    int64_t value;
} usual;

static int check_is_gemm(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    const usual values[] = {
        {&set->conv_mode, RKRE_MODE_DIRECT},
        {&set->argb_in, 0},
        {&set->deconv, 0},
        {&set->group_line_off, 0},
        {&set->kernel_width, 1},
        {&set->kernel_height, 1},
        {&set->stride_x, 1},
        {&set->stride_y, 1},
        {&set->pad_left, 0},
        {&set->pad_top, 0},
        {&set->decompress, 0},
        {&set->cvt_bypass, 1},
        {&set->cbuf_width, set->in_width},
        {&set->mac_precision, set->cna_in_precision},
        {&set->mac_depthwise, 0},
        {&set->out_precision, set->cna_in_precision == RKRE_FP16 ? RKRE_FP32 : RKRE_INT32},
        {&set->out_scale, 1},
        {&set->out_shift, 0},
        {&set->out_offset, 0},
        {&set->zero_point, 0},
        {&set->transpose_original, 0},
        {&set->bs_bypass, 1},
        {&set->bn_bypass, 1},
        {&set->ew_bypass, 1},
    };
    if (set->cna_in_precision != RKRE_INT8 && set->cna_in_precision != RKRE_FP16)
        return rkre_refuse(job, &set->cna_in_precision, "not modelled on the RK3566/8");
    for (size_t i = 0; i < RKRE_COUNT(values); i++)
        if (rkre_exec_has(job, values[i].setting) && *values[i].setting != values[i].value)
            return rkre_refuse(job, values[i].setting, "only GEMM is modelled on the RK3566/8");
    return 0;
}

/* A single pixel is fetched as one row of atoms. */
static void restate_flat_input(rkre_exec *job)
{
    rkre_settings *set = &job->set;
    int64_t lanes =
        job->model->soc->atom_bytes * 8 / rkre_dtype_bits((rkre_dtype)set->cna_in_precision);
    if (set->in_width != 1 || set->in_height != 1 || set->dma_channels != lanes ||
        set->dma_width * lanes != set->in_channels)
        return;
    set->dma_width = 1;
    set->dma_channels = set->in_channels;
    set->surface_stride = 1;
}

/* A single pixel is written as one run of bytes. */
static int restate_flat_output(rkre_exec *job)
{
    rkre_settings *set = &job->set;
    int64_t bytes = set->out_channels * (int64_t)sizeof(int32_t);
    if (!set->dpu_nonalign)
        return 0;
    if (rkre_exec_expect(job, &set->out_width, 1) < 0 ||
        rkre_exec_expect(job, &set->out_height, 1) < 0 ||
        rkre_exec_expect(job, &set->output_stride, 2) < 0 ||
        rkre_exec_expect(job, &set->group_stride, 2 * set->size_e_0) < 0 ||
        rkre_exec_expect(job, &set->surface_length, bytes / job->model->soc->atom_bytes) < 0)
        return -1;
    set->dpu_nonalign = set->surface_length = 0;
    return 0;
}

static int restate(rkre_exec *job)
{
    rkre_settings *set = &job->set;
    if (job->enable != CONVOLUTION)
        return rkre_refuse(
            job, NULL, "enable bitmap 0x%x: only GEMM (0x%x) is modelled on the %s%s", job->enable,
            CONVOLUTION, job->model->soc->title,
            rkre_exec_enables(job, RKRE_BLOCK_MAC) ? "" : "; this may be an RK3588 program");
    job->enable &= ~rkre_block_enable(RKRE_BLOCK_MAC);
    if (check_is_gemm(job) < 0 || restate_flat_output(job) < 0)
        return -1;
    restate_flat_input(job);
    /* Its surface stride is the whole distance, not a skip. */
    set->group_line_off = 1;
    set->surface_stride -= set->in_width;
    return 0;
}

const rkre_chip rkre_chip_rk3568 = {.family = "lite", .restate = restate};
