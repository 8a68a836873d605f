/* NumPy's .npy files. */
#ifndef RKRE_CORE_NPY_H
#define RKRE_CORE_NPY_H

#include <stddef.h>

#include "core/dtype.h"

enum {
    RKRE_NPY_MAX_RANK = 8
};

typedef struct rkre_npy {
    char kind;          /* 'i', 'u' or 'f' */
    unsigned item_size; /* bytes */
    unsigned rank;
    uint64_t shape[RKRE_NPY_MAX_RANK], count;
    void *items; /* little-endian and in C order, whatever the file had */
} rkre_npy;

/* Reads integers of any size, booleans (as 'u'), and 16-, 32- and 64-bit floats. */
int rkre_npy_read(const char *path, rkre_npy *array, rkre_error *err);
int rkre_npy_parse(const char *name, const void *bytes, size_t size, rkre_npy *array,
                   rkre_error *err);
void rkre_npy_free(rkre_npy *array);
double rkre_npy_at(const rkre_npy *array, uint64_t index);

/* Writes a dense array. NumPy lacks three of the types: int4 is written as int8, and bf16 and tf32
 * as float32. */
int rkre_npy_write(const char *path, rkre_dtype type, const uint64_t *shape, unsigned rank,
                   const void *items, rkre_error *err);

#endif
