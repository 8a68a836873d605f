/* Every importer of a single file, and the listing of what it gives. */
#include <stdlib.h>

#include "formats/import/import.h"
#include "tests/fuzz/listing.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    /* Telling the SoC loads the other dictionaries, which is slow, so most inputs skip it. */
    const rkre_open_options options = {.soc = size % 61 ? rkre_soc_default() : NULL,
                                       .dict = dict_of(rkre_soc_default())};
    rkre_capture capture = {0};
    rkre_error err;
    int status = rkre_import_is_corpus(bytes, size)
                     ? rkre_import_corpus_line((const char *)bytes, size, &options, &capture, &err)
                     : rkre_import(NULL, bytes, size, &options, &capture, &err);
    if (status < 0)
        return 0;
    rkre_reader *reader = rkre_reader_adopt("fuzz", &capture, &err);
    if (list_as(reader, RKRE_LISTING_NAMED, &err) < 0)
        abort();
    rkre_reader_free(reader);
    return 0;
}
