/* The back end for Rockchip's rknpu driver, over DRM or /dev/rknpu. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "core/util.h"
#include "device/backend.h"

enum {
    /* Scattered pages, as contiguous ones can become unmappable. */
    DATA_FLAGS = RKRE_MEM_NON_CONTIGUOUS | RKRE_MEM_CACHEABLE | RKRE_MEM_PAGE_ALIGNED_IOVA,
    FIRST_VERSION_WITH_DOMAINS = 906,
    DEFAULT_TIMEOUT_MS = 6000,
};

static int call(const rkre_device *device, unsigned number, void *argument, size_t size)
{
    uint32_t request = rkre_rknpu_request(device->heap_node, number, size);
    return rkre_port_ioctl(&device->ports[0], request, argument);
}

static int start(rkre_device *device, rkre_error *err)
{
    struct rkre_rknpu_action hardware = {RKRE_ACTION_GET_HW_VERSION, 0};
    struct rkre_rknpu_action version = {RKRE_ACTION_GET_DRV_VERSION, 0};
    int result = call(device, RKRE_RKNPU_ACTION, &hardware, sizeof hardware);
    if (result >= 0)
        result = call(device, RKRE_RKNPU_ACTION, &version, sizeof version);
    if (result < 0)
        return rkre_port_fail(device, "asking for the versions", result, err);
    if (!device->info.soc)
        device->info.soc = rkre_soc_by_hw_version(hardware.value);
    snprintf(device->info.driver_version, sizeof device->info.driver_version, "%u.%u.%u",
             version.value / 10000, version.value / 100 % 100, version.value % 100);
    bool has_domains = version.value >= FIRST_VERSION_WITH_DOMAINS && !device->heap_node;
    device->info.domains = has_domains ? RKRE_DOMAINS : 1;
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

static int create(rkre_backend_bo *bo, rkre_error *err)
{
    return create_with(bo, DATA_FLAGS, err);
}

static int create_for_tasks(rkre_backend_bo *bo, rkre_error *err)
{
    return create_with(bo, DATA_FLAGS | RKRE_MEM_KERNEL_MAPPING, err);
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

static int run(rkre_device *device, const rkre_job *job, rkre_job_result *result, rkre_error *err)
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
        .timeout = job->timeout_ms ? job->timeout_ms : DEFAULT_TIMEOUT_MS,
        .task_obj_addr = tasks->object,
        .domain = job->domain,
        .fence_fd = -1,
    };
    list_tasks(job, device->info.soc, (struct rkre_rknpu_task *)tasks->bo.bytes, &submit);
    int outcome = rkre_bo_to_device(&tasks->bo, 0, size, err);
    if (outcome == 0) {
        int status = call(device, RKRE_RKNPU_SUBMIT, &submit, sizeof submit);
        outcome = judge(device, &submit, status, result, err);
    }
    keep_task_buffer(device, tasks);
    return outcome;
}

const rkre_backend rkre_rknpu_backend = {start, stop, create, destroy, sync_range, run};
