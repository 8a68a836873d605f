/* What is checked of every command's files before it runs, so that no work is done in vain. */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/commands.h"
#include "core/guard.h"
#include "core/util.h"

static bool is_output(const cli_option *option)
{
    static const char *const names[] = {"output", "tensors", "c-file", "merge",
                                        "log",    "console", NULL};
    return option->value && rkre_name_index(names, option->name) >= 0;
}

/* The first file that we open would otherwise take the place of a closed stream. Writing to a
 * closed standard output stays an error, unless the result goes to a file. */
static void fill_standard_streams(const cli_args *args)
{
    const char *output = cli_value(args, "output");
    bool to_file = output && strcmp(output, "-") != 0;
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        if (fcntl(fd, F_GETFD) < 0)
            open("/dev/null", (fd == STDOUT_FILENO && !to_file ? O_RDONLY : O_WRONLY) | O_CLOEXEC);
}

/* Only trying tells: root passes every test of permissions. Leaves the cause in errno. */
static bool takes_files(const char *folder)
{
    char name[PATH_MAX + 32];
    snprintf(name, sizeof name, "%s/.rkre-XXXXXX", folder);
    int fd = mkostemp(name, O_CLOEXEC);
    return fd >= 0 && unlink(name) == 0 && close(fd) == 0;
}

/* The option's value is DIR for a folder, PATH for a file or a folder, and else a file. */
static bool can_write(const char *path, const char *kind)
{
    bool folder = strcmp(kind, "DIR") == 0, maybe_folder = folder || strcmp(kind, "PATH") == 0;
    struct stat about;
    if (stat(path, &about) == 0) {
        errno = EISDIR;
        if (folder || S_ISDIR(about.st_mode))
            return maybe_folder && takes_files(path);
        return access(path, W_OK) == 0;
    }
    char copy[PATH_MAX];
    snprintf(copy, sizeof copy, "%s", path);
    char *above = dirname(copy);
    while (maybe_folder && above[1] && access(above, F_OK) < 0 && errno == ENOENT)
        above = dirname(above);
    return takes_files(above);
}

static int note_input(const char *path, rkre_error *err)
{
    return strcmp(path, "-") == 0 ? 0 : rkre_guard_input(path, -1, err);
}

static int check_output(const cli_args *args, const struct cli_given *given, rkre_error *err)
{
    const char *path = given->value;
    if (!*path || strcmp(path, "-") == 0)
        return 0;
    if (rkre_guard_output(path, err) < 0)
        return -1;
    /* Those that run a program open their output first of all. */
    if (args->command->common & CLI_PROGRAM || can_write(path, given->option->value))
        return 0;
    return rkre_fail_errno(err, "%s: cannot write", path);
}

/* One name for a file that may not exist yet, whatever links lead to it or to its folder. */
static void canonical(const char *path, char name[2 * PATH_MAX])
{
    char folder[PATH_MAX], base[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    snprintf(base, sizeof base, "%s", path);
    if (realpath(path, name))
        return;
    if (!realpath(dirname(folder), name))
        snprintf(name, PATH_MAX, "%s", path);
    else
        snprintf(name + strlen(name), PATH_MAX, "/%s", basename(base));
}

/* Whether writing `other` would replace the file `output`, or the side file beside it. */
static bool collides(const char *output, const char *other)
{
    char first[2 * PATH_MAX], second[2 * PATH_MAX];
    struct stat about;
    if (!strcmp(output, "-") || !strcmp(other, "-"))
        return !strcmp(output, other);
    if (stat(output, &about) == 0 && !S_ISREG(about.st_mode))
        return false;
    canonical(output, first);
    canonical(other, second);
    size_t length = strlen(first);
    return !strncmp(first, second, length) &&
           (!second[length] || !strcmp(second + length, ".data"));
}

/* Of an option that is repeated, the last value counts. */
static bool is_written(const cli_args *args, const struct cli_given *given)
{
    return given->value && is_output(given->option) &&
           given->value == cli_value(args, given->option->name);
}

static int check_apart(const cli_args *args, const struct cli_given *given, rkre_error *err)
{
    for (const struct cli_given *other = args->given; other < args->given + args->given_count;
         other++)
        if (other != given && is_written(args, other) && collides(given->value, other->value))
            return rkre_fail(err, "%s: both --%s and --%s would write it; name another output",
                             other->value, given->option->name, other->option->name);
    return 0;
}

int cli_check_paths(const cli_args *args, rkre_error *err)
{
    fill_standard_streams(args);
    rkre_guard_start();
    /* A program's arguments count too, but it may well be told where its own output goes. */
    bool of_program = args->command->common & CLI_PROGRAM;
    for (int i = 0; i < args->operand_count; i++)
        if (note_input(args->operands[i], err) < 0 && !of_program)
            return -1;
    const struct cli_given *end = args->given + args->given_count;
    for (const struct cli_given *given = args->given; given < end; given++)
        if (given->value && !is_output(given->option) &&
            (!strcmp(given->option->value, "FILE") || !strcmp(given->option->value, "LIB")) &&
            note_input(given->value, err) < 0)
            return -1;
    for (const struct cli_given *given = args->given; given < end; given++)
        if (is_written(args, given) &&
            (check_output(args, given, err) < 0 || check_apart(args, given, err) < 0))
            return -1;
    return 0;
}
