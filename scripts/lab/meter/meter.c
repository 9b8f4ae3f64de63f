// SPDX-License-Identifier: GPL-2.0
/*
 * A QEMU plugin that counts the instructions of an x86-64 guest between two
 * marks: by function, and by whether they run for the host or for the emulated device.
 *
 * A function with a role decides whose the instructions are, from its entry to its
 * return. Any other works for its caller. So each call notes the owner under the address
 * of its stack slot, and the return restores it; that holds across interrupts and
 * task switches too. With -icount, the CPUs take turns on one thread.
 *
 * The argument is a folder. At the start the plugin reads "symbols" there, in which
 * each line is an address and a role, in ascending order. At the stop it writes "counts".
 */

#include <err.h>
#include <inttypes.h>
#include <limits.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "marks.h"
#include "qemu.h"

/* Covers 512 MiB of kernel stacks before two share an entry. */
#define NR_SLOTS	(1U << 26)
#define MAX_CPUS	2
#define MAX_SYMBOLS	(1U << 19)

enum role {
	ROLE_NONE	= '-',
	ROLE_HOST	= 'h',
	ROLE_DEVICE	= 'd',
	ROLE_COMPLETE	= 'c',	/* the device's, and it posts a completion */
	ROLE_WORKER	= 'w',	/* a kworker's loop, which goes with the last work item */
	ROLE_EVENT	= 'e',	/* the host's handler for a completion event */
	ROLE_ROUSE	= 'r',	/* wakes a task */
	ROLE_WAKE	= 'k',	/* the device's, if that handler calls it: for ksoftirqd */
};

enum side { HOST, DEVICE, NR_SIDES };

struct symbol {
	uint64_t address;
	enum role role;
	uint64_t insns[NR_SIDES];
	uint64_t calls[NR_SIDES];
	uint64_t locked[NR_SIDES];
};

/* A run of instructions that QEMU has translated as one. Its symbol is that of a round. */
struct block {
	uint64_t address;
	struct symbol *symbol;
	unsigned int round;
	unsigned int insns;
	unsigned int locked;
};

int qemu_plugin_version = QEMU_PLUGIN_VERSION;

static const char *folder;
static bool counting;
static unsigned int round_now;

/* The first is user space. */
static struct symbol symbols[MAX_SYMBOLS];
static size_t nr_symbols;
/* QEMU 7.2 may call a block's callback for memory again, for later accesses. */
static const struct block *running;

static char owners[MAX_CPUS], saved[NR_SLOTS];
static enum side last_work;

static enum { IDLE, SENT, COMPLETED } message;
static unsigned int completing_cpu;
static uint64_t delivery_insns, unproven_insns;

static FILE *open_file(const char *name, const char *mode)
{
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	file = fopen(path, mode);
	if (!file)
		err(EXIT_FAILURE, "%s", path);
	return file;
}

static void read_symbols(void)
{
	FILE *file = open_file("symbols", "r");
	uint64_t address;
	char role;

	for (nr_symbols = 0; fscanf(file, "%" SCNx64 " %c", &address, &role) == 2; nr_symbols++) {
		if (nr_symbols == MAX_SYMBOLS)
			errx(EXIT_FAILURE, "too many symbols");
		symbols[nr_symbols] = (struct symbol){ .address = address, .role = role };
	}
	fclose(file);
}

static void write_counts(void)
{
	FILE *file = open_file("counts", "w");

	fprintf(file, "%" PRIu64 "\n", delivery_insns);
	for (struct symbol *s = symbols; s < symbols + nr_symbols; s++)
		if (s->insns[HOST] || s->insns[DEVICE])
			fprintf(file, "%" PRIx64 " %" PRIu64 " %" PRIu64 " %" PRIu64 " %" PRIu64
				" %" PRIu64 "\n", s->address, s->insns[HOST], s->insns[DEVICE],
				s->calls[HOST], s->calls[DEVICE], s->locked[HOST]);
	if (fclose(file))
		err(EXIT_FAILURE, "write the counts");
}

static struct symbol *symbol_at(uint64_t address)
{
	size_t low = 0, high = nr_symbols;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (symbols[middle].address <= address)
			low = middle;
		else
			high = middle;
	}
	return &symbols[low];
}

static enum side side_of(enum role role)
{
	if (role == ROLE_WORKER)
		return last_work;
	return role == ROLE_DEVICE || role == ROLE_COMPLETE ? DEVICE : HOST;
}

static void on_block(unsigned int cpu, void *data)
{
	char *owner = &owners[cpu % MAX_CPUS];
	struct block *block = data;
	struct symbol *symbol;
	enum side side;
	enum role role;
	bool enters;

	if (!counting)
		return;
	if (block->round != round_now) {
		block->round = round_now;
		block->symbol = symbol_at(block->address);
	}
	running = block;
	symbol = block->symbol;
	role = symbol->role;
	enters = block->address == symbol->address;

	if (role == ROLE_WAKE)
		role = *owner == ROLE_EVENT ? ROLE_DEVICE : ROLE_NONE;
	if (role != ROLE_NONE && role != ROLE_ROUSE) {
		if (*owner == ROLE_WORKER && enters)
			last_work = side_of(role);
		*owner = role;
	}
	if (role == ROLE_COMPLETE && message == SENT) {
		message = COMPLETED;
		completing_cpu = cpu;
		unproven_insns = 0;
	}

	side = side_of(*owner);
	symbol->insns[side] += block->insns;
	symbol->locked[side] += block->locked;
	symbol->calls[side] += enters;
	if (message != COMPLETED || side != HOST)
		return;

	/* The reader waits for the completion's CPU only until that has woken it. */
	*(cpu == completing_cpu ? &unproven_insns : &delivery_insns) += block->insns;
	if (role == ROLE_ROUSE && cpu == completing_cpu) {
		delivery_insns += unproven_insns;
		unproven_insns = 0;
	}
}

static char *slot(uint64_t address)
{
	return &saved[address / sizeof(address) % NR_SLOTS];
}

/* An indirect call reads its target first, which only spoils a slot that is no stack's. */
static void on_call(unsigned int cpu, uint32_t info, uint64_t address, void *data)
{
	if (data == running)
		*slot(address) = owners[cpu % MAX_CPUS];
}

static void on_return(unsigned int cpu, uint32_t info, uint64_t address, void *data)
{
	if (data != running)
		return;
	running = NULL;
	if (*slot(address))
		owners[cpu % MAX_CPUS] = *slot(address);
}

/*
 * Blocks keep their callbacks between rounds. To reset the plugin would be faster, but
 * QEMU 7.2 then goes on using callbacks that it has freed.
 */
static void on_mark(unsigned int cpu, void *data)
{
	enum meter_mark mark = (uintptr_t)data;

	message = mark == MARK_SENT ? SENT : IDLE;
	if (mark == MARK_START) {
		read_symbols();
		memset(saved, 0, sizeof(saved));
		delivery_insns = 0;
		round_now++;
		counting = true;
	} else if (mark == MARK_STOP) {
		counting = false;
		running = NULL;
		write_counts();
	}
}

static void watch_mark(struct qemu_plugin_insn *insn)
{
	static const uint8_t nopl[] = { 0x0f, 0x1f, 0x80 };
	const uint8_t *code = qemu_plugin_insn_data(insn);
	uint32_t number;

	if (qemu_plugin_insn_size(insn) != sizeof(nopl) + sizeof(number) ||
	    memcmp(code, nopl, sizeof(nopl)))
		return;
	memcpy(&number, code + sizeof(nopl), sizeof(number));
	number -= MARK_BASE;
	if (number < NR_MARKS)
		qemu_plugin_register_vcpu_insn_exec_cb(insn, on_mark, QEMU_PLUGIN_CB_NO_REGS,
						       (void *)(uintptr_t)number);
}

/* Return: whether @insn is locked. Calls and returns get their callbacks. */
static bool watch_insn(struct qemu_plugin_insn *insn, struct block *block)
{
	const uint8_t *code = qemu_plugin_insn_data(insn);
	bool locked = false;

	/* Prefixes: lock, the segments CS and DS, operand size, and REX. */
	for (; (*code && strchr("\xf0\x2e\x3e\x66", *code)) || (*code & 0xf0) == 0x40; code++)
		locked |= *code == 0xf0;

	if (*code == 0xe8 || (*code == 0xff && (code[1] & 0x38) == 0x10))
		qemu_plugin_register_vcpu_mem_cb(insn, on_call, QEMU_PLUGIN_CB_NO_REGS,
						 QEMU_PLUGIN_MEM_RW, block);
	else if (*code == 0xc3)
		qemu_plugin_register_vcpu_mem_cb(insn, on_return, QEMU_PLUGIN_CB_NO_REGS,
						 QEMU_PLUGIN_MEM_RW, block);
	/* An exchange with memory needs no prefix. */
	return locked || ((*code & 0xfe) == 0x86 && code[1] < 0xc0);
}

static void translate(uint64_t id, struct qemu_plugin_tb *tb)
{
	size_t i, count = qemu_plugin_tb_n_insns(tb);
	uint64_t address = qemu_plugin_tb_vaddr(tb);
	struct block *block = malloc(sizeof(*block));

	if (!block)
		err(EXIT_FAILURE, "meter");
	*block = (struct block){ .address = address, .insns = count };
	for (i = 0; i < count; i++) {
		if (address > INT64_MAX)
			block->locked += watch_insn(qemu_plugin_tb_get_insn(tb, i), block);
		else
			watch_mark(qemu_plugin_tb_get_insn(tb, i));
	}
	qemu_plugin_register_vcpu_tb_exec_cb(tb, on_block, QEMU_PLUGIN_CB_NO_REGS, block);
}

int qemu_plugin_install(uint64_t id, const void *info, int argc, char **argv)
{
	static const char option[] = "folder=";

	if (argc != 1 || strncmp(argv[0], option, strlen(option)))
		return -1;
	folder = strdup(argv[0] + strlen(option));
	qemu_plugin_register_vcpu_tb_trans_cb(id, translate);
	return 0;
}
