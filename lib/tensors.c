/* Operands as arrays. */
#include <stdlib.h>
#include <string.h>

#include "dump/extract.h"
#include "formats/open.h"
#include "lib/handles.h"
#include "replay/tensors.h"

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

/* A model's weights have addresses only once it is placed. */
static rkre_reader *read_operands(const rkre_input *input, const rkre_option *options,
                                  rkre_error *err)
{
    rkre_reader *reader = rkre_input_read(input, options, "submit= task=", err);
    const rkre_capture *file = reader ? rkre_reader_capture(reader) : NULL;
    if (!file || !file->model || !file->model_cores)
        return reader;
    rkre_reader *placed = rkre_open_placed(reader, input->dict, file->model_cores, err);
    rkre_reader_free(reader);
    return placed;
}

int rkre_input_tensor(rkre_input *input, const char *operand, const rkre_option *options,
                      rkre_array **array, rkre_error *err)
{
    *array = NULL;
    if (!operand)
        return rkre_fail(err, "no operand was named");
    int64_t submit = -1, task = -1;
    int role = rkre_operand_named(operand, err), found = -1;
    rkre_reader *reader = role < 0 ? NULL : read_operands(input, options, err);
    rkre_tensor tensor;
    if (reader && rkre_option_int(options, "submit", 0, UINT32_MAX, &submit, err) == 0 &&
        rkre_option_int(options, "task", 0, UINT32_MAX, &task, err) == 0)
        found = rkre_extract(reader, input->dict, submit, task, role, &tensor, err);
    rkre_reader_free(reader);
    return found > 0 ? make_array(&tensor, array, err) : found;
}

static int keep_output(void *context, const rkre_layer_tensor *found, rkre_error *err)
{
    rkre_array **array = context;
    const rkre_shape *shape = &found->tensor->shape;
    if (found->position)
        return 0;
    if (*array)
        return rkre_fail(err, "--layer must choose one layer, and chooses several");
    if (shape->rank > RKRE_TENSOR_MAX_RANK)
        return rkre_fail(err, "the output of layer %u has more than %d axes", found->layer->index,
                         RKRE_TENSOR_MAX_RANK);
    rkre_tensor tensor = {RKRE_FP32, .rank = shape->rank};
    memcpy(tensor.shape, shape->sizes, shape->rank * sizeof *shape->sizes);
    tensor.items = (uint8_t *)rkre_stored_read(found->tensor, found->bytes, found->size, err);
    return !tensor.items || make_array(&tensor, array, err) < 0 ? -1 : 0;
}

static int take_output(rkre_replay_setup *run, rkre_array **array, rkre_error *err)
{
    if (rkre_replay_tensors(run, keep_output, array, err) < 0)
        return -1;
    bool ran = true;
    for (size_t i = 0; i < run->verdicts.count; i++)
        ran = ran && run->verdicts.items[i].kind <= RKRE_VERDICT_DIFFERENT;
    if (ran)
        return *array ? 0
                      : rkre_fail(
                            err,
                            "%s: that layer's output stays with the CPU, or has an unknown layout",
                            rkre_reader_name(run->reader));
    rkre_text text = {0};
    rkre_verdicts_text(&run->verdicts, rkre_reader_header(run->reader),
                       rkre_device_about(run->device), &text);
    rkre_error_set(err, "%s: %s", rkre_reader_name(run->reader), rkre_text_string(&text));
    rkre_text_free(&text);
    return -1;
}

rkre_array *rkre_input_layer_output(rkre_input *input, const rkre_option *options, rkre_error *err)
{
    rkre_reader *reader =
        rkre_input_read(input, options, "layer= device= force input= nhwc seed=", err);
    if (!reader)
        return NULL;
    rkre_array *array = NULL;
    rkre_replay_setup run;
    if (rkre_replay_set_up(&run, reader, input->dict, options, err) < 0 ||
        take_output(&run, &array, err) < 0) {
        rkre_array_free(array);
        array = NULL;
    }
    rkre_replay_setup_free(&run);
    rkre_reader_free(reader);
    return array;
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
