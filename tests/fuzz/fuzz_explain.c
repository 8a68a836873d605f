/* Pasted logs. */
#include <stdlib.h>

#include "lint/explain.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    rkre_explained explained = {0};
    rkre_error err;
    if (rkre_explain_log(bytes, size, &(rkre_explain_options){0}, &explained, &err) < 0)
        abort();
    for (size_t i = 0; i < explained.count; i++)
        if (!explained.items[i].summary.length)
            abort();
    rkre_explained_free(&explained);
    return 0;
}
