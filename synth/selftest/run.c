/* Runs one case on the model and on the device, and compares. */
#include <stdlib.h>
#include <string.h>

#include "core/members.h"
#include "core/util.h"
#include "replay/patch.h"
#include "synth/selftest/selftest.h"

enum {
    MAX_SETTINGS = 16,
    SAMPLE_BYTES = 256,
    TIMEOUT_MS = 2000,
    MAX_OUTPUT_BYTES = 1 << 30,
};

struct rkre_selftest {
    rkre_device *device, *model;
    rkre_replayer *on_device, *on_model;
    rkre_selftest_sink *sink;
    void *context;
};

/* What a run wrote, over all its submits. */
typedef struct outcome {
    rkre_job_result job;
    rkre_text bytes;
    const rkre_dict *dict;
    bool *nonzero; /* by field, when wanted: some task sets it */
} outcome;

rkre_selftest *rkre_selftest_create(rkre_device *device, rkre_selftest_sink *sink, void *context,
                                    rkre_error *err)
{
    rkre_selftest *test = calloc(1, sizeof *test);
    if (!test) {
        rkre_error_set(err, "out of memory");
        return NULL;
    }
    *test = (rkre_selftest){.device = device, .sink = sink, .context = context};
    const rkre_device_info *info = rkre_device_about(device);
    rkre_device_options options = {
        .soc = info->soc, .dict_folder = rkre_dict_folder(info->dict), .driver = info->driver};
    if ((test->model = rkre_device_open(&options, err)) &&
        (test->on_model = rkre_replayer_create(test->model, err)) &&
        (test->on_device = rkre_replayer_create(device, err)))
        return test;
    rkre_selftest_free(test);
    return NULL;
}

void rkre_selftest_free(rkre_selftest *test)
{
    if (!test)
        return;
    rkre_replayer_free(test->on_device);
    rkre_replayer_free(test->on_model);
    rkre_device_free(test->model);
    free(test);
}

const rkre_dict *rkre_selftest_dict(const rkre_selftest *test)
{
    return rkre_device_about(test->device)->dict;
}

json_t *rkre_selftest_heading(const rkre_selftest *test)
{
    const rkre_device_info *info = rkre_device_about(test->device);
    return json_pack("{si ss ss ss ss ss ss}", "rkre_selftest", RKRE_SELFTEST_VERSION, "version",
                     RKRE_VERSION, "soc", info->soc->name, "driver",
                     rkre_driver_names[info->driver], "driver_version", info->driver_version,
                     "device", info->name, "oracle", rkre_oracle_name(info->oracle));
}

static void note_fields(outcome *out, const rkre_task *task)
{
    for (uint32_t i = 0; i < rkre_task_body(task); i++) {
        const rkre_register *reg = rkre_dict_at(out->dict, rkre_word_offset(task->words[i]));
        for (size_t f = 0; reg && f < reg->field_count; f++)
            out->nonzero[reg->fields[f].index] |=
                (rkre_word_value(task->words[i]) & reg->fields[f].mask) != 0;
    }
}

static int collect(void *context, rkre_replayer *replayer, const rkre_replayed *replayed,
                   rkre_error *err)
{
    outcome *out = context;
    out->job = replayed->result;
    for (size_t i = 0; out->nonzero && i < replayed->submit->task_count; i++)
        note_fields(out, &replayed->submit->tasks[i]);
    for (size_t i = 0; i < replayed->output_count; i++) {
        const rkre_buffer *buffer = replayed->outputs[i];
        if (out->bytes.length + buffer->size > MAX_OUTPUT_BYTES)
            return rkre_fail(err, "a case may write up to %d MiB", MAX_OUTPUT_BYTES >> 20);
        rkre_text_add(&out->bytes, rkre_replayer_bytes(replayer, buffer), buffer->size);
    }
    return out->bytes.failed ? rkre_fail_memory(err) : out->job.end != RKRE_JOB_DONE;
}

static int run_on(rkre_replayer *replayer, rkre_reader *reader, rkre_replay_options options,
                  outcome *out, rkre_error *err)
{
    options.observe = collect;
    options.context = out;
    return rkre_replayer_run(replayer, reader, &options, err);
}

static size_t count_differences(const rkre_text *a, const rkre_text *b, size_t *first)
{
    size_t count = 0;
    for (size_t i = RKRE_MIN(a->length, b->length); i-- > 0;) {
        if (a->bytes[i] != b->bytes[i]) {
            count++;
            *first = i;
        }
    }
    return count;
}

static json_t *hex_sample(const rkre_text *bytes, size_t first)
{
    rkre_text hex = {0};
    for (size_t i = first; i < RKRE_MIN(bytes->length, first + SAMPLE_BYTES); i++)
        rkre_text_hex(&hex, (uint8_t)bytes->bytes[i], 2);
    json_t *string = json_string(rkre_text_string(&hex));
    rkre_text_free(&hex);
    return string;
}

static void conclude(json_t *result, const char *verdict, const char *reason)
{
    json_object_set_new(result, "verdict", json_string(verdict));
    if (reason)
        json_object_set_new(result, "reason", json_string(reason));
}

static void compare(json_t *result, const outcome *model, const outcome *device)
{
    /* A job that the driver refused says nothing of the chip. */
    if (device->job.end != RKRE_JOB_DONE) {
        conclude(result, device->job.end == RKRE_JOB_REFUSED ? "skipped" : "hung",
                 device->job.reason);
        return;
    }
    size_t first = 0, differing = count_differences(&model->bytes, &device->bytes, &first);
    conclude(result, differing ? "differ" : "agree", NULL);
    json_object_set_new(result, "bytes", json_integer((json_int_t)model->bytes.length));
    if (!differing)
        return;
    first -= first % 16;
    json_object_set_new(result, "differing", json_integer((json_int_t)differing));
    json_object_set_new(result, "offset", json_integer((json_int_t)first));
    json_object_set_new(result, "model", hex_sample(&model->bytes, first));
    json_object_set_new(result, "device", hex_sample(&device->bytes, first));
}

static bool is_patched(const rkre_field *field, const rkre_replay_options *options)
{
    for (size_t i = 0; i < options->patch_count; i++)
        if (options->patches[i].offset == field->offset && options->patches[i].mask & field->mask)
            return true;
    return false;
}

/* "shown" are the fields that the case sets, if that changes the model's result; "used" are the
 * others that are not zero. */
static void list_fields(json_t *result, const outcome *model, const rkre_replay_options *options,
                        bool settings_matter)
{
    size_t count;
    const rkre_field *fields = rkre_dict_fields(model->dict, &count);
    json_t *shown = json_array(), *used = json_array();
    for (const rkre_field *field = fields; field < fields + count; field++) {
        bool patched = is_patched(field, options);
        if (patched ? settings_matter : model->nonzero[field->index])
            json_array_append_new(patched ? shown : used, json_string(field->full_name));
    }
    json_object_set_new(result, "shown", shown);
    json_object_set_new(result, "used", used);
}

static void keep_first_error(void *context, const rkre_finding *finding)
{
    rkre_error *first = context;
    if (finding->severity == RKRE_ERROR && !*first->text)
        rkre_error_set(first, "lint: %s: %s", finding->rule, finding->message);
}

/* `runs` are the model's, the model's without the settings, and the device's. */
static int run_case(rkre_selftest *test, rkre_reader *reader, const rkre_replay_options *options,
                    outcome runs[3], json_t *result, rkre_error *err)
{
    rkre_error finding = {""};
    if (rkre_replay_lint(test->device, reader, options, keep_first_error, &finding, err) < 0 ||
        (!*finding.text && run_on(test->on_model, reader, *options, &runs[0], err) < 0))
        return -1;
    /* What would harm the board, or has nothing to be compared with, is not sent to it. */
    if (*finding.text || runs[0].job.end != RKRE_JOB_DONE || !runs[0].bytes.length) {
        conclude(result, "skipped",
                 *finding.text         ? finding.text
                 : *runs[0].job.reason ? runs[0].job.reason
                                       : "it writes nothing");
        return 0;
    }
    rkre_replay_options plain = *options;
    plain.patch_count = 0;
    if ((options->patch_count && run_on(test->on_model, reader, plain, &runs[1], err) < 0) ||
        run_on(test->on_device, reader, *options, &runs[2], err) < 0)
        return -1;
    size_t first;
    compare(result, &runs[0], &runs[2]);
    list_fields(result, &runs[0], options,
                count_differences(&runs[0].bytes, &runs[1].bytes, &first) > 0);
    return 0;
}

static int parse_settings(const rkre_dict *dict, const char *settings, rkre_patch *patches,
                          size_t *count, rkre_error *err)
{
    for (const char *at = settings; at && *at && *count < MAX_SETTINGS; at += strspn(at, " ")) {
        char one[128];
        int length = (int)strcspn(at, " ");
        snprintf(one, sizeof one, "%.*s", length, at);
        if (rkre_patch_parse(dict, one, &patches[(*count)++], err) < 0)
            return -1;
        at += length;
    }
    return 0;
}

int rkre_selftest_case(rkre_selftest *test, const char *name, rkre_reader *reader,
                       const char *settings, rkre_error *err)
{
    const rkre_dict *dict = rkre_selftest_dict(test);
    rkre_patch patches[MAX_SETTINGS];
    rkre_replay_options options = {.patches = patches,
                                   .timeout_ms = TIMEOUT_MS,
                                   .prefill = true,
                                   .fill = 0xa5,
                                   .invent_inputs = true};
    if (parse_settings(dict, settings, patches, &options.patch_count, err) < 0)
        return rkre_fail_in(err, "case '%s'", name);
    size_t field_count;
    rkre_dict_fields(dict, &field_count);
    outcome runs[3] = {{.dict = dict, .nonzero = calloc(field_count + 1, sizeof(bool))}};
    json_t *result = json_pack("{ss ss*}", "case", name, "settings", settings);
    int status = runs[0].nonzero && result
                     ? run_case(test, reader, &options, runs, result, err)
                     : rkre_fail(err, "%s: out of memory, or the name is not UTF-8", name);
    if (status == 0)
        status = test->sink(test->context, result, err);
    json_decref(result);
    free(runs[0].nonzero);
    for (size_t i = 0; i < RKRE_COUNT(runs); i++)
        rkre_text_free(&runs[i].bytes);
    return status;
}
