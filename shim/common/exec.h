/* What a preload may do around the hooks of exec.c. By default it does nothing. */
#ifndef RKRE_SHIM_COMMON_EXEC_H
#define RKRE_SHIM_COMMON_EXEC_H

#include <stdbool.h>

bool rkre_exec_records(void);
void rkre_exec_begins(void);
void rkre_exec_failed(void);

#endif
