#include "shim/recorder/text.h"

#include "shim/recorder/system.h"

static const char digits[] = "0123456789abcdef";

void text_grow(struct text *text, size_t length)
{
    text->failed |= !RESERVE(text->bytes, text->capacity, text->length + length + 256);
}

void text_int(struct text *text, int64_t value)
{
    char reversed[20];
    size_t at = sizeof reversed;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    do
        reversed[--at] = (char)('0' + rest % 10);
    while (rest /= 10);
    if (value < 0)
        reversed[--at] = '-';
    text_add(text, reversed + at, sizeof reversed - at);
}

/* Eight digits at once: spread the nibbles over bytes, then add '0', and more from 10 up. */
static inline void put_half(char *to, uint32_t value)
{
    uint64_t spread = value;
    spread = (spread | spread << 16) & 0x0000ffff0000ffffU;
    spread = (spread | spread << 8) & 0x00ff00ff00ff00ffU;
    spread = (spread | spread << 4) & 0x0f0f0f0f0f0f0f0fU;
    uint64_t letters = (spread + 0x0606060606060606U) >> 4 & 0x0101010101010101U;
    spread = __builtin_bswap64(spread + 0x3030303030303030U + letters * ('a' - '9' - 1));
    memcpy(to, &spread, 8);
}

static inline void put_word(char *to, uint64_t value)
{
    put_half(to, (uint32_t)(value >> 32));
    put_half(to + 8, (uint32_t)value);
}

void text_hex(struct text *text, uint64_t value)
{
    char *at = text_extend(text, 16);
    if (at)
        put_word(at, value);
}

void text_words(struct text *text, const uint8_t *words, size_t count)
{
    char *at = count ? text_extend(text, 17 * count) : NULL;
    if (!at)
        return;
    uint64_t batch[64];
    for (size_t done = 0; done < count; done += 64) {
        size_t some = count - done < 64 ? count - done : 64;
        sys_copy_from_device(batch, words + 8 * done, 8 * some);
        for (size_t i = 0; i < some; i++, at += 17) {
            put_word(at, batch[i]);
            at[16] = ' ';
        }
    }
    text->length--;
}

const char *text_terminated(struct text *text)
{
    text_add(text, "", 1);
    if (text->failed)
        return "";
    text->length--;
    return text->bytes;
}

void text_free(struct text *text)
{
    sys_release(text->bytes, text->capacity);
    *text = (struct text){0};
}

void text_address(struct text *text, const char *name, uint64_t value)
{
    char word[16];
    put_word(word, value);
    size_t skip = 0;
    while (skip < 15 && word[skip] == '0')
        skip++;
    text_key(text, name);
    text_put(text, "\"0x");
    text_add(text, word + skip, 16 - skip);
    text_put(text, "\"");
}

/* The length of the well-formed character of two or more bytes at `at`, or 0. */
static size_t wide_character(const uint8_t *at, size_t left)
{
    size_t length = at[0] >= 0xf0 ? 4 : at[0] >= 0xe0 ? 3 : 2;
    if (at[0] < 0xc2 || at[0] > 0xf4 || length > left)
        return 0;
    uint32_t code = at[0] & 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if (at[i] >> 6 != 2)
            return 0;
        code = code << 6 | (at[i] & 0x3f);
    }
    bool too_long = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
    return too_long || code > 0x10ffff || code >> 11 == 0xd800 >> 11 ? 0 : length;
}

void text_quoted(struct text *text, const char *string, size_t length)
{
    text_put(text, "\"");
    for (size_t i = 0; i < length; i++) {
        const uint8_t *at = (const uint8_t *)string + i;
        size_t wide = wide_character(at, length - i);
        if (*at == '"' || *at == '\\')
            text_put(text, "\\");
        if (wide) {
            text_add(text, at, wide);
            i += wide - 1;
        } else {
            text_add(text, *at < ' ' || *at > '~' ? "?" : string + i, 1);
        }
    }
    text_put(text, "\"");
}

void text_string(struct text *text, const char *name, const char *value)
{
    if (!*value)
        return;
    text_key(text, name);
    text_quoted(text, value, strlen(value));
}

void text_bytes(struct text *text, const char *name, const void *bytes, size_t size)
{
    text_key(text, name);
    char *at = text_extend(text, 2 * size + 2);
    if (!at)
        return;
    *at++ = '"';
    size_t i = 0;
    for (uint32_t four; i + 4 <= size; i += 4, at += 8) {
        memcpy(&four, (const uint8_t *)bytes + i, 4);
        put_half(at, __builtin_bswap32(four));
    }
    for (; i < size; i++) {
        uint8_t byte = ((const uint8_t *)bytes)[i];
        *at++ = digits[byte >> 4];
        *at++ = digits[byte & 15];
    }
    *at = '"';
}
