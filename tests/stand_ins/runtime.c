/* Stands in for librknnrt in tests that have none: a row-major int8 matmul on the CPU, beside one
 * buffer on the NPU. M picks a fault: 13 crashes, 14 stalls, 15 miscomputes, 16 fails to run, and
 * 113 goes on after a failed submit. */
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define UNUSED __attribute__((unused))

typedef struct operand {
    char name[256];
    uint32_t rank, sizes[16], bytes, type;
} operand;

static uint32_t m, k, n;
static void *memory[3];
static int device;

int rknn_matmul_create(uintptr_t *context, const uint32_t *info, operand *operands)
{
    m = info[0], k = info[1], n = info[2];
    if (k % 32) {
        puts("E RKNN: [00:00:00.000] K is \033[1mnot aligned");
        return -5;
    }
    operands[0] = (operand){"0", 2, {m, k}, m * k, 0};
    operands[1] = (operand){"1", 2, {k, n}, k * n, 0};
    operands[2] = (operand){"2", 2, {m, n}, m * n * 4, 0};
    uint64_t create[5] = {0, 4096};
    *context = 1;
    device = open("/dev/dri/card1", O_RDWR);
    return ioctl(device, 0xC0286442, create);
}

void **rknn_create_mem(UNUSED uintptr_t context, uint32_t size)
{
    void **record = malloc(sizeof *record);
    *record = calloc(size, 1);
    return record;
}

int rknn_matmul_set_io_mem(UNUSED uintptr_t context, void **record, const operand *which)
{
    memory[which->name[0] - '0'] = *record;
    return 0;
}

int rknn_matmul_run(UNUSED uintptr_t context)
{
    const int8_t *a = memory[0], *b = memory[1];
    int32_t *c = memory[2];
    if (m == 13)
        raise(SIGFPE);
    if (m == 14)
        pause();
    for (uint32_t i = 0; i < m * n * k; i++)
        c[i / k] += a[i / k / n * k + i % k] * b[i % k * n + i / k % n];
    if (m == 15)
        c[n + 2]++;
    if (m == 113)
        fputs("E RKNN: [00:00:00.000] failed to submit!, op id: 1\n", stderr);
    return m == 16 ? -1 : 0;
}

int rknn_matmul_set_core_mask(UNUSED uintptr_t context, uint32_t mask)
{
    return mask == 7 ? -1 : 0;
}

int rknn_destroy_mem(UNUSED uintptr_t context, void **record)
{
    free(*record);
    free(record);
    return 0;
}

int rknn_matmul_destroy(UNUSED uintptr_t context)
{
    return close(device);
}
