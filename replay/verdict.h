/* Replays a capture and judges each submit against what was recorded. */
#ifndef RKRE_REPLAY_VERDICT_H
#define RKRE_REPLAY_VERDICT_H

#include "core/graph.h"
#include "replay/mismatch.h"

typedef enum rkre_verdict_kind {
    RKRE_VERDICT_SAME,
    RKRE_VERDICT_RAN, /* the capture has no outputs to compare */
    RKRE_VERDICT_DIFFERENT,
    RKRE_VERDICT_UNWRITTEN, /* nothing differs, but a task wrote none of its output */
    RKRE_VERDICT_HUNG,
    RKRE_VERDICT_REFUSED,
    RKRE_VERDICT_UNSUPPORTED,
    RKRE_VERDICT_WRONG, /* nothing to compare, but the virtual NPU knows the data to be wrong */
} rkre_verdict_kind;

typedef struct rkre_verdict {
    rkre_verdict_kind kind;
    uint32_t submit;
    size_t tasks;
    uint64_t compared, differing; /* bytes */
    int64_t task;                 /* that hung or wrote nothing; -1 when not known */
    bool hung_in_capture, inputs_missing;
    char *reason;            /* the device's, or NULL */
    const rkre_layer *layer; /* where it stopped or wrote nothing, or NULL */
} rkre_verdict;

typedef struct rkre_verdicts {
    rkre_verdict *items; /* in the order in which the jobs ended */
    size_t count, capacity;
    rkre_mismatch mismatch; /* of the first that is different */
    uint64_t overflowed;    /* values of a model's inputs that became infinite as fp16 */
    rkre_graph *graph;      /* of a model, kept for the layers' sake */
} rkre_verdicts;

/* "same", "different" and so on. */
const char *rkre_verdict_name(rkre_verdict_kind kind);
/* Gives the verdict on a job that did not finish, or gave wrong data. `layer` is where it stopped,
 * or NULL. */
int rkre_verdict_set_failure(rkre_verdict *verdict, const rkre_job_result *result,
                             const rkre_layer *layer, rkre_error *err);

/* Uses `options` but for their prefill and observer. It stops at a job that does not finish. Where
 * results cannot tell what was never written, it runs the capture again with the outputs filled.
 * `verdicts` starts zeroed, and is to be freed on failure too. */
int rkre_replay_judge(rkre_device *device, rkre_reader *reader, const rkre_replay_options *options,
                      rkre_verdicts *verdicts, rkre_error *err);
void rkre_verdicts_free(rkre_verdicts *verdicts);

/* Whether every submit was the same, or ran with nothing to compare. */
bool rkre_verdicts_pass(const rkre_verdicts *verdicts);
void rkre_verdicts_text(const rkre_verdicts *verdicts, const rkre_header *header,
                        const rkre_device_info *device, rkre_text *text);
/* A line for each. */
void rkre_verdicts_json(const rkre_verdicts *verdicts, const rkre_device_info *device,
                        rkre_text *text);

#endif
