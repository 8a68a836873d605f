/* The runtime's heap, for two reasons.
 *
 * For native layouts with M from 2048, the words of librknnrt 1.6.0 depend on the bytes just past
 * the end of a block. With zeros there, they do not depend on the shapes that came before.
 *
 * And a small matmul makes some 1,600 small C++ objects, which under an emulator cost a sixth of
 * its time. Lists of free blocks by size serve those. */
#include <malloc.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "shim/common/next.h"

#if SIZE_MAX == UINT32_MAX
#define OPERATOR_NEW "_Znwj"
#else
#define OPERATOR_NEW "_Znwm"
#endif

enum {
    SLACK = 8,    /* zeros after each block, at least */
    CLASSES = 32, /* a block of class c has c + 1 cells */
    CELLS_PER_CLASS = 1 << 15,
};

typedef union cell {
    _Alignas(16) union cell *next; /* while free */
    uint64_t halves[2];
} cell;

static cell arena[CLASSES][CELLS_PER_CLASS];
static atomic_size_t used[CLASSES];
static RKRE_PER_THREAD cell *free_blocks[CLASSES];

void *__libc_malloc(size_t size);
void __libc_free(void *bytes);
RKRE_EXPORT void *new_object(size_t size) __asm__(OPERATOR_NEW);
RKRE_EXPORT void delete_object(void *bytes) __asm__("_ZdlPv");

RKRE_EXPORT void *malloc(size_t size)
{
    void *bytes = __libc_malloc(size);
    return bytes ? memset(bytes, 0, malloc_usable_size(bytes)) : NULL;
}

/* NULL when the class has run out. */
static cell *take_block(size_t class)
{
    cell *block = free_blocks[class];
    if (block) {
        free_blocks[class] = block->next;
        /* Volatile, or the compiler would make a call of it, and calls are what is slow. */
        for (volatile cell *part = block; part <= block + class; part++)
            part->halves[0] = part->halves[1] = 0;
        return block;
    }
    if (used[class] >= CELLS_PER_CLASS)
        return NULL;
    size_t first = atomic_fetch_add(&used[class], class + 1);
    return first + class < CELLS_PER_CLASS ? &arena[class][first] : NULL;
}

void *new_object(size_t size)
{
    void *bytes = NULL;
    if (size <= CLASSES * sizeof(cell) - SLACK)
        bytes = take_block((size + SLACK - 1) / sizeof(cell));
    if (!bytes && !(bytes = malloc(size)))
        abort();
    return bytes;
}

void delete_object(void *bytes)
{
    uintptr_t class = ((uintptr_t)bytes - (uintptr_t)arena) / sizeof *arena;
    if (class >= CLASSES) {
        __libc_free(bytes);
        return;
    }
    ((cell *)bytes)->next = free_blocks[class];
    free_blocks[class] = bytes;
}

RKRE_EXPORT void free(void *bytes)
{
    delete_object(bytes);
}
