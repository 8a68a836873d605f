/* Looks registers and fields up. */
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "core/text.h"
#include "core/util.h"
#include "dict/tables.h"

const rkre_soc *rkre_dict_soc(const rkre_dict *dict)
{
    return dict->soc;
}

const char *rkre_dict_folder(const rkre_dict *dict)
{
    return dict->folder;
}

const rkre_register *rkre_dict_registers(const rkre_dict *dict, size_t *count)
{
    *count = dict->register_count;
    return dict->registers;
}

const rkre_field *rkre_dict_fields(const rkre_dict *dict, size_t *count)
{
    *count = dict->field_count;
    return dict->fields;
}

const rkre_register *rkre_dict_at(const rkre_dict *dict, uint16_t offset)
{
    uint16_t position = offset % 4 ? 0 : dict->position[offset / 4];
    return position ? &dict->registers[position - 1] : NULL;
}

/* What a name that is not spelled in full could mean. */
typedef struct matches {
    const void *last;
    size_t count;
    rkre_text names;
} matches;

static void add_match(matches *found, const void *item, const char *name)
{
    found->last = item;
    rkre_text_printf(&found->names, "%s%s", found->count++ ? ", " : "", name);
}

static const void *only_match(const rkre_dict *dict, matches *found, const char *what,
                              const char *name, rkre_error *err)
{
    if (found->count == 0)
        rkre_error_set(err, "the %s has no %s '%.80s'", dict->soc->title, what, name);
    if (found->count > 1)
        rkre_error_set(err, "'%s' could be %s", name, rkre_text_string(&found->names));
    rkre_text_free(&found->names);
    return found->count == 1 ? found->last : NULL;
}

/* Whether `name` is what follows some '_' of `full`. */
static bool is_short_form(const char *full, const char *name)
{
    size_t full_length = strlen(full), length = strlen(name);
    return full_length > length && full[full_length - length - 1] == '_' &&
           strcasecmp(full + full_length - length, name) == 0;
}

static const rkre_register *by_offset(const rkre_dict *dict, int64_t offset, const char *name,
                                      rkre_error *err)
{
    const rkre_register *reg = offset >= 0 && offset <= 0xffff ? rkre_dict_at(dict, offset) : NULL;
    if (!reg)
        rkre_error_set(err, "the %s has no register at %s%s", dict->soc->title, name,
                       strchr(name, 'x') || strchr(name, 'X') ? "" : " (write hex with 0x)");
    return reg;
}

const rkre_register *rkre_dict_alias(const rkre_dict *dict, const char *name)
{
    const rkre_register *end = dict->registers + dict->register_count;
    for (const rkre_register *reg = dict->registers; reg < end; reg++)
        if (reg->alias && strcasecmp(reg->alias->name, name) == 0)
            return reg;
    return NULL;
}

static const rkre_field *own_field(const rkre_register *reg, const char *name)
{
    for (size_t i = 0; reg && i < reg->field_count; i++)
        if (strcasecmp(reg->fields[i].name, name) == 0)
            return &reg->fields[i];
    return NULL;
}

const rkre_field *rkre_register_field(const rkre_register *reg, const char *name)
{
    const rkre_field *field = own_field(reg, name);
    if (field || !(field = own_field(reg->alias, name)))
        return field;
    for (size_t i = 0; i < reg->field_count; i++)
        if (reg->fields[i].mask == field->mask)
            return &reg->fields[i];
    return field;
}

const rkre_register *rkre_dict_register(const rkre_dict *dict, const char *name, rkre_error *err)
{
    int64_t offset;
    if (rkre_parse_int(name, &offset))
        return by_offset(dict, offset, name, err);
    if (strncasecmp(name, "REG_", 4) == 0)
        name += 4;
    const rkre_register *end = dict->registers + dict->register_count;
    for (const rkre_register *reg = dict->registers; reg < end; reg++)
        if (strcasecmp(reg->name, name) == 0)
            return reg;
    const rkre_register *renamed = rkre_dict_alias(dict, name);
    if (renamed)
        return renamed;
    matches found = {0};
    for (const rkre_register *reg = dict->registers; reg < end; reg++)
        if (is_short_form(reg->name, name))
            add_match(&found, reg, reg->name);
    return only_match(dict, &found, "register", name, err);
}

static const rkre_field *by_full_name(const rkre_dict *dict, const char *name, const char *dot,
                                      rkre_error *err)
{
    char register_name[96];
    snprintf(register_name, sizeof register_name, "%.*s", (int)(dot - name), name);
    const rkre_register *reg = rkre_dict_register(dict, register_name, err);
    if (!reg)
        return NULL;
    const rkre_field *field = rkre_register_field(reg, dot + 1);
    if (!field)
        rkre_error_set(err, "%s has no field '%.80s' on the %s", reg->name, dot + 1,
                       dict->soc->title);
    return field;
}

const rkre_field *rkre_dict_field(const rkre_dict *dict, const char *name, rkre_error *err)
{
    const char *dot = strchr(name, '.');
    if (dot)
        return by_full_name(dict, name, dot, err);
    matches found = {0};
    for (size_t i = 0; i < dict->field_count; i++)
        if (strcasecmp(dict->fields[i].name, name) == 0)
            add_match(&found, &dict->fields[i], dict->fields[i].full_name);
    const rkre_register *reg = found.count ? NULL : rkre_dict_register(dict, name, NULL);
    for (size_t i = 0; reg && i < reg->field_count; i++)
        add_match(&found, &reg->fields[i], reg->fields[i].full_name);
    for (size_t i = 0, named = found.count; !named && i < dict->register_count; i++) {
        const rkre_field *field = rkre_register_field(&dict->registers[i], name);
        if (field)
            add_match(&found, field, field->full_name);
    }
    return only_match(dict, &found, "field", name, err);
}
