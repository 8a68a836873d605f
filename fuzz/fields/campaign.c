/* Runs the trials, one after the other, on a device that may not survive them. */
#include <stdlib.h>
#include <string.h>

#include "fuzz/fields/fuzzer.h"
#include "replay/edit.h"

enum {
    GO_ON = 0,
    STOP = 1,
    /* A bad job can spoil the next one, and the reset after that one's timeout often cures it. */
    GOOD_JOB_TRIES = 3,
};

rkre_fuzzer *rkre_fuzzer_create(rkre_reader *reader, const rkre_dict *dict,
                                const rkre_fuzz_options *options, rkre_error *err)
{
    rkre_fuzzer *fuzzer = calloc(1, sizeof *fuzzer);
    if (!fuzzer) {
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    fuzzer->options = *options;
    fuzzer->dict = dict;
    if (rkre_fuzz_load_denials(fuzzer, err) < 0 || rkre_fuzz_prepare(fuzzer, reader, err) < 0 ||
        rkre_fuzz_plan(fuzzer, err) < 0) {
        rkre_fuzzer_free(fuzzer);
        return NULL;
    }
    for (size_t i = 0; i < fuzzer->trial_count; i++)
        fuzzer->status.planned += fuzz_in_shard(fuzzer, i);
    fuzzer->finished = calloc(fuzzer->trial_count + 1, sizeof *fuzzer->finished);
    fuzzer->conclusions = calloc(fuzzer->target_count, sizeof *fuzzer->conclusions);
    if (fuzzer->finished && fuzzer->conclusions)
        return fuzzer;
    rkre_error_set(err, "out of memory");
    rkre_fuzzer_free(fuzzer);
    return NULL;
}

static void close_station(fuzz_station *station)
{
    rkre_harness_free(&station->harness);
    rkre_run_copy_free(&station->good);
    rkre_run_copy_free(&station->latest);
}

void rkre_fuzzer_free(rkre_fuzzer *fuzzer)
{
    if (!fuzzer)
        return;
    rkre_journal_free(&fuzzer->journal);
    for (size_t i = 0; fuzzer->conclusions && i < fuzzer->target_count; i++)
        for (size_t effect = 0; effect < RKRE_EFFECT_COUNT; effect++)
            free(fuzzer->conclusions[i].examples[effect].detail);
    close_station(&fuzzer->board);
    close_station(&fuzzer->model);
    rkre_reader_free(fuzzer->reader);
    rkre_capture_free(&fuzzer->job);
    rkre_superset_free(&fuzzer->source);
    rkre_memory_free(fuzzer->memory);
    rkre_text_free(&fuzzer->subject);
    free(fuzzer->good_lines.hashes);
    free(fuzzer->trial_lines.hashes);
    free(fuzzer->targets);
    free(fuzzer->trials);
    free(fuzzer->finished);
    free(fuzzer->conclusions);
    free(fuzzer->denials);
    free(fuzzer);
}

const rkre_fuzz_status *rkre_fuzzer_status(const rkre_fuzzer *fuzzer)
{
    return &fuzzer->status;
}

int rkre_fuzz_account(rkre_fuzzer *fuzzer, const rkre_trial_result *result, rkre_error *err)
{
    const rkre_trial *trial = &fuzzer->trials[result->index];
    rkre_conclusion *conclusion = &fuzzer->conclusions[trial->target[0]];
    rkre_effect effect = result->seen.effect;
    fuzzer->finished[result->index] = true;
    fuzzer->status.finished += fuzz_in_shard(fuzzer, result->index);
    fuzzer->status.disagreements += result->disagrees;

    if (trial->count == 1 && !conclusion->counts[effect]++) {
        conclusion->examples[effect].trial = result->index;
        if (result->seen.detail[0] &&
            !(conclusion->examples[effect].detail = strdup(result->seen.detail)))
            return rkre_fail_memory(err);
    }
    if ((effect == RKRE_EFFECT_CRASH || result->spoiled) && rkre_fuzz_deny(fuzzer, trial, err) < 0)
        return -1;
    return fuzzer->options.report
               ? fuzzer->options.report(fuzzer->options.context, fuzzer, result, err)
               : GO_ON;
}

static int record(rkre_fuzzer *fuzzer, const rkre_trial_result *result, rkre_error *err)
{
    return rkre_fuzz_journal_result(fuzzer, result, err) < 0
               ? -1
               : rkre_fuzz_account(fuzzer, result, err);
}

static bool stays_with_us(const rkre_fuzzer *fuzzer, const rkre_operand *operand)
{
    const int64_t guard = RKRE_HARNESS_GUARD_PAGES * (int64_t)RKRE_PAGE;
    const rkre_buffer *buffer =
        rkre_memory_find(fuzzer->memory, fuzzer->submit->domain, operand->address);
    int64_t offset = buffer ? (int64_t)(operand->address - buffer->address) : 0;
    return buffer && offset + operand->first >= -guard &&
           offset + operand->end <= (int64_t)buffer->size + guard;
}

/* Other processes share an IOMMU domain, and some boards have no IOMMU. So a board gets no trial
 * that is known to reach past our guard pages. Gives 1 when the trial is safe. */
static int check_reach(rkre_fuzzer *fuzzer, const rkre_trial *trial, rkre_observed *seen,
                       rkre_error *err)
{
    rkre_patch patches[2];
    rkre_replay_options options = rkre_fuzz_patches(fuzzer, trial, patches);
    rkre_operation op = {0};
    rkre_event edited;
    int safe = 1;
    if (rkre_edit_submit(&fuzzer->job.header, fuzzer->submit, &options, &edited, err) < 0 ||
        rkre_last_operation(fuzzer->dict, &edited.submit, &op, NULL, err) < 0)
        safe = -1;
    rkre_event_free(&edited);
    for (size_t role = 0; safe > 0 && role < RKRE_OPERAND_COUNT; role++) {
        if (!op.operands[role].used || stays_with_us(fuzzer, &op.operands[role]))
            continue;
        seen->effect = RKRE_EFFECT_SKIPPED;
        snprintf(seen->detail, sizeof seen->detail, "the %s would reach past our buffers",
                 rkre_operand_name(role));
        safe = 0;
    }
    return safe;
}

static void note_rule(void *context, const rkre_finding *finding)
{
    rkre_trial_result *result = context;
    size_t length = strlen(result->lint);
    if (finding->severity == RKRE_ERROR && !strstr(result->lint, finding->rule))
        snprintf(result->lint + length, sizeof result->lint - length, "%s%s", length ? " " : "",
                 finding->rule);
}

static int lint_trial(rkre_fuzzer *fuzzer, const rkre_trial *trial, rkre_trial_result *result,
                      rkre_error *err)
{
    rkre_patch patches[2];
    rkre_replay_options options = rkre_fuzz_patches(fuzzer, trial, patches);
    return rkre_replay_lint(fuzzer->board.harness.device, fuzzer->reader, &options, note_rule,
                            result, err) < 0
               ? -1
               : 0;
}

/* 1 when the unchanged job gives its first result again. */
static int is_healthy(rkre_fuzzer *fuzzer, fuzz_station *station, int tries, rkre_error *err)
{
    for (int i = 0; i < tries; i++) {
        if (rkre_fuzz_run_job(fuzzer, station, NULL, err) < 0)
            return -1;
        if (rkre_run_copy_equal(&station->good, &station->latest))
            return 1;
    }
    return 0;
}

static int ask_model(rkre_fuzzer *fuzzer, const rkre_trial *trial, rkre_trial_result *result,
                     rkre_error *err)
{
    fuzz_station *model = &fuzzer->model;
    const fuzz_station *board = &fuzzer->board;
    if (!model->harness.device || model->good.result.end != RKRE_JOB_DONE)
        return 0;
    if (rkre_fuzz_run_job(fuzzer, model, trial, err) < 0 ||
        rkre_fuzz_classify(fuzzer, model, &result->model, err) < 0)
        return -1;
    rkre_effect seen = result->seen.effect, predicted = result->model.effect;
    /* rocket reports a job that hung as done. */
    bool rocket = rkre_device_about(board->harness.device)->driver == RKRE_DRIVER_ROCKET;
    bool hang_hidden = rocket && predicted == RKRE_EFFECT_HANG && seen != RKRE_EFFECT_NONE;
    /* Floats can differ in their last bit, so values count only where the good results agree. */
    bool values_differ = seen < RKRE_EFFECT_OUTSIDE &&
                         rkre_run_copy_equal(&board->good, &model->good) &&
                         !rkre_run_copy_equal(&board->latest, &model->latest);
    result->disagrees = seen < RKRE_EFFECT_UNSUPPORTED && predicted < RKRE_EFFECT_UNSUPPORTED &&
                        !hang_hidden && (seen != predicted || values_differ);
    int healthy = is_healthy(fuzzer, model, 1, err);
    return healthy ? RKRE_MIN(healthy, 0) : rkre_harness_open(&model->harness, err);
}

static int recover(rkre_fuzzer *fuzzer, uint32_t trial, rkre_error *err)
{
    const rkre_fuzz_options *options = &fuzzer->options;
    rkre_harness *harness = &fuzzer->board.harness;
    rkre_harness_free(harness);
    if ((options->recover && options->recover(options->context, err) < 0) ||
        rkre_harness_open(harness, err) < 0)
        return -1;
    int healthy = is_healthy(fuzzer, &fuzzer->board, GOOD_JOB_TRIES, err);
    if (!healthy)
        return rkre_fail(
            err, "%s: the known-good job has failed since trial %u; reset the device%s",
            fuzzer->device_name, trial,
            options->journal ? " and run the same command to go on"
                             : ", and use --journal and --recover to go on past such trials");
    return RKRE_MIN(healthy, 0);
}

static int run_trial(rkre_fuzzer *fuzzer, uint32_t index, rkre_error *err)
{
    const rkre_trial *trial = &fuzzer->trials[index];
    rkre_trial_result result = {.index = index, .seen.effect = RKRE_EFFECT_DENIED};
    int safe = !rkre_fuzz_is_denied(fuzzer, trial);
    if (safe && !rkre_harness_is_virtual(&fuzzer->board.harness))
        safe = check_reach(fuzzer, trial, &result.seen, err);
    if (safe < 0 || (fuzzer->options.lint && lint_trial(fuzzer, trial, &result, err) < 0))
        return -1;
    if (!safe)
        return record(fuzzer, &result, err);

    if (rkre_fuzz_journal_start(fuzzer, index, err) < 0 ||
        rkre_fuzz_run_job(fuzzer, &fuzzer->board, trial, err) < 0 ||
        rkre_fuzz_classify(fuzzer, &fuzzer->board, &result.seen, err) < 0 ||
        ask_model(fuzzer, trial, &result, err) < 0)
        return -1;
    /* The model has no harm that shows later, so there a good result is proof enough. */
    bool proven =
        result.seen.effect == RKRE_EFFECT_NONE && rkre_harness_is_virtual(&fuzzer->board.harness);
    /* Before the result is written, so that a death here is still blamed on this trial. */
    int healthy = proven ? 1 : is_healthy(fuzzer, &fuzzer->board, GOOD_JOB_TRIES, err);
    result.spoiled = !healthy;
    int next = healthy < 0 ? -1 : record(fuzzer, &result, err);
    return next >= 0 && result.spoiled && recover(fuzzer, index, err) < 0 ? -1 : next;
}

int rkre_fuzzer_run(rkre_fuzzer *fuzzer, rkre_error *err)
{
    uint64_t start = rkre_now_ns(), budget = fuzzer->options.budget_ns;
    int64_t in_flight;
    int next = rkre_fuzz_open_journal(fuzzer, &in_flight, err);
    if (next == GO_ON && in_flight >= 0) {
        rkre_trial_result blamed = {
            .index = (uint32_t)in_flight,
            .seen = {RKRE_EFFECT_CRASH, "it was in flight when the last run ended"}};
        next = record(fuzzer, &blamed, err);
    }
    for (uint32_t i = 0; next == GO_ON && i < fuzzer->trial_count; i++) {
        if (fuzzer->finished[i] || !fuzz_in_shard(fuzzer, i))
            continue;
        next = run_trial(fuzzer, i, err);
        if (next == GO_ON && budget && rkre_now_ns() - start >= budget)
            next = STOP;
    }
    return next < 0 ? -1 : 0;
}
