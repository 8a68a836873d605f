#include "decode/layers.h"

#include <fnmatch.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "core/output.h"
#include "decode/description.h"
#include "decode/filter.h"

enum {
    MOST_GIST_BYTES = 4096
};

const rkre_graph *rkre_reader_graph(const rkre_reader *reader, rkre_error *err)
{
    const rkre_graph *graph = rkre_reader_header(reader)->graph;
    if (!graph)
        rkre_error_set(err,
                       "%s: it names no layers; if it is a run of a model, add --model FILE.rknn",
                       rkre_reader_name(reader));
    return graph;
}

static bool add_gist(rkre_text *gists, const rkre_step *step)
{
    rkre_text line = {0};
    rkre_step_gist(step, &line);
    rkre_text_puts(&line, "\n");
    const char *known = rkre_text_string(gists);
    while (*known && strncmp(known, rkre_text_string(&line), line.length) != 0)
        known += strcspn(known, "\n") + 1;
    if (!*known && gists->length < MOST_GIST_BYTES)
        rkre_text_puts(gists, rkre_text_string(&line));
    bool ok = !line.failed && !gists->failed;
    rkre_text_free(&line);
    return ok;
}

int rkre_layer_table_read(rkre_layer_table *table, rkre_reader *reader, const rkre_dict *dict,
                          rkre_error *err)
{
    *table = (rkre_layer_table){.graph = rkre_reader_graph(reader, err)};
    if (!table->graph)
        return -1;
    if (!(table->rows = calloc(table->graph->layer_count + 1, sizeof *table->rows)))
        return rkre_fail_memory(err);
    rkre_cursor *cursor = rkre_cursor_create(dict, err);
    const rkre_layer *first = NULL;
    const rkre_step *step;
    int more = cursor ? 1 : -1;
    for (int64_t submit = -1;
         more > 0 && (more = rkre_cursor_read(cursor, reader, &step, err)) > 0;) {
        table->other_tasks += !step->layer;
        if (!step->layer)
            continue;
        /* An inference starts where the first layer is submitted again. */
        first = first ? first : step->layer;
        table->inferences += step->layer == first && step->submit->id != submit;
        submit = step->submit->id;
        rkre_layer_row *row = &table->rows[step->layer->index];
        rkre_traffic_add(&row->traffic, step);
        if (!add_gist(&row->gists, step))
            more = rkre_fail_memory(err);
    }
    rkre_cursor_free(cursor);
    for (size_t i = 0; i < table->graph->layer_count; i++)
        rkre_traffic_sum(&table->total, &table->rows[i].traffic);
    return more;
}

void rkre_layer_table_free(rkre_layer_table *table)
{
    for (size_t i = 0; table->rows && i < table->graph->layer_count; i++)
        rkre_text_free(&table->rows[i].gists);
    free(table->rows);
    *table = (rkre_layer_table){0};
}

static void put_shapes(const rkre_graph *graph, const char *key, rkre_tensor_list list,
                       rkre_text *text)
{
    rkre_begin_array(text, key);
    for (size_t i = 0; i < list.count; i++) {
        const rkre_shape *shape = &graph->tensors[list.items[i]].shape;
        rkre_put_item(text, rkre_numbers((const int64_t *)shape->sizes, shape->rank));
    }
    rkre_end_array(text);
}

static void put_tensors(const rkre_graph *graph, const char *key, rkre_tensor_list list,
                        rkre_text *text)
{
    rkre_begin_array(text, key);
    for (size_t i = 0; i < list.count; i++) {
        const rkre_graph_tensor *t = &graph->tensors[list.items[i]];
        rkre_put_item(text, RKRE_OBJECT("index", list.items[i], "name", t->name, "dtype", t->type,
                                        "constant", rkre_bool(t->kind == RKRE_TENSOR_CONSTANT),
                                        "scale", RKRE_IF(t->quantized, t->scale), "zero_point",
                                        RKRE_IF(t->quantized, t->zero_point)));
    }
    rkre_end_array(text);
}

void rkre_layer_table_put(const rkre_layer_table *table, size_t index, rkre_text *text)
{
    const rkre_layer *layer = &table->graph->layers[index];
    const rkre_layer_row *row = &table->rows[index];
    rkre_put(text, "index", layer->index, "name", layer->name, "op", layer->op, "device",
             layer->device);
    put_shapes(table->graph, "inputs", layer->inputs, text);
    put_shapes(table->graph, "outputs", layer->outputs, text);
    rkre_put(text, "task_count", row->traffic.tasks);
    rkre_traffic_put(&row->traffic, text);
    rkre_begin_array(text, "computes");
    for (const char *line = rkre_text_string(&row->gists); *line; line += strcspn(line, "\n") + 1) {
        rkre_text gist = {0};
        rkre_text_add(&gist, line, strcspn(line, "\n"));
        rkre_put_item(text, &gist);
        rkre_text_free(&gist);
    }
    rkre_end_array(text);
    put_tensors(table->graph, "input_tensors", layer->inputs, text);
    put_tensors(table->graph, "output_tensors", layer->outputs, text);
    char *attributes =
        json_is_object(layer->attributes) ? json_dumps(layer->attributes, JSON_COMPACT) : NULL;
    rkre_begin_object(text, "attributes");
    if (attributes)
        rkre_put_json(text, attributes + 1, strlen(attributes) - 2);
    rkre_end_object(text);
    free(attributes);
}

void rkre_layer_put(const rkre_layer *layer, rkre_text *text)
{
    if (layer)
        rkre_put(text, "layer",
                 RKRE_OBJECT("index", layer->index, "name", layer->name, "op", layer->op));
}

static bool fits(const char *pattern, const char *name)
{
    return strcmp(pattern, name) == 0 || (strpbrk(pattern, "*?") && fnmatch(pattern, name, 0) == 0);
}

static bool is_called(const rkre_layer *layer, const char *pattern)
{
    return fits(pattern, layer->name) || fits(pattern, rkre_layer_short_name(layer)) ||
           fnmatch(pattern, layer->op, FNM_CASEFOLD) == 0;
}

static bool writes(const rkre_graph *graph, const rkre_layer *layer, const char *name)
{
    for (size_t i = 0; i < layer->outputs.count; i++)
        if (strcmp(graph->tensors[layer->outputs.items[i]].name, name) == 0)
            return true;
    return false;
}

/* Exporters name tensors by number, so an index comes first, and an output's name last. */
static bool choose(const rkre_graph *graph, const char *item, bool *chosen)
{
    rkre_number_set numbers = {0};
    bool numeric = rkre_number_set_add(&numbers, item, NULL) == 0, found = false;
    for (int way = !numeric; *item && way < 3 && !found; way++) {
        for (const rkre_layer *l = graph->layers; l < graph->layers + graph->layer_count; l++) {
            bool match = way == 0   ? rkre_number_set_has(&numbers, l->index)
                         : way == 1 ? is_called(l, item)
                                    : writes(graph, l, item);
            chosen[l->index] |= match;
            found |= match;
        }
    }
    free(numbers.ranges);
    return found;
}

/* A name may have commas of its own. */
static int choose_list(const rkre_graph *graph, const char *list, bool *chosen, rkre_error *err)
{
    if (strspn(list, "0123456789,- ") < strlen(list) && choose(graph, list, chosen))
        return 0;
    char *copy = strdup(list), *rest = copy;
    int status = copy ? 0 : rkre_fail_memory(err);
    for (const char *item; status == 0 && (item = strsep(&rest, ","));)
        if (!choose(graph, item + strspn(item, " "), chosen))
            status = rkre_fail(err,
                               "--layer: none of the %zu layers has the index, name or operator "
                               "'%.100s'; `rkre layers` lists them",
                               graph->layer_count, item);
    free(copy);
    return status;
}

int rkre_layers_choose(const rkre_option *options, const rkre_reader *reader, bool **chosen,
                       rkre_error *err)
{
    *chosen = NULL;
    if (!rkre_option_given(options, "layer"))
        return 0;
    const rkre_graph *graph = rkre_reader_graph(reader, err);
    if (!graph)
        return -1;
    if (!(*chosen = calloc(graph->layer_count + 1, sizeof **chosen)))
        return rkre_fail_memory(err);
    const char *list;
    for (size_t i = 0; (list = rkre_option_nth(options, "layer", i)); i++) {
        if (choose_list(graph, list, *chosen, err) < 0) {
            free(*chosen);
            *chosen = NULL;
            return -1;
        }
    }
    return 0;
}
