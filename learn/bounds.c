/* Bits that move together have a simple formula together, and a cut in the wrong place leaves parts
 * with dearer ones; so the cuts are those of least total cost. Where no formula is found, the cuts
 * fall at gaps, and where a bit that is seldom set lies below one that often is. */
#include "learn/bounds.h"

#include <stdlib.h>

#include "core/util.h"

enum {
    ROWS = 256,
    FIELD_COST = 2,
    CONSTANT_FIELD_COST = 14,
    UNEXPLAINED_COST = 200,
};

typedef struct survey {
    const rkre_frame *frame;
    rkre_solver *solver;
    const rkre_track *track;
    rkre_rows rows;
    int64_t *values;
    uint32_t ever_set;
    size_t flips[32];  /* how often each bit has its rarer value */
    unsigned bits[32]; /* those that vary in the run of bits being cut */
    size_t bit_count;
} survey;

static int cost_as(const survey *s, rkre_bit_range range, bool is_signed, int effort)
{
    RKRE_EACH_ROW (row, s->rows) {
        uint32_t value = rkre_frame_value(s->frame, s->track, row);
        s->values[row] = (value & rkre_bit_mask(range)) >> range.low;
        if (is_signed && value >> range.high & 1)
            s->values[row] -= INT64_C(2) << (range.high - range.low);
    }
    rkre_problem problem = {s->values, s->rows,
                            rkre_evidence_bits(s->solver, s->values, s->rows, ROWS)};
    rkre_answer answer;
    rkre_answer_free(&answer);
    if (!rkre_solve_whole(s->solver, &problem, effort, &answer) && effort > 0)
        rkre_solve_by_cases(s->solver, &problem, 0, &answer);
    return answer.cost;
}

static int formula_cost(const survey *s, rkre_bit_range range, int effort)
{
    int cost = cost_as(s, range, false, effort);
    /* The top bits of a signed number move as one. */
    if (cost == RKRE_COST_NONE && range.high > range.low && s->flips[range.high] &&
        s->flips[range.high] == s->flips[range.high - 1])
        return cost_as(s, range, true, effort);
    return cost;
}

/* Whether a field could start at varying bit `i`, going by the bits alone. */
static bool looks_like_start(const survey *s, size_t i)
{
    if (i == 0 || i == s->bit_count)
        return true;
    size_t below = s->flips[s->bits[i - 1]], here = s->flips[s->bits[i]];
    return s->bits[i] - s->bits[i - 1] > 2 ||
           (here >= 3 * below + 2 && 4 * here > rkre_rows_count(s->rows));
}

/* starts[i] is where the group that ends below varying bit i starts. Gives the cost of all the
 * groups, which is RKRE_COST_NONE if one has no formula. */
static int group_bits(const survey *s, size_t *starts)
{
    int best[33] = {0};
    bool explained[33] = {true};
    for (size_t end = 1; end <= s->bit_count; end++) {
        best[end] = RKRE_COST_NONE;
        /* A group with no formula runs from one likely start to the next. */
        bool is_unbroken = looks_like_start(s, end);
        for (size_t start = end; start-- > 0;) {
            bool is_likely = is_unbroken && looks_like_start(s, start);
            is_unbroken = is_unbroken && !is_likely;
            if (best[start] >= best[end])
                continue;
            int cost = formula_cost(s, (rkre_bit_range){s->bits[start], s->bits[end - 1]}, 0);
            bool found = cost < RKRE_COST_NONE;
            if (!found && is_likely)
                cost = UNEXPLAINED_COST;
            cost += looks_like_start(s, start) ? -FIELD_COST : FIELD_COST;
            if (best[start] + cost < best[end] && cost < RKRE_COST_NONE - FIELD_COST) {
                best[end] = best[start] + cost;
                starts[end] = start;
                explained[end] = explained[start] && found;
            }
        }
    }
    return explained[s->bit_count] ? best[s->bit_count] : RKRE_COST_NONE;
}

static bool cuts_between_neighbours(const survey *s, const size_t *starts)
{
    for (size_t start = starts[s->bit_count]; start > 0; start = starts[start])
        if (s->bits[start] == s->bits[start - 1] + 1)
            return true;
    return false;
}

/* Designers start fields at round positions. */
static int oddness(unsigned bit)
{
    return bit % 16 == 0 ? 0 : bit % 8 == 0 ? 2 : bit % 4 == 0 ? 4 : 6;
}

/* The bits below the lowest that varies may be part of the field, as for a multiple of 32. */
static unsigned choose_low(const survey *s, rkre_bit_range moving, unsigned floor, bool is_first)
{
    unsigned best = moving.low;
    int least = INT32_MAX;
    for (unsigned low = floor; low <= moving.low; low++) {
        int cost = formula_cost(s, (rkre_bit_range){low, moving.high}, 0);
        if (!is_first || floor > 0)
            cost += oddness(low);
        else if (low != floor)
            cost += 3 * oddness(low) + 1;
        if (cost < least) {
            least = cost;
            best = low;
        }
    }
    return best;
}

/* Set bits above those that vary are an offset in the formula, or else a field of their own. */
static unsigned choose_high(const survey *s, rkre_bit_range moving, unsigned ceiling)
{
    unsigned cut = moving.high + 1;
    for (unsigned bit = cut; bit <= ceiling; bit++) {
        cut = oddness(bit) <= oddness(cut) ? bit : cut;
        if (!(s->ever_set >> bit & 1))
            continue;
        int apart = formula_cost(s, moving, 0) + CONSTANT_FIELD_COST;
        int together = formula_cost(s, (rkre_bit_range){moving.low, ceiling}, 0);
        bool is_far = bit > moving.high + 4 && together == RKRE_COST_NONE;
        return apart < together || is_far ? cut - 1 : ceiling;
    }
    /* A sign bit is the top of its field. */
    bool is_signed = cost_as(s, moving, false, 0) == RKRE_COST_NONE &&
                     formula_cost(s, moving, 0) < RKRE_COST_NONE;
    return is_signed ? moving.high : ceiling;
}

static size_t add_constant(const survey *s, unsigned low, unsigned end, rkre_bit_range *out)
{
    if (low >= end || !(s->ever_set & rkre_bit_mask((rkre_bit_range){low, end - 1})))
        return 0;
    *out = (rkre_bit_range){low, end - 1};
    return 1;
}

/* The varying bits of each field, highest first. */
static size_t find_groups(survey *s, rkre_bit_range run, rkre_bit_range *groups)
{
    s->bit_count = 0;
    for (unsigned bit = run.low; bit <= run.high; bit++)
        if (s->flips[bit])
            s->bits[s->bit_count++] = bit;
    size_t starts[33] = {0}, count = 0;
    int apart = group_bits(s, starts);
    /* Parts of one number with a hard formula can look like fields, and even have formulas. */
    bool in_doubt = apart == RKRE_COST_NONE || cuts_between_neighbours(s, starts);
    if (starts[s->bit_count] > 0 && in_doubt && formula_cost(s, run, 2) < apart)
        starts[s->bit_count] = 0;
    for (size_t end = s->bit_count; end > 0; end = starts[end])
        groups[count++] = (rkre_bit_range){s->bits[starts[end]], s->bits[end - 1]};
    return count;
}

static size_t cut_run(survey *s, rkre_bit_range run, rkre_bit_range *ranges)
{
    rkre_bit_range groups[32];
    size_t group_count = find_groups(s, run, groups), count = 0;
    for (size_t i = 0; i < group_count; i++) {
        bool is_first = i + 1 == group_count;
        groups[i].low =
            choose_low(s, groups[i], is_first ? run.low : groups[i + 1].high + 1, is_first);
    }
    unsigned next = run.low;
    for (size_t i = group_count; i-- > 0;) {
        count += add_constant(s, next, groups[i].low, ranges + count);
        groups[i].high = choose_high(s, groups[i], i ? groups[i - 1].low - 1 : run.high);
        ranges[count++] = groups[i];
        next = groups[i].high + 1;
    }
    return count + add_constant(s, next, run.high + 1, ranges + count);
}

/* Looks at the first rows, and at enough others to see every bit in both states. */
static void count_flips(survey *s, rkre_rows rows)
{
    size_t ones[32] = {0}, count = 0;
    uint32_t ever_clear = 0;
    RKRE_EACH_ROW (row, rows) {
        uint32_t value = rkre_frame_value(s->frame, s->track, row);
        if (count >= ROWS && !(value & ~s->ever_set) && !(~value & ~ever_clear))
            continue;
        rkre_rows_add(s->rows, row);
        s->ever_set |= value;
        ever_clear |= ~value;
        count++;
        for (unsigned bit = 0; bit < 32; bit++)
            ones[bit] += value >> bit & 1;
    }
    for (unsigned bit = 0; bit < 32; bit++)
        s->flips[bit] = RKRE_MIN(ones[bit], count - ones[bit]);
}

static size_t cut_runs(survey *s, uint32_t unclaimed, rkre_bit_range *ranges)
{
    size_t count = 0;
    for (unsigned low = 0, end; low < 32; low = end + 1) {
        for (end = low; end < 32 && unclaimed >> end & 1;)
            end++;
        if (end > low)
            count += cut_run(s, (rkre_bit_range){low, end - 1}, ranges + count);
    }
    return count;
}

int rkre_bounds_propose(const rkre_frame *frame, rkre_solver *solver, const rkre_track *track,
                        rkre_rows rows, uint32_t unclaimed, rkre_bit_range ranges[32],
                        rkre_error *err)
{
    size_t row_count = frame->table.row_count;
    survey s = {frame, solver, track, rkre_rows_create(row_count),
                .values = calloc(row_count, sizeof(int64_t))};
    int count = -1;
    if (s.rows.bits && s.values) {
        count_flips(&s, rows);
        count = (int)cut_runs(&s, unclaimed, ranges);
    }
    free(s.rows.bits);
    free(s.values);
    return count < 0 ? rkre_fail_memory(err) : count;
}
