/* Keeps the programs that a program starts under the preloads: each gets those of its own
 * architecture, and the emulator if it needs one, even from a cleared environment.
 *
 * This can run after vfork, so it builds everything on the stack. */
#include "shim/common/exec.h"

#include <alloca.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shim/common/environment.h"
#include "shim/common/next.h"

#define PRELOAD "LD_PRELOAD="

enum {
    EMULATOR_WORDS = 9
};

/* One call of the exec or posix_spawn family. */
typedef struct request {
    const char *path;
    char *const *argv, *const *envp;
    bool searches, spawns;
    pid_t *process;
    const posix_spawn_file_actions_t *actions;
    const posix_spawnattr_t *attributes;
    const int *fd; /* fexecve's, which `path` names through /proc */
} request;

/* What decides how a program is started. */
typedef struct image {
    const char *recipe_name;
    const char *obstacle; /* why no preload can enter it, or NULL */
    bool chokes;          /* its loader would stop at our preloads */
} image;

static const char *search(const char *name, char path[PATH_MAX])
{
    const char *rest = getenv("PATH");
    for (rest = rest ? rest : "/bin:/usr/bin"; *rest; rest += *rest == ':') {
        size_t length = strcspn(rest, ":");
        if (length + strlen(name) + 3 <= PATH_MAX) {
            stpcpy(stpcpy(mempcpy(path, rest, length), length ? "/" : "./"), name);
            if (RKRE_NEXT(access)(path, X_OK) == 0)
                return path;
        }
        rest += length;
    }
    return name;
}

/* A path to the program that also holds in the next process. */
static const char *locate(const request *call, char path[PATH_MAX])
{
    if (call->fd || strcmp(call->path, "/proc/self/exe") == 0) {
        ssize_t length = RKRE_NEXT(readlink)(call->path, path, PATH_MAX - 1);
        path[length < 0 ? 0 : length] = '\0';
        return path;
    }
    return call->searches && !strchr(call->path, '/') ? search(call->path, path) : call->path;
}

/* Reads the path of the dynamic loader, or leaves it empty. */
static void read_loader(int fd, const Elf64_Ehdr *header, char *loader, size_t size)
{
    Elf32_Ehdr narrow;
    memcpy(&narrow, header, sizeof narrow);
    bool wide = header->e_ident[EI_CLASS] == ELFCLASS64;
    uint64_t at = wide ? header->e_phoff : narrow.e_phoff;
    union {
        Elf32_Phdr narrow;
        Elf64_Phdr wide;
    } segment;
    for (unsigned left = wide ? header->e_phnum : narrow.e_phnum;
         left-- && pread64(fd, &segment, sizeof segment, (off64_t)at) > 0;
         at += wide ? sizeof segment.wide : sizeof segment.narrow)
        if (segment.wide.p_type == PT_INTERP &&
            pread64(fd, loader, size - 1, wide ? segment.wide.p_offset : segment.narrow.p_offset) >
                0)
            return;
}

static const char *recipe_of(unsigned machine)
{
    return machine == EM_X86_64    ? RKRE_WIRE_START_VARIABLE "x86_64="
           : machine == EM_AARCH64 ? RKRE_WIRE_START_VARIABLE "aarch64="
           : machine == EM_ARM     ? RKRE_WIRE_START_VARIABLE "armhf="
                                   : RKRE_HOST_RECIPE;
}

// NOLINTNEXTLINE(misc-no-recursion): once, for a script's interpreter
static image inspect(const char *path, bool is_interpreter)
{
    image found = {.recipe_name = RKRE_HOST_RECIPE};
    union {
        Elf64_Ehdr elf;
        char text[256];
    } start = {.text = ""};
    int fd = RKRE_NEXT(access)(path, X_OK) == 0
                 ? RKRE_NEXT(open64)(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                 : -1;
    if (fd < 0)
        return found;
    if (read(fd, &start, sizeof start - 1) > 0 && memcmp(start.text, ELFMAG, SELFMAG) == 0) {
        char loader[256] = "";
        read_loader(fd, &start.elf, loader, sizeof loader);
        found.recipe_name = is_interpreter ? RKRE_HOST_RECIPE : recipe_of(start.elf.e_machine);
        found.chokes = *loader && !strstr(loader, "/ld-linux");
        if (found.chokes)
            found.obstacle = "is not built for glibc";
        /* A dynamic loader and Valgrind's tools load the preloads into what they run. */
        else if (!*loader && !strstr(path, "/ld-") && !strstr(path, "/valgrind/"))
            found.obstacle = "is linked statically";
    } else if (rkre_starts_with(start.text, "#!") && !is_interpreter) {
        char *interpreter = start.text + 2 + strspn(start.text + 2, " \t");
        interpreter[strcspn(interpreter, " \t\n")] = '\0';
        found = inspect(interpreter, true);
    }
    RKRE_NEXT(close)(fd);
    return found;
}

static void warn(const char *path, const char *obstacle)
{
    char line[PATH_MAX + 128];
    char *end = stpcpy(mempcpy(stpcpy(line, "rkre: "), path, strnlen(path, PATH_MAX)), " ");
    end = stpcpy(stpcpy(end, obstacle), ", so rkre does not see its calls to the NPU\n");
    RKRE_NEXT(syscall)(SYS_write, STDERR_FILENO, line, end - line);
}

__attribute__((weak)) bool rkre_exec_records(void)
{
    return false;
}

__attribute__((weak)) void rkre_exec_begins(void)
{
}
__attribute__((weak)) void rkre_exec_failed(void)
{
}

static int pass_on(const request *call)
{
    if (call->spawns)
        return (call->searches ? RKRE_NEXT(posix_spawnp) : RKRE_NEXT(posix_spawn))(
            call->process, call->path, call->actions, call->attributes, call->argv, call->envp);
    rkre_exec_begins();
    if (call->fd)
        RKRE_NEXT(fexecve)(*call->fd, call->argv, call->envp);
    else
        (call->searches ? RKRE_NEXT(execvpe) : RKRE_NEXT(execve))(call->path, call->argv,
                                                                  call->envp);
    rkre_exec_failed();
    return -1;
}

/* Fills `envp` from `call`, with these two entries in place of its own. `preload` may be NULL. */
static void set_environment(request *call, char **envp, char *sanitizer, char *preload)
{
    size_t length = 0;
    for (char *const *entry = call->envp; entry && *entry; entry++)
        if (!rkre_starts_with(*entry, PRELOAD) && !rkre_starts_with(*entry, "ASAN_OPTIONS="))
            envp[length++] = *entry;
    for (char *const *entry = rkre_environment_lost(call->envp); entry && *entry; entry++)
        if (!rkre_value_in(call->envp, strndupa(*entry, strcspn(*entry, "=") + 1)))
            envp[length++] = *entry;
    envp[length++] = sanitizer;
    envp[length++] = preload;
    envp[length] = NULL;
    call->envp = envp;
}

/* `recipe` is a copy, and `own` what the program wants preloaded besides. */
static int start_by_recipe(request call, const char *path, bool chokes, char *recipe,
                           const char *own)
{
    size_t room = rkre_entry_room(call.envp, recipe);
    const char *ours = strsep(&recipe, "\n");
    const char *emulator = strsep(&recipe, "\n");
    char *preload = rkre_preload_entry(alloca(room), chokes ? NULL : ours, own);
    size_t entries =
        rkre_list_length(rkre_environment_lost(call.envp)) + rkre_list_length(call.envp) + 3;
    bool emulated = recipe && *emulator && rkre_list_length(call.argv);
    set_environment(&call, alloca(entries * sizeof(char *)),
                    rkre_sanitizer_entry(alloca(room), call.envp), emulated ? NULL : preload);
    if (!emulated)
        return pass_on(&call);

    const char *words[EMULATOR_WORDS] = {emulator, "-L",    recipe, "-0", call.argv[0],
                                         "-E",     preload, "--",   path};
    char **argv = alloca(sizeof words + rkre_list_length(call.argv) * sizeof *argv);
    memcpy(mempcpy(argv, words, sizeof words), call.argv + 1,
           rkre_list_length(call.argv) * sizeof *argv);
    call.path = emulator;
    call.fd = NULL;
    call.argv = argv;
    return pass_on(&call);
}

static int start(request call)
{
    char buffer[PATH_MAX];
    int saved = errno;
    const char *path = locate(&call, buffer);
    const char *slash = strrchr(path, '/');
    char *const *lost = rkre_environment_lost(call.envp), *const *variables =
                                                              lost ? lost : call.envp;
    const char *host = rkre_value_in(variables, RKRE_HOST_RECIPE);
    image program = inspect(path, false);
    errno = saved;
    /* Whoever starts an emulator has set its guest up already. */
    if (!host || rkre_starts_with(slash ? slash + 1 : path, "qemu-"))
        return pass_on(&call);
    const char *recipe = rkre_value_in(variables, program.recipe_name);
    const char *own = recipe && recipe != host ? NULL : rkre_value_in(call.envp, PRELOAD);
    /* With both preloads, the call passes through the recorder first. */
    if (program.obstacle && (rkre_exec_records() || !strstr(host, RKRE_RECORDER)))
        warn(path, program.obstacle);
    return start_by_recipe(call, path, program.chokes, strdupa(recipe ? recipe : host),
                           own ? own : "");
}

RKRE_EXPORT int fexecve(int fd, char *const argv[], char *const envp[])
{
    char path[32] = "/proc/self/fd/", *digit = path + strlen(path);
    for (unsigned rest = (unsigned)fd / 10; rest; rest /= 10)
        digit++;
    for (unsigned rest = (unsigned)fd; *digit != '/'; rest /= 10)
        *digit-- = (char)('0' + rest % 10);
    return start((request){.path = path, .argv = argv, .envp = envp, .fd = &fd});
}

RKRE_EXPORT int execve(const char *path, char *const argv[], char *const envp[])
{
    return start((request){.path = path, .argv = argv, .envp = envp});
}

RKRE_EXPORT int execv(const char *path, char *const argv[])
{
    return start((request){.path = path, .argv = argv, .envp = environ});
}

RKRE_EXPORT int execvpe(const char *path, char *const argv[], char *const envp[])
{
    return start((request){.path = path, .argv = argv, .envp = envp, .searches = true});
}

RKRE_EXPORT int execvp(const char *path, char *const argv[])
{
    return start((request){.path = path, .argv = argv, .envp = environ, .searches = true});
}

static int start_with_list(request call, const char *first, va_list rest, bool has_envp)
{
    size_t length = 1;
    va_list counted;
    va_copy(counted, rest);
    for (const char *word = first; word; word = va_arg(counted, char *))
        length++;
    call.envp = has_envp ? va_arg(counted, char **) : environ;
    va_end(counted);
    char **argv = alloca(length * sizeof *argv);
    argv[0] = (char *)first;
    for (size_t i = 1; i < length; i++)
        argv[i] = va_arg(rest, char *);
    call.argv = argv;
    return start(call);
}

#define LIST_HOOK(function, searching, has_envp)                                                   \
    RKRE_EXPORT int function(const char *path, const char *first, ...)                             \
    {                                                                                              \
        va_list rest;                                                                              \
        va_start(rest, first);                                                                     \
        request call = {.path = path, .searches = (searching)};                                    \
        int result = start_with_list(call, first, rest, has_envp);                                 \
        va_end(rest);                                                                              \
        return result;                                                                             \
    }

LIST_HOOK(execl, false, false)
LIST_HOOK(execlp, true, false)
LIST_HOOK(execle, false, true)

#define SPAWN_HOOK(function, searching)                                                            \
    RKRE_EXPORT int function(                                                                      \
        pid_t *process, const char *path, const posix_spawn_file_actions_t *actions,               \
        const posix_spawnattr_t *attributes, char *const argv[], char *const envp[])               \
    {                                                                                              \
        return start(                                                                              \
            (request){path, argv, envp, searching, true, process, actions, attributes, NULL});     \
    }

SPAWN_HOOK(posix_spawn, false)
SPAWN_HOOK(posix_spawnp, true)
