/* Copies a capture without the parts that its owner does not want to share. */
#ifndef RKRE_FORMATS_PACK_STRIP_H
#define RKRE_FORMATS_PACK_STRIP_H

#include <stdio.h>

#include "formats/pack.h"

/* Writes `reader` from its start to two empty streams that can seek. */
int rkre_write_stripped(rkre_reader *reader, const rkre_pack_options *options, const char *name,
                        FILE *lines, FILE *data, rkre_error *err);

#endif
