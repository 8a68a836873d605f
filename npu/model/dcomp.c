/* The format was worked out from the vendor's multiple_input_demo model, whose 32 streams expand
 * to the weights of its ONNX graph. What those streams do not use is refused.
 *
 * Sixteen streams take turns to supply four bytes. Each starts on a 64-byte boundary, with a header
 * of one atom. Bits follow, lowest first: for each weight less the stream's bias, a prefix code
 * that picks its length in bits, a sign, and the bits of its magnitude below the highest. */
#include "npu/model/dcomp.h"

enum {
    STREAMS = 16,
    TURN = 4,
    STREAM_ALIGNMENT = 64,
    COMPRESSED = 1,               /* DECOMP_CONTROL */
    ONE_HEADER_EACH = 0x55555555, /* DCOMP_REGNUM */
    PLAIN = 0x00,
    WITH_RUNS = 0x11,
    /* With runs, length 0 is a run of zeros, and length 7 spells out all of the magnitude. */
    ESCAPE = 7,
    WORK_PER_BYTE = 4 * RKRE_WORK_PER_VALUE,
};

typedef struct stream_header {
    uint8_t mode;
    uint8_t bias, bias_sign, unused;
    uint32_t lengths; /* four bits for each prefix code */
    uint16_t runs[4];
} stream_header;

typedef struct stream {
    rkre_dma *dma;
    stream_header header;
    int64_t next, end; /* offsets */
    unsigned bits, bits_left;
    unsigned zeros_left;
    bool failed;
} stream;

static unsigned take_bits(stream *self, unsigned count)
{
    if (self->bits_left < count) {
        uint8_t byte = 0;
        if (self->next < self->end)
            rkre_dma_read(self->dma, self->next++, &byte, 1);
        else
            self->failed = true;
        self->bits |= (unsigned)byte << self->bits_left;
        self->bits_left += 8;
    }
    unsigned taken = self->bits & ((1U << count) - 1);
    self->bits >>= count;
    self->bits_left -= count;
    return taken;
}

/* In the order read, the codes are 00, 10, 111, 110, 011, 0101, 01001 and 01000. */
static unsigned take_code(stream *self)
{
    unsigned start = take_bits(self, 2);
    if (start < 2)
        return start;
    if (start == 3)
        return take_bits(self, 1) ? 2 : 3;
    for (unsigned code = 4; code < 7; code++)
        if (take_bits(self, 1))
            return code;
    return 7;
}

static unsigned take_magnitude(stream *self, unsigned length)
{
    return length ? take_bits(self, length - 1) | 1U << (length - 1) : 0;
}

/* A difference from the bias, modulo 256. */
static unsigned take_value(stream *self)
{
    if (self->zeros_left) {
        self->zeros_left--;
        return 0;
    }
    unsigned length = self->header.lengths >> 4 * take_code(self) & 15;
    unsigned flag = take_bits(self, 1);
    if (length > ESCAPE) {
        self->failed = true;
        return 0;
    }
    if (self->header.mode == PLAIN)
        return flag ? ~take_magnitude(self, length) : take_magnitude(self, length);
    if (length == 0) {
        self->failed |= flag || !self->header.runs[0];
        self->zeros_left = self->header.runs[0] - 1U;
        return 0;
    }
    unsigned magnitude = length == ESCAPE ? take_bits(self, ESCAPE) : take_magnitude(self, length);
    return flag ? -(magnitude ? magnitude : 128) : magnitude;
}

static bool expand_stream(stream *self, size_t first, size_t size, uint8_t *weights)
{
    rkre_dma_read(self->dma, self->next, &self->header, sizeof self->header);
    self->next += sizeof self->header;
    if (self->header.mode != PLAIN && self->header.mode != WITH_RUNS)
        return false;
    for (size_t at = first; at < size && !self->failed; at += STREAMS * TURN)
        for (size_t i = 0; i < TURN; i++)
            weights[at + i] = (uint8_t)(take_value(self) + self->header.bias);
    return !self->failed;
}

const uint8_t *rkre_dcomp_expand(rkre_exec *job, size_t size)
{
    const rkre_settings *set = &job->set;
    const int64_t *amounts = &set->all[RKRE_SETTING_stream_0];
    if (rkre_exec_expect(job, &set->decompress, COMPRESSED) < 0 ||
        rkre_exec_expect(job, &set->stream_headers, ONE_HEADER_EACH) < 0 ||
        rkre_exec_expect(job, &set->cna_in_precision, RKRE_INT8) < 0 ||
        rkre_exec_charge(job, size, WORK_PER_BYTE) < 0)
        return NULL;
    uint8_t *weights = rkre_exec_scratch(job, RKRE_SCRATCH_WEIGHTS, size);
    rkre_dma dma = rkre_dma_open(job, &set->weight_address, RKRE_ATOM);
    int64_t start = 0;
    for (size_t i = 0; i < STREAMS && rkre_exec_status(job) == 0; i++) {
        stream one = {.dma = &dma, .next = start, .end = start + (amounts[i] + 1) * RKRE_ATOM};
        if (!expand_stream(&one, i * TURN, size, weights))
            rkre_exec_end(job, RKRE_KICK_UNSUPPORTED, &amounts[i],
                          "the stream of weights ends early, or uses a code that is not modelled");
        start = (int64_t)rkre_align((uint64_t)one.end, STREAM_ALIGNMENT);
    }
    return rkre_exec_status(job) == 0 ? weights : NULL;
}
