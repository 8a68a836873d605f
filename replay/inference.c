#include "replay/inference.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "core/file.h"
#include "core/npy.h"
#include "core/output.h"
#include "core/stored.h"
#include "core/util.h"

int rkre_tensor_files_options(const rkre_option *options, uint64_t seed, rkre_tensor_files *files,
                              rkre_error *err)
{
    *files = (rkre_tensor_files){
        .input_count = rkre_option_count(options, "input"),
        .nhwc = rkre_option_given(options, "nhwc"),
        .folder = rkre_option_value(options, "tensors"),
        .seed = seed,
    };
    if (files->input_count > RKRE_MOST_INPUT_FILES)
        return rkre_fail(err, "--input: at most %d", RKRE_MOST_INPUT_FILES);
    for (size_t i = 0; i < files->input_count; i++)
        files->inputs[i] = rkre_option_nth(options, "input", i);
    return 0;
}

int rkre_tensor_files_count(const rkre_tensor_files *files, size_t inputs, rkre_error *err)
{
    if (files->input_count <= inputs)
        return 0;
    return rkre_fail(err, "has %zu input%s, not %zu", inputs, rkre_plural(inputs),
                     files->input_count);
}

void rkre_image_reorder(const rkre_shape *shape, bool to_nhwc, const float *from, float *to)
{
    uint64_t channels = shape->sizes[1], pixels = shape->sizes[2] * shape->sizes[3];
    for (uint64_t i = 0, count = rkre_shape_count(shape); i < count; i++) {
        uint64_t planar =
            (i / channels / pixels * channels + i % channels) * pixels + i / channels % pixels;
        to[to_nhwc ? i : planar] = from[to_nhwc ? planar : i];
    }
}

static rkre_shape in_file(const rkre_shape *shape, bool nhwc)
{
    const uint64_t *s = shape->sizes;
    return nhwc && shape->rank == 4 ? (rkre_shape){4, {s[0], s[2], s[3], s[1]}} : *shape;
}

/* Axes of one element do not change the order of the values. */
static bool has_shape(const rkre_npy *array, rkre_shape shape)
{
    for (unsigned i = 0, j = 0;; i++, j++) {
        while (i < array->rank && array->shape[i] == 1)
            i++;
        while (j < shape.rank && shape.sizes[j] == 1)
            j++;
        if (i == array->rank || j == shape.rank)
            return i == array->rank && j == shape.rank;
        if (array->shape[i] != shape.sizes[j])
            return false;
    }
}

static int check_array(const rkre_npy *array, const rkre_shape *shape, bool nhwc, rkre_error *err)
{
    rkre_shape wanted = in_file(shape, nhwc);
    bool other_order = !has_shape(array, wanted) && has_shape(array, in_file(shape, !nhwc));
    if (array->count == rkre_shape_count(shape) && !other_order)
        return 0;
    rkre_text text = {0};
    rkre_shape_text(&wanted, &text);
    if (other_order)
        rkre_error_set(err, "its channels come %s, where the model's input is %s; %s --nhwc",
                       nhwc ? "first" : "last", rkre_text_string(&text),
                       nhwc ? "leave out" : "add");
    else
        rkre_error_set(err, "%" PRIu64 " elements, where the model's input has %" PRIu64 " (%s)",
                       array->count, rkre_shape_count(shape), rkre_text_string(&text));
    rkre_text_free(&text);
    return -1;
}

static int read_input(const char *path, const rkre_shape *shape, bool nhwc, float *values,
                      rkre_error *err)
{
    rkre_npy array;
    if (rkre_npy_read(path, &array, err) < 0)
        return -1;
    int status = check_array(&array, shape, nhwc, err);
    for (uint64_t i = 0; status == 0 && i < array.count; i++) {
        double value = rkre_npy_at(&array, i);
        values[i] = (float)value;
        if (isinf(values[i]) && isfinite(value))
            status = rkre_fail(err, "element %" PRIu64 " is %g, which fp32 cannot hold", i, value);
    }
    rkre_npy_free(&array);
    return status < 0 ? rkre_fail_in(err, "%s", path) : 0;
}

float *rkre_tensor_files_input(const rkre_tensor_files *files, size_t number,
                               const rkre_shape *shape, rkre_error *err)
{
    uint64_t count = rkre_shape_count(shape), seed = files->seed << 16 | number;
    bool reorder = files->nhwc && shape->rank == 4, given = number < files->input_count;
    float *values = calloc((1 + reorder) * count + 1, sizeof *values);
    if (!values) {
        (void)rkre_fail_memory(err);
        return NULL;
    }
    float *as_in_file = values + reorder * count;
    /* Multiples of 1/256 from 0 to 1: exact in fp16, and in the range of most models. */
    for (uint64_t i = 0; !given && i < count; i++)
        as_in_file[i] = (float)(rkre_random(&seed) & 0xff) / 256;
    if (given && read_input(files->inputs[number], shape, files->nhwc, as_in_file, err) < 0) {
        free(values);
        return NULL;
    }
    if (reorder)
        rkre_image_reorder(shape, false, as_in_file, values);
    return values;
}

static bool is_same_file(const char *one, const char *other)
{
    struct stat a, b;
    return stat(one, &a) == 0 && stat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

int rkre_tensor_files_save(const rkre_tensor_files *files, bool is_input, size_t number,
                           const rkre_shape *shape, const float *values, rkre_error *err)
{
    char path[PATH_MAX];
    if (!files->folder)
        return 0;
    snprintf(path, sizeof path, "%s/%s%zu.npy", files->folder, is_input ? "input" : "output",
             number);
    if (is_input && number < files->input_count && is_same_file(path, files->inputs[number]))
        return 0;
    bool reorder = is_input && files->nhwc && shape->rank == 4;
    float *reordered = reorder ? malloc((rkre_shape_count(shape) + 1) * sizeof *values) : NULL;
    if (reorder && !reordered)
        return rkre_fail_memory(err);
    if (reorder)
        rkre_image_reorder(shape, true, values, reordered);
    rkre_shape saved = in_file(shape, reorder);
    int status = rkre_file_make_folder(files->folder, err);
    if (status == 0)
        status = rkre_npy_write(path, RKRE_FP32, saved.sizes, saved.rank,
                                reorder ? reordered : values, err);
    free(reordered);
    return status;
}

/* The values of a model's inputs, then of its outputs. */
typedef struct inference {
    const rkre_graph *graph;
    size_t count;
    float **values;
} inference;

static const rkre_graph_tensor *tensor_at(const rkre_graph *graph, size_t i)
{
    return &graph->tensors[i < graph->inputs.count ? graph->inputs.items[i]
                                                   : graph->outputs.items[i - graph->inputs.count]];
}

static void free_inference(inference *run)
{
    for (size_t i = 0; run->values && i < run->count; i++)
        free(run->values[i]);
    free(run->values);
    run->values = NULL;
}

static int read_inputs(inference *run, const rkre_graph *graph, const rkre_tensor_files *files,
                       rkre_error *err)
{
    free_inference(run);
    *run = (inference){graph, graph->inputs.count + graph->outputs.count, NULL};
    if (!(run->values = calloc(run->count + 1, sizeof *run->values)))
        return rkre_fail_memory(err);
    for (size_t i = 0; i < run->count; i++) {
        const rkre_graph_tensor *tensor = tensor_at(graph, i);
        uint64_t size = rkre_stored_size(tensor);
        if (!size || size > tensor->bytes + RKRE_PAGE || tensor->shape.rank > RKRE_NPY_MAX_RANK)
            return rkre_fail(err, "the way that its tensor %.80s is stored is not known",
                             tensor->name);
        if (i < graph->inputs.count &&
            !(run->values[i] = rkre_tensor_files_input(files, i, &tensor->shape, err)))
            return -1;
    }
    return 0;
}

static int run_once(inference *run, rkre_network *network, const rkre_tensor_files *files,
                    rkre_verdicts *verdicts, rkre_error *err)
{
    size_t inputs = run->graph->inputs.count;
    for (size_t i = 0; i < inputs; i++)
        if (rkre_network_set_input(network, i, run->values[i], &verdicts->overflowed, err) < 0)
            return -1;
    if (rkre_network_run(network, verdicts, err) < 0)
        return -1;
    if (!rkre_verdicts_pass(verdicts))
        return 0;
    for (size_t i = inputs; i < run->count; i++)
        if (!(run->values[i] = rkre_network_output(network, i - inputs, err)))
            return -1;
    for (size_t i = 0; i < run->count; i++)
        if (rkre_tensor_files_save(files, i < inputs, i < inputs ? i : i - inputs,
                                   &tensor_at(run->graph, i)->shape, run->values[i], err) < 0)
            return -1;
    return 0;
}

int rkre_infer(rkre_device *device, const rkre_rknn *model, unsigned cores,
               const rkre_replay_options *options, const rkre_tensor_files *files,
               rkre_verdicts *verdicts, rkre_error *err)
{
    inference run = {0};
    rkre_rknn *other = NULL;
    if (rkre_tensor_files_count(files, model->graph->inputs.count, err) < 0)
        return -1;
    int status = read_inputs(&run, model->graph, files, err);
    for (size_t shape = 1; status < 0 && shape < model->shape_count; shape++) {
        rkre_rknn_free(other);
        if ((other = rkre_rknn_parse(model->bytes, model->size, shape, NULL)))
            status = read_inputs(&run, other->graph, files, NULL);
    }
    if (status < 0 && model->shape_count > 1)
        rkre_error_prefix(err, "the inputs fit none of its %zu shapes; in the first",
                          model->shape_count);
    verdicts->graph = rkre_graph_share((other ? other : model)->graph);
    rkre_network *network =
        status == 0 ? rkre_network_load(device, other ? other : model, cores, options, err) : NULL;
    status = network ? run_once(&run, network, files, verdicts, err) : -1;
    rkre_network_free(network);
    rkre_rknn_free(other);
    free_inference(&run);
    return status;
}
