#include "shim/common/next.h"

#include <dlfcn.h>
#include <errno.h>

/* The first version of dlsym on each architecture, which every glibc still has. */
#if defined(__x86_64__)
#define DLSYM_VERSION "GLIBC_2.2.5"
#elif defined(__aarch64__)
#define DLSYM_VERSION "GLIBC_2.17"
#elif defined(__arm__)
#define DLSYM_VERSION "GLIBC_2.4"
#else
#define DLSYM_VERSION "GLIBC_2.34"
#endif

rkre_dlsym *rkre_real_dlsym(void)
{
    static void *_Atomic cache;
    void *symbol = atomic_load_explicit(&cache, memory_order_relaxed);
    if (!symbol) {
        symbol = dlvsym(RTLD_NEXT, "dlsym", DLSYM_VERSION);
        atomic_store_explicit(&cache, symbol, memory_order_relaxed);
    }
    return __extension__(rkre_dlsym *) symbol;
}

void *rkre_next_symbol(void *_Atomic *cache, const char *name)
{
    void *symbol = atomic_load_explicit(cache, memory_order_relaxed);
    if (symbol)
        return symbol;
    int saved = errno;
    symbol = rkre_real_dlsym()(RTLD_NEXT, name);
    errno = saved;
    atomic_store_explicit(cache, symbol, memory_order_relaxed);
    return symbol;
}
