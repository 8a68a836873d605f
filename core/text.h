/* A growing string. A zeroed one is empty. Running out of memory sets `failed` and drops further
 * text, so a caller checks once, at the end. */
#ifndef RKRE_CORE_TEXT_H
#define RKRE_CORE_TEXT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/error.h"

typedef struct rkre_text {
    char *bytes; /* NUL-terminated; NULL while nothing was added */
    size_t length, capacity;
    bool failed;
} rkre_text;

void rkre_text_add(rkre_text *text, const void *bytes, size_t length);
void rkre_text_puts(rkre_text *text, const char *string);
void rkre_text_printf(rkre_text *text, const char *format, ...) RKRE_PRINTF(2, 3);
void rkre_text_int(rkre_text *text, int64_t value);
/* Lower-case hex with no prefix, of at least `digits` digits. */
void rkre_text_hex(rkre_text *text, uint64_t value, unsigned digits);
/* "512 bytes", "1.5 MiB". */
void rkre_text_size(rkre_text *text, uint64_t bytes);
/* Regcmd words as captures hold them: 16 hex digits each, separated by spaces. */
void rkre_text_words(rkre_text *text, const uint64_t *words, size_t count);
/* A quoted JSON string. Bytes that are not UTF-8 become U+FFFD. */
void rkre_text_json(rkre_text *text, const char *string);
/* Text from a file, for a terminal: control codes and broken UTF-8 become \xNN. */
void rkre_text_safe(rkre_text *text, const char *string);

/* The text so far; never NULL. */
const char *rkre_text_string(const rkre_text *text);
/* Empties the text and keeps its memory. */
void rkre_text_reset(rkre_text *text);
void rkre_text_free(rkre_text *text);

#endif
