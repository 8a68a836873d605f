#include "shim/recorder/store.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#define XXH_NO_STDLIB
#include <xxhash.h>

#include "shim/recorder/system.h"

enum {
    PREAMBLE_BYTES = 24,
    STAGED_BLOCKS = 64,
    INDEX_BASE_BYTES = 12 << 20,
};

/* The index is the recorder's largest table, so an entry is 12 bytes and not 16. */
struct entry {
    uint32_t hash_low, hash_high;
    uint32_t block; /* from 1; 0 in an empty entry */
};

static struct {
    struct own_file file;
    int error;           /* nothing more is stored */
    const char *trouble; /* not yet reported */
    struct text path, id;
    uint32_t blocks, staged;
    uint8_t *staging;
    struct entry *index;
    size_t index_count, index_capacity;
    uint64_t live_bytes, zeros;
} store;

const char *store_open(const char *path)
{
    store.staging = sys_allocate(STAGED_BLOCKS * BLOCK_BYTES);
    if (!store.staging)
        return "out of memory";
    store.zeros = store_hash(store.staging);
    text_put(&store.path, path);
    text_put(&store.path, ".data");
    text_put(&store.id, "RKREDATA");
    text_hex(&store.id, XXH3_64bits_withSeed(path, strlen(path), sys_now() ^ (uint64_t)getpid()));
    int error = own_open(&store.file, text_terminated(&store.path), O_CREAT | O_TRUNC);
    if (!error)
        error = store.id.failed ? ENOMEM : sys_write(store.file.fd, store.id.bytes, PREAMBLE_BYTES);
    if (!error)
        return NULL;
    store_close();
    store.error = error;
    return "the side file cannot be written";
}

void store_close(void)
{
    own_close(&store.file);
    text_free(&store.path);
    text_free(&store.id);
    sys_release(store.staging, STAGED_BLOCKS * BLOCK_BYTES);
    sys_release(store.index, store.index_capacity * sizeof *store.index);
    store = (__typeof__(store)){.live_bytes = store.live_bytes};
}

bool store_is_open(void)
{
    return store.staging != NULL;
}

void store_describe(struct text *header)
{
    if (!store_is_open())
        return;
    const char *slash = strrchr(store.path.bytes, '/');
    const char *name = slash ? slash + 1 : store.path.bytes;
    text_put(header, ",\"data\":{\"file\":");
    text_quoted(header, name, strlen(name));
    text_string(header, "id", text_terminated(&store.id) + strlen("RKREDATA"));
    text_put(header, "}");
}

struct own_file *store_file(void)
{
    return &store.file;
}

int store_error(void)
{
    return store.error;
}

static int64_t position(uint32_t blocks_before)
{
    return PREAMBLE_BYTES + (int64_t)blocks_before * BLOCK_BYTES;
}

uint64_t store_size(void)
{
    return store_is_open() ? (uint64_t)position(store.blocks) : 0;
}

void store_set_scale(uint64_t live_bytes)
{
    store.live_bytes = live_bytes;
}

uint64_t store_hash(const uint8_t *block)
{
#ifdef __SANITIZE_THREAD__
    /* Others write these bytes as they please, which only the copy is allowed to ignore. */
    uint8_t copy[BLOCK_BYTES];
    sys_copy_from_device(copy, block, BLOCK_BYTES);
    block = copy;
#endif
    uint64_t hash = XXH3_64bits(block, BLOCK_BYTES);
    return hash ? hash : 1;
}

uint64_t store_hash_of_zeros(void)
{
    return store.zeros;
}

static struct entry *place(struct entry *index, size_t capacity, uint32_t low, uint32_t high)
{
    size_t at = low & (capacity - 1);
    while (index[at].block && (index[at].hash_low != low || index[at].hash_high != high))
        at = (at + 1) & (capacity - 1);
    return &index[at];
}

static struct entry *entry_of(uint64_t hash)
{
    return place(store.index, store.index_capacity, (uint32_t)hash, (uint32_t)(hash >> 32));
}

/* Past its share of memory the index takes no more, and a later repeat is stored again. */
static bool make_room_in_index(void)
{
    if (store.index_count < store.index_capacity / 8 * 7)
        return true;
    size_t capacity = store.index_capacity ? 2 * store.index_capacity : 256;
    if ((uint64_t)capacity * sizeof(struct entry) > INDEX_BASE_BYTES + store.live_bytes / 200)
        return false;
    struct entry *index = sys_allocate(capacity * sizeof *index);
    if (!index)
        return false;
    for (const struct entry *old = store.index; old < store.index + store.index_capacity; old++)
        if (old->block)
            *place(index, capacity, old->hash_low, old->hash_high) = *old;
    sys_release(store.index, store.index_capacity * sizeof *index);
    store.index = index;
    store.index_capacity = capacity;
    return true;
}

static int64_t find(uint64_t hash)
{
    if (hash == store.zeros)
        return AT_ZEROS;
    uint32_t block = store.index_count ? entry_of(hash)->block : 0;
    return block ? position(block - 1) : AT_LOST;
}

static void give_up(int error, const char *why)
{
    store.error = error;
    store.trouble = why;
}

static void write_staged(void)
{
    int error = store.staged
                    ? sys_write(own_fd(&store.file), store.staging, store.staged * BLOCK_BYTES)
                    : 0;
    if (error) {
        /* What the disk gave to a torn batch is better spent on words. */
        store.blocks -= store.staged;
        store.index_count = 0;
        if (ftruncate64(own_fd(&store.file), position(store.blocks)) < 0)
            store.blocks += store.staged;
        give_up(error, strerror(error));
    }
    store.staged = 0;
}

int64_t store_add(const uint8_t *block, uint64_t *hash, uint64_t room)
{
    int64_t at = find(*hash);
    if (at != AT_LOST || store.error)
        return at;
    if (store.staged == STAGED_BLOCKS)
        write_staged();
    if (!store.error && (room < BLOCK_BYTES || store.blocks == UINT32_MAX))
        give_up(EFBIG, "the size cap is near");
    if (store.error)
        return AT_LOST;
    uint8_t *copy = store.staging + store.staged * BLOCK_BYTES;
    sys_copy_from_device(copy, block, BLOCK_BYTES);
    *hash = store_hash(copy);
    at = find(*hash);
    if (at != AT_LOST)
        return at;
    store.staged++;
    store.blocks++;
    if (make_room_in_index()) {
        *entry_of(*hash) = (struct entry){(uint32_t)*hash, (uint32_t)(*hash >> 32), store.blocks};
        store.index_count++;
    }
    return position(store.blocks - 1);
}

bool store_waiting(void)
{
    return store.staged || store.trouble;
}

const char *store_flush(void)
{
    write_staged();
    const char *trouble = store.trouble;
    store.trouble = NULL;
    return trouble;
}
