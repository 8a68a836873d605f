/* The search that allows for outliers. A formula is charged for each row that it misses, so a case
 * is added only where it explains more rows than it takes to write down. It starts from the one
 * expression that does best, and lays cases over it while they pay. */
#include <string.h>

#include "core/util.h"
#include "learn/solve/solver.h"

enum {
    MAX_PIECES = 96,
    MAX_CASES = 4,
    ODD_GROUPS = 4,   /* whose further rows are missed at almost no cost */
    DRAWN_ROWS = 14,  /* so few that most draws hold no outlier */
    DRAW_CREDIT = 24, /* bits: what fits a draw is judged on all rows afterwards */
};

typedef struct piece {
    rkre_expr expr;
    rkre_rows cover; /* the problem's rows that it fits */
} piece;

typedef struct search {
    rkre_solver *solver;
    const rkre_problem *problem;
    int effort;
    bool is_setting; /* the target has three values at most */
    uint64_t random;
    piece pieces[MAX_PIECES];
    size_t piece_count;
    rkre_answer *answer;
    rkre_rows missed;        /* by the answer */
    rkre_rows region, drawn; /* scratch */
    rkre_rows gained, lost;  /* by putting one piece in the answer's place */
} search;

static void find_cover(search *s, const rkre_expr *expr, rkre_rows cover)
{
    rkre_rows_clear(cover);
    RKRE_EACH_ROW (row, s->problem->rows) {
        if (rkre_expr_eval(expr, s->solver->table, row) == s->problem->target[row])
            rkre_rows_add(cover, row);
        s->solver->work += expr->count / 2;
    }
}

static void offer(search *s, const rkre_expr *expr)
{
    int cost = expr->count <= RKRE_EXPR_TERMS ? rkre_expr_cost(expr, s->solver->table) : -1;
    if (cost < 0 || cost >= s->answer->cost)
        return;
    const rkre_table *table = s->solver->table;
    uint64_t odd[ODD_GROUPS];
    size_t odd_count = 0;
    RKRE_EACH_ROW (row, s->problem->rows) {
        s->solver->work += expr->count / 2;
        if (rkre_expr_eval(expr, table, row) == s->problem->target[row])
            continue;
        size_t i = 0;
        while (i < odd_count && odd[i] != table->groups[row])
            i++;
        if ((cost += i < odd_count ? 1 : RKRE_COST_OUTLIER) >= s->answer->cost)
            return;
        if (i == odd_count && odd_count < ODD_GROUPS)
            odd[odd_count++] = table->groups[row];
    }
    rkre_expr_copy(&s->answer->best, expr);
    s->answer->cost = cost;
}

/* So few values fit many an expression by chance: they may follow one quantity, in a plain way. */
static bool suits_setting(const rkre_table *table, const rkre_expr *expr)
{
    size_t quantities = 0;
    for (size_t i = 0; i < expr->count; i++) {
        if (expr->ops[i] > RKRE_TERM_DIVIDE && expr->ops[i] != RKRE_TERM_MAX)
            return false;
        quantities +=
            expr->ops[i] == RKRE_TERM_NAME && !rkre_is_switch(&table->variables[expr->values[i]]);
    }
    return quantities <= 1;
}

static void add_piece(search *s, const rkre_expr *expr)
{
    const rkre_table *table = s->solver->table;
    if (s->is_setting && !suits_setting(table, expr))
        return;
    find_cover(s, expr, s->region);
    if (rkre_rows_count_shared(s->region, s->missed) < 2)
        return;
    int cost = rkre_expr_cost(expr, table);
    for (const piece *p = s->pieces; p < s->pieces + s->piece_count; p++)
        if (rkre_rows_within(s->region, p->cover) && rkre_expr_cost(&p->expr, table) <= cost)
            return;
    if (s->piece_count == MAX_PIECES)
        return;
    piece *p = &s->pieces[s->piece_count++];
    rkre_expr_copy(&p->expr, expr);
    p->cover = rkre_solver_rows(s->solver);
    rkre_rows_copy(p->cover, s->region);
}

/* Rows of `region` at random, and no value more than twice while there are others. */
static void draw_rows(search *s)
{
    const int64_t *target = s->problem->target;
    int64_t values[DRAWN_ROWS];
    size_t count = 0;
    rkre_rows_clear(s->drawn);
    for (size_t try = 0; try < 8 * (size_t)DRAWN_ROWS && count < DRAWN_ROWS; try++) {
        size_t row =
            rkre_rows_next(s->region, rkre_random(&s->random) % s->solver->table->row_count);
        if (row == RKRE_NO_ROW || rkre_rows_has(s->drawn, row))
            continue;
        size_t repeats = 0;
        for (size_t i = 0; i < count; i++)
            repeats += values[i] == target[row];
        if (repeats >= 2 && try < 4 * (size_t)DRAWN_ROWS)
            continue;
        values[count++] = target[row];
        rkre_rows_add(s->drawn, row);
    }
}

static void search_region(search *s, int effort)
{
    if (rkre_rows_count(s->region) < 3)
        return;
    draw_rows(s);
    const int64_t *target = s->problem->target;
    rkre_problem part = {target, s->drawn,
                         rkre_evidence_bits(s->solver, target, s->drawn, SIZE_MAX) + DRAW_CREDIT};
    rkre_answer found;
    rkre_answer_free(&found);
    if (!rkre_solve_whole(s->solver, &part, effort, &found))
        return;
    add_piece(s, &found.best);
    for (size_t i = 0; i < found.rival_count; i++)
        add_piece(s, &found.rivals[i]);
}

static void add_commonest_value(search *s)
{
    const int64_t *target = s->problem->target;
    size_t most = 0;
    int64_t commonest = 0;
    rkre_rows_copy(s->region, s->missed);
    draw_rows(s);
    RKRE_EACH_ROW (candidate, s->drawn) {
        size_t count = 0;
        RKRE_EACH_ROW (row, s->missed)
            count += target[row] == target[candidate];
        commonest = count > most ? target[candidate] : commonest;
        most = RKRE_MAX(most, count);
    }
    rkre_expr number;
    rkre_expr_number(&number, commonest);
    add_piece(s, &number);
}

static void add_leaves(search *s)
{
    for (int64_t value = 0; value <= 1; value++) {
        rkre_expr number;
        rkre_expr_number(&number, value);
        add_piece(s, &number);
    }
    for (size_t v = 0; v < s->solver->table->variable_count; v++) {
        if (!(s->solver->variables >> v & 1))
            continue;
        rkre_expr variable;
        rkre_expr_variable(&variable, v);
        add_piece(s, &variable);
    }
}

static bool one_piece_fits(const search *s, rkre_rows rows)
{
    size_t count = rkre_rows_count(rows);
    for (const piece *p = s->pieces; p < s->pieces + s->piece_count; p++)
        if (rkre_rows_count_shared(p->cover, rows) >= count - count / 16)
            return true;
    return false;
}

/* Looks among all the rows that the answer misses, and then among those of each kind. */
static void find_pieces(search *s)
{
    const rkre_solver *solver = s->solver;
    for (int draw = 0; draw < 3 && (draw < 2 || !one_piece_fits(s, s->missed)); draw++) {
        rkre_rows_copy(s->region, s->missed);
        search_region(s, s->effort);
    }
    for (const rkre_test *t = solver->tests; t < solver->tests + solver->test_count; t++) {
        if (!t->is_case || solver->table->variables[t->expr.values[0]].case_count != 2)
            continue;
        rkre_rows_intersect(s->region, s->missed, t->rows);
        if (!rkre_rows_within(s->missed, t->rows) && !one_piece_fits(s, s->region))
            search_region(s, RKRE_MAX(s->effort - 1, 0));
    }
}

static void offer_case(search *s, const rkre_expr *base, const rkre_expr *condition, const piece *p)
{
    rkre_expr expr;
    rkre_expr_copy(&expr, condition);
    rkre_expr_append(&expr, &p->expr);
    rkre_expr_with(&expr, RKRE_TERM_SELECT, base);
    offer(s, &expr);
}

/* What a case on `rows` would save, before its piece is paid for. */
static long saving(const search *s, rkre_rows rows, int cost)
{
    long net =
        (long)rkre_rows_count_shared(rows, s->gained) - (long)rkre_rows_count_shared(rows, s->lost);
    return net * RKRE_COST_OUTLIER - cost;
}

/* A test of one variable. To compare two is so easy a way to single out odd rows that it would be
 * taken for a rule. */
static bool is_plain(const rkre_test *test)
{
    return rkre_expr_count(&test->expr, RKRE_TERM_NAME) == 1;
}

/* Offers the case under the best test, and again each time that a further test narrows it well. */
static void offer_under_tests(search *s, const rkre_expr *base, const piece *p)
{
    const rkre_solver *solver = s->solver;
    rkre_expr condition = {0};
    long most = 0;
    int spent = 0;
    rkre_rows_copy(s->drawn, s->problem->rows);
    for (;;) {
        const rkre_test *best = NULL;
        for (const rkre_test *t = solver->tests; t < solver->tests + solver->test_count; t++) {
            if (!is_plain(t))
                continue;
            rkre_rows_intersect(s->region, s->drawn, t->rows);
            long saved = saving(s, s->region, spent + t->cost);
            if (saved > most || (!best && !spent)) {
                best = t;
                most = saved;
            }
        }
        if (!best)
            return;
        rkre_expr_append(&condition, &best->expr);
        if (spent)
            rkre_expr_push(&condition, RKRE_TERM_AND, 0);
        spent += best->cost + rkre_cost_operator(RKRE_TERM_AND);
        rkre_rows_intersect(s->drawn, s->drawn, best->rows);
        if (most > 0)
            offer_case(s, base, &condition, p);
    }
}

static void weigh_piece(search *s, const piece *p)
{
    rkre_rows_intersect(s->gained, s->missed, p->cover);
    rkre_rows_subtract(s->lost, s->problem->rows, s->missed);
    rkre_rows_subtract(s->lost, s->lost, p->cover);
}

static long promise(const search *s, const piece *p)
{
    return (long)rkre_rows_count_shared(p->cover, s->missed) * RKRE_COST_OUTLIER -
           rkre_expr_cost(&p->expr, s->solver->table);
}

static void offer_pieces(search *s)
{
    rkre_expr base, expr;
    rkre_expr_copy(&base, &s->answer->best);
    for (const piece *p = s->pieces; p < s->pieces + s->piece_count; p++) {
        offer(s, &p->expr);
        if (!base.count || promise(s, p) <= 0)
            continue;
        weigh_piece(s, p);
        offer_under_tests(s, &base, p);
        /* A limit can be put just where an odd row lies. */
        if (s->is_setting || !rkre_expr_variables(&p->expr))
            continue;
        for (rkre_operator op = RKRE_TERM_MIN; op <= RKRE_TERM_MAX; op++) {
            rkre_expr_copy(&expr, &base);
            rkre_expr_with(&expr, op, &p->expr);
            offer(s, &expr);
        }
    }
}

/* Where the part of `expr` that ends with the term at `last` begins. */
static size_t start_of(const rkre_expr *expr, size_t last)
{
    for (int needed = 1;; last--) {
        needed += expr->ops[last] == RKRE_TERM_SELECT ? 2
                  : expr->ops[last] > RKRE_TERM_NAME  ? 1
                                                      : -1;
        if (!needed)
            return last;
    }
}

static void append_terms(rkre_expr *to, const rkre_expr *from, size_t first, size_t end)
{
    for (size_t i = first; i < end; i++)
        rkre_expr_push(to, from->ops[i], from->values[i]);
}

/* Offers `whole` with terms `first` to `end` of `other` for the part that ends at `last`. */
static void offer_replaced(search *s, const rkre_expr *whole, size_t last, const rkre_expr *other,
                           size_t first, size_t end)
{
    rkre_expr expr = {0};
    append_terms(&expr, whole, 0, start_of(whole, last));
    append_terms(&expr, other, first, end);
    append_terms(&expr, whole, last + 1, whole->count);
    if (expr.count <= whole->count)
        offer(s, &expr);
}

static void offer_other_names(search *s, const rkre_expr *whole, size_t term)
{
    const rkre_variable *variables = s->solver->table->variables;
    rkre_expr expr;
    rkre_expr_copy(&expr, whole);
    for (size_t v = 0; v < s->solver->table->variable_count; v++) {
        expr.values[term] = (int64_t)v;
        if (s->solver->variables >> v & 1 && !rkre_is_switch(&variables[v]) &&
            variables[v].cost < variables[whole->values[term]].cost)
            offer(s, &expr);
    }
}

/* An early piece may have been bent to reach rows that a later case took over. So each part is
 * tried against its own operands, and against the pieces. */
static void simplify(search *s)
{
    for (int before = -1; s->answer->cost != before;) {
        before = s->answer->cost;
        rkre_expr whole;
        rkre_expr_copy(&whole, &s->answer->best);
        for (size_t last = 0; last < whole.count; last++) {
            size_t first = start_of(&whole, last);
            for (size_t end = last; end > first; end = start_of(&whole, end - 1))
                offer_replaced(s, &whole, last, &whole, start_of(&whole, end - 1), end);
            for (const piece *p = s->pieces; p < s->pieces + s->piece_count && last > first; p++)
                offer_replaced(s, &whole, last, &p->expr, 0, p->expr.count);
            if (whole.ops[last] == RKRE_TERM_NAME)
                offer_other_names(s, &whole, last);
        }
    }
}

/* How many words of a variable's name are words of the target's, or begin its last: 2 for kernel_w
 * in KERNEL_WIDTH.
 */
static int shared_words(const char *variable, const char *target)
{
    int shared = 0;
    for (size_t length; (length = strcspn(variable, "_")) > 0;
         variable += length + (variable[length] == '_')) {
        bool found = false;
        for (const char *word = strchr(target, '.'); word && !found; word = strchr(word + 1, '_'))
            found = strncasecmp(word + 1, variable, length) == 0 &&
                    (word[length + 1] == '_' || !strchr(word + 1, '_'));
        shared += found;
    }
    return shared;
}

/* Square kernels leave pad_top and pad_left alike, and then the name of the field decides. */
static void prefer_namesakes(search *s, const char *name)
{
    const rkre_table *table = s->solver->table;
    rkre_expr *best = &s->answer->best;
    for (size_t term = 0; term < best->count && name; term++)
        for (size_t v = 0; v < table->variable_count && best->ops[term] == RKRE_TERM_NAME; v++) {
            const rkre_variable *own = &table->variables[best->values[term]];
            const rkre_variable *other = &table->variables[v];
            bool same = other->cost == own->cost &&
                        shared_words(other->name, name) > shared_words(own->name, name);
            RKRE_EACH_ROW (row, s->problem->rows)
                same = same && own->values[row] == other->values[row];
            best->values[term] = same ? (int64_t)v : best->values[term];
        }
}

static bool has_few_values(const rkre_problem *problem)
{
    int64_t values[3];
    size_t count = 0;
    RKRE_EACH_ROW (row, problem->rows) {
        size_t i = 0;
        while (i < count && values[i] != problem->target[row])
            i++;
        if (i == RKRE_COUNT(values))
            return false;
        values[i] = problem->target[row];
        count += i == count;
    }
    return true;
}

bool rkre_solve_with_outliers(rkre_solver *solver, const rkre_problem *problem, const char *name,
                              int effort, rkre_answer *answer)
{
    size_t mark = solver->spare_top;
    int first_cost = answer->cost;
    rkre_answer own;
    rkre_answer_free(&own);
    search s = {
        solver,        problem, effort, has_few_values(problem), .random = 1 + (uint64_t)effort,
        .answer = &own};
    rkre_rows *sets[] = {&s.missed, &s.region, &s.drawn, &s.gained, &s.lost};
    for (size_t i = 0; i < RKRE_COUNT(sets); i++)
        *sets[i] = rkre_solver_rows(solver);
    rkre_rows_copy(s.missed, problem->rows);
    add_leaves(&s);
    for (int cases = 0, before = -1; cases <= MAX_CASES && own.cost != before; cases++) {
        before = own.cost;
        add_commonest_value(&s);
        find_pieces(&s);
        offer_pieces(&s);
        if (!own.best.count)
            break;
        simplify(&s);
        find_cover(&s, &own.best, s.region);
        rkre_rows_subtract(s.missed, problem->rows, s.region);
        if (rkre_rows_count(s.missed) < 3)
            break;
    }
    prefer_namesakes(&s, name);
    solver->spare_top = mark;
    if (own.cost < first_cost)
        *answer = own;
    return own.cost < first_cost;
}
