/* The back end for the mainline rocket driver. Each open file has its own addresses, so each domain
 * is a file. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "device/backend.h"

enum {
    WAIT_MS = 60000 /* only a dead driver takes this long */
};

static const rkre_port *port_of(const rkre_backend_bo *bo)
{
    return &bo->device->ports[bo->bo.domain];
}

static int create_in_open_domain(rkre_backend_bo *bo, rkre_error *err)
{
    struct rkre_rocket_create_bo request = {.size = (uint32_t)bo->bo.size};
    int result = rkre_port_ioctl(port_of(bo), RKRE_ROCKET_REQUEST(CREATE_BO, request), &request);
    if (result < 0)
        return rkre_port_fail(bo->device, "CREATE_BO", result, err);
    bo->handle = request.handle;
    bo->bo.address = (uint32_t)request.dma_address;
    bo->bo.bytes = rkre_port_map(port_of(bo), request.offset, bo->bo.size);
    return bo->bo.bytes ? 0 : rkre_port_fail(bo->device, "mmap", -errno, err);
}

static int create(rkre_backend_bo *bo, rkre_error *err)
{
    if (rkre_backend_park(bo->device, bo->bo.domain, create_in_open_domain, err) < 0)
        return -1;
    return create_in_open_domain(bo, err);
}

static void destroy(rkre_backend_bo *bo)
{
    rkre_port_unmap(bo);
    struct rkre_drm_gem_close request = {.handle = bo->handle};
    if (bo->handle)
        rkre_port_ioctl(port_of(bo), RKRE_IOW('d', RKRE_DRM_GEM_CLOSE, request), &request);
}

static int start(rkre_device *device, rkre_error *err)
{
    device->info.domains = RKRE_DOMAINS;
    struct rkre_drm_version about = {0};
    rkre_port_ioctl(&device->ports[0], RKRE_IOWR('d', RKRE_DRM_VERSION, about), &about);
    device->has_ppu_flag =
        about.major == 1 && 10000 + 100 * about.minor >= RKRE_ROCKET_HAS_PPU_DONE;
    if (about.major)
        snprintf(device->info.driver_version, sizeof device->info.driver_version, "%d.%d.%d",
                 about.major, about.minor, about.patch);
    return rkre_backend_park(device, 0, create_in_open_domain, err);
}

static void stop(rkre_device *device)
{
    for (rkre_rocket_queue *queue = device->queues; queue < device->queues + RKRE_DOMAINS;
         queue++) {
        rkre_bo_free(queue->regcmds);
        rkre_pieces_free(&queue->pieces);
        rkre_map_free(&queue->places);
    }
}

/* Both directions cover the whole buffer, and the one from the device waits for its jobs. */
static int sync_range(rkre_backend_bo *bo, uint32_t direction, uint64_t offset, uint64_t size,
                      rkre_error *err)
{
    (void)offset;
    (void)size;
    if (direction == RKRE_SYNC_TO_DEVICE) {
        struct rkre_rocket_fini_bo request = {.handle = bo->handle};
        int result = rkre_port_ioctl(port_of(bo), RKRE_ROCKET_REQUEST(FINI_BO, request), &request);
        return result < 0 ? rkre_port_fail(bo->device, "FINI_BO", result, err) : 0;
    }
    struct rkre_rocket_prep_bo request = {
        .handle = bo->handle, .timeout_ns = (int64_t)rkre_now_ns() + WAIT_MS * 1000000LL};
    int result = rkre_port_ioctl(port_of(bo), RKRE_ROCKET_REQUEST(PREP_BO, request), &request);
    return result < 0 ? rkre_port_fail(bo->device, "PREP_BO", result, err) : 0;
}

static int run_core(rkre_device *device, const rkre_job *job, uint32_t core,
                    rkre_job_result *result, rkre_error *err)
{
    size_t count = job->cores[core].count;
    rkre_task *tasks = calloc(count, sizeof *tasks);
    if (!tasks)
        return rkre_fail_memory(err);
    for (size_t i = 0; i < count; i++)
        tasks[i] = rkre_backend_task(&job->cores[core].tasks[i]);
    rkre_rocket_chain chain = {
        .domain = job->domain,
        .timeout_ms = job->timeout_ms ? job->timeout_ms : RKRE_DEFAULT_TIMEOUT_MS,
        .tasks = tasks,
        .count = count,
        .outputs = job->outputs,
        .output_count = job->output_count,
    };
    int outcome = rkre_rocket_run(device, &chain, result, err);
    free(tasks);
    return outcome;
}

/* There is no multi-core job, so the cores' chains run one after another. */
static int run(rkre_device *device, const rkre_job *job, rkre_job_result *result, rkre_error *err)
{
    for (uint32_t core = 0; core < RKRE_MAX_CORES && result->end == RKRE_JOB_DONE; core++) {
        uint32_t finished = result->task_counter;
        if (!job->cores[core].count)
            continue;
        if (run_core(device, job, core, result, err) < 0)
            return -1;
        result->task_counter += finished;
    }
    return 0;
}

const rkre_backend rkre_rocket_backend = {start, stop, create, destroy, sync_range, run};
