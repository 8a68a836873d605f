/* Builds a dictionary from its JSON, and checks it. */
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "dict/store.h"
#include "dict/tables.h"

enum {
    MAX_NAME_LENGTH = 63
};

/* Zeroed memory that lasts as long as the dictionary. */
static void *allocate(rkre_dict *dict, size_t count, size_t size, rkre_error *err)
{
    void **block = RKRE_PUSH(dict->owned, dict->owned_count, dict->owned_capacity);
    if (block && (*block = calloc(count + 1, size)))
        return *block;
    rkre_error_set(err, "out of memory");
    return NULL;
}

/* Every string of a dictionary may reach a terminal, so control codes are refused here. */
static int check_text(const json_t *value, const char *key, rkre_error *err)
{
    if (!json_is_string(value))
        return rkre_fail(err, "\"%s\" must be a string", key);
    for (const unsigned char *c = (const unsigned char *)json_string_value(value); *c; c++)
        if (*c < 0x20 || *c == 0x7f || (c[0] == 0xc2 && c[1] < 0xa0))
            return rkre_fail(err, "\"%s\" holds a control code", key);
    return 0;
}

static int read_text(const json_t *object, const char *key, const char **text, rkre_error *err)
{
    const json_t *value = json_object_get(object, key);
    *text = "";
    if (!value)
        return 0;
    if (check_text(value, key, err) < 0)
        return -1;
    *text = json_string_value(value);
    return 0;
}

static int read_name(const json_t *object, const char **name, rkre_error *err)
{
    if (read_text(object, "name", name, err) < 0)
        return -1;
    size_t length = 0;
    while (isalnum((unsigned char)(*name)[length]) || (*name)[length] == '_')
        length++;
    if (!length || (*name)[length] || length > MAX_NAME_LENGTH)
        return rkre_fail(err, "\"name\" must be 1 to %d letters, digits and '_'", MAX_NAME_LENGTH);
    return 0;
}

/* Leaves `number` alone when the member is absent. */
static int read_number(const json_t *object, const char *key, uint32_t min, uint32_t max,
                       uint32_t *number, rkre_error *err)
{
    const json_t *value = json_object_get(object, key);
    if (!value)
        return 0;
    int64_t parsed = json_integer_value(value);
    bool valid = json_is_integer(value) ||
                 (json_is_string(value) && rkre_parse_int(json_string_value(value), &parsed));
    if (!valid || parsed < min || parsed > max)
        return rkre_fail(err, "\"%s\" must be a number from %u to 0x%x", key, min, max);
    *number = (uint32_t)parsed;
    return 0;
}

static int read_evidence(rkre_dict *dict, const json_t *object, const rkre_evidence **evidence,
                         size_t *count, rkre_error *err)
{
    const json_t *list = json_object_get(object, "evidence");
    if (list && !json_is_array(list))
        return rkre_fail(err, "\"evidence\" must be an array");
    if (!json_array_size(list))
        return 0;
    rkre_evidence *entries = allocate(dict, json_array_size(list), sizeof *entries, err);
    if (!entries)
        return -1;
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *entry = json_array_get(list, i);
        if (read_text(entry, "source", &entries[i].source, err) < 0 ||
            read_text(entry, "oracle", &entries[i].oracle, err) < 0 ||
            read_text(entry, "confidence", &entries[i].confidence, err) < 0 ||
            read_text(entry, "note", &entries[i].note, err) < 0)
            return rkre_fail_in(err, "evidence %zu", i);
    }
    *evidence = entries;
    *count = json_array_size(list);
    return 0;
}

static int read_bits(const json_t *object, rkre_field *field, rkre_error *err)
{
    const json_t *bits = json_object_get(object, "bits");
    char text[16] = "";
    if (json_is_integer(bits))
        snprintf(text, sizeof text, "%d", (int)RKRE_MIN(json_integer_value(bits), 99));
    else if (json_is_string(bits))
        snprintf(text, sizeof text, "%s", json_string_value(bits));
    char *colon = strchr(text, ':');
    if (colon)
        *colon = '\0';
    int64_t high, low;
    if (!rkre_parse_int(text, &high) || !rkre_parse_int(colon ? colon + 1 : text, &low) ||
        low < 0 || low > high || high > 31)
        return rkre_fail(err, "\"bits\" must be \"high:low\" or one bit, within 31:0");
    field->low = (unsigned)low;
    field->width = (unsigned)(high - low + 1);
    field->mask = (uint32_t)(((1ULL << field->width) - 1) << low);
    return 0;
}

static int read_kind(const json_t *object, rkre_field *field, rkre_error *err)
{
    const char *name, *access;
    if (read_text(object, "kind", &name, err) < 0 || read_text(object, "access", &access, err) < 0)
        return -1;
    if (*access && strcmp(access, "read") != 0 && strcmp(access, "write") != 0)
        return rkre_fail(err, "\"access\" must be read or write");
    field->written = strcmp(access, "write") == 0;
    for (rkre_field_kind kind = RKRE_FIELD_BITS; kind <= RKRE_FIELD_ADDRESS; kind++) {
        field->kind = kind;
        if (!*name || strcmp(name, rkre_field_kind_name(kind)) == 0)
            return 0;
    }
    return rkre_fail(
        err, "unknown kind '%.40s': choose bits, flag, count, minus-one, signed, enum or address",
        name);
}

static int read_values(rkre_dict *dict, const json_t *object, rkre_field *field, rkre_error *err)
{
    json_t *names = json_object_get(object, "values"), *name;
    if (!names)
        return 0;
    if (!json_is_object(names))
        return rkre_fail(err, "\"values\" must be an object");
    rkre_enum_value *values = allocate(dict, json_object_size(names), sizeof *values, err);
    if (!(field->values = values))
        return -1;
    const char *key;
    json_object_foreach (names, key, name) {
        int64_t value;
        if (!rkre_parse_int(key, &value) || value < 0 || value > field->mask >> field->low)
            return rkre_fail(err, "value '%.40s' is no number that fits the field", key);
        if (check_text(name, "values", err) < 0)
            return -1;
        values[field->value_count++] = (rkre_enum_value){(uint32_t)value, json_string_value(name)};
    }
    return 0;
}

static int read_field(rkre_dict *dict, const json_t *object, rkre_register *reg, rkre_field *field,
                      rkre_error *err)
{
    *field = (rkre_field){.reg = reg, .offset = reg->offset, .scale = 1};
    field->evidence = reg->evidence;
    field->evidence_count = reg->evidence_count;
    field->inferred = json_is_true(json_object_get(object, "inferred"));
    if (read_name(object, &field->name, err) < 0)
        return rkre_fail_in(err, "field %zu", reg->field_count);
    if (read_bits(object, field, err) < 0 || read_kind(object, field, err) < 0 ||
        read_number(object, "scale", 1, 1 << 20, &field->scale, err) < 0 ||
        read_text(object, "meaning", &field->meaning, err) < 0 ||
        read_text(object, "dispute", &field->dispute, err) < 0 ||
        read_values(dict, object, field, err) < 0 ||
        read_evidence(dict, object, &field->evidence, &field->evidence_count, err) < 0)
        return rkre_fail_in(err, "field %s", field->name);
    for (const rkre_field *other = reg->fields; other < field; other++)
        if (other->mask & field->mask || strcmp(other->name, field->name) == 0)
            return rkre_fail(err, "fields %s and %s share bits or a name", other->name,
                             field->name);
    size_t size = strlen(reg->name) + strlen(field->name) + 2;
    char *full_name = allocate(dict, size, 1, err);
    if (!(field->full_name = full_name))
        return -1;
    snprintf(full_name, size, "%s.%s", reg->name, field->name);
    return 0;
}

static int highest_bits_first(const void *a, const void *b)
{
    return (int)((const rkre_field *)b)->low - (int)((const rkre_field *)a)->low;
}

static int read_fields(rkre_dict *dict, const json_t *object, rkre_register *reg, rkre_error *err)
{
    const json_t *list = json_object_get(object, "fields");
    if (list && !json_is_array(list))
        return rkre_fail(err, "\"fields\" must be an array");
    rkre_field *fields = dict->fields + dict->field_count;
    reg->fields = fields;
    for (; reg->field_count < json_array_size(list); reg->field_count++) {
        const json_t *field = json_array_get(list, reg->field_count);
        if (read_field(dict, field, reg, &fields[reg->field_count], err) < 0)
            return -1;
    }
    qsort(fields, reg->field_count, sizeof *fields, highest_bits_first);
    for (rkre_field *field = fields; field < fields + reg->field_count; field++) {
        field->index = dict->field_count++;
        reg->known_mask |= field->mask;
        if (field->kind == RKRE_FIELD_ADDRESS)
            reg->address = field;
    }
    return 0;
}

/* A field of an alias has the index of a field that shares its bits, if there is one. */
static int read_alias(rkre_dict *dict, const json_t *object, rkre_register *reg, rkre_error *err)
{
    const json_t *list = json_object_get(object, "fields");
    rkre_register *alias = allocate(dict, 1, sizeof *alias, err);
    rkre_field *fields = allocate(dict, json_array_size(list), sizeof *fields, err);
    if (!alias || !fields)
        return -1;
    *alias = *reg;
    alias->fields = fields;
    if (read_name(object, &alias->name, err) < 0)
        return -1;
    for (alias->field_count = 0; alias->field_count < json_array_size(list); alias->field_count++) {
        rkre_field *field = &fields[alias->field_count];
        if (read_field(dict, json_array_get(list, alias->field_count), alias, field, err) < 0)
            return -1;
        if (!reg->field_count)
            return rkre_fail(err, "it has fields, but its register has none");
        field->reg = reg;
        field->index = reg->fields[0].index;
        for (size_t i = 0; i < reg->field_count; i++)
            if (reg->fields[i].mask & field->mask)
                field->index = reg->fields[i].index;
    }
    reg->alias = alias;
    return 0;
}

static int read_register(rkre_dict *dict, const json_t *object, rkre_register *reg, rkre_error *err)
{
    reg->inferred = json_is_true(json_object_get(object, "inferred"));
    reg->port = json_is_true(json_object_get(object, "port"));
    if (read_name(object, &reg->name, err) < 0 ||
        read_text(object, "block", &reg->block, err) < 0 ||
        read_text(object, "meaning", &reg->meaning, err) < 0 ||
        read_text(object, "dispute", &reg->dispute, err) < 0 ||
        read_number(object, "reset", 0, UINT32_MAX, &reg->reset, err) < 0 ||
        read_evidence(dict, object, &reg->evidence, &reg->evidence_count, err) < 0 ||
        read_fields(dict, object, reg, err) < 0)
        return -1;
    const json_t *alias = json_object_get(object, "alias");
    return alias && read_alias(dict, alias, reg, err) < 0 ? rkre_fail_in(err, "alias") : 0;
}

/* Notes each register's place in the list under its offset, and counts the fields. */
static int index_registers(rkre_dict *dict, const json_t *list, size_t *field_count,
                           rkre_error *err)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *object = json_array_get(list, i);
        uint32_t offset = 1;
        if (read_number(object, "offset", 0, 0xfffc, &offset, err) < 0)
            return rkre_fail_in(err, "register %zu of the list", i);
        if (offset % 4)
            return rkre_fail(err, "register %zu of the list: \"offset\" must be a multiple of 4",
                             i);
        if (dict->position[offset / 4])
            return rkre_fail(err, "register 0x%04x is listed twice", offset);
        size_t fields = json_array_size(json_object_get(object, "fields"));
        if (fields > 32)
            return rkre_fail(err, "register 0x%04x has more fields than bits", offset);
        dict->position[offset / 4] = (uint16_t)(i + 1);
        *field_count += fields;
    }
    return 0;
}

static int read_registers(rkre_dict *dict, rkre_error *err)
{
    const json_t *list = json_object_get(dict->json, "registers");
    size_t field_count = 0;
    if (!json_is_array(list))
        return rkre_fail(err, "\"registers\" must be an array");
    if (index_registers(dict, list, &field_count, err) < 0 ||
        !(dict->registers = allocate(dict, json_array_size(list), sizeof(rkre_register), err)) ||
        !(dict->fields = allocate(dict, field_count, sizeof(rkre_field), err)))
        return -1;
    for (size_t slot = 0; slot < RKRE_COUNT(dict->position); slot++) {
        if (!dict->position[slot])
            continue;
        rkre_register *reg = &dict->registers[dict->register_count];
        *reg = (rkre_register){.index = dict->register_count++, .offset = (uint16_t)(slot * 4)};
        if (read_register(dict, json_array_get(list, dict->position[slot] - 1U), reg, err) < 0)
            return rkre_fail_in(err, "register 0x%04x", reg->offset);
        dict->position[slot] = (uint16_t)dict->register_count;
    }
    return 0;
}

static rkre_dict *build(const rkre_soc *soc, const char *folder, bool built_in,
                        rkre_dict_file *file, rkre_error *err)
{
    rkre_dict *dict = calloc(1, sizeof *dict);
    if (!dict || (folder && !(dict->folder = strdup(folder)))) {
        free(dict);
        json_decref(file->json);
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    dict->soc = soc;
    dict->json = file->json;
    if (read_registers(dict, err) < 0)
        rkre_error_prefix(err, "%s", file->name);
    else if (rkre_dict_bind(dict, built_in, err) == 0)
        return dict;
    rkre_dict_free(dict);
    return NULL;
}

rkre_dict *rkre_dict_load(const rkre_soc *soc, const char *folder, rkre_error *err)
{
    rkre_dict_file file;
    if (rkre_dict_file_load(soc, folder, "registers.json", &file, err) <= 0)
        return NULL;
    return build(soc, folder, !folder, &file, err);
}

rkre_dict *rkre_dict_parse(const rkre_soc *soc, const char *name, const char *text, size_t length,
                           rkre_error *err)
{
    rkre_dict_file file;
    if (rkre_dict_file_parse(soc, name, text, length, &file, err) <= 0)
        return NULL;
    return build(soc, NULL, false, &file, err);
}

void rkre_dict_free(rkre_dict *dict)
{
    if (!dict)
        return;
    for (size_t i = 0; i < dict->owned_count; i++)
        free(dict->owned[i]);
    free(dict->owned);
    rkre_dict_unbind(dict);
    json_decref(dict->json);
    free(dict->folder);
    free(dict);
}
