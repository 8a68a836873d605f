/* The CORE: multiplies what the CNA holds, shifts the sums, and feeds them to the DPU. */
#include "npu/model/array.h"
#include "npu/model/dpu.h"

/* Of CORE_MAC_GATING.SLCG_OP_EN, as rockchip-npu-notes measured them. */
enum {
    GATES_OF_LANES = 1 << 11 | 1 << 23,
    GATE_OF_SEQUENCER = 1 << 24,
};

typedef struct core {
    rkre_conv conv;
    rkre_array array;
    bool real;
    size_t first_spoiled; /* channel */
    rkre_window windows[RKRE_LINE];
} core;

/* Weights are [group][tap][channel]. Each tap is a run of one product. */
static void depthwise_line(const core *self, size_t channel, size_t count, double *values,
                           double *window_sums)
{
    const rkre_conv *conv = &self->conv;
    size_t lane = channel % conv->group_kernels, first = channel - lane;
    size_t stored = (size_t)conv->set->weight_bytes * 8 / conv->bits / conv->taps;
    size_t group_size = RKRE_MIN(conv->group_kernels, stored - first);
    size_t in_run = channel % RKRE_RUN;
    memset(values, 0, count * sizeof *values);
    memset(window_sums, 0, count * sizeof *window_sums);
    for (size_t t = 0; t < conv->taps; t++) {
        rkre_window tap = rkre_cna_tap(conv, t);
        double weight =
            rkre_dtype_load(conv->type, conv->weights, first * conv->taps + t * group_size + lane);
        for (size_t i = 0; i < count; i++) {
            const uint8_t *run = rkre_cna_run(conv, self->windows[i], tap, channel - in_run);
            double feature = rkre_dtype_load(conv->type, run, in_run);
            double sum = values[i] + feature * weight;
            values[i] = self->real ? (float)sum : sum;
            window_sums[i] += feature;
        }
    }
}

static void shift_sums(const core *self, size_t count, double *values)
{
    const rkre_settings *set = self->conv.set;
    if (self->real || (!set->core_shift && self->conv.type != RKRE_INT16))
        return;
    double factor = rkre_shift_factor(set->core_shift);
    for (size_t i = 0; i < count; i++)
        values[i] = rkre_saturate_int32(rkre_round(values[i] * factor, set->core_round_away));
}

static void feed(void *context, rkre_line *line)
{
    const core *self = context;
    const rkre_conv *conv = &self->conv;
    if (line->channel >= conv->kernels) {
        memset(line->values, 0, line->count * sizeof(double));
        memset(line->window_sums, 0, line->count * sizeof(double));
    } else if (conv->depthwise) {
        depthwise_line(self, line->channel, line->count, line->values, line->window_sums);
    } else {
        rkre_array_line(&self->array, line->channel, line->count, line->values);
        if (self->array.sums_windows)
            memcpy(line->window_sums, self->array.window_sums, line->count * sizeof(double));
    }
    shift_sums(self, line->count, line->values);
    line->spoiled = line->channel >= self->first_spoiled;
}

static int check_gates(rkre_exec *job, core *self)
{
    const int64_t *gates = &job->set.mac_gating;
    const rkre_field *field = job->model->fields->mac_gating;
    if (!field || field->derived)
        return 0;
    if (!(*gates & GATE_OF_SEQUENCER))
        return rkre_hang(job, gates, "the CORE stops without bit 24");
    if ((*gates & GATES_OF_LANES) == GATES_OF_LANES)
        return rkre_exec_expect(job, gates, rkre_field_get(field, field->reg->reset));
    rkre_warn(job, gates, "lanes stay constant without bits 11 and 23");
    self->first_spoiled = 0;
    return 0;
}

static int check_groups(rkre_exec *job, core *self)
{
    const rkre_settings *set = &job->set;
    const rkre_conv *conv = &self->conv;
    size_t channels = (size_t)set->core_channels, partial = channels % conv->group_kernels;
    if (conv->depthwise)
        return channels >= conv->channels
                   ? 0
                   : rkre_exec_expect(job, &set->core_channels, set->in_channels);
    if (!partial)
        return 0;
    if (set->out_precision == RKRE_INT8)
        return rkre_hang(job, &set->core_channels, "int8 output waits for a whole group of %zu",
                         conv->group_kernels);
    rkre_warn(job, &set->core_channels, "a partial group of kernels is wrong; groups hold %zu",
              conv->group_kernels);
    self->first_spoiled = RKRE_MIN(self->first_spoiled, channels - partial);
    return 0;
}

static int check_core(rkre_exec *job, core *self)
{
    const rkre_settings *set = &job->set;
    const rkre_conv *conv = &self->conv;
    self->real = rkre_is_real(conv->type);
    self->first_spoiled = SIZE_MAX;
    if (rkre_exec_expect(job, &set->core_precision, conv->type) < 0 ||
        rkre_exec_expect(job, &set->depthwise, conv->depthwise) < 0 ||
        (self->real && rkre_exec_expect(job, &set->core_shift, 0) < 0))
        return -1;
    if (!set->quantize &&
        (conv->type == RKRE_INT16 || (!self->real && set->out_precision == RKRE_INT8))) {
        rkre_warn(job, &set->quantize, "int16 input and int8 output are wrong without it");
        self->first_spoiled = 0;
    }
    return check_gates(job, self) < 0 ? -1 : check_groups(job, self);
}

int rkre_core_run(rkre_exec *job)
{
    core self;
    rkre_dpu dpu;
    const rkre_conv *conv = &self.conv;
    if (rkre_cna_plan(job, &self.conv) < 0 || check_core(job, &self) < 0 ||
        rkre_dpu_open(job, conv->type, conv->group_kernels, &dpu) < 0)
        return -1;
    if (conv->depthwise ? rkre_exec_charge(job, (uint64_t)conv->out_pixels * conv->channels,
                                           conv->taps * RKRE_WORK_PER_VALUE) < 0
                        : rkre_array_open(job, conv, dpu.adds_zero_point, &self.array) < 0)
        return -1;
    if (rkre_cna_fetch(job, &self.conv) < 0)
        return -1;

    size_t block = conv->depthwise ? RKRE_LINE : self.array.pixels;
    for (size_t first = 0; first < dpu.pixels; first += block) {
        size_t count = RKRE_MIN(block, dpu.pixels - first);
        if (conv->depthwise) {
            for (size_t i = 0; i < count; i++)
                self.windows[i] = rkre_cna_window(conv, first + i);
        } else {
            rkre_array_compute(&self.array, first, count);
        }
        if (rkre_dpu_process(&dpu, first, count, feed, &self) < 0)
            return -1;
    }
    return 0;
}
