/* What the DPU and its readers access. */
#include "decode/operation/view.h"

enum {
    LEAST_LANES = 4,
    OUTPUT_TO_MEMORY = 2,
    COMBINE = 1, /* the two readers fetch one tensor */
    TRANSPOSED_ATOMS = 8,
    REGROUP_BYTES = 2, /* RGP_TYPE */
    EW_PER_CHANNEL = 0,
    EW_PER_PIXEL = 1,
};

/* The bytes of a pixel in a surface: one atom, or two where one would hold too few channels. */
static uint32_t pixel_bytes(const view *v, rkre_dtype type)
{
    return RKRE_MAX(v->soc->atom_bytes, (uint32_t)bytes_of(type, LEAST_LANES));
}

/* Per-channel operands of the BS or BN stage: for each block of channels, those of A (int32), B and
 * C (int16) that `wanted` asks for. The operand's elements are the first of these. */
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
    if (parts > 7 || !rkre_soc_has(v->soc, RKRE_TRAIT_PLAIN_OPERANDS))
        return;
    operand->layout = LAYOUT_PER_CHANNEL;
    operand->group = v->soc->atom_bytes / 2;
    operand->group_stride =
        (int64_t)operand->group * ((parts & 1 ? 4 : 0) + (parts & 2 ? 2 : 0) + (parts & 4 ? 2 : 0));
    operand->end =
        (int64_t)rkre_ceil_div(operand->channels, operand->group) * operand->group_stride;
    operand->mapped = true;
}

/* A cube that DPU_RDMA reads. Its gaps follow each row but a surface's last, and each surface. */
static void describe_read_cube(const view *v, rkre_operand *cube, const rkre_field *line_gap,
                               const rkre_field *surface_gap)
{
    const rkre_fields *f = v->f;
    int64_t atom = v->soc->atom_bytes;
    set_sizes(v, cube, f->read_width, f->read_height, f->read_channels);
    if (!surface_gap || !cube->height)
        return;
    int64_t row = (int64_t)cube->width * pixel_bytes(v, cube->dtype);
    cube->line_stride = row + stride(v, line_gap, atom);
    cube->surface_stride =
        (cube->height - 1) * cube->line_stride + row + signed_stride(v, surface_gap, atom);
    rkre_operand_map_cube(cube, pixel_bytes(v, cube->dtype));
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

static bool combines(const view *v)
{
    return rkre_soc_has(v->soc, RKRE_TRAIT_PLAIN_OPERANDS) && bits(v, v->f->combine) & COMBINE &&
           !bits(v, v->f->ew_disable);
}

/* Both readers fetch one tensor, taking alternate surfaces: the main reader starts at the first and
 * the EW reader at the second. It is EW's operand beside a convolution, and else the input. */
static void describe_combined(const view *v, rkre_operand_role role, rkre_dtype type)
{
    const rkre_fields *f = v->f;
    rkre_operand *cube = use(v, role, f->main_address, type);
    if (!cube)
        return;
    describe_read_cube(v, cube, f->main_line_gap, f->main_surface_gap);
    if (!cube->mapped)
        return;
    int64_t second = quantity(v, f->ew_address);
    cube->group = 2 * cube->atom_elements;
    cube->group_stride = cube->surface_stride;
    if (rkre_soc_has(v->soc, RKRE_TRAIT_PAIRED_READERS)) {
        cube->surface_stride = stride(v, f->ew_surface_stride, v->soc->atom_bytes);
        cube->group_stride += cube->surface_stride;
        rkre_operand_map_cube(cube, v->soc->atom_bytes);
        return;
    }
    cube->surface_stride = second - quantity(v, f->main_address);
    rkre_operand_map_cube(cube, v->soc->atom_bytes);

    /* The EW reader has gaps of its own, which should be the same. */
    rkre_operand odd = {.dtype = cube->dtype};
    describe_read_cube(v, &odd, f->ew_line_gap, f->ew_surface_gap);
    if (odd.line_stride == cube->line_stride && odd.surface_stride == cube->group_stride)
        return;
    odd.channels = RKRE_MAX(odd.channels / 2, 1);
    rkre_operand_map_cube(&odd, v->soc->atom_bytes);
    cube->first = RKRE_MIN(cube->first, cube->surface_stride + odd.first);
    cube->end = RKRE_MAX(cube->end, cube->surface_stride + odd.end);
    cube->mapped = false;
}

static void describe_main_input(const view *v)
{
    const rkre_fields *f = v->f;
    rkre_dtype type = precision(v, f->main_precision);
    if (combines(v)) {
        describe_combined(v, RKRE_OPERAND_INPUT, type);
        return;
    }
    rkre_operand *input = use(v, RKRE_OPERAND_INPUT, f->main_address, type);
    if (!input)
        return;
    describe_read_cube(v, input, f->main_line_gap, f->main_surface_gap);
    /* Unpooling reads every type as int16. */
    rkre_dtype meant = precision(v, f->dpu_precision);
    if (bits(v, f->unpooling) && input->mapped && type == RKRE_INT16) {
        input->channels = input->channels * 16 / rkre_dtype_bits(meant);
        input->dtype = meant;
        input->group = 0;
        rkre_operand_map_cube(input, pixel_bytes(v, meant));
    }
}

/* A reader that is left on reads nothing while its stage takes nothing. */
static bool ew_is_idle(const view *v)
{
    const rkre_fields *f = v->f;
    if (!f->ew_bypass || !f->ew_op_bypass || !f->ew_source || !f->ew_data_mode)
        return false;
    return bits(v, f->ew_bypass) || bits(v, f->ew_op_bypass) ||
           (!bits(v, f->ew_source) && bits(v, f->ew_data_mode) <= EW_PER_PIXEL);
}

static void describe_ew(const view *v)
{
    const rkre_fields *f = v->f;
    if (!f->ew_disable || bits(v, f->ew_disable))
        return;
    if (combines(v)) {
        if (runs(v, RKRE_BLOCK_CNA))
            describe_combined(v, RKRE_OPERAND_EW, ew_type(v));
        return;
    }
    rkre_operand *operand =
        ew_is_idle(v) ? NULL : use(v, RKRE_OPERAND_EW, f->ew_address, ew_type(v));
    if (!operand)
        return;
    set_sizes(v, operand, f->read_width, f->read_height, f->read_channels);
    if (bits(v, f->ew_nonalign) || !rkre_soc_has(v->soc, RKRE_TRAIT_PLAIN_OPERANDS))
        return;
    if (bits(v, f->ew_mode) == EW_PER_PIXEL) {
        describe_read_cube(v, operand, f->ew_line_gap, f->ew_surface_gap);
    } else if (bits(v, f->ew_mode) == EW_PER_CHANNEL) {
        operand->width = operand->height = 1;
        operand->surface_stride = v->soc->atom_bytes;
        rkre_operand_map_cube(operand, v->soc->atom_bytes);
    }
}

/* From a group of the writer's `cube` to the next. The RK3576 counts from the end of the group's
 * first surface. */
static int64_t group_step(const view *v, const rkre_operand *cube, uint32_t pixel)
{
    if (!rkre_soc_has(v->soc, RKRE_TRAIT_GROUP_SKIP) || !cube->height)
        return stride(v, v->f->group_stride, v->soc->atom_bytes);
    return signed_stride(v, v->f->group_stride, v->soc->atom_bytes) +
           (cube->height - 1) * cube->line_stride + (int64_t)cube->width * pixel;
}

/* A transposing writer deals the atoms out to eight surfaces at a time, in a cube of its own. Only
 * the extent of that is given. */
static void describe_transposed(const view *v, rkre_operand *output)
{
    const rkre_fields *f = v->f;
    rkre_operand written = {.dtype = RKRE_INT8};
    uint32_t atom = v->soc->atom_bytes;
    if (!f->write_width || runs(v, RKRE_BLOCK_CNA))
        return;
    set_sizes(v, &written, f->write_width, f->write_height, f->write_channels);
    uint64_t atoms = (uint64_t)output->width * output->height *
                     rkre_ceil_div((uint64_t)bytes_of(output->dtype, output->channels), atom);
    /* With no sizes of its own, the writer sets the surfaces side by side. */
    if (rkre_soc_has(v->soc, RKRE_TRAIT_FOLDED_PIXELS))
        written.width = (uint32_t)(atoms / TRANSPOSED_ATOMS);
    bool short_groups = rkre_soc_has(v->soc, RKRE_TRAIT_SHORT_GROUPS) && f->size_e_0;
    uint32_t group_atoms = short_groups ? size(v, f->size_e_0) : TRANSPOSED_ATOMS;
    uint64_t per_group = (uint64_t)written.width * written.height * group_atoms;
    written.group = group_atoms * atom;
    written.channels =
        (uint32_t)RKRE_MIN(rkre_ceil_div(atoms, RKRE_MAX(per_group, 1)), 1 << 20) * written.group;
    written.line_stride = (int64_t)written.width * atom + stride(v, f->notch_0, atom);
    written.surface_stride = stride(v, f->output_stride, atom);
    written.group_stride = group_step(v, &written, atom);
    rkre_operand_map_cube(&written, atom);
    output->end = written.end;
}

/* A piece of each pixel, with no gaps: its greatest element, or the start of its atom. */
static void describe_packed(const view *v, rkre_operand *output)
{
    uint32_t regroup = bits(v, v->f->regroup);
    int64_t pixels = (int64_t)output->width * output->height;
    if (v->f->piece_bytes && bits(v, v->f->minmax) && bits(v, v->f->piece_bytes))
        output->end = stride(v, v->f->surface_length, v->soc->atom_bytes);
    else if (bits(v, v->f->minmax))
        output->end = bytes_of(output->dtype, pixels);
    else if (regroup >= REGROUP_BYTES &&
             bytes_of(output->dtype, output->channels) <= v->soc->atom_bytes)
        output->end = pixels << (regroup - REGROUP_BYTES);
}

/* Each row is written to every row of its window, a surface stride apart. */
static void describe_unpooled(const view *v, rkre_operand *output)
{
    uint32_t rows = size(v, v->f->size_e_0);
    int64_t apart = output->surface_stride;
    output->group = output->atom_elements;
    rkre_operand_map_cube(output, pixel_bytes(v, output->dtype));
    output->end += (rows - 1) * apart;
    output->mapped &= output->line_stride == rows * apart;
    if (!output->mapped)
        return;
    output->height *= rows;
    output->line_stride = apart;
}

static bool writes_plain_cube(const view *v, const rkre_operand *output)
{
    const rkre_fields *f = v->f;
    /* Unaligned output leaves out the unused lanes, which changes nothing for one pixel. */
    bool same = output->width * output->height == 1 ||
                (output->channels == LEAST_LANES && rkre_dtype_bits(output->dtype) >= 16);
    return !bits(v, f->regroup) && !bits(v, f->minmax) &&
           (!bits(v, f->dpu_nonalign) || (same && rkre_soc_has(v->soc, RKRE_TRAIT_FOLDED_PIXELS)));
}

/* The writer counts the pixels of all groups off in a cube of its own. The vendor's
 * bilinear resize relies on it, as do ork-driver's int4 programs, whose writer has a single pixel.
 * Only the extent of that is given. */
static void describe_recut(const view *v, rkre_operand *output)
{
    const rkre_fields *f = v->f;
    bool skips = rkre_soc_has(v->soc, RKRE_TRAIT_GROUP_SKIP);
    if (!(skips || rkre_soc_has(v->soc, RKRE_TRAIT_PIXEL_GROUPS)) || !f->write_width)
        return;
    rkre_operand written = *output;
    set_sizes(v, &written, f->write_width, f->write_height, f->write_channels);
    uint64_t pixels = (uint64_t)output->width * output->height;
    uint64_t own = (uint64_t)written.width * written.height;
    uint64_t turns = rkre_ceil_div(output->channels, output->group) * pixels;
    bool single = own == 1 && runs(v, RKRE_BLOCK_CNA);
    bool fits = skips
                    ? runs(v, RKRE_BLOCK_CNA) && written.channels * own == output->channels * pixels
                    : single || rkre_ceil_div(written.channels, output->group) * own == turns;
    if (!own || own == pixels || !fits)
        return;
    written.channels = (uint32_t)RKRE_MIN(turns / own, 1 << 24) * output->group;
    written.line_stride += ((int64_t)written.width - output->width) * v->soc->atom_bytes;
    written.group_stride = group_step(v, &written, v->soc->atom_bytes);
    rkre_operand_map_cube(&written, v->soc->atom_bytes);
    output->end = written.end;
    output->mapped = false;
}

/* The writer may cut the same pixels into other rows. Alone, the DPU passes on what its reader
 * sends, whatever its own sizes say. */
static bool writer_has_the_rows(const view *v)
{
    const rkre_fields *f = v->f;
    if (!f->write_width || !f->write_height)
        return false;
    uint32_t width = size(v, f->write_width), height = size(v, f->write_height);
    return (uint64_t)width * height == (uint64_t)size(v, f->out_width) * size(v, f->out_height) ||
           (!runs(v, RKRE_BLOCK_CNA) && f->read_width && width == size(v, f->read_width) &&
            height == size(v, f->read_height));
}

static void describe_output(const view *v, uint32_t group)
{
    const rkre_fields *f = v->f;
    if (f->output_mode && !(bits(v, f->output_mode) & OUTPUT_TO_MEMORY))
        return;
    rkre_operand *output =
        use(v, RKRE_OPERAND_OUTPUT, f->output_address, precision(v, f->out_precision));
    if (!output)
        return;
    set_sizes(v, output, f->out_width, f->out_height, f->out_channels);
    if (!f->output_stride || !f->group_stride || bits(v, f->multi_surface_out))
        return;
    if (!writes_plain_cube(v, output)) {
        describe_packed(v, output);
        return;
    }
    if (bits(v, f->transpose) || bits(v, f->transpose_original)) {
        describe_transposed(v, output);
        return;
    }
    if (writer_has_the_rows(v))
        set_sizes(v, output, f->write_width, f->write_height, f->out_channels);

    uint32_t atom = v->soc->atom_bytes, pixel = pixel_bytes(v, output->dtype);
    uint32_t lanes = pixel * 8 / rkre_dtype_bits(output->dtype);
    int64_t row = (int64_t)output->width * pixel;
    if (!group || (rkre_soc_has(v->soc, RKRE_TRAIT_GROUP_SKIP) && f->size_e_0))
        group = lanes * (bits(v, f->size_e_0) % 16 + 1);
    output->group = RKRE_MAX(group, lanes);
    output->line_stride = row + stride(v, f->notch_0, v->soc->atom_bytes);
    output->surface_stride = stride(v, f->output_stride, atom);
    output->group_stride = group_step(v, output, pixel);
    rkre_operand_map_cube(output, pixel);
    describe_recut(v, output);
    if (runs(v, RKRE_BLOCK_DPU_RDMA) && f->unpooling && bits(v, f->unpooling))
        describe_unpooled(v, output);
}

void rkre_describe_dpu(const view *v, uint32_t group)
{
    const rkre_fields *f = v->f;
    if (runs(v, RKRE_BLOCK_DPU_RDMA) && f->main_address) {
        if (!runs(v, RKRE_BLOCK_CNA) && !bits(v, f->main_disable))
            describe_main_input(v);
        /* A stage may have one address for per-channel operands and another for shared ones. */
        if (bits(v, f->bs_use))
            describe_stage(v, RKRE_OPERAND_BS, f->bs_use, f->bs_address);
        else if (f->bs_shared_use)
            describe_stage(v, RKRE_OPERAND_BS, f->bs_shared_use, f->bs_shared_address);
        if (bits(v, f->bn_use))
            describe_stage(v, RKRE_OPERAND_BN, f->bn_use, f->bn_address);
        else if (f->bn_shared_use)
            describe_stage(v, RKRE_OPERAND_BN, f->bn_shared_use, f->bn_shared_address);
        describe_ew(v);
    }
    if (!runs(v, RKRE_BLOCK_DPU))
        return;
    describe_output(v, group);
    v->op->m =
        (uint32_t)RKRE_MIN((uint64_t)size(v, f->out_width) * size(v, f->out_height), UINT32_MAX);
    v->op->n = size(v, f->out_channels);
}
