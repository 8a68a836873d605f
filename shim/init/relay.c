/* The program's streams and status, as frames on one serial port. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shim/init/init.h"

enum {
    PORT_TRIES = 2000,
    PORT_PAUSE_US = 2000,
};

typedef struct message {
    rkre_init_frame frame;
    char bytes[RKRE_FRAME_MAX_SIZE];
} message;

static int port = -1;

/* The port appears some time after its driver is loaded. */
void relay_connect(void)
{
    for (int i = 0; i < PORT_TRIES && port < 0; i++) {
        glob_t found = {0};
        if (glob("/dev/vport*p1", 0, NULL, &found) == 0)
            port = open(found.gl_pathv[0], O_RDWR | O_CLOEXEC);
        globfree(&found);
        usleep(PORT_PAUSE_US);
    }
    errno = 0;
    if (port < 0)
        init_fail("cannot reach rkre: the kernel needs VIRTIO_MMIO and VIRTIO_CONSOLE, built in or "
                  "in the folder of --modules");
}

static bool move_all(int fd, void *bytes, size_t size, bool out)
{
    for (size_t done = 0; done < size;) {
        char *at = (char *)bytes + done;
        ssize_t count = out ? write(fd, at, size - done) : read(fd, at, size - done);
        if (count <= 0)
            return false;
        done += (size_t)count;
    }
    return true;
}

void relay_send(uint32_t kind, const void *bytes, uint32_t size)
{
    message out = {.frame = {kind, size}};
    memcpy(out.bytes, bytes, size);
    if (!move_all(port, &out, sizeof out.frame + size, true))
        init_fail("cannot write to rkre");
}

/* In a process of its own, since the program may never read. */
static int start_input(void)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) != 0)
        init_fail("pipe");
    if (fork() == 0) {
        message in;
        close(ends[0]);
        while (move_all(port, &in.frame, sizeof in.frame, false) && in.frame.size &&
               move_all(port, in.bytes, in.frame.size, false) &&
               move_all(ends[1], in.bytes, in.frame.size, true))
            continue;
        _exit(0);
    }
    close(ends[1]);
    return ends[0];
}

static pid_t start_program(char **argv, const int streams[3])
{
    pid_t program = fork();
    if (program < 0)
        init_fail("fork");
    if (program)
        return program;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
    for (int fd = 0; fd < 3; fd++)
        dup2(streams[fd], fd);
    execvp(argv[0], argv);
    if (errno != ENOENT)
        init_fail("%s", argv[0]);
    errno = 0;
    init_fail("%s: the machine has no such program, or lacks its loader or interpreter; --sysroot "
              "adds files",
              argv[0]);
}

/* False when there was nothing to read. */
static bool carry(int fd, uint32_t kind)
{
    char bytes[RKRE_FRAME_MAX_SIZE];
    ssize_t count = read(fd, bytes, sizeof bytes);
    if (count > 0)
        relay_send(kind, bytes, (uint32_t)count);
    return count > 0;
}

int relay_run(char **argv)
{
    sigset_t children;
    sigemptyset(&children);
    sigaddset(&children, SIGCHLD);
    sigprocmask(SIG_BLOCK, &children, NULL);
    int input = start_input(), out[2], errors[2];
    int ended = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
    if (ended < 0 || pipe2(out, O_CLOEXEC) != 0 || pipe2(errors, O_CLOEXEC) != 0)
        init_fail("pipe");
    fcntl(out[0], F_SETFL, O_NONBLOCK);
    fcntl(errors[0], F_SETFL, O_NONBLOCK);
    pid_t program = start_program(argv, (int[]){input, out[1], errors[1]}), child = 0;
    int status = 0;
    while (child != program) {
        struct pollfd ready[] = {{out[0], POLLIN, 0}, {errors[0], POLLIN, 0}, {ended, POLLIN, 0}};
        struct signalfd_siginfo signal;
        poll(ready, 3, -1);
        carry(out[0], RKRE_FRAME_OUTPUT);
        carry(errors[0], RKRE_FRAME_ERRORS);
        if (read(ended, &signal, sizeof signal) > 0)
            while ((child = waitpid(-1, &status, WNOHANG)) > 0 && child != program)
                continue;
    }
    kill(-1, SIGKILL);
    while (carry(out[0], RKRE_FRAME_OUTPUT) || carry(errors[0], RKRE_FRAME_ERRORS))
        continue;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
