/* Rules on the CNA, its buffer and the CORE. */
#include "lint/check.h"

enum {
    ATOMS_PER_ENTRY = 4,
    DEPTHWISE_MODE = 3,
    GATES_NEEDED = 1 << 11 | 1 << 23 | 1 << 24,
    INT4_LARGEST_PRODUCT = 64,
};

static void check_precisions(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    const rkre_field *const front[] = {f->cna_precision, f->cna_in_precision, f->core_precision};
    rkre_dtype type = lint_type(l, f->cna_precision), out = lint_type(l, f->out_precision);

    for (size_t i = 0; i < RKRE_COUNT(front); i++) {
        rkre_dtype held = lint_type(l, front[i]);
        bool converted = front[i] == f->cna_in_precision && !lint_bits(l, f->cvt_bypass);
        if (held == RKRE_INT32 || held == RKRE_FP32)
            rkre_lint_report(l, RULE_PRECISION_CODE, front[i], "is %s, which only the DPU has",
                             rkre_dtype_name(held));
        else if (held != type && !converted)
            rkre_lint_report(l, RULE_MODE_MISMATCH, front[i], "is %s, but the CNA computes in %s",
                             rkre_dtype_name(held), rkre_dtype_name(type));
    }
    rkre_dtype dpu = lint_type(l, f->dpu_precision);
    if (dpu != type && type != RKRE_TF32)
        rkre_lint_report(l, RULE_MODE_MISMATCH, f->dpu_precision,
                         "is %s, but the CNA computes in %s", rkre_dtype_name(dpu),
                         rkre_dtype_name(type));

    if (!lint_bits(l, f->quantize) &&
        (type == RKRE_INT16 || (type == RKRE_INT8 && out == RKRE_INT8)))
        rkre_lint_report(l, RULE_MISSING_CONVERTER, f->quantize, "is 0 with %s input and %s output",
                         rkre_dtype_name(type), rkre_dtype_name(out));
    if (out == RKRE_FP16 && type == RKRE_FP16 && !lint_bits(l, f->to_fp16))
        (lint_is_set(l, f->to_fp16) ? rkre_lint_report : rkre_lint_doubt)(
            l, RULE_MISSING_CONVERTER, f->to_fp16, "is 0 with fp16 output");
}

static void check_modes(rkre_linter *l)
{
    const rkre_field *const modes[] = {l->f->conv_mode, l->f->dpu_conv_mode};
    uint32_t wanted = l->op.kind == RKRE_OP_DEPTHWISE ? DEPTHWISE_MODE : 0;
    for (size_t i = 0; i < RKRE_COUNT(modes); i++)
        if (lint_bits(l, modes[i]) != wanted)
            rkre_lint_report(l, RULE_MODE_MISMATCH, modes[i], "is %u, but DW_EN calls for %u",
                             lint_bits(l, modes[i]), wanted);
}

static void check_banks(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    uint32_t data = lint_bits(l, f->data_bank), weight = lint_bits(l, f->weight_bank);
    uint32_t banks = l->soc->cbuf_banks;

    if (!data || data >= banks)
        rkre_lint_report(l, RULE_CBUF_SPLIT, f->data_bank, "is %u, and must be 1 to %u", data,
                         banks - 1);
    else if (!weight)
        rkre_lint_report(l, RULE_CBUF_SPLIT, f->weight_bank, "is 0");
    else if (data + weight != banks)
        rkre_lint_doubt(l, RULE_CBUF_SPLIT, f->weight_bank,
                        "%u weight banks and %u data banks do not make %u", weight, data, banks);
    if (lint_bits(l, f->fc_data_bank))
        rkre_lint_report(l, RULE_FC_DATA_BANK, f->fc_data_bank, "is %u",
                         lint_bits(l, f->fc_data_bank));

    const rkre_operand *weights = &l->op.operands[RKRE_OPERAND_WEIGHTS];
    long long group = lint_value(l, f->kernel_bytes) * RKRE_MIN(weights->group, weights->kernels);
    if (weight && l->op.kind != RKRE_OP_DEPTHWISE &&
        group > (long long)weight * l->soc->cbuf_bank_bytes)
        rkre_lint_report(l, RULE_WEIGHT_BANKS, f->weight_bank,
                         "is %u, but one group of kernels takes %lld bytes", weight, group);
}

static void check_capacity(rkre_linter *l, const rkre_operand *input)
{
    const rkre_fields *f = l->f;
    /* An image's rows are counted in another way, which is not known. */
    if (lint_bits(l, f->argb_in))
        return;
    uint32_t entry = ATOMS_PER_ENTRY * l->soc->atom_bytes;
    unsigned long long row = (unsigned long long)input->width * input->channels *
                             rkre_dtype_bits(lint_type(l, f->cna_precision)) / 8;
    unsigned long long entries = lint_bits(l, f->data_entries), least = rkre_ceil_div(row, entry);
    /* A broadcast never steps to a second row, and the vendor gives its row no entries. */
    if (entries < least && (input->height > 1 || lint_bits(l, f->stride_y)))
        rkre_lint_report(l, RULE_DATA_ENTRIES, f->data_entries,
                         "is %llu, but a row of %llu bytes takes %llu", entries, row, least);

    unsigned long long stored = RKRE_MAX(entries, least) * entry;
    if (l->soc->feature_entries && stored / entry * input->height > l->soc->feature_entries)
        rkre_lint_report(l, RULE_CBUF_OVERFLOW, f->in_height,
                         "%u rows of %llu entries pass the %u that features can have",
                         input->height, stored / entry, l->soc->feature_entries);
    if (l->soc->feature_entries)
        return;
    unsigned long long room =
        (unsigned long long)lint_bits(l, f->data_bank) * l->soc->cbuf_bank_bytes;
    if (!room || stored * input->height <= room)
        return;
    bool spare = rkre_lint_spoils_only_zeros(l, (uint32_t)(room / stored));
    (spare ? rkre_lint_doubt : rkre_lint_report)(
        l, RULE_CBUF_OVERFLOW, f->data_bank,
        "is %u, but %u rows of %llu bytes, rounded up to %llu in %u-byte entries, need %llu "
        "banks: the last rows, from row %llu on, are wrong%s",
        lint_bits(l, f->data_bank), input->height, row, stored, entry,
        (unsigned long long)rkre_ceil_div(stored * input->height, l->soc->cbuf_bank_bytes),
        room / stored, spare ? "; their input is zeros" : "");
}

/* A short group works if its weights are packed to match, as the vendor's and Mesa's are. Its
 * kernels or channels start at element `first`, and each takes `unit` elements. */
static void check_packing(rkre_linter *l, const rkre_field *field, const char *name, uint32_t count,
                          uint32_t group, int64_t first, int64_t unit)
{
    uint32_t last = count % group;
    lint_padding padding = rkre_lint_padding(l, &l->op.operands[RKRE_OPERAND_WEIGHTS], first,
                                             last * unit, (group - last) * unit);
    /* A compiled model's weights are as its compiler packed them. */
    if (padding != PADDING_ABSENT && !l->compiled)
        rkre_lint_doubt(l, RULE_PARTIAL_GROUP, field, "%s = %u is not a multiple of %u%s", name,
                        count, group,
                        padding == PADDING_PRESENT ? ", but the weights seem padded to one" : "");
}

static void check_groups(rkre_linter *l, const rkre_operand *weights)
{
    const rkre_fields *f = l->f;
    if (!weights->used || l->op.kind == RKRE_OP_DEPTHWISE)
        return;
    uint32_t n = weights->kernels, k = weights->channels, run = weights->channel_group;
    bool gemm = l->op.kind == RKRE_OP_GEMM;
    if (l->op.n % weights->group && weights->dtype == RKRE_INT8 &&
        lint_type(l, f->out_precision) == RKRE_INT8)
        rkre_lint_report(l, RULE_PARTIAL_GROUP, f->out_channels,
                         "%u channels of int8 output are not a multiple of %u", l->op.n,
                         weights->group);
    /* With one run of channels, padded kernels would lie past all that is read. */
    else if (gemm && n % weights->group && k > run)
        check_packing(l, f->kernels, "N", n, weights->group, (int64_t)(n - n % weights->group) * k,
                      run);
    if (gemm && k % run)
        check_packing(l, f->in_channels, "K", k, run,
                      (int64_t)(k - k % run) * RKRE_MIN(n, weights->group), 1);
}

static void check_surface_stride(rkre_linter *l, const rkre_operand *input)
{
    if (!input->mapped || lint_bits(l, l->f->group_line_off) ||
        input->channels <= input->atom_elements)
        return;
    long long held = lint_value(l, l->f->surface_stride),
              dense = input->width * (input->height - 4LL);
    /* A larger stride is right for a tile of a taller cube. The vendor pads two or three pixels to
     * four, and then does so in the output too. */
    bool is_dense = lint_value(l, l->f->output_stride) == input->height;
    if (held < dense ||
        (held == 0 && dense < 0 && input->width == 1 && is_dense && !l->step->position))
        rkre_lint_report(l, RULE_SURFACE_STRIDE, l->f->surface_stride,
                         "is %lld, but dense surfaces of %u rows need %lld", held, input->height,
                         dense);
}

static void check_pad_value(rkre_linter *l, const rkre_operand *input)
{
    const rkre_fields *f = l->f;
    const rkre_operand *weights = &l->op.operands[RKRE_OPERAND_WEIGHTS];
    uint32_t value = lint_bits(l, f->pad_value), repeated = (value & 0xff) * 0x01010101U;
    bool padded = lint_bits(l, f->pad_top) || lint_bits(l, f->pad_left) ||
                  (lint_value(l, f->core_width) - 1) * lint_value(l, f->stride_x) + weights->width >
                      input->width;
    /* Mesa's working programs repeat it in the low half alone. */
    if (l->op.kind == RKRE_OP_DEPTHWISE && input->dtype == RKRE_INT8 && padded &&
        (value ^ repeated) & 0xffff)
        rkre_lint_report(l, RULE_PAD_VALUE, f->pad_value, "is 0x%08x, not 0x%08x", value, repeated);
}

void rkre_lint_convolution(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    const rkre_operand *input = &l->op.operands[RKRE_OPERAND_INPUT];
    const rkre_operand *weights = &l->op.operands[RKRE_OPERAND_WEIGHTS];
    check_precisions(l);
    check_modes(l);
    if (f->data_bank && f->weight_bank)
        check_banks(l);
    check_capacity(l, input);
    check_groups(l, weights);
    check_surface_stride(l, input);
    check_pad_value(l, input);

    long long terms = (long long)weights->channels * weights->width * weights->height;
    if (weights->dtype == RKRE_INT4 && lint_type(l, f->out_precision) == RKRE_INT16 &&
        terms * INT4_LARGEST_PRODUCT > INT16_MAX)
        rkre_lint_report(l, RULE_INT4_SATURATION, f->out_precision,
                         "a sum of %lld products can reach %lld", terms,
                         terms * INT4_LARGEST_PRODUCT);
    if (f->mac_gating && ~lint_bits(l, f->mac_gating) & GATES_NEEDED)
        rkre_lint_report(l, RULE_MAC_GATING, f->mac_gating, "is 0x%08x, which clears 0x%08x",
                         lint_bits(l, f->mac_gating), ~lint_bits(l, f->mac_gating) & GATES_NEEDED);
}
