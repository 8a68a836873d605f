/* The back end for Rockchip's rknpu driver, over DRM or /dev/rknpu, and for rkopnu. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/util.h"
#include "device/backend.h"

static int call(const rkre_device *device, unsigned number, void *argument, size_t size)
{
    uint32_t request = rkre_rknpu_request(device->heap_node, number, size);
    return rkre_port_ioctl(&device->ports[0], request, argument);
}

static int act(const rkre_device *device, uint32_t code, uint32_t *value)
{
    struct rkre_rknpu_action action = {code, *value};
    int result = call(device, RKRE_RKNPU_ACTION, &action, sizeof action);
    *value = action.value;
    return result;
}

/* Without an IOMMU there is only domain 0. A GKI build takes any id, and stays in that one. */
static bool has_domains(const rkre_device *device)
{
    uint32_t iommu = 0, attached = 0, other = 1;
    if (act(device, RKRE_ACTION_GET_IOMMU_EN, &iommu) < 0 || !iommu ||
        act(device, RKRE_ACTION_GET_DOMAIN, &attached) < 0)
        return false;
    if (attached || device->rkopnu)
        return true;
    bool switched = act(device, RKRE_ACTION_SET_DOMAIN, &other) == 0 &&
                    act(device, RKRE_ACTION_GET_DOMAIN, &other) == 0 && other;
    /* Programs that import a buffer count on the domain that they left attached. */
    if (switched)
        act(device, RKRE_ACTION_SET_DOMAIN, &attached);
    return switched;
}

static int start(rkre_device *device, rkre_error *err)
{
    uint32_t hardware = 0, version = 0;
    int result = act(device, RKRE_ACTION_GET_HW_VERSION, &hardware);
    if (result < 0 || (result = act(device, RKRE_ACTION_GET_DRV_VERSION, &version)) < 0)
        return rkre_port_fail(device, "asking for the versions", result, err);
    /* Several chips may answer 0. */
    if (!device->info.soc && hardware)
        device->info.soc = rkre_soc_by_hw_version(hardware);
    snprintf(device->info.driver_version, sizeof device->info.driver_version, "%u.%u.%u%s",
             version / 10000, version / 100 % 100, version % 100,
             device->rkopnu ? "-" RKRE_RKOPNU : "");
    device->splits_jobs = version >= RKRE_RKNPU_SPLITS_JOBS && !device->rkopnu;
    bool domains = version >= RKRE_RKNPU_HAS_DOMAINS && !device->heap_node && has_domains(device);
    device->info.domains = domains ? RKRE_DOMAINS : 1;
    return 0;
}

static void stop(rkre_device *device)
{
    while (device->spare_task_buffers) {
        rkre_backend_bo *spare = device->spare_task_buffers;
        device->spare_task_buffers = spare->next;
        rkre_bo_free(&spare->bo);
    }
}

static int map(rkre_backend_bo *bo, rkre_error *err)
{
    const rkre_device *device = bo->device;
    struct rkre_rknpu_mem_map request = {.handle = bo->handle};
    /* On /dev/rknpu the handle is a dma-buf's descriptor. */
    const rkre_port dma_buf = {.fd = (int)bo->handle};
    int result = device->heap_node ? 0 : call(device, RKRE_RKNPU_MEM_MAP, &request, sizeof request);
    if (result < 0)
        return rkre_port_fail(device, "MEM_MAP", result, err);
    bo->bo.bytes = rkre_port_map(device->heap_node ? &dma_buf : &device->ports[0], request.offset,
                                 bo->bo.size);
    return bo->bo.bytes ? 0 : rkre_port_fail(device, "mmap", -errno, err);
}

static int create_with(rkre_backend_bo *bo, uint32_t flags, rkre_error *err)
{
    const rkre_device *device = bo->device;
    /* Contiguous pages can become unmappable, but /dev/rknpu has no others. */
    flags |= RKRE_MEM_CACHEABLE | RKRE_MEM_PAGE_ALIGNED_IOVA |
             (device->heap_node ? 0 : RKRE_MEM_NON_CONTIGUOUS);
    struct rkre_rknpu_mem_create request = {
        .flags = flags, .size = bo->bo.size, .domain = (int32_t)bo->bo.domain};
    /* Older builds of /dev/rknpu take only their own size of the request; later ones take both. */
    size_t size =
        device->info.domains > 1 ? sizeof request : offsetof(struct rkre_rknpu_mem_create, domain);
    int result = call(device, RKRE_RKNPU_MEM_CREATE, &request, size);
    if (result < 0)
        return rkre_port_fail(device, "MEM_CREATE", result, err);
    bo->handle = request.handle;
    bo->object = request.obj_addr;
    bo->bo.address = (uint32_t)request.dma_addr;
    if (request.dma_addr + bo->bo.size > 1ULL << 32)
        return rkre_fail(err, "%s: the driver placed it past the NPU's 32-bit addresses",
                         device->path);
    return map(bo, err);
}

static int create_plain(rkre_backend_bo *bo, rkre_error *err)
{
    return create_with(bo, 0, err);
}

static int create(rkre_backend_bo *bo, rkre_error *err)
{
    if (bo->device->rkopnu && rkre_backend_park(bo->device, bo->bo.domain, create_plain, err) < 0)
        return -1;
    return create_plain(bo, err);
}

static int create_for_tasks(rkre_backend_bo *bo, rkre_error *err)
{
    return create_with(bo, RKRE_MEM_KERNEL_MAPPING, err);
}

static void destroy(rkre_backend_bo *bo)
{
    rkre_port_unmap(bo);
    if (!bo->handle)
        return;
    struct rkre_rknpu_mem_destroy request = {.handle = bo->handle, .obj_addr = bo->object};
    call(bo->device, RKRE_RKNPU_MEM_DESTROY, &request, sizeof request);
    if (bo->device->heap_node)
        close((int)bo->handle);
}

static int sync_range(rkre_backend_bo *bo, uint32_t direction, uint64_t offset, uint64_t size,
                      rkre_error *err)
{
    struct rkre_rknpu_mem_sync request = {
        .flags = direction, .obj_addr = bo->object, .offset = offset, .size = size};
    int result = call(bo->device, RKRE_RKNPU_MEM_SYNC, &request, sizeof request);
    return result < 0 ? rkre_port_fail(bo->device, "MEM_SYNC", result, err) : 0;
}

/* Each job in flight has a task buffer of its own; they are kept for later jobs. */
static rkre_backend_bo *take_task_buffer(rkre_device *device, uint32_t domain, uint64_t size,
                                         rkre_error *err)
{
    pthread_mutex_lock(&device->lock);
    rkre_backend_bo **link = &device->spare_task_buffers;
    while (*link && (*link)->bo.domain != domain)
        link = &(*link)->next;
    rkre_backend_bo *spare = *link;
    if (spare)
        *link = spare->next;
    pthread_mutex_unlock(&device->lock);
    if (spare && spare->bo.size >= size)
        return spare;
    rkre_bo_free((rkre_bo *)spare);
    return rkre_backend_bo_create(device, size, domain, create_for_tasks, err);
}

static void keep_task_buffer(rkre_device *device, rkre_backend_bo *tasks)
{
    pthread_mutex_lock(&device->lock);
    tasks->next = device->spare_task_buffers;
    device->spare_task_buffers = tasks;
    pthread_mutex_unlock(&device->lock);
}

/* Writes the task records, and says in `submit` which core runs which. */
static void list_tasks(const rkre_job *job, const rkre_soc *soc, struct rkre_rknpu_task *records,
                       struct rkre_rknpu_submit *submit)
{
    for (uint32_t core = 0; core < RKRE_MAX_CORES; core++)
        submit->core_mask |= (uint32_t)(job->cores[core].count != 0) << core;
    for (uint32_t core = 0, next = 0; core < RKRE_MAX_CORES; core++) {
        rkre_slot slot = {RKRE_MAX(next, job->cores[core].first_index),
                          (uint32_t)job->cores[core].count};
        if (!slot.count)
            continue;
        submit->task_start = core ? submit->task_start : slot.start;
        submit->task_number += slot.count;
        next = slot.start;
        for (const rkre_job_task *task = job->cores[core].tasks; next < slot.start + slot.count;
             task++)
            records[next++] = (struct rkre_rknpu_task){
                .op_idx = task->op_idx,
                .enable_mask = task->enable_mask,
                .int_mask = task->int_mask,
                .int_clear = RKRE_INT_ALL,
                .regcfg_amount = task->amount,
                .regcmd_addr = task->bo->address + task->offset,
            };
        submit->slots[rkre_core_slot(submit->core_mask, core)] = slot;
    }
    if (submit->core_mask == 1 && (job->any_core || soc->cores == 1)) {
        submit->core_mask = 0;
        for (uint32_t core = 1; core < soc->cores; core++)
            submit->slots[core] = submit->slots[0];
    }
}

static int judge(rkre_device *device, const struct rkre_rknpu_submit *submit, int status,
                 rkre_job_result *result, rkre_error *err)
{
    result->task_counter = submit->task_counter;
    if (status >= 0)
        return 0;
    /* Only the virtual driver answers this. */
    if (status == -EOPNOTSUPP) {
        result->end = RKRE_JOB_UNSUPPORTED;
        snprintf(result->reason, sizeof result->reason, "the model does not know this mode");
        rkre_port_explain(&device->ports[0], result);
        return 0;
    }
    if (status != -ETIMEDOUT && status != -EINVAL)
        return rkre_port_fail(device, "SUBMIT", status, err);
    result->end = status == -ETIMEDOUT ? RKRE_JOB_HUNG : RKRE_JOB_REFUSED;
    if (result->end == RKRE_JOB_HUNG)
        snprintf(result->reason, sizeof result->reason, "no interrupt within %u ms",
                 submit->timeout);
    else
        snprintf(result->reason, sizeof result->reason, "the driver answered EINVAL");
    rkre_port_explain(&device->ports[0], result);
    return 0;
}

/* rkopnu reports success for a job that it has reset. */
static void judge_time(const rkre_device *device, uint64_t started, rkre_job_result *result)
{
    if (!device->rkopnu || !device->info.kernel || result->end != RKRE_JOB_DONE ||
        rkre_now_ns() - started < RKRE_ROCKET_TIMEOUT_MS * UINT64_C(1000000))
        return;
    *result = (rkre_job_result){.end = RKRE_JOB_HUNG};
    snprintf(result->reason, sizeof result->reason,
             "it took %d ms or more, after which rkopnu resets a job without saying so",
             RKRE_ROCKET_TIMEOUT_MS);
}

static int submit_whole(rkre_device *device, const rkre_job *job, rkre_job_result *result,
                        rkre_error *err)
{
    uint64_t size = 0;
    for (uint32_t core = 0; core < RKRE_MAX_CORES; core++)
        size = RKRE_MAX(size, job->cores[core].first_index) + job->cores[core].count;
    size *= sizeof(struct rkre_rknpu_task);
    rkre_backend_bo *tasks = take_task_buffer(device, job->domain, size, err);
    if (!tasks)
        return -1;
    struct rkre_rknpu_submit submit = {
        .flags = RKRE_JOB_PC | (job->pingpong ? RKRE_JOB_PINGPONG : 0),
        .timeout = job->timeout_ms ? job->timeout_ms : RKRE_DEFAULT_TIMEOUT_MS,
        .task_obj_addr = tasks->object,
        .domain = job->domain,
        .fence_fd = -1,
    };
    list_tasks(job, device->info.soc, (struct rkre_rknpu_task *)tasks->bo.bytes, &submit);
    int outcome = rkre_bo_to_device(&tasks->bo, 0, size, err);
    if (outcome == 0) {
        uint64_t started = rkre_now_ns();
        int status = call(device, RKRE_RKNPU_SUBMIT, &submit, sizeof submit);
        outcome = judge(device, &submit, status, result, err);
        judge_time(device, started, result);
    }
    keep_task_buffer(device, tasks);
    return outcome;
}

/* The tasks of the cores in `mask` that follow their first `done`, as many as one kick holds. */
static size_t take_part(const rkre_job *job, uint32_t mask, size_t done, size_t most,
                        rkre_job *part)
{
    size_t total = 0;
    *part = *job;
    part->any_core = false;
    for (uint32_t core = 0; core < RKRE_MAX_CORES; core++) {
        size_t skipped = RKRE_MIN(done, job->cores[core].count);
        part->cores[core].count =
            mask >> core & 1 ? RKRE_MIN(job->cores[core].count - skipped, most) : 0;
        if (part->cores[core].count)
            part->cores[core].tasks += skipped;
        part->cores[core].first_index += (uint32_t)skipped;
        total += part->cores[core].count;
    }
    return total;
}

/* Cores run together while the driver can start all that have tasks left, and then one by one. */
static int submit_in_parts(rkre_device *device, const rkre_job *job, rkre_job_result *result,
                           rkre_error *err)
{
    size_t most = device->info.soc->max_tasks_per_kick, finished = 0, count = 1;
    for (size_t done = 0; count && result->end == RKRE_JOB_DONE; done += most) {
        rkre_job part;
        count = take_part(job, UINT32_MAX, done, most, &part);
        bool together = !device->rkopnu && part.cores[0].count && part.cores[1].count;
        for (uint32_t core = 0; core < (together ? 1 : RKRE_MAX_CORES); core++) {
            size_t tasks = together ? count : take_part(job, 1U << core, done, most, &part);
            if (!tasks || result->end != RKRE_JOB_DONE)
                continue;
            if (submit_whole(device, &part, result, err) < 0)
                return -1;
            finished += result->end == RKRE_JOB_DONE ? tasks : result->task_counter;
        }
    }
    result->task_counter = (uint32_t)finished;
    return 0;
}

static int run(rkre_device *device, const rkre_job *job, rkre_job_result *result, rkre_error *err)
{
    bool in_parts = device->rkopnu;
    for (uint32_t core = 0; !device->splits_jobs && core < RKRE_MAX_CORES; core++)
        in_parts |= job->cores[core].count > device->info.soc->max_tasks_per_kick;
    /* Later parts reuse what earlier ones left on the chip. */
    (in_parts ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&device->turn);
    int outcome = (in_parts ? submit_in_parts : submit_whole)(device, job, result, err);
    pthread_rwlock_unlock(&device->turn);
    return outcome;
}

const rkre_backend rkre_rknpu_backend = {start, stop, create, destroy, sync_range, run};
