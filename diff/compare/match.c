/* Decides which submit and which task of A stands opposite which of B. */
#include <stdlib.h>

#include "core/output.h"
#include "core/util.h"
#include "decode/layers.h"
#include "diff/compare/align.h"
#include "diff/compare/differ.h"

enum {
    SHAPES_SHOWN = 2
};

/* Submits or tasks: `count` of them from `first` on, on each side. */
typedef struct stretch {
    size_t first[2], count[2];
} stretch;

typedef struct matcher {
    rkre_differ *d;
    /* For each submit, the other side's that its tasks were paired with; RKRE_NONE for none yet. */
    uint32_t *opposite[2];
    bool *straddles[2]; /* they were paired with tasks of several */
} matcher;

typedef void visitor(matcher *m, stretch part, bool equal, int level);

/* Aligns `whole` by its keys, and visits the equal runs and the gaps between them, in order. */
static void split(matcher *m, stretch whole, uint64_t (*key)(const rkre_outline *, size_t, int),
                  int level, visitor *visit)
{
    uint64_t *keys = malloc((whole.count[0] + whole.count[1] + 1) * sizeof *keys);
    for (size_t side = 0, at = 0; keys && side < 2; side++)
        for (size_t i = 0; i < whole.count[side]; i++)
            keys[at++] = key(&m->d->sides[side], whole.first[side] + i, level);
    rkre_matches matches = {0};
    if (!keys || !rkre_align_keys((const uint64_t *const[]){keys, keys + whole.count[0]},
                                  whole.count, &matches))
        rkre_differ_out_of_memory(m->d);
    free(keys);
    size_t done[2] = {0};
    for (size_t i = 0; i <= matches.count && m->d->status == 0; i++) {
        rkre_match end = {{whole.count[0], whole.count[1]}, 0};
        rkre_match match = i < matches.count ? matches.items[i] : end;
        stretch gap, run;
        for (int side = 0; side < 2; side++) {
            gap.first[side] = whole.first[side] + done[side];
            gap.count[side] = match.at[side] - done[side];
            run.first[side] = whole.first[side] + match.at[side];
            run.count[side] = match.count;
            done[side] = match.at[side] + match.count;
        }
        if (gap.count[0] || gap.count[1])
            visit(m, gap, false, level);
        if (match.count)
            visit(m, run, true, level);
    }
    free(matches.items);
}

static rkre_diff_place place_of(const rkre_outline *outline, size_t first, size_t count)
{
    if (!count)
        return (rkre_diff_place){-1, -1, -1, 0, NULL};
    const rkre_outline_task *task = &outline->tasks[first];
    return (rkre_diff_place){outline->submits[task->submit].arguments.id, task->core, task->index,
                             count, task->layer};
}

static void pair_tasks(matcher *m, stretch tasks, bool retiled)
{
    rkre_differ *d = m->d;
    for (size_t i = 0; i < RKRE_MIN(tasks.count[0], tasks.count[1]) && d->status == 0; i++) {
        const rkre_outline_task *const pair[2] = {&d->sides[0].tasks[tasks.first[0] + i],
                                                  &d->sides[1].tasks[tasks.first[1] + i]};
        for (int side = 0; side < 2; side++) {
            uint32_t *opposite = &m->opposite[side][pair[side]->submit];
            m->straddles[side][pair[side]->submit] |=
                *opposite != RKRE_NONE && *opposite != pair[!side]->submit;
            if (*opposite == RKRE_NONE)
                *opposite = pair[!side]->submit;
            d->places[side] = place_of(&d->sides[side], tasks.first[side] + i, 1);
        }
        uint64_t before = d->totals->differences;
        rkre_differ_tasks(d, pair, retiled || d->layers_alone);
        d->totals->pairs += rkre_differ_is_chosen(d);
        d->totals->differing_pairs += d->totals->differences > before;
    }
}

/* "64 tasks (fp16 GEMM 1x256x64, row-major)" */
static void describe_tasks(const rkre_outline *outline, size_t first, size_t count, rkre_text *text)
{
    if (!count) {
        rkre_text_puts(text, "none");
        return;
    }
    rkre_text_printf(text, "%zu task%s (", count, rkre_plural(count));
    uint32_t shown[SHAPES_SHOWN];
    size_t shown_count = 0;
    for (const rkre_outline_task *task = &outline->tasks[first]; count--; task++) {
        size_t at = 0;
        while (at < shown_count && shown[at] != task->summary)
            at++;
        if (at == SHAPES_SHOWN) {
            rkre_text_puts(text, "; others");
            break;
        }
        if (at < shown_count)
            continue;
        shown[shown_count++] = task->summary;
        rkre_text_puts(text, at ? "; " : "");
        rkre_text_puts(text, rkre_pool_get(&outline->pool, task->summary, NULL));
    }
    rkre_text_puts(text, ")");
}

static void report_tasks(rkre_differ *d, stretch tasks)
{
    rkre_text_puts(&d->name, "tasks");
    for (int side = 0; side < 2; side++) {
        d->places[side] = place_of(&d->sides[side], tasks.first[side], tasks.count[side]);
        describe_tasks(&d->sides[side], tasks.first[side], tasks.count[side], &d->values[side]);
    }
    rkre_differ_report(d, RKRE_DIFF_TASKS, NULL, -1);
}

static uint64_t task_key(const rkre_outline *outline, size_t task, int level)
{
    return outline->tasks[task].keys[level];
}

/* Inside a group that was tiled anew, tasks of one kind still show what changed. */
static void visit_retiled(matcher *m, stretch tasks, bool equal, int level)
{
    (void)level;
    if (equal)
        pair_tasks(m, tasks, true);
}

/* What `level` left unmatched is tried with the next, looser key. */
static void visit_tasks(matcher *m, stretch tasks, bool equal, int level)
{
    bool both = tasks.count[0] && tasks.count[1];
    if (!equal && both && level < RKRE_KEY_SHAPE && tasks.count[0] + tasks.count[1] > 2) {
        split(m, tasks, task_key, level + 1, visit_tasks);
    } else if (tasks.count[0] == tasks.count[1]) {
        pair_tasks(m, tasks, false);
    } else {
        report_tasks(m->d, tasks);
        if (both)
            split(m, tasks, task_key, RKRE_KEY_KIND, visit_retiled);
    }
}

static stretch tasks_of(const matcher *m, stretch submits)
{
    stretch tasks = {0};
    for (int side = 0; side < 2; side++) {
        if (!submits.count[side])
            continue;
        const rkre_outline_submit *first = &m->d->sides[side].submits[submits.first[side]];
        const rkre_outline_submit *last = first + submits.count[side] - 1;
        tasks.first[side] = first->first_task;
        tasks.count[side] = last->first_task + last->task_count - first->first_task;
    }
    return tasks;
}

static void match_tasks(matcher *m, stretch submits)
{
    split(m, tasks_of(m, submits), task_key, RKRE_KEY_EXACT, visit_tasks);
}

static void pair_submits(rkre_differ *d, size_t a, size_t b)
{
    const rkre_outline_submit *const pair[2] = {&d->sides[0].submits[a], &d->sides[1].submits[b]};
    for (int side = 0; side < 2; side++)
        d->places[side] = (rkre_diff_place){pair[side]->arguments.id, -1, -1, 0, NULL};
    rkre_differ_submits(d, pair);
}

static void report_submits(rkre_differ *d, stretch submits)
{
    rkre_text_puts(&d->name, "submits");
    for (int side = 0; side < 2; side++) {
        size_t count = submits.count[side];
        d->places[side] = (rkre_diff_place){-1, -1, -1, 0, NULL};
        if (count)
            d->places[side].submit = d->sides[side].submits[submits.first[side]].arguments.id;
        rkre_text_printf(&d->values[side], "%zu submit%s", count, rkre_plural(count));
    }
    rkre_differ_report(d, RKRE_DIFF_SUBMITS, NULL, -1);
}

/* The same tasks may be spread over more submits or fewer, so they are aligned across them. */
static void match_across_submits(matcher *m, stretch submits)
{
    if (!(m->d->unknown & RKRE_UNKNOWN_SUBMITS))
        report_submits(m->d, submits);
    match_tasks(m, submits);
    for (size_t a = submits.first[0]; a < submits.first[0] + submits.count[0]; a++) {
        uint32_t b = m->opposite[0][a];
        if (b == RKRE_NONE)
            continue;
        if (!m->straddles[0][a] && !m->straddles[1][b]) {
            pair_submits(m->d, a, b);
            continue;
        }
        for (rkre_diff_part part = RKRE_DIFF_SYNCS; part <= RKRE_DIFF_OUTPUTS; part++)
            if (part != RKRE_DIFF_BUFFERS)
                rkre_differ_skip(m->d, part, "the tasks are grouped into other submits");
    }
}

static uint64_t submit_key(const rkre_outline *outline, size_t index, int level)
{
    const rkre_outline_submit *submit = &outline->submits[index];
    uint64_t key = 0;
    for (size_t i = 0; i < submit->task_count; i++)
        key = rkre_hash_mix(key, task_key(outline, submit->first_task + i, level));
    return key;
}

/* Where an importer had to guess the submits, equal numbers of tasks count for more. */
static bool pair_one_to_one(const matcher *m, stretch submits, bool equal)
{
    stretch tasks = tasks_of(m, submits);
    bool guessed = m->d->unknown & RKRE_UNKNOWN_SUBMITS;
    return submits.count[0] == submits.count[1] &&
           (equal || !guessed || tasks.count[0] != tasks.count[1]);
}

static void visit_submits(matcher *m, stretch submits, bool equal, int level)
{
    if (!equal && level < RKRE_KEY_SHAPE && submits.count[0] && submits.count[1] &&
        submits.count[0] + submits.count[1] > 2) {
        split(m, submits, submit_key, level + 1, visit_submits);
    } else if (!pair_one_to_one(m, submits, equal)) {
        match_across_submits(m, submits);
    } else {
        for (size_t i = 0; i < submits.count[0] && m->d->status == 0; i++) {
            match_tasks(m, (stretch){{submits.first[0] + i, submits.first[1] + i}, {1, 1}});
            pair_submits(m->d, submits.first[0] + i, submits.first[1] + i);
        }
    }
}

/* Drops the other layers' tasks, so that none of them is taken for a counterpart. */
static void match_layers_alone(matcher *m)
{
    rkre_differ *d = m->d;
    stretch tasks = {0};
    for (int side = 0; side < 2; side++) {
        rkre_outline *outline = &d->sides[side];
        for (size_t i = 0; i < outline->task_count; i++)
            if (rkre_layer_is_chosen(d->options->layers[side], outline->tasks[i].layer))
                outline->tasks[tasks.count[side]++] = outline->tasks[i];
    }
    split(m, tasks, task_key, RKRE_KEY_EXACT, visit_tasks);
    if (!rkre_differ_wants(d, RKRE_DIFF_TASKS) &&
        d->totals->pairs < RKRE_MAX(tasks.count[0], tasks.count[1]))
        rkre_differ_skip(d, RKRE_DIFF_FIELDS, "some tasks have no counterpart");
}

void rkre_differ_match(rkre_differ *d)
{
    matcher m = {.d = d};
    stretch all = {{0, 0}, {d->sides[0].submit_count, d->sides[1].submit_count}};
    for (int side = 0; side < 2; side++) {
        m.opposite[side] = calloc(all.count[side] + 1, sizeof *m.opposite[side]);
        m.straddles[side] = calloc(all.count[side] + 1, sizeof *m.straddles[side]);
        for (size_t i = 0; m.opposite[side] && i < all.count[side]; i++)
            m.opposite[side][i] = RKRE_NONE;
    }
    if (!m.opposite[0] || !m.opposite[1] || !m.straddles[0] || !m.straddles[1])
        rkre_differ_out_of_memory(d);
    else if (d->layers_alone)
        match_layers_alone(&m);
    else if (d->unknown & RKRE_UNKNOWN_SUBMITS && !pair_one_to_one(&m, all, false))
        match_across_submits(&m, all);
    else
        split(&m, all, submit_key, RKRE_KEY_EXACT, visit_submits);
    for (int side = 0; side < 2; side++) {
        free(m.opposite[side]);
        free(m.straddles[side]);
    }
}
