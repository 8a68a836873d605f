#include "core/assets.h"

#include <string.h>

const char *rkre_asset(const char *path, size_t *size)
{
    for (const rkre_asset_entry *entry = rkre_assets; entry->path; entry++) {
        if (strcmp(entry->path, path) != 0)
            continue;
        if (size)
            *size = entry->size;
        return entry->bytes;
    }
    return NULL;
}
