/* What an entry point calls before anything else. */
#ifndef RT_LINUX_START_H
#define RT_LINUX_START_H

/* The top of a new stack of OS_THREAD_STACK bytes above a guard, or NULL. */
void *linux_reserve_stack(void);

/* The kernel's list of variables, which the auxiliary vector follows. */
void linux_adopt_environment(char **environment);

/* Installs the signal handlers and fills any closed standard descriptor. */
void linux_prepare_process(void);

#endif
