/* Opening a file, and what can be said of it as a whole. */
#include <stdlib.h>

#include "core/output.h"
#include "decode/layers.h"
#include "dict/lookup.h"
#include "dump/summary.h"
#include "formats/open.h"
#include "lib/handles.h"

static int option_soc(const rkre_option *options, const rkre_soc **soc, rkre_error *err)
{
    const char *folder = rkre_option_value(options, "dict");
    const char *name = rkre_option_value(options, "soc");
    if (folder && rkre_soc_add_folder(folder, err) < 0)
        return -1;
    return name && !(*soc = rkre_soc_by_name(name, err)) ? -1 : 0;
}

static int open_file(rkre_input *input, const char *path, const rkre_option *options,
                     rkre_error *err)
{
    int64_t cores = 1;
    rkre_open_options open = {0};
    if (!path)
        return rkre_fail(err, "no path was given");
    if (rkre_options_check(options, "soc= dict= model= cores=", err) < 0 ||
        option_soc(options, &open.soc, err) < 0 ||
        rkre_option_int(options, "cores", 0, RKRE_MAX_CORES, &cores, err) < 0)
        return -1;
    open.dict_folder = rkre_option_value(options, "dict");
    open.model = rkre_option_value(options, "model");
    open.cores = (unsigned)cores;
    if (!(input->original = rkre_open(path, &open, err)))
        return -1;
    input->dict = rkre_dict_load(rkre_reader_header(input->original)->soc, open.dict_folder, err);
    return input->dict ? 0 : -1;
}

rkre_input *rkre_input_open(const char *path, const rkre_option *options, rkre_error *err)
{
    rkre_input *input = calloc(1, sizeof *input);
    if (!input) {
        (void)rkre_fail_memory(err);
        return NULL;
    }
    if (open_file(rkre_input_share(input), path, options, err) == 0)
        return input;
    rkre_input_free(input);
    return NULL; /* NOLINT(clang-analyzer-unix.Malloc): it had one user, so it is freed */
}

rkre_input *rkre_input_share(rkre_input *input)
{
    input->users++;
    return input;
}

void rkre_input_free(rkre_input *input)
{
    if (!input || --input->users)
        return;
    rkre_reader_free(input->original);
    rkre_dict_free(input->dict);
    free(input);
}

rkre_reader *rkre_input_read(const rkre_input *input, const rkre_option *options, const char *known,
                             rkre_error *err)
{
    if (!input) {
        rkre_error_set(err, "no open file was given");
        return NULL;
    }
    if (rkre_options_check(options, known, err) < 0)
        return NULL;
    return rkre_reader_another(input->original, err);
}

const char *rkre_input_soc(const rkre_input *input)
{
    return rkre_dict_soc(input->dict)->name;
}

const char *rkre_input_field_name(const rkre_input *input, size_t index)
{
    size_t count;
    const rkre_field *fields = rkre_dict_fields(input->dict, &count);
    return index < count ? fields[index].full_name : NULL;
}

rkre_records *rkre_input_summary(rkre_input *input, rkre_error *err)
{
    rkre_results results = {0};
    rkre_summary summary = {0};
    rkre_reader *reader = rkre_input_read(input, NULL, "", err);
    int status = reader ? rkre_summarize(reader, input->dict, &summary, err) : -1;
    if (status == 0)
        rkre_summary_json(&summary, reader, &results.json);
    rkre_summary_free(&summary);
    rkre_results_close(&results, reader);
    return rkre_results_finish(&results, status, err);
}

rkre_records *rkre_input_layers(rkre_input *input, rkre_error *err)
{
    rkre_results results = {0};
    rkre_layer_table table = {0};
    rkre_reader *reader = rkre_input_read(input, NULL, "", err);
    int status = reader ? rkre_layer_table_read(&table, reader, input->dict, err) : -1;
    for (size_t i = 0; status == 0 && i < table.graph->layer_count; i++) {
        rkre_begin_object(&results.json, NULL);
        rkre_layer_table_put(&table, i, &results.json);
        rkre_end_line(&results.json);
    }
    rkre_layer_table_free(&table);
    rkre_results_close(&results, reader);
    return rkre_results_finish(&results, status, err);
}

static int look_up(const rkre_dict *dict, const char *subject, const rkre_option *options,
                   rkre_text *json, rkre_error *err)
{
    size_t count;
    const rkre_register *registers = rkre_dict_registers(dict, &count);
    if (!subject) {
        for (size_t i = 0; i < count; i++)
            rkre_lookup_json(&(rkre_lookup){.reg = &registers[i]}, json);
        return rkre_option_given(options, "set") ? rkre_fail(err, "--set needs a register") : 0;
    }
    rkre_lookup lookup;
    if (rkre_lookup_start(dict, subject, &lookup, err) < 0)
        return -1;
    const char *setting;
    for (size_t i = 0; (setting = rkre_option_nth(options, "set", i)); i++)
        if (rkre_lookup_set(&lookup, setting, err) < 0)
            return -1;
    rkre_lookup_json(&lookup, json);
    return 0;
}

rkre_records *rkre_look_up(const char *subject, const rkre_option *options, rkre_error *err)
{
    const rkre_soc *soc = rkre_soc_default();
    if (rkre_options_check(options, "soc= dict= set=", err) < 0 ||
        option_soc(options, &soc, err) < 0)
        return NULL;
    rkre_results results = {0};
    rkre_dict *dict = rkre_dict_load(soc, rkre_option_value(options, "dict"), err);
    int status = dict ? look_up(dict, subject, options, &results.json, err) : -1;
    rkre_dict_free(dict);
    return rkre_results_finish(&results, status, err);
}
