/* fuzz and minimize. The input is a capture's lines, then optionally a NUL and a journal, and
 * another NUL and a deny-list. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/fields.h"
#include "fuzz/minimize.h"
#include "lint/explain.h"

enum {
    PARTS = 3,
    MOST_BYTES = 1 << 20, /* larger buffers are legal, and only slow the search */
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static bool is_small(rkre_reader *reader)
{
    const rkre_event *event;
    uint64_t total = 0;
    int more;
    while ((more = rkre_reader_next(reader, &event, NULL)) > 0)
        total += event->kind == RKRE_EVENT_BUFFER ? event->buffer.size : 0;
    return more == 0 && total && total <= MOST_BYTES;
}

static void use(rkre_reader *reader, const rkre_dict *dict, const char *journal, const char *deny)
{
    rkre_error err;
    const rkre_device_options device = {.threads = 1};
    const rkre_fuzz_options options = {.device = device,
                                       .submit = -1,
                                       .task = -1,
                                       .random = 4,
                                       .seed = 1,
                                       .lint = true,
                                       .journal = journal,
                                       .deny_list = deny};
    rkre_fuzzer *fuzzer = rkre_fuzzer_create(reader, dict, &options, &err);
    if (fuzzer)
        rkre_fuzzer_run(fuzzer, &err);
    rkre_fuzzer_free(fuzzer);

    rkre_minimized result = {0};
    const rkre_minimize_options shrink = {.device = device, .max_replays = 4};
    rkre_minimize(reader, reader, dict, &shrink, &result, &err);
    rkre_minimized_free(&result);

    rkre_explained explained = {0};
    if (rkre_explain_failures(reader, &explained, &err) == 0)
        rkre_explain_locate(reader, dict, &explained, &err);
    rkre_explained_free(&explained);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static rkre_dict *dict;
    int files[PARTS];
    char paths[PARTS][32];
    if (!dict && !(dict = rkre_dict_load(rkre_soc_default(), NULL, NULL)))
        abort();
    for (size_t i = 0, at = 0; i < PARTS; i++) {
        size_t length = at < size ? strnlen((const char *)bytes + at, size - at) : 0;
        if ((files[i] = memfd_create("fuzz", 0)) < 0 ||
            (length && write(files[i], bytes + at, length) != (ssize_t)length))
            abort();
        snprintf(paths[i], sizeof paths[i], "/proc/self/fd/%d", files[i]);
        at += length + 1;
    }
    rkre_reader *reader = rkre_reader_open_pair("fuzz", files[0], -1, NULL);
    if (reader) {
        rkre_reader_set_soc(reader, rkre_dict_soc(dict));
        if (is_small(reader))
            use(reader, dict, paths[1], paths[2]);
    }
    rkre_reader_free(reader);
    close(files[1]);
    close(files[2]);
    return 0;
}
