/* What an executable or a shared library is built for. */
#ifndef RKRE_CORE_PROGRAM_H
#define RKRE_CORE_PROGRAM_H

#include <limits.h>
#include <stdbool.h>

#include "core/error.h"

typedef enum rkre_arch {
    RKRE_ARCH_X86_64,
    RKRE_ARCH_AARCH64,
    RKRE_ARCH_ARMHF,
    RKRE_ARCH_COUNT,
} rkre_arch;

typedef struct rkre_program {
    char path[PATH_MAX];
    rkre_arch arch;   /* for a script, this machine's */
    char loader[256]; /* the dynamic loader that it asks for; "" for a script or a library */
} rkre_program;

/* "x86_64", "aarch64" or "armhf": the folder of its preloads. */
const char *rkre_arch_name(rkre_arch arch);
rkre_arch rkre_arch_native(void);

/* Finds `name` as a shell would. What no preload can enter is an error: a static or set-id
 * program, or one for another architecture or C library. */
int rkre_program_find(const char *name, rkre_program *program, rkre_error *err);
/* The same checks for a shared library. Its path is made absolute. */
int rkre_program_library(const char *path, rkre_program *library, rkre_error *err);
/* Looks for an executable file in PATH. */
bool rkre_program_search(const char *name, char path[PATH_MAX]);

#endif
