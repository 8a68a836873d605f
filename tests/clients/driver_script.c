/* driver_script WORDS: makes one series of requests of the machine's NPU driver, and prints each
 * answer, less what depends on where a buffer lies. A real driver and the virtual one must give the
 * same text. WORDS holds an int8 4x32x32 GEMM. No request here can crash a kernel. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "core/abi.h"
#include "core/word.h"

enum {
    MAX_WORDS = 256,
    NO_HANDLE = 99,
    UNMAPPED = 0x20000000,
    FEATURE_ADDRESS = 0x1070,
};

typedef struct buffer {
    uint32_t handle;
    uint64_t object, address, offset;
    uint8_t *bytes;
} buffer;

static int device;
static bool rocket, misc;
static uint64_t words[MAX_WORDS];
static size_t word_count;
static buffer regcmd, a, b, c;

static bool ask(const char *what, int fd, uint32_t request, void *argument)
{
    int result = ioctl(fd, request, argument);
    if (what)
        printf("%s: %s\n", what, result < 0 ? strerror(errno) : "ok");
    return result >= 0;
}

#define DRM(what, name, argument)                                                                  \
    ask(what, device, RKRE_IOWR('d', RKRE_DRM_##name, argument), &(argument))
#define RKNPU(what, name, argument)                                                                \
    ask(what, device, rkre_rknpu_request(misc, RKRE_RKNPU_##name, sizeof(argument)), &(argument))
#define ROCKET(what, name, argument)                                                               \
    ask(what, device, RKRE_ROCKET_REQUEST(name, argument), &(argument))

static bool open_device(void)
{
    static const char *const paths[] = {"/dev/accel/accel0", "/dev/dri/card0", "/dev/dri/card1"};
    for (size_t i = 0; i < sizeof paths / sizeof *paths; i++) {
        char name[16] = "";
        struct rkre_drm_version version = {.name_length = sizeof name - 1, .name = name};
        device = open(paths[i], O_RDWR);
        DRM(NULL, VERSION, version);
        rocket = !strcmp(name, "rocket");
        if (rocket || !strcmp(name, "rknpu"))
            return printf("%s %d.%d.%d\n", name, version.major, version.minor, version.patch);
        close(device);
    }
    misc = true;
    return (device = open("/dev/rknpu", O_RDWR)) >= 0;
}

static int64_t in_ms(int64_t ms)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1000000000LL + now.tv_nsec + ms * 1000000;
}

static buffer create(uint32_t flags)
{
    struct rkre_rocket_create_bo bo = {.size = RKRE_PAGE};
    struct rkre_rknpu_mem_create made = {.size = RKRE_PAGE, .flags = flags | !misc};
    buffer it = {0};
    if (rocket && ROCKET("create", CREATE_BO, bo))
        it = (buffer){bo.handle, 0, bo.dma_address, bo.offset, NULL};
    else if (!rocket && RKNPU("create", MEM_CREATE, made))
        it = (buffer){made.handle, made.obj_addr, made.dma_addr, 0, NULL};
    struct rkre_rknpu_mem_map map = {.handle = it.handle};
    if (!rocket && RKNPU("map", MEM_MAP, map))
        it.offset = map.offset;
    it.bytes = mmap64(NULL, RKRE_PAGE, PROT_READ | PROT_WRITE, MAP_SHARED,
                      misc ? (int)it.handle : device, (off64_t)it.offset);
    if (it.bytes == MAP_FAILED)
        exit(1);
    if (!misc)
        printf("handle %u\n", it.handle);
    return it;
}

static void sync_buffer(const char *what, const buffer *it, uint32_t direction, int64_t deadline)
{
    struct rkre_rknpu_mem_sync sync = {direction, .obj_addr = it->object, .size = RKRE_PAGE};
    struct rkre_rocket_prep_bo prep = {it->handle, .timeout_ns = deadline};
    struct rkre_rocket_fini_bo fini = {.handle = it->handle};
    if (!rocket)
        RKNPU(what, MEM_SYNC, sync);
    else if (direction == RKRE_SYNC_TO_DEVICE)
        ROCKET(what, FINI_BO, fini);
    else
        ROCKET(what, PREP_BO, prep);
}

static void set_register(uint16_t offset, uint64_t value)
{
    for (size_t i = 0; i < word_count; i++)
        if (rkre_word_offset(words[i]) == offset)
            words[i] = rkre_word_with_value(words[i], (uint32_t)value);
    memcpy(regcmd.bytes, words, sizeof words);
    sync_buffer(NULL, &regcmd, RKRE_SYNC_TO_DEVICE, 0);
}

static void set_up_product(void)
{
    buffer *const all[] = {&regcmd, &a, &b, &c};
    for (size_t i = 0; i < 4; i++) {
        *all[i] = create(RKRE_MEM_CACHEABLE);
        memset(all[i]->bytes, (int)i % 3, RKRE_PAGE);
        sync_buffer("sync to the device", all[i], RKRE_SYNC_TO_DEVICE, 0);
    }
    set_register(FEATURE_ADDRESS, a.address);
    set_register(0x1110, b.address);
    set_register(0x4020, c.address);
}

static void show_product(void)
{
    int32_t last;
    sync_buffer("sync from the device", &c, RKRE_SYNC_FROM_DEVICE, in_ms(20000));
    memcpy(&last, c.bytes + 127 * sizeof last, sizeof last);
    printf("product %d\n", last);
    memset(c.bytes, 0, RKRE_PAGE);
    sync_buffer(NULL, &c, RKRE_SYNC_TO_DEVICE, 0);
}

/* Gives a dma-buf of A. */
static int share(void)
{
    struct rkre_drm_prime out = {a.handle, O_CLOEXEC | O_RDWR, -1}, none = {.handle = NO_HANDLE};
    struct rkre_drm_gem_flink flink = {.handle = a.handle};
    struct rkre_drm_gem_close gone = {.handle = NO_HANDLE};
    DRM("export", HANDLE_TO_FD, out);
    DRM("export no buffer", HANDLE_TO_FD, none);
    struct rkre_drm_prime in = {.fd = out.fd}, closed = {.fd = 999};
    DRM("import", FD_TO_HANDLE, in);
    printf("as handle %u, of %lld bytes\n", in.handle, (long long)lseek(out.fd, 0, SEEK_END));
    DRM("import a closed descriptor", FD_TO_HANDLE, closed);
    DRM("name", GEM_FLINK, flink);
    DRM("close no buffer", GEM_CLOSE, gone);
    ask("an unknown request", device, RKRE_IOWR('d', 0x70, gone), &gone);
    void *more = mmap64(NULL, 2 * RKRE_PAGE, PROT_READ, MAP_SHARED, device, (off64_t)a.offset);
    printf("map too much: %s\n", more == MAP_FAILED ? strerror(errno) : "ok");
    return out.fd;
}

static void rocket_job(const char *what, uint32_t read, uint32_t size, uint64_t reserved)
{
    struct rkre_rocket_task task = {(uint32_t)regcmd.address, (uint32_t)word_count};
    struct rkre_rocket_job job = {
        (uintptr_t)&task, (uintptr_t)&read, (uintptr_t)&c.handle, 1, sizeof task, 1, 1};
    struct rkre_rocket_submit submit = {(uintptr_t)&job, 1, size, reserved};
    ROCKET(what, SUBMIT, submit);
}

static void try_rocket(void)
{
    const uint32_t size = sizeof(struct rkre_rocket_job);
    const buffer none = {.handle = NO_HANDLE};
    struct rkre_rocket_fini_bo reserved = {a.handle, 1};
    printf("addresses 0x%llx, 0x%llx\n", (long long)regcmd.address, (long long)c.address);
    sync_buffer("wait for no buffer", &none, RKRE_SYNC_FROM_DEVICE, 0);
    sync_buffer("flush no buffer", &none, RKRE_SYNC_TO_DEVICE, 0);
    ROCKET("flush with a reserved bit", FINI_BO, reserved);
    rocket_job("submit with a reserved bit", a.handle, size, 1);
    rocket_job("submit a short job", a.handle, size - 8, 0);
    rocket_job("submit", a.handle, size, 0);
    show_product();
    rocket_job("submit a handle twice", c.handle, size, 0);
    show_product();

    struct rkre_drm_prime prime = {c.handle, O_RDWR, -1};
    struct rkre_dmabuf_fence fence = {RKRE_DMABUF_READ, -1};
    struct rkre_fence_info info = {0};
    set_register(FEATURE_ADDRESS, UNMAPPED);
    DRM(NULL, HANDLE_TO_FD, prime);
    rocket_job("submit a job that hangs", a.handle, size, 0);
    ask("take its fence", prime.fd, RKRE_DMABUF_EXPORT_FENCE, &fence);
    sync_buffer("look", &c, RKRE_SYNC_FROM_DEVICE, 0);
    sync_buffer("wait a little", &c, RKRE_SYNC_FROM_DEVICE, in_ms(20));
    show_product();
    ask("ask the fence", fence.fd, RKRE_FENCE_INFO, &info);
    printf("its status: %s\n", strerror(-info.status));
    set_register(FEATURE_ADDRESS, a.address);
    rocket_job("submit after the reset", a.handle, size, 0);
    show_product();
}

static void rknpu_actions(void)
{
    static const struct rkre_rknpu_action actions[] = {
        {0, 0},  {1, 0},  {3, 0},  {5, 0},  {14, 9}, {18, 0},  {20, 0}, {21, 0},
        {22, 9}, {23, 9}, {26, 0}, {25, 1}, {24, 9}, {25, 16}, {25, 0},
    };
    for (size_t i = 0; i < sizeof actions / sizeof *actions; i++) {
        struct rkre_rknpu_action action = actions[i];
        char what[32];
        snprintf(what, sizeof what, "action %u", action.code);
        if (RKNPU(what, ACTION, action))
            printf("value 0x%x\n", action.value);
    }
}

static void rknpu_memory(void)
{
    struct rkre_rknpu_mem_create empty = {.flags = !misc}, scattered = {.flags = 3, .size = 1};
    struct rkre_rknpu_mem_map map = {.handle = NO_HANDLE};
    struct rkre_rknpu_mem_destroy destroy = {.handle = NO_HANDLE};
    RKNPU("create nothing", MEM_CREATE, empty);
    if (RKNPU("create scattered pages", MEM_CREATE, scattered))
        printf("of %llu bytes\n", (unsigned long long)scattered.size);
    RKNPU("map no buffer", MEM_MAP, map);
    RKNPU("destroy no buffer", MEM_DESTROY, destroy);
    sync_buffer("sync no buffer", &(buffer){0}, RKRE_SYNC_TO_DEVICE, 0);
    buffer uncached = create(0);
    sync_buffer("sync an uncached buffer", &uncached, RKRE_SYNC_TO_DEVICE, 0);
    for (int32_t domain = 1; domain <= RKRE_DOMAINS; domain += RKRE_DOMAINS - 1) {
        struct rkre_rknpu_mem_create made = {.flags = 2 | !misc, .size = 1, .domain = domain};
        RKNPU(domain == 1 ? "create in domain 1" : "create in domain 16", MEM_CREATE, made);
    }
}

static void rknpu_job(const char *what, const buffer *tasks, uint32_t flags, uint32_t number,
                      uint32_t mask)
{
    struct rkre_rknpu_submit submit = {flags,
                                       500,
                                       .task_number = number,
                                       .task_obj_addr = tasks->object,
                                       .core_mask = mask,
                                       .fence_fd = -1};
    for (size_t i = 0; i < RKRE_SLOTS; i++)
        submit.slots[i] = (rkre_slot){0, 1};
    if (RKNPU(what, SUBMIT, submit) || errno == ETIMEDOUT)
        printf("counter %u, mask %u\n", submit.task_counter, submit.core_mask);
    show_product();
}

static void try_rknpu(void)
{
    const uint32_t usual = RKRE_JOB_PC | RKRE_JOB_PINGPONG;
    buffer tasks = create(RKRE_MEM_CACHEABLE | RKRE_MEM_KERNEL_MAPPING);
    struct rkre_rknpu_task record = {
        .enable_mask = 13,
        .int_mask = RKRE_INT_DPU,
        .int_clear = RKRE_INT_ALL,
        .regcfg_amount = (uint32_t)word_count - RKRE_TRAILER_WORDS,
        .regcmd_addr = regcmd.address,
    };
    memcpy(tasks.bytes, &record, sizeof record);
    sync_buffer(NULL, &tasks, RKRE_SYNC_TO_DEVICE, 0);
    rknpu_actions();
    rknpu_memory();
    rknpu_job("submit", &tasks, usual, 3, 0);
    memcpy(&record, tasks.bytes, sizeof record);
    /* Which of the DPU's two bits is set depends on the jobs before. */
    printf("status: DPU %d, others 0x%x\n", !!(record.int_status & RKRE_INT_DPU),
           record.int_status & ~(uint32_t)RKRE_INT_DPU);
    rknpu_job("submit to core 1", &tasks, usual, 1, 2);
    rknpu_job("submit to two cores", &tasks, usual, 2, 3);
    rknpu_job("submit to three cores", &tasks, usual, 3, 7);
    rknpu_job("submit no task", &tasks, usual, 0, 1);
    rknpu_job("submit to a fourth core", &tasks, usual, 1, 8);
    rknpu_job("submit with a fence", &tasks, usual | RKRE_JOB_FENCE_OUT, 1, 1);
    set_register(FEATURE_ADDRESS, UNMAPPED);
    rknpu_job("submit a job that hangs", &tasks, usual, 1, 1);
    set_register(FEATURE_ADDRESS, a.address);
    rknpu_job("submit after the reset", &tasks, usual, 1, 1);
}

int main(int argc, char **argv)
{
    FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
    if (!file || !(word_count = fread(words, sizeof *words, MAX_WORDS, file)) || !open_device())
        return 2;
    set_up_product();
    if (!misc)
        close(share());
    (rocket ? try_rocket : try_rknpu)();
    return fclose(file);
}
