/* Formulas that the samples cannot tell from the best one. */
#include "core/util.h"
#include "learn/solve/solver.h"

enum {
    POINTS = 400,      /* invented, to see whether two formulas really differ */
    MAX_SURCHARGE = 8, /* how much dearer than the best a changed copy may be */
};

typedef struct contest {
    const rkre_solver *solver;
    const rkre_problem *problem;
    rkre_answer *answer;
} contest;

static bool ever_differ(const rkre_table *table, const rkre_expr *a, const rkre_expr *b)
{
    uint64_t random = 1, used = rkre_expr_variables(a) | rkre_expr_variables(b);
    int64_t point[RKRE_MAX_VARIABLES] = {0};
    for (size_t i = 0; i < POINTS; i++) {
        for (size_t v = 0; v < table->variable_count; v++)
            if (used >> v & 1)
                point[v] = rkre_table_invent(table, v, true, &random);
        int64_t x = rkre_expr_at(a, point), y = rkre_expr_at(b, point);
        if (x != y && x != RKRE_UNDEFINED && y != RKRE_UNDEFINED)
            return true;
    }
    return false;
}

static bool fits(const contest *c, const rkre_expr *expr)
{
    return rkre_expr_miss(expr, c->solver->table, c->problem->target, c->problem->rows) ==
           RKRE_NO_ROW;
}

/* Keeps the rivals in order of cost. */
static void enter(contest *c, const rkre_expr *expr)
{
    const rkre_table *table = c->solver->table;
    rkre_answer *answer = c->answer;
    int cost = rkre_expr_cost(expr, table);
    size_t at = 0;
    while (at < answer->rival_count && rkre_expr_cost(&answer->rivals[at], table) <= cost)
        at++;
    if (at == RKRE_RIVALS || cost > answer->cost + MAX_SURCHARGE || !fits(c, expr) ||
        !ever_differ(table, expr, &answer->best))
        return;
    for (size_t i = 0; i < at; i++)
        if (!ever_differ(table, expr, &answer->rivals[i]))
            return;
    answer->rival_count = RKRE_MIN(answer->rival_count + 1, (size_t)RKRE_RIVALS);
    for (size_t i = answer->rival_count - 1; i > at; i--)
        rkre_expr_copy(&answer->rivals[i], &answer->rivals[i - 1]);
    rkre_expr_copy(&answer->rivals[at], expr);
}

/* Moves a number as far as the samples allow: a threshold can lie anywhere between two of them. */
static void slide_number(contest *c, rkre_expr *expr, size_t term, int64_t direction)
{
    int64_t start = expr->values[term], reached = 0;
    bool growing = true;
    if (rkre_distance(start, 0) > UINT64_C(1) << 60)
        return;
    for (int64_t step = 1; step > 0 && step < INT64_C(1) << 32;
         step = growing ? step * 2 : step / 2) {
        expr->values[term] = start + direction * (reached + step);
        if (fits(c, expr))
            reached += step;
        else
            growing = false;
    }
    expr->values[term] = start + direction * reached;
    if (reached)
        enter(c, expr);
}

static void change_term(contest *c, size_t term)
{
    const rkre_expr *best = &c->answer->best;
    rkre_expr expr;
    rkre_expr_copy(&expr, best);
    if (best->ops[term] == RKRE_TERM_NUMBER) {
        slide_number(c, &expr, term, 1);
        expr.values[term] = best->values[term];
        slide_number(c, &expr, term, -1);
    } else if (best->ops[term] == RKRE_TERM_NAME) {
        for (size_t v = 0; v < c->solver->table->variable_count; v++) {
            expr.values[term] = (int64_t)v;
            if (c->solver->variables >> v & 1 && (int64_t)v != best->values[term])
                enter(c, &expr);
        }
    } else if (best->ops[term] != RKRE_TERM_SELECT) {
        for (int op = RKRE_TERM_ADD; op < RKRE_TERM_SELECT; op++) {
            expr.ops[term] = (uint8_t)op;
            if (op != best->ops[term])
                enter(c, &expr);
        }
    }
}

void rkre_find_rivals(rkre_solver *solver, const rkre_problem *problem, rkre_answer *answer)
{
    contest c = {solver, problem, answer};
    rkre_answer met = *answer;
    answer->rival_count = 0;
    for (size_t i = 0; i < met.rival_count; i++)
        enter(&c, &met.rivals[i]);
    for (size_t term = 0; term < answer->best.count; term++)
        change_term(&c, term);
}
