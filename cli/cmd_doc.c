#include <limits.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "cli/cli.h"
#include "core/file.h"
#include "dict/doc/seen.h"
#include "dict/save.h"
#include "formats/open.h"
#include "report/reference.h"

enum {
    MARKDOWN,
    HTML,
    HEADER,
    XML,
    SEEN,
};

static const char *const formats[] = {"markdown", "html", "header", "xml", "seen", NULL};
static const char *const endings[] = {".md", ".html", ".h", ".xml", ".json"};

static const cli_option options[] = {
    {"output", 'o', "PATH", "a file, or a folder for all four forms; by default, standard output"},
    {"format", 'f', "FORM", "markdown, html, header, xml or seen; by default, as PATH ends"},
    {0},
};

typedef struct survey {
    const cli_args *args;
    rkre_dict *dict; /* of --soc, or else of the first FILE */
    rkre_seen *seen;
    size_t files;
} survey;

static int start_survey(survey *s, const rkre_soc *soc, rkre_error *err)
{
    s->dict = rkre_dict_load(soc, cli_value(s->args, "dict"), err);
    s->seen = s->dict ? rkre_seen_create(s->dict, err) : NULL;
    return s->seen ? 0 : -1;
}

static int survey_capture(void *context, rkre_reader *reader, rkre_error *err)
{
    survey *s = context;
    const rkre_soc *soc = rkre_reader_header(reader)->soc;
    if (!s->dict && start_survey(s, soc, err) < 0)
        return -1;
    if (!rkre_soc_same(soc, rkre_dict_soc(s->dict)))
        return 0;
    s->files++;
    const rkre_event *event;
    int more;
    while ((more = rkre_reader_next(reader, &event, err)) > 0)
        for (size_t i = 0; event->kind == RKRE_EVENT_SUBMIT && i < event->submit.task_count; i++)
            if (rkre_seen_add(s->seen, &event->submit.tasks[i], err) < 0)
                return -1;
    return more;
}

static int survey_operands(survey *s, rkre_error *err)
{
    const cli_args *args = s->args;
    if (cli_value(args, "soc") || args->operand_count == 0) {
        const rkre_soc *soc = cli_soc(args, err);
        if (!soc || start_survey(s, soc, err) < 0)
            return -1;
    }
    const rkre_open_options how = {.dict_folder = cli_value(args, "dict")};
    for (int i = 0; i < args->operand_count; i++)
        if (rkre_open_each(args->operands[i], &how, survey_capture, s, err) < 0)
            return -1;
    if (args->operand_count && !s->files)
        return rkre_fail(err, "%s: no capture of this SoC", args->operands[0]);
    return 0;
}

static int write_form(const rkre_doc *doc, int format, const char *path, rkre_error *err)
{
    rkre_text text = {0};
    if (format == MARKDOWN)
        rkre_doc_markdown(doc, &text);
    else if (format == HTML)
        rkre_doc_html(doc, &text);
    else if (format == HEADER)
        rkre_doc_header(doc->dict, &text);
    else if (format == XML)
        rkre_doc_xml(doc->dict, &text);
    else if (doc->seen)
        rkre_dict_format(doc->seen, &text);
    else
        return rkre_fail(err, "the dictionary has no seen.json: give the captures to survey");
    int status = text.failed || strcmp(path, "-") == 0
                     ? cli_print(&text, err)
                     : rkre_file_write(path, text.bytes, text.length, err);
    rkre_text_free(&text);
    return status;
}

static int write_folder(const rkre_doc *doc, const char *folder, int first, int last,
                        rkre_error *err)
{
    if (rkre_file_make_folder(folder, err) < 0)
        return -1;
    for (int format = first; format <= last; format++) {
        char path[PATH_MAX + 32];
        snprintf(path, sizeof path, "%s/%s%s", folder,
                 format == SEEN ? "seen" : rkre_dict_soc(doc->dict)->name, endings[format]);
        if (write_form(doc, format, path, err) < 0)
            return -1;
    }
    return 0;
}

static int format_by_ending(const char *path)
{
    const char *ending = strrchr(path, '.');
    for (int format = 0; ending && formats[format]; format++)
        if (strcasecmp(ending, endings[format]) == 0)
            return format;
    return -1;
}

/* A new name with no ending is taken for a folder, unless --format asks for one form. */
static bool is_folder(const char *path, bool one_form)
{
    struct stat status;
    if (!path[0] || strcmp(path, "-") == 0)
        return false;
    if (stat(path, &status) == 0)
        return S_ISDIR(status.st_mode);
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    return !name[0] || (!one_form && !strchr(name, '.'));
}

static int write_output(const cli_args *args, const rkre_doc *doc, rkre_error *err)
{
    const char *path = cli_value(args, "output") ? cli_value(args, "output") : "-";
    bool chosen = cli_value(args, "format") != NULL;
    int format = cli_choice(args, "format", formats, err);
    if (format < 0)
        return -1;
    if (is_folder(path, chosen))
        return write_folder(doc, path, format, chosen ? format : XML, err);
    if (!chosen && format_by_ending(path) >= 0)
        format = format_by_ending(path);
    return write_form(doc, format, path, err);
}

static int document(const survey *s, rkre_error *err)
{
    json_t *seen = s->files ? rkre_seen_file(s->seen, s->files, err) : NULL;
    if (s->files && !seen)
        return -1;
    rkre_reference *reference = rkre_reference_open(s->dict, seen, err);
    int status = reference ? write_output(s->args, rkre_reference_doc(reference), err) : -1;
    rkre_reference_free(reference);
    json_decref(seen);
    return status;
}

static int run(const cli_args *args, rkre_error *err)
{
    survey s = {.args = args};
    int status = survey_operands(&s, err) < 0 ? -1 : document(&s, err);
    rkre_seen_free(s.seen);
    rkre_dict_free(s.dict);
    return status;
}

const cli_command cmd_doc = {
    .name = "doc",
    .summary = "generate the ISA reference, a C header or Mesa's XML",
    .usage = "[-o PATH] [--format FORM] [FILE...]",
    .description =
        "Writes the dictionary of a SoC as the ISA reference (Markdown, or one searchable\n"
        "page that works offline), as a C header with packing macros, or as rules-ng XML.\n"
        "With FILEs or folders, the values seen are those of their captures of that SoC;\n"
        "--format seen writes these as a dictionary's seen.json.",
    .example = "rkre doc -o rk3588.html\n"
               "rkre doc --soc rk3576 --format header > rk3576_npu.h\n"
               "rkre doc -o reference/",
    .common = CLI_SOC | CLI_DICT | CLI_CAPTURES,
    .options = {options},
    .max_operands = CLI_MANY,
    .run = run,
};
