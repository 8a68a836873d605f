#include "decode/address.h"

void rkre_buffer_text(const rkre_buffer *buffer, rkre_text *text)
{
    if (buffer->role[0]) {
        rkre_text_safe(text, buffer->role);
        return;
    }
    rkre_text_puts(text, "buf");
    rkre_text_int(text, buffer->id);
}

bool rkre_address_text(const rkre_memory *memory, uint32_t domain, uint64_t address,
                       rkre_text *text)
{
    const rkre_buffer *buffer = rkre_memory_find(memory, domain, address);
    if (buffer)
        rkre_buffer_text(buffer, text);
    rkre_text_puts(text, buffer ? "+0x" : "0x");
    rkre_text_hex(text, buffer ? address - buffer->address : address, 1);
    return buffer != NULL;
}
