#include "npu/model/fields.h"

#include <stdlib.h>
#include <string.h>

#include "core/util.h"

static const char *const bound_names[] = {
#define FIELD(member, name) name,
#include "npu/model/fields.inc"
#undef FIELD
};

/* Fields and whole registers that change no result. */
static const char *const inert_names[] = {
    /* These set only the speed or the power. */
    "CNA_CONV_CON2.FEATURE_GRAINS",
    "CNA_DMA_CON0",
    "CNA_CLK_GATE",
    "DPU_FEATURE_MODE_CFG.BURST_LEN",
    "DPU_RDMA_RDMA_FEATURE_MODE_CFG.BURST_LEN",
    "DPU_RDMA_RDMA_ERDMA_CFG.OV4K_BYPASS",
    "DPU_RDMA_RDMA_WEIGHT",
    "PPU_MISC_CTRL.BURST_LEN",
    /* rockchip-npu-notes measured no effect. */
    "0x3030",
    /* This serves only a mode that is refused by the field that turns it on. */
    "PPU_DATA_FORMAT.INDEX_ADD",
};

static bool is_enabled(uint16_t offset, uint32_t enable)
{
    return rkre_regfile_holds(offset) && (enable & rkre_block_enable((rkre_block)(offset >> 12)));
}

static void mark_inert(const rkre_dict *dict, const char *name, uint32_t *known)
{
    if (strchr(name, '.')) {
        const rkre_field *field = rkre_dict_field(dict, name, NULL);
        if (field)
            known[field->reg->index] |= field->mask;
        return;
    }
    const rkre_register *reg = rkre_dict_register(dict, name, NULL);
    if (reg)
        known[reg->index] = UINT32_MAX;
}

static bool is_pointer(const rkre_register *reg)
{
    return rkre_regfile_holds(reg->offset) && strstr(reg->name, "_S_POINTER");
}

static void list_unknown(rkre_model_fields *fields, const rkre_register *regs, size_t count,
                         const uint32_t *known)
{
    for (size_t i = 0; i < count; i++) {
        uint32_t mask = regs[i].known_mask & ~known[i];
        if (is_pointer(&regs[i]))
            fields->pointer[regs[i].offset >> 12] = &regs[i];
        else if (mask && is_enabled(regs[i].offset, UINT32_MAX))
            fields->unknown[fields->unknown_count++] = (rkre_unknown_bits){&regs[i], mask};
    }
}

int rkre_model_fields_bind(rkre_model_fields *fields, const rkre_dict *dict, rkre_error *err)
{
    size_t count;
    const rkre_register *regs = rkre_dict_registers(dict, &count);
    uint32_t *known = calloc(count + 1, sizeof *known);
    fields->unknown = calloc(count + 1, sizeof *fields->unknown);
    if (!known || !fields->unknown) {
        free(known);
        return rkre_fail_memory(err);
    }
    for (size_t i = 0; i < RKRE_SETTING_COUNT; i++) {
        const rkre_field *field = fields->bound[i] = rkre_dict_field(dict, bound_names[i], NULL);
        if (field)
            known[field->reg->index] |= field->mask;
        else if (!fields->missing && i < RKRE_SETTING_cbuf_width)
            fields->missing = bound_names[i];
    }
    for (size_t i = 0; i < RKRE_COUNT(inert_names); i++)
        mark_inert(dict, inert_names[i], known);
    list_unknown(fields, regs, count, known);
    free(known);
    return 0;
}

void rkre_model_fields_free(rkre_model_fields *fields)
{
    free(fields->unknown);
}

void rkre_model_fields_read(const rkre_model_fields *fields, const rkre_regfile *regs,
                            uint32_t enable, rkre_settings *settings)
{
    for (size_t i = 0; i < RKRE_SETTING_COUNT; i++) {
        const rkre_field *field = fields->bound[i];
        bool live = field && is_enabled(field->offset, enable);
        settings->all[i] = live ? rkre_regfile_quantity(regs, field) : 0;
    }
}

const rkre_field *rkre_model_fields_unknown(const rkre_model_fields *fields,
                                            const rkre_regfile *regs, uint32_t enable)
{
    for (size_t i = 0; i < fields->unknown_count; i++) {
        const rkre_register *reg = fields->unknown[i].reg;
        if (!is_enabled(reg->offset, enable))
            continue;
        uint32_t changed = rkre_regfile_read(regs, reg->offset) ^ reg->reset;
        changed &= fields->unknown[i].mask;
        for (size_t f = 0; changed && f < reg->field_count; f++)
            if (changed & reg->fields[f].mask)
                return &reg->fields[f];
    }
    return NULL;
}
