/* Learns how a runtime packs B, from captures made with `--fill index`. In submit d of those, each
 * element of the row-major matrix holds digit d of one more than its index. */
#ifndef RKRE_LEARN_LAYOUT_H
#define RKRE_LEARN_LAYOUT_H

#include "core/dtype.h"
#include "core/reader.h"

enum {
    RKRE_MAX_MARKED_ELEMENTS = 1 << 24 /* in all captures together */
};

/* The bits of a digit: as many as the type holds exactly. */
static inline unsigned rkre_mark_bits(rkre_dtype type)
{
    return type == RKRE_FP16 ? 11 : type == RKRE_INT4 ? 4 : 8;
}

typedef struct rkre_packing {
    uint32_t k, n;
    uint32_t *place; /* in the packed buffer, of each element in row-major order */
} rkre_packing;

typedef struct rkre_learned_layout {
    rkre_dtype dtype;
    bool high_nibble_first;
    rkre_packing *packings;
    size_t packing_count, packing_capacity, elements;
    char *formula; /* over row, col, k and n, and right for every element; or NULL */
} rkre_learned_layout;

/* A zeroed one is empty. */
typedef struct rkre_layouts {
    rkre_learned_layout of_type[RKRE_TF32 + 1];
    const rkre_soc *soc;
    size_t elements;
    size_t skipped; /* captures that show no packing */
} rkre_layouts;

void rkre_layouts_free(rkre_layouts *layouts);
int rkre_layouts_add(rkre_layouts *layouts, rkre_reader *reader, rkre_error *err);
/* It is an error if no capture showed a packing. */
int rkre_layouts_solve(rkre_layouts *layouts, rkre_error *err);

#endif
