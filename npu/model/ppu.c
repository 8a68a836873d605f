/* The PPU and its reader: pooling, an atom of channels at a time. */
#include "npu/model/exec.h"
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
    unsigned lanes;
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
    if (!set->pool_from_memory)
        return rkre_refuse(job, &set->pool_from_memory, "input from the DPU is not modelled");
    if (rkre_exec_expect(job, &set->pool_read_width, set->pool_in_width) < 0 ||
        rkre_exec_expect(job, &set->pool_read_height, set->pool_in_height) < 0 ||
        rkre_exec_expect(job, &set->pool_read_channels, set->pool_in_channels) < 0 ||
        rkre_exec_expect(job, &set->pool_channels, set->pool_in_channels) < 0)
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

static ppu open_ppu(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    rkre_dtype type = (rkre_dtype)set->pool_precision;
    int64_t sign = 1 << (INTEGER_PAD_BITS - 1);
    ppu self = {
        .set = set,
        .in = rkre_dma_open(job, &set->pool_read_address, RKRE_ATOM),
        .out = rkre_dma_open(job, &set->pool_address, RKRE_ATOM),
        .type = type,
        .lanes = (unsigned)rkre_lanes(type),
        .padding = (double)(((set->pool_pad_value & (2 * sign - 1)) ^ sign) - sign),
        .reciprocal = (double)(set->reciprocal_width * set->reciprocal_height) * 0x1p-32,
        .spoiled = set->pool_element_size == 0,
    };
    if (type == RKRE_FP16) {
        self.padding = rkre_operand16(set->pool_pad_value, true);
        self.reciprocal = rkre_operand16(set->reciprocal_width, true) *
                          rkre_operand16(set->reciprocal_height, true) * 0x1p-32;
    }
    if (self.spoiled)
        rkre_warn(job, &set->pool_element_size, "elements are read as 4 bits");
    return self;
}

static void read_pixel(ppu *self, int64_t surface, int64_t x, int64_t y, double *values)
{
    const rkre_settings *set = self->set;
    uint8_t atom[RKRE_ATOM];
    bool inside = x >= 0 && y >= 0 && x < set->pool_in_width && y < set->pool_in_height;
    if (inside) {
        int64_t offset = surface * set->pool_surface_stride + y * set->pool_line_stride + x;
        rkre_dma_read(&self->in, offset * RKRE_ATOM, atom, RKRE_ATOM);
    }
    for (unsigned lane = 0; lane < self->lanes; lane++)
        values[lane] = inside ? rkre_dtype_load(self->type, atom, lane) : self->padding;
}

static double combine(int64_t method, double so_far, double value)
{
    if (method == AVERAGE)
        return so_far + value;
    return (method == MAXIMUM ? value > so_far : value < so_far) ? value : so_far;
}

static void pool(ppu *self, int64_t surface, int64_t x, int64_t y, uint8_t *atom)
{
    const rkre_settings *set = self->set;
    int64_t left = x * set->pool_stride_x - set->pool_pad_left;
    int64_t top = y * set->pool_stride_y - set->pool_pad_top;
    double results[RKRE_ATOM] = {0}, values[RKRE_ATOM] = {0};
    read_pixel(self, surface, left, top, results);
    for (int64_t tap = 1; tap < set->pool_kernel_width * set->pool_kernel_height; tap++) {
        read_pixel(self, surface, left + tap % set->pool_kernel_width,
                   top + tap / set->pool_kernel_width, values);
        for (unsigned lane = 0; lane < self->lanes; lane++)
            results[lane] = combine(set->pool_method, results[lane], values[lane]);
    }
    for (unsigned lane = 0; lane < self->lanes; lane++) {
        double result = results[lane] * (set->pool_method == AVERAGE ? self->reciprocal : 1);
        if (self->type != RKRE_FP16)
            result = rkre_round_even(result);
        rkre_lane_store(self->type, atom, lane, 1, &result);
    }
}

static void pool_row(ppu *self, int64_t surface, int64_t y)
{
    const rkre_settings *set = self->set;
    int64_t start = surface * set->pool_output_stride + y * (set->pool_width + set->pool_notch);
    for (int64_t x = 0; x < set->pool_width; x++) {
        uint8_t atom[RKRE_ATOM];
        pool(self, surface, x, y, atom);
        if (rkre_exec_status(self->out.job) < 0)
            return;
        if (self->spoiled)
            rkre_spoil(atom, sizeof atom, (uint64_t)(start + x));
        rkre_dma_write(&self->out, (start + x) * RKRE_ATOM, atom, RKRE_ATOM);
    }
}

int rkre_ppu_run(rkre_exec *job)
{
    const rkre_settings *set = &job->set;
    if (check_ppu(job) < 0 || check_reach(job) < 0)
        return -1;
    ppu self = open_ppu(job);
    int64_t surfaces = (int64_t)rkre_ceil_div((uint64_t)set->pool_channels, self.lanes);
    uint64_t outputs = (uint64_t)(surfaces * self.lanes * set->pool_width * set->pool_height);
    uint64_t taps = (uint64_t)(set->pool_kernel_width * set->pool_kernel_height);
    if (rkre_exec_charge(job, outputs, taps * RKRE_WORK_PER_VALUE) < 0)
        return -1;
    for (int64_t surface = 0; surface < surfaces; surface++)
        for (int64_t y = 0; y < set->pool_height && rkre_exec_status(job) == 0; y++)
            pool_row(&self, surface, y);
    return rkre_exec_status(job);
}
