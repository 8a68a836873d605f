#include <string.h>

#include "cli/cli.h"
#include "core/file.h"
#include "core/writer.h"
#include "formats/assembler.h"
#include "formats/import/import.h"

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

static void add_words(rkre_text *text, const rkre_task *task, int format)
{
    if (format == AS_BINARY) {
        rkre_text_add(text, task->words, task->word_count * sizeof *task->words);
        return;
    }
    for (uint32_t i = 0; i < task->word_count; i++) {
        rkre_text_hex(text, task->words[i], 16);
        rkre_text_puts(text, "\n");
    }
}

static int write_output(const rkre_capture *capture, int format, const char *path, rkre_error *err)
{
    if (format == AS_CAPTURE)
        return rkre_capture_save(capture, path, err);
    rkre_text text = {0};
    for (size_t i = 0; i < capture->event_count; i++) {
        const rkre_event *event = &capture->events[i];
        for (size_t j = 0; event->kind == RKRE_EVENT_SUBMIT && j < event->submit.task_count; j++)
            add_words(&text, &event->submit.tasks[j], format);
    }
    int status =
        text.failed ? rkre_fail_memory(err) : rkre_file_write(path, text.bytes, text.length, err);
    rkre_text_free(&text);
    return status;
}

static int write_edited(const cli_args *args, const rkre_capture *edits, int format,
                        const char *path, rkre_error *err)
{
    cli_input input;
    rkre_capture base = {0};
    if (cli_input_open(args, cli_value(args, "base"), &input, err) < 0)
        return -1;
    int status = rkre_reader_load(input.reader, &base, err);
    if (status == 0 && rkre_apply_edits(&base, edits, err) < 0)
        status = rkre_fail_in(err, "%s", rkre_reader_name(input.reader));
    if (status == 0)
        status = write_output(&base, format, path, err);
    rkre_capture_free(&base);
    cli_input_close(&input);
    return status;
}

static int assemble(const cli_args *args, rkre_capture *capture, rkre_error *err)
{
    const char *path = args->operands[0];
    rkre_open_options how;
    rkre_text text = {0};
    int status = cli_open_options(args, &how, err);
    if (status == 0)
        status = rkre_file_read(path, RKRE_IMPORT_MAX_BYTES, &text, err);
    if (status == 0 && rkre_assemble(rkre_text_string(&text), text.length, &how, capture, err) < 0)
        status = rkre_fail_in(err, "%s", path);
    if (status == 0 && capture->event_count <= 1)
        status = rkre_fail(err, "%s: the listing is empty", path);
    rkre_text_free(&text);
    return status;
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
    if (status == 0)
        status = cli_flag(args, "base") ? write_edited(args, &capture, format, path, err)
                                        : write_output(&capture, format, path, err);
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
