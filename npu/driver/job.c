/* What both drivers do to run tasks: start a core on a domain, and wait for its interrupt. */
#include <stdio.h>

#include "npu/driver/internal.h"

const char *const rkre_fault_names[RKRE_FAULT_COUNT] = {"refused",    "timeout",     "hang",
                                                        "wrong-data", "unsupported", "driver"};

typedef struct domain_bus {
    const rkre_vdriver *driver;
    const rkre_vspace *space;
} domain_bus;

static uint8_t *map_address(void *context, uint64_t address, bool write, uint64_t *available)
{
    const domain_bus *bus = context;
    rkre_vobject *object = rkre_vobject_by_address(bus->space, address);
    uint8_t *bytes = object ? rkre_vcache_device_view(bus->driver, object, write) : NULL;
    if (!bytes)
        return NULL;
    *available = object->address + object->size - address;
    return bytes + (address - object->address);
}

/* The kernel counts either bit of a pair as both. */
static uint32_t whole_pairs(uint32_t status)
{
    uint32_t pairs = (status | status >> 1) & RKRE_VFIRST_OF_EACH_PAIR;
    return pairs | pairs << 1;
}

bool rkre_vjudge_interrupt(uint32_t int_mask, rkre_kick_result *result)
{
    if (int_mask && whole_pairs(result->raw_status & int_mask) == int_mask)
        return true;
    result->end = RKRE_KICK_HANG;
    result->field = NULL;
    snprintf(result->reason, sizeof result->reason,
             "the tasks finished with status 0x%x, but the driver waits for int_mask 0x%x",
             result->raw_status, int_mask);
    return false;
}

size_t rkre_vjob_kick(rkre_vdriver *driver, rkre_vspace *space, const rkre_kick *kicks,
                      const uint32_t *int_masks, size_t count, rkre_kick_result *result)
{
    size_t last = count - 1;
    if (!driver->model) {
        *result = (rkre_kick_result){.task_counter = kicks[last].task_count,
                                     .raw_status = (int_masks ? int_masks[last] : 0) &
                                                   RKRE_VFIRST_OF_EACH_PAIR};
        return last;
    }
    domain_bus domain = {driver, space};
    rkre_kick_result results[RKRE_MAX_CORES];
    last = rkre_model_kick_together(driver->model, &(rkre_bus){map_address, &domain}, kicks, count,
                                    results);
    for (size_t i = 0; i < count && results[last].end == RKRE_KICK_DONE; i++) {
        if (*results[i].reason)
            rkre_vreport(&driver->options, kicks[i].submit, kicks[i].core,
                         kicks[i].first_task + results[i].reason_task, &results[i]);
        if (int_masks)
            rkre_vjudge_interrupt(int_masks[i], &results[i]);
        if (results[i].end != RKRE_KICK_DONE)
            last = i;
    }
    *result = results[last];
    if (result->end != RKRE_KICK_DONE)
        rkre_vjob_reset(driver);
    return last;
}

void rkre_vreport(const rkre_vdriver_options *options, uint32_t submit, uint32_t core,
                  uint32_t task, const rkre_kick_result *result)
{
    static const struct {
        rkre_fault_kind kind;
        const char *verdict;
    } ends[] = {
        [RKRE_KICK_DONE] = {RKRE_FAULT_WRONG_DATA, "would give wrong data"},
        [RKRE_KICK_HANG] = {RKRE_FAULT_HANG, "would hang"},
        [RKRE_KICK_UNSUPPORTED] = {RKRE_FAULT_UNSUPPORTED, "is unsupported"},
    };
    if (!options->log)
        return;
    char line[512];
    if (options->lower)
        snprintf(line, sizeof line, "submit %u %s on %s, at task %u or later: %s", submit,
                 result->end == RKRE_KICK_HANG ? "hung" : "cannot run", options->lower->name, task,
                 result->reason);
    else
        snprintf(line, sizeof line, "submit %u %s (model) at task %u on core %u: %s", submit,
                 ends[result->end].verdict, task, core, result->reason);
    options->log(options->context, &(rkre_fault){ends[result->end].kind, submit, core, task,
                                                 result->field, result->reason, line});
}

void rkre_vjob_reset(rkre_vdriver *driver)
{
    if (driver->model)
        rkre_model_reset(driver->model);
}
