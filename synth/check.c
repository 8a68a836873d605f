#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "replay/replay.h"
#include "synth/synth.h"

typedef struct trial {
    const rkre_synth *synth;
    rkre_check *check;
    uint8_t *c, *scratch; /* as the device wrote them */
} trial;

static uint8_t *copy_buffer(const rkre_synth *synth, rkre_operand_id operand,
                            rkre_replayer *replayer, const rkre_replayed *replayed)
{
    const rkre_buffer *buffer =
        rkre_memory_find(replayed->memory, 0, synth->addresses.operands[operand]);
    const uint8_t *bytes = buffer ? rkre_replayer_bytes(replayer, buffer) : NULL;
    uint8_t *copy = calloc(synth->plan.bytes[operand] + 1, 1);
    return copy && bytes ? memcpy(copy, bytes, synth->plan.bytes[operand]) : copy;
}

static int keep_output(void *context, rkre_replayer *replayer, const rkre_replayed *replayed,
                       rkre_error *err)
{
    trial *run = context;
    run->check->job = replayed->result;
    run->check->wrote_outside = replayed->wrote_guard;
    run->c = copy_buffer(run->synth, RKRE_OPERAND_C, replayer, replayed);
    run->scratch = copy_buffer(run->synth, RKRE_OPERAND_SCRATCH, replayer, replayed);
    return run->c && run->scratch ? 1 : rkre_fail_memory(err);
}

static int lint_and_run(trial *run, const rkre_capture *capture, rkre_device *device,
                        rkre_finding_sink *sink, void *context, rkre_error *err)
{
    rkre_replay_options options = {.guard_pages = 1, .observe = keep_output, .context = run};
    rkre_reader *reader = rkre_reader_over("the program", capture, err);
    if (!reader)
        return -1;
    long errors = run->check->lint_errors = rkre_lint(reader, run->synth->dict, sink, context, err);
    int result = errors < 0 ? -1 : 0;
    if (errors == 0) {
        rkre_replayer *replayer = rkre_replayer_create(device, err);
        result = replayer ? rkre_replayer_run(replayer, reader, &options, err) : -1;
        rkre_replayer_free(replayer);
    }
    rkre_reader_free(reader);
    return result;
}

static int judge(const trial *run, const rkre_operands *operands, bool on_silicon, rkre_error *err)
{
    const rkre_request *request = &run->synth->plan.request;
    rkre_check *check = run->check;
    if (!(check->c = calloc(rkre_operand_shape(request, RKRE_OPERAND_C).count,
                            rkre_dense_bytes(request->out))))
        return rkre_fail_memory(err);
    if (rkre_plan_read_back(&run->synth->plan, operands, run->c, check->c, err) < 0 ||
        rkre_reference_compare(operands, request, check->c, operands->rounds || on_silicon,
                               &check->comparison, err) < 0)
        return -1;
    check->passed = check->comparison.wrong == 0 && !check->wrote_outside;
    return 0;
}

int rkre_synth_check(const rkre_synth *synth, const rkre_operands *operands, rkre_capture *capture,
                     rkre_device *device, rkre_finding_sink *sink, void *context, rkre_check *check,
                     rkre_error *err)
{
    *check = (rkre_check){0};
    trial run = {.synth = synth, .check = check};
    int result = lint_and_run(&run, capture, device, sink, context, err);
    if (result == 0 && run.c && check->job.end == RKRE_JOB_DONE) {
        bool on_silicon = rkre_device_about(device)->oracle == RKRE_ORACLE_SILICON;
        snprintf(capture->header.device, sizeof capture->header.device, "%s",
                 on_silicon ? "silicon" : "virtual");
        result = judge(&run, operands, on_silicon, err);
        if (result == 0)
            result = rkre_synth_add_outputs(synth, run.c, run.scratch, capture, err);
    }
    free(run.c);
    free(run.scratch);
    return result;
}
