/* What a set of weights computes: the request that the caller's arguments describe, with copies of
 * the arrays that it points to. */
#ifndef RKRE_LIB_RECIPE_H
#define RKRE_LIB_RECIPE_H

#include <rkre/rkre.h>

#include "synth/op.h"

/* Zero it, and set the request's chip and cores. It must not move afterwards. */
typedef struct rkre_recipe {
    rkre_request request; /* for the least input: one row, or one window */
    void *bias;
    float *scales, *table;
    rkre_table_pair tables;
} rkre_recipe;

int rkre_recipe_gemm(rkre_recipe *recipe, rkre_type type, uint32_t k, uint32_t n, rkre_order order,
                     rkre_error *err);
int rkre_recipe_conv(rkre_recipe *recipe, rkre_type type, const rkre_conv_shape *shape,
                     rkre_error *err);
/* After one of those. `stages` may be NULL. */
int rkre_recipe_stages(rkre_recipe *recipe, const rkre_stages *stages, rkre_error *err);
void rkre_recipe_free(rkre_recipe *recipe);

/* Fails if a dense matrix of int4 has a value that four bits cannot hold. Other types pass. */
int rkre_check_values(rkre_dtype type, const char *name, const void *matrix, uint64_t rows,
                      uint64_t columns, rkre_error *err);

#endif
