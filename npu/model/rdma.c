#include "npu/model/rdma.h"

#include "npu/model/number.h"

enum {

    /* COMB_USE */
    MAIN_READER_HELPS = 1,
    BOTH_READ_OPERAND = 5,
    CHANNELS_PER_BLOCK = 8, /* of per-channel operands */
};

static rkre_cube_reader open_cube(rkre_exec *job, const int64_t *address, int64_t line_notch,
                                  int64_t surface_notch)
{
    const rkre_settings *set = &job->set;
    /* The gap after a surface takes the place of the gap after its last row. A negative one needs
     * no sign, since it wraps with the address. */
    int64_t row_step = set->read_width + line_notch;
    return (rkre_cube_reader){
        .port = rkre_dma_open(job, address, RKRE_ATOM),
        .width = (size_t)set->read_width,
        .row_step = row_step,
        .surface_step = (set->read_height - 1) * row_step + set->read_width + surface_notch,
    };
}

static int check_main_reader(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    if (set->dpu_from_memory) {
        if (set->combine & MAIN_READER_HELPS)
            return rkre_hang(job, &set->combine, "a DPU-only task loses its main input");
        if (set->main_disable)
            return rkre_refuse(job, &set->main_disable, "a DPU-only task has no other input");
        if (rkre_exec_expect(job, &set->main_precision, set->dpu_in_precision) < 0 ||
            rkre_exec_expect(job, &set->read_precision, set->dpu_precision) < 0)
            return -1;
        return rkre_exec_expect(job, &set->combine, 0);
    }
    if (set->main_disable)
        return rkre_exec_expect(job, &set->combine, 0);
    if (!rkre_exec_written(job, &set->main_disable))
        return rkre_hang(job, &set->main_disable,
                         "DPU_RDMA is started and never set up; write 0x5044 = 0x7810, or do not "
                         "start it");
    if (!(set->combine & MAIN_READER_HELPS))
        return rkre_hang(job, &set->main_disable, "nothing takes what the main reader fetches");
    if (set->ew_disable)
        return rkre_refuse(job, &set->ew_disable, "nothing takes what the main reader fetches");
    if (rkre_exec_expect(job, &set->combine, BOTH_READ_OPERAND) < 0)
        return -1;
    return rkre_exec_expect(job, &set->ew_mode, RKRE_WHOLE_CUBE);
}

static int choose_operand_type(rkre_exec *job, bool real, rkre_rdma *rdma)
{
    static const rkre_dtype types[2][4] = {{RKRE_INT4, RKRE_INT8, RKRE_INT16, RKRE_INT32},
                                           {RKRE_INT4, RKRE_INT4, RKRE_FP16, RKRE_FP32}};
    const rkre_settings *set = &job->set;
    rdma->operand_type = types[real][set->ew_size & 3];
    if (rdma->operand_type == RKRE_INT4)
        return rkre_refuse(job, &set->ew_size, "not modelled for this precision");
    if (set->ew_mode > RKRE_ONE_PER_PIXEL)
        return rkre_refuse(job, &set->ew_mode, "not modelled");
    return 0;
}

int rkre_rdma_open(rkre_exec *job, bool real, rkre_rdma *rdma)
{
    const rkre_settings *set = &job->set;
    rdma->job = job;
    rdma->shares_operand = false;
    if (!rkre_exec_enables(job, RKRE_BLOCK_DPU_RDMA))
        return 0;
    if (rkre_exec_expect(job, &set->main_from_memory, set->dpu_from_memory) < 0 ||
        check_main_reader(job) < 0 ||
        rkre_exec_expect(job, &set->read_conv_mode, set->dpu_conv_mode) < 0 ||
        rkre_exec_expect(job, &set->read_width, set->out_width) < 0 ||
        rkre_exec_expect(job, &set->read_height, set->out_height) < 0 ||
        rkre_exec_expect(job, &set->read_channels, set->out_channels) < 0)
        return -1;
    rdma->main = open_cube(job, &set->main_address, set->main_line_gap, set->main_surface_gap);
    rdma->operand = open_cube(job, &set->ew_address, set->ew_line_gap, set->ew_surface_gap);
    rdma->main_cache.surface = rdma->operand_cache.surface = SIZE_MAX;
    rdma->main_type = (rkre_dtype)set->main_precision;
    rdma->shares_operand = set->combine == BOTH_READ_OPERAND;
    if (set->ew_disable)
        return 0;
    if (choose_operand_type(job, real, rdma) < 0)
        return -1;
    /* Working programs keep the stride and the notch in step, so which one counts is unknown. */
    if (set->ew_mode != RKRE_WHOLE_CUBE || rdma->shares_operand ||
        (size_t)set->read_channels <= rkre_lanes(rdma->operand_type))
        return 0;
    return rkre_exec_expect(job, &set->ew_surface_stride, rdma->operand.surface_step);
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
    size_t block = 0, start = 0, size = 0;
    for (int64_t bit = RKRE_READS_ALU; bit <= RKRE_READS_MUL; bit *= 2) {
        size_t bytes = bit == RKRE_READS_ALU ? sizeof(int32_t) : sizeof(int16_t);
        if (bit == kind) {
            start = block;
            size = bytes;
        }
        if (reads & bit)
            block += CHANNELS_PER_BLOCK * bytes;
    }
    uint32_t bits = 0;
    size_t offset =
        channel / CHANNELS_PER_BLOCK * block + start + channel % CHANNELS_PER_BLOCK * size;
    rkre_dma_read(port, (int64_t)offset, &bits, size);
    return bits;
}

static void read_atoms(rkre_cube_reader *cube, size_t surface, size_t first_pixel, size_t count,
                       uint8_t *atoms)
{
    size_t x = first_pixel % cube->width;
    int64_t row = (int64_t)surface * cube->surface_step +
                  (int64_t)(first_pixel / cube->width) * cube->row_step;
    for (size_t i = 0; i < count; i++) {
        rkre_dma_read(&cube->port, (row + (int64_t)x) * RKRE_ATOM, atoms + i * RKRE_ATOM,
                      RKRE_ATOM);
        if (++x == cube->width) {
            x = 0;
            row += cube->row_step;
        }
    }
}

/* True when the cache must be filled for this surface and these pixels. */
static bool misses(rkre_atom_cache *cache, size_t surface, size_t first_pixel)
{
    if (cache->surface == surface && cache->first_pixel == first_pixel)
        return false;
    cache->surface = surface;
    cache->first_pixel = first_pixel;
    return true;
}

void rkre_rdma_main(rkre_rdma *rdma, size_t channel, size_t first_pixel, size_t count,
                    double *values)
{
    size_t lanes = rkre_lanes(rdma->main_type), surface = channel / lanes;
    if (misses(&rdma->main_cache, surface, first_pixel))
        read_atoms(&rdma->main, surface, first_pixel, count, rdma->main_cache.atoms);
    rkre_lane_load(rdma->main_type, rdma->main_cache.atoms, channel % lanes, count, values);
}

uint32_t rkre_rdma_pixel_operand(rkre_rdma *rdma, size_t pixel)
{
    uint32_t bits;
    rkre_dma_read(&rdma->operand.port, (int64_t)(pixel * sizeof bits), &bits, sizeof bits);
    return bits;
}

static double read_element(rkre_rdma *rdma, size_t index)
{
    uint8_t bytes[sizeof(uint32_t)];
    size_t size = rkre_dtype_bits(rdma->operand_type) / 8;
    rkre_dma_read(&rdma->operand.port, (int64_t)(index * size), bytes, size);
    return rkre_dtype_load(rdma->operand_type, bytes, 0);
}

void rkre_rdma_operand(rkre_rdma *rdma, size_t channel, size_t first_pixel, size_t count,
                       double *values)
{
    if (rdma->job->set.ew_mode == RKRE_ONE_PER_CHANNEL) {
        double operand = read_element(rdma, channel);
        for (size_t i = 0; i < count; i++)
            values[i] = operand;
        return;
    }
    size_t lanes = rkre_lanes(rdma->operand_type), surface = channel / lanes;
    uint8_t *atoms = rdma->operand_cache.atoms;
    if (misses(&rdma->operand_cache, surface, first_pixel)) {
        if (rdma->shares_operand)
            read_atoms(surface % 2 ? &rdma->operand : &rdma->main, surface / 2, first_pixel, count,
                       atoms);
        else
            read_atoms(&rdma->operand, surface, first_pixel, count, atoms);
    }
    rkre_lane_load(rdma->operand_type, atoms, channel % lanes, count, values);
}
