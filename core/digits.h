/* Numbers in text. `base` is 10, 16 (0x may come first) or 0 (hex after 0x, and else decimal). */
#ifndef RKRE_CORE_DIGITS_H
#define RKRE_CORE_DIGITS_H

#include <stdint.h>

/* Reads the digits that `text` starts with, and returns what follows them. NULL, and `value` is
 * left alone, when there are none or they exceed 64 bits:
 *
 *     const char *rest = rkre_digits("12-20", 10, &first);      first is 12, rest is "-20" */
const char *rkre_digits(const char *text, int base, uint64_t *value);
/* The same after any spaces and a sign. A negative number wraps around. */
const char *rkre_signed_digits(const char *text, int base, uint64_t *value);

/* That number alone, or 0: for text whose form has been checked, or where none means 0. */
static inline uint64_t rkre_leading_number(const char *text, int base)
{
    uint64_t value = 0;
    rkre_signed_digits(text, base, &value);
    return value;
}

#endif
