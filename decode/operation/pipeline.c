/* The DPU's stages as one formula. */
#include <math.h>

#include "decode/description.h"
#include "decode/operation/stages.h"

/* How tightly a formula's outermost operator binds. */
typedef enum binding {
    SHIFTED,
    SUM,
    PRODUCT,
    WHOLE,
} binding;

/* An operator goes after the formula so far, and its bracket or function before it. */
typedef struct spelling {
    const char *function, *between;
    binding needs, gives;
} spelling;

static spelling spell(const rkre_dpu_op *term)
{
    static const spelling spellings[] = {
        [RKRE_DPU_OP_MAX] = {.function = "max", .between = ", "},
        [RKRE_DPU_OP_MIN] = {.function = "min", .between = ", "},
        [RKRE_DPU_OP_ADD] = {NULL, " + ", SUM, SUM},
        [RKRE_DPU_OP_DIVIDE] = {NULL, " / ", PRODUCT, PRODUCT},
        [RKRE_DPU_OP_SUBTRACT] = {NULL, " - ", SUM, SUM},
        [RKRE_DPU_OP_ABS] = {.function = "abs"},
        [RKRE_DPU_OP_NEGATE] = {.function = "neg"},
        [RKRE_DPU_OP_FLOOR] = {.function = "floor"},
        [RKRE_DPU_OP_CEIL] = {.function = "ceil"},
        [RKRE_DPU_OP_UNKNOWN] = {.function = "unknown", .between = ", "},
        [RKRE_DPU_OP_MULTIPLY] = {NULL, " * ", PRODUCT, PRODUCT},
        [RKRE_DPU_OP_PRELU] = {.function = "prelu", .between = ", "},
        [RKRE_DPU_OP_SHIFT] = {NULL, " >> ", WHOLE, SHIFTED},
        [RKRE_DPU_OP_ZERO_POINT] = {NULL, " + ", SUM, SUM},
        [RKRE_DPU_OP_RELU] = {.function = "relu"},
        [RKRE_DPU_OP_CLIP] = {.function = "clip", .between = ", 0, "},
        [RKRE_DPU_OP_LUT] = {.function = "lut"},
    };
    spelling s = spellings[term->kind];
    if (s.gives == SUM && !term->source && term->value < 0)
        s.between = term->kind == RKRE_DPU_OP_SUBTRACT ? " + " : " - ";
    s.gives = s.function ? WHOLE : s.gives;
    return s;
}

static bool needs_brackets(const rkre_dpu_ops *terms, size_t i)
{
    return i > 0 && spell(&terms->items[i - 1]).gives < spell(&terms->items[i]).needs;
}

static void add_number(rkre_text *text, double value)
{
    rkre_text_printf(text, value == rint(value) && fabs(value) < 1e10 ? "%.0f" : "%.7g", value);
}

/* `converter` has what is done to the operand of the EW stage. */
// NOLINTNEXTLINE(misc-no-recursion): a converter has no converter
static void add_formula(rkre_text *text, const char *start, const rkre_dpu_ops *terms,
                        const rkre_dpu_ops *converter)
{
    for (size_t i = terms->count; i-- > 0;) {
        const char *function = spell(&terms->items[i]).function;
        rkre_text_printf(text, "%s%s", function ? function : "",
                         function || needs_brackets(terms, i) ? "(" : "");
    }
    rkre_text_puts(text, start);
    for (size_t i = 0; i < terms->count; i++) {
        const rkre_dpu_op *term = &terms->items[i];
        spelling s = spell(term);
        rkre_text_puts(text, needs_brackets(terms, i) ? ")" : "");
        rkre_text_puts(text, s.between ? s.between : "");
        if (s.between && term->source && term->stage == RKRE_STAGE_EW && converter->count) {
            rkre_text_puts(text, "(");
            add_formula(text, term->source, converter, converter);
            rkre_text_puts(text, ")");
        } else if (s.between && term->source) {
            rkre_text_puts(text, term->source);
        } else if (term->kind == RKRE_DPU_OP_SHIFT && term->other != term->value) {
            rkre_text_printf(text, "(negative ? %.0f : %.0f)", term->other, term->value);
        } else if (s.between) {
            add_number(text, s.gives == SUM ? fabs(term->value) : term->value);
        }
        rkre_text_puts(text, term->kind == RKRE_DPU_OP_ZERO_POINT ? " * sum(in)" : "");
        rkre_text_puts(text, s.function ? ")" : "");
    }
}

bool rkre_step_pipeline(const rkre_step *step, rkre_text *text)
{
    if (!(step->enable & rkre_block_enable(RKRE_BLOCK_DPU)) || step->op.kind == RKRE_OP_UNKNOWN ||
        step->op.kind == RKRE_OP_LUT_LOAD)
        return false;
    rkre_dpu_stages stages;
    rkre_dpu_stages_read(step, &stages);
    if (!stages.complete)
        return false;
    const char *type = rkre_dtype_name(stages.output);
    bool integer = type[0] == 'i';
    rkre_text_printf(text, "out = %s%s(", integer ? "sat" : "", type + (integer ? 3 : 0));
    add_formula(text, step->enable & rkre_block_enable(RKRE_BLOCK_CORE) ? "conv" : "in",
                &stages.terms, &stages.converter);
    rkre_text_puts(text, ")");
    return true;
}

bool rkre_step_uses_lut(const rkre_step *step)
{
    rkre_dpu_stages stages = {0};
    if (step->enable & rkre_block_enable(RKRE_BLOCK_DPU) && step->op.kind != RKRE_OP_LUT_LOAD)
        rkre_dpu_stages_read(step, &stages);
    for (size_t i = 0; i < stages.terms.count; i++)
        if (stages.terms.items[i].kind == RKRE_DPU_OP_LUT)
            return true;
    return false;
}
