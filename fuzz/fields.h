/* Perturbs the fields of one task of a good capture, and classifies what each change does. */
#ifndef RKRE_FUZZ_FIELDS_H
#define RKRE_FUZZ_FIELDS_H

#include "core/reader.h"
#include "core/text.h"
#include "device/device.h"

enum {
    RKRE_JOURNAL_VERSION = 1,
    RKRE_MAX_TRIALS = 1 << 20,
};

typedef enum rkre_effect {
    RKRE_EFFECT_PENDING,
    RKRE_EFFECT_NONE,
    RKRE_EFFECT_VALUES,
    RKRE_EFFECT_ROWS,
    RKRE_EFFECT_COLUMNS,
    RKRE_EFFECT_NOTHING_WRITTEN,
    RKRE_EFFECT_OUTSIDE,
    RKRE_EFFECT_HANG,
    RKRE_EFFECT_CRASH, /* the machine or the fuzzer died while it was in flight */
    /* These say nothing of the field. */
    RKRE_EFFECT_UNSUPPORTED, /* by the model */
    RKRE_EFFECT_REFUSED,     /* by the driver */
    RKRE_EFFECT_SKIPPED,     /* it would reach memory that is not ours */
    RKRE_EFFECT_DENIED,
    RKRE_EFFECT_COUNT,
} rkre_effect;

/* "rows moved" and so on. */
const char *rkre_effect_name(rkre_effect effect);

typedef struct rkre_observed {
    rkre_effect effect;
    char detail[200]; /* how, or why; may be "" */
} rkre_observed;

/* What is perturbed: a field, or one bit that has no name. */
typedef struct rkre_target {
    uint16_t offset;
    uint32_t mask, original;  /* in place */
    const rkre_register *reg; /* NULL when unknown or hidden */
    const rkre_field *field;
} rkre_target;

typedef struct rkre_trial {
    uint32_t count;     /* of changes: 1 or 2 */
    uint32_t target[2]; /* places among the targets */
    uint32_t value[2];  /* in place */
} rkre_trial;

typedef struct rkre_trial_result {
    uint32_t index;
    rkre_observed seen;
    rkre_observed model; /* beside a board; otherwise pending */
    bool disagrees;
    bool spoiled;   /* the known-good job failed after it */
    char lint[200]; /* with the lint option: the rules that give errors, separated by spaces */
} rkre_trial_result;

typedef struct rkre_fuzzer rkre_fuzzer;

typedef struct rkre_fuzz_options {
    rkre_device_options device;
    int64_t submit, task;     /* -1 for the first */
    const char *const *names; /* fields and registers to perturb; none for all */
    size_t name_count;
    bool blind;   /* use no names: flip each bit */
    bool unknown; /* only the bits that no field covers */
    bool pairs;
    uint32_t random; /* this many random values instead of the boundary ones */
    uint64_t seed;
    unsigned shard, shards; /* from 1; 0 shards for all */
    uint32_t timeout_ms;
    uint64_t budget_ns; /* 0 for none */
    bool lint;
    const char *journal, *deny_list; /* may be NULL */
    /* Told of each result, those in the journal first. 0 to go on, 1 to stop, -1 to fail. */
    int (*report)(void *context, const rkre_fuzzer *fuzzer, const rkre_trial_result *result,
                  rkre_error *err);
    /* Called with the device closed when the known-good job keeps failing. May be NULL. */
    int (*recover)(void *context, rkre_error *err);
    void *context;
} rkre_fuzz_options;

typedef struct rkre_fuzz_status {
    const char *device;
    rkre_oracle oracle;
    const char *subject; /* "task 0 of submit 0: int8 GEMM 4x32x32, row-major" */
    bool random_inputs;  /* the capture's own were missing, or too uniform */
    size_t planned, finished, resumed, disagreements; /* of this shard */
} rkre_fuzz_status;

/* Runs the capture once and plans the trials. `reader`, `dict` and the strings of `options` must
 * outlive the fuzzer. */
rkre_fuzzer *rkre_fuzzer_create(rkre_reader *reader, const rkre_dict *dict,
                                const rkre_fuzz_options *options, rkre_error *err);
void rkre_fuzzer_free(rkre_fuzzer *fuzzer);
int rkre_fuzzer_run(rkre_fuzzer *fuzzer, rkre_error *err);
const rkre_fuzz_status *rkre_fuzzer_status(const rkre_fuzzer *fuzzer);

/* Appends a result as a line of JSON. The journal holds the same. */
void rkre_fuzzer_result_json(const rkre_fuzzer *fuzzer, const rkre_trial_result *result,
                             rkre_text *text);
/* Appends "CNA_PAD_CON0.PAD_TOP = 0x1" or "0x1068[0] = 0x1". */
void rkre_fuzzer_trial_text(const rkre_fuzzer *fuzzer, uint32_t index, rkre_text *text);

/* What the trials of one change each have shown of a field, or of adjacent bits that act alike. */
typedef struct rkre_conclusion {
    rkre_target target;
    uint32_t counts[RKRE_EFFECT_COUNT];
    struct {
        uint32_t trial;
        char *detail; /* NULL when it has none */
    } examples[RKRE_EFFECT_COUNT];
} rkre_conclusion;

/* Gives the next conclusion from `*at`, which starts at 0. False after the last. */
bool rkre_fuzzer_conclusion(const rkre_fuzzer *fuzzer, size_t *at, rkre_conclusion *conclusion);
void rkre_target_text(const rkre_target *target, rkre_text *text);
/* Appends "rows moved 3 (at 0x1: down by 1); hang 1". */
void rkre_conclusion_text(const rkre_fuzzer *fuzzer, const rkre_conclusion *conclusion,
                          rkre_text *text);

/* Adds the conclusions as evidence to the dictionary in `folder`, which starts as a copy of the one
 * in use. Their source is the device, and their oracle the device's. Returns how many were new. */
long rkre_fuzzer_merge(const rkre_fuzzer *fuzzer, const char *folder, rkre_error *err);

#endif
