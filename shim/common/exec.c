/* Keeps the programs that a program starts on the virtual NPU: each gets the preloads of its own
 * architecture, and the emulator if it needs one, even from a cleared environment.
 *
 * This can run after vfork, so it builds everything on the stack. */
#include "shim/common/exec.h"

#include <alloca.h>
#include <elf.h>
#include <errno.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/wire.h"
#include "shim/common/next.h"

#define PRELOAD "LD_PRELOAD="
#if defined(__aarch64__)
#define OWN_ARCH "aarch64"
#elif defined(__arm__)
#define OWN_ARCH "armhf"
#else
#define OWN_ARCH "x86_64"
#endif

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
} request;

/* The entries of our first environment that start with RKRE_. */
static char **own_variables;

static size_t count(char *const *list)
{
    size_t length = 0;
    while (list && list[length])
        length++;
    return length;
}

static bool starts_with(const char *text, const char *start)
{
    return strncmp(text, start, strlen(start)) == 0;
}

static const char *value_in(char *const *envp, const char *name_and_equals)
{
    for (; envp && *envp; envp++)
        if (starts_with(*envp, name_and_equals))
            return *envp + strlen(name_and_equals);
    return NULL;
}

/* system() and popen() pass no hook, and start the host's shell. So the environment holds the
 * host's preloads, whatever we are. */
static void restore_host_preloads(void)
{
    const char *recipe = value_in(environ, RKRE_WIRE_START_VARIABLE OWN_ARCH "=");
    const char *host = value_in(environ, RKRE_WIRE_START_VARIABLE "host=");
    if (recipe && host)
        setenv("LD_PRELOAD", strndupa(host, strcspn(host, "\n")), 1);
}

__attribute__((constructor)) static void remember_environment(void)
{
    restore_host_preloads();
    /* A copy, as a program that sets its title writes over the original. */
    size_t size = (count(environ) + 1) * sizeof *own_variables;
    for (char **entry = environ; entry && *entry; entry++)
        size += starts_with(*entry, "RKRE_") ? strlen(*entry) + 1 : 0;
    char **kept =
        RKRE_NEXT(mmap64)(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (kept == MAP_FAILED)
        return;
    own_variables = kept;
    char *text = (char *)(kept + count(environ) + 1);
    for (char **entry = environ; entry && *entry; entry++)
        if (starts_with(*entry, "RKRE_"))
            text = stpcpy(*kept++ = text, *entry) + 1;
}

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
    if (strcmp(call->path, "/proc/self/exe") == 0) {
        ssize_t length = RKRE_NEXT(readlink)(call->path, path, PATH_MAX - 1);
        path[length < 0 ? 0 : length] = '\0';
        return path;
    }
    return call->searches && !strchr(call->path, '/') ? search(call->path, path) : call->path;
}

/* The variable that says how to start the program, unless it is the host's. */
static const char *recipe_name(const char *path)
{
    Elf32_Ehdr header = {0};
    int fd = RKRE_NEXT(access)(path, X_OK) == 0
                 ? RKRE_NEXT(open64)(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)
                 : -1;
    bool is_elf = fd >= 0 && read(fd, &header, sizeof header) == sizeof header &&
                  memcmp(header.e_ident, ELFMAG, SELFMAG) == 0;
    if (fd >= 0)
        RKRE_NEXT(close)(fd);
    switch (is_elf ? header.e_machine : EM_NONE) {
    case EM_X86_64:
        return RKRE_WIRE_START_VARIABLE "x86_64=";
    case EM_AARCH64:
        return RKRE_WIRE_START_VARIABLE "aarch64=";
    case EM_ARM:
        return RKRE_WIRE_START_VARIABLE "armhf=";
    default:
        return RKRE_WIRE_START_VARIABLE "host=";
    }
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
    (call->searches ? RKRE_NEXT(execvpe) : RKRE_NEXT(execve))(call->path, call->argv, call->envp);
    rkre_exec_failed();
    return -1;
}

/* Fills `envp` from `call`, with `preload` as its LD_PRELOAD entry. */
static void set_environment(request *call, char **envp, char *preload)
{
    size_t length = 0;
    if (!value_in(call->envp, RKRE_WIRE_ROOT_VARIABLE "="))
        for (char **entry = own_variables; entry && *entry; entry++)
            envp[length++] = *entry;
    for (char *const *entry = call->envp; entry && *entry; entry++)
        if (!starts_with(*entry, PRELOAD))
            envp[length++] = *entry;
    envp[length++] = preload;
    envp[length] = NULL;
    call->envp = envp;
}

/* `recipe` is a copy, and `own` what the program wants preloaded besides. */
static int start_by_recipe(request call, const char *path, char *recipe, const char *own)
{
    const char *ours = strsep(&recipe, "\n");
    const char *emulator = strsep(&recipe, "\n");
    char *preload = alloca(sizeof PRELOAD + strlen(own) + 1 + strlen(ours));
    char *end = stpcpy(stpcpy(preload, PRELOAD), own);
    if (!strstr(own, RKRE_WIRE_PRELOAD))
        stpcpy(stpcpy(end, *own ? ":" : ""), ours);
    char **envp = alloca((count(own_variables) + count(call.envp) + 2) * sizeof *envp);
    bool emulated = recipe && *emulator && count(call.argv);
    set_environment(&call, envp, emulated ? NULL : preload);
    if (!emulated)
        return pass_on(&call);

    const char *words[EMULATOR_WORDS] = {emulator, "-L",    recipe, "-0", call.argv[0],
                                         "-E",     preload, "--",   path};
    char **argv = alloca(sizeof words + count(call.argv) * sizeof *argv);
    memcpy(mempcpy(argv, words, sizeof words), call.argv + 1, count(call.argv) * sizeof *argv);
    call.path = emulator;
    call.argv = argv;
    return pass_on(&call);
}

static int start(request call)
{
    char buffer[PATH_MAX];
    int saved = errno;
    const char *path = locate(&call, buffer);
    const char *slash = strrchr(path, '/');
    char *const *variables =
        value_in(call.envp, RKRE_WIRE_ROOT_VARIABLE "=") ? call.envp : own_variables;
    const char *recipe = value_in(variables, recipe_name(path));
    const char *host = value_in(variables, RKRE_WIRE_START_VARIABLE "host=");
    const char *own = recipe && recipe != host ? NULL : value_in(call.envp, PRELOAD);
    errno = saved;
    /* Whoever starts an emulator has set its guest up already. */
    if (!host || starts_with(slash ? slash + 1 : path, "qemu-"))
        return pass_on(&call);
    return start_by_recipe(call, path, strdupa(recipe ? recipe : host), own ? own : "");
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
        return start((request){path, argv, envp, searching, true, process, actions, attributes});  \
    }

SPAWN_HOOK(posix_spawn, false)
SPAWN_HOOK(posix_spawnp, true)
