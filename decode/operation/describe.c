/* Tells a task's kind, and what the CNA and the PPU access. */
#include "decode/operation/view.h"

enum {
    FIRST_IMAGE_CODE = 8 /* ARGB_IN of an image with one channel */
};

static void describe_image(const view *v, rkre_operand *input)
{
    uint32_t code = bits(v, v->f->argb_in);
    if (code < FIRST_IMAGE_CODE || code > FIRST_IMAGE_CODE + 3 || !input->height)
        return;
    input->layout = LAYOUT_PIXELS;
    input->channels = code - FIRST_IMAGE_CODE + 1;
    int64_t row = bytes_of(input->dtype, (int64_t)input->width * input->channels);
    /* The RK3576 counts an image's line stride in atoms, the others in pixels. */
    if (!rkre_soc_has(v->soc, RKRE_TRAIT_IMAGE_STRIDE_ATOMS))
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
    if (rkre_soc_has(v->soc, RKRE_TRAIT_SHARED_ROWS) && bits(v, f->data_reuse))
        input->height = size(v, f->dma_height);
    if (!f->line_stride || !f->surface_stride || bits(v, f->fc_skip))
        return;
    input->line_stride = stride(v, f->line_stride, atom);
    if (bits(v, f->argb_in) || bits(v, f->nonalign_dma)) {
        describe_image(v, input);
        return;
    }

    /* Only the RK3588 counts its surface stride from the end of the rows just fetched. */
    bool four_rows = rkre_soc_has(v->soc, RKRE_TRAIT_LINE_GROUPS) && !bits(v, f->group_line_off);
    input->layout = four_rows ? LAYOUT_FOUR_ROWS : LAYOUT_CUBE;
    input->surface_stride = signed_stride(v, f->surface_stride, atom);
    if (rkre_soc_has(v->soc, RKRE_TRAIT_SURFACE_SKIP))
        input->surface_stride += (four_rows ? 4 : 1) * atom * input->width;
    rkre_operand_map_cube(input, atom);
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
    /* The vendor fills a last group of three atoms up with a fourth. */
    uint32_t filled = weights->channels + v->soc->atom_bytes * 8 / rkre_dtype_bits(type);
    if (f->kernel_bytes && filled % (depthwise ? weights->group : weights->channel_group) == 0 &&
        quantity(v, f->kernel_bytes) == bytes_of(type, taps * filled))
        weights->channels = filled;
    int64_t dense = bytes_of(type, taps * weights->channels * weights->kernels);
    /* Kernels for images, and the RK3576's for int8 depthwise, are packed in ways not known. */
    if (bits(v, f->argb_in) ||
        (!rkre_soc_has(v->soc, RKRE_TRAIT_DENSE_WEIGHTS) && dense != weights->end))
        return;
    weights->end = RKRE_MAX(weights->end, dense);
    weights->mapped = dense > 0;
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
    rkre_describe_dpu(v, rkre_kernel_group(v->soc, precision(v, f->cna_precision), depthwise));

    op->kind = depthwise ? RKRE_OP_DEPTHWISE : is_gemm(v) ? RKRE_OP_GEMM : RKRE_OP_CONVOLUTION;
    op->k = op->operands[RKRE_OPERAND_INPUT].channels;
    const rkre_operand *input = &op->operands[RKRE_OPERAND_INPUT];
    const rkre_operand *output = &op->operands[RKRE_OPERAND_OUTPUT];
    /* With one pixel both layouts are the same, and only the notch tells what was meant. */
    bool whole_rows = op->kind == RKRE_OP_GEMM && input->mapped && input->width == 1 &&
                      input->surface_stride == v->soc->atom_bytes;
    bool notched = output->line_stride > bytes_of(output->dtype, output->atom_elements);
    op->layout = !whole_rows                    ? "native"
                 : notched || input->height > 1 ? "row-major"
                                                : "row-major or native";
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
    if (!f->pool_address)
        return;
    rkre_dtype type = precision(v, f->pool_precision);
    rkre_operand *input = runs(v, RKRE_BLOCK_PPU_RDMA)
                              ? use(v, RKRE_OPERAND_INPUT, f->pool_read_address, type)
                              : NULL;
    if (input) {
        set_sizes(v, input, f->pool_read_width, f->pool_read_height, f->pool_read_channels);
        input->line_stride = stride(v, f->pool_line_stride, atom);
        input->surface_stride = stride(v, f->pool_surface_stride, atom);
        rkre_operand_map_cube(input, atom);
    }
    rkre_operand *output = use(v, RKRE_OPERAND_OUTPUT, f->pool_address, type);
    if (!output)
        return;
    set_sizes(v, output, f->pool_width, f->pool_height, f->pool_channels);
    output->line_stride = output->width * atom + stride(v, f->pool_notch, atom);
    output->surface_stride = stride(v, f->pool_output_stride, atom);
    if (!bits(v, f->pool_nonalign))
        rkre_operand_map_cube(output, atom);
    if (runs(v, RKRE_BLOCK_DPU))
        return;
    v->op->m = (uint32_t)RKRE_MIN((uint64_t)output->width * output->height, UINT32_MAX);
    v->op->k = v->op->n = output->channels;
}

void rkre_describe(const view *v)
{
    rkre_operation *op = v->op;
    *op = (rkre_operation){.loads_lut = loads_lut(v)};

    if (runs(v, RKRE_BLOCK_CNA)) {
        describe_convolution(v);
    } else if (runs(v, RKRE_BLOCK_DPU)) {
        rkre_describe_dpu(v, 0);
        op->kind = op->loads_lut ? RKRE_OP_LUT_LOAD : RKRE_OP_ELEMENTWISE;
        op->k = op->n;
    }
    /* A PPU behind the DPU takes over the output. */
    if (runs(v, RKRE_BLOCK_PPU) && !op->operands[RKRE_OPERAND_OUTPUT].used) {
        describe_pooling(v);
        op->kind = runs(v, RKRE_BLOCK_DPU) ? op->kind : RKRE_OP_POOLING;
    }
    if (op->lacks_field)
        *op = (rkre_operation){.lacks_field = true};
    if (!op->n)
        op->kind = RKRE_OP_UNKNOWN;
    else
        rkre_describe_window(v);
}
