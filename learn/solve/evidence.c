/* The guard against noise. If a formula is b bits shorter than the best plain listing of a column,
 * the chance that noise would have let any formula do as well is about 2 to the -b. */
#include <math.h>
#include <string.h>

#include "core/util.h"
#include "learn/solve/solver.h"

enum {
    MAX_ROWS = RKRE_SOLVER_SLOTS / 16,
    MAX_MARGIN = 10,
};

/* Counts keys in a hash table whose slots come in pairs: the key, then its count. */
static uint64_t count_key(uint64_t *slots, size_t pairs, uint64_t key)
{
    key |= 1;
    size_t at = (size_t)(key >> 8) % pairs;
    while (slots[2 * at] && slots[2 * at] != key)
        at = (at + 1) % pairs;
    slots[2 * at] = key;
    return slots[2 * at + 1]++;
}

typedef struct spread {
    int64_t min, max;
    uint64_t step;
    size_t count;
} spread;

static spread find_spread(const int64_t *target, rkre_rows rows, size_t limit)
{
    spread s = {INT64_MAX, INT64_MIN, 0, 0};
    RKRE_EACH_ROW (row, rows) {
        if (s.count)
            s.step = rkre_gcd(rkre_distance(target[row], s.min), s.step);
        s.min = RKRE_MIN(s.min, target[row]);
        s.max = RKRE_MAX(s.max, target[row]);
        if (++s.count == limit)
            break;
    }
    return s;
}

/* Lengths of the listing under four codes: values spread evenly or by magnitude, each with and
 * without short codes for values met before. */
typedef struct listing {
    double even, by_magnitude, even_new, by_magnitude_new, repeats;
    double count, distinct;
} listing;

static void list_value(listing *l, double place, double places, double times_before)
{
    double even = log2(places), by_magnitude = log2(place + 1) + log2(log(places) + 1);
    l->even += even;
    l->by_magnitude += by_magnitude;
    if (times_before > 0) {
        l->repeats += log2(l->count / (times_before - 0.5));
    } else {
        l->repeats += l->count > 0 ? log2(2 * l->count / l->distinct) : 0;
        l->even_new += even;
        l->by_magnitude_new += by_magnitude;
        l->distinct++;
    }
    l->count++;
}

int rkre_evidence_bits(rkre_solver *solver, const int64_t *target, rkre_rows rows, size_t limit)
{
    spread s = find_spread(target, rows, RKRE_MIN(limit, (size_t)MAX_ROWS));
    if (!s.step)
        return 0;
    size_t pairs = 4 * s.count, seen = 0;
    memset(solver->slots, 0, 2 * pairs * sizeof *solver->slots);
    uint64_t steps = rkre_distance(s.max, s.min) / s.step;
    listing l = {0};
    RKRE_EACH_ROW (row, rows) {
        if (seen++ == s.count)
            break;
        uint64_t key = rkre_mix(1, (uint64_t)target[row]);
        if (count_key(solver->slots, pairs, rkre_mix(key, solver->table->groups[row] + 1)))
            continue;
        uint64_t place = rkre_distance(target[row], s.min) / s.step;
        list_value(&l, (double)place, (double)steps + 1,
                   (double)count_key(solver->slots, pairs, key));
    }
    double values =
        fmin(fmin(l.even, l.by_magnitude), l.repeats + fmin(l.even_new, l.by_magnitude_new));
    /* The listing must name its lattice. With few rows, that is most of what it says. */
    double lattice =
        fmin(log2((double)rkre_distance(s.min, 0) + 1), 8) + fmin(log2((double)s.step), 8);
    return (int)(values + (l.count > 2 ? lattice : 0));
}

/* Costs charge extra for operators, to favour short formulas; a fair code would not. */
static int description_bits(const rkre_solver *solver, const rkre_expr *expr)
{
    int choice = 0;
    while (1 << choice < __builtin_popcountll(solver->variables))
        choice++;
    int bits = rkre_expr_cost(expr, solver->table);
    for (size_t i = 0; i < expr->count; i++) {
        if (expr->ops[i] == RKRE_TERM_NAME)
            bits += choice + 1 - solver->table->variables[expr->values[i]].cost;
        else
            bits -= expr->ops[i] == RKRE_TERM_NUMBER ? 1 : 2;
    }
    return bits;
}

bool rkre_is_believable(const rkre_solver *solver, const rkre_expr *expr, int evidence)
{
    int bits = description_bits(solver, expr);
    return bits + RKRE_MIN(1 + bits / 2, (int)MAX_MARGIN) <= evidence;
}
