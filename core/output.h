/* The one writer of JSON and CSV. Callers give keys and values, and it appends them to a text with
 * all punctuation and escapes:
 *
 *     rkre_put_line(text, "task", index, "register", rkre_hex(offset, 4), "name", name);
 *
 *     rkre_begin_object(text, NULL);
 *     rkre_put(text, "file", path, "reason", RKRE_IF(failed, reason));
 *     rkre_begin_array(text, "tasks");
 *     for (size_t i = 0; i < count; i++)
 *         rkre_put_item(text, RKRE_OBJECT("core", tasks[i].core, "task", tasks[i].index));
 *     rkre_end_array(text);
 *     rkre_end_line(text);
 *
 * The text's last byte is the writer's only state, so print a text only between lines. */
#ifndef RKRE_CORE_OUTPUT_H
#define RKRE_CORE_OUTPUT_H

#include "core/text.h"

typedef struct rkre_value {
    enum rkre_value_kind {
        RKRE_VALUE_ABSENT, /* left out, with its key; in CSV, an empty cell */
        RKRE_VALUE_NULL,
        RKRE_VALUE_BOOL,
        RKRE_VALUE_SIGNED,
        RKRE_VALUE_UNSIGNED,
        RKRE_VALUE_REAL, /* "inf" and "nan" are strings */
        RKRE_VALUE_STRING,
        RKRE_VALUE_TEXT,
        RKRE_VALUE_HEX,
        RKRE_VALUE_WORDS,
        RKRE_VALUE_BYTES,
        RKRE_VALUE_OBJECT,
        RKRE_VALUE_NUMBERS,
    } kind;
    union {
        uint64_t bits;
        double real;
        const void *data;
    };
    size_t count;
} rkre_value;

#define RKRE_VALUE_MAKER(name, parameter, ...)                                                     \
    static inline rkre_value name parameter                                                        \
    {                                                                                              \
        return (rkre_value){__VA_ARGS__};                                                          \
    }

/* clang-format off */
RKRE_VALUE_MAKER(rkre_absent, (void), .kind = RKRE_VALUE_ABSENT)
RKRE_VALUE_MAKER(rkre_null, (void), .kind = RKRE_VALUE_NULL)
/* C gives `true` and comparisons the type int, so they need this. A bool variable does not. */
RKRE_VALUE_MAKER(rkre_bool, (bool x), RKRE_VALUE_BOOL, .bits = x)
RKRE_VALUE_MAKER(rkre_signed, (int64_t x), RKRE_VALUE_SIGNED, .bits = (uint64_t)x)
RKRE_VALUE_MAKER(rkre_unsigned, (uint64_t x), RKRE_VALUE_UNSIGNED, .bits = x)
RKRE_VALUE_MAKER(rkre_real, (double x), RKRE_VALUE_REAL, .real = x)
RKRE_VALUE_MAKER(rkre_string, (const char *x), x ? RKRE_VALUE_STRING : RKRE_VALUE_NULL, .data = x)
RKRE_VALUE_MAKER(rkre_built, (const rkre_text *x), RKRE_VALUE_TEXT, .data = x)
/* Strings of hex: "0x" and at least `digits` digits; words as captures hold them; bytes. */
RKRE_VALUE_MAKER(rkre_hex, (uint64_t x, size_t digits), RKRE_VALUE_HEX, .bits = x, .count = digits)
RKRE_VALUE_MAKER(rkre_hex_words, (const uint64_t *x, size_t n), RKRE_VALUE_WORDS, .data = x, .count = n)
RKRE_VALUE_MAKER(rkre_hex_bytes, (const uint8_t *x, size_t n), RKRE_VALUE_BYTES, .data = x, .count = n)
RKRE_VALUE_MAKER(rkre_numbers, (const int64_t *x, size_t n), RKRE_VALUE_NUMBERS, .data = x, .count = n)
RKRE_VALUE_MAKER(rkre_object, (const rkre_value *x, size_t n), RKRE_VALUE_OBJECT, .data = x, .count = n)

static inline rkre_value rkre_same(rkre_value x) { return x; }

/* An integer, bool, float, string (NULL is null), pointer to an rkre_text, or rkre_value. */
#define RKRE_VALUE(x) _Generic((x), rkre_value: rkre_same, bool: rkre_bool,                        \
    char *: rkre_string, const char *: rkre_string,                                                \
    rkre_text *: rkre_built, const rkre_text *: rkre_built, float: rkre_real, double: rkre_real,   \
    unsigned long: rkre_unsigned, unsigned long long: rkre_unsigned, default: rkre_signed)(x)

/* Up to ten pairs of key and value, as the arguments `values, count`. */
#define RKRE_PAIRS(...) (const rkre_value[]){RKRE_PAIRS_N(__VA_ARGS__)(__VA_ARGS__)},              \
    RKRE_21ST(__VA_ARGS__, 20, , 18, , 16, , 14, , 12, , 10, , 8, , 6, , 4, , 2, , )
#define RKRE_PAIRS_N(...) RKRE_21ST(__VA_ARGS__, RKRE_P10, , RKRE_P9, , RKRE_P8, , RKRE_P7, ,      \
    RKRE_P6, , RKRE_P5, , RKRE_P4, , RKRE_P3, , RKRE_P2, , RKRE_P1, , )
#define RKRE_21ST(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, it, ...) it
#define RKRE_P1(key, x) rkre_string(key), RKRE_VALUE(x)
#define RKRE_P2(key, x, ...) RKRE_P1(key, x), RKRE_P1(__VA_ARGS__)
#define RKRE_P3(key, x, ...) RKRE_P1(key, x), RKRE_P2(__VA_ARGS__)
#define RKRE_P4(key, x, ...) RKRE_P1(key, x), RKRE_P3(__VA_ARGS__)
#define RKRE_P5(key, x, ...) RKRE_P1(key, x), RKRE_P4(__VA_ARGS__)
#define RKRE_P6(key, x, ...) RKRE_P1(key, x), RKRE_P5(__VA_ARGS__)
#define RKRE_P7(key, x, ...) RKRE_P1(key, x), RKRE_P6(__VA_ARGS__)
#define RKRE_P8(key, x, ...) RKRE_P1(key, x), RKRE_P7(__VA_ARGS__)
#define RKRE_P9(key, x, ...) RKRE_P1(key, x), RKRE_P8(__VA_ARGS__)
#define RKRE_P10(key, x, ...) RKRE_P1(key, x), RKRE_P9(__VA_ARGS__)
/* clang-format on */

/* The value if the condition holds; otherwise the member is left out, or is null. */
#define RKRE_IF(condition, x) ((condition) ? RKRE_VALUE(x) : rkre_absent())
#define RKRE_OR_NULL(condition, x) ((condition) ? RKRE_VALUE(x) : rkre_null())
#define RKRE_NUMBERS(...)                                                                          \
    rkre_numbers((const int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))
#define RKRE_OBJECT(...) rkre_object(RKRE_PAIRS(__VA_ARGS__))

/* Members of the open object; one element of the open array; a whole line. */
#define rkre_put(text, ...) rkre_put_pairs(text, RKRE_PAIRS(__VA_ARGS__))
#define rkre_put_item(text, x) rkre_put_value(text, NULL, RKRE_VALUE(x))
#define rkre_put_line(text, ...)                                                                   \
    (rkre_put_value(text, NULL, RKRE_OBJECT(__VA_ARGS__)), rkre_text_puts(text, "\n"))

/* `key` is NULL for an array's element, and for the object that is a line. */
void rkre_put_value(rkre_text *text, const char *key, rkre_value value);
void rkre_put_pairs(rkre_text *text, const rkre_value *values, size_t count);
/* Members or elements that are JSON already, such as those put into another text. */
void rkre_put_json(rkre_text *text, const char *json, size_t length);
void rkre_begin_object(rkre_text *text, const char *key);
void rkre_end_object(rkre_text *text);
void rkre_begin_array(rkre_text *text, const char *key);
void rkre_end_array(rkre_text *text);
/* Ends the object that is a line. */
void rkre_end_line(rkre_text *text);

/* The CSV cell of that column, from 0. Text stays text: a spreadsheet will not run it. */
void rkre_put_cell(rkre_text *text, size_t column, rkre_value value);

/* For people: "s" unless the count is 1. */
static inline const char *rkre_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
/* For a terminal: anybody's words, made safe, in lines that start at `margin`. The first line has
 * `label` in its margin. */
void rkre_put_paragraph(rkre_text *text, const char *label, int margin, const char *words);

#endif
