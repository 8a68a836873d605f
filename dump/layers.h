/* A network's layers as a table for people. */
#ifndef RKRE_DUMP_LAYERS_H
#define RKRE_DUMP_LAYERS_H

#include "decode/layers.h"

/* `chosen` may be NULL for all. With `details`, each row is followed by its tensors, its attributes
 * and what its tasks compute. */
void rkre_layer_table_text(const rkre_layer_table *table, const bool *chosen, bool details,
                           rkre_text *text);

#endif
