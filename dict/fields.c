/* Binds the entries of fields.inc, by bindings.json and otherwise by name. */
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "dict/formula.h"
#include "dict/store.h"
#include "dict/tables.h"

enum {
    MAX_OPERANDS = 8
};

static const struct {
    rkre_block block;
    const char *key, *name;
} entries[] = {
#define FIELD(block, entry, name) {RKRE_BLOCK_##block, #entry, name},
#include "dict/fields.inc"
#undef FIELD
};

struct rkre_derived {
    rkre_field field;
    int64_t constant;
    rkre_formula *formula; /* NULL for a constant */
    const rkre_field *operands[MAX_OPERANDS];
};

typedef struct binder {
    rkre_dict *dict;
    bool own_file;      /* the bindings came with the dictionary, so each must hold */
    bool own_registers; /* it is not the built-in dictionary */
} binder;

/* Whether a user's register is cut as the built-in one's alias is. */
static bool is_cut_as(const rkre_register *reg, const rkre_register *alias)
{
    if (!reg || !alias || reg->field_count != alias->field_count)
        return false;
    for (size_t i = 0; i < reg->field_count; i++)
        if (reg->fields[i].mask != alias->fields[i].mask)
            return false;
    return true;
}

/* A field that a user has renamed is found by the bits that it has in the built-in dictionary. A
 * register that the built-in one corrects is read as corrected. */
static const rkre_field *find(binder *b, const char *name)
{
    rkre_dict *dict = b->dict;
    const rkre_field *field = rkre_dict_field(dict, name, NULL);
    if (!b->own_registers || (field && b->own_file))
        return field;
    if (!dict->built_in && !(dict->built_in = rkre_dict_load(dict->soc, NULL, NULL))) {
        b->own_registers = false;
        return field;
    }
    const rkre_field *known = rkre_dict_field(dict->built_in, name, NULL);
    const rkre_register *reg = known ? rkre_dict_at(dict, known->offset) : NULL;
    bool agrees = reg && field && field->offset == known->offset && field->mask == known->mask;
    if (reg && !agrees && is_cut_as(reg, known->reg->alias))
        return known;
    if (field)
        return field;
    for (size_t i = 0; reg && i < reg->field_count; i++)
        if (reg->fields[i].mask == known->mask)
            return &reg->fields[i];
    return NULL;
}

static struct rkre_derived *derive(binder *b, size_t id, rkre_error *err)
{
    struct rkre_derived *derived = b->dict->derived[id] = calloc(1, sizeof *derived);
    if (!derived) {
        (void)rkre_fail_memory(err);
        return NULL;
    }
    derived->field = (rkre_field){.name = strchr(entries[id].name, '.') + 1,
                                  .full_name = entries[id].name,
                                  .width = 32,
                                  .mask = UINT32_MAX,
                                  .kind = RKRE_FIELD_COUNT,
                                  .scale = 1,
                                  .meaning = "",
                                  .dispute = "",
                                  .derived = derived};
    b->dict->bound.all[id] = &derived->field;
    return derived;
}

/* Messages name a formula by its first field, whose register tells when it was written. */
static int bind_formula(binder *b, size_t id, const char *text, rkre_error *err)
{
    struct rkre_derived *derived = derive(b, id, err);
    const rkre_formula *formula = derived ? derived->formula = rkre_formula_parse(text, err) : NULL;
    if (!formula)
        return -1;
    if (!formula->name_count || formula->name_count > MAX_OPERANDS)
        return rkre_fail(err, "a formula takes 1 to %d fields", MAX_OPERANDS);
    for (size_t i = 0; i < formula->name_count; i++) {
        if ((derived->operands[i] = find(b, formula->names[i])))
            continue;
        b->dict->bound.all[id] = NULL;
        return b->own_file ? rkre_fail(err, "there is no field %.80s", formula->names[i]) : 0;
    }
    const rkre_field *first = derived->operands[0];
    derived->field.reg = first->reg;
    derived->field.offset = first->offset;
    derived->field.name = first->name;
    derived->field.full_name = first->full_name;
    if (formula->term_count == 1)
        b->dict->bound.all[id] = first;
    return 0;
}

static int bind(binder *b, size_t id, const json_t *binding, rkre_error *err)
{
    if (!binding) {
        b->dict->bound.all[id] = find(b, entries[id].name);
    } else if (json_is_string(binding)) {
        return bind_formula(b, id, json_string_value(binding), err);
    } else if (json_is_integer(binding)) {
        struct rkre_derived *derived = derive(b, id, err);
        if (!derived)
            return -1;
        derived->constant = (int32_t)json_integer_value(binding);
    } else if (!(b->dict->declared_absent[id] = json_is_null(binding))) {
        return rkre_fail(err, "must be a field, a formula, a whole number or null");
    }
    return 0;
}

static int bind_all(binder *b, json_t *bindings, rkre_error *err)
{
    for (size_t id = 0; id < RKRE_SETTING_COUNT; id++) {
        if (bind(b, id, json_object_get(bindings, entries[id].key), err) < 0)
            return rkre_fail_in(err, "\"%s\"", entries[id].key);
        json_object_del(bindings, entries[id].key);
    }
    const char *left = json_object_iter_key(json_object_iter(bindings));
    return left ? rkre_fail(err, "rkre has no entry \"%.40s\" to bind", left) : 0;
}

int rkre_dict_bind(rkre_dict *dict, bool built_in, rkre_error *err)
{
    binder b = {.dict = dict, .own_registers = !built_in};
    rkre_dict_file file;
    int found = rkre_dict_file_load(dict->soc, dict->folder, "bindings.json", &file, err);
    b.own_file = found > 0 && (built_in || dict->folder);
    if (found == 0 && dict->folder)
        found = rkre_dict_file_load(dict->soc, NULL, "bindings.json", &file, err);
    if (found < 0)
        return -1;
    json_t *bindings = json_object_get(file.json, "bindings");
    int status = found && !json_is_object(bindings)
                     ? rkre_fail(err, "\"bindings\" must be an object")
                     : bind_all(&b, bindings, err);
    json_decref(file.json);
    return status < 0 ? rkre_fail_in(err, "%s", file.name) : 0;
}

void rkre_dict_unbind(rkre_dict *dict)
{
    for (size_t id = 0; id < RKRE_SETTING_COUNT; id++) {
        if (dict->derived[id])
            rkre_formula_free(dict->derived[id]->formula);
        free(dict->derived[id]);
    }
    rkre_dict_free(dict->built_in);
}

/* A result that is undefined, or that no register could hold, is all ones. */
int64_t rkre_derived_value(const struct rkre_derived *derived, const rkre_regfile *regs)
{
    int64_t values[MAX_OPERANDS];
    if (!derived->formula)
        return derived->constant;
    for (size_t i = 0; i < derived->formula->name_count; i++)
        values[i] = rkre_regfile_quantity(regs, derived->operands[i]);
    int64_t value = rkre_formula_eval(derived->formula, values);
    return value >= INT32_MIN && value <= UINT32_MAX ? value : UINT32_MAX;
}

const rkre_fields *rkre_dict_bindings(const rkre_dict *dict)
{
    return &dict->bound;
}

const char *rkre_setting_name(rkre_setting_id id)
{
    return entries[id].name;
}

rkre_block rkre_setting_block(rkre_setting_id id)
{
    return entries[id].block;
}

const char *rkre_dict_lacks(const rkre_dict *dict, uint32_t enable)
{
    for (size_t id = 0; id < RKRE_SETTING_FIRST_OPTIONAL; id++)
        if (!dict->bound.all[id] && !dict->declared_absent[id] &&
            enable & rkre_block_enable(entries[id].block))
            return entries[id].name;
    return NULL;
}

uint32_t rkre_dict_bound_bits(const rkre_dict *dict, const rkre_register *reg)
{
    uint32_t bits = 0;
    for (size_t id = 0; id < RKRE_SETTING_COUNT; id++) {
        const rkre_field *field = dict->bound.all[id];
        bool derived = field && field->derived;
        const rkre_field *const *read = derived ? field->derived->operands : &field;
        for (size_t i = 0; i < (derived ? MAX_OPERANDS : 1) && read[i]; i++)
            bits |= read[i]->offset == reg->offset ? read[i]->mask : 0;
    }
    return bits;
}
