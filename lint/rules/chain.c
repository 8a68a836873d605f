/* Rules on trailers, and on how one task leads to the next and the last one ends the job. */
#include "lint/check.h"

enum {
    SLACK_WORDS = 8, /* fetching a few words too many is tolerated */
    DPU_POINTER = RKRE_BLOCK_DPU << 12 | 4,
    DPU_READER_POINTER = RKRE_BLOCK_DPU_RDMA << 12 | 4,
};

long rkre_lint_start_word(const rkre_task *task)
{
    for (uint32_t i = 0; i < task->word_count; i++)
        if (rkre_word_target(task->words[i]) == RKRE_TARGET_START)
            return i;
    return -1;
}

/* The last value that the task writes to a register of the PC. */
static bool pc_value(const rkre_task *task, uint16_t offset, uint32_t *value)
{
    long start = rkre_lint_start_word(task);
    for (long i = (start < 0 ? task->word_count : start) - 1; i >= 0; i--) {
        uint64_t word = task->words[i];
        if ((rkre_word_target(word) | 1) == RKRE_TARGET_PC && rkre_word_offset(word) == offset) {
            *value = rkre_word_value(word);
            return true;
        }
    }
    return false;
}

static uint64_t words_fetched(const rkre_linter *l, uint32_t amount)
{
    return ((uint64_t)(amount & 0xffff) + 1) * l->soc->amount_scale;
}

static void check_trailer(rkre_linter *l)
{
    const rkre_task *task = l->step->task;
    long start = rkre_lint_start_word(task), marker = -1;
    for (long i = 0; i < (start < 0 ? task->word_count : start); i++)
        if (rkre_word_target(task->words[i]) == RKRE_TARGET_MARKER)
            marker = i;

    /* The TRM requires the marker, but wtwver/npu has programs that ran without it. */
    if (start >= 0 && marker < 0 && lint_knows(l, RKRE_UNKNOWN_TRAILERS)) {
        rkre_lint_doubt(l, RULE_MISSING_TRAILER, NULL,
                        "no 0x0041 marker comes before the start word");
    } else if (start >= 0 && rkre_word_offset(task->words[start]) != RKRE_OFFSET_START) {
        rkre_lint_report(l, RULE_MISSING_TRAILER, NULL, "the start word writes 0x%04x, not 0x0008",
                         rkre_word_offset(task->words[start]));
    } else if (start < 0 && lint_knows(l, RKRE_UNKNOWN_TRAILERS)) {
        /* The PC fetches whole units, which can reach one word past those in the capture. */
        uint64_t fetched = words_fetched(l, rkre_soc_amount(l->soc, task->amount));
        if (marker < 0 || marker + 1 != task->word_count || fetched <= task->word_count)
            rkre_lint_report(l, RULE_MISSING_TRAILER, NULL,
                             "the trailer is missing: no start word (target 0x0081) is among the "
                             "%llu words that the PC fetches, so the task never starts",
                             (unsigned long long)fetched);
    }
}

static void check_amount(rkre_linter *l, const rkre_task *next)
{
    uint32_t amount = 0;
    long start = rkre_lint_start_word(next);
    if (start < 0)
        return;
    /* Unless it is written again, the register keeps the amount of this task. */
    if (!pc_value(l->step->task, RKRE_OFFSET_AMOUNT, &amount))
        amount = rkre_soc_amount(l->soc, l->step->task->amount);
    unsigned long long fetched = words_fetched(l, amount), needed = (unsigned long long)start + 1;
    if (fetched < needed)
        rkre_lint_report(l, RULE_LINK_AMOUNT, NULL,
                         "amount 0x%x fetches %llu words, but task %u has %llu", amount & 0xffff,
                         fetched, next->index, needed);
    else if (fetched > needed + SLACK_WORDS)
        rkre_lint_doubt(l, RULE_LINK_AMOUNT, NULL,
                        "amount 0x%x fetches %llu words, but task %u has only %llu",
                        amount & 0xffff, fetched, next->index, needed);
}

static void check_link(rkre_linter *l, const rkre_task *next)
{
    uint32_t link = 0;
    bool linked = pc_value(l->step->task, RKRE_OFFSET_LINK, &link);
    if (!linked || (!link && (uint32_t)next->address)) {
        rkre_lint_report(l, RULE_MISSING_LINK, NULL, "nothing links this task to task %u",
                         next->index);
        return;
    }
    if (lint_knows(l, RKRE_UNKNOWN_RECORDS) && link != (uint32_t)next->address)
        rkre_lint_report(l, RULE_MISSING_LINK, NULL, "it links to 0x%08x, but task %u is at 0x%08x",
                         link, next->index, (uint32_t)next->address);
    check_amount(l, next);
}

static void check_interrupt_mask(rkre_linter *l)
{
    bool pools = lint_runs(l, RKRE_BLOCK_PPU);
    uint32_t wanted = pools ? RKRE_INT_PPU : RKRE_INT_DPU, mask = l->step->task->int_mask;
    if (mask != wanted && (pools || lint_runs(l, RKRE_BLOCK_DPU)))
        rkre_lint_report(l, RULE_INTERRUPT_MASK, NULL,
                         "int_mask is 0x%x, but the job ends in the %s: 0x%x", mask,
                         pools ? "PPU" : "DPU", wanted);
}

static void check_chained(rkre_linter *l)
{
    if (l->op.loads_lut && l->submit->flags & RKRE_JOB_PINGPONG)
        rkre_lint_report(
            l, RULE_LUT_PINGPONG, NULL,
            "the task loads a LUT in a chain that has the ping-pong flag, and may stall");
    if (l->op.kind == RKRE_OP_ELEMENTWISE &&
        !(lint_writes(l, DPU_POINTER) && lint_writes(l, DPU_READER_POINTER)))
        rkre_lint_report(l, RULE_DPU_POINTER, NULL,
                         "this chained DPU-only task does not write 0x%04x",
                         lint_writes(l, DPU_POINTER) ? DPU_READER_POINTER : DPU_POINTER);
}

static void check_under_rocket(rkre_linter *l)
{
    uint32_t link = 0;
    const rkre_task *next =
        l->step->position + 1 < l->step->range->count ? l->step->task + 1 : NULL;
    if (pc_value(l->step->task, RKRE_OFFSET_LINK, &link) && link &&
        !(next && link == (uint32_t)next->address))
        rkre_lint_report(l, RULE_LIVE_LINK, NULL, "the trailer links to 0x%08x", link);
    if (lint_runs(l, RKRE_BLOCK_PPU) && !lint_runs(l, RKRE_BLOCK_DPU) &&
        !(l->step->submit->job_flags & (RKRE_ROCKET_PPU_DONE | RKRE_ROCKET_BATCHED)))
        rkre_lint_report(l, RULE_ROCKET_POOLING, NULL, "the task runs the PPU alone");
}

void rkre_lint_chain(rkre_linter *l)
{
    const rkre_step *step = l->step;
    const rkre_range *range = step->range;
    check_trailer(l);
    if (l->driver == RKRE_DRIVER_ROCKET) {
        check_under_rocket(l);
        return;
    }
    if (!lint_knows(l, RKRE_UNKNOWN_SUBMITS))
        return;
    if (range->slot.count > 1)
        check_chained(l);

    /* The driver starts each chunk of a long range itself, and waits for its end. */
    uint32_t number = step->task->index - range->slot.start + 1;
    if (number == range->slot.count || number % l->soc->max_tasks_per_kick == 0) {
        if (lint_knows(l, RKRE_UNKNOWN_RECORDS))
            check_interrupt_mask(l);
        return;
    }
    const rkre_task *next = step->position + 1 < range->count ? step->task + 1 : NULL;
    if (next && next->index == step->task->index + 1 && rkre_lint_start_word(step->task) >= 0 &&
        lint_knows(l, RKRE_UNKNOWN_ADDRESSES))
        check_link(l, next);
}
