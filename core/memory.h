/* The buffers of a capture at one moment: where they lie, and what is known of their bytes. */
#ifndef RKRE_CORE_MEMORY_H
#define RKRE_CORE_MEMORY_H

#include "core/event.h"
#include "core/span.h"

/* One IOMMU domain. */
#define RKRE_MAX_BUFFER_BYTES (1ULL << 32)

typedef struct rkre_memory rkre_memory;

rkre_memory *rkre_memory_create(rkre_error *err);
void rkre_memory_free(rkre_memory *memory);
/* Forgets every buffer. */
void rkre_memory_reset(rkre_memory *memory);
/* Follows buffer, free and data events, and ignores the rest. */
int rkre_memory_apply(rkre_memory *memory, const rkre_event *event, rkre_error *err);

/* Buffers stay at one place in memory until a reset, freed ones too. */
const rkre_buffer *rkre_memory_buffer(const rkre_memory *memory, uint32_t id);
bool rkre_memory_is_live(const rkre_buffer *buffer);
/* The live buffer that holds `address`, or NULL. */
const rkre_buffer *rkre_memory_find(const rkre_memory *memory, uint32_t domain, uint64_t address);
/* The buffer that holds the start of `span`, which then shrinks to what lies past that buffer. */
const rkre_buffer *rkre_memory_next(const rkre_memory *memory, uint32_t domain, rkre_span *span);
/* The live buffers, by domain and rising address. */
size_t rkre_memory_live_count(const rkre_memory *memory);
const rkre_buffer *rkre_memory_live(const rkre_memory *memory, size_t index);

/* The bytes from `offset` (below the buffer's size) to where they stop being one run. A run that
 * the capture never spoke of is `lost`. `buffer` must come from an rkre_memory. */
rkre_extent rkre_memory_run(const rkre_buffer *buffer, uint64_t offset);
/* Copies bytes out, with zeros for unknown ones. True when all were known. */
bool rkre_memory_read(const rkre_buffer *buffer, uint64_t offset, void *bytes, uint64_t size);

#endif
