/* Talks to the probe process, and turns its death or silence into a result. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "probe/prober.h"

enum {
    /* How often a wait for the probe looks at the clock, and for an order to stop. */
    GLANCE_US = 100000,
    STAY_NS = 100000000, /* on one processor, before another is considered */
};

static int stop_probe(rkre_prober *prober)
{
    /* One that has died already keeps its status. */
    kill(prober->probe, SIGKILL);
    close(prober->channel);
    int status = rkre_launch_wait(prober->probe);
    prober->probe = 0;
    return status;
}

bool rkre_exchange_break(rkre_exchange *exchange)
{
    if (exchange->prober->probe)
        stop_probe(exchange->prober);
    exchange->over = exchange->broken = true;
    return false;
}

static bool transfer(rkre_exchange *exchange, char *bytes, size_t size, bool sending)
{
    for (size_t done = 0; !exchange->over && done < size;) {
        int channel = exchange->prober->channel;
        ssize_t count = sending ? send(channel, bytes + done, size - done, MSG_NOSIGNAL)
                                : recv(channel, bytes + done, size - done, 0);
        bool waiting = count < 0 && (errno == EINTR || errno == EAGAIN);
        done += count > 0 ? (size_t)count : 0;
        if (waiting && rkre_prober_is_stopped(exchange->prober, exchange->err))
            return rkre_exchange_break(exchange);
        if (count > 0 || (waiting && !rkre_prober_is_late(exchange->prober)))
            continue;
        int status = stop_probe(exchange->prober);
        rkre_prober_conclude_death(exchange->prober, exchange->result, status, waiting);
        exchange->over = true;
    }
    return !exchange->over;
}

bool rkre_exchange_send(rkre_exchange *exchange, const void *bytes, size_t size)
{
    return transfer(exchange, (char *)bytes, size, true);
}

bool rkre_exchange_receive(rkre_exchange *exchange, void *bytes, size_t size)
{
    return transfer(exchange, bytes, size, false);
}

bool rkre_exchange_report(rkre_exchange *exchange)
{
    rkre_probe_report *report = &exchange->report;
    if (!rkre_exchange_receive(exchange, report, sizeof *report))
        return false;
    report->text[sizeof report->text - 1] = '\0';
    switch (report->failure) {
    case RKRE_PROBE_NO_FAILURE:
        return true;
    case RKRE_PROBE_CANNOT_LOAD:
        rkre_error_set(exchange->err, "%s: %s", exchange->prober->options.runtime, report->text);
        return rkre_exchange_break(exchange);
    case RKRE_PROBE_CANNOT_RECORD:
        if (report->code == ENODEV)
            rkre_error_set(exchange->err, "%s: made no call to an NPU",
                           exchange->prober->options.runtime);
        else
            rkre_error_set(exchange->err, "%s: cannot write: %s", exchange->request.capture,
                           strerror(report->code));
        return rkre_exchange_break(exchange);
    default:
        rkre_prober_conclude(exchange->prober, exchange->result,
                             report->failure == RKRE_PROBE_RUN_FAILED ? RKRE_PROBE_FAILED
                                                                      : RKRE_PROBE_REFUSED,
                             "%s returned %d", report->text, report->code);
        exchange->over = true;
        return false;
    }
}

static int start_probe(rkre_prober *prober, rkre_error *err)
{
    char program[PATH_MAX];
    int ends[2];
    if (rkre_launch_guest_file(prober->runtime.arch, "rkre-probe", program, err) < 0)
        return rkre_fail_in(err, "%s", prober->options.runtime);
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        return rkre_fail_errno(err, "cannot start the probe");
    struct timeval timeout = {.tv_usec = GLANCE_US};
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    rkre_launch launch = {
        .argv = (const char *const[]){program, prober->runtime.path, NULL},
        .environment = (const char *const[]){"RKRE_OUTPUT=", NULL},
        .fds[RKRE_PROBE_FD] = ends[1],
    };
    pid_t probe = rkre_prober_start(prober, launch, err);
    close(ends[1]);
    if (probe < 0) {
        close(ends[0]);
        return -1;
    }
    prober->probe = probe;
    prober->channel = ends[0];
    prober->placed_ns = 0;
    return 0;
}

/* A probe that dies before any request says nothing about that request. */
static bool have_probe(rkre_exchange *exchange)
{
    rkre_prober *prober = exchange->prober;
    if (prober->probe)
        return true;
    if (start_probe(prober, exchange->err) < 0)
        return rkre_exchange_break(exchange);
    if (rkre_exchange_report(exchange))
        return true;
    if (!exchange->broken)
        rkre_error_set(exchange->err, "%s: cannot be loaded: %s", prober->options.runtime,
                       exchange->result->detail);
    return rkre_exchange_break(exchange);
}

/* The probe and the device take turns, some 60 times for a matmul, and waking another processor
 * each time costs more than all their work. So they share one. It is the one that this thread is
 * on, which the scheduler still chooses freely. A device that computes needs them all. */
static void share_processor(rkre_prober *prober)
{
    int here = sched_getcpu();
    if (!prober->server || !prober->options.device.no_compute || here < 0 ||
        prober->started_ns - prober->placed_ns < STAY_NS)
        return;
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)here, &one);
    sched_setaffinity(prober->probe, sizeof one, &one);
    rkre_vserver_confine(prober->server, &one);
    prober->placed_ns = prober->started_ns;
}

bool rkre_exchange_begin(rkre_exchange *exchange, const char *capture)
{
    rkre_probe_request *request = &exchange->request;
    *exchange->result = (rkre_probe_result){0};
    request->words_only = exchange->prober->options.words_only;
    if (snprintf(request->capture, sizeof request->capture, "%s", capture ? capture : "") >=
        (int)sizeof request->capture) {
        rkre_error_set(exchange->err, "%.200s: the path is too long", capture);
        return rkre_exchange_break(exchange);
    }
    rkre_prober_begin(exchange->prober);
    if (!have_probe(exchange))
        return false;
    share_processor(exchange->prober);
    return rkre_exchange_send(exchange, request, sizeof *request) && rkre_exchange_report(exchange);
}

int rkre_exchange_end(rkre_exchange *exchange)
{
    if (rkre_exchange_report(exchange) && rkre_prober_job_failed(exchange->prober)) {
        rkre_prober_conclude(exchange->prober, exchange->result, RKRE_PROBE_FAILED,
                             "the runtime went on after a failed submit");
        exchange->over = true;
    }
    return exchange->broken ? -1 : 0;
}
