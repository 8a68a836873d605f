#include "dump/ioctls/requests.h"

#include <string.h>

#include "core/util.h"

enum {
    IN = RKRE_ARGUMENT_IN,
    OUT = RKRE_ARGUMENT_OUT,
    RARE = RKRE_ARGUMENT_IN | RKRE_ARGUMENT_RARE,
};

/* clang-format off */
#define NAMED(layout, member, direction, style, names)                                             \
    {#member, offsetof(struct rkre_##layout, member), sizeof((struct rkre_##layout *)0)->member,   \
     direction, RKRE_ARGUMENT_##style, names}
#define MEMBER(layout, member, direction, style) NAMED(layout, member, direction, style, NULL)

static const char *const actions[] = {
    "GET_HW_VERSION", "GET_DRV_VERSION", "GET_FREQ", "SET_FREQ", "GET_VOLT", "SET_VOLT",
    "ACT_RESET", "GET_BW_PRIORITY", "SET_BW_PRIORITY", "GET_BW_EXPECT", "SET_BW_EXPECT",
    "GET_BW_TW", "SET_BW_TW", "ACT_CLR_TOTAL_RW_AMOUNT", "GET_DT_WR_AMOUNT", "GET_DT_RD_AMOUNT",
    "GET_WT_RD_AMOUNT", "GET_TOTAL_RW_AMOUNT", "GET_IOMMU_EN", "SET_PROC_NICE", "POWER_ON",
    "POWER_OFF", "GET_TOTAL_SRAM_SIZE", "GET_FREE_SRAM_SIZE", "GET_IOMMU_DOMAIN_ID",
    "SET_IOMMU_DOMAIN_ID", NULL,
};
static const char *const memory_flags[] = {
    "NON_CONTIGUOUS", "CACHEABLE", "WRITE_COMBINE", "KERNEL_MAPPING", "IOMMU", "ZEROING", "SECURE",
    "DMA32", "TRY_ALLOC_SRAM", "TRY_ALLOC_NBUF", "IOMMU_LIMIT_IOVA_ALIGNMENT", NULL,
};
/* clang-format on */
static const char *const job_flags[] = {"PC",       "NONBLOCK",  "PINGPONG",
                                        "FENCE_IN", "FENCE_OUT", NULL};
static const char *const job_flags_a[] = {"PC", "NONBLOCK", "PINGPONG", "FENCE", NULL};
static const char *const sync_flags[] = {"TO_DEVICE", "FROM_DEVICE", NULL};
static const char *const dmabuf_flags[] = {"READ", "WRITE", "END", NULL};

static const rkre_argument nothing[] = {{0}};
static const rkre_argument version[] = {
    MEMBER(drm_version, major, OUT, SIGNED),
    MEMBER(drm_version, minor, OUT, SIGNED),
    MEMBER(drm_version, patch, OUT, SIGNED),
    {0},
};
static const rkre_argument handle_only[] = {MEMBER(drm_gem_close, handle, IN, UNSIGNED), {0}};
static const rkre_argument flink[] = {
    MEMBER(drm_gem_flink, handle, IN, UNSIGNED),
    MEMBER(drm_gem_flink, name, OUT, UNSIGNED),
    {0},
};
static const rkre_argument gem_open[] = {
    MEMBER(drm_gem_open, name, IN, UNSIGNED),
    MEMBER(drm_gem_open, handle, OUT, UNSIGNED),
    MEMBER(drm_gem_open, size, OUT, UNSIGNED),
    {0},
};
static const rkre_argument to_fd[] = {
    MEMBER(drm_prime, handle, IN, UNSIGNED),
    MEMBER(drm_prime, flags, IN, HEX),
    MEMBER(drm_prime, fd, OUT, SIGNED),
    {0},
};
static const rkre_argument to_handle[] = {
    MEMBER(drm_prime, fd, IN, SIGNED),
    MEMBER(drm_prime, handle, OUT, UNSIGNED),
    {0},
};
static const rkre_argument heap_alloc[] = {
    MEMBER(heap_alloc, length, IN, UNSIGNED),
    MEMBER(heap_alloc, fd_flags, IN, HEX),
    MEMBER(heap_alloc, heap_flags, RARE, HEX),
    MEMBER(heap_alloc, fd, OUT, SIGNED),
    {0},
};
static const rkre_argument dmabuf_sync[] = {
    NAMED(dmabuf_sync_partial, flags, IN, FLAGS, dmabuf_flags),
    MEMBER(dmabuf_sync_partial, offset, IN, UNSIGNED),
    MEMBER(dmabuf_sync_partial, length, IN, UNSIGNED),
    {0},
};
static const rkre_argument action[] = {
    NAMED(rknpu_action, code, IN, CODE, actions),
    MEMBER(rknpu_action, value, RARE | OUT, SIGNED),
    {0},
};
static const rkre_argument submit[] = {
    NAMED(rknpu_submit, flags, IN, FLAGS, job_flags),
    MEMBER(rknpu_submit, timeout, IN, UNSIGNED),
    MEMBER(rknpu_submit, task_start, IN, UNSIGNED),
    MEMBER(rknpu_submit, task_number, IN, UNSIGNED),
    MEMBER(rknpu_submit, task_counter, OUT, UNSIGNED),
    MEMBER(rknpu_submit, priority, RARE, SIGNED),
    MEMBER(rknpu_submit, task_obj_addr, IN, HEX),
    MEMBER(rknpu_submit, domain, RARE, UNSIGNED),
    MEMBER(rknpu_submit, task_base_addr, RARE, HEX),
    MEMBER(rknpu_submit, hw_elapse_time, OUT, SIGNED),
    MEMBER(rknpu_submit, core_mask, IN | OUT, HEX),
    MEMBER(rknpu_submit, fence_fd, IN | OUT, SIGNED),
    MEMBER(rknpu_submit, slots, IN, SLOTS),
    {0},
};
static const rkre_argument submit_a[] = {
    NAMED(rknpu_submit_a, flags, IN, FLAGS, job_flags_a),
    MEMBER(rknpu_submit_a, timeout, IN, UNSIGNED),
    MEMBER(rknpu_submit_a, task_start, IN, UNSIGNED),
    MEMBER(rknpu_submit_a, task_number, IN, UNSIGNED),
    MEMBER(rknpu_submit_a, task_counter, OUT, UNSIGNED),
    MEMBER(rknpu_submit_a, priority, RARE, SIGNED),
    MEMBER(rknpu_submit_a, task_obj_addr, IN, HEX),
    MEMBER(rknpu_submit_a, core_id, RARE, UNSIGNED),
    MEMBER(rknpu_submit_a, fence_fd, IN | OUT, SIGNED),
    {0},
};
static const rkre_argument mem_create[] = {
    MEMBER(rknpu_mem_create, handle, RARE | OUT, UNSIGNED),
    NAMED(rknpu_mem_create, flags, IN, FLAGS, memory_flags),
    MEMBER(rknpu_mem_create, size, IN | OUT, UNSIGNED),
    MEMBER(rknpu_mem_create, obj_addr, OUT, HEX),
    MEMBER(rknpu_mem_create, dma_addr, OUT, HEX),
    MEMBER(rknpu_mem_create, sram_size, RARE | OUT, UNSIGNED),
    MEMBER(rknpu_mem_create, domain, RARE, SIGNED),
    MEMBER(rknpu_mem_create, core_mask, RARE, HEX),
    {0},
};
static const rkre_argument mem_map[] = {
    MEMBER(rknpu_mem_map, handle, IN, UNSIGNED),
    MEMBER(rknpu_mem_map, offset, OUT, HEX),
    {0},
};
static const rkre_argument mem_destroy[] = {
    MEMBER(rknpu_mem_destroy, handle, IN, UNSIGNED),
    MEMBER(rknpu_mem_destroy, obj_addr, RARE, HEX),
    {0},
};
static const rkre_argument mem_sync[] = {
    NAMED(rknpu_mem_sync, flags, IN, FLAGS, sync_flags),
    MEMBER(rknpu_mem_sync, obj_addr, IN, HEX),
    MEMBER(rknpu_mem_sync, offset, IN, UNSIGNED),
    MEMBER(rknpu_mem_sync, size, IN, UNSIGNED),
    {0},
};
static const rkre_argument create_bo[] = {
    MEMBER(rocket_create_bo, size, IN, UNSIGNED),
    MEMBER(rocket_create_bo, handle, OUT, UNSIGNED),
    MEMBER(rocket_create_bo, dma_address, OUT, HEX),
    MEMBER(rocket_create_bo, offset, OUT, HEX),
    {0},
};
static const rkre_argument rocket_submit[] = {
    MEMBER(rocket_submit, jobs, IN, HEX),
    MEMBER(rocket_submit, job_count, IN, UNSIGNED),
    MEMBER(rocket_submit, job_struct_size, IN, UNSIGNED),
    MEMBER(rocket_submit, reserved, RARE, HEX),
    {0},
};
static const rkre_argument prep_bo[] = {
    MEMBER(rocket_prep_bo, handle, IN, UNSIGNED),
    MEMBER(rocket_prep_bo, timeout_ns, IN, SIGNED),
    {0},
};

static const rkre_argument bo_ranges[] = {
    MEMBER(rocket_fini_ranges, handle, IN, UNSIGNED),
    MEMBER(rocket_fini_ranges, count, IN, UNSIGNED),
    MEMBER(rocket_fini_ranges, ranges, IN, HEX),
    {0},
};

static const rkre_ioctl_request drm[RKRE_DRM_COMMAND_BASE] = {
    [RKRE_DRM_VERSION] = {"DRM_VERSION", version, RKRE_REQUEST_NONE},
    [RKRE_DRM_GET_UNIQUE] = {"DRM_GET_UNIQUE", nothing, RKRE_REQUEST_NONE},
    [RKRE_DRM_GEM_CLOSE] = {"DRM_GEM_CLOSE", handle_only, RKRE_REQUEST_CLOSES_HANDLE},
    [RKRE_DRM_GEM_FLINK] = {"DRM_GEM_FLINK", flink, RKRE_REQUEST_NONE},
    [RKRE_DRM_GEM_OPEN] = {"DRM_GEM_OPEN", gem_open, RKRE_REQUEST_OPENS_HANDLE},
    [RKRE_DRM_HANDLE_TO_FD] = {"DRM_PRIME_HANDLE_TO_FD", to_fd, RKRE_REQUEST_NONE},
    [RKRE_DRM_FD_TO_HANDLE] = {"DRM_PRIME_FD_TO_HANDLE", to_handle, RKRE_REQUEST_FINDS_HANDLE},
};
static const rkre_ioctl_request rknpu[] = {
    [RKRE_RKNPU_ACTION] = {"RKNPU_ACTION", action, RKRE_REQUEST_ACTION},
    [RKRE_RKNPU_SUBMIT] = {"RKNPU_SUBMIT", submit, RKRE_REQUEST_NONE},
    [RKRE_RKNPU_MEM_CREATE] = {"RKNPU_MEM_CREATE", mem_create, RKRE_REQUEST_OPENS_HANDLE},
    [RKRE_RKNPU_MEM_MAP] = {"RKNPU_MEM_MAP", mem_map, RKRE_REQUEST_NONE},
    [RKRE_RKNPU_MEM_DESTROY] = {"RKNPU_MEM_DESTROY", mem_destroy, RKRE_REQUEST_CLOSES_HANDLE},
    [RKRE_RKNPU_MEM_SYNC] = {"RKNPU_MEM_SYNC", mem_sync, RKRE_REQUEST_NONE},
};
static const rkre_ioctl_request rocket[] = {
    [RKRE_ROCKET_CREATE_BO] = {"ROCKET_CREATE_BO", create_bo, RKRE_REQUEST_OPENS_HANDLE},
    [RKRE_ROCKET_SUBMIT] = {"ROCKET_SUBMIT", rocket_submit, RKRE_REQUEST_NONE},
    [RKRE_ROCKET_PREP_BO] = {"ROCKET_PREP_BO", prep_bo, RKRE_REQUEST_NONE},
    [RKRE_ROCKET_FINI_BO] = {"ROCKET_FINI_BO", handle_only, RKRE_REQUEST_NONE},
    [RKRE_ROCKET_PREP_BO_RANGES] = {"ROCKET_PREP_BO_RANGES", bo_ranges, RKRE_REQUEST_NONE},
    [RKRE_ROCKET_FINI_BO_RANGES] = {"ROCKET_FINI_BO_RANGES", bo_ranges, RKRE_REQUEST_NONE},
};
static const rkre_ioctl_request old_submit = {"RKNPU_SUBMIT", submit_a, RKRE_REQUEST_NONE};
static const rkre_ioctl_request heap = {"DMA_HEAP_ALLOC", heap_alloc, RKRE_REQUEST_NONE};
static const rkre_ioctl_request whole_sync = {"DMA_BUF_SYNC", dmabuf_sync, RKRE_REQUEST_NONE};
static const rkre_ioctl_request partial_sync = {"DMA_BUF_SYNC_PARTIAL", dmabuf_sync,
                                                RKRE_REQUEST_NONE};

static const rkre_ioctl_request *find_rknpu(uint32_t request, uint32_t number)
{
    if (number == RKRE_RKNPU_SUBMIT && RKRE_IOC_SIZE(request) == sizeof(struct rkre_rknpu_submit_a))
        return &old_submit;
    return number < RKRE_COUNT(rknpu) ? &rknpu[number] : NULL;
}

const rkre_ioctl_request *rkre_request_find(rkre_driver driver, uint32_t request)
{
    uint32_t number = RKRE_IOC_NUMBER(request);
    if (request == RKRE_HEAP_ALLOC || request == RKRE_RK_HEAP_ALLOC)
        return &heap;
    if (request == RKRE_DMABUF_SYNC || request == RKRE_DMABUF_SYNC_PARTIAL)
        return request == RKRE_DMABUF_SYNC ? &whole_sync : &partial_sync;
    if (RKRE_IOC_TYPE(request) == 'r')
        return find_rknpu(request, number);
    if (RKRE_IOC_TYPE(request) != 'd')
        return NULL;
    if (number < RKRE_DRM_COMMAND_BASE)
        return drm[number].name ? &drm[number] : NULL;
    number -= RKRE_DRM_COMMAND_BASE;
    if (driver == RKRE_DRIVER_RKNPU)
        return find_rknpu(request, number);
    return number < RKRE_COUNT(rocket) ? &rocket[number] : NULL;
}

const rkre_argument *rkre_request_argument(const rkre_ioctl_request *request, const char *name)
{
    const rkre_argument *argument = request->arguments;
    while (argument->name && strcmp(argument->name, name) != 0)
        argument++;
    return argument->name ? argument : NULL;
}

const uint8_t *rkre_argument_bytes(const rkre_argument *argument, const rkre_call *call, bool after)
{
    after &= call->out != NULL;
    if (!argument || argument->offset + argument->size > (after ? call->out_size : call->in_size))
        return NULL;
    return (after ? call->out : call->in) + argument->offset;
}

uint64_t rkre_argument_value(const rkre_argument *argument, const rkre_call *call, bool after)
{
    const uint8_t *bytes = rkre_argument_bytes(argument, call, after);
    uint64_t value = 0;
    if (bytes)
        memcpy(&value, bytes, RKRE_MIN(argument->size, sizeof value));
    if (bytes && argument->style == RKRE_ARGUMENT_SIGNED && argument->size == 4)
        return (uint64_t)(int64_t)(int32_t)value;
    return value;
}
