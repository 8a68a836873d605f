/* With a good capture at hand: which of its differences from the failing one matter. The reference
 * is the failing capture with the good one's words, so other inputs and addresses do not count. */
#include <stdlib.h>
#include <string.h>
#include <xxhash.h>

#include "core/map.h"
#include "fuzz/minimize/shrinker.h"

/* How a run first went wrong. */
typedef struct outcome {
    bool failed, wrote_guard;
    uint32_t submit;
    uint64_t digest;
    rkre_job_result result;
} outcome;

typedef struct search {
    shrinker *s;
    rkre_map digests; /* of each submit's outputs in the reference */
    bool learning;
    outcome latest, hunted;
    bool *guilty;          /* for each edit */
    bool *chosen;          /* for each unit */
    size_t *edits, *units; /* room for lists of them */
} search;

static uint64_t digest_outputs(rkre_replayer *replayer, const rkre_replayed *replayed)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < replayed->output_count; i++) {
        const rkre_buffer *buffer = replayed->outputs[i];
        const uint8_t *bytes = rkre_replayer_bytes(replayer, buffer);
        sum += bytes ? XXH3_64bits_withSeed(bytes, buffer->size, buffer->id) : 0;
    }
    return sum;
}

static int compare_submit(void *context, rkre_replayer *replayer, const rkre_replayed *replayed,
                          rkre_error *err)
{
    search *found = context;
    outcome *now = &found->latest;
    *now = (outcome){false, replayed->wrote_guard, replayed->submit->id,
                     digest_outputs(replayer, replayed), replayed->result};
    if (found->learning && !rkre_map_put(&found->digests, now->submit, now->digest))
        return rkre_fail_memory(err);
    const uint64_t *expected = rkre_map_get(&found->digests, now->submit);
    now->failed = now->result.end != RKRE_JOB_DONE || now->wrote_guard || !expected ||
                  *expected != now->digest;
    if (now->failed &&
        rkre_run_copy_take(&found->s->failing, replayer, replayed, RKRE_SNAPSHOT_OUTPUTS, err) < 0)
        return -1;
    return now->failed;
}

static void switch_all(shrinker *s, bool good)
{
    for (size_t i = 0; i < s->edit_count; i++)
        rkre_shrink_switch(s, &s->edits[i], good);
}

/* Whether the reference fails with these edits bad. */
static int breaks(shrinker *s, search *found, const size_t *edits, size_t count)
{
    switch_all(s, true);
    for (size_t i = 0; i < count; i++)
        rkre_shrink_switch(s, &s->edits[edits[i]], false);
    found->latest.failed = false;
    return rkre_shrink_replay(s, compare_submit, found) < 0 ? -1 : found->latest.failed;
}

/* Half of a harmless change can fail too, in its own way, so only the hunted failure counts. */
static int breaks_alike(shrinker *s, void *context, const size_t *edits, size_t count)
{
    search *found = context;
    const outcome *now = &found->latest, *hunted = &found->hunted;
    int fails = breaks(s, found, edits, count);
    if (fails <= 0 || now->submit != hunted->submit || now->result.end != hunted->result.end)
        return RKRE_MIN(fails, 0);
    if (now->result.end != RKRE_JOB_DONE)
        return rkre_shrink_same_reason(now->result.reason, hunted->result.reason);
    return now->wrote_guard == hunted->wrote_guard && now->digest == hunted->digest;
}

static size_t list_edits(const search *found, bool guilty, size_t *edits)
{
    size_t count = 0;
    for (size_t i = 0; i < found->s->edit_count; i++)
        if (found->guilty[i] == guilty)
            edits[count++] = i;
    return count;
}

/* Lists the edits of these units that are not yet known to be guilty. */
static size_t list_edits_of(search *found, const size_t *units, size_t unit_count)
{
    const shrinker *s = found->s;
    size_t count = 0;
    memset(found->chosen, 0, s->source.unit_count * sizeof *found->chosen);
    for (size_t i = 0; i < unit_count; i++)
        found->chosen[units[i]] = true;
    for (size_t i = 0; i < s->edit_count; i++)
        if (!found->guilty[i] && found->chosen[s->edits[i].unit])
            found->edits[count++] = i;
    return count;
}

static int tasks_break(shrinker *s, void *context, const size_t *units, size_t count)
{
    search *found = context;
    return breaks(s, found, found->edits, list_edits_of(found, units, count));
}

/* Lists the units that have such edits. */
static size_t list_units(search *found)
{
    const shrinker *s = found->s;
    size_t count = 0;
    memset(found->chosen, 0, s->source.unit_count * sizeof *found->chosen);
    for (size_t i = 0; i < s->edit_count; i++)
        found->chosen[s->edits[i].unit] |= !found->guilty[i];
    for (size_t unit = 0; unit < s->source.unit_count; unit++)
        if (found->chosen[unit])
            found->units[count++] = unit;
    return count;
}

/* Finds one fault: whole tasks first, as each is consistent in itself, and then their fields.
 * Gives how many edits it takes, or 0 when the remaining differences are harmless. */
static long find_fault(search *found)
{
    shrinker *s = found->s;
    size_t count = list_units(found);
    long units = count ? tasks_break(s, found, found->units, count) : 0;
    if (units > 0 && count > 1) {
        units = rkre_shrink_reduce(s, found->units, count, tasks_break, found);
        if (units > 0 && tasks_break(s, found, found->units, (size_t)units) < 0)
            return -1;
    }
    if (units <= 0)
        return units;
    found->hunted = found->latest;
    count = list_edits_of(found, found->units, (size_t)units);
    long needed =
        count > 1 ? rkre_shrink_reduce_fields(s, found->edits, count, breaks_alike, found) : 0;
    return needed ? needed : (long)count;
}

static int find_guilty(search *found)
{
    long needed;
    while ((needed = find_fault(found)) > 0)
        for (long i = 0; i < needed; i++)
            found->guilty[found->edits[i]] = true;
    return (int)needed;
}

/* Sets up the failure as the other steps want it: with only the guilty edits bad. */
static int settle(search *found)
{
    size_t *edits = found->edits;
    shrinker *s = found->s;
    size_t count = list_edits(found, true, edits);
    for (size_t i = 0; i < count; i++)
        if (rkre_shrink_add_culprit(s, &s->edits[edits[i]]) < 0)
            return -1;
    if (!count)
        return 0;
    if (breaks(s, found, edits, count) < 0)
        return -1;
    s->result->submit = s->failing.submit;
    switch_all(s, true);
    if (rkre_shrink_shoot(s, &s->expected) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        rkre_shrink_switch(s, &s->edits[edits[i]], false);
    rkre_shrink_diagnose(s);
    if (!s->result->failure)
        s->result->failure = RKRE_FAILURE_WRONG;
    if (s->source.units[s->edits[edits[0]].unit].submit == s->result->submit)
        s->suspect = s->edits[edits[0]].unit;
    return 0;
}

static int search_edits(search *found)
{
    shrinker *s = found->s;
    found->learning = true;
    int fails = breaks(s, found, NULL, 0);
    found->learning = false;
    s->result->fields_explain = fails == 0;
    if (fails) {
        switch_all(s, false);
        return RKRE_MIN(fails, 0);
    }
    return find_guilty(found) < 0 ? -1 : settle(found);
}

int rkre_shrink_against(shrinker *s, rkre_reader *good)
{
    rkre_superset source = {0};
    int result = rkre_superset_load(&source, good, s->err) < 0
                     ? -1
                     : rkre_shrink_list_differences(s, &source, rkre_reader_name(good));
    rkre_superset_free(&source);
    if (result < 0)
        return -1;
    search found = {
        .s = s,
        .guilty = calloc(s->edit_count + 1, sizeof *found.guilty),
        .edits = calloc(s->edit_count + 1, sizeof *found.edits),
        .chosen = calloc(s->source.unit_count, sizeof *found.chosen),
        .units = calloc(s->source.unit_count, sizeof *found.units),
    };
    bool ready = found.guilty && found.edits && found.chosen && found.units;
    result = ready ? search_edits(&found) : rkre_fail_memory(s->err);
    rkre_map_free(&found.digests);
    free(found.guilty);
    free(found.edits);
    free(found.chosen);
    free(found.units);
    return result;
}
