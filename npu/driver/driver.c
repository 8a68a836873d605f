/* The driver, its open files, and the way from an ioctl to its handler. */
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/digits.h"
#include "core/util.h"
#include "npu/driver/internal.h"

enum {
    TO_KERNEL = 1,
    FROM_KERNEL = 2,
};

static uint64_t margin(const rkre_vdriver *driver)
{
    return RKRE_MIN((uint64_t)driver->options.skip_pages * RKRE_PAGE, RKRE_VSPACE_BYTES / 2);
}

int rkre_vdriver_parse_version(rkre_driver driver, const char *text, uint32_t *version,
                               rkre_error *err)
{
    char parts[3][3] = {"", "", "0"};
    bool rocket = driver == RKRE_DRIVER_ROCKET;
    int end = 0;
    *version = 0;
    if (!text)
        return 0;
    int count =
        sscanf(text, "%2[0-9].%2[0-9]%n.%2[0-9]%n", parts[0], parts[1], &end, parts[2], &end);
    if (count < 3 - rocket || text[end])
        return rkre_fail(err, "--driver-version: \"%s\" is not like %s", text,
                         rocket ? "1.5" : "0.9.8");
    for (size_t i = 0; i < RKRE_COUNT(parts); i++)
        *version = *version * 100 + (uint32_t)rkre_leading_number(parts[i], 10);
    if (rocket && *version &&
        (*version < RKRE_ROCKET_HAS_BATCHED || *version > RKRE_ROCKET_HAS_RANGES))
        return rkre_fail(err,
                         "--driver-version: rocket is 0.0 in mainline, and 1.1 to 1.5 patched");
    return 0;
}

rkre_vdriver *rkre_vdriver_create(const rkre_dict *dict, const rkre_vdriver_options *options,
                                  rkre_error *err)
{
    rkre_vdriver *driver = calloc(1, sizeof *driver);
    if (!driver) {
        (void)rkre_fail_memory(err);
        return NULL;
    }
    driver->soc = dict ? rkre_dict_soc(dict) : options->soc;
    driver->dict = dict;
    driver->options = *options;
    if (!options->version && options->driver == RKRE_DRIVER_RKNPU)
        driver->options.version = RKRE_VVERSION_NEWEST;
    for (uint32_t id = 0; id < RKRE_DOMAINS; id++)
        driver->domains[id] = (rkre_vspace){
            .downward = !options->rkopnu && !options->lower, .margin = margin(driver), .id = id};
    if (!options->no_compute && !options->lower &&
        !(driver->model = rkre_model_create(dict, &options->model, err))) {
        free(driver);
        return NULL;
    }
    pthread_mutex_init(&driver->lock, NULL);
    return driver;
}

void rkre_vdriver_free(rkre_vdriver *driver)
{
    if (!driver)
        return;
    rkre_vobjects_free(driver);
    if (driver->model)
        rkre_model_free(driver->model);
    pthread_mutex_destroy(&driver->lock);
    free(driver);
}

const rkre_soc *rkre_vdriver_soc(const rkre_vdriver *driver)
{
    return driver->soc;
}

uint32_t rkre_vdriver_version(const rkre_vdriver *driver)
{
    return driver->options.version;
}

bool rkre_vdriver_is_concurrent(const rkre_vdriver *driver)
{
    return driver->options.lower;
}

static rkre_node main_node(const rkre_vdriver *driver)
{
    if (driver->options.driver == RKRE_DRIVER_ROCKET)
        return RKRE_NODE_ACCEL;
    return driver->options.dma_heap ? RKRE_NODE_MISC : RKRE_NODE_CARD;
}

bool rkre_vdriver_has_node(const rkre_vdriver *driver, rkre_node node)
{
    if (node == RKRE_NODE_DISPLAY || node == RKRE_NODE_HEAP || node == RKRE_NODE_UNCACHED_HEAP)
        return true;
    return (node == RKRE_NODE_RENDER ? RKRE_NODE_CARD : node) == main_node(driver);
}

rkre_vfile *rkre_vdriver_open_node(rkre_vdriver *driver, rkre_node node, rkre_error *err)
{
    if (!rkre_vdriver_has_node(driver, node)) {
        rkre_error_set(err, "the virtual driver has no such node");
        return NULL;
    }
    rkre_vfile *file = calloc(1, sizeof *file);
    if (!file) {
        (void)rkre_fail_memory(err);
        return NULL;
    }
    file->driver = driver;
    file->node = node;
    file->space.margin = margin(driver);
    pthread_mutex_lock(&driver->lock);
    if (node == RKRE_NODE_ACCEL)
        file->space.id = driver->rocket_files++;
    pthread_mutex_unlock(&driver->lock);
    return file;
}

rkre_vfile *rkre_vdriver_open(rkre_vdriver *driver, rkre_error *err)
{
    return rkre_vdriver_open_node(driver, main_node(driver), err);
}

void rkre_vfile_hold(rkre_vfile *file)
{
    file->holds++;
}

void rkre_vfile_free(rkre_vfile *file)
{
    if (!file || file->holds-- > 0)
        return;
    pthread_mutex_lock(&file->driver->lock);
    for (size_t handle = file->handles.count; handle > 0; handle--)
        rkre_vhandle_close(file, (uint32_t)handle);
    rkre_vspace_free(file->driver, &file->space);
    pthread_mutex_unlock(&file->driver->lock);
    free(file->handles.items);
    free(file);
}

void rkre_vlog(rkre_vdriver *driver, const char *format, ...)
{
    if (!driver->options.log)
        return;
    char line[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    driver->options.log(driver->options.context, &(rkre_fault){RKRE_FAULT_REFUSED, -1, -1, -1,
                                                               .reason = line, .line = line});
}

void rkre_vrefusal(rkre_vioctl *ioctl, const char *format, ...)
{
    rkre_kick_result *last = &ioctl->file->last_job;
    *last = (rkre_kick_result){.end = RKRE_KICK_HANG};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(last->reason, sizeof last->reason, format, arguments);
    va_end(arguments);
    rkre_vlog(ioctl->driver, "refused %s", last->reason);
}

const uint8_t *rkre_vuser(const rkre_vioctl *ioctl, uint64_t pointer, uint64_t size)
{
    if (!pointer)
        return NULL;
    if (ioctl->local)
        return (const uint8_t *)(uintptr_t)pointer;
    size_t limit = ioctl->call->payload_size;
    return pointer <= limit && size <= limit - pointer ? ioctl->call->payload + pointer : NULL;
}

int rkre_vgive_fd(rkre_vioctl *ioctl, void *member, int fd, bool closes_on_exec)
{
    if (fd < 0)
        return fd;
    memcpy(member, &fd, sizeof fd);
    ioctl->call->fd_out = fd;
    ioctl->call->fd_offset = (uint32_t)((char *)member - (char *)&ioctl->argument);
    ioctl->call->fd_closes_on_exec = closes_on_exec;
    return 0;
}

static int route(rkre_vioctl *ioctl)
{
    uint32_t request = ioctl->call->request;
    if (!ioctl->file)
        return rkre_vdmabuf_ioctl(ioctl);
    switch (ioctl->file->node) {
    case RKRE_NODE_HEAP:
    case RKRE_NODE_UNCACHED_HEAP:
        return rkre_vheap_ioctl(ioctl);
    case RKRE_NODE_MISC:
        if (RKRE_IOC_TYPE(request) != 'r')
            return -EINVAL;
        return rkre_vrknpu_ioctl(ioctl, RKRE_IOC_NUMBER(request));
    default:
        return RKRE_IOC_TYPE(request) == 'd' ? rkre_vdrm_ioctl(ioctl) : -ENOTTY;
    }
}

/* As DRM does, this copies the caller's size in and out, whatever the driver's own size is. */
static int dispatch(rkre_vdriver *driver, rkre_vfile *file, rkre_vcall *call, bool local)
{
    rkre_vioctl ioctl = {.driver = driver, .file = file, .call = call, .local = local};
    call->fd_out = -1;
    if (RKRE_IOC_SIZE(call->request) > call->payload_size)
        return -EFAULT;
    size_t size = RKRE_MIN(RKRE_IOC_SIZE(call->request), sizeof ioctl.argument);
    memset(&ioctl.argument, 0, sizeof ioctl.argument);
    if (size && RKRE_IOC_DIRECTION(call->request) & TO_KERNEL)
        memcpy(&ioctl.argument, call->payload, size);
    pthread_mutex_lock(&driver->lock);
    int result = route(&ioctl);
    pthread_mutex_unlock(&driver->lock);
    if (size && RKRE_IOC_DIRECTION(call->request) & FROM_KERNEL)
        memcpy(call->payload, &ioctl.argument, size);
    return result;
}

int rkre_vdriver_call(rkre_vdriver *driver, rkre_vfile *file, rkre_vcall *call)
{
    return dispatch(driver, file, call, false);
}

static int local_call(rkre_vfile *file, uint32_t request, void *argument)
{
    rkre_vcall call = {
        .request = request,
        .payload = argument,
        .payload_size = RKRE_IOC_SIZE(request),
        .fd_in = rkre_wire_fd_in(file->node, request, argument),
    };
    int result = dispatch(file->driver, file, &call, true);
    if (call.fd_out >= 0 && !call.fd_closes_on_exec)
        fcntl(call.fd_out, F_SETFD, 0);
    return result;
}

int rkre_vfile_ioctl(rkre_vfile *file, uint32_t request, void *argument)
{
    if (!argument && RKRE_IOC_SIZE(request))
        return -EFAULT;
    if (request != RKRE_IOWR('d', RKRE_DRM_VERSION, struct rkre_drm_version))
        return local_call(file, request, argument);
    struct rkre_wire_version version = {0};
    int result = local_call(file, RKRE_WIRE_VERSION, &version);
    if (result == 0)
        rkre_wire_version_out(&version, argument);
    return result;
}

static int find_mappable(rkre_vfile *file, uint64_t offset, uint64_t size, rkre_vobject **object)
{
    *object = rkre_vobject_by_map_offset(file->driver, offset);
    if (!*object || size == 0 || size > (*object)->size)
        return -EINVAL;
    return rkre_vhandle_of(file, *object) ? 0 : -EACCES;
}

void *rkre_vfile_bytes(rkre_vfile *file, uint64_t offset, size_t size)
{
    rkre_vobject *object;
    void *bytes = NULL;
    pthread_mutex_lock(&file->driver->lock);
    int result = find_mappable(file, offset, size, &object);
    if (result == 0)
        bytes = rkre_vcache_cpu_view(object);
    else
        errno = -result;
    pthread_mutex_unlock(&file->driver->lock);
    return bytes;
}

int rkre_vfile_share(rkre_vfile *file, uint64_t offset, uint64_t size)
{
    rkre_vobject *object;
    pthread_mutex_lock(&file->driver->lock);
    int result = find_mappable(file, offset, size, &object);
    if (result == 0)
        result = rkre_vobject_share(object);
    pthread_mutex_unlock(&file->driver->lock);
    return result;
}

void rkre_vfile_last_job(rkre_vfile *file, rkre_kick_result *result)
{
    pthread_mutex_lock(&file->driver->lock);
    *result = file->last_job;
    pthread_mutex_unlock(&file->driver->lock);
}
