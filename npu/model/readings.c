/* Settles what a task leaves open before its blocks start: registers that nobody wrote, copies of a
 * size that disagree, and readers that are on with nothing to do. Each reading is an assumption. */
#include "npu/model/rdma.h"

/* `copy` repeats `size`, which counts. */
static int repeat(rkre_exec *job, const int64_t *copy, int64_t size)
{
    bool written = rkre_exec_written(job, copy);
    return rkre_assume_equal(job, written ? ASSUME_SIZES_DISAGREE : ASSUME_UNWRITTEN_SIZE, copy,
                             size);
}

/* For a size that says how much to fetch: too little would starve the next block. */
static int repeat_if_larger(rkre_exec *job, const int64_t *copy, int64_t size)
{
    return *copy > size || !rkre_exec_written(job, copy) ? repeat(job, copy, size) : 0;
}

/* The input may claim more rows than are fetched, if no output needs them. */
static int settle_rows(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    int64_t last = (set->core_height - 1) * set->stride_y - set->pad_top +
                   (set->kernel_height - 1) * set->dilation_y;
    if (!set->deconv && rkre_exec_written(job, &set->dma_height) && set->dma_height > 0 &&
        last < set->dma_height && set->dma_height < set->in_height)
        return repeat(job, &set->in_height, set->dma_height);
    return repeat_if_larger(job, &set->dma_height, set->in_height);
}

static int settle_convolution(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    if (repeat(job, &set->cna_out_width, set->core_width) < 0 ||
        repeat(job, &set->cna_out_pixels, set->core_width * set->core_height) < 0 ||
        settle_rows(job) < 0 || repeat_if_larger(job, &set->dma_channels, set->in_channels) < 0 ||
        repeat(job, &set->out_width, set->core_width) < 0)
        return -1;
    return repeat(job, &set->out_height, set->core_height);
}

/* Alone, the DPU takes what its reader sends. Behind a convolution, the reader follows the DPU. */
static int settle_reader(rkre_exec *job, bool alone)
{
    const rkre_settings *set = &job->set;
    const int64_t *dpu[] = {&set->out_width, &set->out_height, &set->out_channels};
    const int64_t *reader[] = {&set->read_width, &set->read_height, &set->read_channels};
    /* The vendor pads an image for its bilinear resize with the DPU's sizes left as they were. */
    if (alone && !set->unpooling && rkre_exec_written(job, dpu[0]) &&
        rkre_exec_written(job, reader[0]) && set->write_width == *reader[0] &&
        set->write_height == *reader[1]) {
        job->set.out_width = *reader[0];
        job->set.out_height = *reader[1];
    }
    /* A reader that unpools, or cuts the same pixels into other rows, has sizes of its own. */
    bool same_pixels = rkre_exec_written(job, dpu[0]) && rkre_exec_written(job, reader[0]) &&
                       *dpu[0] * *dpu[1] == *reader[0] * *reader[1];
    for (size_t i = same_pixels ? 2 : 0; !set->unpooling && i < RKRE_COUNT(dpu); i++) {
        bool leads = alone && rkre_exec_written(job, reader[i]);
        if ((leads ? repeat(job, dpu[i], *reader[i]) : repeat(job, reader[i], *dpu[i])) < 0)
            return -1;
    }
    bool operates = !set->ew_bypass && !set->ew_op_bypass;
    if (operates && set->ew_source && !set->ew_disable && set->ew_mode == RKRE_ONE_PER_CHANNEL &&
        set->ew_data_mode == RKRE_WHOLE_CUBE)
        return rkre_assume_equal(job, ASSUME_READER_MODE_COUNTS, &set->ew_data_mode, set->ew_mode);
    if (set->ew_disable || set->combine || (operates && (set->ew_source || set->ew_data_mode > 1)))
        return 0;
    return rkre_assume_equal(job, ASSUME_IDLE_READER, &set->ew_disable, 1);
}

static int fill_in(rkre_exec *job, rkre_assumption_id id, const int64_t *setting, int64_t value)
{
    return rkre_exec_written(job, setting) ? 0 : rkre_assume_equal(job, id, setting, value);
}

static int fill_in_reader(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    if (fill_in(job, ASSUME_UNWRITTEN_READER, &set->main_from_memory, 1) < 0 ||
        fill_in(job, ASSUME_UNWRITTEN_READER, &set->main_precision, set->dpu_in_precision) < 0)
        return -1;
    return fill_in(job, ASSUME_UNWRITTEN_READER, &set->read_precision, set->dpu_precision);
}

static int settle_dpu(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    const int64_t *bypasses[] = {&set->bs_bypass, &set->bn_bypass, &set->ew_bypass};
    for (size_t i = 0; i < RKRE_COUNT(bypasses); i++)
        if (fill_in(job, ASSUME_UNWRITTEN_STAGE, bypasses[i], 1) < 0)
            return -1;
    if (fill_in(job, ASSUME_UNWRITTEN_CONVERTER, &set->out_scale, 1) < 0 ||
        fill_in(job, ASSUME_UNWRITTEN_CONVERTER, &set->to_fp16, set->out_precision == RKRE_FP16) <
            0)
        return -1;
    if (set->out_precision != RKRE_FP32)
        return 0;
    /* The vendor's own LUT layers set it beside fp32 output, and are right on a board. */
    if (!set->ew_bypass && !set->lut_bypass)
        job->set.to_fp16 = 0;
    return rkre_assume_equal(job, ASSUME_FP32_STAYS_FP32, &set->to_fp16, 0);
}

int rkre_settings_settle(rkre_exec *job)
{
    bool convolves = rkre_exec_enables(job, RKRE_BLOCK_CORE);
    if (!rkre_exec_enables(job, RKRE_BLOCK_DPU))
        return 0;
    if (settle_dpu(job) < 0 || (convolves && settle_convolution(job) < 0))
        return -1;
    if (!rkre_exec_enables(job, RKRE_BLOCK_DPU_RDMA))
        return 0;
    return !convolves && fill_in_reader(job) < 0 ? -1 : settle_reader(job, !convolves);
}
