/* librkre's convolutions and fused outputs through its public header, against plain loops. */
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>
#include <rkre/rkre.h>

static rkre_error err;

/* From -8 to 7. */
static int8_t *drawn(size_t count, uint32_t seed)
{
    int8_t *values = test_malloc(count);
    for (size_t i = 0; i < count; i++) {
        seed = seed * 1664525 + 1013904223;
        values[i] = (int8_t)((int)(seed >> 28) - 8);
    }
    return values;
}

/* Each value over 16. */
static uint16_t *halves_of(const int8_t *values, size_t count)
{
    uint16_t *halves = test_malloc(count * sizeof *halves);
    for (size_t i = 0; i < count; i++)
        rkre_to_fp16(&halves[i], &(float){(float)values[i] / 16}, 1);
    return halves;
}

static int sum_at(const rkre_conv_shape *s, const int8_t *a, const int8_t *b, const int size[2],
                  const int at[3])
{
    int channels = (int)(s->channels / s->groups), sum = 0;
    int first = at[0] / (int)(s->kernels / s->groups) * channels;
    b += (size_t)at[0] * channels * s->kernel[0] * s->kernel[1];
    for (int c = first; c < first + channels; c++) {
        for (int tap = 0; tap < (int)(s->kernel[0] * s->kernel[1]); tap++) {
            int y = at[1] * (int)s->stride[0] + tap / (int)s->kernel[1] - (int)s->pad[0];
            int x = at[2] * (int)s->stride[1] + tap % (int)s->kernel[1] - (int)s->pad[1];
            int inside = y >= 0 && y < size[0] && x >= 0 && x < size[1];
            sum += *b++ * (inside ? a[(c * size[0] + y) * size[1] + x] : s->pad_value);
        }
    }
    return sum;
}

static void check_convolution(const rkre_weights *weights, const rkre_conv_shape *shape,
                              const int8_t *b, const int32_t *bias, const int size[2])
{
    uint32_t out[2];
    assert_int_equal(rkre_convolved_size(weights, size[0], size[1], out, &err), 0);
    size_t count = (size_t)shape->kernels * out[0] * out[1];
    int8_t *a = drawn((size_t)shape->channels * size[0] * size[1], size[0]);
    int32_t *c = test_malloc(count * sizeof *c);
    for (size_t i = 0; i < count; i++)
        c[i] = (int32_t)(i % 91) - 45;
    if (rkre_convolve(weights, size[0], size[1], a, c, c, &err) < 0)
        fail_msg("%s", err.text);
    for (size_t i = 0; i < count; i++) {
        const int at[3] = {(int)(i / out[1] / out[0]), (int)(i / out[1] % out[0]),
                           (int)(i % out[1])};
        int sum = sum_at(shape, a, b, size, at) + bias[at[0]] + (int)(i % 91) - 45;
        assert_int_equal(c[i], sum > 0 ? sum : 0);
    }
    test_free(a);
    test_free(c);
}

static void test_one_upload_serves_inputs_of_any_size(void **state)
{
    static const rkre_conv_shape shapes[] = {
        {19, 21, 1, {3, 2}, {2, 1}, .pad = {1, 0, 1, 1}, .pad_value = -3},
        {12, 18, 3, {1, 3}, {1, 2}, .pad = {0, 1, 0, 1}},
        {2, 3, 1, {2, 35}, {1, 9}, .pad = {0, 17, 1, 17}},
    };
    static const int sizes[][2] = {{5, 7}, {2, 3}, {150, 170}, {5, 7}};
    (void)state;
    rkre_npu *npu = rkre_npu_open(&(rkre_npu_options){.cores = 2}, &err);
    for (const rkre_conv_shape *shape = shapes; shape < shapes + 3; shape++) {
        int8_t *b = drawn(4096, 7);
        int32_t bias[21], lent[21];
        for (int n = 0; n < 21; n++)
            lent[n] = bias[n] = 13 * n - 100;
        rkre_weights *weights =
            rkre_weights_create_conv(npu, RKRE_TYPE_INT8, shape, b,
                                     &(rkre_stages){.bias = lent, .activation = "relu"}, &err);
        assert_non_null(weights);
        memset(lent, 0, sizeof lent);
        rkre_npu_info before, after;
        rkre_npu_get_info(npu, &before);
        for (size_t i = 0; i < 4; i++)
            check_convolution(weights, shape, b, bias, sizes[i]);
        rkre_npu_get_info(npu, &after);
        assert_int_equal(after.uploaded_bytes, before.uploaded_bytes);
        rkre_weights_destroy(weights);
        test_free(b);
    }
    rkre_npu_close(npu);
}

static int dot(const int8_t *a, const int8_t *b, size_t count)
{
    int sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

/* Two sets of weights of one shape take turns, so that neither may get the other's program. */
static void test_products_keep_their_own_stages(void **state)
{
    enum {
        M = 1100,
        K = 40,
        N = 23
    };
    (void)state;
    rkre_npu *npu = rkre_npu_open(NULL, &err);
    int8_t *a = drawn((size_t)M * K, 1), *b = drawn((size_t)N * K, 2);
    uint16_t *a16 = halves_of(a, (size_t)M * K), *b16 = halves_of(b, (size_t)N * K);
    float *c = test_malloc(sizeof(float[M][N])), *residual = test_malloc(sizeof(float[M][N]));
    for (size_t i = 0; i < (size_t)M * N; i++)
        residual[i] = (float)(i % 7) - 3;
    rkre_weights *weights[2];
    for (int i = 0; i < 2; i++)
        weights[i] =
            rkre_weights_create_fused(npu, RKRE_TYPE_FP16, K, N, b16, RKRE_N_BY_K,
                                      &(rkre_stages){.activation = i ? "tanh" : "silu"}, &err);
    for (int turn = 0; turn < 4; turn++) {
        assert_int_equal(
            rkre_matmul_add(weights[turn % 2], M, a16, turn < 2 ? NULL : residual, c, &err), 0);
        for (size_t i = 0; i < (size_t)M * N; i++) {
            double x = dot(a + i / N * K, b + i % N * K, K) / 256.0 + (turn < 2 ? 0 : residual[i]);
            assert_true(fabs(c[i] - (turn % 2 ? tanh(x) : x / (1 + exp(-x)))) < 0.003);
        }
    }
    void *blocks[] = {a, b, a16, b16, c, residual};
    for (size_t i = 0; i < 6; i++)
        test_free(blocks[i]);
    rkre_npu_close(npu);
}

static void test_channels_are_requantized(void **state)
{
    const float scales[3] = {1, 0.5F, -0.25F};
    const int8_t a[2] = {100, 20}, b[3][2] = {{1, 2}, {3, -1}, {2, 2}};
    int8_t c[3];
    (void)state;
    rkre_npu *npu = rkre_npu_open(NULL, &err);
    rkre_stages stages = {.narrow = 1, .shift = 1, .zero_point = -5, .scales = scales};
    rkre_weights *weights =
        rkre_weights_create_fused(npu, RKRE_TYPE_INT8, 2, 3, b, RKRE_N_BY_K, &stages, &err);
    assert_int_equal(rkre_matmul(weights, 1, a, c, &err), 0);
    assert_memory_equal(c, ((int8_t[]){65, 65, -35}), 3);
    rkre_npu_close(npu);
}

static void test_least_traffic_gives_the_same_products(void **state)
{
    enum {
        M = 200,
        K = 8000,
        N = 96
    };
    (void)state;
    rkre_npu *npu = rkre_npu_open(&(rkre_npu_options){.plan = RKRE_LEAST_TRAFFIC}, &err);
    int8_t *a = drawn((size_t)M * K, 3), *b = drawn((size_t)N * K, 4);
    int32_t *c = test_malloc(sizeof(int32_t[M][N]));
    rkre_weights *weights = rkre_weights_create(npu, RKRE_TYPE_INT8, K, N, b, RKRE_N_BY_K, &err);
    for (uint32_t m = 1; m <= M; m += M - 1) {
        assert_int_equal(rkre_matmul(weights, m, a, c, &err), 0);
        for (size_t i = 0; i < (size_t)m * N; i++)
            assert_int_equal(c[i], dot(a + i / N * K, b + i % N * K, K));
    }
    test_free(a);
    test_free(b);
    test_free(c);
    rkre_npu_close(npu);
}

#define assert_refused(failed, words)                                                              \
    do {                                                                                           \
        assert_true(failed);                                                                       \
        if (!strstr(err.text, words))                                                              \
            fail_msg("%s", err.text);                                                              \
    } while (0)

static void test_int4_values_must_fit(void **state)
{
    int8_t a[2][3] = {{-8, 7, 0}, {1, 1, -9}}, b[3][2] = {{1, 0}, {0, 1}, {8, 1}};
    int16_t c[2][2];
    (void)state;
    rkre_npu *npu = rkre_npu_open(NULL, &err);
    assert_refused(!rkre_weights_create(npu, RKRE_TYPE_INT4, 3, 2, b, RKRE_K_BY_N, &err),
                   "b[2][0] is 8, and int4 holds -8 to 7");
    assert_refused(!rkre_weights_create(npu, RKRE_TYPE_INT4, 3, 2, b, RKRE_N_BY_K, &err),
                   "b[1][1]");
    b[2][0] = 7;
    rkre_weights *weights = rkre_weights_create(npu, RKRE_TYPE_INT4, 3, 2, b, RKRE_K_BY_N, &err);
    assert_refused(rkre_matmul(weights, 2, a, c, &err) < 0, "a[1][2] is -9");
    assert_int_equal(rkre_matmul(weights, 1, a, c, &err), 0);
    assert_int_equal(c[0][0], -8);
    rkre_npu_close(npu);
}

static void test_mistakes_get_a_message(void **state)
{
    int8_t data[64] = {0};
    uint32_t size[2];
    rkre_conv_shape shape = {2, 2, .kernel = {3, 3}};
    (void)state;
    assert_refused(!rkre_npu_open(&(rkre_npu_options){.plan = 9}, &err), "not an rkre_plan_kind");
    rkre_npu *npu = rkre_npu_open(NULL, &err);
    rkre_weights *conv = rkre_weights_create_conv(npu, RKRE_TYPE_INT8, &shape, data, NULL, &err);
    assert_refused(rkre_matmul(conv, 1, data, data, &err) < 0, "weights of a convolution");
    assert_refused(rkre_convolve(conv, 2, 3, data, NULL, data, &err) < 0, "window spans 3 rows");
    assert_refused(rkre_convolved_size(conv, 3, 0, size, &err) < 0, "columns");
    assert_refused(!rkre_weights_create_conv(npu, RKRE_TYPE_BF16, &shape, data, NULL, &err),
                   "bf16");
    assert_refused(!rkre_weights_create_conv(npu, RKRE_TYPE_INT8, &shape, data,
                                             &(rkre_stages){.activation = "mish"}, &err),
                   "unknown activation");
    assert_refused(!rkre_weights_create_conv(npu, RKRE_TYPE_INT8, &shape, data,
                                             &(rkre_stages){.shift = 3}, &err),
                   "need a narrow result");
    shape.kernel[1] = 0;
    assert_refused(!rkre_weights_create_conv(npu, RKRE_TYPE_INT8, &shape, data, NULL, &err),
                   "kernel, stride and dilation must be");
    rkre_npu_close(npu);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_one_upload_serves_inputs_of_any_size),
        cmocka_unit_test(test_products_keep_their_own_stages),
        cmocka_unit_test(test_channels_are_requantized),
        cmocka_unit_test(test_least_traffic_gives_the_same_products),
        cmocka_unit_test(test_int4_values_must_fit),
        cmocka_unit_test(test_mistakes_get_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
