/* A whole file, mapped for reading. A zeroed mapping is closed. */
#ifndef RKRE_CORE_MAPPING_H
#define RKRE_CORE_MAPPING_H

#include <stddef.h>
#include <stdint.h>

#include "core/error.h"

typedef struct rkre_mapping {
    const uint8_t *bytes; /* not NULL once open, even for an empty file */
    size_t size;
} rkre_mapping;

/* `fd` stays the caller's, and may be closed at once. Messages do not name the file. */
int rkre_mapping_open(rkre_mapping *mapping, int fd, rkre_error *err);
/* Gives back the memory of the bytes before `end`. They can still be read. */
void rkre_mapping_release(const rkre_mapping *mapping, size_t end);
void rkre_mapping_free(rkre_mapping *mapping);

#endif
