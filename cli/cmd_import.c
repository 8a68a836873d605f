#include <stdio.h>
#include <string.h>

#include "cli/cli.h"
#include "core/util.h"
#include "core/writer.h"

static const cli_option options[] = {
    {"output", 'o', "FILE", "the capture to write; - for standard output, without contents"},
    {"label", 0, "NAME=INT", "a fact for `rkre learn`, such as m=4; may be repeated"},
    {0},
};

static int add_labels(const cli_args *args, rkre_header *header, rkre_error *err)
{
    const char *label = NULL;
    for (size_t i = 0; (label = cli_nth(args, "label", i)); i++) {
        char name[2 * sizeof header->labels->name];
        size_t length = strcspn(label, "=");
        int64_t value = 0;
        if (!label[length] || !rkre_parse_int(label + length + 1, &value))
            return rkre_fail(err, "--label: expected NAME=INT, not '%s'", label);
        snprintf(name, sizeof name, "%.*s", (int)length, label);
        if (rkre_header_set_label(header, name, value, err) < 0)
            return rkre_fail_in(err, "--label");
    }
    return 0;
}

static int copy_events(rkre_reader *reader, const rkre_header *header, const char *path,
                       rkre_error *err)
{
    rkre_writer *writer = rkre_writer_open(path, header, err);
    const rkre_event *event = NULL;
    int status = writer ? 1 : -1;
    while (status > 0 && (status = rkre_reader_next(reader, &event, err)) > 0)
        if (rkre_writer_add(writer, event, err) < 0)
            status = -1;
    if (status == 0)
        return rkre_writer_commit(writer, err);
    rkre_writer_abort(writer);
    return -1;
}

static int run(const cli_args *args, rkre_error *err)
{
    const char *path = cli_required(args, "output", err);
    cli_input input;
    if (!path || cli_input_open(args, args->operands[0], &input, err) < 0)
        return -1;
    rkre_header header = {0};
    bool failed = rkre_header_copy(&header, rkre_reader_header(input.reader), err) < 0 ||
                  add_labels(args, &header, err) < 0 ||
                  copy_events(input.reader, &header, path, err) < 0;
    if (!failed && rkre_reader_data_trouble(input.reader))
        cli_note("%s", rkre_reader_data_trouble(input.reader));
    rkre_header_free(&header);
    cli_input_close(&input);
    return failed ? -1 : CLI_OK;
}

const cli_command cmd_import = {
    .name = "import",
    .summary = "convert another project's dump, a model or pasted hex to a capture",
    .usage = "[OPTION]... FILE -o OUT",
    .description =
        "Every command reads these formats directly, and tells them apart by content. Convert\n"
        "a file to give it labels for `rkre learn`, or to read it with jq. FILE may be a\n"
        "folder that holds one dump, or PACK:NAME for one member of a pack. What the source\n"
        "does not tell is listed in the capture's header as unknown.",
    .example = "rkre import model.rknn -o model.jsonl\n"
               "rkre import regcmd.txt --label m=4 --label k=32 --label n=32 -o 4x32x32.jsonl",
    .common = CLI_SOC | CLI_DICT,
    .options = {options},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
