/* Where two runs of a network part: runs both, and compares each layer's output.
 *
 *     rkre_divergence found;
 *     if (rkre_divergence_find(&found, readers, dicts, options, err) == 0)
 *         rkre_divergence_text(&found, false, &text);
 *     rkre_divergence_free(&found);
 */
#ifndef RKRE_REPLAY_DIVERGENCE_H
#define RKRE_REPLAY_DIVERGENCE_H

#include "core/graph.h"
#include "core/options.h"
#include "core/oracle.h"
#include "core/reader.h"
#include "dict/dict.h"

/* Of a tensor that differs. The figures are of dequantized values. */
typedef struct rkre_tensor_error {
    uint32_t layers[2];
    size_t position; /* among the outputs of A's layer */
    rkre_shape shape;
    uint64_t differing, worst; /* elements; the one with the largest error */
    double values[2];          /* of that one */
    double largest, relative;  /* error; its norm over that of A's values */
    double cosine;
} rkre_tensor_error;

typedef struct rkre_divergence {
    const rkre_graph *graphs[2]; /* the readers' */
    rkre_tensor_error *errors;   /* in the order of A's layers */
    size_t count, capacity, compared;
    rkre_oracle oracle;
    rkre_text notes; /* a line for each reason to doubt the result */
} rkre_divergence;

/* Each reader is of a model or of a recorded run. Tensors are paired by name, or where one side has
 * no names by layer; so two compilations of one network can be compared. Takes the options device,
 * force and layer; set, which changes B; and for a model input, nhwc, seed and cores. Free `found`
 * on failure too. */
int rkre_divergence_find(rkre_divergence *found, rkre_reader *const readers[2],
                         const rkre_dict *const dicts[2], const rkre_option *options,
                         rkre_error *err);
void rkre_divergence_free(rkre_divergence *found);

/* The first layer that differs; with `all`, a line for each. */
void rkre_divergence_text(const rkre_divergence *found, bool all, rkre_text *text);
/* A line for each, in the form of diff's other lines. */
void rkre_divergence_json(const rkre_divergence *found, rkre_text *text);

#endif
