#include "npu/model/chips/chip.h"

const rkre_chip *rkre_chip_of(const rkre_soc *soc)
{
    static const rkre_chip plain = {.family = "v2"};
    static const rkre_chip *const chips[] = {&plain, &rkre_chip_rk3568, &rkre_chip_rk3576};
    for (size_t i = 0; i < RKRE_COUNT(chips); i++)
        if (strcmp(chips[i]->family, soc->family) == 0)
            return chips[i];
    return NULL;
}
