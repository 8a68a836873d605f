/* Guesses the names of a new chip's registers from a known chip's: by where they lie, and by
 * whether they hold what that chip's formulas would give for the same tasks. */
#ifndef RKRE_LEARN_ANALOGY_H
#define RKRE_LEARN_ANALOGY_H

#include "learn/frame.h"

typedef enum rkre_analogy_basis {
    RKRE_LIKE_VALUES,   /* it varies as that chip's field would */
    RKRE_LIKE_PLACE,    /* it lies in the same place, but holds other values */
    RKRE_LIKE_CONSTANT, /* it lies in the same place, and never changed in either */
} rkre_analogy_basis;

typedef struct rkre_like_field {
    const rkre_field *field; /* the known chip's */
    unsigned low;            /* here */
    rkre_analogy_basis basis;
} rkre_like_field;

typedef struct rkre_analogy rkre_analogy;

rkre_analogy *rkre_analogy_create(const rkre_frame *frame, const rkre_dict *known, rkre_error *err);
void rkre_analogy_free(rkre_analogy *analogy);

/* The known chip's register that this one is taken for, or NULL. Each is taken once at most. */
const rkre_register *rkre_analogy_register(const rkre_analogy *analogy, const rkre_track *track);
/* Those of its fields that have room here. Returns how many. */
size_t rkre_analogy_fields(const rkre_analogy *analogy, const rkre_track *track,
                           rkre_like_field fields[32]);

#endif
