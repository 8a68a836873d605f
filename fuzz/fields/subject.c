/* The job that is fuzzed, and running it. */
#include <stdlib.h>
#include <string.h>

#include "fuzz/fields/fuzzer.h"

rkre_replay_options rkre_fuzz_patches(const rkre_fuzzer *fuzzer, const rkre_trial *trial,
                                      rkre_patch patches[2])
{
    rkre_replay_options options = {.patches = patches,
                                   .timeout_ms = fuzzer->options.timeout_ms,
                                   .prefill = true,
                                   .fill = FUZZ_FILL};
    for (; trial && options.patch_count < trial->count; options.patch_count++) {
        size_t i = options.patch_count;
        const rkre_target *target = &fuzzer->targets[trial->target[i]];
        patches[i] = (rkre_patch){target->offset, target->mask, trial->value[i], -1,
                                  .task = fuzzer->task->index};
    }
    return options;
}

static int take_snapshot(void *context, rkre_replayer *replayer, const rkre_replayed *replayed,
                         rkre_error *err)
{
    return rkre_run_copy_take(context, replayer, replayed, RKRE_SNAPSHOT_ALL, err);
}

int rkre_fuzz_run_job(rkre_fuzzer *fuzzer, fuzz_station *station, const rkre_trial *trial,
                      rkre_error *err)
{
    rkre_patch patches[2];
    rkre_replay_options options = rkre_fuzz_patches(fuzzer, trial, patches);
    options.invent_inputs = fuzzer->status.random_inputs;
    options.observe = take_snapshot;
    options.context = &station->latest;
    station->latest.taken = false;
    if (rkre_harness_run(&station->harness, fuzzer->reader, options, err) < 0)
        return -1;
    return station->latest.taken
               ? 0
               : rkre_fail(err, "%s: the job did not run", rkre_reader_name(fuzzer->reader));
}

static const rkre_unit *choose_unit(const rkre_fuzzer *fuzzer)
{
    const rkre_fuzz_options *options = &fuzzer->options;
    for (size_t i = 0; i < fuzzer->source.unit_count; i++) {
        const rkre_unit *unit = &fuzzer->source.units[i];
        if ((options->submit < 0 || unit->submit == options->submit) &&
            (options->task < 0 || unit->task->index == options->task))
            return unit;
    }
    return NULL;
}

static int build_job(rkre_fuzzer *fuzzer, const rkre_unit *chosen, rkre_error *err)
{
    const rkre_superset *source = &fuzzer->source;
    bool *keep = calloc(source->unit_count, sizeof *keep);
    if (!keep)
        return rkre_fail_memory(err);
    for (const rkre_unit *unit = source->units; unit <= chosen; unit++)
        keep[unit - source->units] = unit->event == chosen->event && unit->core == chosen->core;
    int result = rkre_subset_build(source, keep, false, &fuzzer->job, err);
    free(keep);
    if (result < 0 || rkre_subset_trim(&fuzzer->job, fuzzer->dict, err) < 0)
        return -1;
    fuzzer->submit = &fuzzer->job.events[fuzzer->job.event_count - 1].submit;
    fuzzer->task = &fuzzer->submit->tasks[fuzzer->submit->task_count - 1];
    return 0;
}

static int describe_task(rkre_fuzzer *fuzzer, const rkre_unit *chosen, rkre_error *err)
{
    rkre_text_printf(&fuzzer->subject, "task %u of submit %u: ", chosen->task->index,
                     chosen->submit);
    if (rkre_last_operation(fuzzer->dict, fuzzer->submit, &fuzzer->operation, &fuzzer->subject,
                            err) < 0)
        return -1;
    fuzzer->status.subject = rkre_text_string(&fuzzer->subject);
    return fuzzer->subject.failed ? rkre_fail_memory(err) : 0;
}

/* The buffers that replay uses, which it invents for a file that has none. */
static int note_buffers(rkre_fuzzer *fuzzer, rkre_error *err)
{
    const rkre_run_copy *good = &fuzzer->board.good;
    if (!(fuzzer->memory = rkre_memory_create(err)))
        return -1;
    for (size_t i = 0; i < good->image_count; i++) {
        rkre_event event = {.kind = RKRE_EVENT_BUFFER, .buffer = good->images[i].buffer};
        if (rkre_memory_apply(fuzzer->memory, &event, err) < 0)
            return -1;
    }
    return 0;
}

static int take_baseline(rkre_fuzzer *fuzzer, fuzz_station *station, rkre_error *err)
{
    if (rkre_fuzz_run_job(fuzzer, station, NULL, err) < 0)
        return -1;
    /* What a changed field does under a new assumption would be no finding. */
    rkre_assumed_forbid_rest(&station->harness.assumed);
    rkre_run_copy taken = station->latest;
    station->latest = station->good;
    station->good = taken;
    return 0;
}

static int require_good(rkre_fuzzer *fuzzer, rkre_error *err)
{
    const char *name = rkre_reader_name(fuzzer->reader);
    const rkre_run_copy *good = &fuzzer->board.good;
    if (good->result.end != RKRE_JOB_DONE || good->wrote_guard)
        return rkre_fail(err, "%s: fuzz needs a job that works, but unchanged it fails on %s: %s",
                         name, fuzzer->device_name,
                         good->wrote_guard ? "it writes outside its buffer" : good->result.reason);
    if (rkre_fuzz_run_job(fuzzer, &fuzzer->board, NULL, err) < 0)
        return -1;
    if (!rkre_run_copy_equal(good, &fuzzer->board.latest))
        return rkre_fail(err, "%s: the unchanged job gives two different results on %s", name,
                         fuzzer->device_name);
    return 0;
}

/* With inputs that are missing, all zeros or all ones, most changes would seem to do nothing. */
static int vary_inputs(rkre_fuzzer *fuzzer, rkre_error *err)
{
    int varied = rkre_fuzz_is_varied(fuzzer, &fuzzer->board.good);
    if (varied)
        return varied < 0 ? rkre_fail_memory(err) : 0;
    for (size_t i = 0; i < fuzzer->job.event_count; i++) {
        rkre_event *event = &fuzzer->job.events[i];
        for (size_t j = 0; event->kind == RKRE_EVENT_DATA && j < event->data.extent_count; j++) {
            event->data.extents[j].bytes = NULL;
            event->data.extents[j].lost = true;
        }
    }
    fuzzer->status.random_inputs = true;
    return take_baseline(fuzzer, &fuzzer->board, err);
}

static int open_stations(rkre_fuzzer *fuzzer, rkre_error *err)
{
    rkre_harness *harness = &fuzzer->board.harness;
    harness->options = fuzzer->options.device;
    if (rkre_harness_open(harness, err) < 0)
        return -1;
    const rkre_device_info *info = rkre_device_about(harness->device);
    snprintf(fuzzer->device_name, sizeof fuzzer->device_name, "%s", info->name);
    fuzzer->status.device = fuzzer->device_name;
    fuzzer->status.oracle = info->oracle;
    if (rkre_harness_is_virtual(harness))
        return 0;
    fuzzer->model.harness.options =
        (rkre_device_options){.soc = info->soc, .dict_folder = harness->options.dict_folder};
    return rkre_harness_open(&fuzzer->model.harness, err);
}

int rkre_fuzz_prepare(rkre_fuzzer *fuzzer, rkre_reader *reader, rkre_error *err)
{
    const char *name = rkre_reader_name(reader);
    if (rkre_superset_load(&fuzzer->source, reader, err) < 0)
        return -1;
    const rkre_unit *chosen = choose_unit(fuzzer);
    if (!chosen)
        return rkre_fail(err, "%s: no such task runs; rkre dump lists those that do", name);
    if (build_job(fuzzer, chosen, err) < 0 || describe_task(fuzzer, chosen, err) < 0 ||
        !(fuzzer->reader = rkre_reader_over(name, &fuzzer->job, err)) ||
        open_stations(fuzzer, err) < 0 || take_baseline(fuzzer, &fuzzer->board, err) < 0 ||
        vary_inputs(fuzzer, err) < 0 || require_good(fuzzer, err) < 0 ||
        note_buffers(fuzzer, err) < 0)
        return -1;
    return fuzzer->model.harness.device ? take_baseline(fuzzer, &fuzzer->model, err) : 0;
}
