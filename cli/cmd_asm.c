#include <inttypes.h>

#include "cli/cli.h"
#include "core/file.h"
#include "core/writer.h"
#include "formats/assembler.h"

enum {
    AS_CAPTURE,
    AS_HEX,
    AS_BINARY,
};

static const cli_option options[] = {
    {"output", 'o', "FILE", "where to write; standard output if absent"},
    {"format", 0, "FORMAT", "capture (the default), hex (a word per line) or bin (raw words)"},
    {"base", 0, "FILE", "the capture that was listed, for its contents and its other tasks"},
    {0},
};

typedef struct output {
    int format;
    rkre_writer *writer; /* for a capture */
    rkre_outfile words;
} output;

static int write_event(void *context, const rkre_event *event, rkre_error *err)
{
    output *out = context;
    if (out->writer)
        return rkre_writer_add(out->writer, event, err);
    for (size_t i = 0; event->kind == RKRE_EVENT_SUBMIT && i < event->submit.task_count; i++) {
        const rkre_task *task = &event->submit.tasks[i];
        if (out->format == AS_BINARY)
            fwrite(task->words, sizeof *task->words, task->word_count, out->words.stream);
        for (uint32_t j = 0; out->format == AS_HEX && j < task->word_count; j++)
            fprintf(out->words.stream, "%016" PRIx64 "\n", task->words[j]);
    }
    return 0;
}

/* `base` may be NULL. */
static int write_output(const rkre_capture *listed, rkre_reader *base, int format, const char *path,
                        rkre_error *err)
{
    output out = {.format = format};
    const rkre_header *header = base ? rkre_reader_header(base) : &listed->header;
    if (format == AS_CAPTURE ? !(out.writer = rkre_writer_open(path, header, err))
                             : rkre_outfile_open(&out.words, path, err) < 0)
        return -1;
    int status = base ? rkre_apply_edits(base, listed, write_event, &out, err) : 0;
    for (size_t i = 0; !base && status == 0 && i < listed->event_count; i++)
        status = write_event(&out, &listed->events[i], err);
    if (status == 0)
        return out.writer ? rkre_writer_commit(out.writer, err)
                          : rkre_outfile_commit(&out.words, err);
    rkre_writer_abort(out.writer);
    rkre_outfile_abort(&out.words);
    return -1;
}

static int assemble(const cli_args *args, rkre_capture *capture, rkre_error *err)
{
    const char *path = args->operands[0];
    rkre_open_options how;
    if (cli_open_options(args, &how, err) < 0 || rkre_assemble_file(path, &how, capture, err) < 0)
        return -1;
    return capture->event_count > 1 ? 0 : rkre_fail(err, "%s: the listing is empty", path);
}

static int run(const cli_args *args, rkre_error *err)
{
    static const char *const formats[] = {"capture", "hex", "bin", NULL};
    const char *path = cli_flag(args, "output") ? cli_value(args, "output") : "-";
    int format = cli_choice(args, "format", formats, err);
    if (format == AS_BINARY && !cli_flag(args, "output"))
        return rkre_fail(err, "--format bin needs -o FILE, or -o - for standard output");
    rkre_capture capture = {0};
    int status = format < 0 ? -1 : assemble(args, &capture, err);
    cli_input base = {0};
    if (status == 0 && cli_flag(args, "base"))
        status = cli_input_open(args, cli_value(args, "base"), &base, err);
    if (status == 0)
        status = write_output(&capture, base.reader, format, path, err);
    cli_input_close(&base);
    rkre_capture_free(&capture);
    return status;
}

const cli_command cmd_asm = {
    .name = "asm",
    .summary = "assemble a listing into a capture or raw words",
    .usage = "[OPTION]... LISTING",
    .description =
        "LISTING is the output of `rkre dump --asm`, edited or not: a line per word, as\n"
        "REGISTER FIELD=VALUE... Unedited, it gives the same words back. A listing has no\n"
        "buffer contents; --base takes them from the original, so that `rkre replay` can\n"
        "tell whether the edit changed the result.",
    .example = "rkre dump --asm matmul.jsonl > matmul.s\n"
               "rkre asm matmul.s --base matmul.jsonl -o edited.jsonl\n"
               "rkre asm matmul.s --format bin -o regcmd.bin",
    .common = CLI_SOC | CLI_DICT,
    .options = {options},
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
