#include "synth/gemm/plan.h"

#include <stdlib.h>

#include "core/util.h"
#include "synth/gemm/cbuf.h"

enum {
    /* The vendor gives every row a task of its own when K, or a row of C in atoms, is longer. */
    MAX_PITCH = 8192
};

/* What one core computes of each slice. */
typedef struct share {
    uint32_t core, first_row, rows, first_column, columns;
} share;

typedef struct planner {
    rkre_plan *plan;
    const rkre_layout *layout;
    rkre_cbuf cbuf;
    share share;
    uint32_t slice;
    rkre_error *err;
} planner;

static const struct {
    const char *name, *text;
} reasons[] = {
    {"padded", "K or N is padded with zeros to what the NPU takes"},
    {"sliced", "K is cut into slices, whose products the CPU adds up"},
    {"type", "the vendor has no product of these types"},
    {"cores", "the vendor runs a product on one core"},
    {"vendor-overflows", "the vendor's program overflows the field for a tile's rows"},
    {"vendor-crashes", "the vendor's runtime crashes on this shape"},
    {"vendor-stale-weights", "the vendor's program reuses the weights of other columns"},
};

const char *rkre_plan_reason_name(uint32_t reason)
{
    return reasons[__builtin_ctz(reason)].name;
}

const char *rkre_plan_reason_text(uint32_t reason)
{
    return reasons[__builtin_ctz(reason)].text;
}

static int start_part(planner *p, uint32_t first_row, uint32_t m)
{
    rkre_plan *plan = p->plan;
    if (plan->part_count == plan->part_capacity &&
        !RKRE_RESERVE(plan->parts, plan->part_capacity, plan->part_count + 1))
        return rkre_fail_memory(p->err);
    plan->parts[plan->part_count++] = (rkre_part){
        .core = p->share.core,
        .slice = p->slice,
        .first_row = first_row,
        .m = m,
        .first_column = p->share.first_column,
        .first_task = plan->tile_count,
    };
    return 0;
}

static int add_tile(planner *p, rkre_tile tile)
{
    rkre_plan *plan = p->plan;
    if (plan->tile_count == RKRE_PLAN_MAX_TASKS)
        return rkre_fail(p->err, "the product needs more than %d tasks; split M%s",
                         RKRE_PLAN_MAX_TASKS,
                         p->layout->gemm.ac_native ? "" : ", or use the native layout");
    if (plan->tile_count == plan->tile_capacity &&
        !RKRE_RESERVE(plan->tiles, plan->tile_capacity, plan->tile_count + 1))
        return rkre_fail_memory(p->err);
    plan->tiles[plan->tile_count++] = tile;
    rkre_part *part = &plan->parts[plan->part_count - 1];
    part->task_count++;
    part->full_m = RKRE_MAX(part->full_m, tile.m);
    return 0;
}

static rkre_tile one_line(uint32_t m0, uint32_t m)
{
    return (rkre_tile){.m0 = m0, .m = m, .lines = 1};
}

/* The tiles of these rows, from left to right. */
static int add_across(planner *p, rkre_tile tile, uint32_t kernels)
{
    uint32_t end = p->share.columns;
    for (tile.n0 = 0; tile.n0 < end; tile.n0 += kernels) {
        tile.n = RKRE_MIN(kernels, end - tile.n0);
        if (add_tile(p, tile) < 0)
            return -1;
    }
    return 0;
}

static int add_rows(planner *p, uint32_t first_row, uint32_t rows, rkre_tile_fit fit)
{
    if (start_part(p, first_row, rows) < 0)
        return -1;
    for (uint32_t m0 = 0; m0 < rows; m0 += fit.height)
        if (add_across(p, one_line(m0, RKRE_MIN(fit.height, rows - m0)), fit.kernels) < 0)
            return -1;
    return 0;
}

/* The RK3566/8 loads as many kernels as its banks hold, and takes every row past them. */
static int add_single_rows_down(planner *p)
{
    uint32_t kernels = rkre_cbuf_fit(&p->cbuf, 1, 1).kernels, n = p->layout->n;
    if (start_part(p, 0, p->share.rows) < 0)
        return -1;
    for (rkre_tile tile = one_line(0, 1); tile.n0 < n; tile.n0 += kernels) {
        tile.n = RKRE_MIN(kernels, n - tile.n0);
        for (tile.m0 = 0; tile.m0 < p->share.rows; tile.m0++)
            if (add_tile(p, tile) < 0)
                return -1;
    }
    return 0;
}

static bool takes_single_rows(const rkre_layout *layout)
{
    const rkre_gemm *gemm = &layout->gemm;
    uint32_t k = gemm->in == RKRE_TF32 ? 2 * layout->k : layout->k;
    return gemm->in == RKRE_INT4 || k > MAX_PITCH ||
           layout->n * sizeof(int32_t) > MAX_PITCH * gemm->soc->atom_bytes;
}

/* Tiles that the vendor would get wrong become products of their own, which it gets right. */
static int plan_row_major(planner *p, uint32_t first_row, uint32_t rows)
{
    rkre_tile_fit fit = rkre_cbuf_fit(&p->cbuf, 1, rows);
    uint32_t faults = fit.height > RKRE_MAX_CUBE_SIDE ? RKRE_PLAN_VENDOR_OVERFLOWS : 0;
    if (fit.height < rows && fit.keeps_weights && p->share.columns > fit.kernels)
        faults |= RKRE_PLAN_VENDOR_STALE_WEIGHTS;
    if (!faults)
        return add_rows(p, first_row, rows, fit);
    p->plan->reasons |= faults;
    uint32_t step = rkre_ceil_div(rows, rkre_ceil_div(rows, RKRE_MAX_CUBE_SIDE));
    for (uint32_t done = 0; done < rows; done += step) {
        uint32_t count = RKRE_MIN(step, rows - done);
        if (add_rows(p, first_row + done, count, rkre_cbuf_fit(&p->cbuf, 1, count)) < 0)
            return -1;
    }
    return 0;
}

/* Columns of the cube run from the last to the first. */
static int add_columns(planner *p, uint32_t width, uint32_t height, uint32_t column)
{
    if (start_part(p, 0, p->layout->gemm.m) < 0)
        return -1;
    for (uint32_t index = rkre_ceil_div(width, column); index-- > 0;) {
        uint32_t x = index * column, tile_m = RKRE_MIN(column, width - x);
        rkre_tile_fit fit = rkre_cbuf_fit(&p->cbuf, tile_m, height);
        for (uint32_t y = 0; y < height; y += fit.height) {
            rkre_tile tile = {
                .m0 = p->share.first_row + y * width + x,
                .m = tile_m,
                .lines = RKRE_MIN(fit.height, height - y),
                .fold_banks = height > 1 ? fit.data_banks : 0,
            };
            if (add_across(p, tile, fit.kernels) < 0)
                return -1;
        }
    }
    return 0;
}

static int plan_native(planner *p)
{
    uint32_t width = p->plan->fold_width ? p->plan->fold_width : p->share.rows;
    uint32_t height = p->share.rows / width;
    uint32_t column = rkre_cbuf_column_width(&p->cbuf, width, height);
    if (column < width && p->layout->gemm.in == RKRE_INT4)
        p->plan->reasons |= RKRE_PLAN_VENDOR_CRASHES;
    if (column > RKRE_MAX_CUBE_SIDE) {
        p->plan->reasons |= RKRE_PLAN_VENDOR_OVERFLOWS;
        column = RKRE_MAX_CUBE_SIDE - 1;
    }
    return add_columns(p, width, height, column);
}

static int plan_slice(planner *p)
{
    const rkre_gemm *gemm = &p->layout->gemm;
    rkre_tile_fit single_row = {.height = 1, .kernels = p->cbuf.max_kernels};
    if (gemm->m == 1)
        return add_rows(p, 0, 1, single_row);
    if (gemm->ac_native)
        return plan_native(p);
    if (!takes_single_rows(p->layout))
        return plan_row_major(p, p->share.first_row, p->share.rows);
    if (p->cbuf.streams)
        return add_rows(p, p->share.first_row, p->share.rows, single_row);
    return add_single_rows_down(p);
}

/* A native M too long for one line is folded into as few lines as divide it. */
static uint32_t fold_width_of(uint32_t m)
{
    for (uint32_t width = RKRE_MAX_CUBE_SIDE; width > 1; width--)
        if (m % width == 0)
            return width;
    return 0;
}

static void choose_fold(planner *p)
{
    rkre_plan *plan = p->plan;
    uint32_t m = p->layout->gemm.m;
    bool ours = plan->reasons & (RKRE_PLAN_TYPE | RKRE_PLAN_CORES);
    if (m <= RKRE_MAX_CUBE_SIDE || !p->layout->gemm.ac_native || !p->cbuf.streams || ours)
        return;
    uint32_t width = fold_width_of(m);
    if (width == 0)
        return;
    rkre_tile_fit fit =
        rkre_cbuf_fit(&p->cbuf, rkre_cbuf_column_width(&p->cbuf, width, m / width), m / width);
    if (fit.height > RKRE_MAX_CUBE_SIDE)
        plan->reasons |= RKRE_PLAN_VENDOR_OVERFLOWS;
    else if (fit.height < m / width && fit.keeps_weights && p->layout->n > fit.kernels)
        plan->reasons |= RKRE_PLAN_VENDOR_STALE_WEIGHTS;
    else
        plan->fold_width = width;
}

/* Cores share the longer side of C, since each reads all of the operand for the other. */
static bool shares_columns(const rkre_layout *layout, uint32_t cores)
{
    uint32_t groups = layout->n / layout->group, m = layout->gemm.m;
    return groups >= cores ? layout->n >= m : groups > m;
}

static share share_of(const rkre_layout *layout, uint32_t core, uint32_t cores, bool by_columns)
{
    share part = {.core = core, .rows = layout->gemm.m, .columns = layout->n};
    if (cores == 1)
        return part;
    uint32_t units = by_columns ? layout->n / layout->group : layout->gemm.m;
    uint32_t first = units * core / cores, count = units * (core + 1) / cores - first;
    if (by_columns) {
        part.first_column = first * layout->group;
        part.columns = count * layout->group;
    } else {
        part.first_row = first;
        part.rows = count;
    }
    return part;
}

static uint32_t reasons_of_request(const rkre_layout *layout, uint32_t cores)
{
    const rkre_gemm *gemm = &layout->gemm;
    bool known = gemm->in == RKRE_FP16 || gemm->in == RKRE_INT8 || gemm->in == RKRE_INT4;
    bool padded = layout->n != gemm->n || layout->k * layout->slices != gemm->k;
    return (padded ? RKRE_PLAN_PADDED : 0) | (layout->slices > 1 ? RKRE_PLAN_SLICED : 0) |
           (known && layout->written == rkre_gemm_sum_type(gemm->in) ? 0 : RKRE_PLAN_TYPE) |
           (cores > 1 ? RKRE_PLAN_CORES : 0);
}

int rkre_plan_make(rkre_plan *plan, const rkre_gemm *gemm, rkre_error *err)
{
    const rkre_layout *layout = &plan->layout;
    plan->part_count = plan->tile_count = plan->fold_width = 0;
    if (rkre_layout_init(&plan->layout, gemm, err) < 0)
        return -1;
    planner p = {.plan = plan, .layout = layout, .err = err};
    plan->cores = RKRE_MAX(gemm->cores, 1);
    bool by_columns = plan->cores > 1 && shares_columns(layout, plan->cores);
    plan->cores = RKRE_MIN(plan->cores, by_columns ? layout->n / layout->group : gemm->m);
    plan->reasons = reasons_of_request(layout, plan->cores);
    for (uint32_t core = 0; core < plan->cores; core++) {
        p.share = share_of(layout, core, plan->cores, by_columns);
        rkre_cbuf_init(&p.cbuf, layout, p.share.columns);
        choose_fold(&p);
        for (p.slice = 0; p.slice < layout->slices; p.slice++)
            if (plan_slice(&p) < 0)
                return -1;
    }
    return 0;
}

void rkre_plan_free(rkre_plan *plan)
{
    free(plan->parts);
    free(plan->tiles);
    *plan = (rkre_plan){0};
}

size_t rkre_plan_core_tasks(const rkre_plan *plan, uint32_t core, size_t *first)
{
    size_t count = 0;
    *first = 0;
    for (size_t i = 0; i < plan->part_count; i++) {
        if (plan->parts[i].core < core)
            *first += plan->parts[i].task_count;
        else if (plan->parts[i].core == core)
            count += plan->parts[i].task_count;
    }
    return count;
}
