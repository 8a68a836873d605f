/* The address equations. All strides of an operand are kept in bytes. */
#include "dump/operation.h"

#include <stdlib.h>

#include "core/util.h"

/* How rkre_operand_element places an element. */
enum {
    LAYOUT_CUBE,      /* surfaces, in groups of `group` channels */
    LAYOUT_FOUR_ROWS, /* the same, but the line stride steps over four rows that lie end to end */
    LAYOUT_PIXELS,    /* an image: each pixel's channels together, rows a line stride apart */
    LAYOUT_KERNELS,
    LAYOUT_DEPTHWISE_KERNELS,
    LAYOUT_PER_CHANNEL, /* `group` channels every `group_stride` bytes */
};

enum {
    OUTPUT_ATOM = 16, /* bytes, also on the RK3566/8, whose input atom is 8 */
    OUTPUT_TO_MEMORY = 2,
    COMBINE_MAIN = 1, /* the main reader feeds the EW stage */
    EW_PER_CHANNEL = 0,
    EW_PER_PIXEL = 1,
    FIRST_IMAGE_CODE = 8, /* ARGB_IN of an image with one channel */
};

struct rkre_describer {
    const rkre_soc *soc;
    rkre_fields fields;
};

/* One task being described. */
typedef struct view {
    const rkre_soc *soc;
    const rkre_fields *f;
    const rkre_step *step;
    rkre_operation *op;
} view;

rkre_describer *rkre_describer_create(const rkre_dict *dict, rkre_error *err)
{
    rkre_describer *describer = malloc(sizeof *describer);
    if (!describer) {
        (void)rkre_fail_memory(err);
        return NULL;
    }
    describer->soc = rkre_dict_soc(dict);
    rkre_fields_find(&describer->fields, dict);
    return describer;
}

void rkre_describer_destroy(rkre_describer *describer)
{
    free(describer);
}

const rkre_fields *rkre_describer_fields(const rkre_describer *describer)
{
    return &describer->fields;
}

static uint32_t bits(const view *v, const rkre_field *field)
{
    return rkre_regfile_bits(v->step->regs, field);
}

/* Sizes are capped so that no product of a size and a stride can overflow, whatever a user's
 * dictionary says of a field's width. */
static uint32_t size(const view *v, const rkre_field *field)
{
    int64_t quantity = rkre_regfile_quantity(v->step->regs, field);
    return (uint32_t)RKRE_MIN(RKRE_MAX(quantity, 0), 1 << 17);
}

/* A stride in bytes, from a field that counts units of `unit` bytes unless it has a scale. */
static int64_t stride(const view *v, const rkre_field *field, int64_t unit)
{
    if (!field)
        return 0;
    return bits(v, field) * RKRE_MIN(field->scale > 1 ? field->scale : unit, 64);
}

/* Gaps are added to a 32-bit address, so the largest of them step backwards. */
static int64_t signed_stride(const view *v, const rkre_field *field, int64_t unit)
{
    int64_t bytes = stride(v, field, unit);
    if (field && field->width >= 28 && bits(v, field) >> (field->width - 1))
        bytes -= bytes / bits(v, field) << field->width;
    return bytes;
}

static bool runs(const view *v, rkre_block block)
{
    return v->step->enable & rkre_block_enable(block);
}

static rkre_dtype precision(const view *v, const rkre_field *field)
{
    return (rkre_dtype)(bits(v, field) & 7);
}

static int64_t bytes_of(rkre_dtype type, int64_t elements)
{
    return (elements * rkre_dtype_bits(type) + 7) / 8;
}

uint32_t rkre_kernel_group(const rkre_soc *soc, rkre_dtype type, bool depthwise)
{
    uint32_t group = soc->atom_bytes * 16 / RKRE_MIN(rkre_dtype_bits(type), 16);
    return depthwise ? 2 * group : group;
}

uint32_t rkre_channel_group(const rkre_soc *soc, rkre_dtype type)
{
    return RKRE_MIN(soc->atom_bytes * 32 / rkre_dtype_bits(type), 32);
}

/* Marks an operand as used, or gives NULL when the dictionary does not know its address. */
static rkre_operand *use(const view *v, rkre_operand_role role, const rkre_field *address,
                         rkre_dtype type)
{
    if (!address)
        return NULL;
    rkre_operand *operand = &v->op->operands[role];
    uint64_t offset = (uint64_t)rkre_regfile_quantity(v->step->regs, address);
    *operand = (rkre_operand){
        .used = true,
        .field = address,
        .address = (uint32_t)(offset + v->step->submit->base),
        .dtype = type,
        .kernels = 1,
        .height = 1,
        .width = 1,
    };
    return operand;
}

static void set_sizes(const view *v, rkre_operand *cube, const rkre_field *width,
                      const rkre_field *height, const rkre_field *channels)
{
    cube->width = size(v, width);
    cube->height = size(v, height);
    cube->channels = size(v, channels);
}

static int64_t atom_bytes(const rkre_operand *cube)
{
    return bytes_of(cube->dtype, cube->atom_elements);
}

static int64_t row_offset(const rkre_operand *cube, int64_t y)
{
    if (cube->layout == LAYOUT_FOUR_ROWS)
        return y / 4 * cube->line_stride + y % 4 * cube->width * atom_bytes(cube);
    return y * cube->line_stride;
}

static int64_t surface_offset(const rkre_operand *cube, int64_t channel)
{
    return channel / cube->group * cube->group_stride +
           channel % cube->group / cube->atom_elements * cube->surface_stride;
}

/* Works out the extent of a cube whose sizes and strides are set. A `group` of 0 stands for
 * evenly spaced surfaces. */
static void map_cube(rkre_operand *cube, uint32_t atom)
{
    cube->atom_elements = atom * 8 / rkre_dtype_bits(cube->dtype);
    if (!cube->group) {
        cube->group = cube->atom_elements;
        cube->group_stride = cube->surface_stride;
    }
    if (!cube->width || !cube->height || !cube->channels)
        return;

    /* Offsets are linear between these corners, so the extremes are among them. */
    int64_t y = cube->height - 1, c = cube->channels - 1;
    int64_t last_group = c - c % cube->group;
    int64_t corners[] = {RKRE_MIN(c, cube->group - 1), RKRE_MAX(last_group - 1, 0), last_group, c};
    int64_t lowest = 0, highest = 0;
    for (size_t i = 0; i < RKRE_COUNT(corners); i++) {
        lowest = RKRE_MIN(lowest, surface_offset(cube, corners[i]));
        highest = RKRE_MAX(highest, surface_offset(cube, corners[i]));
    }
    int64_t row = RKRE_MAX(row_offset(cube, y), row_offset(cube, RKRE_MAX(y - y % 4 - 1, 0)));
    cube->first = lowest;
    cube->end = highest + row + cube->width * (int64_t)atom;
    cube->mapped = true;
}

static void describe_image(const view *v, rkre_operand *input)
{
    uint32_t code = bits(v, v->f->argb_in);
    if (code < FIRST_IMAGE_CODE || code > FIRST_IMAGE_CODE + 3 || !input->height)
        return;
    input->layout = LAYOUT_PIXELS;
    input->channels = code - FIRST_IMAGE_CODE + 1;
    int64_t row = bytes_of(input->dtype, (int64_t)input->width * input->channels);
    /* The RK3576 counts an image's line stride in atoms, the others in pixels. */
    if (v->soc->id != RKRE_RK3576)
        input->line_stride =
            bytes_of(input->dtype, (int64_t)bits(v, v->f->line_stride) * input->channels);
    input->end = (input->height - 1) * input->line_stride + row;
    input->mapped = true;
}

static void describe_features(const view *v)
{
    const rkre_fields *f = v->f;
    int64_t atom = v->soc->atom_bytes;
    rkre_operand *input =
        use(v, RKRE_OPERAND_INPUT, f->feature_address, precision(v, f->cna_in_precision));
    if (!input)
        return;
    set_sizes(v, input, f->in_width, f->in_height, f->in_channels);
    /* The RK3576 keeps the rows that tiles share, and fetches only the new ones. */
    if (v->soc->id == RKRE_RK3576 && bits(v, f->data_reuse))
        input->height = size(v, f->dma_height);
    if (!f->line_stride || !f->surface_stride || bits(v, f->fc_skip))
        return;
    input->line_stride = stride(v, f->line_stride, atom);
    if (bits(v, f->argb_in) || bits(v, f->nonalign_dma)) {
        describe_image(v, input);
        return;
    }

    /* Only the RK3588 counts its surface stride from the end of the rows just fetched. */
    bool four_rows = v->soc->id != RKRE_RK3568 && !bits(v, f->group_line_off);
    input->layout = four_rows ? LAYOUT_FOUR_ROWS : LAYOUT_CUBE;
    input->surface_stride = signed_stride(v, f->surface_stride, atom);
    if (v->soc->id == RKRE_RK3588)
        input->surface_stride += (four_rows ? 4 : 1) * atom * input->width;
    map_cube(input, atom);
}

static void describe_weights(const view *v, bool depthwise)
{
    const rkre_fields *f = v->f;
    rkre_dtype type = precision(v, f->cna_precision);
    rkre_operand *weights = use(v, RKRE_OPERAND_WEIGHTS, f->weight_address, type);
    if (!weights)
        return;
    set_sizes(v, weights, f->kernel_width, f->kernel_height, f->in_channels);
    weights->width = RKRE_MIN(weights->width, 256);
    weights->height = RKRE_MIN(weights->height, 256);
    weights->kernels = depthwise ? 1 : size(v, f->kernels);
    weights->layout = depthwise ? LAYOUT_DEPTHWISE_KERNELS : LAYOUT_KERNELS;
    weights->group = rkre_kernel_group(v->soc, type, depthwise);
    weights->channel_group = rkre_channel_group(v->soc, type);
    if (bits(v, f->decompress))
        return;

    weights->end = bits(v, f->weight_bytes);
    int64_t taps = (int64_t)weights->width * weights->height;
    int64_t dense = bytes_of(type, taps * weights->channels * weights->kernels);
    /* Kernels for images, and the RK3576's for int8 depthwise, are packed in ways not known. */
    if (bits(v, f->argb_in) || (v->soc->id != RKRE_RK3588 && dense != weights->end))
        return;
    weights->end = RKRE_MAX(weights->end, dense);
    weights->mapped = dense > 0;
}

/* Per-channel operands of the BS or BN stage: for each 8 channels, those of A (int32), B and C
 * (int16) that `wanted` asks for. The operand's elements are the first of these. */
static void describe_stage(const view *v, rkre_operand_role role, const rkre_field *wanted,
                           const rkre_field *address)
{
    uint32_t parts = bits(v, wanted);
    bool real = v->op->operands[RKRE_OPERAND_INPUT].dtype == RKRE_FP16;
    rkre_dtype wide = real ? RKRE_FP32 : RKRE_INT32, narrow = real ? RKRE_FP16 : RKRE_INT16;
    rkre_operand *operand = parts ? use(v, role, address, parts & 1 ? wide : narrow) : NULL;
    if (!operand)
        return;
    operand->channels = size(v, v->f->read_channels);
    if (parts > 7 || v->soc->id != RKRE_RK3588)
        return;
    operand->layout = LAYOUT_PER_CHANNEL;
    operand->group = 8;
    operand->group_stride = (parts & 1 ? 32 : 0) + (parts & 2 ? 16 : 0) + (parts & 4 ? 16 : 0);
    operand->end = (int64_t)rkre_ceil_div(operand->channels, 8) * operand->group_stride;
    operand->mapped = true;
}

/* A cube that DPU_RDMA reads. Its gaps follow each row but a surface's last, and each surface. */
static void describe_read_cube(const view *v, rkre_operand *cube, const rkre_field *line_gap,
                               const rkre_field *surface_gap)
{
    const rkre_fields *f = v->f;
    int64_t atom = v->soc->atom_bytes;
    set_sizes(v, cube, f->read_width, f->read_height, f->read_channels);
    if (!surface_gap || !cube->height || v->soc->id == RKRE_RK3568)
        return;
    int64_t row = cube->width * atom;
    cube->line_stride = row + stride(v, line_gap, atom);
    cube->surface_stride =
        (cube->height - 1) * cube->line_stride + row + signed_stride(v, surface_gap, atom);
    map_cube(cube, atom);
}

static void describe_main_input(const view *v)
{
    const rkre_fields *f = v->f;
    rkre_operand *input =
        use(v, RKRE_OPERAND_INPUT, f->main_address, precision(v, f->main_precision));
    if (input && !bits(v, f->unpooling))
        describe_read_cube(v, input, f->main_line_gap, f->main_surface_gap);
}

static rkre_dtype ew_type(const view *v)
{
    rkre_dtype type = precision(v, v->f->dpu_precision);
    bool real = type == RKRE_FP16 || type == RKRE_BF16 || type == RKRE_FP32;
    switch (bits(v, v->f->ew_size)) {
    case 0:
        return RKRE_INT4;
    case 1:
        return RKRE_INT8;
    case 2:
        return type == RKRE_BF16 ? RKRE_BF16 : real ? RKRE_FP16 : RKRE_INT16;
    default:
        return real ? RKRE_FP32 : RKRE_INT32;
    }
}

/* Beside a convolution both readers fetch one tensor, taking alternate surfaces: the main reader
 * starts at the first and the EW reader at the second. */
static void describe_combined(const view *v)
{
    const rkre_fields *f = v->f;
    rkre_operand *cube = use(v, RKRE_OPERAND_EW, f->main_address, ew_type(v));
    if (!cube)
        return;
    describe_read_cube(v, cube, f->main_line_gap, f->main_surface_gap);
    if (!cube->mapped)
        return;
    int64_t second = rkre_regfile_quantity(v->step->regs, f->ew_address);
    cube->group = 2 * cube->atom_elements;
    cube->group_stride = cube->surface_stride;
    cube->surface_stride = second - rkre_regfile_quantity(v->step->regs, f->main_address);
    map_cube(cube, v->soc->atom_bytes);
}

static void describe_ew(const view *v)
{
    const rkre_fields *f = v->f;
    if (!f->ew_disable || bits(v, f->ew_disable))
        return;
    if (v->soc->id == RKRE_RK3588 && runs(v, RKRE_BLOCK_CNA) &&
        bits(v, f->combine) & COMBINE_MAIN) {
        describe_combined(v);
        return;
    }
    rkre_operand *operand = use(v, RKRE_OPERAND_EW, f->ew_address, ew_type(v));
    if (!operand)
        return;
    set_sizes(v, operand, f->read_width, f->read_height, f->read_channels);
    if (bits(v, f->ew_nonalign) || v->soc->id != RKRE_RK3588)
        return;
    if (bits(v, f->ew_mode) == EW_PER_PIXEL) {
        describe_read_cube(v, operand, f->ew_line_gap, f->ew_surface_gap);
    } else if (bits(v, f->ew_mode) == EW_PER_CHANNEL) {
        operand->width = operand->height = 1;
        operand->surface_stride = v->soc->atom_bytes;
        map_cube(operand, v->soc->atom_bytes);
    }
}

/* A transposing writer makes a surface of each channel, with an atom for every 8 pixels. Only the
 * extent of that is given. */
static void describe_transposed(const view *v, rkre_operand *output)
{
    const rkre_fields *f = v->f;
    rkre_operand written = {.dtype = output->dtype};
    uint32_t lanes = OUTPUT_ATOM / 2;
    if (rkre_dtype_bits(output->dtype) != 16 || runs(v, RKRE_BLOCK_CNA))
        return;
    set_sizes(v, &written, f->write_width, f->write_height, f->write_channels);
    written.channels *= lanes;
    written.group = lanes * lanes;
    written.line_stride =
        (int64_t)written.width * OUTPUT_ATOM + stride(v, f->notch_0, v->soc->atom_bytes);
    written.surface_stride = stride(v, f->output_stride, OUTPUT_ATOM);
    written.group_stride = stride(v, f->group_stride, OUTPUT_ATOM);
    map_cube(&written, OUTPUT_ATOM);
    output->end = written.end;
}

/* `group` is the channels that leave the DPU together; 0 takes them from the atoms per group. */
static void describe_output(const view *v, uint32_t group)
{
    const rkre_fields *f = v->f;
    /* The RK3566/8 has these modes at other bits, which are not known. */
    bool modes_known = v->soc->id != RKRE_RK3568;
    if (modes_known && f->output_mode && !(bits(v, f->output_mode) & OUTPUT_TO_MEMORY))
        return;
    rkre_operand *output =
        use(v, RKRE_OPERAND_OUTPUT, f->output_address, precision(v, f->out_precision));
    if (!output)
        return;
    set_sizes(v, output, f->out_width, f->out_height, f->out_channels);
    if (!f->output_stride || !f->group_stride || bits(v, f->transpose) || bits(v, f->regroup) ||
        bits(v, f->multi_surface_out) || bits(v, f->minmax))
        return;
    /* Unaligned output differs in how it packs pixels, so one pixel is the same. */
    if (bits(v, f->dpu_nonalign) && (modes_known || output->width * output->height > 1))
        return;
    if (bits(v, f->transpose_original)) {
        describe_transposed(v, output);
        return;
    }

    uint32_t lanes = OUTPUT_ATOM * 8 / rkre_dtype_bits(output->dtype);
    if (!group && v->soc->id == RKRE_RK3568)
        return;
    if (!group || (v->soc->id == RKRE_RK3576 && f->size_e_0))
        group = lanes * (bits(v, f->size_e_0) % 16 + 1);
    /* The RK3566/8's atoms of narrow outputs have not been seen. */
    if (v->soc->id == RKRE_RK3568 && rkre_dtype_bits(output->dtype) < 32)
        return;
    output->group = RKRE_MAX(group, lanes);
    output->line_stride =
        (int64_t)output->width * OUTPUT_ATOM + stride(v, f->notch_0, v->soc->atom_bytes);
    output->surface_stride = stride(v, f->output_stride, OUTPUT_ATOM);
    output->group_stride = stride(v, f->group_stride, OUTPUT_ATOM);
    /* The RK3576 counts from the end of the group's first surface. */
    if (v->soc->id == RKRE_RK3576 && output->height)
        output->group_stride = signed_stride(v, f->group_stride, OUTPUT_ATOM) +
                               (output->height - 1) * output->line_stride +
                               (int64_t)output->width * OUTPUT_ATOM;
    map_cube(output, OUTPUT_ATOM);
}

static void describe_dpu(const view *v, uint32_t group)
{
    const rkre_fields *f = v->f;
    if (runs(v, RKRE_BLOCK_DPU_RDMA)) {
        if (!runs(v, RKRE_BLOCK_CNA) && !bits(v, f->main_disable))
            describe_main_input(v);
        /* The RK3576 has one address for per-channel operands and another for shared ones. */
        if (bits(v, f->bs_group_use))
            describe_stage(v, RKRE_OPERAND_BS, f->bs_group_use, f->bs_address);
        else
            describe_stage(v, RKRE_OPERAND_BS, f->bs_use,
                           f->bs_second_address ? f->bs_second_address : f->bs_address);
        describe_stage(v, RKRE_OPERAND_BN, f->bn_use, f->bn_address);
        describe_ew(v);
    }
    if (!runs(v, RKRE_BLOCK_DPU))
        return;
    describe_output(v, group);
    v->op->m =
        (uint32_t)RKRE_MIN((uint64_t)size(v, f->out_width) * size(v, f->out_height), UINT32_MAX);
    v->op->n = size(v, f->out_channels);
}

static bool is_gemm(const view *v)
{
    const rkre_fields *f = v->f;
    return size(v, f->kernel_width) == 1 && size(v, f->kernel_height) == 1 &&
           (size(v, f->in_width) == 1 || size(v, f->in_height) == 1) && !bits(v, f->argb_in) &&
           size(v, f->stride_x) <= 1 && size(v, f->stride_y) <= 1;
}

static void describe_convolution(const view *v)
{
    const rkre_fields *f = v->f;
    rkre_operation *op = v->op;
    bool depthwise = bits(v, f->depthwise);
    describe_features(v);
    describe_weights(v, depthwise);
    describe_dpu(v, rkre_kernel_group(v->soc, precision(v, f->cna_precision), depthwise));

    op->kind = depthwise ? RKRE_OP_DEPTHWISE : is_gemm(v) ? RKRE_OP_GEMM : RKRE_OP_CONVOLUTION;
    op->k = op->operands[RKRE_OPERAND_INPUT].channels;
    const rkre_operand *input = &op->operands[RKRE_OPERAND_INPUT];
    const rkre_operand *output = &op->operands[RKRE_OPERAND_OUTPUT];
    /* With one pixel both layouts are the same, and only the notch tells what was meant. */
    op->row_major = op->kind == RKRE_OP_GEMM && input->mapped && input->width == 1 &&
                    input->surface_stride == v->soc->atom_bytes &&
                    (output->line_stride > OUTPUT_ATOM || input->height > 1);
}

static bool loads_lut(const view *v)
{
    const rkre_field *data = v->f->lut_data;
    const rkre_task *task = v->step->task;
    /* Every vendor task writes the port once, with access set to reading. */
    uint32_t writes = 0;
    for (uint32_t i = 0; data && i < task->word_count && writes < 2; i++)
        writes += rkre_word_offset(task->words[i]) == data->offset;
    return writes >= 2;
}

static void describe_pooling(const view *v)
{
    const rkre_fields *f = v->f;
    int64_t atom = v->soc->atom_bytes;
    rkre_dtype type = precision(v, f->pool_precision);
    rkre_operand *input = runs(v, RKRE_BLOCK_PPU_RDMA)
                              ? use(v, RKRE_OPERAND_INPUT, f->pool_read_address, type)
                              : NULL;
    if (input) {
        set_sizes(v, input, f->pool_read_width, f->pool_read_height, f->pool_read_channels);
        input->line_stride = stride(v, f->pool_line_stride, atom);
        input->surface_stride = stride(v, f->pool_surface_stride, atom);
        map_cube(input, atom);
    }
    rkre_operand *output = use(v, RKRE_OPERAND_OUTPUT, f->pool_address, type);
    if (!output)
        return;
    set_sizes(v, output, f->pool_width, f->pool_height, f->pool_channels);
    output->line_stride = output->width * atom + stride(v, f->pool_notch, atom);
    output->surface_stride = stride(v, f->pool_output_stride, atom);
    if (!bits(v, f->pool_nonalign))
        map_cube(output, atom);
    v->op->m = (uint32_t)RKRE_MIN((uint64_t)output->width * output->height, UINT32_MAX);
    v->op->k = v->op->n = output->channels;
}

void rkre_describe(const rkre_describer *describer, const rkre_step *step, rkre_operation *op)
{
    view v = {describer->soc, &describer->fields, step, op};
    *op = (rkre_operation){0};

    if (runs(&v, RKRE_BLOCK_CNA)) {
        describe_convolution(&v);
    } else if (runs(&v, RKRE_BLOCK_DPU)) {
        describe_dpu(&v, 0);
        op->kind = loads_lut(&v) ? RKRE_OP_LUT_LOAD : RKRE_OP_ELEMENTWISE;
        op->k = op->n;
    }
    /* A PPU behind the DPU takes over the output. */
    if (runs(&v, RKRE_BLOCK_PPU) && !op->operands[RKRE_OPERAND_OUTPUT].used) {
        describe_pooling(&v);
        op->kind = RKRE_OP_POOLING;
    }
    if (!op->n)
        op->kind = RKRE_OP_UNKNOWN;
}

static int64_t kernel_element(const rkre_operand *weights, int64_t kernel, int64_t tap,
                              int64_t channel)
{
    /* The last group of kernels or of channels may be short, and is then stored short. */
    int64_t taps = (int64_t)weights->width * weights->height;
    int64_t kernel0 = kernel - kernel % weights->group;
    int64_t channel0 = channel - channel % weights->channel_group;
    int64_t kernels = RKRE_MIN(weights->group, weights->kernels - kernel0);
    int64_t channels = RKRE_MIN(weights->channel_group, weights->channels - channel0);
    return (kernel0 * weights->channels + channel0 * kernels) * taps +
           (tap * kernels + kernel - kernel0) * channels + channel - channel0;
}

static int64_t depthwise_element(const rkre_operand *weights, int64_t tap, int64_t channel)
{
    int64_t channel0 = channel - channel % weights->group;
    int64_t channels = RKRE_MIN(weights->group, weights->channels - channel0);
    return channel0 * weights->width * weights->height + tap * channels + channel - channel0;
}

int64_t rkre_operand_element(const rkre_operand *operand, uint32_t kernel, uint32_t y, uint32_t x,
                             uint32_t channel)
{
    int64_t element_bits = rkre_dtype_bits(operand->dtype), tap = (int64_t)y * operand->width + x;
    switch (operand->layout) {
    case LAYOUT_KERNELS:
        return kernel_element(operand, kernel, tap, channel);
    case LAYOUT_DEPTHWISE_KERNELS:
        return depthwise_element(operand, tap, channel);
    case LAYOUT_PER_CHANNEL:
        return channel / operand->group * operand->group_stride * 8 / element_bits +
               channel % operand->group;
    case LAYOUT_PIXELS:
        return y * operand->line_stride * 8 / element_bits + (int64_t)x * operand->channels +
               channel;
    default:
        return (surface_offset(operand, channel) + row_offset(operand, y)) * 8 / element_bits +
               (int64_t)x * operand->atom_elements + channel % operand->atom_elements;
    }
}
