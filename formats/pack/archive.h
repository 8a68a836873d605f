/* A tar archive inside a zstd frame, as `tar --zstd` reads and writes. Messages do not name it. */
#ifndef RKRE_FORMATS_PACK_ARCHIVE_H
#define RKRE_FORMATS_PACK_ARCHIVE_H

#include <stdbool.h>
#include <stdio.h>

#include "core/mapping.h"

enum {
    RKRE_ARCHIVE_MAX_MEMBERS = 1 << 18,
    RKRE_ARCHIVE_MAX_NAME = 99,
};

typedef struct rkre_archive_member {
    char *name;
    const uint8_t *bytes;
    size_t size;
} rkre_archive_member;

/* A zeroed list is empty. */
typedef struct rkre_archive_list {
    rkre_archive_member *members;
    size_t count, capacity;
} rkre_archive_list;

bool rkre_is_zstd(const void *bytes, size_t size);
bool rkre_is_tar(const void *bytes, size_t size);

/* The most that `size` compressed bytes may unpack to. */
uint64_t rkre_unpack_limit(uint64_t size);
/* Unpacks into a nameless file, and gives its descriptor. */
int rkre_unpack(const void *bytes, size_t size, rkre_error *err);

/* The plain files of a tar archive, by name. They point into `bytes`. */
int rkre_archive_read(const uint8_t *bytes, size_t size, rkre_archive_list *list, rkre_error *err);
const rkre_archive_member *rkre_archive_find(const rkre_archive_list *list, const char *name);
/* Appends a member with a copy of `name`. */
int rkre_archive_list_add(rkre_archive_list *list, const char *name, const uint8_t *bytes,
                          size_t size, rkre_error *err);
void rkre_archive_list_free(rkre_archive_list *list);

/* The same members give the same bytes: the archive has no times or owners. */
typedef struct rkre_archive_writer rkre_archive_writer;

rkre_archive_writer *rkre_archive_create(FILE *stream, int level, rkre_error *err);
int rkre_archive_add(rkre_archive_writer *writer, const char *name, const void *bytes, size_t size,
                     rkre_error *err);
int rkre_archive_finish(rkre_archive_writer *writer, rkre_error *err);
void rkre_archive_free(rkre_archive_writer *writer);

#endif
