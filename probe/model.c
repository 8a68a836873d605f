/* One inference of a .rknn model by the vendor's runtime. Tensors travel as floats, and the runtime
 * quantizes them as the model says. */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/file.h"
#include "core/npy.h"
#include "core/util.h"
#include "probe/prober.h"

static bool is_nhwc(const rkre_probe_tensor *tensor)
{
    return tensor->rank == 4 && tensor->format == RKRE_RKNN_NHWC;
}

static uint64_t element_count(const rkre_probe_tensor *tensor)
{
    return tensor->bytes / sizeof(float);
}

static int check_tensor(const rkre_probe_tensor *tensor, rkre_error *err)
{
    uint64_t count = 1;
    for (uint32_t i = 0; i < tensor->rank && i < RKRE_NPY_MAX_RANK && count <= UINT32_MAX; i++)
        count *= tensor->sizes[i];
    if (tensor->rank > RKRE_NPY_MAX_RANK || count != element_count(tensor))
        return rkre_fail(err,
                         "the runtime describes a tensor of %u dimensions that rkre cannot hold",
                         tensor->rank);
    return 0;
}

/* Where element `index` of the runtime's tensor lies in a file. */
static uint64_t index_in_file(const rkre_probe_tensor *tensor, bool file_is_nhwc, uint64_t index)
{
    if (!is_nhwc(tensor) || file_is_nhwc)
        return index;
    uint64_t pixels = (uint64_t)tensor->sizes[1] * tensor->sizes[2], channels = tensor->sizes[3];
    uint64_t image = index / channels / pixels, pixel = index / channels % pixels;
    return (image * channels + index % channels) * pixels + pixel;
}

/* `values` are in the order of a file. */
static int save(const rkre_inference *inference, const char *kind, uint32_t number,
                const rkre_probe_tensor *tensor, bool nhwc, const float *values, rkre_error *err)
{
    static const size_t nchw_from_nhwc[] = {0, 3, 1, 2};
    char path[PATH_MAX];
    uint64_t shape[RKRE_NPY_MAX_RANK];
    if (!inference->tensors)
        return 0;
    for (uint32_t i = 0; i < tensor->rank; i++)
        shape[i] = tensor->sizes[is_nhwc(tensor) && !nhwc ? nchw_from_nhwc[i] : i];
    snprintf(path, sizeof path, "%s/%s%u.npy", inference->tensors, kind, number);
    return rkre_npy_write(path, RKRE_FP32, shape, tensor->rank, values, err);
}

static int read_input(const char *path, const rkre_probe_tensor *tensor, float *values,
                      rkre_error *err)
{
    rkre_npy array;
    if (rkre_npy_read(path, &array, err) < 0)
        return -1;
    uint64_t count = array.count;
    int status = 0;
    for (uint64_t i = 0; status == 0 && count == element_count(tensor) && i < count; i++) {
        double value = rkre_npy_at(&array, i);
        if (isinf(values[i] = (float)value) && isfinite(value))
            status = rkre_fail(err, "%s: element %" PRIu64 " is %g, which fp32 cannot hold", path,
                               i, value);
    }
    rkre_npy_free(&array);
    if (count != element_count(tensor))
        return rkre_fail(err, "%s: %" PRIu64 " elements, where the model's input has %" PRIu64,
                         path, count, element_count(tensor));
    return status;
}

/* Multiples of 1/256 from 0 to 1: exact in fp16, and in the range of most models. */
static void seed_input(uint64_t seed, const rkre_probe_tensor *tensor, float *values)
{
    for (uint64_t i = 0; i < element_count(tensor); i++)
        values[i] = (float)(rkre_random(&seed) & 0xff) / 256;
}

static size_t given_inputs(const rkre_inference *inference)
{
    size_t count = 0;
    while (inference->inputs && inference->inputs[count])
        count++;
    return count;
}

/* `scratch` has room for the tensor twice. */
static int send_input(rkre_exchange *exchange, const rkre_inference *inference, uint32_t number,
                      const rkre_probe_tensor *tensor, float *scratch)
{
    float *values = scratch, *sent = scratch + element_count(tensor);
    if (number >= given_inputs(inference))
        seed_input(inference->seed << 16 | number, tensor, values);
    else if (read_input(inference->inputs[number], tensor, values, exchange->err) < 0)
        return -1;
    for (uint64_t i = 0; i < element_count(tensor); i++)
        sent[i] = values[index_in_file(tensor, inference->nhwc, i)];
    rkre_exchange_send(exchange, sent, tensor->bytes);
    return save(inference, "input", number, tensor, inference->nhwc, values, exchange->err);
}

static int receive_output(rkre_exchange *exchange, const rkre_inference *inference, uint32_t number,
                          const rkre_probe_tensor *tensor, float *scratch)
{
    float *received = scratch, *values = scratch + element_count(tensor);
    if (!rkre_exchange_receive(exchange, received, tensor->bytes) ||
        rkre_prober_job_failed(exchange->prober))
        return 0;
    for (uint64_t i = 0; i < element_count(tensor); i++)
        values[index_in_file(tensor, false, i)] = received[i];
    return save(inference, "output", number, tensor, false, values, exchange->err);
}

static int move_tensors(rkre_exchange *exchange, const rkre_inference *inference,
                        const rkre_probe_tensor *tensors, uint32_t count, bool inputs)
{
    int status = 0;
    for (uint32_t i = 0; i < count && status == 0 && !exchange->over; i++) {
        if (check_tensor(&tensors[i], exchange->err) < 0)
            return rkre_fail_in(exchange->err, "%s", inference->model);
        float *scratch = calloc(2 * element_count(&tensors[i]) + 1, sizeof *scratch);
        if (!scratch)
            return rkre_fail_memory(exchange->err);
        status =
            (inputs ? send_input : receive_output)(exchange, inference, i, &tensors[i], scratch);
        free(scratch);
    }
    return status;
}

static int infer(rkre_exchange *exchange, const rkre_inference *inference)
{
    uint32_t inputs = exchange->report.inputs, outputs = exchange->report.outputs;
    if (given_inputs(inference) > inputs)
        return rkre_fail(exchange->err, "%s: has %u input%s, not %zu", inference->model, inputs,
                         inputs == 1 ? "" : "s", given_inputs(inference));
    rkre_probe_tensor *tensors = calloc((size_t)inputs + outputs + 1, sizeof *tensors);
    if (!tensors)
        return rkre_fail_memory(exchange->err);
    rkre_exchange_receive(exchange, tensors, (inputs + outputs) * sizeof *tensors);
    int status = move_tensors(exchange, inference, tensors, inputs, true);
    if (status == 0 && rkre_exchange_report(exchange))
        status = move_tensors(exchange, inference, tensors + inputs, outputs, false);
    free(tensors);
    return status;
}

int rkre_prober_model(rkre_prober *prober, const rkre_inference *inference, const char *capture,
                      rkre_probe_result *result, rkre_error *err)
{
    rkre_exchange exchange = {
        .prober = prober,
        .request = {.is_model = true, .core_mask = inference->core_mask},
        .result = result,
        .err = err,
    };
    if (!realpath(inference->model, exchange.request.model) ||
        access(exchange.request.model, R_OK) != 0)
        return rkre_fail_errno(err, "%s", inference->model);
    if (inference->tensors && rkre_file_make_folder(inference->tensors, err) < 0)
        return -1;
    if (rkre_exchange_begin(&exchange, capture) && infer(&exchange, inference) < 0)
        rkre_exchange_break(&exchange);
    return rkre_exchange_end(&exchange);
}
