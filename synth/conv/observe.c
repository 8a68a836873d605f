/* A convolution's signature. */
#include "core/util.h"
#include "synth/conv/variables.h"

#define NAME(name) #name,
static const char *const VARIABLES[] = {RKRE_CONV_INPUTS(NAME) RKRE_CONV_CONSTANTS(NAME)};

const rkre_signature rkre_conv_signature = {
    .name = "conv",
    .title = "convolution",
    .variables = VARIABLES,
    .variable_count = RKRE_COUNT(VARIABLES),
    .input_count = RKRE_CONV_INPUT_COUNT,
};
