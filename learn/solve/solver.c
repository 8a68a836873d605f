/* The solver's resources, and the simple conditions that searches by cases start from. */
#include "learn/solve/solver.h"

#include <stdlib.h>

#include "core/util.h"

enum {
    /* The tests, the pieces of one search by cases, and a few per level of its bounded recursion.
     */
    SPARE_SETS = RKRE_MAX_TESTS + 352,
    FEW_VARIABLES = 4,
};

size_t rkre_effort_entries(int effort)
{
    static const size_t entries[RKRE_EFFORTS] = {3000, 24000, 200000, RKRE_BANK_MAX_ENTRIES};
    return entries[RKRE_MIN(effort, RKRE_EFFORTS - 1)];
}

rkre_rows rkre_solver_rows(rkre_solver *solver)
{
    size_t words = solver->table->row_count / 64 + 1;
    rkre_rows rows = {solver->spare + solver->spare_top++ * words, words};
    rkre_rows_clear(rows);
    return rows;
}

void rkre_answer_free(rkre_answer *answer)
{
    answer->best.count = 0;
    answer->cost = RKRE_COST_NONE;
    answer->rival_count = 0;
}

static bool is_known_split(const rkre_solver *solver, rkre_rows rows)
{
    for (size_t i = 0; i < solver->test_count; i++)
        if (rkre_rows_within(rows, solver->tests[i].rows) &&
            rkre_rows_within(solver->tests[i].rows, rows))
            return true;
    return false;
}

/* Adds "operands OP" and "operands OPPOSITE", if each holds on at least `least` rows. */
static void add_test(rkre_solver *solver, const rkre_expr *operands, rkre_operator op,
                     rkre_operator opposite, size_t least, bool is_case)
{
    if (solver->test_count + 2 > RKRE_MAX_TESTS)
        return;
    const rkre_table *table = solver->table;
    rkre_test *pair = &solver->tests[solver->test_count];
    size_t mark = solver->spare_top;
    for (size_t i = 0; i < 2; i++) {
        rkre_expr_copy(&pair[i].expr, operands);
        rkre_expr_push(&pair[i].expr, i ? opposite : op, 0);
        /* A switch is its own condition. */
        if (i && is_case && rkre_is_switch(&table->variables[operands->values[0]]))
            pair[i].expr.count = 1;
        pair[i].rows = rkre_solver_rows(solver);
        pair[i].cost = rkre_expr_cost(&pair[i].expr, table);
        pair[i].is_case = is_case;
    }
    for (size_t row = 0; row < table->row_count; row++)
        rkre_rows_add(pair[rkre_expr_eval(&pair[0].expr, table, row) != 1].rows, row);
    if (rkre_rows_count(pair[0].rows) < least || rkre_rows_count(pair[1].rows) < least ||
        is_known_split(solver, pair[0].rows))
        solver->spare_top = mark;
    else
        solver->test_count += 2;
}

static void add_equality(rkre_solver *solver, size_t variable, int64_t value, bool is_case)
{
    rkre_expr operands;
    rkre_expr_variable(&operands, variable);
    rkre_expr_push(&operands, RKRE_TERM_NUMBER, value);
    add_test(solver, &operands, RKRE_TERM_EQUAL, RKRE_TERM_NOT_EQUAL, 1, is_case);
}

static void add_comparisons(rkre_solver *solver, size_t a, size_t b, bool few)
{
    const rkre_table *table = solver->table;
    if (table->variables[a].case_count || table->variables[b].case_count)
        return;
    rkre_expr operands;
    rkre_expr_variable(&operands, a);
    rkre_expr_push(&operands, RKRE_TERM_NAME, (int64_t)b);
    size_t least = table->row_count / 10 + 3;
    /* Equality matters where one variable is a part of the other, as a tile is of a whole. */
    bool bounded = true;
    for (size_t row = 0; bounded && row < table->row_count; row++)
        bounded = table->variables[a].values[row] <= table->variables[b].values[row];
    if (bounded || few)
        add_test(solver, &operands, RKRE_TERM_LESS, RKRE_TERM_GREATER_EQUAL, least, false);
}

static void find_tests(rkre_solver *solver)
{
    const rkre_table *table = solver->table;
    size_t used[RKRE_MAX_VARIABLES], count = 0;
    for (size_t v = 0; v < table->variable_count; v++)
        if (solver->variables >> v & 1)
            used[count++] = v;
    for (size_t i = 0; i < count; i++) {
        const rkre_variable *variable = &table->variables[used[i]];
        for (size_t c = 0; c < variable->case_count; c++)
            add_equality(solver, used[i], rkre_is_switch(variable) ? 0 : variable->cases[c], true);
    }
    for (size_t i = 0; i < count; i++)
        if (table->variables[used[i]].min == 0 || table->variables[used[i]].min == 1)
            add_equality(solver, used[i], table->variables[used[i]].min, false);
    for (size_t a = 0; a < count; a++)
        for (size_t b = 0; b < count; b++)
            if (a != b && table->variables[used[a]].kind != RKRE_VARIABLE_FIELD &&
                table->variables[used[b]].kind != RKRE_VARIABLE_FIELD)
                add_comparisons(solver, used[a], used[b], count <= FEW_VARIABLES);
}

rkre_solver *rkre_solver_create(const rkre_table *table, uint64_t variables)
{
    rkre_solver *solver = calloc(1, sizeof *solver);
    if (!solver)
        return NULL;
    solver->table = table;
    solver->variables = variables;
    solver->bank = rkre_bank_create(table, variables);
    solver->tests = calloc(RKRE_MAX_TESTS, sizeof *solver->tests);
    solver->slots = calloc(RKRE_SOLVER_SLOTS, sizeof *solver->slots);
    solver->spare = calloc(SPARE_SETS * (table->row_count / 64 + 1), sizeof *solver->spare);
    if (!solver->bank || !solver->tests || !solver->slots || !solver->spare) {
        rkre_solver_free(solver);
        return NULL;
    }
    find_tests(solver);
    return solver;
}

void rkre_solver_free(rkre_solver *solver)
{
    if (!solver)
        return;
    rkre_bank_free(solver->bank);
    free(solver->tests);
    free(solver->slots);
    free(solver->spare);
    free(solver);
}
