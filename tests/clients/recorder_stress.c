/* Uses the NPU as a language model's prefill does, and logs all that it did, for comparing with a
 * capture: recorder_stress WORDS LOG. WORDS holds the words of an int8 4x32x32 GEMM. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/abi.h"
#include "core/word.h"

enum {
    THREADS = 3,
    DOMAINS = 5,
    BUFFERS = 4416,
    SUBMITS = 2028,
    LIVE_PER_DOMAIN = 72, /* in each thread: over 1,000 in all, each with a descriptor */
    A_BYTES = 4 * 32,
    B_BYTES = 32 * 32,
    C_BYTES = 4 * 32 * 4,
    CACHED = RKRE_MEM_NON_CONTIGUOUS | RKRE_MEM_CACHEABLE | RKRE_MEM_PAGE_ALIGNED_IOVA,
};

#define SPARSE_BYTES 4022861824U
#define RKNPU(number, argument) RKRE_IOWR('d', RKRE_DRM_COMMAND_BASE + (number), argument)

typedef struct buffer {
    struct rkre_rknpu_mem_create made;
    uint8_t *bytes;
    int dmabuf;
} buffer;

typedef struct domain {
    buffer records, code, live[LIVE_PER_DOMAIN];
    unsigned made;
} domain;

typedef struct worker {
    int fd;
    unsigned buffers, submits, seed;
    domain domains[DOMAINS];
} worker;

static uint64_t words[256];
static size_t word_count;
static int log_fd;

static void check(int ok, const char *what)
{
    if (ok)
        return;
    perror(what);
    exit(1);
}

static char *put_hex(char *at, const void *bytes, size_t size)
{
    *at++ = ' ';
    for (size_t i = 0; i < size; i++) {
        /* NOLINTNEXTLINE: the analyzer takes the bytes of a set structure for unset. */
        *at++ = "0123456789abcdef"[((const uint8_t *)bytes)[i] >> 4];
        *at++ = "0123456789abcdef"[((const uint8_t *)bytes)[i] & 15];
    }
    return at;
}

static char *start_line(char *line, const char *kind)
{
    return line + sprintf(line, "%s %d %ld", kind, getpid(), syscall(SYS_gettid));
}

static void end_line(const char *line, char *end)
{
    *end++ = '\n';
    check(write(log_fd, line, (size_t)(end - line)) == end - line, "log");
}

static int call(int fd, uint32_t request, void *argument)
{
    char line[600], *at = start_line(line, "call");
    at = put_hex(at + sprintf(at, " %d %" PRIu32, fd, request), argument, RKRE_IOC_SIZE(request));
    errno = 0;
    int result = ioctl(fd, request, argument), error = errno;
    at = put_hex(at, argument, RKRE_IOC_SIZE(request));
    end_line(line, at + sprintf(at, " %d", error));
    return result;
}

static void sync_range(int fd, const buffer *of, uint32_t way, uint64_t offset, uint64_t size)
{
    struct rkre_rknpu_mem_sync sync = {way, 0, of->made.obj_addr, offset, size};
    if (of->made.flags & RKRE_MEM_CACHEABLE)
        check(call(fd, RKNPU(RKRE_RKNPU_MEM_SYNC, sync), &sync) == 0, "sync");
}

static buffer create(int fd, uint64_t size, uint32_t flags, int in_domain)
{
    buffer made = {.made = {.flags = flags, .size = size, .domain = in_domain}};
    check(call(fd, RKNPU(RKRE_RKNPU_MEM_CREATE, made.made), &made.made) == 0, "create");
    struct rkre_drm_prime prime = {made.made.handle, O_CLOEXEC | O_RDWR, -1};
    check(call(fd, RKRE_IOWR('d', RKRE_DRM_HANDLE_TO_FD, prime), &prime) == 0, "export");
    struct rkre_rknpu_mem_map map = {.handle = made.made.handle};
    check(call(fd, RKNPU(RKRE_RKNPU_MEM_MAP, map), &map) == 0, "map");
    made.dmabuf = prime.fd;
    made.bytes = mmap64(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, (off64_t)map.offset);
    check(made.bytes != MAP_FAILED, "mmap");
    return made;
}

/* A buffer lasts until its mapping, its dma-buf and its handle are all gone, in whichever order. */
static void destroy(int fd, buffer *old, unsigned order)
{
    struct rkre_rknpu_mem_destroy request = {.handle = old->made.handle};
    for (unsigned step = order; old->bytes && step < order + 3; step++) {
        if (step % 3 == 0)
            munmap(old->bytes, old->made.size);
        else if (step % 3 == 1)
            close(old->dmabuf);
        else
            check(call(fd, RKNPU(RKRE_RKNPU_MEM_DESTROY, request), &request) == 0, "destroy");
    }
    old->bytes = NULL;
}

static void fill(worker *w, const buffer *to, uint64_t offset, size_t size)
{
    for (size_t i = 0; i < size; i++)
        to->bytes[offset + i] = (uint8_t)rand_r(&w->seed);
    sync_range(w->fd, to, RKRE_SYNC_TO_DEVICE, offset, size);
}

static void write_task(worker *w, const domain *in, uint64_t a, uint64_t b, uint64_t c)
{
    uint64_t *code = (uint64_t *)in->code.bytes;
    for (size_t i = 0; i < word_count; i++) {
        uint16_t offset = rkre_word_offset(words[i]);
        uint64_t address = offset == 0x1070 ? a : offset == 0x1110 ? b : offset == 0x4020 ? c : 0;
        code[i] = address ? rkre_word_with_value(words[i], (uint32_t)address) : words[i];
    }
    *(struct rkre_rknpu_task *)in->records.bytes = (struct rkre_rknpu_task){
        .enable_mask = 0xd,
        .int_mask = RKRE_INT_DPU,
        .int_clear = RKRE_INT_ALL,
        .regcfg_amount = (uint32_t)word_count - RKRE_TRAILER_WORDS,
        .regcmd_addr = in->code.made.dma_addr,
    };
    sync_range(w->fd, &in->code, RKRE_SYNC_TO_DEVICE, 0, 8 * word_count);
    sync_range(w->fd, &in->records, RKRE_SYNC_TO_DEVICE, 0, sizeof(struct rkre_rknpu_task));
}

static void multiply(worker *w, const domain *in, const buffer *a, const buffer *b, uint64_t b_at,
                     const buffer *c)
{
    fill(w, a, 0, A_BYTES);
    fill(w, b, b_at, B_BYTES);
    write_task(w, in, a->made.dma_addr, b->made.dma_addr + b_at, c->made.dma_addr);
    struct rkre_rknpu_submit submit = {
        .flags = RKRE_JOB_PC | RKRE_JOB_PINGPONG,
        .timeout = 6000,
        .task_number = 3,
        .task_obj_addr = in->records.made.obj_addr,
        .domain = (uint32_t)a->made.domain,
        .core_mask = 1U << rand_r(&w->seed) % 4 >> 1,
        .fence_fd = -1,
        .slots = {{0, 1}, {0, 1}, {0, 1}},
    };
    check(call(w->fd, RKNPU(RKRE_RKNPU_SUBMIT, submit), &submit) == 0, "submit");
    sync_range(w->fd, c, RKRE_SYNC_FROM_DEVICE, 0, C_BYTES);
    char line[2 * (sizeof words + A_BYTES + B_BYTES + C_BYTES) + 100];
    char *at = put_hex(start_line(line, "job"), in->code.bytes, 8 * word_count);
    at = put_hex(put_hex(at, a->bytes, A_BYTES), b->bytes + b_at, B_BYTES);
    end_line(line, put_hex(at, c->bytes, C_BYTES));
}

static void open_domain(worker *w, int number)
{
    w->domains[number].records = create(w->fd, 4096, CACHED | RKRE_MEM_KERNEL_MAPPING, number);
    w->domains[number].code = create(w->fd, 4096, CACHED, number);
}

static void close_domain(worker *w, domain *in)
{
    for (unsigned i = 0; i < LIVE_PER_DOMAIN; i++)
        destroy(w->fd, &in->live[i], i);
    destroy(w->fd, &in->records, 0);
    destroy(w->fd, &in->code, 0);
}

static void *work(void *context)
{
    worker *w = context;
    for (int i = 0; i < DOMAINS; i++)
        open_domain(w, i);
    unsigned buffers = w->buffers - 2 * DOMAINS, warm_up = 3 * DOMAINS, submitted = 0;
    for (unsigned i = 0; i < buffers; i++) {
        domain *in = &w->domains[i % DOMAINS];
        buffer *c = &in->live[in->made++ % LIVE_PER_DOMAIN];
        destroy(w->fd, c, i);
        *c = create(w->fd, 4096 + 3000 * (i % 3), i % 7 ? CACHED : RKRE_MEM_NON_CONTIGUOUS,
                    (int)(i % DOMAINS));
        for (; i >= warm_up && submitted < (i + 1ULL) * w->submits / buffers; submitted++)
            multiply(w, in, &in->live[(in->made - 2) % LIVE_PER_DOMAIN],
                     &in->live[(in->made - 3) % LIVE_PER_DOMAIN], 0, c);
    }
    return NULL;
}

static void use_sparse_buffer(worker *w)
{
    domain *in = &w->domains[DOMAINS - 1];
    buffer big = create(w->fd, sizeof(void *) == 8 ? SPARSE_BYTES : 1 << 20, CACHED, DOMAINS - 1);
    multiply(w, in, &in->live[0], &big, big.made.size - 8192, &in->live[1]);
    destroy(w->fd, &big, 0);
}

/* While the threads are at work, and on the descriptor that it inherits. */
static void use_from_child(int fd)
{
    pid_t child = fork();
    check(child >= 0, "fork");
    if (child == 0) {
        static worker alone;
        alone = (worker){.fd = fd, .buffers = 40, .submits = 8, .seed = 99};
        work(&alone);
        _exit(0);
    }
    int status;
    check(waitpid(child, &status, 0) == child && status == 0, "child");
}

int main(int count, char **arguments)
{
    if (count < 3)
        return 2;
    struct rlimit limit;
    check(getrlimit(RLIMIT_NOFILE, &limit) == 0, "limit");
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
    FILE *file = fopen(arguments[1], "rb");
    check(file != NULL, arguments[1]);
    word_count = fread(words, sizeof *words, sizeof words / sizeof *words, file);
    fclose(file);
    log_fd = open(arguments[2], O_WRONLY | O_CREAT | O_APPEND, 0666);
    int fd = open("/dev/dri/card1", O_RDWR);
    check(fd >= 0 && log_fd >= 0, "open");
    struct rkre_rknpu_action refused = {.code = 20};
    check(call(fd, RKNPU(RKRE_RKNPU_ACTION, refused), &refused) < 0, "action");

    static worker workers[THREADS];
    pthread_t threads[THREADS];
    for (unsigned i = 0; i < THREADS; i++) {
        /* The first leaves one buffer and one submit for the sparse buffer. */
        workers[i] = (worker){.fd = i ? dup(fd) : fd, .seed = i};
        workers[i].buffers = BUFFERS / THREADS - !i;
        workers[i].submits = SUBMITS / THREADS - !i;
        check(pthread_create(&threads[i], NULL, work, &workers[i]) == 0, "thread");
    }
    use_from_child(fd);
    for (unsigned i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    use_sparse_buffer(&workers[0]);
    for (unsigned i = 0; i < THREADS * DOMAINS; i++)
        close_domain(&workers[i / DOMAINS], &workers[i / DOMAINS].domains[i % DOMAINS]);
    return 0;
}
