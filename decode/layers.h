/* A network's layers, each with the work that its tasks did.
 *
 *     rkre_layer_table table;
 *     if (rkre_layer_table_read(&table, reader, dict, err) == 0)
 *         for (size_t i = 0; i < table.graph->layer_count; i++)
 *             printf("%s: %" PRIu64 "\n", table.graph->layers[i].name, table.rows[i].traffic.read);
 *     rkre_layer_table_free(&table);
 */
#ifndef RKRE_DECODE_LAYERS_H
#define RKRE_DECODE_LAYERS_H

#include "core/options.h"
#include "decode/traffic.h"

typedef struct rkre_layer_row {
    rkre_traffic traffic;
    rkre_text gists; /* what its tasks compute: a line for each different rkre_step_gist */
} rkre_layer_row;

typedef struct rkre_layer_table {
    const rkre_graph *graph; /* the reader's */
    rkre_layer_row *rows;    /* beside its layers */
    rkre_traffic total;      /* of the rows */
    uint64_t other_tasks;    /* of something else that the traced program ran */
    uint64_t inferences;
} rkre_layer_table;

/* The reader's graph; or NULL, with a message that says how to get one. */
const rkre_graph *rkre_reader_graph(const rkre_reader *reader, rkre_error *err);

/* Counts every task that runs. Free the table after a failure too. */
int rkre_layer_table_read(rkre_layer_table *table, rkre_reader *reader, const rkre_dict *dict,
                          rkre_error *err);
void rkre_layer_table_free(rkre_layer_table *table);
/* Adds a row's members to an open JSON object. */
void rkre_layer_table_put(const rkre_layer_table *table, size_t index, rkre_text *text);
/* Adds the member "layer" to an open JSON object, unless `layer` is NULL. */
void rkre_layer_put(const rkre_layer *layer, rkre_text *text);

/* Reads every option "layer": indices, ranges, operators, and names of layers or of their outputs,
 * which may have wildcards. `*chosen` gets a flag per layer for the caller to free, or stays NULL
 * without the option. An item that matches no layer is an error. */
int rkre_layers_choose(const rkre_option *options, const rkre_reader *reader, bool **chosen,
                       rkre_error *err);

static inline bool rkre_layer_is_chosen(const bool *chosen, const rkre_layer *layer)
{
    return !chosen || (layer && chosen[layer->index]);
}

#endif
