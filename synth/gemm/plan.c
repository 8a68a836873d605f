#include <string.h>

#include "core/util.h"
#include "synth/gemm/cbuf.h"
#include "synth/gemm/gemm.h"

enum {
    /* The vendor gives every row a task of its own when K, or a row of C in atoms, is longer. */
    MAX_PITCH = 8192
};

/* A run of tasks that the formulas see as a product of its own: one slice of K, and some rows and
 * columns of C. Most plans have one part. */
typedef struct part {
    uint32_t first_row, m; /* a native part spans all rows, though its tiles need not */
    uint32_t full_m;       /* the largest tile_m */
    size_t first_task;
    uint32_t offsets[RKRE_OPERAND_C + 1];
} part;

/* A task's rows are `lines` runs of `m` rows, which start `fold_width` rows apart. */
typedef struct area {
    uint32_t m0, n0; /* from its part's first row and column */
    uint32_t m, n, lines;
    uint32_t fold_banks; /* for the features of its column, when M is folded */
} area;

typedef struct planner {
    rkre_plan *plan;
    const rkre_layout *layout;
    rkre_cbuf cbuf;
    rkre_gemm_share share;
    part part;
    uint32_t slice;
    uint32_t fold_width; /* when native M is folded into several lines, their length; else 0 */
    rkre_error *err;
} planner;

static void end_part(planner *p)
{
    rkre_plan *plan = p->plan;
    for (size_t i = p->part.first_task; i < plan->tile_count; i++) {
        plan->tiles[i].inputs[RKRE_GEMM_tasks] = (int32_t)(plan->tile_count - p->part.first_task);
        plan->tiles[i].inputs[RKRE_GEMM_full_m] = (int32_t)p->part.full_m;
    }
}

static void start_part(planner *p, uint32_t first_row, uint32_t m)
{
    const rkre_layout *layout = p->layout;
    uint32_t first_column = p->share.first_column, *offsets = p->part.offsets;
    end_part(p);
    p->part = (part){first_row, m, .first_task = p->plan->tile_count};
    if (p->slice == 0 && first_row == 0 && first_column == 0)
        return;
    for (int operand = 0; operand <= RKRE_OPERAND_C; operand++)
        offsets[operand] = p->slice * layout->bytes[operand];
    offsets[RKRE_OPERAND_A] += first_row * layout->row_bytes;
    offsets[RKRE_OPERAND_B] += first_column * layout->row_bytes;
    offsets[RKRE_OPERAND_C] +=
        rkre_layout_c_index(layout, first_row, first_column) * rkre_dense_bytes(layout->written);
}

static rkre_tile_window window_of(const planner *p, const area *tile)
{
    bool native = p->layout->gemm->ac_native;
    return (rkre_tile_window){
        .channels = (int32_t)tile->n,
        .first_channel = (int32_t)(p->share.first_column + tile->n0),
        .width = (int32_t)(native ? tile->m : 1),
        .height = (int32_t)(native ? tile->lines : tile->m),
        .first_pixel = (int32_t)(p->part.first_row + tile->m0),
    };
}

static int add_tile(planner *p, const area *tile)
{
    const rkre_layout *layout = p->layout;
    const char *advice = layout->gemm->ac_native ? "split M" : "split M, or use the native layout";
    size_t position = p->plan->tile_count - p->part.first_task;
    rkre_tile *task = rkre_plan_add(p->plan, advice, p->err);
    if (!task)
        return -1;
    /* Member by member, since clearing all of a task first costs more than planning it. */
    int32_t *set = task->inputs;
    set[RKRE_GEMM_k] = (int32_t)(layout->gemm->in == RKRE_TF32 ? 2 * layout->k : layout->k);
    set[RKRE_GEMM_n] = (int32_t)layout->n;
    set[RKRE_GEMM_fold_width] = (int32_t)p->fold_width;
    set[RKRE_GEMM_m] = (int32_t)p->part.m;
    set[RKRE_GEMM_fold_banks] = (int32_t)tile->fold_banks;
    set[RKRE_GEMM_tile_m] = (int32_t)tile->m;
    set[RKRE_GEMM_tile_lines] = (int32_t)tile->lines;
    set[RKRE_GEMM_tile_n] = (int32_t)tile->n;
    set[RKRE_GEMM_m0] = (int32_t)tile->m0;
    set[RKRE_GEMM_n0] = (int32_t)tile->n0;
    set[RKRE_GEMM_task] = (int32_t)position;
    set[RKRE_GEMM_core] = set[RKRE_GEMM_reuses] = 0;
    task->core = p->share.core;
    task->form = 0;
    task->window = window_of(p, tile);
    task->origin[0] = p->slice;
    task->origin[1] = p->part.first_row + tile->m0;
    task->origin[2] = p->share.first_column + tile->n0;
    task->size[0] = tile->m;
    task->size[1] = tile->lines;
    task->size[2] = tile->n;
    memcpy(task->offsets, p->part.offsets, sizeof task->offsets);
    p->part.full_m = RKRE_MAX(p->part.full_m, tile->m);
    return 0;
}

static area one_line(uint32_t m0, uint32_t m)
{
    return (area){.m0 = m0, .m = m, .lines = 1};
}

/* The tiles of these rows, from left to right. */
static inline int add_across(planner *p, area tile, uint32_t kernels)
{
    uint32_t end = p->share.columns;
    for (tile.n0 = 0; tile.n0 < end; tile.n0 += kernels) {
        tile.n = RKRE_MIN(kernels, end - tile.n0);
        if (add_tile(p, &tile) < 0)
            return -1;
    }
    return 0;
}

static int add_rows(planner *p, uint32_t first_row, uint32_t rows, rkre_tile_fit fit)
{
    start_part(p, first_row, rows);
    for (uint32_t m0 = 0; m0 < rows; m0 += fit.height)
        if (add_across(p, one_line(m0, RKRE_MIN(fit.height, rows - m0)), fit.kernels) < 0)
            return -1;
    return 0;
}

/* The RK3566/8 loads as many kernels as its banks hold, and takes every row past them. */
static int add_single_rows_down(planner *p)
{
    uint32_t kernels = rkre_cbuf_fit(&p->cbuf, 1, 1).kernels, n = p->layout->n;
    start_part(p, 0, p->share.rows);
    for (area tile = one_line(0, 1); tile.n0 < n; tile.n0 += kernels) {
        tile.n = RKRE_MIN(kernels, n - tile.n0);
        for (tile.m0 = 0; tile.m0 < p->share.rows; tile.m0++)
            if (add_tile(p, &tile) < 0)
                return -1;
    }
    return 0;
}

static bool takes_single_rows(const rkre_layout *layout)
{
    const rkre_request *gemm = layout->gemm;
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

/* The formulas reuse weights within a part, so rows that weights stream past are each a part, as is
 * each range of columns whose weights stay. */
static int plan_cut(planner *p, rkre_tile_fit fit)
{
    const rkre_gemm_share whole = p->share;
    int result = 0;
    if (p->layout->gemm->cut.streams) {
        for (uint32_t done = 0; result == 0 && done < whole.rows; done += fit.height)
            result =
                add_rows(p, whole.first_row + done, RKRE_MIN(fit.height, whole.rows - done), fit);
        return result;
    }
    for (uint32_t done = 0; result == 0 && done < whole.columns; done += fit.kernels) {
        p->share.first_column = whole.first_column + done;
        p->share.columns = RKRE_MIN(fit.kernels, whole.columns - done);
        result = add_rows(p, whole.first_row, whole.rows, fit);
    }
    p->share = whole;
    return result;
}

/* Columns of the cube run from the last to the first. */
static int add_columns(planner *p, uint32_t width, uint32_t height, uint32_t column)
{
    start_part(p, 0, p->layout->gemm->m);
    for (uint32_t index = rkre_ceil_div(width, column); index-- > 0;) {
        uint32_t x = index * column, tile_m = RKRE_MIN(column, width - x);
        rkre_tile_fit fit = rkre_cbuf_fit(&p->cbuf, tile_m, height);
        for (uint32_t y = 0; y < height; y += fit.height) {
            area tile = {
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
    uint32_t width = p->fold_width ? p->fold_width : p->share.rows;
    uint32_t height = p->share.rows / width;
    uint32_t column = rkre_cbuf_column_width(&p->cbuf, width, height);
    if (column < width && p->layout->gemm->in == RKRE_INT4)
        p->plan->reasons |= RKRE_PLAN_VENDOR_CRASHES;
    if (column > RKRE_MAX_CUBE_SIDE) {
        p->plan->reasons |= RKRE_PLAN_VENDOR_OVERFLOWS;
        column = RKRE_MAX_CUBE_SIDE - 1;
    }
    return add_columns(p, width, height, column);
}

static int plan_slice(planner *p)
{
    const rkre_request *gemm = p->layout->gemm;
    rkre_tile_fit single_row = {.height = 1, .kernels = p->cbuf.max_kernels};
    if (gemm->m == 1)
        return add_rows(p, 0, 1, single_row);
    if (gemm->ac_native)
        return plan_native(p);
    if ((gemm->cut.data_banks || gemm->cut.streams) && p->cbuf.streams &&
        !takes_single_rows(p->layout)) {
        rkre_tile_fit fit = rkre_cbuf_fit_cut(&p->cbuf, &gemm->cut);
        if (fit.height)
            return plan_cut(p, fit);
    }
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
    uint32_t m = p->layout->gemm->m;
    bool ours = plan->reasons & (RKRE_PLAN_TYPE | RKRE_PLAN_CORES);
    if (m <= RKRE_MAX_CUBE_SIDE || !p->layout->gemm->ac_native || !p->cbuf.streams || ours)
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
        p->fold_width = width;
}

/* Cores share the longer side of C, since each reads all of the operand for the other. */
static bool shares_columns(const rkre_layout *layout, uint32_t cores)
{
    uint32_t groups = layout->n / layout->group, m = layout->gemm->m;
    return groups >= cores ? layout->n >= m : groups > m;
}

static rkre_gemm_share share_of(const rkre_layout *layout, uint32_t core, uint32_t cores,
                                bool by_columns)
{
    rkre_gemm_share own = {.core = core, .rows = layout->gemm->m, .columns = layout->n};
    if (cores == 1)
        return own;
    uint32_t units = by_columns ? layout->n / layout->group : layout->gemm->m;
    uint32_t first = units * core / cores, count = units * (core + 1) / cores - first;
    if (by_columns) {
        own.first_column = first * layout->group;
        own.columns = count * layout->group;
    } else {
        own.first_row = first;
        own.rows = count;
    }
    return own;
}

static uint32_t reasons_of_request(const rkre_layout *layout, uint32_t cores)
{
    const rkre_request *gemm = layout->gemm;
    bool known = gemm->in == RKRE_FP16 || gemm->in == RKRE_INT8 || gemm->in == RKRE_INT4;
    bool padded = layout->n != gemm->n || layout->k * layout->slices != gemm->k;
    if (layout->planes)
        return RKRE_PLAN_CHIP | (layout->slices > 1 ? RKRE_PLAN_SLICED : 0);
    return (padded ? RKRE_PLAN_PADDED : 0) | (layout->slices > 1 ? RKRE_PLAN_SLICED : 0) |
           (known && layout->written == rkre_sum_type(gemm->in) ? 0 : RKRE_PLAN_TYPE) |
           (cores > 1 ? RKRE_PLAN_CORES : 0) |
           (gemm->cut.slices || gemm->cut.data_banks || gemm->cut.streams ? RKRE_PLAN_TRAFFIC : 0);
}

/* The learned formulas know only the vendor's types. Every other one is an fp16 product with the
 * same bytes in a row, and written entries set what differs. */
static void set_kind(const planner *p, int64_t *kind)
{
    const rkre_request *gemm = p->layout->gemm;
    rkre_dtype like = gemm->in == RKRE_INT8 || gemm->in == RKRE_INT4 ? gemm->in : RKRE_FP16;
    rkre_dtype written = p->layout->written;
    bool scaled = written == RKRE_INT8;
    kind[RKRE_GEMM_dtype] = like;
    kind[RKRE_GEMM_bits] = rkre_dtype_bits(like);
    kind[RKRE_GEMM_ac_native] = gemm->ac_native;
    kind[RKRE_GEMM_b_native] = gemm->b_native;
    kind[RKRE_GEMM_core_mask] = 0;
    kind[RKRE_GEMM_folded] = p->fold_width != 0;
    kind[RKRE_GEMM_in_type] = gemm->in;
    kind[RKRE_GEMM_out_type] = written;
    kind[RKRE_GEMM_out_bits] = rkre_dtype_bits(written);
    kind[RKRE_GEMM_out_scale] = scaled ? gemm->scale : 1;
    kind[RKRE_GEMM_out_shift] = scaled ? gemm->shift : 0;
    kind[RKRE_GEMM_out_offset] = scaled ? gemm->offset : 0;
}

static int plan_share(planner *p)
{
    rkre_cbuf_init(&p->cbuf, p->layout, p->share.columns);
    choose_fold(p);
    for (p->slice = 0; p->slice < p->layout->slices; p->slice++)
        if (plan_slice(p) < 0)
            return -1;
    return 0;
}

int rkre_gemm_plan(rkre_plan *plan, rkre_error *err)
{
    rkre_request *gemm = &plan->request;
    rkre_layout layout;
    if (rkre_layout_init(&layout, gemm, err) < 0)
        return -1;
    gemm->ac_native = layout.native;
    plan->ragged = layout.planes && gemm->n * rkre_dense_bytes(layout.written) % RKRE_C_ATOM_BYTES;
    for (int operand = 0; operand <= RKRE_OPERAND_C; operand++)
        plan->bytes[operand] = layout.bytes[operand] * layout.slices;
    if (rkre_plan_check_room(plan, "split M or N", err) < 0)
        return -1;
    planner p = {.plan = plan, .layout = &layout, .err = err};
    bool by_columns = plan->cores > 1 && shares_columns(&layout, plan->cores);
    plan->cores = RKRE_MIN(plan->cores, by_columns ? layout.n / layout.group : gemm->m);
    plan->slices = layout.slices;
    plan->reasons = reasons_of_request(&layout, plan->cores);
    for (uint32_t core = 0; core < plan->cores; core++) {
        p.share = share_of(&layout, core, plan->cores, by_columns);
        if ((layout.planes ? rkre_gemm_plan_planes(plan, &layout, p.share, err) : plan_share(&p)) <
            0)
            return -1;
    }
    end_part(&p);
    set_kind(&p, plan->constants);
    plan->result = (rkre_result_map){
        .pixels = gemm->m,
        .row = layout.planes     ? plan->tiles->size[0]
               : gemm->ac_native ? p.fold_width
                                 : 1,
        .group = layout.group,
        .row_major_atoms =
            gemm->ac_native ? 0 : layout.n * rkre_dense_bytes(layout.written) / RKRE_C_ATOM_BYTES,
    };
    return 0;
}
