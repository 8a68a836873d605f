/* An operation in words. */
#include "decode/operation.h"

const char *rkre_operand_name(rkre_operand_role role)
{
    static const char *const names[RKRE_OPERAND_COUNT] = {
        "input", "weights", "bs", "bn", "ew", "output",
    };
    return names[role];
}

static void add_cube(rkre_text *text, const rkre_operand *cube)
{
    rkre_text_printf(text, "%ux%ux%u", cube->height, cube->width, cube->channels);
}

/* "int8 convolution 3x3, 14x14x32 to 12x12x128", with cubes as height x width x channels. */
static void add_windowed(rkre_text *text, const rkre_operation *op, const char *name)
{
    const rkre_operand *weights = &op->operands[RKRE_OPERAND_WEIGHTS];
    rkre_text_puts(text, name);
    if (weights->used)
        rkre_text_printf(text, " %ux%u", weights->height, weights->width);
    rkre_text_puts(text, ", ");
    add_cube(text, &op->operands[RKRE_OPERAND_INPUT]);
    rkre_text_puts(text, " to ");
    add_cube(text, &op->operands[RKRE_OPERAND_OUTPUT]);
}

void rkre_operation_summary(const rkre_operation *op, rkre_text *text)
{
    const rkre_operand *input = &op->operands[RKRE_OPERAND_INPUT];
    const rkre_operand *output = &op->operands[RKRE_OPERAND_OUTPUT];

    if (op->kind == RKRE_OP_UNKNOWN || op->kind == RKRE_OP_LUT_LOAD) {
        rkre_text_puts(text, op->kind == RKRE_OP_UNKNOWN ? "unknown operation" : "LUT load");
        return;
    }
    rkre_text_printf(text, "%s ", rkre_dtype_name(input->used ? input->dtype : output->dtype));
    switch (op->kind) {
    case RKRE_OP_GEMM:
        rkre_text_printf(text, "GEMM %ux%ux%u, %s", op->m, op->k, op->n, op->layout);
        break;
    case RKRE_OP_CONVOLUTION:
        add_windowed(text, op, "convolution");
        break;
    case RKRE_OP_DEPTHWISE:
        add_windowed(text, op, "depthwise convolution");
        break;
    case RKRE_OP_POOLING:
        add_windowed(text, op, "pooling");
        break;
    default:
        rkre_text_puts(text, "elementwise ");
        add_cube(text, output->used ? output : input);
        if (op->operands[RKRE_OPERAND_EW].used)
            rkre_text_puts(text, ", two inputs");
        break;
    }
}
