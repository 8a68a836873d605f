/* `model_traffic MODEL.rknn` runs each task of the model on the software NPU, and prints a line of
 * "LAYER READ WRITTEN": the bytes that the task touched, or -1 twice if it did not finish. The bus
 * hands out one unit at a time, and counts those that it has not handed to this task before. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "formats/open.h"
#include "npu/model.h"

enum {
    UNIT = 8
};

typedef struct bus {
    uint64_t start, size;
    uint8_t *bytes;
    uint32_t *stamps[2]; /* by unit: the last task that read it, and that wrote it */
    uint32_t stamp;
    const rkre_task *task;
    int64_t moved[2];
} bus;

static uint8_t *map(void *context, uint64_t address, bool write, uint64_t *available)
{
    bus *b = context;
    uint64_t offset = address - b->start;
    if (offset >= b->size)
        return NULL;
    bool is_regcmd = !write && address - b->task->address < b->task->word_count * sizeof(uint64_t);
    if (!is_regcmd && b->stamps[write][offset / UNIT] != b->stamp)
        b->moved[write] += UNIT;
    b->stamps[write][offset / UNIT] = b->stamp;
    *available = UNIT - offset % UNIT;
    return b->bytes + offset;
}

/* The buffers as one piece of memory. */
static bool load(bus *b, const rkre_memory *memory)
{
    size_t count = rkre_memory_live_count(memory);
    const rkre_buffer *last = rkre_memory_live(memory, count - 1);
    b->start = rkre_memory_live(memory, 0)->address;
    b->size = last->address + last->size - b->start;
    b->bytes = calloc(b->size, 1);
    for (int write = 0; write < 2; write++)
        b->stamps[write] = calloc(b->size / UNIT, sizeof *b->stamps[write]);
    for (size_t i = 0; b->bytes && i < count; i++) {
        const rkre_buffer *buffer = rkre_memory_live(memory, i);
        rkre_memory_read(buffer, 0, b->bytes + (buffer->address - b->start), buffer->size);
    }
    return b->bytes && b->stamps[0] && b->stamps[1];
}

static void run(rkre_model *model, const rkre_soc *soc, bus *b, const rkre_task *task)
{
    b->task = task;
    b->stamp++;
    b->moved[0] = b->moved[1] = 0;
    rkre_kick kick = {.address = (uint32_t)task->address,
                      .amount = (task->word_count + soc->amount_scale - 1) / soc->amount_scale - 1,
                      .task_count = 1};
    rkre_kick_result result;
    rkre_model_kick(model, &(rkre_bus){map, b}, &kick, &result);
    if (result.end != RKRE_KICK_DONE)
        b->moved[0] = b->moved[1] = -1;
    printf("%u %" PRId64 " %" PRId64 " %s\n", task->op_idx, b->moved[0], b->moved[1],
           result.reason);
}

int main(int argc, char **argv)
{
    rkre_error err = {"name a model that fits in memory"};
    rkre_reader *reader =
        argc == 2 ? rkre_open(argv[1], &(rkre_open_options){.placed = true}, &err) : NULL;
    const rkre_soc *soc = reader ? rkre_reader_header(reader)->soc : NULL;
    rkre_dict *dict = soc ? rkre_dict_load(soc, NULL, &err) : NULL;
    rkre_model *model =
        dict ? rkre_model_create(dict, &(rkre_model_options){.threads = 1}, &err) : NULL;
    bus b = {0};
    const rkre_event *event;
    int more = model ? 1 : -1;
    while (more > 0 && (more = rkre_reader_next(reader, &event, &err)) > 0) {
        if (event->kind != RKRE_EVENT_SUBMIT)
            continue;
        if (!b.bytes && !load(&b, rkre_reader_memory(reader)))
            more = -1;
        for (size_t i = 0; more > 0 && i < event->submit.task_count; i++)
            run(model, soc, &b, &event->submit.tasks[i]);
    }
    if (more < 0)
        fprintf(stderr, "%s\n", err.text);
    free(b.bytes);
    free(b.stamps[0]);
    free(b.stamps[1]);
    rkre_model_free(model);
    rkre_dict_free(dict);
    rkre_reader_free(reader);
    return more < 0 ? 2 : 0;
}
