/* Pointers by 64-bit key. A zeroed table is empty. */
#ifndef RKRE_SHIM_RECORDER_TABLE_H
#define RKRE_SHIM_RECORDER_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct table {
    struct table_entry {
        uint64_t key;
        void *value; /* NULL in an empty entry */
    } * entries;
    size_t count, capacity;
};

void *table_get(const struct table *table, uint64_t key);
/* Adds or replaces. False when out of memory. */
bool table_put(struct table *table, uint64_t key, void *value);
/* Removes `key` if it leads to `value`; it may have been reused since. */
void table_remove(struct table *table, uint64_t key, const void *value);
void table_clear(struct table *table);

#endif
