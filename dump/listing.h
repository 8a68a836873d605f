/* A capture as text: submits, tasks and fields by name. */
#ifndef RKRE_DUMP_LISTING_H
#define RKRE_DUMP_LISTING_H

#include "core/reader.h"
#include "core/text.h"
#include "decode/filter.h"

typedef enum rkre_listing_style {
    RKRE_LISTING_NAMED, /* a line per word */
    RKRE_LISTING_BRIEF, /* a line per task */
    RKRE_LISTING_JSON,  /* an object per task that runs */
    RKRE_LISTING_ASM,   /* what formats/assembler.h reads */
} rkre_listing_style;

typedef struct rkre_listing_options {
    rkre_listing_style style;
    rkre_filter filter;
    bool changed;   /* only the fields that differ from the task listed before */
    bool zeros;     /* fields that are 0 too */
    bool unfold;    /* a line for each entry of a LUT upload */
    bool described; /* JSON also says what each task computes and moves */
    bool colour;
    /* Takes the text so far, and empties it. */
    int (*print)(rkre_text *text, rkre_error *err);
} rkre_listing_options;

typedef struct rkre_listing_totals {
    uint64_t submits;
    uint64_t tasks, listed; /* in the capture, and let through by the filter */
} rkre_listing_totals;

/* Lists the rest of `reader` as it is read. */
int rkre_list(rkre_reader *reader, const rkre_dict *dict, const rkre_listing_options *options,
              rkre_listing_totals *totals, rkre_error *err);

#endif
