/* With a good capture at hand: which of its differences from the failing one matter. The reference
 * is the failing capture with the good one's words, so other inputs and addresses do not count. */
#include <stdlib.h>
#include <xxhash.h>

#include "core/map.h"
#include "fuzz/minimize/shrinker.h"

typedef struct search {
    shrinker *s;
    rkre_map digests; /* of each submit's outputs in the reference */
    bool learning, failed;
    uint32_t submit; /* the first that failed */
    bool *guilty;    /* for each edit */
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
    uint64_t digest = digest_outputs(replayer, replayed);
    found->submit = replayed->submit->id;
    if (found->learning && !rkre_map_put(&found->digests, found->submit, digest))
        return rkre_fail_memory(err);
    const uint64_t *expected = rkre_map_get(&found->digests, found->submit);
    found->failed = replayed->result.end != RKRE_JOB_DONE || replayed->wrote_guard || !expected ||
                    *expected != digest;
    if (found->failed &&
        rkre_shot_take(&found->s->failing, replayer, replayed, RKRE_SHOT_OUTPUTS, err) < 0)
        return -1;
    return found->failed;
}

static void switch_all(shrinker *s, bool good)
{
    for (size_t i = 0; i < s->edit_count; i++)
        rkre_shrink_switch(s, &s->edits[i], good);
}

/* Whether the reference fails with these edits bad. */
static int breaks(shrinker *s, void *context, const size_t *edits, size_t count)
{
    search *found = context;
    switch_all(s, true);
    for (size_t i = 0; i < count; i++)
        rkre_shrink_switch(s, &s->edits[edits[i]], false);
    found->failed = false;
    return rkre_shrink_replay(s, compare_submit, found) < 0 ? -1 : found->failed;
}

static size_t list_edits(const search *found, bool guilty, size_t *edits)
{
    size_t count = 0;
    for (size_t i = 0; i < found->s->edit_count; i++)
        if (found->guilty[i] == guilty)
            edits[count++] = i;
    return count;
}

/* There may be several faults, so it goes on until the remaining differences are harmless. */
static int find_guilty(search *found, size_t *edits)
{
    shrinker *s = found->s;
    for (size_t count; (count = list_edits(found, false, edits));) {
        int fails = breaks(s, found, edits, count);
        long needed = fails > 0 ? rkre_shrink_reduce(s, edits, count, breaks, found) : fails;
        if (needed <= 0)
            return (int)needed;
        for (long i = 0; i < needed; i++)
            found->guilty[edits[i]] = true;
    }
    return 0;
}

/* Sets up the failure as the other steps want it: with only the guilty edits bad. */
static int settle(search *found, size_t *edits)
{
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

static int search_edits(search *found, size_t *edits)
{
    shrinker *s = found->s;
    found->learning = true;
    int fails = breaks(s, found, edits, 0);
    found->learning = false;
    s->result->fields_explain = fails == 0;
    if (fails) {
        switch_all(s, false);
        return RKRE_MIN(fails, 0);
    }
    return find_guilty(found, edits) < 0 ? -1 : settle(found, edits);
}

int rkre_shrink_against(shrinker *s, rkre_reader *good)
{
    rkre_source source = {0};
    int result = rkre_source_load(&source, good, s->err) < 0
                     ? -1
                     : rkre_shrink_list_differences(s, &source, rkre_reader_name(good));
    rkre_source_clear(&source);
    if (result < 0)
        return -1;
    search found = {.s = s, .guilty = calloc(s->edit_count + 1, sizeof *found.guilty)};
    size_t *edits = calloc(s->edit_count + 1, sizeof *edits);
    result = found.guilty && edits ? search_edits(&found, edits) : rkre_fail_memory(s->err);
    rkre_map_clear(&found.digests);
    free(found.guilty);
    free(edits);
    return result;
}
