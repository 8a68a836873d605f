/* Opens a command's FILE and dictionary. */
#include "cli/cli.h"
#include "formats/open.h"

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
    *options = (rkre_open_options){.dict_folder = cli_value(args, "dict")};
    return cli_flag(args, "soc") && !(options->soc = cli_soc(args, err)) ? -1 : 0;
}

int cli_input_open(const cli_args *args, const char *path, cli_input *input, rkre_error *err)
{
    *input = (cli_input){0};
    rkre_open_options options;
    if (cli_open_options(args, &options, err) < 0)
        return -1;
    if (!(input->reader = rkre_open(path, &options, err)))
        return -1;
    input->dict = rkre_dict_load(rkre_reader_header(input->reader)->soc, options.dict_folder, err);
    if (input->dict)
        return 0;
    cli_input_close(input);
    return -1;
}

void cli_input_close(cli_input *input)
{
    if (input->reader)
        cli_remark(rkre_reader_cut(input->reader));
    rkre_reader_free(input->reader);
    rkre_dict_free(input->dict);
    *input = (cli_input){0};
}
