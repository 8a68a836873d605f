/* One submit against its counterpart: arguments and result. */
#include <string.h>

#include "diff/compare/differ.h"

/* "0+64 64+64 128+64": each slot's start and count, up to the last in use. */
static void slots_text(const rkre_slot *slots, rkre_text *text)
{
    size_t count = RKRE_SLOTS;
    while (count > 1 && !slots[count - 1].start && !slots[count - 1].count)
        count--;
    for (size_t i = 0; i < count; i++)
        rkre_text_printf(text, "%s%u+%u", i ? " " : "", slots[i].start, slots[i].count);
}

static void compare_arguments(rkre_differ *d, const rkre_submit *a, const rkre_submit *b)
{
    const rkre_diff_part part = RKRE_DIFF_SUBMITS;
    rkre_differ_numbers(d, part, "submit.flags", a->flags, b->flags, true);
    rkre_differ_numbers(d, part, "submit.timeout", a->timeout, b->timeout, false);
    rkre_differ_numbers(d, part, "submit.priority", a->priority, b->priority, false);
    rkre_differ_numbers(d, part, "submit.core_mask", a->core_mask, b->core_mask, true);
    rkre_differ_numbers(d, part, "submit.task_start", a->task_start, b->task_start, false);
    rkre_differ_numbers(d, part, "submit.task_number", a->task_number, b->task_number, false);
    if (memcmp(a->slots, b->slots, sizeof a->slots) == 0)
        return;
    rkre_text_puts(&d->name, "submit.slots");
    slots_text(a->slots, &d->values[0]);
    slots_text(b->slots, &d->values[1]);
    rkre_differ_report(d, part, NULL, -1);
}

static void compare_results(rkre_differ *d, const rkre_outline_submit *const submits[2])
{
    const rkre_outline_submit *a = submits[0], *b = submits[1];
    /* Only a recording that lacks a result says that there was none. */
    if ((!a->returned && !d->sides[0].recorded) || (!b->returned && !d->sides[1].recorded))
        return;
    if (a->returned == b->returned && a->error == b->error &&
        (!a->error || a->task_counter == b->task_counter))
        return;
    rkre_text_puts(&d->name, "submit.result");
    for (int side = 0; side < 2; side++) {
        const rkre_outline_submit *submit = submits[side];
        char reason[64];
        if (submit->error)
            rkre_text_printf(&d->values[side], "%s, with task counter %u",
                             strerror_r(submit->error, reason, sizeof reason),
                             submit->task_counter);
        else
            rkre_text_puts(&d->values[side], submit->returned ? "success" : "never returned");
    }
    rkre_differ_report(d, RKRE_DIFF_SUBMITS, NULL, -1);
}

void rkre_differ_submits(rkre_differ *d, const rkre_outline_submit *const submits[2])
{
    if (d->same_driver && !(d->unknown & RKRE_UNKNOWN_SUBMITS)) {
        compare_arguments(d, &submits[0]->arguments, &submits[1]->arguments);
        compare_results(d, submits);
    }
    rkre_differ_memory(d, submits);
}
