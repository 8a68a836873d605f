/* A hash map from 64-bit keys to 64-bit values. A zeroed map is empty. */
#ifndef RKRE_CORE_MAP_H
#define RKRE_CORE_MAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct rkre_map {
    struct rkre_map_entry *entries;
    size_t count, capacity;
} rkre_map;

/* The value of `key`, or NULL. The pointer lasts until the next put. */
uint64_t *rkre_map_get(const rkre_map *map, uint64_t key);
/* Adds or replaces. False when out of memory. */
bool rkre_map_put(rkre_map *map, uint64_t key, uint64_t value);
/* Releases the entries and leaves an empty map. */
void rkre_map_free(rkre_map *map);

#endif
