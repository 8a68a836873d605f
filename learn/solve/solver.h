/* Finds the simplest formula that gives a column of numbers from the variables of a table. It has
 * operators and their costs built in, and no formulas. Work is counted, never timed, so that the
 * same table gives the same answer everywhere. */
#ifndef RKRE_LEARN_SOLVE_SOLVER_H
#define RKRE_LEARN_SOLVE_SOLVER_H

#include "learn/solve/bank.h"

enum {
    RKRE_RIVALS = 3,
    RKRE_EFFORTS = 4,
    RKRE_MAX_TESTS = 160,
    RKRE_COST_OUTLIER =
        7, /* less than an operator and a variable, so one odd group bends nothing */
};

/* A simple condition on the variables, with the rows where it holds. */
typedef struct rkre_test {
    rkre_expr expr;
    rkre_rows rows;
    int cost;
    bool is_case; /* compares a variable that has few values with one of them */
} rkre_test;

typedef struct rkre_solver {
    const rkre_table *table;
    uint64_t variables; /* those that formulas may use, a bit each */
    rkre_bank *bank;
    rkre_test *tests; /* each is followed by its opposite */
    size_t test_count;
    uint64_t *slots;  /* a hash table for one search at a time */
    uint64_t *spare;  /* a stack of sets of rows */
    size_t spare_top; /* saved and restored by those who take from it */
    uint64_t work;    /* entries of the bank looked at so far */
} rkre_solver;

/* NULL when out of memory; nothing fails after that. */
rkre_solver *rkre_solver_create(const rkre_table *table, uint64_t variables);
void rkre_solver_free(rkre_solver *solver);

typedef struct rkre_problem {
    const int64_t *target; /* a value for each row of the table */
    rkre_rows rows;        /* those to fit */
    int evidence;          /* see rkre_evidence_bits */
} rkre_problem;

typedef struct rkre_answer {
    rkre_expr best;
    int cost; /* RKRE_COST_NONE while there is no formula */
    rkre_expr rivals[RKRE_RIVALS];
    size_t rival_count;
} rkre_answer;

void rkre_answer_free(rkre_answer *answer);

/* Both replace the answer if they find a cheaper formula, and then return true. Each step of
 * `effort`, from 0, takes some eight times as long. The first finds one expression for all rows;
 * the second, several and the conditions that choose between them. */
bool rkre_solve_whole(rkre_solver *solver, const rkre_problem *problem, int effort,
                      rkre_answer *answer);
bool rkre_solve_by_cases(rkre_solver *solver, const rkre_problem *problem, int effort,
                         rkre_answer *answer);

/* The same for rows of which a few are odd. The answer may miss any number of rows, and its cost
 * includes RKRE_COST_OUTLIER for each that tells something new. The target's `name` decides between
 * equals, and may be NULL.
 */
bool rkre_solve_with_outliers(rkre_solver *solver, const rkre_problem *problem, const char *name,
                              int effort, rkre_answer *answer);

/* For a target that one variable of few values decides: a line in it, or else a list of its cases.
 * Any cleverer formula through so few points would be a coincidence. */
bool rkre_solve_by_lookup(rkre_solver *solver, const rkre_problem *problem, rkre_answer *answer);

/* The bits that it takes to write the target down with no formula, from `limit` rows at most. A
 * formula is believed only if it is clearly shorter, and that is why noise gets none. */
int rkre_evidence_bits(rkre_solver *solver, const int64_t *target, rkre_rows rows, size_t limit);
bool rkre_is_believable(const rkre_solver *solver, const rkre_expr *expr, int evidence);

/* Leaves as rivals the cheapest formulas that fit all of `problem` too, yet differ from the best
 * somewhere: those that the search met, and small changes to the best. */
void rkre_find_rivals(rkre_solver *solver, const rkre_problem *problem, rkre_answer *answer);

/* For the solver's own files. */

enum {
    RKRE_SOLVER_SLOTS = 1 << 17
};

/* How many entries of the bank a search looks at. */
size_t rkre_effort_entries(int effort);
/* An empty set from the stack. */
rkre_rows rkre_solver_rows(rkre_solver *solver);
/* A condition that is 1 on the rows of `yes` and 0 on those of `no`. */
bool rkre_solve_condition(rkre_solver *solver, rkre_rows yes, rkre_rows no, int effort,
                          rkre_expr *condition);

/* A - B, for small expressions of one variable each, that is higher on all of `yes` than on any of
 * `no`, or lower. */
bool rkre_find_difference(rkre_solver *solver, rkre_rows yes, rkre_rows no, rkre_expr *difference);

#endif
