/* Lists a capture's calls in the manner of strace. */
#ifndef RKRE_DUMP_IOCTLS_H
#define RKRE_DUMP_IOCTLS_H

#include "core/reader.h"
#include "core/text.h"

/* `print` writes a text out and empties it. Returns the number of calls, or -1. */
int64_t rkre_list_ioctls(rkre_reader *reader, bool json,
                         int (*print)(rkre_text *text, rkre_error *err), rkre_error *err);

#endif
