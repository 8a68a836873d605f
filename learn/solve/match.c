/* Matching the target with one entry E of the bank and constants that are solved for, so that they
 * can be of any size. */
#include <math.h>

#include "core/util.h"
#include "learn/solve/search.h"

enum {
    STEP_COST = 8,     /* the least that an operator and a constant add */
    MAX_DIVISORS = 24, /* tried one by one; a wider choice gets its cheapest */
};

#define MAX_OPERAND (INT64_C(1) << 46)

/* The goal as base + unit * steps, where the steps start at 0 and share no factor. */
typedef struct progression {
    int64_t base, unit, top;
    int64_t steps[RKRE_GOAL_ROWS];
} progression;

static void make_progression(const rkre_goal *goal, bool downward, progression *l)
{
    uint64_t unit = 0;
    for (size_t i = 0; i < goal->count; i++)
        unit = rkre_gcd(rkre_distance(goal->values[i], goal->probes[1]), unit);
    unit = RKRE_MAX(unit, 1);
    l->base = goal->probes[downward ? 0 : 1];
    l->unit = downward ? -(int64_t)unit : (int64_t)unit;
    l->top = (goal->probes[0] - goal->probes[1]) / (int64_t)unit;
    for (size_t i = 0; i < goal->count; i++)
        l->steps[i] = (goal->values[i] - l->base) / l->unit;
}

static bool is_modest(int64_t value)
{
    return value > -MAX_OPERAND && value < MAX_OPERAND;
}

static bool load_operands(const rkre_search *search, const rkre_goal *goal, size_t entry,
                          int64_t *operands)
{
    for (size_t i = 0; i < goal->count; i++) {
        operands[i] = rkre_bank_value(search->solver->bank, entry, goal->rows[i]);
        if (!is_modest(operands[i]))
            return false;
    }
    return true;
}

/* (E * a + b) / d, where nothing is lost in the division. */
static void offer_line(rkre_search *search, const rkre_goal *goal, size_t entry)
{
    int64_t from = goal->columns[1][entry], run = goal->columns[0][entry] - from;
    int64_t rise = goal->probes[0] - goal->probes[1];
    if (rise <= 0 || run == 0)
        return;
    int64_t common = (int64_t)rkre_gcd(rkre_distance(rise, 0), rkre_distance(run, 0));
    int64_t a = (run < 0 ? -rise : rise) / common, d = (int64_t)rkre_distance(run, 0) / common;
    int64_t b = rkre_operator_apply(RKRE_TERM_SUBTRACT,
                                    rkre_operator_apply(RKRE_TERM_MULTIPLY, goal->probes[1], d),
                                    rkre_operator_apply(RKRE_TERM_MULTIPLY, from, a));
    if (!is_modest(b))
        return;
    rkre_expr expr;
    rkre_bank_expr(search->solver->bank, entry, &expr);
    if (d == 1) {
        rkre_expr_scale(&expr, a, b);
    } else if (b % d == 0) {
        rkre_expr_scale(&expr, a < 0 ? -a : a, 0);
        rkre_expr_with_number(&expr, RKRE_TERM_DIVIDE, d);
        rkre_expr_scale(&expr, a < 0 ? -1 : 1, b / d);
    } else {
        rkre_expr_scale(&expr, a, b);
        rkre_expr_with_number(&expr, RKRE_TERM_DIVIDE, d);
    }
    rkre_search_offer(search, goal, &expr);
}

/* Offers (E + inner) OP divisor, scaled to the progression, where the quotient is steps + lift. */
static void offer_quotient(rkre_search *search, const rkre_goal *goal, const progression *l,
                           size_t entry, rkre_operator op, int64_t inner, int64_t divisor,
                           int64_t lift)
{
    int64_t offset = rkre_operator_apply(RKRE_TERM_SUBTRACT, l->base,
                                         rkre_operator_apply(RKRE_TERM_MULTIPLY, lift, l->unit));
    if (!is_modest(offset))
        return;
    rkre_expr expr;
    rkre_bank_expr(search->solver->bank, entry, &expr);
    rkre_expr_scale(&expr, 1, inner);
    bool aligns = op == RKRE_TERM_CEIL_DIV && l->unit % divisor == 0;
    rkre_expr_with_number(&expr, aligns ? RKRE_TERM_ALIGN : op, divisor);
    rkre_expr_scale(&expr, aligns ? l->unit / divisor : l->unit, offset);
    rkre_search_offer(search, goal, &expr);
}

/* steps = (E - w) / divisor for any w of a window. Each choice of w is another formula: the likely
 * ones need no constant inside the division, or none outside it. */
static void try_divisor(rkre_search *search, const rkre_goal *goal, const progression *l,
                        size_t entry, const int64_t *operands, int64_t divisor)
{
    int64_t least = INT64_MAX, most = INT64_MIN;
    for (size_t i = 0; i < goal->count; i++) {
        int64_t rest = operands[i] - divisor * l->steps[i];
        least = RKRE_MIN(least, rest);
        most = RKRE_MAX(most, rest);
    }
    if (divisor < 2 || least > most || most - least >= divisor)
        return;
    for (int up = 0; up < 2; up++) {
        rkre_operator op = up ? RKRE_TERM_CEIL_DIV : RKRE_TERM_DIVIDE;
        int64_t shift = up ? divisor - 1 : 0; /* ceil_div(x, c) is (x + c - 1) / c */
        int64_t low = most - divisor + 1 + shift, high = least + shift;
        int64_t lift = rkre_floor_div(high, divisor);
        int64_t inner = rkre_cheapest_number(lift * divisor - high, lift * divisor - low);
        offer_quotient(search, goal, l, entry, op, inner, divisor, lift);
        if (inner == 0)
            continue;
        int64_t whole = rkre_floor_div(l->base, l->unit);
        int64_t start = rkre_operator_apply(RKRE_TERM_MULTIPLY, whole, divisor);
        if (is_modest(start))
            offer_quotient(search, goal, l, entry, op,
                           rkre_cheapest_number(start - high, start - low), divisor, whole);
    }
}

/* The divisors that could turn the operands into the steps: rows that lie s steps apart differ by
 * more than s - 1 divisors and by less than s + 1. */
static bool divisor_range(const rkre_goal *goal, const progression *l, const int64_t *operands,
                          int64_t *low, int64_t *high)
{
    *low = 2;
    *high = MAX_OPERAND / (l->top + 1);
    for (size_t i = 1; i < goal->count; i++)
        for (size_t j = 0; j < i; j++) {
            int64_t steps = l->steps[i] - l->steps[j], apart = operands[i] - operands[j];
            if (steps < 0 || (steps == 0 && apart < 0)) {
                steps = -steps;
                apart = -apart;
            }
            if (steps > 0 && apart <= 0)
                return false;
            *low = RKRE_MAX(*low, apart / (steps + 1) + 1);
            if (steps > 1)
                *high = RKRE_MIN(*high, (apart - 1) / (steps - 1));
            if (*low > *high)
                return false;
        }
    return true;
}

/* In a wide range, the divisors that need no other constant are the ones to try. */
static void try_plain_divisor(rkre_search *search, const rkre_goal *goal, const progression *l,
                              size_t entry, const int64_t *operands, int up, int64_t low,
                              int64_t high)
{
    for (size_t i = 0; i < goal->count; i++) {
        int64_t quotient = goal->values[i] / l->unit - up, operand = operands[i] - up;
        if (quotient < 0 || operand < 0)
            continue;
        low = RKRE_MAX(low, operand / (quotient + 1) + 1);
        if (quotient > 0)
            high = RKRE_MIN(high, operand / quotient);
    }
    if (low <= high)
        try_divisor(search, goal, l, entry, operands, rkre_cheapest_number(low, high));
}

static void offer_stairs(rkre_search *search, const rkre_goal *goal, const progression *l,
                         size_t entry)
{
    int64_t operands[RKRE_GOAL_ROWS], low, high;
    if (!load_operands(search, goal, entry, operands) ||
        !divisor_range(goal, l, operands, &low, &high))
        return;
    if (high - low < MAX_DIVISORS) {
        for (int64_t divisor = low; divisor <= high; divisor++)
            try_divisor(search, goal, l, entry, operands, divisor);
        return;
    }
    try_divisor(search, goal, l, entry, operands, rkre_cheapest_number(low, high));
    try_plain_divisor(search, goal, l, entry, operands, 0, low, high);
    try_plain_divisor(search, goal, l, entry, operands, 1, low, high);
}

/* How far the entry strays from a line through the probes, in steps of the target. */
static inline double straying(const rkre_goal *goal, const double *steps, size_t entry)
{
    double from = (double)goal->columns[1][entry], run = (double)goal->columns[0][entry] - from;
    double worst = 0, limit = 2 * fabs(run);
    for (size_t p = 2; p < RKRE_PROBES && worst < limit; p++) {
        double off = fabs(((double)goal->columns[p][entry] - from) * steps[0] - steps[p] * run);
        worst = off > worst ? off : worst;
    }
    if (worst >= limit)
        return INFINITY;
    return worst <= limit * steps[0] * 1e-15 ? 0 : worst / fabs(run);
}

/* Targets that rise or fall with E: a * E + b, and the same around a division by a constant. */
void rkre_match_lines(rkre_search *search, rkre_goal *goal)
{
    size_t count = rkre_search_prepare(search, goal, 0);
    progression progressions[2];
    make_progression(goal, false, &progressions[0]);
    make_progression(goal, true, &progressions[1]);
    double steps[RKRE_PROBES];
    for (size_t p = 0; p < RKRE_PROBES; p++)
        steps[p] = (double)(goal->probes[p] - progressions[0].base) / (double)progressions[0].unit;
    for (size_t i = 0; i < count; i++) {
        double off = straying(goal, steps, i);
        if (off > 2 || !is_modest(goal->columns[0][i]) || !is_modest(goal->columns[1][i]))
            continue;
        const rkre_entry *entry = &search->entries[i];
        if (off == 0 && rkre_search_affords(search, goal, entry->cost))
            offer_line(search, goal, i);
        bool is_shifted = entry->redundant && entry->op == RKRE_TERM_ADD;
        if (!is_shifted && rkre_search_affords(search, goal, entry->cost + STEP_COST))
            offer_stairs(search, goal, &progressions[goal->columns[0][i] < goal->columns[1][i]], i);
    }
}

/* (E + b) % modulus, times `unit`, plus a constant. `places` are the goal's values in units. */
static void try_modulus(rkre_search *search, const rkre_goal *goal, size_t entry, int64_t unit,
                        int64_t modulus)
{
    int64_t lowest = goal->columns[unit > 0 ? 1 : 0][entry], base = goal->probes[unit > 0 ? 1 : 0];
    int64_t room = modulus - (goal->probes[0] - goal->probes[1]) / (unit > 0 ? unit : -unit);
    /* The remainder at the lowest row: that of E itself, or else the target's own. */
    int64_t choices[2] = {rkre_operator_apply(RKRE_TERM_MODULO, lowest, modulus), base / unit};
    for (size_t i = 0; i < 2; i++) {
        if (choices[i] < 0 || choices[i] >= room || (i && choices[0] == choices[1]))
            continue;
        int64_t inner = rkre_operator_apply(RKRE_TERM_MODULO, choices[i] - lowest, modulus);
        if (rkre_cost_number(modulus - inner) < rkre_cost_number(inner))
            inner -= modulus;
        rkre_expr expr;
        rkre_bank_expr(search->solver->bank, entry, &expr);
        rkre_expr_scale(&expr, 1, inner);
        rkre_expr_with_number(&expr, RKRE_TERM_MODULO, modulus);
        rkre_expr_scale(&expr, unit, base - choices[i] * unit);
        rkre_search_offer(search, goal, &expr);
    }
}

/* The greatest common divisor, or 1 as soon as it is known not to exceed `floor`. */
static inline uint64_t gcd_above(uint64_t a, uint64_t b, uint64_t floor)
{
    while (b > floor) {
        uint64_t rest = a % b;
        a = b;
        b = rest;
    }
    return b == 0 && (a == 0 || a > floor) ? a : 1;
}

static void match_remainders(rkre_search *search, const rkre_goal *goal, size_t count, int64_t unit)
{
    int64_t places[RKRE_PROBES];
    for (size_t p = 0; p < RKRE_PROBES; p++)
        places[p] = (goal->probes[p] - goal->probes[1]) / unit;
    uint64_t range = rkre_distance(places[0], 0);
    for (size_t i = 0; i < count; i++) {
        uint64_t modulus = 0;
        for (size_t p = 0; p < RKRE_PROBES && modulus != 1; p++) {
            uint64_t excess = (uint64_t)goal->columns[p][i] - (uint64_t)places[p];
            uint64_t apart = rkre_distance((int64_t)excess, goal->columns[1][i]);
            modulus = gcd_above(apart, modulus, range);
        }
        if (modulus <= 1 || modulus >= MAX_OPERAND || !is_modest(goal->columns[0][i]) ||
            !is_modest(goal->columns[1][i]))
            continue;
        if (!rkre_search_affords(search, goal, search->entries[i].cost + STEP_COST))
            break;
        /* The probes may share a factor by chance. */
        for (uint64_t part = 1; part <= 4; part++)
            if (modulus % part == 0 && modulus / part > range)
                try_modulus(search, goal, i, unit, (int64_t)(modulus / part));
    }
}

void rkre_match_remainders(rkre_search *search, rkre_goal *goal)
{
    size_t count = rkre_search_prepare(search, goal, STEP_COST);
    progression l;
    make_progression(goal, false, &l);
    match_remainders(search, goal, count, 1);
    if (l.unit > 1)
        match_remainders(search, goal, count / 4, l.unit);
    match_remainders(search, goal, count / 16, -l.unit);
}

/* Narrows the range of c for which c / operand, rounded up if `up`, is `value`. */
static inline bool narrow_dividend(int64_t operand, int64_t value, int up, int64_t *low,
                                   int64_t *high)
{
    int64_t start;
    if (operand <= 0 || !is_modest(operand) ||
        __builtin_mul_overflow(value - up, operand, &start) || !is_modest(start))
        return false;
    *low = RKRE_MAX(*low, start + up);
    *high = RKRE_MIN(*high, start + up + operand - 1);
    return *low <= *high;
}

static void try_dividend(rkre_search *search, const rkre_goal *goal, size_t entry, int up,
                         int64_t offset)
{
    int64_t low = 1, high = MAX_OPERAND;
    for (size_t p = 0; p < RKRE_PROBES; p++)
        if (!narrow_dividend(goal->columns[p][entry], goal->probes[p] - offset, up, &low, &high))
            return;
    if (!rkre_search_affords(search, goal, search->entries[entry].cost + STEP_COST))
        return;
    for (size_t i = 0; i < goal->count; i++)
        if (!narrow_dividend(rkre_bank_value(search->solver->bank, entry, goal->rows[i]),
                             goal->values[i] - offset, up, &low, &high))
            return;
    rkre_expr expr;
    rkre_bank_expr(search->solver->bank, entry, &expr);
    rkre_expr_after_number(&expr, up ? RKRE_TERM_CEIL_DIV : RKRE_TERM_DIVIDE,
                           rkre_cheapest_number(low, high));
    rkre_expr_scale(&expr, 1, offset);
    rkre_search_offer(search, goal, &expr);
}

static void try_mask(rkre_search *search, const rkre_goal *goal, size_t entry, int64_t mask)
{
    for (size_t p = 0; p < RKRE_PROBES; p++)
        if ((goal->columns[p][entry] & mask) != goal->probes[p])
            return;
    if (!rkre_search_affords(search, goal, search->entries[entry].cost + STEP_COST))
        return;
    rkre_expr expr;
    rkre_bank_expr(search->solver->bank, entry, &expr);
    rkre_expr_with_number(&expr, RKRE_TERM_AND, mask);
    rkre_search_offer(search, goal, &expr);
}

/* c / E and ceil_div(c, E), give or take 1; and E & c. */
void rkre_match_constant_operands(rkre_search *search, rkre_goal *goal)
{
    if (goal->probes[1] < 0)
        return;
    size_t count = rkre_search_prepare(search, goal, STEP_COST);
    int64_t mask = 0;
    for (size_t i = 0; i < goal->count; i++)
        mask |= goal->values[i];
    for (size_t i = 0; i < count; i++) {
        try_mask(search, goal, i, mask);
        if (goal->columns[0][i] >= goal->columns[1][i])
            continue;
        int64_t reach = i <= count / 2 ? 1 : 0;
        for (int64_t offset = -reach; offset <= reach; offset++) {
            try_dividend(search, goal, i, 0, offset);
            try_dividend(search, goal, i, 1, offset);
        }
    }
}
