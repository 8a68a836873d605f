#include "decode/fields.h"

#include <string.h>

/* Whether "DPU_RDMA_RDMA_X.Y" is in `block`: "DPU_RDMA" is, and "DPU" is not. */
static bool in_block(const char *full_name, const char *block)
{
    size_t length = strlen(block);
    return strncmp(full_name, block, length) == 0 && full_name[length] == '_' &&
           (strstr(block, "_RDMA") || strncmp(full_name + length, "_RDMA", 5) != 0);
}

/* Other SoCs move fields between registers, so the only one of that name in the block will do. */
static const rkre_field *find(const rkre_dict *dict, const char *full_name)
{
    const char *name = strchr(full_name, '.') + 1;
    size_t count, matches = 0;
    const rkre_field *all = rkre_dict_fields(dict, &count), *moved = NULL;

    for (size_t i = 0; i < count; i++) {
        if (all[i].name[0] != name[0] || strcmp(all[i].name, name) != 0)
            continue;
        if (strcmp(all[i].full_name, full_name) == 0)
            return &all[i];
        if (in_block(full_name, all[i].reg->block)) {
            moved = &all[i];
            matches++;
        }
    }
    return matches == 1 ? moved : NULL;
}

void rkre_fields_find(rkre_fields *fields, const rkre_dict *dict)
{
#define FIND(member, name) fields->member = find(dict, name);
    RKRE_NAMED_FIELDS(FIND)
#undef FIND
}
