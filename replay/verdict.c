#include "replay/verdict.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"

enum {
    FILL = 0xa5
};

typedef struct judge {
    rkre_device *device;
    const rkre_replay_options *options; /* the caller's */
    const rkre_header *header;
    rkre_verdicts *verdicts;
    bool found_mismatch;
    size_t to_fill; /* how many of the first submits are worth a second run */
    size_t filled;
} judge;

const char *rkre_verdict_name(rkre_verdict_kind kind)
{
    static const char *const NAMES[] = {
        [RKRE_VERDICT_SAME] = "same",
        [RKRE_VERDICT_RAN] = "ran",
        [RKRE_VERDICT_DIFFERENT] = "different",
        [RKRE_VERDICT_UNWRITTEN] = "unwritten",
        [RKRE_VERDICT_HUNG] = "hung",
        [RKRE_VERDICT_REFUSED] = "refused",
        [RKRE_VERDICT_UNSUPPORTED] = "unsupported",
        [RKRE_VERDICT_WRONG] = "wrong",
    };
    return NAMES[kind];
}

static bool select_as_caller(void *context, uint32_t submit, uint32_t task)
{
    const rkre_replay_options *options = ((const judge *)context)->options;
    return options->select(options->context, submit, task);
}

int rkre_verdict_set_failure(rkre_verdict *verdict, const rkre_job_result *result,
                             const rkre_layer *layer, rkre_error *err)
{
    verdict->kind = result->end == RKRE_JOB_DONE      ? RKRE_VERDICT_WRONG
                    : result->end == RKRE_JOB_HUNG    ? RKRE_VERDICT_HUNG
                    : result->end == RKRE_JOB_REFUSED ? RKRE_VERDICT_REFUSED
                                                      : RKRE_VERDICT_UNSUPPORTED;
    verdict->layer = layer;
    rkre_text text = {0};
    if (layer)
        rkre_layer_text(layer, &text);
    rkre_text_printf(&text, "%s%s", layer ? ": " : "", result->reason);
    verdict->reason = strdup(rkre_text_string(&text));
    rkre_text_free(&text);
    return verdict->reason ? 0 : rkre_fail_memory(err);
}

static int record_failure(const rkre_header *header, rkre_verdict *verdict,
                          const rkre_replayed *replayed, rkre_error *err)
{
    const rkre_job_result *result = &replayed->result;
    /* With several cores, the counter does not say whose it is; but they are in one layer. */
    const rkre_submit *submit = replayed->submit;
    const rkre_task *task =
        result->end != RKRE_JOB_REFUSED && result->task_counter < submit->task_count
            ? &submit->tasks[result->task_counter]
            : NULL;
    if (task && !(submit->core_mask & (submit->core_mask - 1)))
        verdict->task = task->index;
    const rkre_layer *layer = task ? rkre_graph_layer(header->graph, submit, task) : NULL;
    return rkre_verdict_set_failure(verdict, result, layer, err) < 0 ? -1 : 1;
}

static int record_wrong_data(rkre_verdict *verdict, const rkre_wrong_data *wrong, rkre_error *err)
{
    rkre_job_result result = {.end = RKRE_JOB_DONE};
    snprintf(result.reason, sizeof result.reason, "%s", wrong->reason);
    verdict->task = wrong->task;
    return rkre_verdict_set_failure(verdict, &result, NULL, err) < 0 ? -1 : 1;
}

static int observe_results(void *context, rkre_replayer *replayer, const rkre_replayed *replayed,
                           rkre_error *err)
{
    judge *j = context;
    rkre_verdicts *verdicts = j->verdicts;
    rkre_verdict *verdict = RKRE_PUSH(verdicts->items, verdicts->count, verdicts->capacity);
    if (!verdict)
        return rkre_fail_memory(err);
    *verdict =
        (rkre_verdict){RKRE_VERDICT_RAN, replayed->submit->id, replayed->tasks_run, .task = -1};
    verdict->hung_in_capture = replayed->recorded_error != 0;
    verdict->inputs_missing = replayed->inputs_missing;
    rkre_wrong_data wrong = rkre_device_take_wrong_data(j->device);
    if (replayed->result.end != RKRE_JOB_DONE)
        return record_failure(j->header, verdict, replayed, err);

    rkre_byte_tally comparison = {0};
    if (replayed->has_outputs)
        rkre_compare_outputs(replayer, replayed, &comparison);
    if (!comparison.compared && *wrong.reason)
        return record_wrong_data(verdict, &wrong, err);
    verdict->compared = comparison.compared;
    verdict->differing = comparison.differing;
    if (comparison.compared)
        verdict->kind = comparison.differing ? RKRE_VERDICT_DIFFERENT : RKRE_VERDICT_SAME;
    bool first_mismatch = comparison.differing && !j->found_mismatch;
    if (first_mismatch)
        rkre_find_mismatch(replayer, replayed, comparison.first, &verdicts->mismatch);
    j->found_mismatch |= first_mismatch;
    if (first_mismatch || !comparison.compared || comparison.only_zeros)
        j->to_fill = verdicts->count;
    return 0;
}

static void find_silent_task(rkre_verdict *verdict, rkre_replayer *replayer,
                             const rkre_replayed *replayed)
{
    for (size_t i = 0; i < replayed->written_count; i++) {
        const rkre_operand *operand = &replayed->written[i].operand;
        uint64_t unwritten = rkre_count_unwritten(replayer, replayed, i, FILL, NULL);
        if (unwritten &&
            unwritten == (uint64_t)operand->height * operand->width * operand->channels) {
            verdict->kind = RKRE_VERDICT_UNWRITTEN;
            verdict->task = replayed->written[i].task;
            verdict->layer = replayed->written[i].layer;
            return;
        }
    }
}

/* Checked in full, since a capture from a stranger may give two submits one id. */
static bool is_output_of(const rkre_mismatch *mismatch, const rkre_replayed *replayed)
{
    if (!mismatch->in_task || mismatch->submit != replayed->submit->id ||
        mismatch->position >= replayed->written_count)
        return false;
    const rkre_operand *operand = &replayed->written[mismatch->position].operand;
    return operand->height * operand->width == mismatch->rows &&
           operand->channels == mismatch->columns;
}

static int observe_fill(void *context, rkre_replayer *replayer, const rkre_replayed *replayed,
                        rkre_error *err)
{
    (void)err;
    judge *j = context;
    rkre_verdict *verdict = &j->verdicts->items[j->filled++];
    rkre_mismatch *mismatch = &j->verdicts->mismatch;
    if (replayed->result.end != RKRE_JOB_DONE || replayed->submit->id != verdict->submit)
        return 1;
    if (verdict->kind != RKRE_VERDICT_DIFFERENT)
        find_silent_task(verdict, replayer, replayed);
    else if (is_output_of(mismatch, replayed))
        mismatch->unwritten =
            rkre_count_unwritten(replayer, replayed, mismatch->position, FILL, mismatch);
    return j->filled == j->to_fill;
}

int rkre_replay_judge(rkre_device *device, rkre_reader *reader, const rkre_replay_options *options,
                      rkre_verdicts *verdicts, rkre_error *err)
{
    rkre_replayer *replayer = rkre_replayer_create(device, err);
    if (!replayer)
        return -1;
    judge j = {device, options, rkre_reader_header(reader), verdicts, .found_mismatch = false};
    rkre_replay_options pass = *options;
    pass.select = options->select ? select_as_caller : NULL;
    pass.context = &j;
    pass.prefill = false;
    pass.observe = observe_results;
    int result = rkre_replayer_run(replayer, reader, &pass, err);
    /* A board that has just hung is not asked for more. */
    bool all_finished = verdicts->count && !verdicts->items[verdicts->count - 1].reason;
    if (result == 0 && j.to_fill && all_finished && !options->watch) {
        pass.prefill = true;
        pass.fill = FILL;
        pass.observe = observe_fill;
        result = rkre_replayer_run(replayer, reader, &pass, err);
    }
    rkre_replayer_free(replayer);
    return result;
}

void rkre_verdicts_free(rkre_verdicts *verdicts)
{
    for (size_t i = 0; i < verdicts->count; i++)
        free(verdicts->items[i].reason);
    free(verdicts->items);
    rkre_graph_free(verdicts->graph);
    *verdicts = (rkre_verdicts){0};
}
