/* rkre-init: the first program of `rkre vm`'s machine (core/init_wire.h). It is static, and ends
 * the machine on any failure. */
#ifndef RKRE_SHIM_INIT_INIT_H
#define RKRE_SHIM_INIT_INIT_H

#include "core/init_wire.h"

/* Says so on the console, with errno's text if it is set. */
__attribute__((noreturn, format(printf, 1, 2))) void init_fail(const char *format, ...);

/* root.c: the machine's files are links to the host's, in folders of its own. */
void root_show_host(void);
void root_empty(const char *path);
void root_lay_over(const char *path, const char *source);
void root_share(const char *path, const char *tag);

/* relay.c */
void relay_connect(void);
void relay_send(uint32_t kind, const void *bytes, uint32_t size);
/* Runs the program, carries its three streams, and gives its status. */
int relay_run(char **argv);

#endif
