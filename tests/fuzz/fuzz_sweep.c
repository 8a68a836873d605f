/* What a sweep reads: a variable's values on the first line, then a list of points or a journal. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "core/file.h"
#include "probe/sweep/journal.h"
#include "probe/sweep/plan.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void use_points(const rkre_sweep_plan *plan)
{
    for (size_t i = 0; i < plan->point_count && i < 64; i++) {
        char name[RKRE_SWEEP_NAME_SIZE];
        rkre_text command = {0};
        rkre_point_name(plan, &plan->points[i], name);
        if (strpbrk(name, "/\"\\\n") || *name == '.')
            abort();
        rkre_point_expand(plan, &plan->points[i], "{m}{{k}} {dtype} {layout} {", &command);
        rkre_text_free(&command);
    }
}

static void read_plan(bool matmul, const char *values, const uint8_t *list, size_t size)
{
    rkre_sweep_plan plan = {0};
    rkre_error err;
    uint64_t seed = 1;
    if (matmul)
        rkre_sweep_for_matmul(&plan);
    if (rkre_sweep_add_values(&plan, "m", values, &err) == 0) {
        /* A large grid is slow, and no more telling. */
        if (plan.variables[rkre_sweep_find(&plan, "m", 1)].count < 64)
            rkre_sweep_add_list(&plan, "list", list, size, &err);
        else
            rkre_sweep_add_random(&plan, 2, size % 2, &seed, &err);
    }
    use_points(&plan);
    rkre_sweep_plan_free(&plan);
}

static void read_journal(const uint8_t *bytes, size_t size)
{
    char folder[] = "/tmp/rkre-fuzz-XXXXXX", path[64];
    rkre_sweep_journal journal;
    rkre_error err;
    if (!mkdtemp(folder))
        return;
    snprintf(path, sizeof path, "%s/sweep.journal", folder);
    rkre_file_write(path, bytes, size, &err);
    rkre_sweep_journal_open(&journal, folder, "sweep.journal", "{\"soc\":\"rk3588\"}", &err);
    rkre_sweep_journal_free(&journal);
    unlink(path);
    rmdir(folder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *newline = memchr(data, '\n', size);
    if (!newline)
        return 0;
    if (*data == '{') {
        read_journal(data, size);
        return 0;
    }
    size_t length = (size_t)(newline - data);
    char *values = strndup((const char *)data, length);
    for (int matmul = 0; values && matmul < 2; matmul++)
        read_plan(matmul, values, newline + 1, size - length - 1);
    free(values);
    return 0;
}
