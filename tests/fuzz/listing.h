/* Lists a capture into memory, for the fuzz targets. */
#ifndef RKRE_TESTS_FUZZ_LISTING_H
#define RKRE_TESTS_FUZZ_LISTING_H

#include "dump/listing.h"

static rkre_text listed;

static int keep_text(rkre_text *text, rkre_error *err)
{
    (void)err;
    rkre_text_add(&listed, rkre_text_string(text), text->length);
    rkre_text_reset(text);
    return 0;
}

/* Loading a dictionary takes far longer than one input does. */
static const rkre_dict *dict_of(const rkre_soc *soc)
{
    static rkre_dict *dicts[RKRE_MAX_SOCS];
    if (!dicts[soc->id])
        dicts[soc->id] = rkre_dict_load(soc, NULL, NULL);
    return dicts[soc->id];
}

/* Leaves the listing in `listed`. */
static int list_as(rkre_reader *reader, rkre_listing_style style, rkre_error *err)
{
    const rkre_listing_options options = {.style = style, .print = keep_text};
    rkre_listing_totals totals;
    rkre_text_reset(&listed);
    return rkre_list(reader, dict_of(rkre_reader_header(reader)->soc), &options, &totals, err);
}

#endif
