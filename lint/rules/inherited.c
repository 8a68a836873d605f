/* Rules on what a task takes over from earlier ones: registers, and the contents of CBUF. */
#include <stdio.h>

#include "core/output.h"
#include "lint/check.h"

static bool add_needed(rkre_linter *l, const rkre_field *const *fields, size_t count, bool geometry)
{
    for (size_t i = 0; i < count; i++) {
        bool listed = !fields[i] || !fields[i]->reg;
        for (size_t j = 0; j < l->needed_count && !listed; j++)
            listed = l->needed[j].reg == fields[i]->reg;
        if (listed)
            continue;
        lint_needed *needed = RKRE_PUSH(l->needed, l->needed_count, l->needed_capacity);
        if (!needed)
            return false;
        *needed = (lint_needed){fields[i]->reg, geometry};
    }
    return true;
}

bool rkre_lint_list_needed(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    /* Registers that are never 0 in a working task, so that no program can do without them. */
    const rkre_field *const geometry[] = {
        f->in_width,      f->in_channels,    f->kernels,           f->weight_bytes,
        f->data_bank,     f->stride_x,       f->feature_address,   f->weight_address,
        f->core_channels, f->output_address, f->out_channels,      f->output_mode,
        f->main_disable,  f->pool_address,   f->pool_read_address,
    };
    /* Minimal programs leave these out when they are 0, and work after a reset. */
    const rkre_field *const steering[] = {
        f->conv_mode,
        f->cna_out_width,
        f->cna_out_pixels,
        f->kernel_bytes,
        f->data_entries,
        f->cvt_bypass,
        f->fc_skip,
        f->pad_top,
        f->line_stride,
        f->surface_stride,
        f->dma_width,
        f->dma_channels,
        f->decompress,
        f->core_precision,
        f->core_width,
        f->out_precision,
        f->output_stride,
        f->out_width,
        f->out_height,
        f->notch_0,
        f->bs_bypass,
        f->size_e_0,
        f->write_channels,
        f->write_width,
        f->bn_bypass,
        f->ew_bypass,
        f->out_offset,
        f->out_scale,
        f->group_stride,
        f->read_width,
        f->read_height,
        f->read_channels,
        f->bs_use,
        f->bn_use,
        f->ew_disable,
        f->main_line_gap,
        f->main_surface_gap,
        f->pool_in_width,
        f->pool_in_height,
        f->pool_in_channels,
        f->pool_width,
        f->pool_height,
        f->pool_channels,
        f->pool_method,
        f->pool_kernel_width,
        f->pool_pad_top,
        f->pool_output_stride,
        f->pool_precision,
        f->pool_read_width,
        f->pool_read_height,
        f->pool_read_channels,
        f->pool_line_stride,
        f->pool_surface_stride,
        f->pool_element_size,
    };
    return add_needed(l, geometry, RKRE_COUNT(geometry), true) &&
           add_needed(l, steering, RKRE_COUNT(steering), false);
}

typedef struct unset {
    const rkre_register *first;
    unsigned count;
} unset;

/* The needed registers of running blocks that were last written before the task `since`. */
static unset find_unset(const rkre_linter *l, bool geometry, uint32_t since)
{
    unset found = {0};
    for (size_t i = 0; i < l->needed_count; i++) {
        const rkre_register *reg = l->needed[i].reg;
        if (l->needed[i].geometry != geometry || !rkre_regfile_holds(reg->offset) ||
            !lint_runs(l, (rkre_block)(reg->offset >> 12)) ||
            rkre_regfile_stamp(l->step->regs, reg->offset) >= since)
            continue;
        if (!found.count++)
            found.first = reg;
    }
    return found;
}

static const char *origin(const rkre_linter *l, const rkre_register *reg)
{
    return rkre_regfile_stamp(l->step->regs, reg->offset) ? "an earlier job"
                                                          : "whatever ran before the capture";
}

/* Beside a convolution, DPU_RDMA needs only to be told that it has nothing to read. Alone, it
 * reads well enough for allbilly's division without being told how. */
static bool lacks_only_reader(const rkre_linter *l, unset stale)
{
    return stale.count == 1 && l->f->main_disable && stale.first == l->f->main_disable->reg;
}

bool rkre_lint_inherited(rkre_linter *l)
{
    const rkre_regfile *regs = l->step->regs;
    /* Where tasks may be missing or out of order, only one that stands alone can be judged. */
    if (!lint_knows(l, RKRE_UNKNOWN_HISTORY | RKRE_UNKNOWN_SUBMITS) ||
        l->step->range->count < l->step->range->slot.count)
        return !find_unset(l, true, regs->now).count;

    unset stale = find_unset(l, true, regs->job_start);
    if (lacks_only_reader(l, stale)) {
        if (lint_runs(l, RKRE_BLOCK_CNA) && !lint_bits(l, l->f->main_disable)) {
            rkre_lint_report(l, RULE_READER_UNFED, l->f->main_disable,
                             "DPU_RDMA is started and never set up");
            return false;
        }
        rkre_lint_report(l, RULE_LEFTOVER_REGISTER, NULL, "%s comes from %s", stale.first->name,
                         origin(l, stale.first));
    } else if (stale.count) {
        rkre_lint_report(
            l, RULE_STALE_GEOMETRY, NULL, "%s%s and %u more essential registers come from %s",
            l->step->position == 1
                ? "this delta task inherits from two tasks back, before the job began: "
                : "",
            stale.first->name, stale.count - 1, origin(l, stale.first));
        return false;
    }
    unset left = find_unset(l, false, regs->job_start);
    char more[48] = " comes";
    if (left.count > 1)
        snprintf(more, sizeof more, " and %u more register%s come", left.count - 1,
                 rkre_plural(left.count - 1));
    if (left.count)
        rkre_lint_report(l, RULE_LEFTOVER_REGISTER, NULL, "%s (0x%x)%s from %s", left.first->name,
                         rkre_regfile_read(regs, left.first->offset), more, origin(l, left.first));
    return true;
}

static bool same_operand(const rkre_linter *l, const rkre_operand *a, const rkre_operand *b)
{
    return a->end <= b->end && a->channels == b->channels &&
           (a->address == b->address || !lint_knows(l, RKRE_UNKNOWN_ADDRESSES));
}

static void check_reuse(rkre_linter *l, const lint_resident *before, const lint_resident *now)
{
    const rkre_fields *f = l->f;
    bool weights = lint_bits(l, f->weight_reuse), features = lint_bits(l, f->data_reuse);
    const rkre_field *field = weights ? f->weight_reuse : f->data_reuse;
    long long room = (long long)now->weight_banks * l->soc->cbuf_bank_bytes;

    if (weights && now->weights.end > room)
        rkre_lint_report(l, RULE_STALE_REUSE, field,
                         "the weights take %lld bytes, but their banks hold %lld",
                         (long long)now->weights.end, room);
    else if ((!weights && !features) || !lint_knows(l, RKRE_UNKNOWN_HISTORY | RKRE_UNKNOWN_SUBMITS))
        return;
    else if (!before->valid)
        rkre_lint_doubt(l, RULE_STALE_REUSE, field, "no earlier task of this job has filled CBUF");
    else if (weights && !same_operand(l, &now->weights, &before->weights))
        rkre_lint_report(l, RULE_STALE_REUSE, field, "the convolution before it had other weights");
    else if (features && !same_operand(l, &now->features, &before->features))
        rkre_lint_report(l, RULE_STALE_REUSE, f->data_reuse,
                         "the convolution before it had other features");
    else if (now->data_banks != before->data_banks)
        rkre_lint_doubt(l, RULE_STALE_REUSE, field,
                        "the convolution before it split the banks differently");
}

void rkre_lint_reuse(rkre_linter *l)
{
    if (!l->f->data_bank || !l->f->weight_bank)
        return;
    lint_resident *before = &l->resident[l->step->core];
    lint_resident now = {
        .valid = true,
        .submit = l->submit_id,
        .data_banks = lint_bits(l, l->f->data_bank),
        .weight_banks = lint_bits(l, l->f->weight_bank),
        .features = l->op.operands[RKRE_OPERAND_INPUT],
        .weights = l->op.operands[RKRE_OPERAND_WEIGHTS],
    };
    before->valid &= before->submit == l->submit_id;
    check_reuse(l, before, &now);
    *before = now;
}
