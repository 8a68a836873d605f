/* What the families of rules share. */
#ifndef RKRE_LINT_CHECK_H
#define RKRE_LINT_CHECK_H

#include "core/map.h"
#include "core/util.h"
#include "decode/cursor.h"
#include "lint/lint.h"

/* Made from lint/rules.json, in its order. */
typedef enum rule_id {
#include "rules.inc"
    RULE_COUNT,
} rule_id;

/* A register that a job should set before it starts the register's block. */
typedef struct lint_needed {
    const rkre_register *reg;
    bool geometry; /* a size, a stride or an address: nothing sensible runs without it */
} lint_needed;

/* What the last convolution on a core left in CBUF. */
typedef struct lint_resident {
    bool valid;
    uint32_t submit, data_banks, weight_banks;
    rkre_operand features, weights;
} lint_resident;

struct rkre_linter {
    const rkre_rule *rules; /* by rule_id */
    const rkre_dict *dict;
    const rkre_soc *soc;
    const rkre_fields *f;
    rkre_driver driver;
    uint32_t unknown;
    rkre_finding_sink *sink;
    void *context;
    rkre_cursor *cursor;
    long errors;
    bool compiled; /* the tasks are those of a .rknn model */
    bool out_of_memory, soc_is_wrong;
    size_t tasks_sampled;

    /* The task being checked. `step` is NULL while the submit as a whole is. */
    const rkre_memory *memory;
    const rkre_submit *submit;
    uint32_t submit_id; /* of the latest submit */
    const rkre_step *step;
    rkre_operation op;
    bool *lacks_field; /* that of `op` */

    lint_needed *needed;
    size_t needed_count, needed_capacity;
    lint_resident resident[RKRE_MAX_CORES];
    /* Where cores share a CBUF: a bit for each bank that a core's features take in this submit. */
    uint64_t feature_banks[RKRE_MAX_CORES];
    rkre_operand last_output; /* of the task before, on this core and in this job */
    rkre_spans programs;      /* where this submit's regcmds lie, merged */
    struct lint_caches *caches;
    /* For each register, the task that last wrote it and the value. */
    struct lint_write {
        uint64_t task;
        uint32_t value;
    } writes[RKRE_BLOCK_COUNT][RKRE_REGFILE_SPAN / 4];
    uint64_t task_serial;
    uint32_t written[RKRE_BLOCK_COUNT]; /* registers that this task writes */
};

/* Reports a finding, if the rule applies to this SoC and driver. `field` may be NULL. */
void rkre_lint_report(rkre_linter *l, rule_id rule, const rkre_field *field, const char *format,
                      ...) RKRE_PRINTF(4, 5);
/* The same as a warning, for a case that the evidence does not settle. */
void rkre_lint_doubt(rkre_linter *l, rule_id rule, const rkre_field *field, const char *format, ...)
    RKRE_PRINTF(4, 5);

static inline bool lint_knows(const rkre_linter *l, uint32_t parts)
{
    return !(l->unknown & parts);
}

/* A rule that reads an absent field ends the run with an error, so one that can do without a field
 * tests for it first. */
static inline bool lint_has(const rkre_linter *l, const rkre_field *field)
{
    *l->lacks_field |= !field;
    return field != NULL;
}

static inline uint32_t lint_bits(const rkre_linter *l, const rkre_field *field)
{
    return lint_has(l, field) ? rkre_regfile_bits(l->step->regs, field) : 0;
}

/* long long, to print with %lld. */
static inline long long lint_value(const rkre_linter *l, const rkre_field *field)
{
    return lint_has(l, field) ? rkre_regfile_quantity(l->step->regs, field) : 0;
}

static inline rkre_dtype lint_type(const rkre_linter *l, const rkre_field *field)
{
    return (rkre_dtype)(lint_bits(l, field) & 7);
}

static inline bool lint_runs(const rkre_linter *l, rkre_block block)
{
    return l->step->enable & rkre_block_enable(block);
}

/* Whether the value in effect was written by this job. */
static inline bool lint_is_set(const rkre_linter *l, const rkre_field *field)
{
    const rkre_regfile *regs = l->step->regs;
    return field && rkre_regfile_stamp(regs, field->offset) >= regs->job_start;
}

/* Whether the task's own words write that register. Valid after rkre_lint_words. */
static inline bool lint_writes(const rkre_linter *l, uint16_t offset)
{
    return rkre_regfile_holds(offset) &&
           l->writes[offset >> 12][(offset & 0xfff) / 4].task == l->task_serial;
}

/* The families. Those that give false found that the rest cannot be judged. */
bool rkre_lint_submit(rkre_linter *l, const rkre_event *event);
void rkre_lint_words(rkre_linter *l);
bool rkre_lint_enable(rkre_linter *l);
/* The position of the start word, or -1. */
long rkre_lint_start_word(const rkre_task *task);
void rkre_lint_chain(rkre_linter *l);
bool rkre_lint_list_needed(rkre_linter *l);
bool rkre_lint_inherited(rkre_linter *l);
void rkre_lint_reuse(rkre_linter *l);
bool rkre_lint_sizes(rkre_linter *l);
void rkre_lint_convolution(rkre_linter *l);
void rkre_lint_dpu(rkre_linter *l);
void rkre_lint_streams(rkre_linter *l);
void rkre_lint_banks(rkre_linter *l);
void rkre_lint_pooling(rkre_linter *l);
void rkre_lint_find_programs(rkre_linter *l);
void rkre_lint_memory(rkre_linter *l);

/* Whether the capture shows that all which a wrapped size leaves out is zeros, as is the padding
 * that takes its place. */
bool rkre_lint_loses_only_zeros(const rkre_linter *l, const rkre_field *wrapped, uint64_t meant);
/* Whether it shows only zeros in each window that takes a row past those that the CBUF holds. */
bool rkre_lint_spoils_only_zeros(const rkre_linter *l, uint32_t rows_held);

typedef enum lint_padding {
    PADDING_UNKNOWN,
    PADDING_ABSENT,
    PADDING_PRESENT,
} lint_padding;

/* Whether `kept` elements from `first` on hold something, and are followed by `gap` zeros. */
lint_padding rkre_lint_padding(const rkre_linter *l, const rkre_operand *operand, int64_t first,
                               int64_t kept, int64_t gap);

struct lint_caches *rkre_lint_caches_create(void);
void rkre_lint_caches_free(struct lint_caches *caches);
void rkre_lint_caches_event(rkre_linter *l, const rkre_event *event);
void rkre_lint_caches_end(rkre_linter *l);
/* The task reads or writes these bytes of `buffer`. Weights and the like are `constant`. */
void rkre_lint_caches_access(rkre_linter *l, const rkre_buffer *buffer, rkre_span span,
                             const char *what, bool written, bool constant);

#endif
