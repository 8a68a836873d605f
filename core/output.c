#include "core/output.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "core/util.h"

enum {
    LINE_WIDTH = 100
};

static void put_key(rkre_text *text, const char *key)
{
    int last = text->length ? text->bytes[text->length - 1] : '\n';
    if (!strchr("\n{[= ", last))
        rkre_text_add(text, ",", 1);
    if (key) {
        rkre_text_json(text, key);
        rkre_text_add(text, ":", 1);
    }
}

/* A value that needs no escapes, without its quotes. */
static void put_bare(rkre_text *text, rkre_value value)
{
    if (value.kind == RKRE_VALUE_BOOL) {
        rkre_text_puts(text, value.bits ? "true" : "false");
    } else if (value.kind == RKRE_VALUE_UNSIGNED && value.bits > INT64_MAX) {
        rkre_text_printf(text, "%" PRIu64, value.bits);
    } else if (value.kind == RKRE_VALUE_UNSIGNED || value.kind == RKRE_VALUE_SIGNED) {
        rkre_text_int(text, (int64_t)value.bits);
    } else if (value.kind == RKRE_VALUE_REAL) {
        rkre_text_printf(text, "%.10g", value.real);
    } else if (value.kind == RKRE_VALUE_HEX) {
        rkre_text_add(text, "0x", 2);
        rkre_text_hex(text, value.bits, (unsigned)value.count);
    } else if (value.kind == RKRE_VALUE_WORDS) {
        rkre_text_words(text, value.data, value.count);
    }
    for (size_t i = 0; value.kind == RKRE_VALUE_BYTES && i < value.count; i++)
        rkre_text_hex(text, ((const uint8_t *)value.data)[i], 2);
}

/* NULL unless the value is a string or a text. */
static const char *string_of(rkre_text *text, rkre_value value)
{
    if (value.kind != RKRE_VALUE_TEXT)
        return value.kind == RKRE_VALUE_STRING ? value.data : NULL;
    text->failed |= ((const rkre_text *)value.data)->failed;
    return rkre_text_string(value.data);
}

void rkre_put_value(rkre_text *text, const char *key, rkre_value value)
{
    if (value.kind == RKRE_VALUE_ABSENT)
        return;
    put_key(text, key);
    const char *string = string_of(text, value);
    if (string) {
        rkre_text_json(text, string);
    } else if (value.kind == RKRE_VALUE_NULL) {
        rkre_text_puts(text, "null");
    } else if (value.kind == RKRE_VALUE_OBJECT) {
        rkre_text_add(text, "{", 1);
        rkre_put_pairs(text, value.data, value.count);
        rkre_end_object(text);
    } else if (value.kind == RKRE_VALUE_NUMBERS) {
        rkre_text_add(text, "[", 1);
        for (size_t i = 0; i < value.count; i++)
            rkre_put_item(text, ((const int64_t *)value.data)[i]);
        rkre_end_array(text);
    } else if (value.kind >= RKRE_VALUE_HEX ||
               (value.kind == RKRE_VALUE_REAL && !isfinite(value.real))) {
        rkre_text_add(text, "\"", 1);
        put_bare(text, value);
        rkre_text_add(text, "\"", 1);
    } else {
        put_bare(text, value);
    }
}

void rkre_put_pairs(rkre_text *text, const rkre_value *values, size_t count)
{
    for (size_t i = 0; i < count; i += 2)
        rkre_put_value(text, values[i].data, values[i + 1]);
}

void rkre_put_json(rkre_text *text, const char *json, size_t length)
{
    if (length)
        put_key(text, NULL);
    rkre_text_add(text, json, length);
}

void rkre_begin_object(rkre_text *text, const char *key)
{
    put_key(text, key);
    rkre_text_add(text, "{", 1);
}

void rkre_end_object(rkre_text *text)
{
    rkre_text_add(text, "}", 1);
}

void rkre_begin_array(rkre_text *text, const char *key)
{
    put_key(text, key);
    rkre_text_add(text, "[", 1);
}

void rkre_end_array(rkre_text *text)
{
    rkre_text_add(text, "]", 1);
}

void rkre_end_line(rkre_text *text)
{
    rkre_text_add(text, "}\n", 2);
}

void rkre_put_cell(rkre_text *text, size_t column, rkre_value value)
{
    rkre_text_puts(text, column ? "," : "");
    const char *string = string_of(text, value);
    if (!string) {
        put_bare(text, value);
        return;
    }
    rkre_text safe = {0};
    rkre_text_safe(&safe, string);
    const char *at = rkre_text_string(&safe);
    /* A spreadsheet would run a cell that starts like a formula, even in quotes. */
    char first = at[strspn(at, " ")];
    int64_t number;
    bool formula = first && strchr("=+-@", first) && !rkre_parse_int(at, &number);
    bool quoted = formula || strpbrk(at, ",;\"");
    rkre_text_puts(text, formula ? "\"'" : quoted ? "\"" : "");
    for (; *at; at++)
        rkre_text_add(text, *at == '"' ? "\"\"" : at, *at == '"' ? 2 : 1);
    rkre_text_puts(text, quoted ? "\"" : "");
    text->failed |= safe.failed;
    rkre_text_free(&safe);
}

void rkre_put_paragraph(rkre_text *text, const char *label, int margin, const char *words)
{
    rkre_text safe = {0};
    rkre_text_safe(&safe, words);
    size_t room = (size_t)(LINE_WIDTH - margin);
    for (const char *rest = rkre_text_string(&safe); *rest; label = "") {
        size_t length = strlen(rest);
        if (length > room) {
            const char *space = memrchr(rest, ' ', room + 1);
            length = space ? (size_t)(space - rest) : strcspn(rest, " ");
        }
        rkre_text_printf(text, "%-*s%.*s\n", margin, label, (int)length, rest);
        rest += length + strspn(rest + length, " ");
    }
    text->failed |= safe.failed;
    rkre_text_free(&safe);
}
