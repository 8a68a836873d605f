/* Filling in an rkre_error. Library code never prints or exits. `err` may be NULL. */
#ifndef RKRE_CORE_ERROR_H
#define RKRE_CORE_ERROR_H

#include <rkre/error.h>

#define RKRE_PRINTF(string, first) __attribute__((format(printf, string, first)))

void rkre_error_set(rkre_error *err, const char *format, ...) RKRE_PRINTF(2, 3);
void rkre_error_set_errno(rkre_error *err, const char *format, ...) RKRE_PRINTF(2, 3);
void rkre_error_prefix(rkre_error *err, const char *format, ...) RKRE_PRINTF(2, 3);

/* Inline, so that static analysis sees the value. */
static inline int rkre_failed(void)
{
    return -1;
}

/* Each of these is -1, for `return rkre_fail(err, ...)`. */
#define rkre_fail(...) (rkre_error_set(__VA_ARGS__), rkre_failed())
/* Appends ": " and the text of errno. */
#define rkre_fail_errno(...) (rkre_error_set_errno(__VA_ARGS__), rkre_failed())
/* Puts "context: " before the message that a callee left. */
#define rkre_fail_in(...) (rkre_error_prefix(__VA_ARGS__), rkre_failed())
#define rkre_fail_memory(err) rkre_fail(err, "out of memory")

#endif
