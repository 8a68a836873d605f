/* rknpu's SUBMIT. A job runs inside the call, so a fence is signalled by the time anyone has it. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "core/util.h"
#include "npu/driver/internal.h"

typedef struct rknpu_job {
    rkre_submit submit; /* the arguments, whatever revision they came in */
    rkre_vspace *space;
    rkre_vobject *task_buffer;
    struct rkre_rknpu_task *records;
    size_t record_count;
    rkre_range ranges[RKRE_MAX_CORES];
    size_t range_count;
} rknpu_job;

static bool is_revision_a(const rkre_vioctl *ioctl)
{
    return RKRE_IOC_SIZE(ioctl->call->request) == sizeof(struct rkre_rknpu_submit_a);
}

static rkre_submit read_arguments(const rkre_vioctl *ioctl)
{
    const struct rkre_rknpu_submit *request = &ioctl->argument.submit;
    rkre_submit submit = {
        .flags = request->flags,
        .timeout = request->timeout,
        .task_start = request->task_start,
        .task_number = request->task_number,
        .priority = request->priority,
    };
    if (is_revision_a(ioctl)) {
        submit.core_mask = 1;
        submit.slots[0] = (rkre_slot){request->task_start, request->task_number};
        return submit;
    }
    submit.domain = request->domain;
    submit.core_mask = request->core_mask;
    submit.base = request->task_base_addr;
    memcpy(submit.slots, request->slots, sizeof submit.slots);
    return submit;
}

static int check_arguments(rkre_vioctl *ioctl, rknpu_job *job)
{
    const rkre_soc *soc = ioctl->driver->soc;
    rkre_submit *submit = &job->submit;
    if (!submit->task_number)
        return rkre_vrefuse(ioctl, "SUBMIT: task_number is 0");
    if (!(submit->flags & RKRE_JOB_PC))
        return rkre_vrefuse(ioctl, "SUBMIT: flags 0x%x lack the PC bit, 0x1", submit->flags);
    uint32_t fences = RKRE_JOB_FENCE_IN | (is_revision_a(ioctl) ? 0 : RKRE_JOB_FENCE_OUT);
    if (submit->flags & fences && !ioctl->driver->options.fences)
        return rkre_vrefuse(ioctl,
                            "SUBMIT: flags 0x%x ask for a fence, which a kernel has only with "
                            "CONFIG_ROCKCHIP_RKNPU_FENCE; see --fences",
                            submit->flags);
    if (submit->core_mask >> soc->cores)
        return rkre_vrefuse(ioctl, "SUBMIT: core_mask 0x%x names a core that the %s lacks",
                            submit->core_mask, soc->title);
    if (!(job->space = rkre_vrknpu_attach(ioctl->driver, submit->domain)))
        return rkre_vrefuse(ioctl, "SUBMIT: there is no IOMMU domain %d", (int)submit->domain);
    submit->domain = job->space->id;
    job->range_count = rkre_submit_ranges(submit, soc, job->ranges);
    if (!job->range_count)
        return rkre_vrefuse(ioctl, "SUBMIT: a job with core_mask 0x%x never starts",
                            submit->core_mask);
    /* With no slot filled, a capture may mean revision A. Here we know that it is not. */
    if (soc->cores > 1 && !submit->core_mask)
        job->ranges[0].slot = submit->slots[0];
    for (size_t i = 0; i < job->range_count; i++)
        if (job->ranges[i].slot.count > RKRE_WIRE_MAX_TASKS)
            return rkre_vrefuse(ioctl, "SUBMIT: %u tasks; the virtual NPU takes %d for a core",
                                job->ranges[i].slot.count, RKRE_WIRE_MAX_TASKS);
    return 0;
}

static int find_records(rkre_vioctl *ioctl, rknpu_job *job)
{
    uint64_t pointer = ioctl->argument.submit.task_obj_addr;
    rkre_vobject *object = rkre_vobject_by_pointer(ioctl->driver, pointer);
    if (!pointer)
        return rkre_vrefuse(ioctl, "SUBMIT: task_obj_addr is 0");
    if (!object)
        return rkre_vrefuse(ioctl,
                            "SUBMIT: task_obj_addr 0x%" PRIx64
                            " is no live buffer, and could crash a kernel",
                            pointer);
    if (!(object->flags & RKRE_MEM_KERNEL_MAPPING))
        return rkre_vrefuse(ioctl, "SUBMIT: the task buffer was made without KERNEL_MAPPING (0x8), "
                                   "and could crash a kernel");
    job->task_buffer = object;
    job->submit.task_buffer = object->serial;
    job->record_count = (size_t)(object->size / sizeof *job->records);
    job->records = (struct rkre_rknpu_task *)rkre_vcache_cpu_view(object);
    return job->records ? 0 : -ENOMEM;
}

static int check_ranges(rkre_vioctl *ioctl, const rknpu_job *job)
{
    for (const rkre_range *range = job->ranges; range < job->ranges + job->range_count; range++) {
        uint64_t end = (uint64_t)range->slot.start + range->slot.count;
        if (!range->slot.count)
            return rkre_vrefuse(ioctl,
                                "SUBMIT: core %u's subcore_task slot is empty, and could crash a "
                                "kernel",
                                range->core);
        if (end > job->record_count)
            return rkre_vrefuse(ioctl,
                                "SUBMIT: core %u's tasks %u to %" PRIu64 " lie outside a task "
                                "buffer of %zu, and could crash a kernel",
                                range->core, range->slot.start, end - 1, job->record_count);
    }
    return 0;
}

/* Our fences are event descriptors. */
static bool is_fence(int fd)
{
    char path[32], kind[32] = "";
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return readlink(path, kind, sizeof kind - 1) > 0 && strcmp(kind, "anon_inode:[eventfd]") == 0;
}

static int take_fence(rkre_vioctl *ioctl)
{
    struct rkre_rknpu_submit *request = &ioctl->argument.submit;
    if (!(request->flags & RKRE_JOB_FENCE_IN) || is_revision_a(ioctl))
        return 0;
    if (!is_fence(ioctl->call->fd_in))
        return rkre_vrefuse(ioctl, "SUBMIT: fence_fd %d is no fence", request->fence_fd);
    request->fence_fd = -1;
    return 0;
}

static int give_fence(rkre_vioctl *ioctl)
{
    struct rkre_rknpu_submit *request = &ioctl->argument.submit;
    /* Revision A has one fence flag, where FENCE_IN is now. */
    if (!(request->flags & (is_revision_a(ioctl) ? RKRE_JOB_FENCE_IN : RKRE_JOB_FENCE_OUT)))
        return 0;
    int fd = eventfd(1, EFD_CLOEXEC);
    return rkre_vgive_fd(ioctl, &request->fence_fd, fd < 0 ? -errno : fd, true);
}

/* The lowest index from `from` that some core runs, or SIZE_MAX. */
static size_t next_task(const rknpu_job *job, size_t from)
{
    size_t next = SIZE_MAX;
    for (size_t i = 0; i < job->range_count; i++) {
        rkre_slot slot = job->ranges[i].slot;
        if (from < (uint64_t)slot.start + slot.count)
            next = RKRE_MIN(next, RKRE_MAX(from, slot.start));
    }
    return next;
}

static void observe(rkre_vdriver *driver, const rknpu_job *job)
{
    rkre_submit submit = job->submit;
    size_t capacity = 0;
    for (size_t i = next_task(job, 0); i < job->record_count; i = next_task(job, i + 1)) {
        struct rkre_rknpu_task record = job->records[i];
        rkre_task *task = RKRE_PUSH(submit.tasks, submit.task_count, capacity);
        if (!task)
            break;
        *task = rkre_task_of_record((uint32_t)i, &record);
    }
    rkre_vobserve_submit(driver, job->space, &submit);
}

/* The chunk of a core's tasks that follows its first `done`. The driver reads only the first and
 * the last record of a chunk. */
static rkre_kick chunk_of(const rkre_vdriver *driver, const rknpu_job *job, const rkre_range *range,
                          uint32_t done)
{
    const struct rkre_rknpu_task *first = &job->records[range->slot.start + done];
    return (rkre_kick){
        .core = range->core,
        .address = (uint32_t)first->regcmd_addr,
        .amount = rkre_soc_amount(driver->soc, first->regcfg_amount),
        .task_count = RKRE_MIN(range->slot.count - done, driver->soc->max_tasks_per_kick),
        .base = (uint32_t)job->submit.base,
        .pingpong = job->submit.flags & RKRE_JOB_PINGPONG,
        .submit = job->submit.id,
        .first_task = range->slot.start + done,
    };
}

static uint32_t int_mask_of(const rknpu_job *job, const rkre_kick *kick)
{
    return job->records[kick->first_task + kick->task_count - 1].int_mask;
}

/* Runs the next chunk of each core; false when none has any left. */
static bool run_chunks(rkre_vdriver *driver, const rknpu_job *job, uint32_t done,
                       rkre_kick_result *result)
{
    rkre_kick kicks[RKRE_MAX_CORES];
    uint32_t int_masks[RKRE_MAX_CORES];
    size_t cores = 0;
    for (const rkre_range *range = job->ranges; range < job->ranges + job->range_count; range++) {
        if (done >= range->slot.count)
            continue;
        kicks[cores] = chunk_of(driver, job, range, done);
        int_masks[cores] = int_mask_of(job, &kicks[cores]);
        cores++;
    }
    if (!cores)
        return false;
    size_t last = rkre_vjob_kick(driver, job->space, kicks, int_masks, cores, result);
    const rkre_kick *kick = &kicks[last];
    result->raw_status &= int_masks[last];
    if (result->end != RKRE_KICK_DONE)
        rkre_vreport(&driver->options, job->submit.id, kick->core,
                     kick->first_task + RKRE_MIN(result->task_counter, kick->task_count - 1),
                     result);
    return result->end == RKRE_KICK_DONE;
}

static int run_on_lower(rkre_vdriver *driver, const rknpu_job *job, rkre_kick_result *result)
{
    uint32_t most = driver->soc->max_tasks_per_kick;
    rkre_kick *kicks = NULL;
    size_t count = 0, capacity = 0;
    for (const rkre_range *range = job->ranges; range < job->ranges + job->range_count; range++) {
        for (uint32_t done = 0; done < range->slot.count; done += most) {
            rkre_kick *kick = RKRE_PUSH(kicks, count, capacity);
            if (!kick) {
                free(kicks);
                return -ENOMEM;
            }
            *kick = chunk_of(driver, job, range, done);
        }
    }
    if (!count)
        return 0;
    const rkre_kick *from =
        &kicks[rkre_vlower_kick(driver, job->space, kicks, count, job->submit.timeout, result)];
    result->raw_status &= int_mask_of(job, &kicks[count - 1]);
    if (result->end != RKRE_KICK_DONE)
        rkre_vreport(&driver->options, job->submit.id, from->core,
                     from->first_task + result->task_counter, result);
    free(kicks);
    return 0;
}

static void drop_tasks(rkre_vdriver *driver, const rknpu_job *job, const rkre_range *range,
                       uint32_t kept, const char *reason)
{
    rkre_kick_result result = {.end = RKRE_KICK_DONE};
    snprintf(result.reason, sizeof result.reason, "%s", reason);
    rkre_vreport(&driver->options, job->submit.id, range->core, range->slot.start + kept, &result);
}

/* Leaves out the tasks that this driver would never start, though it reports success. */
static void leave_out_tasks(rkre_vdriver *driver, rknpu_job *job)
{
    uint32_t most = driver->soc->max_tasks_per_kick;
    if (driver->options.rkopnu && job->range_count > 1) {
        drop_tasks(driver, job, &job->ranges[1], 0, "rkopnu starts only the first core of a job");
        job->range_count = 1;
    }
    for (rkre_range *range = job->ranges; range < job->ranges + job->range_count; range++) {
        if (range->slot.count <= most ||
            (driver->options.version >= RKRE_RKNPU_SPLITS_JOBS && !driver->options.rkopnu))
            continue;
        range->slot.count = RKRE_MAX(range->slot.count & most, 1);
        drop_tasks(driver, job, range, range->slot.count,
                   "this driver does not split a job, and its count overflows PC_TASK_CON");
    }
}

static int run(rkre_vdriver *driver, rknpu_job *job, rkre_kick_result *result)
{
    leave_out_tasks(driver, job);
    *result = (rkre_kick_result){0};
    if (driver->options.lower && run_on_lower(driver, job, result) < 0)
        return -ENOMEM;
    for (uint32_t done = 0; !driver->options.lower && run_chunks(driver, job, done, result);)
        done += driver->soc->max_tasks_per_kick;
    if (result->end == RKRE_KICK_DONE && !job->submit.timeout &&
        !(job->submit.flags & RKRE_JOB_NONBLOCK)) {
        result->end = RKRE_KICK_HANG;
        snprintf(result->reason, sizeof result->reason, "a timeout of 0 expires at once");
        rkre_vlog(driver, "submit %u timed out: %s", job->submit.id, result->reason);
    }
    if (result->end == RKRE_KICK_DONE)
        return 0;
    /* Not ETIMEDOUT, which would pass the model's ignorance off as a fact about the chip. */
    return result->end == RKRE_KICK_UNSUPPORTED ? -EOPNOTSUPP : -ETIMEDOUT;
}

static void write_back(rkre_vioctl *ioctl, const rknpu_job *job, const rkre_done *done)
{
    struct rkre_rknpu_submit *request = &ioctl->argument.submit;
    rkre_slot highest = job->ranges[job->range_count - 1].slot;
    job->records[highest.start + highest.count - 1].int_status = done->int_status;
    request->task_counter = done->task_counter;
    if (is_revision_a(ioctl))
        return;
    request->core_mask = done->core_mask;
    if (!done->error && ioctl->driver->options.version >= RKRE_VVERSION_WITH_TIMES)
        request->hw_elapse_time = (int64_t)done->hw_ns;
}

int rkre_vrknpu_submit(rkre_vioctl *ioctl)
{
    rkre_vdriver *driver = ioctl->driver;
    rkre_kick_result *last = &ioctl->file->last_job;
    rknpu_job job = {.submit = read_arguments(ioctl)};
    job.submit.id = driver->submits++;
    int result = check_arguments(ioctl, &job);
    if (result < 0 || (result = find_records(ioctl, &job)) < 0)
        return result;
    /* Before the ranges are judged, as lint has more to say of a bad one. */
    if (driver->options.observe)
        observe(driver, &job);
    if ((result = check_ranges(ioctl, &job)) < 0 || (result = take_fence(ioctl)) < 0)
        return result;

    uint64_t start = rkre_now_ns();
    rkre_kick_result end;
    job.task_buffer->pins++;
    result = run(driver, &job, &end);
    *last = end;
    rkre_done done = {
        .submit = job.submit.id,
        .error = -result,
        .task_counter = result == 0 ? job.submit.task_number : last->task_counter,
        .int_status = last->raw_status,
        .core_mask = job.submit.core_mask ? job.submit.core_mask : 1U << job.ranges[0].core,
        .hw_ns = rkre_now_ns() - start,
    };
    rkre_vobserve_done(driver, &done);
    bool blocks = !(job.submit.flags & RKRE_JOB_NONBLOCK);
    if (blocks)
        write_back(ioctl, &job, &done);
    job.task_buffer->pins--;
    if (driver->options.lower)
        rkre_vobject_settle(driver, job.task_buffer);
    return blocks && result < 0 ? result : give_fence(ioctl);
}
