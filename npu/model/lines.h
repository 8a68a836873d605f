/* The arithmetic of the DPU and the PPU on whole lines of values, in plain C and in vectors. */
#ifndef RKRE_NPU_MODEL_LINES_H
#define RKRE_NPU_MODEL_LINES_H

#include <stdbool.h>

#include "core/dtype.h"
#include "npu/model/mac.h"

/* Up to CEIL, these are the codes of the ALUs. */
typedef enum rkre_alu {
    RKRE_ALU_MAX,
    RKRE_ALU_MIN,
    RKRE_ALU_ADD,
    RKRE_ALU_DIVIDE,
    RKRE_ALU_SUBTRACT,
    RKRE_ALU_ABS,
    RKRE_ALU_NEGATE,
    RKRE_ALU_FLOOR,
    RKRE_ALU_CEIL,
} rkre_alu;

/* How a stage holds a result: in fp32, or shifted, rounded and saturated to 32 bits. */
typedef struct rkre_hold {
    bool real;
    double positive, negative; /* factors of the shifts */
} rkre_hold;

/* round((value + before) * scale) + after, saturated to 32 bits. */
typedef struct rkre_converter {
    double before, scale, after;
    bool ties_away;
} rkre_converter;

/* A panel of operands for every panel of values, or one for all. */
typedef struct rkre_line_operands {
    const double *values;
    bool repeat;
} rkre_line_operands;

/* The taps of a depthwise convolution, for a panel of channels. */
typedef struct rkre_taps {
    const float *features; /* [slot][channel] */
    const float *weights;  /* [tap][channel] */
    const uint32_t *slots; /* [tap][pitch] */
    size_t count, pitch;
    bool real;
} rkre_taps;

/* Every `count` is a multiple of RKRE_PANEL. */
typedef struct rkre_line_ops {
    void (*load)(rkre_dtype type, const void *elements, double *values, size_t count);
    /* Saturates or rounds as the type requires. Values for an integer type are whole. */
    void (*store)(rkre_dtype type, const double *values, void *elements, size_t count);
    /* The results are exact. */
    void (*operate)(rkre_alu alu, rkre_line_operands operands, double *values, size_t count);
    void (*settle)(const rkre_hold *hold, double *values, size_t count);
    /* Settles value * operand + addend. With `prelu`, the operand of a value that is not negative
     * is 1, and its shift still applies. `addends` are a panel, or NULL. */
    void (*multiply)(const rkre_hold *hold, bool prelu, rkre_line_operands operands,
                     const double *addends, double *values, size_t count);
    /* Adds the products of terms and factors, and saturates to 32 bits. */
    void (*add_terms)(const double *terms, const double factors[RKRE_PANEL], double *values,
                      size_t count);
    /* A NaN counts as large: allbilly/rk3588 compares by capping 0 x infinity to 1. */
    void (*clamp)(double low, double high, double *values, size_t count);
    void (*convert)(const rkre_converter *converter, double *values, size_t count);
    /* For integers, `windows` gets the sums of the features alone. */
    void (*add_taps)(const rkre_taps *taps, double *values, double *windows, size_t count);
} rkre_line_ops;

/* Those in the same instructions as that array. */
const rkre_line_ops *rkre_line_ops_beside(const rkre_mac *mac);

/* Copies `count` pieces of `size` bytes, in order, between places so many bytes apart. */
void rkre_copy_atoms(uint8_t *to, size_t to_pitch, const uint8_t *from, size_t from_pitch,
                     size_t size, size_t count);

#endif
