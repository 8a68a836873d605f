/* A DPU-only task: DPU_RDMA streams a cube through the DPU, surface by surface. */
#include "npu/model/dpu.h"

enum {
    /* rockchip-npu-notes found about 54 wrong values at the end of a row this wide. */
    UNSAFE_WIDTH = 8191,
    UNSAFE_TAIL = 7,
};

/* The vendor moves fp16 values in and out of its square root under the code of int16, and unpools
 * every type under that code. */
static void restate_types(rkre_exec *job)
{
    rkre_settings *set = &job->set;
    rkre_dtype type = (rkre_dtype)set->dpu_precision;
    bool as_int16 = set->dpu_in_precision == RKRE_INT16 && set->main_precision == RKRE_INT16;
    if (as_int16 && set->unpooling)
        set->read_channels = set->read_channels * 16 / rkre_dtype_bits(type);
    if (as_int16 && (set->unpooling || (type == RKRE_FP16 && set->main_widens)))
        set->dpu_in_precision = set->main_precision = type;
    if (set->dpu_precision == RKRE_FP16 && set->out_precision == RKRE_INT16 && set->to_fp16)
        set->out_precision = RKRE_FP16;
}

static void spoil_row_ends(const rkre_dpu *dpu, uint8_t *elements)
{
    const rkre_line *line = &dpu->line;
    size_t width = (size_t)dpu->job->set.out_width, size = line->width * dpu->wdma.element;
    for (size_t i = 0; width >= UNSAFE_WIDTH && i < line->count; i++)
        if ((line->first_pixel + i) % width >= width - UNSAFE_TAIL)
            rkre_spoil(elements + i * size, size, (line->first_pixel + i) << 16 ^ line->channel);
}

static int pass_line(rkre_dpu *dpu, size_t channel, size_t first_pixel, uint8_t *elements)
{
    rkre_line *line = &dpu->line;
    rkre_dpu_start_line(dpu, channel, first_pixel, RKRE_MIN(RKRE_LINE, dpu->pixels - first_pixel));
    rkre_rdma_main(&dpu->rdma, line, elements);
    if (line->real_channels && !rkre_dpu_is_idle(dpu)) {
        dpu->job->model->lines->load(dpu->rdma.main_type, elements, line->values, line->size);
        rkre_dpu_compute(dpu, elements);
    }
    rkre_dpu_cover(dpu, elements);
    spoil_row_ends(dpu, elements);
    return rkre_exec_status(dpu->job);
}

static int stream(rkre_dpu *dpu)
{
    uint8_t elements[RKRE_LINE_BYTES];
    for (size_t channel = 0; channel < dpu->channels; channel += dpu->line.width) {
        for (size_t first = 0; first < dpu->pixels; first += RKRE_LINE) {
            if (pass_line(dpu, channel, first, elements) < 0)
                return -1;
            rkre_wdma_write(&dpu->wdma, &dpu->line, elements);
        }
    }
    return rkre_exec_status(dpu->job);
}

/* Each pixel gives one element, the greatest of its channels. */
static int reduce(rkre_dpu *dpu)
{
    const rkre_line_ops *lines = dpu->job->model->lines;
    rkre_dtype type = (rkre_dtype)dpu->job->set.out_precision;
    rkre_line *line = &dpu->line;
    uint8_t elements[RKRE_LINE_BYTES];
    double lanes[RKRE_LINE_VALUES], greatest[RKRE_LINE];
    for (size_t first = 0; first < dpu->pixels; first += RKRE_LINE) {
        for (size_t i = 0; i < RKRE_LINE_VALUES; i++)
            lanes[i] = greatest[i % RKRE_LINE] = -INFINITY;
        for (size_t channel = 0; channel < dpu->channels; channel += line->width) {
            if (pass_line(dpu, channel, first, elements) < 0)
                return -1;
            lines->load(type, elements, line->values, line->size);
            lines->operate(RKRE_ALU_MAX, (rkre_line_operands){line->values, false}, lanes,
                           line->size);
        }
        for (size_t i = 0; i < line->count * line->width; i++)
            greatest[i / line->width] = RKRE_MAX(greatest[i / line->width], lanes[i]);
        lines->store(type, greatest, elements, RKRE_LINE);
        rkre_wdma_pack(&dpu->wdma, elements, dpu->wdma.element, line->count);
    }
    return rkre_exec_status(dpu->job);
}

typedef struct packer {
    rkre_dma port;
    size_t at, end;       /* bytes of the output */
    size_t piece, filled; /* bytes of a piece */
} packer;

static void pack(packer *self, uint8_t *bytes, size_t size)
{
    for (size_t part; size && self->at < self->end; size -= part, bytes += part) {
        part = RKRE_MIN(RKRE_MIN(size, self->piece - self->filled), self->end - self->at);
        rkre_dma_write(&self->port, (int64_t)self->at, bytes, part);
        self->at += part;
        self->filled = (self->filled + part) % self->piece;
        size_t gap = rkre_align(self->at, RKRE_ATOM) - self->at;
        rkre_dma_write(&self->port, (int64_t)self->at, (uint8_t[RKRE_ATOM]){0}, gap);
        self->at += self->filled ? 0 : gap;
    }
}

/* With NONALIGN on a chip that has PIECE_BYTES, the surfaces make one run of bytes, which is cut
 * into pieces that each start on an atom. */
static int cut_into_pieces(rkre_exec *job)
{
    rkre_settings *set = &job->set;
    rkre_dtype type = (rkre_dtype)set->dpu_in_precision;
    packer out = {rkre_dma_open(job, &set->output_address, RKRE_ATOM),
                  .end = (size_t)set->surface_length * RKRE_ATOM,
                  .piece = (size_t)set->piece_bytes};
    rkre_dpu dpu;
    set->dpu_nonalign = set->surface_length = set->transpose_16_bits = 0;
    set->write_width = set->out_width;
    set->write_height = set->out_height;
    set->write_channels = set->out_channels_real = set->out_channels;
    if (rkre_dpu_open(job, type, rkre_lanes(job, type), &dpu) < 0)
        return -1;
    if (!out.piece || !rkre_dpu_is_idle(&dpu))
        return rkre_refuse(job, &set->dpu_nonalign, "modelled only for a copy into pieces");
    uint8_t atoms[RKRE_LINE_BYTES];
    for (size_t channel = 0; channel < dpu.channels; channel += dpu.line.width) {
        for (size_t first = 0; first < dpu.pixels && rkre_exec_status(job) == 0;
             first += RKRE_LINE) {
            size_t count = RKRE_MIN(RKRE_LINE, dpu.pixels - first), size = count * RKRE_ATOM;
            rkre_dpu_start_line(&dpu, channel, first, count);
            rkre_rdma_main(&dpu.rdma, &dpu.line, atoms);
            if (first + count == dpu.pixels && set->last_atom_bytes)
                size -= RKRE_ATOM - (size_t)set->last_atom_bytes;
            pack(&out, atoms, size);
        }
    }
    return rkre_exec_status(job);
}

int rkre_dpu_run_alone(rkre_exec *job)
{
    rkre_settings *set = &job->set;
    rkre_dpu dpu;
    if (set->dpu_nonalign && !set->minmax && rkre_exec_has(job, &set->piece_bytes))
        return cut_into_pieces(job);
    restate_types(job);
    rkre_dtype type = (rkre_dtype)set->dpu_in_precision;
    size_t group = rkre_lanes(job, type) * (rkre_rdma_combines_main(set) ? 2 : 1);
    if (set->minmax && set->minmax != RKRE_GREATEST_VALUE)
        return rkre_refuse(job, &set->minmax, "only 7, the greatest value, is modelled");
    if (rkre_dpu_open(job, type, group, &dpu) < 0)
        return -1;
    if (set->out_width >= UNSAFE_WIDTH)
        rkre_warn(job, &set->out_width, "the end of so wide a row is wrong");
    return set->minmax ? reduce(&dpu) : stream(&dpu);
}
