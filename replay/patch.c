#include "replay/patch.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "core/util.h"
#include "replay/edit.h"

/* Ends `text` at `separator`, and returns what followed, or NULL. */
static char *cut_at(char *text, char separator)
{
    char *at = strchr(text, separator);
    if (at)
        *at++ = '\0';
    return at;
}

static int parse_place(char *place, rkre_patch *patch, rkre_error *err)
{
    const char *task = cut_at(place, '.');
    if (!rkre_parse_int(task ? task : place, &patch->task) || patch->task < 0 ||
        (task && (!rkre_parse_int(place, &patch->submit) || patch->submit < 0)))
        return rkre_fail(err, "after '@' comes TASK or SUBMIT.TASK");
    return 0;
}

static int parse_value(const rkre_field *field, const char *text, rkre_patch *patch,
                       rkre_error *err)
{
    int64_t value = 0, most = field->mask >> field->low;
    int64_t least = field->kind == RKRE_FIELD_SIGNED ? -(most + 1) / 2 : 0;
    bool known = rkre_parse_int(text, &value);
    for (size_t i = 0; !known && i < field->value_count; i++)
        if ((known = strcasecmp(text, field->values[i].name) == 0))
            value = field->values[i].value;
    if (!known || value < least || value > most)
        return rkre_fail(err, "%s holds a number from %lld to %lld", field->full_name,
                         (long long)least, (long long)most);
    patch->offset = field->offset;
    patch->mask = field->mask;
    patch->value = rkre_field_set(field, 0, (uint32_t)value);
    return 0;
}

static int parse(const rkre_dict *dict, char *name, rkre_patch *patch, rkre_error *err)
{
    char *place = cut_at(name, '@'), *value = cut_at(name, '=');
    if (!value)
        return rkre_fail(err, "expected FIELD=VALUE");
    if (place && parse_place(place, patch, err) < 0)
        return -1;
    const rkre_register *reg = strchr(name, '.') ? NULL : rkre_dict_register(dict, name, NULL);
    int64_t offset = reg ? reg->offset : -1;
    /* A name that is both a field's and short for a register's means the field. */
    const rkre_field *field = rkre_dict_field(dict, name, err);
    bool whole_register =
        reg ? !field || strcasecmp(field->name, name) != 0 : rkre_parse_int(name, &offset);
    if (!whole_register)
        return field ? parse_value(field, value, patch, err) : -1;
    if (offset < 0 || offset > 0xffff)
        return rkre_fail(err, "an offset has 16 bits");
    const rkre_field all_bits = {
        .full_name = "a register", .offset = (uint16_t)offset, .mask = UINT32_MAX};
    return parse_value(&all_bits, value, patch, err);
}

int rkre_patch_parse(const rkre_dict *dict, const char *text, rkre_patch *patch, rkre_error *err)
{
    char copy[256];
    snprintf(copy, sizeof copy, "%s", text);
    *patch = (rkre_patch){.submit = -1, .task = -1};
    if (parse(dict, copy, patch, err) < 0)
        return rkre_fail_in(err, "'%.200s'", text);
    const rkre_register *reg = rkre_dict_at(dict, patch->offset);
    patch->reset = reg ? reg->reset : 0;
    return 0;
}

typedef enum patch_match {
    MATCH_NONE,
    MATCH_BLOCK,
    MATCH_WORD,
} patch_match;

static patch_match meet(const rkre_patch *patch, const rkre_submit *submit,
                        const rkre_replay_options *options)
{
    patch_match best = MATCH_NONE;
    for (const rkre_task *task = submit->tasks; task < submit->tasks + submit->task_count; task++) {
        if (options->select && !options->select(options->context, submit->id, task->index))
            continue;
        if (rkre_patch_meets_word(patch, submit->id, task))
            return MATCH_WORD;
        if (rkre_patch_meets_block(patch, submit->id, task))
            best = MATCH_BLOCK;
    }
    return best;
}

int rkre_patch_aim(rkre_patch *patch, rkre_reader *reader, const rkre_replay_options *options,
                   bool may_add, rkre_error *err)
{
    const rkre_event *event;
    patch_match best = MATCH_NONE;
    int got = rkre_reader_rewind(reader, err) < 0 ? -1 : 1;
    while (got > 0 && best != MATCH_WORD && (got = rkre_reader_next(reader, &event, err)) > 0) {
        patch_match found =
            event->kind == RKRE_EVENT_SUBMIT ? meet(patch, &event->submit, options) : MATCH_NONE;
        best = RKRE_MAX(best, found);
    }
    if (got < 0)
        return -1;
    patch->adds_word = best == MATCH_BLOCK && may_add;
    if (best == MATCH_WORD || patch->adds_word)
        return 0;
    return rkre_fail(err, "%s: register 0x%04x cannot be set: no chosen task writes it%s",
                     rkre_reader_name(reader), patch->offset,
                     may_add ? ", or starts its block" : "");
}
