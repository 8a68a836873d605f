#include "npu/model/rdma.h"

#include "npu/model/number.h"

static rkre_cube_reader open_cube(rkre_exec *job, const int64_t *address, rkre_dtype type,
                                  int64_t line_notch, int64_t surface_notch)
{
    const rkre_settings *set = &job->set;
    /* The gap after a surface takes the place of the gap after its last row. A negative one needs
     * no sign, since it wraps with the address. */
    int64_t unit = job->model->soc->atom_bytes;
    int64_t row = set->read_width * (int64_t)rkre_atom_size(job, type);
    int64_t row_step = row + line_notch * unit;
    return (rkre_cube_reader){
        .port = rkre_dma_open(job, address, (uint32_t)unit),
        .row_step = row_step,
        .surface_step = (set->read_height - 1) * row_step + row + surface_notch * unit,
    };
}

static int check_combined_main(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    /* The ERDMA_DATA_SIZE of 8, 16 and 32 bits is 1, 2 and 3. */
    int64_t size = rkre_dtype_bits((rkre_dtype)set->main_precision) / 16 + 1;
    if (rkre_exec_expect(job, &set->dpu_combines, 1) < 0 ||
        rkre_exec_expect(job, &set->ew_disable, 0) < 0 ||
        rkre_exec_expect(job, &set->ew_mode, RKRE_WHOLE_CUBE) < 0)
        return -1;
    return rkre_exec_expect(job, &set->ew_size, size);
}

static int check_main_input(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    if (set->combine & RKRE_COMBINE && !rkre_rdma_combines_main(set))
        return rkre_hang(job, &set->combine, "a DPU-only task loses its main input");
    if (set->main_disable)
        return rkre_refuse(job, &set->main_disable, "a DPU-only task has no other input");
    /* What the reader widens reaches the DPU as fp32, whose own type is then that of its operands.
     */
    bool widened = set->main_widens && rkre_is_half(set->main_precision) &&
                   rkre_is_half(set->dpu_in_precision);
    if ((!widened && rkre_exec_expect(job, &set->main_precision, set->dpu_in_precision) < 0) ||
        rkre_exec_expect(job, &set->read_precision,
                         widened ? set->main_precision : set->dpu_precision) < 0)
        return -1;
    return rkre_rdma_combines_main(set) ? check_combined_main(job)
                                        : rkre_exec_expect(job, &set->combine, 0);
}

static int check_main_reader(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    if (set->dpu_from_memory)
        return check_main_input(job);
    if (set->main_disable)
        return rkre_exec_expect(job, &set->combine, 0);
    if (!rkre_exec_written(job, &set->main_disable))
        return rkre_hang(job, &set->main_disable,
                         "DPU_RDMA is started and never set up; write 0x5044 = 0x7810, or do not "
                         "start it");
    if (!(set->combine & RKRE_COMBINE))
        return rkre_hang(job, &set->main_disable, "nothing takes what the main reader fetches");
    if (set->ew_disable)
        return rkre_refuse(job, &set->ew_disable, "nothing takes what the main reader fetches");
    if (rkre_exec_expect(job, &set->combine, RKRE_COMBINE_OPERAND) < 0)
        return -1;
    return rkre_exec_expect(job, &set->ew_mode, RKRE_WHOLE_CUBE);
}

/* Each pixel is repeated along its row here, and the writer repeats the rows. */
static int check_unpooling(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    if (rkre_exec_expect(job, &set->unpool_stride_x, set->unpool_width) < 0 ||
        rkre_exec_expect(job, &set->unpool_stride_y, set->unpool_height) < 0 ||
        rkre_exec_expect(job, &set->ew_disable, 1) < 0 ||
        rkre_exec_expect(job, &set->out_width, set->read_width * set->unpool_width) < 0)
        return -1;
    return rkre_exec_expect(job, &set->out_height, set->read_height);
}

/* The reader may cut the DPU's pixels into other rows. */
static int check_sizes(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    if (rkre_exec_expect(job, &set->read_channels, set->out_channels) < 0)
        return -1;
    if (set->unpooling)
        return check_unpooling(job);
    if (set->read_width * set->read_height == set->out_width * set->out_height)
        return 0;
    if (rkre_exec_expect(job, &set->read_width, set->out_width) < 0)
        return -1;
    return rkre_exec_expect(job, &set->read_height, set->out_height);
}

static int choose_operand_type(rkre_exec *job, bool real, rkre_rdma *rdma)
{
    const rkre_settings *set = &job->set;
    const rkre_dtype types[] = {RKRE_INT4, real ? RKRE_INT4 : RKRE_INT8,
                                rkre_narrow_type(set, real), real ? RKRE_FP32 : RKRE_INT32};
    rdma->operand_type = types[set->ew_size & 3];
    if (rdma->operand_type == RKRE_INT4)
        return rkre_refuse(job, &set->ew_size, "not modelled for this precision");
    if (set->ew_mode > RKRE_ONE_PER_PIXEL)
        return rkre_refuse(job, &set->ew_mode, "not modelled");
    return 0;
}

int rkre_rdma_open(rkre_exec *job, bool real, rkre_rdma *rdma)
{
    const rkre_settings *set = &job->set;
    *rdma = (rkre_rdma){
        .job = job,
        .main_type = (rkre_dtype)set->main_precision,
        .shares_operand = set->combine == RKRE_COMBINE_OPERAND,
    };
    if (!rkre_rdma_combines_main(set) && rkre_exec_expect(job, &set->dpu_combines, 0) < 0)
        return -1;
    if (!rkre_exec_enables(job, RKRE_BLOCK_DPU_RDMA))
        return 0;
    if (rkre_exec_expect(job, &set->main_from_memory, set->dpu_from_memory) < 0 ||
        check_main_reader(job) < 0 ||
        rkre_exec_expect(job, &set->read_conv_mode, set->dpu_conv_mode) < 0 ||
        check_sizes(job) < 0 || (!set->ew_disable && choose_operand_type(job, real, rdma) < 0))
        return -1;
    rdma->main = open_cube(job, &set->main_address,
                           rdma->shares_operand ? rdma->operand_type : rdma->main_type,
                           set->main_line_gap, set->main_surface_gap);
    if (set->ew_disable)
        return 0;
    rdma->operand =
        open_cube(job, &set->ew_address, rdma->operand_type, set->ew_line_gap, set->ew_surface_gap);
    /* Working programs keep the stride and the notch in step, so which one counts is unknown. */
    if (set->ew_mode != RKRE_WHOLE_CUBE || set->combine ||
        (size_t)set->read_channels <= rkre_lanes(job, rdma->operand_type))
        return 0;
    return rkre_exec_expect(job, &set->ew_surface_stride,
                            rdma->operand.surface_step / job->model->soc->atom_bytes);
}

int rkre_rdma_check_channel_operands(rkre_exec *job, const int64_t *reads, int64_t wanted)
{
    if (wanted && !rkre_exec_enables(job, RKRE_BLOCK_DPU_RDMA))
        return rkre_hang(job, NULL,
                         "the DPU waits for operands, but enable bitmap 0x%x leaves "
                         "DPU_RDMA off",
                         job->enable);
    if (wanted & ~*reads)
        return rkre_refuse(job, reads, "the DPU takes operands that are not read");
    if (*reads & RKRE_READS_SHIFT)
        return rkre_refuse(job, reads, "per-channel shifts are not modelled");
    return wanted ? 0 : rkre_assume_equal(job, ASSUME_IDLE_READER, reads, 0);
}

/* Each block of channels holds the operands that are read, in the order of their bits. */
uint32_t rkre_rdma_channel_operand(rkre_dma *port, int64_t reads, int64_t kind, size_t channel)
{
    size_t channels = port->job->model->soc->atom_bytes / 2, block = 0, start = 0, size = 0;
    for (int64_t bit = RKRE_READS_ALU; bit <= RKRE_READS_MUL; bit *= 2) {
        size_t bytes = bit == RKRE_READS_ALU ? sizeof(int32_t) : sizeof(int16_t);
        if (bit == kind) {
            start = block;
            size = bytes;
        }
        if (reads & bit)
            block += channels * bytes;
    }
    uint32_t bits = 0;
    size_t offset = channel / channels * block + start + channel % channels * size;
    rkre_dma_read(port, (int64_t)offset, &bits, size);
    return bits;
}

/* One surface of the line's pixels, as atoms of `size` bytes that lie `pitch` apart. */
static void read_surface(const rkre_settings *set, rkre_cube_reader *cube, const rkre_line *line,
                         size_t surface, size_t size, size_t pitch, uint8_t *atoms)
{
    size_t repeat = set->unpooling ? (size_t)set->unpool_width : 1;
    size_t width = (size_t)set->read_width * repeat;
    bool gapless = cube->row_step == set->read_width * (int64_t)size;
    for (size_t done = 0, part; done < line->count; done += part) {
        size_t x = (line->first_pixel + done) % width, y = (line->first_pixel + done) / width;
        int64_t offset = (int64_t)surface * cube->surface_step + (int64_t)y * cube->row_step +
                         (int64_t)(x / repeat * size);
        part = repeat > 1 ? repeat - x % repeat : gapless ? RKRE_LINE : width - x;
        part = RKRE_MIN(part, line->count - done);
        rkre_dma_atoms(&cube->port, offset, repeat > 1 ? 0 : (int64_t)size, atoms + done * pitch,
                       pitch, size, part, false);
    }
}

/* The surfaces that hold the line's real channels; the rest is 0. With `cube` NULL, the two readers
 * take turns. */
static void read_line(rkre_rdma *rdma, rkre_cube_reader *cube, rkre_dtype type,
                      const rkre_line *line, uint8_t *elements)
{
    size_t lanes = rkre_lanes(rdma->job, type), size = rkre_atom_size(rdma->job, type);
    size_t count = rkre_ceil_div(line->real_channels, lanes), element = size / lanes;
    if (count * lanes * line->count < line->size)
        memset(elements, 0, line->size * element);
    for (size_t i = 0; i < count; i++) {
        size_t surface = line->channel / lanes + i;
        rkre_cube_reader *turn = surface % 2 ? &rdma->operand : &rdma->main;
        read_surface(&rdma->job->set, cube ? cube : turn, line, cube ? surface : surface / 2, size,
                     line->width * element, elements + i * size);
    }
}

void rkre_rdma_main(rkre_rdma *rdma, const rkre_line *line, uint8_t *elements)
{
    bool combines = rkre_rdma_combines_main(&rdma->job->set);
    read_line(rdma, combines ? NULL : &rdma->main, rdma->main_type, line, elements);
}

uint32_t rkre_rdma_pixel_operand(rkre_rdma *rdma, size_t pixel)
{
    uint32_t bits;
    rkre_dma_read(&rdma->operand.port, (int64_t)(pixel * sizeof bits), &bits, sizeof bits);
    return bits;
}

void rkre_rdma_operand(rkre_rdma *rdma, const rkre_line *line, double *values)
{
    const rkre_line_ops *lines = rdma->job->model->lines;
    uint8_t elements[RKRE_LINE_BYTES];
    if (rdma->job->set.ew_mode != RKRE_ONE_PER_CHANNEL) {
        read_line(rdma, rdma->shares_operand ? NULL : &rdma->operand, rdma->operand_type, line,
                  elements);
        lines->load(rdma->operand_type, elements, values, line->size);
        return;
    }
    size_t size = rkre_dtype_bits(rdma->operand_type) / 8;
    memset(elements, 0, RKRE_PANEL * size);
    for (size_t first = 0; first < RKRE_PANEL; first += line->width)
        rkre_dma_read(&rdma->operand.port, (int64_t)(line->channel * size), elements + first * size,
                      line->real_channels * size);
    lines->load(rdma->operand_type, elements, values, RKRE_PANEL);
}
