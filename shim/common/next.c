#include "shim/common/next.h"

#include <dlfcn.h>
#include <errno.h>

void *rkre_next_symbol(void *_Atomic *cache, const char *name)
{
    void *symbol = atomic_load_explicit(cache, memory_order_relaxed);
    if (symbol)
        return symbol;
    int saved = errno;
    symbol = dlsym(RTLD_NEXT, name);
    errno = saved;
    atomic_store_explicit(cache, symbol, memory_order_relaxed);
    return symbol;
}
