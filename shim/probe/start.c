/* Lets the probe start on a board whose glibc is older than ours. The start-up code asks for 2.34's
 * __libc_start_main, which differs only in running the program's constructors, and it has none. */
#if defined(__aarch64__)
#define FIRST_VERSION "GLIBC_2.17"
#elif defined(__arm__)
#define FIRST_VERSION "GLIBC_2.4"
#else
#define FIRST_VERSION "GLIBC_2.2.5"
#endif

typedef int start_function(void *main, int argc, char **argv, void *init, void *fini,
                           void *loader_fini, void *stack_end);
start_function old_start_main, __wrap___libc_start_main;
__asm__(".symver old_start_main, __libc_start_main@" FIRST_VERSION);

int __wrap___libc_start_main(void *main, int argc, char **argv, void *init, void *fini,
                             void *loader_fini, void *stack_end)
{
    return old_start_main(main, argc, argv, init, fini, loader_fini, stack_end);
}
