#include "dict/doc/seen.h"

#include <stdlib.h>

#include "core/map.h"
#include "core/util.h"
#include "core/word.h"
#include "dict/store.h"

enum {
    MOST_COUNTED = 1000, /* distinct values of one field; later ones only widen its range */
    MOST_LISTED = 6,
};

typedef struct tally {
    int64_t value;
    uint64_t count;
} tally;

typedef struct values {
    tally *tallies;
    size_t count, capacity;
    int64_t min, max;
} values;

struct rkre_seen {
    const rkre_dict *dict;
    size_t field_count, slot_count, task_count;
    values *slots;  /* of each field, then of each register's bits outside its fields */
    rkre_map place; /* of a slot's value among its tallies */
};

rkre_seen *rkre_seen_create(const rkre_dict *dict, rkre_error *err)
{
    size_t fields, registers;
    rkre_dict_fields(dict, &fields);
    rkre_dict_registers(dict, &registers);
    rkre_seen *seen = calloc(1, sizeof *seen);
    values *slots = calloc(fields + registers + 1, sizeof *slots);
    if (!seen || !slots) {
        free(seen);
        free(slots);
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    *seen = (rkre_seen){dict, fields, fields + registers, .slots = slots};
    return seen;
}

void rkre_seen_free(rkre_seen *seen)
{
    if (!seen)
        return;
    for (size_t i = 0; i < seen->slot_count; i++)
        free(seen->slots[i].tallies);
    rkre_map_free(&seen->place);
    free(seen->slots);
    free(seen);
}

static bool count_value(rkre_seen *seen, size_t slot, int64_t value)
{
    values *known = &seen->slots[slot];
    uint64_t key = (uint64_t)slot << 32 | (uint32_t)value;
    const uint64_t *place = rkre_map_get(&seen->place, key);
    if (place) {
        known->tallies[*place].count++;
        return true;
    }
    known->min = known->count ? RKRE_MIN(known->min, value) : value;
    known->max = known->count ? RKRE_MAX(known->max, value) : value;
    if (known->count == MOST_COUNTED)
        return true;
    tally *fresh = RKRE_PUSH(known->tallies, known->count, known->capacity);
    if (fresh)
        *fresh = (tally){value, 1};
    return fresh && rkre_map_put(&seen->place, key, known->count - 1);
}

static bool count_word(rkre_seen *seen, uint64_t word)
{
    uint16_t offset = rkre_word_offset(word);
    uint32_t value = rkre_word_value(word);
    const rkre_register *reg = rkre_dict_at(seen->dict, offset);
    if (!reg || !rkre_target_fits(rkre_word_target(word), offset))
        return true;
    for (const rkre_field *field = reg->fields; field < reg->fields + reg->field_count; field++)
        if (field != reg->address &&
            !count_value(seen, field->index, rkre_field_stored(field, value)))
            return false;
    uint32_t rest = value & ~reg->known_mask;
    return (reg->field_count && !rest) || count_value(seen, seen->field_count + reg->index, rest);
}

int rkre_seen_add(rkre_seen *seen, const rkre_task *task, rkre_error *err)
{
    for (uint32_t i = 0; i < task->word_count; i++)
        if (!count_word(seen, task->words[i]))
            return rkre_fail_memory(err);
    seen->task_count++;
    return 0;
}

static bool is_commoner(const tally *a, const tally *b)
{
    return a->count != b->count ? a->count > b->count : a->value < b->value;
}

static json_t *commonest(const values *known)
{
    json_t *list = json_array();
    const tally *last = NULL;
    while (list && json_array_size(list) < RKRE_MIN(known->count, MOST_LISTED)) {
        const tally *next = NULL;
        for (const tally *t = known->tallies; t < known->tallies + known->count; t++)
            if ((!last || is_commoner(last, t)) && (!next || is_commoner(t, next)))
                next = t;
        if (!next || json_array_append_new(list, json_integer(next->value)) < 0) {
            json_decref(list);
            return NULL;
        }
        last = next;
    }
    return list;
}

static bool add_entry(json_t *entries, const char *name, const values *known)
{
    if (known->count == 0)
        return true;
    json_t *entry = json_pack("{ss sI sI sI so}", "name", name, "distinct",
                              (json_int_t)known->count, "min", (json_int_t)known->min, "max",
                              (json_int_t)known->max, "commonest", commonest(known));
    return json_array_append_new(entries, entry) == 0;
}

json_t *rkre_seen_file(const rkre_seen *seen, size_t file_count, rkre_error *err)
{
    json_t *file = json_pack("{si ss sI sI s[]}", "format", RKRE_DICT_VERSION, "soc",
                             rkre_dict_soc(seen->dict)->name, "files", (json_int_t)file_count,
                             "tasks", (json_int_t)seen->task_count, "values");
    json_t *entries = json_object_get(file, "values");
    size_t count;
    const rkre_register *registers = rkre_dict_registers(seen->dict, &count);
    bool good = file != NULL;
    for (const rkre_register *reg = registers; good && reg < registers + count; reg++) {
        good = add_entry(entries, reg->name, &seen->slots[seen->field_count + reg->index]);
        for (size_t i = 0; good && i < reg->field_count; i++)
            good = add_entry(entries, reg->fields[i].full_name, &seen->slots[reg->fields[i].index]);
    }
    if (good)
        return file;
    json_decref(file);
    rkre_error_set(err, "out of memory");
    return NULL;
}
