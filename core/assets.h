/* Data files built into the program: every .json, .md, .html, .css and .js below a source folder.
 * librkre has the .json files alone. */
#ifndef RKRE_CORE_ASSETS_H
#define RKRE_CORE_ASSETS_H

#include <stddef.h>

typedef struct rkre_asset_entry {
    const char *path, *bytes;
    size_t size;
} rkre_asset_entry;

/* Made by tools/embed.sh. The last entry has no path. */
extern const rkre_asset_entry rkre_assets[];

/* The NUL-terminated bytes of `path` ("dict/rk3588/registers.json"), or NULL. `size` may be NULL.
 */
const char *rkre_asset(const char *path, size_t *size);

#endif
