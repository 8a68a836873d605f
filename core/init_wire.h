/* Between `rkre vm` and rkre-init, the first program of its machine. Header only. */
#ifndef RKRE_CORE_INIT_WIRE_H
#define RKRE_CORE_INIT_WIRE_H

#include <stdint.h>

/* The steps that init takes, in the initramfs. Each is a letter, then two strings with their NULs.
 */
#define RKRE_INIT_PLAN "/plan"
/* The 9p tag of the host's files, and where the machine sees them, read-only. */
#define RKRE_INIT_HOST_TAG "host"
#define RKRE_INIT_HOST "/host"
/* Starts a line that init writes to the console, when it cannot go on. */
#define RKRE_INIT_FAILED "rkre-init: "

enum {
    RKRE_STEP_MODULE = 'm',   /* the file, and its parameters */
    RKRE_STEP_CONNECT = 'c',  /* opens the port, and shows the host's files */
    RKRE_STEP_EMPTY = 'h',    /* a folder of the machine's own, in place of the host's */
    RKRE_STEP_LAYER = 'l',    /* a path, and what of the host's to lay over it */
    RKRE_STEP_SHARE = 'w',    /* a folder, and the 9p tag under which it can be written */
    RKRE_STEP_VARIABLE = 'e', /* the name, and the value */
    RKRE_STEP_ARGUMENT = 'a',
    RKRE_STEP_RUN = 'r', /* the working folder */
};

/* On the serial port, in both directions: this, then `size` bytes. */
typedef struct rkre_init_frame {
    uint32_t kind, size;
} rkre_init_frame;

enum {
    RKRE_FRAME_INPUT, /* an empty one is the end */
    RKRE_FRAME_OUTPUT,
    RKRE_FRAME_ERRORS,
    RKRE_FRAME_STARTED, /* one byte: whether a driver has bound the NPU */
    RKRE_FRAME_STATUS,  /* one byte, as a shell gives it */
    RKRE_FRAME_MAX_SIZE = 4096,
};

#endif
