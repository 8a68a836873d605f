/* Writes the candidate out as a small capture. */
#include <string.h>

#include "fuzz/minimize/shrinker.h"

typedef struct overlay {
    const rkre_run_copy *from, *to;
} overlay;

static void copy_span(const overlay *o, rkre_span span)
{
    const uint8_t *from = rkre_run_copy_bytes(o->from, span);
    uint8_t *to = rkre_run_copy_bytes(o->to, span);
    if (from && to)
        memcpy(to, from, span.end - span.start);
}

static bool copy_atom(void *context, const rkre_atom *atom)
{
    copy_span(context, atom->bytes);
    return false;
}

static int add_output(shrinker *s, const rkre_buffer_copy *image, rkre_span span)
{
    const rkre_buffer *buffer = &image->buffer;
    uint64_t start = RKRE_MAX(span.start, buffer->address),
             end = RKRE_MIN(span.end, buffer->address + buffer->size);
    if (start >= end)
        return 0;
    return rkre_capture_add_data(&s->result->reproducer, buffer->id, start - buffer->address,
                                 image->bytes + (start - buffer->address), end - start, true,
                                 s->err);
}

/* Wrong output shows only beside the right one. So the reproducer records what the kept tasks
 * should have written, over whatever else they leave, and `rkre replay` reports the difference. */
static int add_expected(shrinker *s)
{
    rkre_run_copy *snapshot = &s->latest;
    const overlay o = {&s->expected, snapshot};
    rkre_span hull = s->witness;
    for (size_t i = 0; i < snapshot->written_count; i++) {
        const rkre_operand *output = &snapshot->written[i].operand;
        if (!rkre_operand_is_listable(output))
            continue;
        rkre_operand_each_atom(output, copy_atom, (void *)&o);
        hull = (rkre_span){RKRE_MIN(hull.start, output->address),
                           RKRE_MAX(hull.end, output->address + output->end)};
    }
    copy_span(&o, s->witness);
    for (size_t i = 0; i < snapshot->image_count; i++)
        if (add_output(s, &snapshot->images[i], hull) < 0)
            return -1;
    rkre_event *outputs = rkre_capture_add(&s->result->reproducer, RKRE_EVENT_OUTPUTS, s->err);
    if (outputs)
        outputs->done.submit = s->result->submit;
    return outputs ? 0 : -1;
}

int rkre_shrink_write(shrinker *s)
{
    rkre_minimized *result = s->result;
    rkre_capture *out = &result->reproducer;
    bool wrong = result->failure == RKRE_FAILURE_WRONG && s->expected.taken;
    if ((wrong && rkre_shrink_shoot(s, &s->latest) < 0) ||
        rkre_subset_build(&s->source, s->keep, s->compact, out, s->err) < 0 ||
        rkre_subset_trim(out, s->dict, s->err) < 0)
        return -1;
    strcpy(out->header.source, "minimize");
    for (size_t i = 0; i < out->event_count; i++)
        for (size_t j = 0;
             out->events[i].kind == RKRE_EVENT_SUBMIT && j < out->events[i].submit.task_count; j++)
            result->words_after += out->events[i].submit.tasks[j].word_count;
    return wrong && s->latest.taken ? add_expected(s) : 0;
}
