#include "learn/solve/expr.h"

#include <string.h>

#include "core/util.h"

static int bit_length(uint64_t value)
{
    return value ? 64 - __builtin_clzll(value) : 0;
}

static bool is_power_of_two(uint64_t value)
{
    return value && !(value & (value - 1));
}

/* Roughly the bits that it takes to name the number, given that hardware likes round ones. */
int rkre_cost_number(int64_t value)
{
    uint64_t size = rkre_distance(value, 0);
    int sign = value < 0 ? 2 : 0;
    int length = bit_length(size);
    if (size <= 1)
        return 3 + sign;
    if (is_power_of_two(size))
        return (size <= 32 ? 4 : size <= 512 ? 5 : size <= 65536 ? 6 : 8) + sign;
    int cost = length <= 6 ? length + 3 : length + length / 4 + 3;
    if (is_power_of_two(size + 1))
        cost = RKRE_MIN(cost, 7 + length / 5);
    int zeros = __builtin_ctzll(size);
    if (zeros >= 3)
        cost = RKRE_MIN(cost, length - zeros + 6 + zeros / 6);
    if (size % 100 == 0)
        cost = RKRE_MIN(cost, bit_length(size / 100) + 8);
    return cost + sign;
}

int rkre_cost_operator(rkre_operator op)
{
    switch (op) {
    case RKRE_TERM_ADD:
    case RKRE_TERM_SUBTRACT:
    case RKRE_TERM_MULTIPLY:
    case RKRE_TERM_DIVIDE:
        return 5;
    case RKRE_TERM_MIN:
    case RKRE_TERM_MAX:
    case RKRE_TERM_CEIL_DIV:
    case RKRE_TERM_ALIGN:
    case RKRE_TERM_MODULO:
        return 6;
    case RKRE_TERM_SHIFT_LEFT:
    case RKRE_TERM_SHIFT_RIGHT:
    case RKRE_TERM_AND:
        return 8;
    default:
        return 4;
    }
}

typedef struct number_choice {
    int64_t low, high, best;
} number_choice;

static void weigh_number(number_choice *choice, int64_t value)
{
    if (value < choice->low || value > choice->high)
        return;
    int64_t middle = choice->low / 2 + choice->high / 2;
    int gain = rkre_cost_number(choice->best) - rkre_cost_number(value);
    if (gain > 0 ||
        (gain == 0 && rkre_distance(value, middle) < rkre_distance(choice->best, middle)))
        choice->best = value;
}

int64_t rkre_cheapest_number(int64_t low, int64_t high)
{
    const int64_t limit = INT64_C(1) << 60;
    if (low <= 0 && high >= 0)
        return 0;
    if (low < -limit || high > limit)
        return high < 0 ? high : low;
    if (high < 0)
        return -rkre_cheapest_number(-high, -low);
    number_choice choice = {low, high, low};
    weigh_number(&choice, low / 2 + high / 2);
    weigh_number(&choice, (int64_t)rkre_align((uint64_t)low, 100));
    for (int64_t unit = 1; unit <= high + 1; unit *= 2) {
        weigh_number(&choice, unit);
        weigh_number(&choice, unit - 1);
        weigh_number(&choice, (int64_t)rkre_align((uint64_t)low, (uint64_t)unit));
    }
    return choice.best;
}

void rkre_expr_push(rkre_expr *expr, rkre_operator op, int64_t value)
{
    if (expr->count < RKRE_EXPR_TERMS) {
        expr->ops[expr->count] = (uint8_t)op;
        expr->values[expr->count] = value;
    }
    expr->count++;
}

void rkre_expr_append(rkre_expr *expr, const rkre_expr *other)
{
    if (expr->count + other->count <= RKRE_EXPR_TERMS) {
        memcpy(expr->ops + expr->count, other->ops, other->count);
        memcpy(expr->values + expr->count, other->values, other->count * sizeof *other->values);
    }
    expr->count += other->count;
}

void rkre_expr_copy(rkre_expr *to, const rkre_expr *from)
{
    to->count = 0;
    rkre_expr_append(to, from);
}

void rkre_expr_number(rkre_expr *expr, int64_t value)
{
    expr->count = 0;
    rkre_expr_push(expr, RKRE_TERM_NUMBER, value);
}

void rkre_expr_variable(rkre_expr *expr, size_t variable)
{
    expr->count = 0;
    rkre_expr_push(expr, RKRE_TERM_NAME, (int64_t)variable);
}

void rkre_expr_with_number(rkre_expr *expr, rkre_operator op, int64_t number)
{
    rkre_expr_push(expr, RKRE_TERM_NUMBER, number);
    rkre_expr_push(expr, op, 0);
}

void rkre_expr_with(rkre_expr *expr, rkre_operator op, const rkre_expr *other)
{
    rkre_expr_append(expr, other);
    rkre_expr_push(expr, op, 0);
}

void rkre_expr_after_number(rkre_expr *expr, rkre_operator op, int64_t number)
{
    rkre_expr operand;
    rkre_expr_copy(&operand, expr);
    rkre_expr_number(expr, number);
    rkre_expr_with(expr, op, &operand);
}

void rkre_expr_scale(rkre_expr *expr, int64_t factor, int64_t offset)
{
    int64_t size = factor < 0 ? -factor : factor;
    if (size > 1 && offset && offset % size == 0 &&
        rkre_cost_number(offset / size) < rkre_cost_number(offset)) {
        rkre_expr_scale(expr, factor / size, offset / size);
        rkre_expr_with_number(expr, RKRE_TERM_MULTIPLY, size);
        return;
    }
    if (size != 1)
        rkre_expr_with_number(expr, RKRE_TERM_MULTIPLY, size);
    if (factor < 0)
        rkre_expr_after_number(expr, RKRE_TERM_SUBTRACT, offset);
    else if (offset > 0)
        rkre_expr_with_number(expr, RKRE_TERM_ADD, offset);
    else if (offset < 0)
        rkre_expr_with_number(expr, RKRE_TERM_SUBTRACT, -offset);
}

static bool is_comparison(rkre_operator op)
{
    return op >= RKRE_TERM_EQUAL && op <= RKRE_TERM_GREATER_EQUAL;
}

/* Where the operand that ends at term `last` begins. */
static size_t operand_start(const rkre_expr *expr, size_t last)
{
    for (int missing = 1; last > 0; last--) {
        rkre_operator op = expr->ops[last];
        missing += op <= RKRE_TERM_NAME ? -1 : op == RKRE_TERM_SELECT ? 2 : 1;
        if (!missing)
            break;
    }
    return last;
}

static const rkre_variable *variable_at(const rkre_expr *expr, size_t term, const rkre_table *table)
{
    return expr->ops[term] == RKRE_TERM_NAME ? &table->variables[expr->values[term]] : NULL;
}

static bool is_condition(const rkre_expr *expr, size_t term, const rkre_table *table)
{
    const rkre_variable *variable = variable_at(expr, term, table);
    return variable ? rkre_is_switch(variable) : is_comparison(expr->ops[term]);
}

static bool divides_by_number(const rkre_expr *expr, size_t term)
{
    rkre_operator op = expr->ops[term];
    return (op == RKRE_TERM_DIVIDE || op == RKRE_TERM_CEIL_DIV || op == RKRE_TERM_ALIGN) &&
           expr->ops[term - 1] == RKRE_TERM_NUMBER;
}

/* Some uses of an operator fit by coincidence far more often than by design, and so cost more. */
static int operator_cost(const rkre_expr *expr, size_t term, const rkre_table *table)
{
    rkre_operator op = expr->ops[term];
    int cost = rkre_cost_operator(op);
    if (op == RKRE_TERM_SELECT || op == RKRE_TERM_MULTIPLY)
        return cost;
    if ((op == RKRE_TERM_AND || op == RKRE_TERM_MAX) && is_condition(expr, term - 1, table))
        return 3; /* between conditions, these are the only two choices */
    size_t left = operand_start(expr, term - 1) - 1;
    const rkre_variable *a = variable_at(expr, left, table),
                        *b = variable_at(expr, term - 1, table);
    if (is_comparison(op)) {
        bool is_plain =
            expr->ops[term - 1] == RKRE_TERM_NUMBER ||
            (a && b && a->kind != RKRE_VARIABLE_FIELD && b->kind != RKRE_VARIABLE_FIELD);
        return cost + (a ? 0 : 6) + (is_plain ? 0 : 10);
    }
    if (op > RKRE_TERM_SHIFT_RIGHT && ((a && rkre_is_switch(a)) || (b && rkre_is_switch(b))))
        return cost + 12; /* a select in disguise */
    if (a && a == b)
        return cost + 3;
    if (divides_by_number(expr, term) && divides_by_number(expr, left))
        return cost + 3;
    return cost + ((a && rkre_is_case(table, a)) || (b && rkre_is_case(table, b)) ? 3 : 0);
}

int rkre_expr_cost(const rkre_expr *expr, const rkre_table *table)
{
    if (!expr->count || expr->count > RKRE_EXPR_TERMS)
        return RKRE_COST_NONE;
    int cost = 0;
    for (size_t i = 0; i < expr->count; i++) {
        if (expr->ops[i] == RKRE_TERM_NUMBER)
            cost += rkre_cost_number(expr->values[i]);
        else if (expr->ops[i] == RKRE_TERM_NAME)
            cost += table->variables[expr->values[i]].cost;
        else
            cost += operator_cost(expr, i, table);
    }
    return cost;
}

size_t rkre_expr_count(const rkre_expr *expr, rkre_operator op)
{
    size_t count = 0;
    for (size_t i = 0; i < expr->count; i++)
        count += expr->ops[i] == op;
    return count;
}

uint64_t rkre_expr_variables(const rkre_expr *expr)
{
    uint64_t used = 0;
    for (size_t i = 0; i < expr->count; i++)
        if (expr->ops[i] == RKRE_TERM_NAME)
            used |= UINT64_C(1) << expr->values[i];
    return used;
}

bool rkre_expr_equal(const rkre_expr *a, const rkre_expr *b)
{
    return a->count == b->count && !memcmp(a->ops, b->ops, a->count) &&
           !memcmp(a->values, b->values, a->count * sizeof *a->values);
}

/* Variables come from `point` or, without one, from the row. */
static inline int64_t evaluate(const rkre_expr *expr, const int64_t *point, const rkre_table *table,
                               size_t row)
{
    int64_t stack[RKRE_EXPR_TERMS];
    size_t depth = 0;
    for (size_t i = 0; i < expr->count; i++) {
        rkre_operator op = expr->ops[i];
        int64_t value = expr->values[i];
        if (op == RKRE_TERM_NUMBER) {
            stack[depth++] = value;
        } else if (op == RKRE_TERM_NAME) {
            stack[depth++] = point ? point[value] : table->variables[value].values[row];
        } else if (op == RKRE_TERM_SELECT && depth >= 3) {
            depth -= 2;
            stack[depth - 1] =
                rkre_operator_select(stack[depth - 1], stack[depth], stack[depth + 1]);
        } else if (depth >= 2) {
            depth--;
            stack[depth - 1] = rkre_operator_apply(op, stack[depth - 1], stack[depth]);
        }
    }
    return depth ? stack[0] : RKRE_UNDEFINED;
}

int64_t rkre_expr_at(const rkre_expr *expr, const int64_t *point)
{
    return point ? evaluate(expr, point, NULL, 0) : RKRE_UNDEFINED;
}

int64_t rkre_expr_eval(const rkre_expr *expr, const rkre_table *table, size_t row)
{
    return evaluate(expr, NULL, table, row);
}

size_t rkre_expr_miss(const rkre_expr *expr, const rkre_table *table, const int64_t *target,
                      rkre_rows rows)
{
    RKRE_EACH_ROW (row, rows)
        if (rkre_expr_eval(expr, table, row) != target[row])
            return row;
    return RKRE_NO_ROW;
}

static const char *spelling(rkre_operator op)
{
    static const char *const names[] = {
        [RKRE_TERM_ADD] = "+",          [RKRE_TERM_SUBTRACT] = "-",
        [RKRE_TERM_MULTIPLY] = "*",     [RKRE_TERM_DIVIDE] = "/",
        [RKRE_TERM_MODULO] = "%",       [RKRE_TERM_SHIFT_LEFT] = "<<",
        [RKRE_TERM_SHIFT_RIGHT] = ">>", [RKRE_TERM_AND] = "&",
        [RKRE_TERM_EQUAL] = "==",       [RKRE_TERM_NOT_EQUAL] = "!=",
        [RKRE_TERM_LESS] = "<",         [RKRE_TERM_LESS_EQUAL] = "<=",
        [RKRE_TERM_GREATER] = ">",      [RKRE_TERM_GREATER_EQUAL] = ">=",
        [RKRE_TERM_MIN] = "min",        [RKRE_TERM_MAX] = "max",
        [RKRE_TERM_ALIGN] = "align",    [RKRE_TERM_CEIL_DIV] = "ceil_div",
        [RKRE_TERM_SELECT] = "select",
    };
    return names[op];
}

/* How tightly a term holds together. Shifts, & and comparisons rank alike, and so get brackets. */
static int binding(rkre_operator op)
{
    if (op <= RKRE_TERM_NAME || op >= RKRE_TERM_MIN)
        return 3;
    if (op <= RKRE_TERM_SUBTRACT)
        return 1;
    return op <= RKRE_TERM_MODULO ? 2 : 0;
}

static bool needs_brackets(rkre_operator outer, rkre_operator inner, bool on_right)
{
    if (outer == RKRE_TERM_AND && inner == RKRE_TERM_AND)
        return false;
    if (binding(outer) == 0)
        return binding(inner) < (is_comparison(outer) ? 1 : 3);
    return binding(inner) < binding(outer) + on_right;
}

static void print_term(const rkre_expr *expr, size_t at, bool brackets, const rkre_table *table,
                       rkre_text *text)
{
    rkre_operator op = expr->ops[at];
    if (op == RKRE_TERM_NUMBER) {
        rkre_text_int(text, expr->values[at]);
        return;
    }
    if (op == RKRE_TERM_NAME) {
        rkre_text_puts(text, table->variables[expr->values[at]].name);
        return;
    }
    size_t right = at - 1, left = operand_start(expr, right) - 1;
    if (op < RKRE_TERM_MIN) {
        rkre_text_puts(text, brackets ? "(" : "");
        print_term(expr, left, needs_brackets(op, expr->ops[left], false), table, text);
        rkre_text_printf(text, " %s ", spelling(op));
        print_term(expr, right, needs_brackets(op, expr->ops[right], true), table, text);
        rkre_text_puts(text, brackets ? ")" : "");
        return;
    }
    rkre_text_printf(text, "%s(", spelling(op));
    if (op == RKRE_TERM_SELECT) {
        print_term(expr, operand_start(expr, left) - 1, false, table, text);
        rkre_text_puts(text, ", ");
    }
    print_term(expr, left, false, table, text);
    rkre_text_puts(text, ", ");
    print_term(expr, right, false, table, text);
    rkre_text_puts(text, ")");
}

void rkre_expr_print(const rkre_expr *expr, const rkre_table *table, rkre_text *text)
{
    print_term(expr, expr->count - 1, false, table, text);
}
