/* The learner. The input is a few captures, each ended by a NUL. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "learn/proposal.h"
#include "synth/op.h"

enum {
    MOST_CAPTURES = 6 /* more only make the search longer */
};

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

static void add_capture(rkre_learner *learner, const uint8_t *bytes, size_t size)
{
    int fd = memfd_create("fuzz", 0);
    if (fd < 0 || write(fd, bytes, size) != (ssize_t)size)
        abort();
    rkre_reader *reader = rkre_reader_open_pair("fuzz", fd, -1, NULL);
    if (!reader)
        return;
    rkre_error err;
    rkre_reader_set_soc(reader, rkre_soc_default());
    rkre_learner_add(learner, reader, &err);
    rkre_reader_free(reader);
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static rkre_dict *dict;
    rkre_error err;
    if (!dict && !(dict = rkre_dict_load(rkre_soc_default(), NULL, &err)))
        abort();
    rkre_learn_options options = {.signature = rkre_op_gemm.signature};
    rkre_learner *learner = rkre_learner_create(dict, &options, &err);
    for (size_t at = 0, count = 0; at < size && count < MOST_CAPTURES; count++) {
        size_t length = strnlen((const char *)bytes + at, size - at);
        add_capture(learner, bytes + at, length);
        at += length + 1;
    }
    size_t count = 0;
    const rkre_learned *fields = NULL;
    if (rkre_learner_solve(learner, &err) == 0)
        fields = rkre_learner_fields(learner, &count);
    else if (strstr(err.text, "please report"))
        abort();
    for (size_t i = 0; i < count; i++)
        json_decref(rkre_learned_json(learner, &fields[i]));
    rkre_learner_free(learner);
    return 0;
}
