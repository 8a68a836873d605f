#include "npu/chain.h"

#include <stdio.h>
#include <stdlib.h>

#include "core/util.h"
#include "core/word.h"

enum {
    LINK_ALIGNMENT = 16,
    MAX_CHAIN_WORDS = 1 << 25,
    PARTNERS_SHIFT = 16,
    PARTNERS_MASK = 3,
};

typedef struct chain_link {
    uint32_t address, amount;
    bool given;
} chain_link;

/* Gives how many of the words could be read. */
static uint32_t read_words(const rkre_bus *bus, uint32_t address, uint64_t *words, uint32_t count)
{
    uint64_t done = 0, size = count * sizeof *words, available;
    for (const uint8_t *bytes;
         done < size && (bytes = bus->map(bus->context, address + done, false, &available));) {
        available = RKRE_MIN(available, size - done);
        memcpy((uint8_t *)words + done, bytes, (size_t)available);
        done += available;
    }
    return (uint32_t)(done / sizeof *words);
}

/* Cuts the task after its start word, and reads where it leads. False when it has none. */
static bool follow(rkre_task *task, chain_link *next)
{
    for (uint32_t i = 0; i < task->word_count; i++) {
        uint64_t word = task->words[i];
        if (rkre_word_is_link(word)) {
            next->address = rkre_word_value(word);
            next->given = true;
        } else if (rkre_word_is_amount(word)) {
            next->amount = rkre_word_value(word);
        } else if (rkre_word_is_start(word)) {
            task->word_count = i + 1;
            task->enable_mask = rkre_word_value(word);
            return true;
        }
    }
    return false;
}

static void empty(rkre_chain *chain)
{
    while (chain->count)
        free(chain->tasks[--chain->count].words);
    *chain->broken = '\0';
}

int rkre_chain_fetch(rkre_chain *chain, const rkre_soc *soc, const rkre_bus *bus,
                     const rkre_kick *kick)
{
    empty(chain);
    return rkre_chain_extend(chain, soc, bus, kick);
}

int rkre_chain_extend(rkre_chain *chain, const rkre_soc *soc, const rkre_bus *bus,
                      const rkre_kick *kick)
{
    size_t end = chain->count + kick->task_count;
    chain_link at = {kick->address, kick->amount, true};
    for (uint64_t total = 0; chain->count < end && !*chain->broken;) {
        uint32_t count = ((uint16_t)at.amount + 1U) * soc->amount_scale;
        if (!at.given || (total += count) > MAX_CHAIN_WORDS) {
            snprintf(chain->broken, sizeof chain->broken, "task %zu of %zu %s", chain->count - 1,
                     end,
                     at.given ? "leads to more words than rkre follows"
                              : "has no link (PC_BASE_ADDRESS) to the next");
            break;
        }
        rkre_task *task = RKRE_PUSH(chain->tasks, chain->count, chain->capacity);
        if (!task || !(task->words = malloc(count * sizeof *task->words)))
            return -1;
        task->index = (uint32_t)chain->count - 1;
        task->address = at.address & ~(uint32_t)(LINK_ALIGNMENT - 1);
        uint32_t readable = read_words(bus, (uint32_t)task->address, task->words, count);
        task->word_count = readable;
        at = (chain_link){0};
        bool starts = follow(task, &at);
        task->amount =
            RKRE_MAX(starts ? task->word_count : count, RKRE_TRAILER_WORDS) - RKRE_TRAILER_WORDS;
        if (!starts)
            snprintf(chain->broken, sizeof chain->broken, "the %u words of task %u, at 0x%08x, %s",
                     count, task->index, (uint32_t)task->address,
                     readable < count ? "leave every buffer" : "end before a start word");
    }
    return 0;
}

void rkre_chain_free(rkre_chain *chain)
{
    empty(chain);
    free(chain->tasks);
    *chain = (rkre_chain){0};
}

uint32_t rkre_tasks_cores(const rkre_task *tasks, size_t count)
{
    uint32_t partners = 0;
    for (const rkre_task *task = tasks; task < tasks + count; task++)
        for (uint32_t i = task->amount; i < task->word_count; i++)
            if (rkre_word_is_amount(task->words[i]))
                partners = RKRE_MAX(partners, rkre_word_value(task->words[i]) >> PARTNERS_SHIFT &
                                                  PARTNERS_MASK);
    return partners + 1;
}
