#include "synth/gemm/emit.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "core/word.h"
#include "synth/gemm/compile.h"

enum {
    VALUE_SHIFT = 16, /* of a register's value in its word */
    STRIDE_WORDS = 8,
    /* Levels of slots: constants, one for each input, and addresses. */
    LEVEL_ADDRESS = RKRE_INPUT_COUNT + 1,
    LEVELS,
};

/* One field in one word of the body. */
typedef struct slot {
    uint64_t mask; /* in the word */
    int64_t least; /* of what the field holds */
    uint64_t span;
    uint32_t node, word;
    uint8_t shift, level;
    rkre_gemm_operand operand;
    const rkre_field *field;
} slot;

struct rkre_emitter {
    const rkre_gemm_dict *formulas;
    int64_t kind[RKRE_VARIABLE_COUNT]; /* without the inputs */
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
    size_t stale; /* the first level of slots that `task` may not reflect */
};

size_t rkre_task_stride(const rkre_gemm_dict *formulas)
{
    return rkre_align(formulas->order_count + RKRE_TRAILER_WORDS, STRIDE_WORDS);
}

/* The learned formulas know only the vendor's types. Every other one is an fp16 product with the
 * same bytes in a row, and written entries set what differs. */
static void get_kind(const rkre_plan *plan, int64_t kind[RKRE_VARIABLE_COUNT])
{
    const rkre_gemm *gemm = &plan->layout.gemm;
    rkre_dtype like = gemm->in == RKRE_INT8 || gemm->in == RKRE_INT4 ? gemm->in : RKRE_FP16;
    bool scaled = plan->layout.written == RKRE_INT8;
    kind[RKRE_VAR_DTYPE] = like;
    kind[RKRE_VAR_BITS] = rkre_dtype_bits(like);
    kind[RKRE_VAR_AC_NATIVE] = gemm->ac_native;
    kind[RKRE_VAR_B_NATIVE] = gemm->b_native;
    kind[RKRE_VAR_CORE_MASK] = 0;
    kind[RKRE_VAR_FOLDED] = plan->fold_width != 0;
    kind[RKRE_VAR_IN_TYPE] = gemm->in;
    kind[RKRE_VAR_OUT_TYPE] = plan->layout.written;
    kind[RKRE_VAR_OUT_BITS] = rkre_dtype_bits(plan->layout.written);
    kind[RKRE_VAR_OUT_SCALE] = scaled ? gemm->scale : 1;
    kind[RKRE_VAR_OUT_SHIFT] = scaled ? gemm->shift : 0;
    kind[RKRE_VAR_OUT_OFFSET] = scaled ? gemm->offset : 0;
}

/* The field's plain value, replaced by each later entry where its condition holds. */
static int field_node(rkre_emitter *emitter, const rkre_field *field, rkre_gemm_operand *operand,
                      rkre_error *err)
{
    const rkre_gemm_dict *formulas = emitter->formulas;
    const rkre_gemm_entry *plain = rkre_gemm_dict_entry(formulas, field);
    *operand = plain ? plain->operand : RKRE_GEMM_NO_OPERAND;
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
    rkre_gemm_operand operand;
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
        .level = operand == RKRE_GEMM_NO_OPERAND ? rkre_circuit_level(emitter->circuit, node) + 1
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
    const rkre_gemm_dict *formulas = emitter->formulas;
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

    /* The vendor ends a chain on the RK3566/8 without writing an amount. */
    uint64_t *trailer = emitter->task + formulas->order_count;
    if (rkre_dict_soc(formulas->dict)->id != RKRE_RK3568)
        trailer[1] = rkre_word(RKRE_TARGET_PC, RKRE_OFFSET_AMOUNT, 0);
    trailer[2] = rkre_word(RKRE_TARGET_MARKER, 0, 0);
    trailer[3] = rkre_word(RKRE_TARGET_START, RKRE_OFFSET_START, formulas->enable_mask);
    return 0;
}

static int build(rkre_emitter *emitter, rkre_error *err)
{
    const rkre_gemm_dict *formulas = emitter->formulas;
    emitter->stride = rkre_task_stride(formulas);
    emitter->task = calloc(emitter->stride, sizeof *emitter->task);
    emitter->nodes = calloc(formulas->entry_count + 1, sizeof *emitter->nodes);
    if (!emitter->task || !emitter->nodes)
        return rkre_fail_memory(err);
    if (!(emitter->circuit = rkre_circuit_create(RKRE_INPUT_COUNT, err)) ||
        rkre_gemm_compile(formulas, emitter->kind, emitter->circuit, emitter->nodes, err) < 0 ||
        lay_out_task(emitter, err) < 0)
        return -1;
    emitter->values = rkre_circuit_finish(emitter->circuit, err);
    return emitter->values ? 0 : -1;
}

rkre_emitter *rkre_emitter_create(const rkre_gemm_dict *formulas, const rkre_plan *plan,
                                  rkre_error *err)
{
    rkre_emitter *emitter = calloc(1, sizeof *emitter);
    if (!emitter) {
        (void)rkre_fail_memory(err);
        return NULL;
    }
    emitter->formulas = formulas;
    get_kind(plan, emitter->kind);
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

static inline void set_input(rkre_emitter *emitter, rkre_gemm_variable input, int64_t value)
{
    if (emitter->values[input] == value)
        return;
    emitter->values[input] = value;
    emitter->stale = RKRE_MIN(emitter->stale, (size_t)input + 1);
}

static void set_part(rkre_emitter *emitter, const rkre_plan *plan, const rkre_part *part)
{
    const rkre_layout *layout = &plan->layout;
    set_input(emitter, RKRE_VAR_K, layout->gemm.in == RKRE_TF32 ? 2 * layout->k : layout->k);
    set_input(emitter, RKRE_VAR_N, layout->n);
    set_input(emitter, RKRE_VAR_FOLD_WIDTH, plan->fold_width);
    set_input(emitter, RKRE_VAR_M, part->m);
    set_input(emitter, RKRE_VAR_TASKS, part->task_count);
    set_input(emitter, RKRE_VAR_FULL_M, part->full_m);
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

static int compute_task(rkre_emitter *emitter, const rkre_tile *tile, size_t position,
                        rkre_error *err)
{
    set_input(emitter, RKRE_VAR_FOLD_BANKS, tile->fold_banks);
    set_input(emitter, RKRE_VAR_TILE_M, tile->m);
    set_input(emitter, RKRE_VAR_TILE_LINES, tile->lines);
    set_input(emitter, RKRE_VAR_TILE_N, tile->n);
    set_input(emitter, RKRE_VAR_M0, tile->m0);
    set_input(emitter, RKRE_VAR_N0, tile->n0);
    set_input(emitter, RKRE_VAR_TASK, (int64_t)position);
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

static int put_addresses(const rkre_emitter *emitter, const uint32_t *bases, uint64_t *task,
                         rkre_error *err)
{
    for (size_t i = emitter->start[LEVEL_ADDRESS]; i < emitter->slot_count; i++) {
        const slot *at = &emitter->slots[i];
        int64_t offset = emitter->values[at->node];
        int64_t address = rkre_operator_apply(RKRE_TERM_ADD, bases[at->operand], offset);
        if (address > 0 && at->field->scale > 1)
            address /= at->field->scale;
        if (!put_field(task, at, address))
            return refuse_value(at, address, err);
    }
    return 0;
}

static void get_bases(const rkre_layout *layout, const rkre_part *part, const rkre_addresses *at,
                      uint32_t bases[RKRE_GEMM_OPERANDS])
{
    for (int operand = 0; operand < RKRE_GEMM_OPERANDS; operand++)
        bases[operand] = at->operands[operand] + part->slice * layout->bytes[operand];
    if (part->first_row == 0 && part->first_column == 0)
        return;
    bases[RKRE_GEMM_A] += part->first_row * layout->row_bytes;
    bases[RKRE_GEMM_B] += part->first_column * layout->row_bytes;
    bases[RKRE_GEMM_C] += rkre_layout_c_index(layout, part->first_row, part->first_column) *
                          rkre_matrix_element_bytes(layout->written);
}

static int emit_part(rkre_emitter *emitter, const rkre_plan *plan, const rkre_part *part,
                     const rkre_addresses *at, uint64_t *words, rkre_error *err)
{
    size_t body = emitter->formulas->order_count, stride = emitter->stride;
    uint32_t amount = rkre_soc_amount(plan->layout.gemm.soc, body);
    bool ends_core = part + 1 == plan->parts + plan->part_count || part[1].core != part->core;
    uint32_t bases[RKRE_GEMM_OPERANDS];
    get_bases(&plan->layout, part, at, bases);
    set_part(emitter, plan, part);
    for (size_t position = 0; position < part->task_count; position++) {
        size_t index = part->first_task + position;
        uint64_t *task = words + index * stride;
        if (compute_task(emitter, &plan->tiles[index], position, err) < 0)
            return rkre_fail_in(err, "task %zu", index);
        memcpy(task, emitter->task, stride * sizeof *task);
        if (put_addresses(emitter, bases, task, err) < 0)
            return rkre_fail_in(err, "task %zu", index);
        if (ends_core && position + 1 == part->task_count)
            break;
        uint32_t next = at->regcmd + (index + 1) * stride * sizeof *task;
        task[body] = rkre_word(RKRE_TARGET_PC, RKRE_OFFSET_LINK, next);
        task[body + 1] = rkre_word(RKRE_TARGET_PC, RKRE_OFFSET_AMOUNT, amount);
    }
    return 0;
}

int rkre_emit(rkre_emitter *emitter, const rkre_plan *plan, const rkre_addresses *at,
              uint64_t *words, rkre_error *err)
{
    for (size_t i = 0; i < plan->part_count; i++)
        if (emit_part(emitter, plan, &plan->parts[i], at, words, err) < 0)
            return -1;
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
    const rkre_part *part = plan->parts;
    while (task >= part->first_task + part->task_count)
        part++;
    set_part(emitter, plan, part);
    return compute_task(emitter, &plan->tiles[task], task - part->first_task, err);
}

const char *rkre_emitter_variable(const rkre_emitter *emitter, size_t index, int64_t *value)
{
    if (index >= RKRE_VARIABLE_COUNT)
        return NULL;
    *value = index < RKRE_INPUT_COUNT ? emitter->values[index] : emitter->kind[index];
    return rkre_variable_name(index);
}

const rkre_gemm_entry *rkre_emitter_source(const rkre_emitter *emitter, const rkre_field *field,
                                           int64_t *value)
{
    const rkre_gemm_dict *formulas = emitter->formulas;
    const rkre_gemm_entry *entry = rkre_gemm_dict_entry(formulas, field);
    for (size_t i = formulas->plain_count; i < formulas->entry_count; i++)
        if (formulas->entries[i].field == field && emitter->values[emitter->nodes[i].condition])
            entry = &formulas->entries[i];
    *value = entry ? emitter->values[emitter->nodes[entry - formulas->entries].value] : 0;
    return entry;
}
