#include "core/graph.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/json.h"
#include "core/output.h"
#include "core/util.h"

static const uint64_t MOST_ELEMENTS = 1ULL << 40;

/* The position of a member's string among `names`; `otherwise` for any other. */
static int choice_of(const json_t *object, const char *key, const char *const *names, int otherwise)
{
    int index = rkre_name_index(names, rkre_json_text(object, key));
    return index < 0 ? otherwise : index;
}

static bool is_below(const json_t *number, uint64_t limit)
{
    return json_is_integer(number) && (uint64_t)json_integer_value(number) < limit;
}

static int take_shape(const json_t *object, const char *key, rkre_shape *shape, rkre_error *err)
{
    const json_t *sizes = json_object_get(object, key);
    if (json_array_size(sizes) > RKRE_SHAPE_MAX_RANK)
        return rkre_fail(err, "\"%s\" has more than %d sizes", key, RKRE_SHAPE_MAX_RANK);
    for (shape->rank = 0; shape->rank < json_array_size(sizes); shape->rank++) {
        if (!is_below(json_array_get(sizes, shape->rank), 1ULL << 32))
            return rkre_fail(err, "\"%s\" must hold sizes below 2^32", key);
        shape->sizes[shape->rank] =
            (uint64_t)json_integer_value(json_array_get(sizes, shape->rank));
    }
    return 0;
}

static int take_tensor(const json_t *object, rkre_graph_tensor *tensor, rkre_error *err)
{
    static const char *const kinds[] = {"", "input", "output", "internal", "constant", NULL};
    static const char *const layouts[] = {"dense", "nc1hwc2", "kernels", NULL};
    const json_t *scale = json_object_get(object, "scale");
    const json_t *address = json_object_get(object, "address");
    *tensor = (rkre_graph_tensor){
        .name = rkre_json_text(object, "name"),
        .type = rkre_json_text(object, "type"),
        .kind = choice_of(object, "kind", kinds, RKRE_TENSOR_OTHER),
        .layout = choice_of(object, "layout", layouts, RKRE_TENSOR_OPAQUE),
        .alignment = (uint16_t)rkre_json_integer(object, "alignment"),
        .bytes = (uint32_t)rkre_json_integer(object, "bytes"),
        .quantized = json_is_number(scale),
        .scale = json_is_number(scale) ? json_number_value(scale) : 1,
        .zero_point = (int32_t)rkre_json_integer(object, "zero_point"),
        .placed = json_is_integer(address),
        .address = (uint32_t)json_integer_value(address),
    };
    if (take_shape(object, "shape", &tensor->shape, err) < 0)
        return -1;
    return take_shape(object, "stored", &tensor->stored, err);
}

static int take_list(const rkre_graph *graph, const json_t *object, const char *key,
                     rkre_tensor_list *list, rkre_error *err)
{
    const json_t *items = json_object_get(object, key);
    if (!(list->items = calloc(json_array_size(items) + 1, sizeof *list->items)))
        return rkre_fail_memory(err);
    for (; list->count < json_array_size(items); list->count++) {
        const json_t *item = json_array_get(items, list->count);
        if (!is_below(item, graph->tensor_count))
            return rkre_fail(err, "one of its %s is not among the %zu tensors", key,
                             graph->tensor_count);
        list->items[list->count] = (uint32_t)json_integer_value(item);
    }
    return 0;
}

static int take_layer(const rkre_graph *graph, const json_t *object, rkre_layer *layer,
                      rkre_error *err)
{
    layer->index = (uint32_t)(layer - graph->layers);
    layer->name = rkre_json_text(object, "name");
    layer->op = rkre_json_text(object, "op");
    layer->device = rkre_json_text(object, "device");
    layer->attributes = json_object_get(object, "attributes");
    if (take_list(graph, object, "inputs", &layer->inputs, err) < 0)
        return -1;
    if (take_list(graph, object, "outputs", &layer->outputs, err) < 0)
        return -1;
    for (size_t i = 0; i < layer->outputs.count; i++)
        graph->tensors[layer->outputs.items[i]].producer = layer;
    return 0;
}

static int take_graph(rkre_graph *graph, rkre_error *err)
{
    const json_t *tensors = json_object_get(graph->json, "tensors");
    const json_t *layers = json_object_get(graph->json, "layers");
    if (!json_is_array(tensors) || !json_is_array(layers))
        return rkre_fail(err, "it needs the lists \"tensors\" and \"layers\"");
    graph->tensors = calloc(json_array_size(tensors) + 1, sizeof *graph->tensors);
    graph->layers = calloc(json_array_size(layers) + 1, sizeof *graph->layers);
    if (!graph->tensors || !graph->layers)
        return rkre_fail_memory(err);
    graph->tensor_count = json_array_size(tensors);
    graph->layer_count = json_array_size(layers);
    for (size_t i = 0; i < graph->tensor_count; i++)
        if (take_tensor(json_array_get(tensors, i), &graph->tensors[i], err) < 0)
            return rkre_fail_in(err, "tensor %zu", i);
    for (size_t i = 0; i < graph->layer_count; i++)
        if (take_layer(graph, json_array_get(layers, i), &graph->layers[i], err) < 0)
            return rkre_fail_in(err, "layer %zu", i);
    if (take_list(graph, graph->json, "inputs", &graph->inputs, err) < 0)
        return -1;
    return take_list(graph, graph->json, "outputs", &graph->outputs, err);
}

rkre_graph *rkre_graph_create(json_t *json, rkre_error *err)
{
    rkre_graph *graph = json ? calloc(1, sizeof *graph) : NULL;
    if (!graph) {
        json_decref(json);
        (void)rkre_fail_memory(err);
        return NULL;
    }
    graph->json = json;
    graph->toolkit = rkre_json_text(json, "toolkit");
    graph->users = 1;
    if (take_graph(graph, err) == 0)
        return graph;
    rkre_error_prefix(err, "the graph");
    rkre_graph_free(graph);
    return NULL; /* NOLINT(clang-analyzer-unix.Malloc): it had one user, so it is freed */
}

rkre_graph *rkre_graph_share(rkre_graph *graph)
{
    if (graph)
        graph->users++;
    return graph;
}

void rkre_graph_free(rkre_graph *graph)
{
    if (!graph || --graph->users)
        return;
    for (size_t i = 0; i < graph->layer_count; i++) {
        free(graph->layers[i].inputs.items);
        free(graph->layers[i].outputs.items);
    }
    free(graph->inputs.items);
    free(graph->outputs.items);
    free(graph->layers);
    free(graph->tensors);
    json_decref(graph->json);
    free(graph);
}

void rkre_graph_put(const rkre_graph *graph, rkre_text *text)
{
    char *json = json_dumps(graph->json, JSON_COMPACT);
    rkre_begin_object(text, "graph");
    if (json)
        rkre_put_json(text, json + 1, strlen(json) - 2);
    rkre_end_object(text);
    text->failed |= !json;
    free(json);
}

rkre_graph *rkre_graph_placed(const rkre_graph *graph, const uint64_t *addresses, rkre_error *err)
{
    json_t *json = json_deep_copy(graph->json);
    for (size_t i = 0; i < graph->tensor_count; i++)
        if (addresses[i] && graph->tensors[i].kind != RKRE_TENSOR_OTHER)
            json_object_set_new(json_array_get(json_object_get(json, "tensors"), i), "address",
                                json_integer((json_int_t)addresses[i]));
    return rkre_graph_create(json, err);
}

rkre_graph *rkre_graph_without_names(const rkre_graph *graph, rkre_error *err)
{
    json_t *json = json_deep_copy(graph->json);
    for (size_t i = 0; i < graph->tensor_count; i++)
        json_object_del(json_array_get(json_object_get(json, "tensors"), i), "name");
    for (size_t i = 0; i < graph->layer_count; i++)
        json_object_del(json_array_get(json_object_get(json, "layers"), i), "name");
    return rkre_graph_create(json, err);
}

const rkre_layer *rkre_graph_layer(const rkre_graph *graph, const rkre_submit *submit,
                                   const rkre_task *task)
{
    if (!graph || task->op_idx >= graph->layer_count)
        return NULL;
    const json_t *others = json_object_get(graph->json, "other_task_buffers");
    for (size_t i = 0; i < json_array_size(others); i++)
        if (json_integer_value(json_array_get(others, i)) == submit->task_buffer)
            return NULL;
    return &graph->layers[task->op_idx];
}

size_t rkre_layer_ints(const rkre_layer *layer, const char *name, int64_t *values, size_t most)
{
    const json_t *value = json_object_get(layer->attributes, name);
    size_t count = RKRE_MIN(json_is_integer(value) ? 1 : json_array_size(value), most);
    for (size_t i = 0; i < count; i++)
        values[i] = json_integer_value(json_is_array(value) ? json_array_get(value, i) : value);
    return count;
}

const char *rkre_layer_string(const rkre_layer *layer, const char *name, const char *otherwise)
{
    const char *value = rkre_json_string(layer->attributes, name);
    return value && *value ? value : otherwise;
}

double rkre_layer_number(const rkre_layer *layer, const char *name, double otherwise)
{
    const json_t *value = json_object_get(layer->attributes, name);
    return json_is_number(value) ? json_number_value(value) : otherwise;
}

const char *rkre_layer_short_name(const rkre_layer *layer)
{
    size_t prefix = strcspn(layer->name, ":");
    bool is_op = layer->name[prefix] && strncmp(layer->name, layer->op, prefix) == 0;
    return is_op ? layer->name + prefix + 1 : layer->name;
}

void rkre_layer_text(const rkre_layer *layer, rkre_text *text)
{
    const char *name = rkre_layer_short_name(layer);
    rkre_text_printf(text, "layer %u ", layer->index);
    rkre_text_safe(text, layer->op);
    if (!*name || strcmp(name, layer->op) == 0)
        return;
    rkre_text_puts(text, " ");
    rkre_text_safe(text, name);
}

uint64_t rkre_shape_count(const rkre_shape *shape)
{
    uint64_t count = 1;
    for (unsigned i = 0; i < shape->rank; i++)
        if (__builtin_mul_overflow(count, shape->sizes[i], &count) || count > MOST_ELEMENTS)
            count = MOST_ELEMENTS;
    return count;
}

void rkre_layer_aside(const rkre_layer *layer, rkre_text *text)
{
    if (!layer)
        return;
    rkre_text_puts(text, " (");
    rkre_layer_text(layer, text);
    rkre_text_puts(text, ")");
}

void rkre_layer_file_stem(const rkre_layer *layer, rkre_text *text)
{
    enum {
        MOST_BYTES = 120
    };
    const char *name = *layer->name ? rkre_layer_short_name(layer) : layer->op;
    bool gap = true;
    rkre_text_printf(text, "%03u", layer->index);
    for (size_t i = 0; name[i] && i < MOST_BYTES; i++) {
        bool safe = isascii(name[i]) && (isalnum(name[i]) || strchr(".-", name[i]));
        if (safe)
            rkre_text_printf(text, "%s%c", gap ? "_" : "", name[i]);
        gap = !safe;
    }
}

void rkre_shape_text(const rkre_shape *shape, rkre_text *text)
{
    for (unsigned i = 0; i < shape->rank; i++) {
        rkre_text_puts(text, i ? "x" : "");
        rkre_text_int(text, (int64_t)shape->sizes[i]);
    }
}
