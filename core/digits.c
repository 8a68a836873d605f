#include "core/digits.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

const char *rkre_digits(const char *text, int base, uint64_t *value)
{
    if (!base)
        base = strncasecmp(text, "0x", 2) == 0 ? 16 : 10;
    char *end;
    errno = 0;
    uint64_t number = strtoull(text, &end, base);
    if (errno || end == text || !isxdigit((unsigned char)*text))
        return NULL;
    *value = number;
    return end;
}

const char *rkre_signed_digits(const char *text, int base, uint64_t *value)
{
    text += strspn(text, " ");
    const char *rest = rkre_digits(text + (*text == '-' || *text == '+'), base, value);
    if (rest && *text == '-')
        *value = 0 - *value;
    return rest;
}
