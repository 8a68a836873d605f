/* The software NPU. It works from registers and memory alone. */
#ifndef RKRE_NPU_MODEL_H
#define RKRE_NPU_MODEL_H

#include "dict/dict.h"
#include "dict/regfile.h"
#include "npu/assumptions.h"

/* The memory of one IOMMU domain. */
typedef struct rkre_bus {
    /* The host pointer for `address`, and how many bytes follow it in the same buffer; NULL when
     * nothing is mapped there. The next buffer may continue at the very next address. */
    uint8_t *(*map)(void *context, uint64_t address, bool write, uint64_t *available);
    void *context;
} rkre_bus;

/* What the driver writes to start one core. */
typedef struct rkre_kick {
    uint32_t core;
    uint32_t address; /* of the first task */
    uint32_t amount;  /* as in PC 0x14 */
    uint32_t task_count;
    uint32_t base; /* added to data addresses */
    bool pingpong;
    uint32_t submit, first_task; /* only for messages */
} rkre_kick;

typedef enum rkre_kick_end {
    RKRE_KICK_DONE,
    RKRE_KICK_HANG,        /* a board would raise no interrupt */
    RKRE_KICK_UNSUPPORTED, /* the model does not know this mode, or the work is past its limit */
} rkre_kick_end;

typedef struct rkre_kick_result {
    rkre_kick_end end;
    uint32_t task_counter; /* tasks that finished */
    uint32_t raw_status;   /* interrupt bits of the last task, for the driver to mask and judge */
    /* The cause, with the field's name. When done, it is empty unless a board gives wrong data. */
    char reason[256];
    const char *field;    /* that the reason names, or NULL */
    uint32_t reason_task; /* counted from the first of the kick */
} rkre_kick_result;

#define RKRE_MODEL_DEFAULT_WORK (UINT64_C(1) << 40)

typedef struct rkre_model_options {
    unsigned threads;      /* 0 for one per processor */
    uint64_t max_work;     /* multiply-adds per kick; 0 for the default */
    const char *vectors;   /* "avx512", "avx2", "neon" or "plain"; NULL for the fastest here */
    rkre_assumed *assumed; /* the caller's, which the model adds to; may be NULL */
    /* For a bus that gives a buffer in parts: the bytes from `address` to its end. May be NULL. */
    uint64_t (*room)(void *bus_context, uint64_t address);
} rkre_model_options;

typedef struct rkre_model rkre_model;

/* `dict` must outlive the model. One caller at a time. */
rkre_model *rkre_model_create(const rkre_dict *dict, const rkre_model_options *options,
                              rkre_error *err);
void rkre_model_free(rkre_model *model);
/* What a reset of all cores does. Otherwise registers, LUTs and CBUF outlast a kick. */
void rkre_model_reset(rkre_model *model);
void rkre_model_reset_core(rkre_model *model, uint32_t core);
void rkre_model_kick(rkre_model *model, const rkre_bus *bus, const rkre_kick *kick,
                     rkre_kick_result *result);
/* Starts up to RKRE_MAX_CORES cores at once. They advance together: every core runs its first task
 * before any runs its second, and so on. When one fails, the others stop where they are. Returns
 * the index of that one, or else of the last. */
size_t rkre_model_kick_together(rkre_model *model, const rkre_bus *bus, const rkre_kick *kicks,
                                size_t count, rkre_kick_result *results);

/* How a task with these registers would end, as far as they alone tell. It uses the first core. */
void rkre_model_check(rkre_model *model, const rkre_regfile *regs, uint32_t enable,
                      rkre_kick_result *result);

#endif
