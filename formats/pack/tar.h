/* The header of a member of a ustar archive. */
#ifndef RKRE_FORMATS_PACK_TAR_H
#define RKRE_FORMATS_PACK_TAR_H

#include <stddef.h>

enum {
    RKRE_TAR_BLOCK = 512
};

typedef struct rkre_tar_header {
    char name[100], mode[8], user[8], group[8], size[12], time[12], checksum[8];
    char type;
    char link[100], magic[6], version[2], user_name[32], group_name[32], major[8], minor[8];
    char prefix[155], padding[12];
} rkre_tar_header;

_Static_assert(sizeof(rkre_tar_header) == RKRE_TAR_BLOCK, "tar header");

/* The sum of its bytes, with the checksum itself taken as spaces. */
static inline unsigned rkre_tar_checksum(const rkre_tar_header *header)
{
    const unsigned char *bytes = (const unsigned char *)header;
    unsigned sum = 0;
    for (size_t i = 0; i < sizeof *header; i++)
        sum += i - offsetof(rkre_tar_header, checksum) < sizeof header->checksum ? ' ' : bytes[i];
    return sum;
}

#endif
