#include "shim/recorder/buffers.h"

#include "core/abi.h"
#include "shim/common/next.h"
#include "shim/recorder/contents.h"
#include "shim/recorder/store.h"
#include "shim/recorder/system.h"

static struct buffer **placed; /* by domain and address */
static size_t placed_count, placed_capacity;
static struct table by_key[KEY_COUNT];
static uint32_t last_id;
static uint64_t live_bytes;

static RKRE_PER_THREAD char next_role[16];

void buffers_set_role(const char *role)
{
    strncpy(next_role, role ? role : "", sizeof next_role - 1);
}

/* How many buffers start at or before this place. */
static size_t count_up_to(uint32_t domain, uint64_t address)
{
    size_t low = 0, high = placed_count;
    while (low < high) {
        size_t middle = (low + high) / 2;
        const struct buffer *buffer = placed[middle];
        if (buffer->domain < domain || (buffer->domain == domain && buffer->address <= address))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* The last live buffer that has a byte from `first` to `last`, or NULL. */
static struct buffer *overlapping(uint32_t domain, uint64_t first, uint64_t last)
{
    size_t count = count_up_to(domain, last);
    struct buffer *buffer = count ? placed[count - 1] : NULL;
    return buffer && buffer->domain == domain && buffer->address + buffer->size > first ? buffer
                                                                                        : NULL;
}

struct buffer *buffers_at(uint32_t domain, uint64_t address)
{
    return overlapping(domain, address, address);
}

struct buffer *buffers_nth(size_t index)
{
    return index < placed_count ? placed[index] : NULL;
}

struct buffer *buffers_by_key(enum buffer_key kind, uint64_t key)
{
    return table_get(&by_key[kind], key);
}

void buffers_set_key(struct buffer *buffer, enum buffer_key kind, uint64_t key)
{
    table_remove(&by_key[kind], buffer->keys[kind], buffer);
    buffer->keys[kind] = key;
    buffer->has_key[kind] = true;
    if (!table_put(&by_key[kind], key, buffer))
        output_omitted("buffers", "out of memory");
}

static void announce(struct buffer *buffer, struct call *call)
{
    buffer->id = ++last_id;
    struct text *line = output_begin("buffer", call ? call->start : sys_now());
    text_number(line, "id", buffer->id);
    text_number(line, "handle", buffer->handle);
    text_nonzero(line, "flags", buffer->flags);
    text_nonzero(line, "domain", buffer->domain);
    text_address(line, "address", buffer->address);
    text_number(line, "size", (int64_t)buffer->size);
    text_string(line, "role", buffer->role);
    if (buffer->foreign)
        text_put(line, ",\"imported\":true");
    if (!call)
        text_put(line, ",\"inherited\":true");
    output_call(call);
    output_end();
}

void buffers_announce(void)
{
    last_id = 0;
    for (size_t i = 0; i < placed_count; i++) {
        contents_forget(placed[i]);
        announce(placed[i], NULL);
    }
}

static void retire(struct buffer *buffer, struct call *call)
{
    buffers_drop_view(buffer);
    for (size_t kind = 0; kind < KEY_COUNT; kind++)
        table_remove(&by_key[kind], buffer->keys[kind], buffer);
    if (!buffer->live)
        return;
    size_t after = count_up_to(buffer->domain, buffer->address);
    memmove(placed + after - 1, placed + after, (placed_count-- - after) * sizeof *placed);
    buffer->live = false;
    store_set_scale(live_bytes -= buffer->size);
    contents_forget(buffer);
    text_number(output_begin("free", call ? call->start : sys_now()), "id", buffer->id);
    output_call(call);
    output_end();
}

void buffers_place(struct buffer *buffer, uint32_t domain, uint64_t address, uint64_t size,
                   struct call *call)
{
    if (!size || address + size < address)
        return;
    /* Another thread's destroy may not have come back yet, or its end was not seen. */
    for (struct buffer *old; (old = overlapping(domain, address, address + size - 1));)
        retire(old, NULL);
    if (!RESERVE(placed, placed_capacity, placed_count + 1)) {
        output_omitted("buffers", "out of memory");
        return;
    }
    size_t at = count_up_to(domain, address);
    memmove(placed + at + 1, placed + at, (placed_count++ - at) * sizeof *placed);
    placed[at] = buffer;
    buffer->live = true;
    buffer->domain = domain;
    buffer->address = address;
    buffer->size = size;
    store_set_scale(live_bytes += size);
    bool tasks = *next_role && buffer->flags & RKRE_MEM_KERNEL_MAPPING;
    memcpy(buffer->role, tasks ? (char[sizeof next_role]){"tasks"} : next_role, sizeof next_role);
    announce(buffer, call);
}

struct buffer *buffers_create(struct file *file, uint32_t handle)
{
    struct buffer *buffer = sys_allocate(sizeof *buffer);
    if (!buffer) {
        output_omitted("buffers", "out of memory");
        return NULL;
    }
    buffer->handle = handle;
    buffer->shared_memory = file->stand_in;
    buffer->pins++;
    buffers_add_handle(buffer, file, handle);
    bool kept = buffer->holders;
    buffers_unpin(buffer);
    return kept ? buffer : NULL;
}

void buffers_add_handle(struct buffer *buffer, struct file *file, uint32_t handle)
{
    if (table_get(&file->handles, handle) == buffer)
        return;
    struct buffer *stale = buffers_take_handle(file, handle);
    if (stale)
        buffers_release(stale, NULL);
    buffer->holders++;
    buffers_restore_handle(buffer, file, handle);
}

void buffers_restore_handle(struct buffer *buffer, struct file *file, uint32_t handle)
{
    if (!table_put(&file->handles, handle, buffer)) {
        output_omitted("buffers", "out of memory");
        buffers_release(buffer, NULL);
        return;
    }
    buffer->handles++;
    if (buffer->file)
        return;
    buffer->file = file;
    buffer->key_in_file = handle;
    if (RESERVE(file->new_handles, file->new_capacity, file->new_count + 1))
        file->new_handles[file->new_count++] = handle;
}

static void lose_handle(struct buffer *buffer, const struct file *file, uint32_t handle)
{
    if (buffer->file == file && buffer->key_in_file == handle)
        buffer->file = NULL;
    /* A mapping of ours would keep the memory and its address from being freed. */
    if (!--buffer->handles && buffer->view_is_ours)
        buffers_drop_view(buffer);
}

struct buffer *buffers_take_handle(struct file *file, uint32_t handle)
{
    struct buffer *buffer = table_get(&file->handles, handle);
    if (!buffer)
        return NULL;
    table_remove(&file->handles, handle, buffer);
    lose_handle(buffer, file, handle);
    return buffer;
}

static void unlink_dmabuf(struct buffer *buffer)
{
    if (!buffer->dmabuf)
        return;
    struct buffer **link = &buffer->dmabuf->buffers;
    while (*link != buffer)
        link = &(*link)->next_of_dmabuf;
    *link = buffer->next_of_dmabuf;
    buffer->dmabuf = NULL;
}

void buffers_link_dmabuf(struct buffer *buffer, struct file *dmabuf)
{
    unlink_dmabuf(buffer);
    buffer->dmabuf = dmabuf;
    buffer->next_of_dmabuf = dmabuf->buffers;
    dmabuf->buffers = buffer;
    /* An import loses its address with its last handle, but an export lives on in the dma-buf. */
    if (buffer->foreign || dmabuf->exported)
        return;
    dmabuf->exported = buffer;
    buffer->holders++;
}

void buffers_release(struct buffer *buffer, struct call *call)
{
    if (--buffer->holders)
        return;
    retire(buffer, call);
    unlink_dmabuf(buffer);
    if (!buffer->pins)
        sys_release(buffer, sizeof *buffer);
}

void buffers_unpin(struct buffer *buffer)
{
    if (!--buffer->pins && !buffer->holders)
        sys_release(buffer, sizeof *buffer);
}

void buffers_forget_file(struct file *file)
{
    for (size_t i = 0; i < file->handles.capacity; i++) {
        const struct table_entry *entry = &file->handles.entries[i];
        if (!entry->value)
            continue;
        lose_handle(entry->value, file, (uint32_t)entry->key);
        buffers_release(entry->value, NULL);
    }
    while (file->buffers)
        unlink_dmabuf(file->buffers);
    if (file->exported)
        buffers_release(file->exported, NULL);
}

const uint8_t *buffers_view(struct buffer *buffer)
{
    if (buffer->view || !buffer->live)
        return buffer->view;
    if (buffer->has_key[KEY_OFFSET] && buffer->file && buffer->file->fd >= 0)
        buffer->view = sys_map(buffer->file->fd, buffer->keys[KEY_OFFSET], buffer->size);
    if (!buffer->view && buffer->dmabuf && buffer->dmabuf->fd >= 0)
        buffer->view = sys_map(buffer->dmabuf->fd, 0, buffer->size);
    buffer->view_is_ours = buffer->view != NULL;
    return buffer->view;
}

void buffers_drop_view(struct buffer *buffer)
{
    if (buffer->view_is_ours)
        sys_unmap(buffer->view, buffer->size);
    buffer->view = NULL;
    buffer->view_is_ours = false;
}
