#include <stdlib.h>
#include <string.h>

#include "cli/cli.h"
#include "core/file.h"
#include "core/npy.h"
#include "dump/layers.h"
#include "replay/tensors.h"

typedef struct saver {
    const char *folder;
    size_t layer_count, saved;
    rkre_text *files; /* by layer: the paths of its outputs, as elements of a JSON array */
} saver;

static int save(void *context, const rkre_layer_tensor *found, rkre_error *err)
{
    saver *s = context;
    const rkre_shape *shape = &found->tensor->shape;
    if (shape->rank > RKRE_NPY_MAX_RANK || found->layer->index >= s->layer_count)
        return 0;
    rkre_text path = {0};
    rkre_text_printf(&path, "%s/", s->folder);
    rkre_layer_file_stem(found->layer, &path);
    if (found->layer->outputs.count > 1)
        rkre_text_printf(&path, ".%zu", found->position);
    rkre_text_puts(&path, ".npy");
    float *values = rkre_stored_read(found->tensor, found->bytes, found->size, err);
    int status = !values || (!s->saved++ && rkre_file_make_folder(s->folder, err) < 0)
                     ? -1
                     : rkre_npy_write(rkre_text_string(&path), RKRE_FP32, shape->sizes, shape->rank,
                                      values, err);
    rkre_put_item(&s->files[found->layer->index],
                  RKRE_OBJECT("name", found->tensor->name, "file", &path));
    rkre_text_free(&path);
    free(values);
    return status;
}

static size_t count_unsaved(const saver *s, const rkre_graph *graph, const bool *chosen)
{
    size_t count = 0;
    for (const rkre_layer *layer = graph->layers; layer < graph->layers + graph->layer_count;
         layer++)
        count += rkre_layer_is_chosen(chosen, layer) && layer->outputs.count &&
                 strcmp(layer->op, "InputOperator") != 0 && !s->files[layer->index].length;
    return count;
}

/* The verdicts go to standard error, beside the table. */
static int save_tensors(const cli_args *args, const cli_input *input, saver *s, rkre_error *err)
{
    rkre_replay_setup run;
    int status = rkre_replay_set_up(&run, input->reader, input->dict, args->options, err);
    if (status == 0 && (status = rkre_replay_tensors(&run, save, s, err)) == 0) {
        const rkre_header *header = rkre_reader_header(input->reader);
        bool passes = rkre_verdicts_pass(&run.verdicts);
        size_t unsaved = count_unsaved(s, header->graph, run.layers);
        rkre_text text = {0};
        rkre_verdicts_text(&run.verdicts, header, rkre_device_about(run.device), &text);
        rkre_text_printf(&text, "wrote %zu tensor%s to %s", s->saved, rkre_plural(s->saved),
                         s->folder);
        if (unsaved)
            rkre_text_printf(&text, "; none for %zu layer%s%s", unsaved, rkre_plural(unsaved),
                             passes ? ", whose output stays with the CPU or has an unknown layout"
                                    : "");
        cli_note_lines(&text);
        rkre_text_free(&text);
        status = passes ? CLI_OK : CLI_FINDINGS;
    }
    rkre_replay_setup_free(&run);
    return status;
}

static int list(const cli_args *args, const cli_input *input, const bool *chosen, const saver *s,
                rkre_error *err)
{
    rkre_layer_table table;
    rkre_text text = {0};
    int status = rkre_layer_table_read(&table, input->reader, input->dict, err);
    if (status == 0 && !cli_flag(args, "json"))
        rkre_layer_table_text(&table, chosen, cli_flag(args, "long"), &text);
    for (size_t i = 0; status == 0 && cli_flag(args, "json") && i < table.graph->layer_count; i++) {
        if (!rkre_layer_is_chosen(chosen, &table.graph->layers[i]))
            continue;
        rkre_begin_object(&text, NULL);
        rkre_layer_table_put(&table, i, &text);
        if (s->folder) {
            rkre_begin_array(&text, "files");
            rkre_put_json(&text, s->files[i].bytes, s->files[i].length);
            rkre_end_array(&text);
        }
        rkre_end_line(&text);
    }
    rkre_layer_table_free(&table);
    return status < 0 ? -1 : cli_print_last(&text, err);
}

static int show(const cli_args *args, const cli_input *input, const bool *chosen, rkre_error *err)
{
    const rkre_graph *graph = rkre_reader_graph(input->reader, err);
    if (!graph)
        return -1;
    saver s = {cli_value(args, "tensors"), graph->layer_count,
               .files = calloc(graph->layer_count + 1, sizeof *s.files)};
    int status = !s.files   ? rkre_fail_memory(err)
                 : s.folder ? save_tensors(args, input, &s, err)
                            : CLI_OK;
    if (status >= 0 && list(args, input, chosen, &s, err) < 0)
        status = -1;
    for (size_t i = 0; s.files && i < s.layer_count; i++)
        rkre_text_free(&s.files[i]);
    free(s.files);
    return status;
}

static const cli_option replay_options[] = {
    {"input", 0, "FILE", "a model's next input, as .npy; random if left out"},
    {"nhwc", 0, NULL, "input images are NHWC, not NCHW"},
    {"seed", 0, "N", "of a model's random inputs; 1 by default"},
    {"device", 0, "PATH", "virtual (the default), a board's node, or auto to find it"},
    {"force", 0, NULL, "run on a board even if lint finds errors"},
    {0},
};

static int run(const cli_args *args, rkre_error *err)
{
    cli_input input;
    bool *chosen = NULL;
    for (const cli_option *option = replay_options; option->name; option++)
        if (cli_flag(args, option->name) && !cli_flag(args, "tensors"))
            return rkre_fail(err, "--%s needs --tensors", option->name);
    if (cli_program_open(args, args->operands[0], false, &input, err) < 0)
        return -1;
    int status = rkre_layers_choose(args->options, input.reader, &chosen, err);
    if (status == 0)
        status = show(args, &input, chosen, err);
    free(chosen);
    cli_input_close(&input);
    return status;
}

static const cli_option options[] = {
    {"long", 'l', NULL, "also each layer's tensors, attributes, and what its tasks compute"},
    {"tensors", 0, "DIR", "replay, and write each layer's output there as .npy"},
    {0},
};

const cli_command cmd_layers = {
    .name = "layers",
    .summary = "list a network's layers, with their work and traffic",
    .usage = "[OPTION]... FILE",
    .description =
        "FILE is a .rknn model or a recorded run of one. Each node of the graph gets a row, the\n"
        "CPU's too. Multiply-adds and the bytes read and written are counted from the registers\n"
        "of its tasks: those of the program for one core, or those that ran.\n"
        "\n"
        "--tensors runs the model, or a capture's first inference, a layer at a time. The files\n"
        "are float32, dequantized and NCHW. It exits with 1 if a job hangs, or gives other "
        "outputs\n"
        "than those recorded.",
    .example = "rkre layers model.rknn\n"
               "rkre layers --long --layer Resize,12-14 model.rknn\n"
               "rkre layers --model model.rknn run.jsonl\n"
               "rkre layers --input image.npy --tensors out model.rknn",
    .common = CLI_JSON | CLI_SOC | CLI_DICT | CLI_NETWORK | CLI_LAYER,
    .options = {options, replay_options},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
