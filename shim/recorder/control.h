/* What a traced program may ask of the recorder. Look these up with dlsym(RTLD_DEFAULT, ...): they
 * exist only when librkre-trace.so is loaded. */
#ifndef RKRE_SHIM_RECORDER_CONTROL_H
#define RKRE_SHIM_RECORDER_CONTROL_H

enum {
    RKRE_TRACE_WORDS = 1 << 0, /* keep no buffer contents, and make no side file */
    RKRE_TRACE_PROBE = 1 << 1, /* the header's source is "probe" */
};

/* Ends the current capture, if any, and records to `path` from now on. `labels` is "m=4,k=32" or
 * NULL. Buffers that are still live are announced again; ids and times start afresh. Returns 0 or
 * an errno value. With no RKRE_OUTPUT in the environment, nothing is recorded until this call. */
int rkre_trace_begin(const char *path, const char *labels, unsigned flags);

/* Makes the current capture whole, and records nothing until the next one begins. Returns 0, or
 * the errno value of the first write that failed. */
int rkre_trace_end(void);

/* The role of the buffers that this thread creates from now on; NULL for none. While there is one,
 * a buffer with a kernel mapping gets the role "tasks". */
void rkre_trace_role(const char *role);

#endif
