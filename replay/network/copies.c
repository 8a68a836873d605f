/* The CPU's layers that only move elements, with ONNX's meaning. Each is one or more walks: a box
 * of elements, with a step for each of its axes in the source and in the result. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "replay/network/internal.h"

enum {
    MAX_RANK = 8
};

/* A tensor's values, and a view of them. */
typedef struct view {
    float *values;
    int64_t count, start;
    int64_t rank, sizes[MAX_RANK], steps[MAX_RANK];
} view;

typedef struct copier {
    rkre_network *network;
    const rkre_layer *layer;
    rkre_error *err;
    view *in, *out; /* beside the layer's; an input that is left out has no values */
} copier;

static int misfit(const copier *c)
{
    return rkre_fail(c->err, "its attributes or inputs do not fit the shapes of its tensors");
}

static view with_shape(view v, int64_t rank, const int64_t *sizes)
{
    v.rank = rank;
    for (int64_t i = rank, step = 1; i-- > 0; step *= sizes[i]) {
        v.sizes[i] = sizes[i];
        v.steps[i] = step;
    }
    return v;
}

static int64_t box_count(const view *v)
{
    int64_t count = 1;
    for (int64_t i = 0; i < v->rank; i++)
        count *= v->sizes[i];
    return count;
}

/* Where the box's element `index` lies in the values, or -1 if outside them. */
static int64_t position(const view *v, int64_t index)
{
    int64_t at = v->start;
    for (int64_t i = v->rank; i-- > 0; index /= v->sizes[i])
        at += index % v->sizes[i] * v->steps[i];
    return at < v->count ? at : -1;
}

static int walk(const copier *c, const view *from, const view *to)
{
    int64_t count = box_count(from);
    if (count != box_count(to))
        return misfit(c);
    for (int64_t i = 0; i < count; i++) {
        int64_t source = position(from, i), target = position(to, i);
        if (source < 0 || target < 0)
            return misfit(c);
        to->values[target] = from->values[source];
    }
    return 0;
}

/* -1 for an axis that the tensor lacks. */
static int64_t axis_of(const view *v, int64_t axis)
{
    return axis < -v->rank || axis >= v->rank ? -1 : (axis + v->rank) % v->rank;
}

/* Operands such as a slice's starts are inputs in later versions of ONNX, and else attributes. */
static int64_t numbers(const copier *c, size_t input, const char *name, int64_t *values,
                       size_t most)
{
    if (input >= c->layer->inputs.count || !c->in[input].values)
        return (int64_t)rkre_layer_ints(c->layer, name, values, most);
    int64_t count = RKRE_MIN(c->in[input].count, (int64_t)most);
    for (int64_t i = 0; i < count; i++)
        values[i] = (int64_t)fminf(fmaxf(c->in[input].values[i], -0x1p31F), 0x1p31F);
    return count;
}

static int reshape(copier *c)
{
    return walk(c, c->in, c->out);
}

static int permute(const copier *c, view from, const int64_t *order)
{
    view moved = from;
    uint32_t taken = 0;
    for (int64_t i = 0; i < from.rank; i++) {
        int64_t axis = axis_of(&from, order[i]);
        if (axis < 0 || taken >> axis & 1)
            return misfit(c);
        taken |= 1U << axis;
        moved.sizes[i] = from.sizes[axis];
        moved.steps[i] = from.steps[axis];
    }
    return walk(c, &moved, c->out);
}

static int transpose(copier *c)
{
    int64_t order[MAX_RANK];
    if ((int64_t)rkre_layer_ints(c->layer, "perm", order, MAX_RANK) != c->in->rank)
        return misfit(c);
    return permute(c, *c->in, order);
}

/* The parts lie one after another along the one axis in which they differ from the whole. */
static int each_part(const copier *c, const view *whole, view *parts, size_t count, bool joins)
{
    int64_t axis = 0, done = 0;
    while (axis + 1 < whole->rank && parts->sizes[axis] == whole->sizes[axis])
        axis++;
    for (view *part = parts; part < parts + count; part++) {
        view box = *whole;
        box.start = done * whole->steps[axis];
        done += box.sizes[axis] = part->sizes[axis];
        if (!part->values || (joins ? walk(c, part, &box) : walk(c, &box, part)) < 0)
            return misfit(c);
    }
    return done == whole->sizes[axis] ? 0 : misfit(c);
}

static int concat(copier *c)
{
    return each_part(c, c->out, c->in, c->layer->inputs.count, true);
}

static int split(copier *c)
{
    return each_part(c, c->in, c->out, c->layer->outputs.count, false);
}

/* The result's shape tells where each axis ends. */
static int slice(copier *c)
{
    int64_t starts[MAX_RANK], axes[MAX_RANK], steps[MAX_RANK];
    int64_t count = numbers(c, 1, "starts", starts, MAX_RANK);
    int64_t axis_count = numbers(c, 3, "axes", axes, MAX_RANK);
    int64_t step_count = numbers(c, 4, "steps", steps, MAX_RANK);
    view box = *c->in;
    if (!count || box.rank != c->out->rank)
        return misfit(c);
    for (int64_t i = 0; i < count; i++) {
        int64_t axis = axis_of(&box, i < axis_count ? axes[i] : i);
        if (axis < 0)
            return misfit(c);
        int64_t size = c->in->sizes[axis], start = starts[i] + (starts[i] < 0 ? size : 0);
        int64_t step = i < step_count ? RKRE_MIN(RKRE_MAX(steps[i], -size), size) : 1;
        box.start += RKRE_MIN(RKRE_MAX(start, 0), size - 1) * c->in->steps[axis];
        box.steps[axis] = step * c->in->steps[axis];
        box.sizes[axis] = c->out->sizes[axis];
    }
    return walk(c, &box, c->out);
}

/* Expand repeats axes of one element, and Tile any. */
static int repeat(copier *c)
{
    const view *in = c->in, *out = c->out;
    int64_t added = out->rank - in->rank;
    for (int64_t i = 0; i < in->rank; i++)
        if (added < 0 || out->sizes[added + i] % in->sizes[i])
            return misfit(c);
    for (int64_t at = 0; at < out->count; at++) {
        int64_t source = 0;
        for (int64_t i = 0; i < in->rank; i++)
            source += at / out->steps[added + i] % in->sizes[i] * in->steps[i];
        out->values[at] = in->values[source];
    }
    return 0;
}

/* Where coordinate `at` of a padded axis comes from, or -1 for the constant. */
static int64_t unpadded(const char *mode, int64_t at, int64_t size)
{
    if (at >= 0 && at < size)
        return at;
    if (*mode == 'c')
        return -1;
    if (*mode == 'e' || size == 1)
        return at < 0 ? 0 : size - 1;
    if (*mode == 'w')
        return (at % size + size) % size;
    at = llabs(at) % (2 * size - 2);
    return at < size ? at : 2 * size - 2 - at;
}

static int pad(copier *c)
{
    const view *in = c->in, *out = c->out;
    const char *mode = rkre_layer_string(c->layer, "mode", "constant");
    int64_t pads[2 * MAX_RANK] = {0};
    if (numbers(c, 1, "pads", pads, RKRE_COUNT(pads)) != 2 * in->rank || in->rank != out->rank)
        return misfit(c);
    for (int64_t i = 0; i < in->rank; i++)
        if (pads[i] + in->sizes[i] + pads[in->rank + i] != out->sizes[i])
            return misfit(c);
    float fill = c->layer->inputs.count > 2 && in[2].values ? in[2].values[0] : 0;
    for (int64_t at = 0; at < out->count; at++) {
        int64_t source = 0;
        for (int64_t i = 0; source >= 0 && i < in->rank; i++) {
            int64_t x = unpadded(mode, at / out->steps[i] % out->sizes[i] - pads[i], in->sizes[i]);
            source = x < 0 ? -1 : source + x * in->steps[i];
        }
        out->values[at] = source < 0 ? fill : in->values[source];
    }
    return 0;
}

static int gather(copier *c)
{
    const view *in = c->in;
    int64_t axis = axis_of(in, (int64_t)rkre_layer_number(c->layer, "axis", 0));
    if (axis < 0 || c->layer->inputs.count < 2 || !in[1].values ||
        c->out->count != in->count / in->sizes[axis] * in[1].count)
        return misfit(c);
    int64_t size = in->sizes[axis], run = in->steps[axis];
    for (int64_t i = 0; i < c->out->count / run; i++) {
        float index = in[1].values[i % in[1].count];
        if (!(index >= (float)-size && index < (float)size))
            return rkre_fail(c->err, "index %g is outside an axis of %lld", index, (long long)size);
        int64_t source = i / in[1].count * size + ((int64_t)index + size) % size;
        memcpy(c->out->values + i * run, in->values + source * run, (size_t)run * sizeof(float));
    }
    return 0;
}

static int depth_to_space(copier *c)
{
    const int64_t *in = c->in->sizes, *out = c->out->sizes;
    int64_t block = out[2] / RKRE_MAX(in[2], 1);
    if (c->in->rank != 4 || c->out->rank != 4 || in[1] != out[1] * block * block)
        return misfit(c);
    if (strcmp(rkre_layer_string(c->layer, "mode", "DCR"), "CRD") == 0)
        return permute(
            c, with_shape(*c->in, 6, (int64_t[]){in[0], out[1], block, block, in[2], in[3]}),
            (int64_t[]){0, 1, 4, 2, 5, 3});
    return permute(c, with_shape(*c->in, 6, (int64_t[]){in[0], block, block, out[1], in[2], in[3]}),
                   (int64_t[]){0, 3, 4, 1, 5, 2});
}

static int space_to_depth(copier *c)
{
    const int64_t *in = c->in->sizes, *out = c->out->sizes;
    int64_t block = in[2] / RKRE_MAX(out[2], 1);
    if (c->in->rank != 4 || c->out->rank != 4 || in[3] != out[3] * block)
        return misfit(c);
    return permute(c,
                   with_shape(*c->in, 6, (int64_t[]){in[0], in[1], out[2], block, out[3], block}),
                   (int64_t[]){0, 3, 5, 1, 2, 4});
}

static const struct copy {
    const char *op;
    int (*run)(copier *c);
    size_t inputs; /* the most that it reads; the compiler may add scratch tensors after them */
} copies[] = {
    {"Reshape", reshape, 1},
    {"Flatten", reshape, 1},
    {"Squeeze", reshape, 1},
    {"Unsqueeze", reshape, 1},
    {"Identity", reshape, 1},
    {"Transpose", transpose, 1},
    {"Concat", concat, SIZE_MAX},
    {"Split", split, 1},
    {"Slice", slice, 5},
    {"Expand", repeat, 1},
    {"Tile", repeat, 1},
    {"Pad", pad, 3},
    {"Gather", gather, 2},
    {"DepthToSpace", depth_to_space, 1},
    {"SpaceToDepth", space_to_depth, 1},
};

static const struct copy *find_copy(const rkre_layer *layer)
{
    for (const struct copy *copy = copies; copy < copies + RKRE_COUNT(copies); copy++)
        if (strcmp(copy->op, layer->op) == 0)
            return copy;
    return NULL;
}

bool rkre_layer_only_copies(const rkre_layer *layer)
{
    return find_copy(layer) != NULL;
}

static int open_view(const copier *c, uint32_t tensor, bool reads, view *v)
{
    const rkre_graph_tensor *about = &c->network->model->graph->tensors[tensor];
    int64_t sizes[MAX_RANK] = {1}, count = (int64_t)rkre_shape_count(&about->shape);
    if (reads && (about->kind == RKRE_TENSOR_OTHER || !count))
        return 0;
    if (about->shape.rank > MAX_RANK || !count ||
        (uint64_t)count > c->network->features->size + c->network->constants->size)
        return misfit(c);
    for (unsigned i = 0; i < about->shape.rank; i++)
        sizes[i] = (int64_t)about->shape.sizes[i];
    *v = with_shape((view){.count = count}, RKRE_MAX(about->shape.rank, 1), sizes);
    if (reads)
        return (v->values = rkre_network_read(c->network, tensor, c->err)) ? 0 : -1;
    return (v->values = calloc((size_t)count, sizeof *v->values)) ? 0 : rkre_fail_memory(c->err);
}

static int copy_layer(copier *c)
{
    const struct copy *copy = find_copy(c->layer);
    const rkre_tensor_list *inputs = &c->layer->inputs, *outputs = &c->layer->outputs;
    for (size_t i = 0; i < RKRE_MIN(inputs->count, copy->inputs); i++)
        if (open_view(c, inputs->items[i], true, &c->in[i]) < 0)
            return -1;
    if (!inputs->count || !c->in->values || !outputs->count ||
        (outputs->count > 1 && copy->run != split))
        return misfit(c);
    for (size_t i = 0; i < outputs->count; i++)
        if (open_view(c, outputs->items[i], false, &c->out[i]) < 0)
            return -1;
    int status = copy->run(c);
    for (size_t i = 0; status == 0 && i < outputs->count; i++)
        status = rkre_network_write(c->network, outputs->items[i], NULL, c->out[i].values, c->err);
    return status;
}

int rkre_network_copy(rkre_network *network, const rkre_layer *layer, rkre_error *err)
{
    size_t count = layer->inputs.count + layer->outputs.count;
    view *views = calloc(count + 1, sizeof *views);
    if (!views)
        return rkre_fail_memory(err);
    int status = copy_layer(&(copier){network, layer, err, views, views + layer->inputs.count});
    for (size_t i = 0; i < count; i++)
        free(views[i].values);
    free(views);
    return status;
}
