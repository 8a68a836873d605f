/* Starts and steers qemu-system-aarch64. All that it gets from us is descriptors, so nothing is
 * left behind however we end. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include "core/init_wire.h"
#include "core/launch.h"
#include "core/util.h"
#include "vm/machine.h"

#define PROGRAM "qemu-system-aarch64"
/* A panic ends the machine at once. Contiguous memory is all that rknpu has without an IOMMU. */
#define COMMAND_LINE                                                                               \
    "console=ttyAMA0 earlycon=pl011,0x9000000 panic=-1 oops=panic nokaslr mitigations=off "        \
    "cryptomgr.notests cma=1G"

enum {
    /* The GICv2m frame raises the interrupt whose number is written here. */
    DOORBELL = 0x08020040,
    FIRST_SHARED_IRQ = 32,
    ANSWER_POLL_MS = 100,
    MAX_WORDS = 64 + 4 * RKRE_VM_MAX_SHARES,
};

int rkre_qemu_prepare(rkre_qemu *qemu, const rkre_vm_options *options, rkre_error *err)
{
    *qemu = (rkre_qemu){.memory_size = (uint64_t)options->memory_gib << 30};
    for (size_t i = 0; i < RKRE_QEMU_FD_COUNT; i++)
        qemu->fds[i] = qemu->theirs[i] = -1;
    for (size_t i = 0; i < RKRE_QEMU_FD_COUNT; i++) {
        int ends[2] = {-1, -1};
        if (i >= RKRE_QEMU_CONSOLE)
            socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends);
        else if ((ends[0] = memfd_create("rkre-vm", MFD_CLOEXEC)) >= 0)
            ends[1] = fcntl(ends[0], F_DUPFD_CLOEXEC, 0);
        qemu->fds[i] = ends[0];
        if ((qemu->theirs[i] = ends[1]) < 0)
            return rkre_fail_errno(err, "cannot start the machine");
    }
    int fd = qemu->fds[RKRE_QEMU_MEMORY];
    void *memory = ftruncate(fd, (off_t)qemu->memory_size) != 0
                       ? MAP_FAILED
                       : mmap(NULL, qemu->memory_size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (memory == MAP_FAILED)
        return rkre_fail_errno(err, "cannot give the machine %u GiB", options->memory_gib);
    qemu->memory = memory;
    return 0;
}

/* Adds an option and its value, each with a NUL. */
RKRE_PRINTF(3, 4) static void add(rkre_text *words, const char *option, const char *format, ...)
{
    char *value;
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&value, format, arguments) < 0) {
        words->failed = true;
    } else {
        rkre_text_printf(words, "%s%c%s%c", option, 0, value, 0);
        free(value);
    }
    va_end(arguments);
}

static void add_share(rkre_text *words, const char *tag, const char *path, size_t slot)
{
    rkre_text escaped = {0};
    for (; *path; path++)
        rkre_text_printf(&escaped, *path == ',' ? "%c," : "%c", *path);
    add(words, "-fsdev", "local,id=%s,security_model=none,multidevs=remap,%spath=%s", tag,
        strcmp(tag, RKRE_INIT_HOST_TAG) ? "" : "readonly=on,", rkre_text_string(&escaped));
    add(words, "-device", "virtio-9p-device,fsdev=%s,mount_tag=%s,bus=virtio-mmio-bus.%zu", tag,
        tag, slot);
    words->failed |= escaped.failed;
    rkre_text_free(&escaped);
}

static void make_command(rkre_text *words, const int *fds, const rkre_vm_options *options,
                         const rkre_vm_shares *shares)
{
    rkre_text_printf(words, PROGRAM "%c-nodefaults%c-no-user-config%c-no-reboot%c", 0, 0, 0, 0);
    add(words, "-display", "none");
    add(words, "-machine", "virt,gic-version=2,memory-backend=memory");
    add(words, "-accel", "tcg");
    add(words, "-cpu", "cortex-a72");
    add(words, "-smp", "%u", options->cpus);
    /* Time counts instructions, so a busy host does not make a driver's timeouts expire. Each
     * takes a nanosecond, however slow the clock is. */
    if (options->cpus == 1)
        add(words, "-icount", "shift=%d", __builtin_ctz(options->slowness));
    add(words, "-m", "%uG", options->memory_gib);
    add(words, "-object",
        "memory-backend-file,id=memory,share=on,size=%uG,mem-path=/proc/self/fd/%d",
        options->memory_gib, fds[RKRE_QEMU_MEMORY]);
    add(words, "-kernel", "/proc/self/fd/%d", fds[RKRE_QEMU_KERNEL]);
    add(words, "-initrd", "/proc/self/fd/%d", fds[RKRE_QEMU_INITRD]);
    add(words, "-dtb", "/proc/self/fd/%d", fds[RKRE_QEMU_TREE]);
    add(words, "-append", COMMAND_LINE " %s", options->append ? options->append : "");
    for (int i = RKRE_QEMU_CONSOLE; i < RKRE_QEMU_FD_COUNT; i++)
        add(words, "-chardev", "socket,id=line%d,fd=%d", i, fds[i]);
    add(words, "-serial", "chardev:line%d", RKRE_QEMU_CONSOLE);
    add(words, "-mon", "line%d,mode=control", RKRE_QEMU_MONITOR);
    add(words, "-object", "qtest,id=test,chardev=line%d,log=none", RKRE_QEMU_TEST);
    add(words, "-device", "virtio-serial-device,max_ports=2,bus=virtio-mmio-bus.0");
    add(words, "-device", "virtserialport,nr=1,chardev=line%d", RKRE_QEMU_PORT);
    add_share(words, RKRE_INIT_HOST_TAG, "/", 1);
    for (size_t i = 0; i < shares->count; i++) {
        char tag[32];
        snprintf(tag, sizeof tag, "share%zu", i);
        add_share(words, tag, shares->paths[i], i + 2);
    }
}

static void become_qemu(const rkre_qemu *qemu, const char *path, char **argv, pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    setpgid(0, 0);
    for (size_t i = 0; i < RKRE_QEMU_FD_COUNT; i++)
        fcntl(qemu->theirs[i], F_SETFD, 0);
    dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), 0);
    dup2(qemu->theirs[RKRE_QEMU_ERRORS], 1);
    dup2(qemu->theirs[RKRE_QEMU_ERRORS], 2);
    if (getppid() == parent)
        execv(path, argv);
    _exit(127);
}

bool rkre_qemu_read_console(rkre_qemu *qemu)
{
    char bytes[4096];
    ssize_t count;
    while ((count = recv(qemu->fds[RKRE_QEMU_CONSOLE], bytes, sizeof bytes, MSG_DONTWAIT)) > 0)
        rkre_text_add(&qemu->console, bytes, (size_t)count);
    return count < 0 && errno == EAGAIN;
}

bool rkre_qemu_is_overdue(const rkre_qemu *qemu)
{
    return qemu->deadline_ns && rkre_now_ns() > qemu->deadline_ns;
}

/* QEMU answers nothing while it cannot write to the console, so that is read meanwhile. */
static bool await_answer(rkre_qemu *qemu, int fd)
{
    struct pollfd ready[] = {{fd, POLLIN, 0}, {qemu->fds[RKRE_QEMU_CONSOLE], POLLIN, 0}};
    while (!ready[0].revents && !rkre_qemu_is_overdue(qemu))
        if (poll(ready, RKRE_COUNT(ready), ANSWER_POLL_MS) > 0 && ready[1].revents &&
            !rkre_qemu_read_console(qemu))
            return false;
    return ready[0].revents;
}

/* Sends a line, and reads until one has come that holds `answer`. */
static void ask(rkre_qemu *qemu, rkre_qemu_fd which, const char *line, const char *answer)
{
    int fd = qemu->fds[which];
    char text[1024];
    size_t length = 0;
    if (send(fd, line, strlen(line), MSG_NOSIGNAL) < 0)
        return;
    for (ssize_t count; await_answer(qemu, fd) &&
                        (count = read(fd, text + length, sizeof text - 1 - length)) > 0;) {
        text[length += (size_t)count] = '\0';
        if (text[length - 1] == '\n' && (strstr(text, answer) || strstr(text, "\"error\"")))
            return;
        if (text[length - 1] == '\n' || length == sizeof text - 1)
            length = 0;
    }
}

static void command(rkre_qemu *qemu, const char *name)
{
    char line[64];
    snprintf(line, sizeof line, "{\"execute\":\"%s\"}\n", name);
    ask(qemu, RKRE_QEMU_MONITOR, line, "\"return\"");
}

int rkre_qemu_start(rkre_qemu *qemu, const rkre_vm_options *options, const rkre_vm_shares *shares,
                    rkre_error *err)
{
    char path[PATH_MAX], *argv[MAX_WORDS] = {0};
    if (!rkre_program_search(PROGRAM, path))
        return rkre_fail(err, "there is no " PROGRAM " here; install qemu-system-arm");
    rkre_text words = {0};
    make_command(&words, qemu->theirs, options, shares);
    for (size_t at = 0, count = 0; at < words.length; at += strlen(words.bytes + at) + 1)
        argv[count++] = words.bytes + at;
    pid_t self = getpid();
    errno = ENOMEM;
    if ((qemu->process = words.failed ? -1 : fork()) == 0)
        become_qemu(qemu, path, argv, self);
    rkre_text_free(&words);
    if (qemu->process < 0)
        return rkre_fail_errno(err, "cannot start " PROGRAM);
    for (size_t i = 0; i < RKRE_QEMU_FD_COUNT; i++) {
        close(qemu->theirs[i]);
        qemu->theirs[i] = -1;
    }
    if (options->timeout_s)
        qemu->deadline_ns = rkre_now_ns() + options->timeout_s * UINT64_C(1000000000);
    command(qemu, "qmp_capabilities");
    return 0;
}

void rkre_qemu_free(rkre_qemu *qemu)
{
    if (qemu->process > 0) {
        kill(qemu->process, SIGKILL);
        rkre_launch_wait(qemu->process);
    }
    rkre_text_free(&qemu->console);
    if (qemu->memory)
        munmap(qemu->memory, qemu->memory_size);
    for (size_t i = 0; i < RKRE_QEMU_FD_COUNT; i++) {
        if (qemu->fds[i] >= 0)
            close(qemu->fds[i]);
        if (qemu->theirs[i] >= 0)
            close(qemu->theirs[i]);
    }
}

void rkre_qemu_pause(rkre_qemu *qemu)
{
    command(qemu, "stop");
}

void rkre_qemu_resume(rkre_qemu *qemu)
{
    command(qemu, "cont");
}

void rkre_qemu_interrupt(rkre_qemu *qemu, uint32_t line)
{
    char text[64];
    snprintf(text, sizeof text, "writel 0x%x %u\n", DOORBELL, FIRST_SHARED_IRQ + line);
    ask(qemu, RKRE_QEMU_TEST, text, "\n");
}
