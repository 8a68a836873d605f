#include "replay/job.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "replay/edit.h"
#include "replay/relocate.h"

/* `footprint` starts zeroed, and is to be freed on failure too. */
static int find_footprint(rkre_cursor *cursor, const rkre_memory *memory, const rkre_submit *submit,
                          rkre_footprint *footprint, rkre_error *err)
{
    rkre_cursor_start(cursor, submit, memory);
    for (const rkre_step *step; (step = rkre_cursor_next(cursor));) {
        for (const rkre_access *a = step->accesses; a < step->accesses + step->access_count; a++) {
            rkre_written entry = {step->task->index, step->core, step->op.kind == RKRE_OP_GEMM,
                                  *a->operand, step->layer};
            if (!footprint->stray.operand.field && !a->buffer)
                footprint->stray = entry;
            if (!rkre_spans_add(a->written ? &footprint->writes : &footprint->reads, a->span) ||
                !RKRE_RESERVE(footprint->written, footprint->written_capacity,
                              footprint->written_count + 1))
                return rkre_fail_memory(err);
            if (a->written)
                footprint->written[footprint->written_count++] = entry;
        }
    }
    rkre_spans_merge(&footprint->reads);
    rkre_spans_merge(&footprint->writes);
    return 0;
}

static void free_footprint(rkre_footprint *footprint)
{
    free(footprint->reads.items);
    free(footprint->writes.items);
    free(footprint->written);
}

/* With guard pages, running into a neighbour is the very thing to be seen, so none is joined. */
static int place_spans(rkre_replay_context *context, uint32_t domain, const rkre_spans *spans,
                       rkre_error *err)
{
    for (size_t i = 0; !context->options->guard_pages && i < spans->count; i++) {
        rkre_span span = spans->items[i];
        const rkre_buffer *low = rkre_memory_next(context->memory, domain, &span), *high;
        for (; low && (high = rkre_memory_next(context->memory, domain, &span)); low = high)
            if (rkre_placement_join(&context->placement, low, high, err) < 0)
                return -1;
    }
    return 0;
}

static int add_output(rkre_replay_context *context, rkre_replay_job *job, const rkre_buffer *buffer,
                      rkre_error *err)
{
    size_t *count = &job->replayed.output_count;
    for (size_t i = *count; i-- > 0;)
        if (job->outputs[i] == buffer)
            return 0;
    if (!RKRE_PUSH(job->outputs, *count, job->output_capacity))
        return rkre_fail_memory(err);
    job->outputs[*count - 1] = buffer;
    job->replayed.outputs = job->outputs;
    return rkre_placement_add(&context->placement, buffer, err) ? 0 : -1;
}

/* The buffers of the operands, and whatever else a written address names: a task that cannot be
 * described may still write. */
static int list_outputs(rkre_replay_context *context, rkre_replay_job *job, rkre_error *err)
{
    const rkre_submit *submit = &job->edited.submit;
    const rkre_dict *dict = rkre_device_about(context->placement.device)->dict;
    const rkre_buffer *buffer;
    for (const rkre_task *task = submit->tasks; task < submit->tasks + submit->task_count; task++) {
        for (uint32_t i = 0; i < task->word_count; i++) {
            uint64_t address;
            const rkre_field *field = rkre_word_address(dict, submit, task->words[i], &address);
            buffer = field && field->written
                         ? rkre_memory_find(context->memory, submit->domain, address)
                         : NULL;
            if (buffer && add_output(context, job, buffer, err) < 0)
                return -1;
        }
    }
    job->replayed.named_count = job->replayed.output_count;
    for (size_t i = 0; i < job->footprint.writes.count; i++) {
        rkre_span span = job->footprint.writes.items[i];
        while ((buffer = rkre_memory_next(context->memory, submit->domain, &span))) {
            if (add_output(context, job, buffer, err) < 0)
                return -1;
            if (context->options->guard_pages)
                break;
        }
    }
    return 0;
}

static bool inputs_are_missing(const rkre_replay_context *context, const rkre_replay_job *job)
{
    for (size_t i = 0; i < job->footprint.reads.count; i++) {
        rkre_span span = job->footprint.reads.items[i];
        const rkre_buffer *buffer =
            rkre_memory_find(context->memory, job->edited.submit.domain, span.start);
        /* The recorder does not follow an operand out of its buffer. */
        if (buffer && span.end > buffer->address + buffer->size)
            return true;
        while (buffer && span.start < span.end) {
            rkre_extent run = rkre_memory_run(buffer, span.start - buffer->address);
            rkre_span part = {span.start, RKRE_MIN(span.start + run.size, span.end)};
            if (run.lost && !rkre_spans_overlap(&job->footprint.writes, part))
                return true;
            span.start = part.end;
        }
    }
    return false;
}

typedef struct filler {
    const rkre_region *region;
    const rkre_spans *reads;
    uint8_t fill;
} filler;

static bool fill_atom(void *context, const rkre_atom *atom)
{
    rkre_span bytes = atom->bytes;
    const filler *f = context;
    const rkre_region *region = f->region;
    if (bytes.start >= region->address && bytes.end <= region->address + region->size &&
        !rkre_spans_overlap(f->reads, bytes))
        memset(region->bo->bytes + rkre_region_offset(region, bytes.start), f->fill,
               bytes.end - bytes.start);
    return false;
}

static int prefill(rkre_replay_context *context, uint32_t domain, const rkre_footprint *footprint,
                   rkre_error *err)
{
    rkre_region *unsynced = NULL;
    for (size_t i = 0; i < footprint->written_count; i++) {
        const rkre_operand *operand = &footprint->written[i].operand;
        const rkre_buffer *buffer = rkre_memory_find(context->memory, domain, operand->address);
        if (!buffer || !rkre_operand_is_listable(operand))
            continue;
        rkre_region *region = rkre_placement_add(&context->placement, buffer, err);
        if (!region || (unsynced && unsynced != region &&
                        rkre_bo_to_device(unsynced->bo, 0, unsynced->bo->size, err) < 0))
            return -1;
        unsynced = region;
        filler f = {region, &footprint->reads, context->options->fill};
        if ((uint64_t)(operand->end - operand->first) <= region->size)
            rkre_operand_each_atom(operand, fill_atom, &f);
    }
    return unsynced ? rkre_bo_to_device(unsynced->bo, 0, unsynced->bo->size, err) : 0;
}

/* A patch may move the output, so the fill goes where the captured tasks write. */
static int prefill_unpatched(rkre_replay_context *context, const rkre_submit *submit,
                             rkre_error *err)
{
    rkre_replay_options unpatched = *context->options;
    unpatched.patch_count = 0;
    rkre_event edited;
    rkre_footprint footprint = {0};
    int result = 0;
    if (rkre_edit_submit(context->header, submit, &unpatched, &edited, err) < 0 ||
        find_footprint(context->unpatched_cursor, context->memory, &edited.submit, &footprint,
                       err) < 0 ||
        prefill(context, submit->domain, &footprint, err) < 0)
        result = -1;
    free_footprint(&footprint);
    rkre_event_free(&edited);
    return result;
}

static int fetch_region(rkre_replay_context *context, rkre_region *region, rkre_replayed *replayed,
                        rkre_error *err)
{
    if (!region || region->mark == context->jobs_run)
        return 0;
    region->mark = context->jobs_run;
    if (rkre_bo_from_device(region->bo, 0, region->bo->size, err) < 0)
        return -1;
    int written = rkre_region_check_guards(region, err);
    replayed->wrote_guard |= written > 0;
    return written;
}

static int fetch_results(rkre_replay_context *context, rkre_replay_job *job, rkre_error *err)
{
    rkre_placement *placement = &context->placement;
    for (size_t i = 0; i < job->replayed.output_count; i++)
        if (fetch_region(context, rkre_placement_find(placement, job->outputs[i]), &job->replayed,
                         err) < 0)
            return -1;
    /* A job that strays may have written anywhere. */
    for (size_t i = 0; placement->guard_pages && i < placement->placed_count; i++)
        if (fetch_region(context, placement->placed[i].region, &job->replayed, err) < 0)
            return -1;
    return 0;
}

static int run_on_device(rkre_replay_context *context, rkre_replay_job *job, rkre_error *err)
{
    rkre_placement *placement = &context->placement;
    size_t count = job->replayed.output_count;
    rkre_bo **outputs = calloc(count + 1, sizeof *outputs);
    if (!outputs)
        return rkre_fail_memory(err);
    rkre_relocation moved;
    int result = rkre_relocate(placement, context->memory, &job->edited.submit, &moved, err);
    if (result == 0) {
        for (size_t i = 0; i < count; i++)
            outputs[i] = rkre_placement_find(placement, job->outputs[i])->bo;
        moved.job.outputs = outputs;
        moved.job.output_count = count;
        /* What a capture of rocket gives is that driver's own limit, which the back end knows. */
        if (context->options->timeout_ms || context->header->driver == RKRE_DRIVER_ROCKET)
            moved.job.timeout_ms = context->options->timeout_ms;
        context->jobs_run++;
        result = rkre_device_run(placement->device, &moved.job, &job->replayed.result, err);
    }
    rkre_relocation_free(placement, &moved);
    free(outputs);
    return result < 0 ? -1 : fetch_results(context, job, err);
}

static int check_strays(const rkre_replay_context *context, const rkre_written *stray,
                        rkre_error *err)
{
    if (!stray->operand.field || !rkre_device_about(context->placement.device)->kernel)
        return 0;
    return rkre_fail(err, "task %u: %s is 0x%" PRIx64 ", which no buffer holds", stray->task,
                     stray->operand.field->full_name, stray->operand.address);
}

/* The device reports the address that stood in for a stray one, which the user has never seen. */
static void name_stray(const rkre_written *stray, rkre_job_result *result)
{
    const rkre_field *field = stray->operand.field;
    if (result->end != RKRE_JOB_HUNG || !field || !strstr(result->reason, field->full_name))
        return;
    size_t used = strlen(result->reason);
    snprintf(result->reason + used, sizeof result->reason - used,
             " (0x%" PRIx64 " before relocation)", stray->operand.address);
}

int rkre_replay_job_run(rkre_replay_context *context, const rkre_submit *submit,
                        rkre_replay_job *job, rkre_error *err)
{
    int partial = rkre_edit_submit(context->header, submit, context->options, &job->edited, err);
    if (partial < 0 || !job->edited.submit.task_count)
        return partial < 0 ? -1 : 0;
    rkre_footprint *footprint = &job->footprint;
    if (find_footprint(context->cursor, context->memory, &job->edited.submit, footprint, err) < 0 ||
        check_strays(context, &footprint->stray, err) < 0 ||
        place_spans(context, submit->domain, &footprint->reads, err) < 0 ||
        place_spans(context, submit->domain, &footprint->writes, err) < 0 ||
        list_outputs(context, job, err) < 0)
        return -1;
    if (context->options->prefill &&
        (context->unpatched_cursor ? prefill_unpatched(context, submit, err)
                                   : prefill(context, submit->domain, footprint, err)) < 0)
        return -1;

    rkre_replayed *replayed = &job->replayed;
    replayed->submit = &job->edited.submit;
    replayed->memory = context->memory;
    replayed->written = footprint->written;
    replayed->written_count = footprint->written_count;
    replayed->tasks_run = job->edited.submit.task_count;
    replayed->partial = partial;
    replayed->inputs_missing = replayed->has_outputs && inputs_are_missing(context, job);
    if (run_on_device(context, job, err) < 0)
        return -1;
    name_stray(&footprint->stray, &replayed->result);
    return 1;
}

void rkre_replay_job_free(rkre_replay_job *job)
{
    rkre_event_free(&job->edited);
    free_footprint(&job->footprint);
    free(job->outputs);
}
