/* Any words and any data on the software NPU. The input is a header, the words, and then bytes that
 * are repeated to fill the other buffers. */
#include <stdlib.h>
#include <string.h>

#include "core/util.h"
#include "npu/model.h"

enum {
    BUFFERS = 6,
    SPACING = 1 << 24, /* buffer n starts at n + 1 times this; the first holds the words */
    DATA_BYTES = 20000,
    SEAM = 5003, /* where a buffer ends, and the next continues */
    MAX_WORK = 1 << 26,
};

typedef struct header {
    uint8_t soc, core, tasks, pingpong;
    uint16_t amount, words;
} header;

typedef struct memory {
    uint8_t *bytes[BUFFERS];
    size_t size[BUFFERS];
} memory;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static uint8_t *map(void *context, uint64_t address, bool write, uint64_t *available)
{
    const memory *all = context;
    uint64_t number = address / SPACING - 1, offset = address % SPACING;
    (void)write;
    if (number >= BUFFERS || offset >= all->size[number])
        return NULL;
    *available = RKRE_MIN(all->size[number], offset < SEAM ? SEAM : SIZE_MAX) - offset;
    return all->bytes[number] + offset;
}

static rkre_model *model_of(size_t id)
{
    static rkre_model *models[RKRE_MAX_SOCS];
    if (!models[id]) {
        rkre_model_options options = {.threads = 1, .max_work = MAX_WORK};
        rkre_dict *dict = rkre_dict_load(rkre_soc_at(id), NULL, NULL);
        if (!dict || !(models[id] = rkre_model_create(dict, &options, NULL)))
            abort();
    }
    rkre_model_reset(models[id]);
    return models[id];
}

static void load(memory *all, size_t number, size_t size, const uint8_t *bytes, size_t count)
{
    all->size[number] = size;
    if (!(all->bytes[number] = calloc(RKRE_MAX(size, 1), 1)))
        abort();
    for (size_t done = 0; count && done < size; done += count)
        memcpy(all->bytes[number] + done, bytes, RKRE_MIN(count, size - done));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    header head;
    if (size < sizeof head)
        return 0;
    memcpy(&head, data, sizeof head);
    data += sizeof head;
    size -= sizeof head;

    memory all;
    size_t word_bytes = RKRE_MIN(head.words * sizeof(uint64_t), size);
    load(&all, 0, word_bytes, data, word_bytes);
    for (size_t i = 1; i < BUFFERS; i++)
        load(&all, i, DATA_BYTES, data + word_bytes, size - word_bytes);

    rkre_model *model = model_of(head.soc % 3);
    rkre_kick kick = {head.core % 4, SPACING, head.amount, head.tasks,
                      .pingpong = head.pingpong & 1};
    /* The second job meets what the first left in the core. */
    for (int job = 0; job < 2; job++) {
        rkre_kick_result result;
        rkre_model_kick(model, &(rkre_bus){map, &all}, &kick, &result);
        bool done = result.end == RKRE_KICK_DONE;
        if (done ? result.task_counter != kick.task_count : !result.reason[0])
            abort();
    }
    for (size_t i = 0; i < BUFFERS; i++)
        free(all.bytes[i]);
    return 0;
}
