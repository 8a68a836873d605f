/* kernel_jobs THREADS PRODUCTS [apart]: threads that share the machine's NPU through librkre, and
 * check their products. Apart, each has its weights in an IOMMU domain of its own. */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include <rkre/rkre.h>

enum {
    M = 4,
    K = 64,
    N = 64, /* so the weights fill a page */
    MAX_THREADS = 16,
};

static rkre_npu *npu;
static long products;
static atomic_int right, seeds;

static void *work(void *unused)
{
    int8_t a[M][K], b[K][N];
    int32_t c[M][N];
    unsigned seed = (unsigned)++seeds;
    rkre_error err = {""};
    for (int i = 0; i < K * N; i++)
        b[i / N][i % N] = (int8_t)rand_r(&seed);
    rkre_weights *weights = rkre_weights_create(npu, RKRE_TYPE_INT8, K, N, b, RKRE_K_BY_N, &err);
    for (long product = 0; weights && product < products; product++) {
        for (int i = 0; i < M * K; i++)
            a[i / K][i % K] = (int8_t)rand_r(&seed);
        int wrong = rkre_matmul(weights, M, a, c, &err) < 0;
        for (int i = 0; !wrong && i < M * N; i++) {
            int32_t sum = 0;
            for (int k = 0; k < K; k++)
                sum += a[i / N][k] * b[k][i % N];
            wrong = sum != c[i / N][i % N];
        }
        right += !wrong;
    }
    if (*err.text)
        fprintf(stderr, "%s\n", err.text);
    return unused;
}

int main(int argc, char **argv)
{
    pthread_t threads[MAX_THREADS];
    rkre_error err = {"usage: kernel_jobs THREADS PRODUCTS [apart]"};
    long count = argc >= 3 ? strtol(argv[1], NULL, 10) : 0;
    if (count < 1 || count > MAX_THREADS ||
        !(npu = rkre_npu_open(
              &(rkre_npu_options){.device = "auto", .domain_bytes = argc > 3 ? 4096 : 0}, &err))) {
        fprintf(stderr, "%s\n", err.text);
        return 2;
    }
    products = strtol(argv[2], NULL, 10);
    for (long i = 0; i < count; i++)
        pthread_create(&threads[i], NULL, work, NULL);
    for (long i = 0; i < count; i++)
        pthread_join(threads[i], NULL);
    rkre_npu_info info;
    rkre_npu_get_info(npu, &info);
    printf("%d of %ld right (%s)\n", right, count * products, info.oracle);
    rkre_npu_close(npu);
    return right != count * products;
}
