/* Keeps a command from destroying files, or leaving any behind. All of core/file.h goes through
 * these checks, so only code that opens files by other means needs to call them. */
#ifndef RKRE_CORE_GUARD_H
#define RKRE_CORE_GUARD_H

#include "core/error.h"

/* For a program's main, not for a library. From here on inputs are remembered, and a signal that
 * ends the process first removes its temporary files. */
void rkre_guard_start(void);

/* Notes a file that is read, by `fd` or, if that is -1, by `path`. Fails if it is also an output,
 * under whatever name. */
int rkre_guard_input(const char *path, int fd, rkre_error *err);
/* Notes a file that is to be replaced. Fails if it is an input, or a capture being recorded. */
int rkre_guard_output(const char *path, rkre_error *err);
/* The same for a capture and its side file. */
int rkre_guard_capture(const char *path, rkre_error *err);
/* Lets an input be replaced, for a command whose job is to update it. */
void rkre_guard_allow_update(const char *path);
/* Takes the lock by which rkre_guard_output knows a capture being recorded, until `fd` is closed.
 */
int rkre_guard_recording(const char *path, int fd, rkre_error *err);

/* A file to remove if a signal ends the process. */
void rkre_guard_add_temporary(const char *path);
void rkre_guard_drop_temporary(const char *path);

#endif
