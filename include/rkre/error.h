/* How librkre reports a failure. */
#ifndef RKRE_ERROR_H
#define RKRE_ERROR_H

/* A call that fails returns -1 or NULL and leaves one line here: the file, the place, the cause. */
typedef struct rkre_error {
    char text[1024];
} rkre_error;

#endif
