/* One compressed file that holds captures with their side files. formats/open.h reads it. */
#ifndef RKRE_FORMATS_PACK_H
#define RKRE_FORMATS_PACK_H

#include "core/reader.h"

/* What to leave out. */
enum {
    RKRE_STRIP_WEIGHTS = 1 << 0,  /* contents, except of the tasks' inputs and outputs */
    RKRE_STRIP_CONTENTS = 1 << 1, /* all contents */
    RKRE_STRIP_PATHS = 1 << 2,    /* names, and the members that rkre itself does not read */
    RKRE_STRIP_POINTERS = 1 << 3, /* the bytes of ioctl arguments, which hold kernel pointers */
    RKRE_STRIP_CALLS = 1 << 4,    /* ioctls, syncs and times: whatever differs from run to run */
};

typedef struct rkre_pack_options {
    unsigned strip;
    int level;               /* of zstd */
    const char *dict_folder; /* to tell weights from inputs; NULL for the built-in dictionary */
} rkre_pack_options;

typedef struct rkre_packer rkre_packer;

rkre_packer *rkre_packer_open(const char *path, const rkre_pack_options *options, rkre_error *err);
/* Adds the whole capture, under the last part of the reader's name. */
int rkre_packer_add(rkre_packer *packer, rkre_reader *reader, rkre_error *err);
/* Both release the packer. The file is written whole or not at all. */
int rkre_packer_commit(rkre_packer *packer, rkre_error *err);
void rkre_packer_abort(rkre_packer *packer);

#endif
