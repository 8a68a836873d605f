/* A Python ioctl sniffer's log: "0 struct_rknpu_mem_create ['handle:0x1', 'flags:0x0', ...]". It
 * has each call's argument as it came back, but nothing that the argument points to. */
#include <stdio.h>
#include <string.h>

#include "core/digits.h"
#include "formats/import/calls.h"

bool rkre_pysniff_recognizes(const char *line)
{
    return strstr(line, " struct_rknpu_") && strstr(line, " ['");
}

static int read_line(rkre_importer *importer, void *buffers, char *line, rkre_error *err)
{
    char name[32];
    const char *at = strstr(line, "struct_");
    if (!at || sscanf(at, "struct_%31s", name) != 1)
        return 0;
    rkre_logged_call call = {name, at, NULL,
                             (int32_t)rkre_leading_number(rkre_line_message(line), 10)};
    return rkre_importer_add_logged(importer, buffers, &call, err);
}

int rkre_pysniff_import(rkre_importer *importer, rkre_error *err)
{
    rkre_logged_buffers buffers = {0};
    rkre_importer_describe(importer, "pysniff", RKRE_UNKNOWN_RECORDS | RKRE_UNKNOWN_SUBMITS, true);
    rkre_importer_note(importer, "the log has calls but no words; `rkre dump --ioctls` lists them");
    int status = rkre_importer_each_line(importer, read_line, &buffers, err);
    rkre_logged_buffers_free(&buffers);
    return status;
}
