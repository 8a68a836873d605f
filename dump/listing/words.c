/* The named listing's line for each word. It is most of the output, so it avoids printf. */
#include "core/util.h"
#include "dump/listing/lister.h"

enum {
    INDEX_WIDTH = 7,
    NAME_WIDTH = 32,
    UPLOAD_ENDS = 3, /* entries shown at each end of a folded upload */
};

static const uint32_t ALL_BITS = UINT32_MAX;

static void add_hex(rkre_text *out, const char *before, uint64_t value, unsigned digits)
{
    rkre_text_puts(out, before);
    rkre_text_hex(out, value, digits);
}

static void add_index(rkre_text *out, uint32_t index)
{
    size_t digits = 1;
    for (uint32_t rest = index / 10; rest; rest /= 10)
        digits++;
    rkre_lister_pad(out, digits, INDEX_WIDTH);
    rkre_text_int(out, index);
}

static void add_name(rkre_text *out, uint16_t offset, const char *name)
{
    add_hex(out, "  0x", offset, 4);
    size_t start = out->length;
    rkre_text_add(out, " ", 1);
    rkre_text_puts(out, name);
    rkre_lister_pad(out, out->length - start, NAME_WIDTH);
}

static void add_address(rkre_lister *lister, const rkre_step *step, const rkre_field *field,
                        uint32_t value)
{
    uint64_t address = (uint64_t)rkre_field_quantity(field, value);
    if (lister->header->unknown & RKRE_UNKNOWN_ADDRESSES) {
        add_hex(&lister->out, "0x", address, 1);
        return;
    }
    if (field->offset != RKRE_OFFSET_LINK)
        address += step->submit->base;
    if (!rkre_address_text(lister->memory, step->submit->domain, address, &lister->out) &&
        address != 0 && !(lister->header->unknown & RKRE_UNKNOWN_BUFFERS))
        rkre_text_puts(&lister->out, " (in no buffer)");
}

static void add_field(rkre_lister *lister, const rkre_step *step, const rkre_field *field,
                      uint32_t value)
{
    rkre_text *out = &lister->out;
    rkre_text_add(out, " ", 1);
    rkre_text_puts(out, field->name);
    rkre_text_add(out, "=", 1);
    if (field->kind == RKRE_FIELD_ADDRESS) {
        add_address(lister, step, field, value);
        return;
    }
    rkre_lister_number(out, field, value);

    const char *name = rkre_field_value_name(field, rkre_field_get(field, value));
    if (!name && field->kind != RKRE_FIELD_MINUS_ONE && field->scale == 1)
        return;
    rkre_text_add(out, " (", 2);
    if (name)
        rkre_text_safe(out, name);
    else
        rkre_text_int(out, rkre_field_quantity(field, value));
    rkre_text_add(out, ")", 1);
}

/* Whether 0 in this field says something: "int8", a size of one, the start of a rocket buffer. */
static bool zero_has_meaning(const rkre_lister *lister, const rkre_field *field)
{
    if (field->kind == RKRE_FIELD_ADDRESS)
        return lister->header->driver == RKRE_DRIVER_ROCKET;
    return field->kind == RKRE_FIELD_ENUM || field->kind == RKRE_FIELD_MINUS_ONE;
}

/* Adds the fields that have bits in `wanted`. Unless that is all bits, zeros show too. */
static void add_fields(rkre_lister *lister, const rkre_step *step, const rkre_register *reg,
                       uint32_t value, uint32_t wanted)
{
    bool zeros = lister->options->zeros || wanted != ALL_BITS;
    for (const rkre_field *field = reg->fields; field < reg->fields + reg->field_count; field++)
        if ((field->mask & wanted) &&
            (zeros || (value & field->mask) || zero_has_meaning(lister, field)))
            add_field(lister, step, field, value);
    if (reg->field_count && (value & wanted & ~reg->known_mask))
        add_hex(&lister->out, " unknown bits 0x", value & ~reg->known_mask, 1);
}

static void add_enabled_blocks(rkre_lister *lister, uint32_t enable)
{
    for (unsigned block = RKRE_BLOCK_CNA; block < RKRE_BLOCK_COUNT; block++) {
        const rkre_register *reg = NULL;
        if (!(enable & rkre_block_enable((rkre_block)block)))
            continue;
        for (unsigned offset = 0; !reg && offset < RKRE_REGFILE_SPAN; offset += 4)
            reg = rkre_dict_at(lister->dict, (uint16_t)(block << 12 | offset));
        rkre_text_add(&lister->out, " ", 1);
        rkre_text_safe(&lister->out, reg ? reg->block : "?");
    }
}

/* The words of a trailer that write no register. False for any other word. */
static bool add_control_word(rkre_lister *lister, uint64_t word)
{
    uint16_t target = rkre_word_target(word), offset = rkre_word_offset(word);
    bool start = rkre_word_is_start(word);
    if (word != 0 && !start && !(target == RKRE_TARGET_MARKER && offset == 0))
        return false;
    add_name(&lister->out, offset, start ? "(start)" : word ? "(marker)" : "(no operation)");
    add_hex(&lister->out, "0x", rkre_word_value(word), 8);
    if (start)
        add_enabled_blocks(lister, rkre_word_value(word));
    return true;
}

static void add_remarks(rkre_lister *lister, const rkre_task *task, uint32_t index)
{
    rkre_text *out = &lister->out;
    uint64_t word = task->words[index];
    uint16_t offset = rkre_word_offset(word);
    if (!rkre_target_fits(rkre_word_target(word), offset)) {
        add_hex(out, "  [target 0x", rkre_word_target(word), 4);
        rkre_text_puts(out, " is not this block's]");
    }
    if (lister->writes[offset] < 2 || lister->options->changed)
        return;
    if (rkre_lister_is_overwritten(lister, task, index)) {
        rkre_text_puts(out, "  [overwritten by word ");
        rkre_text_int(out, lister->last_write[offset]);
        rkre_text_puts(out, "]");
    } else if (lister->last_write[offset] == index &&
               !rkre_every_write_counts(lister->dict, offset)) {
        rkre_text_puts(out, "  [in effect]");
    }
}

static void list_word(rkre_lister *lister, const rkre_step *step, uint32_t index, uint32_t wanted)
{
    rkre_text *out = &lister->out;
    uint64_t word = step->task->words[index];
    bool dim = lister->options->colour && rkre_lister_is_overwritten(lister, step->task, index);
    if (dim)
        rkre_text_puts(out, "\033[2m");
    add_index(out, index);
    if (!add_control_word(lister, word)) {
        const rkre_register *reg = rkre_dict_at(lister->dict, rkre_word_offset(word));
        add_name(out, rkre_word_offset(word), reg ? reg->name : "(unknown)");
        add_hex(out, "0x", rkre_word_value(word), 8);
        if (reg)
            add_fields(lister, step, reg, rkre_word_value(word), wanted);
        add_remarks(lister, step->task, index);
    }
    rkre_text_puts(out, dim ? "\033[0m\n" : "\n");
}

static void list_upload(rkre_lister *lister, const rkre_task *task, uint32_t index, uint32_t count)
{
    rkre_text *out = &lister->out;
    uint16_t offset = rkre_word_offset(task->words[index]);
    add_index(out, index);
    add_name(out, offset, rkre_dict_at(lister->dict, offset)->name);
    rkre_text_printf(out, "%u entries:", count);
    for (uint32_t i = 0; i < count; i++) {
        if (i < UPLOAD_ENDS || i + UPLOAD_ENDS >= count)
            add_hex(out, " 0x", rkre_word_value(task->words[index + i]), 4);
        else if (i == UPLOAD_ENDS)
            rkre_text_puts(out, " ...");
    }
    rkre_text_puts(out, "\n");
}

/* The bits in which the word at `index` differs from what the listing last had there. */
static uint32_t changed_bits(rkre_lister *lister, const rkre_task *task, uint32_t index)
{
    uint16_t offset = rkre_word_offset(task->words[index]);
    uint32_t value = rkre_word_value(task->words[index]);
    if (rkre_lister_is_overwritten(lister, task, index))
        return 0;
    uint32_t bits = lister->was_shown[offset] ? lister->shown_value[offset] ^ value : ALL_BITS;
    lister->was_shown[offset] = true;
    lister->shown_value[offset] = value;
    return bits;
}

static uint32_t wanted_bits(const rkre_lister *lister, uint16_t offset)
{
    const rkre_filter *filter = &lister->options->filter;
    if (rkre_filter_has_block(filter, offset))
        return ALL_BITS;
    uint32_t bits = rkre_filter_named_bits(filter, rkre_dict_at(lister->dict, offset));
    /* One bit short of all, so that a 32-bit field asked for by name shows when it is 0. */
    return bits == ALL_BITS && !lister->options->changed ? bits >> 1 : bits;
}

/* Fields asked for by name that this task takes over from an earlier one. */
static void list_inherited(rkre_lister *lister, const rkre_step *step)
{
    size_t count = 0;
    const rkre_register *registers = rkre_dict_registers(lister->dict, &count);
    for (const rkre_register *reg = registers; reg < registers + count; reg++) {
        uint32_t stamp = rkre_regfile_stamp(step->regs, reg->offset);
        if (stamp == 0 || stamp == step->regs->now || reg->offset >> 12 == RKRE_BLOCK_PC ||
            !(step->enable & rkre_block_enable((rkre_block)(reg->offset >> 12))) ||
            !rkre_filter_named_bits(&lister->options->filter, reg))
            continue;
        uint32_t value = rkre_regfile_read(step->regs, reg->offset);
        rkre_lister_pad(&lister->out, 0, INDEX_WIDTH);
        add_name(&lister->out, reg->offset, reg->name);
        add_hex(&lister->out, "0x", value, 8);
        add_fields(lister, step, reg, value, wanted_bits(lister, reg->offset));
        rkre_text_puts(&lister->out, "  [inherited]\n");
    }
}

void rkre_list_words(rkre_lister *lister, const rkre_step *step)
{
    const rkre_task *task = step->task;
    rkre_lister_count_writes(lister, task);
    for (uint32_t i = 0; i < task->word_count; i++) {
        uint32_t wanted = wanted_bits(lister, rkre_word_offset(task->words[i]));
        uint32_t upload = wanted ? rkre_lister_upload(lister, task, i) : 0;
        if (upload) {
            list_upload(lister, task, i, upload);
            i += upload - 1;
            continue;
        }
        if (lister->options->changed)
            wanted &= changed_bits(lister, task, i);
        if (wanted)
            list_word(lister, step, i, wanted);
    }
    if (lister->options->filter.fields && !lister->options->changed)
        list_inherited(lister, step);
}
