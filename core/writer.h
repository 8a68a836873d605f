/* Writes a capture and its side file (`path` and ".data"), whole or not at all. */
#ifndef RKRE_CORE_WRITER_H
#define RKRE_CORE_WRITER_H

#include <stdio.h>

#include "core/capture.h"
#include "core/output.h"

typedef struct rkre_writer rkre_writer;

/* With "-", buffer contents are recorded as lost, since there is no side file. */
rkre_writer *rkre_writer_open(const char *path, const rkre_header *header, rkre_error *err);
/* Writes to the caller's streams, which can seek. `data` may be NULL. */
rkre_writer *rkre_writer_open_streams(const char *name, FILE *lines, FILE *data,
                                      const rkre_header *header, rkre_error *err);
int rkre_writer_add(rkre_writer *writer, const rkre_event *event, rkre_error *err);
/* Both release the writer. */
int rkre_writer_commit(rkre_writer *writer, rkre_error *err);
void rkre_writer_abort(rkre_writer *writer);

int rkre_capture_save(const rkre_capture *capture, const char *path, rkre_error *err);

/* The members "labels" and, under `key`, the RKRE_SLOTS slots, as a capture has them. */
void rkre_put_labels(rkre_text *text, const rkre_label *labels, size_t count);
void rkre_put_slots(rkre_text *text, const char *key, const rkre_slot *slots);

#endif
