/* What the registers and the IOMMU's tables tell of a job. Each directory is a domain, and each run
 * of mapped pages a buffer, since nothing shows where a driver's buffers meet. Without an IOMMU one
 * buffer spans all the pages in use. Contents are those of the pages that a kick used. */
#include <stdlib.h>

#include "core/util.h"
#include "vm/machine.h"

typedef struct used_page {
    uint32_t address;
    bool written;
    const uint8_t *now;
    uint8_t *before; /* with a capture */
} used_page;

struct rkre_vm_observer {
    const rkre_soc *soc;
    const rkre_vm_options *options;
    rkre_map domains; /* by directory */
    rkre_buffer *buffers;
    size_t buffer_count, buffer_capacity;
    uint32_t last_id;
    used_page *pages;
    size_t page_count, page_capacity;
    rkre_map places; /* in `pages`, by address */
    uint64_t start_ns;
    rkre_error failure;
};

uint32_t rkre_vm_unknown(rkre_driver driver)
{
    /* rocket kicks each task alone, so which of them make up a job does not show. */
    return RKRE_UNKNOWN_SYNCS | (driver == RKRE_DRIVER_ROCKET ? RKRE_UNKNOWN_SUBMITS : 0);
}

rkre_vm_observer *rkre_vm_observer_create(const rkre_soc *soc, const rkre_vm_options *options,
                                          rkre_error *err)
{
    rkre_vm_observer *observer = calloc(1, sizeof *observer);
    if (observer)
        *observer = (rkre_vm_observer){.soc = soc, .options = options, .start_ns = rkre_now_ns()};
    else
        rkre_error_set(err, "out of memory");
    return observer;
}

static void forget_pages(rkre_vm_observer *observer)
{
    while (observer->page_count)
        free(observer->pages[--observer->page_count].before);
    rkre_map_free(&observer->places);
}

int rkre_vm_observer_finish(rkre_vm_observer *observer, rkre_error *err)
{
    if (!observer)
        return 0;
    int result = *observer->failure.text ? rkre_fail(err, "%s", observer->failure.text) : 0;
    forget_pages(observer);
    rkre_map_free(&observer->domains);
    free(observer->pages);
    free(observer->buffers);
    free(observer);
    return result;
}

static void out_of_memory(rkre_vm_observer *observer)
{
    rkre_error_set(&observer->failure, "out of memory");
}

static void tell(rkre_vm_observer *observer, rkre_event event)
{
    const rkre_vm_options *options = observer->options;
    event.time_ns = rkre_now_ns() - observer->start_ns;
    /* The bytes of data do not last, as an observer's would have to. */
    if (options->npu.observe && event.kind != RKRE_EVENT_DATA)
        options->npu.observe(options->npu.context, &event);
    if (options->capture && !*observer->failure.text)
        rkre_writer_add(options->capture, &event, &observer->failure);
}

void rkre_vm_observe_page(rkre_vm_observer *observer, uint32_t address, const uint8_t *page,
                          bool write)
{
    const uint64_t *place = rkre_map_get(&observer->places, address);
    if (place) {
        observer->pages[*place].written |= write;
        return;
    }
    used_page used = {address, write, page, observer->options->capture ? malloc(RKRE_PAGE) : NULL};
    if ((observer->options->capture && !used.before) ||
        !RKRE_RESERVE(observer->pages, observer->page_capacity, observer->page_count + 1) ||
        !rkre_map_put(&observer->places, address, observer->page_count)) {
        free(used.before);
        out_of_memory(observer);
        return;
    }
    if (used.before)
        memcpy(used.before, page, RKRE_PAGE);
    observer->pages[observer->page_count++] = used;
}

static int by_address(const void *a, const void *b)
{
    uint32_t first = ((const used_page *)a)->address, second = ((const used_page *)b)->address;
    return (first > second) - (first < second);
}

/* The first buffer that the space holds from `address` on. */
static rkre_extent next_buffer(const rkre_vm_observer *observer, const rkre_vm_space *space,
                               uint64_t address)
{
    if (space->directory)
        return rkre_vm_mapped(space, address);
    if (!observer->page_count || address > observer->pages[0].address)
        return (rkre_extent){0};
    uint64_t start = observer->pages[0].address;
    uint64_t end = observer->pages[observer->page_count - 1].address + (uint64_t)RKRE_PAGE;
    return (rkre_extent){.offset = start, .size = end - start};
}

static const rkre_buffer *buffer_at(const rkre_vm_observer *observer, uint32_t domain,
                                    uint64_t address)
{
    for (size_t i = 0; i < observer->buffer_count; i++) {
        const rkre_buffer *buffer = &observer->buffers[i];
        if (buffer->domain == domain && address - buffer->address < buffer->size)
            return buffer;
    }
    return NULL;
}

static void update_buffers(rkre_vm_observer *observer, const rkre_vm_space *space, uint32_t domain)
{
    for (size_t i = observer->buffer_count; i-- > 0;) {
        rkre_buffer *old = &observer->buffers[i];
        if (old->domain != domain)
            continue;
        rkre_extent run =
            next_buffer(observer, space, old->address - (old->address ? RKRE_PAGE : 0));
        if (run.offset == old->address && run.size == old->size)
            continue;
        tell(observer, (rkre_event){.kind = RKRE_EVENT_FREE, .buffer = *old});
        *old = observer->buffers[--observer->buffer_count];
    }
    for (rkre_extent run = {0}; (run = next_buffer(observer, space, run.offset + run.size)).size;) {
        if (buffer_at(observer, domain, run.offset))
            continue;
        rkre_buffer *buffer =
            RKRE_PUSH(observer->buffers, observer->buffer_count, observer->buffer_capacity);
        if (!buffer) {
            out_of_memory(observer);
            return;
        }
        *buffer = (rkre_buffer){
            .id = ++observer->last_id, .domain = domain, .address = run.offset, .size = run.size};
        tell(observer, (rkre_event){.kind = RKRE_EVENT_BUFFER, .buffer = *buffer});
    }
}

/* What the pages held before the kick, or what it left in those that it wrote. */
static void tell_contents(rkre_vm_observer *observer, uint32_t domain, bool by_device)
{
    if (!observer->options->capture)
        return;
    rkre_extent extents[256];
    rkre_data data = {.by_device = by_device, .extents = extents};
    for (size_t i = 0; i < observer->page_count; i++) {
        const used_page *page = &observer->pages[i];
        const rkre_buffer *buffer = buffer_at(observer, domain, page->address);
        if (!buffer || (by_device && !page->written))
            continue;
        if (data.extent_count &&
            (data.buffer != buffer->id || data.extent_count == RKRE_COUNT(extents))) {
            tell(observer, (rkre_event){.kind = RKRE_EVENT_DATA, .data = data});
            data.extent_count = 0;
        }
        data.buffer = buffer->id;
        extents[data.extent_count++] = (rkre_extent){page->address - buffer->address, RKRE_PAGE,
                                                     .bytes = by_device ? page->now : page->before};
    }
    if (data.extent_count)
        tell(observer, (rkre_event){.kind = RKRE_EVENT_DATA, .data = data});
}

static void tell_submit(rkre_vm_observer *observer, const rkre_vm_kick *const *kicks, size_t count,
                        uint32_t domain)
{
    const rkre_kick *first = &kicks[0]->kick;
    rkre_submit submit = {
        .id = first->submit,
        .flags = RKRE_JOB_PC | (first->pingpong ? RKRE_JOB_PINGPONG : 0),
        .timeout = 6000,
        .domain = domain,
        .base = first->base,
    };
    rkre_slot slots[RKRE_MAX_CORES] = {{0}};
    size_t capacity = 0;
    uint32_t next = 0;
    for (size_t i = 0; i < count; next += kicks[i++]->kick.task_count) {
        const rkre_chain *chain = &kicks[i]->chain;
        slots[kicks[i]->kick.core] = (rkre_slot){next, kicks[i]->kick.task_count};
        for (size_t n = 0; n < chain->count; n++) {
            rkre_task *task = RKRE_PUSH(submit.tasks, submit.task_count, capacity);
            if (!task) {
                out_of_memory(observer);
                break;
            }
            *task = chain->tasks[n];
            task->index += next;
            task->int_clear = RKRE_INT_ALL;
            task->int_mask =
                n + 1 == chain->count ? kicks[i]->int_mask : rkre_int_mask_of(task->enable_mask);
        }
    }
    rkre_submit_on_cores(&submit, slots);
    tell(observer, (rkre_event){.kind = RKRE_EVENT_SUBMIT, .submit = submit});
    free(submit.tasks);
}

void rkre_vm_observe_kicks(rkre_vm_observer *observer, const rkre_vm_space *space,
                           const rkre_vm_kick *const *kicks, size_t count, rkre_done done)
{
    const uint64_t *known = rkre_map_get(&observer->domains, space->directory);
    uint32_t domain = (uint32_t)(known ? *known : observer->domains.count);
    if (!rkre_map_put(&observer->domains, space->directory, domain))
        out_of_memory(observer);
    if (observer->page_count)
        qsort(observer->pages, observer->page_count, sizeof *observer->pages, by_address);
    update_buffers(observer, space, domain);
    tell_contents(observer, domain, false);
    tell_submit(observer, kicks, count, domain);
    tell(observer, (rkre_event){.kind = RKRE_EVENT_DONE, .done = done});
    tell_contents(observer, domain, true);
    if (!done.error)
        tell(observer, (rkre_event){.kind = RKRE_EVENT_OUTPUTS, .done.submit = done.submit});
    forget_pages(observer);
}
