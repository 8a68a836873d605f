#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "shim/probe/probe.h"
#include "shim/recorder/control.h"

#define RECORDER(function) ((__typeof__(&(function)))dlsym(RTLD_DEFAULT, #function))

void probe_read(void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = read(RKRE_PROBE_FD, (char *)bytes + done, size - done);
        if (count == 0 || (count < 0 && errno != EINTR))
            _exit(0);
        done += count > 0 ? (size_t)count : 0;
    }
}

void probe_write(const void *bytes, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(RKRE_PROBE_FD, (const char *)bytes + done, size - done);
        if (count < 0 && errno != EINTR)
            _exit(0);
        done += count > 0 ? (size_t)count : 0;
    }
}

void probe_send_report(const probe *self)
{
    probe_write(&self->report, sizeof self->report);
}

bool probe_fail(probe *self, rkre_probe_failure failure, int code, const char *text)
{
    if (self->report.failure)
        return false;
    self->report.failure = failure;
    self->report.code = code;
    snprintf(self->report.text, sizeof self->report.text, "%s", text);
    return false;
}

bool probe_called(probe *self, int code, const char *call)
{
    return code == 0 || probe_fail(self, RKRE_PROBE_CALL_REFUSED, code, call);
}

bool probe_find(probe *self, void *pointer, const char *name)
{
    void *function = dlsym(self->runtime, name);
    memcpy(pointer, &function, sizeof function);
    if (function)
        return true;
    char text[128];
    snprintf(text, sizeof text, "it has no %s, so it is not a librknnrt that rkre knows", name);
    return probe_fail(self, RKRE_PROBE_CANNOT_LOAD, 0, text);
}

void probe_role(const char *role)
{
    if (RECORDER(rkre_trace_role))
        RECORDER(rkre_trace_role)(role);
}

static bool begin_capture(probe *self)
{
    const rkre_probe_request *request = &self->request;
    if (!*request->capture)
        return true;
    unsigned flags = RKRE_TRACE_PROBE | (request->words_only ? RKRE_TRACE_WORDS : 0);
    int error = RECORDER(rkre_trace_begin)
                    ? RECORDER(rkre_trace_begin)(request->capture, request->labels, flags)
                    : ELIBACC;
    return error == 0 || probe_fail(self, RKRE_PROBE_CANNOT_RECORD, error, "");
}

static void end_capture(probe *self)
{
    int error = *self->request.capture ? RECORDER(rkre_trace_end)() : 0;
    /* A runtime that refused at once has not called the NPU, and that is no second failure. */
    if (error && !(error == ENODEV && self->report.failure))
        self->report = (rkre_probe_report){.failure = RKRE_PROBE_CANNOT_RECORD, .code = error};
}

static void serve_request(probe *self)
{
    probe_read(&self->request, sizeof self->request);
    self->report = (rkre_probe_report){0};
    if (begin_capture(self)) {
        if (self->request.is_model)
            probe_model(self);
        else
            probe_matmul(self);
        end_capture(self);
    }
    probe_send_report(self);
}

int main(int argc, char **argv)
{
    static probe self;
    if (argc != 2) {
        fputs("rkre-probe is a part of `rkre probe`, and not for use alone\n", stderr);
        return 2;
    }
    /* The runtime's last words explain a refusal, and a crash is a result that needs no core. */
    setvbuf(stdout, NULL, _IONBF, 0);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    self.runtime = dlopen(argv[1], RTLD_NOW);
    if (!self.runtime)
        probe_fail(&self, RKRE_PROBE_CANNOT_LOAD, 0, dlerror());
    probe_send_report(&self);
    while (self.runtime)
        serve_request(&self);
    return 1;
}
