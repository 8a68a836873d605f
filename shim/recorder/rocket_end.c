/* How rocket's jobs end. SUBMIT returns before they run, and PREP_BO succeeds after a reset too.
 * Only a job's fence tells, so its done event waits until that has signalled. */
#include <errno.h>
#include <fcntl.h>

#include "shim/recorder/drivers.h"
#include "shim/recorder/system.h"

#define TIMEOUT_NS (RKRE_ROCKET_TIMEOUT_MS * UINT64_C(1000000))

enum {
    LAST_WAIT_S = 2 /* for each job that is left when a capture ends */
};

struct ending {
    struct ending *next;
    struct job job; /* only its numbers */
    struct call call;
    int fence;
    bool shared; /* the fence is a later job's, so the time has to tell */
};

static struct ending *oldest, **newest = &oldest;

/* Of the latest job that writes the buffer, or -1. Once that is over, the kernel gives a blank one.
 */
static int take_fence(int fd, uint32_t handle)
{
    struct rkre_drm_prime prime = {.handle = handle, .flags = O_CLOEXEC | O_RDWR};
    struct rkre_dmabuf_fence fence = {.flags = RKRE_DMABUF_READ};
    if (driver_ask(fd, RKRE_IOWR('d', RKRE_DRM_HANDLE_TO_FD, prime), &prime) < 0)
        return -1;
    int result = driver_ask(prime.fd, RKRE_DMABUF_EXPORT_FENCE, &fence);
    int moved = result < 0 ? -1 : sys_move_aside(fence.fd);
    sys_close(prime.fd);
    if (result >= 0)
        sys_close(fence.fd);
    return moved;
}

/* An output that no later job of the call writes too, if there is one. */
static const struct buffer *choose_output(const struct job *job)
{
    const struct buffer *chosen = NULL;
    for (size_t i = 0; i < job->buffer_count; i++)
        if (job->buffers[i].written && (!chosen || chosen->use.last_writer != job->serial))
            chosen = job->buffers[i].buffer;
    return chosen;
}

static void write_done(const struct job *job, struct call *call, bool hung)
{
    struct call outcome = *call;
    outcome.error = hung ? ETIMEDOUT : call->error;
    if (!jobs_begin_done(job, &outcome))
        return;
    if (!call->written)
        output_call_after(call);
    output_end();
}

/* Writes the done event, and says whether the job is known to have run to its end. */
static bool conclude(struct ending *ending, bool missed)
{
    struct rkre_fence_entry entry = {0};
    struct rkre_fence_info info = {.count = 1, .entries = (uintptr_t)&entry};
    /* This request never waits. The program may have closed every descriptor, and so ours. */
    bool known = ending->fence >= 0 && sys_ioctl(ending->fence, RKRE_FENCE_INFO, &info) == 0;
    if (known)
        sys_close(ending->fence);
    bool hung = missed || info.status < 0 ||
                (ending->shared && entry.signalled_ns >= ending->call.start + TIMEOUT_NS);
    write_done(&ending->job, &ending->call, hung);
    if (!known)
        output_omitted("outputs", "a job's fence was not to be had, so it may have hung");
    return known && !hung;
}

void rocket_expect_end(struct job *job, struct call *call)
{
    const struct buffer *output = call->error ? NULL : choose_output(job);
    if (!output) {
        write_done(job, call, false);
        return;
    }
    struct ending ending = {NULL, *job, *call, .shared = output->use.last_writer != job->serial};
    ending.call.in = NULL;
    call->written = true;
    ending.fence = take_fence(call->fd, output->key_in_file);
    bool running = ending.fence >= 0 && !sys_signalled(ending.fence);
    if (running && (*newest = sys_allocate(sizeof ending))) {
        **newest = ending;
        newest = &(*newest)->next;
        return;
    }
    bool late = !job->file->stand_in && sys_now() - call->start >= TIMEOUT_NS;
    job->failed = !conclude(&ending, late) || running;
}

static void release(struct ending **link)
{
    struct ending *ending = *link;
    *link = ending->next;
    if (!*link)
        newest = link;
    sys_release(ending, sizeof *ending);
}

void rocket_settle(bool wait)
{
    for (struct ending **link = &oldest; *link;) {
        struct ending *ending = *link;
        if (!sys_wait(ending->fence, wait ? LAST_WAIT_S : 0)) {
            link = &ending->next;
            continue;
        }
        if (!conclude(ending, false))
            jobs_fail(ending->job.serial);
        release(link);
    }
}

void rocket_forget(void)
{
    while (oldest) {
        sys_close(oldest->fence);
        release(&oldest);
    }
}
