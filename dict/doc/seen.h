/* The values that programs were seen to write, as in a dictionary's seen.json. */
#ifndef RKRE_DICT_DOC_SEEN_H
#define RKRE_DICT_DOC_SEEN_H

#include <jansson.h>

#include "core/event.h"
#include "dict/dict.h"

typedef struct rkre_seen rkre_seen;

rkre_seen *rkre_seen_create(const rkre_dict *dict, rkre_error *err);
void rkre_seen_free(rkre_seen *seen);
int rkre_seen_add(rkre_seen *seen, const rkre_task *task, rkre_error *err);
/* The file, which the caller releases. Addresses are left out, as they say nothing of the chip. */
json_t *rkre_seen_file(const rkre_seen *seen, size_t file_count, rkre_error *err);

#endif
