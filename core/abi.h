/* The kernel interfaces: rknpu (DRM and /dev/rknpu), rocket, DRM core and dma-buf. Header only,
 * for the preloads too. Layouts are the same on x86-64, aarch64 and armhf unless they hold a
 * pointer or a size_t. */
#ifndef RKRE_CORE_ABI_H
#define RKRE_CORE_ABI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define RKRE_IOC(direction, type, number, size)                                                    \
    ((uint32_t)(direction) << 30 | (uint32_t)(size) << 16 | (uint32_t)(type) << 8 | (number))
#define RKRE_IOW(type, number, layout) RKRE_IOC(1, type, number, sizeof(layout))
#define RKRE_IOWR(type, number, layout) RKRE_IOC(3, type, number, sizeof(layout))
#define RKRE_IOC_NUMBER(request) ((request)&0xffU)
#define RKRE_IOC_TYPE(request) ((request) >> 8 & 0xffU)
#define RKRE_IOC_SIZE(request) ((request) >> 16 & 0x3fffU)
#define RKRE_IOC_DIRECTION(request) ((request) >> 30 & 3U) /* 1 to the kernel, 2 from it */

/* DRM core. Drivers' own requests start at RKRE_DRM_COMMAND_BASE. */
enum {
    RKRE_DRM_VERSION = 0x00,
    RKRE_DRM_GET_UNIQUE = 0x01,
    RKRE_DRM_GEM_CLOSE = 0x09,
    RKRE_DRM_GEM_FLINK = 0x0a,
    RKRE_DRM_GEM_OPEN = 0x0b,
    RKRE_DRM_HANDLE_TO_FD = 0x2d,
    RKRE_DRM_FD_TO_HANDLE = 0x2e,
    RKRE_DRM_COMMAND_BASE = 0x40,
};

struct rkre_drm_version {
    int major, minor, patch;
    size_t name_length;
    char *name;
    size_t date_length;
    char *date;
    size_t desc_length;
    char *desc;
};

struct rkre_drm_unique {
    size_t length;
    char *unique;
};

struct rkre_drm_gem_close {
    uint32_t handle, pad;
};

struct rkre_drm_gem_flink {
    uint32_t handle, name;
};

struct rkre_drm_gem_open {
    uint32_t name, handle;
    uint64_t size;
};

struct rkre_drm_prime {
    uint32_t handle, flags;
    int32_t fd;
};

/* dma-heap and dma-buf. */
#define RKRE_HEAP_ALLOC 0xC0184800U
#define RKRE_RK_HEAP_ALLOC 0xC0185200U
#define RKRE_DMABUF_SYNC 0x40086200U
#define RKRE_DMABUF_SYNC_PARTIAL 0x40106202U
#define RKRE_DMABUF_EXPORT_FENCE 0xC0086202U
#define RKRE_FENCE_INFO 0xC0383E04U

enum {
    RKRE_DMABUF_READ = 1,
    RKRE_DMABUF_WRITE = 2,
    RKRE_DMABUF_END = 4,
};

struct rkre_heap_alloc {
    uint64_t length;
    uint32_t fd, fd_flags;
    uint64_t heap_flags;
};

struct rkre_dmabuf_sync_partial {
    uint64_t flags;
    uint32_t offset, length;
};

struct rkre_dmabuf_fence {
    uint32_t flags;
    int32_t fd;
};

/* A status is 0 while a job runs, 1 once it is done, and otherwise minus errno. */
struct rkre_fence_info {
    char name[32];
    int32_t status;
    uint32_t flags, count, pad;
    uint64_t entries;
};

struct rkre_fence_entry {
    char name[32], driver[32];
    int32_t status;
    uint32_t flags;
    uint64_t signalled_ns;
};

/* rknpu. Type 'd' adds RKRE_DRM_COMMAND_BASE to these numbers; /dev/rknpu is type 'r'. The
 * structures are revision C (0.9.6 on); A and B are prefixes of them, except A's submit. */
enum {
    RKRE_RKNPU_ACTION,
    RKRE_RKNPU_SUBMIT,
    RKRE_RKNPU_MEM_CREATE,
    RKRE_RKNPU_MEM_MAP,
    RKRE_RKNPU_MEM_DESTROY,
    RKRE_RKNPU_MEM_SYNC,
};

static inline uint32_t rkre_rknpu_request(bool misc_node, uint32_t number, size_t size)
{
    return misc_node ? RKRE_IOC(3, 'r', number, size)
                     : RKRE_IOC(3, 'd', RKRE_DRM_COMMAND_BASE + number, size);
}

/* Versions, as 908 for 0.9.8. */
enum {
    RKRE_RKNPU_SPLITS_JOBS = 901, /* into kicks that the task counter can hold */
    RKRE_RKNPU_HAS_DOMAINS = 906,
};

/* How the description starts of rkopnu, which is rocket behind rknpu's name and interface. */
#define RKRE_RKOPNU "rkopnu"

enum {
    RKRE_ACTION_GET_HW_VERSION = 0,
    RKRE_ACTION_GET_DRV_VERSION = 1,
    RKRE_ACTION_RESET = 6,
    RKRE_ACTION_GET_IOMMU_EN = 18,
    RKRE_ACTION_GET_DOMAIN = 24,
    RKRE_ACTION_SET_DOMAIN = 25,
};

enum {
    RKRE_MEM_NON_CONTIGUOUS = 0x1,
    RKRE_MEM_CACHEABLE = 0x2,
    RKRE_MEM_WRITE_COMBINE = 0x4,
    RKRE_MEM_KERNEL_MAPPING = 0x8,
    RKRE_MEM_ZEROING = 0x20,
    RKRE_MEM_PAGE_ALIGNED_IOVA = 0x400,
};

enum {
    RKRE_SYNC_TO_DEVICE = 1,
    RKRE_SYNC_FROM_DEVICE = 2,
};

enum {
    RKRE_JOB_PC = 0x1,
    RKRE_JOB_NONBLOCK = 0x2,
    RKRE_JOB_PINGPONG = 0x4,
    RKRE_JOB_FENCE_IN = 0x8,
    RKRE_JOB_FENCE_OUT = 0x10,
};

enum {
    RKRE_INT_DPU = 0x300,
    RKRE_INT_PPU = 0xc00,
    RKRE_INT_ALL = 0x1ffff,
};

enum {
    RKRE_SLOTS = 5,
    RKRE_DOMAINS = 16,
    RKRE_PAGE = 4096,
};

struct rkre_rknpu_action {
    uint32_t code, value;
};

struct rkre_rknpu_mem_create {
    uint32_t handle, flags;
    uint64_t size, obj_addr, dma_addr;
    uint64_t sram_size; /* from revision B */
    int32_t domain;     /* from revision C */
    uint32_t core_mask;
};

struct rkre_rknpu_mem_map {
    uint32_t handle, reserved;
    uint64_t offset;
};

struct rkre_rknpu_mem_destroy {
    uint32_t handle, reserved;
    uint64_t obj_addr; /* from revision B */
};

struct rkre_rknpu_mem_sync {
    uint32_t flags, reserved;
    uint64_t obj_addr, offset, size;
};

typedef struct rkre_slot {
    uint32_t start, count;
} rkre_slot;

/* Which subcore_task slot a core takes its tasks from: its own, but with three cores the last
 * three. */
static inline uint32_t rkre_core_slot(uint32_t core_mask, uint32_t core)
{
    return core_mask == 7 ? core + 2 : core;
}

/* The driver starts one core, cores 0 and 1, or all three. */
static inline bool rkre_mask_starts(uint32_t core_mask, uint32_t cores)
{
    return core_mask && core_mask != 5 && core_mask != 6 && !(core_mask >> cores);
}

struct rkre_rknpu_submit {
    uint32_t flags, timeout, task_start, task_number, task_counter;
    int32_t priority;
    uint64_t task_obj_addr;
    uint32_t domain, reserved;
    uint64_t task_base_addr;
    int64_t hw_elapse_time;
    uint32_t core_mask;
    int32_t fence_fd;
    rkre_slot slots[RKRE_SLOTS];
};

struct rkre_rknpu_submit_a {
    uint32_t flags, timeout, task_start, task_number, task_counter;
    int32_t priority;
    uint64_t task_obj_addr, regcfg_obj_addr, user_data, sequence;
    uint32_t core_id;
    int32_t fence_fd;
};

struct rkre_rknpu_task {
    uint32_t flags, op_idx, enable_mask, int_mask, int_clear, int_status;
    uint32_t regcfg_amount, regcfg_offset;
    uint64_t regcmd_addr;
};

/* rocket. Add RKRE_DRM_COMMAND_BASE. */
enum {
    RKRE_ROCKET_CREATE_BO,
    RKRE_ROCKET_SUBMIT,
    RKRE_ROCKET_PREP_BO,
    RKRE_ROCKET_FINI_BO,
    RKRE_ROCKET_PREP_BO_RANGES,
    RKRE_ROCKET_FINI_BO_RANGES,
};

/* Mainline reports version 0.0. These versions of rocket-userspace's patched driver, as 10100 for
 * 1.1.0, each bring a job flag or the two requests for ranges. */
enum {
    RKRE_ROCKET_HAS_BATCHED = 10100,
    RKRE_ROCKET_HAS_NO_DPU_DONE = 10200,
    RKRE_ROCKET_HAS_PPU_DONE = 10300,
    RKRE_ROCKET_HAS_RANGES = 10500,
    RKRE_ROCKET_MAX_RANGES = 1024,
};

enum {
    RKRE_ROCKET_BATCHED = 1,     /* the tasks are linked, and run from one kick */
    RKRE_ROCKET_NO_DPU_DONE = 2, /* a hint that the DPU will raise no interrupt */
    RKRE_ROCKET_PPU_DONE = 4,    /* wait for the PPU in its place */
};

enum {
    RKRE_ROCKET_TIMEOUT_MS = 500 /* after which it resets a running job, and reports no error */
};

#define RKRE_ROCKET_REQUEST(name, layout)                                                          \
    RKRE_IOC(RKRE_ROCKET_##name == RKRE_ROCKET_CREATE_BO ? 3 : 1, 'd',                             \
             RKRE_DRM_COMMAND_BASE + RKRE_ROCKET_##name, sizeof(layout))

struct rkre_rocket_create_bo {
    uint32_t size, handle;
    uint64_t dma_address, offset;
};

struct rkre_rocket_submit {
    uint64_t jobs;
    uint32_t job_count, job_struct_size;
    uint64_t reserved;
};

struct rkre_rocket_prep_bo {
    uint32_t handle, reserved;
    int64_t timeout_ns;
};

struct rkre_rocket_fini_bo {
    uint32_t handle, reserved;
};

struct rkre_rocket_job {
    uint64_t tasks, in_bo_handles, out_bo_handles;
    uint32_t task_count, task_struct_size, in_bo_count, out_bo_count;
};

struct rkre_rocket_patched_job {
    struct rkre_rocket_job job;
    uint32_t flags, reserved;
};

struct rkre_rocket_range {
    uint64_t offset, size;
};

/* With no range, these stand for the whole buffer. */
struct rkre_rocket_prep_ranges {
    uint32_t handle, count;
    uint64_t ranges;
    int64_t timeout_ns;
    uint64_t reserved;
};

struct rkre_rocket_fini_ranges {
    uint32_t handle, count;
    uint64_t ranges, reserved;
};

struct rkre_rocket_task {
    uint32_t regcmd, regcmd_count;
};

/* Task `index` of a rocket job's list, as the rknpu record that would run it alike. */
static inline struct rkre_rknpu_task rkre_rocket_record(const uint8_t *tasks, uint32_t stride,
                                                        size_t index)
{
    struct rkre_rocket_task task;
    memcpy(&task, tasks + index * stride, sizeof task);
    return (struct rkre_rknpu_task){
        .int_mask = RKRE_INT_DPU,
        .int_clear = RKRE_INT_DPU,
        .regcfg_amount = task.regcmd_count < 4 ? 0 : task.regcmd_count - 4,
        .regcmd_addr = task.regcmd,
    };
}

_Static_assert(sizeof(struct rkre_rknpu_submit) == 104, "rknpu submit");
_Static_assert(sizeof(struct rkre_rknpu_submit_a) == 64, "rknpu submit, revision A");
_Static_assert(sizeof(struct rkre_rknpu_mem_create) == 48, "rknpu mem_create");
_Static_assert(sizeof(struct rkre_rknpu_task) == 40, "rknpu task");
_Static_assert(sizeof(struct rkre_rocket_job) == 40, "rocket job");

#endif
