#include "core/lines.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"

enum {
    ESCAPE = 0x1b,
    BYTE_ORDER_MARK = 0xfeff,
    SNIFF_UNITS = 2048,
};

static uint32_t unit_at(const rkre_lines *lines, size_t at)
{
    uint32_t value = 0;
    for (unsigned i = 0; i < lines->unit; i++)
        value = value << 8 | lines->bytes[at + (lines->big_endian ? i : lines->unit - 1 - i)];
    return value;
}

static bool is_plain(uint32_t code)
{
    return (code >= ' ' && code < 0x7f) || (code >= '\t' && code <= '\r') || code == ESCAPE;
}

/* Wide text need not have a byte order mark, but then it is nearly all ASCII. */
static bool reads_as_wide(const rkre_lines *lines)
{
    size_t units = RKRE_MIN(lines->size / lines->unit, (size_t)SNIFF_UNITS), plain = 0;
    if (units > 0 && unit_at(lines, 0) == BYTE_ORDER_MARK)
        return true;
    for (size_t i = 0; i < units; i++)
        plain += is_plain(unit_at(lines, i * lines->unit));
    return units >= 4 && plain * 20 >= units * 19;
}

void rkre_lines_start(rkre_lines *lines, const void *bytes, size_t size)
{
    for (unsigned unit = 4; unit > 1; unit /= 2) {
        for (int big = 0; big < 2; big++) {
            *lines = (rkre_lines){.bytes = bytes, .size = size, .unit = unit, .big_endian = big};
            if (reads_as_wide(lines))
                return;
        }
    }
    *lines = (rkre_lines){.bytes = bytes, .size = size, .unit = 1};
}

bool rkre_lines_is_text(const void *bytes, size_t size)
{
    rkre_lines lines;
    rkre_lines_start(&lines, bytes, size);
    size_t units = RKRE_MIN(size / lines.unit, (size_t)SNIFF_UNITS), controls = 0;
    for (size_t i = 0; i < units; i++) {
        uint32_t code = unit_at(&lines, i * lines.unit);
        controls += code < ' ' && !is_plain(code);
    }
    /* A serial console adds a stray NUL now and then. */
    return controls <= units / 50;
}

/* A character of UTF-8, or one byte taken as Latin-1 where the sequence is broken. */
static uint32_t take_narrow(rkre_lines *lines)
{
    const uint8_t *bytes = lines->bytes + lines->at++;
    size_t more = bytes[0] >= 0xf0 ? 3 : bytes[0] >= 0xe0 ? 2 : bytes[0] >= 0xc2 ? 1 : 0;
    if (more == 0 || more > lines->size - lines->at)
        return bytes[0];
    uint32_t code = bytes[0] & (0x3fU >> more);
    for (size_t i = 1; i <= more; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return bytes[0];
        code = code << 6 | (bytes[i] & 0x3fU);
    }
    lines->at += more;
    return code;
}

static bool at_end(const rkre_lines *lines)
{
    return lines->size - lines->at < lines->unit;
}

static uint32_t peek(const rkre_lines *lines)
{
    return at_end(lines) ? 0 : unit_at(lines, lines->at);
}

static uint32_t take(rkre_lines *lines)
{
    if (lines->unit == 1)
        return take_narrow(lines);
    uint32_t code = peek(lines);
    lines->at += lines->unit;
    return code;
}

static void add_character(rkre_text *line, uint32_t code)
{
    if (code == '\t' || code == 0xa0 || (code >= 0x2000 && code <= 0x200a) || code == 0x202f ||
        code == 0x3000)
        code = ' ';
    if (code == 0x241b) /* the picture of an escape that web pages show */
        code = ESCAPE;
    bool control = (code < ' ' && code != ESCAPE) || (code >= 0x7f && code < 0xa0);
    bool invisible = code == BYTE_ORDER_MARK || (code >= 0x200b && code <= 0x202e) ||
                     (code >= 0x2060 && code <= 0x2069);
    if (control || invisible)
        return;
    if (code > 0xffff || (code >= 0xd800 && code < 0xe000))
        code = 0xfffd;

    uint8_t bytes[3] = {(uint8_t)code};
    size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : 3;
    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        bytes[i] = (uint8_t)(0x80 | (code & 0x3f));
    if (length > 1)
        bytes[0] = (uint8_t)((length == 2 ? 0xc0 : 0xe0) | code);
    rkre_text_add(line, bytes, length);
}

static void copy_ascii(rkre_lines *lines)
{
    size_t end = lines->at;
    while (end < lines->size && lines->bytes[end] >= ' ' && lines->bytes[end] < 0x7f)
        end++;
    rkre_text_add(&lines->line, lines->bytes + lines->at, end - lines->at);
    lines->at = end;
}

static void read_line(rkre_lines *lines)
{
    for (;;) {
        if (lines->unit == 1)
            copy_ascii(lines);
        if (at_end(lines))
            return;
        uint32_t code = take(lines);
        if (code == '\r' && peek(lines) == '\n')
            code = take(lines);
        if (code == '\n' || code == '\r')
            return;
        add_character(&lines->line, code);
    }
}

/* The length of the terminal sequence at `text`, or 0. Pagers and syslog spell the escape out. */
static size_t escape_length(const char *text)
{
    static const char *const spellings[] = {"\033[", "^[[", "#033[", "\\033[", "\\x1b[", "\\e["};
    for (size_t i = 0; i < RKRE_COUNT(spellings); i++) {
        if (text[0] != spellings[i][0] || strncmp(text, spellings[i], strlen(spellings[i])) != 0)
            continue;
        size_t length = strlen(spellings[i]);
        length += strspn(text + length, "0123456789;:?");
        return length + (isalpha((unsigned char)text[length]) != 0);
    }
    if (text[0] != ESCAPE)
        return 0;
    return text[1] == '(' && text[2] ? 3 : 1;
}

static char *strip(char *line)
{
    char *out = line + strcspn(line, "\033^#\\");
    for (const char *in = out; *in;) {
        size_t skip = escape_length(in);
        if (skip)
            in += skip;
        else
            *out++ = *in++;
    }
    while (out > line && out[-1] == ' ')
        out--;
    *out = '\0';
    return line + strspn(line, " ");
}

char *rkre_lines_next(rkre_lines *lines)
{
    if (at_end(lines) || lines->line.failed)
        return NULL;
    rkre_text_reset(&lines->line);
    rkre_text_puts(&lines->line, " "); /* so that an empty line has bytes too */
    read_line(lines);
    lines->number++;
    return lines->line.failed ? NULL : strip(lines->line.bytes);
}

void rkre_lines_free(rkre_lines *lines)
{
    rkre_text_free(&lines->line);
}

static bool is_one_of(const char *text, size_t length, const char *const *words)
{
    for (; *words; words++)
        if (strlen(*words) == length && strncmp(text, *words, length) == 0)
            return true;
    return false;
}

/* A date or a time: digits around at least one separator. */
static bool is_stamp(const char *text, size_t length)
{
    size_t spaces = strspn(text, " ");
    return spaces < length && isdigit((unsigned char)text[spaces]) &&
           strspn(text, " 0123456789:.,-/+TZ") >= length && strcspn(text, ":.-/") + 1 < length;
}

/* "Dec 25 06:11:22 host unit[12]:" */
static size_t syslog_length(const char *text)
{
    const char *tag_end = strstr(text, ": ");
    if (!tag_end || tag_end - text < 16 || !isupper((unsigned char)text[0]) || text[3] != ' ')
        return 0;
    return is_stamp(text + 4, 11) && text[9] == ':' ? (size_t)(tag_end - text) + 1 : 0;
}

static size_t prefix_length(const char *text)
{
    static const char *const levels[] = {"TRACE", "DEBUG", "INFO", "WARN", "ERROR", "kernel", NULL};
    if (text[0] == '>')
        return 1;
    if (text[0] == '<' && isdigit((unsigned char)text[1]) && text[2] == '>')
        return 3;
    if (text[0] == '[') {
        size_t inside = strcspn(text + 1, "]");
        /* dmesg -T writes the day and month before the time. */
        bool dated = inside == 24 && is_stamp(text + 9, 16);
        bool known = dated || is_stamp(text + 1, inside) || is_one_of(text + 1, inside, levels);
        return known && text[1 + inside] ? inside + 2 : 0;
    }
    size_t word = strcspn(text, " ");
    if (word == 0 || !text[word])
        return 0;
    if (is_stamp(text, word) || is_one_of(text, word - (text[word - 1] == ':'), levels))
        return word;
    return syslog_length(text);
}

const char *rkre_line_message(const char *line)
{
    enum {
        MOST_PREFIXES = 8
    };
    for (int i = 0; i < MOST_PREFIXES; i++) {
        line += strspn(line, " ");
        size_t length = prefix_length(line);
        if (length == 0)
            break;
        line += length;
    }
    return line + strspn(line, " ");
}

static bool parse_number(const char *text, uint64_t *value)
{
    bool hex = text[0] == '0' && tolower((unsigned char)text[1]) == 'x';
    const char *digits = hex ? text + 2 : text;
    char *end = NULL;
    if (*digits != '-' && !isxdigit((unsigned char)*digits))
        return false;
    *value = strtoull(digits, &end, hex ? 16 : 10);
    return end != digits;
}

bool rkre_line_number(const char *line, const char *key, uint64_t *value)
{
    size_t length = strlen(key);
    for (const char *at = line; (at = strcasestr(at, key)); at += length) {
        if (at > line && (isalnum((unsigned char)at[-1]) || at[-1] == '_'))
            continue;
        const char *rest = at + length + strspn(at + length, " ");
        if (*rest != '=' && *rest != ':')
            continue;
        if (parse_number(rest + 1 + strspn(rest + 1, " "), value))
            return true;
    }
    return false;
}
