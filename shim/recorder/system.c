#include "shim/recorder/system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "core/abi.h"
#include "shim/common/next.h"
#include "shim/common/status.h"

enum {
    HIGH_FD = 900, /* below the usual limit of 1024 */
    SMALLEST_BLOCK = 64,
    LARGEST_BLOCK = 2048,
    ARENA_BYTES = 64 * 1024,
};

static struct {
    __typeof__(&ioctl) _Atomic ioctl;
    __typeof__(&mmap64) _Atomic mmap64;
    __typeof__(&munmap) _Atomic munmap;
    __typeof__(&syscall) _Atomic syscall;
} next;

static RKRE_PER_THREAD uint32_t thread_id;

void sys_prepare(void)
{
    next.ioctl = RKRE_NEXT(ioctl);
    next.mmap64 = RKRE_NEXT(mmap64);
    next.munmap = RKRE_NEXT(munmap);
    next.syscall = RKRE_NEXT(syscall);
    struct stat64 status;
    rkre_fd_status(-1, &status);
    rkre_readable((const void *)RKRE_PAGE, 1);
}

int sys_ioctl(int fd, uint32_t request, void *argument)
{
    int result;
    do
        result = next.ioctl(fd, request, argument);
    while (result < 0 && errno == EINTR);
    return result;
}

const uint8_t *sys_map(int fd, uint64_t offset, uint64_t size)
{
    if (size > SIZE_MAX)
        return NULL;
    void *start = next.mmap64(NULL, size, PROT_READ, MAP_SHARED, fd, (off64_t)offset);
    return start == MAP_FAILED ? NULL : start;
}

void sys_unmap(const void *start, uint64_t size)
{
    next.munmap((void *)start, size);
}

int sys_move_aside(int fd)
{
    int moved = (int)next.syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, HIGH_FD);
    return moved >= 0 ? moved : (int)next.syscall(SYS_fcntl, fd, F_DUPFD_CLOEXEC, 3);
}

int sys_open(const char *path, int flags)
{
    int fd = (int)next.syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_LARGEFILE, 0666);
    int moved = fd < 0 ? -1 : sys_move_aside(fd);
    if (moved < 0)
        return fd;
    sys_close(fd);
    return moved;
}

void sys_close(int fd)
{
    if (fd >= 0)
        next.syscall(SYS_close, fd);
}

bool sys_lock(int fd)
{
#ifdef SYS_fcntl64
    const long call = SYS_fcntl64;
#else
    const long call = SYS_fcntl;
#endif
    struct flock64 first = {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_len = 1};
    return next.syscall(call, fd, F_OFD_SETLK, &first) == 0 || (errno != EAGAIN && errno != EACCES);
}

int sys_write(int fd, const void *bytes, size_t size)
{
    const char *at = bytes;
    while (size) {
        long written = next.syscall(SYS_write, fd, at, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return written ? errno : ENOSPC;
        at += written;
        size -= (size_t)written;
    }
    return 0;
}

size_t sys_read_start(const char *path, char *text, size_t capacity)
{
    int fd = sys_open(path, O_RDONLY);
    long length = fd < 0 ? 0 : next.syscall(SYS_read, fd, text, capacity - 1);
    sys_close(fd);
    if (length < 0)
        length = 0;
    text[length] = 0;
    return (size_t)length;
}

void sys_flush_to_disk(int fd)
{
    if (fd >= 0)
        next.syscall(SYS_fdatasync, fd);
}

bool sys_wait(int fence, uint32_t seconds)
{
    struct pollfd entry = {.fd = fence, .events = POLLIN};
    uint64_t limit[2] = {seconds}; /* a timespec of either width */
    return next.syscall(SYS_ppoll, &entry, 1, limit, NULL, 0) > 0 && entry.revents & POLLIN;
}

bool sys_signalled(int fence)
{
    return sys_wait(fence, 0);
}

/* The NPU and the program's other threads write this memory as they please. */
__attribute__((no_sanitize("thread"))) void sys_copy_from_device(void *to, const void *from,
                                                                 size_t size)
{
    size_t done = 0;
    for (; (uintptr_t)from % 8 == 0 && size - done >= 8; done += 8) {
        uint64_t word = *(const volatile uint64_t *)((const char *)from + done);
        memcpy((char *)to + done, &word, 8);
    }
    for (; done < size; done++)
        ((char *)to)[done] = ((const volatile char *)from)[done];
}

uint64_t sys_now(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

uint32_t sys_thread_id(void)
{
    if (!thread_id)
        thread_id = (uint32_t)next.syscall(SYS_gettid);
    return thread_id;
}

void sys_forget_thread_id(void)
{
    thread_id = 0;
}

#ifdef __SANITIZE_ADDRESS__
/* The sanitizer can only watch its own blocks. */
void *sys_allocate(size_t size)
{
    return calloc(1, size);
}

void sys_release(void *block, size_t size)
{
    (void)size;
    free(block);
}
#else
static void *free_blocks[LARGEST_BLOCK / SMALLEST_BLOCK + 1];
static char *arena;
static size_t arena_left;

static void *allocate_pages(size_t size)
{
    void *start =
        next.mmap64(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return start == MAP_FAILED ? NULL : start;
}

static size_t size_class(size_t size)
{
    return size ? (size + SMALLEST_BLOCK - 1) / SMALLEST_BLOCK : 1;
}

void *sys_allocate(size_t size)
{
    if (size > LARGEST_BLOCK)
        return allocate_pages(size);
    void **list = &free_blocks[size_class(size)];
    size = size_class(size) * SMALLEST_BLOCK;
    if (*list) {
        void **block = *list;
        *list = *block;
        return memset(block, 0, size);
    }
    if (arena_left < size) {
        arena = allocate_pages(ARENA_BYTES);
        arena_left = arena ? ARENA_BYTES : 0;
    }
    if (!arena)
        return NULL;
    arena_left -= size;
    return arena + arena_left;
}

void sys_release(void *block, size_t size)
{
    if (!block)
        return;
    if (size > LARGEST_BLOCK) {
        next.munmap(block, size);
        return;
    }
    *(void **)block = free_blocks[size_class(size)];
    free_blocks[size_class(size)] = block;
}
#endif

bool sys_reserve(void *items, size_t *capacity, size_t need, size_t item_size)
{
    if (need <= *capacity)
        return true;
    size_t larger = need > 2 * *capacity ? need : 2 * *capacity;
    void *fresh = larger > SIZE_MAX / item_size ? NULL : sys_allocate(larger * item_size);
    if (!fresh)
        return false;
    void *old;
    memcpy(&old, items, sizeof old);
    if (old)
        memcpy(fresh, old, *capacity * item_size);
    sys_release(old, *capacity * item_size);
    memcpy(items, &fresh, sizeof fresh);
    *capacity = larger;
    return true;
}
