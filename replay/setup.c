#include "replay/setup.h"

#include <stdlib.h>
#include <string.h>

#include "core/members.h"
#include "decode/layers.h"
#include "formats/open.h"
#include "replay/patch.h"

static bool is_skipped(const rkre_number_set *set, uint32_t number)
{
    return set->count && rkre_number_set_has(set, number);
}

static bool select_task(void *context, uint32_t submit, uint32_t task)
{
    const rkre_replay_setup *run = context;
    return rkre_number_set_has(&run->submits, submit) && rkre_number_set_has(&run->tasks, task) &&
           !is_skipped(&run->skipped_submits, submit) && !is_skipped(&run->skipped_tasks, task);
}

static int read_set(rkre_replay_setup *run, const rkre_option *options, const char *name,
                    rkre_number_set *set, rkre_error *err)
{
    if (rkre_option_given(options, name))
        run->options.select = select_task;
    return rkre_option_numbers(options, name, set, err);
}

static int read_options(rkre_replay_setup *run, const rkre_option *options, const rkre_dict *dict,
                        rkre_error *err)
{
    int64_t timeout = 0;
    if (rkre_option_int(options, "timeout", 1, 3600000, &timeout, err) < 0 ||
        read_set(run, options, "submit", &run->submits, err) < 0 ||
        read_set(run, options, "task", &run->tasks, err) < 0 ||
        read_set(run, options, "skip-submit", &run->skipped_submits, err) < 0 ||
        read_set(run, options, "skip-task", &run->skipped_tasks, err) < 0 ||
        rkre_layers_choose(options, run->reader, &run->layers, err) < 0)
        return -1;
    run->options.layers = run->layers;
    run->options.timeout_ms = (uint32_t)timeout;
    run->options.context = run;
    if (!(run->options.patches = run->patches =
              calloc(rkre_option_count(options, "set") + 1, sizeof(rkre_patch))))
        return rkre_fail_memory(err);
    size_t *count = &run->options.patch_count;
    for (const char *text; (text = rkre_option_nth(options, "set", *count)); ++*count)
        if (rkre_patch_parse(dict, text, &run->patches[*count], err) < 0)
            return rkre_fail_in(err, "--set");
    for (size_t i = 0; i < *count; i++)
        if (rkre_patch_aim(&run->patches[i], run->reader, &run->options, !run->model, err) < 0)
            return -1;
    return 0;
}

static int open_device(rkre_replay_setup *run, const rkre_option *options, const char *dict_folder,
                       rkre_error *err)
{
    const rkre_header *header = rkre_reader_header(run->reader);
    int driver = rkre_option_choice(options, "driver", rkre_driver_names, err);
    rkre_device_options wanted = {
        .path = rkre_option_value(options, "device"),
        .soc = header->soc,
        .dict_folder = dict_folder,
        .driver = rkre_option_given(options, "driver") ? (rkre_driver)driver : header->driver,
        .driver_version = rkre_option_value(options, "driver-version"),
    };
    if (driver < 0 || !(run->device = rkre_device_open(&wanted, err)))
        return -1;
    rkre_assumed *assumed = rkre_device_about(run->device)->assumed;
    if (!rkre_option_given(options, "strict-model"))
        return 0;
    if (!assumed)
        return rkre_fail(err, "--strict-model is for the virtual NPU, not %s", wanted.path);
    rkre_assumed_forbid_rest(assumed);
    return 0;
}

static int refuse_any(const rkre_option *options, const char *const *names, const char *why,
                      rkre_error *err)
{
    for (; *names; names++)
        if (rkre_option_given(options, *names))
            return rkre_fail(err, "--%s %s", *names, why);
    return 0;
}

/* A capture that was imported from a model has its words, but not its weights. */
static int open_model(rkre_replay_setup *run, const rkre_option *options, const rkre_dict *dict,
                      rkre_error *err)
{
    static const char *const of_models[] = {"input", "nhwc", "seed", "cores", NULL};
    static const char *const of_captures[] = {"submit", "task", "skip-submit", "skip-task", NULL};
    const rkre_reader *given = run->reader;
    const rkre_capture *file = rkre_reader_capture(given);
    rkre_rknn *model =
        file && file->model ? rkre_rknn_parse(file->model, file->model_size, 0, NULL) : NULL;
    run->files.folder = rkre_option_value(options, "tensors");
    if (!model)
        return refuse_any(options, of_models, "is for a .rknn model", err);
    run->model = model;
    run->reader = NULL;
    int64_t seed = 1, cores = file->model_cores ? file->model_cores : 1;
    if (refuse_any(options, of_captures, "is for a capture; a model runs whole", err) < 0 ||
        rkre_option_int(options, "seed", 0, INT64_MAX, &seed, err) < 0 ||
        rkre_option_int(options, "cores", 1, RKRE_MAX_CORES, &cores, err) < 0 ||
        rkre_tensor_files_options(options, (uint64_t)seed, &run->files, err) < 0)
        return -1;
    if (rkre_network_check(model, err) < 0)
        return rkre_fail_in(err, "%s", rkre_reader_name(given));
    run->cores = (unsigned)cores;
    return (run->reader = rkre_open_placed(given, dict, run->cores, err)) ? 0 : -1;
}

int rkre_replay_set_up(rkre_replay_setup *run, rkre_reader *reader, const rkre_dict *dict,
                       const rkre_option *options, rkre_error *err)
{
    const char *path = rkre_option_value(options, "device");
    *run = (rkre_replay_setup){
        .reader = reader,
        .needs_lint = path && strcmp(path, "virtual") != 0 && !rkre_option_given(options, "force"),
    };
    if (open_model(run, options, dict, err) < 0 || read_options(run, options, dict, err) < 0)
        return -1;
    return open_device(run, options, rkre_dict_folder(dict), err);
}

static void keep_first_error(void *line, const rkre_finding *finding)
{
    if (finding->severity == RKRE_ERROR && !((rkre_text *)line)->length)
        rkre_finding_line(finding, line);
}

int rkre_replay_refuse_errors(const rkre_replay_setup *run, rkre_error *err)
{
    rkre_text first = {0};
    long errors =
        rkre_replay_lint(run->device, run->reader, &run->options, keep_first_error, &first, err);
    if (errors > 0)
        rkre_error_set(err, "%s: %s; nothing was run, and --force runs it anyway",
                       rkre_reader_name(run->reader), rkre_text_string(&first));
    rkre_text_free(&first);
    return errors ? -1 : 0;
}

int rkre_replay_run(rkre_replay_setup *run, rkre_error *err)
{
    if (run->model && run->options.layers)
        return rkre_fail(err, "--layer is for a capture; a model runs whole");
    if (run->model)
        return rkre_infer(run->device, run->model, run->cores, &run->options, &run->files,
                          &run->verdicts, err) < 0
                   ? rkre_fail_in(err, "%s", rkre_reader_name(run->reader))
                   : 0;
    if (run->files.folder && !run->options.watch)
        return rkre_fail(
            err, "--tensors is for a .rknn model; `rkre layers --tensors` takes a capture too");
    if (rkre_replay_judge(run->device, run->reader, &run->options, &run->verdicts, err) < 0)
        return -1;
    if (run->verdicts.count)
        return 0;
    return rkre_fail(err, "%s: %s", rkre_reader_name(run->reader),
                     run->options.select || run->options.layers ? "none of its tasks is chosen"
                                                                : "it has no job to replay");
}

void rkre_replay_setup_free(rkre_replay_setup *run)
{
    rkre_verdicts_free(&run->verdicts);
    rkre_device_free(run->device);
    if (run->model)
        rkre_reader_free(run->reader);
    rkre_rknn_free(run->model);
    free(run->patches);
    free(run->layers);
    free(run->submits.ranges);
    free(run->tasks.ranges);
    free(run->skipped_submits.ranges);
    free(run->skipped_tasks.ranges);
}
