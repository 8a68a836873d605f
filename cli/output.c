/* Standard output and standard error. */
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/cli.h"

static bool reader_left;

static int fail_output(rkre_error *err)
{
    reader_left |= errno == EPIPE;
    return rkre_fail_errno(err, "standard output: cannot write");
}

int cli_print(rkre_text *text, rkre_error *err)
{
    if (text->failed)
        return rkre_fail_memory(err);
    size_t length = text->length;
    size_t written = fwrite(rkre_text_string(text), 1, length, stdout);
    rkre_text_reset(text);
    return written == length ? 0 : fail_output(err);
}

int cli_print_last(rkre_text *text, rkre_error *err)
{
    int status = cli_print(text, err);
    rkre_text_free(text);
    return status;
}

int cli_flush(rkre_error *err)
{
    return fflush(stdout) == 0 && !ferror(stdout) ? 0 : fail_output(err);
}

void cli_note(const char *format, ...)
{
    char line[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    rkre_text text = {0};
    rkre_text_safe(&text, line);
    /* Keeps the order when both streams go to one place. */
    fflush(stdout);
    fprintf(stderr, "rkre: %s\n", text.failed ? "out of memory" : rkre_text_string(&text));
    rkre_text_free(&text);
}

static rkre_text remarks; /* each ends with its NUL */
static size_t last_remark;

void cli_note_lines(const rkre_text *lines)
{
    for (const char *line = rkre_text_string(lines); *line; line += *line == '\n') {
        int length = (int)strcspn(line, "\n");
        if (length)
            cli_note("%.*s", length, line);
        line += length;
    }
}

void cli_remark(const char *remark)
{
    if (!remark)
        return;
    last_remark = remarks.length;
    rkre_text_add(&remarks, remark, strlen(remark) + 1);
}

void cli_conclude(const char *error)
{
    if (error && reader_left)
        return;
    if (error && last_remark < remarks.length && !strstr(error, remarks.bytes + last_remark))
        cli_note("%s (%s)", error, remarks.bytes + last_remark);
    else if (error)
        cli_note("%s", error);
    for (size_t at = 0; !error && at < remarks.length; at += strlen(remarks.bytes + at) + 1)
        cli_note("%s", remarks.bytes + at);
    rkre_text_free(&remarks);
}

bool cli_colour(void)
{
    const char *terminal = getenv("TERM"), *refusal = getenv("NO_COLOR");
    return isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
           !(terminal && strcmp(terminal, "dumb") == 0);
}
