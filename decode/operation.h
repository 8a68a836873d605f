/* What a task does, worked out from its registers: its kind, its sizes, and the memory that it
 * reads and writes. The software NPU does not use this, so each checks the other. */
#ifndef RKRE_DECODE_OPERATION_H
#define RKRE_DECODE_OPERATION_H

#include "core/dtype.h"
#include "core/memory.h"
#include "core/span.h"
#include "core/text.h"
#include "dict/fields.h"

typedef enum rkre_operation_kind {
    RKRE_OP_UNKNOWN,
    RKRE_OP_GEMM, /* a 1x1 convolution over one row or one column of pixels */
    RKRE_OP_CONVOLUTION,
    RKRE_OP_DEPTHWISE,
    RKRE_OP_ELEMENTWISE,
    RKRE_OP_LUT_LOAD,
    RKRE_OP_POOLING,
} rkre_operation_kind;

typedef enum rkre_operand_role {
    RKRE_OPERAND_INPUT, /* features, or the main input of the DPU or PPU */
    RKRE_OPERAND_WEIGHTS,
    RKRE_OPERAND_BS,
    RKRE_OPERAND_BN,
    RKRE_OPERAND_EW,
    RKRE_OPERAND_OUTPUT,
    RKRE_OPERAND_COUNT,
} rkre_operand_role;

typedef struct rkre_operand {
    bool used;               /* this task really accesses it */
    const rkre_field *field; /* that holds its address */
    uint64_t address;        /* with the submit's base added */
    /* It touches bytes from address + first up to, not including, address + end. Both are 0 when
     * the extent cannot be worked out. */
    int64_t first, end;
    rkre_dtype dtype;
    /* A cube is height x width x channels; weights have `kernels` of them. Others have one. */
    uint32_t kernels, height, width, channels;
    /* For rkre_operand_element alone; `mapped` is false when the layout is not known. */
    bool mapped;
    uint32_t layout, atom_elements, group, channel_group;
    int64_t line_stride, surface_stride, group_stride; /* bytes */
} rkre_operand;

/* Pairs are height, then width. */
typedef struct rkre_window_shape {
    uint32_t kernel[2], stride[2], dilation[2];
    uint32_t pad[4]; /* top, left, bottom, right */
    bool transposed;
} rkre_window_shape;

typedef struct rkre_operation {
    rkre_operation_kind kind;
    uint32_t m, k, n;         /* output pixels, input channels, output channels */
    uint32_t real_k, real_n;  /* without the channels that only fill a group */
    rkre_window_shape window; /* of a convolution or a pooling */
    const char *layout;       /* of a GEMM, as text */
    bool loads_lut;           /* whatever else it does */
    bool lacks_field;         /* it needs a field that is absent, so nothing else is known */
    rkre_operand operands[RKRE_OPERAND_COUNT];
} rkre_operation;

/* Weights are stored in groups of this many kernels (of channels, when depthwise), */
uint32_t rkre_kernel_group(const rkre_soc *soc, rkre_dtype type, bool depthwise);
/* and within those, of this many input channels. */
uint32_t rkre_channel_group(const rkre_soc *soc, rkre_dtype type);

/* "input", "weights", "bs", "bn", "ew", "output". */
const char *rkre_operand_name(rkre_operand_role role);
/* Where an element of a mapped operand lies, counted in elements from its address. */
int64_t rkre_operand_element(const rkre_operand *operand, uint32_t kernel, uint32_t y, uint32_t x,
                             uint32_t channel);

/* What an operand touches; where that is not known, the rest of its buffer. */
rkre_span rkre_operand_span(const rkre_operand *operand, const rkre_memory *memory,
                            uint32_t domain);
/* Whether its elements can be visited: their places are known, and they are not absurdly many. */
bool rkre_operand_is_listable(const rkre_operand *operand);

/* Channels of one pixel that lie side by side. */
typedef struct rkre_atom {
    uint32_t pixel, channel, count;
    rkre_span bytes;
} rkre_atom;

/* Calls `visit` for each atom of a listable cube, until it returns true. */
typedef bool rkre_atom_visitor(void *context, const rkre_atom *atom);
bool rkre_operand_each_atom(const rkre_operand *operand, rkre_atom_visitor *visit, void *context);

#endif
