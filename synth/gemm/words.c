/* A product's plan in words. */
#include "core/util.h"
#include "synth/gemm/gemm.h"

static void title(const rkre_plan *plan, rkre_text *text)
{
    static const char *const layouts[] = {"row-major", "native B", "native A and C", "native"};
    const rkre_request *gemm = &plan->request;
    rkre_text_printf(text, "GEMM %ux%ux%u", gemm->m, gemm->k, gemm->n);
    if (gemm->out != rkre_sum_type(gemm->in))
        rkre_text_printf(text, " to %s", rkre_dtype_name(gemm->out));
    rkre_text_printf(text, ", %s", layouts[2 * gemm->ac_native + gemm->b_native]);
}

static void buffer(const rkre_plan *plan, rkre_operand_id operand, rkre_text *array,
                   rkre_text *index)
{
    const rkre_request *gemm = &plan->request;
    rkre_layout layout = rkre_layout_of(gemm);
    bool is_c = operand == RKRE_OPERAND_C;
    rkre_dtype type = is_c ? layout.written : gemm->in;
    uint32_t width = is_c ? layout.n : layout.k;
    uint32_t lanes = (is_c ? RKRE_C_ATOM_BYTES : gemm->soc->atom_bytes) * 8 / rkre_dtype_bits(type);
    rkre_text_puts(array, rkre_dtype_name(type));
    if (layout.slices > 1) {
        rkre_text_printf(array, "[%u]", layout.slices);
        rkre_text_puts(index, "[slice]");
    }
    if (operand == RKRE_OPERAND_B) {
        rkre_text_printf(array, "[%u][%u][%u][%u]", layout.n / layout.group,
                         (uint32_t)rkre_ceil_div(layout.k, layout.channel_group), layout.group,
                         layout.channel_group);
        rkre_text_puts(index, "[n / G][k / Kg][n % G][k % Kg]");
        if (layout.planes && (layout.k % layout.channel_group || gemm->n % layout.group))
            rkre_text_printf(
                index, ", where the last G is %u and the last Kg %u",
                (uint32_t)(rkre_align(gemm->n, 2 / rkre_dense_bytes(type)) - 1) % layout.group + 1,
                (layout.k - 1) % layout.channel_group + 1);
    } else if (gemm->ac_native) {
        rkre_text_printf(array, "[%u][%u][%u]", width / lanes, is_c ? layout.rows : layout.a_rows,
                         lanes);
        rkre_text_puts(index, is_c ? "[n / C2][m][n % C2]" : "[k / C2][m][k % C2]");
    } else {
        rkre_text_printf(array, "[%u][%u]", layout.rows, width);
        rkre_text_puts(index, is_c ? "[m][n]" : "[m][k]");
    }
}

static void tile(const rkre_plan *plan, const rkre_tile *task, bool several, rkre_text *text)
{
    if (plan->slices > 1)
        rkre_text_printf(text, ", slice %u", task->origin[0]);
    rkre_text_puts(text, ": ");
    if (task->size[1] > 1)
        rkre_text_printf(text, "%u lines of ", task->size[1]);
    rkre_text_printf(text, "%u x %u of C%s, from [%u, %u]", task->size[0], task->size[2],
                     several ? " each" : "", task->origin[1], task->origin[2]);
}

static rkre_facts labels(const rkre_plan *plan)
{
    const rkre_request *gemm = &plan->request;
    return (rkre_facts){{{"m", gemm->m},
                         {"k", gemm->k},
                         {"n", gemm->n},
                         {"dtype", gemm->in},
                         {"bits", rkre_dtype_bits(gemm->in)},
                         {"ac_native", gemm->ac_native},
                         {"b_native", gemm->b_native}}};
}

static rkre_facts summary(const rkre_plan *plan)
{
    const rkre_request *gemm = &plan->request;
    rkre_layout layout = rkre_layout_of(gemm);
    return (rkre_facts){{{"m", gemm->m},
                         {"k", gemm->k},
                         {"n", gemm->n},
                         {"ac_native", gemm->ac_native},
                         {"b_native", gemm->b_native},
                         {"slices", layout.slices},
                         {"slice_k", layout.k},
                         {"padded_n", layout.n}}};
}

const rkre_op_words rkre_gemm_words = {
    title, buffer, tile, {"slice", "m0", "n0", "tile_m", "tile_lines", "tile_n"}, labels, summary,
};
