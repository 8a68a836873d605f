/* Rules of a chip whose cores share one CBUF, all measured on the RK3576. */
#include "lint/check.h"

enum {
    ENTRY_BYTES = 64,
    SMALL_GROUP_BYTES = 1024,
    MOST_BANKS = 63,
};

static long long group_bytes(const rkre_linter *l)
{
    const rkre_operand *weights = &l->op.operands[RKRE_OPERAND_WEIGHTS];
    return lint_value(l, l->f->kernel_bytes) *
           RKRE_MIN(weights->group, lint_value(l, l->f->kernels));
}

/* Unless they are few, the weights take all of the bank in which they start. */
static void check_features(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    const uint32_t *kernel = l->op.window.kernel;
    long long bank = l->soc->cbuf_bank_bytes / ENTRY_BYTES, end = lint_value(l, f->data_bank_end);
    long long first = (end - lint_value(l, f->data_bank_count)) * bank;
    long long room =
        (lint_bits(l, f->coupled) ? end * bank : lint_value(l, f->weight_base)) - first;
    bool few = l->op.kind == RKRE_OP_DEPTHWISE ? kernel[0] * kernel[1] == 1
                                               : group_bytes(l) <= SMALL_GROUP_BYTES;
    /* For an fp16 image, ROW_ENTRIES is the width. */
    const rkre_field *row = lint_bits(l, f->argb_in) ? f->data_entries : f->row_entries;
    long long rows = lint_value(l, f->in_height), entries = lint_value(l, row);
    room -= few ? 0 : room % bank;
    if (first < 0 || room < 0 || !entries)
        return;
    /* More than any task can have is reported with the convolution. */
    if (rows * entries > room && rows * entries <= l->soc->feature_entries)
        rkre_lint_report(l, RULE_CBUF_OVERFLOW, f->weight_base,
                         "leaves the features %lld entries, but %lld rows of %lld take %lld: the "
                         "last rows, from row %lld on, are wrong",
                         room, rows, entries, rows * entries, room / entries);
    if (lint_bits(l, f->coupled) || !lint_knows(l, RKRE_UNKNOWN_SUBMITS))
        return;
    uint64_t own = 0;
    for (long long at = first; at < first + RKRE_MIN(room, rows * entries); at += bank)
        own |= UINT64_C(1) << RKRE_MIN(at / bank, MOST_BANKS);
    for (uint32_t core = 0; core < RKRE_MAX_CORES; core++)
        if (core != l->step->core &&
            own & l->feature_banks[core] & ~l->feature_banks[l->step->core])
            rkre_lint_report(l, RULE_SHARED_BANKS, f->data_bank_end,
                             "puts the features into bank %d, where core %u has its own",
                             __builtin_ctzll(own & l->feature_banks[core]), core);
    l->feature_banks[l->step->core] |= own;
}

static void check_weights(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    long long bank = l->soc->cbuf_bank_bytes, total = lint_value(l, f->weight_bytes);
    long long room =
        lint_value(l, f->weight_bank_end) * bank - lint_value(l, f->weight_base) * ENTRY_BYTES;
    long long group = l->op.kind == RKRE_OP_DEPTHWISE ? 0 : group_bytes(l);
    long long kernels = lint_value(l, f->kernels);
    if (room <= 0 || group > room) {
        rkre_lint_report(l, RULE_WEIGHT_ROOM, f->weight_base,
                         "leaves the weights %lld bytes, and a group of kernels takes %lld",
                         RKRE_MAX(room, 0), group ? group : total);
        return;
    }
    long long banks = (room + bank - 1) / bank, size = l->op.operands[RKRE_OPERAND_WEIGHTS].group;
    for (long long i = 0; group && i * size < kernels; i++) {
        long long last = RKRE_MIN((i + 1) * group, total) - 1;
        if (last / bank - i * group / bank >= banks) {
            rkre_lint_report(l, RULE_WEIGHT_SPAN, f->weight_base,
                             "leaves the weights %lld banks, but the group from kernel %lld on "
                             "touches %lld",
                             banks, i * size, banks + 1);
            break;
        }
    }
    if (lint_value(l, f->core_width) * lint_value(l, f->core_height) > 1 &&
        ((l->soc->task_kernels && kernels > l->soc->task_kernels) ||
         (l->soc->task_weight_bytes && total > l->soc->task_weight_bytes)))
        rkre_lint_report(l, RULE_TASK_WEIGHTS, f->kernels, "%lld kernels take %lld bytes", kernels,
                         total);
}

static void check_modes(rkre_linter *l)
{
    const rkre_fields *f = l->f;
    rkre_dtype in = lint_type(l, f->cna_in_precision), out = lint_type(l, f->out_precision);
    if (!lint_bits(l, f->data_enable))
        rkre_lint_report(l, RULE_DATA_ENABLE, f->data_enable, "is 0");
    if (in == RKRE_FP16 && !lint_bits(l, f->real_input))
        rkre_lint_report(l, RULE_FLOAT_SETUP, f->real_input, "is 0 with fp16 input");
    if (!lint_runs(l, RKRE_BLOCK_DPU))
        return;
    if (in == RKRE_FP16 && lint_bits(l, f->window_sums))
        rkre_lint_report(l, RULE_FLOAT_SETUP, f->window_sums, "is set with fp16 input");
    /* A wider PROC_PRECISION makes the DPU take half a group at a time. */
    long long atoms = in == RKRE_INT8 && lint_type(l, f->dpu_precision) == RKRE_INT8 ? 8 : 4;
    if (rkre_dtype_bits(out) == 32 && lint_value(l, f->size_e_0) < atoms)
        rkre_lint_report(l, RULE_WIDE_OUTPUT, f->size_e_0,
                         "counts %lld atoms, but a group of %s has %lld",
                         lint_value(l, f->size_e_0), rkre_dtype_name(out), atoms);
}

static void check_pool(rkre_linter *l)
{
    const rkre_window_shape *w = &l->op.window;
    uint32_t open = w->stride[0] ? (uint32_t)rkre_ceil_div(w->kernel[0], w->stride[0]) : 1;
    long long most = open == 2 ? 64 : open == 3 ? 32 : open == 4 ? 33 : 29;
    long long width = lint_value(l, l->f->pool_width);
    /* The widths were measured for up to five rows. */
    if (open > 1 && width > most && lint_value(l, l->f->pool_height) > 1)
        (open <= 5 ? rkre_lint_report : rkre_lint_doubt)(
            l, RULE_POOL_OVERLAP, l->f->pool_width,
            "is %lld, but with %u rows of windows open at most %lld are right", width, open, most);
}

void rkre_lint_banks(rkre_linter *l)
{
    if (!rkre_soc_shares_cbuf(l->soc) || l->op.kind == RKRE_OP_UNKNOWN)
        return;
    if (lint_runs(l, RKRE_BLOCK_CNA)) {
        check_features(l);
        check_weights(l);
        check_modes(l);
    }
    if (lint_runs(l, RKRE_BLOCK_PPU))
        check_pool(l);
}
