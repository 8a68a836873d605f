/* One inference of a .rknn model by the vendor's runtime. Tensors travel as floats, and the runtime
 * quantizes them as the model says. */
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <unistd.h>

#include "core/file.h"
#include "core/npy.h"
#include "probe/prober.h"

enum {
    BATCH_ALIGNMENT = 64
};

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

/* A model may be compiled for a batch, whose items the runtime takes through the graph one by one,
 * with a thread for each core. Gives the number of threads, or 0 for any other model. */
static unsigned batch_threads(const char *path, const rkre_probe_tensor *input, uint32_t number)
{
    if (input->rank < 2 || input->sizes[0] < 2)
        return 0;
    rkre_text file = {0};
    rkre_rknn *model = rkre_file_read(path, UINT32_MAX, &file, NULL) == 0
                           ? rkre_rknn_parse(rkre_text_string(&file), file.length, 0, NULL)
                           : NULL;
    const rkre_graph *graph = model && model->soc && model->shape_count == 1 ? model->graph : NULL;
    bool repeats = graph && number < graph->inputs.count &&
                   rkre_shape_count(&graph->tensors[graph->inputs.items[number]].shape) <
                       input->bytes / sizeof(float);
    unsigned threads = repeats ? model->soc->cores : 0;
    rkre_rknn_free(model);
    rkre_text_free(&file);
    return threads;
}

/* Each thread first writes its item at the next aligned place, which may reach into its neighbour.
 */
static int check_batch(const rkre_probe_tensor *outputs, uint32_t count, uint32_t items,
                       rkre_error *err)
{
    for (uint32_t i = 0; i < count; i++)
        if (outputs[i].bytes / sizeof(float) / items % BATCH_ALIGNMENT)
            return rkre_fail(err,
                             "--tensors: the runtime's threads overwrite each other's items of "
                             "output %u; `rkre replay` runs one item of the batch",
                             i);
    return 0;
}

/* librknnrt 1.6.0 copies such a batch as it comes, into a buffer that has no room for floats. */
static int make_bytes(const rkre_tensor_files *files, uint32_t number, const rkre_shape *shape,
                      float *values, rkre_error *err)
{
    for (uint64_t i = 0, count = rkre_shape_count(shape); i < count; i++) {
        if (number >= files->input_count)
            values[i] *= UINT8_MAX + 1;
        else if (values[i] < 0 || values[i] > UINT8_MAX || values[i] != floorf(values[i]))
            return rkre_fail(err,
                             "%s: it holds %g, but the runtime takes this model's batch of %" PRIu64
                             " only as whole numbers from 0 to 255",
                             files->inputs[number], values[i], shape->sizes[0]);
    }
    return 0;
}

/* `scratch` has room for the tensor. */
static int send_input(rkre_exchange *exchange, const rkre_tensor_files *files, uint32_t number,
                      const rkre_probe_tensor *tensor, const rkre_shape *shape, float *scratch)
{
    uint32_t as_bytes = batch_threads(exchange->request.model, tensor, number) > 0;
    float *values = rkre_tensor_files_input(files, number, shape, exchange->err);
    if (!values || (as_bytes && make_bytes(files, number, shape, values, exchange->err) < 0)) {
        free(values);
        return -1;
    }
    rkre_exchange_send(exchange, &as_bytes, sizeof as_bytes);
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
    int status = 0;
    if (inference->files.folder && inputs && batch_threads(inference->model, tensors, 0) > 1 &&
        check_batch(tensors + inputs, outputs, tensors->sizes[0], exchange->err) < 0)
        status = rkre_fail_in(exchange->err, "%s", inference->model);
    if (status == 0)
        status = move_tensors(exchange, inference, tensors, inputs, true);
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
    int status = rkre_exchange_end(&exchange);
    if (status == 0 && !exchange.over && rkre_prober_saw_wrong_data(prober))
        rkre_prober_conclude(prober, result, RKRE_PROBE_FAILED, "the outputs cannot be trusted");
    return status;
}
