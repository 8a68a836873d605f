/* The capture file: its name, its header, its lines, and what happens when it cannot grow. */
#ifndef RKRE_SHIM_RECORDER_OUTPUT_H
#define RKRE_SHIM_RECORDER_OUTPUT_H

#include "shim/recorder/identity.h"
#include "shim/recorder/text.h"

/* One ioctl of the program. */
struct call {
    int fd;
    uint32_t request;
    void *argument;
    const uint8_t *in; /* the argument before the call; NULL when it has none or cannot be read */
    size_t size;
    int result, error;
    uint64_t start, end;
    bool written; /* an event carries it */
};

enum output_state {
    OUTPUT_OFF,
    OUTPUT_WAITING, /* for the first request to an NPU */
    OUTPUT_OPEN,
    OUTPUT_STOPPED, /* full, or failed */
};

enum output_state output_state(void);
/* Starts to wait, if the settings name a file. */
void output_arm(void);
/* Creates the files and writes the header. Returns 0 or an errno value. */
int output_open(const struct identity *device, const struct runtime *runtime);
/* Writes the calls that were made to heaps while it waited. */
void output_catch_up(void);
/* Ends the capture. Returns 0 or the errno value of the first write that failed. */
int output_close(void);
/* In a forked child: lets go of the parent's files. */
void output_abandon(void);

/* Writes the end line, where the process may be about to end. Later events go in before it. */
void output_seal(void);
void output_unseal(void);

/* Starts a line, for the caller to add members to. Lines are dropped unless the output is open. */
struct text *output_begin(const char *event, uint64_t time);
void output_end(void);
/* A task line, which has no time of its own. */
struct text *output_begin_task(void);
/* Adds the call as a member, unless an event has it already. */
void output_call(struct call *call);
/* Add its halves: a submit has the first, and its done event the second. */
void output_call_before(const struct call *call);
void output_call_after(struct call *call);
/* An `ioctl` event, unless another event has the call. */
void output_plain_call(struct call *call);
void output_omitted(const char *what, const char *why);
/* Hands the finished lines to the kernel; `durable` also waits for the disk if that was asked. */
void output_flush(bool durable);

/* The side file's share of the size cap that is left. */
uint64_t output_room_for_data(void);
/* The lowest descriptor of ours in this range, or -1. */
int output_own_fd_in(int first, int last);
/* Moves our descriptor `fd` elsewhere, as the program wants that number. */
void output_vacate(int fd);

#endif
