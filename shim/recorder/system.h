/* The recorder's dealings with the system. Nothing here is a cancellation point or calls malloc,
 * since hooks run inside other allocators, signal handlers and freshly forked children. */
#ifndef RKRE_SHIM_RECORDER_SYSTEM_H
#define RKRE_SHIM_RECORDER_SYSTEM_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Looks up what the rest needs. The loader's lock must never be taken inside ours. */
void sys_prepare(void);

/* The recorder's own requests to the driver, which are not recorded. */
int sys_ioctl(int fd, uint32_t request, void *argument);
/* A read-only shared mapping, or NULL. */
const uint8_t *sys_map(int fd, uint64_t offset, uint64_t size);
void sys_unmap(const void *start, uint64_t size);

/* Closed on exec, and moved out of the way of the numbers that the program expects. */
int sys_open(const char *path, int flags);
/* A copy of `fd` with such a number, or -1. */
int sys_move_aside(int fd);
void sys_close(int fd);
/* Locks a capture's first byte, as core/guard.c expects. False if another process has. */
bool sys_lock(int fd);
/* 0, or an errno value. */
int sys_write(int fd, const void *bytes, size_t size);
/* The start of a file as a string; returns its length, 0 on failure. */
size_t sys_read_start(const char *path, char *text, size_t capacity);
void sys_flush_to_disk(int fd);
/* Whether the fence signals within that time. */
bool sys_wait(int fence, uint32_t seconds);
bool sys_signalled(int fence);

/* memcpy for memory that may be uncached, where an unaligned access raises SIGBUS. */
void sys_copy_from_device(void *to, const void *from, size_t size);

uint64_t sys_now(void);
uint32_t sys_thread_id(void);
void sys_forget_thread_id(void);

/* Zeroed memory, or NULL. These three need the recorder's lock. */
void *sys_allocate(size_t size);
void sys_release(void *block, size_t size);
/* Makes room for `need` items in the array whose pointer is at `items`; new ones are zero. */
bool sys_reserve(void *items, size_t *capacity, size_t need, size_t item_size);

#define RESERVE(items, capacity, need) sys_reserve(&(items), &(capacity), (need), sizeof *(items))

#endif
