/* Stands in for libdl.so.2 while the preloads are linked, and is never installed.
 *
 * glibc 2.34 moved these functions from libdl to libc. Linked against a newer glibc, a preload
 * would demand them of libc, and an older board could not load it. Linked against this, it asks
 * for libdl.so.2 and for the bare names, which every glibc satisfies. */
#include "shim/common/next.h"

/* Only the names count. */
#define STUB(function)                                                                             \
    void function(void);                                                                           \
    RKRE_EXPORT void function(void)                                                                \
    {                                                                                              \
    }

STUB(dladdr)
STUB(dlerror)
STUB(dlopen)
STUB(dlsym)
STUB(dlvsym)
