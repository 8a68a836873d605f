/* The program that bench/recorder.py records. It prints its figures as "name value" lines.
 *   recorder submits|printing COUNT     one-task submits; with printing, the words go to stderr
 *   recorder weights COUNT PIECES       runs over 256 MiB of weights in that many buffers */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <time.h>

#include "core/abi.h"
#include "core/util.h"
#include "core/word.h"

enum {
    WEIGHT_BYTES = 256 << 20,
    ACTIVATION_BYTES = 16 << 10,
    BODY_WORDS = 108,
    TASK_BYTES = 8 * (BODY_WORDS + RKRE_TRAILER_WORDS),
    MAX_PIECES = 256,
};

#define RKNPU(number, argument) RKRE_IOWR('d', RKRE_DRM_COMMAND_BASE + (number), argument)

typedef struct buffer {
    struct rkre_rknpu_mem_create made;
    uint64_t *words;
} buffer;

static int device;
static uint64_t seed = 1;

static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return 1e9 * (double)now.tv_sec + (double)now.tv_nsec;
}

static buffer create(uint64_t size)
{
    buffer fresh = {.made = {.flags = 0x40b, .size = rkre_align(size, RKRE_PAGE)}};
    ioctl(device, RKNPU(RKRE_RKNPU_MEM_CREATE, fresh.made), &fresh.made);
    struct rkre_rknpu_mem_map map = {.handle = fresh.made.handle};
    ioctl(device, RKNPU(RKRE_RKNPU_MEM_MAP, map), &map);
    fresh.words = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, device, (off_t)map.offset);
    if (fresh.words == MAP_FAILED)
        exit(1);
    return fresh;
}

static void sync_all(const buffer *of, uint32_t direction)
{
    struct rkre_rknpu_mem_sync sync = {direction, 0, of->made.obj_addr, 0, of->made.size};
    ioctl(device, RKNPU(RKRE_RKNPU_MEM_SYNC, sync), &sync);
}

static void fill(const buffer *to)
{
    for (uint64_t i = 0; i < to->made.size / 8; i++)
        to->words[i] = rkre_random(&seed);
}

static void write_task(const buffer *records, const buffer *code, size_t index,
                       const uint64_t addresses[3])
{
    uint64_t *words = code->words + index * TASK_BYTES / 8;
    for (uint32_t i = 0; i < TASK_BYTES / 8; i++)
        words[i] = rkre_word(0x201, 0x1000 + 4 * i, i);
    words[0] = rkre_word(0x201, 0x1070, (uint32_t)addresses[0]);
    words[1] = rkre_word(0x201, 0x1110, (uint32_t)addresses[1]);
    words[2] = rkre_word(0x1001, 0x4020, (uint32_t)addresses[2]);
    ((struct rkre_rknpu_task *)records->words)[index] = (struct rkre_rknpu_task){
        .int_mask = RKRE_INT_DPU,
        .regcfg_amount = BODY_WORDS,
        .regcmd_addr = code->made.dma_addr + index * TASK_BYTES,
    };
}

static void submit(const buffer *records, uint32_t tasks)
{
    struct rkre_rknpu_submit job = {5, 6000, 0, tasks, .core_mask = 1, .slots = {{0, tasks}}};
    job.task_obj_addr = records->made.obj_addr;
    ioctl(device, RKNPU(RKRE_RKNPU_SUBMIT, job), &job);
}

static void time_submits(int count, int printing)
{
    buffer records = create(RKRE_PAGE), code = create(RKRE_PAGE);
    write_task(&records, &code, 0, (uint64_t[3]){0});
    double start = cpu_ns();
    for (int i = 0; i < count; i++) {
        for (int word = 0; printing && word < TASK_BYTES / 8; word++)
            fprintf(stderr, "[%3d] 0x%016" PRIx64 "\n", word, code.words[word]);
        submit(&records, 1);
    }
    printf("submit_ns %.0f\n", (cpu_ns() - start) / count);
}

/* The least that looking at every byte can cost. */
static void time_one_pass(const buffer *weights, int pieces)
{
    double start = cpu_ns();
    uint64_t sum = 0;
    for (int i = 0; i < pieces; i++)
        for (uint64_t at = 0; at < weights[i].made.size / 8; at++)
            sum += weights[i].words[at];
    printf("pass_ns %.0f\nchecksum %d\n", cpu_ns() - start, (int)(sum & 1));
}

static void time_runs(int count, int pieces)
{
    buffer records = create(pieces * sizeof(struct rkre_rknpu_task));
    buffer code = create((uint64_t)pieces * TASK_BYTES), weights[MAX_PIECES];
    buffer input = create(ACTIVATION_BYTES), output = create(ACTIVATION_BYTES);
    for (int i = 0; i < pieces; i++) {
        weights[i] = create(WEIGHT_BYTES / pieces);
        fill(&weights[i]);
        sync_all(&weights[i], RKRE_SYNC_TO_DEVICE);
        write_task(
            &records, &code, i,
            (uint64_t[]){input.made.dma_addr, weights[i].made.dma_addr, output.made.dma_addr});
    }
    sync_all(&code, RKRE_SYNC_TO_DEVICE);
    sync_all(&records, RKRE_SYNC_TO_DEVICE);
    time_one_pass(weights, pieces);
    double start = 0;
    for (int run = 0; run < count; run++) {
        start = run == 1 ? cpu_ns() : start;
        fill(&input);
        sync_all(&input, RKRE_SYNC_TO_DEVICE);
        fill(&output); /* in place of the NPU */
        submit(&records, (uint32_t)pieces);
        sync_all(&output, RKRE_SYNC_FROM_DEVICE);
    }
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    printf("run_ns %.0f\nchanged_bytes %d\npeak_bytes %ld\n", (cpu_ns() - start) / (count - 1),
           2 * ACTIVATION_BYTES * count, usage.ru_maxrss * 1024);
}

int main(int count, char **arguments)
{
    device = memfd_create("npu", 0);
    if (count == 4)
        time_runs(atoi(arguments[2]), RKRE_MIN(atoi(arguments[3]), MAX_PIECES));
    else if (count == 3)
        time_submits(atoi(arguments[2]), strcmp(arguments[1], "printing") == 0);
    return count == 3 || count == 4 ? 0 : 2;
}
