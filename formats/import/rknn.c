/* The programs inside a .rknn model: a FlatBuffer whose tensors "task" and "regcmd" hold the task
 * records and the words. Old containers have a blob of register writes per task instead. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "formats/import/importer.h"

enum {
    NEWEST_OLD_VERSION = 2,
    TESTED_VERSION = 6,
    /* Fields of the root, a subgraph, a tensor and a blob. */
    ROOT_SUBGRAPHS = 2,
    ROOT_OLD_BLOBS = 4,
    ROOT_TOOLKIT = 7,
    ROOT_PLATFORM = 8,
    ROOT_BLOBS = 20,
    SUBGRAPH_TENSORS = 0,
    TENSOR_KIND = 2,
    TENSOR_BLOB = 18,
    BLOB_BYTES = 0,
    /* Kinds of tensor. */
    KIND_OLD_WRITES = 7,
    KIND_REGCMD = 9,
    KIND_TASKS = 10,
};

/* Positions are offsets into the file, with 0 for what is absent. A read outside the file gives 0
 * and sets `damaged`. */
typedef struct model {
    const uint8_t *bytes;
    uint64_t size, version, blobs;
    uint64_t visits; /* tensors looked at: shared tables must not multiply the work */
    bool damaged;
} model;

typedef struct blob {
    const uint8_t *bytes;
    size_t size;
} blob;

static uint64_t number(model *file, uint64_t at, unsigned size)
{
    if (at <= file->size && size <= file->size - at)
        return rkre_little_endian(file->bytes + at, size);
    file->damaged = true;
    return 0;
}

static uint64_t follow(model *file, uint64_t at)
{
    return at ? at + number(file, at, 4) : 0;
}

static uint64_t field(model *file, uint64_t table, unsigned index)
{
    if (!table)
        return 0;
    uint64_t vtable = table - (uint64_t)(int32_t)number(file, table, 4);
    if (4 + 2ULL * index + 2 > number(file, vtable, 2))
        return 0;
    uint64_t offset = number(file, vtable + 4 + 2ULL * index, 2);
    return offset ? table + offset : 0;
}

static uint64_t scalar(model *file, uint64_t table, unsigned index, unsigned size)
{
    uint64_t at = field(file, table, index);
    return at ? number(file, at, size) : 0;
}

static uint64_t vector(model *file, uint64_t table, unsigned index)
{
    return follow(file, field(file, table, index));
}

static uint64_t length(model *file, uint64_t items, unsigned item_size)
{
    uint64_t count = items ? number(file, items, 4) : 0;
    if (count == 0 || count * item_size <= file->size - items - 4)
        return count;
    file->damaged = true;
    return 0;
}

static uint64_t element(model *file, uint64_t tables, uint64_t index)
{
    return index < length(file, tables, 4) ? follow(file, tables + 4 + 4 * index) : 0;
}

static blob bytes_of(model *file, uint64_t table, unsigned index)
{
    uint64_t at = vector(file, table, index), size = length(file, at, 1);
    return (blob){size ? file->bytes + at + 4 : file->bytes, (size_t)size};
}

static blob contents(model *file, uint64_t tensor)
{
    uint64_t table = element(file, file->blobs, scalar(file, tensor, TENSOR_BLOB, 4));
    return bytes_of(file, table, BLOB_BYTES);
}

static int add_tasks(rkre_importer *importer, blob table, blob regcmd, rkre_error *err)
{
    for (uint32_t i = 0; i < table.size / RKRE_RECORD_BYTES; i++) {
        rkre_task record = rkre_record_at(table.bytes, i);
        if (record.address > regcmd.size || record.amount > (regcmd.size - record.address) / 8)
            return rkre_fail(err, "task %u lies outside the model's %zu bytes of regcmd", i,
                             regcmd.size);
        if (rkre_importer_add_record(importer, &record, regcmd.bytes, regcmd.size, record.address,
                                     err) < 0)
            return -1;
    }
    return rkre_importer_submit_chains(importer, err);
}

/* Records of {u16 0, u16 offset, u32 value}. */
static int add_old_task(rkre_importer *importer, blob writes, rkre_error *err)
{
    importer->word_count = 0;
    for (size_t at = 0; at + 8 <= writes.size; at += 8) {
        uint16_t offset = (uint16_t)rkre_little_endian(writes.bytes + at + 2, 2);
        uint32_t value = (uint32_t)rkre_little_endian(writes.bytes + at + 4, 4);
        uint64_t word = rkre_word(rkre_offset_target(offset), offset, value);
        if (rkre_importer_add_word(importer, word, err) < 0)
            return -1;
    }
    rkre_task record = {.index = importer->next_index, .amount = (uint32_t)importer->word_count};
    if (record.amount == 0)
        return 0;
    importer->header->unknown |= RKRE_UNKNOWN_RECORDS;
    return rkre_importer_add_task(importer, &record, importer->words, importer->word_count, err);
}

static int add_subgraph(rkre_importer *importer, model *file, uint64_t subgraph, rkre_error *err)
{
    uint64_t tensors = vector(file, subgraph, SUBGRAPH_TENSORS), count = length(file, tensors, 4);
    blob table = {0}, regcmd = {0};
    file->visits += count;
    file->damaged |= file->visits > file->size;
    for (uint64_t i = 0; i < count && !file->damaged; i++) {
        uint64_t tensor = element(file, tensors, i), kind = scalar(file, tensor, TENSOR_KIND, 1);
        if (kind == KIND_TASKS)
            table = contents(file, tensor);
        if (kind == KIND_REGCMD)
            regcmd = contents(file, tensor);
        if (kind == KIND_OLD_WRITES && file->version < TESTED_VERSION &&
            add_old_task(importer, contents(file, tensor), err) < 0)
            return -1;
    }
    return file->damaged ? 0 : add_tasks(importer, table, regcmd, err);
}

static void copy_text(model *file, uint64_t root, unsigned index, char *text, size_t size)
{
    blob string = bytes_of(file, root, index);
    size_t used = RKRE_MIN(string.size, size - 1);
    memcpy(text, string.bytes, used);
    text[used] = '\0';
    text[strspn(text, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-")] = '\0';
}

static int read_origin(rkre_importer *importer, model *file, uint64_t root, rkre_error *err)
{
    char platform[32], toolkit[32];
    copy_text(file, root, ROOT_PLATFORM, platform, sizeof platform);
    copy_text(file, root, ROOT_TOOLKIT, toolkit, sizeof toolkit);
    importer->header->soc = rkre_soc_by_name(platform, NULL);
    if (platform[0] && !importer->header->soc && !importer->options->soc && !file->damaged)
        return rkre_fail(err,
                         "a version %" PRIu64 " container compiled for the %s, which has no "
                         "dictionary; --soc lists it with another SoC's names",
                         file->version, platform);
    rkre_importer_note(importer, "container version %" PRIu64 ", compiled by toolkit %s for %s",
                       file->version, toolkit, platform);
    return 0;
}

bool rkre_import_is_model(const void *bytes, size_t size)
{
    return size >= 8 && memcmp(bytes, "RKNN\0\0\0\0", 8) == 0;
}

int rkre_rknn_import(rkre_importer *importer, rkre_error *err)
{
    model file = {.bytes = importer->bytes, .size = importer->size};
    file.version = number(&file, 8, 8);
    uint64_t body = file.version == 1 ? 24 : 64, body_size = number(&file, 16, 8);
    if (file.size < body || body_size > file.size - body)
        return rkre_fail(err, "the model is cut short: it has %zu bytes, and its header needs more",
                         importer->size);
    if (number(&file, body + 4, 4) != number(&file, 0, 4))
        return rkre_fail(err, "container version %" PRIu64 " has a layout that rkre does not know",
                         file.version);
    rkre_importer_describe(
        importer, "rknn", (RKRE_UNKNOWN_BUT_WORDS & ~RKRE_UNKNOWN_RECORDS) | RKRE_UNKNOWN_ADDRESSES,
        false);

    uint64_t root = follow(&file, body), subgraphs = vector(&file, root, ROOT_SUBGRAPHS);
    file.blobs = file.version > NEWEST_OLD_VERSION ? vector(&file, root, ROOT_BLOBS) : 0;
    if (length(&file, file.blobs, 4) == 0)
        file.blobs = vector(&file, root, ROOT_OLD_BLOBS);
    if (read_origin(importer, &file, root, err) < 0)
        return -1;
    for (uint64_t i = 0; i < length(&file, subgraphs, 4) && !file.damaged; i++)
        if (add_subgraph(importer, &file, element(&file, subgraphs, i), err) < 0)
            return -1;

    if (file.damaged)
        return rkre_fail(err,
                         "the version %" PRIu64 " container is damaged: a table lies outside it",
                         file.version);
    if (importer->total_tasks == 0 && file.version != TESTED_VERSION)
        return rkre_fail(err, "no programs were found in this container of version %" PRIu64,
                         file.version);
    if (importer->submit_count > 1)
        rkre_importer_note(importer, "each chain shows as a submit; they include alternatives for "
                                     "more cores, so no run starts them all");
    return 0;
}
