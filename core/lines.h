/* Lines of text as people paste and save them: logs, dumps and listings. */
#ifndef RKRE_CORE_LINES_H
#define RKRE_CORE_LINES_H

#include "core/text.h"

typedef struct rkre_lines {
    const uint8_t *bytes; /* the text, as UTF-8 with no byte order mark */
    size_t size, at;
    char *converted;
    bool keeps_tabs; /* set it after rkre_lines_start, for a table */
    uint64_t number; /* of the line last given, from 1 */
    rkre_text line;  /* `line.failed` tells that memory ran out, which also ends the lines */
} rkre_lines;

/* Whether a file that starts with these bytes is text. */
bool rkre_lines_is_text(const void *bytes, size_t size);

/* `bytes` must outlive `lines`. They are UTF-8, unless a byte order mark says UTF-16 or UTF-32. */
void rkre_lines_start(rkre_lines *lines, const void *bytes, size_t size);
/* The next line, or NULL after the last. It has no byte order mark, line ending, colour code,
 * control code or outer space, and every kind of space is a plain one. The caller may change it;
 * it lasts until the next call. */
char *rkre_lines_next(rkre_lines *lines);
void rkre_lines_free(rkre_lines *lines);

/* Passes each line of a list that people edit to `take`, and puts the place before its message. A
 * comment such as "# rkre deny-list 1" gives the version, which is 1 where there is none. */
#define RKRE_LIST_HEADER "# rkre %s 1\n"
int rkre_list_read(const char *path, const char *kind,
                   int (*take)(void *context, char *line, rkre_error *err), void *context,
                   rkre_error *err);

/* What follows the timestamps, levels and quote marks that loggers and mail put before a line. */
const char *rkre_line_message(const char *line);

/* The number in "key=12" or "key: 0xc", where `key` starts a word. Decimal unless it has 0x; a
 * negative one wraps around. */
bool rkre_line_number(const char *line, const char *key, uint64_t *value);

#endif
