#include "npu/assumed.h"

#include <inttypes.h>

#include "core/output.h"
#include "core/util.h"

void rkre_assumption_line(const rkre_assumed *assumed, size_t index, rkre_text *text)
{
    size_t count;
    const rkre_assumption_use *use = &assumed->uses[index];
    rkre_text_printf(text,
                     "assumed in %" PRIu64 " task%s, first in submit %u task %u: ", use->tasks,
                     rkre_plural(use->tasks), use->submit, use->task);
    rkre_text_safe(text, use->detail);
    rkre_text_printf(text, " [%s]", rkre_assumptions(&count)[index].name);
}

void rkre_assumed_lines(const rkre_assumed *assumed, rkre_text *text)
{
    for (size_t i = 0; assumed && i < RKRE_MAX_ASSUMPTIONS; i++) {
        if (!assumed->uses[i].tasks)
            continue;
        rkre_assumption_line(assumed, i, text);
        rkre_text_puts(text, "\n");
    }
}

void rkre_assumed_names(const rkre_assumed *assumed, rkre_text *text)
{
    size_t count, left = rkre_assumed_count(assumed);
    const char *before = ", assuming ";
    for (size_t i = 0; left; i++) {
        if (!assumed->uses[i].tasks)
            continue;
        rkre_text_printf(text, "%s%s", before, rkre_assumptions(&count)[i].name);
        before = --left == 1 ? " and " : ", ";
    }
}

void rkre_assumed_put(const rkre_assumed *assumed, rkre_text *text)
{
    size_t count;
    if (!rkre_assumed_count(assumed))
        return;
    const rkre_assumption *all = rkre_assumptions(&count);
    rkre_begin_object(text, "assumptions");
    for (size_t i = 0; i < count; i++)
        rkre_put(text, all[i].name, RKRE_IF(assumed->uses[i].tasks, assumed->uses[i].tasks));
    rkre_end_object(text);
}
