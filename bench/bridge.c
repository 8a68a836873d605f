/* bridge WORDS BYTES SUBMITS KINDS: submits a one-task job to rknpu again and again. Its operands
 * and its regcmds lie in buffers of BYTES. The job takes turns among KINDS that differ in an
 * address. */
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "core/abi.h"
#include "core/word.h"

enum {
    MAX_WORDS = 128
};

static int device;

#define ASK(name, argument)                                                                        \
    if (ioctl(device, rkre_rknpu_request(false, RKRE_RKNPU_##name, sizeof(argument)),              \
              &(argument)) < 0)                                                                    \
    exit(1)

static void *create(uint64_t size, struct rkre_rknpu_mem_create *made)
{
    *made = (struct rkre_rknpu_mem_create){.size = size,
                                           .flags = RKRE_MEM_CACHEABLE | RKRE_MEM_KERNEL_MAPPING};
    ASK(MEM_CREATE, *made);
    struct rkre_rknpu_mem_map map = {.handle = made->handle};
    ASK(MEM_MAP, map);
    void *bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, device, (off_t)map.offset);
    if (bytes == MAP_FAILED)
        exit(1);
    return bytes;
}

int main(int argc, char **argv)
{
    FILE *file = argc == 5 ? fopen(argv[1], "rb") : NULL;
    if (!file || (device = open("/dev/dri/card1", O_RDWR)) < 0)
        return 2;
    uint64_t bytes = strtoull(argv[2], NULL, 10), kinds = strtoull(argv[4], NULL, 10);
    struct rkre_rknpu_mem_create tasks, weights, data;
    struct rkre_rknpu_task *record = create(RKRE_PAGE, &tasks);
    uint64_t *words = create(bytes, &weights), *feature = words;
    create(bytes, &data);
    size_t count = fread(words, sizeof *words, MAX_WORDS, file);
    for (uint64_t *word = words; word < words + count; word++) {
        uint16_t offset = rkre_word_offset(*word);
        if (offset == 0x1070)
            feature = word;
        if (offset == 0x1110 || offset == 0x4020)
            *word =
                rkre_word_with_value(*word, (uint32_t)(offset == 0x1110 ? weights : data).dma_addr);
    }
    *record = (struct rkre_rknpu_task){.int_mask = RKRE_INT_DPU,
                                       .regcfg_amount = (uint32_t)count - RKRE_TRAILER_WORDS,
                                       .regcmd_addr = weights.dma_addr};
    for (uint64_t left = strtoull(argv[3], NULL, 10); left > 0; left--) {
        *feature = rkre_word_with_value(*feature, (uint32_t)(data.dma_addr + left % kinds * 16));
        struct rkre_rknpu_submit submit = {RKRE_JOB_PC, 6000, .task_number = 1,
                                           .task_obj_addr = tasks.obj_addr, .slots = {{0, 1}}};
        ASK(SUBMIT, submit);
    }
    return fclose(file);
}
