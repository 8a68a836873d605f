/* A driver that costs almost nothing, preloaded behind the recorder, so that what is measured is
 * the recorder. Its device is any file: a buffer's address and mmap offset are its place there. */
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "core/abi.h"

#define FIRST_ADDRESS 0x10000000U

static uint64_t used;

__attribute__((visibility("default"))) int ioctl(int fd, unsigned long request, ...)
{
    va_list rest;
    va_start(rest, request);
    void *argument = va_arg(rest, void *);
    va_end(rest);
    if (RKRE_IOC_NUMBER(request) == RKRE_DRM_VERSION) {
        struct rkre_drm_version *version = argument;
        *version = (struct rkre_drm_version){0, 9, 8, .name = memcpy(version->name, "rknpu", 6)};
        return 0;
    }
    switch (RKRE_IOC_NUMBER(request) - RKRE_DRM_COMMAND_BASE) {
    case RKRE_RKNPU_ACTION:
        ((struct rkre_rknpu_action *)argument)->value = 0x46495245;
        return 0;
    case RKRE_RKNPU_MEM_CREATE: {
        struct rkre_rknpu_mem_create *create = argument;
        create->handle = (uint32_t)(used / RKRE_PAGE + 1);
        create->obj_addr = create->dma_addr = FIRST_ADDRESS + used;
        used += create->size;
        return ftruncate(fd, (off_t)used);
    }
    case RKRE_RKNPU_MEM_MAP: {
        struct rkre_rknpu_mem_map *map = argument;
        map->offset = (map->handle - 1ULL) * RKRE_PAGE;
        return 0;
    }
    case RKRE_RKNPU_SUBMIT:
        ((struct rkre_rknpu_submit *)argument)->task_counter = 1;
        return 0;
    default:
        return 0;
    }
}
