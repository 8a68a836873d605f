/* The memory that the NPU can reach, and the many names that lead to it: handles, kernel objects,
 * mmap offsets, flink names, dma-bufs and device addresses. All of them get reused. */
#ifndef RKRE_SHIM_RECORDER_BUFFERS_H
#define RKRE_SHIM_RECORDER_BUFFERS_H

#include "shim/recorder/files.h"
#include "shim/recorder/output.h"

enum buffer_key {
    KEY_OBJECT,
    KEY_OFFSET,
    KEY_NAME,
    KEY_COUNT,
};

struct buffer {
    uint32_t id; /* in the current capture */
    uint32_t handle, flags, domain;
    uint64_t address, size;
    char role[16];
    bool live;    /* it has an address, and has not been freed */
    bool foreign; /* its memory is a dma-buf that another driver made */
    bool flags_unknown;
    bool cached; /* the CPU's writes need a sync, so syncs tell where to look for them */

    uint64_t keys[KEY_COUNT];
    bool has_key[KEY_COUNT], offset_asked;
    struct file *file; /* that has it under `key_in_file`, or NULL */
    uint32_t key_in_file;
    struct file *dmabuf; /* or NULL */
    struct buffer *next_of_dmabuf;
    unsigned handles;
    unsigned holders; /* what keeps it alive in the kernel: handles, dma-bufs and mappings */
    unsigned pins;    /* what keeps this record from being released */

    const uint8_t *view; /* the program's mapping if it has a whole one, else ours, or NULL */
    bool view_is_ours, shared_memory;

    struct contents {
        uint64_t *hashes; /* of each block as the capture last gave it; 0 for never */
        bool used, unsynced_writes, reported_unreadable;
        unsigned quiet_jobs; /* in a row, with no sign of the CPU writing */
    } contents;

    struct use {
        uint64_t job;         /* the last that listed it, by serial number */
        size_t place;         /* in that job's list */
        uint64_t last_writer; /* likewise */
        uint64_t write_from;  /* the lowest offset that jobs may have written, unseen so far */
        bool written;         /* `write_from` holds */
        bool prepared;        /* the program has this moment synced it from the device */
        unsigned background_writers;
    } use;
};

/* A buffer with one handle in `file`, and no address yet. NULL when out of memory. */
struct buffer *buffers_create(struct file *file, uint32_t handle);
/* Gives it its place and writes its event, which takes the call. */
void buffers_place(struct buffer *buffer, uint32_t domain, uint64_t address, uint64_t size,
                   struct call *call);
void buffers_set_role(const char *role);
/* Writes an event for every live buffer, with new ids, at the start of a capture. */
void buffers_announce(void);

void buffers_add_handle(struct buffer *buffer, struct file *file, uint32_t handle);
/* Unlinks a handle before the driver can hand it out again. The caller gets its hold, to give up
 * or to pass to buffers_restore_handle. NULL for an unknown handle. */
struct buffer *buffers_take_handle(struct file *file, uint32_t handle);
void buffers_restore_handle(struct buffer *buffer, struct file *file, uint32_t handle);
/* Gives up one of `holders`. If that frees the buffer, its event takes the call, if any. */
void buffers_release(struct buffer *buffer, struct call *call);
void buffers_unpin(struct buffer *buffer);

void buffers_set_key(struct buffer *buffer, enum buffer_key kind, uint64_t key);
void buffers_link_dmabuf(struct buffer *buffer, struct file *dmabuf);
/* For a file that has lost its last user. */
void buffers_forget_file(struct file *file);

struct buffer *buffers_by_key(enum buffer_key kind, uint64_t key);
/* The live buffer that holds `address`, or NULL. */
struct buffer *buffers_at(uint32_t domain, uint64_t address);
/* The live buffers, in order of place; NULL after the last. */
struct buffer *buffers_nth(size_t index);

/* Its bytes, mapped now if need be, or NULL. They last while the lock is held. */
const uint8_t *buffers_view(struct buffer *buffer);
void buffers_drop_view(struct buffer *buffer);

#endif
