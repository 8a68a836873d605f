/* What the files of hooks share. */
#ifndef RKRE_SHIM_RECORDER_HOOKS_H
#define RKRE_SHIM_RECORDER_HOOKS_H

#include <stddef.h>

/* Before a range of the address space is unmapped, moved or replaced. */
void hooks_before_unmap(const void *start, size_t size);

#endif
