/* Calls whose arguments a log spells as "key=value" or "key:value". */
#ifndef RKRE_FORMATS_IMPORT_CALLS_H
#define RKRE_FORMATS_IMPORT_CALLS_H

#include "formats/import/importer.h"

/* Buffer ids. A zeroed one is empty. */
typedef struct rkre_logged_buffers {
    rkre_map by_handle, by_object;
} rkre_logged_buffers;

typedef struct rkre_logged_call {
    const char *name; /* of the argument's struct, as in "rknpu_mem_create" */
    /* Its members. `after` is NULL where `before` has what came back too, and "" if unknown. */
    const char *before, *after;
    int32_t result;
} rkre_logged_call;

/* Adds the event that the call stands for, or else a plain ioctl; nothing for an unknown name. */
int rkre_importer_add_logged(rkre_importer *importer, rkre_logged_buffers *buffers,
                             const rkre_logged_call *logged, rkre_error *err);
void rkre_logged_buffers_free(rkre_logged_buffers *buffers);

#endif
