#include "dump/open.h"

#include "core/file.h"

rkre_reader *rkre_open(const char *path, const rkre_open_options *options, rkre_error *err)
{
    int fd = rkre_file_open_seekable(path, err);
    rkre_reader *reader = fd < 0 ? NULL : rkre_reader_open(path, fd, err);
    if (reader && options->soc)
        rkre_reader_set_soc(reader, options->soc);
    if (reader && !rkre_reader_header(reader)->soc)
        rkre_reader_set_soc(reader, rkre_soc_get(RKRE_RK3588));
    return reader;
}

int rkre_open_each(const char *path, const rkre_open_options *options,
                   int (*visit)(void *context, rkre_reader *reader, rkre_error *err), void *context,
                   rkre_error *err)
{
    rkre_reader *reader = rkre_open(path, options, err);
    int result = reader ? visit(context, reader, err) : -1;
    rkre_reader_close(reader);
    return result;
}
