#include "core/sidefile.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/guard.h"

static bool has_our_id(const rkre_sidefile *side, int fd)
{
    char start[RKRE_DATA_START + 1] = "", expected[sizeof start];
    snprintf(expected, sizeof expected, RKRE_DATA_MAGIC "%s", side->id);
    return pread(fd, start, RKRE_DATA_START, 0) == RKRE_DATA_START && strcmp(start, expected) == 0;
}

void rkre_sidefile_attach(rkre_sidefile *side, const char *name, int fd)
{
    struct stat about;
    if (fd < 0) {
        rkre_error_set(&side->trouble, "%s: the side file with its buffers' contents is missing",
                       name);
        return;
    }
    if (fstat(fd, &about) < 0 || !S_ISREG(about.st_mode) || !has_our_id(side, fd)) {
        rkre_error_set(&side->trouble, "%s: the side file belongs to another capture", name);
    } else {
        void *bytes = mmap(NULL, about.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
        if (bytes == MAP_FAILED) {
            rkre_error_set_errno(&side->trouble, "%s: cannot map the side file", name);
        } else {
            side->bytes = bytes;
            side->size = about.st_size;
            rkre_error_set(&side->trouble, "%s: the side file stops short, at %zu bytes", name,
                           side->size);
        }
    }
    close(fd);
}

int rkre_sidefile_find(rkre_sidefile *side, const char *capture_path, rkre_error *err)
{
    const char *slash = strrchr(capture_path, '/');
    int folder_length = slash ? (int)(slash - capture_path + 1) : 0;
    char own[PATH_MAX], named[PATH_MAX];
    snprintf(own, sizeof own, "%s.data", capture_path);
    snprintf(named, sizeof named, "%.*s%s", folder_length, capture_path, side->name);

    /* O_NONBLOCK, as the name might be that of a pipe. Only the name that the user gave may lead
     * through a link, and so out of the folder. */
    int flags = O_RDONLY | O_CLOEXEC | O_NONBLOCK;
    int fd = open(own, flags);
    rkre_sidefile_attach(side, capture_path, fd);
    const char *found = side->bytes ? own : named;
    if (!side->bytes && *side->name && (fd = open(named, flags | O_NOFOLLOW)) >= 0)
        rkre_sidefile_attach(side, capture_path, fd);
    return side->bytes ? rkre_guard_input(found, -1, err) : 0;
}

void rkre_sidefile_free(rkre_sidefile *side)
{
    if (side->bytes)
        munmap((void *)side->bytes, side->size);
}

void rkre_sidefile_resolve(rkre_sidefile *side, int64_t at, rkre_extent *extent)
{
    if (at < 0) {
        extent->lost = at == RKRE_AT_LOST;
    } else if (side->bytes && (uint64_t)at <= side->size && extent->size <= side->size - at) {
        extent->bytes = side->bytes + at;
    } else {
        extent->lost = true;
        side->troubled = true;
    }
}
