/* Rules on a task's words, one by one, and on the blocks that it starts. */
#include "lint/check.h"

enum {
    POINTER_OFFSET = 0x004, /* of S_POINTER in every block */
    POINTER_CORE_SHIFT = 28,
    /* A task that writes this many registers of a block means to use it. */
    PROGRAMMED = 8,
};

static bool target_fits(const rkre_linter *l, uint64_t word)
{
    uint16_t target = rkre_word_target(word);
    /* Some tools that dump bare words drop the target's lowest bit. */
    if (!lint_knows(l, RKRE_UNKNOWN_RECORDS))
        target |= 1;
    return rkre_target_fits(target, rkre_word_offset(word));
}

static bool sets_address(const rkre_linter *l, uint64_t word)
{
    const rkre_register *reg = rkre_dict_at(l->dict, rkre_word_offset(word));
    for (size_t i = 0; reg && i < reg->field_count; i++)
        if (reg->fields[i].kind == RKRE_FIELD_ADDRESS)
            return rkre_word_value(word) != 0;
    return false;
}

static void check_core_pointer(rkre_linter *l, const rkre_register *reg, uint32_t value)
{
    uint32_t named = value >> POINTER_CORE_SHIFT & 3;
    /* librknnrt names core 0 in a job that it does not pin, for models of toolkits up to 1.3, and
     * an idle rknpu chooses that core. */
    bool pinned = l->driver == RKRE_DRIVER_RKNPU && l->submit->core_mask;
    if (l->driver == RKRE_DRIVER_RKNPU && !pinned && named == 0)
        return;
    if (!lint_knows(l, RKRE_UNKNOWN_SUBMITS))
        return;
    if (pinned && named != l->step->core)
        rkre_lint_report(l, RULE_CORE_POINTER, NULL,
                         "%s names core %u, but the task runs on core %u", reg->name, named,
                         l->step->core);
    else if (!pinned && (named >= l->soc->cores || l->driver == RKRE_DRIVER_RKNPU))
        rkre_lint_report(l, RULE_CORE_POINTER, NULL, "%s names core %u, and the job is not pinned",
                         reg->name, named);
    else if (!pinned)
        rkre_lint_doubt(l, RULE_CORE_POINTER, NULL,
                        "%s names core %u, but the driver may choose any core", reg->name, named);
}

static bool is_size(const rkre_field *field)
{
    return field->kind == RKRE_FIELD_COUNT || field->kind == RKRE_FIELD_MINUS_ONE;
}

/* Stray bits that start right above a size are the top of a number that was too large for it. */
static void check_stray_bits(rkre_linter *l, const rkre_register *reg, uint32_t value)
{
    uint32_t stray = value & ~reg->known_mask;
    if (!rkre_soc_has(l->soc, RKRE_TRAIT_COMPLETE_MAP) || !reg->field_count)
        return;
    for (size_t i = 0; i < reg->field_count; i++) {
        const rkre_field *field = &reg->fields[i];
        unsigned top = field->low + field->width, limit = i ? reg->fields[i - 1].low : 32;
        uint32_t above = top < limit ? (uint32_t)((1ULL << limit) - (1ULL << top)) & stray : 0;
        if (!is_size(field) || !above || above >> top > 15)
            continue;
        unsigned long long meant = ((value & field->mask) | above) >> field->low;
        unsigned extra = field->kind == RKRE_FIELD_MINUS_ONE;
        stray &= ~above;
        /* For an image the vendor writes 16 bits, in a unit that is not known. */
        if (field == l->f->data_entries && above >> top <= 3 && lint_bits(l, l->f->argb_in))
            continue;
        /* Programs that work overflow FEATURE_GRAINS (allbilly). */
        bool measured = rkre_rule_concerns(&l->rules[RULE_FIELD_OVERFLOW], reg->name) &&
                        !rkre_lint_loses_only_zeros(l, field, meant + extra);
        (measured ? rkre_lint_report : rkre_lint_doubt)(
            l, RULE_FIELD_OVERFLOW, field, "%llu does not fit its %u bits, which hold at most %llu",
            meant + extra, field->width, (1ULL << field->width) - 1 + extra);
    }
    if (stray)
        rkre_lint_report(l, RULE_UNKNOWN_BITS, NULL,
                         "%s has bits 0x%x set, which belong to no field", reg->name, stray);
}

static void check_write(rkre_linter *l, uint16_t offset, uint32_t value)
{
    const rkre_register *reg = rkre_dict_at(l->dict, offset);
    if (!reg) {
        rkre_lint_report(l, RULE_UNKNOWN_BITS, NULL, "0x%04x is no known register", offset);
        return;
    }
    unsigned block = offset >> 12;
    if (block == RKRE_BLOCK_PC || !rkre_regfile_holds(offset))
        return;

    struct lint_write *last = &l->writes[block][(offset & 0xfff) / 4];
    bool again = last->task == l->task_serial;
    bool sequenced = reg->port || (l->f->lut_write && reg == l->f->lut_write->reg);
    if (again && last->value != value && !sequenced && (offset & 0xfff) != POINTER_OFFSET)
        rkre_lint_report(l, RULE_OVERWRITTEN_REGISTER, NULL,
                         "%s is written 0x%08x and then 0x%08x; the later write is in effect",
                         reg->name, last->value, value);
    *last = (struct lint_write){l->task_serial, value};
    l->written[block] += !again;

    if ((offset & 0xfff) == POINTER_OFFSET && block < RKRE_BLOCK_DPU)
        check_core_pointer(l, reg, value);
    else if (value & ~reg->known_mask && !reg->port)
        check_stray_bits(l, reg, value);
}

void rkre_lint_words(rkre_linter *l)
{
    const rkre_task *task = l->step->task;
    uint32_t mismatches = 0, first = 0;
    bool loses_address = false;
    l->task_serial++;
    for (size_t block = 0; block < RKRE_BLOCK_COUNT; block++)
        l->written[block] = 0;

    for (uint32_t i = 0; i < task->word_count; i++) {
        uint64_t word = task->words[i];
        if (rkre_word_target(word) == RKRE_TARGET_START)
            break;
        if (!word || rkre_word_target(word) == RKRE_TARGET_MARKER)
            continue;
        if (!target_fits(l, word)) {
            first = mismatches++ ? first : i;
            loses_address |= sets_address(l, word);
        }
        check_write(l, rkre_word_offset(word), rkre_word_value(word));
    }
    if (!mismatches)
        return;
    uint16_t offset = rkre_word_offset(task->words[first]);
    const rkre_register *reg = rkre_dict_at(l->dict, offset);
    (loses_address ? rkre_lint_report : rkre_lint_doubt)(
        l, RULE_TARGET_MISMATCH, NULL,
        "word %u writes %s (0x%04x) with target 0x%04x, but its block is 0x%04x; %u "
        "of %u words are like it",
        first, reg ? reg->name : "a register", offset, rkre_word_target(task->words[first]),
        rkre_offset_target(offset), mismatches, task->word_count);
}

/* Why the enabled blocks form no pipeline, or NULL. */
static const char *pipeline_fault(const rkre_linter *l)
{
    bool cna = lint_runs(l, RKRE_BLOCK_CNA), core = lint_runs(l, RKRE_BLOCK_CORE);
    bool dpu = lint_runs(l, RKRE_BLOCK_DPU), dpu_reader = lint_runs(l, RKRE_BLOCK_DPU_RDMA);
    bool ppu = lint_runs(l, RKRE_BLOCK_PPU), ppu_reader = lint_runs(l, RKRE_BLOCK_PPU_RDMA);

    if (!dpu && !ppu)
        return "starts neither the DPU nor the PPU, so nothing writes a result";
    if (cna != core)
        return "starts only one of the CNA and the CORE";
    if (rkre_soc_has(l->soc, RKRE_TRAIT_MAC_BLOCK) && cna && !lint_runs(l, RKRE_BLOCK_MAC))
        return "leaves out the MAC block, bit 1";
    if (!dpu && (cna || dpu_reader))
        return "feeds the DPU without starting it";
    if (dpu && !cna && !dpu_reader)
        return "starts the DPU with neither the CNA nor DPU_RDMA to feed it";
    if (ppu != ppu_reader && !(ppu && dpu))
        return "starts only one of the PPU and PPU_RDMA";
    return NULL;
}

bool rkre_lint_enable(rkre_linter *l)
{
    static const struct {
        rkre_block block;
        const char *name;
    } main_blocks[] = {{RKRE_BLOCK_CNA, "CNA"}, {RKRE_BLOCK_DPU, "DPU"}, {RKRE_BLOCK_PPU, "PPU"}};

    /* Otherwise the walker has only guessed the bitmap. */
    bool stated = rkre_lint_start_word(l->step->task) >= 0 || rkre_task_enable(l->step->task);
    const char *fault = pipeline_fault(l);
    if (fault && stated)
        rkre_lint_report(l, RULE_ENABLE_MISMATCH, NULL, "the enable bitmap 0x%02x %s",
                         l->step->enable, fault);
    for (size_t i = 0; i < RKRE_COUNT(main_blocks) && !fault; i++) {
        if (l->written[main_blocks[i].block] < PROGRAMMED || lint_runs(l, main_blocks[i].block))
            continue;
        rkre_lint_report(l, RULE_ENABLE_MISMATCH, NULL,
                         "the task programs the %s, but the enable bitmap 0x%02x does not start it",
                         main_blocks[i].name, l->step->enable);
        return false;
    }
    return !fault;
}
