/* JSON without stdio. A zeroed text is empty; out of memory, it sets `failed` and drops the rest.
 */
#ifndef RKRE_SHIM_RECORDER_TEXT_H
#define RKRE_SHIM_RECORDER_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct text {
    char *bytes;
    size_t length, capacity;
    bool failed;
};

void text_grow(struct text *text, size_t length);

/* Adds `length` bytes for the caller to fill. This and the other short ones are inline, so that the
 * lengths of their constant strings are known when compiling. */
static inline char *text_extend(struct text *text, size_t length)
{
    if (text->length + length > text->capacity)
        text_grow(text, length);
    if (text->failed)
        return NULL;
    text->length += length;
    return text->bytes + text->length - length;
}

static inline void text_add(struct text *text, const void *bytes, size_t length)
{
    char *at = length ? text_extend(text, length) : NULL;
    if (at)
        memcpy(at, bytes, length);
}

void text_int(struct text *text, int64_t value);
/* Exactly 16 hex digits. */
void text_hex(struct text *text, uint64_t value);
/* Regcmd words from a buffer, as captures hold them. */
void text_words(struct text *text, const uint8_t *words, size_t count);
/* The text with a NUL after it; "" when it failed. */
const char *text_terminated(struct text *text);
void text_free(struct text *text);

static inline void text_put(struct text *text, const char *string)
{
    text_add(text, string, strlen(string));
}

/* Each of these appends a comma and one member. */
static inline void text_key(struct text *text, const char *name)
{
    text_put(text, ",\"");
    text_put(text, name);
    text_put(text, "\":");
}

static inline void text_number(struct text *text, const char *name, int64_t value)
{
    text_key(text, name);
    text_int(text, value);
}

/* Left out when 0, which is what an absent number means. */
static inline void text_nonzero(struct text *text, const char *name, int64_t value)
{
    if (value)
        text_number(text, name, value);
}

void text_address(struct text *text, const char *name, uint64_t value);
/* Left out when empty. */
void text_string(struct text *text, const char *name, const char *value);
void text_bytes(struct text *text, const char *name, const void *bytes, size_t size);

/* A quoted string of `length` bytes. Bytes that are not UTF-8 become '?'. */
void text_quoted(struct text *text, const char *string, size_t length);

#endif
