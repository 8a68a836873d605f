/* What the importers share. One gathers words into tasks, tasks into submits and bytes into
 * images of buffers; rkre_importer_flush turns what has gathered into events. */
#ifndef RKRE_FORMATS_IMPORT_IMPORTER_H
#define RKRE_FORMATS_IMPORT_IMPORTER_H

#include "core/lines.h"
#include "core/map.h"
#include "core/memory.h"
#include "core/output.h"
#include "core/util.h"
#include "core/word.h"
#include "dict/dict.h"
#include "formats/import/import.h"

enum {
    /* What a bare list of words leaves open. */
    RKRE_UNKNOWN_BUT_WORDS = RKRE_UNKNOWN_BUFFERS | RKRE_UNKNOWN_RECORDS | RKRE_UNKNOWN_SUBMITS |
                             RKRE_UNKNOWN_SYNCS | RKRE_UNKNOWN_HISTORY | RKRE_UNKNOWN_DRIVER,
    RKRE_RECORD_BYTES = sizeof(struct rkre_rknpu_task),
};

/* A buffer, with the bytes that a dump shows of it. */
typedef struct rkre_dumped_buffer {
    rkre_buffer buffer; /* its id is 0 until it is announced */
    bool placed;        /* its address is known */
    uint8_t *bytes;
    size_t length, capacity; /* zeros follow */
    uint64_t known;          /* the dump shows this many bytes from the start without a gap */
} rkre_dumped_buffer;

typedef struct rkre_importer {
    const char *path; /* or NULL */
    const uint8_t *bytes;
    size_t size;
    const rkre_open_options *options;
    rkre_capture *capture;
    rkre_header *header;
    rkre_lines lines;
    rkre_text notes;       /* JSON strings, with commas between */
    const rkre_dict *dict; /* of the capture's SoC, once that is settled */
    rkre_dict *loaded[RKRE_MAX_SOCS];

    uint64_t *words;
    size_t word_count, word_capacity;
    rkre_task *tasks;
    size_t task_count, task_capacity;
    rkre_submit *submits;
    size_t submit_count, submit_capacity;
    uint32_t next_index, next_submit;

    rkre_dumped_buffer **images;
    size_t image_count, image_capacity;
    rkre_dumped_buffer **filled; /* those with bytes that the capture does not have yet */
    size_t filled_count, filled_capacity;
    rkre_map by_id;      /* a buffer's id to its place in `images` */
    rkre_memory *memory; /* the announced buffers, without contents */

    uint64_t input_bytes, total_tasks, total_words, total_bytes; /* for the limits */
} rkre_importer;

/* formats/import/importer.c */
int rkre_importer_begin(rkre_importer *importer, const rkre_open_options *options,
                        rkre_capture *capture, rkre_error *err);
/* With a `status` of 0, completes the capture; otherwise empties it. Returns the final status. */
int rkre_importer_end(rkre_importer *importer, int status, rkre_error *err);
/* Names the format, and what it leaves open. */
void rkre_importer_describe(rkre_importer *importer, const char *source, uint32_t unknown,
                            bool from_board);
void rkre_importer_note(rkre_importer *importer, const char *format, ...) RKRE_PRINTF(2, 3);
/* The dictionary of any SoC. It lasts as long as the importer. */
const rkre_dict *rkre_importer_load(rkre_importer *importer, const rkre_soc *soc, rkre_error *err);
/* Settles the SoC on the first call, from the gathered tasks if nothing else says. */
const rkre_dict *rkre_importer_dict(rkre_importer *importer, rkre_error *err);
/* Gives each line to `read`, and puts the line's number before any message. */
int rkre_importer_each_line(rkre_importer *importer,
                            int (*read)(rkre_importer *, void *state, char *line, rkre_error *),
                            void *state, rkre_error *err);
/* Adds an ioctl event, and gives its call to fill in. */
rkre_call *rkre_importer_add_call(rkre_importer *importer, rkre_error *err);
/* Reads up to `most` words of exactly 8 hex digits. -1 if something else comes first. */
int rkre_hex_row(const char *text, uint32_t *words, int most);
/* The number after "key=", or 0. */
uint64_t rkre_key(const char *line, const char *key);
/* The same for logs that print hex with or without 0x. False if it is absent or over `limit`. */
bool rkre_hex_after(const char *line, const char *key, uint64_t limit, uint64_t *value);
uint64_t rkre_little_endian(const uint8_t *bytes, unsigned size);

/* formats/import/tasks.c */
/* A write with the target of its register's block, or a word of a trailer; not zero. */
bool rkre_word_is_sound(uint64_t word);
int rkre_importer_add_word(rkre_importer *importer, uint64_t word, rkre_error *err);
/* A task with the members of `record` and a copy of `words`. */
int rkre_importer_add_task(rkre_importer *importer, const rkre_task *record, const uint64_t *words,
                           size_t count, rkre_error *err);
/* Cuts the gathered words into tasks after each start word. If they are `mixed` with other data,
 * keeps only what leads up to a start word. */
int rkre_importer_cut_words(rkre_importer *importer, bool mixed, rkre_error *err);
/* Makes the gathered tasks one submit with these arguments. */
int rkre_importer_submit(rkre_importer *importer, const rkre_submit *arguments, rkre_error *err);
/* Makes each chain among the gathered tasks a submit for one core. */
int rkre_importer_submit_chains(rkre_importer *importer, rkre_error *err);
rkre_task rkre_record_at(const uint8_t *table, uint32_t index);
/* How many task records `bytes` starts with. */
uint32_t rkre_count_records(const uint8_t *bytes, size_t size);
/* A task for `record`, with its words from `offset` of `bytes` as far as they reach. */
int rkre_importer_add_record(rkre_importer *importer, const rkre_task *record, const uint8_t *bytes,
                             size_t size, uint64_t offset, rkre_error *err);

/* formats/import/images.c */
rkre_dumped_buffer *rkre_importer_add_image(rkre_importer *importer, uint32_t handle, uint64_t size,
                                            rkre_error *err);
/* NULL `bytes` stands for zeros. What lies past the buffer's size is dropped. */
int rkre_image_put(rkre_importer *importer, rkre_dumped_buffer *image, uint64_t offset,
                   const void *bytes, uint64_t size, rkre_error *err);
/* Adds the buffer event of the image at `index`, after a free for those that lay there. */
int rkre_importer_announce(rkre_importer *importer, size_t index, rkre_error *err);
/* Adds and announces the buffer of a line with handle, size, flags and `address_key`. */
rkre_dumped_buffer *rkre_importer_add_buffer(rkre_importer *importer, const char *line,
                                             const char *address_key, rkre_error *err);
int rkre_importer_drop_buffer(rkre_importer *importer, uint32_t id, rkre_error *err);
/* The announced image that holds `address`, or NULL. */
rkre_dumped_buffer *rkre_importer_image_at(const rkre_importer *importer, uint64_t address);
/* What the gathered submits touch, and of that what they write, by rising address. A span is empty
 * when its extent is not known. The caller frees both. */
int rkre_importer_accesses(rkre_importer *importer, rkre_spans *all, rkre_spans *writes,
                           rkre_error *err);
/* Adds the images' bytes and the gathered submits. `done` is NULL when the bytes are from before
 * the jobs; otherwise what the tasks write is the device's output. */
int rkre_importer_flush(rkre_importer *importer, const rkre_done *done, rkre_error *err);
/* Adds the images' bytes as what the last submit left behind. */
int rkre_importer_flush_outputs(rkre_importer *importer, rkre_error *err);

/* formats/import/place.c: finds the tasks in images that have no addresses, and infers those. */
int rkre_importer_place(rkre_importer *importer, rkre_error *err);

/* The formats, a file each. A text format is chosen when it recognizes one line of the file. */
bool rkre_ork_recognizes(const char *line);
int rkre_ork_import(rkre_importer *importer, rkre_error *err);
bool rkre_gemhex_recognizes(const char *line);
int rkre_gemhex_import(rkre_importer *importer, rkre_error *err);
bool rkre_lsb_recognizes(const char *line);
int rkre_lsb_import(rkre_importer *importer, rkre_error *err);
bool rkre_emit_recognizes(const char *line);
int rkre_emit_import(rkre_importer *importer, rkre_error *err);
bool rkre_tgt_recognizes(const char *line);
int rkre_tgt_import(rkre_importer *importer, rkre_error *err);
bool rkre_routing_recognizes(const char *line);
int rkre_routing_import(rkre_importer *importer, rkre_error *err);
bool rkre_gdb_recognizes(const char *line);
int rkre_gdb_import(rkre_importer *importer, rkre_error *err);
bool rkre_strace_recognizes(const char *line);
int rkre_strace_import(rkre_importer *importer, rkre_error *err);
bool rkre_pysniff_recognizes(const char *line);
int rkre_pysniff_import(rkre_importer *importer, rkre_error *err);
/* One file of a dump that is spread over a folder stands for the folder. */
bool rkre_folder_index_recognizes(const char *line);
int rkre_folder_import_around(rkre_importer *importer, rkre_error *err);
int rkre_hex_import(rkre_importer *importer, rkre_error *err);
int rkre_rknn_import(rkre_importer *importer, rkre_error *err);
int rkre_binary_import(rkre_importer *importer, rkre_error *err);
/* A sound word, or a write that has only lost its target or the low bit of it. */
bool rkre_word_is_likely(uint64_t word);
/* Cuts the gathered words into tasks, whether they are a program or a whole buffer. */
int rkre_importer_cut_unsorted(rkre_importer *importer, rkre_error *err);
/* Gathers the tasks among the bytes of a buffer. */
int rkre_binary_add_tasks(rkre_importer *importer, const uint8_t *bytes, size_t size,
                          rkre_error *err);

#endif
