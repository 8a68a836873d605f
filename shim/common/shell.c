/* system and popen start their shell by ways that no hook sees. If the program has changed what its
 * children need in the environment, the shell is told to put that back first. */
#include <alloca.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "shim/common/environment.h"
#include "shim/common/next.h"

enum {
    QUOTED_BYTES = 4 /* at most, for one byte */
};

static char *add_export(char *end, const char *entry)
{
    size_t name = strcspn(entry, "=") + 1;
    const char *present = rkre_value_in(environ, strndupa(entry, name));
    if (present && (rkre_starts_with(entry, "RKRE_") || strcmp(present, entry + name) == 0))
        return end;
    end = stpcpy(end, "export '");
    for (; *entry; entry++)
        end = *entry == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, entry, 1);
    return stpcpy(end, "'; ");
}

/* With a `mode` it is popen, whose result goes to `pipe`. */
static int run(const char *command, const char *mode, FILE **pipe)
{
    char *const *lost = rkre_environment_lost(environ);
    const char *recipe = rkre_value_in(lost ? lost : environ, RKRE_HOST_RECIPE);
    const char *own = rkre_value_in(environ, "LD_PRELOAD=");
    if (command && recipe) {
        size_t room = rkre_entry_room(environ, recipe), size = 2 * room;
        for (char *const *entry = lost; entry && *entry; entry++)
            size += strlen(*entry) + sizeof "export";
        char *whole = alloca(QUOTED_BYTES * size + strlen(command)), *end = whole;
        for (char *const *entry = lost; entry && *entry; entry++)
            end = add_export(end, *entry);
        end = add_export(end, rkre_preload_entry(alloca(room), recipe, own ? own : ""));
        stpcpy(add_export(end, rkre_sanitizer_entry(alloca(room), environ)), command);
        command = whole;
    }
    if (!mode)
        return RKRE_NEXT(system)(command);
    *pipe = RKRE_NEXT(popen)(command, mode);
    return 0;
}

RKRE_EXPORT int system(const char *command)
{
    return run(command, NULL, NULL);
}

RKRE_EXPORT FILE *popen(const char *command, const char *mode)
{
    FILE *pipe = NULL;
    run(command, mode, &pipe);
    return pipe;
}
