/* One matmul of the vendor's runtime. Its operands are laid out as the runtime itself describes
 * them, so that the check rests on nothing that rkre believes about layouts. */
#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "core/npy.h"
#include "core/util.h"
#include "learn/layout.h"
#include "probe/prober.h"
#include "synth/op.h"

enum {
    A,
    B,
    C,
    OPERANDS
};

/* Past this many products, only some rows of C are checked. */
#define MAX_CHECK_WORK (UINT64_C(1) << 31)

/* A matrix in blocks: [rows / height][columns / width][height][width]. With `transposed`, rows and
 * columns have changed places. */
typedef struct blocking {
    uint64_t rows, columns, height, width;
    bool transposed;
    rkre_dtype type;
    uint32_t bytes;
} blocking;

typedef struct product {
    const rkre_matmul_request *request;
    rkre_request gemm;
    rkre_operands operands;
    blocking layouts[OPERANDS];
    uint8_t *bytes[OPERANDS];
} product;

const char *const rkre_fill_names[] = {"random", "index", "zero", NULL};

void rkre_matmul_labels(const rkre_matmul_request *matmul, rkre_label labels[RKRE_MATMUL_LABELS])
{
    const rkre_label all[RKRE_MATMUL_LABELS] = {
        {"m", matmul->m},
        {"k", matmul->k},
        {"n", matmul->n},
        {"dtype", matmul->dtype},
        {"bits", rkre_dtype_bits(matmul->dtype)},
        {"ac_native", matmul->ac_native},
        {"b_native", matmul->b_native},
        {"core_mask", matmul->core_mask},
    };
    memcpy(labels, all, sizeof all);
}

static uint64_t index_of(const blocking *layout, uint64_t row, uint64_t column)
{
    uint64_t y = layout->transposed ? column : row, x = layout->transposed ? row : column;
    // NOLINTNEXTLINE(clang-analyzer-core.DivideZero): read_layout refuses empty blocks
    uint64_t block = y / layout->height * (layout->columns / layout->width) + x / layout->width;
    return (block * layout->height + y % layout->height) * layout->width + x % layout->width;
}

/* The runtime gives [rows, columns] for a plain matrix, [columns / C2, rows, C2] for a native A or
 * C, and [N / G, K / Kg, G, Kg] for a native B. */
static bool read_layout(const rkre_probe_tensor *tensor, uint64_t rows, uint64_t columns,
                        rkre_dtype type, blocking *layout)
{
    *layout = (blocking){rows, columns, rows, columns, .type = type, .bytes = tensor->bytes};
    if (tensor->rank == 3)
        layout->width = tensor->sizes[2];
    if (tensor->rank == 4)
        *layout = (blocking){columns,
                             rows,
                             tensor->sizes[2],
                             tensor->sizes[3],
                             .transposed = true,
                             .type = type,
                             .bytes = tensor->bytes};
    return layout->height && layout->width && layout->rows % layout->height == 0 &&
           layout->columns % layout->width == 0 &&
           rkre_ceil_div(rows * columns * rkre_dtype_bits(type), 8) <= tensor->bytes;
}

static int prepare(product *job, const rkre_probe_tensor *tensors, rkre_error *err)
{
    const rkre_request *gemm = &job->gemm;
    if (!read_layout(&tensors[A], gemm->m, gemm->k, gemm->in, &job->layouts[A]) ||
        !read_layout(&tensors[B], gemm->k, gemm->n, gemm->in, &job->layouts[B]) ||
        !read_layout(&tensors[C], gemm->m, gemm->n, gemm->out, &job->layouts[C]))
        return rkre_fail(err, "the runtime describes operands that cannot hold this product; "
                              "--fill zero records it all the same");
    for (size_t i = 0; i < OPERANDS; i++)
        if (!(job->bytes[i] = calloc(tensors[i].bytes, 1)))
            return rkre_fail_memory(err);
    return 0;
}

static void store(const blocking *layout, uint8_t *bytes, uint64_t index, unsigned bits)
{
    if (layout->type == RKRE_INT4) {
        /* The runtime's packer takes the even element from the high nibble. The NPU counts from the
         * low one, which changes no sum as long as A and B agree. */
        unsigned shift = index % 2 ? 0 : 4;
        bytes[index / 2] = (uint8_t)((bytes[index / 2] & ~(0xfU << shift)) | (bits & 0xf) << shift);
    } else if (layout->type == RKRE_INT8) {
        bytes[index] = (uint8_t)bits;
    } else {
        memcpy(bytes + 2 * index, &(uint16_t){(uint16_t)bits}, 2);
    }
}

static void put_matrix(const blocking *layout, const void *dense, uint64_t rows, uint64_t columns,
                       uint8_t *bytes)
{
    const uint8_t *narrow = dense;
    const uint16_t *wide = dense;
    for (uint64_t row = 0, at = 0; row < rows; row++)
        for (uint64_t column = 0; column < columns; column++, at++)
            store(layout, bytes, index_of(layout, row, column),
                  layout->type == RKRE_FP16 ? wide[at] : narrow[at]);
}

static uint32_t digit_count(const rkre_matmul_request *request)
{
    uint32_t count = 0;
    for (uint64_t rest = (uint64_t)request->k * request->n; rest; count++)
        rest >>= rkre_mark_bits(request->dtype);
    return count;
}

static void mark(const blocking *layout, uint32_t digit, uint8_t *bytes)
{
    unsigned bits = rkre_mark_bits(layout->type);
    for (uint64_t i = 0; i < layout->rows * layout->columns; i++) {
        unsigned value = (i + 1) >> (digit * bits) & ((1U << bits) - 1);
        store(layout, bytes, i,
              layout->type == RKRE_FP16 ? rkre_fp16_from_float((float)value) : value);
    }
}

static int fill(product *job, uint32_t pass, rkre_error *err)
{
    const rkre_request *gemm = &job->gemm;
    if (job->request->fill == RKRE_FILL_INDEX) {
        mark(&job->layouts[A], pass, job->bytes[A]);
        mark(&job->layouts[B], pass, job->bytes[B]);
        return 0;
    }
    if (rkre_operands_seed(&job->operands, gemm, job->request->seed, err) < 0)
        return -1;
    assert(job->operands.dense[A] && job->operands.dense[B]);
    put_matrix(&job->layouts[A], job->operands.dense[A], gemm->m, gemm->k, job->bytes[A]);
    put_matrix(&job->layouts[B], job->operands.dense[B], gemm->k, gemm->n, job->bytes[B]);
    return 0;
}

/* The rows that are checked are spread evenly, from the first to the last. */
static uint64_t checked_row(const rkre_request *whole, uint32_t rows, uint64_t index)
{
    return rows > 1 ? index * (whole->m - 1) / (rows - 1) : 0;
}

/* Leaves those rows alone in the dense A, and gives the same rows of C, dense. */
static uint8_t *take_rows(product *job, uint32_t rows)
{
    const rkre_request *gemm = &job->gemm;
    size_t a_row = gemm->k * rkre_dense_bytes(gemm->in);
    size_t item = rkre_dense_bytes(gemm->out);
    uint8_t *a = job->operands.dense[A], *c = calloc((size_t)rows * gemm->n, item);
    for (uint64_t i = 0; c && i < rows; i++) {
        uint64_t row = checked_row(gemm, rows, i);
        memmove(a + i * a_row, a + row * a_row, a_row);
        for (uint64_t column = 0; column < gemm->n; column++)
            memcpy(c + (i * gemm->n + column) * item,
                   job->bytes[C] + index_of(&job->layouts[C], row, column) * item, item);
    }
    return c;
}

static int write_product(product *job, rkre_error *err)
{
    const rkre_request *gemm = &job->gemm;
    uint8_t *c = take_rows(job, gemm->m);
    int status = c ? rkre_npy_write(job->request->c_path, gemm->out,
                                    (const uint64_t[]){gemm->m, gemm->n}, 2, c, err)
                   : rkre_fail_memory(err);
    free(c);
    return status;
}

static int check(rkre_prober *prober, product *job, rkre_probe_result *result, rkre_error *err)
{
    rkre_request part = job->gemm;
    rkre_comparison found;
    part.m = (uint32_t)RKRE_MIN(part.m, RKRE_MAX(MAX_CHECK_WORK / part.k / part.n, 2));
    uint8_t *c = take_rows(job, part.m);
    int status = c ? rkre_reference_compare(&job->operands, &part, c, true, &found, err)
                   : rkre_fail_memory(err);
    free(c);
    if (status < 0)
        return -1;
    result->checked = found.elements;
    result->wrong = found.wrong;
    if (found.wrong)
        rkre_prober_conclude(prober, result, RKRE_PROBE_WRONG,
                             "C[%" PRIu64 "][%" PRIu64 "] is %.9g, not %.9g",
                             checked_row(&job->gemm, part.m, found.index / part.n),
                             found.index % part.n, found.got, found.expected);
    return 0;
}

static int make_request(rkre_exchange *exchange, const rkre_matmul_request *matmul)
{
    const rkre_prober_options *options = &exchange->prober->options;
    rkre_probe_request *request = &exchange->request;
    if (matmul->dtype != RKRE_FP16 && matmul->dtype != RKRE_INT8 && matmul->dtype != RKRE_INT4)
        return rkre_fail(exchange->err, "the runtime multiplies fp16, int8 and int4, not %s",
                         rkre_dtype_name(matmul->dtype));
    *request = (rkre_probe_request){
        .m = matmul->m,
        .k = matmul->k,
        .n = matmul->n,
        .type = matmul->dtype == RKRE_FP16   ? RKRE_RKNN_MATMUL_FP16
                : matmul->dtype == RKRE_INT8 ? RKRE_RKNN_MATMUL_INT8
                                             : RKRE_RKNN_MATMUL_INT4,
        .b_native = matmul->b_native,
        .ac_native = matmul->ac_native,
        .core_mask = matmul->core_mask,
        .wants_c = matmul->fill == RKRE_FILL_RANDOM && !options->device.no_compute,
    };
    /* Operands that are neither computed with nor kept would only cost time. */
    if (matmul->fill == RKRE_FILL_INDEX)
        request->passes = digit_count(matmul);
    else if (matmul->fill == RKRE_FILL_RANDOM)
        request->passes = request->wants_c || !options->words_only;

    rkre_label labels[RKRE_MATMUL_LABELS];
    rkre_text text = {0};
    rkre_matmul_labels(matmul, labels);
    rkre_labels_text(labels, RKRE_MATMUL_LABELS, &text);
    snprintf(request->labels, sizeof request->labels, "%s", rkre_text_string(&text));
    int status = text.failed ? rkre_fail_memory(exchange->err) : 0;
    rkre_text_free(&text);
    return status;
}

static bool run_passes(rkre_exchange *exchange, product *job)
{
    if (!exchange->request.passes)
        return rkre_exchange_report(exchange);
    if (prepare(job, exchange->report.operands, exchange->err) < 0)
        return rkre_exchange_break(exchange);
    for (uint32_t pass = 0; pass < exchange->request.passes && !exchange->over; pass++) {
        if (fill(job, pass, exchange->err) < 0)
            return rkre_exchange_break(exchange);
        rkre_exchange_send(exchange, job->bytes[A], job->layouts[A].bytes);
        rkre_exchange_send(exchange, job->bytes[B], job->layouts[B].bytes);
        if (rkre_exchange_report(exchange) && exchange->request.wants_c)
            rkre_exchange_receive(exchange, job->bytes[C], job->layouts[C].bytes);
    }
    return !exchange->over;
}

int rkre_prober_matmul(rkre_prober *prober, const rkre_matmul_request *matmul, const char *capture,
                       rkre_probe_result *result, rkre_error *err)
{
    rkre_exchange exchange = {.prober = prober, .result = result, .err = err};
    product job = {
        .request = matmul,
        .gemm = {.op = &rkre_op_gemm,
                 .m = matmul->m,
                 .k = matmul->k,
                 .n = matmul->n,
                 .in = matmul->dtype,
                 .out = rkre_sum_type(matmul->dtype)},
    };
    if (make_request(&exchange, matmul) < 0)
        return -1;
    if (matmul->given) {
        job.operands = *matmul->given;
        *matmul->given = (rkre_operands){0};
    }
    bool ran = rkre_exchange_begin(&exchange, capture) && run_passes(&exchange, &job);
    int status = rkre_exchange_end(&exchange);
    if (ran && !exchange.over && exchange.request.wants_c && job.operands.dense[A])
        status =
            matmul->c_path && write_product(&job, err) < 0 ? -1 : check(prober, &job, result, err);
    rkre_operands_free(&job.operands);
    for (size_t i = 0; i < OPERANDS; i++)
        free(job.bytes[i]);
    return status;
}
