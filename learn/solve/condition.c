/* Learning a condition that tells two sets of rows apart: comparisons, joined by & and max. */
#include "core/util.h"
#include "learn/solve/solver.h"

enum {
    SIDE_PROBES = 6,
    MAX_CLAUSES = 5, /* joined to the last comparison */
    BUDGET = 400000,
    DIFFERENCE_COST = 56, /* about that of a comparison between two entries */
};

typedef struct extent {
    int64_t min, max;
} extent;

static const extent EMPTY = {INT64_MAX, INT64_MIN};

static void widen(extent *e, int64_t value)
{
    e->min = RKRE_MIN(e->min, value);
    e->max = RKRE_MAX(e->max, value);
}

static bool overlap(extent a, extent b)
{
    return a.min <= b.max && b.min <= a.max;
}

static bool is_point(extent e)
{
    return e.min == e.max;
}

/* Completes "expr OP number", or "a OP b" for "a - b OP 0". */
static void compare(rkre_expr *expr, rkre_operator op, int64_t number)
{
    if (number == 0 && expr->ops[expr->count - 1] == RKRE_TERM_SUBTRACT)
        expr->ops[expr->count - 1] = (uint8_t)op;
    else
        rkre_expr_with_number(expr, op, number);
}

/* Holds on `yes` and fails on `no`, which lies to one side of it. */
static void add_threshold(rkre_expr *expr, extent yes, extent no)
{
    bool above = yes.min > no.max;
    int64_t low = above ? no.max : yes.max, high = above ? yes.min : no.min;
    int64_t last_below = rkre_cheapest_number(low, high - 1);
    int64_t first_above = rkre_cheapest_number(low + 1, high);
    if (rkre_cost_number(first_above) < rkre_cost_number(last_below) ||
        (first_above == 0 && last_below != 0))
        compare(expr, above ? RKRE_TERM_GREATER_EQUAL : RKRE_TERM_LESS, first_above);
    else
        compare(expr, above ? RKRE_TERM_GREATER : RKRE_TERM_LESS_EQUAL, last_below);
}

/* Follows an entry's values on the two sides, while a threshold or an equality may part them. */
typedef struct parting {
    extent sides[2];
    int64_t firsts[2];
    bool shared[2]; /* the first value of this side also occurs on the other */
} parting;

static inline bool still_parts(parting *p, size_t side, int64_t value)
{
    widen(&p->sides[side], value);
    p->shared[!side] |= value == p->firsts[!side];
    if (value == RKRE_UNDEFINED)
        return false;
    return !overlap(p->sides[0], p->sides[1]) || (is_point(p->sides[0]) && !p->shared[0]) ||
           (is_point(p->sides[1]) && !p->shared[1]);
}

typedef struct separation {
    rkre_solver *solver;
    rkre_rows sides[2];
    size_t probe_rows[2][SIDE_PROBES];
    const int64_t *columns[2][SIDE_PROBES];
    size_t troubles[16]; /* rows that defeated earlier entries, and are tried first */
    size_t trouble_count;
    long budget;
} separation;

static bool parts_probes(const separation *s, size_t entry, parting *p)
{
    *p = (parting){{EMPTY, EMPTY}, {s->columns[0][0][entry], s->columns[1][0][entry]}, {0}};
    for (size_t i = 0; i < SIDE_PROBES; i++)
        if (!still_parts(p, 0, s->columns[0][i][entry]) ||
            !still_parts(p, 1, s->columns[1][i][entry]))
            return false;
    return true;
}

static bool parts_all(separation *s, size_t entry, parting *p)
{
    const rkre_bank *bank = s->solver->bank;
    for (size_t i = 0; i < RKRE_MIN(s->trouble_count, RKRE_COUNT(s->troubles)); i++) {
        size_t row = s->troubles[i];
        if (!still_parts(p, rkre_rows_has(s->sides[1], row), rkre_bank_value(bank, entry, row)))
            return false;
    }
    for (size_t side = 0; side < 2; side++)
        RKRE_EACH_ROW (row, s->sides[side]) {
            s->budget--;
            if (!still_parts(p, side, rkre_bank_value(bank, entry, row))) {
                s->troubles[s->trouble_count++ % RKRE_COUNT(s->troubles)] = row;
                return false;
            }
        }
    return true;
}

static void write_comparison(const rkre_bank *bank, size_t entry, const parting *p, rkre_expr *expr)
{
    rkre_bank_expr(bank, entry, expr);
    if (!overlap(p->sides[0], p->sides[1]))
        add_threshold(expr, p->sides[0], p->sides[1]);
    else if (is_point(p->sides[0]) && !p->shared[0])
        compare(expr, RKRE_TERM_EQUAL, p->firsts[0]);
    else
        compare(expr, RKRE_TERM_NOT_EQUAL, p->firsts[1]);
}

static void load_probes(separation *s, size_t count)
{
    for (size_t side = 0; side < 2; side++) {
        size_t row = RKRE_NO_ROW;
        for (size_t i = 0; i < SIDE_PROBES; i++) {
            row = rkre_rows_next(s->sides[side], row + 1);
            if (row == RKRE_NO_ROW)
                row = rkre_rows_next(s->sides[side], 0);
            s->columns[side][i] = rkre_bank_column(s->solver->bank, row, count);
        }
    }
}

/* The cheapest comparison of an entry with a number that does the whole job. */
static bool find_comparison(rkre_solver *solver, rkre_rows yes, rkre_rows no, size_t entries,
                            rkre_expr *best)
{
    enum {
        COMPARISON_COST = 4
    };
    separation s = {solver, {yes, no}, .budget = BUDGET + (long)entries};
    size_t count = rkre_bank_reach(solver->bank, entries, RKRE_COST_NONE);
    load_probes(&s, count);
    solver->work += 2 * count;
    const rkre_entry *all = rkre_bank_entries(solver->bank);
    int best_cost = RKRE_COST_NONE;
    for (size_t i = 0; i < count && s.budget > 0; i++) {
        if (all[i].cost + COMPARISON_COST - rkre_cost_operator(RKRE_TERM_SUBTRACT) >= best_cost)
            break;
        parting p;
        if (all[i].redundant || !parts_probes(&s, i, &p) || !parts_all(&s, i, &p))
            continue;
        rkre_expr expr;
        write_comparison(solver->bank, i, &p, &expr);
        int cost = rkre_expr_cost(&expr, solver->table);
        if (cost < best_cost) {
            rkre_expr_copy(best, &expr);
            best_cost = cost;
        }
    }
    return best_cost < RKRE_COST_NONE;
}

static bool find_difference(rkre_solver *solver, rkre_rows yes, rkre_rows no, int to_beat,
                            rkre_expr *best)
{
    rkre_expr expr;
    extent sides[2] = {EMPTY, EMPTY};
    if (!rkre_find_difference(solver, yes, no, &expr))
        return false;
    for (size_t side = 0; side < 2; side++)
        RKRE_EACH_ROW (row, side ? no : yes)
            widen(&sides[side], rkre_expr_eval(&expr, solver->table, row));
    add_threshold(&expr, sides[0], sides[1]);
    if (rkre_expr_cost(&expr, solver->table) >= to_beat)
        return false;
    rkre_expr_copy(best, &expr);
    return true;
}

/* A comparison that settles some rows of one side, and leaves the rest to what follows it. */
typedef struct clause {
    rkre_expr expr;
    rkre_operator
        join; /* AND for one that all of `yes` meets, MAX for one that none of `no` does */
    double merit;
} clause;

static void weigh_clause(clause *best, const rkre_expr *expr, int cost, rkre_operator join,
                         size_t settled, size_t of)
{
    double merit = (double)settled / (double)of / cost;
    if (merit <= best->merit)
        return;
    rkre_expr_copy(&best->expr, expr);
    best->join = join;
    best->merit = merit;
}

static void weigh_tests(const rkre_solver *solver, rkre_rows yes, rkre_rows no, clause *best)
{
    size_t yes_count = rkre_rows_count(yes), no_count = rkre_rows_count(no);
    for (const rkre_test *t = solver->tests; t < solver->tests + solver->test_count; t++) {
        size_t in_yes = rkre_rows_count_shared(t->rows, yes);
        size_t in_no = rkre_rows_count_shared(t->rows, no);
        if (in_yes == yes_count)
            weigh_clause(best, &t->expr, t->cost, RKRE_TERM_AND, no_count - in_no, no_count);
        else if (in_no == 0)
            weigh_clause(best, &t->expr, t->cost, RKRE_TERM_MAX, in_yes, yes_count);
    }
}

/* Rows of `side` whose variable lies beyond all values of the other side. */
static void weigh_thresholds(const rkre_solver *solver, size_t variable, rkre_rows side,
                             rkre_rows other_side, rkre_operator join, clause *best)
{
    const int64_t *values = solver->table->variables[variable].values;
    extent other = EMPTY, beyond[2] = {EMPTY, EMPTY};
    size_t counts[2] = {0, 0};
    RKRE_EACH_ROW (row, other_side)
        widen(&other, values[row]);
    RKRE_EACH_ROW (row, side)
        if (values[row] < other.min || values[row] > other.max) {
            widen(&beyond[values[row] > other.max], values[row]);
            counts[values[row] > other.max]++;
        }
    for (size_t end = 0; end < 2; end++) {
        if (!counts[end])
            continue;
        rkre_expr expr;
        rkre_expr_variable(&expr, variable);
        if (join == RKRE_TERM_AND)
            add_threshold(&expr, other, beyond[end]);
        else
            add_threshold(&expr, beyond[end], other);
        /* A threshold can be put anywhere, so it counts for less than a ready-made test. */
        weigh_clause(best, &expr, 3 * rkre_expr_cost(&expr, solver->table), join, counts[end],
                     rkre_rows_count(side));
    }
}

static bool find_clause(const rkre_solver *solver, rkre_rows yes, rkre_rows no, clause *best)
{
    best->merit = 0;
    weigh_tests(solver, yes, no, best);
    for (size_t v = 0; v < solver->table->variable_count; v++)
        if (solver->variables >> v & 1) {
            weigh_thresholds(solver, v, no, yes, RKRE_TERM_AND, best);
            weigh_thresholds(solver, v, yes, no, RKRE_TERM_MAX, best);
        }
    return best->merit > 0;
}

static bool separates(const rkre_table *table, const rkre_expr *expr, rkre_rows yes, rkre_rows no)
{
    if (expr->count > RKRE_EXPR_TERMS)
        return false;
    for (int wanted = 0; wanted < 2; wanted++)
        RKRE_EACH_ROW (row, wanted ? yes : no)
            if (rkre_expr_eval(expr, table, row) != wanted)
                return false;
    return true;
}

static void join_clauses(const clause *clauses, size_t count, unsigned dropped,
                         const rkre_expr *last, rkre_expr *expr)
{
    rkre_expr_copy(expr, last);
    for (size_t i = count; i-- > 0;)
        if (!(dropped >> i & 1))
            rkre_expr_with(expr, clauses[i].join, &clauses[i].expr);
}

/* Clauses are chosen greedily, so the later ones may have made some of the earlier needless. */
static void join_needed(const rkre_table *table, const clause *clauses, size_t count,
                        const rkre_expr *last, rkre_rows yes, rkre_rows no, rkre_expr *expr)
{
    unsigned dropped = 0;
    for (size_t i = count; i-- > 0;) {
        join_clauses(clauses, count, dropped | 1U << i, last, expr);
        if (separates(table, expr, yes, no))
            dropped |= 1U << i;
    }
    join_clauses(clauses, count, dropped, last, expr);
}

static void remove_settled(rkre_solver *solver, const clause *c, rkre_rows yes, rkre_rows no)
{
    size_t mark = solver->spare_top;
    rkre_rows side = c->join == RKRE_TERM_AND ? no : yes, settled = rkre_solver_rows(solver);
    RKRE_EACH_ROW (row, side)
        if (rkre_expr_eval(&c->expr, solver->table, row) == (c->join == RKRE_TERM_MAX))
            rkre_rows_add(settled, row);
    rkre_rows_subtract(side, side, settled);
    solver->spare_top = mark;
}

static bool find_test(const rkre_solver *solver, rkre_rows yes, rkre_rows no, rkre_expr *expr)
{
    const rkre_test *best = NULL;
    for (const rkre_test *t = solver->tests; t < solver->tests + solver->test_count; t++)
        if ((!best || t->cost < best->cost) && rkre_rows_within(yes, t->rows) &&
            !rkre_rows_count_shared(no, t->rows))
            best = t;
    if (best)
        rkre_expr_copy(expr, &best->expr);
    return best != NULL;
}

bool rkre_solve_condition(rkre_solver *solver, rkre_rows yes, rkre_rows no, int effort,
                          rkre_expr *condition)
{
    size_t mark = solver->spare_top;
    rkre_rows open_yes = rkre_solver_rows(solver), open_no = rkre_solver_rows(solver);
    rkre_rows_copy(open_yes, yes);
    rkre_rows_copy(open_no, no);
    clause clauses[MAX_CLAUSES] = {0};
    int best_cost = RKRE_COST_NONE, spent = 0;
    for (size_t count = 0; rkre_rows_count(open_yes) && rkre_rows_count(open_no); count++) {
        rkre_expr last, whole;
        if (find_test(solver, open_yes, open_no, &last) ||
            find_comparison(solver, open_yes, open_no, rkre_effort_entries(effort), &last)) {
            join_needed(solver->table, clauses, count, &last, yes, no, &whole);
            if (rkre_expr_cost(&whole, solver->table) < best_cost) {
                best_cost = rkre_expr_cost(&whole, solver->table);
                rkre_expr_copy(condition, &whole);
            }
        }
        if (count == MAX_CLAUSES || !find_clause(solver, open_yes, open_no, &clauses[count]))
            break;
        spent += rkre_expr_cost(&clauses[count].expr, solver->table);
        if (spent >= best_cost)
            break;
        remove_settled(solver, &clauses[count], open_yes, open_no);
    }
    solver->spare_top = mark;
    if (best_cost > DIFFERENCE_COST && effort >= 2 && rkre_rows_count(yes) && rkre_rows_count(no))
        return find_difference(solver, yes, no, best_cost, condition) || best_cost < RKRE_COST_NONE;
    return best_cost < RKRE_COST_NONE;
}
