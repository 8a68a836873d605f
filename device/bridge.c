#include "device/bridge.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/util.h"
#include "device/backend.h"

struct rkre_bridge {
    rkre_lower lower; /* first, so that it leads back to this */
    rkre_device *device;
    pthread_mutex_t pooling;
    rkre_model *model;
    uint64_t pooled;
};

typedef struct shared_buffer {
    rkre_lower_buffer shown; /* first, likewise */
    rkre_bo *bo;
} shared_buffer;

static rkre_bo *bo_of(const rkre_lower_buffer *buffer)
{
    return ((const shared_buffer *)buffer)->bo;
}

static void destroy(rkre_lower_buffer *buffer)
{
    if (buffer->fd >= 0)
        close(buffer->fd);
    rkre_bo_free(bo_of(buffer));
    free(buffer);
}

static rkre_lower_buffer *create(rkre_lower *lower, uint64_t size, uint32_t domain, rkre_error *err)
{
    shared_buffer *buffer = calloc(1, sizeof *buffer);
    if (!buffer) {
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    rkre_bo *bo = buffer->bo = rkre_bo_create(((rkre_bridge *)lower)->device, size, domain, err);
    int fd = buffer->shown.fd = bo ? rkre_rocket_export(bo, err) : -1;
    if (fd < 0) {
        destroy(&buffer->shown);
        return NULL;
    }
    buffer->shown = (rkre_lower_buffer){fd, bo->bytes, bo->size, bo->address};
    return &buffer->shown;
}

/* rocket syncs whole buffers, so what the CPU wrote outside a range must be flushed first. */
static int sync_buffer(rkre_lower_buffer *buffer, uint32_t direction, bool whole, rkre_error *err)
{
    rkre_bo *bo = bo_of(buffer);
    bool fetches = direction & RKRE_SYNC_FROM_DEVICE;
    if ((direction & RKRE_SYNC_TO_DEVICE || (fetches && !whole)) &&
        rkre_bo_to_device(bo, 0, bo->size, err) < 0)
        return -1;
    return fetches ? rkre_bo_from_device(bo, 0, bo->size, err) : 0;
}

enum {
    CPU_READS = 1,
    CPU_WRITES = 2,
};

typedef struct job_run {
    rkre_bridge *bridge;
    const rkre_lower_job *job;
    /* While the software NPU pools. */
    const rkre_bo *regcmds;
    uint8_t *touched; /* CPU_* for each use */
    rkre_error failure;
} job_run;

static uint8_t *within(const rkre_bo *bo, uint64_t address, uint64_t *available)
{
    if (address - bo->address >= bo->size)
        return NULL;
    *available = bo->address + bo->size - address;
    return bo->bytes + (address - bo->address);
}

static uint8_t *map_for_pooling(void *context, uint64_t address, bool write, uint64_t *available)
{
    job_run *run = context;
    for (size_t i = 0; i < run->job->use_count; i++) {
        rkre_bo *bo = bo_of(run->job->uses[i].buffer);
        uint8_t *bytes = within(bo, address, available);
        if (!bytes)
            continue;
        if (!run->touched[i] && rkre_bo_from_device(bo, 0, bo->size, &run->failure) < 0)
            return NULL;
        run->touched[i] |= write ? CPU_WRITES : CPU_READS;
        return bytes;
    }
    return write ? NULL : within(run->regcmds, address, available);
}

static int pool(void *context, const rkre_bo *regcmds, struct rkre_rocket_task task,
                rkre_job_result *result, rkre_error *err)
{
    job_run *run = context;
    rkre_bridge *bridge = run->bridge;
    rkre_kick_result end;
    rkre_kick kick = {
        .address = task.regcmd,
        .amount =
            (uint32_t)rkre_ceil_div(task.regcmd_count, bridge->device->info.soc->amount_scale) - 1,
        .task_count = 1,
    };
    run->regcmds = regcmds;
    if (!(run->touched = calloc(run->job->use_count + 1, 1)))
        return rkre_fail_memory(err);
    pthread_mutex_lock(&bridge->pooling);
    rkre_model_kick(bridge->model, &(rkre_bus){map_for_pooling, run}, &kick, &end);
    bridge->pooled++;
    pthread_mutex_unlock(&bridge->pooling);
    for (size_t i = 0; i < run->job->use_count; i++)
        if (run->touched[i] & CPU_WRITES)
            sync_buffer(run->job->uses[i].buffer, RKRE_SYNC_TO_DEVICE, true, &run->failure);
    free(run->touched);
    if (end.end != RKRE_KICK_DONE) {
        result->end = RKRE_JOB_REFUSED;
        snprintf(result->reason, sizeof result->reason,
                 "rocket cannot wait for the PPU, and the software NPU failed in its place: %.170s",
                 end.reason);
    }
    return *run->failure.text ? rkre_fail(err, "%s", run->failure.text) : 0;
}

/* All of rocket's mappings are cached, so those that the program takes for uncached are synced. */
static int sync_coherent(const rkre_lower_job *job, uint32_t direction, rkre_error *err)
{
    for (const rkre_lower_use *use = job->uses; use < job->uses + job->use_count; use++)
        if (use->coherent && (use->written || direction == RKRE_SYNC_TO_DEVICE) &&
            sync_buffer(use->buffer, direction, true, err) < 0)
            return -1;
    return 0;
}

static int run_job(rkre_bridge *bridge, const rkre_lower_job *job, rkre_job_result *result,
                   rkre_error *err)
{
    job_run run = {bridge, job, .failure = {""}};
    rkre_bo **outputs = calloc(job->use_count + 1, sizeof *outputs);
    if (!outputs)
        return rkre_fail_memory(err);
    rkre_rocket_chain chain = {
        .domain = job->domain,
        .base = job->base,
        .timeout_ms = job->timeout_ms ? job->timeout_ms : RKRE_DEFAULT_TIMEOUT_MS,
        .tasks = job->tasks,
        .count = job->task_count,
        .outputs = outputs,
        .pool = pool,
        .context = &run,
    };
    for (size_t i = 0; i < job->use_count; i++)
        if (job->uses[i].written)
            outputs[chain.output_count++] = bo_of(job->uses[i].buffer);
    bool ran = sync_coherent(job, RKRE_SYNC_TO_DEVICE, err) == 0 &&
               rkre_rocket_run(bridge->device, &chain, result, err) == 0;
    free(outputs);
    return ran ? sync_coherent(job, RKRE_SYNC_FROM_DEVICE, err) : -1;
}

static void run(rkre_lower *lower, const rkre_lower_job *job, rkre_kick_result *end)
{
    rkre_job_result result = {0};
    rkre_error err;
    bool failed = run_job((rkre_bridge *)lower, job, &result, &err) < 0;
    *end = (rkre_kick_result){RKRE_KICK_UNSUPPORTED, .task_counter = result.task_counter};
    if (!failed && (result.end == RKRE_JOB_DONE || result.end == RKRE_JOB_HUNG))
        end->end = result.end == RKRE_JOB_DONE ? RKRE_KICK_DONE : RKRE_KICK_HANG;
    snprintf(end->reason, sizeof end->reason, "%.255s", failed ? err.text : result.reason);
}

rkre_bridge *rkre_bridge_create(rkre_device *device, const rkre_model_options *model,
                                rkre_error *err)
{
    if (device->info.driver != RKRE_DRIVER_ROCKET || device->virtual_driver) {
        rkre_error_set(err, "%s is not a node of rocket; a program for rknpu runs on it as it is",
                       device->path);
        return NULL;
    }
    rkre_bridge *bridge = calloc(1, sizeof *bridge);
    if (!bridge) {
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    bridge->lower = (rkre_lower){device->path, create, destroy, sync_buffer, run};
    bridge->device = device;
    pthread_mutex_init(&bridge->pooling, NULL);
    if ((bridge->model = rkre_model_create(device->dict, model, err)))
        return bridge;
    rkre_bridge_free(bridge);
    return NULL;
}

void rkre_bridge_free(rkre_bridge *bridge)
{
    if (!bridge)
        return;
    rkre_model_free(bridge->model);
    pthread_mutex_destroy(&bridge->pooling);
    free(bridge);
}

rkre_lower *rkre_bridge_lower(rkre_bridge *bridge)
{
    return &bridge->lower;
}

uint64_t rkre_bridge_pooled(const rkre_bridge *bridge)
{
    return bridge->pooled;
}
