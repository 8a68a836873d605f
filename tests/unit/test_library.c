/* librkre through its public header, against products in plain loops. */
#include <pthread.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>
#include <rkre/rkre.h>

typedef struct matrix {
    rkre_type type;
    uint32_t k, n, seed;
    rkre_weights *weights;
} matrix;

/* From -8 to 7, which every type holds. */
static int element(uint32_t seed, uint32_t row, uint32_t column)
{
    uint32_t mixed = (seed * 7919 + row) * 2654435761U ^ column * 2246822519U;
    return (int)((mixed ^ mixed >> 15) * 3266489917U >> 28) - 8;
}

static void put(rkre_type type, void *array, size_t index, int value)
{
    float real = (float)value;
    if (type == RKRE_TYPE_FP16)
        rkre_to_fp16((uint16_t *)array + index, &real, 1);
    else if (type == RKRE_TYPE_BF16)
        rkre_to_bf16((uint16_t *)array + index, &real, 1);
    else if (type == RKRE_TYPE_TF32)
        ((float *)array)[index] = real;
    else if (type == RKRE_TYPE_INT16)
        ((int16_t *)array)[index] = (int16_t)value;
    else
        ((int8_t *)array)[index] = (int8_t)value;
}

static double get(rkre_type type, const void *c, size_t index)
{
    if (type == RKRE_TYPE_INT4)
        return ((const int16_t *)c)[index];
    if (type == RKRE_TYPE_INT8 || type == RKRE_TYPE_INT16)
        return ((const int32_t *)c)[index];
    return ((const float *)c)[index];
}

static bool upload(rkre_npu *npu, matrix *b, rkre_order order, rkre_error *err)
{
    void *data = calloc((size_t)b->k * b->n, sizeof(float));
    for (uint32_t k = 0; k < b->k; k++)
        for (uint32_t n = 0; n < b->n; n++)
            put(b->type, data, order == RKRE_K_BY_N ? k * b->n + n : n * b->k + k,
                element(b->seed, k, n));
    b->weights = rkre_weights_create(npu, b->type, b->k, b->n, data, order, err);
    free(data);
    return b->weights != NULL;
}

static bool multiplies(const matrix *b, uint32_t m)
{
    void *a = calloc((size_t)m * b->k, sizeof(float)), *c = calloc((size_t)m * b->n, sizeof(float));
    for (uint32_t i = 0; i < m * b->k; i++)
        put(b->type, a, i, element(~b->seed, i / b->k, i % b->k));
    bool right = rkre_matmul(b->weights, m, a, c, NULL) == 0;
    for (uint32_t i = 0; right && i < m * b->n; i++) {
        int sum = 0;
        for (uint32_t k = 0; k < b->k; k++)
            sum += element(~b->seed, i / b->n, k) * element(b->seed, k, i % b->n);
        right = get(b->type, c, i) == sum;
    }
    free(a);
    free(c);
    return right;
}

static rkre_npu *open_npu(rkre_npu_options options)
{
    rkre_error err;
    rkre_npu *npu = rkre_npu_open(&options, &err);
    if (!npu)
        fail_msg("%s", err.text);
    return npu;
}

static rkre_npu_info info_of(rkre_npu *npu)
{
    rkre_npu_info info;
    rkre_npu_get_info(npu, &info);
    return info;
}

static void check_types(rkre_npu_options options, rkre_type last)
{
    static const uint32_t shapes[][3] = {{1, 1, 1}, {7, 101, 67}, {3, 9001, 5}, {2100, 20, 3}};
    rkre_npu *npu = open_npu(options);
    for (rkre_type type = RKRE_TYPE_FP16; type <= last; type++) {
        for (uint32_t i = 0; i < 8; i++) {
            matrix b = {type, shapes[i / 2][1], shapes[i / 2][2], i, NULL};
            assert_true(upload(npu, &b, i % 2 ? RKRE_N_BY_K : RKRE_K_BY_N, NULL));
            assert_true(multiplies(&b, shapes[i / 2][0]));
            assert_true(multiplies(&b, 2));
        }
    }
    rkre_npu_close(npu);
}

static void test_every_type_and_order(void **state)
{
    (void)state;
    check_types((rkre_npu_options){0}, RKRE_TYPE_INT16);
    check_types((rkre_npu_options){.cores = 3}, RKRE_TYPE_INT16);
    check_types((rkre_npu_options){.soc = "rk3568"}, RKRE_TYPE_INT8);
}

static void test_512_matrices_are_uploaded_once(void **state)
{
    enum {
        COUNT = 512,
        K = 256,
        N = 64,
    };
    static matrix all[COUNT];
    (void)state;
    rkre_npu *npu = open_npu((rkre_npu_options){.domain_bytes = 4 << 20});
    for (uint32_t i = 0; i < COUNT; i++) {
        all[i] = (matrix){RKRE_TYPE_FP16, K, N, i, NULL};
        assert_true(upload(npu, &all[i], RKRE_K_BY_N, NULL));
    }
    for (uint32_t i = 0; i < COUNT; i++)
        assert_true(multiplies(&all[i * 37 % COUNT], 2));
    rkre_npu_info info = info_of(npu);
    assert_int_equal(info.uploaded_bytes, COUNT * K * N * 2);
    assert_int_equal(info.products, COUNT);
    assert_int_equal(info.domains, 4);
    assert_string_equal(info.oracle, "model");
    rkre_npu_close(npu);
}

static void test_a_full_arena_refuses_then_reuses(void **state)
{
    matrix all[17];
    rkre_error err;
    (void)state;
    rkre_npu *npu = open_npu((rkre_npu_options){.domain_bytes = 4096});
    for (uint32_t i = 0; i < 17; i++) {
        all[i] = (matrix){RKRE_TYPE_INT8, 64, 64, i, NULL};
        assert_int_equal(upload(npu, &all[i], RKRE_K_BY_N, &err), i < 16);
    }
    assert_non_null(strstr(err.text, "no room for 4096 bytes of weights"));
    rkre_weights_destroy(all[5].weights);
    all[5].k = all[16].k = 32;
    assert_true(upload(npu, &all[16], RKRE_K_BY_N, &err));
    assert_true(upload(npu, &all[5], RKRE_K_BY_N, &err));
    for (uint32_t i = 0; i < 17; i++) {
        assert_true(multiplies(&all[i], 3));
        rkre_weights_destroy(all[i].weights);
    }
    assert_int_equal(info_of(npu).resident_bytes, 0);
    assert_int_equal(info_of(npu).domains, 0);
    rkre_npu_close(npu);
}

static void test_more_than_4_gib_of_weights(void **state)
{
    enum {
        COUNT = 68,
        SIDE = 8192,
    };
    static int8_t a[SIDE];
    static int32_t c[SIDE];
    rkre_weights *all[COUNT];
    (void)state;
    if (!getenv("RKRE_FULL"))
        skip();
    rkre_npu *npu = open_npu((rkre_npu_options){0});
    int8_t *b = malloc((size_t)SIDE * SIDE);
    for (int i = 0; i < COUNT; i++) {
        memset(b, i + 1, (size_t)SIDE * SIDE);
        assert_non_null(all[i] = rkre_weights_create(npu, RKRE_TYPE_INT8, SIDE, SIDE, b, 0, NULL));
    }
    assert_true(info_of(npu).resident_bytes > UINT64_C(4) << 30);
    memset(a, 1, sizeof a);
    for (int i = 0; i < COUNT; i++) {
        assert_int_equal(rkre_matmul(all[i], 1, a, c, NULL), 0);
        for (int n = 0; n < SIDE; n++)
            assert_int_equal(c[n], SIDE * (i + 1));
    }
    free(b);
    rkre_npu_close(npu);
}

typedef struct worker {
    pthread_t thread;
    rkre_npu *npu;
    const matrix *shared;
    uint32_t number, right;
} worker;

enum {
    ROUNDS = 40
};

static void *work(void *argument)
{
    worker *self = argument;
    for (uint32_t i = 0; i < ROUNDS; i++) {
        matrix own = {(rkre_type)(i % 6), 40 + i, 70, self->number * ROUNDS + i, NULL};
        self->right += upload(self->npu, &own, RKRE_N_BY_K, NULL) && multiplies(&own, 1 + i % 3) &&
                       multiplies(self->shared, 1 + self->number) && info_of(self->npu).products;
        rkre_weights_destroy(own.weights);
    }
    return NULL;
}

static void test_threads_share_an_npu(void **state)
{
    worker workers[4];
    matrix shared = {RKRE_TYPE_FP16, 96, 48, 99, NULL};
    (void)state;
    rkre_npu *npu = open_npu((rkre_npu_options){.domain_bytes = 32 << 10});
    assert_true(upload(npu, &shared, RKRE_K_BY_N, NULL));
    for (uint32_t i = 0; i < 4; i++) {
        workers[i] = (worker){.npu = npu, .shared = &shared, .number = i};
        assert_int_equal(pthread_create(&workers[i].thread, NULL, work, &workers[i]), 0);
    }
    for (uint32_t i = 0; i < 4; i++) {
        pthread_join(workers[i].thread, NULL);
        assert_int_equal(workers[i].right, ROUNDS);
    }
    rkre_npu_close(npu);
}

static bool child_is_refused_and_opens_its_own(rkre_npu *inherited, matrix b)
{
    rkre_error err;
    float data[96] = {0};
    bool refused = rkre_matmul(b.weights, 1, data, data, &err) < 0 && strstr(err.text, "fork") &&
                   !rkre_weights_create(inherited, b.type, 4, 4, data, RKRE_K_BY_N, NULL);
    rkre_weights_destroy(b.weights);
    rkre_npu_close(inherited);
    rkre_npu *own = rkre_npu_open(NULL, NULL);
    b.seed++;
    return refused && own && upload(own, &b, RKRE_K_BY_N, NULL) && multiplies(&b, 3);
}

static void test_a_fork_leaves_the_parent_right(void **state)
{
    matrix b = {RKRE_TYPE_FP16, 96, 48, 7, NULL};
    (void)state;
    rkre_npu *npu = open_npu((rkre_npu_options){0});
    assert_true(upload(npu, &b, RKRE_K_BY_N, NULL) && multiplies(&b, 2));
    pid_t child = fork();
    if (child == 0)
        _exit(!child_is_refused_and_opens_its_own(npu, b));
    int status = -1;
    do
        assert_true(multiplies(&b, 2));
    while (waitpid(child, &status, WNOHANG) == 0);
    assert_int_equal(status, 0);
    assert_true(multiplies(&b, 5));
    rkre_npu_close(npu);
}

static void test_mistakes_get_a_message(void **state)
{
    rkre_error err;
    int8_t data[4] = {0};
    (void)state;
    assert_null(rkre_npu_open(&(rkre_npu_options){.soc = "rk3568", .cores = 2}, &err));
    assert_non_null(strstr(err.text, "RK3566/8 has 1"));
    assert_null(rkre_npu_open(&(rkre_npu_options){.reserved = {0, 1}}, &err));
    rkre_npu *npu = open_npu((rkre_npu_options){0});
    assert_null(rkre_weights_create(npu, RKRE_TYPE_INT8, 0, 4, data, RKRE_K_BY_N, &err));
    assert_non_null(strstr(err.text, "M, K and N must be"));
    assert_null(rkre_weights_create(npu, (rkre_type)17, 1, 4, data, RKRE_K_BY_N, &err));
    assert_null(rkre_weights_create(npu, RKRE_TYPE_INT8, 1, 4, NULL, RKRE_K_BY_N, NULL));
    assert_int_equal(rkre_matmul(NULL, 1, data, data, &err), -1);
    rkre_npu_close(npu);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_every_type_and_order),
        cmocka_unit_test(test_512_matrices_are_uploaded_once),
        cmocka_unit_test(test_a_full_arena_refuses_then_reuses),
        cmocka_unit_test(test_more_than_4_gib_of_weights),
        cmocka_unit_test(test_threads_share_an_npu),
        cmocka_unit_test(test_a_fork_leaves_the_parent_right),
        cmocka_unit_test(test_mistakes_get_a_message),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
