/* The folder that stands for a board's /dev, /proc and /sys, as far as finding its NPU goes. */
#ifndef RKRE_NPU_DRIVER_TREE_H
#define RKRE_NPU_DRIVER_TREE_H

#include "npu/driver.h"

enum {
    /* Leaves room for a node's path in the address of a socket. */
    RKRE_VTREE_ROOT_SIZE = 64
};

/* Makes it under TMPDIR, for this user alone, with everything but the device nodes. */
int rkre_vtree_create(const rkre_vdriver *driver, char root[RKRE_VTREE_ROOT_SIZE], rkre_error *err);
void rkre_vtree_remove(const char *root);

#endif
