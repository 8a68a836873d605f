#include <inttypes.h>

#include "cli/cli.h"
#include "core/util.h"
#include "core/writer.h"
#include "formats/pack.h"

enum {
    DEFAULT_LEVEL = 9,
    HIGHEST_LEVEL = 19,
};

static const cli_option options[] = {
    {"output", 'o', "FILE", "the pack to write"},
    {"no-weights", 0, NULL, "keep the contents of inputs and outputs only"},
    {"no-data", 0, NULL, "keep no contents of buffers"},
    {"no-paths", 0, NULL, "leave out file names and the command line"},
    {"no-pointers", 0, NULL, "leave out the ioctl arguments, which hold kernel pointers"},
    {"strip", 0, NULL, "--no-weights, --no-paths and --no-pointers together"},
    {"words-only", 0, NULL, "keep buffers, submits and words: no contents, calls or times"},
    {"level", 0, "N", "how hard to compress, from 1 to 19; 9 if absent"},
    {"list", 'l', NULL, "list the captures that each FILE holds, and write nothing"},
    {0},
};

static unsigned what_to_strip(const cli_args *args)
{
    static const struct {
        const char *option;
        unsigned strip;
    } choices[] = {
        {"no-weights", RKRE_STRIP_WEIGHTS},
        {"no-data", RKRE_STRIP_CONTENTS},
        {"no-paths", RKRE_STRIP_PATHS},
        {"no-pointers", RKRE_STRIP_POINTERS},
        {"strip", RKRE_STRIP_WEIGHTS | RKRE_STRIP_PATHS | RKRE_STRIP_POINTERS},
        {"words-only", RKRE_STRIP_CONTENTS | RKRE_STRIP_CALLS},
    };
    unsigned strip = 0;
    for (size_t i = 0; i < RKRE_COUNT(choices); i++)
        if (cli_flag(args, choices[i].option))
            strip |= choices[i].strip;
    return strip;
}

static int add_capture(void *packer, rkre_reader *reader, rkre_error *err)
{
    if (rkre_packer_add(packer, reader, err) < 0)
        return -1;
    cli_remark(rkre_reader_cut(reader));
    if (rkre_reader_data_trouble(reader))
        cli_note("%s", rkre_reader_data_trouble(reader));
    return 0;
}

static int list_capture(void *args, rkre_reader *reader, rkre_error *err)
{
    const rkre_header *header = rkre_reader_header(reader);
    rkre_text text = {0};
    if (cli_flag(args, "json")) {
        rkre_begin_object(&text, NULL);
        rkre_put(&text, "name", rkre_reader_name(reader), "soc", header->soc->name);
        rkre_put_labels(&text, header->labels, header->label_count);
        rkre_end_line(&text);
        return cli_print_last(&text, err);
    }
    rkre_text_safe(&text, rkre_reader_name(reader));
    rkre_text_printf(&text, "  %s ", header->soc->name);
    /* The reader takes only identifiers as labels' names. */
    for (size_t i = 0; i < header->label_count; i++)
        rkre_text_printf(&text, " %s=%" PRId64, header->labels[i].name, header->labels[i].value);
    rkre_text_puts(&text, "\n");
    return cli_print_last(&text, err);
}

static int visit_all(const cli_args *args, int (*visit)(void *, rkre_reader *, rkre_error *),
                     void *context, rkre_error *err)
{
    rkre_open_options how;
    if (cli_open_options(args, &how, err) < 0)
        return -1;
    for (int i = 0; i < args->operand_count; i++)
        if (rkre_open_each(args->operands[i], &how, visit, context, err) < 0)
            return -1;
    return 0;
}

static int run(const cli_args *args, rkre_error *err)
{
    if (cli_flag(args, "list"))
        return visit_all(args, list_capture, (void *)args, err);
    int64_t level = DEFAULT_LEVEL;
    const char *path = cli_required(args, "output", err);
    if (!path || cli_int(args, "level", 1, HIGHEST_LEVEL, &level, err) < 0)
        return -1;
    rkre_pack_options how = {what_to_strip(args), (int)level, cli_value(args, "dict")};
    rkre_packer *packer = rkre_packer_open(path, &how, err);
    if (!packer || visit_all(args, add_capture, packer, err) < 0) {
        rkre_packer_abort(packer);
        return -1;
    }
    return rkre_packer_commit(packer, err);
}

const cli_command cmd_pack = {
    .name = "pack",
    .summary = "make one compressed file of captures, to share or to keep",
    .usage = "[OPTION]... FILE... -o OUT",
    .description =
        "Each FILE is a capture, anything that can be imported, a pack or a folder of them.\n"
        "Every command reads the pack; PACK:NAME names one capture among several. It is a\n"
        "tar archive compressed with zstd, and the same captures give the same bytes.",
    .example = "rkre pack hang.jsonl --strip -o hang.rkre\n"
               "rkre pack sweep/ --words-only -o sweep.rkre\n"
               "rkre pack --list sweep.rkre",
    .common = CLI_JSON | CLI_SOC | CLI_DICT | CLI_NETWORK | CLI_CAPTURES,
    .options = {options},
    .min_operands = 1,
    .max_operands = CLI_MANY,
    .run = run,
};
