/* Runs a chain of tasks on rocket, piece by piece, and finds out how each ended. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>
#include <xxhash.h>

#include "core/util.h"
#include "device/backend.h"

enum {
    MS = 1000000,
    /* A job that is over this soon was not reset. */
    QUICK_MS = RKRE_ROCKET_TIMEOUT_MS / 2,
    FIRST_REGCMD_BYTES = 64 << 10,
    MOST_KEPT_BYTES = 4 << 20,
};

static const rkre_port *port_of(const rkre_backend_bo *bo)
{
    return &bo->device->ports[bo->bo.domain];
}

static int make_room(rkre_device *device, uint32_t domain, uint64_t size, rkre_error *err)
{
    rkre_rocket_queue *queue = &device->queues[domain];
    uint64_t room = queue->regcmds ? queue->regcmds->size : 0;
    if (queue->used + size <= room)
        return 0;
    queue->used = 0;
    rkre_map_free(&queue->places);
    if (size <= room && room >= MOST_KEPT_BYTES)
        return 0;
    rkre_bo_free(queue->regcmds);
    room = RKRE_MAX(RKRE_MIN(4 * room, MOST_KEPT_BYTES), FIRST_REGCMD_BYTES);
    queue->regcmds = rkre_bo_create(device, RKRE_MAX(size, room), domain, err);
    return queue->regcmds ? 0 : -1;
}

/* Gives the pieces' tasks their addresses. Words that an earlier job left need no sync. */
static int place_words(rkre_device *device, uint32_t domain, size_t task_count, rkre_error *err)
{
    rkre_rocket_queue *queue = &device->queues[domain];
    const rkre_pieces *pieces = &queue->pieces;
    uint64_t size = pieces->word_count * sizeof *pieces->words;
    uint64_t key = XXH3_64bits(pieces->words, (size_t)size);
    const uint64_t *known = rkre_map_get(&queue->places, key);
    uint64_t offset = known ? *known : 0;
    if (!known || offset + size > queue->used ||
        memcmp(queue->regcmds->bytes + offset, pieces->words, (size_t)size) != 0) {
        if (make_room(device, domain, RKRE_MAX(size, 1), err) < 0)
            return -1;
        offset = queue->used;
        memcpy(queue->regcmds->bytes + offset, pieces->words, (size_t)size);
        if (rkre_bo_to_device(queue->regcmds, offset, size, err) < 0)
            return -1;
        queue->used += size;
        if (!rkre_map_put(&queue->places, key, offset))
            return rkre_fail_memory(err);
    }
    for (size_t i = 0; i < task_count; i++)
        pieces->tasks[i].regcmd += queue->regcmds->address + (uint32_t)offset;
    return 0;
}

/* A handle that is listed twice silently drops the job. */
static uint32_t list_outputs(const rkre_rocket_chain *chain, const rkre_backend_bo *spare,
                             uint32_t *handles)
{
    uint32_t count = 0;
    handles[count++] = spare->handle;
    for (size_t i = 0; i < chain->output_count; i++) {
        uint32_t handle = ((const rkre_backend_bo *)chain->outputs[i])->handle, at = 0;
        while (at < count && handles[at] != handle)
            at++;
        handles[at] = handle;
        count += at == count;
    }
    return count;
}

int rkre_rocket_export(const rkre_bo *bo, rkre_error *err)
{
    const rkre_backend_bo *inside = (const rkre_backend_bo *)bo;
    struct rkre_drm_prime prime = {.handle = inside->handle, .flags = O_CLOEXEC | O_RDWR};
    int result =
        rkre_port_ioctl(port_of(inside), RKRE_IOWR('d', RKRE_DRM_HANDLE_TO_FD, prime), &prime);
    return result < 0 ? rkre_port_fail(inside->device, "exporting a buffer", result, err)
                      : prime.fd;
}

/* The fence of the job that is writing `bo`. */
static int take_fence(const rkre_backend_bo *bo, rkre_port *fence, rkre_error *err)
{
    rkre_port dma_buf = {.fd = rkre_rocket_export(&bo->bo, err)};
    struct rkre_dmabuf_fence request = {.flags = RKRE_DMABUF_READ, .fd = -1};
    if (dma_buf.fd < 0)
        return -1;
    int result = rkre_port_ioctl(&dma_buf, RKRE_DMABUF_EXPORT_FENCE, &request);
    rkre_port_free(&dma_buf);
    fence->fd = request.fd;
    return result < 0 ? rkre_port_fail(bo->device, "asking for a job's fence", result, err) : 0;
}

/* 0 while the job runs, 1 once it is done, and negative if it was reset. */
static int32_t fence_status(const rkre_port *fence)
{
    struct rkre_fence_info info = {0};
    return rkre_port_ioctl(fence, RKRE_FENCE_INFO, &info) < 0 ? -1 : info.status;
}

/* PREP_BO succeeds after a reset too. Only the job's fence tells, and that can be had only while
 * the job runs. */
static int await(rkre_backend_bo *spare, uint64_t started, rkre_job_result *result, rkre_error *err)
{
    const rkre_device *device = spare->device;
    struct rkre_rocket_prep_bo quick = {.handle = spare->handle,
                                        .timeout_ns = (int64_t)started + QUICK_MS * MS};
    rkre_port fence = {.fd = -1};
    bool slow = rkre_port_ioctl(port_of(spare), RKRE_ROCKET_REQUEST(PREP_BO, quick), &quick) < 0;
    if (slow && !device->virtual_driver && take_fence(spare, &fence, err) < 0)
        return -1;
    bool missed = device->info.kernel && (fence.fd < 0 || fence_status(&fence) > 0) &&
                  rkre_now_ns() - started >= (uint64_t)RKRE_ROCKET_TIMEOUT_MS * MS;
    int outcome = slow ? rkre_bo_from_device(&spare->bo, 0, spare->bo.size, err) : 0;
    if (missed || (fence.fd >= 0 && fence_status(&fence) < 0)) {
        result->end = RKRE_JOB_HUNG;
        snprintf(result->reason, sizeof result->reason,
                 missed ? "this process stood still for %d ms, in which rocket may have reset it"
                        : "no interrupt within %d ms, so rocket reset the core",
                 RKRE_ROCKET_TIMEOUT_MS);
    }
    rkre_port_free(&fence);
    return outcome;
}

static void blame_pooling(const rkre_device *device, const rkre_rocket_chain *chain,
                          const rkre_piece *piece, rkre_job_result *result)
{
    size_t used = strlen(result->reason), task = piece->first;
    while (task < piece->first + piece->count && !rkre_task_ends_in_ppu(&chain->tasks[task]))
        task++;
    if (!device->info.pools && task < piece->first + piece->count)
        snprintf(result->reason + used, sizeof result->reason - used,
                 "; task %zu ends in the PPU, for which this rocket cannot wait", task);
}

static int run_on_npu(rkre_device *device, const rkre_rocket_chain *chain, const rkre_piece *piece,
                      uint32_t *handles, rkre_job_result *result, rkre_error *err)
{
    /* Only outputs get the job's fence, so the spare page stands as one to wait on. */
    rkre_backend_bo *spare = device->parked_at_zero[chain->domain];
    struct rkre_rocket_patched_job entry = {.flags = piece->pools ? RKRE_ROCKET_PPU_DONE : 0};
    entry.job = (struct rkre_rocket_job){
        .tasks = (uintptr_t)(device->queues[chain->domain].pieces.tasks + piece->first),
        .task_count = (uint32_t)piece->count,
        .task_struct_size = sizeof(struct rkre_rocket_task),
        .out_bo_handles = (uintptr_t)handles,
        .out_bo_count = list_outputs(chain, spare, handles),
    };
    struct rkre_rocket_submit request = {
        .jobs = (uintptr_t)&entry,
        .job_count = 1,
        .job_struct_size = entry.flags ? sizeof entry : sizeof entry.job,
    };
    uint64_t started = rkre_now_ns();
    int status = rkre_port_ioctl(port_of(spare), RKRE_ROCKET_REQUEST(SUBMIT, request), &request);
    if (status < 0)
        return rkre_port_fail(device, "SUBMIT", status, err);
    if (await(spare, started, result, err) < 0)
        return -1;
    if (result->end == RKRE_JOB_HUNG)
        blame_pooling(device, chain, piece, result);
    rkre_port_explain(port_of(spare), result);
    return 0;
}

static int pool_elsewhere(const rkre_rocket_queue *queue, const rkre_rocket_chain *chain,
                          const rkre_piece *piece, rkre_job_result *result, rkre_error *err)
{
    for (size_t i = 0; i < piece->count && result->end == RKRE_JOB_DONE; i++) {
        result->task_counter = (uint32_t)i;
        if (chain->pool(chain->context, queue->regcmds, queue->pieces.tasks[piece->first + i],
                        result, err) < 0)
            return -1;
    }
    return 0;
}

static int run_pieces(rkre_device *device, const rkre_rocket_chain *chain, uint32_t *handles,
                      rkre_job_result *result, rkre_error *err)
{
    const rkre_rocket_queue *queue = &device->queues[chain->domain];
    const rkre_pieces *pieces = &queue->pieces;
    uint64_t started = rkre_now_ns();
    for (const rkre_piece *piece = pieces->items; piece < pieces->items + pieces->count; piece++) {
        result->task_counter = 0;
        if ((piece->pools && !device->has_ppu_flag && chain->pool
                 ? pool_elsewhere(queue, chain, piece, result, err)
                 : run_on_npu(device, chain, piece, handles, result, err)) < 0)
            return -1;
        bool done = result->end == RKRE_JOB_DONE;
        result->task_counter =
            (uint32_t)(piece->first + (done ? piece->count : result->task_counter));
        if (done && device->info.kernel &&
            rkre_now_ns() - started > (uint64_t)chain->timeout_ms * MS) {
            result->end = RKRE_JOB_HUNG;
            snprintf(result->reason, sizeof result->reason, "not done within %u ms",
                     chain->timeout_ms);
        }
        if (result->end != RKRE_JOB_DONE)
            break;
    }
    return 0;
}

int rkre_rocket_run(rkre_device *device, const rkre_rocket_chain *chain, rkre_job_result *result,
                    rkre_error *err)
{
    rkre_rocket_queue *queue = &device->queues[chain->domain];
    bool pools_apart = device->has_ppu_flag || (chain->pool && !device->info.pools);
    uint32_t *handles = calloc(chain->output_count + 1, sizeof *handles);
    rkre_error cause;
    if (!handles)
        return rkre_fail_memory(err);
    *result = (rkre_job_result){.end = RKRE_JOB_DONE};
    /* The driver runs a file's jobs one at a time anyway, and so they spend no time in its queue.
     */
    pthread_mutex_lock(&queue->lock);
    int outcome = rkre_pieces_make(&queue->pieces, device->dict, chain->tasks, chain->count,
                                   chain->base, pools_apart, &cause);
    if (outcome > 0) {
        result->end = RKRE_JOB_REFUSED;
        snprintf(result->reason, sizeof result->reason, "%.255s", cause.text);
    } else if (outcome < 0) {
        rkre_error_set(err, "%s", cause.text);
    } else if (place_words(device, chain->domain, chain->count, err) < 0 ||
               run_pieces(device, chain, handles, result, err) < 0) {
        outcome = -1;
    }
    pthread_mutex_unlock(&queue->lock);
    free(handles);
    return RKRE_MIN(outcome, 0);
}
