/* Targets that depend on nothing but a case, such as a type. */
#include "learn/solve/solver.h"

enum {
    LINE_COST = 22, /* of a * x + b or a / x + b, with round constants */
};

/* The target's value in each of the variable's cases. False unless it has just one in each. */
static bool tabulate(const rkre_variable *variable, const rkre_problem *problem, int64_t *results)
{
    size_t seen[RKRE_MAX_CASES] = {0};
    RKRE_EACH_ROW (row, problem->rows) {
        size_t c = 0;
        while (variable->cases[c] != variable->values[row])
            c++;
        if (seen[c]++ && results[c] != problem->target[row])
            return false;
        results[c] = problem->target[row];
    }
    for (size_t c = 0; c < variable->case_count; c++)
        if (!seen[c])
            return false;
    return true;
}

static size_t times(const int64_t *results, size_t count, int64_t value)
{
    size_t found = 0;
    for (size_t c = 0; c < count; c++)
        found += results[c] == value;
    return found;
}

/* The commonest result comes last, and needs no test. */
static void write_cases(const rkre_table *table, size_t index, const int64_t *results,
                        rkre_expr *expr)
{
    const rkre_variable *variable = &table->variables[index];
    size_t count = variable->case_count, selects = 0;
    int64_t usual = results[0];
    for (size_t c = 1; c < count; c++)
        if (times(results, count, results[c]) > times(results, count, usual))
            usual = results[c];
    expr->count = 0;
    for (size_t c = 0; c < count; c++) {
        if (results[c] == usual)
            continue;
        rkre_expr_push(expr, RKRE_TERM_NAME, (int64_t)index);
        rkre_expr_push(expr, RKRE_TERM_NUMBER, variable->cases[c]);
        if (times(results, count, usual) + 1 == count && (uint64_t)(results[c] | usual) == 1) {
            rkre_expr_push(expr, usual ? RKRE_TERM_NOT_EQUAL : RKRE_TERM_EQUAL, 0);
            return;
        }
        rkre_expr_push(expr, RKRE_TERM_EQUAL, 0);
        rkre_expr_push(expr, RKRE_TERM_NUMBER, results[c]);
        selects++;
    }
    rkre_expr_push(expr, RKRE_TERM_NUMBER, usual);
    while (selects--)
        rkre_expr_push(expr, RKRE_TERM_SELECT, 0);
}

bool rkre_solve_by_lookup(rkre_solver *solver, const rkre_problem *problem, rkre_answer *answer)
{
    const rkre_table *table = solver->table;
    bool found = false;
    for (size_t v = 0; v < table->variable_count; v++) {
        int64_t results[RKRE_MAX_CASES] = {0};
        if (!(solver->variables >> v & 1) || !rkre_is_case(table, &table->variables[v]) ||
            !tabulate(&table->variables[v], problem, results))
            continue;
        rkre_expr expr;
        write_cases(table, v, results, &expr);
        int cost = rkre_expr_cost(&expr, table);
        if (cost < answer->cost && rkre_is_believable(solver, &expr, problem->evidence)) {
            rkre_expr_copy(&answer->best, &expr);
            answer->cost = cost;
            found = true;
        }
    }
    rkre_answer line = *answer;
    if (found && rkre_solve_whole(solver, problem, 0, &line) && line.cost <= LINE_COST &&
        __builtin_popcountll(rkre_expr_variables(&line.best)) == 1)
        *answer = line;
    return found;
}
