#include "core/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

/* Formats into a copy, since the arguments may point into `err`. */
static void compose(rkre_error *err, const char *tail, const char *format, va_list arguments)
{
    rkre_error fresh;
    vsnprintf(fresh.text, sizeof fresh.text, format, arguments);
    if (tail) {
        size_t used = strlen(fresh.text);
        snprintf(fresh.text + used, sizeof fresh.text - used, ": %.900s", tail);
    }
    *err = fresh;
}

void rkre_error_set(rkre_error *err, const char *format, ...)
{
    if (!err)
        return;
    va_list arguments;
    va_start(arguments, format);
    compose(err, NULL, format, arguments);
    va_end(arguments);
}

void rkre_error_set_errno(rkre_error *err, const char *format, ...)
{
    if (!err)
        return;
    int saved = errno;
    char cause[128];
    va_list arguments;
    va_start(arguments, format);
    compose(err, strerror_r(saved, cause, sizeof cause), format, arguments);
    va_end(arguments);
    errno = saved;
}

void rkre_error_prefix(rkre_error *err, const char *format, ...)
{
    if (!err)
        return;
    va_list arguments;
    va_start(arguments, format);
    compose(err, err->text, format, arguments);
    va_end(arguments);
}
