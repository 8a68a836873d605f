/* A task in which the DPU hands its result to the PPU, and not to memory. The two run one after the
 * other here, on a bus that has only the cube between them where the link would be. */
#include "npu/model/exec.h"

typedef struct link {
    const rkre_bus *memory;
    uint8_t *cube;
    uint64_t address, size;
    bool takes_writes; /* and otherwise reads */
} link;

static uint8_t *map(void *context, uint64_t address, bool write, uint64_t *available)
{
    const link *self = context;
    uint64_t offset = (uint32_t)(address - self->address);
    if (write != self->takes_writes)
        return self->memory->map(self->memory->context, address, write, available);
    *available = offset < self->size ? self->size - offset : 0;
    return *available ? self->cube + offset : NULL;
}

/* Alone, the DPU sends surface after surface, which the PPU may cut into any cube. */
static int check_link(rkre_exec *job, int64_t atoms)
{
    const rkre_settings *set = &job->set;
    int64_t surfaces = (int64_t)rkre_ceil_div((uint64_t)set->pool_in_channels,
                                              rkre_lanes(job, (rkre_dtype)set->pool_precision));
    if (!rkre_soc_has(job->model->soc, RKRE_TRAIT_PPU_LINK))
        return rkre_refuse(job, NULL, "enable bitmap 0x%x is not modelled", job->enable);
    if (rkre_exec_expect(job, &set->output_mode, RKRE_OUTPUT_TO_PPU) < 0 ||
        rkre_exec_expect(job, &set->pool_from_memory, 0) < 0 ||
        rkre_exec_expect(job, &set->pool_precision, set->out_precision) < 0 ||
        rkre_exec_expect(job, &set->pool_after_reader, set->dpu_from_memory) < 0 ||
        rkre_exec_expect(job, &set->transpose, 0) < 0 ||
        rkre_exec_expect(job, &set->transpose_original, 0) < 0 ||
        rkre_exec_expect(job, &set->dpu_nonalign, 0) < 0 ||
        rkre_exec_expect(job, &set->unpooling, 0) < 0)
        return -1;
    if (set->size_e_0 > 1 && (rkre_exec_expect(job, &set->pool_in_width, set->out_width) < 0 ||
                              rkre_exec_expect(job, &set->pool_in_height, set->out_height) < 0))
        return -1;
    if (set->pool_in_width * set->pool_in_height * surfaces != atoms)
        return rkre_refuse(job, &set->pool_in_channels,
                           "not modelled, as the DPU sends a cube of another size");
    return 0;
}

/* Both blocks take the cube as dense, at address 0. */
static void restate(rkre_settings *set)
{
    set->output_mode = RKRE_OUTPUT_TO_MEMORY;
    set->output_address = set->notch_0 = set->notch_1 = 0;
    set->output_stride = set->out_width * set->out_height;
    set->group_stride = set->output_stride * set->size_e_0;
    set->pool_from_memory = 1;
    set->pool_after_reader = set->pool_read_address = 0;
    set->pool_read_width = set->pool_line_stride = set->pool_in_width;
    set->pool_read_height = set->pool_in_height;
    set->pool_read_channels = set->pool_in_channels;
    set->pool_surface_stride = set->pool_in_width * set->pool_in_height;
    set->pool_element_size = rkre_dtype_bits((rkre_dtype)set->pool_precision) / 8;
}

int rkre_link_run(rkre_exec *job, int (*run_dpu)(rkre_exec *job))
{
    rkre_settings *set = &job->set;
    size_t lanes = rkre_lanes(job, (rkre_dtype)set->out_precision);
    uint64_t atoms = (uint64_t)(set->out_width * set->out_height) *
                     rkre_ceil_div((uint64_t)set->out_channels, lanes);
    link self = {job->bus, NULL, job->kick->base, atoms * job->model->soc->atom_bytes, true};
    if (check_link(job, (int64_t)atoms) < 0 ||
        rkre_exec_charge(job, atoms * lanes, RKRE_WORK_PER_VALUE) < 0 ||
        !(self.cube = rkre_exec_scratch(job, RKRE_SCRATCH_LINK, self.size)))
        return -1;
    memset(self.cube, 0, self.size);
    restate(set);
    const rkre_bus bus = {map, &self};
    job->bus = &bus;
    int status = run_dpu(job);
    self.takes_writes = false;
    status = status < 0 ? -1 : rkre_ppu_run(job);
    job->bus = self.memory;
    return status;
}
