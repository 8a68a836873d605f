#include "synth/cube.h"

#include <inttypes.h>
#include <string.h>

#include "core/output.h"

enum {
    SURFACE_UNIT = 4
};

rkre_cube rkre_cube_of(rkre_dtype type, uint32_t atom_bytes, uint32_t channels, uint32_t pixels)
{
    uint32_t size = (uint32_t)rkre_dense_bytes(type), lanes = atom_bytes / size;
    return (rkre_cube){size, lanes, (uint32_t)rkre_align(channels, lanes), pixels,
                       pixels > 1 ? (uint32_t)rkre_align(pixels, SURFACE_UNIT) : 1};
}

/* Inlined with a constant size, each copy is one move. Steps count elements. */
static inline void copy_sized(size_t size, uint8_t *to, size_t to_step, const uint8_t *from,
                              size_t from_step, size_t count)
{
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * to_step * size, from + i * from_step * size, size);
}

static void copy_channel(size_t size, uint8_t *to, size_t to_step, const uint8_t *from,
                         size_t from_step, size_t count)
{
    if (size == 1)
        copy_sized(1, to, to_step, from, from_step, count);
    else if (size == 2)
        copy_sized(2, to, to_step, from, from_step, count);
    else
        copy_sized(4, to, to_step, from, from_step, count);
}

void rkre_cube_put(const rkre_cube *cube, rkre_dense_view view, uint32_t first, uint32_t count,
                   const void *dense, void *device)
{
    size_t size = cube->element_bytes;
    for (uint32_t channel = 0; channel < view.channels; channel++)
        copy_channel(size, (uint8_t *)device + rkre_cube_index(cube, channel, first) * size,
                     cube->lanes, (const uint8_t *)dense + channel * view.channel_step * size,
                     view.pixel_step, count);
}

void rkre_cube_pack(const rkre_cube *cube, rkre_dense_view view, const void *dense, void *device)
{
    memset(device, 0, rkre_cube_bytes(cube));
    rkre_cube_put(cube, view, 0, cube->pixels, dense, device);
}

void rkre_cube_unpack(const rkre_cube *cube, rkre_dense_view view, const void *device, void *dense)
{
    size_t size = cube->element_bytes;
    for (uint32_t channel = 0; channel < view.channels; channel++)
        copy_channel(size, (uint8_t *)dense + channel * view.channel_step * size, view.pixel_step,
                     (const uint8_t *)device + rkre_cube_index(cube, channel, 0) * size,
                     cube->lanes, cube->pixels);
}

static int check_slide(const rkre_slide *slide, bool has_window, const char *things,
                       rkre_error *err)
{
    uint32_t least = RKRE_MIN(slide->kernel, RKRE_MIN(slide->stride, slide->dilation));
    uint32_t most = RKRE_MAX(RKRE_MAX(slide->kernel, RKRE_MAX(slide->stride, slide->dilation)),
                             RKRE_MAX((uint32_t)slide->before, (uint32_t)slide->after));
    if (slide->size < 1 || slide->size > RKRE_REQUEST_MAX_SIZE)
        return rkre_fail(err, "the input must have 1 to %d %s", RKRE_REQUEST_MAX_SIZE, things);
    if (has_window && (least < 1 || most > RKRE_REQUEST_MAX_SIZE))
        return rkre_fail(err, "kernel, stride and dilation must be 1 to %d, and padding no more",
                         RKRE_REQUEST_MAX_SIZE);
    if (has_window && rkre_slide_outputs(slide) == 0)
        return rkre_fail(err, "the window spans %" PRId64 " %s, and the padded input has %u",
                         rkre_slide_extent(slide), things,
                         (uint32_t)(slide->before + slide->after) + slide->size);
    return 0;
}

int rkre_cube_check(const rkre_request *request, rkre_error *err)
{
    const rkre_op *op = request->op;
    rkre_dtype in = request->in, sum = rkre_sum_type(in);
    bool has_window = rkre_op_has(op, RKRE_AXIS_OUT_H);
    if (in != RKRE_FP16 && in != RKRE_INT8)
        return rkre_fail(err, "the %s takes fp16 or int8, not %s", op->noun, rkre_dtype_name(in));
    if (request->out != in && request->out != sum)
        return rkre_fail(err, "%s operands give %s or %s, not %s", rkre_dtype_name(in),
                         rkre_dtype_name(sum), rkre_dtype_name(in), rkre_dtype_name(request->out));
    if (request->pad_value && (in != RKRE_INT8 || request->pad_value != (int8_t)request->pad_value))
        return rkre_fail(err, "a pad value is for int8, and must be %d to %d", INT8_MIN, INT8_MAX);
    if (check_slide(&request->y, has_window, "rows", err) < 0 ||
        check_slide(&request->x, has_window, "columns", err) < 0)
        return -1;
    for (int operand = 0; operand <= RKRE_OPERAND_C; operand++) {
        rkre_dense_shape shape = rkre_operand_shape(request, operand);
        double count = 1;
        for (unsigned i = 0; i < shape.rank; i++)
            count *= (double)shape.sizes[i];
        if (shape.sizes[0] > RKRE_REQUEST_MAX_SIZE || count < 1 || count > INT32_MAX)
            return rkre_fail(err,
                             "%c has %.0f elements; a job takes 1 to %d, in at most %d channels",
                             'A' + operand, count, INT32_MAX, RKRE_REQUEST_MAX_SIZE);
    }
    return 0;
}

static uint32_t units_along(const uint32_t size[3], uint32_t unit, size_t axis)
{
    return (uint32_t)rkre_ceil_div(size[axis], axis == 0 ? unit : 1);
}

uint32_t rkre_box_share(const uint32_t size[3], uint32_t unit, bool by_channels, uint32_t cores,
                        rkre_box shares[RKRE_MAX_CORES])
{
    size_t axis = !by_channels;
    for (size_t other = 0; other < 3 && units_along(size, unit, axis) < cores; other++)
        if (units_along(size, unit, other) > units_along(size, unit, axis))
            axis = other;
    uint64_t units = units_along(size, unit, axis), step = axis == 0 ? unit : 1;
    cores = (uint32_t)RKRE_MIN(cores, units);
    for (uint32_t core = 0; core < cores; core++) {
        uint64_t first = units * core / cores * step, end = units * (core + 1) / cores * step;
        shares[core] = (rkre_box){.size = {size[0], size[1], size[2]}};
        shares[core].origin[axis] = (uint32_t)first;
        shares[core].size[axis] = (uint32_t)(RKRE_MIN(end, size[axis]) - first);
    }
    return cores;
}

rkre_tile *rkre_box_add(rkre_plan *plan, uint32_t core, const rkre_box *box, rkre_error *err)
{
    rkre_tile *tile = rkre_plan_add(plan, "split its input", err);
    if (!tile)
        return NULL;
    *tile = (rkre_tile){
        .core = core,
        .window.channels = (int32_t)box->size[0],
        .window.first_channel = (int32_t)box->origin[0],
        .window.width = (int32_t)box->size[2],
        .window.height = (int32_t)box->size[1],
        .window.first_pixel = (int32_t)(box->origin[1] * plan->result.row + box->origin[2]),
    };
    memcpy(tile->origin, box->origin, sizeof tile->origin);
    memcpy(tile->size, box->size, sizeof tile->size);
    return tile;
}

int rkre_box_cut(rkre_plan *plan, uint32_t core, const rkre_box *box, const uint32_t most[3],
                 rkre_error *err)
{
    rkre_box tile;
    uint32_t *at = tile.origin, *size = tile.size, end[3];
    for (size_t i = 0; i < 3; i++)
        end[i] = box->origin[i] + box->size[i];
    for (at[0] = box->origin[0]; at[0] < end[0]; at[0] += size[0]) {
        size[0] = RKRE_MIN(most[0], end[0] - at[0]);
        for (at[2] = box->origin[2]; at[2] < end[2]; at[2] += size[2]) {
            size[2] = RKRE_MIN(most[2], end[2] - at[2]);
            uint32_t rows = plan->result.row - size[2] > RKRE_MAX_NOTCH ? 1 : most[1];
            for (at[1] = box->origin[1]; at[1] < end[1]; at[1] += size[1]) {
                size[1] = RKRE_MIN(rows, end[1] - at[1]);
                if (!rkre_box_add(plan, core, &tile, err))
                    return -1;
            }
        }
    }
    return 0;
}

rkre_cube rkre_cube_operand(const rkre_request *request, rkre_operand_id operand)
{
    rkre_dense_shape shape = rkre_operand_shape(request, operand);
    uint32_t atom = request->soc->atom_bytes, channels = (uint32_t)shape.sizes[0];
    /* A wider result has a place for every channel of the input's atoms. */
    return rkre_cube_of(rkre_operand_type(request, operand), atom,
                        (uint32_t)rkre_align(channels, atom / rkre_dense_bytes(request->in)),
                        (uint32_t)(shape.count / channels));
}

void rkre_cube_lay_out(const rkre_request *request, rkre_operand_id operand, const void *dense,
                       void *device)
{
    rkre_cube cube = rkre_cube_operand(request, operand);
    rkre_cube_pack(&cube, rkre_planes(&cube, request->n), dense, device);
}

void rkre_cube_read_back(const rkre_request *request, const void *device, void *dense)
{
    rkre_cube cube = rkre_cube_operand(request, RKRE_OPERAND_C);
    rkre_cube_unpack(&cube, rkre_planes(&cube, request->n), device, dense);
}

void rkre_cube_operand_words(const rkre_plan *plan, rkre_operand_id operand, rkre_text *array,
                             rkre_text *index)
{
    rkre_cube cube = rkre_cube_operand(&plan->request, operand);
    rkre_cube_buffer_words(&cube, rkre_operand_type(&plan->request, operand), array, index);
}

static void put_window(const rkre_request *request, rkre_text *text)
{
    const rkre_slide *y = &request->y, *x = &request->x;
    if (y->stride > 1 || x->stride > 1)
        rkre_text_printf(text, ", stride %ux%u", y->stride, x->stride);
    if (y->dilation > 1 || x->dilation > 1)
        rkre_text_printf(text, ", dilation %ux%u", y->dilation, x->dilation);
    if (y->before || x->before || y->after || x->after)
        rkre_text_printf(text, ", pad %d,%d,%d,%d", y->before, x->before, y->after, x->after);
}

void rkre_cube_title_words(const rkre_plan *plan, rkre_text *text)
{
    const rkre_request *request = &plan->request;
    rkre_text_printf(text, "%s %ux%ux%u", request->op->name, request->k ? request->k : request->n,
                     request->y.size, request->x.size);
    if (request->k)
        rkre_text_printf(text, ", %u kernel%s", request->n, rkre_plural(request->n));
    if (request->y.kernel)
        rkre_text_printf(text, "%s %ux%u", request->k ? " of" : ", window", request->y.kernel,
                         request->x.kernel);
    put_window(request, text);
    if (request->groups > 1)
        rkre_text_printf(text, ", %u groups", request->groups);
    if (request->out != (request->op->keeps_type ? request->in : rkre_sum_type(request->in)))
        rkre_text_printf(text, ", to %s", rkre_dtype_name(request->out));
}

void rkre_cube_tile_words(const rkre_plan *plan, const rkre_tile *tile, bool several,
                          rkre_text *text)
{
    (void)plan;
    rkre_text_printf(text, ": %u x %u x %u of C%s, from [%u, %u, %u]", tile->size[0], tile->size[1],
                     tile->size[2], several ? " each" : "", tile->origin[0], tile->origin[1],
                     tile->origin[2]);
}

void rkre_cube_buffer_words(const rkre_cube *cube, rkre_dtype type, rkre_text *array,
                            rkre_text *index)
{
    rkre_text_printf(array, "%s[%u][%u][%u]", rkre_dtype_name(type), cube->channels / cube->lanes,
                     cube->surface, cube->lanes);
    rkre_text_puts(index, "[c / C2][pixel][c % C2]");
}

rkre_facts rkre_cube_facts(const rkre_plan *plan)
{
    const rkre_request *request = &plan->request;
    const rkre_slide *y = &request->y, *x = &request->x;
    rkre_facts facts = {{
        {"channels", (int64_t)rkre_operand_shape(request, RKRE_OPERAND_A).sizes[0]},
        {"height", y->size},
        {"width", x->size},
        {y->kernel ? "kernel_h" : NULL, y->kernel},
        {"kernel_w", x->kernel},
        {"stride_y", y->stride},
        {"stride_x", x->stride},
        {"pad_top", y->before},
        {"pad_left", x->before},
        {"pad_bottom", y->after},
        {"pad_right", x->after},
        {"out_h", rkre_slide_outputs(y)},
        {"out_w", rkre_slide_outputs(x)},
        {request->k ? "kernels" : NULL, request->n},
        {"dilation_y", y->dilation},
        {"dilation_x", x->dilation},
        {"groups", RKRE_MAX(request->groups, 1)},
        {"slices", plan->slices},
    }};
    return facts;
}

rkre_facts rkre_cube_labels(const rkre_plan *plan)
{
    rkre_facts facts = rkre_cube_facts(plan);
    memmove(facts.items + 2, facts.items, sizeof facts.items - 2 * sizeof *facts.items);
    facts.items[0].name = "dtype";
    facts.items[0].value = plan->request.in;
    facts.items[1].name = "bits";
    facts.items[1].value = rkre_dtype_bits(plan->request.in);
    return facts;
}
