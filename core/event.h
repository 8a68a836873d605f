/* What a capture holds: a header, then events. docs/capture-format.md gives their JSON. */
#ifndef RKRE_CORE_EVENT_H
#define RKRE_CORE_EVENT_H

#include <stdbool.h>

#include "core/abi.h"
#include "core/soc.h"

enum {
    RKRE_CAPTURE_VERSION = 1
};

typedef enum rkre_driver {
    RKRE_DRIVER_RKNPU,
    RKRE_DRIVER_ROCKET,
} rkre_driver;

/* What the source of a capture could not tell. Nothing may be concluded from those parts. */
enum {
    RKRE_UNKNOWN_BUFFERS = 1 << 0,   /* which buffers exist, where, and how large */
    RKRE_UNKNOWN_ADDRESSES = 1 << 1, /* address fields hold offsets or zero, as in a .rknn file */
    RKRE_UNKNOWN_TRAILERS = 1 << 2,  /* tasks may end with their body */
    RKRE_UNKNOWN_RECORDS = 1 << 3,   /* task records: masks and the regcmd's address */
    RKRE_UNKNOWN_SUBMITS = 1 << 4,   /* submit arguments, and which tasks ran together */
    RKRE_UNKNOWN_SYNCS = 1 << 5,
    RKRE_UNKNOWN_HISTORY = 1 << 6, /* an excerpt: other tasks may have run before and between */
    RKRE_UNKNOWN_DRIVER = 1 << 7,
    RKRE_UNKNOWN_SOC = 1 << 8, /* the words fit no known chip; the header has the nearest */
};

typedef struct rkre_label {
    char name[32];
    int64_t value;
} rkre_label;

typedef struct rkre_header {
    const rkre_soc *soc; /* NULL when the capture does not say */
    rkre_driver driver;
    char driver_version[32];
    char device[16]; /* what ran the jobs: "virtual", "silicon", or "" for nothing or unknown */
    char source[32]; /* "trace", "probe", "synth", or the format it was imported from */
    char runtime_version[128], runtime_build_id[72];
    uint32_t unknown; /* RKRE_UNKNOWN_* */
    rkre_label *labels;
    size_t label_count;
    struct rkre_graph *graph; /* of the network that ran, or NULL; see core/graph.h */
    char *extra; /* every other member of the line, as the text of a JSON object, or NULL */
} rkre_header;

/* One ioctl. A submit has `in`, and its done event the rest. */
typedef struct rkre_call {
    int32_t fd;
    uint32_t request;
    int32_t result, error; /* error is errno */
    uint64_t elapsed_ns;
    uint8_t *in, *out; /* the argument's bytes before and after; out is NULL when unchanged */
    size_t in_size, out_size;
} rkre_call;

typedef struct rkre_buffer {
    uint32_t id; /* from 1, never reused */
    uint32_t handle, flags, domain;
    uint64_t address, size;
    char role[16]; /* "a", "b", "c", "b_packed", "regcmd", "tasks", or "" when nobody said */
} rkre_buffer;

/* A run of a buffer's bytes. They belong to the reader or capture that the event came from. */
typedef struct rkre_extent {
    uint64_t offset, size;
    const uint8_t *bytes; /* NULL for zeros, or when `lost` */
    bool lost;            /* the bytes changed, and the capture or its side file lacks them */
} rkre_extent;

/* What changed in a buffer since the capture last spoke of it. */
typedef struct rkre_data {
    uint32_t buffer;
    bool by_device; /* seen after a job; otherwise the CPU wrote it */
    rkre_extent *extents;
    size_t extent_count;
} rkre_data;

typedef struct rkre_sync {
    uint32_t buffer, direction; /* RKRE_SYNC_* */
    uint64_t offset, size;
} rkre_sync;

typedef struct rkre_task {
    uint32_t index; /* in the task buffer */
    uint32_t flags, op_idx, enable_mask, int_mask, int_clear;
    uint32_t amount;  /* regcfg_amount: the body's length in words */
    uint64_t address; /* regcmd_addr */
    /* Body and trailer: amount + 4 words, or fewer when the rest is unknown. Where a buffer's
     * contents say otherwise, these words hold. */
    uint64_t *words;
    uint32_t word_count;
} rkre_task;

/* One job. A rocket job has slot 0 alone, and masks as the rocket driver sets them. */
typedef struct rkre_submit {
    uint32_t id; /* from 0, in order of issue */
    uint32_t flags, timeout, task_start, task_number, domain, core_mask;
    int32_t priority;
    uint32_t job_flags;   /* of a patched rocket */
    uint32_t task_buffer; /* 0 when there is none */
    uint64_t base;        /* task_base_addr */
    rkre_slot slots[RKRE_SLOTS];
    uint32_t chosen_core; /* for core_mask 0: the one in the done event, else 0 */
    rkre_task *tasks;     /* every task that could run, once, by rising index */
    size_t task_count;
} rkre_submit;

/* The submit call returned. */
typedef struct rkre_done {
    uint32_t submit;
    int32_t error; /* errno; 0 for success */
    uint32_t task_counter, int_status, core_mask;
    uint64_t hw_ns;
} rkre_done;

typedef enum rkre_event_kind {
    RKRE_EVENT_IOCTL,
    RKRE_EVENT_BUFFER,
    RKRE_EVENT_FREE,
    RKRE_EVENT_DATA,
    RKRE_EVENT_SYNC,
    RKRE_EVENT_SUBMIT, /* with its tasks, which are lines of their own on disk */
    RKRE_EVENT_DONE,
    RKRE_EVENT_OUTPUTS, /* the data events so far include all that this submit wrote */
    RKRE_EVENT_OTHER,   /* "omitted", "end", and any other: see `name` and `extra` */
} rkre_event_kind;

typedef struct rkre_event {
    rkre_event_kind kind;
    char name[24];    /* RKRE_EVENT_OTHER only */
    uint64_t line;    /* in the file; 0 for an event made in memory */
    uint64_t time_ns; /* since the start of the capture */
    uint32_t thread;
    rkre_call *call; /* NULL when no ioctl belongs to the event */
    char *extra;     /* every other member of the line, as the text of a JSON object, or NULL */
    union {
        rkre_buffer buffer; /* FREE has the id alone */
        rkre_data data;
        rkre_sync sync;
        rkre_submit submit;
        rkre_done done; /* OUTPUTS has `submit` alone */
    };
} rkre_event;

/* Events and headers own what they point to (malloc), except the bytes of extents. */
int rkre_event_copy(rkre_event *to, const rkre_event *from, rkre_error *err);
void rkre_event_free(rkre_event *event);
int rkre_header_copy(rkre_header *to, const rkre_header *from, rkre_error *err);
void rkre_header_free(rkre_header *header);

int rkre_header_set_label(rkre_header *header, const char *name, int64_t value, rkre_error *err);
bool rkre_header_label(const rkre_header *header, const char *name, int64_t *value);

/* The tasks that one core runs, in order. `count` is below `slot.count` when some are missing. */
typedef struct rkre_range {
    uint32_t core;
    rkre_slot slot;
    const rkre_task *tasks;
    size_t count;
} rkre_range;

/* What the driver would start for `submit`; returns the number of cores, 0 for a mask that never
 * starts. */
size_t rkre_submit_ranges(const rkre_submit *submit, const rkre_soc *soc,
                          rkre_range ranges[RKRE_MAX_CORES]);
/* Sets flags, timeout, counts and slots as the vendor would to run all of `tasks` on one core. */
void rkre_submit_on_one_core(rkre_submit *submit, const rkre_soc *soc);

/* Sets the mask, counts and slots so that each core runs its own of `cores`, unless that is empty.
 */
void rkre_submit_on_cores(rkre_submit *submit, const rkre_slot cores[RKRE_MAX_CORES]);

/* The task that a record of the task buffer describes, without its words. */
rkre_task rkre_task_of_record(uint32_t index, const struct rkre_rknpu_task *record);
/* The blocks that the task starts: its start word's bitmap, else its record's. */
uint32_t rkre_task_enable(const rkre_task *task);
/* The interrupt that ends a task which starts these blocks. */
uint32_t rkre_int_mask_of(uint32_t enable);
/* Makes the task's trailer lead to `next`, or with NULL end the chain. */
void rkre_task_link(rkre_task *task, const rkre_task *next, const rkre_soc *soc);
/* How many of `words` are the body. */
uint32_t rkre_task_body(const rkre_task *task);

#endif
