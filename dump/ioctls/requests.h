/* The names and argument layouts of the requests in core/abi.h, as data. */
#ifndef RKRE_DUMP_IOCTLS_REQUESTS_H
#define RKRE_DUMP_IOCTLS_REQUESTS_H

#include "core/event.h"

typedef enum rkre_argument_style {
    RKRE_ARGUMENT_UNSIGNED,
    RKRE_ARGUMENT_SIGNED,
    RKRE_ARGUMENT_HEX,
    RKRE_ARGUMENT_FLAGS, /* `names` go by bit */
    RKRE_ARGUMENT_CODE,  /* `names` go by value */
    RKRE_ARGUMENT_SLOTS,
} rkre_argument_style;

enum {
    RKRE_ARGUMENT_IN = 1 << 0,
    RKRE_ARGUMENT_OUT = 1 << 1,
    RKRE_ARGUMENT_RARE = 1 << 2, /* as an input, shown only when it is not 0 */
};

typedef struct rkre_argument {
    const char *name; /* NULL ends a table */
    uint16_t offset, size;
    unsigned direction;
    rkre_argument_style style;
    const char *const *names; /* ends with NULL */
} rkre_argument;

typedef enum rkre_request_effect {
    RKRE_REQUEST_NONE,
    RKRE_REQUEST_OPENS_HANDLE, /* unless it was given a live one */
    RKRE_REQUEST_FINDS_HANDLE, /* opens one, unless the file has one for that memory */
    RKRE_REQUEST_CLOSES_HANDLE,
    RKRE_REQUEST_ACTION,
} rkre_request_effect;

typedef struct rkre_ioctl_request {
    const char *name;
    const rkre_argument *arguments;
    rkre_request_effect effect;
} rkre_ioctl_request;

/* NULL for an unknown request. */
const rkre_ioctl_request *rkre_request_find(rkre_driver driver, uint32_t request);
const rkre_argument *rkre_request_argument(const rkre_ioctl_request *request, const char *name);
/* The argument's bytes before or after the call, or NULL when the call's revision lacks it. */
const uint8_t *rkre_argument_bytes(const rkre_argument *argument, const rkre_call *call,
                                   bool after);
/* Of an argument of up to 8 bytes; 0 when the call lacks it. */
uint64_t rkre_argument_value(const rkre_argument *argument, const rkre_call *call, bool after);

#endif
