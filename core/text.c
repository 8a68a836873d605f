#include "core/text.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "core/util.h"

static const char HEX[] = "0123456789abcdef";

/* Lengthens the text, and returns the new part for the caller to fill. */
static char *extend(rkre_text *text, size_t length)
{
    size_t need = text->length + length + 1;
    if (text->failed ||
        (need > text->capacity && !RKRE_RESERVE(text->bytes, text->capacity, need))) {
        text->failed = true;
        return NULL;
    }
    char *part = text->bytes + text->length;
    text->length += length;
    part[length] = '\0';
    return part;
}

void rkre_text_add(rkre_text *text, const void *bytes, size_t length)
{
    char *part = extend(text, length);
    if (part && length)
        memcpy(part, bytes, length);
}

void rkre_text_puts(rkre_text *text, const char *string)
{
    rkre_text_add(text, string, strlen(string));
}

void rkre_text_printf(rkre_text *text, const char *format, ...)
{
    char usual[256];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(usual, sizeof usual, format, arguments);
    va_end(arguments);
    if (length < 0) {
        text->failed = true;
        return;
    }
    if ((size_t)length < sizeof usual) {
        rkre_text_add(text, usual, length);
        return;
    }
    char *part = extend(text, length);
    if (!part)
        return;
    va_start(arguments, format);
    vsnprintf(part, (size_t)length + 1, format, arguments);
    va_end(arguments);
}

void rkre_text_int(rkre_text *text, int64_t value)
{
    char digits[24];
    size_t at = sizeof digits;
    uint64_t magnitude = value < 0 ? 0 - (uint64_t)value : (uint64_t)value;
    do {
        digits[--at] = (char)('0' + magnitude % 10);
        magnitude /= 10;
    } while (magnitude);
    if (value < 0)
        digits[--at] = '-';
    rkre_text_add(text, digits + at, sizeof digits - at);
}

static void fill_hex(char *part, uint64_t value, unsigned digits)
{
    for (; digits--; value >>= 4)
        part[digits] = HEX[value & 15];
}

void rkre_text_hex(rkre_text *text, uint64_t value, unsigned digits)
{
    unsigned needed = (67 - __builtin_clzll(value | 1)) / 4;
    digits = RKRE_MAX(digits, needed);
    char *part = extend(text, digits);
    if (part)
        fill_hex(part, value, digits);
}

void rkre_text_size(rkre_text *text, uint64_t bytes)
{
    static const char *const units[] = {"KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    double scaled = (double)bytes / 1024;
    for (; scaled >= 1024 && unit + 1 < RKRE_COUNT(units); unit++)
        scaled /= 1024;
    if (bytes < 1024)
        rkre_text_printf(text, "%" PRIu64 " bytes", bytes);
    else
        rkre_text_printf(text, "%.1f %s", scaled, units[unit]);
}

void rkre_text_words(rkre_text *text, const uint64_t *words, size_t count)
{
    char *part = extend(text, count ? count * 17 - 1 : 0);
    for (size_t i = 0; part && i < count; i++) {
        if (i)
            *part++ = ' ';
        fill_hex(part, words[i], 16);
        part += 16;
    }
}

/* The length of the UTF-8 sequence at `at` and its code point, or 0 when it is broken. */
static size_t decode_utf8(const unsigned char *at, uint32_t *code)
{
    static const uint32_t LEAST[] = {0, 0, 0x80, 0x800, 0x10000};
    *code = *at;
    if (*at < 0x80)
        return 1;
    if (*at < 0xc0 || *at >= 0xf8)
        return 0;
    size_t length = 2 + (*at >= 0xe0) + (*at >= 0xf0);
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((at[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (at[i] & 0x3f);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < LEAST[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

/* C0, DEL, C1, and the marks that reorder the text around them. */
static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x202a && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

void rkre_text_json(rkre_text *text, const char *string)
{
    rkre_text_add(text, "\"", 1);
    for (;;) {
        const char *plain = string;
        while (*string >= ' ' && *string <= '~' && *string != '"' && *string != '\\')
            string++;
        rkre_text_add(text, plain, (size_t)(string - plain));
        if (!*string)
            break;
        uint32_t code;
        size_t length = decode_utf8((const unsigned char *)string, &code);
        if (!length)
            rkre_text_puts(text, "\\ufffd");
        else if (code == '"' || code == '\\')
            rkre_text_printf(text, "\\%c", (int)code);
        else if (is_control(code))
            rkre_text_printf(text, "\\u%04x", code);
        else
            rkre_text_add(text, string, length);
        string += length ? length : 1;
    }
    rkre_text_add(text, "\"", 1);
}

void rkre_text_safe(rkre_text *text, const char *string)
{
    while (*string) {
        uint32_t code;
        size_t length = decode_utf8((const unsigned char *)string, &code);
        if (length && !is_control(code)) {
            rkre_text_add(text, string, length);
            string += length;
        } else {
            rkre_text_printf(text, "\\x%02x", (unsigned char)*string++);
        }
    }
}

const char *rkre_text_string(const rkre_text *text)
{
    return text->bytes ? text->bytes : "";
}

void rkre_text_reset(rkre_text *text)
{
    text->length = 0;
    if (text->bytes)
        text->bytes[0] = '\0';
}

void rkre_text_free(rkre_text *text)
{
    free(text->bytes);
    *text = (rkre_text){0};
}
