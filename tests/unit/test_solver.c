/* The solver alone, on tables whose truth is known. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "core/util.h"
#include "learn/solve/solver.h"

enum {
    ROWS = 60
};
enum {
    X,
    Y,
    MODE,
    VARIABLES
};

typedef int64_t truth(const int64_t *point);

typedef struct fixture {
    int64_t columns[VARIABLES][ROWS], target[ROWS];
    uint64_t groups[ROWS];
    rkre_table table;
    rkre_rows rows;
    rkre_solver *solver;
} fixture;

static int set_up(void **state)
{
    static fixture f;
    static const char *const names[] = {"x", "y", "mode"};
    uint64_t seed = 7;
    f.table = (rkre_table){.row_count = ROWS, .groups = f.groups};
    f.rows = rkre_rows_create(ROWS);
    for (size_t row = 0; row < ROWS; row++) {
        f.columns[X][row] = 1 + (int64_t)(rkre_random(&seed) % 200);
        f.columns[Y][row] = 1 + (int64_t)(rkre_random(&seed) % 200);
        f.columns[MODE][row] = (int64_t)(row % 3);
        f.groups[row] = row;
        rkre_rows_add(f.rows, row);
    }
    for (size_t v = 0; v < VARIABLES; v++)
        rkre_table_add(&f.table, names[v], RKRE_VARIABLE_LABEL, f.columns[v]);
    f.solver = rkre_solver_create(&f.table, (1 << VARIABLES) - 1);
    *state = &f;
    return f.solver ? 0 : -1;
}

static int tear_down(void **state)
{
    fixture *f = *state;
    rkre_solver_free(f->solver);
    free(f->rows.bits);
    return 0;
}

static rkre_problem pose(fixture *f, truth *of)
{
    for (size_t row = 0; row < ROWS; row++)
        f->target[row] =
            of((int64_t[]){f->columns[X][row], f->columns[Y][row], f->columns[MODE][row]});
    return (rkre_problem){f->target, f->rows,
                          rkre_evidence_bits(f->solver, f->target, f->rows, ROWS)};
}

/* On points up to ten times as far out as any sample. */
static void assert_is(const rkre_answer *answer, truth *of)
{
    uint64_t seed = 11;
    assert_int_not_equal(answer->cost, RKRE_COST_NONE);
    for (int64_t i = 0; i < 500; i++) {
        int64_t point[RKRE_MAX_VARIABLES] = {1 + (int64_t)(rkre_random(&seed) % 2000)};
        point[Y] = 1 + (int64_t)(rkre_random(&seed) % 2000);
        point[MODE] = i % 3;
        assert_int_equal(rkre_expr_at(&answer->best, point), of(point));
    }
}

static void assert_prints(const fixture *f, const rkre_expr *expr, const char *expected)
{
    rkre_text text = {0};
    rkre_expr_print(expr, &f->table, &text);
    assert_string_equal(rkre_text_string(&text), expected);
    rkre_text_free(&text);
}

static int64_t one_less(const int64_t *p)
{
    return p[X] - 1;
}
static int64_t area(const int64_t *p)
{
    return 2 * p[X] * p[Y];
}
static int64_t banks(const int64_t *p)
{
    return (p[X] * p[Y] + 511) / 512;
}
static int64_t padded(const int64_t *p)
{
    return (p[X] + 15) / 16 * 16;
}
static int64_t by_mode(const int64_t *p)
{
    return p[MODE] == 1 ? 4 * p[X] : p[Y] - 1;
}
static int64_t code(const int64_t *p)
{
    return p[MODE] == 0 ? 41 : p[MODE] == 1 ? 5 : 18;
}

static int64_t noise(const int64_t *p)
{
    uint64_t seed = (uint64_t)(p[X] << 16 | p[Y]);
    return (int64_t)(rkre_random(&seed) % 256);
}

static void test_whole_formulas_hold_far_out(void **state)
{
    truth *const truths[] = {one_less, area, banks, padded};
    fixture *f = *state;
    for (size_t i = 0; i < RKRE_COUNT(truths); i++) {
        rkre_problem problem = pose(f, truths[i]);
        rkre_answer answer = {.cost = RKRE_COST_NONE};
        for (int effort = 0; effort < 2; effort++)
            rkre_solve_whole(f->solver, &problem, effort, &answer);
        assert_is(&answer, truths[i]);
    }
}

static void test_the_simplest_spelling_wins_and_stays(void **state)
{
    fixture *f = *state;
    rkre_problem problem = pose(f, one_less);
    rkre_answer answer = {.cost = RKRE_COST_NONE};
    assert_true(rkre_solve_whole(f->solver, &problem, 0, &answer));
    assert_false(rkre_solve_whole(f->solver, &problem, 1, &answer));
    assert_prints(f, &answer.best, "x - 1");
    assert_int_equal(rkre_expr_variables(&answer.best), 1 << X);
}

static void test_cases_are_told_apart(void **state)
{
    fixture *f = *state;
    rkre_problem problem = pose(f, by_mode);
    rkre_answer answer = {.cost = RKRE_COST_NONE};
    assert_true(rkre_solve_by_cases(f->solver, &problem, 0, &answer));
    assert_is(&answer, by_mode);
}

static void test_a_variable_of_few_values_gets_a_list(void **state)
{
    fixture *f = *state;
    rkre_problem problem = pose(f, code);
    rkre_answer answer = {.cost = RKRE_COST_NONE};
    assert_true(rkre_solve_by_lookup(f->solver, &problem, &answer));
    assert_is(&answer, code);
    assert_int_equal(rkre_expr_variables(&answer.best), 1 << MODE);
    problem = pose(f, area);
    assert_false(rkre_solve_by_lookup(f->solver, &problem, &(rkre_answer){.cost = RKRE_COST_NONE}));
}

static void test_noise_gets_no_formula(void **state)
{
    fixture *f = *state;
    rkre_problem problem = pose(f, noise);
    rkre_answer answer = {.cost = RKRE_COST_NONE};
    assert_false(rkre_solve_whole(f->solver, &problem, 1, &answer));
    assert_false(rkre_solve_by_cases(f->solver, &problem, 0, &answer));
    assert_int_equal(answer.cost, RKRE_COST_NONE);
}

static void test_rows_outside_the_problem_do_not_count(void **state)
{
    fixture *f = *state;
    rkre_problem problem = pose(f, area);
    rkre_answer answer = {.cost = RKRE_COST_NONE};
    problem.rows = rkre_rows_create(ROWS);
    for (size_t row = 0; row < ROWS; row++)
        if (row != 17)
            rkre_rows_add(problem.rows, row);
    f->target[17] = -5;
    assert_true(rkre_solve_whole(f->solver, &problem, 0, &answer));
    assert_is(&answer, area);
    assert_int_equal(rkre_expr_miss(&answer.best, &f->table, f->target, f->rows), 17);
    free(problem.rows.bits);
}

static void test_printing_keeps_the_order_of_operations(void **state)
{
    rkre_expr expr, y;
    rkre_expr_variable(&expr, X);
    rkre_expr_variable(&y, Y);
    rkre_expr_with_number(&y, RKRE_TERM_SUBTRACT, 1);
    rkre_expr_with(&expr, RKRE_TERM_SUBTRACT, &y);
    rkre_expr_with_number(&expr, RKRE_TERM_MULTIPLY, 4);
    assert_prints(*state, &expr, "(x - (y - 1)) * 4");
    assert_int_equal(rkre_expr_at(&expr, (int64_t[]){10, 3, 0}), 32);
    assert_int_equal(rkre_cheapest_number(1000, 1100), 1024);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_whole_formulas_hold_far_out),
        cmocka_unit_test(test_the_simplest_spelling_wins_and_stays),
        cmocka_unit_test(test_cases_are_told_apart),
        cmocka_unit_test(test_a_variable_of_few_values_gets_a_list),
        cmocka_unit_test(test_noise_gets_no_formula),
        cmocka_unit_test(test_rows_outside_the_problem_do_not_count),
        cmocka_unit_test(test_printing_keeps_the_order_of_operations),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
