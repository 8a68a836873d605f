/* The mainline driver, and from version 1.1 on rocket-userspace's patched one. Jobs run inside
 * SUBMIT. As in the kernel, a job that is dropped or hangs is not an error of any call; the log
 * tells, and of a hang also the fence. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/map.h"
#include "core/util.h"
#include "npu/driver/internal.h"

/* What is left of one SUBMIT's limits. */
typedef struct budget {
    int64_t tasks, handles;
} budget;

static int create_bo(rkre_vioctl *ioctl)
{
    struct rkre_rocket_create_bo *request = &ioctl->argument.create_bo;
    rkre_vfile *file = ioctl->file;
    rkre_vobject *object;
    int result = rkre_vobject_create(ioctl->driver, request->size, RKRE_MEM_CACHEABLE, &object);
    if (result == 0)
        result = rkre_vobject_install(file, object, &file->space, &request->handle);
    if (result < 0)
        return result;
    request->dma_address = object->address;
    result = rkre_vobject_map_offset(ioctl->driver, object, &request->offset);
    if (result < 0)
        rkre_vhandle_close(file, request->handle);
    return result;
}

static int wait_for(const rkre_vioctl *ioctl, rkre_vobject *object, uint32_t direction)
{
    bool ranged =
        RKRE_IOC_NUMBER(ioctl->call->request) != RKRE_DRM_COMMAND_BASE + RKRE_ROCKET_PREP_BO;
    if (direction == RKRE_SYNC_TO_DEVICE)
        return 0;
    return rkre_vfence_wait(object, ranged ? ioctl->argument.prep_ranges.timeout_ns
                                           : ioctl->argument.prep_bo.timeout_ns);
}

static int sync_bo(rkre_vioctl *ioctl, uint32_t handle, uint32_t reserved, uint32_t direction)
{
    if (reserved)
        return -EINVAL;
    rkre_vobject *object = rkre_vtable_get(&ioctl->file->handles, handle);
    if (!object)
        return -ENOENT;
    int result = rkre_vcache_sync(ioctl->driver, object, direction, 0, object->size);
    return result < 0 ? result : wait_for(ioctl, object, direction);
}

/* Ranges must rise, and lie apart within the buffer. */
static int sync_ranges(rkre_vioctl *ioctl, uint64_t reserved, uint32_t direction)
{
    const struct rkre_rocket_fini_ranges *request = &ioctl->argument.fini_ranges;
    struct rkre_rocket_range range;
    if (ioctl->driver->options.version < RKRE_ROCKET_HAS_RANGES || reserved ||
        request->count > RKRE_ROCKET_MAX_RANGES)
        return -EINVAL;
    if (!request->count)
        return sync_bo(ioctl, request->handle, 0, direction);
    rkre_vobject *object = rkre_vtable_get(&ioctl->file->handles, request->handle);
    const uint8_t *ranges = rkre_vuser(ioctl, request->ranges, request->count * sizeof range);
    if (!object || !ranges)
        return object ? -EFAULT : -ENOENT;
    for (uint64_t i = 0, end = 0; i < request->count; i++, end = range.offset + range.size) {
        memcpy(&range, ranges + i * sizeof range, sizeof range);
        if (!range.size || range.offset < end || range.offset > object->size ||
            range.size > object->size - range.offset)
            return -EINVAL;
    }
    int result = 0;
    for (size_t i = 0; result == 0 && i < request->count; i++) {
        memcpy(&range, ranges + i * sizeof range, sizeof range);
        result = rkre_vcache_sync(ioctl->driver, object, direction, range.offset, range.size);
    }
    return result < 0 ? result : wait_for(ioctl, object, direction);
}

/* 0 when the handles are sound, 1 when the kernel would drop the job. */
static int check_handles(rkre_vioctl *ioctl, uint64_t pointer, uint32_t count, rkre_map *seen)
{
    const uint8_t *list = rkre_vuser(ioctl, pointer, (uint64_t)count * sizeof(uint32_t));
    for (uint32_t i = 0; i < count; i++) {
        uint32_t handle = 0;
        if (list)
            memcpy(&handle, list + i * sizeof handle, sizeof handle);
        if (!rkre_vtable_get(&ioctl->file->handles, handle))
            return rkre_vrefuse(ioctl, "SUBMIT: handle %u is no buffer, and could crash a kernel",
                                handle);
        if (rkre_map_get(seen, handle)) {
            rkre_vrefusal(ioctl, "a job that lists handle %u twice; a kernel drops it silently",
                          handle);
            return 1;
        }
        if (!rkre_map_put(seen, handle, 1))
            return -ENOMEM;
    }
    return 0;
}

static struct rkre_rocket_task task_at(const struct rkre_rocket_job *job, const uint8_t *tasks,
                                       uint32_t index)
{
    struct rkre_rocket_task task;
    memcpy(&task, tasks + (uint64_t)index * job->task_struct_size, sizeof task);
    return task;
}

/* Results as for check_handles. */
static int check_job(rkre_vioctl *ioctl, const struct rkre_rocket_job *job, const uint8_t *tasks)
{
    if (!job->task_count || job->task_struct_size < sizeof(struct rkre_rocket_task) || !tasks) {
        rkre_vrefusal(ioctl, "a job of %u tasks of %u bytes%s; a kernel drops it silently",
                      job->task_count, job->task_struct_size, tasks ? "" : " that cannot be read");
        return 1;
    }
    for (uint32_t i = 0; i < job->task_count; i++)
        if (!task_at(job, tasks, i).regcmd_count)
            return rkre_vrefuse(ioctl,
                                "SUBMIT: task %u has regcmd_count 0, and could crash a kernel", i);
    rkre_map seen = {0};
    int result = check_handles(ioctl, job->in_bo_handles, job->in_bo_count, &seen);
    if (result == 0)
        result = check_handles(ioctl, job->out_bo_handles, job->out_bo_count, &seen);
    rkre_map_free(&seen);
    return result;
}

static void observe(rkre_vfile *file, uint32_t id, const struct rkre_rocket_job *job,
                    uint32_t flags, const uint8_t *tasks)
{
    rkre_submit submit = {
        .id = id,
        .flags = RKRE_JOB_PC | RKRE_JOB_PINGPONG,
        .job_flags = flags,
        .task_number = job->task_count,
        .domain = file->space.id,
        .slots = {{0, job->task_count}},
        .tasks = calloc(job->task_count, sizeof *submit.tasks),
    };
    for (uint32_t i = 0; submit.tasks && i < job->task_count; i++) {
        struct rkre_rknpu_task record = rkre_rocket_record(tasks, job->task_struct_size, i);
        submit.tasks[submit.task_count++] = rkre_task_of_record(i, &record);
    }
    rkre_vobserve_submit(file->driver, &file->space, &submit);
}

/* The kernel resets the NPU and reports success. A job that ended with that task has lost nothing
 * but time, which is how pooling programs run on mainline. */
static void report_timeout(const rkre_vdriver *driver, uint32_t id, uint32_t task)
{
    static const char reason[] = "the PPU finished, but the driver waits for the DPU";
    char line[256];
    snprintf(line, sizeof line,
             "submit %u would time out (model) at task %u, with its data right: %s", id, task,
             reason);
    if (driver->options.log)
        driver->options.log(driver->options.context,
                            &(rkre_fault){RKRE_FAULT_TIMEOUT, id, 0, task, NULL, reason, line});
}

/* Each task is started alone, unless the job is batched. A kick must end on the DPU, or on the PPU
 * if the job says so. */
static void run_job(rkre_vfile *file, uint32_t id, const struct rkre_rocket_job *job,
                    uint32_t flags, const uint8_t *tasks)
{
    rkre_vdriver *driver = file->driver;
    rkre_kick_result *result = &file->last_job;
    uint32_t finished = 0;
    uint32_t most = flags & RKRE_ROCKET_BATCHED ? driver->soc->max_tasks_per_kick : 1;
    uint32_t int_mask = flags & RKRE_ROCKET_PPU_DONE ? RKRE_INT_PPU : RKRE_INT_DPU;
    bool polls = rkre_soc_has(driver->soc, RKRE_TRAIT_POLLED_JOBS);
    while (finished < job->task_count) {
        struct rkre_rocket_task task = task_at(job, tasks, finished);
        rkre_kick kick = {
            .address = task.regcmd,
            .amount = (uint32_t)rkre_ceil_div(task.regcmd_count, driver->soc->amount_scale) - 1,
            .task_count = RKRE_MIN(job->task_count - finished, most),
            .pingpong = true,
            .submit = id,
            .first_task = finished,
        };
        rkre_vjob_kick(driver, &file->space, &kick, polls ? NULL : &int_mask, 1, result);
        finished +=
            RKRE_MIN(result->task_counter, kick.task_count - (result->end != RKRE_KICK_DONE));
        if (result->end == RKRE_KICK_HANG && result->task_counter == kick.task_count &&
            finished + 1 == job->task_count && result->raw_status & RKRE_INT_PPU) {
            report_timeout(driver, id, finished);
            break;
        }
        if (result->end != RKRE_KICK_DONE) {
            rkre_vreport(&driver->options, id, 0, finished, result);
            break;
        }
    }
    result->task_counter = finished;
    rkre_vobserve_done(driver, &(rkre_done){.submit = id, .task_counter = finished});
}

static void signal_outputs(rkre_vioctl *ioctl, const struct rkre_rocket_job *job)
{
    rkre_vfile *file = ioctl->file;
    const uint8_t *list =
        rkre_vuser(ioctl, job->out_bo_handles, (uint64_t)job->out_bo_count * sizeof(uint32_t));
    bool hung = file->last_job.end != RKRE_KICK_DONE;
    if (hung)
        file->reset_ns = rkre_now_ns() + RKRE_ROCKET_TIMEOUT_MS * UINT64_C(1000000);
    for (uint32_t i = 0, handle; i < job->out_bo_count; i++) {
        memcpy(&handle, list + i * sizeof handle, sizeof handle);
        rkre_vfence_signal(file, rkre_vtable_get(&file->handles, handle), hung);
    }
}

static uint32_t known_flags(uint32_t version)
{
    return RKRE_ROCKET_BATCHED |
           (version >= RKRE_ROCKET_HAS_NO_DPU_DONE ? RKRE_ROCKET_NO_DPU_DONE : 0) |
           (version >= RKRE_ROCKET_HAS_PPU_DONE ? RKRE_ROCKET_PPU_DONE : 0);
}

static int submit_job(rkre_vioctl *ioctl, const struct rkre_rocket_patched_job *given, budget *left)
{
    const struct rkre_rocket_job *job = &given->job;
    if (given->reserved || given->flags & ~known_flags(ioctl->driver->options.version))
        return rkre_vrefuse(
            ioctl, "SUBMIT: job flags 0x%x, or the word after them, which this version lacks",
            given->flags);
    left->tasks -= job->task_count;
    left->handles -= (int64_t)job->in_bo_count + job->out_bo_count;
    if (left->tasks < 0 || left->handles < 0)
        return rkre_vrefuse(ioctl, "SUBMIT: the virtual NPU takes %d tasks and %d handles at once",
                            RKRE_WIRE_MAX_TASKS, RKRE_WIRE_MAX_HANDLES);
    uint32_t id = ioctl->driver->submits++;
    const uint8_t *tasks =
        rkre_vuser(ioctl, job->tasks, (uint64_t)job->task_count * job->task_struct_size);
    int result = check_job(ioctl, job, tasks);
    if (result != 0)
        return RKRE_MIN(result, 0);
    if (ioctl->driver->options.observe)
        observe(ioctl->file, id, job, given->flags, tasks);
    run_job(ioctl->file, id, job, given->flags, tasks);
    signal_outputs(ioctl, job);
    return 0;
}

static int submit(rkre_vioctl *ioctl)
{
    const struct rkre_rocket_submit *request = &ioctl->argument.jobs;
    if (!request->job_count)
        return 0;
    if (request->reserved || request->job_struct_size < sizeof(struct rkre_rocket_job))
        return -EINVAL;
    if (request->job_count > RKRE_WIRE_MAX_JOBS)
        return rkre_vrefuse(ioctl, "SUBMIT: %u jobs; the virtual NPU takes %d at once",
                            request->job_count, RKRE_WIRE_MAX_JOBS);
    const uint8_t *jobs =
        rkre_vuser(ioctl, request->jobs, (uint64_t)request->job_count * request->job_struct_size);
    if (!jobs)
        return -EFAULT;
    budget left = {RKRE_WIRE_MAX_TASKS, RKRE_WIRE_MAX_HANDLES};
    for (uint32_t i = 0; i < request->job_count; i++) {
        struct rkre_rocket_patched_job job = {0};
        bool patched = ioctl->driver->options.version && request->job_struct_size >= sizeof job;
        memcpy(&job, jobs + (uint64_t)i * request->job_struct_size,
               patched ? sizeof job : sizeof job.job);
        int result = submit_job(ioctl, &job, &left);
        if (result < 0)
            return result;
    }
    return 0;
}

int rkre_vrocket_ioctl(rkre_vioctl *ioctl, uint32_t number)
{
    const struct rkre_rocket_prep_bo *prep = &ioctl->argument.prep_bo;
    const struct rkre_rocket_fini_bo *fini = &ioctl->argument.fini_bo;
    switch (number) {
    case RKRE_ROCKET_CREATE_BO:
        return create_bo(ioctl);
    case RKRE_ROCKET_SUBMIT:
        return submit(ioctl);
    case RKRE_ROCKET_PREP_BO:
        return sync_bo(ioctl, prep->handle, prep->reserved, RKRE_SYNC_FROM_DEVICE);
    case RKRE_ROCKET_FINI_BO:
        return sync_bo(ioctl, fini->handle, fini->reserved, RKRE_SYNC_TO_DEVICE);
    case RKRE_ROCKET_PREP_BO_RANGES:
        return sync_ranges(ioctl, ioctl->argument.prep_ranges.reserved, RKRE_SYNC_FROM_DEVICE);
    case RKRE_ROCKET_FINI_BO_RANGES:
        return sync_ranges(ioctl, ioctl->argument.fini_ranges.reserved, RKRE_SYNC_TO_DEVICE);
    default:
        return -EINVAL;
    }
}
