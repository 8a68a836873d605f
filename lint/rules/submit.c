/* Rules on a submit as a whole. */
#include "decode/detect.h"
#include "lint/check.h"

enum {
    SOC_SAMPLE = 64 /* tasks of a submit that are enough to tell its SoC */
};

static bool check_arguments(rkre_linter *l, size_t cores)
{
    const rkre_submit *submit = l->submit;
    if (!(submit->flags & RKRE_JOB_PC))
        rkre_lint_report(l, RULE_SUBMIT_ARGUMENTS, NULL, "flags 0x%x lack the PC flag",
                         submit->flags);
    if (!submit->task_number)
        rkre_lint_report(l, RULE_SUBMIT_ARGUMENTS, NULL, "task_number is 0");
    if (submit->domain >= RKRE_DOMAINS)
        rkre_lint_report(l, RULE_SUBMIT_ARGUMENTS, NULL, "there is no IOMMU domain %u",
                         submit->domain);
    if (!cores)
        rkre_lint_report(l, RULE_SUBMIT_ARGUMENTS, NULL, "the %s cannot start core mask 0x%x",
                         l->soc->title, submit->core_mask);
    return cores;
}

static void check_slots(rkre_linter *l, const rkre_range *ranges, size_t cores)
{
    const rkre_submit *submit = l->submit;
    if (l->soc->cores == 1)
        return;
    for (size_t i = 0; i < cores; i++) {
        if (ranges[i].slot.count)
            continue;
        rkre_lint_report(
            l, RULE_SUBCORE_SLOTS, NULL,
            "with core mask 0x%x, core %u takes its tasks from subcore_task[%u], which is empty",
            submit->core_mask, ranges[i].core, rkre_core_slot(submit->core_mask, ranges[i].core));
        return;
    }
    for (uint32_t core = 0; !submit->core_mask && core < l->soc->cores; core++) {
        if (submit->slots[core].count)
            continue;
        rkre_lint_doubt(l, RULE_SUBCORE_SLOTS, NULL,
                        "with core mask 0 a busy driver may choose core %u, whose slot is empty",
                        core);
        return;
    }
}

/* Only a recorded ioctl says for certain which buffer was passed, and how it was created. */
static void check_task_buffer(rkre_linter *l, const rkre_range *range, bool recorded)
{
    const rkre_buffer *buffer =
        l->submit->task_buffer ? rkre_memory_buffer(l->memory, l->submit->task_buffer) : NULL;
    if (!buffer || !rkre_memory_is_live(buffer)) {
        if (buffer || recorded)
            rkre_lint_report(l, RULE_TASK_BUFFER, NULL, "task_obj_addr names no live buffer");
        return;
    }
    if ((buffer->flags || recorded) && !(buffer->flags & RKRE_MEM_KERNEL_MAPPING))
        rkre_lint_report(l, RULE_TASK_BUFFER, NULL,
                         "the task buffer has flags 0x%x, and so no kernel mapping", buffer->flags);
    uint64_t room = rkre_align(buffer->size, RKRE_PAGE) / sizeof(struct rkre_rknpu_task);
    uint64_t end = (uint64_t)range->slot.start + range->slot.count;
    if (range->slot.count && end > room)
        rkre_lint_report(l, RULE_TASK_BUFFER, NULL,
                         "the range ends at task %llu, but the task buffer holds %llu",
                         (unsigned long long)end, (unsigned long long)room);
}

static bool check_soc(rkre_linter *l)
{
    rkre_usage usage = {0};
    rkre_detection found;
    if (l->soc_is_wrong)
        return false;
    /* Telling a SoC from odd words loads dictionaries, so only a capture's start pays for it. */
    if (l->tasks_sampled >= SOC_SAMPLE)
        return true;
    for (size_t i = 0; i < RKRE_MIN(l->submit->task_count, SOC_SAMPLE); i++)
        rkre_usage_add(&usage, &l->submit->tasks[i]);
    bool is_first = !l->tasks_sampled;
    l->tasks_sampled += RKRE_MAX(l->submit->task_count, 1);
    rkre_detect_soc(&usage, l->dict, &found);
    if (found.soc == l->soc && is_first && rkre_soc_has(l->soc, RKRE_TRAIT_NAMES_ONLY))
        rkre_lint_report(l, RULE_UNJUDGED_SOC, NULL,
                         "this program is for the %s, so only its words and links are checked",
                         l->soc->title);
    if (found.soc == l->soc)
        return true;
    rkre_lint_report(l, RULE_WRONG_SOC, NULL, "this program is for the %s, not the %s: %s",
                     found.soc->title, l->soc->title, found.reason);
    l->soc_is_wrong = true;
    return false;
}

bool rkre_lint_submit(rkre_linter *l, const rkre_event *event)
{
    if (!check_soc(l))
        return false;
    if (l->driver != RKRE_DRIVER_RKNPU || !lint_knows(l, RKRE_UNKNOWN_SUBMITS))
        return true;

    rkre_range ranges[RKRE_MAX_CORES];
    size_t cores = rkre_submit_ranges(l->submit, l->soc, ranges);
    if (!check_arguments(l, cores))
        return false;
    check_slots(l, ranges, cores);
    for (size_t i = 0; i < cores; i++) {
        if (lint_knows(l, RKRE_UNKNOWN_BUFFERS | RKRE_UNKNOWN_RECORDS))
            check_task_buffer(l, &ranges[i], event->call);
        /* A compiled model has a record for every task. */
        if (ranges[i].slot.count > l->soc->max_tasks_per_kick && !l->compiled)
            rkre_lint_report(l, RULE_LONG_CHAIN, NULL, "core %u has %u tasks, and one kick runs %u",
                             ranges[i].core, ranges[i].slot.count, l->soc->max_tasks_per_kick);
    }
    return true;
}
