#include "core/map.h"

#include <stdlib.h>

#include "core/util.h"

struct rkre_map_entry {
    uint64_t key, value;
    bool used;
};

/* The entry of `key`, or the free one where it belongs. */
static struct rkre_map_entry *locate(const rkre_map *map, uint64_t key)
{
    uint64_t state = key;
    size_t mask = map->capacity - 1;
    size_t at = rkre_random(&state) & mask;
    while (map->entries[at].used && map->entries[at].key != key)
        at = (at + 1) & mask;
    return &map->entries[at];
}

static bool grow(rkre_map *map)
{
    rkre_map grown = {.count = map->count, .capacity = map->capacity ? map->capacity * 2 : 16};
    grown.entries = calloc(grown.capacity, sizeof *grown.entries);
    if (!grown.entries)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (map->entries[i].used)
            *locate(&grown, map->entries[i].key) = map->entries[i];
    free(map->entries);
    *map = grown;
    return true;
}

uint64_t *rkre_map_get(const rkre_map *map, uint64_t key)
{
    if (!map->count)
        return NULL;
    struct rkre_map_entry *entry = locate(map, key);
    return entry->used ? &entry->value : NULL;
}

bool rkre_map_put(rkre_map *map, uint64_t key, uint64_t value)
{
    if (map->count >= map->capacity / 4 * 3 && !grow(map))
        return false;
    struct rkre_map_entry *entry = locate(map, key);
    map->count += !entry->used;
    *entry = (struct rkre_map_entry){key, value, true};
    return true;
}

void rkre_map_free(rkre_map *map)
{
    free(map->entries);
    *map = (rkre_map){0};
}
