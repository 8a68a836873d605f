/* Prints the CPU nanoseconds of one replay of a capture on the model, and of one trial of fuzz. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "formats/open.h"
#include "fuzz/fields.h"
#include "replay/replay.h"

enum {
    REPLAYS = 2000
};

static double cpu_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void check(bool ok, const rkre_error *err)
{
    if (ok)
        return;
    fprintf(stderr, "%s\n", err->text);
    exit(2);
}

/* The capture is in memory and the device open, so that parsing and starting up do not count. */
static double time_replay(rkre_reader *file, rkre_device *device)
{
    rkre_error err;
    rkre_capture capture = {0};
    check(rkre_reader_load(file, &capture, &err) == 0, &err);
    rkre_reader *reader = rkre_reader_over("capture", &capture, &err);
    rkre_replayer *replayer = reader ? rkre_replayer_create(device, &err) : NULL;
    check(replayer, &err);
    double start = cpu_ns();
    for (int i = 0; i < REPLAYS; i++)
        check(rkre_replayer_run(replayer, reader, &(rkre_replay_options){0}, &err) == 0, &err);
    double each = (cpu_ns() - start) / REPLAYS;
    rkre_replayer_free(replayer);
    rkre_reader_free(reader);
    rkre_capture_free(&capture);
    return each;
}

/* A trial is the changed job, its classification, two journal entries and, if it had an effect, the
 * known-good job. */
static double time_trial(rkre_reader *reader, const rkre_dict *dict, const char *journal)
{
    rkre_error err;
    const rkre_fuzz_options options = {
        .submit = -1, .task = -1, .blind = true, .timeout_ms = 300, .journal = journal};
    unlink(journal);
    rkre_fuzzer *fuzzer = rkre_fuzzer_create(reader, dict, &options, &err);
    check(fuzzer, &err);
    double start = cpu_ns();
    check(rkre_fuzzer_run(fuzzer, &err) == 0, &err);
    double each = (cpu_ns() - start) / (double)rkre_fuzzer_status(fuzzer)->finished;
    rkre_fuzzer_free(fuzzer);
    return each;
}

int main(int argc, char **argv)
{
    rkre_error err = {"usage: fuzz CAPTURE JOURNAL"};
    check(argc == 3, &err);
    rkre_reader *reader = rkre_open(argv[1], &(rkre_open_options){0}, &err);
    rkre_device *device = reader ? rkre_device_open(&(rkre_device_options){0}, &err) : NULL;
    check(device, &err);
    double replay = time_replay(reader, device);
    printf("%.0f %.0f\n", replay, time_trial(reader, rkre_device_about(device)->dict, argv[2]));
    rkre_device_free(device);
    rkre_reader_free(reader);
    return 0;
}
