/* rocket's SUBMIT points to jobs, and they to tasks and handles; a ranged sync points to ranges.
 * All of it travels as one payload. */
#include <errno.h>
#include <stdlib.h>

#include "shim/client/client.h"

/* Laid out twice: first with no `bytes`, to learn the size. */
typedef struct payload {
    uint8_t *bytes;
    uint64_t size, room;
} payload;

/* Appends the first `size` bytes of each of `count` items, and gives their place. It is 0 for what
 * cannot be read, which the driver then answers as the kernel would. */
static uint64_t append(payload *out, uint64_t pointer, uint32_t count, uint32_t stride,
                       uint32_t size)
{
    uint64_t place = out->size;
    const uint8_t *items = (const uint8_t *)(uintptr_t)pointer;
    if (!count || count > RKRE_WIRE_MAX_TASKS || stride < size || place > RKRE_WIRE_MAX_PAYLOAD ||
        !rkre_readable(items, (uint64_t)(count - 1) * stride + size))
        return 0;
    out->size += (uint64_t)count * size;
    for (size_t i = 0; out->bytes && out->size <= out->room && i < count; i++)
        memcpy(out->bytes + place + i * size, items + i * stride, size);
    return place;
}

static void append_job(payload *out, struct rkre_rocket_job *job)
{
    const uint32_t handle = sizeof(uint32_t), task = sizeof(struct rkre_rocket_task);
    job->tasks = append(out, job->tasks, job->task_count, job->task_struct_size, task);
    if (job->tasks)
        job->task_struct_size = task;
    job->in_bo_handles = append(out, job->in_bo_handles, job->in_bo_count, handle, handle);
    job->out_bo_handles = append(out, job->out_bo_handles, job->out_bo_count, handle, handle);
}

static void lay_out(payload *out, struct rkre_rocket_submit submit)
{
    struct rkre_rocket_patched_job job;
    uint32_t size = submit.job_struct_size < sizeof job ? sizeof job.job : sizeof job;
    const uint8_t *jobs = (const uint8_t *)(uintptr_t)submit.jobs;
    out->size = sizeof submit;
    if (submit.job_count > RKRE_WIRE_MAX_JOBS)
        submit.jobs = 0;
    submit.jobs = append(out, submit.jobs, submit.job_count, submit.job_struct_size, size);
    for (size_t i = 0; submit.jobs && i < submit.job_count; i++) {
        memcpy(&job, jobs + i * submit.job_struct_size, size);
        append_job(out, &job.job);
        if (out->bytes && out->size <= out->room)
            memcpy(out->bytes + submit.jobs + i * size, &job, size);
    }
    if (submit.jobs)
        submit.job_struct_size = size;
    if (out->bytes)
        memcpy(out->bytes, &submit, sizeof submit);
}

int rkre_client_send_jobs(rkre_client_call *call)
{
    struct rkre_rocket_submit submit = {0};
    size_t given = (size_t)call->request.payload_size;
    if (given)
        memcpy(&submit, call->payload, given < sizeof submit ? given : sizeof submit);
    payload out = {0};
    lay_out(&out, submit);
    if (out.size > RKRE_WIRE_MAX_PAYLOAD || !(out.bytes = malloc((size_t)out.size)))
        return -ENOMEM;
    out.room = out.size;
    lay_out(&out, submit);
    call->request.request = RKRE_IOW('d', RKRE_DRM_COMMAND_BASE + RKRE_ROCKET_SUBMIT, submit);
    call->request.payload_size = out.room;
    call->payload = out.bytes;
    int result = rkre_client_send(call);
    free(out.bytes);
    return result;
}

/* The two requests start alike. */
int rkre_client_send_ranges(rkre_client_call *call)
{
    struct rkre_rocket_prep_ranges request = {0};
    const uint32_t range = sizeof(struct rkre_rocket_range);
    size_t given = (size_t)call->request.payload_size;
    if (given > sizeof request || given < sizeof(struct rkre_rocket_fini_ranges))
        return -EINVAL;
    memcpy(&request, call->payload, given);
    uint32_t count = request.count > RKRE_ROCKET_MAX_RANGES ? 0 : request.count;
    payload out = {.size = sizeof request, .room = sizeof request + (uint64_t)count * range};
    if (!(out.bytes = malloc((size_t)out.room)))
        return -ENOMEM;
    request.ranges = append(&out, request.ranges, count, range, range);
    memcpy(out.bytes, &request, sizeof request);
    call->request.payload_size = out.size;
    call->payload = out.bytes;
    int result = rkre_client_send(call);
    free(out.bytes);
    return result;
}
