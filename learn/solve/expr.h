/* A candidate formula, in postfix order and of bounded size, so that the search builds and drops
 * millions without allocating. Its cost is the measure of simplicity that the solver minimizes. */
#ifndef RKRE_LEARN_SOLVE_EXPR_H
#define RKRE_LEARN_SOLVE_EXPR_H

#include "core/text.h"
#include "dict/formula.h"
#include "learn/solve/table.h"

enum {
    RKRE_EXPR_TERMS = 96,
    RKRE_COST_NONE = 10000, /* of no formula at all */
};

typedef struct rkre_expr {
    size_t count; /* 0 for no formula; above RKRE_EXPR_TERMS for one that outgrew the arrays */
    uint8_t ops[RKRE_EXPR_TERMS];
    int64_t values[RKRE_EXPR_TERMS]; /* a number, or the index of a variable */
} rkre_expr;

int rkre_cost_number(int64_t value);
int rkre_cost_operator(rkre_operator op);
/* The number of least cost from `low` to `high`; of equals, the one nearest the middle. */
int64_t rkre_cheapest_number(int64_t low, int64_t high);

void rkre_expr_push(rkre_expr *expr, rkre_operator op, int64_t value);
void rkre_expr_append(rkre_expr *expr, const rkre_expr *other);
/* Each of these starts afresh. */
void rkre_expr_copy(rkre_expr *to, const rkre_expr *from);
void rkre_expr_number(rkre_expr *expr, int64_t value);
void rkre_expr_variable(rkre_expr *expr, size_t variable);
/* expr = expr OP number, and expr = expr OP other. */
void rkre_expr_with_number(rkre_expr *expr, rkre_operator op, int64_t number);
void rkre_expr_with(rkre_expr *expr, rkre_operator op, const rkre_expr *other);
/* expr = number OP expr. */
void rkre_expr_after_number(rkre_expr *expr, rkre_operator op, int64_t number);
/* expr = expr * factor + offset, in its shortest spelling. */
void rkre_expr_scale(rkre_expr *expr, int64_t factor, int64_t offset);

int rkre_expr_cost(const rkre_expr *expr, const rkre_table *table);
/* How many of its terms are of this kind. */
size_t rkre_expr_count(const rkre_expr *expr, rkre_operator op);
/* The variables that it uses, a bit each. */
uint64_t rkre_expr_variables(const rkre_expr *expr);
bool rkre_expr_equal(const rkre_expr *a, const rkre_expr *b);

/* With one value for each variable of the table, or with those of a row. */
int64_t rkre_expr_at(const rkre_expr *expr, const int64_t *point);
int64_t rkre_expr_eval(const rkre_expr *expr, const rkre_table *table, size_t row);
/* The first of `rows` where it differs from `target`, or RKRE_NO_ROW. */
size_t rkre_expr_miss(const rkre_expr *expr, const rkre_table *table, const int64_t *target,
                      rkre_rows rows);

/* In the syntax of dict/formula.h, with parentheses wherever C and Python would read it apart. */
void rkre_expr_print(const rkre_expr *expr, const rkre_table *table, rkre_text *text);

#endif
