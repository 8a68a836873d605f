/* A request as a program and a capture, and its check.
 *
 *     rkre_synth synth = {0};
 *     if (rkre_synth_make(&synth, dict, &request, err) == 0)
 *         fwrite(synth.words, 8, synth.word_count, file);
 *     rkre_synth_free(&synth);
 */
#ifndef RKRE_SYNTH_SYNTH_H
#define RKRE_SYNTH_SYNTH_H

#include "core/capture.h"
#include "device/device.h"
#include "lint/lint.h"
#include "synth/gemm/traffic.h"

/* A zeroed one is empty. */
typedef struct rkre_synth {
    const rkre_dict *dict;
    rkre_plan plan;
    rkre_emitter *emitter;
    rkre_addresses addresses; /* below 4 GiB, in the vendor's order */
    uint32_t task_records;    /* the address of their buffer */
    uint64_t *words;          /* the regcmd buffer */
    size_t word_count;
    rkre_gemm_traffic traffic; /* if the request asks for the least */
} rkre_synth;

/* Plans and emits. Clear `synth` afterwards, on failure too. `dict` must outlive it. */
int rkre_synth_make(rkre_synth *synth, const rkre_dict *dict, const rkre_request *request,
                    rkre_error *err);
void rkre_synth_free(rkre_synth *synth);

/* Fills an empty capture with the buffers, their contents, the syncs and the submit. */
int rkre_synth_capture(const rkre_synth *synth, const rkre_operands *operands,
                       rkre_capture *capture, rkre_error *err);
/* Adds the CPU's result to that capture as its outputs, for a replay to compare with. It adds
 * nothing for operands whose sums round, nor for programs whose padding only a run can tell. */
int rkre_synth_expect(const rkre_synth *synth, const rkre_operands *operands, rkre_capture *capture,
                      rkre_error *err);
/* All of the above for seeded operands: a capture that replays bit for bit on a sound NPU. Clear
 * `capture` afterwards, on failure too. */
int rkre_synth_sample(const rkre_dict *dict, const rkre_request *request, uint64_t seed,
                      rkre_capture *capture, rkre_error *err);

typedef struct rkre_check {
    long lint_errors; /* with any, the program was not run */
    rkre_job_result job;
    bool wrote_outside; /* its buffers */
    rkre_comparison comparison;
    void *c; /* the result, dense and of `request.out`, or NULL; the caller frees it */
    bool passed;
} rkre_check;

/* Lints the capture, runs it on `device`, compares C with the CPU's result, and adds what the
 * device wrote to the capture as its outputs. A wrong C is a result; -1 is a failure to tell.
 */
int rkre_synth_check(const rkre_synth *synth, const rkre_operands *operands, rkre_capture *capture,
                     rkre_device *device, rkre_finding_sink *sink, void *context, rkre_check *check,
                     rkre_error *err);

/* For the two above: ends the capture's job with what it wrote: `c`, all slices, and any
 * scratch buffer. NULL is zeros. */
int rkre_synth_add_outputs(const rkre_synth *synth, const void *c, const void *scratch,
                           rkre_capture *capture, rkre_error *err);

#endif
