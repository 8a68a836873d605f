#include "dump/address.h"

bool rkre_address_text(const rkre_memory *memory, uint32_t domain, uint64_t address,
                       rkre_text *text)
{
    const rkre_buffer *buffer = rkre_memory_find(memory, domain, address);
    if (buffer && buffer->role[0]) {
        rkre_text_safe(text, buffer->role);
    } else if (buffer) {
        rkre_text_puts(text, "buf");
        rkre_text_int(text, buffer->id);
    }
    rkre_text_puts(text, buffer ? "+0x" : "0x");
    rkre_text_hex(text, buffer ? address - buffer->address : address, 1);
    return buffer != NULL;
}
