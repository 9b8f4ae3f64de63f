/* SPDX-License-Identifier: GPL-2.0 */
/* Words and numbers, as users of ip(8) type them. What is wrong ends the program. */
#ifndef RDSCTL_ARGS_H
#define RDSCTL_ARGS_H

#include <setjmp.h>

#include "rdsctl.h"

/* Where the text at hand is from, if not from the command line. */
extern const char *input_place;
/* If set, usage_error() only warns, and jumps there. */
extern jmp_buf *input_recovery;

noreturn void usage_error(const char *format, ...) __printf(1, 2);

uint64_t parse_number(const char *what, const char *text, uint64_t min, uint64_t max);
/* Return: bytes. */
uint64_t parse_size(const char *what, const char *text, uint64_t min, uint64_t max);
/* Return: milliseconds. */
unsigned int parse_seconds(const char *what, const char *text);

/* These return an index into @names, which ends with NULL; find_name() also -1. */
int find_name(const char *text, const char * const *names);
unsigned int parse_name(const char *what, const char *text, const char * const *names);
char *names_text(const char * const *names);

/* Step over the verb of a command. Return: its index; 0 if there is none. */
unsigned int take_verb(char ***words, const char * const *verbs);
void take_show(char ***words);
/* Refuse -A for the command @what. */
void one_namespace(const char *what);

#endif
