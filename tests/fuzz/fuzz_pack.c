/* Opening a pack, compressed or as plain tar, and packing its captures again. */
#include <stdlib.h>
#include <sys/mman.h>

#include "core/file.h"
#include "formats/pack.h"
#include "formats/source.h"
#include "tests/fuzz/listing.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void use(rkre_reader *reader, unsigned strip)
{
    rkre_error err;
    list_as(reader, RKRE_LISTING_NAMED, &err);
    rkre_packer *packer =
        rkre_packer_open("/dev/null", &(rkre_pack_options){.strip = strip, .level = 1}, &err);
    if (!packer)
        abort();
    if (rkre_packer_add(packer, reader, &err) == 0)
        rkre_packer_commit(packer, &err);
    else
        rkre_packer_abort(packer);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    int fd = memfd_create("fuzz", 0);
    if (fd < 0 || rkre_file_write_all(fd, bytes, size) < 0)
        abort();
    const rkre_open_options options = {.dict = dict_of(rkre_soc_default())};
    rkre_source source;
    rkre_error err;
    bool opened = rkre_source_open(&source, "-", fd, &options, &err) == 0;
    for (size_t i = 0; opened && i < rkre_source_count(&source); i++) {
        rkre_reader *reader = rkre_source_reader(&source, i, &err);
        if (reader)
            use(reader, (unsigned)size);
        rkre_reader_free(reader);
    }
    rkre_source_free(&source);
    return 0;
}
