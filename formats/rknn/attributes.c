/* A node's attributes. Most operators have a table of options, and some nodes also have their ONNX
 * attributes as BSON: {name: {dtype, value}}. */
#include <string.h>

#include "core/util.h"
#include "formats/rknn/parser.h"

enum {
    BSON_DOUBLE = 1,
    BSON_STRING = 2,
    BSON_DOCUMENT = 3,
    BSON_ARRAY = 4,
    BSON_BOOL = 8,
    BSON_INT32 = 0x10,
    BSON_INT64 = 0x12,
    DEEPEST_DOCUMENT = 4,
};

/* The fields of each type of options, in order. A name starts with its kind: s for a string, v for
 * a vector, i for an integer (1 for one that is 1 when absent), b for a byte and f for a float. */
static const struct options {
    unsigned type;
    const char *fields[8];
} options[] = {
    {1, {"sauto_pad", "vdilations", "1group", "vkernel_shape", "vpads", "vstrides"}},
    {2,
     {"sauto_pad", "vdilations", "1group", "vkernel_shape", "voutput_padding", "voutput_shape",
      "vpads", "vstrides"}},
    {3, {"sauto_pad", "bceil_mode", "vdilations", "vkernel_shape", "vpads", NULL, "vstrides"}},
    {5, {"sauto_pad", "bceil_mode", "bcount_include_pad", "vkernel_shape", "vpads", "vstrides"}},
    {9, {"falpha"}},
    {18, {"iaxis"}},
    {19, {"iaxis"}},
    {20, {"iaxis", "vsplit"}},
    {25, {"vperm"}},
    {26, {"scoordinate_transformation_mode", NULL, NULL, NULL, "smode", "snearest_mode"}},
    {30, {"smode"}},
    {34, {"vaxes", "bkeepdims"}},
    {61, {"iaxis"}},
};

static json_t *option(rkre_flat *file, uint64_t table, unsigned field, char kind)
{
    uint64_t at = rkre_flat_field(file, table, field);
    if (!at)
        return kind == '1' ? json_integer(1) : NULL;
    if (kind == 's' || kind == 'v')
        return (kind == 's' ? rkre_rknn_string : rkre_rknn_numbers)(file, table, field);
    if (kind == 'f')
        return json_real(rkre_flat_float(file, at));
    return json_integer((int32_t)rkre_flat_number(file, at, kind == 'b' ? 1 : 4));
}

static void add_options(rkre_flat *file, uint64_t node, json_t *attributes)
{
    uint64_t type = rkre_flat_scalar(file, node, RKNN_NODE_OPTIONS_TYPE, 1);
    uint64_t table = rkre_flat_follow(file, rkre_flat_field(file, node, RKNN_NODE_OPTIONS));
    for (const struct options *o = options; o < options + RKRE_COUNT(options); o++)
        for (unsigned i = 0; o->type == type && i < RKRE_COUNT(o->fields); i++)
            if (o->fields[i])
                json_object_set_new(attributes, o->fields[i] + 1,
                                    option(file, table, i, o->fields[i][0]));
}

/* Moves `at` past the value. NULL for one that JSON cannot hold. */
// NOLINTNEXTLINE(misc-no-recursion): the depth is bounded
static json_t *bson_value(rkre_flat *bson, uint64_t *at, uint64_t type, int depth)
{
    unsigned size = type == BSON_BOOL ? 1 : type == BSON_DOUBLE || type == BSON_INT64 ? 8 : 4;
    uint64_t bits = rkre_flat_number(bson, *at, size);
    *at += size;
    if (type == BSON_INT32 || type == BSON_INT64 || type == BSON_BOOL)
        return json_integer(size == 4 ? (int32_t)bits : (int64_t)bits);
    if (type == BSON_DOUBLE) {
        double real;
        memcpy(&real, &bits, sizeof real);
        return json_real(real);
    }
    if (type == BSON_STRING && !bson->damaged && bits <= bson->size - *at) {
        const char *string = (const char *)bson->bytes + *at;
        *at += bits;
        return json_stringn(string, strnlen(string, (size_t)bits));
    }
    bson->damaged |= (type != BSON_DOCUMENT && type != BSON_ARRAY) || depth == DEEPEST_DOCUMENT;
    json_t *members = type == BSON_ARRAY ? json_array() : json_object();
    for (uint64_t inner; !bson->damaged && (inner = rkre_flat_number(bson, (*at)++, 1));) {
        const char *key = (const char *)bson->bytes + *at;
        *at += strnlen(key, (size_t)(bson->size - *at)) + 1;
        json_t *value = bson_value(bson, at, inner, depth + 1);
        if (bson->damaged)
            json_decref(value);
        else if (type == BSON_ARRAY)
            json_array_append_new(members, value);
        else
            json_object_set_new(members, key, value);
    }
    return members;
}

json_t *rkre_rknn_attributes(rknn_parser *p, uint64_t node)
{
    json_t *attributes = json_object(), *member;
    add_options(&p->file, node, attributes);
    rkre_flat_vector bytes = rkre_flat_items(&p->file, node, RKNN_NODE_ATTRIBUTES, 1);
    rkre_flat bson = {.bytes = p->file.bytes + bytes.first, .size = bytes.count};
    json_t *document = bson_value(&bson, &(uint64_t){0}, BSON_DOCUMENT, 0);
    const char *name;
    json_object_foreach (document, name, member) {
        json_object_set(attributes, name, json_object_get(member, "value"));
    }
    json_decref(document);
    return attributes;
}
