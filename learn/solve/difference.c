/* Boundaries that run along a curve, as in align(x, 4) - 1000 / y <= 3. All pairs of small entries
 * are tried, on a few rows that lie close to the boundary: those that defeated earlier pairs. */
#include <stdlib.h>

#include "core/util.h"
#include "learn/solve/solver.h"

enum {
    MAX_TERMS = 8192,
    MAX_TERM_COST = 18,
    WITNESSES = 6,    /* rows of each side */
    BUDGET = 4000000, /* rows evaluated in full checks */
};

#define MAX_MAGNITUDE (INT64_C(1) << 29)

typedef struct term {
    int32_t values[2][WITNESSES];
    uint32_t entry, variable;
} term;

typedef struct duel {
    rkre_solver *solver;
    rkre_rows sides[2];
    term *terms;
    size_t count;
    size_t next[2]; /* the witness to replace */
    long budget;
} duel;

/* The variable of an entry that is one, or has one and a number; else -1. */
static int lone_variable(const rkre_entry *entries, size_t index)
{
    const rkre_entry *entry = &entries[index];
    if (entry->operators == 0)
        return entry->op == RKRE_TERM_NAME ? (int)entry->a : -1;
    bool only_shifts = entry->op == RKRE_TERM_ADD || entry->op == RKRE_TERM_SUBTRACT;
    bool is_jagged = entry->op == RKRE_TERM_MODULO || entry->op == RKRE_TERM_AND;
    const rkre_entry *a = &entries[entry->a], *b = &entries[entry->b];
    if (entry->operators > 1 || only_shifts || is_jagged || a->op == b->op)
        return -1;
    return (int)(a->op == RKRE_TERM_NAME ? a->a : b->a);
}

static void gather_terms(duel *d)
{
    rkre_bank *bank = d->solver->bank;
    size_t count = rkre_bank_reach(bank, RKRE_BANK_MAX_ENTRIES, MAX_TERM_COST);
    for (size_t i = 0; i < count && d->count < MAX_TERMS; i++) {
        int variable = lone_variable(rkre_bank_entries(bank), i);
        if (variable >= 0 && !d->solver->table->variables[variable].case_count)
            d->terms[d->count++] = (term){.entry = (uint32_t)i, .variable = (uint32_t)variable};
    }
}

static int32_t clamped(const duel *d, const term *t, size_t row)
{
    int64_t value = rkre_bank_value(d->solver->bank, t->entry, row);
    return (int32_t)RKRE_MAX(-MAX_MAGNITUDE, RKRE_MIN(value, MAX_MAGNITUDE));
}

static void add_witness(duel *d, size_t side, size_t row)
{
    size_t slot = d->next[side]++ % WITNESSES;
    for (term *t = d->terms; t < d->terms + d->count; t++)
        t->values[side][slot] = clamped(d, t, row);
    d->budget -= (long)d->count / 8;
}

static inline bool parts_witnesses(const term *a, const term *b)
{
    int32_t low[2] = {INT32_MAX, INT32_MAX}, high[2] = {INT32_MIN, INT32_MIN};
    for (size_t i = 0; i < WITNESSES; i++) {
        for (size_t side = 0; side < 2; side++) {
            int32_t difference = a->values[side][i] - b->values[side][i];
            low[side] = RKRE_MIN(low[side], difference);
            high[side] = RKRE_MAX(high[side], difference);
        }
        if (low[0] <= high[1] && low[1] <= high[0])
            return false;
    }
    return true;
}

/* Walks both sides in step. On failure, the two rows that cross become witnesses. */
static bool parts_all(duel *d, const term *a, const term *b)
{
    int64_t first[2] = {a->values[0][0] - b->values[0][0], a->values[1][0] - b->values[1][0]};
    int64_t sign = first[0] > first[1] ? 1 : -1, nearest[2] = {INT64_MAX, INT64_MAX};
    size_t rows[2] = {rkre_rows_next(d->sides[0], 0), rkre_rows_next(d->sides[1], 0)};
    size_t nearest_rows[2] = {rows[0], rows[1]};
    while (rows[0] != RKRE_NO_ROW || rows[1] != RKRE_NO_ROW) {
        for (size_t side = 0; side < 2; side++) {
            if (rows[side] == RKRE_NO_ROW)
                continue;
            int64_t margin = (side ? -sign : sign) *
                             ((int64_t)clamped(d, a, rows[side]) - clamped(d, b, rows[side]));
            if (margin < nearest[side]) {
                nearest[side] = margin;
                nearest_rows[side] = rows[side];
            }
            rows[side] = rkre_rows_next(d->sides[side], rows[side] + 1);
        }
        d->budget--;
        if (nearest[0] <= -nearest[1]) {
            add_witness(d, 0, nearest_rows[0]);
            add_witness(d, 1, nearest_rows[1]);
            return false;
        }
    }
    return true;
}

static bool find_pair(duel *d, rkre_expr *difference)
{
    for (const term *b = d->terms; b < d->terms + d->count && d->budget > 0; b++) {
        d->solver->work += (size_t)(b - d->terms);
        for (const term *a = d->terms; a < b; a++) {
            if (a->variable == b->variable || !parts_witnesses(a, b) || !parts_all(d, a, b))
                continue;
            rkre_expr other;
            rkre_bank_expr(d->solver->bank, a->entry, difference);
            rkre_bank_expr(d->solver->bank, b->entry, &other);
            rkre_expr_with(difference, RKRE_TERM_SUBTRACT, &other);
            return true;
        }
    }
    return false;
}

bool rkre_find_difference(rkre_solver *solver, rkre_rows yes, rkre_rows no, rkre_expr *difference)
{
    _Static_assert(MAX_TERMS * sizeof(term) <= RKRE_SOLVER_SLOTS * sizeof(uint64_t), "terms fit");
    duel d = {solver, {yes, no}, (term *)(void *)solver->slots, .budget = BUDGET};
    gather_terms(&d);
    for (size_t side = 0; side < 2; side++)
        for (size_t i = 0; i < WITNESSES; i++)
            add_witness(&d, side, rkre_rows_next(d.sides[side], 0));
    return find_pair(&d, difference);
}
