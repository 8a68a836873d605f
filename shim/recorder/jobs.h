/* A job from its submit to its outputs, whichever driver runs it. The functions that collect
 * outputs let go of the lock while they talk to the driver. */
#ifndef RKRE_SHIM_RECORDER_JOBS_H
#define RKRE_SHIM_RECORDER_JOBS_H

#include "core/abi.h"
#include "shim/recorder/buffers.h"

struct job {
    struct job *next;
    struct file *file;
    uint64_t serial;
    uint32_t id, capture, domain;
    bool keeps_contents;
    uint32_t cores; /* a bit for each that it runs on; 0 when the driver chooses */
    int fence;      /* the program's descriptor, or -1 */
    bool read_back; /* the program has synced one of its outputs from the device */
    bool finished, failed;
    struct job_buffer {
        struct buffer *buffer;
        bool written;
        uint64_t from;
    } * buffers;
    size_t buffer_count, buffer_capacity;
};

/* Whether the range of submits to keep holds the next one. */
bool jobs_next_is_wanted(void);
/* Numbers the next submit. NULL when it is not to be kept, which is recorded. */
struct job *jobs_start(struct file *file, uint32_t domain);

void jobs_use(struct job *job, struct buffer *buffer, bool written, uint64_t from);
/* Notes every buffer that the task may use, and if `guess_outputs`, those that it may write. */
void jobs_note_task(struct job *job, const struct rkre_rknpu_task *task, uint64_t base,
                    bool guess_outputs);
/* Writes the contents of the job's buffers, then starts its submit line. */
struct text *jobs_begin_submit(struct job *job);
/* False when the words are not all there. */
bool jobs_write_task(const struct job *job, uint32_t index, const struct rkre_rknpu_task *task);
/* Starts the done line; NULL when the job belongs to an earlier capture. */
struct text *jobs_begin_done(const struct job *job, const struct call *call);

enum job_end {
    JOB_REFUSED,
    JOB_FAILED, /* it may have written something */
    JOB_FINISHED,
    JOB_RUNNING,
};

/* Takes over the job, when its submit call has returned. */
void jobs_returned(struct job *job, enum job_end end);

/* One that was running is not known to have reached its end, so it has no outputs. */
void jobs_fail(uint64_t serial);

/* Whether a job runs in the background. Needs no lock. */
bool jobs_pending(void);
/* Collects the outputs of the jobs that are known to have finished. */
void jobs_poll(void);
/* The program has synced a range from the device. `waited` if the driver waited for its jobs. */
void jobs_read_back(struct buffer *buffer, uint64_t offset, uint64_t size, bool waited);
/* The program goes on to something that may change or free buffers. */
void jobs_move_on(void);
void jobs_closing(int fd);
/* At the end of a capture, at the start of the next, and in a forked child. */
void jobs_finish_all(void);
void jobs_restart(void);
void jobs_after_fork(void);

#endif
