/* rkre_html_from_markdown. It reads only what this folder writes, so it needs no full parser. */
#include <ctype.h>
#include <string.h>

#include "dict/doc/html.h"

typedef enum block {
    NONE,
    PARAGRAPH,
    LIST,
    TABLE,
    CODE,
} block;

typedef struct converter {
    rkre_text *out;
    block open;
    bool in_section;
} converter;

/* The part of a line from `at` up to `end`. */
typedef struct span {
    const char *at, *end;
} span;

static bool starts_with(span text, const char *prefix)
{
    size_t length = strlen(prefix);
    return (size_t)(text.end - text.at) >= length && memcmp(text.at, prefix, length) == 0;
}

/* The first `wanted` that no backslash escapes, or the end. */
static const char *find(span text, char wanted)
{
    for (const char *at = text.at; at < text.end; at++) {
        if (*at == wanted)
            return at;
        if (*at == '\\' && at + 1 < text.end)
            at++;
    }
    return text.end;
}

static void put_escaped(rkre_text *out, const char *from, const char *to)
{
    rkre_html_escape(out, from, (size_t)(to - from));
}

/* Each of these converts the construct at the start of `text`, and returns what follows it. */
static const char *put_code(rkre_text *out, span text)
{
    const char *close = memchr(text.at + 1, '`', (size_t)(text.end - text.at - 1));
    rkre_text_puts(out, "<code>");
    put_escaped(out, text.at + 1, close ? close : text.end);
    rkre_text_puts(out, "</code>");
    return close ? close + 1 : text.end;
}

static const char *put_link(rkre_text *out, span text)
{
    const char *middle = find(text, ']');
    const char *close = find((span){middle, text.end}, ')');
    if (!starts_with((span){middle, text.end}, "](#") || close == text.end) {
        put_escaped(out, text.at, middle);
        return middle;
    }
    rkre_text_puts(out, "<a href=\"");
    put_escaped(out, middle + 2, close);
    rkre_text_puts(out, "\">");
    put_escaped(out, text.at + 1, middle);
    rkre_text_puts(out, "</a>");
    return close + 1;
}

static void put_inline(rkre_text *out, span text)
{
    bool bold = false;
    while (text.at < text.end) {
        if (*text.at == '`') {
            text.at = put_code(out, text);
        } else if (*text.at == '[') {
            text.at = put_link(out, text);
        } else if (starts_with(text, "**")) {
            rkre_text_puts(out, bold ? "</b>" : "<b>");
            bold = !bold;
            text.at += 2;
        } else {
            text.at += *text.at == '\\' && text.at + 1 < text.end;
            put_escaped(out, text.at, text.at + 1);
            text.at++;
        }
    }
    rkre_text_puts(out, bold ? "</b>" : "");
}

static void close_block(converter *c)
{
    static const char *const endings[] = {
        [NONE] = "",
        [PARAGRAPH] = "</p>\n",
        [LIST] = "</li></ul>\n",
        [TABLE] = "</table></div>\n",
        [CODE] = "</pre>\n",
    };
    rkre_text_puts(c->out, endings[c->open]);
    c->open = NONE;
}

static void open_block(converter *c, block kind, const char *tag)
{
    close_block(c);
    rkre_text_puts(c->out, tag);
    c->open = kind;
}

static void put_heading(converter *c, span line)
{
    int level = 0;
    while (level < 6 && starts_with((span){line.at + level, line.end}, "#"))
        level++;
    line.at += level + starts_with((span){line.at + level, line.end}, " ");
    close_block(c);
    rkre_text_puts(c->out, c->in_section ? "</section>\n<section id=\"" : "<section id=\"");
    for (const char *at = line.at; at < line.end; at++)
        if (isalnum((unsigned char)*at) || strchr("_- ", *at))
            rkre_text_printf(c->out, "%c", *at == ' ' ? '-' : tolower((unsigned char)*at));
    rkre_text_printf(c->out, "\"><h%d>", level);
    put_inline(c->out, line);
    rkre_text_printf(c->out, "</h%d>\n", level);
    c->in_section = true;
}

static void put_row(converter *c, span line)
{
    if (starts_with(line, "|---"))
        return;
    const char *tag = c->open == TABLE ? "td" : "th";
    if (c->open != TABLE)
        open_block(c, TABLE, "<div class=\"wide\"><table>\n");
    rkre_text_puts(c->out, "<tr>");
    for (line.at++; line.at < line.end;) {
        const char *end = find(line, '|');
        rkre_text_printf(c->out, "<%s>", tag);
        put_inline(c->out, (span){line.at, end});
        rkre_text_printf(c->out, "</%s>", tag);
        line.at = end + (end < line.end);
    }
    rkre_text_puts(c->out, "</tr>\n");
}

static void put_prose(converter *c, span line)
{
    bool item = starts_with(line, "- ");
    if (item && c->open == LIST)
        rkre_text_puts(c->out, "</li>\n<li>");
    else if (item)
        open_block(c, LIST, "<ul><li>");
    else if (c->open == PARAGRAPH || c->open == LIST)
        rkre_text_puts(c->out, "\n");
    else
        open_block(c, PARAGRAPH, "<p>");
    put_inline(c->out, (span){line.at + (item ? 2 : 0), line.end});
}

static void put_line(converter *c, span line)
{
    bool fence = starts_with(line, "```");
    if (c->open == CODE && !fence) {
        put_escaped(c->out, line.at, line.end);
        rkre_text_puts(c->out, "\n");
    } else if (c->open == CODE || line.at == line.end) {
        close_block(c);
    } else if (fence) {
        open_block(c, CODE, starts_with(line, "```bits") ? "<pre class=\"bits\">" : "<pre>");
    } else if (*line.at == '#') {
        put_heading(c, line);
    } else if (*line.at == '|') {
        put_row(c, line);
    } else {
        put_prose(c, line);
    }
}

void rkre_html_from_markdown(rkre_text *text, const char *markdown)
{
    converter c = {.out = text};
    while (*markdown) {
        const char *end = strchrnul(markdown, '\n');
        put_line(&c, (span){markdown, end});
        markdown = end + (*end == '\n');
    }
    close_block(&c);
    rkre_text_puts(text, c.in_section ? "</section>\n" : "");
}
