/* A ggml back end on librkre. It takes MUL_MAT of F16, F32 and Q8_0 weights, and leaves the rest to
 * the CPU. docs/ggml.md tells how to build and load it. */
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <ggml-backend-impl.h>
#include <rkre/rkre.h>

enum {
    ALIGNMENT = 64,
    FP16_ROOM = 14, /* activations are scaled to stay below two to this power */
};

/* One matrix of a tensor, packed on the NPU. */
typedef struct packed {
    const char *start;
    enum ggml_type type;
    int64_t k, n;
    size_t row_bytes;
    rkre_weights *weights;
    struct packed *next;
} packed;

/* Our buffers are plain memory, which the CPU's operators read too. Owning them tells us when a
 * packed copy goes stale. */
typedef struct memory {
    void *bytes;
    packed *packed;
} memory;

static struct {
    pthread_once_t once;
    pthread_mutex_t lock; /* of every list of packed matrices */
    rkre_npu *npu;
    bool has_tf32;
} shared = {.once = PTHREAD_ONCE_INIT, .lock = PTHREAD_MUTEX_INITIALIZER};

static struct ggml_backend_reg registry;
static struct ggml_backend_device device;
static struct ggml_backend_buffer_type buffer_type;

/* Buffers */

static void drop_packed(ggml_backend_buffer_t buffer)
{
    memory *own = buffer->context;
    pthread_mutex_lock(&shared.lock);
    for (packed *matrix; (matrix = own->packed); free(matrix)) {
        own->packed = matrix->next;
        rkre_weights_destroy(matrix->weights);
    }
    pthread_mutex_unlock(&shared.lock);
}

static void *buffer_base(ggml_backend_buffer_t buffer)
{
    return ((memory *)buffer->context)->bytes;
}

static void free_buffer(ggml_backend_buffer_t buffer)
{
    drop_packed(buffer);
    free(buffer_base(buffer));
    free(buffer->context);
}

static void fill_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, uint8_t value,
                        size_t offset, size_t size)
{
    drop_packed(buffer);
    memset((char *)tensor->data + offset, value, size);
}

static void set_tensor(ggml_backend_buffer_t buffer, struct ggml_tensor *tensor, const void *data,
                       size_t offset, size_t size)
{
    drop_packed(buffer);
    memcpy((char *)tensor->data + offset, data, size);
}

static void get_tensor(ggml_backend_buffer_t buffer, const struct ggml_tensor *tensor, void *data,
                       size_t offset, size_t size)
{
    (void)buffer;
    memcpy(data, (const char *)tensor->data + offset, size);
}

static void clear_buffer(ggml_backend_buffer_t buffer, uint8_t value)
{
    drop_packed(buffer);
    memset(buffer_base(buffer), value, buffer->size);
}

static ggml_backend_buffer_t make_buffer(ggml_backend_buffer_type_t type, size_t size)
{
    const struct ggml_backend_buffer_i calls = {
        .free_buffer = free_buffer,
        .get_base = buffer_base,
        .memset_tensor = fill_tensor,
        .set_tensor = set_tensor,
        .get_tensor = get_tensor,
        .clear = clear_buffer,
    };
    memory *own = calloc(1, sizeof *own);
    if (own && posix_memalign(&own->bytes, ALIGNMENT, size ? size : 1) == 0)
        return ggml_backend_buffer_init(type, calls, own, size);
    free(own);
    return NULL;
}

/* Products */

static ggml_backend_buffer_t buffer_of(const struct ggml_tensor *tensor)
{
    return tensor->view_src ? tensor->view_src->buffer : tensor->buffer;
}

static void read_row(const struct ggml_tensor *tensor, const char *row, float *to)
{
    if (tensor->type == GGML_TYPE_F32)
        memcpy(to, row, tensor->ne[0] * sizeof *to);
    else
        ggml_get_type_traits(tensor->type)->to_float(row, to, tensor->ne[0]);
}

/* The `ne[1]` rows from `start`, dense, as floats or as fp16. With `scales`, each row is divided by
 * a power of two that keeps it within fp16's range. */
static void *gather(const struct ggml_tensor *tensor, const char *start, bool wide, float *scales)
{
    size_t k = tensor->ne[0], rows = tensor->ne[1];
    char *dense = malloc(rows * k * (wide ? sizeof(float) : sizeof(uint16_t)));
    float *row = malloc(k * sizeof *row);
    for (size_t i = 0; dense && row && i < rows; i++) {
        read_row(tensor, start + i * tensor->nb[1], wide ? (float *)dense + i * k : row);
        float largest = 0;
        for (size_t j = 0; scales && !wide && j < k; j++)
            largest = fmaxf(largest, fabsf(row[j]));
        int excess =
            isfinite(largest) && largest >= 1 << FP16_ROOM ? ilogbf(largest) + 1 - FP16_ROOM : 0;
        for (size_t j = 0; excess && j < k; j++)
            row[j] = ldexpf(row[j], -excess);
        if (scales)
            scales[i] = ldexpf(1, excess);
        if (!wide)
            rkre_to_fp16((uint16_t *)dense + i * k, row, k);
    }
    if (!row) {
        free(dense);
        return NULL;
    }
    free(row);
    return dense;
}

static rkre_weights *pack(const struct ggml_tensor *tensor, const char *start, rkre_error *err)
{
    bool wide = tensor->type == GGML_TYPE_F32;
    void *dense = gather(tensor, start, wide, NULL);
    if (!dense)
        return NULL;
    rkre_weights *weights =
        rkre_weights_create(shared.npu, wide ? RKRE_TYPE_TF32 : RKRE_TYPE_FP16, tensor->ne[0],
                            tensor->ne[1], dense, RKRE_N_BY_K, err);
    free(dense);
    return weights;
}

static bool stays_resident(const struct ggml_tensor *tensor)
{
    ggml_backend_buffer_t buffer = buffer_of(tensor);
    return buffer->buft == &buffer_type && buffer->usage == GGML_BACKEND_BUFFER_USAGE_WEIGHTS;
}

static rkre_weights *resident(const struct ggml_tensor *tensor, const char *start, rkre_error *err)
{
    memory *own = buffer_of(tensor)->context;
    pthread_mutex_lock(&shared.lock);
    packed *matrix = own->packed;
    while (matrix &&
           (matrix->start != start || matrix->type != tensor->type || matrix->k != tensor->ne[0] ||
            matrix->n != tensor->ne[1] || matrix->row_bytes != tensor->nb[1]))
        matrix = matrix->next;
    rkre_weights *weights = matrix ? matrix->weights : pack(tensor, start, err);
    if (!matrix && weights && (matrix = malloc(sizeof *matrix))) {
        *matrix = (packed){start,         tensor->type, tensor->ne[0], tensor->ne[1],
                           tensor->nb[1], weights,      own->packed};
        own->packed = matrix;
    }
    pthread_mutex_unlock(&shared.lock);
    if (matrix)
        return weights;
    rkre_weights_destroy(weights);
    return NULL;
}

static bool multiply(const rkre_weights *weights, const struct ggml_tensor *node, int64_t i2,
                     int64_t i3, rkre_error *err)
{
    const struct ggml_tensor *input = node->src[1];
    const char *start = (const char *)input->data + i2 * input->nb[2] + i3 * input->nb[3];
    float *out = (float *)((char *)node->data + i2 * node->nb[2] + i3 * node->nb[3]);
    size_t n = node->ne[0], m = node->ne[1];
    float *scales = calloc(m, sizeof *scales);
    void *a = scales ? gather(input, start, node->src[0]->type == GGML_TYPE_F32, scales) : NULL;
    bool done = a && rkre_matmul(weights, m, a, out, err) == 0;
    for (size_t i = 0; done && i < m * n; i++)
        out[i] *= scales[i / n];
    free(a);
    free(scales);
    return done;
}

/* Each matrix of the weights serves a block of the input's matrices. */
static bool mul_mat(const struct ggml_tensor *node, rkre_error *err)
{
    const struct ggml_tensor *w = node->src[0];
    int64_t share2 = node->ne[2] / w->ne[2], share3 = node->ne[3] / w->ne[3];
    bool done = true, stays = stays_resident(w);
    for (int64_t i = 0; done && i < w->ne[2] * w->ne[3]; i++) {
        int64_t w2 = i % w->ne[2], w3 = i / w->ne[2];
        const char *start = (const char *)w->data + w2 * w->nb[2] + w3 * w->nb[3];
        rkre_weights *weights = (stays ? resident : pack)(w, start, err);
        done = weights;
        for (int64_t j = 0; done && j < share2 * share3; j++)
            done = multiply(weights, node, w2 * share2 + j % share2, w3 * share3 + j / share2, err);
        if (!stays)
            rkre_weights_destroy(weights);
    }
    return done;
}

static enum ggml_status compute(ggml_backend_t backend, struct ggml_cgraph *graph)
{
    (void)backend;
    for (int i = 0; i < ggml_graph_n_nodes(graph); i++) {
        const struct ggml_tensor *node = ggml_graph_node(graph, i);
        rkre_error err = {"out of memory"};
        if (node->op != GGML_OP_MUL_MAT || ggml_is_empty(node) || mul_mat(node, &err))
            continue;
        fprintf(stderr, "ggml-rkre: %s: %s\n", node->name, err.text);
        return GGML_STATUS_FAILED;
    }
    return GGML_STATUS_SUCCESS;
}

/* Weights are in our buffers, or in none yet. The KV cache and computed tensors change at every
 * step, so their products stay on the CPU. */
static bool takes_product(const struct ggml_tensor *node)
{
    const struct ggml_tensor *w = node->src[0], *input = node->src[1];
    ggml_backend_buffer_t buffer = buffer_of(w);
    bool known_type = w->type == GGML_TYPE_F16 || w->type == GGML_TYPE_Q8_0 ||
                      (w->type == GGML_TYPE_F32 && shared.has_tf32);
    return known_type && (input->type == GGML_TYPE_F32 || input->type == GGML_TYPE_F16) &&
           (w->view_src ? w->view_src : w)->op == GGML_OP_NONE &&
           (!buffer || buffer->buft == &buffer_type) && !ggml_is_empty(w) &&
           w->nb[0] == ggml_type_size(w->type) && input->nb[0] == ggml_type_size(input->type) &&
           node->type == GGML_TYPE_F32 && ggml_is_contiguous(node);
}

static bool supports_op(ggml_backend_dev_t dev, const struct ggml_tensor *node)
{
    (void)dev;
    enum ggml_op op = node->op;
    return op == GGML_OP_MUL_MAT
               ? takes_product(node)
               : op == GGML_OP_NONE || op == GGML_OP_VIEW || op == GGML_OP_RESHAPE ||
                     op == GGML_OP_PERMUTE || op == GGML_OP_TRANSPOSE;
}

/* What ggml asks of every back end */

#define CONSTANT(type, name, parameter, value)                                                     \
    static type name(parameter unused)                                                             \
    {                                                                                              \
        (void)unused;                                                                              \
        return value;                                                                              \
    }
CONSTANT(const char *, type_name, ggml_backend_buffer_type_t, "RKRE")
CONSTANT(size_t, type_alignment, ggml_backend_buffer_type_t, ALIGNMENT)
CONSTANT(bool, type_is_host, ggml_backend_buffer_type_t, true)
CONSTANT(const char *, backend_name, ggml_backend_t, "RKRE")
CONSTANT(const char *, device_name, ggml_backend_dev_t, "RKRE")
CONSTANT(enum ggml_backend_dev_type, device_type, ggml_backend_dev_t,
         GGML_BACKEND_DEVICE_TYPE_ACCEL)
CONSTANT(ggml_backend_buffer_type_t, device_buffer_type, ggml_backend_dev_t, &buffer_type)
CONSTANT(const char *, registry_name, ggml_backend_reg_t, "RKRE")
CONSTANT(size_t, device_count, ggml_backend_reg_t, shared.npu != NULL)

static const char *device_description(ggml_backend_dev_t dev)
{
    rkre_npu_info info;
    (void)dev;
    rkre_npu_get_info(shared.npu, &info);
    return info.name;
}

static void device_memory(ggml_backend_dev_t dev, size_t *free_bytes, size_t *total_bytes)
{
    (void)dev;
    *free_bytes = *total_bytes = 0; /* it has none of its own */
}

static void device_properties(ggml_backend_dev_t dev, struct ggml_backend_dev_props *properties)
{
    *properties = (struct ggml_backend_dev_props){
        .name = device_name(dev), .description = device_description(dev), .type = device_type(dev)};
}

static bool supports_buffer_type(ggml_backend_dev_t dev, ggml_backend_buffer_type_t type)
{
    (void)dev;
    return ggml_backend_buft_is_host(type);
}

static void free_backend(ggml_backend_t backend)
{
    free(backend);
}

static ggml_backend_t make_backend(ggml_backend_dev_t dev, const char *parameters)
{
    static ggml_guid guid = "rkre on librkre";
    ggml_backend_t backend = malloc(sizeof *backend);
    (void)parameters;
    if (backend)
        *backend = (struct ggml_backend){
            .guid = &guid,
            .iface = {.get_name = backend_name, .free = free_backend, .graph_compute = compute},
            .device = dev,
        };
    return backend;
}

static ggml_backend_dev_t get_device(ggml_backend_reg_t reg, size_t index)
{
    (void)reg;
    return index ? NULL : &device;
}

static struct ggml_backend_buffer_type buffer_type = {
    .iface = {.get_name = type_name,
              .alloc_buffer = make_buffer,
              .get_alignment = type_alignment,
              .is_host = type_is_host},
    .device = &device,
};

static struct ggml_backend_device device = {
    .iface = {.get_name = device_name,
              .get_description = device_description,
              .get_memory = device_memory,
              .get_type = device_type,
              .get_props = device_properties,
              .init_backend = make_backend,
              .get_buffer_type = device_buffer_type,
              .supports_op = supports_op,
              .supports_buft = supports_buffer_type},
    .reg = &registry,
};

static struct ggml_backend_reg registry = {
    .api_version = GGML_BACKEND_API_VERSION,
    .iface = {.get_name = registry_name,
              .get_device_count = device_count,
              .get_device = get_device},
};

static void open_npu(void)
{
    const rkre_npu_options options = {.device = getenv("GGML_RKRE_DEVICE"),
                                      .soc = getenv("GGML_RKRE_SOC")};
    const float zero = 0;
    rkre_error err;
    if (!(shared.npu = rkre_npu_open(&options, &err))) {
        fprintf(stderr, "ggml-rkre: %s\n", err.text);
        return;
    }
    rkre_weights *trial =
        rkre_weights_create(shared.npu, RKRE_TYPE_TF32, 1, 1, &zero, RKRE_N_BY_K, NULL);
    shared.has_tf32 = trial;
    rkre_weights_destroy(trial);
}

/* What ggml looks for in the library that GGML_BACKEND_PATH names. */
RKRE_API ggml_backend_reg_t ggml_backend_init(void);
ggml_backend_reg_t ggml_backend_init(void)
{
    pthread_once(&shared.once, open_npu);
    return &registry;
}
