#include "synth/template.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "synth/compile.h"

enum {
    VALUE_SHIFT = 16, /* of a register's value in its word */
    /* Levels of slots: constants, one for each input, and addresses. */
    LEVEL_ADDRESS = RKRE_PLAN_MAX_INPUTS + 1,
    LEVELS,
};

/* One field in one word of the body. */
typedef struct slot {
    uint64_t mask; /* in the word */
    int64_t least; /* of what the field holds */
    uint64_t span;
    uint32_t node, word;
    uint8_t shift, level;
    rkre_operand_id operand;
    const rkre_field *field;
} slot;

struct rkre_template {
    const rkre_formulas *formulas;
    const rkre_signature *signature;
    int64_t constants[RKRE_PLAN_MAX_CONSTANTS];
    rkre_circuit *circuit;
    int64_t *values;
    rkre_entry_nodes *nodes;
    slot *slots; /* by level */
    size_t slot_count, slot_capacity;
    size_t start[LEVELS + 1];
    rkre_pointer *pointers; /* for each slot of LEVEL_ADDRESS */
    rkre_block end;
    uint64_t *task; /* the one that was computed last; the next differs in few fields */
    size_t length;
    size_t stale; /* the first level of slots that `task` may not reflect */
};

/* The field's plain value, replaced by each later entry where its condition holds. */
static int field_node(rkre_template *body, const rkre_field *field, rkre_operand_id *operand,
                      rkre_error *err)
{
    const rkre_formulas *formulas = body->formulas;
    const rkre_formula_entry *plain = rkre_formulas_entry(formulas, field);
    *operand = plain ? plain->operand : RKRE_NO_OPERAND;
    int node = plain ? body->nodes[plain - formulas->entries].value
                     : rkre_circuit_constant(body->circuit, 0, err);
    for (size_t i = formulas->plain_count; i < formulas->entry_count; i++) {
        const rkre_entry_nodes *nodes = &body->nodes[i];
        if (formulas->entries[i].field != field)
            continue;
        if (formulas->entries[i].operand != *operand)
            return rkre_fail(err, "the entries of %s name different buffers", field->full_name);
        rkre_circuit_keep(body->circuit, nodes->condition);
        node = rkre_circuit_select(body->circuit, nodes->condition, nodes->value, node, err);
    }
    return node;
}

static int add_slot(rkre_template *body, size_t word, const rkre_field *field, rkre_error *err)
{
    rkre_operand_id operand;
    int node = field_node(body, field, &operand, err);
    if (node < 0)
        return -1;
    slot *added = RKRE_PUSH(body->slots, body->slot_count, body->slot_capacity);
    if (!added)
        return rkre_fail_memory(err);
    rkre_circuit_keep(body->circuit, node);
    *added = (slot){
        .mask = (uint64_t)field->mask << VALUE_SHIFT,
        .least = field->kind == RKRE_FIELD_SIGNED ? -(INT64_C(1) << (field->width - 1)) : 0,
        .span = field->mask >> field->low,
        .node = (uint32_t)node,
        .word = word,
        .shift = field->low + VALUE_SHIFT,
        .level = operand == RKRE_NO_OPERAND ? rkre_circuit_level(body->circuit, node) + 1
                                            : LEVEL_ADDRESS,
        .operand = operand,
        .field = field,
    };
    body->start[added->level + 1]++;
    return 0;
}

static int compare_slots(const void *left, const void *right)
{
    const slot *a = left, *b = right;
    if (a->level != b->level)
        return a->level - b->level;
    return a->word != b->word ? (int)a->word - (int)b->word : b->shift - a->shift;
}

static int lay_out_task(rkre_template *body, rkre_error *err)
{
    const rkre_formulas *formulas = body->formulas;
    for (size_t i = 0; i < formulas->order_count; i++) {
        uint16_t offset = formulas->order[i];
        const rkre_register *reg = rkre_dict_at(formulas->dict, offset);
        if (offset >> 12 >= body->end)
            continue;
        for (size_t field = 0; reg && field < reg->field_count; field++)
            if (add_slot(body, body->length, &reg->fields[field], err) < 0)
                return -1;
        body->task[body->length++] = rkre_word(rkre_offset_target(offset), offset, 0);
    }
    for (size_t i = formulas->plain_count; i < formulas->entry_count; i++)
        if (!formulas->entries[i].field)
            rkre_circuit_keep(body->circuit, body->nodes[i].value);
    if (body->slots)
        qsort(body->slots, body->slot_count, sizeof *body->slots, compare_slots);
    for (size_t level = 0; level < LEVELS; level++)
        body->start[level + 1] += body->start[level];
    return 0;
}

static int list_pointers(rkre_template *body, rkre_error *err)
{
    size_t first = body->start[LEVEL_ADDRESS];
    if (!(body->pointers = calloc(body->slot_count - first + 1, sizeof *body->pointers)))
        return rkre_fail_memory(err);
    for (size_t i = first; i < body->slot_count; i++) {
        const slot *at = &body->slots[i];
        body->pointers[i - first] =
            (rkre_pointer){at->word, at->operand, RKRE_MAX(at->field->scale, 1), at->shift};
    }
    return 0;
}

static int build(rkre_template *body, rkre_error *err)
{
    const rkre_formulas *formulas = body->formulas;
    body->task = calloc(formulas->order_count, sizeof *body->task);
    body->nodes = calloc(formulas->entry_count + 1, sizeof *body->nodes);
    if (!body->task || !body->nodes)
        return rkre_fail_memory(err);
    if (!(body->circuit = rkre_circuit_create(body->signature->input_count, err)) ||
        rkre_compile(formulas, body->signature, body->constants, body->circuit, body->nodes, err) <
            0 ||
        lay_out_task(body, err) < 0 || list_pointers(body, err) < 0)
        return -1;
    body->values = rkre_circuit_finish(body->circuit, err);
    return body->values ? 0 : -1;
}

static size_t constant_bytes(const rkre_signature *signature)
{
    return (signature->variable_count - signature->input_count) * sizeof(int64_t);
}

rkre_template *rkre_template_create(const rkre_formulas *formulas, const rkre_signature *signature,
                                    const int64_t *constants, rkre_block end, rkre_error *err)
{
    rkre_template *body = calloc(1, sizeof *body);
    if (!body) {
        (void)rkre_fail_memory(err);
        return NULL;
    }
    body->formulas = formulas;
    body->signature = signature;
    body->end = end;
    memcpy(body->constants, constants, constant_bytes(signature));
    if (build(body, err) < 0) {
        rkre_template_free(body);
        return NULL;
    }
    return body;
}

void rkre_template_free(rkre_template *body)
{
    if (!body)
        return;
    rkre_circuit_free(body->circuit);
    free(body->nodes);
    free(body->slots);
    free(body->pointers);
    free(body->task);
    free(body);
}

bool rkre_template_is(const rkre_template *body, const rkre_signature *signature,
                      const int64_t *constants, rkre_block end)
{
    return body->signature == signature && body->end == end &&
           memcmp(body->constants, constants, constant_bytes(signature)) == 0;
}

size_t rkre_template_length(const rkre_template *body)
{
    return body->length;
}

const rkre_formulas *rkre_template_formulas(const rkre_template *body)
{
    return body->formulas;
}

static int refuse_value(const slot *at, int64_t value, rkre_error *err)
{
    if (value == RKRE_UNDEFINED)
        return rkre_fail(err, "the formula of %s overflows or divides by zero",
                         at->field->full_name);
    return rkre_fail(err, "the formula of %s gives %" PRId64 ", which its %u bits cannot hold",
                     at->field->full_name, value, at->field->width);
}

static inline bool put_field(uint64_t *task, const slot *at, int64_t value)
{
    task[at->word] = (task[at->word] & ~at->mask) | ((uint64_t)value << at->shift & at->mask);
    return (uint64_t)value - (uint64_t)at->least <= at->span;
}

int rkre_template_compute(rkre_template *body, const int32_t *inputs, rkre_error *err)
{
    size_t count = body->signature->input_count, changed = 0;
    while (changed < count && body->values[changed] == inputs[changed])
        changed++;
    for (size_t i = changed; i < count; i++)
        body->values[i] = inputs[i];
    body->stale = RKRE_MIN(body->stale, changed + 1);
    rkre_circuit_run(body->circuit, body->stale ? body->stale - 1 : 0);
    const int64_t *values = body->values;
    uint64_t *task = body->task;
    const slot *end = body->slots + body->start[LEVEL_ADDRESS];
    for (const slot *at = body->slots + body->start[body->stale]; at < end; at++)
        if (!put_field(task, at, values[at->node]))
            return refuse_value(at, values[at->node], err);
    body->stale = LEVEL_ADDRESS;
    return 0;
}

int rkre_template_put(const rkre_template *body, const uint32_t *bases, uint64_t *words,
                      rkre_error *err)
{
    memcpy(words, body->task, body->length * sizeof *words);
    for (size_t i = body->start[LEVEL_ADDRESS]; i < body->slot_count; i++) {
        const slot *at = &body->slots[i];
        int64_t address =
            rkre_operator_apply(RKRE_TERM_ADD, bases[at->operand], body->values[at->node]);
        if (address > 0 && at->field->scale > 1)
            address /= at->field->scale;
        if (!put_field(words, at, address))
            return refuse_value(at, address, err);
    }
    return 0;
}

size_t rkre_template_pointers(const rkre_template *body, const rkre_pointer **pointers)
{
    *pointers = body ? body->pointers : NULL;
    return body ? body->slot_count - body->start[LEVEL_ADDRESS] : 0;
}

const char *rkre_template_variable(const rkre_template *body, size_t index, int64_t *value)
{
    const rkre_formulas *formulas = body->formulas;
    size_t inputs = body->signature->input_count, count = body->signature->variable_count;
    if (index < count) {
        *value = index < inputs ? body->values[index] : body->constants[index - inputs];
        return body->signature->variables[index];
    }
    for (size_t i = formulas->plain_count; i < formulas->entry_count; i++) {
        if (!formulas->entries[i].field && count++ == index) {
            *value = body->values[body->nodes[i].value];
            return formulas->entries[i].name;
        }
    }
    return NULL;
}

static bool writes(const rkre_template *body, uint16_t offset)
{
    for (size_t word = 0; word < body->length; word++)
        if (rkre_word_offset(body->task[word]) == offset)
            return true;
    return false;
}

const rkre_formula_entry *rkre_template_source(const rkre_template *body, const rkre_field *field,
                                               int64_t *value)
{
    const rkre_formulas *formulas = body->formulas;
    if (!writes(body, field->offset))
        return NULL;
    const rkre_formula_entry *entry = rkre_formulas_entry(formulas, field);
    for (size_t i = formulas->plain_count; i < formulas->entry_count; i++)
        if (formulas->entries[i].field == field && body->values[body->nodes[i].condition])
            entry = &formulas->entries[i];
    *value = entry ? body->values[body->nodes[entry - formulas->entries].value] : 0;
    return entry;
}
