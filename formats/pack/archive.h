/* Archives and compressed files. What is written is a tar archive inside a zstd frame, as by
 * `tar --zstd`. Messages do not name the file. */
#ifndef RKRE_FORMATS_PACK_ARCHIVE_H
#define RKRE_FORMATS_PACK_ARCHIVE_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "core/error.h"

enum {
    RKRE_ARCHIVE_MAX_MEMBERS = 1 << 18
};

#define RKRE_ARCHIVE_MAX_BYTES (UINT64_C(16) << 30)

typedef struct rkre_archive_member {
    char *name;
    uint64_t offset, size;
} rkre_archive_member;

/* A zeroed list is empty. */
typedef struct rkre_archive_list {
    rkre_archive_member *members;
    size_t count, capacity;
} rkre_archive_list;

bool rkre_is_zstd(const void *bytes, size_t size);

/* A smaller file that unpacks to this many bytes is refused as a bomb. */
uint64_t rkre_least_packed_size(uint64_t unpacked);
/* If `*fd` is compressed or an archive, replaces it with a nameless file of its contents. For an
 * archive, it also lists where each plain file lies in that one, by name, and returns 1. */
int rkre_unpack(int *fd, rkre_archive_list *list, rkre_error *err);
const rkre_archive_member *rkre_archive_find(const rkre_archive_list *list, const char *name);
/* Appends a member with a copy of `name`. */
int rkre_archive_list_add(rkre_archive_list *list, const char *name, uint64_t offset, uint64_t size,
                          rkre_error *err);
void rkre_archive_list_free(rkre_archive_list *list);

/* The same members give the same bytes: the archive has no times or owners. */
typedef struct rkre_archive_writer rkre_archive_writer;

rkre_archive_writer *rkre_archive_create(FILE *stream, int level, rkre_error *err);
int rkre_archive_add(rkre_archive_writer *writer, const char *name, const void *bytes, size_t size,
                     rkre_error *err);
int rkre_archive_finish(rkre_archive_writer *writer, rkre_error *err);
void rkre_archive_free(rkre_archive_writer *writer);

#endif
