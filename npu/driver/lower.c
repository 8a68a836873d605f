/* The virtual rknpu on top of another device (npu/lower.h): its buffers, and its jobs. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "core/digits.h"
#include "core/file.h"
#include "core/util.h"
#include "core/word.h"
#include "npu/chain.h"
#include "npu/driver/internal.h"

/* The descriptors and mappings of a kernel's dma-buf; 0 for one of a virtual driver. */
static uint64_t count_references(int fd)
{
    static const char key[] = "\ncount:\t";
    char path[48];
    rkre_text about = {0};
    snprintf(path, sizeof path, "/proc/self/fdinfo/%d", fd);
    const char *at = rkre_file_read(path, RKRE_PAGE, &about, NULL) == 0
                         ? strstr(rkre_text_string(&about), key)
                         : NULL;
    uint64_t count = at ? (uint64_t)rkre_leading_number(at + strlen(key), 10) : 0;
    rkre_text_free(&about);
    return count;
}

int rkre_vlower_create(rkre_vdriver *driver, rkre_vobject *object)
{
    rkre_lower *lower = driver->options.lower;
    rkre_vspace *space = &driver->domains[driver->attached_domain];
    rkre_error err;
    struct stat status;
    if (!(object->lower = lower->create(lower, object->size, space->id, &err))) {
        rkre_vlog(driver, "refused %s", err.text);
        return -ENOMEM;
    }
    object->fd = object->lower->fd;
    object->bytes = object->lower->bytes;
    if (fstat(object->fd, &status) != 0 ||
        rkre_vranges_put(&space->ranges, object->lower->address, object->size, object) < 0)
        return -ENOMEM;
    object->inode = status.st_ino;
    object->file_system = status.st_dev;
    object->own_references = count_references(object->fd);
    object->space = space;
    object->address = object->lower->address;
    rkre_vobserve_buffer(driver, object, RKRE_EVENT_BUFFER);
    return 0;
}

bool rkre_vlower_is_shared(const rkre_vobject *object)
{
    return count_references(object->fd) > object->own_references;
}

int rkre_vlower_sync(rkre_vdriver *driver, rkre_vobject *object, uint32_t direction, bool whole)
{
    rkre_error err;
    if (driver->options.lower->sync(object->lower, direction, whole, &err) == 0)
        return 0;
    rkre_vlog(driver, "refused a sync: %s", err.text);
    return -EIO;
}

static uint8_t *map_for_cpu(void *context, uint64_t address, bool write, uint64_t *available)
{
    (void)write;
    const rkre_vobject *object = rkre_vobject_by_address(context, address);
    if (!object)
        return NULL;
    *available = object->address + object->size - address;
    return object->bytes + (address - object->address);
}

/* The buffers of a job, each kept from being destroyed while the driver's lock is let go. */
typedef struct held {
    rkre_lower_use *uses;
    rkre_vobject **objects;
    size_t count, use_capacity, object_capacity;
} held;

static bool hold(held *list, rkre_vobject *object, bool written)
{
    size_t at = list->count;
    while (at && list->objects[at - 1] != object)
        at--;
    if (at) {
        list->uses[at - 1].written |= written;
        return true;
    }
    if (!RKRE_RESERVE(list->uses, list->use_capacity, list->count + 1) ||
        !RKRE_RESERVE(list->objects, list->object_capacity, list->count + 1))
        return false;
    object->pins++;
    list->uses[list->count] =
        (rkre_lower_use){object->lower, written, !(object->flags & RKRE_MEM_CACHEABLE)};
    list->objects[list->count++] = object;
    return true;
}

static bool hold_named(const rkre_vdriver *driver, const rkre_vspace *space,
                       const rkre_chain *chain, uint32_t base, held *list)
{
    for (const rkre_task *task = chain->tasks; task < chain->tasks + chain->count; task++) {
        for (const uint64_t *word = task->words; word < task->words + task->word_count; word++) {
            const rkre_register *reg = rkre_dict_at(driver->dict, rkre_word_offset(*word));
            if (!reg || !reg->address || reg->offset >> 12 == RKRE_BLOCK_PC)
                continue;
            int64_t address = rkre_field_quantity(reg->address, rkre_word_value(*word));
            rkre_vobject *object = rkre_vobject_by_address(space, (uint32_t)address + base);
            if (object && !hold(list, object, reg->address->written))
                return false;
        }
    }
    return true;
}

static void run_chain(rkre_vdriver *driver, rkre_vspace *space, const rkre_kick *kick,
                      const rkre_chain *chain, uint32_t timeout_ms, rkre_kick_result *result)
{
    rkre_lower *lower = driver->options.lower;
    held list = {0};
    if (hold_named(driver, space, chain, kick->base, &list)) {
        rkre_lower_job job = {space->id,    kick->base, timeout_ms, chain->tasks,
                              chain->count, list.uses,  list.count};
        pthread_mutex_unlock(&driver->lock);
        lower->run(lower, &job, result);
        pthread_mutex_lock(&driver->lock);
    }
    for (size_t i = 0; i < list.count; i++) {
        list.objects[i]->pins--;
        rkre_vobject_settle(driver, list.objects[i]);
    }
    free(list.uses);
    free(list.objects);
}

/* False when the kick cannot be sent, with the reason. */
static bool fetch(const rkre_vdriver *driver, rkre_vspace *space, const rkre_kick *kick,
                  rkre_chain *chain, rkre_kick_result *result)
{
    size_t before = chain->count;
    if (rkre_chain_extend(chain, driver->soc, &(rkre_bus){map_for_cpu, space}, kick) < 0)
        return false;
    uint32_t cores = rkre_tasks_cores(chain->tasks + before, chain->count - before);
    if (*chain->broken) {
        result->end = RKRE_KICK_HANG;
        snprintf(result->reason, sizeof result->reason, "%s", chain->broken);
    } else if (cores > 1) {
        snprintf(result->reason, sizeof result->reason,
                 "its %u cores wait for each other, and rocket cannot start cores together; ask "
                 "the runtime for one core",
                 cores);
    }
    return !*chain->broken && cores == 1;
}

size_t rkre_vlower_kick(rkre_vdriver *driver, rkre_vspace *space, const rkre_kick *kicks,
                        size_t count, uint32_t timeout_ms, rkre_kick_result *result)
{
    const rkre_kick_result no_memory = {RKRE_KICK_UNSUPPORTED, .reason = "out of memory"};
    rkre_chain chains[RKRE_MAX_CORES] = {{0}};
    size_t at = 0;
    *result = no_memory;
    while (at < count && fetch(driver, space, &kicks[at], &chains[kicks[at].core], result))
        at++;
    for (size_t i = at < count ? count : 0; i < count; i++) {
        if (i && kicks[i].core == kicks[i - 1].core)
            continue;
        *result = no_memory;
        run_chain(driver, space, &kicks[i], &chains[kicks[i].core], timeout_ms, result);
        at = i;
        if (result->end != RKRE_KICK_DONE)
            break;
        result->raw_status = RKRE_VFIRST_OF_EACH_PAIR;
    }
    for (size_t core = 0; core < RKRE_MAX_CORES; core++)
        rkre_chain_free(&chains[core]);
    return at;
}
