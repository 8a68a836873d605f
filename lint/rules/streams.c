/* Rules on blocks that are sent less or more than they wait for. Each was measured on the RK3566/8
 * or the RK3576, and holds on the chips that list it. */
#include "lint/check.h"

enum {
    NARROW_MAP = 14, /* columns */
    SURFACE_PIXELS = 4,
    PER_PIXEL = 1, /* ERDMA_DATA_MODE */
};

static void check_operand_length(rkre_linter *l)
{
    const rkre_operand *operand = &l->op.operands[RKRE_OPERAND_BS];
    if (!l->f->bs_length || !operand->mapped)
        return;
    long long held = lint_value(l, l->f->bs_length);
    long long needed = (long long)rkre_ceil_div((uint64_t)operand->end, l->soc->atom_bytes);
    if (held < needed)
        rkre_lint_report(l, RULE_OPERAND_LENGTH, l->f->bs_length,
                         "fetches %lld atoms, but the operands of %u channels take %lld", held,
                         operand->channels, needed);
}

static void check_residual(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    const rkre_operand *added = &l->op.operands[RKRE_OPERAND_EW];
    if (!added->mapped || lint_bits(l, f->ew_mode) != PER_PIXEL || lint_bits(l, f->combine) ||
        added->channels <= 2 * added->atom_elements)
        return;
    if (l->op.kind == RKRE_OP_DEPTHWISE && added->dtype == RKRE_INT8) {
        rkre_lint_report(l, RULE_DEPTHWISE_RESIDUAL, f->ew_source, "is set in a depthwise task");
        return;
    }
    int64_t own = (added->height - 1) * added->line_stride / l->soc->atom_bytes + added->width;
    long long rest = added->surface_stride / l->soc->atom_bytes - own;
    if (rest >= 0 && lint_value(l, f->main_surface_gap) != rest)
        rkre_lint_report(l, RULE_RESIDUAL_NOTCH, f->main_surface_gap,
                         "is %lld, but %lld atoms of each surface lie outside the task",
                         lint_value(l, f->main_surface_gap), rest);
}

static void check_fetch(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    const rkre_operand *input = &l->op.operands[RKRE_OPERAND_INPUT];
    if (f->fetch_flags && lint_is_set(l, f->fetch_flags) && !(lint_bits(l, f->fetch_flags) & 1))
        rkre_lint_report(l, RULE_FETCH_FLAG, f->fetch_flags, "has bit 20 of the register clear");
    if (l->op.kind == RKRE_OP_GEMM)
        return;
    long long pixels = (long long)input->width * input->height;
    if (input->mapped && input->channels > input->atom_elements && input->width > 1 &&
        pixels % SURFACE_PIXELS && input->surface_stride == pixels * l->soc->atom_bytes)
        rkre_lint_report(l, RULE_SURFACE_ALIGNMENT, f->surface_stride,
                         "is %lld, which is not a multiple of %d", pixels, SURFACE_PIXELS);
    long long step = l->op.window.stride[0], plain = step + l->op.window.kernel[0];
    long long columns = lint_value(l, f->core_width), grains = lint_value(l, f->grains);
    if (step && columns > 1 && columns < NARROW_MAP && grains <= plain && grains < input->height)
        rkre_lint_report(l, RULE_FEATURE_GRAINS, f->grains,
                         "is %lld, where the vendor has up to %lld for rows of %lld", grains,
                         plain + 2 * step, columns);
}

static void check_last_group(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    const rkre_operand *output = &l->op.operands[RKRE_OPERAND_OUTPUT];
    rkre_dtype type = lint_type(l, f->cna_precision);
    uint32_t group = rkre_kernel_group(l->soc, type, l->op.kind == RKRE_OP_DEPTHWISE);
    if (l->op.kind == RKRE_OP_DEPTHWISE && type == RKRE_INT8 && l->op.n < group)
        rkre_lint_report(l, RULE_DEPTHWISE_GROUP, f->core_channels, "is %u, and a group has %u",
                         l->op.n, group);
    if (!f->size_e_last || !output->atom_elements)
        return;
    long long atoms = (l->op.n - 1) % group / output->atom_elements + 1;
    atoms = RKRE_MIN(atoms, lint_value(l, f->size_e_0));
    if (lint_value(l, f->size_e_last) < atoms)
        rkre_lint_report(l, RULE_SIZE_E_LAST, f->size_e_last,
                         "holds %u, but the last group of %u channels is %lld atoms, which is "
                         "stored as %lld",
                         lint_bits(l, f->size_e_last), l->op.n, atoms, atoms - 1);
}

static void check_pool_axis(rkre_linter *l, const rkre_field *input, const rkre_field *output,
                            size_t axis)
{
    const rkre_window_shape *w = &l->op.window;
    long long size = lint_value(l, input);
    long long reach =
        (lint_value(l, output) - 1) * w->stride[axis] + w->kernel[axis] - w->pad[axis];
    if (reach > size + w->pad[2 + axis])
        rkre_lint_report(l, RULE_POOL_STARVES, input,
                         "is %lld with %u of padding after it, but the windows reach %lld", size,
                         w->pad[2 + axis], reach);
    else if (reach < size)
        rkre_lint_report(l, RULE_POOL_SURPLUS, input, "is %lld, but the windows reach only %lld",
                         size, reach);
}

static void check_pool_buffer(rkre_linter *l)
{
    const rkre_task *task = l->step->task;
    if (!l->step->position || !l->memory ||
        !lint_knows(l, RKRE_UNKNOWN_BUFFERS | RKRE_UNKNOWN_ADDRESSES))
        return;
    const rkre_buffer *own = rkre_memory_find(l->memory, l->submit->domain, task->address);
    const rkre_buffer *other = rkre_memory_find(l->memory, l->submit->domain, task[-1].address);
    if (own && other && own != other)
        rkre_lint_report(l, RULE_POOL_BUFFER, NULL,
                         "its words are in buffer %u, and those of the task before in buffer %u",
                         own->id, other->id);
}

void rkre_lint_streams(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    if (l->op.kind == RKRE_OP_UNKNOWN)
        return;
    check_operand_length(l);
    if (lint_runs(l, RKRE_BLOCK_CNA)) {
        check_fetch(l);
        check_last_group(l);
        check_residual(l);
    } else if (lint_runs(l, RKRE_BLOCK_DPU_RDMA) && lint_bits(l, f->unpooling) &&
               lint_value(l, f->out_height) > lint_value(l, f->read_height)) {
        rkre_lint_report(l, RULE_UNPOOL_HEIGHT, f->out_height, "is %lld, but %lld rows are read",
                         lint_value(l, f->out_height), lint_value(l, f->read_height));
    }
    if (lint_runs(l, RKRE_BLOCK_PPU_RDMA) && l->op.kind == RKRE_OP_POOLING) {
        check_pool_axis(l, f->pool_in_height, f->pool_height, 0);
        check_pool_axis(l, f->pool_in_width, f->pool_width, 1);
        check_pool_buffer(l);
    }
}
