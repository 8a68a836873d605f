/* rknpu's memory requests, over DRM and over /dev/rknpu. */
#include "shim/recorder/contents.h"
#include "shim/recorder/drivers.h"

enum {
    /* Handles are given out lowest first, so this many unused in a row is taken for the end. */
    HANDLE_GAP = 64,
};

uint32_t rknpu_request(const struct file *file, uint32_t number, size_t size)
{
    return rkre_rknpu_request(file->identity.kind == FILE_RKNPU_MISC, number, size);
}

uint32_t rknpu_domain(const struct file *file, uint32_t id)
{
    return file->identity.version >= RKRE_RKNPU_HAS_DOMAINS && !file->ignores_domains ? id : 0;
}

static int act(const struct file *file, uint32_t code, uint32_t *value)
{
    struct rkre_rknpu_action action = {code, *value};
    int result =
        driver_ask(file->fd, rknpu_request(file, RKRE_RKNPU_ACTION, sizeof action), &action);
    *value = action.value;
    return result;
}

/* A GKI build takes any id, and stays in domain 0. Another thread may have gone back there too, so
 * an id that no other build takes has the last word. */
void rknpu_learn_domains(struct file *file, uint32_t id)
{
    uint32_t attached = 0, invalid = RKRE_DOMAINS;
    if (file->domains_asked || file->identity.rkopnu || !rknpu_domain(file, id))
        return;
    file->ignores_domains = act(file, RKRE_ACTION_SET_DOMAIN, &id) == 0 &&
                            act(file, RKRE_ACTION_GET_DOMAIN, &attached) == 0 && !attached &&
                            act(file, RKRE_ACTION_SET_DOMAIN, &invalid) == 0;
    file->domains_asked = true;
}

bool rknpu_fetch(struct file *file, struct buffer *buffer, uint64_t from)
{
    if (!(buffer->flags & RKRE_MEM_CACHEABLE) && !buffer->flags_unknown)
        return true;
    /* This discards writes that the CPU has not flushed, so it starts no lower than it must. */
    struct rkre_rknpu_mem_sync sync = {
        .flags = RKRE_SYNC_FROM_DEVICE,
        .obj_addr = buffer->keys[KEY_OBJECT],
        .offset = from,
        .size = buffer->size - from,
    };
    uint32_t request = rknpu_request(file, RKRE_RKNPU_MEM_SYNC, sizeof sync);
    return file->fd >= 0 && (driver_ask(file->fd, request, &sync) == 0 || buffer->flags_unknown);
}

static void place(struct buffer *buffer, const struct rkre_rknpu_mem_create *made, uint32_t domain,
                  struct call *call)
{
    buffer->flags = made->flags;
    buffer->cached = !buffer->foreign && made->flags & RKRE_MEM_CACHEABLE;
    buffers_place(buffer, domain, made->dma_addr, made->size, call);
    buffers_set_key(buffer, KEY_OBJECT, made->obj_addr);
    if (buffer->foreign)
        driver_imported(buffer);
}

/* Here a handle is a dma-buf's descriptor, which the program may close and reuse while the buffer
 * lives. So the file's table holds these buffers under numbers of our own. */
static void after_misc_create(struct request *request, const struct rkre_rknpu_mem_create *asked,
                              const struct rkre_rknpu_mem_create *made)
{
    static uint32_t last_key;
    struct buffer *buffer = buffers_create(request->file, ++last_key);
    if (!buffer)
        return;
    buffer->handle = made->handle;
    buffer->foreign = (int32_t)asked->handle > 0;
    buffer->shared_memory = false;
    struct file *dmabuf = files_dmabuf((int)made->handle, !buffer->foreign);
    if (dmabuf)
        buffers_link_dmabuf(buffer, dmabuf);
    place(buffer, made, 0, &request->call);
    buffers_view(buffer);
}

static void after_create(struct request *request)
{
    struct rkre_rknpu_mem_create asked, made;
    request_input(request, &asked, sizeof asked);
    request_output(request, &made, sizeof made);
    struct file *file = request->file;
    if (file->identity.kind == FILE_RKNPU_MISC) {
        after_misc_create(request, &asked, &made);
        return;
    }
    struct buffer *buffer = table_get(&file->handles, made.handle);
    struct buffer *same = buffers_by_key(KEY_OBJECT, made.obj_addr);
    bool lookup = asked.handle == made.handle;
    if (lookup && same && same->address == made.dma_addr && same->handles) {
        buffers_add_handle(same, file, made.handle);
        return;
    }
    if (!lookup || !buffer || buffer->size)
        buffer = buffers_create(file, made.handle);
    if (buffer)
        place(buffer, &made,
              buffer->foreign ? buffer->domain : rknpu_domain(file, (uint32_t)asked.domain),
              &request->call);
}

void rknpu_after_import(struct file *file, struct buffer *buffer)
{
    /* It lands in the domain that is attached, which any process may have changed. */
    uint32_t attached = 0;
    if (!rknpu_domain(file, 1))
        return;
    buffer->pins++;
    if (act(file, RKRE_ACTION_GET_DOMAIN, &attached) == 0 && !buffer->size)
        buffer->domain = attached;
    buffers_unpin(buffer);
}

void rknpu_adopt(struct file *file, uint32_t domain)
{
    if (file->identity.kind != FILE_RKNPU || file->adopted)
        return;
    file->adopted = true;
    for (uint32_t handle = 1, gap = 0; gap++ < HANDLE_GAP; handle++) {
        if (table_get(&file->handles, handle)) {
            gap = 0;
            continue;
        }
        struct rkre_rknpu_mem_map map = {.handle = handle};
        /* With a live handle this only looks up; with size 0 it could not allocate. */
        struct rkre_rknpu_mem_create made = {.handle = handle};
        size_t old_size = offsetof(struct rkre_rknpu_mem_create, sram_size);
        if (driver_ask(file->fd, rknpu_request(file, RKRE_RKNPU_MEM_MAP, sizeof map), &map) < 0 ||
            driver_ask(file->fd, rknpu_request(file, RKRE_RKNPU_MEM_CREATE, old_size), &made) < 0)
            continue;
        gap = 0;
        /* No request tells a buffer's domain. The submit's is taken, unless that place is in use.
         */
        if (table_get(&file->handles, handle) || buffers_at(domain, made.dma_addr) ||
            buffers_at(domain, made.dma_addr + made.size - 1))
            continue;
        struct buffer *buffer = buffers_create(file, handle);
        if (!buffer)
            return;
        buffer->flags_unknown = true;
        buffers_set_key(buffer, KEY_OFFSET, map.offset);
        place(buffer, &made, domain, NULL);
    }
}

static void after_map(struct request *request)
{
    struct rkre_rknpu_mem_map map;
    request_output(request, &map, sizeof map);
    struct buffer *buffer = table_get(&request->file->handles, map.handle);
    if (buffer)
        buffers_set_key(buffer, KEY_OFFSET, map.offset);
}

static void before_create(struct request *request)
{
    struct rkre_rknpu_mem_create asked;
    request_input(request, &asked, sizeof asked);
    if (request->file->identity.kind != FILE_RKNPU_MISC)
        rknpu_learn_domains(request->file, (uint32_t)asked.domain);
}

static void before_destroy(struct request *request)
{
    struct rkre_rknpu_mem_destroy destroy;
    request_input(request, &destroy, sizeof destroy);
    jobs_move_on();
    const struct buffer *buffer = buffers_by_key(KEY_OBJECT, destroy.obj_addr);
    if (request->file->identity.kind != FILE_RKNPU_MISC)
        request_take_handle(request, destroy.handle);
    else if (buffer)
        request_take_handle(request, buffer->key_in_file);
}

static void before_sync(struct request *request)
{
    struct rkre_rknpu_mem_sync sync;
    request_input(request, &sync, sizeof sync);
    if (sync.flags & RKRE_SYNC_TO_DEVICE && jobs_pending())
        jobs_move_on();
}

static void after_sync(struct request *request)
{
    struct rkre_rknpu_mem_sync sync;
    request_input(request, &sync, sizeof sync);
    struct buffer *buffer = buffers_by_key(KEY_OBJECT, sync.obj_addr);
    uint32_t direction = sync.flags & (RKRE_SYNC_TO_DEVICE | RKRE_SYNC_FROM_DEVICE);
    if (!buffer || !buffer->live || !direction)
        return;
    contents_sync(buffer, direction, sync.offset, sync.size, &request->call);
    if (direction & RKRE_SYNC_FROM_DEVICE)
        jobs_read_back(buffer, sync.offset, sync.size, false);
}

void rknpu_before(struct request *request, uint32_t number)
{
    if (number == RKRE_RKNPU_SUBMIT)
        rknpu_before_submit(request);
    else if (number == RKRE_RKNPU_MEM_CREATE)
        before_create(request);
    else if (number == RKRE_RKNPU_MEM_DESTROY)
        before_destroy(request);
    else if (number == RKRE_RKNPU_MEM_SYNC)
        before_sync(request);
}

void rknpu_after(struct request *request, uint32_t number)
{
    if (number == RKRE_RKNPU_SUBMIT)
        rknpu_after_submit(request);
    else if (request->call.error)
        return;
    else if (number == RKRE_RKNPU_MEM_CREATE)
        after_create(request);
    else if (number == RKRE_RKNPU_MEM_MAP)
        after_map(request);
    else if (number == RKRE_RKNPU_MEM_SYNC)
        after_sync(request);
}
