/* The weights and the lookup table of each layer of a network, whole and untiled. */
#ifndef RKRE_DUMP_CONSTANTS_H
#define RKRE_DUMP_CONSTANTS_H

#include "dump/extract.h"

typedef struct rkre_constant {
    const rkre_layer *layer;
    const char *name;    /* "weights", "bias", "lut", or "inputN" for another constant input */
    rkre_tensor tensor;  /* of the graph's shape, so weights are OIHW */
    const char *missing; /* why it has no items, or NULL */
} rkre_constant;

typedef int rkre_constant_visitor(void *context, const rkre_constant *constant, rkre_error *err);

/* Visits those of the layers that have tasks; `chosen` may be NULL for all. Integer weights come as
 * they are stored, and all else as float32. A quantized layer's bias is left out: it is folded with
 * the scales into the operand "bs" of its tasks. */
int rkre_extract_constants(rkre_reader *reader, const rkre_dict *dict, const bool *chosen,
                           rkre_constant_visitor *visit, void *context, rkre_error *err);

#endif
