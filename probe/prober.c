/* The device, the programs on it, and what they have to say. */
#include "probe/prober.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/file.h"
#include "core/output.h"
#include "core/util.h"

enum {
    TAIL_BYTES = 2048,
    LONGEST_NAP_US = 20000,
};

const char *rkre_probe_end_name(rkre_probe_end end)
{
    static const char *const names[] = {"recorded", "wrong",   "failed",
                                        "refused",  "crashed", "timeout"};
    return names[end];
}

void rkre_probe_result_json(const rkre_probe_result *result, rkre_oracle oracle, rkre_text *text)
{
    rkre_put(text, "result", rkre_probe_end_name(result->end), "detail",
             RKRE_IF(*result->detail, result->detail));
    if (result->checked)
        rkre_put(text, "checked", result->checked, "wrong", result->wrong);
    if (oracle && (result->checked || result->end == RKRE_PROBE_FAILED))
        rkre_put(text, "oracle", rkre_oracle_name(oracle));
}

void rkre_labels_text(const rkre_label *labels, size_t count, rkre_text *text)
{
    for (size_t i = 0; i < count; i++)
        rkre_text_printf(text, "%s%s=%" PRId64, i ? "," : "", labels[i].name, labels[i].value);
}

static void take_complaint(void *context, const rkre_fault *fault)
{
    rkre_prober *prober = context;
    pthread_mutex_lock(&prober->lock);
    prober->job_failed |= fault->kind != RKRE_FAULT_REFUSED && fault->kind != RKRE_FAULT_WRONG_DATA;
    prober->wrong_data |= fault->kind == RKRE_FAULT_WRONG_DATA;
    if (!*prober->complaint)
        snprintf(prober->complaint, sizeof prober->complaint, "%s", fault->line);
    prober->unsupported |= fault->kind == RKRE_FAULT_UNSUPPORTED;
    pthread_mutex_unlock(&prober->lock);
}

static int set_up(rkre_prober *prober, rkre_error *err)
{
    rkre_prober_options *options = &prober->options;
    if (options->runtime && rkre_program_library(options->runtime, &prober->runtime, err) < 0)
        return -1;
    if ((prober->output = rkre_file_scratch(err)) < 0)
        return -1;
    prober->input = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (prober->input < 0 || fcntl(prober->output, F_SETFL, O_APPEND) != 0)
        return rkre_fail_errno(err, "/dev/null");
    if (options->on_board)
        return 0;
    options->device.log = take_complaint;
    options->device.context = prober;
    prober->driver = rkre_vdriver_create(options->dict, &options->device, err);
    prober->server = prober->driver ? rkre_vserver_start(prober->driver, err) : NULL;
    return prober->server ? 0 : -1;
}

rkre_prober *rkre_prober_create(const rkre_prober_options *options, rkre_error *err)
{
    rkre_prober *prober = calloc(1, sizeof *prober);
    if (!prober) {
        (void)rkre_fail_memory(err);
        return NULL;
    }
    prober->options = *options;
    prober->input = prober->output = -1;
    pthread_mutex_init(&prober->lock, NULL);
    if (set_up(prober, err) == 0)
        return prober;
    rkre_prober_free(prober);
    return NULL;
}

void rkre_prober_free(rkre_prober *prober)
{
    if (!prober)
        return;
    if (prober->probe) {
        close(prober->channel);
        rkre_launch_wait(prober->probe);
    }
    rkre_vserver_stop(prober->server);
    rkre_vdriver_free(prober->driver);
    if (prober->input >= 0)
        close(prober->input);
    if (prober->output >= 0)
        close(prober->output);
    pthread_mutex_destroy(&prober->lock);
    free(prober);
}

pid_t rkre_prober_start(rkre_prober *prober, rkre_launch launch, rkre_error *err)
{
    launch.preloads = (const char *const[]){"librkre-trace.so", NULL};
    launch.virtual_root = prober->server ? rkre_vserver_root(prober->server) : NULL;
    launch.fds[0] = prober->input;
    launch.fds[1] = launch.fds[2] = prober->options.verbose ? STDERR_FILENO : prober->output;
    launch.own_group = true;
    return rkre_launch_start(&launch, err);
}

void rkre_prober_begin(rkre_prober *prober)
{
    prober->started_ns = rkre_now_ns();
    pthread_mutex_lock(&prober->lock);
    *prober->complaint = '\0';
    prober->unsupported = false;
    prober->job_failed = prober->wrong_data = false;
    pthread_mutex_unlock(&prober->lock);
    /* If it cannot be emptied, a later explanation merely quotes too much. */
    int unused __attribute__((unused)) = ftruncate(prober->output, 0);
}

bool rkre_prober_is_late(const rkre_prober *prober)
{
    uint64_t seconds = (rkre_now_ns() - prober->started_ns) / 1000000000;
    return prober->options.timeout_s && seconds >= prober->options.timeout_s;
}

bool rkre_prober_is_stopped(const rkre_prober *prober, rkre_error *err)
{
    if (prober->options.on_board || !prober->options.stop || !*prober->options.stop)
        return false;
    rkre_error_set(err, "interrupted");
    return true;
}

/* Without the runtime's "E RKNN: [12:00:00.000] ", whose time would differ from run to run. */
static const char *message_of(const char *line)
{
    const char *stamp = strstr(line, " RKNN: [");
    const char *end = stamp ? strstr(stamp, "] ") : NULL;
    return end ? end + 2 : line;
}

static void add_words(rkre_probe_result *result, const char *words)
{
    size_t length = strlen(result->detail);
    if (*words && !strstr(result->detail, words))
        snprintf(result->detail + length, sizeof result->detail - length, ": %s", words);
}

static char *read_tail(const rkre_prober *prober, char tail[TAIL_BYTES])
{
    off_t size = lseek(prober->output, 0, SEEK_END);
    ssize_t count =
        pread(prober->output, tail, TAIL_BYTES - 1, RKRE_MAX(size - (TAIL_BYTES - 1), 0));
    tail[RKRE_MAX(count, 0)] = '\0';
    return tail;
}

bool rkre_prober_saw_wrong_data(rkre_prober *prober)
{
    pthread_mutex_lock(&prober->lock);
    bool wrong = prober->wrong_data;
    pthread_mutex_unlock(&prober->lock);
    return wrong;
}

bool rkre_prober_job_failed(rkre_prober *prober)
{
    char tail[TAIL_BYTES];
    pthread_mutex_lock(&prober->lock);
    bool failed = prober->job_failed;
    pthread_mutex_unlock(&prober->lock);
    return failed || strstr(read_tail(prober, tail), "failed to submit");
}

/* Every error of the runtime's; of another program, the last line. */
static void add_last_words(const rkre_prober *prober, rkre_probe_result *result)
{
    char tail[TAIL_BYTES], *rest = read_tail(prober, tail);
    const char *last = "";
    for (const char *line; (line = strsep(&rest, "\n"));) {
        if (*line && strstr(line, "qemu: ") != line)
            last = message_of(line);
        if (strstr(line, "E RKNN: ") == line)
            add_words(result, last);
    }
    add_words(result, last);
}

/* The runtime fails or aborts at a layer for the CPU that it cannot run. No job is at fault then.
 */
static void blame_missing_operator(rkre_probe_result *result)
{
    static const char *const openings[] = {"Unsupport CPU op: ", "Op type:"};
    char name[64];
    bool missing =
        strstr(result->detail, openings[0]) || strstr(result->detail, "fallback cpu failed");
    for (size_t i = 0; missing && i < RKRE_COUNT(openings); i++) {
        const char *found = strstr(result->detail, openings[i]);
        if (!found || sscanf(found + strlen(openings[i]), "%63[^ ,:]", name) != 1)
            continue;
        result->end = RKRE_PROBE_REFUSED;
        snprintf(result->detail, sizeof result->detail,
                 "it cannot run the CPU operator %s as the model uses it; no NPU job failed", name);
        return;
    }
}

void rkre_prober_conclude(rkre_prober *prober, rkre_probe_result *result, rkre_probe_end end,
                          const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(result->detail, sizeof result->detail, format, arguments);
    va_end(arguments);
    result->end = end;
    pthread_mutex_lock(&prober->lock);
    if (*prober->complaint)
        add_words(result, prober->complaint);
    else
        add_last_words(prober, result);
    result->unsupported = prober->unsupported;
    pthread_mutex_unlock(&prober->lock);
    blame_missing_operator(result);
}

void rkre_prober_conclude_death(rkre_prober *prober, rkre_probe_result *result, int status,
                                bool timed_out)
{
    if (timed_out)
        rkre_prober_conclude(prober, result, RKRE_PROBE_TIMED_OUT, "no answer in %u s",
                             prober->options.timeout_s);
    else if (status > 128 && status < 128 + NSIG)
        rkre_prober_conclude(prober, result, RKRE_PROBE_CRASHED, "signal %d (%s)", status - 128,
                             strsignal(status - 128));
    else
        rkre_prober_conclude(prober, result, RKRE_PROBE_CRASHED, "exit status %d", status);
}

static bool has_ended(pid_t process)
{
    siginfo_t ended = {0};
    return waitid(P_PID, (id_t)process, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 || ended.si_pid;
}

static int finish_command(rkre_prober *prober, pid_t process, rkre_probe_result *result,
                          rkre_error *err)
{
    bool stopped = false, late = false;
    while (!has_ended(process) && !(stopped = rkre_prober_is_stopped(prober, err)) &&
           !(late = rkre_prober_is_late(prober))) {
        uint64_t waited_us = (rkre_now_ns() - prober->started_ns) / 1000;
        usleep((useconds_t)RKRE_MIN(100 + waited_us / 16, LONGEST_NAP_US));
    }
    /* What it left running would write into the next point's capture. */
    kill(-process, SIGKILL);
    int status = rkre_launch_wait(process);
    if (status > 128)
        rkre_prober_conclude_death(prober, result, status, late);
    else if (status)
        rkre_prober_conclude(prober, result, RKRE_PROBE_FAILED, "exit status %d", status);
    return stopped ? -1 : 0;
}

int rkre_prober_command(rkre_prober *prober, const char *const *argv, const rkre_label *labels,
                        size_t label_count, const char *capture, rkre_probe_result *result,
                        rkre_error *err)
{
    rkre_text output = {0}, named = {0};
    rkre_text_printf(&output, "RKRE_OUTPUT=%s", capture ? capture : "");
    rkre_text_puts(&named, "RKRE_LABELS=");
    rkre_labels_text(labels, label_count, &named);
    const char *keep = prober->options.words_only ? "RKRE_KEEP=words" : "RKRE_KEEP=";
    const char *environment[] = {output.bytes, named.bytes, keep, "RKRE_SESSION=", NULL};
    *result = (rkre_probe_result){0};
    rkre_prober_begin(prober);
    pid_t process = output.failed || named.failed
                        ? rkre_fail_memory(err)
                        : rkre_prober_start(
                              prober, (rkre_launch){.argv = argv, .environment = environment}, err);
    rkre_text_free(&output);
    rkre_text_free(&named);
    return process < 0 ? -1 : finish_command(prober, process, result, err);
}
