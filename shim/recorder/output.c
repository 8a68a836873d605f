#include "shim/recorder/output.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/resource.h>
#include <unistd.h>

#include "core/abi.h"
#include "shim/recorder/settings.h"
#include "shim/recorder/store.h"
#include "shim/recorder/system.h"

enum {
    BATCH_BYTES = 128 * 1024,
    LAST_WORDS_BYTES = 256, /* kept free below the cap, to say why the capture stops */
};

static const char end_line[] = "{\"event\":\"end\"}\n";

static struct {
    enum output_state state;
    struct own_file file;
    bool sealed, ends_on_disk;
    int error;
    uint64_t start, size, cap;
    uint64_t whole_size; /* up to here, no submit lacks a task */
    struct text path, lines, early;
    size_t line_start;
    bool early_overflowed;
} out;

enum output_state output_state(void)
{
    return out.state;
}

void output_arm(void)
{
    out.state = settings.path.length ? OUTPUT_WAITING : OUTPUT_OFF;
    out.start = sys_now();
    out.size = out.whole_size = out.lines.length = out.early.length = 0;
    out.lines.failed = out.sealed = out.ends_on_disk = out.early_overflowed = false;
    out.error = 0;
}

/* A reader that went away must not kill the program with SIGPIPE. */
static int write_to_pipe(int fd, const void *bytes, size_t size)
{
    sigset_t only_pipe, before;
    sigemptyset(&only_pipe);
    sigaddset(&only_pipe, SIGPIPE);
    sigprocmask(SIG_BLOCK, &only_pipe, &before);
    int error = sys_write(fd, bytes, size);
    if (error == EPIPE && !sigismember(&before, SIGPIPE))
        sigtimedwait(&only_pipe, NULL, &(struct timespec){0});
    sigprocmask(SIG_SETMASK, &before, NULL);
    return error;
}

static void tell_user(const char *subject, const char *cause, const char *consequence)
{
    struct text line = {0};
    const char *parts[] = {"rkre: ", subject, *cause ? ": " : "", cause, consequence, "\n"};
    for (size_t i = 0; i < sizeof parts / sizeof *parts; i++)
        text_put(&line, parts[i]);
    write_to_pipe(STDERR_FILENO, line.bytes, line.length);
    text_free(&line);
}

static void stop(int error)
{
    out.state = OUTPUT_STOPPED;
    out.error = error;
    tell_user(text_terminated(&out.path), strerror(error), "; recording stops here");
}

static int write_out(const void *bytes, size_t size)
{
    out.size += size;
    return (out.file.regular ? sys_write : write_to_pipe)(own_fd(&out.file), bytes, size);
}

static bool belongs_to_session(const char *path)
{
    char start[128];
    sys_read_start(path, start, sizeof start);
    const char *member = strstr(start, "\"session\":\"");
    size_t length = strlen(settings.session);
    return member && !strncmp(member + 11, settings.session, length) && member[11 + length] == '"';
}

/* Returns 0, an errno value, or EEXIST when the file is another process's. */
static int claim(const char *path)
{
    int error = own_open(&out.file, path, O_CREAT), fd = out.file.fd;
    if (error)
        return error;
    if (out.file.regular && *settings.session && (!sys_lock(fd) || belongs_to_session(path))) {
        own_close(&out.file);
        return EEXIST;
    }
    /* Its size may have changed before the lock was ours. */
    bool stale = out.file.regular && lseek64(fd, 0, SEEK_END) > 0;
    return stale && (ftruncate64(fd, 0) < 0 || lseek64(fd, 0, SEEK_SET) < 0) ? errno : 0;
}

/* The first process gets OUT. Others get OUT.PID, and OUT.PID.2 and so on after an exec. */
static int claim_a_name(void)
{
    int error = EEXIST;
    for (int attempt = 0; error == EEXIST; attempt++) {
        out.path.length = 0;
        text_add(&out.path, settings.path.bytes, settings.path.length);
        for (int part = 0; part < attempt && part < 2; part++) {
            text_put(&out.path, ".");
            text_int(&out.path, part ? attempt : getpid());
        }
        error = claim(text_terminated(&out.path));
    }
    return error;
}

/* A file that was synced can still vanish in a power cut, until its folder is synced too. */
static void flush_folder(void)
{
    char *slash = strrchr(out.path.bytes, '/');
    if (!slash)
        return;
    char first = slash[1];
    slash[1] = 0;
    int fd = sys_open(out.path.bytes, O_RDONLY);
    slash[1] = first;
    sys_flush_to_disk(fd);
    sys_close(fd);
}

static void write_runtime(struct text *line, const struct runtime *runtime)
{
    text_put(line, ",\"runtime\":{\"library\":");
    text_quoted(line, runtime->library, strlen(runtime->library));
    text_string(line, "version", runtime->version);
    if (runtime->build_id_size)
        text_bytes(line, "build_id", runtime->build_id, runtime->build_id_size);
    text_put(line, "}");
}

static void write_header(const struct identity *device, const struct runtime *runtime)
{
    struct text *line = &out.lines;
    text_put(line, "{\"rkre\":1");
    text_string(line, "session", settings.session);
    text_string(line, device->known_soc ? "soc" : "chip", device->chip);
    text_string(line, "driver", device->kind == FILE_ROCKET ? "rocket" : "rknpu");
    text_put(line, ",\"driver_version\":\"");
    text_int(line, device->version / 10000);
    text_put(line, ".");
    text_int(line, device->version / 100 % 100);
    text_put(line, ".");
    text_int(line, device->version % 100);
    text_put(line, device->rkopnu ? "-" RKRE_RKOPNU "\"" : "\"");
    text_string(line, "device", device->on_board ? "silicon" : "virtual");
    text_string(line, "source", settings.source);
    text_number(line, "pid", getpid());
    if (*runtime->library)
        write_runtime(line, runtime);
    text_put(line, ",\"labels\":{");
    settings_write_labels(line);
    text_put(line, "}");
    /* What was written and synced before the range shows up only at its first use, after the sync.
     */
    if (settings.first_submit)
        text_put(line, ",\"unknown\":[\"history\",\"syncs\"]");
    store_describe(line);
    text_put(line, "}\n");
}

/* Writing past RLIMIT_FSIZE would kill the program with SIGXFSZ. */
static uint64_t size_cap(void)
{
    struct rlimit64 limit;
    if (!out.file.regular || getrlimit64(RLIMIT_FSIZE, &limit) < 0 ||
        limit.rlim_cur > settings.max_size)
        return settings.max_size;
    return limit.rlim_cur;
}

int output_open(const struct identity *device, const struct runtime *runtime)
{
    int error = claim_a_name();
    if (error) {
        stop(error);
        return error;
    }
    out.state = OUTPUT_OPEN;
    out.cap = size_cap();
    const char *no_contents = "only words were asked for";
    if (settings.keep != KEEP_WORDS)
        no_contents = out.file.regular ? store_open(out.path.bytes) : "the capture is not a file";
    write_header(device, runtime);
    output_flush(false);
    if (no_contents)
        output_omitted("contents", no_contents);
    if (settings.sync)
        flush_folder();
    if (settings.complaint)
        tell_user(settings.complaint, "", "");
    settings.complaint = NULL;
    return out.error;
}

void output_catch_up(void)
{
    text_add(&out.lines, out.early.bytes, out.early.length);
    text_free(&out.early);
    if (out.early_overflowed)
        output_omitted("ioctls", "too many calls to heaps before the NPU was first used");
}

static bool cut_to(uint64_t size)
{
    out.size = size;
    return out.file.regular && ftruncate64(own_fd(&out.file), (off64_t)size) == 0 &&
           lseek64(out.file.fd, (off64_t)size, SEEK_SET) >= 0;
}

static void stop_at_cap(void)
{
    static const char omitted[] =
        "{\"event\":\"omitted\",\"what\":\"events\",\"why\":\"the size cap was reached\"}\n";
    out.state = OUTPUT_STOPPED;
    out.error = EFBIG;
    if (out.size && (out.size <= out.whole_size || cut_to(out.whole_size)))
        write_out(omitted, sizeof omitted - 1);
    tell_user(out.path.bytes, "the size cap was reached", "; recording stops here");
}

/* A pipe cannot take its end line back, so nothing more can go into it. */
static bool take_back_end(void)
{
    if (!out.ends_on_disk)
        return true;
    out.ends_on_disk = false;
    if (cut_to(out.size - (sizeof end_line - 1)))
        return true;
    out.state = OUTPUT_STOPPED;
    return false;
}

static void write_lines(void)
{
    /* Contents go first, so that no line on disk points past the end of the side file. */
    const char *trouble = store_flush();
    if (trouble) {
        tell_user(out.path.bytes, trouble, "; recording words only from here on");
        output_omitted("contents", trouble);
    }
    if (!take_back_end())
        return;
    if (out.size + store_size() + out.lines.length + LAST_WORDS_BYTES > out.cap) {
        stop_at_cap();
        return;
    }
    if (out.sealed)
        text_put(&out.lines, end_line);
    int error = out.lines.failed ? ENOMEM : write_out(out.lines.bytes, out.lines.length);
    out.ends_on_disk = out.sealed;
    if (error)
        stop(error);
}

void output_flush(bool durable)
{
    if (out.state == OUTPUT_OPEN && (out.lines.length || out.sealed != out.ends_on_disk))
        write_lines();
    out.lines.length = 0;
    out.whole_size = out.size;
    if (durable && settings.sync && out.state == OUTPUT_OPEN) {
        sys_flush_to_disk(own_fd(store_file()));
        sys_flush_to_disk(own_fd(&out.file));
    }
}

void output_seal(void)
{
    out.sealed = true;
    output_flush(true);
}

void output_unseal(void)
{
    out.sealed = false;
    output_flush(false);
}

void output_abandon(void)
{
    own_close(&out.file);
    store_close();
    out.state = OUTPUT_OFF;
}

int output_close(void)
{
    output_seal();
    int error = out.error ? out.error : store_error();
    output_abandon();
    return error;
}

struct text *output_begin(const char *event, uint64_t time)
{
    out.line_start = out.lines.length;
    text_put(&out.lines, "{\"event\":\"");
    text_put(&out.lines, event);
    text_put(&out.lines, "\"");
    text_number(&out.lines, "t", time > out.start ? (int64_t)(time - out.start) : 0);
    text_number(&out.lines, "tid", sys_thread_id());
    return &out.lines;
}

struct text *output_begin_task(void)
{
    out.line_start = out.lines.length;
    text_put(&out.lines, "{\"event\":\"task\"");
    return &out.lines;
}

void output_end(void)
{
    text_put(&out.lines, "}\n");
    if (out.state != OUTPUT_OPEN) {
        out.lines.length = out.line_start;
    } else if (out.lines.length > BATCH_BYTES) {
        write_lines();
        out.lines.length = 0;
    }
}

static void add_request(const struct call *call)
{
    text_put(&out.lines, ",\"call\":{\"fd\":");
    text_int(&out.lines, call->fd);
    text_number(&out.lines, "request", call->request);
}

static void add_input(const struct call *call)
{
    if (call->in)
        text_bytes(&out.lines, "in", call->in, call->size);
    else
        text_address(&out.lines, "argument", (uintptr_t)call->argument);
}

static void add_outcome(struct call *call)
{
    text_nonzero(&out.lines, "result", call->result);
    text_nonzero(&out.lines, "errno", call->error);
    text_number(&out.lines, "ns", (int64_t)(call->end - call->start));
    if (call->in && memcmp(call->in, call->argument, call->size) != 0)
        text_bytes(&out.lines, "out", call->argument, call->size);
    call->written = true;
}

void output_call(struct call *call)
{
    if (!call || call->written)
        return;
    add_request(call);
    add_input(call);
    add_outcome(call);
    text_put(&out.lines, "}");
}

void output_call_before(const struct call *call)
{
    add_request(call);
    add_input(call);
    text_put(&out.lines, "}");
}

void output_call_after(struct call *call)
{
    add_request(call);
    add_outcome(call);
    text_put(&out.lines, "}");
}

void output_plain_call(struct call *call)
{
    if (call->written)
        return;
    output_begin("ioctl", call->start);
    output_call(call);
    /* The header needs an NPU, and a program may allocate from a heap before it opens one. */
    if (out.state == OUTPUT_WAITING && out.early.length > BATCH_BYTES * 8) {
        out.early_overflowed = true;
    } else if (out.state == OUTPUT_WAITING) {
        text_add(&out.early, out.lines.bytes + out.line_start, out.lines.length - out.line_start);
        text_put(&out.early, "}\n");
    }
    output_end();
}

void output_omitted(const char *what, const char *why)
{
    struct text *line = output_begin("omitted", sys_now());
    text_string(line, "what", what);
    text_string(line, "why", why);
    text_put(line, "}\n");
    if (out.state != OUTPUT_OPEN)
        out.lines.length = out.line_start;
}

uint64_t output_room_for_data(void)
{
    /* Words are worth more than contents, so the last quarter is theirs. */
    uint64_t share = out.cap / 4 * 3, used = out.size + out.lines.length + store_size();
    return share > used ? share - used : 0;
}

int output_own_fd_in(int first, int last)
{
    const struct own_file *files[] = {&out.file, store_file()};
    int lowest = -1;
    for (size_t i = 0; i < 2; i++) {
        int fd = files[i]->fd;
        if (fd >= first && fd <= last && (lowest < 0 || fd < lowest) && own_is(files[i], fd))
            lowest = fd;
    }
    return lowest;
}

void output_vacate(int fd)
{
    struct own_file *own = own_is(&out.file, fd) ? &out.file : store_file();
    if (!own_is(own, fd))
        return;
    own->fd = sys_move_aside(fd);
    sys_close(fd);
}
