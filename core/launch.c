#include "core/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/text.h"
#include "core/util.h"
#include "core/wire.h"

typedef struct architecture {
    const char *emulator, *sysroot, *loader, *package;
} architecture;

static const architecture architectures[RKRE_ARCH_COUNT] = {
    {"qemu-x86_64", "/usr/x86_64-linux-gnu", "/lib64/ld-linux-x86-64.so.2", "g++-x86-64-linux-gnu"},
    {"qemu-aarch64", "/usr/aarch64-linux-gnu", "/lib/ld-linux-aarch64.so.1",
     "g++-aarch64-linux-gnu"},
    {"qemu-arm", "/usr/arm-linux-gnueabihf", "/lib/ld-linux-armhf.so.3", "g++-arm-linux-gnueabihf"},
};

/* How programs of one architecture are started. */
typedef struct recipe {
    rkre_text preloads;
    char emulator[PATH_MAX]; /* "" for none */
    const char *sysroot;     /* "" for none */
} recipe;

/* A NULL-terminated list that owns its strings. A caller checks `failed` once, at the end. */
typedef struct strings {
    char **items;
    size_t count, capacity;
    bool failed;
} strings;

RKRE_PRINTF(2, 3) static void add(strings *list, const char *format, ...)
{
    char *item;
    va_list arguments;
    va_start(arguments, format);
    if (!RKRE_RESERVE(list->items, list->capacity, list->count + 2) ||
        vasprintf(&item, format, arguments) < 0) {
        list->failed = true;
    } else {
        list->items[list->count++] = item;
        list->items[list->count] = NULL;
    }
    va_end(arguments);
}

static void release(strings *list)
{
    for (size_t i = 0; i < list->count; i++)
        free(list->items[i]);
    free(list->items);
}

static bool sets(const strings *environment, const char *assignment)
{
    size_t length = strcspn(assignment, "=") + 1;
    for (size_t i = 0; i < environment->count; i++)
        if (strncmp(environment->items[i], assignment, length) == 0)
            return true;
    return false;
}

int rkre_launch_guest_file(rkre_arch arch, const char *name, char path[PATH_MAX], rkre_error *err)
{
    char self[PATH_MAX] = "", tried[2 * PATH_MAX];
    if (readlink("/proc/self/exe", self, sizeof self - 1) > 0 && strrchr(self, '/'))
        *strrchr(self, '/') = '\0';
    const char *given = getenv("RKRE_LIBDIR");
    const char *places[][2] = {{given, ""}, {self, "/lib/rkre"}, {self, "/../lib/rkre"}};
    for (size_t i = given ? 0 : 1; i < RKRE_COUNT(places); i++) {
        snprintf(tried, sizeof tried, "%s%s/%s/%s", places[i][0], places[i][1],
                 rkre_arch_name(arch), name);
        if (realpath(tried, path))
            return 0;
    }
    return rkre_fail(err, "this rkre has no lib/rkre/%s/%s; install %s and build it again",
                     rkre_arch_name(arch), name, architectures[arch].package);
}

/* Under `rkre run`, a program that is started with no device of its own shares that one. */
static const char *virtual_root(const rkre_launch *launch)
{
    return launch->virtual_root ? launch->virtual_root : getenv(RKRE_WIRE_ROOT_VARIABLE);
}

/* LD_PRELOAD cannot quote a space or a colon, nor qemu's -E a comma. Such a folder goes by a
 * descriptor of ours, which stays open. */
static int reach_by_descriptor(char path[PATH_MAX], rkre_arch arch, const char *name,
                               rkre_error *err)
{
    static _Atomic int folders[RKRE_ARCH_COUNT];
    *strrchr(path, '/') = '\0';
    int folder = folders[arch];
    if (folder <= 0 && (folder = open(path, O_PATH | O_CLOEXEC)) < 0)
        return rkre_fail_errno(err, "%s", path);
    folders[arch] = folder;
    snprintf(path, PATH_MAX, "/proc/%d/fd/%d/%s", getpid(), folder, name);
    return 0;
}

static int add_preload(recipe *start, rkre_arch arch, const char *name, rkre_error *err)
{
    char path[PATH_MAX];
    if (rkre_launch_guest_file(arch, name, path, err) < 0)
        return -1;
    if (strpbrk(path, " :,\n$") && reach_by_descriptor(path, arch, name, err) < 0)
        return -1;
    rkre_text_printf(&start->preloads, "%s%s", start->preloads.length ? ":" : "", path);
    return 0;
}

/* The user's own come after the recorder, as one may stand in for the driver, and before the
 * virtual device. Ours from an outer rkre are left out. */
static void keep_preloads(recipe *start)
{
    for (const char *rest = getenv("LD_PRELOAD"); rest && *rest;) {
        size_t length = strcspn(rest, " :");
        if (length && !memmem(rest, length, "/librkre-", strlen("/librkre-")))
            rkre_text_printf(&start->preloads, "%s%.*s", start->preloads.length ? ":" : "",
                             (int)length, rest);
        rest += length + (rest[length] != '\0');
    }
}

static bool has_loader(const char *sysroot, rkre_arch arch)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s%s", sysroot, architectures[arch].loader);
    return access(path, R_OK) == 0;
}

static int find_emulator(recipe *start, rkre_arch arch, rkre_error *err)
{
    const architecture *about = &architectures[arch];
    const char *given = getenv("QEMU_LD_PREFIX");
    char fallback[64];
    start->sysroot = "";
    if (arch == rkre_arch_native() ||
        (arch == RKRE_ARCH_ARMHF && rkre_arch_native() == RKRE_ARCH_AARCH64 &&
         has_loader("", arch)))
        return 0;
    snprintf(fallback, sizeof fallback, "%s-static", about->emulator);
    if (!rkre_program_search(about->emulator, start->emulator) &&
        !rkre_program_search(fallback, start->emulator))
        return rkre_fail(err, "an %s program needs %s here; install qemu-user",
                         rkre_arch_name(arch), about->emulator);
    if (given && has_loader(given, arch))
        start->sysroot = given;
    else if (has_loader(about->sysroot, arch))
        start->sysroot = about->sysroot;
    else if (!has_loader("", arch))
        return rkre_fail(err, "no %s C library here; install %s, or set QEMU_LD_PREFIX",
                         rkre_arch_name(arch), about->package);
    return 0;
}

static int make_recipe(const rkre_launch *launch, rkre_arch arch, recipe *start, rkre_error *err)
{
    if (find_emulator(start, arch, err) < 0)
        return -1;
    for (const char *const *name = launch->preloads; name && *name; name++)
        if (add_preload(start, arch, *name, err) < 0)
            return -1;
    if (arch == rkre_arch_native())
        keep_preloads(start);
    if (virtual_root(launch) && add_preload(start, arch, RKRE_WIRE_PRELOAD, err) < 0)
        return -1;
    return start->preloads.failed ? rkre_fail_memory(err) : 0;
}

/* Lets the preload start what the program starts, whatever its architecture. */
static void add_recipes(const rkre_launch *launch, strings *environment)
{
    for (rkre_arch arch = 0; arch < RKRE_ARCH_COUNT; arch++) {
        recipe start = {0};
        if (make_recipe(launch, arch, &start, NULL) == 0)
            add(environment, RKRE_WIRE_START_VARIABLE "%s=%s\n%s\n%s",
                arch == rkre_arch_native() ? "host" : rkre_arch_name(arch),
                rkre_text_string(&start.preloads), start.emulator, start.sysroot);
        rkre_text_free(&start.preloads);
    }
}

static void make_environment(const rkre_launch *launch, const recipe *start, strings *environment)
{
    for (const char *const *entry = launch->environment; entry && *entry; entry++)
        add(environment, "%s", *entry);
    if (virtual_root(launch)) {
        add(environment, "RKRE_VIRTUAL=1");
        add(environment, RKRE_WIRE_ROOT_VARIABLE "=%s", virtual_root(launch));
    }
    add_recipes(launch, environment);
    /* The emulator gets none, and passes the guest's on with -E. */
    add(environment, "LD_PRELOAD=%s", *start->emulator ? "" : rkre_text_string(&start->preloads));
    /* Otherwise a program built with AddressSanitizer refuses to follow any preload. */
    const char *sanitizer = getenv("ASAN_OPTIONS");
    if (!sets(environment, "ASAN_OPTIONS="))
        add(environment, "ASAN_OPTIONS=verify_asan_link_order=0:%s", sanitizer ? sanitizer : "");
    for (char **entry = environ; *entry; entry++)
        if (!sets(environment, *entry))
            add(environment, "%s", *entry);
}

static void make_command(const rkre_launch *launch, const rkre_program *program,
                         const recipe *start, strings *command)
{
    if (*start->emulator) {
        const char *words[] = {start->emulator, "-L", start->sysroot, "-0", launch->argv[0], "-E"};
        for (size_t i = 0; i < RKRE_COUNT(words); i++)
            add(command, "%s", words[i]);
        add(command, "LD_PRELOAD=%s", rkre_text_string(&start->preloads));
        add(command, "--");
    }
    add(command, "%s", *start->emulator ? program->path : launch->argv[0]);
    for (const char *const *word = launch->argv + 1; *word; word++)
        add(command, "%s", *word);
}

/* Returns 0 or an errno value. */
static int spawn(const rkre_launch *launch, const char *path, const strings *command,
                 const strings *environment, pid_t *process)
{
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, broken_pipe;
    sigemptyset(&none);
    sigemptyset(&broken_pipe);
    sigaddset(&broken_pipe, SIGPIPE);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &broken_pipe);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              (launch->own_group ? POSIX_SPAWN_SETPGROUP : 0));
    int result = posix_spawn_file_actions_init(&actions);
    for (int fd = 0; result == 0 && fd < (int)RKRE_COUNT(launch->fds); fd++)
        if (launch->fds[fd])
            result = posix_spawn_file_actions_adddup2(&actions, launch->fds[fd], fd);
    if (result == 0)
        result =
            posix_spawn(process, path, &actions, &attributes, command->items, environment->items);
    posix_spawn_file_actions_destroy(&actions);
    posix_spawnattr_destroy(&attributes);
    return result;
}

static pid_t start_program(const rkre_launch *launch, const rkre_program *program,
                           const recipe *start, rkre_error *err)
{
    strings command = {0}, environment = {0};
    pid_t process = -1;
    make_command(launch, program, start, &command);
    make_environment(launch, start, &environment);
    const char *path = *start->emulator ? start->emulator : program->path;
    int result = command.failed || environment.failed
                     ? ENOMEM
                     : spawn(launch, path, &command, &environment, &process);
    release(&command);
    release(&environment);
    if (result == ENOENT)
        return rkre_fail(err, "its interpreter or loader is missing");
    return result == 0 ? process : rkre_fail(err, "%s", strerror(result));
}

pid_t rkre_launch_start(const rkre_launch *launch, rkre_error *err)
{
    rkre_program program;
    if (rkre_program_find(launch->argv[0], &program, err) < 0)
        return -1;
    recipe start = {0};
    pid_t process = make_recipe(launch, program.arch, &start, err) < 0
                        ? -1
                        : start_program(launch, &program, &start, err);
    rkre_text_free(&start.preloads);
    return process < 0 ? rkre_fail_in(err, "%s", launch->argv[0]) : process;
}

int rkre_launch_wait(pid_t process)
{
    int status = 0;
    while (waitpid(process, &status, 0) < 0 && errno == EINTR)
        continue;
    return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}
