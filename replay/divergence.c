#include "replay/divergence.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/output.h"
#include "core/util.h"
#include "decode/layers.h"
#include "replay/tensors.h"

/* One of A's tensors, as stored. */
typedef struct kept {
    uint32_t layer;
    size_t position;
    rkre_graph_tensor tensor;
    char *name; /* the graph of a model's other shapes does not outlast its run */
    char type[16];
    uint8_t *bytes; /* NULL once compared */
    uint64_t size;
} kept;

typedef struct comparison {
    rkre_divergence *found;
    kept *items;
    size_t count, capacity;
} comparison;

static int keep(void *context, const rkre_layer_tensor *output, rkre_error *err)
{
    comparison *c = context;
    kept *k = RKRE_PUSH(c->items, c->count, c->capacity);
    if (!k)
        return rkre_fail_memory(err);
    *k = (kept){output->layer->index,
                output->position,
                *output->tensor,
                strdup(output->tensor->name),
                .bytes = malloc(output->size),
                output->size};
    if (!k->name || !k->bytes)
        return rkre_fail_memory(err);
    snprintf(k->type, sizeof k->type, "%s", output->tensor->type);
    memcpy(k->bytes, output->bytes, output->size);
    return 0;
}

static kept *counterpart(const comparison *c, const rkre_layer_tensor *output)
{
    const rkre_shape *shape = &output->tensor->shape;
    for (kept *k = c->items; k < c->items + c->count; k++) {
        bool same = *k->name && *output->tensor->name
                        ? strcmp(k->name, output->tensor->name) == 0
                        : k->layer == output->layer->index && k->position == output->position;
        if (same && k->bytes && k->tensor.shape.rank == shape->rank &&
            memcmp(k->tensor.shape.sizes, shape->sizes, shape->rank * sizeof *shape->sizes) == 0)
            return k;
    }
    return NULL;
}

static void measure(const float *a, const float *b, rkre_tensor_error *e)
{
    double aa = 0, ab = 0, bb = 0, errors = 0;
    for (uint64_t i = 0, count = rkre_shape_count(&e->shape); i < count; i++) {
        bool same = a[i] == b[i] || (isnan(a[i]) && isnan(b[i]));
        double error = same ? 0 : fabs((double)a[i] - b[i]);
        error = isnan(error) ? INFINITY : error;
        e->differing += !same;
        errors += error * error;
        if (error > e->largest) {
            e->largest = error;
            e->worst = i;
        }
        if (isfinite(a[i]) && isfinite(b[i])) {
            aa += (double)a[i] * a[i];
            ab += (double)a[i] * b[i];
            bb += (double)b[i] * b[i];
        }
    }
    e->values[0] = a[e->worst];
    e->values[1] = b[e->worst];
    e->relative = sqrt(errors / aa);
    e->cosine = aa > 0 && bb > 0 ? ab / sqrt(aa * bb) : 0;
}

static int compare(void *context, const rkre_layer_tensor *output, rkre_error *err)
{
    comparison *c = context;
    rkre_divergence *found = c->found;
    kept *k = counterpart(c, output);
    if (!k || k->layer >= found->graphs[0]->layer_count ||
        output->layer->index >= found->graphs[1]->layer_count)
        return 0;
    k->tensor.type = k->type;
    float *a = rkre_stored_read(&k->tensor, k->bytes, k->size, err);
    float *b = a ? rkre_stored_read(output->tensor, output->bytes, output->size, err) : NULL;
    rkre_tensor_error error = {
        {k->layer, output->layer->index}, k->position, .shape = k->tensor.shape};
    int status = b ? 0 : -1;
    if (b)
        measure(a, b, &error);
    if (error.differing && RKRE_PUSH(found->errors, found->count, found->capacity))
        found->errors[found->count - 1] = error;
    else if (error.differing)
        status = rkre_fail_memory(err);
    found->compared++;
    free(a);
    free(b);
    free(k->bytes);
    k->bytes = NULL;
    return status;
}

static void note_verdicts(const rkre_replay_setup *run, rkre_text *notes)
{
    const rkre_verdict *end = run->verdicts.items + run->verdicts.count, *different = NULL;
    bool is_changed = run->options.patch_count;
    for (const rkre_verdict *v = run->verdicts.items; v < end; v++) {
        if (!v->reason && (different || is_changed || v->kind != RKRE_VERDICT_DIFFERENT))
            continue;
        rkre_text_safe(notes, rkre_reader_name(run->reader));
        if (v->reason) {
            rkre_text_printf(notes,
                             ": later layers were not compared; %s: ", rkre_verdict_name(v->kind));
            rkre_text_safe(notes, v->reason);
        } else {
            rkre_text_printf(notes,
                             ": submit %u gives other outputs than it did when recorded; the "
                             "layers compared are those of the replay",
                             (different = v)->submit);
        }
        rkre_text_puts(notes, "\n");
    }
}

/* A model's inputs mean nothing to a capture, so a model can be held against a run of it. */
static int run_side(comparison *c, int side, rkre_reader *reader, const rkre_dict *dict,
                    const rkre_option *options, rkre_error *err)
{
    const char *const names[] = {
        side ? "set" : "layer", "device", "force", "input", "nhwc", "seed", "cores"};
    size_t count = 0, of_captures = 3;
    size_t known =
        strcmp(rkre_reader_header(reader)->source, "rknn") == 0 ? RKRE_COUNT(names) : of_captures;
    while (options && options[count].name)
        count++;
    rkre_option *own = calloc(count + 1, sizeof *own), *next = own;
    if (!own)
        return rkre_fail_memory(err);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; j < known; j++)
            if (strcmp(options[i].name, names[j]) == 0)
                *next++ = options[i];
    rkre_replay_setup run;
    int status = rkre_replay_set_up(&run, reader, dict, own, err);
    if (status == 0 && (status = rkre_replay_tensors(&run, side ? compare : keep, c, err)) == 0) {
        c->found->oracle = rkre_device_about(run.device)->oracle;
        note_verdicts(&run, &c->found->notes);
    }
    rkre_replay_setup_free(&run);
    free(own);
    return status;
}

static int by_layer(const void *left, const void *right)
{
    const rkre_tensor_error *a = left, *b = right;
    if (a->layers[0] != b->layers[0])
        return a->layers[0] < b->layers[0] ? -1 : 1;
    return (a->position > b->position) - (a->position < b->position);
}

int rkre_divergence_find(rkre_divergence *found, rkre_reader *const readers[2],
                         const rkre_dict *const dicts[2], const rkre_option *options,
                         rkre_error *err)
{
    *found = (rkre_divergence){0};
    comparison c = {.found = found};
    int status = 0;
    for (int side = 0; status == 0 && side < 2; side++)
        status = (found->graphs[side] = rkre_reader_graph(readers[side], err)) ? 0 : -1;
    for (int side = 0; status == 0 && side < 2; side++)
        status = run_side(&c, side, readers[side], dicts[side], options, err);
    for (size_t i = 0; i < c.count; i++) {
        free(c.items[i].name);
        free(c.items[i].bytes);
    }
    free(c.items);
    if (status == 0 && !found->compared)
        return rkre_fail(
            err, "%s and %s: no layer gave a tensor of the same name and shape in both%s%.*s",
            rkre_reader_name(readers[0]), rkre_reader_name(readers[1]),
            found->notes.length ? "; " : "", (int)strcspn(rkre_text_string(&found->notes), "\n"),
            rkre_text_string(&found->notes));
    if (found->count)
        qsort(found->errors, found->count, sizeof *found->errors, by_layer);
    return status;
}

void rkre_divergence_free(rkre_divergence *found)
{
    free(found->errors);
    rkre_text_free(&found->notes);
}

static rkre_shape place_of_worst(const rkre_tensor_error *e)
{
    rkre_shape place = e->shape;
    uint64_t rest = e->worst;
    for (unsigned axis = place.rank; axis-- > 0; rest /= e->shape.sizes[axis])
        place.sizes[axis] = rest % e->shape.sizes[axis];
    return place;
}

static void add_error(const rkre_tensor_error *e, rkre_text *text)
{
    rkre_shape place = place_of_worst(e);
    rkre_text_printf(text, "%" PRIu64 " of %" PRIu64 " elements differ, by %.3g at most (",
                     e->differing, rkre_shape_count(&e->shape), e->largest);
    for (unsigned axis = 0; axis < place.rank; axis++)
        rkre_text_printf(text, "%s%" PRIu64, axis ? "," : "at [", place.sizes[axis]);
    rkre_text_printf(text, "]: %.6g -> %.6g); relative error %.3g, cosine %.6f", e->values[0],
                     e->values[1], e->relative, e->cosine);
}

void rkre_divergence_text(const rkre_divergence *found, bool all, rkre_text *text)
{
    for (size_t i = 0; i < found->count && (all || !i); i++) {
        rkre_text_puts(text, i ? "then: " : "first to differ: ");
        rkre_layer_text(&found->graphs[0]->layers[found->errors[i].layers[0]], text);
        rkre_text_puts(text, "\n  ");
        add_error(&found->errors[i], text);
        rkre_text_puts(text, "\n");
    }
    rkre_text_printf(text, "%zu of %zu layers' outputs differ (oracle: %s)\n", found->count,
                     found->compared, rkre_oracle_name(found->oracle));
}

void rkre_divergence_json(const rkre_divergence *found, rkre_text *text)
{
    for (const rkre_tensor_error *e = found->errors; e < found->errors + found->count; e++) {
        rkre_shape place = place_of_worst(e);
        rkre_text part = {0};
        rkre_begin_object(text, NULL);
        rkre_put(text, "part", "layers", "name", "layer.output");
        for (int side = 0; side < 2; side++) {
            rkre_text_printf(&part, "%.9g", e->values[side]);
            rkre_begin_object(text, side ? "b" : "a");
            rkre_put(text, "value", &part);
            rkre_layer_put(&found->graphs[side]->layers[e->layers[side]], text);
            rkre_end_object(text);
            rkre_text_reset(&part);
        }
        add_error(e, &part);
        rkre_put(text, "detail", &part, "allowed", rkre_bool(false), "first",
                 rkre_bool(e == found->errors), "oracle", rkre_oracle_name(found->oracle));
        rkre_put(text, "elements", rkre_shape_count(&e->shape), "differing", e->differing,
                 "largest_error", e->largest, "at",
                 rkre_numbers((const int64_t *)place.sizes, place.rank), "relative_error",
                 e->relative, "cosine", e->cosine);
        rkre_end_line(text);
        rkre_text_free(&part);
    }
}
