/* The search by cases. Expressions that fit some region of the rows are pieces; a few pieces that
 * cover all rows are then put together with select, min or max. */
#include <stdlib.h>

#include "core/util.h"
#include "learn/solve/solver.h"

enum {
    MAX_PIECES = 64,
    MAX_CHOSEN = 8,
    MAX_TRIED = 2048,
    LEAST_REGION = 3,
    REGION_EVIDENCE_ROWS = 128,
    REGION_CREDIT = 12, /* bits: a piece need not stand alone, as the whole is judged too */
    QUANTILE_ROWS = 256,
    POPULAR_PROBES = 16,
};

typedef struct piece {
    rkre_expr expr;
    int cost;
    rkre_rows cover; /* all the problem's rows that it fits */
} piece;

typedef struct cover {
    rkre_solver *solver;
    const rkre_problem *problem;
    int effort;
    piece pieces[MAX_PIECES];
    size_t piece_count;
    uint64_t tried[MAX_TRIED]; /* hashes of the regions searched */
    size_t tried_count;
    rkre_rows open;   /* rows that no chosen piece covers */
    rkre_rows region; /* the one being searched */
    const piece *chosen[MAX_CHOSEN];
    size_t chosen_count;
    uint64_t tried_set; /* the pieces that were last put together */
} cover;

static void add_piece(cover *q, const rkre_expr *expr)
{
    const rkre_table *table = q->solver->table;
    for (size_t i = 0; i < q->piece_count; i++)
        if (rkre_expr_equal(expr, &q->pieces[i].expr))
            return;
    if (q->piece_count == MAX_PIECES)
        return;
    piece *p = &q->pieces[q->piece_count++];
    rkre_expr_copy(&p->expr, expr);
    p->cost = rkre_expr_cost(expr, table);
    p->cover = rkre_solver_rows(q->solver);
    RKRE_EACH_ROW (row, q->problem->rows)
        if (rkre_expr_eval(expr, table, row) == q->problem->target[row])
            rkre_rows_add(p->cover, row);
}

static bool is_worth_searching(cover *q)
{
    if (rkre_rows_count(q->region) < LEAST_REGION || q->tried_count == MAX_TRIED)
        return false;
    for (size_t i = 0; i < q->piece_count; i++)
        if (rkre_rows_within(q->region, q->pieces[i].cover))
            return false;
    uint64_t hash = rkre_rows_hash(q->region);
    for (size_t i = 0; i < q->tried_count; i++)
        if (q->tried[i] == hash)
            return false;
    q->tried[q->tried_count++] = hash;
    return true;
}

static void search_region(cover *q, int effort)
{
    if (!is_worth_searching(q))
        return;
    const int64_t *target = q->problem->target;
    rkre_answer answer;
    rkre_answer_free(&answer);
    rkre_expr_number(&answer.best, target[rkre_rows_next(q->region, 0)]);
    if (rkre_expr_miss(&answer.best, q->solver->table, target, q->region) == RKRE_NO_ROW) {
        add_piece(q, &answer.best);
        return;
    }
    rkre_answer_free(&answer);
    int evidence = rkre_evidence_bits(q->solver, target, q->region, REGION_EVIDENCE_ROWS);
    rkre_problem part = {target, q->region, evidence + REGION_CREDIT};
    if (!rkre_solve_whole(q->solver, &part, effort, &answer))
        return;
    add_piece(q, &answer.best);
    /* What the region cannot tell apart, the other rows may. */
    for (size_t i = 0; i < answer.rival_count && q->piece_count < MAX_PIECES / 2; i++)
        add_piece(q, &answer.rivals[i]);
}

static int compare_values(const void *a, const void *b)
{
    int64_t x = *(const int64_t *)a, y = *(const int64_t *)b;
    return (x > y) - (x < y);
}

static size_t sorted_sample(rkre_rows rows, const int64_t *values, int64_t *sample)
{
    size_t count = 0;
    RKRE_EACH_ROW (row, rows) {
        sample[count++] = values[row];
        if (count == QUANTILE_ROWS)
            break;
    }
    qsort(sample, count, sizeof *sample, compare_values);
    return count;
}

/* One odd row is noise, unless a test such as m == 1 singles it out. */
static bool is_special_case(const cover *q)
{
    const rkre_solver *solver = q->solver;
    for (const rkre_test *t = solver->tests; t < solver->tests + solver->test_count; t++)
        if (rkre_rows_within(q->open, t->rows) &&
            rkre_rows_count_shared(t->rows, q->problem->rows) == 1)
            return true;
    return false;
}

static void add_commonest_value(cover *q)
{
    int64_t sample[QUANTILE_ROWS];
    size_t count = sorted_sample(q->open, q->problem->target, sample), best = 0, longest = 0;
    for (size_t i = 0, run = 0; i < count; i++) {
        run = i && sample[i] == sample[i - 1] ? run + 1 : 1;
        if (run > longest) {
            longest = run;
            best = i;
        }
    }
    if (longest < 2 && !is_special_case(q))
        return;
    rkre_expr number;
    rkre_expr_number(&number, count ? sample[best] : 0);
    add_piece(q, &number);
}

/* The entry that fits most of some open rows, wherever they lie. Regions miss the pieces of
 * conditions such as x % 4 == 0. */
static void add_popular_entry(cover *q)
{
    rkre_bank *bank = q->solver->bank;
    size_t count = rkre_bank_reach(bank, rkre_effort_entries(q->effort), RKRE_COST_NONE);
    const int64_t *columns[POPULAR_PROBES];
    int64_t values[POPULAR_PROBES];
    size_t probes = 0, best = 0, most = 1;
    RKRE_EACH_ROW (row, q->open) {
        values[probes] = q->problem->target[row];
        columns[probes] = rkre_bank_column(bank, row, count);
        if (++probes == POPULAR_PROBES)
            break;
    }
    for (size_t i = 0; i < count; i++) {
        size_t hits = 0;
        for (size_t p = 0; p < probes; p++)
            hits += columns[p][i] == values[p];
        /* A dearer entry must do clearly better, or it fits by chance. */
        if (hits > most + (best > 0)) {
            most = hits;
            best = i;
        }
    }
    q->solver->work += 4 * count;
    if (most < 2)
        return;
    rkre_expr expr;
    rkre_bank_expr(bank, best, &expr);
    add_piece(q, &expr);
}

/* The rows at either end of a variable lie on one side of any threshold that is not near it. */
static void search_ends(cover *q, const int64_t *values)
{
    int64_t sample[QUANTILE_ROWS];
    size_t count = sorted_sample(q->open, values, sample), part = RKRE_MAX(count / 4, 6);
    for (size_t end = 0; end < 2 && count > part; end++) {
        rkre_rows_clear(q->region);
        RKRE_EACH_ROW (row, q->open)
            if (end ? values[row] >= sample[count - part] : values[row] <= sample[part - 1])
                rkre_rows_add(q->region, row);
        search_region(q, q->effort);
    }
}

static void search_tests(cover *q, bool cases)
{
    const rkre_solver *solver = q->solver;
    for (size_t i = 0; i < solver->test_count; i++)
        if (solver->tests[i].is_case == cases) {
            rkre_rows_intersect(q->region, q->open, solver->tests[i].rows);
            search_region(q, q->effort);
        }
}

static bool is_label_case(const rkre_solver *solver, const rkre_test *test)
{
    return test->is_case &&
           solver->table->variables[test->expr.values[0]].kind == RKRE_VARIABLE_LABEL;
}

static void search_case_pairs(cover *q)
{
    const rkre_solver *solver = q->solver;
    for (size_t i = 0; i < solver->test_count; i++)
        for (size_t j = 0; j < i && is_label_case(solver, &solver->tests[i]); j++) {
            if (!is_label_case(solver, &solver->tests[j]))
                continue;
            rkre_rows_intersect(q->region, solver->tests[i].rows, solver->tests[j].rows);
            rkre_rows_intersect(q->region, q->region, q->open);
            search_region(q, q->effort);
        }
}

static const piece *widest_piece(const cover *q, size_t *gain)
{
    const piece *best = NULL;
    *gain = 0;
    for (const piece *p = q->pieces; p < q->pieces + q->piece_count; p++) {
        size_t covered = rkre_rows_count_shared(p->cover, q->open);
        if (covered > *gain || (best && covered == *gain && p->cost < best->cost)) {
            best = p;
            *gain = covered;
        }
    }
    return best;
}

static bool covers_much(const cover *q)
{
    size_t gain;
    widest_piece(q, &gain);
    return 3 * gain >= rkre_rows_count(q->open);
}

static void explore(cover *q)
{
    const rkre_table *table = q->solver->table;
    bool first = q->chosen_count == 0;
    add_commonest_value(q);
    add_popular_entry(q);
    if (!first) {
        rkre_rows_copy(q->region, q->open);
        search_region(q, q->effort + 1);
    }
    search_tests(q, true);
    if (first || !covers_much(q))
        search_case_pairs(q);
    bool few_rows = rkre_rows_count(q->open) < QUANTILE_ROWS;
    if (covers_much(q) && !(first && few_rows))
        return;
    search_tests(q, false);
    search_ends(q, q->problem->target);
    for (size_t v = 0; v < table->variable_count; v++)
        if (q->solver->variables >> v & 1 && table->variables[v].kind != RKRE_VARIABLE_FIELD)
            search_ends(q, table->variables[v].values);
}

static bool choose_pieces(cover *q, bool exploring)
{
    q->chosen_count = 0;
    rkre_rows_copy(q->open, q->problem->rows);
    for (size_t open; (open = rkre_rows_count(q->open)) > 0;) {
        if (q->chosen_count == MAX_CHOSEN)
            return false;
        if (exploring)
            explore(q);
        size_t gain;
        const piece *p = widest_piece(q, &gain);
        if (!p || gain * 2 * (MAX_CHOSEN - q->chosen_count) < open)
            return false;
        q->chosen[q->chosen_count++] = p;
        rkre_rows_subtract(q->open, q->open, p->cover);
    }
    return true;
}

/* Those of `rows` that no chosen piece covers but the one at `index`. */
static void own_rows(const cover *q, size_t index, rkre_rows rows, rkre_rows own)
{
    rkre_rows_copy(own, rows);
    for (size_t i = 0; i < q->chosen_count; i++)
        if (i != index)
            rkre_rows_subtract(own, own, q->chosen[i]->cover);
}

static void drop_piece(cover *q, size_t index)
{
    for (q->chosen_count--; index < q->chosen_count; index++)
        q->chosen[index] = q->chosen[index + 1];
}

/* Drops the pieces that the others make needless on `rows`, and swaps in cheaper ones. */
static void trim_pieces(cover *q, rkre_rows rows)
{
    for (size_t i = q->chosen_count; i-- > 0;) {
        own_rows(q, i, rows, q->region);
        if (!rkre_rows_count(q->region) && q->chosen_count > 1)
            drop_piece(q, i);
    }
    for (size_t i = 0; i < q->chosen_count; i++) {
        own_rows(q, i, rows, q->region);
        for (const piece *p = q->pieces; p < q->pieces + q->piece_count; p++)
            if (p->cost < q->chosen[i]->cost && rkre_rows_within(q->region, p->cover))
                q->chosen[i] = p;
    }
}

static bool try_envelope(const cover *q, rkre_operator op, rkre_rows rows, rkre_expr *expr)
{
    rkre_expr_copy(expr, &q->chosen[0]->expr);
    for (size_t i = 1; i < q->chosen_count; i++)
        rkre_expr_with(expr, op, &q->chosen[i]->expr);
    return expr->count <= RKRE_EXPR_TERMS &&
           rkre_expr_miss(expr, q->solver->table, q->problem->target, rows) == RKRE_NO_ROW;
}

/* The chosen piece whose rows are simplest to tell from the rest, or -1. */
static int easiest_piece(cover *q, rkre_rows rows, rkre_expr *condition)
{
    const rkre_table *table = q->solver->table;
    int easiest = -1, least = RKRE_COST_NONE;
    for (size_t i = 0; i < q->chosen_count; i++) {
        own_rows(q, i, rows, q->region);
        rkre_rows_subtract(q->open, rows, q->chosen[i]->cover);
        rkre_expr found;
        if (!rkre_solve_condition(q->solver, q->region, q->open, q->effort + 1, &found) ||
            rkre_expr_cost(&found, table) >= least)
            continue;
        least = rkre_expr_cost(&found, table);
        rkre_expr_copy(condition, &found);
        easiest = (int)i;
    }
    return easiest;
}

/* Uses up the chosen pieces, and `rows`. */
static bool assemble(cover *q, rkre_rows rows, rkre_expr *expr)
{
    trim_pieces(q, rows);
    if (try_envelope(q, RKRE_TERM_MIN, rows, expr) || try_envelope(q, RKRE_TERM_MAX, rows, expr))
        return true;
    int index = q->chosen_count > 1 ? easiest_piece(q, rows, expr) : -1;
    if (index < 0)
        return false;
    rkre_rows_clear(q->region);
    RKRE_EACH_ROW (row, rows)
        if (rkre_expr_eval(expr, q->solver->table, row))
            rkre_rows_add(q->region, row);
    rkre_rows_subtract(rows, rows, q->region);
    rkre_expr_append(expr, &q->chosen[index]->expr);
    drop_piece(q, (size_t)index);
    rkre_expr rest;
    if (!assemble(q, rows, &rest))
        return false;
    rkre_expr_with(expr, RKRE_TERM_SELECT, &rest);
    return expr->count <= RKRE_EXPR_TERMS;
}

static bool is_tried_set(cover *q)
{
    uint64_t set = 0;
    for (size_t i = 0; i < q->chosen_count; i++)
        set |= UINT64_C(1) << (q->chosen[i] - q->pieces);
    bool tried = set == q->tried_set;
    q->tried_set = set;
    return tried;
}

static bool offer(rkre_solver *solver, const rkre_problem *problem, const rkre_expr *expr,
                  rkre_answer *answer)
{
    int cost = rkre_expr_cost(expr, solver->table);
    if (cost >= answer->cost || !rkre_is_believable(solver, expr, problem->evidence) ||
        rkre_expr_miss(expr, solver->table, problem->target, problem->rows) != RKRE_NO_ROW)
        return false;
    rkre_expr_copy(&answer->best, expr);
    answer->cost = cost;
    answer->rival_count = 0;
    return true;
}

static bool improve_answer(cover *q, rkre_rows rows, rkre_answer *answer)
{
    rkre_rows_copy(rows, q->problem->rows);
    trim_pieces(q, rows);
    int least = 0;
    for (size_t i = 0; i < q->chosen_count; i++)
        least += q->chosen[i]->cost;
    rkre_expr expr;
    return least < RKRE_MIN(answer->cost, 2 * q->problem->evidence) && !is_tried_set(q) &&
           assemble(q, rows, &expr) && offer(q->solver, q->problem, &expr, answer);
}

static bool mentions(const cover *q, int64_t number)
{
    for (size_t i = 0; i < q->chosen_count; i++)
        for (size_t t = 0; t < q->chosen[i]->expr.count; t++)
            if (q->chosen[i]->expr.ops[t] == RKRE_TERM_NUMBER &&
                q->chosen[i]->expr.values[t] == number)
                return true;
    return false;
}

static bool use_pieces(cover *q, rkre_rows rows, rkre_answer *answer)
{
    bool improved = choose_pieces(q, true) && improve_answer(q, rows, answer);
    /* Pieces found late may cover more than those that were chosen early. */
    return (choose_pieces(q, false) && improve_answer(q, rows, answer)) || improved;
}

/* `below` has the rows where the target is less than `ceiling`. */
static bool search_pieces(rkre_solver *solver, const rkre_problem *problem, int effort,
                          int64_t ceiling, rkre_rows below, rkre_answer *answer)
{
    cover q = {solver, problem, effort, .open = rkre_solver_rows(solver),
               .region = rkre_solver_rows(solver)};
    rkre_rows rows = rkre_solver_rows(solver);
    bool improved = use_pieces(&q, rows, answer);
    if (!choose_pieces(&q, false) || q.chosen_count <= 2 || !mentions(&q, ceiling))
        return improved;
    /* A ceiling over all cases would otherwise be worked into each, or get a case of its own. */
    rkre_problem rest = {problem->target, below, problem->evidence};
    rkre_answer inner = {.cost = answer->cost};
    q.problem = &rest;
    q.tried_set = 0;
    if (!choose_pieces(&q, false) || !improve_answer(&q, rows, &inner))
        return improved;
    rkre_expr_with_number(&inner.best, RKRE_TERM_MIN, ceiling);
    return offer(solver, problem, &inner.best, answer) || improved;
}

bool rkre_solve_by_cases(rkre_solver *solver, const rkre_problem *problem, int effort,
                         rkre_answer *answer)
{
    int64_t least = INT64_MAX, most = INT64_MIN;
    RKRE_EACH_ROW (row, problem->rows) {
        least = RKRE_MIN(least, problem->target[row]);
        most = RKRE_MAX(most, problem->target[row]);
    }
    size_t mark = solver->spare_top;
    rkre_rows top = rkre_solver_rows(solver), below = rkre_solver_rows(solver);
    RKRE_EACH_ROW (row, problem->rows)
        rkre_rows_add(problem->target[row] == most ? top : below, row);
    bool improved;
    rkre_expr condition;
    if (least == 0 && most == 1)
        improved = rkre_solve_condition(solver, top, below, effort + 1, &condition) &&
                   offer(solver, problem, &condition, answer);
    else
        improved = search_pieces(solver, problem, effort, most, below, answer);
    solver->spare_top = mark;
    return improved;
}
