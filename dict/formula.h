/* Integer formulas over named values.
 *
 * From loosest to tightest: one comparison (== != < <= > >=, giving 0 or 1); &; << >>; + -; * / %;
 * a leading minus. The functions are min and max (two or more arguments), ceil_div, align and
 * select(condition, a, b). Numbers are decimal or 0x. A name has letters, digits, _ and dots.
 * `/` and `>>` round down, and `%` has the sign of its divisor, all as in Python. */
#ifndef RKRE_DICT_FORMULA_H
#define RKRE_DICT_FORMULA_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/error.h"

/* The result of an overflow, a division by zero or a negative shift, and of whatever uses such a
 * result. The branch that a select does not take may be undefined. */
#define RKRE_UNDEFINED INT64_MIN

enum {
    RKRE_FORMULA_MAX_LENGTH = 4096,
    RKRE_FORMULA_MAX_TERMS = 1024,
    RKRE_FORMULA_MAX_DEPTH = 64,
};

typedef enum rkre_operator {
    RKRE_TERM_NUMBER,
    RKRE_TERM_NAME,
    RKRE_TERM_ADD,
    RKRE_TERM_SUBTRACT,
    RKRE_TERM_MULTIPLY,
    RKRE_TERM_DIVIDE,
    RKRE_TERM_MODULO,
    RKRE_TERM_SHIFT_LEFT,
    RKRE_TERM_SHIFT_RIGHT,
    RKRE_TERM_AND,
    RKRE_TERM_EQUAL,
    RKRE_TERM_NOT_EQUAL,
    RKRE_TERM_LESS,
    RKRE_TERM_LESS_EQUAL,
    RKRE_TERM_GREATER,
    RKRE_TERM_GREATER_EQUAL,
    RKRE_TERM_MIN,
    RKRE_TERM_MAX,
    RKRE_TERM_CEIL_DIV,
    RKRE_TERM_ALIGN,
    RKRE_TERM_SELECT,
} rkre_operator;

typedef struct rkre_term {
    rkre_operator op;
    uint32_t a, b, c; /* earlier terms; `c` is for a select alone */
    int64_t value;    /* a number, or the index of a name */
} rkre_term;

typedef struct rkre_formula {
    rkre_term *terms; /* operands come before their use, and the last term is the result */
    size_t term_count;
    char **names; /* each once, in order of first use */
    size_t name_count;
} rkre_formula;

/* The message of a failure gives the column and the cause. */
rkre_formula *rkre_formula_parse(const char *text, rkre_error *err);
void rkre_formula_free(rkre_formula *formula);
/* `values` has one number for each of `names`. dict/circuit.h is faster for many formulas. */
int64_t rkre_formula_eval(const rkre_formula *formula, const int64_t *values);

static inline int64_t rkre_floor_div(int64_t a, int64_t b)
{
    if (b > 0 && (b & (b - 1)) == 0)
        return a >> __builtin_ctzll((uint64_t)b);
    return a / b - (a % b != 0 && (a < 0) != (b < 0));
}

/* An operator of two operands. Inline, as the emitter's speed rests on it. */
static inline __attribute__((always_inline)) int64_t rkre_operator_apply(rkre_operator op,
                                                                         int64_t a, int64_t b)
{
    int64_t result;
    if (a == RKRE_UNDEFINED || b == RKRE_UNDEFINED)
        return RKRE_UNDEFINED;
    switch (op) {
    case RKRE_TERM_ADD:
        return __builtin_add_overflow(a, b, &result) ? RKRE_UNDEFINED : result;
    case RKRE_TERM_SUBTRACT:
        return __builtin_sub_overflow(a, b, &result) ? RKRE_UNDEFINED : result;
    case RKRE_TERM_MULTIPLY:
        return __builtin_mul_overflow(a, b, &result) ? RKRE_UNDEFINED : result;
    case RKRE_TERM_DIVIDE:
        return b == 0 ? RKRE_UNDEFINED : rkre_floor_div(a, b);
    case RKRE_TERM_MODULO:
        if (b == 0)
            return RKRE_UNDEFINED;
        result = a % b;
        return result != 0 && (result < 0) != (b < 0) ? result + b : result;
    case RKRE_TERM_SHIFT_LEFT:
        if (b < 0 || b > 62 || __builtin_mul_overflow(a, INT64_C(1) << b, &result))
            return RKRE_UNDEFINED;
        return result;
    case RKRE_TERM_SHIFT_RIGHT:
        return b < 0 ? RKRE_UNDEFINED : a >> (b > 63 ? 63 : b);
    case RKRE_TERM_AND:
        return a & b;
    case RKRE_TERM_EQUAL:
        return a == b;
    case RKRE_TERM_NOT_EQUAL:
        return a != b;
    case RKRE_TERM_LESS:
        return a < b;
    case RKRE_TERM_LESS_EQUAL:
        return a <= b;
    case RKRE_TERM_GREATER:
        return a > b;
    case RKRE_TERM_GREATER_EQUAL:
        return a >= b;
    case RKRE_TERM_MIN:
        return a < b ? a : b;
    case RKRE_TERM_MAX:
        return a > b ? a : b;
    case RKRE_TERM_CEIL_DIV:
        return b == 0 ? RKRE_UNDEFINED : -rkre_floor_div(-a, b);
    case RKRE_TERM_ALIGN:
        if (b == 0 || __builtin_mul_overflow(-rkre_floor_div(-a, b), b, &result))
            return RKRE_UNDEFINED;
        return result;
    default:
        return RKRE_UNDEFINED;
    }
}

static inline int64_t rkre_operator_select(int64_t condition, int64_t a, int64_t b)
{
    if (condition == RKRE_UNDEFINED)
        return RKRE_UNDEFINED;
    return condition ? a : b;
}

#endif
