/* The words, tasks and relocations of a model, and which tasks are which layer's. */
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "core/word.h"
#include "formats/rknn/parser.h"

/* A task of containers 1 to 4. Its relocations are structs that start with three u32: the register,
 * the tensor and the addend. */
enum {
    OLD_TASK_WRITES = 0,
    OLD_TASK_LUT = 1, /* the tensor of the task that must run first */
    OLD_TASK_ENABLE = 3,
    OLD_TASK_INTERRUPTS = 4,
    OLD_TASK_RELOCATIONS = 5,
    OLD_TASK_CORES = 8,
    OLD_RELOCATION_BYTES = 24,
};

/* A LUT is loaded by a task of the DPU and its reader, whose one pixel goes to the regcmd. */
enum {
    LUT_ENABLE = 0x18,
    LUT_INTERRUPTS = 0x300,
    LUT_SOURCE = 0x5018,
    LUT_DESTINATION = 0x4020,
};

enum {
    TASK_ALIGNMENT_WORDS = 16,
    MOST_WORDS = 1 << 25,
};

static int add_relocation(rknn_parser *p, uint64_t word, uint64_t tensor, uint32_t addend)
{
    rkre_rknn *model = p->model;
    if (word >= model->word_count || tensor >= model->graph->tensor_count)
        return rkre_fail(p->err, "a relocation names a word or a tensor that the model lacks");
    rkre_rknn_relocation *added =
        RKRE_PUSH(model->relocations, model->relocation_count, p->relocation_capacity);
    if (!added)
        return rkre_fail_memory(p->err);
    *added = (rkre_rknn_relocation){(uint32_t)word, (uint32_t)tensor, addend};
    return 0;
}

static int read_relocations(rknn_parser *p)
{
    rkre_flat *file = &p->file;
    json_t *by_name = json_object();
    for (uint64_t i = 0; i < p->tensors.count; i++) {
        json_t *name =
            rkre_rknn_string(file, rkre_flat_table(file, p->tensors, i), RKNN_TENSOR_NAME);
        json_object_set_new(by_name, json_string_value(name), json_integer((json_int_t)i));
        json_decref(name);
    }
    rkre_flat_vector tables =
        rkre_flat_items(file, p->model->graph_table,
                        p->linked ? RKNN_GRAPH_LINKED_RELOCATIONS : RKNN_GRAPH_RELOCATIONS, 4);
    int status = 0;
    for (uint64_t i = 0; status == 0 && i < tables.count; i++) {
        uint64_t table = rkre_flat_table(file, tables, i);
        json_t *name = rkre_rknn_string(file, table, 0);
        const json_t *tensor = json_object_get(by_name, json_string_value(name));
        rkre_flat_vector pairs = rkre_flat_items(file, table, 1, 8);
        for (uint64_t at = pairs.first; status == 0 && at < pairs.first + 8 * pairs.count; at += 8)
            status = add_relocation(p, rkre_flat_number(file, at + 4, 4),
                                    tensor ? (uint64_t)json_integer_value(tensor) : UINT64_MAX,
                                    (uint32_t)rkre_flat_number(file, at, 4));
        json_decref(name);
    }
    json_decref(by_name);
    return status;
}

static int read_records(rknn_parser *p)
{
    rkre_rknn *model = p->model;
    struct rkre_rknpu_task record;
    model->word_count = p->regcmd.size / sizeof *model->words;
    model->words = calloc(model->word_count + 1, sizeof *model->words);
    model->tasks = calloc(p->records.size / sizeof record + 1, sizeof *model->tasks);
    if (!model->words || !model->tasks)
        return rkre_fail_memory(p->err);
    if (model->word_count)
        memcpy(model->words, p->regcmd.bytes, model->word_count * sizeof *model->words);
    for (uint32_t i = 0; i < p->records.size / sizeof record; i++) {
        memcpy(&record, p->records.bytes + i * sizeof record, sizeof record);
        rkre_task task = rkre_task_of_record(i, &record);
        uint64_t first = task.address / sizeof *model->words;
        if (task.address % sizeof *model->words || first + task.amount > model->word_count)
            return rkre_fail(p->err, "task %u lies outside the model's %zu bytes of regcmd", i,
                             p->regcmd.size);
        task.word_count = (uint32_t)RKRE_MIN(model->word_count - first,
                                             (uint64_t)task.amount + RKRE_TRAILER_WORDS);
        model->tasks[model->task_count++] = task;
    }
    return 0;
}

/* With one program, the records say whose they are. */
static void share_by_records(rkre_rknn *model)
{
    for (size_t i = 0; i < model->task_count; i++) {
        const rkre_task *task = &model->tasks[i];
        if (task->op_idx >= model->graph->layer_count)
            continue;
        rkre_slot *slot = &model->layers[task->op_idx].tasks[0][0];
        if (!slot->count)
            slot->start = task->index;
        slot->count += slot->start + slot->count == task->index;
    }
}

/* A program has all of its first core's tasks, layer after layer, then those of the next core. A
 * node's counts are those of the program for one core, then two for that for two, and so on. */
static int share_by_counts(rknn_parser *p, unsigned cores, uint64_t next)
{
    rkre_flat *file = &p->file;
    for (unsigned core = 0; core < cores; core++) {
        unsigned column = cores * (cores - 1) / 2 + core;
        for (uint64_t i = 0; i < p->nodes.count; i++) {
            uint64_t node = rkre_flat_table(file, p->nodes, i);
            uint64_t count =
                (uint64_t)rkre_flat_u32(file, rkre_flat_items(file, node, RKNN_NODE_TASK_COUNTS, 4),
                                        column) +
                rkre_flat_u32(file, rkre_flat_items(file, node, RKNN_NODE_LUT_COUNTS, 4), column);
            if (next + count > p->model->task_count)
                return rkre_fail(p->err, "layer %u has more tasks than the model", (unsigned)i);
            p->model->layers[i].tasks[cores - 1][core] =
                (rkre_slot){(uint32_t)next, (uint32_t)count};
            next += count;
        }
    }
    return 0;
}

/* The list of programs has one for each core alone, and then one for each larger count. */
static int share_tasks(rknn_parser *p)
{
    rkre_flat *file = &p->file;
    rkre_rknn *model = p->model;
    for (uint64_t i = 0; !p->linked && i < p->nodes.count; i++) {
        uint64_t node = rkre_flat_table(file, p->nodes, i);
        rkre_flat_vector luts = rkre_flat_items(file, node, RKNN_NODE_LUT_COUNTS, 4);
        for (uint64_t column = 0; column < luts.count; column++)
            model->layers[i].loads_lut |= rkre_flat_u32(file, luts, column) != 0;
        model->layers[i].joins = rkre_flat_scalar(file, node, RKNN_NODE_JOINS, 1);
    }
    rkre_flat_vector starts =
        rkre_flat_items(file, p->linked ? 0 : model->graph_table, RKNN_GRAPH_PROGRAMS, 4);
    uint64_t cores = (starts.count + 1) / 2;
    if (!cores) {
        share_by_records(model);
        return 0;
    }
    model->most_cores = (unsigned)RKRE_MIN(cores, RKRE_MAX_CORES);
    for (unsigned count = 1; count <= model->most_cores; count++)
        if (share_by_counts(p, count,
                            rkre_flat_u32(file, starts, count > 1 ? cores + count - 2 : 0)) < 0)
            return -1;
    return 0;
}

/* The writes are {u16 0, u16 register, u32 value}. Links the task before to this one. */
static int add_old_task(rknn_parser *p, uint64_t tensor, rkre_task task)
{
    rkre_rknn *model = p->model;
    if (tensor >= model->graph->tensor_count)
        return rkre_fail(p->err, "a task of layer %u has no words", task.op_idx);
    const rkre_rknn_tensor *writes = &model->tensors[tensor];
    size_t first = model->word_count, amount = writes->size / 8;
    size_t end = first + rkre_align(amount + RKRE_TRAILER_WORDS, TASK_ALIGNMENT_WORDS);
    if (end > RKRE_MIN(MOST_WORDS, model->size * 8))
        return rkre_fail(p->err, "its tasks have far more words than the file has room for");
    if (!RKRE_RESERVE(model->words, p->word_capacity, end) ||
        !RKRE_PUSH(model->tasks, model->task_count, p->task_capacity))
        return rkre_fail_memory(p->err);
    uint64_t *words = memset(model->words + first, 0, (end - first) * sizeof *words);
    for (size_t i = 0; i < amount; i++) {
        uint64_t write;
        memcpy(&write, writes->bytes + 8 * i, sizeof write);
        uint16_t offset = (uint16_t)(write >> 16);
        uint16_t target = rkre_offset_target(offset);
        words[i] = rkre_word(target ? target : RKRE_TARGET_DDMA, offset, (uint32_t)(write >> 32));
    }
    words[amount + 1] = rkre_word(RKRE_TARGET_PC, RKRE_OFFSET_AMOUNT, 0);
    words[amount + 2] = rkre_word(RKRE_TARGET_MARKER, 0, 0);
    words[amount + 3] = rkre_word(RKRE_TARGET_START, RKRE_OFFSET_START, task.enable_mask);
    task.index = (uint32_t)model->task_count - 1;
    task.int_clear = RKRE_INT_ALL;
    task.amount = (uint32_t)amount;
    task.word_count = task.amount + RKRE_TRAILER_WORDS;
    task.address = first * sizeof *words;
    model->tasks[task.index] = task;
    model->word_count = end;
    if (task.index) {
        const rkre_task *before = &model->tasks[task.index - 1];
        uint64_t *link = model->words + before->address / sizeof *words + before->amount;
        rkre_trailer_link(
            link, (uint32_t)task.address,
            rkre_soc_amount(model->soc ? model->soc : rkre_soc_default(), task.amount));
    }
    return 0;
}

/* Of the task added last. */
static int relocate_register(rknn_parser *p, uint64_t offset, uint64_t tensor, uint32_t addend)
{
    const rkre_task *task = &p->model->tasks[p->model->task_count - 1];
    uint64_t first = task->address / sizeof(uint64_t);
    p->file.items_read += task->amount / 64;
    for (uint64_t word = first; word < first + task->amount; word++)
        if (rkre_word_offset(p->model->words[word]) == offset &&
            add_relocation(p, word, tensor, addend) < 0)
            return -1;
    return 0;
}

static int read_old_task(rknn_parser *p, uint64_t table, uint32_t layer)
{
    rkre_flat *file = &p->file;
    uint64_t lut = rkre_flat_scalar(file, table, OLD_TASK_LUT, 4);
    rkre_task task = {.op_idx = layer, .enable_mask = LUT_ENABLE, .int_mask = LUT_INTERRUPTS};
    p->model->layers[layer].loads_lut |= lut != 0;
    if (lut && (add_old_task(p, lut, task) < 0 || relocate_register(p, LUT_SOURCE, lut, 0) < 0 ||
                relocate_register(p, LUT_DESTINATION, lut, 0) < 0))
        return -1;
    task.enable_mask = (uint32_t)rkre_flat_scalar(file, table, OLD_TASK_ENABLE, 4);
    /* The file has the interrupts of every block, and the runtime waits for the last one's. */
    uint32_t interrupts = (uint32_t)rkre_flat_scalar(file, table, OLD_TASK_INTERRUPTS, 4);
    task.int_mask = interrupts & (interrupts & RKRE_INT_PPU ? RKRE_INT_PPU : RKRE_INT_DPU);
    int status = add_old_task(p, rkre_flat_scalar(file, table, OLD_TASK_WRITES, 4), task);
    rkre_flat_vector all = rkre_flat_items(file, table, OLD_TASK_RELOCATIONS, OLD_RELOCATION_BYTES);
    for (uint64_t i = 0; status == 0 && i < all.count; i++) {
        rkre_flat_vector one = {all.first + i * OLD_RELOCATION_BYTES, 3};
        status = relocate_register(p, rkre_flat_u32(file, one, 0), rkre_flat_u32(file, one, 1),
                                   rkre_flat_u32(file, one, 2));
    }
    return status;
}

/* Either the tasks for one core, or the rest. */
static int read_old_tasks(rknn_parser *p, bool one_core)
{
    rkre_flat *file = &p->file;
    for (uint32_t layer = 0; layer < p->nodes.count; layer++) {
        rkre_flat_vector tables =
            rkre_flat_items(file, rkre_flat_table(file, p->nodes, layer), RKNN_NODE_OLD_TASKS, 4);
        for (uint64_t i = 0; i < tables.count; i++) {
            uint64_t table = rkre_flat_table(file, tables, i);
            if ((rkre_flat_scalar(file, table, OLD_TASK_CORES, 4) <= 1) == one_core &&
                read_old_task(p, table, layer) < 0)
                return -1;
        }
    }
    return 0;
}

static int read_old_programs(rknn_parser *p)
{
    if (read_old_tasks(p, true) < 0)
        return -1;
    share_by_records(p->model);
    return read_old_tasks(p, false);
}

static int by_word(const void *left, const void *right)
{
    const rkre_rknn_relocation *a = left, *b = right;
    return (a->word > b->word) - (a->word < b->word);
}

int rkre_rknn_read_programs(rknn_parser *p)
{
    rkre_rknn *model = p->model;
    model->most_cores = 1;
    if (p->records.size ? read_records(p) < 0 || read_relocations(p) < 0 || share_tasks(p) < 0
                        : !p->linked && read_old_programs(p) < 0)
        return -1;
    for (size_t i = 0; i < model->task_count; i++)
        model->tasks[i].words = model->words + model->tasks[i].address / sizeof *model->words;
    /* An output's tasks convert it for some of the ways in which a caller may ask for it. */
    for (size_t i = 0; i < model->graph->layer_count; i++)
        if (strcmp(model->graph->layers[i].op, "OutputOperator") == 0)
            memset(model->layers[i].tasks, 0, sizeof model->layers[i].tasks);
    if (model->relocation_count)
        qsort(model->relocations, model->relocation_count, sizeof *model->relocations, by_word);
    return 0;
}
