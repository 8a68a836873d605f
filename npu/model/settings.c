/* Reads a task's settings, and refuses one that sets a field which the model does not know. */
#include <stdlib.h>

#include "npu/model/chips/chip.h"

/* Fields and whole registers that change no result. */
static const char *const inert_names[] = {
    /* These set only the speed or the power. */
    "CNA_DMA_CON0",
    "CNA_CLK_GATE",
    "CNA_CONV_CON2.SHARED_OPERAND",
    "DPU_FEATURE_MODE_CFG.BURST_LEN",
    "DPU_RDMA_RDMA_FEATURE_MODE_CFG.BURST_LEN",
    "DPU_RDMA_RDMA_ERDMA_CFG.OV4K_BYPASS",
    "DPU_RDMA_RDMA_WEIGHT",
    "PPU_MISC_CTRL.BURST_LEN",
    /* rockchip-npu-notes measured no effect. */
    "0x3030",
    /* This serves only a mode that is refused by the field that turns it on. */
    "PPU_DATA_FORMAT.INDEX_ADD",
    NULL,
};

/* Entries that are bound for other tools' sake, and that must be 0 here. */
static const rkre_setting_id unmodelled[] = {
    RKRE_SETTING_nn_mode,     RKRE_SETTING_fc_skip,       RKRE_SETTING_multi_surface_out,
    RKRE_SETTING_ew_nonalign, RKRE_SETTING_pool_nonalign,
};

/* Entries that a chip may lack: each is read only after rkre_exec_has, by rkre_exec_expect, or in a
 * step that such a chip does itself. */
static const rkre_setting_id optional[] = {
    RKRE_SETTING_data_bank,    RKRE_SETTING_weight_bank,  RKRE_SETTING_mac_gating,
    RKRE_SETTING_write_width,  RKRE_SETTING_write_height, RKRE_SETTING_write_channels,
    RKRE_SETTING_dpu_combines,
};

static bool is_enabled(uint16_t offset, uint32_t enable)
{
    return rkre_regfile_holds(offset) && (enable & rkre_block_enable((rkre_block)(offset >> 12)));
}

static uint32_t inert_bits(const rkre_dict *dict, const char *const *names,
                           const rkre_register *reg)
{
    uint32_t bits = 0;
    for (; names && *names; names++) {
        const char *name = *names, *dot = strchr(name, '.');
        if (name[0] == '0' ? rkre_dict_register(dict, name, NULL) != reg
                           : strncmp(name, reg->name, strcspn(name, ".*")) != 0)
            continue;
        const rkre_field *field = dot ? rkre_dict_field(dict, name, NULL) : NULL;
        bits |= !dot ? UINT32_MAX : field && field->reg == reg ? field->mask : 0;
    }
    return bits;
}

int rkre_settings_prepare(rkre_model *model, rkre_error *err)
{
    size_t count;
    const rkre_register *regs = rkre_dict_registers(model->dict, &count);
    model->fields = rkre_dict_bindings(model->dict);
    if (!(model->unknown = calloc(count + 1, sizeof *model->unknown)))
        return rkre_fail_memory(err);
    for (const rkre_register *reg = regs; reg < regs + count; reg++) {
        if (!is_enabled(reg->offset, UINT32_MAX) || rkre_regfile_is_pointer(reg->offset))
            continue;
        uint32_t known = rkre_dict_bound_bits(model->dict, reg) |
                         inert_bits(model->dict, inert_names, reg) |
                         inert_bits(model->dict, model->chip ? model->chip->inert : NULL, reg);
        if (reg->known_mask & ~known)
            model->unknown[model->unknown_count++] =
                (rkre_unknown_bits){reg, reg->known_mask & ~known};
    }
    return 0;
}

/* A field that the model does not act on has left its reset value. */
static int meet_unknown(rkre_exec *job, const rkre_field *field)
{
    static const struct {
        const char *name;
        rkre_assumption_id assumption;
    } harmless[] = {{"OP_EN", ASSUME_EARLY_ENABLE}, {"EW_EQUAL_EN", ASSUME_EQUAL_WITHOUT_BINARY}};
    uint32_t bits = rkre_regfile_bits(&job->core->regs, field);
    for (size_t i = 0; i < RKRE_COUNT(harmless); i++)
        if (strcmp(field->name, harmless[i].name) == 0)
            return rkre_assume(job, harmless[i].assumption, NULL, "%s = %u: taken as 0",
                               field->full_name, bits);
    rkre_exec_end(job, RKRE_KICK_UNSUPPORTED, NULL, "%s = %u: not modelled", field->full_name,
                  bits);
    job->result->field = field->full_name;
    return -1;
}

static int check_unknown(rkre_exec *job)
{
    const rkre_regfile *regs = &job->core->regs;
    for (size_t i = 0; i < job->model->unknown_count; i++) {
        const rkre_register *reg = job->model->unknown[i].reg;
        uint32_t changed = rkre_regfile_read(regs, reg->offset) ^ reg->reset;
        changed &= is_enabled(reg->offset, job->enable) ? job->model->unknown[i].mask : 0;
        for (size_t f = 0; changed && f < reg->field_count; f++)
            if (changed & reg->fields[f].mask && meet_unknown(job, &reg->fields[f]) < 0)
                return -1;
    }
    return 0;
}

static bool is_optional(rkre_setting_id id)
{
    for (size_t i = 0; i < RKRE_COUNT(optional); i++)
        if (optional[i] == id)
            return true;
    return id >= RKRE_SETTING_FIRST_OPTIONAL;
}

int rkre_settings_read(rkre_exec *job)
{
    for (rkre_setting_id id = 0; id < RKRE_SETTING_COUNT; id++) {
        const rkre_field *field = job->model->fields->all[id];
        if (!rkre_exec_enables(job, rkre_setting_block(id)))
            job->set.all[id] = 0;
        else if (field)
            job->set.all[id] = rkre_regfile_quantity(&job->core->regs, field);
        else if (is_optional(id))
            job->set.all[id] = RKRE_ABSENT;
        else
            return rkre_refuse(job, NULL, "the %s's dictionary lacks %s", job->model->soc->title,
                               rkre_setting_name(id));
    }
    for (size_t i = 0; i < RKRE_COUNT(unmodelled); i++)
        if (job->set.all[unmodelled[i]])
            return rkre_refuse(job, &job->set.all[unmodelled[i]], "not modelled");
    return check_unknown(job);
}
