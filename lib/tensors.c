/* Operands as arrays. */
#include <stdlib.h>

#include "dump/extract.h"
#include "lib/handles.h"

struct rkre_array {
    rkre_tensor tensor; /* of a type that NumPy has */
    size_t count;
};

/* NumPy has no int4 and no bf16. */
static int widen(rkre_tensor *tensor, size_t count, rkre_error *err)
{
    if (tensor->dtype != RKRE_INT4 && tensor->dtype != RKRE_BF16)
        return 0;
    rkre_dtype wide = tensor->dtype == RKRE_INT4 ? RKRE_INT8 : RKRE_FP32;
    void *items = calloc(count + 1, rkre_dtype_bits(wide) / 8);
    if (!items)
        return rkre_fail_memory(err);
    for (size_t i = 0; i < count; i++) {
        double value = rkre_dtype_load(tensor->dtype, tensor->items, i);
        if (wide == RKRE_INT8)
            ((int8_t *)items)[i] = (int8_t)value;
        else
            ((float *)items)[i] = (float)value;
    }
    free(tensor->items);
    tensor->items = items;
    tensor->dtype = wide;
    return 0;
}

/* Takes over the tensor's items. Returns 1 or -1. */
static int make_array(rkre_tensor *tensor, rkre_array **array, rkre_error *err)
{
    size_t count = 1;
    for (unsigned axis = 0; axis < tensor->rank; axis++)
        count *= tensor->shape[axis];
    if (widen(tensor, count, err) < 0 || !(*array = malloc(sizeof **array))) {
        free(tensor->items);
        return rkre_fail_memory(err);
    }
    **array = (rkre_array){*tensor, count};
    return 1;
}

int rkre_input_tensor(rkre_input *input, const char *operand, const rkre_option *options,
                      rkre_array **array, rkre_error *err)
{
    *array = NULL;
    int64_t submit = -1, task = -1;
    int role = rkre_operand_named(operand, err), found = -1;
    rkre_reader *reader = role < 0 ? NULL : rkre_input_read(input, options, "submit= task=", err);
    rkre_tensor tensor;
    if (reader && rkre_option_int(options, "submit", 0, UINT32_MAX, &submit, err) == 0 &&
        rkre_option_int(options, "task", 0, UINT32_MAX, &task, err) == 0)
        found = rkre_extract(reader, input->dict, submit, task, role, &tensor, err);
    rkre_reader_free(reader);
    return found > 0 ? make_array(&tensor, array, err) : found;
}

void rkre_array_free(rkre_array *array)
{
    if (array)
        free(array->tensor.items);
    free(array);
}

const char *rkre_array_type(const rkre_array *array)
{
    rkre_dtype type = array->tensor.dtype;
    if (type == RKRE_FP32 || type == RKRE_TF32)
        return "float32";
    return type == RKRE_FP16 ? "float16" : rkre_dtype_name(type);
}

const uint64_t *rkre_array_shape(const rkre_array *array, size_t *rank)
{
    *rank = array->tensor.rank;
    return array->tensor.shape;
}

const void *rkre_array_items(const rkre_array *array, size_t *bytes)
{
    *bytes = array->count * rkre_dtype_bits(array->tensor.dtype) / 8;
    return array->tensor.items;
}
