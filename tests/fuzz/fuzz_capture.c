/* The capture reader, and behind it the writer, lint, extract and replay. The input is a capture's
 * lines, then optionally a NUL and its side file. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "core/writer.h"
#include "dump/extract.h"
#include "replay/verdict.h"

enum {
    /* Larger buffers are legal, and only slow the search. */
    MOST_BYTES_REPLAYED = 1 << 20
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static int file_of(const uint8_t *bytes, size_t size)
{
    int fd = memfd_create("fuzz", 0);
    if (fd < 0 || write(fd, bytes, size) != (ssize_t)size)
        abort();
    return fd;
}

/* Whatever was read must be written so that it reads again. */
static void write_and_read_back(const rkre_capture *capture)
{
    FILE *lines = fdopen(file_of(NULL, 0), "w"), *data = fdopen(file_of(NULL, 0), "w");
    rkre_error err;
    rkre_writer *writer = rkre_writer_open_streams("copy", lines, data, &capture->header, &err);
    for (size_t i = 0; i < capture->event_count; i++)
        rkre_writer_add(writer, &capture->events[i], &err);
    rkre_writer_commit(writer, &err);
    rkre_reader *reader =
        rkre_reader_open_pair("copy", dup(fileno(lines)), dup(fileno(data)), &err);
    rkre_capture copy;
    if (!reader || rkre_reader_load(reader, &copy, &err) < 0) {
        fprintf(stderr, "%s\n", err.text);
        abort();
    }
    rkre_capture_free(&copy);
    rkre_reader_free(reader);
    fclose(lines);
    fclose(data);
}

static bool is_small(const rkre_capture *capture)
{
    uint64_t total = 0;
    for (size_t i = 0; i < capture->event_count; i++)
        if (capture->events[i].kind == RKRE_EVENT_BUFFER)
            total += capture->events[i].buffer.size;
    return total && total <= MOST_BYTES_REPLAYED;
}

static void ignore_finding(void *context, const rkre_finding *finding)
{
    (void)context;
    (void)finding;
}

static void use(rkre_reader *reader, bool small)
{
    static rkre_device *device;
    rkre_error err;
    if (!device && !(device = rkre_device_open(&(rkre_device_options){.threads = 1}, &err)))
        abort();
    const rkre_device_info *info = rkre_device_about(device);
    rkre_reader_set_soc(reader, info->soc);
    const rkre_replay_options options = {0};
    rkre_lint(reader, info->dict, ignore_finding, NULL, &err);
    rkre_replay_lint(device, reader, &options, NULL, NULL, &err);
    if (!small)
        return;
    for (rkre_operand_role role = 0; role < RKRE_OPERAND_COUNT; role++) {
        rkre_tensor tensor;
        rkre_extract(reader, info->dict, -1, -1, role, &tensor, &err);
        free(tensor.items);
    }
    rkre_verdicts verdicts = {0};
    rkre_replay_judge(device, reader, &options, &verdicts, &err);
    rkre_verdicts_free(&verdicts);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    size_t length = strnlen((const char *)bytes, size);
    int data = length < size ? file_of(bytes + length + 1, size - length - 1) : -1;
    rkre_error err;
    rkre_reader *reader = rkre_reader_open_pair("fuzz", file_of(bytes, length), data, &err);
    rkre_capture capture;
    if (reader && rkre_reader_load(reader, &capture, &err) == 0) {
        write_and_read_back(&capture);
        use(reader, is_small(&capture));
        rkre_capture_free(&capture);
    }
    rkre_reader_free(reader);
    return 0;
}
