#include "device/pieces.h"

#include <stdlib.h>

#include "core/util.h"
#include "dict/fields.h"

enum {
    /* A piece's time is estimated at half the chip's peak or less, and kept to a fifth of the
     * limit.
     */
    PIECE_NS = 100000000,
    TASK_NS = 400000, /* for the interrupt, and the thread that starts the next task */
    MULTIPLIES_PER_NS = 512,
    BYTES_PER_NS = 2,
    POINTER = 0x004,
    FIRST_SETTING = 0x00c, /* of a block: below it are its status, pointer and start */
    LUT_TABLES = 2,
};

typedef struct word_list {
    uint64_t *items;
    size_t count, capacity;
} word_list;

/* What a convolution may leave in the CBUF for the next. */
typedef struct resident {
    const rkre_field *reuse, *names[4];
    int64_t loaded[4]; /* the values of `names` when it was last fetched */
    bool in_piece;
} resident;

typedef struct cutter {
    rkre_pieces *out;
    const rkre_dict *dict;
    const rkre_fields *f;
    rkre_regfile regs; /* as they would be on one core, with no cut */
    resident residents[2];
    word_list luts[LUT_TABLES]; /* the words that load each table */
    uint32_t lut_table;
    bool lut_in_piece[LUT_TABLES];
    uint64_t piece_ns;
    bool failed;
} cutter;

bool rkre_task_ends_in_ppu(const rkre_task *task)
{
    return rkre_task_enable(task) & rkre_block_enable(RKRE_BLOCK_PPU);
}

static bool is_register_word(uint64_t word)
{
    uint16_t target = rkre_word_target(word);
    return target && target != RKRE_TARGET_PC &&
           target == rkre_offset_target(rkre_word_offset(word));
}

/* A program that is pinned to a core writes its number here. rocket picks the core, and sets these
 * itself before each task. */
static bool names_core(const rkre_dict *dict, uint64_t word)
{
    uint16_t offset = rkre_word_offset(word);
    return (offset == (RKRE_BLOCK_CNA << 12 | POINTER) ||
            offset == (RKRE_BLOCK_CORE << 12 | POINTER)) &&
           is_register_word(word) && rkre_soc_has_hazard(rkre_dict_soc(dict), "core-pointer");
}

static uint64_t for_rocket(const rkre_dict *dict, uint64_t word, uint32_t base)
{
    uint16_t offset = rkre_word_offset(word);
    if (rkre_word_is_link(word) || names_core(dict, word))
        return 0;
    if (rkre_word_is_amount(word))
        return rkre_word_with_value(word, 0);
    const rkre_register *reg = base && is_register_word(word) ? rkre_dict_at(dict, offset) : NULL;
    return reg && reg->address ? rkre_word_with_value(word, rkre_word_value(word) + base) : word;
}

static bool add_words(rkre_pieces *out, const rkre_dict *dict, const uint64_t *words, size_t count,
                      uint32_t base)
{
    if (!RKRE_RESERVE(out->words, out->word_capacity, out->word_count + count + 1))
        return false;
    for (size_t i = 0; i < count; i++)
        out->words[out->word_count++] = for_rocket(dict, words[i], base);
    return true;
}

/* Tasks lie on 16 bytes. */
static void end_task(rkre_pieces *out, size_t index, size_t start)
{
    out->tasks[index] = (struct rkre_rocket_task){(uint32_t)(start * sizeof *out->words),
                                                  (uint32_t)(out->word_count - start)};
    if (out->word_count % 2)
        out->words[out->word_count++] = 0;
    out->items[out->count - 1].count++;
}

static void write_register(cutter *c, uint16_t offset, uint32_t value)
{
    uint64_t word = rkre_word(rkre_offset_target(offset), offset, value);
    c->failed |= !add_words(c->out, c->dict, &word, 1, 0);
}

static uint64_t quantity(const cutter *c, const rkre_field *field)
{
    return field ? (uint64_t)rkre_regfile_quantity(&c->regs, field) : 0;
}

static bool is_lut_port(const cutter *c, uint16_t offset)
{
    const rkre_fields *f = c->f;
    return f->lut_index && f->lut_data &&
           (offset == f->lut_index->offset || offset == f->lut_data->offset);
}

/* Sets a bit of `loads` for a table whose loading begins. */
static void note_lut_word(cutter *c, uint64_t word, unsigned *loads)
{
    if (rkre_word_offset(word) == c->f->lut_index->offset) {
        c->lut_table =
            quantity(c, c->f->lut_write) ? quantity(c, c->f->lut_table) != 0 : LUT_TABLES;
        if (c->lut_table < LUT_TABLES && !quantity(c, c->f->lut_index)) {
            c->luts[c->lut_table].count = 0;
            *loads |= 1U << c->lut_table;
        }
    }
    if (c->lut_table == LUT_TABLES)
        return;
    word_list *list = &c->luts[c->lut_table];
    uint64_t *slot = RKRE_PUSH(list->items, list->count, list->capacity);
    if (slot)
        *slot = word;
    c->failed |= !slot;
}

/* Gives the tables that the task loads. */
static unsigned apply(cutter *c, const uint64_t *words, size_t count)
{
    unsigned loads = 0;
    for (const uint64_t *word = words; word < words + count; word++) {
        if (!is_register_word(*word))
            continue;
        rkre_regfile_write(&c->regs, rkre_word_offset(*word), rkre_word_value(*word));
        if (is_lut_port(c, rkre_word_offset(*word)))
            note_lut_word(c, *word, &loads);
    }
    return loads;
}

static uint64_t estimate_ns(const cutter *c, bool convolves)
{
    const rkre_fields *f = c->f;
    uint64_t pixels = quantity(c, f->out_width) * quantity(c, f->out_height);
    uint64_t weights = convolves ? quantity(c, f->weight_bytes) : 0;
    /* Up to four bytes a value, written once and read once. */
    uint64_t bytes = weights + pixels * quantity(c, f->out_channels) * 8;
    return TASK_NS + pixels * weights / MULTIPLIES_PER_NS + bytes / BYTES_PER_NS;
}

/* Whether the task could fetch what it reuses, since it names the very same. */
static bool can_fetch(const cutter *c, const resident *it)
{
    if (!quantity(c, it->reuse))
        return true;
    for (size_t i = 0; i < RKRE_COUNT(it->names); i++)
        if (!it->names[i] || (int64_t)quantity(c, it->names[i]) != it->loaded[i])
            return false;
    return !it->reuse->derived;
}

/* False when the task reuses what its piece lacks, and cannot fetch. */
static bool fill_cbuf(cutter *c)
{
    uint32_t cleared = 0;
    for (resident *it = c->residents; it < c->residents + RKRE_COUNT(c->residents); it++) {
        if (!quantity(c, it->reuse)) {
            for (size_t i = 0; i < RKRE_COUNT(it->names); i++)
                it->loaded[i] = (int64_t)quantity(c, it->names[i]);
        } else if (!it->in_piece && c->out->count > 1) {
            if (!can_fetch(c, it))
                return false;
            cleared |= it->reuse->mask;
            write_register(c, it->reuse->offset,
                           rkre_regfile_read(&c->regs, it->reuse->offset) & ~cleared);
        }
        it->in_piece = true;
    }
    return true;
}

static void restore_registers(cutter *c, uint32_t enable)
{
    for (rkre_block block = RKRE_BLOCK_CNA; block < RKRE_BLOCK_COUNT; block++) {
        if (!(enable & rkre_block_enable(block)))
            continue;
        for (unsigned within = FIRST_SETTING; within < RKRE_REGFILE_SPAN; within += 4) {
            uint16_t offset = (uint16_t)(block << 12 | within);
            uint32_t stamp = rkre_regfile_stamp(&c->regs, offset);
            if (stamp && stamp != c->regs.now && !is_lut_port(c, offset))
                write_register(c, offset, rkre_regfile_read(&c->regs, offset));
        }
    }
}

static void restore_luts(cutter *c, uint32_t enable, unsigned loads)
{
    bool looks_up = enable & rkre_block_enable(RKRE_BLOCK_DPU) && !quantity(c, c->f->lut_bypass);
    for (size_t table = 0; table < LUT_TABLES; table++) {
        c->lut_in_piece[table] |= loads >> table & 1;
        if (!looks_up || c->lut_in_piece[table] || c->out->count == 1)
            continue;
        c->failed |= !add_words(c->out, c->dict, c->luts[table].items, c->luts[table].count, 0);
        c->lut_in_piece[table] = true;
    }
}

static bool start_piece(rkre_pieces *out, size_t first, bool pools)
{
    rkre_piece *piece = RKRE_PUSH(out->items, out->count, out->capacity);
    if (piece)
        *piece = (rkre_piece){.first = first, .pools = pools};
    return piece;
}

/* A long piece ends before a convolution that can fetch all it needs, or if it has none, anywhere.
 */
static void cut_if_due(cutter *c, size_t index, bool pools, bool convolves)
{
    uint64_t ns = estimate_ns(c, convolves);
    bool may_cut = convolves ? can_fetch(c, &c->residents[0]) && can_fetch(c, &c->residents[1])
                             : !c->residents[0].in_piece;
    c->piece_ns += ns;
    if (index && pools == c->out->items[c->out->count - 1].pools &&
        (c->piece_ns <= PIECE_NS || !may_cut))
        return;
    c->failed |= !start_piece(c->out, index, pools);
    c->piece_ns = ns;
    c->residents[0].in_piece = c->residents[1].in_piece = false;
    memset(c->lut_in_piece, 0, sizeof c->lut_in_piece);
}

static int add_task(cutter *c, const rkre_task *task, size_t index, uint32_t base, bool pools,
                    rkre_error *err)
{
    rkre_pieces *out = c->out;
    uint32_t enable = rkre_task_enable(task), body = task->word_count;
    bool convolves = enable & rkre_block_enable(RKRE_BLOCK_CNA);
    size_t start = out->word_count;
    while (body && !is_register_word(task->words[body - 1]))
        body--;
    if (!add_words(out, c->dict, task->words, body, base))
        return rkre_fail_memory(err);
    unsigned loads = apply(c, out->words + start, body);
    cut_if_due(c, index, pools, convolves);
    if (out->count > 1)
        restore_registers(c, enable);
    restore_luts(c, enable, loads);
    if (convolves && !fill_cbuf(c)) {
        rkre_error_set(err,
                       "task %zu reuses what the CBUF held before a task that ends in the PPU, "
                       "and rocket cannot keep that",
                       index);
        return 1;
    }
    if (c->failed || !add_words(out, c->dict, task->words + body, task->word_count - body, 0))
        return rkre_fail_memory(err);
    end_task(out, index, start);
    rkre_regfile_finish_task(&c->regs, enable);
    return 0;
}

int rkre_pieces_make(rkre_pieces *pieces, const rkre_dict *dict, const rkre_task *tasks,
                     size_t count, uint32_t base, bool pools_apart, rkre_error *err)
{
    pieces->word_count = pieces->count = 0;
    if (!RKRE_RESERVE(pieces->tasks, pieces->task_capacity, count))
        return rkre_fail_memory(err);
    /* One task has nothing to cut, and costs less than setting up the registers. */
    if (count == 1) {
        if (!start_piece(pieces, 0, pools_apart && rkre_task_ends_in_ppu(tasks)) ||
            !add_words(pieces, dict, tasks->words, tasks->word_count, base))
            return rkre_fail_memory(err);
        end_task(pieces, 0, 0);
        return 0;
    }
    const rkre_fields *f = rkre_dict_bindings(dict);
    cutter c = {
        .out = pieces,
        .dict = dict,
        .f = f,
        .residents = {{.reuse = f->weight_reuse,
                       {f->weight_address, f->weight_bytes, f->kernels, f->weight_bank}},
                      {.reuse = f->data_reuse,
                       {f->feature_address, f->in_width, f->in_height, f->in_channels}}},
        .regs = {.now = 1},
        .lut_table = LUT_TABLES,
    };
    rkre_regfile_start_job(&c.regs, rkre_dict_soc(dict));
    int result = 0;
    for (size_t i = 0; result == 0 && i < count; i++)
        result =
            add_task(&c, &tasks[i], i, base, pools_apart && rkre_task_ends_in_ppu(&tasks[i]), err);
    for (size_t table = 0; table < LUT_TABLES; table++)
        free(c.luts[table].items);
    return result;
}

void rkre_pieces_free(rkre_pieces *pieces)
{
    free(pieces->words);
    free(pieces->tasks);
    free(pieces->items);
    *pieces = (rkre_pieces){0};
}
