#include "synth/emit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "core/word.h"
#include "synth/compile.h"

enum {
    VALUE_SHIFT = 16, /* of a register's value in its word */
    STRIDE_WORDS = 8,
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

struct rkre_emitter {
    const rkre_formulas *formulas;
    const rkre_signature *signature;
    int64_t constants[RKRE_PLAN_MAX_CONSTANTS];
    rkre_circuit *circuit;
    int64_t *values;
    rkre_entry_nodes *nodes;
    slot *slots; /* by level */
    size_t slot_count, slot_capacity;
    size_t start[LEVELS + 1];
    /* The task that was computed last, `stride` words with a last task's trailer. The next one
     * differs in few fields. */
    uint64_t *task;
    size_t stride;
    uint32_t amount; /* of a link to a task */
    size_t stale;    /* the first level of slots that `task` may not reflect */
};

size_t rkre_task_stride(const rkre_formulas *formulas)
{
    return rkre_align(formulas->order_count + RKRE_TRAILER_WORDS, STRIDE_WORDS);
}

/* The field's plain value, replaced by each later entry where its condition holds. */
static int field_node(rkre_emitter *emitter, const rkre_field *field, rkre_operand_id *operand,
                      rkre_error *err)
{
    const rkre_formulas *formulas = emitter->formulas;
    const rkre_formula_entry *plain = rkre_formulas_entry(formulas, field);
    *operand = plain ? plain->operand : RKRE_NO_OPERAND;
    int node = plain ? emitter->nodes[plain - formulas->entries].value
                     : rkre_circuit_constant(emitter->circuit, 0, err);
    for (size_t i = formulas->plain_count; i < formulas->entry_count; i++) {
        const rkre_entry_nodes *nodes = &emitter->nodes[i];
        if (formulas->entries[i].field != field)
            continue;
        if (formulas->entries[i].operand != *operand)
            return rkre_fail(err, "the entries of %s name different buffers", field->full_name);
        rkre_circuit_keep(emitter->circuit, nodes->condition);
        node = rkre_circuit_select(emitter->circuit, nodes->condition, nodes->value, node, err);
    }
    return node;
}

static int add_slot(rkre_emitter *emitter, size_t word, const rkre_field *field, rkre_error *err)
{
    rkre_operand_id operand;
    int node = field_node(emitter, field, &operand, err);
    if (node < 0)
        return -1;
    slot *added = RKRE_PUSH(emitter->slots, emitter->slot_count, emitter->slot_capacity);
    if (!added)
        return rkre_fail_memory(err);
    rkre_circuit_keep(emitter->circuit, node);
    *added = (slot){
        .mask = (uint64_t)field->mask << VALUE_SHIFT,
        .least = field->kind == RKRE_FIELD_SIGNED ? -(INT64_C(1) << (field->width - 1)) : 0,
        .span = field->mask >> field->low,
        .node = (uint32_t)node,
        .word = word,
        .shift = field->low + VALUE_SHIFT,
        .level = operand == RKRE_NO_OPERAND ? rkre_circuit_level(emitter->circuit, node) + 1
                                            : LEVEL_ADDRESS,
        .operand = operand,
        .field = field,
    };
    emitter->start[added->level + 1]++;
    return 0;
}

static int compare_slots(const void *left, const void *right)
{
    const slot *a = left, *b = right;
    if (a->level != b->level)
        return a->level - b->level;
    return a->word != b->word ? (int)a->word - (int)b->word : b->shift - a->shift;
}

static int lay_out_task(rkre_emitter *emitter, rkre_error *err)
{
    const rkre_formulas *formulas = emitter->formulas;
    for (size_t word = 0; word < formulas->order_count; word++) {
        uint16_t offset = formulas->order[word];
        const rkre_register *reg = rkre_dict_at(formulas->dict, offset);
        emitter->task[word] = rkre_word(rkre_offset_target(offset), offset, 0);
        for (size_t i = 0; reg && i < reg->field_count; i++)
            if (add_slot(emitter, word, &reg->fields[i], err) < 0)
                return -1;
    }
    if (emitter->slots)
        qsort(emitter->slots, emitter->slot_count, sizeof *emitter->slots, compare_slots);
    for (size_t level = 0; level < LEVELS; level++)
        emitter->start[level + 1] += emitter->start[level];

    uint64_t *trailer = emitter->task + formulas->order_count;
    if (rkre_soc_has(rkre_dict_soc(formulas->dict), RKRE_TRAIT_LAST_AMOUNT))
        trailer[1] = rkre_word(RKRE_TARGET_PC, RKRE_OFFSET_AMOUNT, 0);
    trailer[2] = rkre_word(RKRE_TARGET_MARKER, 0, 0);
    trailer[3] = rkre_word(RKRE_TARGET_START, RKRE_OFFSET_START, formulas->enable_mask);
    return 0;
}

static int build(rkre_emitter *emitter, rkre_error *err)
{
    const rkre_formulas *formulas = emitter->formulas;
    emitter->stride = rkre_task_stride(formulas);
    emitter->amount = rkre_soc_amount(rkre_dict_soc(formulas->dict), formulas->order_count);
    emitter->task = calloc(emitter->stride, sizeof *emitter->task);
    emitter->nodes = calloc(formulas->entry_count + 1, sizeof *emitter->nodes);
    if (!emitter->task || !emitter->nodes)
        return rkre_fail_memory(err);
    if (!(emitter->circuit = rkre_circuit_create(emitter->signature->input_count, err)) ||
        rkre_compile(formulas, emitter->signature, emitter->constants, emitter->circuit,
                     emitter->nodes, err) < 0 ||
        lay_out_task(emitter, err) < 0)
        return -1;
    emitter->values = rkre_circuit_finish(emitter->circuit, err);
    return emitter->values ? 0 : -1;
}

rkre_emitter *rkre_emitter_create(const rkre_formulas *formulas, const rkre_plan *plan,
                                  rkre_error *err)
{
    rkre_emitter *emitter = calloc(1, sizeof *emitter);
    if (!emitter) {
        (void)rkre_fail_memory(err);
        return NULL;
    }
    emitter->formulas = formulas;
    emitter->signature = plan->request.op->signature;
    memcpy(emitter->constants, plan->constants, sizeof emitter->constants);
    if (build(emitter, err) < 0) {
        rkre_emitter_free(emitter);
        return NULL;
    }
    return emitter;
}

void rkre_emitter_free(rkre_emitter *emitter)
{
    if (!emitter)
        return;
    rkre_circuit_free(emitter->circuit);
    free(emitter->nodes);
    free(emitter->slots);
    free(emitter->task);
    free(emitter);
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

static int compute_task(rkre_emitter *emitter, const rkre_tile *tile, rkre_error *err)
{
    size_t count = emitter->signature->input_count, changed = 0;
    while (changed < count && emitter->values[changed] == tile->inputs[changed])
        changed++;
    for (size_t i = changed; i < count; i++)
        emitter->values[i] = tile->inputs[i];
    emitter->stale = RKRE_MIN(emitter->stale, changed + 1);
    rkre_circuit_run(emitter->circuit, emitter->stale ? emitter->stale - 1 : 0);
    const int64_t *values = emitter->values;
    uint64_t *task = emitter->task;
    const slot *end = emitter->slots + emitter->start[LEVEL_ADDRESS];
    for (const slot *at = emitter->slots + emitter->start[emitter->stale]; at < end; at++)
        if (!put_field(task, at, values[at->node]))
            return refuse_value(at, values[at->node], err);
    emitter->stale = LEVEL_ADDRESS;
    return 0;
}

static int put_addresses(const rkre_emitter *emitter, const rkre_addresses *bases,
                         const rkre_tile *tile, uint64_t *task, rkre_error *err)
{
    for (size_t i = emitter->start[LEVEL_ADDRESS]; i < emitter->slot_count; i++) {
        const slot *at = &emitter->slots[i];
        int64_t offset = emitter->values[at->node];
        uint32_t base = bases->operands[at->operand] + tile->offsets[at->operand];
        int64_t address = rkre_operator_apply(RKRE_TERM_ADD, base, offset);
        if (address > 0 && at->field->scale > 1)
            address /= at->field->scale;
        if (!put_field(task, at, address))
            return refuse_value(at, address, err);
    }
    return 0;
}

int rkre_emit(rkre_emitter *emitter, const rkre_plan *plan, const rkre_addresses *at,
              uint64_t *words, rkre_error *err)
{
    size_t body = emitter->formulas->order_count, stride = emitter->stride;
    for (size_t index = 0; index < plan->tile_count; index++) {
        const rkre_tile *tile = &plan->tiles[index];
        uint64_t *task = words + index * stride;
        if (compute_task(emitter, tile, err) < 0)
            return rkre_fail_in(err, "task %zu", index);
        memcpy(task, emitter->task, stride * sizeof *task);
        if (put_addresses(emitter, at, tile, task, err) < 0)
            return rkre_fail_in(err, "task %zu", index);
        if (index + 1 == plan->tile_count || tile[1].core != tile->core)
            continue;
        uint32_t next = at->regcmd + (index + 1) * stride * sizeof *task;
        rkre_trailer_link(task + body, next, emitter->amount);
    }
    return 0;
}

void rkre_emit_move(const rkre_emitter *emitter, const rkre_addresses *from,
                    const rkre_addresses *to, uint64_t *words, size_t task_count)
{
    size_t stride = emitter->stride, end = task_count * stride;
    for (size_t i = emitter->start[LEVEL_ADDRESS]; i < emitter->slot_count; i++) {
        const slot *at = &emitter->slots[i];
        int64_t step = (int64_t)to->operands[at->operand] - from->operands[at->operand];
        if (at->field->scale > 1)
            step /= at->field->scale;
        uint64_t change = (uint64_t)step << at->shift;
        for (size_t word = at->word; step != 0 && word < end; word += stride)
            words[word] += change;
    }
    uint64_t change = ((uint64_t)to->regcmd - from->regcmd) << VALUE_SHIFT;
    for (size_t word = emitter->formulas->order_count; change != 0 && word < end; word += stride)
        words[word] += words[word] ? change : 0;
}

int rkre_emitter_visit(rkre_emitter *emitter, const rkre_plan *plan, size_t task, rkre_error *err)
{
    if (task >= plan->tile_count)
        return rkre_fail(err, "no task %zu: the last is %zu", task, plan->tile_count - 1);
    return compute_task(emitter, &plan->tiles[task], err);
}

const char *rkre_emitter_variable(const rkre_emitter *emitter, size_t index, int64_t *value)
{
    size_t inputs = emitter->signature->input_count;
    if (index >= emitter->signature->variable_count)
        return NULL;
    *value = index < inputs ? emitter->values[index] : emitter->constants[index - inputs];
    return emitter->signature->variables[index];
}

const rkre_formula_entry *rkre_emitter_source(const rkre_emitter *emitter, const rkre_field *field,
                                              int64_t *value)
{
    const rkre_formulas *formulas = emitter->formulas;
    const rkre_formula_entry *entry = rkre_formulas_entry(formulas, field);
    for (size_t i = formulas->plain_count; i < formulas->entry_count; i++)
        if (formulas->entries[i].field == field && emitter->values[emitter->nodes[i].condition])
            entry = &formulas->entries[i];
    *value = entry ? emitter->values[emitter->nodes[entry - formulas->entries].value] : 0;
    return entry;
}
