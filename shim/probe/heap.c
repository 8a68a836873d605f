/* For native layouts with M from 2048, the words of librknnrt 1.6.0 depend on the bytes just past
 * the end of a heap block. With zeros there, they do not depend on the shapes that came before. */
#include <malloc.h>
#include <stdlib.h>
#include <string.h>

#include "shim/common/next.h"

void *__libc_malloc(size_t size);

RKRE_EXPORT void *malloc(size_t size)
{
    void *bytes = __libc_malloc(size);
    return bytes ? memset(bytes, 0, malloc_usable_size(bytes)) : NULL;
}
