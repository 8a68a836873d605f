#include "learn/solve/search.h"

#include "core/util.h"

enum {
    RIVAL_SLACK = 3, /* how much dearer than the best a rival may be */
    MAX_COUNTEREXAMPLES = 4,
    MAX_DEPTH = 2,
    MAX_OPERANDS = 12, /* tried for each operator that is peeled off */
    LEAST_OPERAND_COST = 3,
};

static void solve_goal(rkre_search *search, rkre_goal *goal);

static bool has_value(const int64_t *values, size_t count, int64_t value)
{
    for (size_t i = 0; i < count; i++)
        if (values[i] == value)
            return true;
    return false;
}

static bool has_row(const size_t *rows, size_t count, size_t row)
{
    for (size_t i = 0; i < count; i++)
        if (rows[i] == row)
            return true;
    return false;
}

static void add_row(rkre_goal *goal, size_t row, int64_t value)
{
    goal->rows[goal->count] = row;
    goal->values[goal->count++] = value;
}

static void set_probe(rkre_goal *goal, size_t probe, size_t index)
{
    goal->probes[probe] = goal->values[index];
    goal->probe_rows[probe] = goal->rows[index];
}

/* The first `forced` rows become probes whatever their values. */
static void choose_probes(rkre_goal *goal, size_t forced)
{
    size_t high = 0, low = 0, count = 2;
    for (size_t i = 0; i < goal->count; i++) {
        high = goal->values[i] > goal->values[high] ? i : high;
        low = goal->values[i] < goal->values[low] ? i : low;
    }
    set_probe(goal, 0, high);
    set_probe(goal, 1, low);
    for (int choosy = 1; choosy >= 0; choosy--)
        for (size_t i = 0; i < goal->count && count < RKRE_PROBES; i++) {
            bool dull = choosy && i >= forced && has_value(goal->probes, count, goal->values[i]);
            if (!dull && !has_row(goal->probe_rows, count, goal->rows[i]))
                set_probe(goal, count++, i);
        }
    while (count < RKRE_PROBES)
        set_probe(goal, count++, high);
}

size_t rkre_search_prepare(rkre_search *search, rkre_goal *goal, int cost)
{
    rkre_bank *bank = search->solver->bank;
    size_t count = rkre_bank_reach(bank, goal->entries, search->bound - goal->spent - cost);
    for (size_t p = 0; p < RKRE_PROBES; p++)
        goal->columns[p] = rkre_bank_column(bank, goal->probe_rows[p], count);
    search->solver->work += count;
    search->budget = (long)count / 16 + 300;
    return count;
}

bool rkre_search_affords(rkre_search *search, const rkre_goal *goal, int cost)
{
    if (goal->spent + cost > search->bound || search->budget <= 0)
        return false;
    search->budget--;
    search->solver->work += 16;
    return true;
}

static void keep_rival(rkre_search *search, const rkre_expr *expr)
{
    rkre_answer *answer = search->answer;
    for (size_t i = 0; i < answer->rival_count; i++)
        if (rkre_expr_equal(expr, &answer->rivals[i]))
            return;
    if (answer->rival_count < RKRE_RIVALS)
        rkre_expr_copy(&answer->rivals[answer->rival_count++], expr);
}

static void keep(rkre_search *search, const rkre_expr *expr, int cost)
{
    rkre_answer *answer = search->answer;
    if (cost >= answer->cost) {
        if (answer->best.count && !rkre_expr_equal(expr, &answer->best))
            keep_rival(search, expr);
        return;
    }
    if (cost + RIVAL_SLACK < answer->cost)
        answer->rival_count = 0;
    else if (answer->best.count)
        keep_rival(search, &answer->best);
    rkre_expr_copy(&answer->best, expr);
    answer->cost = cost;
    search->bound = RKRE_MIN(search->bound, cost + RIVAL_SLACK);
    search->improved = true;
}

static void note_counterexample(rkre_search *search, size_t row, int cost)
{
    if (cost < search->counterexample_cost) {
        search->counterexample = row;
        search->counterexample_cost = cost;
    }
}

static bool fits_sample(rkre_search *search, const rkre_expr *expr, int cost)
{
    const rkre_goal *top = search->top;
    size_t misses = 0, missed = 0;
    for (size_t i = 0; i < top->count; i++) {
        if (rkre_expr_eval(expr, search->solver->table, top->rows[i]) == top->values[i])
            continue;
        if (++misses > top->count / 8 || cost >= search->counterexample_cost)
            return false;
        missed = top->rows[i];
    }
    if (misses && !has_row(top->probe_rows, RKRE_PROBES, missed))
        note_counterexample(search, missed, cost);
    return !misses;
}

void rkre_search_offer(rkre_search *search, const rkre_goal *goal, rkre_expr *expr)
{
    for (; goal->parent; goal = goal->parent)
        rkre_expr_with(expr, goal->op, &goal->other);
    const rkre_problem *problem = search->problem;
    const rkre_table *table = search->solver->table;
    int cost = rkre_expr_cost(expr, table);
    if (cost > search->bound || !rkre_is_believable(search->solver, expr, problem->evidence))
        return;
    if (cost >= search->answer->cost && search->answer->rival_count == RKRE_RIVALS)
        return;
    /* Each constant can be bent to fit one row. */
    if (rkre_expr_count(expr, RKRE_TERM_NUMBER) + 2 > goal->count ||
        !fits_sample(search, expr, cost))
        return;
    size_t missed = rkre_expr_miss(expr, table, problem->target, problem->rows);
    if (missed == RKRE_NO_ROW) {
        keep(search, expr, cost);
        return;
    }
    note_counterexample(search, missed, cost);
    search->budget -= (long)(missed / 32);
}

/* What the other operand must be for `op` to give `value`. False where any will do, as far as
 * equations go: the final check sees to the rest. */
static bool invert(rkre_operator op, int64_t value, int64_t operand, int64_t *needed)
{
    *needed = value;
    if (op == RKRE_TERM_MIN || op == RKRE_TERM_MAX)
        return operand != value;
    if (op == RKRE_TERM_MULTIPLY && operand == 0)
        return false;
    rkre_operator inverse = op == RKRE_TERM_MULTIPLY ? RKRE_TERM_DIVIDE
                            : op == RKRE_TERM_ADD    ? RKRE_TERM_SUBTRACT
                                                     : RKRE_TERM_ADD;
    *needed = rkre_operator_apply(inverse, value, operand);
    return rkre_distance(*needed, 0) < UINT64_C(1) << 48;
}

/* Looks for `something OP other`. */
static void peel(rkre_search *search, const rkre_goal *goal, rkre_operator op,
                 const rkre_expr *other, size_t entries)
{
    const rkre_table *table = search->solver->table;
    rkre_goal below = {.entries = entries, .parent = goal, .op = op, .depth = goal->depth + 1};
    below.spent = goal->spent + rkre_cost_operator(op) + rkre_expr_cost(other, table);
    if (below.spent + LEAST_OPERAND_COST > search->bound)
        return;
    rkre_expr_copy(&below.other, other);
    for (size_t i = 0; i < goal->count; i++) {
        int64_t needed;
        if (invert(op, goal->values[i], rkre_expr_eval(other, table, goal->rows[i]), &needed))
            add_row(&below, goal->rows[i], needed);
    }
    if (!below.count)
        return;
    choose_probes(&below, 0);
    solve_goal(search, &below);
}

static bool can_be_operand(rkre_operator op, int64_t operand, int64_t value)
{
    if (op == RKRE_TERM_MIN)
        return operand >= value;
    if (operand == RKRE_UNDEFINED)
        return false;
    if (op == RKRE_TERM_MAX)
        return operand <= value;
    if (operand == 0 || value == 0)
        return value == 0;
    return rkre_distance(operand, 0) <= rkre_distance(value, 0) && value % operand == 0;
}

/* How much of the goal the entry would account for as an operand of `op`; 0 if it cannot be one.
 * `shape` tells apart entries that would leave different goals. */
static double operand_merit(const rkre_search *search, const rkre_goal *goal, rkre_operator op,
                            size_t entry, uint64_t *shape)
{
    size_t share = 0;
    int64_t first = rkre_bank_value(search->solver->bank, entry, goal->rows[0]);
    for (size_t i = 0; i < goal->count; i++) {
        int64_t operand = rkre_bank_value(search->solver->bank, entry, goal->rows[i]);
        if (!can_be_operand(op, operand, goal->values[i]))
            return 0;
        bool counts = op == RKRE_TERM_MULTIPLY ? operand != first && goal->values[i] != 0
                                               : operand == goal->values[i];
        share += counts;
        *shape = rkre_mix(*shape, op == RKRE_TERM_MULTIPLY ? (uint64_t)operand : counts);
    }
    return (double)share / search->entries[entry].cost;
}

typedef struct shortlist {
    struct {
        size_t entry;
        double merit;
        uint64_t shape;
    } items[MAX_OPERANDS];
    size_t count, capacity;
} shortlist;

static void shortlist_add(shortlist *list, size_t entry, double merit, uint64_t shape)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->items[i].shape == shape)
            return;
    if (list->count == list->capacity && merit <= list->items[list->count - 1].merit)
        return;
    size_t at = list->count < list->capacity ? list->count++ : list->count - 1;
    for (; at > 0 && list->items[at - 1].merit < merit; at--)
        list->items[at] = list->items[at - 1];
    list->items[at].entry = entry;
    list->items[at].merit = merit;
    list->items[at].shape = shape;
}

static bool passes_probes(const rkre_goal *goal, rkre_operator op, size_t entry, bool is_leaf)
{
    bool shows = is_leaf;
    for (size_t p = 0; p < RKRE_PROBES; p++) {
        int64_t operand = goal->columns[p][entry];
        if (!can_be_operand(op, operand, goal->probes[p]))
            return false;
        shows |= op == RKRE_TERM_MULTIPLY ? operand != goal->columns[0][entry]
                                          : operand == goal->probes[p];
    }
    return shows;
}

/* Factors divide the target, and the sides of a min or max bound it and touch it. Few entries do,
 * so each is worth a search of its own for the other operand. */
static void peel_entries(rkre_search *search, rkre_goal *goal, rkre_operator op)
{
    int above = rkre_cost_operator(op) + LEAST_OPERAND_COST;
    size_t count = RKRE_MIN(rkre_search_prepare(search, goal, above), goal->entries / 4);
    shortlist list = {.capacity = 3 * ((size_t)search->effort + 1)};
    for (size_t i = 0; i < count; i++) {
        const rkre_entry *entry = &search->entries[i];
        bool is_multiple = entry->redundant && entry->op == RKRE_TERM_MULTIPLY;
        if (entry->op == RKRE_TERM_NUMBER || (op == RKRE_TERM_MULTIPLY && is_multiple) ||
            !passes_probes(goal, op, i, !entry->operators))
            continue;
        if (!rkre_search_affords(search, goal, entry->cost + above))
            break;
        uint64_t shape = 0;
        double merit = operand_merit(search, goal, op, i, &shape);
        if (merit > 0)
            shortlist_add(&list, i, merit, shape);
    }
    for (size_t i = 0; i < list.count; i++) {
        rkre_expr other;
        rkre_bank_expr(search->solver->bank, list.items[i].entry, &other);
        peel(search, goal, op, &other, goal->entries / 12 + 500);
    }
}

static void peel_limit(rkre_search *search, const rkre_goal *goal, rkre_operator op, int64_t limit)
{
    size_t reached = 0;
    for (size_t i = 0; i < goal->count; i++)
        reached += goal->values[i] == limit;
    rkre_expr other;
    rkre_expr_number(&other, limit);
    peel(search, goal, op, &other, goal->entries / (reached > 1 ? 2 : 16) + 500);
}

static void peel_variables(rkre_search *search, const rkre_goal *goal)
{
    uint64_t variables = search->solver->variables;
    if (!variables)
        return;
    size_t entries = goal->entries / (8 * (size_t)__builtin_popcountll(variables));
    for (size_t v = 0; v < search->solver->table->variable_count; v++) {
        if (!(variables >> v & 1))
            continue;
        rkre_expr other;
        rkre_expr_variable(&other, v);
        peel(search, goal, RKRE_TERM_ADD, &other, entries);
        peel(search, goal, RKRE_TERM_SUBTRACT, &other, entries);
    }
}

static bool is_limited_by(const rkre_goal *goal, rkre_operator op)
{
    return goal->parent && goal->op == op && goal->other.ops[0] == RKRE_TERM_NUMBER;
}

static void solve_goal(rkre_search *search, rkre_goal *goal)
{
    if (goal->probes[0] == goal->probes[1]) {
        rkre_expr number;
        rkre_expr_number(&number, goal->probes[0]);
        rkre_search_offer(search, goal, &number);
        return;
    }
    rkre_match_lines(search, goal);
    rkre_match_constant_operands(search, goal);
    rkre_match_remainders(search, goal);
    if (goal->depth < MAX_DEPTH)
        rkre_match_sums(search, goal);
    if (goal->depth == 0)
        rkre_match_operators(search, goal);
    bool is_clamp = goal->depth == 1 && goal->op >= RKRE_TERM_MIN;
    if (goal->depth > 0 && !is_clamp)
        return;
    if (!is_limited_by(goal, RKRE_TERM_MIN))
        peel_limit(search, goal, RKRE_TERM_MIN, goal->probes[0]);
    if (!is_limited_by(goal, RKRE_TERM_MAX))
        peel_limit(search, goal, RKRE_TERM_MAX, goal->probes[1]);
    if (is_clamp || search->effort == 0)
        return;
    peel_entries(search, goal, RKRE_TERM_MULTIPLY);
    peel_entries(search, goal, RKRE_TERM_MIN);
    peel_entries(search, goal, RKRE_TERM_MAX);
    if (search->effort >= 2)
        peel_variables(search, goal);
}

/* The counterexamples, then the first rows, then rows with values not yet seen. */
static void draw_sample(rkre_goal *goal, const rkre_problem *problem, const size_t *counterexamples,
                        size_t counterexample_count)
{
    for (size_t i = 0; i < counterexample_count; i++)
        add_row(goal, counterexamples[i], problem->target[counterexamples[i]]);
    bool all = rkre_rows_count(problem->rows) <= RKRE_GOAL_ROWS;
    RKRE_EACH_ROW (row, problem->rows) {
        int64_t value = problem->target[row];
        if (goal->count == RKRE_GOAL_ROWS)
            break;
        if (has_row(counterexamples, counterexample_count, row))
            continue;
        if (all || goal->count < 2 * RKRE_GOAL_ROWS / 3 ||
            !has_value(goal->values, goal->count, value))
            add_row(goal, row, value);
    }
}

bool rkre_solve_whole(rkre_solver *solver, const rkre_problem *problem, int effort,
                      rkre_answer *answer)
{
    rkre_search search = {solver, problem, rkre_bank_entries(solver->bank), .effort = effort,
                          .answer = answer};
    /* No believable formula costs more: see description_bits. */
    search.bound = RKRE_MIN(answer->cost + RIVAL_SLACK, 2 * problem->evidence + 3);
    size_t counterexamples[MAX_COUNTEREXAMPLES];
    size_t rounds = effort == 0 || effort == RKRE_EFFORTS - 1 ? 2 : MAX_COUNTEREXAMPLES;
    for (size_t round = 0; round < rounds; round++) {
        rkre_goal goal = {.entries = rkre_effort_entries(effort)};
        draw_sample(&goal, problem, counterexamples, round);
        if (!goal.count)
            break;
        choose_probes(&goal, round);
        search.top = &goal;
        search.counterexample = RKRE_NO_ROW;
        search.counterexample_cost = answer->cost;
        solve_goal(&search, &goal);
        if (search.counterexample == RKRE_NO_ROW || search.counterexample_cost >= answer->cost ||
            has_row(counterexamples, round, search.counterexample))
            break;
        counterexamples[round] = search.counterexample;
    }
    return search.improved;
}
