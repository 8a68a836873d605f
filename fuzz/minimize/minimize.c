/* The steps: find the failure, drop tasks, find the fields, drop words, write the reproducer. */
#include <stdlib.h>
#include <string.h>

#include "fuzz/minimize/shrinker.h"

const char *rkre_failure_name(rkre_failure failure)
{
    static const char *const names[] = {
        "none",         "hang", "refused", "unsupported", "wrote outside its buffer",
        "wrong output", "lint",
    };
    return names[failure];
}

static void keep_only(shrinker *s, const size_t *units, size_t count)
{
    memset(s->keep, 0, s->source.unit_count * sizeof *s->keep);
    for (size_t i = 0; i < count; i++)
        s->keep[units[i]] = true;
    /* Output that is missing would be missing without its task too. */
    if (s->unwritten && s->suspect != SIZE_MAX)
        s->keep[s->suspect] = true;
}

static int fails_with_tasks(shrinker *s, void *context, const size_t *units, size_t count)
{
    (void)context;
    keep_only(s, units, count);
    return rkre_shrink_still_fails(s);
}

/* The likeliest come first: the suspect, the tasks before it from the nearest on, and then the
 * rest of its submit. */
static size_t order_units(const shrinker *s, size_t *units)
{
    size_t end = s->source.unit_count, count = 0;
    while (end > 1 && s->source.units[end - 1].submit != s->result->submit)
        end--;
    size_t first = s->suspect < end ? s->suspect : end - 1;
    for (size_t i = first + 1; i-- > 0;)
        units[count++] = i;
    for (size_t i = first + 1; i < end; i++)
        units[count++] = i;
    return count;
}

static int shrink_tasks(shrinker *s)
{
    size_t *units = calloc(s->source.unit_count, sizeof *units);
    if (!units)
        return rkre_fail_memory(s->err);
    size_t count = order_units(s, units);
    long needed = (long)count;
    /* A hang is usually in the task that the counter points at, or in the link that leads to it. */
    for (size_t few = 1; s->suspect != SIZE_MAX && few <= 2 && few < count && needed == (long)count;
         few++) {
        int enough = fails_with_tasks(s, NULL, units, few);
        needed = enough < 0 ? -1 : enough ? (long)few : needed;
    }
    if (needed == (long)count)
        needed = rkre_shrink_reduce(s, units, count, fails_with_tasks, NULL);
    if (needed >= 0)
        keep_only(s, units, (size_t)needed);
    free(units);
    return needed < 0 ? -1 : 0;
}

static void switch_edits(shrinker *s, const size_t *edits, size_t count, bool good)
{
    for (size_t i = 0; i < count; i++)
        rkre_shrink_switch(s, &s->edits[edits[i]], good);
}

static int cures(shrinker *s, void *context, const size_t *edits, size_t count)
{
    (void)context;
    switch_edits(s, edits, count, true);
    shrink_verdict verdict = rkre_shrink_judge(s);
    switch_edits(s, edits, count, false);
    return verdict == SHRINK_ERROR ? -1 : verdict == SHRINK_CLEAN;
}

static int blame_fields(shrinker *s, size_t unit)
{
    if (rkre_shrink_list_from_sibling(s, unit) < 0)
        return -1;
    size_t *edits = calloc(s->edit_count + 1, sizeof *edits);
    for (size_t i = 0; edits && i < s->edit_count; i++)
        edits[i] = i;
    long count = edits ? rkre_shrink_reduce_fields(s, edits, s->edit_count, cures, NULL)
                       : rkre_fail_memory(s->err);
    for (long i = 0; i < count; i++)
        if (rkre_shrink_add_culprit(s, &s->edits[edits[i]]) < 0)
            count = -1;
    free(edits);
    return count < 0 ? -1 : 0;
}

/* With no good capture, the most similar task near by stands in for one. */
static int find_fields(shrinker *s)
{
    enum {
        MOST_TASKS = 3
    };
    size_t tried = 0;
    for (size_t unit = s->source.unit_count;
         unit-- > 0 && !s->result->culprit_count && tried < MOST_TASKS;)
        if (s->keep[unit] && ++tried && blame_fields(s, unit) < 0)
            return -1;
    return 0;
}

static int list_kept(shrinker *s)
{
    rkre_minimized *result = s->result;
    size_t capacity = 0;
    for (size_t i = 0; i < s->source.unit_count; i++) {
        const rkre_unit *unit = &s->source.units[i];
        if (!s->keep[i])
            continue;
        if (!RKRE_PUSH(result->kept, result->kept_count, capacity))
            return rkre_fail_memory(s->err);
        result->kept[result->kept_count - 1] =
            (rkre_kept){unit->submit, unit->task->index, unit->layer};
        result->words_before += unit->task->word_count;
    }
    return 0;
}

static int find_failure(shrinker *s, rkre_reader *bad, rkre_reader *good)
{
    if (s->options->rule)
        return rkre_shrink_judge(s) == SHRINK_ERROR ? -1 : 0;
    if (rkre_shrink_open(s) < 0 || (good && rkre_shrink_against(s, good) < 0))
        return -1;
    return s->result->failure ? 0 : rkre_shrink_find_failure(s, bad);
}

static int minimize(shrinker *s, rkre_reader *bad, rkre_reader *good)
{
    rkre_minimized *result = s->result;
    if (rkre_superset_load(&s->source, bad, s->err) < 0)
        return -1;
    result->tasks_before = s->source.unit_count;
    if (!(s->keep = malloc(s->source.unit_count * sizeof *s->keep)))
        return rkre_fail_memory(s->err);
    memset(s->keep, true, s->source.unit_count * sizeof *s->keep);
    if (find_failure(s, bad, good) < 0)
        return -1;
    if (!result->failure)
        return 0;
    if (shrink_tasks(s) < 0 || list_kept(s) < 0 || (!result->culprit_count && find_fields(s) < 0))
        return -1;
    /* Without the words of its task, missing output would be missing for another reason. */
    bool words = (s->options->words || !result->culprit_count) && !s->unwritten;
    return words && rkre_shrink_words(s) < 0 ? -1 : rkre_shrink_write(s);
}

int rkre_minimize(rkre_reader *bad, rkre_reader *good, const rkre_dict *dict,
                  const rkre_minimize_options *options, rkre_minimized *result, rkre_error *err)
{
    shrinker s = {.options = options,
                  .dict = dict,
                  .name = rkre_reader_name(bad),
                  .result = result,
                  .err = err,
                  .suspect = SIZE_MAX};
    int status = minimize(&s, bad, good);
    rkre_harness_free(&s.harness);
    rkre_superset_free(&s.source);
    rkre_run_copy_free(&s.failing);
    rkre_run_copy_free(&s.expected);
    rkre_run_copy_free(&s.latest);
    free(s.keep);
    free(s.edits);
    return status;
}

void rkre_minimized_free(rkre_minimized *result)
{
    free(result->kept);
    free(result->culprits);
    rkre_capture_free(&result->reproducer);
    *result = (rkre_minimized){0};
}
