/* The side file of a capture, as the reader sees it. */
#ifndef RKRE_CORE_SIDEFILE_H
#define RKRE_CORE_SIDEFILE_H

#include "core/members.h"

typedef struct rkre_sidefile {
    char name[256], id[RKRE_DATA_ID_LENGTH + 1]; /* from the header */
    const uint8_t *bytes;
    size_t size;
    rkre_error trouble; /* why bytes cannot be had */
    bool troubled;      /* an extent asked for such bytes */
} rkre_sidefile;

/* A side file that is missing only makes its extents lost; one that is also the command's output
 * is an error. Attach closes `fd`. */
int rkre_sidefile_find(rkre_sidefile *side, const char *capture_path, rkre_error *err);
void rkre_sidefile_attach(rkre_sidefile *side, const char *name, int fd);
void rkre_sidefile_free(rkre_sidefile *side);

/* Points `extent` at its bytes, or marks it as lost. */
void rkre_sidefile_resolve(rkre_sidefile *side, int64_t at, rkre_extent *extent);

#endif
