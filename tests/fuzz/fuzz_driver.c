/* The virtual driver under a hostile program. The first byte configures it, and each step after
 * that is: what to do, a file or buffer, a length, and that many bytes. */
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/memory.h"
#include "core/util.h"
#include "npu/driver.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

enum {
    FILES = 3, /* two of the NPU and a heap */
    KEPT = 8,
    MAX_STEPS = 64,
};

enum {
    RAW_IOCTL,
    DRIVER_IOCTL,
    WRITE,
    REOPEN,
    DROP_FD,
    STEP_KINDS
};

typedef struct program {
    rkre_vdriver *driver;
    rkre_vfile *files[FILES];
    /* What calls gave back, which no mutation would guess. */
    uint64_t pointers[KEPT];
    int fds[KEPT];
    size_t pointer_count, fd_count;
    bool misc, rocket;
} program;

static void observe(void *context, const rkre_event *event)
{
    rkre_memory_apply(context, event, NULL);
}

static void ignore(void *context, const rkre_fault *fault)
{
    (void)context;
    (void)fault;
}

static void keep_fd(program *self, int fd)
{
    int *place = &self->fds[self->fd_count++ % KEPT];
    if (*place > 0)
        close(*place);
    *place = fd;
}

/* A small number where an obj_addr belongs stands for one that was given out. */
static void put_pointer(const program *self, uint8_t *payload, size_t size, size_t offset)
{
    if (offset + 8 <= size && payload[offset] < KEPT)
        memcpy(payload + offset, &self->pointers[payload[offset]], 8);
}

static void make_call(program *self, uint8_t target, uint32_t request, const uint8_t *bytes,
                      size_t size)
{
    uint8_t *payload = malloc(size + 1);
    memcpy(payload, bytes, size);
    uint32_t number = RKRE_IOC_NUMBER(request) % RKRE_DRM_COMMAND_BASE;
    if (!self->rocket && number == RKRE_RKNPU_SUBMIT)
        put_pointer(self, payload, size, offsetof(struct rkre_rknpu_submit, task_obj_addr));
    if (!self->rocket && number >= RKRE_RKNPU_MEM_DESTROY)
        put_pointer(self, payload, size, offsetof(struct rkre_rknpu_mem_sync, obj_addr));
    int fd = self->fds[target / 4 % KEPT];
    rkre_vcall call = {request, payload, size, .fd_in = fd > 0 ? fd : -1};
    rkre_vfile *file = target % 4 < FILES ? self->files[target % 4] : NULL;
    if (rkre_vdriver_call(self->driver, file, &call) == 0 && number == RKRE_RKNPU_MEM_CREATE &&
        size >= 24)
        memcpy(&self->pointers[self->pointer_count++ % KEPT], payload + 16, 8);
    if (call.fd_out >= 0)
        keep_fd(self, call.fd_out);
    free(payload);
}

static void write_buffer(program *self, uint8_t target, const uint8_t *bytes, size_t size)
{
    uint64_t offset = (UINT64_C(1) << 32) + (uint64_t)(target / 2 % KEPT) * RKRE_PAGE;
    uint8_t *pages = rkre_vfile_bytes(self->files[target % 2], offset, RKRE_PAGE);
    if (!pages)
        return;
    memcpy(pages + target / 16 * 256, bytes, size);
}

static void step(program *self, uint8_t kind, uint8_t target, const uint8_t *bytes, size_t size)
{
    uint32_t request, number = kind / STEP_KINDS % 8;
    switch (kind % STEP_KINDS) {
    case RAW_IOCTL:
        if (size >= sizeof request) {
            memcpy(&request, bytes, sizeof request);
            make_call(self, target, request, bytes + sizeof request, size - sizeof request);
        }
        break;
    case DRIVER_IOCTL:
        request = self->misc ? RKRE_IOC(3, 'r', number, size)
                             : RKRE_IOC(3, 'd', RKRE_DRM_COMMAND_BASE + number, size);
        make_call(self, target, request, bytes, size);
        break;
    case WRITE:
        write_buffer(self, target, bytes, size);
        break;
    case REOPEN:
        rkre_vfile_free(self->files[target % 2]);
        self->files[target % 2] = rkre_vdriver_open(self->driver, NULL);
        break;
    default:
        keep_fd(self, 0);
    }
}

static void run(program *self, const uint8_t *data, size_t size)
{
    self->files[0] = rkre_vdriver_open(self->driver, NULL);
    self->files[1] = rkre_vdriver_open(self->driver, NULL);
    self->files[2] = rkre_vdriver_open_node(self->driver, RKRE_NODE_HEAP, NULL);
    for (size_t at = 0, steps = 0; at + 3 <= size && steps < MAX_STEPS; steps++) {
        size_t length = RKRE_MIN(data[at + 2], size - at - 3);
        step(self, data[at], data[at + 1], data + at + 3, length);
        at += 3 + length;
    }
    for (size_t i = 0; i < FILES; i++)
        rkre_vfile_free(self->files[i]);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static rkre_dict *dict;
    if (!size || (!dict && !(dict = rkre_dict_load(rkre_soc_default(), NULL, NULL))))
        return 0;
    program self = {.rocket = data[0] & 1, .misc = (data[0] & 3) == 2};
    rkre_memory *memory = rkre_memory_create(NULL);
    rkre_vdriver_options options = {
        .driver = self.rocket ? RKRE_DRIVER_ROCKET : RKRE_DRIVER_RKNPU,
        .dma_heap = self.misc,
        .strict_cache = data[0] & 4,
        .no_compute = !(data[0] & 8),
        .version = data[0] & 16 ? 803 : 0,
        .soc = rkre_soc_at(data[0] / 64 % 3),
        .model = {.threads = 1, .max_work = 1 << 16},
        .log = ignore,
        .observe = data[0] & 32 ? observe : NULL,
        .context = memory,
    };
    self.driver = rkre_vdriver_create(options.no_compute ? NULL : dict, &options, NULL);
    if (self.driver)
        run(&self, data + 1, size - 1);
    rkre_vdriver_free(self.driver);
    for (size_t i = 0; i < KEPT; i++)
        keep_fd(&self, 0);
    rkre_memory_free(memory);
    return 0;
}
