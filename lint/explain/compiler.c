/* Decodes the field overflows of the vendor's compiler, in the toolkit and in the runtime. */
#include <string.h>

#include "lint/explain/message.h"

/* Which size of a model drives a field, by a part of the field's full name. The first match counts.
 */
static const struct {
    const char *part, *driver;
} drivers[] = {
    {"SURF_NOTCH", "the pixels (height x width) of the input tensor that this task does not cover"},
    {"LINE_NOTCH", "the row pitch of the input tensor: its width, or in a Transpose or Reshape the "
                   "product of the axes that one step skips"},
    {"NOTCH_ADDR", "the row pitch of the output tensor: its width, or in a Transpose, Reshape or "
                   "row-major MatMul the product of the axes that one step skips"},
    {"SURF_ADD", "the height x width of the output tensor"},
    {"SURF_STRIDE", "the height x width of the tensor"},
    {"SURF_LEN", "the height x width of the tensor"},
    {"LINE_STRIDE", "the width of the input tensor, or K in a row-major MatMul"},
    {"ATOMICS", "the height x width of the output tensor"},
    {"ENTRIES", "the width x channels of the input tensor"},
    {"GRAINS", "the height of the input tensor"},
    {"PER_KERNEL", "the kernel's height x width x input channels"},
    {"WEIGHT_KERNELS", "the output channels, or N in a MatMul"},
    {"PAD_", "the operator's padding"},
    {"DILATION", "the operator's dilation"},
    {"_STRIDE", "the operator's stride"},
    {".WEIGHT_", "the size of the convolution's kernel"},
    {".KERNEL_", "the size of the pooling window"},
    {".WIDTH", "the tensor's width, its last axis in NCHW, such as the anchors of a detection head "
               "or the length of a sequence"},
    {"_WIDTH", "the tensor's width, its last axis in NCHW"},
    {"HEIGHT", "the tensor's height, its third axis in NCHW, or M in a MatMul"},
    {"CHANNEL", "the tensor's channels, its second axis in NCHW"},
    {"SIZE_C", "the tensor's channels, its second axis in NCHW"},
};

/* The compiler's names for the NPU families. NULL for one that has no dictionary. */
static const rkre_soc *target_soc(log_message *message, char target[16])
{
    const char *at = strstr(message->text, "target:");
    if (!at)
        return message->soc;
    at += strlen("target:");
    at += strspn(at, " ");
    memcpy(target, at, RKRE_MIN(strcspn(at, ", "), 15));
    return rkre_soc_by_family(target);
}

static const rkre_register *find_register(log_message *message, const rkre_soc *soc, int64_t offset)
{
    if (!soc || offset < 0 || offset > UINT16_MAX)
        return NULL;
    rkre_dict **dict = &message->dict;
    if (*dict && !rkre_soc_same(rkre_dict_soc(*dict), soc)) {
        rkre_dict_free(*dict);
        *dict = NULL;
    }
    /* A folder of the user's may hold one SoC alone. */
    if (!*dict && message->dict_folder)
        *dict = rkre_dict_load(soc, message->dict_folder, NULL);
    if (!*dict)
        *dict = rkre_dict_load(soc, NULL, NULL);
    return *dict ? rkre_dict_at(*dict, (uint16_t)offset) : NULL;
}

static const rkre_field *find_field(const rkre_register *reg, int64_t shift)
{
    for (size_t i = 0; reg && i < reg->field_count; i++)
        if (reg->fields[i].low == shift || (shift < 0 && reg->field_count == 1))
            return &reg->fields[i];
    return NULL;
}

static void add_size(rkre_explanation *out, const rkre_field *field, long long limit,
                     long long value)
{
    rkre_text *text = rkre_explain_note(out, "value");
    if (value > INT32_MAX) {
        rkre_text_printf(text, "0x%llx is probably the negative number %d.", value, (int32_t)value);
    } else if (field && field->kind == RKRE_FIELD_MINUS_ONE) {
        rkre_explain_int(out, "size", value + 1);
        rkre_text_printf(text,
                         "The field is stored minus one, so %lld stands for a size of %lld, where "
                         "%lld is the most.",
                         value, value + 1, limit + 1);
    } else {
        rkre_explain_int(out, "size", value);
        rkre_text_printf(text, "%lld does not fit, where %lld is the most.", value, limit);
    }
    if (field && strstr(field->name, "NOTCH_ADDR") && value <= INT32_MAX)
        rkre_text_printf(
            text,
            " The gap counts atoms, so rows lie at least %lld pixels apart in a native tensor.",
            value + 1);
}

static void add_driver(rkre_explanation *out, const rkre_field *field)
{
    if (field->meaning[0])
        EXPLAIN_NOTE(out, "field", "%s", field->meaning);
    for (size_t i = 0; i < RKRE_COUNT(drivers); i++) {
        if (strstr(field->full_name, drivers[i].part)) {
            EXPLAIN_NOTE(out, "cause", "The tensor size that drives it is %s.", drivers[i].driver);
            return;
        }
    }
}

bool rkre_explain_overflow(log_message *message)
{
    rkre_explanation *out = message->out;
    char target[16] = "";
    int64_t offset = -1, shift = -1, limit = -1, value = -1;
    const rkre_soc *soc = target_soc(message, target);
    rkre_explain_string(out, "soc", soc ? soc->name : target);
    if (!rkre_explain_take(message, "offset", "offset", &offset)) {
        rkre_text_puts(
            &out->summary,
            "A size does not fit its register field. The rest of the line would tell which.");
        return true;
    }
    rkre_explain_take(message, "shift", "shift", &shift);
    rkre_explain_take(message, "limit", "limit", &limit);
    rkre_explain_take(message, "value", "value", &value);

    const rkre_register *reg = find_register(message, soc, offset);
    const rkre_field *field = find_field(reg, shift);
    rkre_text_printf(&out->summary, "A value does not fit ");
    if (field)
        rkre_text_printf(&out->summary, "the %s's %s", soc->title, field->full_name);
    else if (reg)
        rkre_text_printf(&out->summary, "a field of the %s's %s that the dictionary lacks",
                         soc->title, reg->name);
    else if (soc)
        rkre_text_printf(&out->summary,
                         "a field of the %s's register 0x%04llx, which the dictionary lacks",
                         soc->title, (long long)offset);
    else
        rkre_text_printf(
            &out->summary,
            "a field of register 0x%04llx of the NPU family \"%s\", which has no dictionary",
            (long long)offset, target);
    if (field)
        rkre_explain_string(out, "field", field->full_name);
    if (limit <= 0 && field)
        limit = field->mask >> field->low;
    if (limit > 0) {
        int bits = 64 - __builtin_clzll((unsigned long long)limit);
        rkre_explain_int(out, "bits", bits);
        rkre_text_printf(&out->summary, ", which has %d bits", bits);
    }
    rkre_text_puts(&out->summary, ".");
    if (limit > 0 && value >= 0)
        add_size(out, field, limit, value);
    if (field)
        add_driver(out, field);
    return true;
}
