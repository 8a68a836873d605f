#include "core/lines.h"

#include <ctype.h>
#include <iconv.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/digits.h"
#include "core/file.h"
#include "core/util.h"

enum {
    ESCAPE = 0x1b,
    SNIFFED_BYTES = 2048,
    MAX_LIST_BYTES = 1 << 20,
};

/* The encoding that a byte order mark names, for iconv; NULL for none or UTF-8. */
static const char *marked_encoding(const void *bytes, size_t size)
{
    if (size >= 4 && (!memcmp(bytes, "\xff\xfe\0\0", 4) || !memcmp(bytes, "\0\0\xfe\xff", 4)))
        return "UTF-32";
    if (size >= 2 && (!memcmp(bytes, "\xff\xfe", 2) || !memcmp(bytes, "\xfe\xff", 2)))
        return "UTF-16";
    return NULL;
}

static void convert(rkre_lines *lines, const char *encoding)
{
    size_t left = lines->size, room = left / 2 * 3, before = 0;
    char *in = (char *)lines->bytes, *out = lines->converted = malloc(room + 1);
    iconv_t converter = iconv_open("UTF-8//IGNORE", encoding);
    bool opened = (intptr_t)converter != -1;
    lines->line.failed = !out || !opened;
    /* It pauses after a character that it left out. */
    while (!lines->line.failed && left != before) {
        before = left;
        iconv(converter, &in, &left, &out, &room);
    }
    if (opened)
        iconv_close(converter);
    lines->bytes = (const uint8_t *)lines->converted;
    lines->size = (size_t)(out - lines->converted);
}

void rkre_lines_start(rkre_lines *lines, const void *bytes, size_t size)
{
    size_t mark = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0;
    *lines = (rkre_lines){.bytes = (const uint8_t *)bytes + mark, .size = size - mark};
    if (marked_encoding(bytes, size))
        convert(lines, marked_encoding(bytes, size));
}

bool rkre_lines_is_text(const void *bytes, size_t size)
{
    size_t count = RKRE_MIN(size, (size_t)SNIFFED_BYTES), controls = 0;
    for (const uint8_t *at = bytes, *end = at + count; at < end; at++)
        controls += *at < ' ' && !isspace(*at) && *at != ESCAPE;
    /* A serial console adds a stray NUL now and then. */
    return controls <= count / 50 || marked_encoding(bytes, size);
}

/* Adds the next character, which is not plain ASCII, or what stands for it. */
static void add_unusual(rkre_lines *lines)
{
    static const struct {
        const char *start, *becomes;
        uint8_t low, high; /* of the last byte */
    } kinds[] = {
        {"", " ", '\t', '\t'},
        {"", "\033", ESCAPE, ESCAPE},
        {"\xe2\x90", "\033", 0x9b, 0x9b}, /* the picture of an escape that web pages show */
        {"\xc2", " ", 0xa0, 0xa0},        /* other spaces */
        {"\xe2\x80", " ", 0x80, 0x8a},
        {"\xe2\x80", " ", 0xaf, 0xaf},
        {"\xe3\x80", " ", 0x80, 0x80},
        {"", "", 0, 0x7f}, /* control codes */
        {"\xc2", "", 0x80, 0x9f},
        {"\xe2\x80", "", 0x8b, 0xae}, /* marks that do not show */
        {"\xe2\x81", "", 0xa0, 0xa9},
        {"\xef\xbb", "", 0xbf, 0xbf},
    };
    const uint8_t *at = lines->bytes + lines->at++;
    for (size_t i = 0; i < RKRE_COUNT(kinds); i++) {
        size_t length = strlen(kinds[i].start);
        if (length <= lines->size - lines->at && memcmp(at, kinds[i].start, length) == 0 &&
            at[length] >= kinds[i].low && at[length] <= kinds[i].high) {
            rkre_text_puts(&lines->line, kinds[i].becomes);
            lines->at += length;
            return;
        }
    }
    rkre_text_add(&lines->line, at, 1);
}

static bool skip_byte(rkre_lines *lines, uint8_t wanted)
{
    bool found = lines->at < lines->size && lines->bytes[lines->at] == wanted;
    lines->at += found;
    return found;
}

static void read_line(rkre_lines *lines)
{
    for (;; add_unusual(lines)) {
        size_t end = lines->at;
        while (end < lines->size && ((lines->bytes[end] >= ' ' && lines->bytes[end] < 0x7f) ||
                                     (lines->bytes[end] == '\t' && lines->keeps_tabs)))
            end++;
        rkre_text_add(&lines->line, lines->bytes + lines->at, end - lines->at);
        lines->at = end;
        bool returned = skip_byte(lines, '\r');
        if (skip_byte(lines, '\n') || returned || end == lines->size)
            return;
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
    if (lines->at == lines->size || lines->line.failed)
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
    free(lines->converted);
    lines->converted = NULL;
}

int rkre_list_read(const char *path, const char *kind,
                   int (*take)(void *context, char *line, rkre_error *err), void *context,
                   rkre_error *err)
{
    rkre_text file = {0};
    rkre_lines lines;
    int status = rkre_file_read(path, MAX_LIST_BYTES, &file, err);
    if (status == 0 && !rkre_lines_is_text(rkre_text_string(&file), file.length))
        status = rkre_fail(err, "%s: not a text file", path);
    rkre_lines_start(&lines, rkre_text_string(&file), file.length);
    for (char *line, name[16], version[8]; status == 0 && (line = rkre_lines_next(&lines));) {
        if (sscanf(line, "# rkre %15[a-z]-list %7[0-9]", name, version) == 2 &&
            (strncmp(name, kind, strlen(name)) != 0 || strcmp(version, "1") != 0))
            status = rkre_fail(err, "%s-list version %s, where %s version 1 was expected", name,
                               version, kind);
        if (status < 0 || take(context, line, err) < 0)
            status = rkre_fail_in(err, "%s:%" PRIu64, path, lines.number);
    }
    if (lines.line.failed)
        status = rkre_fail_memory(err);
    rkre_lines_free(&lines);
    rkre_text_free(&file);
    return status;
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

bool rkre_line_number(const char *line, const char *key, uint64_t *value)
{
    size_t length = strlen(key);
    for (const char *at = line; (at = strcasestr(at, key)); at += length) {
        if (at > line && (isalnum((unsigned char)at[-1]) || at[-1] == '_'))
            continue;
        const char *rest = at + length + strspn(at + length, " ");
        if (*rest != '=' && *rest != ':')
            continue;
        if (rkre_signed_digits(rest + 1, 0, value))
            return true;
    }
    return false;
}
