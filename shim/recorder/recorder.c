#include "shim/recorder/recorder.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/common/next.h"
#include "shim/common/status.h"
#include "shim/recorder/contents.h"
#include "shim/recorder/control.h"
#include "shim/recorder/drivers.h"
#include "shim/recorder/mappings.h"
#include "shim/recorder/settings.h"
#include "shim/recorder/system.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic pid_t process; /* 0 until the first hook or the constructor has run */
static atomic_bool missed_call;
static struct identity device; /* the last NPU that was used */
static struct runtime runtime;

static RKRE_PER_THREAD bool inside, forking;
static RKRE_PER_THREAD int saved_errno;

void recorder_lock(void)
{
    saved_errno = errno;
    pthread_mutex_lock(&lock);
}

void recorder_unlock(void)
{
    if (missed_call && atomic_exchange(&missed_call, false))
        output_omitted("ioctls", "a signal handler made them in the middle of another call");
    output_flush(false);
    pthread_mutex_unlock(&lock);
    errno = saved_errno;
}

static void start(void)
{
    int error = errno;
    sys_prepare();
    recorder_lock();
    if (!process) {
        settings_load();
        output_arm();
        process = getpid();
    }
    recorder_unlock();
    errno = error;
}

bool recorder_enter(void)
{
    if (inside)
        return false;
    inside = true;
    if (!process)
        start();
    inside = process == getpid();
    return inside;
}

void recorder_leave(void)
{
    inside = false;
}

bool recorder_begin(void)
{
    if (!recorder_enter())
        return false;
    recorder_lock();
    return true;
}

void recorder_end(void)
{
    recorder_unlock();
    recorder_leave();
}

static int open_capture(void)
{
    if (!*runtime.version) {
        struct runtime found;
        recorder_unlock();
        identity_of_runtime(&found);
        recorder_lock();
        runtime = found;
    }
    if (output_state() != OUTPUT_WAITING)
        return 0;
    int error = output_open(&device, &runtime);
    jobs_restart();
    contents_restart();
    files_announce();
    buffers_announce();
    output_catch_up();
    return error;
}

static void identify(struct file *file, uint32_t number)
{
    struct identity identity;
    int fd = file->fd;
    recorder_unlock();
    identity_of_file(fd, number, &identity);
    recorder_lock();
    file->asked_type = RKRE_IOC_TYPE(number);
    files_identify(file, &identity);
}

/* The file of `fd` with one more user, or NULL when the call is none of our business. Descriptors
 * may be inherited or received, so a file is identified by its first request and not when opened.
 */
static struct file *hold_file(int fd, uint32_t number)
{
    bool may_be_ours = identity_may_concern_us(number);
    struct file *file = may_be_ours || file_is_ours(files_get(fd)) ? files_obtain(fd) : NULL;
    if (!file)
        return NULL;
    file->users++;
    if (!file_is_ours(file) && may_be_ours && file->asked_type != RKRE_IOC_TYPE(number))
        identify(file, number);
    if (!file_is_ours(file)) {
        files_release(file);
        return NULL;
    }
    if (is_device(file->identity.kind) && output_state() != OUTPUT_OPEN) {
        device = file->identity;
        if (output_state() == OUTPUT_WAITING)
            open_capture();
    }
    return file;
}

static int pass_on(int fd, unsigned long number, void *argument, bool direct)
{
    if (direct)
        return (int)RKRE_NEXT(syscall)(SYS_ioctl, fd, number, argument);
    return RKRE_NEXT(ioctl)(fd, number, argument);
}

/* The driver overwrites some inputs, so they are saved first. */
static uint8_t *save_argument(struct call *call)
{
    size_t size = RKRE_IOC_DIRECTION(call->request) ? RKRE_IOC_SIZE(call->request) : 0;
    uint8_t *copy = size && rkre_readable(call->argument, size) ? sys_allocate(size) : NULL;
    if (!copy)
        return NULL;
    call->in = memcpy(copy, call->argument, size);
    call->size = size;
    return copy;
}

/* Entered and left with the lock held. */
static void record(struct request *request, unsigned long number, bool direct)
{
    struct call *call = &request->call;
    uint8_t *copy = save_argument(call);
    jobs_poll();
    if (copy)
        drivers_before(request);
    recorder_unlock();

    call->start = sys_now();
    call->result = pass_on(call->fd, number, call->argument, direct);
    call->error = call->result < 0 ? errno : 0;
    call->end = sys_now();

    recorder_lock();
    if (copy)
        drivers_after(request);
    output_plain_call(call);
    sys_release(copy, call->size);
    files_release(request->file);
}

int recorder_ioctl(int fd, unsigned long number, void *argument, bool direct)
{
    /* Some C libraries pass an int, so only the low half counts. */
    struct request request = {.call = {fd, (uint32_t)number, argument}};
    if (!recorder_enter()) {
        if (inside && identity_may_concern_us(request.call.request))
            missed_call = true;
        return pass_on(fd, number, argument, direct);
    }
    int error = errno;
    recorder_lock();
    request.file = hold_file(fd, request.call.request);
    if (request.file)
        record(&request, number, direct);
    recorder_end();
    errno = request.call.error ? request.call.error : error;
    return request.file ? request.call.result : pass_on(fd, number, argument, direct);
}

void recorder_may_end(void)
{
    if (!recorder_begin())
        return;
    jobs_finish_all();
    output_seal();
    recorder_end();
}

void recorder_goes_on(void)
{
    if (!recorder_begin())
        return;
    output_unseal();
    recorder_end();
}

static void before_fork(void)
{
    forking = recorder_begin();
}

static void after_fork_in_parent(void)
{
    if (forking)
        recorder_end();
}

/* The child gets a capture of its own, if it ever uses the NPU. */
static void after_fork_in_child(void)
{
    if (!forking)
        return;
    process = getpid();
    sys_forget_thread_id();
    output_abandon();
    jobs_after_fork();
    mappings_after_fork();
    if (*settings.session)
        output_arm();
    recorder_end();
}

__attribute__((constructor)) static void on_load(void)
{
    if (!recorder_enter())
        return;
    settings_share();
    pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
    recorder_leave();
}

/* Other libraries' destructors may come later and still free buffers. Those events are kept. */
__attribute__((destructor)) static void on_unload(void)
{
    recorder_may_end();
}

static int end_capture(void)
{
    bool unused = output_state() == OUTPUT_WAITING;
    jobs_finish_all();
    int error = output_close();
    return unused ? ENODEV : error;
}

/* The header has to wait for an NPU, but a path that cannot be written is known now. */
static int check_output(void)
{
    int fd = sys_open(text_terminated(&settings.path), O_WRONLY | O_CREAT);
    int error = fd < 0 ? errno : 0;
    sys_close(fd);
    return error;
}

RKRE_EXPORT int rkre_trace_begin(const char *path, const char *labels, unsigned flags)
{
    if (!recorder_begin())
        return EBUSY;
    end_capture();
    settings_set_output(path, labels);
    settings.keep = flags & RKRE_TRACE_WORDS ? KEEP_WORDS : KEEP_BUFFERS;
    settings.source = flags & RKRE_TRACE_PROBE ? "probe" : "trace";
    settings.session[0] = 0;
    int error = check_output();
    if (!error)
        output_arm();
    if (!error && device.kind != FILE_OTHER)
        error = open_capture();
    recorder_end();
    return error;
}

RKRE_EXPORT int rkre_trace_end(void)
{
    if (!recorder_begin())
        return EBUSY;
    int error = end_capture();
    recorder_end();
    return error;
}

RKRE_EXPORT void rkre_trace_role(const char *role)
{
    buffers_set_role(role);
}
