/* The back end for the mainline rocket driver. Each open file has its own addresses, so each domain
 * is a file. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "core/word.h"
#include "device/backend.h"

enum {
    WAIT_MS = 60000, /* only a dead driver takes this long: */
    RESET_MS = 500,  /* it resets a job after this, and still reports success */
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

/* Addresses rise from 0, which unused address registers hold, so a spare page goes there. */
static int open_domain(rkre_device *device, uint32_t domain, rkre_error *err)
{
    rkre_port *port = &device->ports[domain];
    if (device->parked_at_zero[domain])
        return 0;
    if (!port->file && port->fd < 0 && rkre_port_open(device, port, err) < 0)
        return -1;
    device->parked_at_zero[domain] =
        rkre_backend_bo_create(device, RKRE_PAGE, domain, create_in_open_domain, err);
    return device->parked_at_zero[domain] ? 0 : -1;
}

static int create(rkre_backend_bo *bo, rkre_error *err)
{
    pthread_mutex_lock(&bo->device->lock);
    int result = open_domain(bo->device, bo->bo.domain, err);
    pthread_mutex_unlock(&bo->device->lock);
    return result < 0 ? -1 : create_in_open_domain(bo, err);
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
    /* The mainline driver binds no other SoC. */
    if (!device->info.soc)
        device->info.soc = rkre_soc_default();
    device->info.domains = RKRE_DOMAINS;
    struct rkre_drm_version about = {0};
    rkre_port_ioctl(&device->ports[0], RKRE_IOWR('d', RKRE_DRM_VERSION, about), &about);
    device->has_ppu_flag =
        about.major == 1 && 10000 + 100 * about.minor >= RKRE_ROCKET_HAS_PPU_DONE;
    if (about.major)
        snprintf(device->info.driver_version, sizeof device->info.driver_version, "%d.%d.%d",
                 about.major, about.minor, about.patch);
    return open_domain(device, 0, err);
}

static void stop(rkre_device *device)
{
    for (size_t domain = 0; domain < RKRE_DOMAINS; domain++)
        rkre_bo_free((rkre_bo *)device->parked_at_zero[domain]);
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

/* Tasks of one core, as one job: later tasks reuse what earlier ones left on the chip. */
typedef struct core_chain {
    const rkre_job_task *tasks;
    size_t count;
    uint32_t flags;
    struct rkre_rocket_task *list;
    uint64_t (*links)[2];
} core_chain;

static uint8_t *trailer_of(const rkre_job_task *task)
{
    return task->bo->bytes + task->offset + task->amount * sizeof(uint64_t);
}

static int sync_regcmds(const core_chain *chain, rkre_error *err)
{
    for (size_t i = 0; i < chain->count; i++) {
        rkre_bo *bo = chain->tasks[i].bo;
        if ((i == 0 || bo != chain->tasks[i - 1].bo) && rkre_bo_to_device(bo, 0, bo->size, err) < 0)
            return -1;
    }
    return 0;
}

/* The driver starts each task itself, and reports conflict on whether live links are safe. */
static int clear_links(core_chain *chain, rkre_error *err)
{
    for (size_t i = 0; i < chain->count; i++) {
        const rkre_job_task *task = &chain->tasks[i];
        uint64_t words[2];
        memcpy(words, trailer_of(task), sizeof words);
        memcpy(chain->links[i], words, sizeof words);
        if (rkre_word_offset(words[0]) == RKRE_OFFSET_LINK)
            words[0] = 0;
        if (rkre_word_offset(words[1]) == RKRE_OFFSET_AMOUNT)
            words[1] = rkre_word_with_value(words[1], 0);
        memcpy(trailer_of(task), words, sizeof words);
        chain->list[i] = (struct rkre_rocket_task){task->bo->address + (uint32_t)task->offset,
                                                   task->amount + RKRE_TRAILER_WORDS};
    }
    return sync_regcmds(chain, err);
}

/* Backwards, so that a regcmd that is listed twice ends as it began. */
static int restore_links(const core_chain *chain, rkre_error *err)
{
    for (size_t i = chain->count; i-- > 0;)
        memcpy(trailer_of(&chain->tasks[i]), chain->links[i], sizeof chain->links[i]);
    return sync_regcmds(chain, err);
}

/* A handle that is listed twice silently drops the job. */
static uint32_t list_outputs(const rkre_job *job, const rkre_backend_bo *spare, uint32_t *handles)
{
    uint32_t count = 0;
    handles[count++] = spare->handle;
    for (size_t i = 0; i < job->output_count; i++) {
        uint32_t handle = ((const rkre_backend_bo *)job->outputs[i])->handle, at = 0;
        while (at < count && handles[at] != handle)
            at++;
        handles[at] = handle;
        count += at == count;
    }
    return count;
}

static int submit_and_wait(rkre_device *device, const rkre_job *job, const core_chain *chain,
                           uint32_t *handles, rkre_job_result *result, rkre_error *err)
{
    /* Only outputs get the job's fence, so the spare page stands as one to wait on. */
    rkre_backend_bo *spare = device->parked_at_zero[job->domain];
    struct rkre_rocket_patched_job entry = {.flags = chain->flags};
    entry.job = (struct rkre_rocket_job){
        .tasks = (uintptr_t)chain->list,
        .task_count = (uint32_t)chain->count,
        .task_struct_size = sizeof *chain->list,
        .out_bo_handles = (uintptr_t)handles,
        .out_bo_count = list_outputs(job, spare, handles),
    };
    struct rkre_rocket_submit request = {.jobs = (uintptr_t)&entry,
                                         .job_count = 1,
                                         .job_struct_size =
                                             entry.flags ? sizeof entry : sizeof entry.job};
    uint64_t started = rkre_now_ns();
    int status = rkre_port_ioctl(port_of(spare), RKRE_ROCKET_REQUEST(SUBMIT, request), &request);
    if (status < 0)
        return rkre_port_fail(device, "SUBMIT", status, err);
    if (rkre_bo_from_device(&spare->bo, 0, spare->bo.size, err) < 0)
        return -1;
    if (device->info.oracle == RKRE_ORACLE_SILICON &&
        rkre_now_ns() - started >= RESET_MS * 1000000ULL) {
        result->end = RKRE_JOB_HUNG;
        snprintf(result->reason, sizeof result->reason,
                 "it took %d ms or more, after which rocket resets a job without saying so",
                 RESET_MS);
    }
    rkre_port_explain(port_of(spare), result);
    return 0;
}

static int run_chain(rkre_device *device, const rkre_job *job, core_chain chain,
                     rkre_job_result *result, rkre_error *err)
{
    chain.list = calloc(chain.count, sizeof *chain.list);
    chain.links = calloc(chain.count, sizeof *chain.links);
    uint32_t *handles = calloc(job->output_count + 1, sizeof *handles);
    int outcome = chain.list && chain.links && handles ? 0 : rkre_fail_memory(err);
    if (outcome == 0) {
        if (clear_links(&chain, err) < 0 ||
            submit_and_wait(device, job, &chain, handles, result, err) < 0)
            outcome = -1;
        if (restore_links(&chain, outcome < 0 ? NULL : err) < 0)
            outcome = -1;
    }
    free(chain.list);
    free(chain.links);
    free(handles);
    return outcome;
}

static uint32_t flags_for(const rkre_device *device, const rkre_job_task *task)
{
    uint64_t start;
    memcpy(&start, trailer_of(task) + (RKRE_TRAILER_WORDS - 1) * sizeof start, sizeof start);
    bool pools = rkre_word_value(start) & rkre_block_enable(RKRE_BLOCK_PPU);
    return pools && device->has_ppu_flag ? RKRE_ROCKET_PPU_DONE : 0;
}

/* There is no multi-core job, so the cores' chains run one after another. A job's flags hold for
 * all its tasks, so those that pool make jobs of their own. */
static int run(rkre_device *device, const rkre_job *job, rkre_job_result *result, rkre_error *err)
{
    uint32_t finished = 0;
    for (uint32_t core = 0; core < RKRE_MAX_CORES; core++) {
        const rkre_job_task *tasks = job->cores[core].tasks;
        for (size_t left = job->cores[core].count; left;) {
            core_chain chain = {.tasks = tasks, .flags = flags_for(device, tasks)};
            while (chain.count < left && flags_for(device, tasks + chain.count) == chain.flags)
                chain.count++;
            result->task_counter = 0;
            if (run_chain(device, job, chain, result, err) < 0)
                return -1;
            if (result->end != RKRE_JOB_DONE) {
                result->task_counter += finished;
                return 0;
            }
            result->task_counter = finished += (uint32_t)chain.count;
            tasks += chain.count;
            left -= chain.count;
        }
    }
    return 0;
}

const rkre_backend rkre_rocket_backend = {start, stop, create, destroy, sync_range, run};
