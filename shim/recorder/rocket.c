/* Mainline's rocket driver. Each job becomes a submit, with the masks that the driver would set. */
#include "core/util.h"
#include "shim/common/status.h"
#include "shim/recorder/contents.h"
#include "shim/recorder/drivers.h"

bool rocket_fetch(struct buffer *buffer)
{
    struct rkre_rocket_prep_bo prep = {.handle = buffer->key_in_file};
    uint32_t request = RKRE_ROCKET_REQUEST(PREP_BO, prep);
    /* Just now by the program itself: a second one could discard what another thread writes. */
    if (buffer->use.prepared)
        return true;
    return buffer->file && buffer->file->fd >= 0 &&
           driver_ask(buffer->file->fd, request, &prep) >= 0;
}

/* The program's array, or NULL when it is not all there. */
static const uint8_t *array_at(uint64_t pointer, uint32_t count, uint32_t item_size)
{
    uint64_t size = (uint64_t)count * item_size;
    const uint8_t *start = (const uint8_t *)(uintptr_t)pointer;
    return pointer <= UINTPTR_MAX && rkre_readable(start, size) ? start : NULL;
}

static struct buffer *listed_buffer(const struct file *file, const uint8_t *handles, size_t index)
{
    uint32_t handle;
    memcpy(&handle, handles + index * sizeof handle, sizeof handle);
    struct buffer *buffer = table_get(&file->handles, handle);
    return buffer && buffer->live ? buffer : NULL;
}

static void use_list(struct job *job, uint64_t pointer, uint32_t count, bool written)
{
    const uint8_t *handles = array_at(pointer, count, sizeof(uint32_t));
    for (size_t i = 0; handles && i < count; i++)
        jobs_use(job, listed_buffer(job->file, handles, i), written, 0);
}

/* As buffer ids, with 0 for a handle that is not known. */
static void write_list(struct text *line, const char *name, const struct file *file,
                       uint64_t pointer, uint32_t count)
{
    const uint8_t *handles = array_at(pointer, count, sizeof(uint32_t));
    text_key(line, name);
    text_put(line, "[");
    for (size_t i = 0; handles && i < count; i++) {
        const struct buffer *buffer = listed_buffer(file, handles, i);
        text_put(line, i ? "," : "");
        text_int(line, buffer ? buffer->id : 0);
    }
    text_put(line, "]");
}

static void write_job(struct job *job, const struct rkre_rocket_patched_job *longer,
                      const struct call *call)
{
    const struct rkre_rocket_job *given = &longer->job;
    uint32_t stride = given->task_struct_size;
    const uint8_t *tasks = stride < sizeof(struct rkre_rocket_task)
                               ? NULL
                               : array_at(given->tasks, given->task_count, stride);
    uint32_t count = tasks ? given->task_count : 0;
    for (size_t i = 0; i < count && job->keeps_contents; i++) {
        struct rkre_rknpu_task task = rkre_rocket_record(tasks, stride, i);
        jobs_note_task(job, &task, 0, false);
    }
    use_list(job, given->in_bo_handles, given->in_bo_count, false);
    use_list(job, given->out_bo_handles, given->out_bo_count, true);

    struct text *line = jobs_begin_submit(job);
    text_number(line, "flags", RKRE_JOB_PC | RKRE_JOB_PINGPONG);
    text_number(line, "timeout", RKRE_ROCKET_TIMEOUT_MS);
    text_number(line, "task_number", given->task_count);
    text_put(line, ",\"slots\":[[0,");
    text_int(line, given->task_count);
    text_put(line, "],[0,0],[0,0],[0,0],[0,0]]");
    text_nonzero(line, "job_flags", longer->flags);
    write_list(line, "reads", job->file, given->in_bo_handles, given->in_bo_count);
    write_list(line, "writes", job->file, given->out_bo_handles, given->out_bo_count);
    text_number(line, "tasks", count);
    if (call)
        output_call_before(call);
    output_end();
    bool whole = true;
    for (uint32_t i = 0; i < count; i++) {
        struct rkre_rknpu_task task = rkre_rocket_record(tasks, stride, i);
        whole &= jobs_write_task(job, i, &task);
    }
    if (count < given->task_count)
        output_omitted("tasks", "the job's list of tasks cannot be read");
    if (!whole)
        output_omitted("words", "they lie outside every buffer that can be mapped");
}

static void before_submit(struct request *request)
{
    struct rkre_rocket_submit submit;
    request_input(request, &submit, sizeof submit);
    uint32_t stride = submit.job_struct_size;
    const uint8_t *jobs = stride < sizeof(struct rkre_rocket_job)
                              ? NULL
                              : array_at(submit.jobs, submit.job_count, stride);
    struct job **link = &request->jobs;
    for (size_t i = 0; jobs && i < submit.job_count; i++) {
        struct rkre_rocket_patched_job given = {0};
        memcpy(&given, jobs + i * stride, RKRE_MIN(stride, sizeof given));
        *link = jobs_start(request->file, request->file->domain);
        if (!*link)
            continue;
        write_job(*link, &given, link == &request->jobs ? &request->call : NULL);
        link = &(*link)->next;
    }
    output_flush(true);
}

static void after_submit(struct request *request)
{
    for (struct job *job = request->jobs, *next; job; job = next) {
        next = job->next;
        rocket_expect_end(job, &request->call);
        jobs_returned(job, request->call.error ? JOB_REFUSED : JOB_RUNNING);
    }
}

static void after_create(struct request *request)
{
    struct rkre_rocket_create_bo made;
    request_output(request, &made, sizeof made);
    struct buffer *buffer = buffers_create(request->file, made.handle);
    if (!buffer)
        return;
    buffer->cached = true;
    buffer->flags = RKRE_MEM_NON_CONTIGUOUS | RKRE_MEM_CACHEABLE;
    buffers_place(buffer, request->file->domain, made.dma_address, rkre_align(made.size, RKRE_PAGE),
                  &request->call);
    buffers_set_key(buffer, KEY_OFFSET, made.offset);
}

static void note_sync(struct buffer *buffer, uint32_t direction, struct rkre_rocket_range range,
                      struct call *call)
{
    if (direction == RKRE_SYNC_FROM_DEVICE) {
        buffer->use.prepared = true;
        jobs_read_back(buffer, range.offset, range.size, true);
        buffer->use.prepared = false;
    }
    if (buffer->live)
        contents_sync(buffer, direction, range.offset, range.size, call);
}

/* All four requests start with the handle. */
static void after_sync(struct request *request, uint32_t direction, bool ranged)
{
    struct rkre_rocket_fini_ranges given;
    request_input(request, &given, sizeof given);
    struct buffer *buffer = table_get(&request->file->handles, given.handle);
    if (!buffer || !buffer->live)
        return;
    struct rkre_rocket_range range = {0, buffer->size};
    const uint8_t *ranges =
        ranged && given.count ? array_at(given.ranges, given.count, sizeof range) : NULL;
    buffer->pins++;
    for (size_t i = 0; buffer->live && i < (ranges ? given.count : 1); i++) {
        if (ranges)
            memcpy(&range, ranges + i * sizeof range, sizeof range);
        note_sync(buffer, direction, range, i ? NULL : &request->call);
    }
    buffers_unpin(buffer);
}

void rocket_before(struct request *request, uint32_t number)
{
    request->file->new_count = 0;
    if (number == RKRE_ROCKET_SUBMIT)
        before_submit(request);
}

void rocket_after(struct request *request, uint32_t number)
{
    rocket_settle(false);
    if (number == RKRE_ROCKET_SUBMIT)
        after_submit(request);
    else if (request->call.error)
        return;
    else if (number == RKRE_ROCKET_CREATE_BO)
        after_create(request);
    else if (number == RKRE_ROCKET_PREP_BO || number == RKRE_ROCKET_PREP_BO_RANGES)
        after_sync(request, RKRE_SYNC_FROM_DEVICE, number == RKRE_ROCKET_PREP_BO_RANGES);
    else if (number == RKRE_ROCKET_FINI_BO || number == RKRE_ROCKET_FINI_BO_RANGES)
        after_sync(request, RKRE_SYNC_TO_DEVICE, number == RKRE_ROCKET_FINI_BO_RANGES);
}
