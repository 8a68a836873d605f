#include "shim/recorder/table.h"

#include "shim/recorder/system.h"

static size_t home(const struct table *table, uint64_t key)
{
    key = (key ^ key >> 29) * 0x9e3779b97f4a7c15U;
    return (size_t)(key >> 32) & (table->capacity - 1);
}

/* The entry of `key`, or the empty one where it belongs. */
static struct table_entry *place(const struct table *table, uint64_t key)
{
    size_t at = home(table, key);
    while (table->entries[at].value && table->entries[at].key != key)
        at = (at + 1) & (table->capacity - 1);
    return &table->entries[at];
}

void *table_get(const struct table *table, uint64_t key)
{
    return table->count ? place(table, key)->value : NULL;
}

static bool grow(struct table *table)
{
    struct table larger = {.count = table->count};
    larger.capacity = table->capacity ? 2 * table->capacity : 16;
    larger.entries = sys_allocate(larger.capacity * sizeof *larger.entries);
    if (!larger.entries)
        return false;
    for (size_t i = 0; i < table->capacity; i++)
        if (table->entries[i].value)
            *place(&larger, table->entries[i].key) = table->entries[i];
    table_clear(table);
    *table = larger;
    return true;
}

bool table_put(struct table *table, uint64_t key, void *value)
{
    if (2 * table->count >= table->capacity && !grow(table))
        return false;
    struct table_entry *entry = place(table, key);
    table->count += !entry->value;
    *entry = (struct table_entry){key, value};
    return true;
}

void table_remove(struct table *table, uint64_t key, const void *value)
{
    if (!value || table_get(table, key) != value)
        return;
    size_t mask = table->capacity - 1;
    size_t hole = (size_t)(place(table, key) - table->entries);
    /* Entries that had to pass over this one move back, so that no search stops early. */
    for (size_t at = (hole + 1) & mask; table->entries[at].value; at = (at + 1) & mask) {
        if (((at - home(table, table->entries[at].key)) & mask) < ((at - hole) & mask))
            continue;
        table->entries[hole] = table->entries[at];
        hole = at;
    }
    table->entries[hole].value = NULL;
    table->count--;
}

void table_clear(struct table *table)
{
    sys_release(table->entries, table->capacity * sizeof *table->entries);
    *table = (struct table){0};
}
