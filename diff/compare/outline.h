/* A capture reduced, in one pass, to what can be compared: the state that each task runs with, and
 * the buffers that each submit uses. It has no device addresses left in it. */
#ifndef RKRE_DIFF_COMPARE_OUTLINE_H
#define RKRE_DIFF_COMPARE_OUTLINE_H

#include "decode/traffic.h"
#include "diff/compare/pool.h"

#define RKRE_NONE UINT32_MAX

/* Tasks are aligned by each of these in turn. */
enum {
    RKRE_KEY_EXACT,
    RKRE_KEY_STATE, /* the same registers, addresses aside */
    RKRE_KEY_SHAPE, /* the same operation and sizes */
    RKRE_KEY_KIND,
    RKRE_KEY_COUNT,
};

/* What a task has beside its registers. */
enum {
    RKRE_RECORD_FLAGS,
    RKRE_RECORD_OP_IDX,
    RKRE_RECORD_ENABLE_MASK,
    RKRE_RECORD_INT_MASK,
    RKRE_RECORD_INT_CLEAR,
    RKRE_RECORD_AMOUNT,
    RKRE_RECORD_WRONG_TARGETS,
    RKRE_RECORD_TRAILER_WORDS,
    RKRE_RECORD_LINK, /* RKRE_LINK_* */
    RKRE_RECORD_NEXT_AMOUNT,
    RKRE_RECORD_MARKER,
    RKRE_RECORD_ENABLE,
    RKRE_RECORD_COUNT,
};

enum {
    RKRE_LINK_NONE,
    RKRE_LINK_NEXT,
    RKRE_LINK_ELSEWHERE,
};

/* An address field that is used or is not zero. */
typedef struct rkre_outline_address {
    uint32_t offset; /* of its register */
    uint32_t buffer; /* in the outline, or RKRE_NONE */
    uint32_t place;  /* in the buffer; without one, the address */
} rkre_outline_address;

typedef struct rkre_outline_task {
    uint32_t submit; /* in the outline */
    uint32_t index, core;
    const rkre_layer *layer; /* or NULL */
    /* In the pool: rising register offsets, their values, rkre_pointers, and a string. The value
     * of a port is a digest of all that the task wrote to it. */
    uint32_t offsets, values, pointers, summary;
    uint32_t record[RKRE_RECORD_COUNT];
    uint64_t keys[RKRE_KEY_COUNT];
} rkre_outline_task;

typedef struct rkre_syncs {
    uint32_t count;
    bool then_written; /* by the CPU, after the last of them */
    uint64_t start, end, bytes;
} rkre_syncs;

typedef struct rkre_outline_buffer {
    rkre_buffer buffer;
    const char *purpose; /* of its first use: "weights"; NULL while no job has used it */
    uint32_t freed;      /* how many submits came before its free, or RKRE_NONE */

    /* While the outline is being made. */
    uint32_t last_use;
    uint64_t version;
    bool holds_code;
    uint64_t code_start; /* of the lowest regcmd in it */
    rkre_syncs to_device;
} rkre_outline_buffer;

/* Known runs of a buffer's bytes, rising. */
typedef struct rkre_known_bytes {
    size_t first, count;
    bool partial; /* some bytes that were wanted are unknown */
} rkre_known_bytes;

enum {
    RKRE_USE_READ = 1 << 0,
    RKRE_USE_WRITE = 1 << 1,
    RKRE_USE_CODE = 1 << 2,
    RKRE_USE_RECORDS = 1 << 3,
};

typedef struct rkre_use {
    uint32_t buffer, how;
    uint32_t before, after;     /* snapshots, or RKRE_NONE */
    rkre_syncs to_device;       /* since the last job that used the buffer */
    rkre_syncs from_device;     /* until the next */
    size_t first_write, writes; /* the spans that the job writes */
} rkre_use;

typedef struct rkre_outline_submit {
    rkre_submit arguments; /* without tasks */
    bool returned;
    int32_t error;
    uint32_t task_counter;
    size_t first_task, task_count;
    size_t first_use, use_count; /* by rising buffer */
    uint32_t code, records;      /* the buffers of its first regcmd and its task records */
} rkre_outline_submit;

typedef struct rkre_outline {
    const rkre_dict *dict;
    uint32_t unknown; /* RKRE_UNKNOWN_* */
    rkre_driver driver;
    bool recorded; /* from a running program, so its buffers' flags are real */
    bool too_scattered;
    rkre_traffic traffic;
    rkre_traffic chosen;   /* of the tasks in `layers`, if that is not NULL */
    size_t chosen_submits; /* that have such a task */
    rkre_pool pool;
    rkre_outline_task *tasks;
    rkre_outline_submit *submits;
    rkre_outline_buffer *buffers;
    rkre_use *uses;
    rkre_known_bytes *snapshots;
    rkre_extent *runs; /* their bytes belong to the reader */
    size_t task_count, submit_count, buffer_count, use_count, snapshot_count, run_count;
    size_t task_room, submit_room, buffer_room, use_room, snapshot_room, run_room;
} rkre_outline;

/* Reads from the start. Clear the outline after a failure too. */
int rkre_outline_read(rkre_outline *outline, rkre_reader *reader, const rkre_dict *dict,
                      bool contents, const bool *layers, rkre_error *err);
void rkre_outline_free(rkre_outline *outline);

/* A task's registers and pointers, out of the pool. */
typedef struct rkre_state {
    const uint32_t *offsets, *values;
    const rkre_outline_address *pointers;
    size_t count, pointer_count;
} rkre_state;

rkre_state rkre_outline_state(const rkre_outline *outline, const rkre_outline_task *task);
/* NULL when the task has none at that offset. */
const uint32_t *rkre_state_value(const rkre_state *state, uint32_t offset);
const rkre_outline_address *rkre_state_pointer(const rkre_state *state, uint32_t offset);

/* Append "11", "fp16" or "0x1f"; and "a+0x40". */
void rkre_value_text(const rkre_field *field, uint32_t value, rkre_text *text);
void rkre_pointer_text(const rkre_outline *outline, const rkre_outline_address *pointer,
                       rkre_text *text);

#endif
