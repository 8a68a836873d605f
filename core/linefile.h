/* Reads a file line by line, in bounded memory. */
#ifndef RKRE_CORE_LINEFILE_H
#define RKRE_CORE_LINEFILE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "core/error.h"

enum {
    RKRE_MAX_LINE_BYTES = 8 << 20
};

/* Set `fd`, and `position` to start elsewhere than at 0; zero the rest. */
typedef struct rkre_linefile {
    int fd;
    uint64_t position; /* in the file, of the next line */
    uint64_t number;   /* of the line last returned, from 1 */
    bool unfinished;   /* that line has no newline */
    char *window;
    size_t start, end, capacity;
} rkre_linefile;

/* 1 and the next line that is not blank, without its newline; 0 at the end; -1 on error. The text
 * ends at a NUL byte too, which is what a file's tail holds after a power cut. */
int rkre_linefile_next(rkre_linefile *lines, const char **line, size_t *length, rkre_error *err);
/* Frees the window and leaves `fd` open. */
void rkre_linefile_free(rkre_linefile *lines);

#endif
