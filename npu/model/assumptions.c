#include "npu/assumptions.h"

#include <jansson.h>
#include <pthread.h>

#include "core/assets.h"
#include "npu/model/exec.h"

_Static_assert((int)ASSUMPTION_COUNT <= RKRE_MAX_ASSUMPTIONS, "raise RKRE_MAX_ASSUMPTIONS");

static json_t *document; /* owns the strings, and lasts as long as the process */
static rkre_assumption assumptions[ASSUMPTION_COUNT];
static size_t assumption_count;

static void read_assumptions(void)
{
    document =
        json_loads(rkre_asset("npu/model/assumptions.json", NULL), JSON_REJECT_DUPLICATES, NULL);
    for (size_t i = 0; i < ASSUMPTION_COUNT; i++) {
        rkre_assumption *it = &assumptions[i];
        if (json_unpack(json_array_get(json_object_get(document, "assumptions"), i), "{ss ss ss!}",
                        "name", &it->name, "reading", &it->reading, "evidence", &it->evidence) < 0)
            return;
    }
    assumption_count = ASSUMPTION_COUNT;
}

const rkre_assumption *rkre_assumptions(size_t *count)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_assumptions);
    *count = assumption_count;
    return assumptions;
}

int rkre_assumption_named(const char *name)
{
    size_t count;
    const rkre_assumption *all = rkre_assumptions(&count);
    for (size_t i = 0; i < count; i++)
        if (strcmp(all[i].name, name) == 0)
            return (int)i;
    return -1;
}

void rkre_assumed_forbid_rest(rkre_assumed *assumed)
{
    for (size_t i = 0; i < ASSUMPTION_COUNT; i++)
        assumed->uses[i].forbidden = !assumed->uses[i].tasks;
}

size_t rkre_assumed_count(const rkre_assumed *assumed)
{
    size_t count = 0;
    for (size_t i = 0; assumed && i < ASSUMPTION_COUNT; i++)
        count += assumed->uses[i].tasks != 0;
    return count;
}
