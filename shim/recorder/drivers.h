/* What each request means, before the driver sees it and after. All are called with the lock held,
 * and may let go of it for a while. */
#ifndef RKRE_SHIM_RECORDER_DRIVERS_H
#define RKRE_SHIM_RECORDER_DRIVERS_H

#include "shim/recorder/jobs.h"

/* A call, and what its first half leaves for its second. */
struct request {
    struct call call;
    struct file *file;
    struct job *jobs;     /* that it submits, linked */
    struct buffer *taken; /* whose handle it closes */
    uint32_t taken_handle;
};

/* The argument as the driver sees it: cut or padded with zeros to `size`. */
void request_input(const struct request *request, void *to, size_t size);
void request_output(const struct request *request, void *to, size_t size);
/* Before any request that closes a handle. It comes back if the request fails. */
void request_take_handle(struct request *request, uint32_t handle);

void drivers_before(struct request *request);
void drivers_after(struct request *request);
/* Makes what the NPU wrote from offset `from` on visible to the CPU. */
bool driver_fetch(struct file *file, struct buffer *buffer, uint64_t from);
/* An ioctl of the recorder's own, made without the lock. */
int driver_ask(int fd, uint32_t number, void *argument);
/* After a foreign dma-buf has been given its address. */
void driver_imported(struct buffer *buffer);

void rknpu_before(struct request *request, uint32_t number);
void rknpu_after(struct request *request, uint32_t number);
bool rknpu_fetch(struct file *file, struct buffer *buffer, uint64_t from);
/* The request word for `number` on this kind of file. */
uint32_t rknpu_request(const struct file *file, uint32_t number, size_t size);
/* The domain that the driver takes `id` for. */
uint32_t rknpu_domain(const struct file *file, uint32_t id);
/* Before a request that names this domain. */
void rknpu_learn_domains(struct file *file, uint32_t id);
void rknpu_after_import(struct file *file, struct buffer *buffer);
/* Learns of the buffers that `file` had before this program was started. */
void rknpu_adopt(struct file *file, uint32_t domain);
void rknpu_before_submit(struct request *request);
void rknpu_after_submit(struct request *request);

void rocket_before(struct request *request, uint32_t number);
void rocket_after(struct request *request, uint32_t number);
bool rocket_fetch(struct buffer *buffer);
/* Once SUBMIT has returned: writes the job's done event, now or when it has ended. */
void rocket_expect_end(struct job *job, struct call *call);
/* Writes those of the jobs that have ended since, or with `wait` of all. */
void rocket_settle(bool wait);
void rocket_forget(void);

#endif
