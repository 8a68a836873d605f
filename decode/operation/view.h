/* Reading a task's registers as sizes and strides. All strides of an operand are in bytes. */
#ifndef RKRE_DECODE_OPERATION_VIEW_H
#define RKRE_DECODE_OPERATION_VIEW_H

#include "core/util.h"
#include "decode/cursor.h"

/* How rkre_operand_element places an element. */
enum {
    LAYOUT_CUBE,      /* surfaces, in groups of `group` channels */
    LAYOUT_FOUR_ROWS, /* the same, but the line stride steps over four rows that lie end to end */
    LAYOUT_PIXELS,    /* an image: each pixel's channels together, rows a line stride apart */
    LAYOUT_KERNELS,
    LAYOUT_DEPTHWISE_KERNELS,
    LAYOUT_PER_CHANNEL, /* `group` channels every `group_stride` bytes */
};

/* One task being described. */
typedef struct view {
    const rkre_soc *soc;
    const rkre_fields *f;
    const rkre_step *step;
    rkre_operation *op;
} view;

void rkre_describe(const view *v);
/* Works out the extent of a cube whose sizes and strides are set. A `group` of 0 stands for evenly
 * spaced surfaces. */
void rkre_operand_map_cube(rkre_operand *cube, uint32_t atom);
/* `group` is the channels that leave the DPU together; 0 takes them from the atoms per group. */
void rkre_describe_dpu(const view *v, uint32_t group);

/* Once the kind and the operands are known. */
void rkre_describe_window(const view *v);

/* Reading an absent field voids the description. */
static inline bool has(const view *v, const rkre_field *field)
{
    v->op->lacks_field |= !field;
    return field != NULL;
}

static inline uint32_t bits(const view *v, const rkre_field *field)
{
    return has(v, field) ? rkre_regfile_bits(v->step->regs, field) : 0;
}

static inline int64_t quantity(const view *v, const rkre_field *field)
{
    return has(v, field) ? rkre_regfile_quantity(v->step->regs, field) : 0;
}

/* Sizes are capped so that no product of a size and a stride can overflow, whatever a user's
 * dictionary says of a field's width. */
static inline uint32_t size(const view *v, const rkre_field *field)
{
    int64_t count = quantity(v, field);
    return (uint32_t)RKRE_MIN(RKRE_MAX(count, 0), 1 << 17);
}

/* A stride in bytes, from a field that counts units of `unit` bytes unless it has a scale. */
static inline int64_t stride(const view *v, const rkre_field *field, int64_t unit)
{
    if (!has(v, field))
        return 0;
    return bits(v, field) * RKRE_MIN(field->scale > 1 ? field->scale : unit, 64);
}

/* Gaps are added to a 32-bit address, so the largest of them step backwards. */
static inline int64_t signed_stride(const view *v, const rkre_field *field, int64_t unit)
{
    int64_t bytes = stride(v, field, unit);
    if (field && field->width >= 28 && bits(v, field) >> (field->width - 1))
        bytes -= bytes / bits(v, field) << field->width;
    return bytes;
}

static inline bool runs(const view *v, rkre_block block)
{
    return v->step->enable & rkre_block_enable(block);
}

static inline rkre_dtype precision(const view *v, const rkre_field *field)
{
    return (rkre_dtype)(bits(v, field) & 7);
}

static inline int64_t bytes_of(rkre_dtype type, int64_t elements)
{
    return (elements * rkre_dtype_bits(type) + 7) / 8;
}

/* Marks an operand as used, or gives NULL when the dictionary does not know its address. */
static inline rkre_operand *use(const view *v, rkre_operand_role role, const rkre_field *address,
                                rkre_dtype type)
{
    if (!address)
        return NULL;
    rkre_operand *operand = &v->op->operands[role];
    uint64_t offset = (uint64_t)quantity(v, address);
    *operand = (rkre_operand){
        .used = true,
        .field = address,
        .address = (uint32_t)(offset + v->step->submit->base),
        .dtype = type,
        .kernels = 1,
        .height = 1,
        .width = 1,
    };
    return operand;
}

static inline void set_sizes(const view *v, rkre_operand *cube, const rkre_field *width,
                             const rkre_field *height, const rkre_field *channels)
{
    cube->width = size(v, width);
    cube->height = size(v, height);
    cube->channels = size(v, channels);
}

#endif
