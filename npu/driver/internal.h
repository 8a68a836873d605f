/* The parts of the virtual driver. Everything here runs under the driver's lock, and a function
 * that returns int gives minus errno on failure. */
#ifndef RKRE_NPU_DRIVER_INTERNAL_H
#define RKRE_NPU_DRIVER_INTERNAL_H

#include <pthread.h>
#include <stdatomic.h>
#include <sys/types.h>

#include "npu/driver.h"
#include "npu/driver/ranges.h"

#define RKRE_VSPACE_BYTES (UINT64_C(1) << 32)

enum {
    /* Each buffer may cost two of the 65,530 mappings that Linux allows a process. */
    RKRE_VMAX_OBJECTS = 30000,
    /* Status bits 0 to 11 are pairs, one bit for each register group of a block. */
    RKRE_VFIRST_OF_EACH_PAIR = 0x555,
    RKRE_VVERSION_NEWEST = 908,
    RKRE_VVERSION_WITH_TIMES = 900,
};

/* One IOMMU domain. */
typedef struct rkre_vspace {
    rkre_vranges ranges;
    bool downward;   /* positions in `ranges` count from the top */
    uint64_t margin; /* and from this far inside */
    uint32_t id;
} rkre_vspace;

typedef struct rkre_vholder {
    rkre_vfile *file;
    uint32_t handle;
} rkre_vholder;

/* Of the last rocket job that wrote a buffer. */
typedef struct rkre_vfence {
    struct rkre_wire_fence shown;
    bool pending, seen; /* it hung, and nobody has waited for the reset; somebody has looked */
} rkre_vfence;

typedef struct rkre_vobject {
    uint32_t slot;             /* in the driver's table */
    uint32_t serial;           /* never reused */
    uint32_t flags;            /* RKRE_MEM_* */
    uint64_t size, asked_size; /* the first in whole pages */
    rkre_vspace *space;        /* NULL while the NPU cannot reach it */
    uint64_t address;
    uint64_t map_offset; /* 0 until somebody asks */
    uint32_t name;       /* from FLINK, or 0 */

    rkre_vholder *holders;
    size_t holder_count, holder_capacity;
    /* Whose pages these are: the object itself, or for an import the exporter's. */
    struct rkre_vobject *pages;
    size_t importers, pins; /* the latter are jobs on a lower device */

    /* The rest is of an object that owns its pages. */
    int fd;
    ino_t inode;
    dev_t file_system;
    bool shared;    /* a program may hold a descriptor or a mapping */
    bool lingering; /* nothing else keeps it */
    uint8_t *bytes; /* as the CPU sees them; mapped on first use */
    /* With a strict cache: memory as the NPU sees it, and the CPU's lines when last clean. */
    uint8_t *memory, *clean;
    bool device_wrote;
    rkre_vfence fence;
    rkre_lower_buffer *lower; /* which then owns `fd` and `bytes` */
    uint64_t own_references;  /* to a kernel's dma-buf; 0 for a memfd */
} rkre_vobject;

struct rkre_vfile {
    rkre_vdriver *driver;
    rkre_node node;
    atomic_uint holds;
    rkre_vtable handles;
    rkre_vspace space; /* rocket only */
    uint64_t reset_ns; /* when a kernel would have reset its last job that hung */
    rkre_kick_result last_job;
};

struct rkre_vdriver {
    pthread_mutex_t lock;
    const rkre_soc *soc;
    const rkre_dict *dict; /* may be NULL when nothing is computed */
    rkre_vdriver_options options;
    rkre_model *model; /* NULL when nothing is computed */

    rkre_vtable objects, names;
    size_t object_count;
    rkre_vobject **lingering;
    size_t lingering_count, lingering_capacity, lingering_next;
    rkre_vranges map_offsets;
    rkre_vspace domains[RKRE_DOMAINS];
    uint32_t attached_domain;
    uint32_t serials, submits, rocket_files;
    uint32_t bandwidth[3]; /* the RK3566/8's priority, expectation and time window */
};

/* An ioctl as a handler sees it. The argument is a copy, padded with zeros as DRM pads it. */
typedef struct rkre_vioctl {
    rkre_vdriver *driver;
    rkre_vfile *file;
    rkre_vcall *call;
    bool local; /* pointers are this process's, not offsets into the payload */
    union {
        struct rkre_wire_version version;
        struct {
            uint64_t capability, value;
        } cap;
        struct rkre_drm_gem_close gem_close;
        struct rkre_drm_gem_flink flink;
        struct rkre_drm_gem_open gem_open;
        struct rkre_drm_prime prime;
        struct rkre_heap_alloc heap;
        struct rkre_dmabuf_sync_partial dmabuf_sync;
        struct rkre_dmabuf_fence fence;
        struct rkre_rknpu_action action;
        struct rkre_rknpu_mem_create create;
        struct rkre_rknpu_mem_map map;
        struct rkre_rknpu_mem_destroy destroy;
        struct rkre_rknpu_mem_sync sync;
        struct rkre_rknpu_submit submit;
        struct rkre_rocket_create_bo create_bo;
        struct rkre_rocket_submit jobs;
        struct rkre_rocket_prep_bo prep_bo;
        struct rkre_rocket_fini_bo fini_bo;
        struct rkre_rocket_prep_ranges prep_ranges;
        struct rkre_rocket_fini_ranges fini_ranges;
    } argument;
} rkre_vioctl;

/* driver.c */
void rkre_vlog(rkre_vdriver *driver, const char *format, ...) RKRE_PRINTF(2, 3);
/* Says why a request is refused, also as the file's last job. */
void rkre_vrefusal(rkre_vioctl *ioctl, const char *format, ...) RKRE_PRINTF(2, 3);
#define rkre_vrefuse(...) (rkre_vrefusal(__VA_ARGS__), -EINVAL)
/* The caller's memory at a pointer from the argument, or NULL. */
const uint8_t *rkre_vuser(const rkre_vioctl *ioctl, uint64_t pointer, uint64_t size);
/* Hands `fd` (or minus errno, which is returned) to the caller, at `member` of the argument. */
int rkre_vgive_fd(rkre_vioctl *ioctl, void *member, int fd, bool closes_on_exec);

/* One file for each family of requests. */
int rkre_vdrm_ioctl(rkre_vioctl *ioctl);
int rkre_vheap_ioctl(rkre_vioctl *ioctl);
int rkre_vdmabuf_ioctl(rkre_vioctl *ioctl);
int rkre_vrknpu_ioctl(rkre_vioctl *ioctl, uint32_t number);
int rkre_vrknpu_submit(rkre_vioctl *ioctl);
int rkre_vrocket_ioctl(rkre_vioctl *ioctl, uint32_t number);
/* Attaches the domain, or gives NULL for an id that there is not. */
rkre_vspace *rkre_vrknpu_attach(rkre_vdriver *driver, uint32_t id);

/* object.c. A new object has no holder: give it one, or call rkre_vobject_settle. */
int rkre_vobject_create(rkre_vdriver *driver, uint64_t size, uint32_t flags, rkre_vobject **object);
int rkre_vobject_import(rkre_vdriver *driver, rkre_vobject *exporter, rkre_vobject **object);
/* Gives it an address, unless `space` is NULL, and a handle. On failure the object is settled. */
int rkre_vobject_install(rkre_vfile *file, rkre_vobject *object, rkre_vspace *space,
                         uint32_t *handle);
/* Destroys the object once nothing keeps it. */
void rkre_vobject_settle(rkre_vdriver *driver, rkre_vobject *object);
int rkre_vhandle_close(rkre_vfile *file, uint32_t handle);
/* The file's handle for the object, or 0. */
uint32_t rkre_vhandle_of(const rkre_vfile *file, const rkre_vobject *object);
/* A descriptor for a program. */
int rkre_vobject_share(rkre_vobject *object);
int rkre_vobject_map_offset(rkre_vdriver *driver, rkre_vobject *object, uint64_t *offset);
/* What rknpu shows as obj_addr. */
uint64_t rkre_vobject_pointer(const rkre_vobject *object);
/* Each of these gives NULL when there is none. */
rkre_vobject *rkre_vobject_by_pointer(const rkre_vdriver *driver, uint64_t pointer);
rkre_vobject *rkre_vobject_by_map_offset(const rkre_vdriver *driver, uint64_t offset);
rkre_vobject *rkre_vobject_by_fd(const rkre_vdriver *driver, int fd);
rkre_vobject *rkre_vobject_by_address(const rkre_vspace *space, uint64_t address);
/* Takes every object out of a space that is going away. */
void rkre_vspace_free(rkre_vdriver *driver, rkre_vspace *space);
void rkre_vobjects_free(rkre_vdriver *driver);

/* cache.c. The views are NULL when they cannot be mapped. */
uint8_t *rkre_vcache_cpu_view(rkre_vobject *object);
uint8_t *rkre_vcache_device_view(const rkre_vdriver *driver, rkre_vobject *object, bool write);
int rkre_vcache_sync(rkre_vdriver *driver, rkre_vobject *object, uint32_t direction,
                     uint64_t offset, uint64_t size);
/* With a strict cache: the first run of lines from `offset` that the CPU changed and has not
 * synced. Its size is 0 when there is none. */
rkre_extent rkre_vcache_dirty(const rkre_vdriver *driver, rkre_vobject *object, uint64_t offset);
void rkre_vcache_free(rkre_vobject *object);

/* fence.c */
void rkre_vfence_signal(const rkre_vfile *file, rkre_vobject *written, bool hung);
/* As PREP_BO waits. */
int rkre_vfence_wait(rkre_vobject *object, int64_t deadline);
int rkre_vfence_export(rkre_vioctl *ioctl, const rkre_vobject *object);

/* job.c */
/* Starts the cores together, and judges each one's interrupt against its mask, unless there are
 * no masks. A failure resets the NPU. `result` is that of the kick whose index is returned: the one
 * that failed, or the last. */
size_t rkre_vjob_kick(rkre_vdriver *driver, rkre_vspace *space, const rkre_kick *kicks,
                      const uint32_t *int_masks, size_t count, rkre_kick_result *result);
void rkre_vjob_reset(rkre_vdriver *driver);

/* lower.c */
/* Gives a new object its pages, and an address in the attached domain. */
int rkre_vlower_create(rkre_vdriver *driver, rkre_vobject *object);
/* Whether a program holds a descriptor or a mapping of a kernel's dma-buf. */
bool rkre_vlower_is_shared(const rkre_vobject *object);
int rkre_vlower_sync(rkre_vdriver *driver, rkre_vobject *object, uint32_t direction, bool whole);
/* Runs all of a job's kicks, which are sorted by core. A core's kicks become one chain, since each
 * may count on what the last left there. Gives the kick from which `result` counts its tasks. It
 * lets go of the driver's lock meanwhile. */
size_t rkre_vlower_kick(rkre_vdriver *driver, rkre_vspace *space, const rkre_kick *kicks,
                        size_t count, uint32_t timeout_ms, rkre_kick_result *result);

/* observe.c. These do nothing without an observer. */
void rkre_vobserve_buffer(rkre_vdriver *driver, rkre_vobject *object, rkre_event_kind kind);
void rkre_vobserve_sync(rkre_vdriver *driver, const rkre_vobject *object, uint32_t direction,
                        uint64_t offset, uint64_t size);
/* Reads each task's words from `space`. Frees the tasks. */
void rkre_vobserve_submit(rkre_vdriver *driver, rkre_vspace *space, rkre_submit *submit);
void rkre_vobserve_done(rkre_vdriver *driver, const rkre_done *done);

#endif
