/* Rules on the DPU, its readers and its LUT, and on the PPU. */
#include "lint/check.h"

enum {
    SAFE_WIDTH = 7680, /* vendor programs reach 7225 */
    COMBINE_MAIN = 1,
    COMBINE_INPUT = 3,
    /* What a BS or BN reader fetches. */
    FETCH_ALU = 1,
    FETCH_ZERO_POINT = 2,
    FETCH_MUL = 4,
    EW_ADD = 2,
    OUTPUT_TO_PPU = 1,
    OUTPUT_TO_MEMORY = 2,
    FLAT_RUN = 8, /* equal LUT entries */
};

static bool is_integer(rkre_dtype type)
{
    return type == RKRE_INT4 || type == RKRE_INT8 || type == RKRE_INT16 || type == RKRE_INT32;
}

/* The atoms that one group of channels yields per pixel, or 0 where that is not known. */
static uint32_t atoms_per_group(const rkre_linter *l, const rkre_operand *output)
{
    const rkre_fields *f = l->f;
    if (lint_runs(l, RKRE_BLOCK_CNA))
        return output->group / output->atom_elements;
    if (f->unpool_height && lint_bits(l, f->unpooling))
        return (uint32_t)lint_value(l, f->unpool_height);
    uint32_t held = lint_bits(l, f->size_e_0);
    bool agree = held == lint_bits(l, f->size_e_1) && held == lint_bits(l, f->size_e_2);
    /* Nobody has described a DPU-only task that has other groups all through. */
    if (agree && output->group_stride == (held + 1) * output->surface_stride)
        return 0;
    uint32_t in = rkre_dtype_bits(lint_type(l, f->dpu_in_precision));
    uint32_t out = rkre_dtype_bits(output->dtype);
    if (out <= in)
        return 1;
    /* A task that widens may leave the upper atoms of each group out. */
    uint32_t most = RKRE_MAX(held, RKRE_MAX(lint_bits(l, f->size_e_1), lint_bits(l, f->size_e_2)));
    return in && most >= out / in ? out / in : 0;
}

static void check_output_shape(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    const rkre_operand *output = &l->op.operands[RKRE_OPERAND_OUTPUT];
    const rkre_field *const sizes[] = {f->size_e_0, f->size_e_1, f->size_e_2};
    if (!output->atom_elements)
        return;
    uint32_t atoms = atoms_per_group(l, output);
    for (size_t i = 0; i < RKRE_COUNT(sizes) && atoms; i++) {
        uint32_t held = lint_bits(l, sizes[i]);
        if (held == atoms - 1)
            continue;
        /* Where no value would fit, the combination is one that nobody has described. */
        (atoms > 8 ? rkre_lint_doubt : rkre_lint_report)(
            l, RULE_SIZE_E, sizes[i],
            "holds %u, but a group is %u atoms of %s, which is stored as %u", held, atoms,
            rkre_dtype_name(output->dtype), atoms - 1);
        break;
    }
    if (f->notch_1 && lint_bits(l, f->notch_0) != lint_bits(l, f->notch_1))
        rkre_lint_report(l, RULE_NOTCH_HALVES, f->notch_1, "is %u, but NOTCH_ADDR_0 is %u",
                         lint_bits(l, f->notch_1), lint_bits(l, f->notch_0));
}

/* The two readers fetch alternate surfaces of the input, for an output of half the size. */
static bool combines_input(const rkre_linter *l)
{
    const rkre_fields *f = l->f;
    return !lint_runs(l, RKRE_BLOCK_CNA) && lint_bits(l, f->combine) == COMBINE_INPUT &&
           f->dpu_combines && lint_bits(l, f->dpu_combines) && !lint_bits(l, f->ew_disable);
}

static void check_alone(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    const rkre_field *const from_memory[] = {f->dpu_from_memory, f->main_from_memory};
    for (size_t i = 0; i < RKRE_COUNT(from_memory); i++)
        if (!lint_bits(l, from_memory[i]))
            rkre_lint_doubt(l, RULE_READER_UNFED, from_memory[i],
                            "is 0, so the DPU waits for a convolution that does not run");
    if (lint_bits(l, f->main_disable))
        rkre_lint_doubt(l, RULE_READER_UNFED, f->main_disable, "is set, so nothing feeds the DPU");
    if (lint_bits(l, f->combine) & COMBINE_MAIN && !combines_input(l))
        rkre_lint_report(l, RULE_COMBINE_ALONE, f->combine, "is %u with no convolution",
                         lint_bits(l, f->combine));
    if (lint_value(l, f->out_width) > SAFE_WIDTH)
        rkre_lint_report(l, RULE_DPU_WIDTH, f->out_width, "is %lld", lint_value(l, f->out_width));
    /* One channel in a single surface is a tensor of one channel. */
    long long bits =
        lint_value(l, f->out_channels) * rkre_dtype_bits(lint_type(l, f->out_precision));
    if (!lint_bits(l, f->out_channels_real) && bits > 8LL * l->soc->atom_bytes)
        rkre_lint_report(l, RULE_ORIGINAL_CHANNELS, f->out_channels_real,
                         "names 1 of the %lld channels", lint_value(l, f->out_channels));
}

static void check_behind_convolution(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    const rkre_operand *added = &l->op.operands[RKRE_OPERAND_EW];
    const rkre_operand *output = &l->op.operands[RKRE_OPERAND_OUTPUT];

    if (lint_bits(l, f->dpu_from_memory))
        (lint_runs(l, RKRE_BLOCK_DPU_RDMA) ? rkre_lint_doubt : rkre_lint_report)(
            l, RULE_READER_UNFED, f->dpu_from_memory, "is set, so the DPU ignores the convolution");
    if (!lint_runs(l, RKRE_BLOCK_DPU_RDMA))
        return;
    bool combined = lint_bits(l, f->combine) & COMBINE_MAIN;
    if (!lint_bits(l, f->main_disable) && !combined)
        rkre_lint_report(l, RULE_READER_UNFED, f->main_disable,
                         "is 0, so the main reader runs with nothing to feed");
    if (combined && added->used && output->used && added->address == output->address &&
        lint_knows(l, RKRE_UNKNOWN_ADDRESSES))
        rkre_lint_report(l, RULE_EW_IN_PLACE, added->field,
                         "the tensor at 0x%08x is also the output", (uint32_t)added->address);
}

/* `source` makes a stage take an operand from memory, which `reader` must fetch. */
static void check_fed(rkre_linter *l, const rkre_field *source, const rkre_field *reader,
                      bool fetched)
{
    if (!lint_bits(l, source))
        return;
    if (!lint_runs(l, RKRE_BLOCK_DPU_RDMA))
        rkre_lint_report(
            l, RULE_OPERAND_UNFED, source,
            "takes an operand from memory, but the enable bitmap 0x%02x lacks DPU_RDMA",
            l->step->enable);
    else if (!fetched)
        rkre_lint_doubt(l, RULE_OPERAND_UNFED, source, "takes an operand from memory, but %s is %u",
                        reader->full_name, lint_bits(l, reader));
}

static void check_bs(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    uint32_t fetched = lint_runs(l, RKRE_BLOCK_DPU_RDMA) ? lint_bits(l, f->bs_use) : 0;
    if (!lint_bits(l, f->zero_point_bypass))
        check_fed(l, f->zero_point_source, f->bs_use, fetched & FETCH_ZERO_POINT);
    if (lint_bits(l, f->bs_bypass))
        return;
    if (!lint_bits(l, f->bs_alu_bypass))
        check_fed(l, f->bs_alu_source, f->bs_use, fetched & FETCH_ALU);
    if (lint_bits(l, f->bs_mul_bypass))
        return;
    check_fed(l, f->bs_mul_source, f->bs_use, fetched & FETCH_MUL);
    if (is_integer(lint_type(l, f->dpu_precision)) && !lint_bits(l, f->bs_prelu) &&
        lint_bits(l, f->bs_shift) && !lint_bits(l, f->bs_shift_negative))
        rkre_lint_report(l, RULE_NEGATIVE_SHIFT, f->bs_shift_negative,
                         "is 0, but positive products are shifted by %u",
                         lint_bits(l, f->bs_shift));
}

static void check_bn_source(rkre_linter *l, const rkre_field *bypass, const rkre_field *source,
                            uint32_t part)
{
    if (lint_bits(l, l->f->bn_bypass) || lint_bits(l, bypass) || !lint_bits(l, source))
        return;
    check_fed(l, source, l->f->bn_use,
              lint_runs(l, RKRE_BLOCK_DPU_RDMA) && lint_bits(l, l->f->bn_use) & part);
    /* The vendor takes multipliers from memory anywhere, and addends in DPU-only tasks. */
    if (part == FETCH_ALU && lint_runs(l, RKRE_BLOCK_CNA))
        rkre_lint_report(l, RULE_BN_FROM_MEMORY, source, "is set behind a convolution");
}

static void check_ew(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    bool active = !lint_bits(l, f->ew_bypass) && !lint_bits(l, f->ew_op_bypass);
    if (!active || !lint_bits(l, f->ew_source)) {
        if (lint_runs(l, RKRE_BLOCK_DPU_RDMA) && f->ew_disable && !lint_bits(l, f->ew_disable) &&
            !l->op.operands[RKRE_OPERAND_EW].used && !combines_input(l))
            rkre_lint_doubt(l, RULE_READER_UNFED, f->ew_disable,
                            "is 0, but the EW stage takes no operand from memory");
        return;
    }
    check_fed(l, f->ew_source, f->ew_disable,
              lint_runs(l, RKRE_BLOCK_DPU_RDMA) && !lint_bits(l, f->ew_disable));
    if (lint_type(l, f->dpu_precision) != RKRE_FP16 ||
        l->op.operands[RKRE_OPERAND_EW].dtype != RKRE_FP16)
        return;
    bool bypassed = lint_bits(l, f->ew_convert_bypass);
    if (lint_bits(l, f->ew_multiplies) && !bypassed)
        rkre_lint_report(l, RULE_EW_CONVERTER, f->ew_convert_bypass, "is 0 in an fp16 multiply");
    else if (!lint_bits(l, f->ew_multiplies) && lint_bits(l, f->ew_algorithm) == EW_ADD && bypassed)
        rkre_lint_report(l, RULE_EW_CONVERTER, f->ew_convert_bypass, "is set in an fp16 add");
}

/* The last value that a task's own words give a field, or `otherwise`. */
static int64_t written_in(const rkre_task *task, const rkre_field *field, int64_t otherwise)
{
    for (uint32_t i = 0; field && i < task->word_count; i++)
        if (rkre_word_offset(task->words[i]) == field->offset)
            otherwise = rkre_field_get(field, rkre_word_value(task->words[i]));
    return otherwise;
}

/* The spikes come from MINUS_EXP, which is taken from the exponent of an fp16 result even if that
 * is 0. The vendor's next task either passes through fp32 or adds 1. */
static bool next_task_is_safe(const rkre_linter *l)
{
    const rkre_fields *f = l->f;
    const rkre_task *next = l->step->task + 1;
    return l->step->position + 1 < l->step->range->count &&
           (written_in(next, f->out_precision, RKRE_FP16) != RKRE_FP16 ||
            !written_in(next, f->out_minus_exp, 1) ||
            (int32_t)written_in(next, f->out_offset, 0) > 0);
}

static void check_lut_entries(rkre_linter *l)
{
    const rkre_task *task = l->step->task;
    const rkre_field *data = l->f->lut_data;
    uint32_t zeros = 0, run = 0, longest = 0, previous = 0;
    for (uint32_t i = 0; i < task->word_count; i++) {
        if (rkre_word_offset(task->words[i]) != data->offset)
            continue;
        uint32_t entry = rkre_field_get(data, rkre_word_value(task->words[i]));
        run = entry == previous ? run + 1 : 1;
        longest = RKRE_MAX(longest, run);
        /* A lone 0 is the write that every vendor task makes while the port is closed. */
        zeros += !entry && run > 1;
        previous = entry;
    }
    if (zeros)
        rkre_lint_report(l, RULE_LUT_TABLE, data, "the table has runs of entries that are 0");
    else if (longest >= FLAT_RUN)
        rkre_lint_report(l, RULE_LUT_TABLE, data, "the table is flat for %u entries", longest);
}

static void check_converter(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    const rkre_field *const precisions[] = {f->dpu_in_precision, f->dpu_precision,
                                            f->out_precision};
    for (size_t i = 0; i < RKRE_COUNT(precisions); i++)
        if (lint_type(l, precisions[i]) == RKRE_TF32)
            rkre_lint_report(l, RULE_PRECISION_CODE, precisions[i],
                             "is 7 (tf32), which the DPU lacks");

    rkre_dtype out = lint_type(l, f->out_precision);
    if (is_integer(out) && lint_bits(l, f->out_scale) > INT16_MAX)
        rkre_lint_report(l, RULE_OUTPUT_SCALE, f->out_scale, "0x%x is taken as %d",
                         lint_bits(l, f->out_scale), (int16_t)lint_bits(l, f->out_scale));
    bool looks_up = !lint_bits(l, f->ew_bypass) && !lint_bits(l, f->lut_bypass);
    if (looks_up && out == RKRE_FP16 && (int32_t)lint_bits(l, f->out_offset) < 0)
        rkre_lint_report(l, RULE_LUT_TABLE, f->out_offset, "is negative behind the LUT");
}

static void check_destination(rkre_linter *l)
{
    uint32_t mode = lint_bits(l, l->f->output_mode);
    bool to_ppu = mode & OUTPUT_TO_PPU;
    if (!l->f->output_mode || !rkre_soc_has(l->soc, RKRE_TRAIT_PPU_LINK))
        return;
    if (to_ppu && !lint_runs(l, RKRE_BLOCK_PPU))
        rkre_lint_report(
            l, RULE_ENABLE_MISMATCH, l->f->output_mode,
            "sends the result to the PPU, which the enable bitmap 0x%02x does not start",
            l->step->enable);
    else if (!to_ppu && !(mode & OUTPUT_TO_MEMORY))
        rkre_lint_report(l, RULE_ENABLE_MISMATCH, l->f->output_mode,
                         "is 0, so the result goes nowhere");
}

void rkre_lint_dpu(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    /* A block that the dictionary does not describe is not judged. */
    if (lint_runs(l, RKRE_BLOCK_DPU_RDMA) && !f->main_address && !f->main_disable)
        return;
    check_destination(l);
    check_output_shape(l);
    if (lint_runs(l, RKRE_BLOCK_CNA))
        check_behind_convolution(l);
    else
        check_alone(l);
    check_bs(l);
    check_bn_source(l, f->bn_alu_bypass, f->bn_alu_source, FETCH_ALU);
    check_bn_source(l, f->bn_mul_bypass, f->bn_mul_source, FETCH_MUL);
    check_ew(l);
    check_converter(l);
    if (l->op.kind == RKRE_OP_LUT_LOAD && !next_task_is_safe(l))
        check_lut_entries(l);
}

void rkre_lint_pooling(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    bool reads = lint_runs(l, RKRE_BLOCK_PPU_RDMA);
    if (!f->pool_address && !f->pool_method)
        return;
    if (reads && !lint_bits(l, f->pool_element_size))
        rkre_lint_report(l, RULE_POOLING_SETUP, f->pool_element_size, "is 0");
    if (f->pool_from_memory && reads != (lint_bits(l, f->pool_from_memory) != 0))
        rkre_lint_report(l, RULE_ENABLE_MISMATCH, f->pool_from_memory, "is %u, but PPU_RDMA is %s",
                         !reads, reads ? "started" : "not started");
}
