#include "dump/layers.h"

#include <inttypes.h>
#include <jansson.h>
#include <stdlib.h>
#include <string.h>

#include "core/output.h"
#include "core/util.h"

enum {
    INDEX,
    OP,
    DEVICE,
    INPUT,
    OUTPUT,
    TYPE,
    TASKS,
    MACS,
    READ,
    WRITTEN,
    NAME,
    COLUMNS,
};

static const char *const HEADINGS[COLUMNS] = {
    "layer", "operator", "on",   "input",   "output", "type",
    "tasks", "MACs",     "read", "written", "name",
};

/* The first that a layer gives, and how many more there are. */
static const rkre_graph_tensor *add_shapes(const rkre_graph *graph, rkre_tensor_list list,
                                           rkre_text *cell)
{
    const rkre_graph_tensor *first = NULL;
    size_t count = 0;
    for (size_t i = list.count; i-- > 0;) {
        const rkre_graph_tensor *tensor = &graph->tensors[list.items[i]];
        if (tensor->producer) {
            first = tensor;
            count++;
        }
    }
    if (first)
        rkre_shape_text(&first->shape, cell);
    if (count > 1)
        rkre_text_printf(cell, " +%zu", count - 1);
    return first;
}

static void add_figures(const rkre_traffic *traffic, rkre_text cells[COLUMNS])
{
    if (!traffic->tasks)
        return;
    rkre_text_int(&cells[TASKS], (int64_t)traffic->tasks);
    if (traffic->uncounted == traffic->tasks) {
        for (size_t column = MACS; column <= WRITTEN; column++)
            rkre_text_puts(&cells[column], "?");
        return;
    }
    rkre_text_int(&cells[MACS], (int64_t)traffic->macs);
    rkre_text_int(&cells[READ], (int64_t)traffic->read);
    rkre_text_int(&cells[WRITTEN], (int64_t)traffic->written);
}

static void fill_cells(const rkre_layer_table *table, const rkre_layer *layer,
                       rkre_text cells[COLUMNS])
{
    rkre_text_int(&cells[INDEX], layer->index);
    rkre_text_safe(&cells[OP], layer->op);
    rkre_text_safe(&cells[DEVICE], layer->device);
    const rkre_graph_tensor *input = add_shapes(table->graph, layer->inputs, &cells[INPUT]);
    const rkre_graph_tensor *output = add_shapes(table->graph, layer->outputs, &cells[OUTPUT]);
    rkre_text_safe(&cells[TYPE], output ? output->type : input ? input->type : "");
    add_figures(&table->rows[layer->index].traffic, cells);
    rkre_text_safe(&cells[NAME], rkre_layer_short_name(layer));
}

/* Widens `widths` to fit; prints the cells too if there is a `text`; and empties them. */
static void take_cells(rkre_text cells[COLUMNS], int widths[COLUMNS], rkre_text *text)
{
    size_t end = COLUMNS;
    while (end && !cells[end - 1].length)
        end--;
    for (size_t column = 0; column < end; column++) {
        bool numeric = column == INDEX || (column >= TASKS && column <= WRITTEN);
        widths[column] = RKRE_MAX(widths[column], (int)RKRE_MIN(cells[column].length, 40));
        if (text)
            rkre_text_printf(text, "%s%*s", column ? "  " : "",
                             numeric            ? widths[column]
                             : column + 1 < end ? -widths[column]
                                                : 0,
                             rkre_text_string(&cells[column]));
    }
    for (size_t column = 0; column < COLUMNS; column++)
        rkre_text_free(&cells[column]);
    if (text)
        rkre_text_puts(text, "\n");
}

static void add_tensors(const rkre_graph *graph, const char *label, rkre_tensor_list list,
                        rkre_text *text)
{
    for (size_t i = 0; i < list.count; i++) {
        const rkre_graph_tensor *tensor = &graph->tensors[list.items[i]];
        if (tensor->kind == RKRE_TENSOR_OTHER)
            continue;
        rkre_text_printf(text, "       %-11s",
                         tensor->kind == RKRE_TENSOR_CONSTANT ? "constant"
                         : tensor->producer                   ? label
                                                              : "scratch");
        rkre_text_safe(text, *tensor->type ? tensor->type : "packed");
        rkre_text_puts(text, " ");
        rkre_shape_text(&tensor->shape, text);
        if (tensor->quantized)
            rkre_text_printf(text, ", scale %g, zero point %d", tensor->scale, tensor->zero_point);
        rkre_text_puts(text, *tensor->name ? ": " : "");
        rkre_text_safe(text, tensor->name);
        rkre_text_puts(text, "\n");
    }
}

static void add_details(const rkre_layer_table *table, const rkre_layer *layer, rkre_text *text)
{
    const rkre_layer_row *row = &table->rows[layer->index];
    add_tensors(table->graph, "input", layer->inputs, text);
    add_tensors(table->graph, "output", layer->outputs, text);
    char *attributes = json_object_size(layer->attributes)
                           ? json_dumps(layer->attributes, JSON_ENSURE_ASCII)
                           : NULL;
    if (attributes)
        rkre_text_printf(text, "       attributes %s\n", attributes);
    free(attributes);
    for (const char *line = rkre_text_string(&row->gists); *line; line += strcspn(line, "\n") + 1)
        rkre_text_printf(text, "       computes   %.*s\n", (int)strcspn(line, "\n"), line);
    if (row->traffic.tasks) {
        rkre_text_puts(text, "       traffic    ");
        rkre_traffic_text(&row->traffic, text);
        rkre_text_puts(text, "\n");
    }
}

/* Without a `text`, it only measures. Gives the total of the chosen rows. */
static rkre_traffic add_rows(const rkre_layer_table *table, const bool *chosen, bool details,
                             int widths[COLUMNS], rkre_text *text)
{
    rkre_text cells[COLUMNS] = {{0}};
    rkre_traffic total = {0};
    for (size_t column = 0; column < COLUMNS; column++)
        rkre_text_puts(&cells[column], HEADINGS[column]);
    take_cells(cells, widths, text);
    for (size_t i = 0; i < table->graph->layer_count; i++) {
        const rkre_layer *layer = &table->graph->layers[i];
        if (!rkre_layer_is_chosen(chosen, layer))
            continue;
        rkre_traffic_sum(&total, &table->rows[i].traffic);
        fill_cells(table, layer, cells);
        take_cells(cells, widths, text);
        if (details && text)
            add_details(table, layer, text);
    }
    rkre_text_puts(&cells[INDEX], "total");
    add_figures(&total, cells);
    take_cells(cells, widths, text);
    return total;
}

void rkre_layer_table_text(const rkre_layer_table *table, const bool *chosen, bool details,
                           rkre_text *text)
{
    int widths[COLUMNS] = {0};
    add_rows(table, chosen, details, widths, NULL);
    rkre_traffic total = add_rows(table, chosen, details, widths, text);
    if (total.tasks) {
        rkre_traffic_text(&total, text);
        rkre_text_puts(text, "\n");
    }
    if (table->inferences > 1)
        rkre_text_printf(text, "the figures are the sums of %" PRIu64 " inferences\n",
                         table->inferences);
    if (table->other_tasks)
        rkre_text_printf(text, "%" PRIu64 " further task%s not this model's\n", table->other_tasks,
                         table->other_tasks == 1 ? " is" : "s are");
}
