/* Replacing a libc function, and reaching the one that was replaced. */
#ifndef RKRE_SHIM_COMMON_NEXT_H
#define RKRE_SHIM_COMMON_NEXT_H

#include <stdarg.h>
#include <stdatomic.h>

/* Everything else in a preload is hidden. */
#define RKRE_EXPORT __attribute__((visibility("default")))

/* State of one thread. This model never allocates, so it is safe inside any hook. */
#define RKRE_PER_THREAD _Thread_local __attribute__((tls_model("initial-exec")))

/* libc's own dlsym, since the preloads replace that too. */
typedef void *rkre_dlsym(void *handle, const char *name);
rkre_dlsym *rkre_real_dlsym(void);

/* The definition of `name` that follows this preload, or NULL. Keeps errno. */
void *rkre_next_symbol(void *_Atomic *cache, const char *name);

/* The next definition of a declared function, with its type: RKRE_NEXT(close)(fd). It is looked up
 * on first use, because hooks can run before any constructor. */
#define RKRE_NEXT(function)                                                                        \
    __extension__({                                                                                \
        static void *_Atomic rkre_cache;                                                           \
        (__typeof__(&(function)))rkre_next_symbol(&rkre_cache, #function);                         \
    })

/* The one variadic argument of a hook, which follows the parameter `before`. */
#define RKRE_LAST_ARGUMENT(type, before)                                                           \
    __extension__({                                                                                \
        va_list rest;                                                                              \
        va_start(rest, before);                                                                    \
        type value = va_arg(rest, type);                                                           \
        va_end(rest);                                                                              \
        value;                                                                                     \
    })

#endif
