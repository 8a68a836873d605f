#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/virtual.h"
#include "core/digits.h"
#include "core/guard.h"
#include "core/util.h"
#include "core/writer.h"

static const cli_option options[] = {
    {"output", 'o', "OUT", "the capture; buffer contents go to OUT.data"},
    {"virtual", 0, NULL, "use the virtual NPU and not this machine's"},
    {"label", 0, "NAME=INT", "a label for `rkre learn`; may be repeated"},
    {"keep", 0, "WHAT", "buffers (the default), words, or unsynced: buffers, searched in full"},
    {"submits", 0, "FIRST-LAST", "keep only these submits, counted from 0; also N and FIRST-"},
    {"max-size", 0, "SIZE", "a cap on both files together, such as 500M"},
    {"sync", 0, NULL, "put each submit on the disk before the driver sees it"},
    {0},
};

/* The recorder's settings. Each is always given, so that none is inherited by accident. */
enum {
    OUTPUT,
    LABELS,
    KEEP,
    SUBMITS,
    MAX_SIZE,
    SYNC,
    SESSION,
    SOC,
    VARIABLES,
};

enum {
    SMALLEST_CAP = 4096
};

static int read_label(const char *given, rkre_header *header, rkre_error *err)
{
    size_t length = strcspn(given, "=");
    int64_t value;
    if (!given[length] || !rkre_parse_int(given + length + 1, &value))
        return rkre_fail(err, "--label: \"%s\" is not NAME=INT, such as m=64", given);
    char *name = strndup(given, length);
    int status = name ? rkre_header_set_label(header, name, value, err) : rkre_fail_memory(err);
    free(name);
    return status;
}

static int set_labels(const cli_args *args, rkre_header *header, rkre_text *to, rkre_error *err)
{
    for (size_t i = 0; cli_nth(args, "label", i); i++)
        if (read_label(cli_nth(args, "label", i), header, err) < 0)
            return -1;
    rkre_text_puts(to, "RKRE_LABELS=");
    for (size_t i = 0; i < header->label_count; i++)
        rkre_text_printf(to, "%s%s=%" PRId64, i ? "," : "", header->labels[i].name,
                         header->labels[i].value);
    return 0;
}

/* Returns what follows the digits, if there are any. */
static const char *read_digits(const char *text, uint64_t *value)
{
    const char *rest = rkre_digits(text, 10, value);
    return rest ? rest : text;
}

static int set_submits(const char *range, rkre_text *to, rkre_error *err)
{
    rkre_text_printf(to, "RKRE_SUBMITS=%s", range ? range : "");
    if (!range)
        return 0;
    uint64_t first = 0, last = UINT64_MAX;
    const char *rest = read_digits(range, &first);
    if (*rest == '-')
        rest = read_digits(rest + 1, &last);
    if (*rest || !strpbrk(range, "0123456789") || first > last)
        return rkre_fail(err, "--submits: \"%s\" is not like 10-20, 10- or 10", range);
    return 0;
}

static int set_cap(const char *size, rkre_text *to, rkre_error *err)
{
    static const char units[] = "KMGTkmgt";
    rkre_text_puts(to, "RKRE_MAX_SIZE=");
    if (!size)
        return 0;
    uint64_t bytes = 0;
    const char *rest = read_digits(size, &bytes), *unit = *rest ? strchr(units, *rest) : NULL;
    unsigned shift = unit ? 10 * (unsigned)((unit - units) % 4 + 1) : 0;
    rest += unit != NULL;
    if (!strcmp(rest, "B") || (unit && !strcmp(rest, "iB")))
        rest = "";
    if (*rest || bytes > (uint64_t)INT64_MAX >> shift || bytes << shift < SMALLEST_CAP)
        return rkre_fail(err, "--max-size: \"%s\" is not a size of 4K or more, such as 500M", size);
    rkre_text_int(to, (int64_t)(bytes << shift));
    return 0;
}

/* Absolute, as the program may start others in another folder. */
static int set_output(const char *path, rkre_text *to, rkre_error *err)
{
    char folder[PATH_MAX] = "";
    if (!strcmp(path, "-"))
        return rkre_fail(err, "-o: standard output is the program's; name a file");
    if (*path != '/' && !getcwd(folder, sizeof folder))
        return rkre_fail_errno(err, "%s: the current folder", path);
    rkre_text_printf(to, "RKRE_OUTPUT=%s%s%s", folder, *folder ? "/" : "", path);
    return 0;
}

static int set_variables(const cli_args *args, const char *path, rkre_header *header,
                         rkre_text *variables, rkre_error *err)
{
    static const char *const choices[] = {"buffers", "words", "unsynced", NULL};
    int keep = cli_choice(args, "keep", choices, err);
    if (keep < 0 || !(header->soc = cli_soc(args, err)) ||
        set_output(path, &variables[OUTPUT], err) < 0 ||
        set_labels(args, header, &variables[LABELS], err) < 0 ||
        set_submits(cli_value(args, "submits"), &variables[SUBMITS], err) < 0 ||
        set_cap(cli_value(args, "max-size"), &variables[MAX_SIZE], err) < 0)
        return -1;
    uint64_t seed = rkre_now_ns() << 20 ^ (uint64_t)getpid();
    rkre_text_printf(&variables[KEEP], "RKRE_KEEP=%s", choices[keep]);
    rkre_text_printf(&variables[SYNC], "RKRE_SYNC=%d", cli_flag(args, "sync"));
    rkre_text_printf(&variables[SESSION], "RKRE_SESSION=%016" PRIx64, rkre_random(&seed));
    rkre_text_printf(&variables[SOC], "RKRE_SOC=%s",
                     cli_flag(args, "soc") ? header->soc->name : "");
    for (size_t i = 0; i < VARIABLES; i++)
        if (variables[i].failed)
            return rkre_fail_memory(err);
    return 0;
}

/* Finds out now, and not after the program has run. The descriptor keeps other commands from
 * replacing the capture; it is -1 for a pipe. */
static int claim_output(const char *path, int *fd, bool *created, rkre_error *err)
{
    struct stat status;
    *created = stat(path, &status) < 0;
    /* Opening a pipe and closing it would end its reader. */
    if (!*created && S_ISFIFO(status.st_mode))
        return access(path, W_OK) < 0 ? rkre_fail_errno(err, "%s", path) : 0;
    *fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (*fd < 0 || write(*fd, "", 0) < 0)
        return rkre_fail_errno(err, "%s", path);
    if ((*created || S_ISREG(status.st_mode)) && rkre_guard_recording(path, *fd, err) < 0) {
        *created = false;
        return -1;
    }
    return 0;
}

/* 1 when the file's header, which has the session's name near its start, is of this run; 0 when it
 * is not; and -1 for what cannot be read back, such as a pipe. */
static int is_of_session(int folder, const char *name, const char *session)
{
    struct stat status;
    if (fstatat(folder, name, &status, 0) < 0 || !S_ISREG(status.st_mode))
        return -1;
    char start[128] = "";
    int fd = openat(folder, name, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    int found = read(fd, start, sizeof start - 1) < 0 ? -1 : strstr(start, session) != NULL;
    close(fd);
    return found;
}

/* Or the user would take OUT for all that there is. `path` is absolute. */
static void mention_other_processes(const char *path, const char *given, const char *session)
{
    const char *name = strrchr(path, '/') + 1;
    char *folder_name = strndup(path, (size_t)(name - path));
    DIR *folder = folder_name ? opendir(folder_name) : NULL;
    free(folder_name);
    if (!folder)
        return;
    size_t length = strlen(name), count = 0;
    for (const struct dirent *entry; (entry = readdir(folder));)
        count += !strncmp(entry->d_name, name, length) && entry->d_name[length] == '.' &&
                 is_of_session(dirfd(folder), entry->d_name, session) == 1;
    closedir(folder);
    if (count)
        cli_note("%zu more process%s used the NPU; see %s.PID", count, count > 1 ? "es" : "",
                 given);
}

static int record(const cli_args *args, const char *path, rkre_capture *empty,
                  const rkre_text *variables, rkre_error *err)
{
    const char *environment[VARIABLES + 1] = {0};
    for (size_t i = 0; i < VARIABLES; i++)
        environment[i] = rkre_text_string(&variables[i]);
    rkre_launch launch = {
        .argv = (const char *const *)args->operands,
        .preloads = (const char *const[]){"librkre-trace.so", NULL},
        .environment = environment,
    };
    bool created = false, virtual_npu = cli_flag(args, "virtual");
    rkre_program program;
    int claim = -1, status = -1;
    if (rkre_program_find(launch.argv[0], &program, err) == 0 &&
        rkre_guard_capture(path, err) == 0 && claim_output(path, &claim, &created, err) == 0)
        status = cli_run_program(args, &launch, virtual_npu, err);
    if (claim >= 0)
        close(claim);
    if (status < 0 && created)
        unlink(path);
    if (status < 0)
        return -1;
    const char *session = strchr(environment[SESSION], '=') + 1;
    mention_other_processes(strchr(environment[OUTPUT], '=') + 1, path, session);
    if (is_of_session(AT_FDCWD, path, session) != 0)
        return status;
    if (rkre_capture_save(empty, path, err) < 0)
        return -1;
    cli_note("%s: the capture is empty, as the program used no NPU%s", path,
             virtual_npu ? "" : "; with no board, add --virtual");
    return status;
}

static int run(const cli_args *args, rkre_error *err)
{
    rkre_text variables[VARIABLES] = {0};
    rkre_capture empty = {.header = {.source = "trace"}};
    const char *path = cli_required(args, "output", err);
    int status = path ? set_variables(args, path, &empty.header, variables, err) : -1;
    if (status == 0)
        status = record(args, path, &empty, variables, err);
    for (size_t i = 0; i < VARIABLES; i++)
        rkre_text_free(&variables[i]);
    rkre_capture_free(&empty);
    return status;
}

const cli_command cmd_trace = {
    .name = "trace",
    .summary = "record what a program sends to the NPU",
    .usage = "-o OUT [OPTION]... -- PROGRAM [ARGUMENT]...",
    .description =
        "Runs an unmodified program and records every request to the NPU's driver, the tasks\n"
        "and their words, and the buffers before and after each job. A submit is written before\n"
        "the driver sees it, so the capture survives a hang or a kill. The first process to use\n"
        "the NPU writes OUT, and any other OUT.PID. Exits with the program's status.",
    .example = "rkre trace -o yolo.jsonl -- ./rknn_yolov5_demo yolov5s.rknn bus.jpg\n"
               "rkre trace -o hang.jsonl --sync --keep words -- ./my_runtime\n"
               "rkre trace -o m64.jsonl --virtual --label m=64 -- ./matmul_test 64",
    .common = CLI_SOC | CLI_DICT | CLI_PROGRAM,
    .options = {options, cli_virtual_options, cli_watch_options},
    .min_operands = 1,
    .max_operands = CLI_MANY,
    .run = run,
};
