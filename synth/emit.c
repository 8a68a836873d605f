#include "synth/emit.h"

#include <stdlib.h>
#include <string.h>

#include "dict/fields.h"
#include "synth/dpu/dpu.h"

enum {
    VALUE_SHIFT = 16, /* of a register's value in its word */
    STRIDE_WORDS = 8,
    TABLE_WORDS = 2 * (1 + RKRE_TABLE_ENTRIES),
    MAX_FILES = 8,
    MAX_TEMPLATES = 64,
};

struct rkre_emitter {
    const rkre_dict *dict;
    struct {
        const rkre_signature *signature;
        rkre_formulas *formulas;
    } files[MAX_FILES];
    rkre_template *templates[MAX_TEMPLATES];
    size_t template_count;
    rkre_task_shape shapes[RKRE_PLAN_MAX_FORMS];
    bool writes_last_amount;
};

rkre_emitter *rkre_emitter_create(const rkre_dict *dict, rkre_error *err)
{
    rkre_emitter *emitter = calloc(1, sizeof *emitter);
    if (!emitter) {
        (void)rkre_fail_memory(err);
        return NULL;
    }
    emitter->dict = dict;
    emitter->writes_last_amount = rkre_soc_has(rkre_dict_soc(dict), RKRE_TRAIT_LAST_AMOUNT);
    return emitter;
}

static void drop_templates(rkre_emitter *emitter)
{
    while (emitter->template_count)
        rkre_template_free(emitter->templates[--emitter->template_count]);
}

void rkre_emitter_free(rkre_emitter *emitter)
{
    if (!emitter)
        return;
    drop_templates(emitter);
    for (size_t i = 0; i < MAX_FILES; i++)
        rkre_formulas_free(emitter->files[i].formulas);
    free(emitter);
}

static const rkre_formulas *formulas_of(rkre_emitter *emitter, const rkre_signature *signature,
                                        rkre_error *err)
{
    size_t i = 0;
    while (emitter->files[i].formulas && emitter->files[i].signature != signature)
        i++;
    emitter->files[i].signature = signature;
    if (!emitter->files[i].formulas)
        rkre_formulas_load(emitter->dict, signature->name, &emitter->files[i].formulas, err);
    return emitter->files[i].formulas;
}

static rkre_template *template_of(rkre_emitter *emitter, const rkre_signature *signature,
                                  const int64_t *constants, rkre_block end, rkre_error *err)
{
    for (size_t i = 0; i < emitter->template_count; i++)
        if (rkre_template_is(emitter->templates[i], signature, constants, end))
            return emitter->templates[i];
    const rkre_formulas *formulas = formulas_of(emitter, signature, err);
    rkre_template *body =
        formulas ? rkre_template_create(formulas, signature, constants, end, err) : NULL;
    if (body)
        emitter->templates[emitter->template_count++] = body;
    return body;
}

static int shape_form(rkre_emitter *emitter, const rkre_plan *plan, const rkre_form *form,
                      rkre_task_shape *shape, rkre_error *err)
{
    const rkre_fields *f = rkre_dict_bindings(emitter->dict);
    *shape = (rkre_task_shape){0};
    if (form->loads_tables && (!f->lut_write || !f->lut_table || !f->lut_data))
        return rkre_fail(err, "the dictionary lacks the fields that load the DPU's tables");
    if (form->has_head) {
        rkre_block end = form->has_dpu ? RKRE_BLOCK_DPU : RKRE_BLOCK_COUNT;
        if (!(shape->head = template_of(emitter, plan->signature, plan->constants, end, err)))
            return -1;
        shape->body_words = shape->head_words = rkre_template_length(shape->head);
        shape->enable_mask = rkre_template_formulas(shape->head)->enable_mask;
    }
    if (form->has_dpu) {
        shape->dpu =
            template_of(emitter, &rkre_dpu_signature, form->constants, RKRE_BLOCK_COUNT, err);
        if (!shape->dpu)
            return -1;
        shape->body_words += rkre_template_length(shape->dpu) + form->loads_tables * TABLE_WORDS;
        shape->enable_mask |= rkre_template_formulas(shape->dpu)->enable_mask;
    }
    shape->stride = rkre_align(shape->body_words + RKRE_TRAILER_WORDS, STRIDE_WORDS);
    shape->amount = rkre_soc_amount(plan->request.soc, shape->body_words);
    return 0;
}

int rkre_emitter_prepare(rkre_emitter *emitter, const rkre_plan *plan, rkre_error *err)
{
    if (emitter->template_count + 2 * plan->form_count > MAX_TEMPLATES)
        drop_templates(emitter);
    for (size_t i = 0; i < plan->form_count; i++)
        if (shape_form(emitter, plan, &plan->forms[i], &emitter->shapes[i], err) < 0)
            return -1;
    return 0;
}

const rkre_task_shape *rkre_emitter_shape(const rkre_emitter *emitter, const rkre_tile *tile)
{
    return &emitter->shapes[tile->form];
}

/* How many tasks from `first` on have its form. */
static size_t run_length(const rkre_plan *plan, size_t first)
{
    size_t end = plan->form_count == 1 ? plan->tile_count : first;
    while (end < plan->tile_count && plan->tiles[end].form == plan->tiles[first].form)
        end++;
    return end - first;
}

size_t rkre_emitter_words(const rkre_emitter *emitter, const rkre_plan *plan)
{
    size_t words = 0;
    for (size_t first = 0, count; first < plan->tile_count; first += count) {
        count = run_length(plan, first);
        words += count * emitter->shapes[plan->tiles[first].form].stride;
    }
    return words;
}

bool rkre_emitter_pointer(const rkre_emitter *emitter, const rkre_plan *plan, const rkre_tile *tile,
                          size_t index, rkre_pointer *pointer)
{
    const rkre_task_shape *shape = &emitter->shapes[tile->form];
    const rkre_pointer *pointers;
    size_t count = rkre_template_pointers(shape->head, &pointers);
    if (index < count) {
        *pointer = pointers[index];
        return true;
    }
    index -= count;
    count = rkre_template_pointers(shape->dpu, &pointers);
    for (size_t i = 0; i < count; i++) {
        *pointer = pointers[i];
        pointer->buffer = plan->forms[tile->form].buffers[pointer->buffer];
        pointer->word += shape->head_words;
        if (pointer->buffer != RKRE_NO_OPERAND && index-- == 0)
            return true;
    }
    return false;
}

int rkre_emitter_visit(rkre_emitter *emitter, const rkre_tile *tile, rkre_error *err)
{
    const rkre_task_shape *shape = &emitter->shapes[tile->form];
    if (shape->head && rkre_template_compute(shape->head, tile->inputs, err) < 0)
        return -1;
    if (!shape->dpu)
        return 0;
    int32_t window[sizeof tile->window / sizeof(int32_t)];
    memcpy(window, &tile->window, sizeof window);
    return rkre_template_compute(shape->dpu, window, err);
}

static uint64_t word_of(const rkre_field *field, uint32_t value)
{
    return rkre_word(rkre_offset_target(field->offset), field->offset,
                     value << field->low & field->mask);
}

static void put_tables(const rkre_fields *f, const rkre_table_pair *tables, uint64_t *words)
{
    for (uint32_t table = 0; table < 2; table++) {
        *words++ = word_of(f->lut_write, 1) | word_of(f->lut_table, table);
        for (size_t i = 0; i < RKRE_TABLE_ENTRIES; i++)
            *words++ = word_of(f->lut_data, (uint32_t)tables->entries[table][i]);
    }
}

static int put_stages(const rkre_emitter *emitter, const rkre_plan *plan, const rkre_tile *tile,
                      const rkre_addresses *at, uint64_t *task, rkre_error *err)
{
    const rkre_task_shape *shape = &emitter->shapes[tile->form];
    const rkre_form *form = &plan->forms[tile->form];
    uint32_t bases[RKRE_OPERANDS];
    for (int i = 0; i < RKRE_OPERANDS; i++)
        bases[i] = form->buffers[i] == RKRE_NO_OPERAND ? 0 : at->operands[form->buffers[i]];
    if (form->loads_tables)
        put_tables(rkre_dict_bindings(emitter->dict), &plan->tables,
                   task + shape->body_words - TABLE_WORDS);
    return rkre_template_put(shape->dpu, bases, task + shape->head_words, err);
}

/* With the trailer of a chain's last task. */
static int put_task(rkre_emitter *emitter, const rkre_plan *plan, const rkre_tile *tile,
                    const rkre_addresses *at, uint64_t *task, rkre_error *err)
{
    const rkre_task_shape *shape = &emitter->shapes[tile->form];
    rkre_addresses bases = *at;
    for (size_t i = 0; i < RKRE_COUNT(tile->offsets); i++)
        bases.operands[i] += tile->offsets[i];
    if (rkre_emitter_visit(emitter, tile, err) < 0 ||
        (shape->head && rkre_template_put(shape->head, bases.operands, task, err) < 0) ||
        (shape->dpu && put_stages(emitter, plan, tile, at, task, err) < 0))
        return -1;
    uint64_t *trailer = task + shape->body_words;
    trailer[0] = 0;
    trailer[1] = emitter->writes_last_amount ? rkre_word(RKRE_TARGET_PC, RKRE_OFFSET_AMOUNT, 0) : 0;
    trailer[2] = rkre_word(RKRE_TARGET_MARKER, 0, 0);
    trailer[3] = rkre_word(RKRE_TARGET_START, RKRE_OFFSET_START, shape->enable_mask);
    for (size_t word = shape->body_words + RKRE_TRAILER_WORDS; word < shape->stride; word++)
        task[word] = 0;
    return 0;
}

int rkre_emit(rkre_emitter *emitter, const rkre_plan *plan, const rkre_addresses *at,
              uint64_t *words, rkre_error *err)
{
    for (size_t index = 0, word = 0; index < plan->tile_count; index++) {
        const rkre_tile *tile = &plan->tiles[index];
        const rkre_task_shape *shape = &emitter->shapes[tile->form];
        uint64_t *task = words + word;
        if (put_task(emitter, plan, tile, at, task, err) < 0)
            return rkre_fail_in(err, "task %zu", index);
        word += shape->stride;
        if (index + 1 < plan->tile_count && tile[1].core == tile->core)
            rkre_trailer_link(task + shape->body_words, at->regcmd + word * sizeof *words,
                              emitter->shapes[tile[1].form].amount);
    }
    return 0;
}

/* In each of the tasks that fill `end` words. */
static inline void move_pointer(const rkre_pointer *at, const rkre_addresses *from,
                                const rkre_addresses *to, uint64_t *words, size_t stride,
                                size_t end)
{
    int64_t step = (int64_t)to->operands[at->buffer] - from->operands[at->buffer];
    uint64_t change = (uint64_t)(at->scale > 1 ? step / at->scale : step) << at->shift;
    for (size_t word = at->word; step != 0 && word < end; word += stride)
        words[word] += change;
}

void rkre_emit_move(const rkre_emitter *emitter, const rkre_plan *plan, const rkre_addresses *from,
                    const rkre_addresses *to, uint64_t *words)
{
    for (size_t first = 0, count; first < plan->tile_count; first += count) {
        const rkre_tile *tile = &plan->tiles[first];
        const rkre_task_shape *shape = &emitter->shapes[tile->form];
        count = run_length(plan, first);
        size_t stride = shape->stride, end = count * stride;
        const rkre_pointer *head;
        size_t heads = rkre_template_pointers(shape->head, &head);
        for (size_t i = 0; i < heads; i++)
            move_pointer(&head[i], from, to, words, stride, end);
        rkre_pointer at;
        for (size_t i = heads; shape->dpu && rkre_emitter_pointer(emitter, plan, tile, i, &at); i++)
            move_pointer(&at, from, to, words, stride, end);
        uint64_t change = ((uint64_t)to->regcmd - from->regcmd) << VALUE_SHIFT;
        for (size_t word = shape->body_words; change != 0 && word < end; word += stride)
            words[word] += words[word] ? change : 0;
        words += end;
    }
}
