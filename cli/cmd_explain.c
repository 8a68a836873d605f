#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/cli.h"
#include "core/file.h"
#include "core/members.h"
#include "lint/explain.h"

static void add_json(const rkre_explanation *item, rkre_text *text)
{
    rkre_begin_object(text, NULL);
    rkre_put(text, "kind", item->kind, "line", item->line, "count", item->count, "message",
             &item->quote);
    rkre_put_json(text, item->members.bytes, item->members.length);
    rkre_put(text, "summary", &item->summary);
    rkre_begin_array(text, "causes");
    for (size_t i = 0; i < json_array_size(item->causes); i++)
        rkre_put_item(text, json_string_value(json_array_get(item->causes, i)));
    rkre_end_array(text);
    rkre_begin_array(text, "notes");
    for (size_t i = 0; i < item->note_count; i++)
        rkre_put_item(text,
                      RKRE_OBJECT("label", item->notes[i].label, "text", &item->notes[i].text));
    rkre_end_array(text);
    rkre_end_line(text);
}

/* One failure is often several messages, and its causes are printed under the first. */
static const rkre_explanation *first_with_causes(const rkre_explained *explained,
                                                 const rkre_explanation *item)
{
    const rkre_explanation *first = explained->items;
    while (first != item && !json_equal(first->causes, item->causes))
        first++;
    return json_array_size(item->causes) && !json_object_get(item->facts, "task") ? first : item;
}

static void add_text(const rkre_explanation *item, const rkre_explanation *first, rkre_text *text)
{
    rkre_text_printf(text, "line %llu", (unsigned long long)item->line);
    if (item->count > 1)
        rkre_text_printf(text, " (%llu times)", (unsigned long long)item->count);
    rkre_text_puts(text, cli_colour() ? ": \033[1m" : ": ");
    rkre_text_safe(text, rkre_text_string(&item->summary));
    rkre_text_printf(text, "%s [%s]\n", cli_colour() ? "\033[0m" : "", item->kind);
    /* Whole lines, so that they can be searched; the terminal wraps them. */
    for (size_t i = 0; i < (first == item ? item->note_count : item->first_guess); i++) {
        const char *label = item->notes[i].label;
        bool same =
            i && strcmp(label, item->notes[i - 1].label) == 0 && strcmp(label, "cause") != 0;
        rkre_text_printf(text, "  %s%-*s", same ? "" : label, same ? 9 : 9 - (int)strlen(label),
                         same ? "" : ":");
        rkre_text_safe(text, rkre_text_string(&item->notes[i].text));
        rkre_text_puts(text, "\n");
    }
    if (first != item)
        rkre_text_printf(text, "  cause:   As for line %llu.\n", (unsigned long long)first->line);
}

static int print_all(const cli_args *args, const rkre_explained *explained, rkre_error *err)
{
    rkre_text text = {0};
    bool json = cli_flag(args, "json");
    for (size_t i = 0; i < explained->count; i++) {
        rkre_text_puts(&text, i && !json ? "\n" : "");
        const rkre_explanation *item = &explained->items[i];
        if (json)
            add_json(item, &text);
        else
            add_text(item, first_with_causes(explained, item), &text);
    }
    int status = cli_print_last(&text, err);
    if (!explained->count)
        cli_note("found no message or failed submit that explain knows");
    if (explained->left_out)
        cli_note("left out %llu more messages", (unsigned long long)explained->left_out);
    return status;
}

/* Looks only at a regular file, since a pipe would lose what was read. */
static bool is_capture_file(const char *path)
{
    char start[16];
    struct stat status;
    FILE *file = stat(path, &status) == 0 && S_ISREG(status.st_mode) ? fopen(path, "rb") : NULL;
    if (!file)
        return false;
    size_t length = fread(start, 1, sizeof start, file);
    fclose(file);
    return rkre_reader_recognizes(start, length);
}

static int read_log(const cli_args *args, const char *path, const cli_input *input,
                    rkre_explained *explained, rkre_error *err)
{
    rkre_explain_options known = {.dict_folder = cli_value(args, "dict"),
                                  .driver = cli_value(args, "driver")};
    if (cli_choice(args, "driver", rkre_driver_names, err) < 0 ||
        (cli_flag(args, "soc") && !(known.soc = cli_soc(args, err))))
        return -1;
    if (input->reader)
        known.soc = rkre_dict_soc(input->dict);
    const char *file;
    for (size_t i = 0; (file = cli_nth(args, "messages", i)); i++)
        if (rkre_catalog_add(&explained->catalog, file, err) < 0)
            return -1;
    rkre_text log = {0};
    if (strcmp(path, "-") == 0 && isatty(STDIN_FILENO))
        cli_note("paste the log, then press Ctrl-D");
    int status = rkre_file_read(path, RKRE_EXPLAIN_MAX_LOG, &log, err);
    if (status == 0)
        status = rkre_explain_log(rkre_text_string(&log), log.length, &known, explained, err);
    rkre_text_free(&log);
    return status;
}

static int explain(const cli_args *args, cli_input *input, rkre_explained *explained,
                   rkre_error *err)
{
    const char *path = args->operand_count ? args->operands[0] : "-";
    const char *capture = args->operand_count > 1 ? args->operands[1] : cli_value(args, "capture");
    if (capture && cli_input_open(args, capture, input, err) < 0)
        return -1;
    bool is_capture = is_capture_file(path);
    if (!is_capture && read_log(args, path, input, explained, err) < 0)
        return -1;
    if (is_capture && capture)
        return rkre_fail(err, "%s: this is a capture, where the log should be", path);
    if (is_capture && (cli_input_open(args, path, input, err) < 0 ||
                       rkre_explain_failures(input->reader, explained, err) < 0))
        return -1;
    if (input->reader && rkre_explain_locate(input->reader, input->dict, explained, err) < 0)
        return -1;
    return print_all(args, explained, err);
}

static int run(const cli_args *args, rkre_error *err)
{
    cli_input input = {0};
    rkre_explained explained = {0};
    int status = explain(args, &input, &explained, err);
    rkre_explained_free(&explained);
    cli_input_close(&input);
    return status;
}

static const cli_option options[] = {
    {"capture", 'c', "FILE", "a capture of the failing program, to find the task in"},
    {"driver", 0, "NAME", "rknpu or rocket, if the log does not say"},
    {"messages", 0, "FILE", "further messages and causes, as JSON; may be repeated"},
    {0},
};

const cli_command cmd_explain = {
    .name = "explain",
    .summary = "explain pasted runtime or kernel errors",
    .usage = "[LOG [CAPTURE]]",
    .description =
        "Reads a log of librknnrt, rkllm, the toolkit, rknpu or rocket from LOG or standard\n"
        "input, and explains each distinct message once. Causes are ranked by the versions,\n"
        "chip and other messages in the log, so give it whole. With a capture it names the\n"
        "task that a timeout or a page fault points at, and what lint finds there. Given a\n"
        "capture alone, it explains the submits that failed in it.",
    .example = "dmesg | rkre explain\n"
               "rkre explain run.log --capture job.jsonl",
    .common = CLI_JSON | CLI_SOC | CLI_DICT | CLI_NETWORK,
    .options = {options},
    .max_operands = 2,
    .run = run,
};
