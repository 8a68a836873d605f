/* One inference of a .rknn model by the vendor's runtime. Tensors travel as floats, and the runtime
 * quantizes them as the model says. */
#include <stdlib.h>
#include <unistd.h>

#include "core/npy.h"
#include "probe/prober.h"

static bool is_nhwc(const rkre_probe_tensor *tensor)
{
    return tensor->rank == 4 && tensor->format == RKRE_RKNN_NHWC;
}

/* As in a file: NCHW for an image. */
static int find_shape(const rkre_probe_tensor *tensor, rkre_shape *shape, rkre_error *err)
{
    static const size_t nchw_from_nhwc[] = {0, 3, 1, 2};
    uint64_t count = 1;
    shape->rank = tensor->rank;
    for (uint32_t i = 0; i < tensor->rank && i < RKRE_NPY_MAX_RANK && count <= UINT32_MAX; i++)
        count *= shape->sizes[i] = tensor->sizes[is_nhwc(tensor) ? nchw_from_nhwc[i] : i];
    if (tensor->rank > RKRE_NPY_MAX_RANK || count != tensor->bytes / sizeof(float))
        return rkre_fail(err,
                         "the runtime describes a tensor of %u dimensions that rkre cannot hold",
                         tensor->rank);
    return 0;
}

/* `scratch` has room for the tensor. */
static int send_input(rkre_exchange *exchange, const rkre_tensor_files *files, uint32_t number,
                      const rkre_probe_tensor *tensor, const rkre_shape *shape, float *scratch)
{
    float *values = rkre_tensor_files_input(files, number, shape, exchange->err);
    if (!values)
        return -1;
    if (is_nhwc(tensor))
        rkre_image_reorder(shape, true, values, scratch);
    rkre_exchange_send(exchange, is_nhwc(tensor) ? scratch : values, tensor->bytes);
    int status = rkre_tensor_files_save(files, true, number, shape, values, exchange->err);
    free(values);
    return status;
}

/* `scratch` has room for the tensor twice. */
static int receive_output(rkre_exchange *exchange, const rkre_tensor_files *files, uint32_t number,
                          const rkre_probe_tensor *tensor, const rkre_shape *shape, float *scratch)
{
    float *values = scratch + (is_nhwc(tensor) ? tensor->bytes / sizeof(float) : 0);
    if (!rkre_exchange_receive(exchange, scratch, tensor->bytes) ||
        rkre_prober_job_failed(exchange->prober))
        return 0;
    if (is_nhwc(tensor))
        rkre_image_reorder(shape, false, scratch, values);
    return rkre_tensor_files_save(files, false, number, shape, values, exchange->err);
}

static int move_tensors(rkre_exchange *exchange, const rkre_inference *inference,
                        const rkre_probe_tensor *tensors, uint32_t count, bool inputs)
{
    int status = 0;
    for (uint32_t i = 0; i < count && status == 0 && !exchange->over; i++) {
        rkre_shape shape = {0};
        if (find_shape(&tensors[i], &shape, exchange->err) < 0)
            return rkre_fail_in(exchange->err, "%s", inference->model);
        float *scratch = calloc(tensors[i].bytes + 1, 2);
        if (!scratch)
            return rkre_fail_memory(exchange->err);
        status = (inputs ? send_input : receive_output)(exchange, &inference->files, i, &tensors[i],
                                                        &shape, scratch);
        free(scratch);
    }
    return status;
}

static int infer(rkre_exchange *exchange, const rkre_inference *inference)
{
    uint32_t inputs = exchange->report.inputs, outputs = exchange->report.outputs;
    if (rkre_tensor_files_count(&inference->files, inputs, exchange->err) < 0)
        return rkre_fail_in(exchange->err, "%s", inference->model);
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
    if (rkre_exchange_begin(&exchange, capture) && infer(&exchange, inference) < 0)
        rkre_exchange_break(&exchange);
    return rkre_exchange_end(&exchange);
}
