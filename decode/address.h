/* Device addresses for people to read. */
#ifndef RKRE_DECODE_ADDRESS_H
#define RKRE_DECODE_ADDRESS_H

#include "core/memory.h"
#include "core/text.h"

/* Appends the buffer's role, or "buf3". */
void rkre_buffer_text(const rkre_buffer *buffer, rkre_text *text);
/* Appends "a+0x40" for a buffer with a role, "buf3+0x40" for another, and otherwise the address
 * itself, in which case it returns false. */
bool rkre_address_text(const rkre_memory *memory, uint32_t domain, uint64_t address,
                       rkre_text *text);

#endif
