/* Drives the software NPU with no driver between. `model_kick SOC FILE [THREADS [MAX_WORK]]` takes
 * FILE for memory, and obeys lines on standard input:
 *   map ADDRESS SIZE OFFSET    a buffer, at OFFSET in the file
 *   unmap                      drops every buffer
 *   reset
 *   kick CORE ADDRESS AMOUNT TASKS BASE PINGPONG    answers "END COUNTER STATUS REASON" */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "npu/model.h"

typedef struct buffer {
    uint64_t address, size, offset;
} buffer;

typedef struct memory {
    uint8_t *bytes;
    buffer buffers[64];
    size_t count;
} memory;

static uint8_t *map(void *context, uint64_t address, bool write, uint64_t *available)
{
    const memory *all = context;
    (void)write;
    for (const buffer *one = all->buffers; one < all->buffers + all->count; one++) {
        if (address - one->address < one->size) {
            *available = one->address + one->size - address;
            return all->bytes + one->offset + (address - one->address);
        }
    }
    return NULL;
}

static rkre_assumed assumed;

static void obey(rkre_model *model, memory *all, char *line)
{
    static const char *const ends[] = {"done", "hang", "unsupported"};
    uint64_t number[6];
    char *rest = line + strcspn(line, " \n");
    for (size_t i = 0; i < 6; i++)
        number[i] = strtoull(rest, &rest, 0);
    if (!strncmp(line, "map", 3) && all->count < 64) {
        all->buffers[all->count++] = (buffer){number[0], number[1], number[2]};
    } else if (!strncmp(line, "unmap", 5)) {
        all->count = 0;
    } else if (!strncmp(line, "reset", 5)) {
        rkre_model_reset(model);
    } else {
        rkre_kick kick = {number[0], number[1], number[2],
                          number[3], number[4], .pingpong = number[5]};
        rkre_kick_result result;
        rkre_model_kick(model, &(rkre_bus){map, all}, &kick, &result);
        printf("%s %u %u ", ends[result.end], result.task_counter, result.raw_status);
        size_t count;
        const rkre_assumption *names = rkre_assumptions(&count);
        for (size_t i = 0; i < count; i++)
            if (assumed.uses[i].tasks)
                printf("%s,", names[i].name);
        printf(", %s\n", result.reason);
        memset(&assumed, 0, sizeof assumed);
        fflush(stdout);
    }
}

int main(int argc, char **argv)
{
    if (argc < 3)
        return 2;
    rkre_error err = {"cannot map the file"};
    rkre_model_options options = {.threads = argc > 3 ? strtoul(argv[3], NULL, 0) : 0,
                                  .max_work = argc > 4 ? strtoull(argv[4], NULL, 0) : 0,
                                  .assumed = &assumed};
    const rkre_soc *soc = rkre_soc_by_name(argv[1], &err);
    rkre_dict *dict = soc ? rkre_dict_load(soc, NULL, &err) : NULL;
    rkre_model *model = dict ? rkre_model_create(dict, &options, &err) : NULL;
    int fd = open(argv[2], O_RDWR);
    size_t size = (size_t)lseek(fd, 0, SEEK_END);
    memory all = {.bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0)};
    if (!model || all.bytes == MAP_FAILED) {
        fprintf(stderr, "%s\n", err.text);
        return 2;
    }
    char line[256];
    while (fgets(line, sizeof line, stdin))
        obey(model, &all, line);
    rkre_model_free(model);
    rkre_dict_free(dict);
    return 0;
}
