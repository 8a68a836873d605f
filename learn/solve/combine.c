/* Matching the target with two entries of the bank, without trying every pair. */
#include <math.h>
#include <string.h>

#include "core/util.h"
#include "learn/solve/search.h"

enum {
    LEAST_PARTNER_COST = 8, /* an operator and a variable */
    MAX_DENOMINATOR = 256,
    MAX_ALIKE = 3, /* entries kept that the probes cannot tell apart, as x / 8 and ceil_div(x, 8) */
    PAIRS_PER_ENTRY = 24, /* how many pairs rkre_match_operators may try */
};

/* Two random linear forms over the probes that give 0 for constants and for the target. If
 * a * A + b * B + c is the target, they give A and B values in the same ratio; so hashing that
 * ratio finds every such pair in one pass. The arithmetic wraps, and is exact. */
typedef struct projection {
    uint64_t weights[2][RKRE_PROBES];
} projection;

static void make_projection(const rkre_goal *goal, projection *out)
{
    uint64_t random = 1, unit = 0;
    for (size_t p = 0; p < RKRE_PROBES; p++)
        unit = rkre_gcd(rkre_distance(goal->probes[p], goal->probes[1]), unit);
    unit = RKRE_MAX(unit, 1);
    uint64_t top = rkre_distance(goal->probes[0], goal->probes[1]) / unit;
    memset(out, 0, sizeof *out);
    for (size_t form = 0; form < 2; form++)
        for (size_t p = 2; p < RKRE_PROBES; p++) {
            uint64_t step = rkre_distance(goal->probes[p], goal->probes[1]) / unit;
            uint64_t factor = rkre_random(&random);
            out->weights[form][p] = factor * top;
            out->weights[form][0] -= factor * step;
            out->weights[form][1] += factor * (step - top);
        }
}

/* Of an odd number, modulo 2^32, by Newton's method. */
static inline uint32_t reciprocal(uint32_t odd)
{
    uint32_t result = 3 * odd ^ 2;
    for (int i = 0; i < 3; i++)
        result *= 2 - odd * result;
    return result;
}

/* False for an entry that is constant, or itself a line through the target. */
static inline bool direction(const rkre_goal *goal, const projection *forms, size_t entry,
                             uint32_t *key)
{
    uint64_t x = 0, y = 0;
    for (size_t p = 0; p < RKRE_PROBES; p++) {
        x += forms->weights[0][p] * (uint64_t)goal->columns[p][entry];
        y += forms->weights[1][p] * (uint64_t)goal->columns[p][entry];
    }
    if (!(x | y))
        return false;
    int zeros = __builtin_ctzll(x | y);
    uint32_t a = (uint32_t)(x >> zeros), b = (uint32_t)(y >> zeros);
    *key = b & 1 ? a * reciprocal(b) : ~(b * reciprocal(a));
    return true;
}

/* Solves target = a * A + b * B + c on the probes that pin a and b down best. */
static bool solve_weights(const rkre_goal *goal, size_t first, size_t second, double *a, double *b)
{
    double x[RKRE_PROBES], y[RKRE_PROBES], t[RKRE_PROBES], best = 0;
    for (size_t p = 0; p < RKRE_PROBES; p++) {
        x[p] = (double)goal->columns[p][first] - (double)goal->columns[1][first];
        y[p] = (double)goal->columns[p][second] - (double)goal->columns[1][second];
        t[p] = (double)(goal->probes[p] - goal->probes[1]);
    }
    for (size_t p = 2; p < RKRE_PROBES; p++) {
        double determinant = x[0] * y[p] - x[p] * y[0];
        if (fabs(determinant) <= best)
            continue;
        best = fabs(determinant);
        *a = (t[0] * y[p] - t[p] * y[0]) / determinant;
        *b = (x[0] * t[p] - x[p] * t[0]) / determinant;
    }
    return best > 0;
}

static bool is_whole(double value)
{
    return fabs(value) > 0.5 && fabs(value) < 1e10 && fabs(value - round(value)) < 1e-4;
}

typedef struct sum {
    size_t entries[2];
    int64_t weights[2], offset, denominator;
} sum;

/* With `common` taken out of both weights. */
static void offer_sum(rkre_search *search, const rkre_goal *goal, const sum *s, int64_t common)
{
    size_t lead = s->weights[1] / common > 0;
    int64_t trailing = s->weights[!lead] / common;
    rkre_expr expr, other;
    rkre_bank_expr(search->solver->bank, s->entries[lead], &expr);
    rkre_expr_scale(&expr, s->weights[lead] / common, 0);
    rkre_bank_expr(search->solver->bank, s->entries[!lead], &other);
    rkre_expr_scale(&other, trailing < 0 ? -trailing : trailing, 0);
    rkre_expr_with(&expr, trailing < 0 ? RKRE_TERM_SUBTRACT : RKRE_TERM_ADD, &other);
    rkre_expr_scale(&expr, common, s->offset);
    if (s->denominator > 1)
        rkre_expr_with_number(&expr, RKRE_TERM_DIVIDE, s->denominator);
    rkre_search_offer(search, goal, &expr);
}

static void try_sum(rkre_search *search, const rkre_goal *goal, size_t first, size_t second,
                    double a, double b)
{
    int cost = search->entries[first].cost + search->entries[second].cost;
    if (!rkre_search_affords(search, goal, cost + rkre_cost_operator(RKRE_TERM_ADD)))
        return;
    sum s = {{first, second}, .denominator = 1};
    while (!is_whole(a * (double)s.denominator) || !is_whole(b * (double)s.denominator))
        if ((s.denominator *= 2) > MAX_DENOMINATOR)
            return;
    s.weights[0] = llround(a * (double)s.denominator);
    s.weights[1] = llround(b * (double)s.denominator);
    s.offset = goal->probes[1] * s.denominator;
    for (size_t i = 0; i < 2; i++)
        s.offset = rkre_operator_apply(
            RKRE_TERM_SUBTRACT, s.offset,
            rkre_operator_apply(RKRE_TERM_MULTIPLY, s.weights[i], goal->columns[1][s.entries[i]]));
    if (s.offset == RKRE_UNDEFINED)
        return;
    int64_t sign = a < 0 && b < 0 ? -1 : 1;
    uint64_t common = rkre_gcd(rkre_distance(s.weights[0], 0), rkre_distance(s.weights[1], 0));
    offer_sum(search, goal, &s, sign);
    if (common > 1)
        offer_sum(search, goal, &s, sign * (int64_t)common);
}

/* a * A + b * B + c. */
void rkre_match_sums(rkre_search *search, rkre_goal *goal)
{
    if (goal->count < 5)
        return;
    size_t count = rkre_search_prepare(search, goal, LEAST_PARTNER_COST);
    size_t size = 64, stored = 0;
    while (size < 2 * count && size < RKRE_SOLVER_SLOTS)
        size *= 2;
    uint64_t *slots = memset(search->solver->slots, 0, size * sizeof *slots);
    projection forms;
    make_projection(goal, &forms);
    for (size_t i = 0; i < count; i++) {
        uint32_t key;
        if (search->entries[i].redundant || !direction(goal, &forms, i, &key))
            continue;
        size_t at = (size_t)(rkre_mix(0, key) >> 20) & (size - 1);
        size_t alike = 0;
        for (; slots[at]; at = (at + 1) & (size - 1)) {
            size_t earlier = (size_t)(slots[at] >> 32) - 1;
            double a = 0, b = 0;
            alike += (uint32_t)slots[at] == key;
            if ((uint32_t)slots[at] == key && solve_weights(goal, earlier, i, &a, &b))
                try_sum(search, goal, earlier, i, a, b);
        }
        if (alike < MAX_ALIKE && stored < size / 2) {
            slots[at] = (uint64_t)(i + 1) << 32 | key;
            stored++;
        }
    }
}

typedef struct interval {
    int64_t low, high;
} interval;

static const interval ANY = {INT64_MIN + 1, INT64_MAX}, NONE = {1, 0};

static interval around(int64_t start, int64_t before, int64_t after)
{
    if (start == RKRE_UNDEFINED || rkre_distance(start, 0) > UINT64_C(1) << 60)
        return NONE;
    return (interval){start - before, start + after};
}

/* Where X must lie for X OP known to give `value`. It may be too wide, never too narrow. */
static interval left_operand(rkre_operator op, int64_t known, int64_t value)
{
    if (op == RKRE_TERM_AND)
        return (known & value) == value ? ANY : NONE;
    if (op == RKRE_TERM_SHIFT_LEFT || op == RKRE_TERM_SHIFT_RIGHT) {
        if (known < 0 || known > 40)
            return NONE;
        known = INT64_C(1) << known;
    }
    if (known <= 0)
        return known < 0 ? ANY : NONE;
    int64_t product = rkre_operator_apply(RKRE_TERM_MULTIPLY, value, known);
    switch (op) {
    case RKRE_TERM_SHIFT_LEFT:
        return value % known ? NONE : around(value / known, 0, 0);
    case RKRE_TERM_CEIL_DIV:
        return around(product, known - 1, 0);
    case RKRE_TERM_ALIGN:
        return value % known ? NONE : around(value, known - 1, 0);
    case RKRE_TERM_MODULO:
        return value >= 0 && value < known ? ANY : NONE;
    default:
        return around(product, 0, known - 1);
    }
}

/* The same for known OP X, taking X to be positive. */
static interval right_operand(rkre_operator op, int64_t known, int64_t value)
{
    if (op == RKRE_TERM_AND)
        return NONE;
    if (op == RKRE_TERM_SHIFT_LEFT)
        return (known ? value % known == 0 : value == 0) ? (interval){0, 40} : NONE;
    if (known < 0 || value < 0)
        return known < 0 && (value <= 0 || op >= RKRE_TERM_MODULO) ? ANY : NONE;
    if (op == RKRE_TERM_ALIGN)
        return value < known ? NONE : (interval){value - known + 1, value ? value : INT64_MAX};
    if (value > known)
        return NONE;
    switch (op) {
    case RKRE_TERM_SHIFT_RIGHT:
        return (interval){0, value ? 62 : INT64_MAX};
    case RKRE_TERM_CEIL_DIV:
        return (interval){value ? known / value : 1, value > 1 ? known / (value - 1) : INT64_MAX};
    case RKRE_TERM_MODULO:
        return (interval){value + 1, value < known ? known - value : INT64_MAX};
    default:
        return (interval){known / (value + 1) + 1, value ? known / value : INT64_MAX};
    }
}

typedef struct pairing {
    rkre_operator op;
    size_t known;
    bool known_on_left;
} pairing;

static void try_pair(rkre_search *search, const rkre_goal *goal, const pairing *pair, size_t other)
{
    size_t left = pair->known_on_left ? pair->known : other;
    size_t right = pair->known_on_left ? other : pair->known;
    for (size_t p = 0; p < RKRE_PROBES; p++)
        if (rkre_operator_apply(pair->op, goal->columns[p][left], goal->columns[p][right]) !=
            goal->probes[p])
            return;
    int cost = search->entries[left].cost + search->entries[right].cost;
    if (!rkre_search_affords(search, goal, cost + rkre_cost_operator(pair->op)))
        return;
    rkre_expr expr, operand;
    rkre_bank_expr(search->solver->bank, left, &expr);
    rkre_bank_expr(search->solver->bank, right, &operand);
    rkre_expr_with(&expr, pair->op, &operand);
    rkre_search_offer(search, goal, &expr);
}

/* Tries entries up to `end` as the other operand, and returns the work done. */
static size_t scan_partners(rkre_search *search, const rkre_goal *goal, const pairing *pair,
                            size_t end)
{
    interval wanted = NONE;
    for (size_t p = RKRE_PROBES; p-- > 0;) {
        int64_t known = goal->columns[p][pair->known];
        if (rkre_distance(known, 0) > UINT64_C(1) << 48)
            return 1;
        wanted = pair->known_on_left ? right_operand(pair->op, known, goal->probes[p])
                                     : left_operand(pair->op, known, goal->probes[p]);
        if (wanted.low > wanted.high)
            return 1;
    }
    const int64_t *column = goal->columns[0];
    uint64_t width = (uint64_t)wanted.high - (uint64_t)wanted.low;
    size_t tried = 0;
    for (size_t other = pair->known; other < end; other++)
        if ((uint64_t)column[other] - (uint64_t)wanted.low <= width) {
            try_pair(search, goal, pair, other);
            tried++;
        }
    return (end - pair->known) / 8 + tried;
}

/* The operators that no other matcher undoes, between two entries. Pairs are tried up to the total
 * cost that the work allows. */
void rkre_match_operators(rkre_search *search, rkre_goal *goal)
{
    static const rkre_operator ops[] = {
        RKRE_TERM_DIVIDE,     RKRE_TERM_CEIL_DIV,    RKRE_TERM_ALIGN, RKRE_TERM_MODULO,
        RKRE_TERM_SHIFT_LEFT, RKRE_TERM_SHIFT_RIGHT, RKRE_TERM_AND,
    };
    size_t count = rkre_search_prepare(search, goal, LEAST_PARTNER_COST);
    size_t budget = PAIRS_PER_ENTRY * goal->entries / (search->effort ? 1 : 8), work = 0;
    for (size_t known = 0, rank = 0; known < count && work < budget; known++) {
        const rkre_entry *entry = &search->entries[known];
        bool is_number = entry->op == RKRE_TERM_NUMBER;
        rank += !is_number;
        int left = search->bound - goal->spent - entry->cost - rkre_cost_operator(ops[0]);
        size_t share = is_number ? count / 64 : RKRE_MAX(count / ((rank + 1) / 2), count / 64);
        size_t end = rkre_bank_reach(search->solver->bank, share, left);
        if (end <= known && !is_number)
            break;
        for (size_t i = 0; i < RKRE_COUNT(ops) && end > known; i++) {
            work += scan_partners(search, goal, &(pairing){ops[i], known, true}, end);
            if (!is_number)
                work += scan_partners(search, goal, &(pairing){ops[i], known, false}, end);
        }
    }
    search->solver->work += work / 2;
}
