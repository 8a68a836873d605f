#include "replay/gaps.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/output.h"
#include "core/util.h"
#include "decode/cursor.h"
#include "npu/model.h"

enum {
    MOST_PER_TASK = 8
};

typedef struct gap {
    rkre_kick_result first;
    uint64_t tasks;
    rkre_text place;
} gap;

typedef struct gaps {
    rkre_model *model;
    rkre_regfile regs;
    gap *items;
    size_t count, capacity;
} gaps;

/* A field stands for one mode, whatever sizes its reason quotes. */
static bool is_same(const rkre_kick_result *a, const rkre_kick_result *b)
{
    return a->field == b->field && (a->field || strcmp(a->reason, b->reason) == 0);
}

static bool count_gap(gaps *all, const rkre_step *step, const rkre_kick_result *result)
{
    for (gap *known = all->items; known && known < all->items + all->count; known++)
        if (is_same(&known->first, result))
            return ++known->tasks;
    if (!RKRE_PUSH(all->items, all->count, all->capacity))
        return false;
    gap *added = &all->items[all->count - 1];
    *added = (gap){.first = *result, .tasks = 1};
    if (step->layer)
        rkre_layer_text(step->layer, &added->place);
    else
        rkre_text_printf(&added->place, "submit %u task %u", step->submit->id, step->task->index);
    return !added->place.failed;
}

/* Turns off a mode that is refused outright, so that the next one of the task shows. */
static bool turn_off(gaps *all, const rkre_dict *dict, const rkre_kick_result *result)
{
    const char *verdict = strrchr(result->reason, ':');
    const rkre_field *field = result->field ? rkre_dict_field(dict, result->field, NULL) : NULL;
    if (!field || !field->reg || !verdict || strcmp(verdict, ": not modelled") != 0)
        return false;
    uint32_t held = rkre_regfile_read(&all->regs, field->offset);
    uint32_t change = (held ^ field->reg->reset) & field->mask;
    rkre_regfile_write(&all->regs, field->offset, held ^ change);
    return change != 0;
}

static bool check_task(gaps *all, const rkre_step *step)
{
    all->regs = *step->regs;
    for (int turn = 0; turn < MOST_PER_TASK; turn++) {
        rkre_kick_result result;
        rkre_model_check(all->model, &all->regs, step->enable, &result);
        if (result.end != RKRE_KICK_UNSUPPORTED)
            break;
        if (!count_gap(all, step, &result))
            return false;
        if (!turn_off(all, step->dict, &result))
            break;
    }
    return true;
}

int rkre_gaps_text(rkre_reader *reader, const rkre_dict *dict, rkre_text *text, rkre_error *err)
{
    gaps all = {.model = rkre_model_create(dict, NULL, err)};
    rkre_cursor *cursor = all.model ? rkre_cursor_create(dict, err) : NULL;
    const rkre_step *step;
    int more = cursor ? 1 : -1;
    while (more > 0 && (more = rkre_cursor_read(cursor, reader, &step, err)) > 0)
        if (!check_task(&all, step))
            more = rkre_fail_memory(err);
    for (size_t i = 0; i < all.count; i++) {
        gap *it = &all.items[i];
        rkre_text_printf(text, "%s (%" PRIu64 " task%s, first in %s)\n", it->first.reason,
                         it->tasks, rkre_plural(it->tasks), rkre_text_string(&it->place));
        rkre_text_free(&it->place);
    }
    free(all.items);
    rkre_cursor_free(cursor);
    rkre_model_free(all.model);
    return more;
}
