/* The program's mappings of buffers. They keep a buffer alive, and the recorder reads through them:
 * second mappings would cost a 32-bit program half of its address space. */
#ifndef RKRE_SHIM_RECORDER_MAPPINGS_H
#define RKRE_SHIM_RECORDER_MAPPINGS_H

#include "shim/recorder/files.h"

/* Needs no lock. */
bool mappings_exist(void);
bool mappings_touch(const void *start, size_t size);

void mappings_add(const void *start, size_t size, bool readable, struct file *file,
                  uint64_t offset);
/* Before the range is unmapped or replaced. */
void mappings_remove(const void *start, size_t size);
/* Before the range becomes unreadable. */
void mappings_distrust(const void *start, size_t size);
/* The driver's mappings are not inherited by a child, and ours need not be. */
void mappings_after_fork(void);

#endif
