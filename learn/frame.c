#include "learn/frame.h"

#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "dict/formula.h"
#include "learn/tiles.h"

enum {
    HOLD_BACK_EVERY = 5,
    TRAINING_ROWS = 6000, /* beyond which a capture's tasks are thinned for the search */
    LEAST_SHARE = 6,
    CODE_COST = 8,
};

void rkre_frame_free(rkre_frame *frame)
{
    for (size_t v = 0; v < frame->own_count; v++)
        free(frame->own_values[v]);
    free(frame->task_of);
    free(frame->groups);
    free(frame->twin_of);
    free(frame->training.bits);
    free(frame->held_back.bits);
    memset(frame, 0, sizeof *frame);
}

int rkre_frame_variable(const rkre_frame *frame, const char *name)
{
    for (size_t v = 0; v < frame->table.variable_count; v++)
        if (strcmp(frame->table.variables[v].name, name) == 0)
            return (int)v;
    return -1;
}

void rkre_frame_rows_of(const rkre_frame *frame, const rkre_track *track, rkre_rows rows)
{
    rkre_rows_clear(rows);
    for (size_t row = 0; row < frame->table.row_count; row++)
        if (rkre_track_value(track, frame->task_of[row]) != RKRE_ABSENT)
            rkre_rows_add(rows, row);
}

static bool is_formula_name(const char *name)
{
    rkre_formula *formula = rkre_formula_parse(name, NULL);
    bool is_name = formula && formula->name_count == 1 && strcmp(formula->names[0], name) == 0;
    rkre_formula_free(formula);
    return is_name;
}

/* Returns the labels to use, a bit each. */
static uint32_t choose_labels(rkre_frame *frame, const char *const *ignored)
{
    const rkre_samples *samples = frame->samples;
    uint32_t everywhere = UINT32_MAX, chosen = 0;
    for (size_t c = 0; c < samples->capture_count; c++)
        everywhere &= samples->captures[c].has;
    for (size_t i = 0; i < samples->label_count; i++) {
        bool wanted = true;
        for (const char *const *name = ignored; name && *name; name++)
            wanted = wanted && strcmp(*name, samples->label_names[i]) != 0;
        if (wanted && everywhere >> i & 1 && is_formula_name(samples->label_names[i]))
            chosen |= 1U << i;
        else if (wanted)
            frame->unusable |= 1U << i;
    }
    return chosen;
}

typedef struct turn {
    uint64_t rank, group;
    size_t task;
} turn;

static int compare_turns(const void *left, const void *right)
{
    const turn *a = left, *b = right;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    if (a->group != b->group)
        return a->group < b->group ? -1 : 1;
    return (a->task > b->task) - (a->task < b->task);
}

static size_t capture_of(const rkre_samples *samples, size_t task)
{
    return samples->jobs[samples->tasks[task].job].capture;
}

/* The order depends on labels alone, and not on the names of files or the order they came in. */
static void rank_tasks(const rkre_samples *samples, uint32_t labels, turn *turns)
{
    for (size_t first = 0, end = 0; first < samples->task_count; first = end) {
        size_t capture = capture_of(samples, first);
        uint64_t group = 1;
        for (size_t i = 0; i < samples->label_count; i++)
            if (labels >> i & 1)
                group = rkre_mix(group, (uint64_t)samples->captures[capture].labels[i]);
        uint64_t random = group;
        for (; end < samples->task_count && capture_of(samples, end) == capture; end++) {
            size_t other = first + rkre_random(&random) % (end - first + 1);
            turns[end] = (turn){turns[other].rank, group, end};
            turns[other].rank = end - first;
        }
    }
    qsort(turns, samples->task_count, sizeof *turns, compare_turns);
}

static int split_rows(rkre_frame *frame, const turn *turns, rkre_error *err)
{
    const rkre_samples *samples = frame->samples;
    size_t share = RKRE_MAX(TRAINING_ROWS / samples->capture_count, (size_t)LEAST_SHARE);
    rkre_map place_of = {0};
    for (size_t row = 0; row < samples->task_count; row++) {
        frame->task_of[row] = turns[row].task;
        frame->groups[row] = turns[row].group;
        const uint64_t *known = rkre_map_get(&place_of, turns[row].group);
        uint64_t place = known ? *known : place_of.count;
        if (!known && !rkre_map_put(&place_of, turns[row].group, place)) {
            rkre_map_free(&place_of);
            return rkre_fail_memory(err);
        }
        const rkre_sampled_task *task = &samples->tasks[turns[row].task];
        if (place % HOLD_BACK_EVERY == HOLD_BACK_EVERY - 1)
            rkre_rows_add(frame->held_back, row);
        else if (turns[row].rank < share || task->position == 0 || task->position + 1 == task->of)
            rkre_rows_add(frame->training, row);
    }
    rkre_map_free(&place_of);
    return 0;
}

/* Holds back the networks that the user named, or else every fifth in the order of their size, and
 * then of their labels. Of the others, the search sees each distinct layer once, and three of its
 * tasks. */
static int split_networks(rkre_frame *frame, const turn *turns, rkre_error *err)
{
    const rkre_samples *samples = frame->samples;
    uint64_t *hashes = calloc(samples->capture_count, sizeof *hashes);
    if (!hashes)
        return rkre_fail_memory(err);
    bool chosen = false;
    for (size_t row = 0; row < samples->task_count; row++) {
        const rkre_sampled_capture *layer =
            &samples->captures[capture_of(samples, turns[row].task)];
        hashes[layer->network] += (UINT64_C(1) << 44) + (turns[row].group >> 44);
        chosen |= layer->held_back;
    }
    rkre_map seen = {0};
    bool stored = true;
    for (size_t row = 0; row < samples->task_count && stored; row++) {
        size_t capture = capture_of(samples, turns[row].task), place = 0;
        const rkre_sampled_capture *layer = &samples->captures[capture];
        bool is_copy = false; /* of a network that is held back, as `*.rknn` would give */
        for (size_t other = 0; other < samples->capture_count; other++) {
            place += hashes[other] && hashes[other] < hashes[layer->network];
            is_copy |=
                hashes[other] == hashes[layer->network] && samples->captures[other].held_back;
        }
        const rkre_sampled_job *job = &samples->jobs[samples->tasks[turns[row].task].job];
        size_t position = turns[row].task - job->first_task;
        uint64_t key = rkre_mix(turns[row].group, position);
        frame->task_of[row] = turns[row].task;
        frame->groups[row] = turns[row].group;
        if (chosen ? layer->held_back : place % HOLD_BACK_EVERY == HOLD_BACK_EVERY - 1) {
            rkre_rows_add(frame->held_back, row);
        } else if (!is_copy && (position < 2 || position + 1 == job->task_count) &&
                   !rkre_map_get(&seen, key)) {
            rkre_rows_add(frame->training, row);
            stored = rkre_map_put(&seen, key, row);
        }
    }
    rkre_map_free(&seen);
    free(hashes);
    if (stored && !rkre_rows_count(frame->training))
        return rkre_fail(err, "every model is held back, so there is nothing to learn from");
    return stored ? 0 : rkre_fail_memory(err);
}

static int order_rows(rkre_frame *frame, uint32_t labels, rkre_error *err)
{
    size_t count = frame->samples->task_count;
    frame->task_of = calloc(count, sizeof *frame->task_of);
    frame->groups = calloc(count, sizeof *frame->groups);
    frame->twin_of = calloc(count, sizeof *frame->twin_of);
    frame->training = rkre_rows_create(count);
    frame->held_back = rkre_rows_create(count);
    frame->table.row_count = count;
    frame->table.groups = frame->groups;
    turn *turns = calloc(count, sizeof *turns);
    if (!turns || !frame->task_of || !frame->groups || !frame->twin_of || !frame->training.bits ||
        !frame->held_back.bits) {
        free(turns);
        return rkre_fail_memory(err);
    }
    rank_tasks(frame->samples, labels, turns);
    int status = (frame->samples->network_count ? split_networks : split_rows)(frame, turns, err);
    free(turns);
    return status;
}

/* A label of the same name wins. Labels that agree in every sample all stay, as rivals. */
static int add_variable(rkre_frame *frame, const char *name, rkre_variable_kind kind,
                        const int64_t *by_task, rkre_error *err)
{
    rkre_table *table = &frame->table;
    if (rkre_frame_variable(frame, name) >= 0)
        return 0;
    int64_t *values = calloc(table->row_count, sizeof *values);
    if (!values)
        return rkre_fail_memory(err);
    for (size_t row = 0; row < table->row_count; row++)
        values[row] = by_task[frame->task_of[row]];
    size_t index = frame->own_count++;
    frame->own_values[index] = values;
    rkre_table_add(table, name, kind, values);
    rkre_variable *variable = &table->variables[index];
    for (const char *const *code = frame->signature ? frame->signature->codes : NULL; code && *code;
         code++)
        variable->cost += strcmp(*code, name) == 0 ? CODE_COST : 0;
    bool useful = variable->step != 0;
    for (size_t v = 0; v < index && useful && kind != RKRE_VARIABLE_LABEL; v++)
        useful = memcmp(values, table->variables[v].values, table->row_count * sizeof *values) != 0;
    frame->useful |= (uint64_t)useful << index;
    return 0;
}

static int add_labels(rkre_frame *frame, uint32_t labels, int64_t *by_task, rkre_error *err)
{
    const rkre_samples *samples = frame->samples;
    for (size_t i = 0; i < samples->label_count; i++) {
        if (!(labels >> i & 1))
            continue;
        for (size_t task = 0; task < samples->task_count; task++)
            by_task[task] = samples->captures[capture_of(samples, task)].labels[i];
        if (add_variable(frame, samples->label_names[i], RKRE_VARIABLE_LABEL, by_task, err) < 0)
            return -1;
    }
    return 0;
}

static int add_positions(rkre_frame *frame, int64_t *by_task, rkre_error *err)
{
    static const char *const names[] = {"task", "tasks", "submit"};
    const rkre_samples *samples = frame->samples;
    for (size_t i = 0; i < RKRE_COUNT(names); i++) {
        for (size_t task = 0; task < samples->task_count; task++) {
            const rkre_sampled_task *own = &samples->tasks[task];
            size_t positions[] = {own->position, own->of, samples->jobs[own->job].submit};
            by_task[task] = (int64_t)positions[i];
        }
        if (add_variable(frame, names[i], RKRE_VARIABLE_TILE, by_task, err) < 0)
            return -1;
    }
    return 0;
}

/* Where jobs are cut into tiles, a case that only whole jobs happened to show is still more likely
 * to follow the tile than the job. */
static void prefer_tiles(rkre_frame *frame)
{
    uint64_t dearer = 0;
    for (const rkre_tile_variable *tile = frame->signature->observed; tile->name; tile++) {
        int part = rkre_frame_variable(frame, tile->name);
        int whole = tile->whole ? rkre_frame_variable(frame, tile->whole) : -1;
        if (part < 0 || whole < 0 || dearer >> whole & 1)
            continue;
        dearer |= UINT64_C(1) << whole;
        frame->table.variables[part].cost -= (int)(frame->useful >> part & 1);
        frame->table.variables[whole].cost += (int)(frame->useful >> part & 1);
    }
}

static int add_tiles(rkre_frame *frame, const rkre_dict *dict, int64_t *by_task, rkre_error *err)
{
    const rkre_signature *signature = frame->signature;
    size_t count = frame->samples->task_count;
    if (!signature || !signature->labels)
        return 0;
    int64_t(*values)[RKRE_MAX_OBSERVED] = calloc(count, sizeof *values);
    int status = values ? rkre_tiles_find(signature, frame->samples, dict, values, err)
                        : rkre_fail_memory(err);
    frame->tiled = status > 0;
    for (size_t i = 0; frame->tiled && status >= 0 && signature->observed[i].name; i++) {
        for (size_t task = 0; task < count; task++)
            by_task[task] = values[task][i];
        status = add_variable(frame, signature->observed[i].name, RKRE_VARIABLE_TILE, by_task, err);
    }
    free(values);
    prefer_tiles(frame);
    return status;
}

/* False if it needs a variable that the samples lack, or is undefined for one of them. */
static bool evaluate(const rkre_frame *frame, const rkre_formula *formula, int64_t *by_task)
{
    int variables[RKRE_MAX_VARIABLES];
    for (size_t i = 0; i < formula->name_count; i++)
        if (i == RKRE_MAX_VARIABLES ||
            (variables[i] = rkre_frame_variable(frame, formula->names[i])) < 0)
            return false;
    for (size_t row = 0; row < frame->table.row_count; row++) {
        int64_t values[RKRE_MAX_VARIABLES];
        for (size_t i = 0; i < formula->name_count; i++)
            values[i] = frame->table.variables[variables[i]].values[row];
        if ((by_task[frame->task_of[row]] = rkre_formula_eval(formula, values)) == RKRE_UNDEFINED)
            return false;
    }
    return true;
}

static int add_named_values(rkre_frame *frame, const rkre_formulas *formulas, int64_t *by_task,
                            rkre_error *err)
{
    uint64_t of_task = 0;
    for (size_t v = 0; v < frame->own_count; v++)
        of_task |= (uint64_t)(frame->table.variables[v].kind == RKRE_VARIABLE_TILE &&
                              !frame->table.variables[v].case_count)
                   << v;
    for (size_t i = 0; formulas && i < formulas->entry_count; i++) {
        const rkre_formula_entry *value = &formulas->entries[i];
        size_t index = frame->own_count;
        if (value->field || index == RKRE_MAX_VARIABLES ||
            !evaluate(frame, value->formula, by_task))
            continue;
        if (add_variable(frame, value->name, RKRE_VARIABLE_TILE, by_task, err) < 0)
            return -1;
        if (frame->own_count == index)
            continue;
        frame->named |= UINT64_C(1) << index;
        /* Most layers are one task. What they cannot tell apart more likely follows the task. */
        for (size_t n = 0; n < value->formula->name_count; n++)
            of_task |= (of_task >> rkre_frame_variable(frame, value->formula->names[n]) & 1)
                       << index;
        frame->table.variables[index].cost -= 2 * (int)(of_task >> index & 1);
    }
    return 0;
}

static int find_twins(rkre_frame *frame, rkre_error *err)
{
    rkre_map first_of = {0};
    bool stored = true;
    for (size_t row = 0; row < frame->table.row_count && stored; row++) {
        uint64_t hash = 1;
        for (size_t v = 0; v < frame->own_count; v++)
            hash = rkre_mix(hash, (uint64_t)frame->table.variables[v].values[row]);
        const uint64_t *first = rkre_map_get(&first_of, hash);
        frame->twin_of[row] = first ? (size_t)*first : row;
        stored = first || rkre_map_put(&first_of, hash, row);
    }
    rkre_map_free(&first_of);
    return stored ? 0 : rkre_fail_memory(err);
}

int rkre_frame_build(rkre_frame *frame, const rkre_samples *samples,
                     const rkre_signature *signature, const rkre_dict *dict,
                     const rkre_formulas *formulas, const char *const *ignored, rkre_error *err)
{
    frame->samples = samples;
    frame->signature = signature;
    uint32_t labels = choose_labels(frame, ignored);
    if (order_rows(frame, labels, err) < 0)
        return -1;
    int64_t *by_task = calloc(samples->task_count, sizeof *by_task);
    if (!by_task)
        return rkre_fail_memory(err);
    bool failed = add_labels(frame, labels, by_task, err) < 0 ||
                  add_tiles(frame, dict, by_task, err) < 0 ||
                  (samples->network_count ? add_named_values(frame, formulas, by_task, err)
                                          : add_positions(frame, by_task, err)) < 0;
    free(by_task);
    return failed ? -1 : find_twins(frame, err);
}
