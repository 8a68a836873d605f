/* Opens a command's FILE and dictionary. */
#include <string.h>
#include <sys/stat.h>

#include "cli/cli.h"
#include "formats/open.h"
#include "formats/rknn.h"
#include "replay/gaps.h"

const rkre_soc *cli_soc(const cli_args *args, rkre_error *err)
{
    const char *name = cli_value(args, "soc");
    return name ? rkre_soc_by_name(name, err) : rkre_soc_default();
}

rkre_dict *cli_dict(const cli_args *args, rkre_error *err)
{
    const rkre_soc *soc = cli_soc(args, err);
    return soc ? rkre_dict_load(soc, cli_value(args, "dict"), err) : NULL;
}

int cli_open_options(const cli_args *args, rkre_open_options *options, rkre_error *err)
{
    int64_t cores = 0;
    bool network = args->command->common & CLI_NETWORK;
    if (network && cli_int(args, "cores", 1, RKRE_MAX_CORES, &cores, err) < 0)
        return -1;
    *options = (rkre_open_options){.dict_folder = cli_value(args, "dict"),
                                   .model = network ? cli_value(args, "model") : NULL,
                                   .cores = (unsigned)cores};
    return cli_flag(args, "soc") && !(options->soc = cli_soc(args, err)) ? -1 : 0;
}

static int open_input(const char *path, const rkre_open_options *options, cli_input *input,
                      rkre_error *err)
{
    if (!(input->reader = rkre_open(path, options, err)))
        return -1;
    input->dict = rkre_dict_load(rkre_reader_header(input->reader)->soc, options->dict_folder, err);
    if (input->dict)
        return 0;
    cli_input_close(input);
    return -1;
}

int cli_input_open(const cli_args *args, const char *path, cli_input *input, rkre_error *err)
{
    *input = (cli_input){0};
    rkre_open_options options;
    return cli_open_options(args, &options, err) < 0 ? -1 : open_input(path, &options, input, err);
}

int cli_program_open(const cli_args *args, const char *path, bool placed, cli_input *input,
                     rkre_error *err)
{
    *input = (cli_input){0};
    rkre_open_options options;
    if (cli_open_options(args, &options, err) < 0)
        return -1;
    options.cores = options.cores ? options.cores : 1;
    options.placed = placed;
    return open_input(path, &options, input, err);
}

static bool is_model(const cli_input *input)
{
    return strcmp(rkre_reader_header(input->reader)->source, "rknn") == 0;
}

static bool is_plain_file(const char *path)
{
    struct stat about;
    return stat(path, &about) == 0 && S_ISREG(about.st_mode);
}

static int join_either(const cli_input inputs[2], const char *model, rkre_error *err)
{
    rkre_error why[2];
    bool joined[2];
    for (int side = 0; side < 2; side++)
        joined[side] = rkre_rknn_join(inputs[side].reader, model, &why[side]) == 0;
    if (!joined[0] && !joined[1])
        return rkre_fail(err, "%s", why[0].text);
    for (int side = 0; side < 2; side++) {
        if (!joined[side] && !rkre_reader_header(inputs[side].reader)->graph)
            cli_remark(why[side].text);
        if (rkre_reader_rewind(inputs[side].reader, err) < 0)
            return -1;
    }
    return 0;
}

int cli_pair_open(const cli_args *args, bool one_program, cli_input inputs[2], rkre_error *err)
{
    inputs[0] = inputs[1] = (cli_input){0};
    rkre_open_options options;
    if (cli_open_options(args, &options, err) < 0)
        return -1;
    const char *model = options.model;
    options.model = NULL;
    bool of_layers = cli_flag(args, "layer");
    /* A pipe cannot be opened again. */
    one_program |=
        of_layers && !(is_plain_file(args->operands[0]) && is_plain_file(args->operands[1]));
    options.cores = options.cores ? options.cores : one_program;
    for (int side = 0; side < 2; side++)
        if (open_input(args->operands[side], &options, &inputs[side], err) < 0)
            return -1;
    int side = is_model(&inputs[1]);
    if (!options.cores && of_layers && is_model(&inputs[0]) != side) {
        options.cores = 1;
        cli_input_close(&inputs[side]);
        if (open_input(args->operands[side], &options, &inputs[side], err) < 0)
            return -1;
    }
    return model ? join_either(inputs, model, err) : 0;
}

void cli_note_guesses(const rkre_reader *reader)
{
    rkre_text notes = {0};
    rkre_import_guesses(reader, &notes);
    cli_note_lines(&notes);
    rkre_text_free(&notes);
}

void cli_note_gaps(rkre_reader *reader, const rkre_dict *dict)
{
    rkre_text text = {0};
    rkre_error why;
    if (rkre_gaps_text(reader, dict, &text, &why) < 0)
        cli_note("the software NPU may lack more: %s", why.text);
    for (const char *line = rkre_text_string(&text), *end; (end = strchr(line, '\n'));
         line = end + 1)
        cli_note("the software NPU lacks %.*s", (int)(end - line), line);
    rkre_text_free(&text);
}

void cli_input_close(cli_input *input)
{
    if (input->reader)
        cli_remark(rkre_reader_cut(input->reader));
    rkre_reader_free(input->reader);
    rkre_dict_free(input->dict);
    *input = (cli_input){0};
}
