#include "cli/learned.h"
#include "cli/learning.h"
#include "formats/open.h"
#include "learn/proposal.h"

static int tell(const cli_args *args, const rkre_learner *learner, rkre_error *err)
{
    const char *output = cli_value(args, "output");
    if (output && rkre_proposal_write(learner, output, err) < 0)
        return -1;
    return cli_print_learned(learner, cli_flag(args, "json"), cli_flag(args, "all"), err);
}

static int add_marked(void *context, rkre_reader *reader, rkre_error *err)
{
    return rkre_layouts_add(context, reader, err);
}

static int learn_layouts(const cli_args *args, rkre_error *err)
{
    if (cli_flag(args, "output") || cli_flag(args, "like"))
        return rkre_fail(err, "--layouts prints its formulas, and takes neither -o nor --like");
    rkre_layouts layouts = {0};
    rkre_open_options open;
    int status = cli_open_options(args, &open, err);
    for (int i = 0; i < args->operand_count && status == 0; i++)
        status = rkre_open_each(args->operands[i], &open, add_marked, &layouts, err);
    if (status == 0)
        status = rkre_layouts_solve(&layouts, err);
    if (status == 0)
        status = cli_print_layouts(&layouts, cli_flag(args, "json"), err);
    rkre_layouts_free(&layouts);
    return status;
}

static int run(const cli_args *args, rkre_error *err)
{
    if (cli_flag(args, "layouts"))
        return learn_layouts(args, err);
    cli_learning learning;
    int status = cli_learn(args, &learning, err) < 0 ? -1 : tell(args, learning.learner, err);
    cli_learning_clear(&learning);
    return status;
}

static const cli_option options[] = {
    {"output", 'o', "DIR", "write a proposed dictionary, for --dict and for rkre merge"},
    {"op", 0, "NAME", "gemm or conv: learn that operator from the layers of .rknn models"},
    {"hold-back", 0, "MODEL", "with --op, only test on this model; may be repeated"},
    {"like", 0, "SOC", "map the registers afresh, and name them after this chip's"},
    {"ignore-label", 0, "NAME", "keep this label out of formulas; may be repeated"},
    {"layouts", 0, NULL, "find how B is packed, from captures made with --fill index"},
    {"all", 0, NULL, "also list the fields that never change"},
    {0},
};

const cli_command cmd_learn = {
    .name = "learn",
    .summary = "find each field's formula over the labels of captures",
    .usage = "[OPTION]... FILE...",
    .description =
        "Finds, for each field, the simplest formula over the captures' labels and tile\n"
        "variables that fits every task. It holds a fifth of the captures back, and reports the\n"
        "score on them, the range covered and any rival that fits as well. Noise gets no\n"
        "formula. Bits that lie in no known field get proposed fields. A FILE may be a pack or a\n"
        "folder of captures.\n"
        "\n"
        "With --op conv, each FILE is a .rknn model, whose graph labels its layers. Whole models "
        "are\n"
        "held back, and a formula may miss a few layers, which are listed.",
    .example = "rkre learn sweep/ -o proposal\n"
               "rkre learn --op conv models/*.rknn\n"
               "rkre learn --like rk3588 rk3568-sweep/ -o proposal",
    .common = CLI_JSON | CLI_SOC | CLI_DICT | CLI_CAPTURES,
    .options = {options},
    .min_operands = 1,
    .max_operands = CLI_MANY,
    .run = run,
};
