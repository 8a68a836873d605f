#include "core/npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "core/digits.h"
#include "core/file.h"
#include "core/util.h"

#define MAX_FILE_BYTES ((size_t)RKRE_MIN(SIZE_MAX / 2, 16ULL << 30))

static const char MAGIC[] = "\x93NUMPY";

enum {
    MAGIC_BYTES = sizeof MAGIC - 1,
    MAX_HEADER_BYTES = 4096,
};

/* What follows 'key': in the header, which is a Python dictionary. */
static const char *value_of(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    if (!at)
        return "";
    at += strlen(key);
    return at + strspn(at, "'\": ");
}

static int parse_type(const char *text, rkre_npy *array, bool *big_endian, rkre_error *err)
{
    if (*text && strchr("<>|=", *text) && text[1] && strchr("iufb", text[1]) && text[2] &&
        strchr(text[1] == 'f' ? "248" : "1248", text[2]) && (text[3] == '\'' || text[3] == '"')) {
        *big_endian = *text == '>';
        array->kind = (char)(text[1] == 'b' ? 'u' : text[1]);
        array->item_size = text[2] - '0';
        return 0;
    }
    return rkre_fail(err, "the element type '%.*s' is neither an integer nor a float",
                     (int)RKRE_MIN(strcspn(text, "'\""), 16), text);
}

static int parse_shape(const char *text, rkre_npy *array, rkre_error *err)
{
    if (*text++ != '(')
        return rkre_fail(err, "the header has no shape");
    array->count = 1;
    while (*(text += strspn(text, " ,L")) != ')') {
        uint64_t size;
        if (!(text = rkre_digits(text, 10, &size)) || array->rank == RKRE_NPY_MAX_RANK)
            return rkre_fail(err, "the shape must be up to %d sizes", RKRE_NPY_MAX_RANK);
        array->shape[array->rank++] = size;
        if (__builtin_mul_overflow(array->count, size, &array->count) ||
            array->count > MAX_FILE_BYTES || size > MAX_FILE_BYTES)
            return rkre_fail(err, "the shape is too large");
    }
    return 0;
}

/* Where Fortran order keeps the element that C order numbers `index`. */
static uint64_t fortran_position(const rkre_npy *array, uint64_t index)
{
    uint64_t position = 0;
    for (unsigned axis = array->rank; axis-- > 0; index /= array->shape[axis])
        position = position * array->shape[axis] + index % array->shape[axis];
    return position;
}

static void copy_items(rkre_npy *array, const uint8_t *from, bool fortran, bool big_endian)
{
    unsigned size = array->item_size;
    uint8_t *to = array->items;
    if (!fortran && !big_endian) {
        memcpy(to, from, array->count * size);
        return;
    }
    for (uint64_t i = 0; i < array->count; i++) {
        const uint8_t *item = from + (fortran ? fortran_position(array, i) : i) * size;
        for (unsigned byte = 0; byte < size; byte++)
            *to++ = item[big_endian ? size - 1 - byte : byte];
    }
}

static int parse(const uint8_t *bytes, size_t size, rkre_npy *array, rkre_error *err)
{
    if (size < MAGIC_BYTES + 6 || memcmp(bytes, MAGIC, MAGIC_BYTES) != 0)
        return rkre_fail(err, "not a .npy file; write it with numpy.save");
    uint32_t length = 0;
    size_t length_bytes = bytes[MAGIC_BYTES] == 1 ? 2 : 4, start = MAGIC_BYTES + 2 + length_bytes;
    memcpy(&length, bytes + MAGIC_BYTES + 2, length_bytes);
    char header[MAX_HEADER_BYTES];
    if (length >= sizeof header || length > size - start)
        return rkre_fail(err, "the header is cut short or too long");
    memcpy(header, bytes + start, length);
    header[length] = '\0';
    start += length;

    bool big_endian = false;
    if (parse_type(value_of(header, "descr"), array, &big_endian, err) < 0 ||
        parse_shape(value_of(header, "shape"), array, err) < 0)
        return -1;
    uint64_t needed = array->count * array->item_size;
    if (needed > size - start)
        return rkre_fail(err, "byte %zu: the file ends, but its shape needs %" PRIu64 " bytes",
                         size, start + needed);
    if (!(array->items = malloc(needed + 1)))
        return rkre_fail_memory(err);
    copy_items(array, bytes + start, *value_of(header, "fortran_order") == 'T', big_endian);
    return 0;
}

int rkre_npy_parse(const char *name, const void *bytes, size_t size, rkre_npy *array,
                   rkre_error *err)
{
    *array = (rkre_npy){0};
    return parse(bytes, size, array, err) < 0 ? rkre_fail_in(err, "%s", name) : 0;
}

int rkre_npy_read(const char *path, rkre_npy *array, rkre_error *err)
{
    *array = (rkre_npy){0};
    rkre_text text = {0};
    int result = rkre_file_read(path, MAX_FILE_BYTES, &text, err);
    if (result == 0)
        result = rkre_npy_parse(path, text.bytes, text.length, array, err);
    rkre_text_free(&text);
    return result;
}

void rkre_npy_free(rkre_npy *array)
{
    free(array->items);
    *array = (rkre_npy){0};
}

double rkre_npy_at(const rkre_npy *array, uint64_t index)
{
    unsigned size = array->item_size;
    if (array->kind == 'f' && size < 8)
        return rkre_dtype_load(size == 2 ? RKRE_FP16 : RKRE_FP32, array->items, index);
    union {
        uint64_t bits;
        double real;
    } item = {0};
    memcpy(&item, (const uint8_t *)array->items + index * size, size);
    if (array->kind == 'f')
        return item.real;
    uint64_t sign = 1ULL << (size * 8 - 1);
    return array->kind == 'u' ? (double)item.bits : (double)(int64_t)((item.bits ^ sign) - sign);
}

static void write_header(FILE *stream, rkre_dtype type, const uint64_t *shape, unsigned rank)
{
    static const char *const DESCRIPTIONS[] = {
        [RKRE_INT8] = "|i1",  [RKRE_INT16] = "<i2", [RKRE_FP16] = "<f2", [RKRE_BF16] = "<f4",
        [RKRE_INT32] = "<i4", [RKRE_FP32] = "<f4",  [RKRE_INT4] = "|i1", [RKRE_TF32] = "<f4",
    };
    char header[256];
    int length = snprintf(header, sizeof header,
                          "{'descr': '%s', 'fortran_order': False, 'shape': (", DESCRIPTIONS[type]);
    for (unsigned axis = 0; axis < rank; axis++)
        length += snprintf(header + length, sizeof header - length, "%" PRIu64 ", ", shape[axis]);
    /* The items start at a multiple of 64 bytes. */
    int padded = (int)rkre_align(MAGIC_BYTES + 4 + length + 3, 64) - (MAGIC_BYTES + 4);
    fprintf(stream, "%s%c%c%c%c%s%-*s\n", MAGIC, 1, 0, padded & 0xff, padded >> 8, header,
            padded - length - 1, ")}");
}

int rkre_npy_write(const char *path, rkre_dtype type, const uint64_t *shape, unsigned rank,
                   const void *items, rkre_error *err)
{
    rkre_outfile out;
    if (rkre_outfile_open(&out, path, err) < 0)
        return -1;
    write_header(out.stream, type, shape, rank);
    uint64_t count = 1;
    for (unsigned axis = 0; axis < rank; axis++)
        count *= shape[axis];
    if (type == RKRE_INT4) {
        for (uint64_t i = 0; i < count; i++)
            putc_unlocked((int)rkre_dtype_load(type, items, i), out.stream);
    } else if (type == RKRE_BF16) {
        for (uint64_t i = 0; i < count; i++) {
            float value = (float)rkre_dtype_load(type, items, i);
            fwrite_unlocked(&value, sizeof value, 1, out.stream);
        }
    } else if (count) {
        fwrite(items, rkre_dtype_bits(type) / 8, count, out.stream);
    }
    return rkre_outfile_commit(&out, err);
}
