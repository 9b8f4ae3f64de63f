// SPDX-License-Identifier: GPL-2.0
/*
 * A worker that sleeps while its device closes a link, and while the other workers
 * of its node go on. It runs on a stack of its own, at a fixed address, and leaves
 * what it has there in the state.
 */

#include "world.h"

#define STACK_SIZE	0x10000
/* More than swapcontext() and its caller put below that caller's frame address. */
#define MARGIN		256

static u8 stack[STACK_SIZE] __aligned(64);
static u8 *const stack_top = stack + STACK_SIZE - sizeof_field(struct sleeper, stack);
static ucontext_t scheduler;

static void run_work(void)
{
	current_work()->func(current_work());
}

/* Run the current work until it ends or sleeps. */
void sleep_run_work(void)
{
	static ucontext_t start;

	if (!world.scenario->close_time || this_node()->asleep) {
		run_work();
		return;
	}
	if (!start.uc_link)
		getcontext(&start);
	start.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	start.uc_link = &scheduler;
	makecontext(&start, run_work, 0);
	swapcontext(&scheduler, &start);
}

/* Only one worker of a node sleeps at a time; for another, this returns at once. */
void sleep_for(u32 time)
{
	struct sleeper *sleeper = &world.sleepers[self];
	struct node *node = this_node();
	u8 *here = __builtin_frame_address(0);

	might_sleep();
	if (!time || node->asleep)
		return;
	assert(here - MARGIN >= stack_top && here < stack + STACK_SIZE);
	note("the worker sleeps for %u ms", time);
	node->asleep = current_work();
	node->wakes_at = world.now + time;
	sleeper->saved = false;
	swapcontext(&sleeper->context, &scheduler);
}

/* After sleep_run_work() or sleep_resume(): the stack is about to be another worker's. */
void sleep_save(void)
{
	struct sleeper *sleeper = &world.sleepers[self];

	if (!this_node()->asleep || sleeper->saved)
		return;
	memcpy(sleeper->stack, stack_top, sizeof(sleeper->stack));
	sleeper->saved = true;
}

/* Run the sleeper, which is the current work, until it ends or sleeps again. */
void sleep_resume(void)
{
	struct sleeper *sleeper = &world.sleepers[self];

	this_node()->asleep = NULL;
	this_node()->wakes_at = 0;
	memcpy(stack_top, sleeper->stack, sizeof(sleeper->stack));
	swapcontext(&scheduler, &sleeper->context);
}
