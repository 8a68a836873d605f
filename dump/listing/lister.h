/* What the styles of listing share. */
#ifndef RKRE_DUMP_LISTING_LISTER_H
#define RKRE_DUMP_LISTING_LISTER_H

#include "decode/address.h"
#include "decode/description.h"
#include "decode/layers.h"
#include "dump/listing.h"

enum {
    RKRE_OFFSETS = 1 << 16
};

typedef struct rkre_lister {
    const rkre_listing_options *options;
    const rkre_dict *dict;
    const rkre_header *header;
    const rkre_memory *memory;
    rkre_cursor *cursor;
    rkre_listing_totals totals;
    rkre_text out;
    bool submit_pending;     /* its line waits for a task that the filter lets through */
    const rkre_layer *layer; /* whose line was the last in this submit */
    /* By register offset. */
    uint32_t last_write[RKRE_OFFSETS]; /* the index of its last word in this task */
    uint32_t writes[RKRE_OFFSETS];     /* how many words of this task write it */
    uint32_t shown_value[RKRE_OFFSETS];
    bool was_shown[RKRE_OFFSETS];
} rkre_lister;

/* Prints what has gathered once there is enough of it. */
int rkre_lister_drain(rkre_lister *lister, rkre_error *err);
/* How many words from `index` upload entries to one table; 0 when they are not to be folded. */
uint32_t rkre_lister_upload(const rkre_lister *lister, const rkre_task *task, uint32_t index);
/* Fills `last_write` and `writes` for the registers of `task`. */
void rkre_lister_count_writes(rkre_lister *lister, const rkre_task *task);
/* True for the PC, for a port, and for the register just before one, which aims it. */
bool rkre_every_write_counts(const rkre_dict *dict, uint16_t offset);
/* Whether a later word of the task undoes the one at `index`. */
bool rkre_lister_is_overwritten(const rkre_lister *lister, const rkre_task *task, uint32_t index);
/* A field's stored number: hex for a pattern of bits, otherwise decimal. */
void rkre_lister_number(rkre_text *out, const rkre_field *field, uint32_t value);
/* The spaces that bring `used` columns to `width`; at least one. */
void rkre_lister_pad(rkre_text *out, size_t used, size_t width);

/* dump/listing/named.c and words.c */
void rkre_list_header(rkre_lister *lister, const char *name);
void rkre_list_event(rkre_lister *lister, const rkre_event *event);
void rkre_list_task(rkre_lister *lister, const rkre_step *step);
void rkre_list_words(rkre_lister *lister, const rkre_step *step);

/* dump/listing/asm.c */
void rkre_list_asm_header(rkre_lister *lister);
void rkre_list_asm_graph(rkre_lister *lister);
int rkre_list_asm_event(rkre_lister *lister, const rkre_event *event, rkre_error *err);

#endif
