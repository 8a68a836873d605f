#include "shim/common/environment.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "shim/common/next.h"

#define ANY_ORDER "verify_asan_link_order=0"

#if defined(__aarch64__)
#define OWN_ARCH "aarch64"
#elif defined(__arm__)
#define OWN_ARCH "armhf"
#else
#define OWN_ARCH "x86_64"
#endif

static char **remembered;

size_t rkre_list_length(char *const *list)
{
    size_t length = 0;
    while (list && list[length])
        length++;
    return length;
}

const char *rkre_value_in(char *const *envp, const char *name_and_equals)
{
    for (; envp && *envp; envp++)
        if (rkre_starts_with(*envp, name_and_equals))
            return *envp + strlen(name_and_equals);
    return NULL;
}

/* A copy, as a program that sets its title writes over the original. */
void rkre_environment_remember(void)
{
    size_t slots = rkre_list_length(environ) + 1, size = slots * sizeof *remembered;
    for (char **entry = environ; entry && *entry; entry++)
        size += rkre_starts_with(*entry, "RKRE_") ? strlen(*entry) + 1 : 0;
    char **kept =
        RKRE_NEXT(mmap64)(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (kept == MAP_FAILED)
        return;
    remembered = kept;
    char *text = (char *)(kept + slots);
    for (char **entry = environ; entry && *entry; entry++)
        if (rkre_starts_with(*entry, "RKRE_"))
            text = stpcpy(*kept++ = text, *entry) + 1;
}

/* Not our setenv but libc's: a shell has its own, which works only once its main has started. */
__attribute__((constructor)) static void on_load(void)
{
    const char *host = rkre_value_in(environ, RKRE_HOST_RECIPE);
    const char *preloads = rkre_value_in(environ, "LD_PRELOAD=");
    /* What starts a shell without passing a hook starts the host's. */
    if (host && rkre_value_in(environ, RKRE_WIRE_START_VARIABLE OWN_ARCH "="))
        RKRE_NEXT(setenv)("LD_PRELOAD", strndupa(host, strcspn(host, "\n")), 1);
    if (!host && preloads) /* preloaded by hand */
        RKRE_NEXT(setenv)(RKRE_WIRE_START_VARIABLE "host", preloads, 1);
    rkre_environment_remember();
}

char *const *rkre_environment_lost(char *const *envp)
{
    return rkre_value_in(envp, RKRE_HOST_RECIPE) ? NULL : remembered;
}

size_t rkre_entry_room(char *const *envp, const char *recipe)
{
    const char *preloads = rkre_value_in(envp, "LD_PRELOAD=");
    const char *options = rkre_value_in(envp, "ASAN_OPTIONS=");
    return 64 + strlen(recipe) + strlen(preloads ? preloads : "") + strlen(options ? options : "");
}

/* Appends the entries of `list` that have `part` in them, or with `having` false the others. */
static char *add_preloads(char *end, const char *list, const char *part, bool having)
{
    for (size_t length; *list && *list != '\n'; list += length ? length : 1) {
        length = strcspn(list, " :\n");
        if (length && (memmem(list, length, part, strlen(part)) != NULL) == having)
            end = mempcpy(stpcpy(end, end[-1] == '=' ? "" : ":"), list, length);
    }
    *end = '\0';
    return end;
}

/* The program's own come after the recorder, as one may stand in for the driver. */
char *rkre_preload_entry(char *entry, const char *recipe, const char *wanted)
{
    char *end = stpcpy(entry, "LD_PRELOAD=");
    if (recipe)
        end =
            add_preloads(end, strstr(wanted, RKRE_RECORDER) ? wanted : recipe, RKRE_RECORDER, true);
    end = add_preloads(end, wanted, "librkre-", false);
    if (recipe)
        add_preloads(end, strstr(wanted, RKRE_WIRE_PRELOAD) ? wanted : recipe, RKRE_WIRE_PRELOAD,
                     true);
    return entry;
}

char *rkre_sanitizer_entry(char *entry, char *const *envp)
{
    const char *given = rkre_value_in(envp, "ASAN_OPTIONS=");
    char *end = stpcpy(entry, "ASAN_OPTIONS=");
    stpcpy(stpcpy(end, given && strstr(given, ANY_ORDER) ? "" : ANY_ORDER ":"), given ? given : "");
    return entry;
}
