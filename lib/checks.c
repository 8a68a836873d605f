/* Lint, diff and replay. */
#include <stdlib.h>
#include <string.h>

#include "decode/layers.h"
#include "diff/compare/digest.h"
#include "diff/options.h"
#include "formats/open.h"
#include "lib/handles.h"
#include "replay/baseline.h"
#include "replay/setup.h"

typedef struct lint_call {
    rkre_results results;
    rkre_baseline baseline;
    const char *file;
    bool strict;
    bool *layers;
} lint_call;

static void take_finding(void *context, const rkre_finding *finding)
{
    lint_call *call = context;
    if (!rkre_layer_is_chosen(call->layers, finding->layer) ||
        rkre_baseline_accepts_finding(&call->baseline, finding))
        return;
    call->results.failed |= call->strict || finding->severity == RKRE_ERROR;
    rkre_finding_json(finding, call->file, &call->results.json);
}

static int lint(lint_call *call, rkre_reader *reader, const rkre_dict *dict,
                const rkre_option *options, rkre_error *err)
{
    rkre_header header = *rkre_reader_header(reader);
    if (rkre_lint_choose_driver(options, &header, err) < 0 ||
        rkre_baseline_read(options, &call->baseline, err) < 0 ||
        rkre_layers_choose(options, reader, &call->layers, err) < 0)
        return -1;
    call->file = rkre_reader_name(reader);
    call->strict = rkre_option_given(options, "strict");
    rkre_linter *linter = rkre_linter_create(dict, &header, take_finding, call, err);
    int status = linter && rkre_linter_read(linter, reader, err) >= 0 ? 0 : -1;
    rkre_linter_free(linter);
    rkre_lint_unchecked(header.unknown, "", &call->results.notes);
    rkre_text_puts(&call->results.notes, call->results.notes.length ? "\n" : "");
    rkre_import_guesses(reader, &call->results.notes);
    return status;
}

rkre_records *rkre_input_lint(rkre_input *input, const rkre_option *options, rkre_error *err)
{
    lint_call call = {0};
    rkre_reader *reader =
        rkre_input_read(input, options, "driver= ignore= baseline= strict layer=", err);
    int status = reader ? lint(&call, reader, input->dict, options, err) : -1;
    free(call.layers);
    rkre_baseline_free(&call.baseline);
    rkre_results_close(&call.results, reader);
    return rkre_results_finish(&call.results, status, err);
}

typedef struct diff_call {
    rkre_results results;
    rkre_allow_list allow;
    bool *layers[2];
} diff_call;

static int take_difference(void *context, const rkre_difference *difference, rkre_error *err)
{
    diff_call *call = context;
    const rkre_allowance *allowed = rkre_allow_find(&call->allow, difference);
    call->results.failed |= !allowed;
    rkre_difference_json(difference, allowed, &call->results.json);
    return call->results.json.failed ? rkre_fail_memory(err) : 0;
}

static int diff(diff_call *call, rkre_reader *const readers[2], const rkre_dict *const dicts[2],
                const rkre_option *options, rkre_error *err)
{
    rkre_diff_options how = {.report = take_difference, .context = call};
    rkre_diff_totals totals;
    if (rkre_diff_choose_layers(options, readers, call->layers, err) < 0)
        return -1;
    memcpy(how.layers, call->layers, sizeof how.layers);
    if (rkre_diff_choose_parts(options, &how.parts, err) < 0 ||
        rkre_allow_read(options, dicts[0], &call->allow, err) < 0 ||
        rkre_diff(readers, dicts, &how, &totals, err) < 0)
        return -1;
    rkre_import_guesses(readers[0], &call->results.notes);
    rkre_import_guesses(readers[1], &call->results.notes);
    rkre_diff_notes(readers, &totals, &call->allow, &call->results.notes);
    return 0;
}

rkre_records *rkre_input_diff(rkre_input *a, rkre_input *b, const rkre_option *options,
                              rkre_error *err)
{
    diff_call call = {0};
    rkre_reader *readers[2] = {
        rkre_input_read(a, options, "only= ignore= allow= allow-file= layer=", err)};
    readers[1] = readers[0] ? rkre_input_read(b, NULL, "", err) : NULL;
    int status = readers[1]
                     ? diff(&call, readers, (const rkre_dict *[]){a->dict, b->dict}, options, err)
                     : -1;
    free(call.layers[0]);
    free(call.layers[1]);
    rkre_allow_free(&call.allow);
    rkre_results_close(&call.results, readers[0]);
    rkre_results_close(&call.results, readers[1]);
    return rkre_results_finish(&call.results, status, err);
}

rkre_records *rkre_input_replay(rkre_input *input, const rkre_option *options, rkre_error *err)
{
    rkre_reader *reader =
        rkre_input_read(input, options,
                        "device= driver= driver-version= submit= task= skip-submit= skip-task= "
                        "layer= set= timeout= strict-model force cores= input= nhwc seed= tensors=",
                        err);
    if (!reader)
        return NULL;
    rkre_results results = {0};
    rkre_replay_setup run;
    int status = rkre_replay_set_up(&run, reader, input->dict, options, err);
    if (status == 0 && run.needs_lint)
        status = rkre_replay_refuse_errors(&run, err);
    if (status == 0 && (status = rkre_replay_run(&run, err)) == 0) {
        rkre_verdicts_json(&run.verdicts, rkre_device_about(run.device), &results.json);
        results.failed = !rkre_verdicts_pass(&run.verdicts);
    }
    rkre_replay_setup_free(&run);
    rkre_results_close(&results, reader);
    return rkre_results_finish(&results, status, err);
}
