/* The requests that both drivers share: DRM's own, heaps and dma-bufs. */
#include "shim/recorder/drivers.h"

#include "core/util.h"
#include "shim/recorder/contents.h"
#include "shim/recorder/recorder.h"
#include "shim/recorder/system.h"

enum {
    NO_COMMAND = 0x100
};

static void copy_padded(void *to, size_t size, const void *from, size_t available)
{
    memset(to, 0, size);
    memcpy(to, from, RKRE_MIN(size, available));
}

void request_input(const struct request *request, void *to, size_t size)
{
    copy_padded(to, size, request->call.in, request->call.size);
}

void request_output(const struct request *request, void *to, size_t size)
{
    copy_padded(to, size, request->call.argument, request->call.size);
}

void request_take_handle(struct request *request, uint32_t handle)
{
    request->taken = buffers_take_handle(request->file, handle);
    request->taken_handle = handle;
}

static void request_settle_handle(struct request *request)
{
    if (request->taken && request->call.error)
        buffers_restore_handle(request->taken, request->file, request->taken_handle);
    else if (request->taken)
        buffers_release(request->taken, &request->call);
}

int driver_ask(int fd, uint32_t number, void *argument)
{
    recorder_unlock();
    int result = sys_ioctl(fd, number, argument);
    recorder_lock();
    return result;
}

static bool fetch_through_dmabuf(int fd)
{
    uint64_t start = RKRE_DMABUF_READ, end = RKRE_DMABUF_READ | RKRE_DMABUF_END;
    return driver_ask(fd, RKRE_DMABUF_SYNC, &start) == 0 &&
           driver_ask(fd, RKRE_DMABUF_SYNC, &end) == 0;
}

bool driver_fetch(struct file *file, struct buffer *buffer, uint64_t from)
{
    if (file->identity.kind == FILE_ROCKET)
        return rocket_fetch(buffer);
    if (!buffer->foreign)
        return rknpu_fetch(file, buffer, from);
    if (buffer->dmabuf && buffer->dmabuf->fd >= 0)
        return fetch_through_dmabuf(buffer->dmabuf->fd);
    return !buffer->cached;
}

void driver_imported(struct buffer *buffer)
{
    /* The program may close the dma-buf at once, and then there is no way to map it. */
    buffers_view(buffer);
    if (buffer->live && buffer->dmabuf && buffer->dmabuf->synced)
        contents_sync(buffer, RKRE_SYNC_TO_DEVICE, 0, buffer->size, NULL);
}

static void after_export(struct request *request)
{
    struct rkre_drm_prime prime;
    request_output(request, &prime, sizeof prime);
    output_plain_call(&request->call);
    struct file *dmabuf = files_dmabuf(prime.fd, true);
    struct buffer *buffer = table_get(&request->file->handles, prime.handle);
    if (dmabuf && buffer)
        buffers_link_dmabuf(buffer, dmabuf);
}

static void after_import(struct request *request)
{
    struct rkre_drm_prime prime;
    request_output(request, &prime, sizeof prime);
    struct file *dmabuf = files_dmabuf(prime.fd, false);
    if (!dmabuf)
        return;
    struct buffer *buffer = table_get(&request->file->handles, prime.handle);
    if (dmabuf->exported) {
        buffers_add_handle(dmabuf->exported, request->file, prime.handle);
    } else if (buffer) {
        buffers_link_dmabuf(buffer, dmabuf);
    } else if ((buffer = buffers_create(request->file, prime.handle))) {
        buffer->foreign = true;
        buffer->shared_memory = false;
        buffers_link_dmabuf(buffer, dmabuf);
        if (request->file->identity.kind == FILE_RKNPU)
            rknpu_after_import(request->file, buffer);
    }
}

static void after_flink(struct request *request)
{
    struct rkre_drm_gem_flink flink;
    request_output(request, &flink, sizeof flink);
    struct buffer *buffer = table_get(&request->file->handles, flink.handle);
    if (buffer)
        buffers_set_key(buffer, KEY_NAME, flink.name);
}

static void after_gem_open(struct request *request)
{
    struct rkre_drm_gem_open opened;
    request_output(request, &opened, sizeof opened);
    struct buffer *buffer = buffers_by_key(KEY_NAME, opened.name);
    if (buffer && buffer->handles)
        buffers_add_handle(buffer, request->file, opened.handle);
}

static void after_drm(struct request *request, uint32_t number)
{
    if (number == RKRE_DRM_HANDLE_TO_FD)
        after_export(request);
    else if (number == RKRE_DRM_FD_TO_HANDLE)
        after_import(request);
    else if (number == RKRE_DRM_GEM_FLINK)
        after_flink(request);
    else if (number == RKRE_DRM_GEM_OPEN)
        after_gem_open(request);
}

static void after_heap(struct request *request)
{
    if (request->call.request != RKRE_HEAP_ALLOC && request->call.request != RKRE_RK_HEAP_ALLOC)
        return;
    struct rkre_heap_alloc allocation;
    request_output(request, &allocation, sizeof allocation);
    output_plain_call(&request->call);
    files_dmabuf((int)allocation.fd, true);
}

/* The end of a write sends it to the device, and the start of a read fetches from there. */
static uint32_t dmabuf_direction(const struct request *request, uint64_t flags)
{
    uint32_t word = request->call.request;
    if (word != RKRE_DMABUF_SYNC && word != RKRE_DMABUF_SYNC_PARTIAL)
        return 0;
    if (flags & RKRE_DMABUF_END)
        return flags & RKRE_DMABUF_WRITE ? RKRE_SYNC_TO_DEVICE : 0;
    return flags & RKRE_DMABUF_READ ? RKRE_SYNC_FROM_DEVICE : 0;
}

static void after_dmabuf(struct request *request)
{
    struct rkre_dmabuf_sync_partial sync;
    request_input(request, &sync, sizeof sync);
    uint32_t direction = dmabuf_direction(request, sync.flags);
    struct file *dmabuf = request->file;
    dmabuf->synced |= direction == RKRE_SYNC_TO_DEVICE;
    struct buffer *first = dmabuf->buffers ? dmabuf->buffers : dmabuf->exported;
    bool partial = request->call.request == RKRE_DMABUF_SYNC_PARTIAL;
    for (struct buffer *buffer = first; buffer && direction;
         buffer = dmabuf->buffers ? buffer->next_of_dmabuf : NULL)
        if (buffer->live)
            contents_sync(buffer, direction, sync.offset, partial ? sync.length : buffer->size,
                          &request->call);
    if (first && direction == RKRE_SYNC_FROM_DEVICE)
        jobs_read_back(first, sync.offset, partial ? sync.length : first->size, false);
}

/* The number of a driver's own request, or NO_COMMAND. Both kinds of node go by the low byte. */
static uint32_t command_of(const struct request *request)
{
    enum file_kind kind = request->file->identity.kind;
    uint32_t type = RKRE_IOC_TYPE(request->call.request);
    uint32_t number = RKRE_IOC_NUMBER(request->call.request);
    if (kind == FILE_RKNPU_MISC)
        return type == 'r' ? number : NO_COMMAND;
    return is_device(kind) && type == 'd' && number >= RKRE_DRM_COMMAND_BASE
               ? number - RKRE_DRM_COMMAND_BASE
               : NO_COMMAND;
}

static bool is_drm_request(const struct request *request, uint32_t *number)
{
    enum file_kind kind = request->file->identity.kind;
    *number = RKRE_IOC_NUMBER(request->call.request);
    return (kind == FILE_RKNPU || kind == FILE_ROCKET) &&
           RKRE_IOC_TYPE(request->call.request) == 'd' && *number < RKRE_DRM_COMMAND_BASE;
}

void drivers_before(struct request *request)
{
    uint32_t number, command = command_of(request);
    if (is_drm_request(request, &number) && number == RKRE_DRM_GEM_CLOSE) {
        struct rkre_drm_gem_close closing;
        request_input(request, &closing, sizeof closing);
        jobs_move_on();
        request_take_handle(request, closing.handle);
    } else if (command != NO_COMMAND && request->file->identity.kind == FILE_ROCKET) {
        rocket_before(request, command);
    } else if (command != NO_COMMAND) {
        rknpu_before(request, command);
    }
}

void drivers_after(struct request *request)
{
    request_settle_handle(request);
    enum file_kind kind = request->file->identity.kind;
    uint32_t number, command = command_of(request);
    if (command != NO_COMMAND && kind == FILE_ROCKET)
        rocket_after(request, command);
    else if (command != NO_COMMAND)
        rknpu_after(request, command);
    else if (request->call.error)
        return;
    else if (is_drm_request(request, &number))
        after_drm(request, number);
    else if (kind == FILE_HEAP)
        after_heap(request);
    else if (kind == FILE_DMABUF)
        after_dmabuf(request);
}
