/* The reader of .npy files. */
#include "core/npy.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    rkre_npy array;
    rkre_error err;
    if (rkre_npy_parse("fuzz", bytes, size, &array, &err) == 0 && array.count)
        rkre_npy_at(&array, array.count - 1);
    rkre_npy_free(&array);
    return 0;
}
