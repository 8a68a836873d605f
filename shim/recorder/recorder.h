/* librkre-trace.so: records a program's use of the NPU, on a board or on the virtual device.
 *
 * It is a guest in that program, and keeps these rules:
 * - libc only, with no stdio, malloc, threads, signal handlers or exit.
 * - Results and errno stay as they were.
 * - One lock covers all its state, and is never held across an ioctl.
 * - Whatever is finished goes to the kernel before the lock is let go, so a kill loses nothing.
 * - No table has a fixed size.
 * - On trouble it records what was lost, and passes the call on. */
#ifndef RKRE_SHIM_RECORDER_RECORDER_H
#define RKRE_SHIM_RECORDER_RECORDER_H

#include <stdbool.h>
#include <stdint.h>

/* False when the hook must only pass its call on: this thread is in a hook already, or is a vfork
 * child, whose memory is its parent's. Otherwise recorder_leave must follow. Both keep errno. */
bool recorder_enter(void);
void recorder_leave(void);
/* Keep errno as it was at the lock. */
void recorder_lock(void);
void recorder_unlock(void);
/* Both at once, for a hook that holds the lock throughout. */
bool recorder_begin(void);
void recorder_end(void);

/* `direct` for a call that was made through syscall(). */
int recorder_ioctl(int fd, unsigned long number, void *argument, bool direct);

/* Where the process may end, and after an exec that failed. */
void recorder_may_end(void);
void recorder_goes_on(void);

#endif
