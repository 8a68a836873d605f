/* Drops the words that a failure does not need. */
#include <stdlib.h>
#include <string.h>

#include "fuzz/minimize/shrinker.h"

/* Collects the rules that give errors, as bits. */
static void note_rule(void *context, const rkre_finding *finding)
{
    size_t count;
    uint64_t *rules = context;
    if (finding->severity == RKRE_ERROR)
        *rules |= 1ULL << (size_t)(rkre_rule_named(finding->rule) - rkre_rules(&count)) % 64;
}

static void keep_words(shrinker *s, const size_t *words, size_t count)
{
    for (size_t i = 0; i < s->edit_count; i++)
        rkre_shrink_switch(s, &s->edits[i], true);
    for (size_t i = 0; i < count; i++)
        rkre_shrink_switch(s, &s->edits[words[i]], false);
}

/* On a board every hang looks alike, so a word stays if lint finds a new error without it. */
static int fails_with_words(shrinker *s, const uint64_t *allowed, const size_t *words, size_t count)
{
    uint64_t rules = 0;
    keep_words(s, words, count);
    if (rkre_shrink_lint(s, note_rule, &rules) < 0)
        return -1;
    return rules & ~*allowed ? 0 : rkre_shrink_still_fails(s);
}

static int list_words(shrinker *s)
{
    s->edit_count = 0;
    for (size_t unit = 0; unit < s->source.unit_count; unit++) {
        const rkre_task *task = s->source.units[unit].task;
        for (uint32_t i = 0; s->keep[unit] && i < rkre_task_body(task); i++) {
            shrink_edit *edit = RKRE_PUSH(s->edits, s->edit_count, s->edit_capacity);
            if (!edit)
                return rkre_fail_memory(s->err);
            *edit =
                (shrink_edit){.unit = unit, .word = i, .mask = UINT64_MAX, .bad = task->words[i]};
        }
    }
    return 0;
}

/* Many words are needed, so runs of them are dropped, in ever shorter runs. */
static long drop_runs(shrinker *s, const uint64_t *allowed, size_t *words, size_t *fewer)
{
    size_t count = s->edit_count;
    for (size_t i = 0; i < count; i++)
        words[i] = i;
    for (size_t run = (count + 3) / 4; run && !s->result->exhausted; run /= 2) {
        for (size_t at = 0; at < count && !s->result->exhausted;) {
            size_t end = RKRE_MIN(at + run, count);
            memcpy(fewer, words, at * sizeof *words);
            memcpy(fewer + at, words + end, (count - end) * sizeof *words);
            int enough = fails_with_words(s, allowed, fewer, count - (end - at));
            if (enough < 0)
                return -1;
            count -= enough ? end - at : 0;
            at = enough ? at : end;
            if (enough)
                memcpy(words, fewer, count * sizeof *words);
        }
    }
    return (long)count;
}

int rkre_shrink_words(shrinker *s)
{
    enum {
        MOST_WORDS = 1 << 12 /* each try lints them all */
    };
    uint64_t allowed = 0;
    if (rkre_shrink_lint(s, note_rule, &allowed) < 0 || list_words(s) < 0)
        return -1;
    if (s->edit_count > MOST_WORDS)
        return 0;
    size_t *words = calloc(2 * s->edit_count + 1, sizeof *words);
    s->compact = true;
    long count =
        words ? drop_runs(s, &allowed, words, words + s->edit_count) : rkre_fail_memory(s->err);
    if (count >= 0)
        keep_words(s, words, (size_t)count);
    s->compact = count < (long)s->edit_count;
    free(words);
    return count < 0 ? -1 : 0;
}
