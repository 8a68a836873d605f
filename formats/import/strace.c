/* strace's log of a runtime: the order and the results of the calls, but not their arguments. */
#include <errno.h>
#include <string.h>

#include "core/digits.h"
#include "formats/import/importer.h"

enum {
    HIGHEST_ERRNO = 133
};

/* "ioctl(3, _IOC(_IOC_READ|_IOC_WRITE, 0x64, 0x41, 0x68), ...", or the request in hex. */
static uint32_t request_of(const char *line)
{
    const char *call = strstr(line, "ioctl("), *at = call ? strstr(call, ", ") : NULL;
    if (!at)
        return 0;
    at += strlen(", ");
    if (strncmp(at, "_IOC(", strlen("_IOC(")) != 0)
        return strncmp(at, "0x", 2) == 0 ? (uint32_t)rkre_leading_number(at, 16) : 0;

    uint32_t direction = (strstr(at, "_IOC_WRITE") ? 1 : 0) | (strstr(at, "_IOC_READ") ? 2 : 0);
    uint32_t parts[3];
    for (size_t i = 0; i < RKRE_COUNT(parts); i++) {
        if (!(at = strchr(at, ',')))
            return 0;
        parts[i] = (uint32_t)rkre_leading_number(++at, 0);
    }
    return RKRE_IOC(direction, parts[0] & 0xff, parts[1] & 0xff, parts[2] & 0x3fff);
}

bool rkre_strace_recognizes(const char *line)
{
    uint32_t type = RKRE_IOC_TYPE(request_of(line));
    return type == 'd' || type == 'r';
}

/* "= -1 ETIMEDOUT (Connection timed out)" */
static int32_t error_of(const char *result)
{
    const char *text = strchr(result, '(');
    for (int error = 1; text && error <= HIGHEST_ERRNO; error++) {
        const char *known = strerror(error);
        if (strncmp(text + 1, known, strlen(known)) == 0 && text[1 + strlen(known)] == ')')
            return error;
    }
    return 0;
}

static int read_line(rkre_importer *importer, void *state, char *line, rkre_error *err)
{
    (void)state;
    if (!rkre_strace_recognizes(line))
        return 0;
    rkre_call *call = rkre_importer_add_call(importer, err);
    if (!call)
        return -1;
    const char *result = strstr(line, " = ");
    call->fd = (int32_t)rkre_leading_number(strstr(line, "ioctl(") + strlen("ioctl("), 10);
    call->request = request_of(line);
    call->result = result ? (int32_t)rkre_leading_number(result + strlen(" = "), 10) : 0;
    call->error = call->result < 0 ? error_of(result) : 0;
    return 0;
}

int rkre_strace_import(rkre_importer *importer, rkre_error *err)
{
    rkre_importer_describe(importer, "strace", RKRE_UNKNOWN_BUT_WORDS, true);
    rkre_importer_note(importer,
                       "strace shows calls but no words; `rkre dump --ioctls` lists them");
    return rkre_importer_each_line(importer, read_line, NULL, err);
}
