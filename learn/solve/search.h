/* The search for one expression that fits all rows. The bank supplies the operands; the operators
 * above them, and their constants, are solved for from the target down. */
#ifndef RKRE_LEARN_SOLVE_SEARCH_H
#define RKRE_LEARN_SOLVE_SEARCH_H

#include "learn/solve/solver.h"

enum {
    RKRE_GOAL_ROWS = 48,
    RKRE_PROBES = 8,
};

/* What an expression must give on a sample of the rows. Below the top, the expression is to be an
 * operand: `expr OP other` is then offered to the parent. */
typedef struct rkre_goal {
    size_t count;
    size_t rows[RKRE_GOAL_ROWS];
    int64_t values[RKRE_GOAL_ROWS];
    size_t entries; /* how much of the bank to look at */

    const struct rkre_goal *parent;
    rkre_operator op;
    rkre_expr other;
    int spent; /* the cost of all that lies above */
    int depth;

    /* The rows on which every entry is tried: one with the highest value, one with the lowest, and
     * others that differ as far as possible. */
    int64_t probes[RKRE_PROBES];
    const int64_t *columns[RKRE_PROBES];
    size_t probe_rows[RKRE_PROBES];
} rkre_goal;

typedef struct rkre_search {
    rkre_solver *solver;
    const rkre_problem *problem;
    const rkre_entry *entries;
    const rkre_goal *top;
    int effort;
    int bound;   /* dearer formulas are of no interest */
    long budget; /* how many more candidates this scan may look at closely */
    rkre_answer *answer;
    bool improved;
    size_t counterexample; /* a row that alone defeated a promising candidate, or RKRE_NO_ROW */
    int counterexample_cost;
} rkre_search;

/* Fetches the goal's columns, and returns how many entries are worth trying with at least `cost`
 * to be added to them. */
size_t rkre_search_prepare(rkre_search *search, rkre_goal *goal, int cost);
/* Whether a candidate of at least this cost is worth a close look, which this counts. */
bool rkre_search_affords(rkre_search *search, const rkre_goal *goal, int cost);
/* Checks a candidate, and keeps it if it is right and cheap. Leaves `expr` changed. */
void rkre_search_offer(rkre_search *search, const rkre_goal *goal, rkre_expr *expr);

/* match.c: one entry, and constants. */
void rkre_match_lines(rkre_search *search, rkre_goal *goal);
void rkre_match_remainders(rkre_search *search, rkre_goal *goal);
void rkre_match_constant_operands(rkre_search *search, rkre_goal *goal);
/* combine.c: two entries. */
void rkre_match_sums(rkre_search *search, rkre_goal *goal);
void rkre_match_operators(rkre_search *search, rkre_goal *goal);

#endif
