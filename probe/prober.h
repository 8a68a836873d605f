/* The prober's side of core/probe_wire.h. */
#ifndef RKRE_PROBE_PROBER_H
#define RKRE_PROBE_PROBER_H

#include <pthread.h>

#include "core/launch.h"
#include "core/probe_wire.h"
#include "npu/server.h"
#include "probe/probe.h"

struct rkre_prober {
    rkre_prober_options options;
    rkre_program runtime;
    rkre_vdriver *driver;
    rkre_vserver *server;
    int input, output; /* of the programs: nothing, and a file that keeps their last words */
    pid_t probe;       /* 0 while none runs */
    int channel;
    uint64_t started_ns; /* of this request */
    uint64_t placed_ns;  /* when this probe and the device were last given a processor */
    pthread_mutex_t lock;
    bool unsupported;
    char complaint[384]; /* the virtual driver's first in this request */
    bool job_failed;     /* on the virtual NPU, in this request */
    bool wrong_data;     /* likewise */
};

/* One request. After a step fails, the later ones do nothing and give false. */
typedef struct rkre_exchange {
    rkre_prober *prober;
    rkre_probe_request request;
    rkre_probe_report report; /* the latest */
    rkre_probe_result *result;
    rkre_error *err;
    bool over, broken; /* broken: with a message in `err` */
} rkre_exchange;

/* Sends the request, with `capture` filled in, and takes the first report. */
bool rkre_exchange_begin(rkre_exchange *exchange, const char *capture);
bool rkre_exchange_send(rkre_exchange *exchange, const void *bytes, size_t size);
bool rkre_exchange_receive(rkre_exchange *exchange, void *bytes, size_t size);
bool rkre_exchange_report(rkre_exchange *exchange);
/* Gives up in the middle, for the reason in `err`. */
bool rkre_exchange_break(rkre_exchange *exchange);
/* Takes the last report. Returns 0 or -1. */
int rkre_exchange_end(rkre_exchange *exchange);

/* Starts a request's clock, and forgets what programs and the driver have said so far. */
void rkre_prober_begin(rkre_prober *prober);
bool rkre_prober_is_late(const rkre_prober *prober);
/* With a message in `err`, if so. */
bool rkre_prober_is_stopped(const rkre_prober *prober, rkre_error *err);
/* Whether a job of this request failed. The runtime goes on after some, and returns success. */
bool rkre_prober_job_failed(rkre_prober *prober);
/* Whether the virtual NPU knows a result of this request to be wrong. */
bool rkre_prober_saw_wrong_data(rkre_prober *prober);
/* Sets the result, and adds the driver's complaint or else the program's last line. */
void rkre_prober_conclude(rkre_prober *prober, rkre_probe_result *result, rkre_probe_end end,
                          const char *format, ...) RKRE_PRINTF(4, 5);
/* The same for a program that ended by itself, with a shell's `status`, or ran out of time. */
void rkre_prober_conclude_death(rkre_prober *prober, rkre_probe_result *result, int status,
                                bool timed_out);
/* Starts a program under the recorder, in a process group of its own. */
pid_t rkre_prober_start(rkre_prober *prober, rkre_launch launch, rkre_error *err);

/* "m=4,k=32". */
void rkre_labels_text(const rkre_label *labels, size_t count, rkre_text *text);

#endif
