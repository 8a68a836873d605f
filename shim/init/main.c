#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/reboot.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

#include "shim/init/init.h"

enum {
    MAX_DESCRIPTORS = 1 << 16 /* the vendor's runtime holds one for each buffer */
};

void init_fail(const char *format, ...)
{
    int error = errno;
    char text[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    int console = open("/dev/console", O_WRONLY | O_NOCTTY);
    dprintf(console, "\n" RKRE_INIT_FAILED "%s%s%s\n", text, error ? ": " : "",
            error ? strerror(error) : "");
    tcdrain(console);
    reboot(RB_POWER_OFF);
    _exit(1);
}

static void mount_kernel_files(void)
{
    static const char *const mounts[][2] = {
        {"devtmpfs", "/dev"},  {"proc", "/proc"},      {"sysfs", "/sys"},
        {"tmpfs", "/dev/shm"}, {"devpts", "/dev/pts"}, {"debugfs", "/sys/kernel/debug"},
    };
    for (size_t i = 0; i < sizeof mounts / sizeof *mounts; i++) {
        mkdir(mounts[i][1], 0755);
        if (mount(mounts[i][0], mounts[i][1], mounts[i][0], 0, NULL) != 0 && i < 3)
            init_fail("cannot mount %s", mounts[i][0]);
    }
    static const char *const links[][2] = {
        {"/proc/self/fd", "/dev/fd"},
        {"/proc/self/fd/0", "/dev/stdin"},
        {"/proc/self/fd/1", "/dev/stdout"},
        {"/proc/self/fd/2", "/dev/stderr"},
    };
    for (size_t i = 0; i < sizeof links / sizeof *links; i++)
        if (symlink(links[i][0], links[i][1]) != 0)
            init_fail("%s", links[i][1]);
}

static void load_module(const char *path, const char *parameters)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || (syscall(SYS_finit_module, fd, parameters, 0) != 0 && errno != EEXIST))
        init_fail("the kernel refused the module %s", strrchr(path, '/') + 1);
    close(fd);
}

static void run(const char *folder, char **argv)
{
    glob_t found;
    bool bound = glob("/sys/bus/platform/devices/*.npu/driver", 0, NULL, &found) == 0;
    relay_send(RKRE_FRAME_STARTED, &bound, 1);
    if (chdir(folder) != 0)
        init_fail("%s", folder);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){MAX_DESCRIPTORS, MAX_DESCRIPTORS});
    unsigned char status = (unsigned char)relay_run(argv);
    sync();
    relay_send(RKRE_FRAME_STATUS, &status, 1);
}

static void take_step(char step, char *first, const char *second, char **argv)
{
    static size_t argc;
    if (step == RKRE_STEP_MODULE) {
        load_module(first, second);
    } else if (step == RKRE_STEP_CONNECT) {
        relay_connect();
        root_show_host();
    } else if (step == RKRE_STEP_EMPTY) {
        root_empty(first);
    } else if (step == RKRE_STEP_LAYER) {
        root_lay_over(first, second);
    } else if (step == RKRE_STEP_SHARE) {
        root_share(first, second);
    } else if (step == RKRE_STEP_VARIABLE) {
        setenv(first, second, 1);
    } else if (step == RKRE_STEP_ARGUMENT) {
        argv[argc++] = first;
    } else if (step == RKRE_STEP_RUN && argc) {
        run(first, argv);
    }
}

int main(void)
{
    if (getpid() != 1) {
        fputs("rkre-init runs only inside `rkre vm`\n", stderr);
        return 2;
    }
    mount_kernel_files();
    struct stat about;
    int fd = open(RKRE_INIT_PLAN, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &about) != 0)
        init_fail(RKRE_INIT_PLAN);
    size_t size = (size_t)about.st_size;
    char *plan = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    char **argv = calloc(size, sizeof *argv);
    if (plan == MAP_FAILED || !argv)
        init_fail(RKRE_INIT_PLAN);
    clearenv();
    for (char *at = plan, *second; at < plan + size; at = second + strlen(second) + 1) {
        second = at + strlen(at) + 1;
        take_step(*at, at + 1, second, argv);
    }
    /* The host ends the machine, once it has read all that was sent. */
    for (;;)
        pause();
}
