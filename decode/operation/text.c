/* An operation in words. */
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "decode/description.h"
#include "decode/operation/stages.h"

const char *rkre_operand_name(rkre_operand_role role)
{
    static const char *const names[RKRE_OPERAND_COUNT] = {
        "input", "weights", "bs", "bn", "ew", "output",
    };
    return names[role];
}

typedef struct describer {
    const rkre_step *step;
    const rkre_operation *op;
    const rkre_fields *f;
    const rkre_operand *input, *output;
    rkre_text *text;
    bool sizes;
    const char *effects[32];
    size_t effect_count;
    bool computes; /* more than another number format needs */
} describer;

static bool is_set(const describer *d, const rkre_field *field)
{
    return rkre_step_value(d->step, field, 0) != 0;
}

static void add_effect(describer *d, const char *effect, bool computes)
{
    d->computes |= computes;
    for (size_t i = 0; i < d->effect_count; i++)
        if (strcmp(d->effects[i], effect) == 0)
            return;
    d->effects[d->effect_count++] = effect;
}

static bool varies(const rkre_dpu_op *term)
{
    return term->source && !term->uniform;
}

/* Takes in the arithmetic that scales the LUT's input, or requantizes a convolution's sums. */
static bool is_implied(const describer *d, const rkre_dpu_stages *stages, const rkre_dpu_op *term)
{
    bool convolves = d->step->enable & rkre_block_enable(RKRE_BLOCK_CORE);
    bool scales = term->kind == RKRE_DPU_OP_MULTIPLY || term->kind == RKRE_DPU_OP_SHIFT;
    if (term->kind == RKRE_DPU_OP_ZERO_POINT ||
        (convolves && !stages->real && scales && term->stage != RKRE_STAGE_EW))
        return true;
    for (size_t i = 0; i < stages->terms.count; i++)
        if (stages->terms.items[i].kind == RKRE_DPU_OP_LUT && term->stage >= RKRE_STAGE_BN)
            return !varies(term) && (scales || term->stage != RKRE_STAGE_EW) &&
                   term->kind != RKRE_DPU_OP_RELU && term->kind != RKRE_DPU_OP_CLIP;
    return false;
}

static const char *channel_effect(const describer *d, const rkre_dpu_op *term)
{
    bool convolves = d->step->enable & rkre_block_enable(RKRE_BLOCK_CORE);
    if (term->kind == RKRE_DPU_OP_MULTIPLY)
        return varies(term) ? "multiply per channel" : "multiply by a constant";
    if (convolves)
        return "bias";
    if (term->kind == RKRE_DPU_OP_SUBTRACT)
        return varies(term) ? "subtract per channel" : "subtract a constant";
    return varies(term) ? "add per channel" : "add a constant";
}

static void add_term(describer *d, const rkre_dpu_stages *stages, const rkre_dpu_op *term)
{
    static const char *const names[] = {
        "maximum", "minimum", "add",   "divide",  "subtract",
        "abs",     "negate",  "floor", "ceiling", "an unknown operation",
        "multiply"};
    bool linear = term->kind == RKRE_DPU_OP_ADD || term->kind == RKRE_DPU_OP_SUBTRACT ||
                  term->kind == RKRE_DPU_OP_MULTIPLY;
    bool converts = term->stage == RKRE_STAGE_OUTPUT || term->kind == RKRE_DPU_OP_SHIFT ||
                    (linear && !stages->real && !varies(term) && term->stage != RKRE_STAGE_EW);
    /* BS takes the input's zero point off, and the converter adds the output's. */
    if (d->op->kind == RKRE_OP_ELEMENTWISE && term->stage == RKRE_STAGE_BN &&
        term->kind == RKRE_DPU_OP_ADD)
        converts = false;
    if (term->kind == RKRE_DPU_OP_MULTIPLY && !term->source && term->value == 0) {
        d->effect_count = 0;
        add_effect(d, "fill with a constant", true);
    } else if (converts) {
        if (d->op->kind == RKRE_OP_ELEMENTWISE && !d->computes)
            add_effect(d, "requantize", false);
    } else if (term->kind == RKRE_DPU_OP_LUT) {
        add_effect(d, "LUT", true);
    } else if (term->kind == RKRE_DPU_OP_PRELU) {
        add_effect(d, varies(term) ? "PReLU" : "LeakyReLU", true);
    } else if (term->kind == RKRE_DPU_OP_RELU) {
        add_effect(d, "ReLU", true);
    } else if (term->kind == RKRE_DPU_OP_CLIP) {
        add_effect(d, stages->real && term->value == 6 ? "clip (ReLU6)" : "clip", true);
    } else {
        bool by_channel = linear && (term->stage != RKRE_STAGE_EW || !varies(term));
        add_effect(d, by_channel ? channel_effect(d, term) : names[term->kind], true);
    }
}

static void find_effects(describer *d)
{
    rkre_dpu_stages stages;
    if (!(d->step->enable & rkre_block_enable(RKRE_BLOCK_DPU)))
        return;
    rkre_dpu_stages_read(d->step, &stages);
    for (size_t i = 0; i < stages.terms.count; i++)
        if (!is_implied(d, &stages, &stages.terms.items[i]))
            add_term(d, &stages, &stages.terms.items[i]);
    /* Where a stage is not known, neither is it known that the task only copies. */
    d->computes |= !stages.complete;
}

/* Tables hold no negative entries if the converter takes half of their range off again. */
static void add_curve(const describer *d, bool in_use)
{
    const char *curve = rkre_tables_curve(d->step->tables);
    int64_t offset = (int32_t)rkre_step_value(d->step, d->f->out_offset, 0);
    int64_t middle = d->step->tables->entries[1][0];
    if (in_use && strcmp(curve, "sigmoid") == 0 && is_set(d, d->f->out_offset_first) &&
        llabs(middle + offset) < middle / 16)
        curve = "tanh";
    if (*curve)
        rkre_text_printf(d->text, " (%s)", curve);
}

static void add_effects(const describer *d)
{
    for (size_t i = 0; i < d->effect_count; i++) {
        if (d->computes && strcmp(d->effects[i], "requantize") == 0)
            continue;
        rkre_text_puts(d->text, ", ");
        rkre_text_puts(d->text, d->effects[i]);
        if (strcmp(d->effects[i], "LUT") == 0)
            add_curve(d, true);
    }
}

static void add_cube(const describer *d, const char *before, const rkre_operand *cube,
                     uint32_t channels)
{
    if (d->sizes)
        rkre_text_printf(d->text, "%s%ux%ux%u", before, cube->height, cube->width, channels);
}

/* Nothing if both are 1. */
static void add_pair(const describer *d, const char *name, const uint32_t pair[2])
{
    if (pair[0] != pair[1])
        rkre_text_printf(d->text, ", %s %ux%u", name, pair[0], pair[1]);
    else if (pair[0] != 1)
        rkre_text_printf(d->text, ", %s %u", name, pair[0]);
}

static void add_windowed(const describer *d, const char *name)
{
    const rkre_window_shape *w = &d->op->window;
    const uint32_t *pad = w->pad;
    rkre_text_printf(d->text, "%s%s", w->transposed ? "transposed " : "", name);
    if (w->kernel[0])
        rkre_text_printf(d->text, " %ux%u", w->kernel[0], w->kernel[1]);
    add_cube(d, ", ", d->input, d->op->real_k);
    add_cube(d, " to ", d->output, d->op->real_n);
    add_pair(d, "stride", w->stride);
    rkre_text_puts(d->text, w->stride[0] && w->stride[1] ? "" : " (broadcast)");
    add_pair(d, "dilation", w->dilation);
    if (!d->sizes || !(pad[0] | pad[1] | pad[2] | pad[3]))
        return;
    rkre_text_printf(d->text, ", pad %u", pad[0]);
    if (pad[1] != pad[0] || pad[2] != pad[0] || pad[3] != pad[0])
        rkre_text_printf(d->text, ",%u,%u,%u", pad[1], pad[2], pad[3]);
}

static const char *pooling_name(const describer *d)
{
    static const char *const names[] = {"average pooling", "max pooling", "min pooling", "pooling"};
    return names[RKRE_MIN((uint64_t)rkre_step_value(d->step, d->f->pool_method, 3), 3)];
}

/* The RK3566/8 sends some results through the PPU unchanged. */
static void add_later_pooling(const describer *d)
{
    int64_t height = rkre_step_value(d->step, d->f->pool_kernel_height, 1);
    int64_t width = rkre_step_value(d->step, d->f->pool_kernel_width, 1);
    if (d->op->kind != RKRE_OP_POOLING && d->step->enable & rkre_block_enable(RKRE_BLOCK_PPU) &&
        (height != 1 || width != 1))
        rkre_text_printf(d->text, ", then %s %ux%u", pooling_name(d), (unsigned)height,
                         (unsigned)width);
}

static const char *elementwise_name(const describer *d)
{
    if (is_set(d, d->f->transpose) || is_set(d, d->f->transpose_original))
        return "transpose";
    if (is_set(d, d->f->minmax))
        return "min/max reduction";
    if (is_set(d, d->f->regroup))
        return "regrouping copy";
    return d->computes ? "elementwise" : "copy";
}

/* Not every chip's dictionary names the unpooling, which still shows in the widths. */
static bool upsamples(const describer *d)
{
    int64_t width = rkre_step_value(d->step, d->f->read_width, 0);
    return is_set(d, d->f->unpooling) ||
           (d->input->used && !d->computes && strcmp(elementwise_name(d), "copy") == 0 &&
            !is_set(d, d->f->dpu_nonalign) && width > 0 && d->output->width > width &&
            d->output->width % width == 0);
}

/* The vendor reads an atom of any type as 16-bit elements here, so the output tells the type. */
static void add_resize(const describer *d)
{
    rkre_operand source = {.height = (uint32_t)rkre_step_value(d->step, d->f->read_height, 0),
                           .width = (uint32_t)rkre_step_value(d->step, d->f->read_width, 0)};
    rkre_text_printf(d->text, "%s resize (upsampling by unpooling)",
                     rkre_dtype_name(d->output->dtype));
    if (source.width)
        rkre_text_printf(d->text, " %ux", d->output->width / source.width);
    add_cube(d, ", from ", &source, d->op->real_n);
}

static void add_operation(const describer *d)
{
    const rkre_operation *op = d->op;
    rkre_dtype type = d->input->used ? d->input->dtype : d->output->dtype;
    if (op->kind == RKRE_OP_ELEMENTWISE && upsamples(d)) {
        add_resize(d);
        return;
    }
    rkre_text_printf(d->text, "%s ", rkre_dtype_name(type));
    if (op->kind == RKRE_OP_GEMM && d->sizes) {
        rkre_text_printf(d->text, "GEMM %ux%ux%u, %s", op->m, op->real_k, op->real_n, op->layout);
    } else if (op->kind == RKRE_OP_POOLING) {
        add_windowed(d, pooling_name(d));
    } else if (op->kind != RKRE_OP_ELEMENTWISE) {
        add_windowed(d, op->kind == RKRE_OP_DEPTHWISE ? "depthwise convolution" : "convolution");
    } else {
        rkre_text_puts(d->text, elementwise_name(d));
        add_cube(d, " ", d->output->used ? d->output : d->input, op->real_n);
        if (d->output->used && d->output->dtype != type)
            rkre_text_printf(d->text, " to %s", rkre_dtype_name(d->output->dtype));
    }
}

static void describe(const rkre_step *step, bool sizes, rkre_text *text)
{
    const rkre_operation *op = &step->op;
    describer d = {step,
                   op,
                   rkre_dict_bindings(step->dict),
                   &op->operands[RKRE_OPERAND_INPUT],
                   &op->operands[RKRE_OPERAND_OUTPUT],
                   text,
                   .sizes = sizes};
    if (op->kind == RKRE_OP_UNKNOWN) {
        rkre_text_puts(text, "unknown operation");
    } else if (op->kind == RKRE_OP_LUT_LOAD) {
        rkre_text_puts(text, "LUT load");
        /* The RK3566/8 loads each table with a task of its own, and LO last. */
        if (step->tables->table)
            add_curve(&d, false);
    } else {
        find_effects(&d);
        add_operation(&d);
        add_effects(&d);
        if (op->kind != RKRE_OP_ELEMENTWISE && is_set(&d, d.f->minmax))
            rkre_text_puts(text, ", then a min/max reduction");
        add_later_pooling(&d);
    }
}

void rkre_step_summary(const rkre_step *step, rkre_text *text)
{
    describe(step, true, text);
}

void rkre_step_gist(const rkre_step *step, rkre_text *text)
{
    describe(step, false, text);
}
