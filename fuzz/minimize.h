/* Shrinks a failing capture to the tasks, fields and words that make it fail. */
#ifndef RKRE_FUZZ_MINIMIZE_H
#define RKRE_FUZZ_MINIMIZE_H

#include "core/graph.h"
#include "core/reader.h"
#include "core/text.h"
#include "device/device.h"

typedef enum rkre_failure {
    RKRE_FAILURE_NONE,
    RKRE_FAILURE_HANG,
    RKRE_FAILURE_REFUSED,
    RKRE_FAILURE_UNSUPPORTED, /* by the model */
    RKRE_FAILURE_OUTSIDE,     /* it writes outside its buffers */
    RKRE_FAILURE_WRONG,       /* other outputs than those recorded, or than the good capture's */
    RKRE_FAILURE_LINT,
} rkre_failure;

/* "hang", "wrong output" and so on. */
const char *rkre_failure_name(rkre_failure failure);

typedef struct rkre_minimize_options {
    rkre_device_options device;
    const char *rule; /* the failure is a finding of this lint rule, and nothing is replayed */
    bool words;       /* drop words even when a field was found */
    uint32_t timeout_ms;
    uint32_t max_replays; /* once they are spent, the result is what has been reached */
} rkre_minimize_options;

/* A part of a word, whose bad value matters. */
typedef struct rkre_culprit {
    uint32_t submit, task; /* in the failing capture */
    uint16_t offset;
    const rkre_field *field; /* NULL for other parts */
    const char *part;        /* then "unnamed bits", "target", "word" or "trailer word" */
    uint64_t good, bad;      /* shifted down for a field */
    uint32_t reference;      /* the task that the good value is from */
    const rkre_layer *layer; /* or NULL */
} rkre_culprit;

typedef struct rkre_kept {
    uint32_t submit, task;
    const rkre_layer *layer; /* or NULL */
} rkre_kept;

/* Starts zeroed. */
typedef struct rkre_minimized {
    rkre_failure failure;
    uint32_t submit;
    char reason[256];
    char device[128];
    rkre_oracle oracle;                             /* none when nothing was replayed */
    size_t tasks_before, words_before, words_after; /* words are of the tasks that were kept */
    rkre_kept *kept;
    size_t kept_count;
    rkre_culprit *culprits;
    size_t culprit_count;
    bool fields_explain; /* false when a good capture's field values do not cure the failure */
    uint64_t replays;
    bool exhausted;
    /* Its extents point into the reader of the failing capture. */
    rkre_capture reproducer;
} rkre_minimized;

/* `good` may be NULL. When `bad` does not fail, the result's failure is RKRE_FAILURE_NONE. */
int rkre_minimize(rkre_reader *bad, rkre_reader *good, const rkre_dict *dict,
                  const rkre_minimize_options *options, rkre_minimized *result, rkre_error *err);
void rkre_minimized_free(rkre_minimized *result);

#endif
