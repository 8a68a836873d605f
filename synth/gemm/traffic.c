/* Each candidate is planned, and its formulas say which of its tasks reuse what the CBUF holds. */
#include "synth/gemm/traffic.h"

#include "dict/fields.h"
#include "synth/gemm/layout.h"

enum {
    LEAST_SLICE_K = 64,
    TASK_BYTES = 896, /* the PC fetches these for each task */
};

typedef struct chooser {
    rkre_emitter *emitter;
    rkre_request gemm;   /* with no stages */
    uint32_t bias_bytes; /* of a channel */
    rkre_plan plan;
    rkre_gemm_traffic traffic;
    rkre_gemm_cut best;
    uint64_t cost; /* of the best: also its words, and the CPU's reading of further slices */
} chooser;

static bool is_set(const rkre_template *body, const rkre_field *field)
{
    int64_t value;
    return field && rkre_template_source(body, field, &value) && value;
}

/* Stops once they pass `limit`. */
static int count_bytes(chooser *c, uint64_t limit, uint64_t *bytes, rkre_error *err)
{
    const rkre_plan *plan = &c->plan;
    rkre_layout layout = rkre_layout_of(&plan->request);
    const rkre_template *body = rkre_emitter_shape(c->emitter, plan->tiles)->head;
    const rkre_fields *f = rkre_dict_bindings(rkre_template_formulas(body)->dict);
    *bytes = 0;
    for (size_t i = 0; i < plan->tile_count && *bytes <= limit; i++) {
        const rkre_tile_window *window = &plan->tiles[i].window;
        uint64_t rows = (uint64_t)window->width * window->height, columns = window->channels;
        if (rkre_emitter_visit(c->emitter, &plan->tiles[i], err) < 0)
            return -1;
        *bytes += rows * layout.row_bytes * !is_set(body, f->data_reuse) +
                  columns * layout.row_bytes * !is_set(body, f->weight_reuse) +
                  columns * rows * rkre_dense_bytes(layout.written) +
                  columns * (plan->slices == 1 ? c->bias_bytes : 0);
    }
    return 0;
}

static int try_cut(chooser *c, rkre_gemm_cut cut, rkre_error *err)
{
    const rkre_plan *plan = &c->plan;
    uint64_t bytes;
    c->gemm.cut = cut;
    if (rkre_plan_make(&c->plan, &c->gemm, err) < 0 ||
        rkre_emitter_prepare(c->emitter, plan, err) < 0 || count_bytes(c, c->cost, &bytes, err) < 0)
        return -1;
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): a plan has at least one slice
    uint64_t added = plan->bytes[RKRE_OPERAND_C] / plan->slices * (plan->slices - 1);
    uint64_t cost = bytes + plan->tile_count * TASK_BYTES + added;
    if (cost < c->cost && bytes < c->traffic.vendors) {
        c->cost = cost;
        c->best = cut;
        c->traffic.chosen = bytes;
    }
    return 0;
}

/* A cut that cannot be planned is no candidate. */
static void try_tiles(chooser *c, uint32_t slices)
{
    const rkre_soc *soc = c->gemm.soc;
    if (c->gemm.ac_native || !rkre_soc_has(soc, RKRE_TRAIT_STREAMED_WEIGHTS))
        return;
    try_cut(c, (rkre_gemm_cut){slices, .streams = true}, NULL);
    for (uint32_t banks = 1; banks < soc->cbuf_banks; banks++)
        try_cut(c, (rkre_gemm_cut){slices, .data_banks = banks}, NULL);
}

static void try_slices(chooser *c, uint32_t slices)
{
    uint64_t c_bytes =
        (uint64_t)c->gemm.m * c->gemm.n * rkre_dense_bytes(rkre_sum_type(c->gemm.in));
    for (slices++; c->gemm.k / slices >= LEAST_SLICE_K && (2 * slices - 1) * c_bytes < c->cost;
         slices += 1 + slices / 8) {
        try_cut(c, (rkre_gemm_cut){.slices = slices}, NULL);
        try_tiles(c, slices);
    }
}

int rkre_gemm_least_traffic(rkre_emitter *emitter, rkre_request *gemm, bool keep_slices,
                            rkre_gemm_traffic *traffic, rkre_error *err)
{
    chooser c = {emitter, *gemm, .traffic.vendors = UINT64_MAX, .cost = UINT64_MAX};
    c.bias_bytes = gemm->fused.scales ? 8 : 4 * gemm->fused.bias;
    c.gemm.fused = (rkre_fused){0};
    uint32_t kept = keep_slices ? gemm->cut.slices : 0;
    int result = try_cut(&c, (rkre_gemm_cut){.slices = kept}, err);
    uint32_t slices = c.plan.slices;
    c.traffic.vendors = c.traffic.chosen;
    /* One row or one task reads everything once. */
    if (result == 0 && gemm->m > 1 && c.plan.tile_count > 1) {
        try_tiles(&c, kept);
        if (!keep_slices)
            try_slices(&c, slices);
    }
    gemm->cut = c.best;
    *traffic = c.traffic;
    rkre_plan_free(&c.plan);
    return result;
}
