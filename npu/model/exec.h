/* What every block shares while a kick runs: the core's state, the verdict, memory and scratch. */
#ifndef RKRE_NPU_MODEL_EXEC_H
#define RKRE_NPU_MODEL_EXEC_H

#include <string.h>

#include "core/dtype.h"
#include "core/util.h"
#include "dict/fields.h"
#include "npu/model.h"
#include "npu/model/lines.h"

enum {
    RKRE_ATOM = 16, /* bytes, at most */
    RKRE_LINE = 96, /* the most pixels that pass from block to block at once */
    RKRE_LUT_ENTRIES = 513,
    RKRE_OUTPUT_TO_PPU = 1, /* OUTPUT_MODE */
    RKRE_OUTPUT_TO_MEMORY = 2,
    /* One value through the DPU or the PPU takes as long as about this many multiply-adds. */
    RKRE_WORK_PER_VALUE = 256,
};

/* What one task runs with, as quantities: a size kept minus one is the size itself here. An entry
 * is 0 when its block is not enabled. */
typedef union rkre_settings {
    struct {
#define FIELD(block, entry, name) int64_t entry;
#include "dict/fields.inc"
#undef FIELD
    };
    int64_t all[RKRE_SETTING_COUNT];
} rkre_settings;

/* The setting of an optional entry that the chip lacks. */
#define RKRE_ABSENT INT64_C(-1)

/* The bits of a register that belong to fields which the model does not know. */
typedef struct rkre_unknown_bits {
    const rkre_register *reg;
    uint32_t mask;
} rkre_unknown_bits;

/* Made from assumptions.json, in its order. */
typedef enum rkre_assumption_id {
#include "assumptions.inc"
    ASSUMPTION_COUNT,
} rkre_assumption_id;

typedef struct rkre_lut_memory {
    int16_t entry[2][RKRE_LUT_ENTRIES];
    uint32_t table, index; /* where the next write goes */
    bool writable;
} rkre_lut_memory;

/* What one core keeps from task to task. */
typedef struct rkre_core_state {
    rkre_regfile regs;
    rkre_lut_memory lut;
    uint8_t *cbuf;
    size_t feature_top, weight_bottom, weight_top; /* the parts of `cbuf` that are not zero */
    bool used;
} rkre_core_state;

typedef enum rkre_scratch_id {
    RKRE_SCRATCH_WEIGHTS,
    RKRE_SCRATCH_FEATURES,
    RKRE_SCRATCH_PANELS,
    RKRE_SCRATCH_SPANS,
    RKRE_SCRATCH_LINK,
    RKRE_SCRATCH_SLOTS,
    RKRE_SCRATCH_WINDOWS,
    RKRE_SCRATCH_SUMS,
    RKRE_SCRATCH_SHARED_CBUF, /* of a chip whose cores have none of their own */
    RKRE_SCRATCH_COUNT,
} rkre_scratch_id;

struct rkre_model {
    const rkre_dict *dict;
    const rkre_soc *soc;
    const struct rkre_chip *chip; /* NULL when its family is not modelled */
    rkre_model_options options;
    const rkre_fields *fields;
    rkre_unknown_bits *unknown;
    size_t unknown_count;
    const rkre_mac *mac;
    const rkre_line_ops *lines;
    rkre_core_state cores[RKRE_MAX_CORES];
    void *scratch[RKRE_SCRATCH_COUNT];
    size_t scratch_size[RKRE_SCRATCH_COUNT];
};

/* Where the PC finds its next task. */
typedef struct rkre_link {
    uint32_t address, amount;
    bool linked;
} rkre_link;

typedef struct rkre_exec {
    rkre_model *model;
    rkre_core_state *core;
    const rkre_bus *bus;
    const rkre_kick *kick;
    rkre_kick_result *result;
    uint64_t work_left;
    bool only_checks; /* the task stops, with no verdict, where its work would start */
    rkre_link link;
    uint32_t enable;                       /* of the running task */
    rkre_settings set;                     /* likewise */
    size_t first_spoiled;                  /* its output is garbage from this channel on */
    bool halves_groups;                    /* its writer takes each half of a group for a pixel */
    uint32_t assumed_in[ASSUMPTION_COUNT]; /* the last task, from 1, that needed each */
} rkre_exec;

/* Verdicts. The first one stands. `setting` points into job->set and names the field at fault; it
 * may be NULL. */
void rkre_exec_end(rkre_exec *job, rkre_kick_end end, const int64_t *setting, const char *format,
                   ...) RKRE_PRINTF(4, 5);
#define rkre_hang(job, ...) (rkre_exec_end(job, RKRE_KICK_HANG, __VA_ARGS__), rkre_failed())
#define rkre_refuse(job, ...)                                                                      \
    (rkre_exec_end(job, RKRE_KICK_UNSUPPORTED, __VA_ARGS__), rkre_failed())
/* The job goes on, and the caller spoils the data as a board would. */
#define rkre_warn(job, ...) rkre_exec_end(job, RKRE_KICK_DONE, __VA_ARGS__)
/* The output is wrong from that channel on. */
#define rkre_spoil_from(job, channel, ...)                                                         \
    (rkre_warn(job, __VA_ARGS__), rkre_mark_spoiled(job, channel))

static inline void rkre_mark_spoiled(rkre_exec *job, size_t channel)
{
    job->first_spoiled = RKRE_MIN(job->first_spoiled, channel);
}

/* The job goes on under that assumption, and this is 0; where it is forbidden, this refuses. */
int rkre_assume(rkre_exec *job, rkre_assumption_id id, const int64_t *setting, const char *format,
                ...) RKRE_PRINTF(4, 5);
/* Unless the field holds `expected`, assumes that it does no harm. It then does hold that. */
int rkre_assume_equal(rkre_exec *job, rkre_assumption_id id, const int64_t *setting,
                      int64_t expected);

static inline int rkre_exec_status(const rkre_exec *job)
{
    return job->result->end == RKRE_KICK_DONE ? 0 : -1;
}

static inline bool rkre_exec_enables(const rkre_exec *job, rkre_block block)
{
    return job->enable & rkre_block_enable(block);
}

/* The channels of a surface. */
static inline size_t rkre_lanes(const rkre_exec *job, rkre_dtype type)
{
    return RKRE_MAX(job->model->soc->atom_bytes * 8 / rkre_dtype_bits(type), 4);
}

/* The bytes of one pixel of a surface. */
static inline size_t rkre_atom_size(const rkre_exec *job, rkre_dtype type)
{
    return rkre_lanes(job, type) * rkre_dtype_bits(type) / 8;
}

int rkre_settings_prepare(rkre_model *model, rkre_error *err);
/* Fills in job->set. It refuses a task that needs an absent entry or sets an unknown field. */
int rkre_settings_read(rkre_exec *job);
/* Changes job->set where the task leaves something open, under an assumption each. */
int rkre_settings_settle(rkre_exec *job);
/* Whether this SoC has the field. */
bool rkre_exec_has(const rkre_exec *job, const int64_t *setting);
/* Whether a regcmd has written the field, in the group that runs, since the last reset. */
bool rkre_exec_written(const rkre_exec *job, const int64_t *setting);
/* Refuses the task unless the field holds `expected`, as far as its bits can. What a board does
 * when blocks disagree has not been measured. */
int rkre_exec_expect(rkre_exec *job, const int64_t *setting, int64_t expected);
/* Counts `items` times `cost` multiply-adds against the limit. */
int rkre_exec_charge(rkre_exec *job, uint64_t items, uint64_t cost);
/* Memory that outlasts the task, aligned for vectors, with any contents. NULL ends the job. */
void *rkre_exec_scratch(rkre_exec *job, rkre_scratch_id id, size_t size);
/* Overwrites bytes with a repeatable pattern that is finite in every floating-point type. */
void rkre_spoil(uint8_t *bytes, size_t size, uint64_t seed);

/* One DMA engine. It remembers the last buffer that it met. */
typedef struct rkre_dma {
    rkre_exec *job;
    const int64_t *setting; /* the address field, for messages */
    uint32_t base;
    uint32_t start;
    uint64_t size;
    uint8_t *bytes;
} rkre_dma;

/* A port whose offsets count from the address in `setting`, less its bits below `alignment`. */
rkre_dma rkre_dma_open(rkre_exec *job, const int64_t *setting, uint32_t alignment);
/* Copies across buffers. An unmapped byte hangs the job, and reads then give zeros. */
void rkre_dma_copy(rkre_dma *port, int64_t offset, void *bytes, size_t size, bool write);
/* Moves `count` atoms of `size` bytes, which lie `step` bytes apart in memory and `pitch` here. */
void rkre_dma_atoms(rkre_dma *port, int64_t offset, int64_t step, uint8_t *atoms, size_t pitch,
                    size_t size, size_t count, bool write);
/* The bytes in place if one buffer holds them all, and otherwise a copy in scratch; or NULL. */
const uint8_t *rkre_dma_view(rkre_dma *port, size_t size, rkre_scratch_id id);

static inline uint8_t *rkre_dma_cached(const rkre_dma *port, int64_t offset, size_t size)
{
    uint64_t into = (uint32_t)(port->base + (uint64_t)offset - port->start);
    return into + size <= port->size ? port->bytes + into : NULL;
}

static inline void rkre_dma_read(rkre_dma *port, int64_t offset, void *bytes, size_t size)
{
    const uint8_t *place = rkre_dma_cached(port, offset, size);
    if (place)
        memcpy(bytes, place, size);
    else
        rkre_dma_copy(port, offset, bytes, size, false);
}

static inline void rkre_dma_write(rkre_dma *port, int64_t offset, void *bytes, size_t size)
{
    uint8_t *place = rkre_dma_cached(port, offset, size);
    if (place)
        memcpy(place, bytes, size);
    else
        rkre_dma_copy(port, offset, bytes, size, true);
}

/* The blocks that start a task. Each is 0, or -1 once the job has ended. */
int rkre_pc_start(rkre_exec *job);
int rkre_pc_step(rkre_exec *job); /* one task */
int rkre_pc_start_blocks(rkre_exec *job);
int rkre_core_run(rkre_exec *job);
int rkre_dpu_run_alone(rkre_exec *job);
int rkre_ppu_run(rkre_exec *job);
/* The PPU behind one of the first two. */
int rkre_link_run(rkre_exec *job, int (*run_dpu)(rkre_exec *job));

#endif
