#include <stdlib.h>

#include "cli/cli.h"
#include "dump/layers.h"

static int list(const cli_args *args, const cli_input *input, const bool *chosen, rkre_error *err)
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
        rkre_end_line(&text);
    }
    rkre_layer_table_free(&table);
    return status < 0 ? -1 : cli_print_last(&text, err);
}

static int run(const cli_args *args, rkre_error *err)
{
    cli_input input;
    bool *chosen = NULL;
    if (cli_program_open(args, args->operands[0], false, &input, err) < 0)
        return -1;
    int status = rkre_layers_choose(args->options, input.reader, &chosen, err);
    if (status == 0)
        status = list(args, &input, chosen, err);
    free(chosen);
    cli_input_close(&input);
    return status;
}

static const cli_option options[] = {
    {"long", 'l', NULL, "also each layer's tensors, attributes, and what its tasks compute"},
    {0},
};

const cli_command cmd_layers = {
    .name = "layers",
    .summary = "list a network's layers, with their work and traffic",
    .usage = "[OPTION]... FILE",
    .description =
        "FILE is a .rknn model or a recorded run of one. Each node of the graph gets a row, the\n"
        "CPU's too. Multiply-adds and the bytes read and written are counted from the registers\n"
        "of its tasks: those of the program for one core, or those that ran.",
    .example = "rkre layers model.rknn\n"
               "rkre layers --long --layer Resize,12-14 model.rknn\n"
               "rkre layers --model model.rknn run.jsonl",
    .common = CLI_JSON | CLI_SOC | CLI_DICT | CLI_NETWORK | CLI_LAYER,
    .options = {options},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
