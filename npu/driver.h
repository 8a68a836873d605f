/* The virtual kernel driver, called from inside this process. `rkre run` serves it to other
 * processes over a socket. Threads may share a driver and its files. */
#ifndef RKRE_NPU_DRIVER_H
#define RKRE_NPU_DRIVER_H

#include "core/event.h"
#include "core/wire.h"
#include "npu/lower.h"
#include "npu/model.h"

typedef enum rkre_fault_kind {
    RKRE_FAULT_REFUSED,
    RKRE_FAULT_TIMEOUT, /* the driver misses the end of a job whose data is right: a warning */
    RKRE_FAULT_HANG,
    RKRE_FAULT_WRONG_DATA,
    RKRE_FAULT_UNSUPPORTED,
    RKRE_FAULT_DRIVER, /* of a real one, under `rkre vm` */
    RKRE_FAULT_COUNT,
} rkre_fault_kind;

extern const char *const rkre_fault_names[RKRE_FAULT_COUNT]; /* stable */

/* Why a job failed or a request was refused. It lasts for the call of `log`, and `field` as long as
 * the dictionary. */
typedef struct rkre_fault {
    rkre_fault_kind kind;
    int64_t submit, core, task; /* -1 where there is none */
    const char *field;          /* or NULL */
    const char *reason;
    const char *line; /* all of the above, in words */
} rkre_fault;

typedef struct rkre_vdriver_options {
    rkre_driver driver;
    bool no_compute;   /* complete jobs without executing them */
    bool strict_cache; /* the NPU sees only what was synced */
    rkre_model_options model;
    /* Told why a job hung or a request was refused, where a kernel would log. May be NULL. */
    void (*log)(void *context, const rkre_fault *fault);
    /* Told of buffers, syncs and jobs, as a recorder would tell. A submit comes before it runs, and
     * with a strict cache after the data that was not synced. The event lasts for the call, and the
     * bytes of data as long as their buffer. May be NULL. Neither callback may call the driver. */
    void (*observe)(void *context, const rkre_event *event);
    void *context;
    uint32_t version; /* as 908 for 0.9.8; 0 for the newest rknpu, or mainline's rocket */
    bool dma_heap;    /* rknpu is /dev/rknpu, not a DRM device */
    /* How rknpu was built, and what it finds. */
    bool fences, no_iommu;
    bool gki;          /* it takes any domain for 0 */
    bool rkopnu;       /* it is that driver, under rknpu's name */
    rkre_lower *lower; /* holds the buffers and runs the jobs, in place of the model; may be NULL */
    uint32_t unknown;  /* RKRE_UNKNOWN_* bits: what else the observer is not told */
    /* Pages left unused where addresses start, so that every buffer lies elsewhere. */
    uint32_t skip_pages;
    const rkre_soc *soc; /* counts only where there is no dictionary */
} rkre_vdriver_options;

/* Tells `log` how a kick ended, when that is not well. */
void rkre_vreport(const rkre_vdriver_options *options, uint32_t submit, uint32_t core,
                  uint32_t task, const rkre_kick_result *result);
/* Whether a driver that waits for `int_mask` takes the kick for done. If not, it becomes a hang. */
bool rkre_vjudge_interrupt(uint32_t int_mask, rkre_kick_result *result);

typedef struct rkre_vdriver rkre_vdriver;
typedef struct rkre_vfile rkre_vfile;

/* Reads the value of --driver-version, which may be NULL. */
int rkre_vdriver_parse_version(rkre_driver driver, const char *text, uint32_t *version,
                               rkre_error *err);

/* `dict` must outlive the driver, and the driver its files. A driver that does not compute needs no
 * dictionary, which is how a new chip's first captures are made. */
rkre_vdriver *rkre_vdriver_create(const rkre_dict *dict, const rkre_vdriver_options *options,
                                  rkre_error *err);
void rkre_vdriver_free(rkre_vdriver *driver);

const rkre_soc *rkre_vdriver_soc(const rkre_vdriver *driver);
uint32_t rkre_vdriver_version(const rkre_vdriver *driver);
/* Whether the jobs of several threads can run at once. */
bool rkre_vdriver_is_concurrent(const rkre_vdriver *driver);
bool rkre_vdriver_has_node(const rkre_vdriver *driver, rkre_node node);

/* Opens the driver's main node: the DRM card of rknpu, or the accel node of rocket. */
rkre_vfile *rkre_vdriver_open(rkre_vdriver *driver, rkre_error *err);
rkre_vfile *rkre_vdriver_open_node(rkre_vdriver *driver, rkre_node node, rkre_error *err);
/* One more call of rkre_vfile_free is needed to close it. */
void rkre_vfile_hold(rkre_vfile *file);
void rkre_vfile_free(rkre_vfile *file);
/* As the kernel would, with pointers of this process. Returns the result, or minus errno. */
int rkre_vfile_ioctl(rkre_vfile *file, uint32_t request, void *argument);
/* What mmap would give, but in the driver's own mapping, so that the pages count once. It lasts as
 * long as the buffer. NULL with errno set on failure. */
void *rkre_vfile_bytes(rkre_vfile *file, uint64_t offset, size_t size);
/* How the last job submitted through `file` ended, which no kernel tells. */
void rkre_vfile_last_job(rkre_vfile *file, rkre_kick_result *result);

/* An ioctl of another process, as core/wire.h carries it. */
typedef struct rkre_vcall {
    uint32_t request;
    uint8_t *payload; /* the argument, then what it points to */
    size_t payload_size;
    int fd_in; /* the descriptor that the argument names, or -1; it stays the caller's */
    /* Set by the call: a descriptor for the caller to pass on and close, or -1. */
    int fd_out;
    uint32_t fd_offset;
    bool fd_closes_on_exec;
} rkre_vcall;

/* With no `file`, an ioctl of the dma-buf `fd_in`. Returns the result, or minus errno. */
int rkre_vdriver_call(rkre_vdriver *driver, rkre_vfile *file, rkre_vcall *call);
/* A descriptor to map in place of `offset` of the file, or minus errno. The buffer lasts as long as
 * it or a mapping of it does. */
int rkre_vfile_share(rkre_vfile *file, uint64_t offset, uint64_t size);

#endif
