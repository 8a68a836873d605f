/* Streams the events of a capture, and keeps track of its buffers. Commands open their FILE with
 * formats/open.h, which also knows the other formats. */
#ifndef RKRE_CORE_READER_H
#define RKRE_CORE_READER_H

#include "core/capture.h"
#include "core/memory.h"

typedef struct rkre_reader rkre_reader;

/* True when a file that starts with these bytes is a capture. */
bool rkre_reader_recognizes(const void *start, size_t length);

/* Takes over `fd`, which can seek, and looks for the side file beside `path`. */
rkre_reader *rkre_reader_open(const char *path, int fd, rkre_error *err);
/* The same with the side file given, or -1. Takes over both. `name` is for messages. */
rkre_reader *rkre_reader_open_pair(const char *name, int fd, int data_fd, rkre_error *err);
/* Reads `capture`, which must outlive the reader. */
rkre_reader *rkre_reader_over(const char *name, const rkre_capture *capture, rkre_error *err);
/* The same, but moves the capture into the reader and leaves it empty, on failure too. */
rkre_reader *rkre_reader_adopt(const char *name, rkre_capture *capture, rkre_error *err);
/* Another reader of the same capture, with a place of its own. `original` must outlive it. */
rkre_reader *rkre_reader_another(const rkre_reader *original, rkre_error *err);
void rkre_reader_free(rkre_reader *reader);

const char *rkre_reader_name(const rkre_reader *reader);
const rkre_header *rkre_reader_header(const rkre_reader *reader);
void rkre_reader_set_soc(rkre_reader *reader, const rkre_soc *soc);
/* The reader becomes one more user of `graph`. */
void rkre_reader_set_graph(rkre_reader *reader, struct rkre_graph *graph);

/* 1 and the next event, which lasts until the next call; 0 at the end; -1 on a damaged line. */
int rkre_reader_next(rkre_reader *reader, const rkre_event **event, rkre_error *err);
/* The buffers, with every event so far applied. */
const rkre_memory *rkre_reader_memory(const rkre_reader *reader);
int rkre_reader_rewind(rkre_reader *reader, rkre_error *err);

/* The capture in memory that it reads, or NULL if it reads a file. */
const rkre_capture *rkre_reader_capture(const rkre_reader *reader);
/* After the last event: where and why a capture stops short, or NULL when it is whole. */
const char *rkre_reader_cut(const rkre_reader *reader);
/* Why some buffer contents could not be read from the side file, or NULL. */
const char *rkre_reader_data_trouble(const rkre_reader *reader);

/* Reads everything, from the start. Extents point into the reader, so close it last. */
int rkre_reader_load(rkre_reader *reader, rkre_capture *capture, rkre_error *err);

#endif
