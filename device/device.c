/* What all back ends have in common. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/members.h"
#include "core/util.h"
#include "core/word.h"
#include "device/backend.h"
#include "npu/chain.h"

static int load_dictionary(rkre_device *device, const rkre_device_options *options, rkre_error *err)
{
    device->info.dict = device->dict = rkre_dict_load(device->info.soc, options->dict_folder, err);
    return device->dict ? 0 : -1;
}

static int start_backend(rkre_device *device, rkre_error *err)
{
    if (rkre_port_open(device, &device->ports[0], err) < 0)
        return -1;
    bool rocket = device->info.driver == RKRE_DRIVER_ROCKET;
    device->backend = rocket ? &rkre_rocket_backend : &rkre_rknpu_backend;
    return device->backend->start(device, err);
}

static void keep_wrong_data(void *context, const rkre_fault *fault)
{
    rkre_device *device = context;
    rkre_wrong_data *kept = &device->wrong_data;
    pthread_mutex_lock(&device->finding_lock);
    if (fault->kind == RKRE_FAULT_WRONG_DATA && !*kept->reason) {
        kept->task = device->info.driver == RKRE_DRIVER_RKNPU ? fault->task : -1;
        snprintf(kept->reason, sizeof kept->reason, "%s", fault->reason);
    }
    pthread_mutex_unlock(&device->finding_lock);
}

rkre_wrong_data rkre_device_take_wrong_data(rkre_device *device)
{
    pthread_mutex_lock(&device->finding_lock);
    rkre_wrong_data found = device->wrong_data;
    *device->wrong_data.reason = '\0';
    pthread_mutex_unlock(&device->finding_lock);
    return found;
}

static int open_virtual(rkre_device *device, const rkre_device_options *options, rkre_error *err)
{
    snprintf(device->path, sizeof device->path, "virtual");
    device->info.soc = options->soc ? options->soc : rkre_soc_default();
    device->info.driver = options->driver;
    device->info.oracle = RKRE_ORACLE_MODEL;
    device->info.assumed = options->assumed ? options->assumed : &device->assumed;
    rkre_vdriver_options driver = {
        .driver = options->driver,
        .model = {.threads = options->threads, .assumed = device->info.assumed},
        .log = keep_wrong_data,
        .context = device,
    };
    if (rkre_vdriver_parse_version(options->driver, options->driver_version, &driver.version, err) <
            0 ||
        load_dictionary(device, options, err) < 0 ||
        !(device->virtual_driver = rkre_vdriver_create(device->dict, &driver, err)))
        return -1;
    return start_backend(device, err);
}

static int open_node(rkre_device *device, const rkre_device_options *options, rkre_error *err)
{
    rkre_device_info *info = &device->info;
    if (rkre_node_identify(device, options->path, err) < 0)
        return -1;
    /* `rkre run` sets these, and then stands behind every node. */
    info->kernel = !getenv(RKRE_WIRE_ROOT_VARIABLE);
    info->oracle = !getenv("RKRE_VIRTUAL") && rkre_board_is_real(&device->board)
                       ? RKRE_ORACLE_SILICON
                       : RKRE_ORACLE_MODEL;
    const char *chip = rkre_node_chip(device, &info->soc);
    if (start_backend(device, err) < 0)
        return -1;
    if (!info->soc && chip)
        return rkre_fail(err, "%s: this is an %.20s, which has no dictionary; see --dict",
                         device->path, chip);
    /* The mainline rocket binds no other. */
    if (!info->soc && !(info->soc = options->soc) && info->driver == RKRE_DRIVER_ROCKET)
        info->soc = rkre_soc_default();
    if (!info->soc)
        return rkre_fail(err,
                         "%s: neither the driver nor the device tree names the SoC; give --soc",
                         device->path);
    if (options->soc && !rkre_soc_same(options->soc, device->info.soc))
        return rkre_fail(err, "%s: this is an %s, and the program is for the %s", device->path,
                         device->info.soc->title, options->soc->title);
    return load_dictionary(device, options, err);
}

rkre_device *rkre_device_open(const rkre_device_options *options, rkre_error *err)
{
    rkre_device *device = calloc(1, sizeof *device);
    if (!device) {
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    pthread_mutex_init(&device->lock, NULL);
    pthread_mutex_init(&device->finding_lock, NULL);
    pthread_rwlock_init(&device->turn, NULL);
    for (size_t i = 0; i < RKRE_DOMAINS; i++) {
        device->ports[i].fd = -1;
        pthread_mutex_init(&device->queues[i].lock, NULL);
    }
    bool is_virtual = !options->path || strcmp(options->path, "virtual") == 0;
    if ((is_virtual ? open_virtual : open_node)(device, options, err) < 0) {
        rkre_device_free(device);
        return NULL;
    }
    rkre_device_info *info = &device->info;
    info->pools = info->driver != RKRE_DRIVER_ROCKET || device->has_ppu_flag ||
                  rkre_soc_has(info->soc, RKRE_TRAIT_POLLED_JOBS);
    snprintf(info->name, sizeof info->name, "%.16s %.16s%s%s (%.48s)", info->soc->name,
             rkre_driver_names[info->driver], *info->driver_version ? " " : "",
             info->driver_version, device->path);
    return device;
}

void rkre_device_free(rkre_device *device)
{
    if (!device)
        return;
    if (device->backend)
        device->backend->stop(device);
    for (size_t i = 0; i < RKRE_DOMAINS; i++)
        rkre_bo_free((rkre_bo *)device->parked_at_zero[i]);
    for (size_t i = 0; i < RKRE_DOMAINS; i++) {
        rkre_port_free(&device->ports[i]);
        pthread_mutex_destroy(&device->queues[i].lock);
    }
    pthread_rwlock_destroy(&device->turn);
    if (device->virtual_driver)
        rkre_vdriver_free(device->virtual_driver);
    rkre_dict_free(device->dict);
    pthread_mutex_destroy(&device->finding_lock);
    pthread_mutex_destroy(&device->lock);
    free(device);
}

const rkre_device_info *rkre_device_about(const rkre_device *device)
{
    return &device->info;
}

rkre_backend_bo *rkre_backend_bo_create(rkre_device *device, uint64_t size, uint32_t domain,
                                        int (*create)(rkre_backend_bo *, rkre_error *),
                                        rkre_error *err)
{
    rkre_backend_bo *bo = calloc(1, sizeof *bo);
    if (!bo) {
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    bo->device = device;
    bo->bo = (rkre_bo){.size = rkre_align(RKRE_MAX(size, 1), RKRE_PAGE), .domain = domain};
    if (create(bo, err) == 0)
        return bo;
    rkre_error_prefix(err, "a buffer of %" PRIu64 " bytes in domain %u", size, domain);
    rkre_bo_free(&bo->bo);
    return NULL;
}

int rkre_backend_park(rkre_device *device, uint32_t domain,
                      int (*create)(rkre_backend_bo *, rkre_error *), rkre_error *err)
{
    rkre_port *port = &device->ports[device->info.driver == RKRE_DRIVER_ROCKET ? domain : 0];
    rkre_backend_bo **parked = &device->parked_at_zero[domain];
    pthread_mutex_lock(&device->lock);
    if (!*parked && (port->file || port->fd >= 0 || rkre_port_open(device, port, err) == 0))
        *parked = rkre_backend_bo_create(device, RKRE_PAGE, domain, create, err);
    int result = *parked ? 0 : -1;
    pthread_mutex_unlock(&device->lock);
    return result;
}

rkre_bo *rkre_bo_create(rkre_device *device, uint64_t size, uint32_t domain, rkre_error *err)
{
    if (domain >= device->info.domains || size > UINT32_MAX - RKRE_PAGE) {
        rkre_error_set(err, "%s: %" PRIu64 " bytes in domain %u: there are %u domains of 4 GiB",
                       device->path, size, domain, device->info.domains);
        return NULL;
    }
    rkre_bo *bo =
        (rkre_bo *)rkre_backend_bo_create(device, size, domain, device->backend->create, err);
    if (!bo || !device->info.kernel)
        return bo;
    /* On a board, results may read as zero in pages that the CPU never wrote and synced. The
     * model's pages are zero already, and stay sparse. */
    memset(bo->bytes, 0, bo->size);
    if (rkre_bo_to_device(bo, 0, bo->size, err) == 0)
        return bo;
    rkre_bo_free(bo);
    return NULL;
}

void rkre_bo_free(rkre_bo *bo)
{
    rkre_backend_bo *inside = (rkre_backend_bo *)bo;
    if (inside)
        inside->device->backend->destroy(inside);
    free(inside);
}

static int sync_range(rkre_bo *bo, uint32_t direction, uint64_t offset, uint64_t size,
                      rkre_error *err)
{
    rkre_backend_bo *inside = (rkre_backend_bo *)bo;
    /* The kernel does not check the range. */
    if (offset > bo->size || size > bo->size - offset)
        return rkre_fail(err, "a sync of %" PRIu64 " bytes at %" PRIu64 " leaves its buffer", size,
                         offset);
    return size ? inside->device->backend->sync(inside, direction, offset, size, err) : 0;
}

int rkre_bo_to_device(rkre_bo *bo, uint64_t offset, uint64_t size, rkre_error *err)
{
    return sync_range(bo, RKRE_SYNC_TO_DEVICE, offset, size, err);
}

int rkre_bo_from_device(rkre_bo *bo, uint64_t offset, uint64_t size, rkre_error *err)
{
    return sync_range(bo, RKRE_SYNC_FROM_DEVICE, offset, size, err);
}

static int check_job(const rkre_device *device, const rkre_job *job, rkre_error *err)
{
    uint32_t mask = 0;
    for (uint32_t core = 0; core < RKRE_MAX_CORES; core++) {
        mask |= (job->cores[core].count != 0) << core;
        for (size_t i = 0; i < job->cores[core].count; i++) {
            const rkre_job_task *task = &job->cores[core].tasks[i];
            if (task->bo->domain != job->domain ||
                task->offset + (task->amount + 4ULL) * sizeof(uint64_t) > task->bo->size)
                return rkre_fail(err,
                                 "task %zu of core %u lies outside its buffer or the job's domain",
                                 i, core);
        }
    }
    if (!rkre_mask_starts(mask, device->info.soc->cores))
        return rkre_fail(err, "%s cannot run a job on the cores of mask %u", device->info.name,
                         mask);
    return 0;
}

rkre_task rkre_backend_task(const rkre_job_task *task)
{
    /* The PC fetches words in pairs. */
    uint64_t room = (task->bo->size - task->offset) / sizeof(uint64_t);
    return (rkre_task){
        .enable_mask = task->enable_mask,
        .amount = task->amount,
        .words = (uint64_t *)(task->bo->bytes + task->offset),
        .word_count = (uint32_t)RKRE_MIN(rkre_align(task->amount + RKRE_TRAILER_WORDS, 2), room),
    };
}

/* Under a driver that runs a job's cores one after another, they would read what is not yet there.
 */
static bool refuses_partners(const rkre_device *device, const rkre_job *job,
                             rkre_job_result *result)
{
    bool in_turn = device->info.driver == RKRE_DRIVER_ROCKET || device->rkopnu;
    for (size_t i = 0; in_turn && job->cores[1].count && i < job->cores[0].count; i++) {
        rkre_task task = rkre_backend_task(&job->cores[0].tasks[i]);
        if (rkre_tasks_cores(&task, 1) == 1)
            continue;
        result->end = RKRE_JOB_REFUSED;
        snprintf(result->reason, sizeof result->reason,
                 "its cores wait for each other, and %s cannot start cores together",
                 device->rkopnu ? RKRE_RKOPNU : "rocket");
        return true;
    }
    return false;
}

int rkre_device_run(rkre_device *device, const rkre_job *job, rkre_job_result *result,
                    rkre_error *err)
{
    *result = (rkre_job_result){.end = RKRE_JOB_DONE};
    if (check_job(device, job, err) < 0)
        return -1;
    return refuses_partners(device, job, result) ? 0
                                                 : device->backend->run(device, job, result, err);
}
