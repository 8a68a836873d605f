/* The CORE: multiplies what the CNA holds, shifts the sums, and feeds them to the DPU. */
#include "npu/model/array.h"
#include "npu/model/chips/chip.h"
#include "npu/model/dpu.h"

/* Of CORE_MAC_GATING.SLCG_OP_EN, as rockchip-npu-notes measured them. */
enum {
    GATES_OF_LANES = 1 << 11 | 1 << 23,
    GATE_OF_SEQUENCER = 1 << 24,
};

typedef struct core {
    rkre_conv conv;
    rkre_dpu dpu;
    rkre_array array;
    bool real;
    size_t first_spoiled; /* channel */
} core;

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
    if (!partial || rkre_soc_has(job->model->soc, RKRE_TRAIT_SHORT_GROUPS))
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

/* Takes a panel of the span that the array holds through the DPU, a line at a time. */
static int feed(core *self, size_t channel)
{
    const rkre_settings *set = self->conv.set;
    rkre_array *array = &self->array;
    rkre_line *line = &self->dpu.line;
    bool shifts = !self->real && (set->core_shift || self->conv.type == RKRE_INT16);
    rkre_converter shift = {.scale = rkre_shift_factor(set->core_shift),
                            .ties_away = set->core_round_away};
    for (size_t done = 0; done < array->count; done += RKRE_LINE) {
        rkre_dpu_start_line(&self->dpu, channel, array->first_pixel + done,
                            RKRE_MIN(RKRE_LINE, array->count - done));
        line->first_spoiled = RKRE_MIN(line->first_spoiled, self->first_spoiled);
        if (line->real_channels)
            rkre_array_line(array, line);
        /* The shift takes in the zero-point term: Mesa's MobileNet depends on that on a board. */
        if (line->real_channels && self->dpu.adds_zero_point)
            array->lines->add_terms(line->window_sums, self->dpu.bs.zero_points, line->values,
                                    line->size);
        if (line->real_channels && shifts)
            array->lines->convert(&shift, line->values, line->size);
        if (rkre_dpu_finish_line(&self->dpu) < 0)
            return -1;
    }
    return 0;
}

int rkre_core_run(rkre_exec *job)
{
    core self;
    const rkre_chip *chip = job->model->chip;
    const rkre_conv *conv = &self.conv;
    if (rkre_cna_plan(job, &self.conv) < 0 || check_core(job, &self) < 0 ||
        rkre_dpu_open(job, conv->type, conv->group_kernels, &self.dpu) < 0 ||
        rkre_array_charge(job, conv) < 0 ||
        (chip->fetch ? chip->fetch : rkre_cna_fetch)(job, &self.conv) < 0 ||
        rkre_array_open(job, conv, self.dpu.adds_zero_point, &self.array) < 0)
        return -1;
    for (size_t first = 0; first < conv->out_pixels; first += self.array.count) {
        rkre_array_seek(&self.array, first);
        for (size_t channel = 0; channel < self.dpu.channels; channel += RKRE_PANEL)
            if (feed(&self, channel) < 0)
                return -1;
    }
    return 0;
}
