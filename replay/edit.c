#include "replay/edit.h"

#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "decode/layers.h"

static bool is_trailer_word(uint64_t word)
{
    uint16_t target = rkre_word_target(word);
    return !word || target == RKRE_TARGET_MARKER || target == RKRE_TARGET_START ||
           rkre_word_is_link(word) || rkre_word_is_amount(word);
}

/* The blocks to start, for a task whose source did not keep its trailer. */
static uint32_t blocks_written(const rkre_task *task)
{
    uint32_t blocks = 0;
    for (uint32_t i = 0; i < task->word_count; i++)
        if (rkre_regfile_holds(rkre_word_offset(task->words[i])))
            blocks |= rkre_block_enable(rkre_word_offset(task->words[i]) >> 12);
    return blocks;
}

static uint32_t blocks_started(const rkre_task *task)
{
    return rkre_task_enable(task) ? rkre_task_enable(task) : blocks_written(task);
}

static bool has_start(const rkre_task *task)
{
    for (uint32_t i = task->word_count; i-- > 0;)
        if (rkre_word_target(task->words[i]) == RKRE_TARGET_START)
            return true;
    return false;
}

/* Gives the task the usual four-word trailer, linked to nothing. There is room for it. */
static void renew_trailer(rkre_task *task)
{
    uint32_t enable = blocks_started(task), body = task->word_count;
    uint64_t amount = 0;
    while (body && body + RKRE_TRAILER_WORDS > task->word_count &&
           is_trailer_word(task->words[body - 1])) {
        if (rkre_word_is_amount(task->words[--body]))
            amount = task->words[body];
    }
    task->words[body + 1] = amount;
    rkre_trailer_link(task->words + body, 0, 0);
    task->words[body + 2] = rkre_word(RKRE_TARGET_MARKER, 0, 0);
    task->words[body + 3] = rkre_word(RKRE_TARGET_START, RKRE_OFFSET_START, enable);
    task->amount = body;
    task->word_count = body + RKRE_TRAILER_WORDS;
    task->enable_mask = enable;
}

/* A task that was captured with no start word stays as it is, and hangs as it did. */
static void link_anew(const rkre_header *header, rkre_task *tasks, size_t count)
{
    for (size_t i = count; i-- > 0;) {
        rkre_task *task = &tasks[i];
        if (!has_start(task) && !(header->unknown & RKRE_UNKNOWN_TRAILERS))
            continue;
        renew_trailer(task);
        if (i + 1 < count)
            rkre_task_link(task, task + 1, header->soc);
    }
}

static bool is_chosen(const rkre_patch *patch, uint32_t submit, const rkre_task *task)
{
    return (patch->submit < 0 || patch->submit == submit) &&
           (patch->task < 0 || patch->task == task->index);
}

bool rkre_patch_meets_word(const rkre_patch *patch, uint32_t submit, const rkre_task *task)
{
    for (uint32_t i = 0; is_chosen(patch, submit, task) && i < task->word_count; i++)
        if (task->words[i] && rkre_word_offset(task->words[i]) == patch->offset)
            return true;
    return false;
}

bool rkre_patch_meets_block(const rkre_patch *patch, uint32_t submit, const rkre_task *task)
{
    return is_chosen(patch, submit, task) && rkre_regfile_holds(patch->offset) &&
           patch->offset >> 12 != RKRE_BLOCK_PC &&
           blocks_started(task) & rkre_block_enable(patch->offset >> 12);
}

/* A new word follows the task's write to the block's pointer, which chooses the register group. */
static bool add_word(const rkre_patch *patch, uint32_t submit, rkre_task *task)
{
    if (!patch->adds_word || !rkre_patch_meets_block(patch, submit, task) ||
        rkre_patch_meets_word(patch, submit, task))
        return false;
    uint32_t at = 0;
    for (uint32_t i = 0; i < task->word_count; i++) {
        uint16_t offset = rkre_word_offset(task->words[i]);
        if (rkre_regfile_is_pointer(offset) && offset >> 12 == patch->offset >> 12)
            at = i + 1;
    }
    memmove(task->words + at + 1, task->words + at, (task->word_count - at) * sizeof *task->words);
    task->words[at] = rkre_word(rkre_offset_target(patch->offset), patch->offset, patch->reset);
    task->word_count++;
    task->amount++;
    return true;
}

void rkre_patches_apply(const rkre_replay_options *options, uint32_t submit, rkre_task *task)
{
    for (size_t i = 0; i < options->patch_count; i++) {
        const rkre_patch *patch = &options->patches[i];
        for (uint64_t *word = task->words; word < task->words + task->word_count; word++) {
            uint32_t value = (rkre_word_value(*word) & ~patch->mask) | (patch->value & patch->mask);
            if (is_chosen(patch, submit, task) && *word && rkre_word_offset(*word) == patch->offset)
                *word = rkre_word_with_value(*word, value);
        }
    }
}

static int copy_task(const rkre_header *header, const rkre_task *from, size_t more, rkre_task *to,
                     rkre_error *err)
{
    *to = *from;
    if (!(to->words = calloc(from->word_count + more + RKRE_TRAILER_WORDS, sizeof *to->words)))
        return rkre_fail_memory(err);
    if (from->word_count)
        memcpy(to->words, from->words, from->word_count * sizeof *to->words);
    if (header->driver == RKRE_DRIVER_ROCKET ||
        (header->unknown & RKRE_UNKNOWN_RECORDS && !to->int_mask)) {
        to->int_mask = rkre_int_mask_of(blocks_started(to));
    }
    return 0;
}

/* Cores may be given the same tasks, or ranges in any order; each gets its own copy, and the
 * indexes move up where they would not rise. Returns as rkre_edit_submit does. */
static int add_range(const rkre_header *header, const rkre_range *range,
                     const rkre_replay_options *options, rkre_submit *to, rkre_slot *slot,
                     rkre_error *err)
{
    uint32_t loose =
        RKRE_UNKNOWN_TRAILERS | RKRE_UNKNOWN_RECORDS | RKRE_UNKNOWN_SUBMITS | RKRE_UNKNOWN_HISTORY;
    bool for_more_cores = header->soc->cores == 1 && to->slots[1].count > 0;
    if (range->count < range->slot.count && !(header->unknown & loose))
        return rkre_fail(err, "core %u runs %u tasks, of which the capture has %zu%s", range->core,
                         range->slot.count, range->count,
                         for_more_cores ? "; the program is for another SoC, with several cores"
                                        : "");
    rkre_task *tasks = to->tasks + to->task_count;
    size_t count = 0;
    bool grown = false;
    for (size_t i = 0; i < range->count; i++) {
        if ((options->select &&
             !options->select(options->context, to->id, range->tasks[i].index)) ||
            !rkre_layer_is_chosen(options->layers,
                                  rkre_graph_layer(header->graph, to, &range->tasks[i])))
            continue;
        if (copy_task(header, &range->tasks[i], options->patch_count, &tasks[count++], err) < 0)
            return -1;
        to->task_count++;
        for (size_t j = 0; j < options->patch_count; j++)
            grown |= add_word(&options->patches[j], to->id, &tasks[count - 1]);
    }
    if (grown || count < range->count || header->unknown & loose ||
        header->driver == RKRE_DRIVER_ROCKET)
        link_anew(header, tasks, count);
    for (rkre_task *task = tasks; task < tasks + count; task++) {
        rkre_patches_apply(options, to->id, task);
        if (task > to->tasks && task->index <= task[-1].index)
            task->index = task[-1].index + 1;
    }
    if (count)
        *slot = (rkre_slot){tasks[0].index, tasks[count - 1].index - tasks[0].index + 1};
    return count < range->count;
}

/* Names in the submit the cores that have tasks left, as a mask that the driver starts. */
static void assign_cores(rkre_submit *to, const rkre_soc *soc, const rkre_range *ranges,
                         const rkre_slot *slots, size_t range_count)
{
    rkre_slot cores[RKRE_MAX_CORES] = {{0}};
    size_t busy = 0, next_core = 0;
    for (size_t i = 0; i < range_count; i++)
        busy += slots[i].count != 0;
    for (size_t i = 0; i < range_count; i++)
        if (slots[i].count)
            cores[busy == 1 ? ranges[i].core : next_core++] = slots[i];
    bool any_core = !to->core_mask;
    rkre_submit_on_cores(to, cores);
    for (uint32_t core = 0; any_core && core < soc->cores; core++) {
        to->core_mask = 0;
        to->slots[core] = slots[0];
    }
}

int rkre_edit_submit(const rkre_header *header, const rkre_submit *from,
                     const rkre_replay_options *options, rkre_event *to, rkre_error *err)
{
    rkre_range ranges[RKRE_MAX_CORES];
    rkre_slot slots[RKRE_MAX_CORES] = {{0}};
    size_t range_count = rkre_submit_ranges(from, header->soc, ranges), most = 1;
    for (size_t i = 0; i < range_count; i++)
        most += ranges[i].count;
    *to = (rkre_event){.kind = RKRE_EVENT_SUBMIT, .submit = *from};
    to->submit.task_count = 0;
    if (!(to->submit.tasks = calloc(most, sizeof(rkre_task))))
        return rkre_fail_memory(err);
    if (!range_count && !options->select)
        return rkre_fail(err, "core mask %u never starts on the %s", from->core_mask,
                         header->soc->title);
    int partial = 0;
    for (size_t i = 0; i < range_count; i++) {
        int result = add_range(header, &ranges[i], options, &to->submit, &slots[i], err);
        if (result < 0)
            return -1;
        partial |= result;
    }
    assign_cores(&to->submit, header->soc, ranges, slots, range_count);
    if (header->driver == RKRE_DRIVER_ROCKET ||
        (header->unknown & RKRE_UNKNOWN_SUBMITS && !from->flags))
        to->submit.flags = RKRE_JOB_PC;
    return partial;
}
