// Strict ISO modes hide POSIX threads and signals, unless this precedes every system header.
#ifndef UK_POSIX_H
#define UK_POSIX_H

// On macOS they hide nothing, and this macro would hide the types that <sys/sysctl.h> needs.
#if defined(__STRICT_ANSI__) && !defined(__APPLE__) && !defined(_POSIX_C_SOURCE)
#define _POSIX_C_SOURCE 200809L
#endif

#endif
