/* The PPU and its reader: pooling, a line of one surface at a time. */
#include "npu/model/line.h"
#include "npu/model/number.h"

enum {
    AVERAGE,
    MAXIMUM,
    MINIMUM,
    INTEGER_PAD_BITS = 19,
};

typedef struct ppu {
    const rkre_settings *set;
    rkre_dma in, out;
    rkre_dtype type;
    size_t lanes, atom; /* the channels and the bytes of a pixel */
    int64_t unit;       /* of strides */
    const rkre_line_ops *lines;
    double padding;
    double reciprocal; /* of the window's area */
    bool spoiled;
} ppu;

static int check_ppu(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    if (set->pool_precision != RKRE_INT8 && set->pool_precision != RKRE_INT16 &&
        set->pool_precision != RKRE_FP16)
        return rkre_refuse(job, &set->pool_precision, "not modelled");
    if (set->pool_method > MINIMUM)
        return rkre_refuse(job, &set->pool_method, "not modelled");
    if (set->pool_precision == RKRE_FP16 && rkre_exec_expect(job, &set->pool_excludes_pad, 0) < 0)
        return -1;
    if (!set->pool_from_memory)
        return rkre_refuse(job, &set->pool_from_memory, "the PPU's input is the DPU, which is off");
    if (rkre_exec_expect(job, &set->pool_after_reader, 0) < 0)
        return -1;
    if (rkre_exec_expect(job, &set->pool_read_width, set->pool_in_width) < 0 ||
        rkre_exec_expect(job, &set->pool_read_height, set->pool_in_height) < 0 ||
        rkre_exec_expect(job, &set->pool_read_channels, set->pool_in_channels) < 0 ||
        rkre_exec_expect(job, &set->pool_channels, set->pool_in_channels) < 0)
        return -1;
    /* These bits continue the pad value, and so repeat its sign. */
    if (set->pool_pad_high > 0 &&
        rkre_exec_expect(job, &set->pool_pad_high, (int32_t)set->pool_pad_value < 0 ? 7 : 0) < 0)
        return -1;
    if (set->pool_element_size == 0)
        return 0;
    return rkre_exec_expect(job, &set->pool_element_size,
                            rkre_dtype_bits((rkre_dtype)set->pool_precision) / 8);
}

/* Windows that reach past the padding have not been measured. */
static int check_reach(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    if ((set->pool_width - 1) * set->pool_stride_x + set->pool_kernel_width >
        set->pool_pad_left + set->pool_in_width + set->pool_pad_right)
        return rkre_refuse(job, &set->pool_width, "not modelled, as windows pass the padding");
    if ((set->pool_height - 1) * set->pool_stride_y + set->pool_kernel_height >
        set->pool_pad_top + set->pool_in_height + set->pool_pad_bottom)
        return rkre_refuse(job, &set->pool_height, "not modelled, as windows pass the padding");
    return 0;
}

/* Like fp16 with a sixth bit of exponent, so that 0x7c00 is 65536, for a window of 1. */
static double fp17(int64_t bits)
{
    int exponent = (int)(bits >> 10 & 63);
    double magnitude =
        ldexp((double)(bits & 1023) + (exponent ? 1024 : 0), RKRE_MAX(exponent, 1) - 25);
    return bits >> 16 & 1 ? -magnitude : magnitude;
}

static ppu open_ppu(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    rkre_dtype type = (rkre_dtype)set->pool_precision;
    int64_t sign = 1 << (INTEGER_PAD_BITS - 1);
    ppu self = {
        .set = set,
        .in = rkre_dma_open(job, &set->pool_read_address, job->model->soc->atom_bytes),
        .out = rkre_dma_open(job, &set->pool_address, job->model->soc->atom_bytes),
        .type = type,
        .lanes = rkre_lanes(job, type),
        .atom = rkre_atom_size(job, type),
        .unit = job->model->soc->atom_bytes,
        .lines = job->model->lines,
        .padding = (double)(((set->pool_pad_value & (2 * sign - 1)) ^ sign) - sign),
        .reciprocal = (double)(set->reciprocal_width * set->reciprocal_height) * 0x1p-32,
        .spoiled = set->pool_element_size == 0,
    };
    if (type == RKRE_FP16) {
        self.padding = rkre_operand16(set->pool_pad_value, true);
        self.reciprocal = fp17(set->reciprocal_width) * fp17(set->reciprocal_height) * 0x1p-32;
    }
    /* The vendor leaves the value 0 for a maximum, even of int8 values whose zero is -128. */
    if (set->pool_method != AVERAGE)
        self.padding = set->pool_method == MAXIMUM ? -INFINITY : INFINITY;
    if (self.spoiled)
        rkre_warn(job, &set->pool_element_size, "elements are read as 4 bits");
    self.spoiled |= job->first_spoiled == 0;
    return self;
}

/* What lies under one tap of `count` windows of a row, of which the first has it at (x, y). */
static void read_tap(ppu *self, int64_t surface, int64_t x, int64_t y, size_t count, double *values)
{
    const rkre_settings *set = self->set;
    int64_t step = set->pool_stride_x, lanes = (int64_t)self->lanes;
    int64_t first = RKRE_MIN(x < 0 ? (step - 1 - x) / step : 0, (int64_t)count);
    int64_t end = RKRE_MIN((set->pool_in_width - x + step - 1) / step, (int64_t)count);
    if (y < 0 || y >= set->pool_in_height || end < first)
        end = first;
    size_t inside = (size_t)(end - first), size = rkre_align(inside * self->lanes, RKRE_PANEL);
    uint8_t atoms[RKRE_LINE * RKRE_ATOM];
    int64_t start = surface * set->pool_surface_stride + y * set->pool_line_stride;
    memset(atoms, 0, size / self->lanes * self->atom);
    rkre_dma_atoms(&self->in, start * self->unit + (x + first * step) * (int64_t)self->atom,
                   step * (int64_t)self->atom, atoms, self->atom, self->atom, inside, false);
    self->lines->load(self->type, atoms, values + first * lanes, size);
    for (int64_t i = 0; i < first * lanes; i++)
        values[i] = self->padding;
    for (size_t i = (size_t)(end * lanes); i < rkre_align(count * self->lanes, RKRE_PANEL); i++)
        values[i] = self->padding;
}

/* 65536 over those of a window's taps along one axis that lie in the input, rounded down. */
static int64_t reciprocal_inside(int64_t start, int64_t taps, int64_t size)
{
    return 65536 / RKRE_MAX(RKRE_MIN(start + taps, size) - RKRE_MAX(start, 0), 1);
}

static void divide_without_padding(const ppu *self, int64_t left, int64_t top, size_t size,
                                   double *sums)
{
    const rkre_settings *set = self->set;
    int64_t rows = reciprocal_inside(top, set->pool_kernel_height, set->pool_in_height);
    for (size_t i = 0; i < size; i++) {
        int64_t x = left + (int64_t)(i / self->lanes) * set->pool_stride_x;
        int64_t columns = reciprocal_inside(x, set->pool_kernel_width, set->pool_in_width);
        sums[i] = rkre_round_even(sums[i] * (double)(rows * columns) * 0x1p-32);
    }
}

static void pool(ppu *self, int64_t surface, int64_t x, int64_t y, size_t count, uint8_t *atoms)
{
    static const rkre_alu alus[] = {RKRE_ALU_ADD, RKRE_ALU_MAX, RKRE_ALU_MIN};
    const rkre_settings *set = self->set;
    const rkre_line_ops *lines = self->lines;
    int64_t left = x * set->pool_stride_x - set->pool_pad_left;
    int64_t top = y * set->pool_stride_y - set->pool_pad_top;
    size_t size = rkre_align(count * self->lanes, RKRE_PANEL);
    double results[RKRE_LINE_VALUES + RKRE_PANEL], values[RKRE_LINE_VALUES + RKRE_PANEL];
    read_tap(self, surface, left, top, count, results);
    for (int64_t tap = 1; tap < set->pool_kernel_width * set->pool_kernel_height; tap++) {
        read_tap(self, surface, left + tap % set->pool_kernel_width,
                 top + tap / set->pool_kernel_width, count, values);
        lines->operate(alus[set->pool_method], (rkre_line_operands){values, false}, results, size);
    }
    if (set->pool_method == AVERAGE && set->pool_excludes_pad > 0)
        divide_without_padding(self, left, top, size, results);
    else if (set->pool_method == AVERAGE && self->type != RKRE_FP16)
        lines->convert(&(rkre_converter){.scale = self->reciprocal}, results, size);
    for (size_t i = 0; set->pool_method == AVERAGE && self->type == RKRE_FP16 && i < size; i++)
        results[i] *= self->reciprocal;
    lines->store(self->type, results, atoms, size);
}

static void pool_row(ppu *self, int64_t surface, int64_t y)
{
    const rkre_settings *set = self->set;
    int64_t atom = (int64_t)self->atom;
    int64_t start = (surface * set->pool_output_stride + y * set->pool_notch) * self->unit +
                    y * set->pool_width * atom;
    for (int64_t x = 0; x < set->pool_width; x += RKRE_LINE) {
        uint8_t atoms[RKRE_LINE * RKRE_ATOM];
        size_t count = (size_t)RKRE_MIN(RKRE_LINE, set->pool_width - x);
        pool(self, surface, x, y, count, atoms);
        if (rkre_exec_status(self->out.job) < 0)
            return;
        if (self->spoiled)
            rkre_spoil(atoms, count * self->atom, (uint64_t)(start + x));
        rkre_dma_write(&self->out, start + x * atom, atoms, count * self->atom);
    }
}

int rkre_ppu_run(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    if (check_ppu(job) < 0 || check_reach(job) < 0)
        return -1;
    ppu self = open_ppu(job);
    int64_t surfaces = (int64_t)rkre_ceil_div((uint64_t)set->pool_channels, self.lanes);
    uint64_t outputs =
        (uint64_t)(surfaces * (int64_t)self.lanes * set->pool_width * set->pool_height);
    uint64_t taps = (uint64_t)(set->pool_kernel_width * set->pool_kernel_height);
    if (rkre_exec_charge(job, outputs, taps * RKRE_WORK_PER_VALUE) < 0)
        return -1;
    for (int64_t surface = 0; surface < surfaces; surface++)
        for (int64_t y = 0; y < set->pool_height && rkre_exec_status(job) == 0; y++)
            pool_row(&self, surface, y);
    return rkre_exec_status(job);
}
