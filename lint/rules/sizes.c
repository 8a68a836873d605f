/* Rules on sizes, most of which the blocks hold several times over. */
#include "lint/check.h"

/* Whether `field` holds what is left of `meant` after its upper bits were lost. */
static bool wrapped(const rkre_linter *l, const rkre_field *field, long long meant)
{
    long long held = lint_value(l, field), range = 1LL << field->width;
    return meant > held && (meant - held) % range == 0;
}

/* Reports a field that should hold `meant`, which `source` implies. False if it has wrapped. */
static bool expect(rkre_linter *l, const rkre_field *field, long long meant, const char *source)
{
    long long held = lint_is_set(l, field) ? lint_value(l, field) : meant;
    if (held == meant)
        return true;
    if (!wrapped(l, field, meant)) {
        rkre_lint_report(l, RULE_SIZE_MISMATCH, field, "is %lld, but %s gives %lld", held, source,
                         meant);
        return true;
    }
    bool harmless = rkre_lint_loses_only_zeros(l, field, meant);
    (harmless ? rkre_lint_doubt : rkre_lint_report)(
        l, RULE_FIELD_OVERFLOW, field,
        "%lld (from %s) overflows its %u bits, and is taken as %lld%s", meant, source, field->width,
        held, harmless ? "; the rows that it loses are zeros" : "");
    return harmless;
}

/* Two copies of one size. The wider field is the likelier to be right. */
static bool same(rkre_linter *l, const rkre_field *field, const rkre_field *other)
{
    if (!field || !lint_is_set(l, other))
        return true;
    if (wrapped(l, other, lint_value(l, field)))
        return expect(l, other, lint_value(l, field), field->full_name);
    return expect(l, field, lint_value(l, other), other->full_name);
}

/* The outputs along one axis must have inputs: past the padding, the CNA has nothing to send. */
static bool check_axis(rkre_linter *l, const rkre_field *input, const rkre_field *output,
                       const rkre_field *stride, const rkre_field *pad, long long window)
{
    if (!input || !lint_is_set(l, output) || !stride)
        return true;
    long long step = lint_value(l, stride), before = lint_value(l, pad);
    if (!step)
        return true;
    long long last = (lint_value(l, output) - 1) * step - before; /* where the last window starts */
    for (long long spare = 0; spare < RKRE_MIN(step, 8); spare++)
        if (!before && wrapped(l, input, last + window + spare))
            return expect(l, input, last + window + spare, output->full_name);
    long long size = lint_value(l, input);
    /* Rows are often padded to a multiple of some pixels. */
    long long slack = input == l->f->in_width ? 16 : 0;
    if (size && (last >= size + before || last + window + step + slack <= size))
        rkre_lint_report(l, RULE_SIZE_MISMATCH, input,
                         "is %lld, but the %lld outputs of %s cover %lld", size,
                         lint_value(l, output), output->full_name, last + window);
    return true;
}

static long long window(const rkre_linter *l, const rkre_field *kernel, const rkre_field *dilation)
{
    return (lint_value(l, kernel) - 1) * lint_value(l, dilation) + 1;
}

static bool check_input(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    bool fits = true;
    if (!lint_bits(l, f->deconv)) {
        fits &= check_axis(l, f->in_height, f->core_height, f->stride_y, f->pad_top,
                           window(l, f->kernel_height, f->dilation_y));
        fits &= check_axis(l, f->in_width, f->core_width, f->stride_x, f->pad_left,
                           window(l, f->kernel_width, f->dilation_x));
    }
    /* An image is fetched in units of its own, and so is a single pixel on the RK3566/8. */
    if (!fits || lint_bits(l, f->argb_in) ||
        (rkre_soc_has(l->soc, RKRE_TRAIT_FOLDED_PIXELS) && l->op.m == 1))
        return fits;
    fits &= same(l, f->dma_width, f->in_width);
    if (!rkre_soc_has(l->soc, RKRE_TRAIT_SHARED_ROWS) || !lint_bits(l, f->data_reuse))
        fits &= same(l, f->dma_height, f->in_height);
    fits &= same(l, f->dma_channels, f->in_channels);
    if (f->in_channels_real && lint_value(l, f->in_channels_real) > lint_value(l, f->in_channels))
        fits &= same(l, f->in_channels_real, f->in_channels);
    return fits;
}

static bool check_weights(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    const rkre_operand *weights = &l->op.operands[RKRE_OPERAND_WEIGHTS];
    if (!weights->used || !f->kernels || !f->core_channels)
        return true;
    bool fits = true;
    long long channels = lint_value(l, f->core_channels), kernels = lint_value(l, f->kernels);
    /* The CORE may round the kernels up to a whole group. */
    long long given = l->op.kind == RKRE_OP_DEPTHWISE ? weights->channels : kernels;
    /* With short groups, it need not count the kernel that fills up a pair. */
    bool fills_pair = rkre_soc_has(l->soc, RKRE_TRAIT_SHORT_GROUPS) && given % 2 == 0 &&
                      weights->dtype == RKRE_INT8;
    /* Nor those that fill up an atom behind an image. */
    uint32_t lanes = l->soc->atom_bytes * 8 / rkre_dtype_bits(weights->dtype);
    if (rkre_soc_has(l->soc, RKRE_TRAIT_SHORT_GROUPS) && lint_bits(l, f->argb_in) &&
        given == (long long)rkre_align((uint64_t)channels, lanes))
        given = channels;
    if (channels < given - fills_pair ||
        channels > (long long)rkre_align((uint64_t)given, 2ULL * weights->group))
        fits = same(l, l->op.kind == RKRE_OP_DEPTHWISE ? f->in_channels : f->kernels,
                    f->core_channels);
    if (!fits || !weights->mapped)
        return fits;

    long long elements = (long long)weights->width * weights->height * weights->channels;
    long long bytes = elements * rkre_dtype_bits(weights->dtype) / 8;
    fits = expect(l, f->kernel_bytes, bytes, "the size of a kernel");
    return expect(l, f->weight_bytes, bytes * weights->kernels, "the size of all kernels") && fits;
}

static bool check_zeros(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    /* A stride of 0 repeats a single row or column, as the vendor's broadcasts do. */
    bool repeats_x = lint_value(l, f->in_width) == 1 && lint_value(l, f->core_width) > 1;
    bool repeats_y = lint_value(l, f->in_height) == 1 && lint_value(l, f->core_height) > 1;
    const rkre_field *const counts[] = {
        f->in_width,
        f->in_height,
        f->in_channels,
        f->kernel_width,
        f->kernel_height,
        f->kernels,
        repeats_x ? NULL : f->stride_x,
        repeats_y ? NULL : f->stride_y,
    };
    for (size_t i = 0; i < RKRE_COUNT(counts); i++) {
        if (counts[i] && !lint_value(l, counts[i])) {
            rkre_lint_report(l, RULE_ZERO_SIZE, counts[i], "is 0");
            return false;
        }
    }
    return true;
}

/* The DPU takes each atom of a convolution for a pixel, and writes its greatest element. */
static bool takes_maxima(const rkre_linter *l)
{
    return l->f->piece_bytes && lint_bits(l, l->f->minmax) && lint_bits(l, l->f->piece_bytes);
}

static bool check_convolution(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    bool fits = check_input(l);
    fits &= check_weights(l);
    fits &= same(l, f->cna_out_width, f->core_width);
    bool atoms_are_pixels =
        takes_maxima(l) && (long long)l->op.n * lint_value(l, f->out_width) ==
                               lint_value(l, f->core_channels) * lint_value(l, f->core_width);
    fits &= atoms_are_pixels || same(l, f->out_width, f->core_width);
    fits &= same(l, f->out_height, f->core_height);
    fits &= atoms_are_pixels || same(l, f->out_channels, f->core_channels);
    if (lint_is_set(l, f->core_width))
        fits &= expect(l, f->cna_out_pixels,
                       lint_value(l, f->core_width) * lint_value(l, f->core_height),
                       "the CORE's width x height");
    return fits && check_zeros(l);
}

/* The reader and the writer may each cut the DPU's pixels into other rows. */
static bool same_pixels(rkre_linter *l, const rkre_field *width, const rkre_field *height)
{
    bool may = !lint_runs(l, RKRE_BLOCK_CNA) || rkre_soc_has(l->soc, RKRE_TRAIT_FOLDED_PIXELS);
    if (width && height && may && lint_value(l, width) * lint_value(l, height) == l->op.m)
        return true;
    bool fits = same(l, width, l->f->out_width);
    return same(l, height, l->f->out_height) && fits;
}

/* The writer takes each row for a group, as in the vendor's bilinear resize. */
static bool is_recut(const rkre_linter *l, const rkre_operand *output)
{
    const rkre_fields *f = l->f;
    if (output->mapped || !f->write_width || !f->write_channels)
        return false;
    return lint_value(l, f->write_width) * lint_value(l, f->write_height) *
               lint_value(l, f->write_channels) ==
           (long long)l->op.m * l->op.n;
}

static bool check_dpu(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    const rkre_operand *output = &l->op.operands[RKRE_OPERAND_OUTPUT];
    bool fits = true;
    /* Alone, the DPU's own rows count for nothing if its reader and its writer agree. */
    bool passes_through = !lint_runs(l, RKRE_BLOCK_CNA) && f->write_width && f->read_width &&
                          lint_value(l, f->write_width) == lint_value(l, f->read_width) &&
                          lint_value(l, f->write_height) == lint_value(l, f->read_height);
    /* A transposing DPU writes another shape than it computes. */
    if (output->end && !is_recut(l, output) && !takes_maxima(l) &&
        !lint_bits(l, f->transpose_original) && !lint_bits(l, f->transpose)) {
        uint64_t whole = rkre_align(l->op.n, RKRE_MAX(output->atom_elements, 1));
        fits &= passes_through || same_pixels(l, f->write_width, f->write_height);
        if (f->write_channels && lint_value(l, f->write_channels) != (long long)whole)
            fits &= same(l, f->write_channels, f->out_channels);
    }
    if (!f->main_address)
        return fits;
    bool reads = l->op.operands[RKRE_OPERAND_EW].used || !lint_runs(l, RKRE_BLOCK_CNA);
    if (reads && lint_bits(l, f->unpooling))
        return fits;
    if (reads && !passes_through)
        fits &= same_pixels(l, f->read_width, f->read_height);
    /* With short groups the DPU may be told the real channels, while its reader takes whole atoms.
     */
    uint32_t lanes = l->soc->atom_bytes * 8 / rkre_dtype_bits(lint_type(l, f->main_precision));
    bool fills_atom = rkre_soc_has(l->soc, RKRE_TRAIT_SHORT_GROUPS) &&
                      lint_value(l, f->read_channels) == (long long)rkre_align(l->op.n, lanes);
    if ((reads || l->op.operands[RKRE_OPERAND_BS].mapped) && !fills_atom)
        fits &= same(l, f->read_channels, f->out_channels);
    return fits;
}

static void check_pooling(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    check_axis(l, f->pool_in_width, f->pool_width, f->pool_stride_x, f->pool_pad_left,
               lint_value(l, f->pool_kernel_width));
    check_axis(l, f->pool_in_height, f->pool_height, f->pool_stride_y, f->pool_pad_top,
               lint_value(l, f->pool_kernel_height));
    same(l, f->pool_channels, f->pool_in_channels);
    if (!lint_runs(l, RKRE_BLOCK_PPU_RDMA))
        return;
    same(l, f->pool_read_width, f->pool_in_width);
    same(l, f->pool_read_height, f->pool_in_height);
    same(l, f->pool_read_channels, f->pool_in_channels);
}

bool rkre_lint_sizes(rkre_linter *l)
{
    if (lint_runs(l, RKRE_BLOCK_PPU) && l->f->pool_address)
        check_pooling(l);
    if (lint_runs(l, RKRE_BLOCK_CNA) && !check_convolution(l))
        return false;
    return !lint_runs(l, RKRE_BLOCK_DPU) || check_dpu(l);
}
