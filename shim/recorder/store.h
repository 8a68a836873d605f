/* The side file: blocks of buffer contents, each distinct one once. */
#ifndef RKRE_SHIM_RECORDER_STORE_H
#define RKRE_SHIM_RECORDER_STORE_H

#include "shim/recorder/own.h"
#include "shim/recorder/text.h"

enum {
    BLOCK_BYTES = 4096,
    AT_ZEROS = -1,
    AT_LOST = -2,
};

/* Creates the side file of the capture at `path`. Returns NULL, or why it could not. */
const char *store_open(const char *path);
void store_close(void);
bool store_is_open(void);
/* Adds the header's "data" member, if there is a side file. */
void store_describe(struct text *header);
struct own_file *store_file(void);
uint64_t store_size(void);

/* Never 0. `block` is aligned to a page. */
uint64_t store_hash(const uint8_t *block);
uint64_t store_hash_of_zeros(void);
/* Keeps a block, if it is new and `room` allows. Returns its position, AT_ZEROS or AT_LOST. The
 * block may change under us, so `hash` is corrected to that of the bytes that were kept. */
int64_t store_add(const uint8_t *block, uint64_t *hash, uint64_t room);
/* How many bytes of buffers are live, which sets how much memory may go to finding repeats. */
void store_set_scale(uint64_t live_bytes);

/* Whether store_flush has something to write or to report. */
bool store_waiting(void);
/* The errno value for which contents are no longer kept, or 0. */
int store_error(void);
/* Returns NULL, or, once, why contents are no longer kept. */
const char *store_flush(void);

#endif
