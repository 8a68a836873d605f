/* rknpu's SUBMIT: which task records it selects, and what the driver wrote back. */
#include <errno.h>

#include "core/soc.h"
#include "core/util.h"
#include "shim/recorder/drivers.h"
#include "shim/recorder/system.h"

enum {
    REVISION_A_FENCE = 8
};

/* Task indices from `start` up to `end`. */
struct span {
    uint64_t start, end;
};

struct selection {
    struct span spans[RKRE_MAX_CORES]; /* rising, and apart */
    size_t count;
    uint64_t tasks;
    bool clipped; /* some lie outside the task buffer */
};

static bool is_revision_a(const struct request *request)
{
    return request->call.size == sizeof(struct rkre_rknpu_submit_a);
}

/* Reads either revision as the newer one. True if the driver leaves out all cores but the first,
 * which `submit` then has alone. */
static bool read_submit(const struct request *request, bool after, struct rkre_rknpu_submit *submit)
{
    (after ? request_output : request_input)(request, submit, sizeof *submit);
    if (request->file->identity.rkopnu && (submit->core_mask == 3 || submit->core_mask == 7)) {
        submit->slots[0] = submit->slots[rkre_core_slot(submit->core_mask, 0)];
        submit->core_mask = 1;
        return true;
    }
    if (!is_revision_a(request))
        return false;
    submit->domain = submit->core_mask = 0;
    submit->task_base_addr = 0;
    submit->hw_elapse_time = 0;
    for (size_t i = 0; i < RKRE_MAX_CORES; i++)
        submit->slots[i] = (rkre_slot){submit->task_start, submit->task_number};
    return false;
}

static rkre_slot slot_of(const struct rkre_rknpu_submit *submit, uint32_t cores, uint32_t core)
{
    if (cores == 1)
        return (rkre_slot){submit->task_start, submit->task_number};
    return submit->slots[rkre_core_slot(submit->core_mask, core)];
}

static void add_span(struct selection *selection, struct span span)
{
    size_t kept = 0;
    for (size_t i = 0; i < selection->count; i++) {
        struct span other = selection->spans[i];
        if (other.end < span.start || span.end < other.start)
            selection->spans[kept++] = other;
        else
            span = (struct span){RKRE_MIN(span.start, other.start), RKRE_MAX(span.end, other.end)};
    }
    selection->count = kept + 1;
    for (; kept && selection->spans[kept - 1].start > span.start; kept--)
        selection->spans[kept] = selection->spans[kept - 1];
    selection->spans[kept] = span;
}

/* With no mask the driver picks the core later, so the tasks of every core are kept. */
static struct selection select_tasks(const struct rkre_rknpu_submit *submit, uint32_t cores,
                                     uint64_t records)
{
    struct selection selection = {0};
    for (uint32_t core = 0; core < cores; core++) {
        if (cores > 1 && submit->core_mask && !(submit->core_mask >> core & 1))
            continue;
        rkre_slot slot = slot_of(submit, cores, core);
        uint64_t end = (uint64_t)slot.start + slot.count;
        selection.clipped |= slot.count && end > records;
        if (slot.start < RKRE_MIN(end, records))
            add_span(&selection, (struct span){slot.start, RKRE_MIN(end, records)});
    }
    for (size_t i = 0; i < selection.count; i++)
        selection.tasks += selection.spans[i].end - selection.spans[i].start;
    return selection;
}

static struct rkre_rknpu_task record_at(const uint8_t *records, uint64_t index)
{
    struct rkre_rknpu_task task;
    sys_copy_from_device(&task, records + index * sizeof task, sizeof task);
    return task;
}

/* A buffer that the program never maps has no mmap offset until somebody asks for it. */
static void learn_offsets(struct file *file)
{
    while (file->new_count) {
        struct rkre_rknpu_mem_map map = {.handle = file->new_handles[file->new_count - 1]};
        struct buffer *buffer = table_get(&file->handles, map.handle);
        if (!buffer || buffer->foreign || buffer->offset_asked || buffer->has_key[KEY_OFFSET] ||
            file->identity.kind != FILE_RKNPU) {
            file->new_count--;
            continue;
        }
        buffer->pins++;
        uint32_t request = rknpu_request(file, RKRE_RKNPU_MEM_MAP, sizeof map);
        if (driver_ask(file->fd, request, &map) == 0 &&
            table_get(&file->handles, map.handle) == buffer)
            buffers_set_key(buffer, KEY_OFFSET, map.offset);
        buffer->offset_asked = true;
        buffers_unpin(buffer);
    }
}

static void write_arguments(struct text *line, const struct rkre_rknpu_submit *submit)
{
    text_number(line, "flags", submit->flags);
    text_number(line, "timeout", submit->timeout);
    text_nonzero(line, "task_start", submit->task_start);
    text_number(line, "task_number", submit->task_number);
    text_nonzero(line, "priority", submit->priority);
    text_nonzero(line, "core_mask", submit->core_mask);
    if (submit->task_base_addr)
        text_address(line, "base", submit->task_base_addr);
    text_key(line, "slots");
    for (size_t i = 0; i < RKRE_SLOTS; i++) {
        text_put(line, i ? "],[" : "[[");
        text_int(line, submit->slots[i].start);
        text_put(line, ",");
        text_int(line, submit->slots[i].count);
    }
    text_put(line, "]]");
}

static void write_job(struct request *request, const struct rkre_rknpu_submit *submit)
{
    struct job *job = request->jobs;
    struct buffer *task_buffer = buffers_by_key(KEY_OBJECT, submit->task_obj_addr);
    const uint8_t *records = task_buffer ? buffers_view(task_buffer) : NULL;
    struct selection selection =
        select_tasks(submit, request->file->identity.cores,
                     records ? task_buffer->size / sizeof(struct rkre_rknpu_task) : 0);
    const struct span *last = selection.spans + selection.count;
    for (const struct span *span = selection.spans; span < last && job->keeps_contents; span++) {
        for (uint64_t index = span->start; index < span->end; index++) {
            struct rkre_rknpu_task task = record_at(records, index);
            jobs_note_task(job, &task, submit->task_base_addr, true);
        }
    }

    struct text *line = jobs_begin_submit(job);
    write_arguments(line, submit);
    text_nonzero(line, "task_buffer", task_buffer && task_buffer->live ? task_buffer->id : 0);
    text_number(line, "tasks", (int64_t)selection.tasks);
    output_call_before(&request->call);
    output_end();
    bool whole = true;
    for (const struct span *span = selection.spans; span < last; span++) {
        for (uint64_t index = span->start; index < span->end; index++) {
            struct rkre_rknpu_task task = record_at(records, index);
            whole &= jobs_write_task(job, (uint32_t)index, &task);
        }
    }
    if (selection.clipped)
        output_omitted("tasks", records ? "they lie outside the task buffer"
                                        : "the task buffer is unknown or cannot be mapped");
    if (!whole)
        output_omitted("words", "they lie outside every buffer that can be mapped");
}

void rknpu_before_submit(struct request *request)
{
    struct rkre_rknpu_submit submit;
    bool narrowed = read_submit(request, false, &submit);
    struct file *file = request->file;
    rknpu_learn_domains(file, submit.domain);
    uint32_t domain = rknpu_domain(file, submit.domain);
    if (jobs_pending())
        jobs_move_on();
    if (submit.task_obj_addr && !buffers_by_key(KEY_OBJECT, submit.task_obj_addr))
        rknpu_adopt(file, domain);
    learn_offsets(file);
    request->jobs = jobs_start(file, domain);
    if (!request->jobs)
        return;
    request->jobs->cores = file->identity.cores == 1 ? 1 : submit.core_mask;
    write_job(request, &submit);
    if (narrowed)
        output_omitted("tasks", "rkopnu starts only the first core of a job, and reports success");
    output_flush(true);
}

/* The driver leaves it in the last record of the highest core's range. */
static uint32_t interrupt_status(const struct file *file, const struct rkre_rknpu_submit *submit)
{
    uint32_t cores = file->identity.cores, core = cores - 1;
    while (core && !(submit->core_mask >> core & 1))
        core--;
    rkre_slot slot = slot_of(submit, cores, core);
    uint64_t end = (uint64_t)slot.start + slot.count;
    struct buffer *buffer = buffers_by_key(KEY_OBJECT, submit->task_obj_addr);
    if (!buffer || !buffers_view(buffer) || !slot.count ||
        end * sizeof(struct rkre_rknpu_task) > buffer->size)
        return 0;
    return record_at(buffer->view, end - 1).int_status;
}

static enum job_end end_of(const struct call *call, uint32_t flags)
{
    if (call->error)
        return call->error == ETIMEDOUT ? JOB_FAILED : JOB_REFUSED;
    return flags & RKRE_JOB_NONBLOCK ? JOB_RUNNING : JOB_FINISHED;
}

/* rkopnu reports success for a job that it has reset, and nothing but the time tells. */
static struct call outcome_of(const struct request *request)
{
    struct call call = request->call;
    if (!call.error && request->file->identity.rkopnu && !request->file->stand_in &&
        call.end - call.start >= RKRE_ROCKET_TIMEOUT_MS * UINT64_C(1000000))
        call.error = ETIMEDOUT;
    return call;
}

void rknpu_after_submit(struct request *request)
{
    struct job *job = request->jobs;
    if (!job)
        return;
    struct rkre_rknpu_submit submit;
    read_submit(request, true, &submit);
    struct call outcome = outcome_of(request);
    enum job_end end = end_of(&outcome, request->file->identity.rkopnu ? 0 : submit.flags);
    bool ran = end == JOB_FINISHED || end == JOB_FAILED;
    uint32_t status = ran ? interrupt_status(request->file, &submit) : 0;
    struct text *line = jobs_begin_done(job, &outcome);
    if (line) {
        text_nonzero(line, "task_counter", ran ? submit.task_counter : 0);
        text_nonzero(line, "int_status", status);
        text_nonzero(line, "core_mask", submit.core_mask);
        text_nonzero(line, "hw_ns", end == JOB_FINISHED ? RKRE_MAX(submit.hw_elapse_time, 0) : 0);
        output_call_after(&request->call);
        output_end();
    }
    job->cores |= submit.core_mask;
    if (submit.flags & (is_revision_a(request) ? REVISION_A_FENCE : RKRE_JOB_FENCE_OUT))
        job->fence = submit.fence_fd;
    jobs_returned(job, end);
}
