#include "learn/fit.h"

#include <stdlib.h>
#include <string.h>

#include "core/util.h"

enum {
    FEW_VARIABLES = 5,
    QUICK_PASSES = 3,
    QUICK_EXTENSION = 4, /* quick searches go on to this many times the limit on work */
    PAID_ROWS = 3000,    /* more rows than this earn no more work */
    /* Bits, without which the harder searches with references seldom find anything. */
    SOME_EVIDENCE = 120,
    HARD_EVIDENCE = 800,
    MAX_REFERENCES = 16,
    SHORT_COST = 34,       /* the middling searches find nearly all formulas cheaper than this */
    SIMPLE_COST = 44,      /* a formula this cheap has little to gain from references */
    SETTLE_MARGIN = 12,    /* formulas this close to the cheapest are taken along with it */
    OUTLIER_PERCENT = 2,   /* of the rows searched, that a formula may miss */
    ONE_LAYER = 3,         /* rows, which it always may */
    CONVINCING_RATIO = 16, /* of evidence to cost, at which searching on is a waste */
};

/* The limit on work, in entries of the bank looked at. Fifty million take about a second. */
#define BASE_WORK UINT64_C(600000000)
#define WORK_PER_ROW UINT64_C(1000000)
#define WORK_PER_FIELD UINT64_C(50000000)

typedef struct pass {
    bool by_cases;
    int effort;
} pass;

static const pass PASSES[] = {{false, 0}, {false, 1}, {true, 0}, {false, 2}, {true, 1}, {false, 3}};

typedef struct run {
    rkre_fitter *fitter;
    rkre_frame *frame;
    rkre_fit *fits;
    size_t count;
    rkre_solver *solver;
    uint64_t variables;
    uint64_t earlier_work; /* by solvers that are gone */
    uint64_t work_limit;
    rkre_rows seen;
} run;

static bool is_constant(const rkre_fit *fit)
{
    size_t first = rkre_rows_next(fit->rows, 0);
    RKRE_EACH_ROW (row, fit->rows)
        if (fit->values[row] != fit->values[first])
            return false;
    return true;
}

static bool is_contradictory(const rkre_frame *frame, const rkre_fit *fit)
{
    RKRE_EACH_ROW (row, fit->rows)
        if (rkre_rows_has(fit->rows, frame->twin_of[row]) &&
            fit->values[row] != fit->values[frame->twin_of[row]])
            return true;
    return false;
}

static bool is_same(const rkre_fit *a, const rkre_fit *b)
{
    if (!a->as_signed != !b->as_signed)
        return false;
    RKRE_EACH_ROW (row, a->rows)
        if (!rkre_rows_has(b->rows, row) || a->values[row] != b->values[row])
            return false;
    return rkre_rows_within(b->rows, a->rows);
}

static void start_fit(run *r, rkre_fit *fit)
{
    rkre_answer_free(&fit->answer);
    if (is_constant(fit)) {
        fit->state = RKRE_FIT_CONSTANT;
        rkre_expr_number(&fit->answer.best, fit->values[rkre_rows_next(fit->rows, 0)]);
        return;
    }
    bool of_layers = r->frame->samples->network_count;
    if (!of_layers && is_contradictory(r->frame, fit)) {
        fit->state = RKRE_FIT_CONTRADICTORY;
        return;
    }
    for (rkre_fit *other = r->fits; other < fit && !fit->same_as && !of_layers; other++)
        if (other->state == RKRE_FIT_OPEN && !other->same_as && is_same(fit, other))
            fit->same_as = other;
    fit->evidence = rkre_evidence_bits(r->solver, fit->values, fit->rows, SIZE_MAX);
    if (fit->as_signed)
        fit->evidence = RKRE_MIN(
            fit->evidence, rkre_evidence_bits(r->solver, fit->as_signed, fit->rows, SIZE_MAX));
}

static bool is_open(const rkre_fit *fit)
{
    return fit->state == RKRE_FIT_OPEN && !fit->same_as;
}

static bool out_of_work(const run *r, uint64_t factor)
{
    return r->earlier_work + r->solver->work > r->work_limit * factor;
}

static void search_once(run *r, rkre_fit *fit, pass how)
{
    rkre_rows_copy(r->seen, fit->rows);
    if (!fit->sees_all)
        rkre_rows_intersect(r->seen, r->seen, r->frame->training);
    for (int as_signed = fit->as_signed != NULL; as_signed >= 0; as_signed--) {
        rkre_problem problem = {as_signed ? fit->as_signed : fit->values, r->seen, fit->evidence};
        if ((how.by_cases ? rkre_solve_by_cases : rkre_solve_whole)(r->solver, &problem, how.effort,
                                                                    &fit->answer))
            fit->is_signed = as_signed;
    }
}

/* Scores the answer on the rows held back, once. False if it fails on any row. */
static bool examine(run *r, rkre_fit *fit)
{
    if (fit->sees_all || fit->answer.cost == RKRE_COST_NONE)
        return true;
    bool right = true;
    fit->held_back = fit->held_right = 0;
    RKRE_EACH_ROW (row, fit->rows) {
        bool fits =
            rkre_expr_eval(&fit->answer.best, &r->frame->table, row) == rkre_fit_target(fit)[row];
        right = right && fits;
        fit->held_back += rkre_rows_has(r->frame->held_back, row);
        fit->held_right += rkre_rows_has(r->frame->held_back, row) && fits;
    }
    return right;
}

static void start_over(rkre_fit *fit)
{
    fit->sees_all = true;
    fit->searched = 0;
    rkre_answer_free(&fit->answer);
}

static bool is_convincing(const rkre_fit *fit)
{
    return fit->answer.cost <= SIMPLE_COST && fit->evidence >= CONVINCING_RATIO * fit->answer.cost;
}

static bool could_improve(const rkre_fit *fit, pass how)
{
    bool is_hardest = how.by_cases || how.effort == RKRE_EFFORTS - 1;
    return !is_convincing(fit) && (!is_hardest || fit->answer.cost > SHORT_COST);
}

static bool is_quick(pass how)
{
    return how.effort + how.by_cases <= 1;
}

/* Whether the pass is new for these rows and variables, and can be afforded. Notes it if so. */
static bool admit(const run *r, rkre_fit *fit, pass how)
{
    unsigned bit = 1U << (2 * how.effort + how.by_cases);
    if (fit->searched_over != r->solver->variables)
        fit->searched = 0;
    if (fit->searched & bit || out_of_work(r, is_quick(how) ? QUICK_EXTENSION : 1))
        return false;
    fit->searched_over = r->solver->variables;
    fit->searched |= bit;
    return true;
}

static void run_passes(run *r, rkre_fit *fit, const pass *passes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        /* The first formula to fit is often not the simplest, so the quick passes all run. */
        bool is_wanted =
            is_quick(passes[i]) ? fit->answer.best.count != 1 : could_improve(fit, passes[i]);
        if (is_wanted && admit(r, fit, passes[i]))
            search_once(r, fit, passes[i]);
    }
}

static bool is_line_of(const rkre_table *table, const int64_t *values, const int64_t *other)
{
    size_t anchor = 1;
    while (anchor < table->row_count - 1 && other[anchor] == other[0])
        anchor++;
    uint64_t across = (uint64_t)other[anchor] - (uint64_t)other[0];
    uint64_t up = (uint64_t)values[anchor] - (uint64_t)values[0];
    for (size_t row = 0; row < table->row_count; row++)
        if (((uint64_t)values[row] - (uint64_t)values[0]) * across !=
            ((uint64_t)other[row] - (uint64_t)other[0]) * up)
            return false;
    return true;
}

static bool has_follower(const run *r, const rkre_fit *fit)
{
    for (const rkre_fit *other = r->fits; other < r->fits + r->count; other++)
        if (is_open(other) && is_line_of(&r->frame->table, other->values, fit->values))
            return true;
    return false;
}

/* Every variable widens the search, so one that only renames another stays out. */
static void offer_as_variable(run *r, const rkre_fit *fit)
{
    rkre_table *table = &r->frame->table;
    uint64_t used = rkre_expr_variables(&fit->answer.best);
    if (!fit->name || fit->is_signed || rkre_rows_count(fit->rows) < table->row_count ||
        (table->variable_count >= r->frame->own_count + MAX_REFERENCES && !has_follower(r, fit)))
        return;
    const int64_t *values = fit->predicted ? fit->predicted : fit->values;
    bool only_cases = true;
    for (size_t v = 0; v < table->variable_count; v++) {
        if (r->variables >> v & 1 && is_line_of(table, values, table->variables[v].values))
            return;
        only_cases = only_cases && (!(used >> v & 1) || table->variables[v].case_count);
    }
    int index = only_cases ? -1 : rkre_table_add(table, fit->name, RKRE_VARIABLE_FIELD, values);
    if (index < 0)
        return;
    r->variables |= UINT64_C(1) << index;
    r->fitter->definitions[index] = &fit->answer.best;
}

/* Labels read better than a reference to a field that is a plain expression of them. */
static void spell_out(const run *r, rkre_expr *expr)
{
    rkre_expr plain = {0};
    for (size_t i = 0; i < expr->count; i++) {
        const rkre_expr *definition =
            expr->ops[i] == RKRE_TERM_NAME ? r->fitter->definitions[expr->values[i]] : NULL;
        if (definition && !rkre_expr_count(definition, RKRE_TERM_SELECT) &&
            rkre_expr_cost(definition, &r->frame->table) <= SIMPLE_COST / 2 + 2)
            rkre_expr_append(&plain, definition);
        else
            rkre_expr_push(&plain, expr->ops[i], expr->values[i]);
    }
    if (plain.count <= RKRE_EXPR_TERMS)
        rkre_expr_copy(expr, &plain);
}

static void report_progress(const run *r)
{
    size_t settled = 0, total = 0;
    for (size_t i = 0; i < r->count; i++) {
        total += r->fits[i].state != RKRE_FIT_CONSTANT && !r->fits[i].same_as;
        settled += r->fits[i].state > RKRE_FIT_CONSTANT;
    }
    if (r->fitter->progress)
        r->fitter->progress(r->fitter->context, settled, total);
}

static void settle(run *r, rkre_fit *fit)
{
    rkre_rows_copy(r->seen, fit->rows);
    if (fit->outliers.bits)
        rkre_rows_subtract(r->seen, r->seen, fit->outliers);
    rkre_problem whole = {rkre_fit_target(fit), r->seen, fit->evidence};
    rkre_find_rivals(r->solver, &whole, &fit->answer);
    spell_out(r, &fit->answer.best);
    for (size_t i = 0; i < fit->answer.rival_count; i++)
        spell_out(r, &fit->answer.rivals[i]);
    fit->state = RKRE_FIT_SOLVED;
    offer_as_variable(r, fit);
    report_progress(r);
}

static bool fit_by_lookup(run *r, rkre_fit *fit)
{
    rkre_rows_intersect(r->seen, fit->rows, r->frame->training);
    rkre_problem problem = {fit->values, r->seen, fit->evidence};
    if (rkre_solve_by_lookup(r->solver, &problem, &fit->answer) && examine(r, fit))
        return true;
    rkre_answer_free(&fit->answer);
    return false;
}

static void fit_plainly(run *r, rkre_fit *fit, size_t pass_count)
{
    run_passes(r, fit, PASSES, pass_count);
    if (!examine(r, fit)) {
        start_over(fit);
        run_passes(r, fit, PASSES, pass_count);
    }
}

/* Quick searches come first, so that no field uses up the work that another needs. With few
 * variables, the hardest are cheap enough to come before any references. */
static void fit_without_references(run *r)
{
    bool few = __builtin_popcountll(r->frame->useful) <= FEW_VARIABLES;
    for (rkre_fit *fit = r->fits; fit < r->fits + r->count; fit++) {
        if (!is_open(fit))
            continue;
        bool is_lookup = fit_by_lookup(r, fit);
        if (!is_lookup)
            fit_plainly(r, fit, QUICK_PASSES);
        if (is_lookup || is_convincing(fit) || (!few && fit->answer.cost <= SIMPLE_COST))
            settle(r, fit);
    }
    for (rkre_fit *fit = r->fits; fit < r->fits + r->count && few; fit++) {
        if (!is_open(fit))
            continue;
        fit_plainly(r, fit, RKRE_COUNT(PASSES));
        if (fit->answer.cost == RKRE_COST_NONE) {
            /* A rare case may have too few rows in training to show its formula. */
            start_over(fit);
            run_passes(r, fit, &(pass){true, 1}, 1);
        }
        if (fit->answer.cost <= 2 * SIMPLE_COST)
            settle(r, fit);
    }
}

static int renew_solver(run *r, rkre_error *err)
{
    if (r->solver->variables == r->variables)
        return 0;
    r->earlier_work += r->solver->work;
    rkre_solver_free(r->solver);
    r->solver = r->fitter->solver = rkre_solver_create(&r->frame->table, r->variables);
    return r->solver ? 0 : rkre_fail_memory(err);
}

/* Whether it is a line in a field that has just been settled, which the next search will find. */
static bool follows_newcomer(const run *r, const rkre_fit *fit)
{
    const rkre_table *table = &r->frame->table;
    for (size_t v = 0; v < table->variable_count; v++)
        if ((r->variables & ~r->solver->variables) >> v & 1 &&
            is_line_of(table, fit->values, table->variables[v].values))
            return true;
    return false;
}

typedef struct level {
    pass passes[2];
    int least_evidence;
    int enough; /* a dearer formula waits for the next level, which may do better */
} level;

static rkre_fit *cheapest_open(const run *r)
{
    rkre_fit *cheapest = NULL;
    for (rkre_fit *fit = r->fits; fit < r->fits + r->count; fit++)
        if (is_open(fit) && (!cheapest || fit->answer.cost < cheapest->answer.cost) &&
            !follows_newcomer(r, fit))
            cheapest = fit;
    return cheapest;
}

/* Settles the cheapest formulas, if there are any. The rest may get shorter by using them. */
static bool fit_level(run *r, const level *l)
{
    for (rkre_fit *fit = r->fits; fit < r->fits + r->count; fit++)
        if (is_open(fit) && fit->evidence >= l->least_evidence)
            run_passes(r, fit, l->passes, RKRE_COUNT(l->passes));
    rkre_fit *fit = cheapest_open(r);
    if (!fit || fit->answer.cost > l->enough)
        return false;
    for (int limit = fit->answer.cost + SETTLE_MARGIN; fit && fit->answer.cost <= limit;
         fit = cheapest_open(r)) {
        if (examine(r, fit))
            settle(r, fit);
        else
            start_over(fit);
    }
    return true;
}

static bool any_open(const run *r)
{
    for (size_t i = 0; i < r->count; i++)
        if (is_open(&r->fits[i]))
            return true;
    return false;
}

static int fit_with_references(run *r, rkre_error *err)
{
    static const level levels[] = {
        {{{false, 1}, {true, 0}}, 0, 2 * SIMPLE_COST},
        {{{false, 2}, {true, 1}}, SOME_EVIDENCE, RKRE_COST_NONE - 1},
        {{{false, 3}, {true, 2}}, HARD_EVIDENCE, RKRE_COST_NONE - 1},
    };
    for (size_t at = 0; at < RKRE_COUNT(levels) && any_open(r);) {
        if (renew_solver(r, err) < 0)
            return -1;
        at = fit_level(r, &levels[at]) ? 0 : at + 1;
    }
    return 0;
}

static int note_outliers(run *r, rkre_fit *fit, rkre_error *err)
{
    const rkre_table *table = &r->frame->table;
    fit->outliers = rkre_rows_create(table->row_count);
    fit->predicted = calloc(table->row_count, sizeof *fit->predicted);
    if (!fit->outliers.bits || !fit->predicted)
        return rkre_fail_memory(err);
    examine(r, fit);
    RKRE_EACH_ROW (row, fit->rows) {
        fit->predicted[row] = rkre_expr_eval(&fit->answer.best, table, row);
        if (fit->predicted[row] != rkre_fit_target(fit)[row])
            rkre_rows_add(fit->outliers, row);
    }
    return 0;
}

static void search_with_outliers(run *r, rkre_fit *fit, int effort)
{
    rkre_rows_intersect(r->seen, fit->rows, r->frame->training);
    for (int as_signed = 0; as_signed <= (fit->as_signed != NULL); as_signed++) {
        rkre_problem problem = {as_signed ? fit->as_signed : fit->values, r->seen, fit->evidence};
        if (rkre_solve_with_outliers(r->solver, &problem, fit->name, effort, &fit->answer))
            fit->is_signed = as_signed;
    }
}

/* Few of all rows, and few of those that a constant would miss: most fields are rarely set. */
static bool has_few_outliers(const run *r, const rkre_fit *fit)
{
    const rkre_expr *best = &fit->answer.best;
    if (!best->count)
        return false;
    const int64_t *target = rkre_fit_target(fit);
    size_t searched = 0, misses = 0, unusual = 0, votes = 0;
    int64_t usual = 0; /* the value of most rows, if there is one */
    rkre_rows_intersect(r->seen, fit->rows, r->frame->training);
    RKRE_EACH_ROW (row, r->seen) {
        usual = votes ? usual : target[row];
        votes = target[row] == usual ? votes + 1 : votes - 1;
    }
    RKRE_EACH_ROW (row, r->seen) {
        searched++;
        misses += rkre_expr_eval(best, &r->frame->table, row) != target[row];
        unusual += target[row] != usual;
    }
    if (best->count == 1 && best->ops[0] == RKRE_TERM_NUMBER)
        return misses * 100 <= searched;
    return misses <= RKRE_MAX(searched * OUTLIER_PERCENT / 100, (size_t)ONE_LAYER) &&
           misses * 8 <= unusual && rkre_is_believable(r->solver, best, fit->evidence);
}

/* Each round searches harder, with the fields that earlier ones settled as variables. */
static int fit_layers(run *r, rkre_error *err)
{
    static const struct {
        int effort, enough;
    } rounds[] = {{0, SHORT_COST}, {1, SIMPLE_COST}, {1, SIMPLE_COST}, {2, RKRE_COST_NONE}};
    for (size_t i = 0; i < RKRE_COUNT(rounds); i++) {
        if (renew_solver(r, err) < 0)
            return -1;
        for (rkre_fit *fit = r->fits; fit < r->fits + r->count; fit++) {
            if (!is_open(fit))
                continue;
            /* Where nothing has come near, as with scales, harder searches find nothing either. */
            size_t searched = rkre_rows_count_shared(fit->rows, r->frame->training);
            bool is_near = i < 2 || (size_t)fit->answer.cost < searched * RKRE_COST_OUTLIER / 4;
            if (is_near && admit(r, fit, (pass){false, rounds[i].effort}))
                search_with_outliers(r, fit, rounds[i].effort);
            if (fit->answer.cost > rounds[i].enough || !has_few_outliers(r, fit))
                continue;
            if (note_outliers(r, fit, err) < 0)
                return -1;
            settle(r, fit);
        }
    }
    return 0;
}

static void finish(run *r, rkre_fit *fit)
{
    const rkre_fit *same = fit->same_as;
    if (same) {
        fit->state = same->state;
        fit->answer = same->answer;
        fit->is_signed = same->is_signed;
        fit->held_back = same->held_back;
        fit->held_right = same->held_right;
    }
    if (fit->state == RKRE_FIT_OPEN)
        fit->state = out_of_work(r, 1) ? RKRE_FIT_ABANDONED : RKRE_FIT_NONE;
}

int rkre_fit_all(rkre_fitter *fitter, rkre_fit *fits, size_t count, rkre_error *err)
{
    rkre_frame *frame = fitter->frame;
    run r = {fitter, frame, fits, count, fitter->solver, .variables = frame->useful};
    r.seen = rkre_rows_create(frame->table.row_count);
    if (!r.seen.bits)
        return rkre_fail_memory(err);
    r.work_limit = r.solver->work + BASE_WORK +
                   WORK_PER_ROW * RKRE_MIN(frame->table.row_count, (size_t)PAID_ROWS);
    for (size_t i = 0; i < count; i++) {
        start_fit(&r, &fits[i]);
        r.work_limit += is_open(&fits[i]) ? WORK_PER_FIELD : 0;
    }
    report_progress(&r);
    bool of_layers = frame->samples->network_count;
    if (!of_layers)
        fit_without_references(&r);
    int status = of_layers ? fit_layers(&r, err) : fit_with_references(&r, err);
    for (size_t i = 0; i < count && status == 0; i++)
        finish(&r, &fits[i]);
    free(r.seen.bits);
    return status;
}
