/* Runs a capture again on a device, at new addresses, and compares what it writes. */
#ifndef RKRE_REPLAY_REPLAY_H
#define RKRE_REPLAY_REPLAY_H

#include "core/reader.h"
#include "decode/cursor.h"
#include "device/device.h"
#include "lint/lint.h"

typedef struct rkre_replayer rkre_replayer;

/* Sets bits of a register in every word that writes it, before relocation. */
typedef struct rkre_patch {
    uint16_t offset;
    uint32_t mask, value; /* in place */
    int64_t submit, task; /* -1 for all */
    /* No task writes the register, so each that starts its block gets a word for it, with `reset`
     * in the other bits. */
    bool adds_word;
    uint32_t reset;
} rkre_patch;

/* The output of one task, at the capture's addresses. */
typedef struct rkre_written {
    uint32_t task, core;
    bool gemm;
    rkre_operand operand;
    const rkre_layer *layer; /* or NULL */
} rkre_written;

/* An output of a layer, as it is stored; see core/stored.h. Lasts for the call of a visitor. */
typedef struct rkre_layer_tensor {
    const rkre_layer *layer;
    size_t position; /* among the layer's outputs */
    const rkre_graph_tensor *tensor;
    const uint8_t *bytes;
    uint64_t size;
} rkre_layer_tensor;

typedef int rkre_tensor_visitor(void *context, const rkre_layer_tensor *found, rkre_error *err);

/* What one submit did. Lasts for the call of `observe`. */
typedef struct rkre_replayed {
    const rkre_submit *submit; /* as it ran: selected and patched, at the capture's addresses */
    const rkre_memory *memory; /* the capture's buffers */
    rkre_job_result result;
    /* The capture has this submit's outputs, and `memory` holds them. */
    bool has_outputs;
    /* Bytes in the guard pages changed. */
    bool wrote_guard;
    /* The buffers that it writes: first those that address fields name, then any neighbours that an
     * output runs into. */
    const rkre_buffer *const *outputs;
    size_t output_count, named_count;
    const rkre_written *written; /* in the order of the tasks */
    size_t written_count;
    /* All that the tasks can write, and that the captured job changed in `outputs`; disjoint. */
    const rkre_span *spans;
    size_t span_count;
    size_t tasks_run;
    bool partial;           /* some of its tasks were left out */
    bool inputs_missing;    /* the capture has its outputs, but not all that it reads */
    int32_t recorded_error; /* errno of the captured call */
} rkre_replayed;

typedef struct rkre_replay_options {
    /* Which tasks run; NULL for all. The chain is linked anew around those left out, and the
     * recorded outputs of a submit that is left out whole stand in for it. */
    bool (*select)(void *context, uint32_t submit, uint32_t task);
    const bool *layers; /* and of those, the tasks of these layers; NULL for all */
    const rkre_patch *patches;
    size_t patch_count;
    uint32_t timeout_ms;  /* 0 for the capture's */
    uint32_t guard_pages; /* of our own, on both sides of every buffer, checked after each job */
    /* Fill the outputs' extents with `fill` before each job, except where the job also reads, to
     * tell what was never written. */
    bool prefill;
    uint8_t fill;
    /* Contents that the capture lacks are seeded random bytes; otherwise zeros. */
    bool invent_inputs;
    /* Called once for each submit that ran. Returns 0 to go on, 1 to stop, -1 to fail. */
    int (*observe)(void *context, rkre_replayer *replayer, const rkre_replayed *replayed,
                   rkre_error *err);
    void *context;
    /* With this, only a network's first inference runs, and a layer at a time. */
    rkre_tensor_visitor *watch;
    void *watch_context;
} rkre_replay_options;

/* A replayer keeps its device buffers from one run to the next, so repeated runs are cheap. */
rkre_replayer *rkre_replayer_create(rkre_device *device, rkre_error *err);
void rkre_replayer_free(rkre_replayer *replayer);

/* Replays `reader` from its start. It does not lint. An address that a task uses and no buffer
 * holds is an error on silicon; on the model it goes to an unmapped place, and the job hangs. */
int rkre_replayer_run(rkre_replayer *replayer, rkre_reader *reader,
                      const rkre_replay_options *options, rkre_error *err);

/* Lints what such a run would send to `device`. Returns the number of errors found, or -1. */
long rkre_replay_lint(const rkre_device *device, rkre_reader *reader,
                      const rkre_replay_options *options, rkre_finding_sink *sink, void *context,
                      rkre_error *err);

/* During `observe`: the bytes of `buffer` on the device, or NULL when no job has used it. */
const uint8_t *rkre_replayer_bytes(rkre_replayer *replayer, const rkre_buffer *buffer);

#endif
