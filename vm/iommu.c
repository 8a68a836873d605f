/* The Rockchip IOMMU: a directory of 1,024 tables, each of 1,024 pages. */
#include "core/util.h"
#include "vm/machine.h"

#define SPACE_BYTES (UINT64_C(1) << 32)

enum {
    ENTRIES = 1024,
    TABLE_BYTES = ENTRIES * RKRE_PAGE, /* of addresses */
    VALID = 1,
    READABLE = 2,
    WRITABLE = 4,
    LONGEST_RUN = 64 * RKRE_PAGE,
};

static uint8_t *physical_page(const rkre_qemu *qemu, uint64_t address)
{
    bool in_memory = address >= RKRE_VM_RAM && address - RKRE_VM_RAM < qemu->memory_size &&
                     (address < RKRE_VM_REGISTERS || address >= SPACE_BYTES);
    return in_memory ? qemu->memory + (address - RKRE_VM_RAM) / RKRE_PAGE * RKRE_PAGE : NULL;
}

/* Bits 11:8 of an entry are bits 35:32 of the address, and bits 7:4 are bits 39:36. */
static uint8_t *page_of_entry(const rkre_qemu *qemu, uint64_t entry)
{
    return physical_page(qemu, (entry & 0xfffff000) | (entry & 0xf00) << 24 | (entry & 0xf0) << 32);
}

static uint32_t entry_at(const uint8_t *table, uint64_t index)
{
    uint32_t entry = 0;
    if (table)
        memcpy(&entry, table + index % ENTRIES * sizeof entry, sizeof entry);
    return entry;
}

static const uint8_t *table_of(const rkre_vm_space *space, uint64_t address)
{
    uint32_t entry = entry_at(page_of_entry(space->qemu, space->directory), address / TABLE_BYTES);
    return entry & VALID ? page_of_entry(space->qemu, entry) : NULL;
}

uint8_t *rkre_vm_page(const rkre_vm_space *space, uint64_t address, bool write)
{
    if (address >= SPACE_BYTES)
        return NULL;
    if (!space->directory)
        return physical_page(space->qemu, address);
    uint32_t entry = entry_at(table_of(space, address), address / RKRE_PAGE);
    uint32_t needed = VALID | (write ? WRITABLE : READABLE);
    return (entry & needed) == needed ? page_of_entry(space->qemu, entry) : NULL;
}

rkre_extent rkre_vm_mapped(const rkre_vm_space *space, uint64_t address)
{
    while (address < SPACE_BYTES && !rkre_vm_page(space, address, false))
        address = rkre_align(address + 1, table_of(space, address) ? RKRE_PAGE : TABLE_BYTES);
    uint64_t end = address;
    while (rkre_vm_page(space, end, false))
        end += RKRE_PAGE;
    return (rkre_extent){.offset = address, .size = end - address};
}

uint64_t rkre_vm_room(void *space, uint64_t address)
{
    if (!((const rkre_vm_space *)space)->directory)
        return SPACE_BYTES;
    return rkre_vm_mapped(space, address - address % RKRE_PAGE).size - address % RKRE_PAGE;
}

static uint8_t *map_address(void *context, uint64_t address, bool write, uint64_t *available)
{
    rkre_vm_space *space = context;
    uint64_t within = address % RKRE_PAGE, start = address - within, size = RKRE_PAGE;
    uint8_t *page = rkre_vm_page(space, start, write);
    if (!page) {
        space->faulted = true;
        space->fault_writes = write;
        space->fault_address = (uint32_t)address;
        return NULL;
    }
    if (space->observer)
        rkre_vm_observe_page(space->observer, (uint32_t)start, page, write);
    else
        while (size < LONGEST_RUN && rkre_vm_page(space, start + size, write) == page + size)
            size += RKRE_PAGE;
    *available = size - within;
    return page + within;
}

rkre_bus rkre_vm_bus(rkre_vm_space *space)
{
    return (rkre_bus){map_address, space};
}
