/* Choosing points: grids, perturbations and random draws. */
#include "core/util.h"
#include "probe/sweep/plan.h"

enum {
    /* Draws in a row that find nothing new, before the values count as used up. */
    MAX_MISSES = 10000
};

static uint64_t hash_of(const rkre_sweep_plan *plan, const rkre_point *point)
{
    char name[RKRE_SWEEP_NAME_SIZE];
    rkre_point_name(plan, point, name);
    return rkre_point_hash(name);
}

static int too_many(rkre_error *err)
{
    return rkre_fail(err, "a sweep has at most %d points; draw some of them with --random",
                     RKRE_SWEEP_MAX_POINTS);
}

bool rkre_sweep_has_point(const rkre_sweep_plan *plan, const rkre_point *point)
{
    return rkre_map_get(&plan->seen, hash_of(plan, point));
}

int rkre_sweep_add_point(rkre_sweep_plan *plan, const rkre_point *point, rkre_error *err)
{
    uint64_t hash = hash_of(plan, point);
    if (++plan->offered > 4 * (size_t)RKRE_SWEEP_MAX_POINTS)
        return too_many(err);
    if (rkre_map_get(&plan->seen, hash))
        return 0;
    if (plan->point_count == RKRE_SWEEP_MAX_POINTS)
        return too_many(err);
    if (!RKRE_RESERVE(plan->points, plan->point_capacity, plan->point_count + 1) ||
        !rkre_map_put(&plan->seen, hash, 1))
        return rkre_fail_memory(err);
    plan->points[plan->point_count++] = *point;
    return 0;
}

/* Gives each variable that is not `fixed` its first value. */
static int first_point(const rkre_sweep_plan *plan, uint32_t fixed, rkre_point *point,
                       rkre_error *err)
{
    if (!plan->variable_count)
        return rkre_fail(err, "there is no variable to sweep");
    for (size_t i = 0; i < plan->variable_count; i++) {
        const rkre_sweep_variable *variable = &plan->variables[i];
        if (fixed >> i & 1)
            continue;
        if (variable->count)
            point->values[i] = rkre_sweep_value(variable, 0);
        else if (!rkre_sweep_default(plan, i, &point->values[i]))
            return rkre_fail(err, "no value is given for %s", variable->name);
    }
    return 0;
}

int rkre_sweep_add_grid(rkre_sweep_plan *plan, const rkre_point *base, uint32_t fixed,
                        rkre_error *err)
{
    rkre_point point = base ? *base : (rkre_point){0};
    uint64_t counts[RKRE_SWEEP_MAX_VARIABLES], total = 1;
    if (first_point(plan, fixed, &point, err) < 0)
        return -1;
    for (size_t i = 0; i < plan->variable_count; i++) {
        counts[i] = fixed >> i & 1 ? 1 : RKRE_MAX(plan->variables[i].count, 1);
        if (counts[i] > RKRE_SWEEP_MAX_POINTS / total)
            return too_many(err);
        total *= counts[i];
    }
    for (uint64_t number = 0; number < total; number++) {
        uint64_t rest = number;
        for (size_t i = plan->variable_count; i-- > 0; rest /= counts[i])
            if (counts[i] > 1)
                point.values[i] = rkre_sweep_value(&plan->variables[i], rest % counts[i]);
        if (rkre_sweep_add_point(plan, &point, err) < 0)
            return -1;
    }
    return 0;
}

int rkre_sweep_add_perturbations(rkre_sweep_plan *plan, rkre_error *err)
{
    rkre_point base = {0};
    if (first_point(plan, 0, &base, err) < 0)
        return -1;
    for (size_t i = 0; i < plan->variable_count; i++)
        if (rkre_sweep_add_grid(plan, &base, ~(1U << i), err) < 0)
            return -1;
    return 0;
}

/* In integers alone, so that every machine of a sharded sweep draws the same. */
static uint64_t draw_index(uint64_t count, bool log_scale, uint64_t *seed)
{
    unsigned octaves = 64 - (unsigned)__builtin_clzll(count);
    while (log_scale) {
        uint64_t low = UINT64_C(1) << rkre_random(seed) % octaves;
        uint64_t position = low + rkre_random(seed) % low;
        if (position <= count)
            return position - 1;
    }
    return rkre_random(seed) % count;
}

int rkre_sweep_draw(const rkre_sweep_plan *plan, bool log_scale, uint64_t *seed, rkre_point *point,
                    rkre_error *err)
{
    *point = (rkre_point){0};
    if (first_point(plan, 0, point, err) < 0)
        return -1;
    for (size_t i = 0; i < plan->variable_count; i++) {
        const rkre_sweep_variable *variable = &plan->variables[i];
        /* Values that were listed one by one have no scale. */
        bool skewed = log_scale && variable->count > variable->span_count;
        if (variable->count > 1)
            point->values[i] =
                rkre_sweep_value(variable, draw_index(variable->count, skewed, seed));
    }
    return 0;
}

int rkre_sweep_add_random(rkre_sweep_plan *plan, uint64_t count, bool log_scale, uint64_t *seed,
                          rkre_error *err)
{
    if (count > RKRE_SWEEP_MAX_POINTS - plan->point_count)
        return rkre_fail(err, "a sweep has at most %d points", RKRE_SWEEP_MAX_POINTS);
    for (unsigned misses = 0; count && misses < MAX_MISSES; misses++) {
        rkre_point point;
        if (rkre_sweep_draw(plan, log_scale, seed, &point, err) < 0)
            return -1;
        if (rkre_sweep_has_point(plan, &point))
            continue;
        if (rkre_sweep_add_point(plan, &point, err) < 0)
            return -1;
        count--;
        misses = 0;
    }
    return 0;
}
