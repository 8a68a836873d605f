/* A place is taken to be a part that depends on the row plus one that depends on the column. The
 * solver finds each from the edges of the matrices, and all the other elements are the test. */
#include "learn/layout.h"

#include <stdlib.h>

#include "core/util.h"
#include "learn/solve/solver.h"

enum {
    ROW,
    COLUMN,
    K,
    N,
    VARIABLES,
    SAMPLES = 4096,
};

typedef struct edges {
    rkre_table table;
    int64_t variables[VARIABLES][SAMPLES], places[SAMPLES];
    uint64_t groups[SAMPLES];
} edges;

/* Elements of the first column if `along` is ROW, and else of the first row. */
static void sample_edges(const rkre_learned_layout *layout, size_t along, edges *e)
{
    static const char *const names[] = {"row", "col", "k", "n"};
    uint64_t random = 1;
    for (size_t i = 0; i < SAMPLES; i++) {
        const rkre_packing *p = &layout->packings[rkre_random(&random) % layout->packing_count];
        size_t at = rkre_random(&random) % (along == ROW ? p->k : p->n);
        e->variables[along][i] = (int64_t)at;
        e->variables[!along][i] = 0;
        e->variables[K][i] = p->k;
        e->variables[N][i] = p->n;
        e->places[i] = along == ROW ? p->place[at * p->n] : (int64_t)p->place[at] - p->place[0];
        e->groups[i] = 0;
    }
    e->table = (rkre_table){.row_count = SAMPLES, .groups = e->groups};
    for (size_t v = 0; v < VARIABLES; v++)
        rkre_table_add(&e->table, names[v], RKRE_VARIABLE_LABEL, e->variables[v]);
}

static int solve_edge(const rkre_learned_layout *layout, size_t along, edges *e,
                      rkre_answer *answer)
{
    sample_edges(layout, along, e);
    uint64_t varying = 0;
    for (size_t v = 0; v < VARIABLES; v++)
        varying |= (uint64_t)(e->table.variables[v].step != 0) << v;
    rkre_solver *solver = rkre_solver_create(&e->table, varying);
    rkre_problem problem = {e->places, .rows = rkre_rows_create(SAMPLES)};
    int status = solver && problem.rows.bits ? 0 : -1;
    rkre_answer_free(answer);
    if (status == 0) {
        for (size_t i = 0; i < SAMPLES; i++)
            rkre_rows_add(problem.rows, i);
        problem.evidence = rkre_evidence_bits(solver, e->places, problem.rows, SAMPLES);
        if (!rkre_solve_whole(solver, &problem, RKRE_EFFORTS - 2, answer))
            rkre_solve_whole(solver, &problem, RKRE_EFFORTS - 1, answer);
    }
    rkre_solver_free(solver);
    free(problem.rows.bits);
    return status;
}

static bool places_all(const rkre_learned_layout *layout, const rkre_expr *expr)
{
    for (const rkre_packing *p = layout->packings; p < layout->packings + layout->packing_count;
         p++)
        for (size_t i = 0; i < (size_t)p->k * p->n; i++) {
            int64_t point[VARIABLES] = {(int64_t)(i / p->n), (int64_t)(i % p->n), p->k, p->n};
            if (rkre_expr_at(expr, point) != p->place[i])
                return false;
        }
    return true;
}

static int solve_layout(rkre_learned_layout *layout, edges *e)
{
    rkre_answer parts[2];
    if (solve_edge(layout, ROW, e, &parts[ROW]) < 0 ||
        solve_edge(layout, COLUMN, e, &parts[COLUMN]) < 0)
        return -1;
    if (parts[ROW].cost == RKRE_COST_NONE || parts[COLUMN].cost == RKRE_COST_NONE)
        return 0;
    rkre_expr *sum = &parts[COLUMN].best;
    rkre_expr_with(sum, RKRE_TERM_ADD, &parts[ROW].best);
    if (sum->count > RKRE_EXPR_TERMS || !places_all(layout, sum))
        return 0;
    rkre_text text = {0};
    rkre_expr_print(sum, &e->table, &text);
    layout->formula = text.bytes;
    return text.failed ? -1 : 0;
}

int rkre_layouts_solve(rkre_layouts *layouts, rkre_error *err)
{
    if (!layouts->elements)
        return rkre_fail(err, "no capture has a packed B with marked elements; record some with "
                              "rkre sweep --fill index --layout normal");
    edges *e = calloc(1, sizeof *e);
    int status = e ? 0 : -1;
    for (size_t i = 0; i < RKRE_COUNT(layouts->of_type) && status == 0; i++)
        if (layouts->of_type[i].packing_count)
            status = solve_layout(&layouts->of_type[i], e);
    free(e);
    return status < 0 ? rkre_fail_memory(err) : 0;
}
