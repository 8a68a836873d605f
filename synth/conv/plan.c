/* Cuts a convolution into tasks that fit the CBUF. One task is made wherever one will do, as by the
 * vendor; otherwise the tiles are those that move the fewest bytes. */
#include "synth/conv/conv.h"
#include "synth/conv/variables.h"

enum {
    MAX_KERNELS = 8128,
    TASK_BYTES = 1040, /* the PC fetches these for each task */
};

/* How a box is cut: kernels first, then columns, then rows. */
typedef struct tiling {
    uint32_t data_banks;
    uint32_t kernels, columns; /* of a task, at most */
    bool keeps_weights;        /* they stay in their banks while the tiles pass */
    uint64_t cost;
} tiling;

typedef struct planner {
    rkre_plan *plan;
    const rkre_conv_layout *layout;
    uint32_t core, slice_index, strip;
    rkre_conv_slice slice;
    rkre_slide y, x;
    rkre_box box; /* within one band */
    rkre_error *err;
} planner;

static uint32_t channels_of(const planner *p, uint32_t kernels)
{
    return p->layout->depthwise ? kernels : p->slice.size[0];
}

static uint32_t most_outputs(const rkre_slide *slide)
{
    return slide->stride > RKRE_CONV_MAX_STRIDE ? 1 : RKRE_CONV_MAX_SIDE;
}

/* How many rows of the output the tile at `y0` takes, of a column of the box; 0 if none fits. */
static uint32_t take_rows(const planner *p, const tiling *t, uint32_t x0, uint32_t width,
                          uint32_t y0)
{
    uint32_t inputs = rkre_slide_inputs(&p->x, x0, width);
    uint64_t entries = rkre_conv_entries(p->layout, channels_of(p, t->kernels), inputs);
    if (inputs > RKRE_CONV_MAX_SIDE || entries > RKRE_CONV_MAX_ENTRIES)
        return 0;
    uint64_t room = t->data_banks * rkre_conv_bank_entries(p->layout->conv->soc) / entries;
    const rkre_cube *out = &p->layout->out;
    uint64_t notch = (uint64_t)(p->plan->result.row - width) * out->lanes * out->element_bytes /
                     p->layout->conv->soc->atom_bytes;
    uint32_t most = notch > RKRE_MAX_NOTCH ? 1 : most_outputs(&p->y);
    return rkre_slide_take(&p->y, y0, RKRE_MIN(most, p->box.origin[1] + p->box.size[1] - y0),
                           (uint32_t)RKRE_MIN(room, RKRE_CONV_MAX_SIDE));
}

/* The rows of the tile's input that the tile above it has left in the CBUF. A task must fetch some,
 * so where it would have none left, it keeps none. */
static uint32_t kept_rows(const planner *p, const rkre_box *tile)
{
    uint32_t y0 = tile->origin[1];
    if (y0 == p->box.origin[1] || !rkre_soc_has(p->layout->conv->soc, RKRE_TRAIT_SHARED_ROWS))
        return 0;
    int64_t top = RKRE_MAX(rkre_slide_tap(&p->y, y0, 0), 0);
    int64_t kept = rkre_slide_tap(&p->y, y0 - 1, p->y.kernel - 1) + 1 - top;
    return kept > 0 && kept < rkre_slide_inputs(&p->y, y0, tile->size[1]) ? (uint32_t)kept : 0;
}

static int add_tile(const planner *p, const tiling *t, const rkre_box *box, uint32_t first_y0,
                    bool reuses)
{
    const rkre_conv_layout *layout = p->layout;
    rkre_tile *tile = rkre_box_add(p->plan, p->core, box, p->err);
    if (!tile)
        return -1;
    int32_t *set = tile->inputs;
    set[RKRE_CONV_channels] = (int32_t)p->slice.size[0];
    set[RKRE_CONV_kernel_h] = (int32_t)p->y.kernel;
    set[RKRE_CONV_kernel_w] = (int32_t)p->x.kernel;
    set[RKRE_CONV_pad_top] = p->y.before;
    set[RKRE_CONV_pad_left] = p->x.before;
    set[RKRE_CONV_pad_bottom] = p->y.after;
    set[RKRE_CONV_pad_right] = p->x.after;
    set[RKRE_CONV_core] = (int32_t)p->core;
    set[RKRE_CONV_first_y0] = (int32_t)first_y0;
    set[RKRE_CONV_data_banks] = (int32_t)t->data_banks;
    set[RKRE_CONV_n0] = (int32_t)box->origin[0];
    set[RKRE_CONV_y0] = (int32_t)box->origin[1];
    set[RKRE_CONV_x0] = (int32_t)box->origin[2];
    set[RKRE_CONV_tile_n] = (int32_t)box->size[0];
    set[RKRE_CONV_tile_h] = (int32_t)box->size[1];
    set[RKRE_CONV_tile_w] = (int32_t)box->size[2];
    set[RKRE_CONV_reuses] = reuses;
    uint32_t channel = rkre_conv_band_start(layout, box->origin[0]) + p->slice.first[0];
    uint32_t cube = p->strip * layout->copies + p->slice_index % layout->copies;
    tile->offsets[RKRE_OPERAND_A] =
        (uint32_t)(cube * rkre_cube_bytes(&layout->in) +
                   rkre_cube_index(&layout->in, channel, 0) * layout->in.element_bytes);
    tile->offsets[RKRE_OPERAND_B] = (uint32_t)(p->slice_index * layout->weight_bytes);
    tile->offsets[RKRE_OPERAND_C] =
        (uint32_t)((p->slice_index * layout->strips + p->strip) * rkre_cube_bytes(&layout->out));
    tile->origin[2] += p->strip * layout->strip;
    tile->size[2] = RKRE_MIN(tile->size[2], rkre_slide_outputs(&layout->conv->x) - tile->origin[2]);
    return 0;
}

/* Of the tasks for one range of kernels. */
typedef struct tally {
    uint64_t tiles, pixels; /* that they fetch */
} tally;

/* Counts the tiles of `tile`'s kernels, or with no `count` adds them. -1 if they do not fit. */
static int walk_tiles(const planner *p, const tiling *t, rkre_box tile, tally *count)
{
    uint32_t *at = tile.origin, *size = tile.size;
    uint32_t bottom = p->box.origin[1] + p->box.size[1], right = p->box.origin[2] + p->box.size[2];
    uint32_t first_y0 = 0;
    bool reuses = false;
    for (at[2] = p->box.origin[2]; at[2] < right; at[2] += size[2]) {
        size[2] = RKRE_MIN(t->columns, right - at[2]);
        for (at[1] = p->box.origin[1]; at[1] < bottom; at[1] += size[1]) {
            size[1] = take_rows(p, t, at[2], size[2], at[1]);
            uint32_t kept = size[1] ? kept_rows(p, &tile) : 0;
            first_y0 = kept ? first_y0 : at[1];
            if (count ? !size[1] || ++count->tiles > RKRE_PLAN_MAX_TASKS
                      : add_tile(p, t, &tile, first_y0, reuses) < 0)
                return -1;
            if (count)
                count->pixels += (uint64_t)(rkre_slide_inputs(&p->y, at[1], size[1]) - kept) *
                                 rkre_slide_inputs(&p->x, at[2], size[2]);
            reuses = t->keeps_weights;
        }
    }
    return 0;
}

/* Narrow columns make short bursts, so their bytes count an eighth more. One task costs nothing. */
static void weigh(const planner *p, tiling t, tiling *best)
{
    const rkre_conv_layout *layout = p->layout;
    tally count = {0};
    if (walk_tiles(p, &t, p->box, &count) < 0)
        return;
    uint64_t passes = rkre_ceil_div(p->box.size[0], t.kernels);
    uint64_t channels = rkre_align(channels_of(p, p->box.size[0]), layout->in.lanes);
    uint64_t features =
        count.pixels * channels * layout->in.element_bytes * (layout->depthwise ? 1 : passes);
    uint64_t weights = rkre_conv_weight_bytes(layout, p->slice.size, p->box.size[0]) *
                       (t.keeps_weights ? 1 : count.tiles);
    t.cost = features + weights + passes * count.tiles * TASK_BYTES;
    t.cost += t.columns < p->box.size[2] ? t.cost / 8 : 0;
    t.cost = passes * count.tiles == 1 ? 0 : t.cost;
    if (t.cost < best->cost)
        *best = t;
}

static uint32_t more_parts(uint32_t parts)
{
    return parts + 1 + parts / 4;
}

static void try_columns(const planner *p, tiling t, tiling *best)
{
    uint32_t width = p->box.size[2];
    for (uint32_t parts = (uint32_t)rkre_ceil_div(width, most_outputs(&p->x)); best->cost > 0;
         parts = more_parts(parts)) {
        t.columns = (uint32_t)rkre_ceil_div(width, parts);
        weigh(p, t, best);
        if (t.columns == 1 || rkre_soc_has(p->layout->conv->soc, RKRE_TRAIT_WHOLE_ROWS))
            break;
    }
}

/* The room that weights need in order to stream. The vendor gives them two groups or one. In a
 * shared CBUF a group may start anywhere in a bank, and must not come round to that bank again. */
static uint64_t streaming_bytes(const rkre_soc *soc, uint64_t group_bytes)
{
    if (rkre_soc_shares_cbuf(soc))
        return group_bytes + soc->cbuf_bank_bytes;
    return group_bytes * (rkre_soc_has(soc, RKRE_TRAIT_STREAMED_WEIGHTS) ? 2 : 1);
}

/* That one task takes. */
static uint32_t most_kernels(const planner *p, uint64_t group_bytes)
{
    const rkre_conv_layout *layout = p->layout;
    const rkre_soc *soc = layout->conv->soc;
    uint64_t most = soc->task_kernels ? soc->task_kernels : MAX_KERNELS;
    if (soc->task_weight_bytes)
        most = RKRE_MIN(most, soc->task_weight_bytes / group_bytes * layout->group);
    return (uint32_t)RKRE_MIN(p->box.size[0], most - most % layout->group);
}

static void try_banks(const planner *p, uint32_t data_banks, tiling *best)
{
    const rkre_conv_layout *layout = p->layout;
    const rkre_soc *soc = layout->conv->soc;
    uint64_t room = (uint64_t)(soc->core_banks - data_banks) * soc->cbuf_bank_bytes;
    uint64_t group_bytes = rkre_conv_weight_bytes(layout, p->slice.size, layout->group);
    uint32_t all = most_kernels(p, group_bytes), kept = all;
    if (rkre_conv_weight_bytes(layout, p->slice.size, all) > room)
        kept = (uint32_t)(room / group_bytes) * layout->group;
    if (kept < all && !layout->depthwise && room >= streaming_bytes(soc, group_bytes))
        try_columns(p, (tiling){data_banks, all, .keeps_weights = false}, best);
    /* Fewer depthwise channels leave room for more rows. */
    for (uint32_t parts = 1; kept > 0; parts = more_parts(parts)) {
        uint32_t kernels = (uint32_t)rkre_align(rkre_ceil_div(kept, parts), layout->group);
        try_columns(p, (tiling){data_banks, RKRE_MIN(kernels, kept), .keeps_weights = true}, best);
        if (!layout->depthwise || kernels == layout->group)
            break;
    }
}

static int plan_box(const planner *p)
{
    tiling best = {.cost = UINT64_MAX};
    const rkre_soc *soc = p->layout->conv->soc;
    for (uint32_t banks = soc->least_data_banks; banks < soc->core_banks && best.cost > 0; banks++)
        try_banks(p, banks, &best);
    if (!best.kernels)
        return rkre_fail(p->err, "the convolution needs more than %d tasks; split its input",
                         RKRE_PLAN_MAX_TASKS);
    rkre_box tile = p->box;
    for (uint32_t done = 0; done < p->box.size[0]; done += best.kernels) {
        tile.origin[0] = p->box.origin[0] + done;
        tile.size[0] = RKRE_MIN(best.kernels, p->box.size[0] - done);
        if (walk_tiles(p, &best, tile, NULL) < 0)
            return -1;
    }
    return 0;
}

static int plan_share(planner *p, const rkre_box *share)
{
    uint32_t band = p->layout->band, end = share->origin[0] + share->size[0];
    for (p->slice_index = 0; p->slice_index < p->layout->slices; p->slice_index++) {
        p->slice = rkre_conv_slice_of(p->layout, p->slice_index);
        p->y = rkre_conv_slice_slide(p->layout, &p->slice, 1);
        p->x = rkre_conv_slice_slide(p->layout, &p->slice, 2);
        for (p->box = *share; p->box.origin[0] < end; p->box.origin[0] += p->box.size[0]) {
            uint32_t first = p->box.origin[0];
            p->box.size[0] = RKRE_MIN(band - first % band, end - first);
            if (plan_box(p) < 0)
                return -1;
        }
    }
    return 0;
}

/* Cores that cannot share the columns of a strip share the strips. */
static int plan_cores(planner *p)
{
    rkre_plan *plan = p->plan;
    const rkre_conv_layout *layout = p->layout;
    const rkre_request *conv = layout->conv;
    bool by_strips = rkre_soc_has(conv->soc, RKRE_TRAIT_WHOLE_ROWS);
    const uint32_t size[3] = {conv->n, rkre_slide_outputs(&conv->y),
                              by_strips ? layout->strips : layout->strip};
    /* Each core reads all of the operand that is not shared out. */
    bool by_kernels = conv->groups > 1 || plan->bytes[RKRE_OPERAND_B] > plan->bytes[RKRE_OPERAND_A];
    rkre_box shares[RKRE_MAX_CORES];
    plan->cores = rkre_box_share(size, layout->group, by_kernels, plan->cores, shares);
    for (p->core = 0; p->core < plan->cores; p->core++) {
        rkre_box share = shares[p->core];
        uint32_t first = by_strips ? share.origin[2] : 0, count = by_strips ? share.size[2] : 1;
        if (by_strips) {
            share.origin[2] = 0;
            share.size[2] = layout->strip;
        }
        for (p->strip = first; p->strip < first + count; p->strip++)
            if (plan_share(p, &share) < 0)
                return -1;
    }
    return 0;
}

/* Of so many cubes, or enough to be refused. */
static uint64_t bytes_of(const rkre_cube *cube, uint64_t count)
{
    return RKRE_MIN(rkre_cube_bytes(cube), UINT32_MAX) * RKRE_MIN(count, INT32_MAX);
}

static int check_request(const rkre_request *conv, rkre_error *err)
{
    uint32_t groups = RKRE_MAX(conv->groups, 1);
    if (!rkre_soc_has(conv->soc, RKRE_TRAIT_CONV))
        return rkre_fail(err, "no plan for a convolution is known for the %s", conv->soc->title);
    if (conv->k % groups || conv->n % groups)
        return rkre_fail(err, "%u groups must divide both the %u channels and the %u kernels",
                         groups, conv->k, conv->n);
    return rkre_cube_check(conv, err);
}

static void set_constants(const planner *p, int64_t *set)
{
    const rkre_conv_layout *layout = p->layout;
    const rkre_request *conv = layout->conv;
    bool scaled = layout->written == RKRE_INT8;
    set[RKRE_CONV_dtype] = conv->in;
    set[RKRE_CONV_bits] = rkre_dtype_bits(conv->in);
    set[RKRE_CONV_out_type] = layout->written;
    set[RKRE_CONV_out_bits] = rkre_dtype_bits(layout->written);
    set[RKRE_CONV_depthwise] = layout->depthwise;
    set[RKRE_CONV_height] = p->y.size;
    set[RKRE_CONV_width] = p->x.size;
    set[RKRE_CONV_kernels] = conv->n;
    set[RKRE_CONV_stride_y] = p->y.stride;
    set[RKRE_CONV_stride_x] = p->x.stride;
    set[RKRE_CONV_dilation_y] = p->y.dilation;
    set[RKRE_CONV_dilation_x] = p->x.dilation;
    set[RKRE_CONV_pad_value] = conv->pad_value;
    set[RKRE_CONV_out_scale] = scaled ? conv->scale : 1;
    set[RKRE_CONV_out_shift] = scaled ? conv->shift : 0;
    set[RKRE_CONV_out_offset] = scaled ? conv->offset : 0;
}

int rkre_conv_plan(rkre_plan *plan, rkre_error *err)
{
    const rkre_request *conv = &plan->request;
    if (check_request(conv, err) < 0)
        return -1;
    rkre_conv_layout layout = rkre_conv_layout_of(conv);
    plan->signature = &rkre_conv_signature;
    plan->slices = layout.slices;
    plan->reasons = RKRE_PLAN_OPERATOR | (layout.slices > 1 ? RKRE_PLAN_SLICED : 0);
    plan->bytes[RKRE_OPERAND_A] = bytes_of(&layout.in, (uint64_t)layout.strips * layout.copies);
    plan->bytes[RKRE_OPERAND_B] = layout.weight_bytes * layout.slices;
    plan->bytes[RKRE_OPERAND_C] = bytes_of(&layout.out, (uint64_t)layout.strips * layout.slices);
    if (rkre_plan_check_room(plan, "split the input or the kernels", err) < 0)
        return -1;
    plan->result = (rkre_result_map){layout.out.pixels, layout.strip, layout.group,
                                     .depthwise = layout.depthwise};
    planner p = {.plan = plan, .layout = &layout, .err = err};
    if (plan_cores(&p) < 0)
        return -1;
    set_constants(&p, plan->constants);
    return 0;
}
