/* Reads a FlatBuffer that may be damaged. A position is an offset into the bytes, and 0 stands for
 * what is absent. A read outside the bytes gives 0 and sets `damaged`, so a caller checks once. */
#ifndef RKRE_FORMATS_FLATBUFFER_H
#define RKRE_FORMATS_FLATBUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct rkre_flat {
    const uint8_t *bytes;
    uint64_t size;
    uint64_t items_read; /* tables may share a vector, which must not multiply the work */
    bool damaged;
} rkre_flat;

typedef struct rkre_flat_vector {
    uint64_t first, count;
} rkre_flat_vector;

/* The little-endian number of `size` bytes at a position. */
uint64_t rkre_flat_number(rkre_flat *file, uint64_t at, unsigned size);
float rkre_flat_float(rkre_flat *file, uint64_t at);
/* Where the reference at a position points. */
uint64_t rkre_flat_follow(rkre_flat *file, uint64_t at);

/* Fields of a table, by number. A string is a vector of bytes. */
uint64_t rkre_flat_field(rkre_flat *file, uint64_t table, unsigned field);
uint64_t rkre_flat_scalar(rkre_flat *file, uint64_t table, unsigned field, unsigned size);
rkre_flat_vector rkre_flat_items(rkre_flat *file, uint64_t table, unsigned field,
                                 unsigned item_size);

/* An item of a vector of 32-bit numbers, or of tables; 0 past its end. */
uint32_t rkre_flat_u32(rkre_flat *file, rkre_flat_vector numbers, uint64_t index);
uint64_t rkre_flat_table(rkre_flat *file, rkre_flat_vector tables, uint64_t index);

#endif
