/* How a call of librkre is given options. */
#ifndef RKRE_OPTION_H
#define RKRE_OPTION_H

/* A command's long option, without its dashes. A switch has the value NULL. A list of options ends
 * with a zeroed one, and NULL is an empty list:
 *
 *     const rkre_option options[] = {{"ignore", "unknown-bits"}, {"strict", NULL}, {0}};
 */
typedef struct rkre_option {
    const char *name, *value;
} rkre_option;

#endif
