#include <stdlib.h>
#include <string.h>

#include "shim/probe/probe.h"

enum {
    QUERY_COUNTS,
    QUERY_INPUT,
    QUERY_OUTPUT,
};

enum {
    TYPE_UINT8 = 3
};

typedef struct tensor_attributes {
    uint32_t index, rank, sizes[RKRE_PROBE_MAX_RANK];
    char name[256];
    uint32_t elements, bytes, format;
    uint32_t rest[9]; /* type, quantization and strides */
} tensor_attributes;

typedef struct rknn_input {
    uint32_t index;
    void *bytes;
    uint32_t size;
    uint8_t pass_through;
    uint32_t type; /* 0 for floats */
    uint32_t format;
} rknn_input;

typedef struct rknn_output {
    uint8_t wants_floats, is_allocated;
    uint32_t index;
    void *bytes;
    uint32_t size;
} rknn_output;

typedef struct model {
    int (*init)(rknn_context *, const void *, uint32_t, uint32_t, void *);
    int (*query)(rknn_context, uint32_t, void *, uint32_t);
    int (*set_core_mask)(rknn_context, uint32_t);
    int (*set_inputs)(rknn_context, uint32_t, rknn_input *);
    int (*run)(rknn_context, void *);
    int (*get_outputs)(rknn_context, uint32_t, rknn_output *, void *);
    int (*destroy)(rknn_context);

    rknn_context context;
    uint32_t input_count, output_count;
    rkre_probe_tensor tensors[2 * RKRE_PROBE_MAX_TENSORS]; /* inputs, then outputs */
    void *bytes[2 * RKRE_PROBE_MAX_TENSORS];
} model;

static bool find_functions(probe *self, model *job)
{
    return probe_find(self, &job->init, "rknn_init") &&
           probe_find(self, &job->query, "rknn_query") &&
           probe_find(self, &job->set_core_mask, "rknn_set_core_mask") &&
           probe_find(self, &job->set_inputs, "rknn_inputs_set") &&
           probe_find(self, &job->run, "rknn_run") &&
           probe_find(self, &job->get_outputs, "rknn_outputs_get") &&
           probe_find(self, &job->destroy, "rknn_destroy");
}

static bool describe_tensor(probe *self, model *job, uint32_t position)
{
    bool is_input = position < job->input_count;
    tensor_attributes about = {.index = is_input ? position : position - job->input_count};
    int code =
        job->query(job->context, is_input ? QUERY_INPUT : QUERY_OUTPUT, &about, sizeof about);
    if (!probe_called(self, code, "rknn_query"))
        return false;
    rkre_probe_tensor *tensor = &job->tensors[position];
    *tensor = (rkre_probe_tensor){.rank = about.rank, .format = about.format};
    memcpy(tensor->sizes, about.sizes, sizeof tensor->sizes);
    tensor->bytes = about.elements * sizeof(float);
    job->bytes[position] = calloc(about.elements + 1, sizeof(float));
    return job->bytes[position] || probe_called(self, -1, "malloc");
}

static bool describe(probe *self, model *job)
{
    uint32_t counts[2];
    if (!probe_called(self, job->query(job->context, QUERY_COUNTS, counts, sizeof counts),
                      "rknn_query"))
        return false;
    if (counts[0] > RKRE_PROBE_MAX_TENSORS || counts[1] > RKRE_PROBE_MAX_TENSORS)
        return probe_fail(self, RKRE_PROBE_CANNOT_LOAD, 0, "the model has too many tensors");
    self->report.inputs = job->input_count = counts[0];
    self->report.outputs = job->output_count = counts[1];
    for (uint32_t i = 0; i < counts[0] + counts[1]; i++)
        if (!describe_tensor(self, job, i))
            return false;
    probe_send_report(self);
    probe_write(job->tensors, (counts[0] + counts[1]) * sizeof *job->tensors);
    return true;
}

static void narrow(rknn_input *input)
{
    input->type = TYPE_UINT8;
    input->size /= sizeof(float);
    for (uint32_t i = 0; i < input->size; i++)
        ((uint8_t *)input->bytes)[i] = (uint8_t)((const float *)input->bytes)[i];
}

static bool set_inputs(probe *self, model *job)
{
    rknn_input inputs[RKRE_PROBE_MAX_TENSORS];
    for (uint32_t i = 0; i < job->input_count; i++) {
        const rkre_probe_tensor *tensor = &job->tensors[i];
        uint32_t as_bytes;
        probe_read(&as_bytes, sizeof as_bytes);
        probe_read(job->bytes[i], tensor->bytes);
        inputs[i] = (rknn_input){i, job->bytes[i], tensor->bytes, .format = tensor->format};
        if (as_bytes)
            narrow(&inputs[i]);
    }
    return probe_called(self, job->set_inputs(job->context, job->input_count, inputs),
                        "rknn_inputs_set");
}

static void run(probe *self, model *job)
{
    rknn_output outputs[RKRE_PROBE_MAX_TENSORS];
    for (uint32_t i = 0; i < job->output_count; i++)
        outputs[i] = (rknn_output){true, true, i, job->bytes[job->input_count + i],
                                   job->tensors[job->input_count + i].bytes};
    int code = job->run(job->context, NULL);
    if (code != 0) {
        probe_fail(self, RKRE_PROBE_RUN_FAILED, code, "rknn_run");
        return;
    }
    if (!probe_called(self, job->get_outputs(job->context, job->output_count, outputs, NULL),
                      "rknn_outputs_get"))
        return;
    probe_send_report(self);
    for (uint32_t i = job->input_count; i < job->input_count + job->output_count; i++)
        probe_write(job->bytes[i], job->tensors[i].bytes);
}

void probe_model(probe *self)
{
    static model job;
    uint32_t core_mask = self->request.core_mask;
    memset(&job, 0, sizeof job);
    /* With a size of 0, the runtime takes a path. */
    if (!find_functions(self, &job) ||
        !probe_called(self, job.init(&job.context, self->request.model, 0, 0, NULL), "rknn_init"))
        return;
    if ((!core_mask ||
         probe_called(self, job.set_core_mask(job.context, core_mask), "rknn_set_core_mask")) &&
        describe(self, &job) && set_inputs(self, &job))
        run(self, &job);
    job.destroy(job.context);
    for (uint32_t i = 0; i < job.input_count + job.output_count; i++)
        free(job.bytes[i]);
}
