// SPDX-License-Identifier: GPL-2.0
/* Threads make random calls on a few sockets that they all share, while the
 * peer does the same. The seed fixes what each thread calls; how the threads
 * interleave is up to the scheduler.
 */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "exercise.h"

#define WATCH_MS	100

static const char usage[] =
	"usage: rds_exercise [OPTION...] LOCAL4 PEER4 LOCAL6 PEER6 ABSENT4\n"
	"  -s SEED     the same on both nodes (random)\n"
	"  -t THREADS  how many (4)\n"
	"  -p PORT     the first of eight ports, the same on both nodes (7000)\n"
	"It runs until SIGUSR1.";

struct setup setup = { .nr_threads = 4, .first_port = 7000 };
struct totals totals;

static atomic_bool stopping;

/* SplitMix64 */
uint32_t draw(struct thread *thread, uint32_t limit)
{
	uint64_t z = thread->random += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return (z ^ z >> 31) % limit;
}

static const struct call *draw_call(struct thread *thread)
{
	const struct call *call;
	unsigned int left = 0;

	for (call = calls; call->name; call++)
		left += call->weight;
	left = draw(thread, left);
	for (call = calls; left >= call->weight; call++)
		left -= call->weight;
	return call;
}

static bool is_allowed(const struct call *call, int error)
{
	for (unsigned int i = 0; i < MAX_ERRORS; i++)
		if (call->errors[i] == error)
			return true;
	return false;
}

static void *run_thread(void *arg)
{
	struct thread *thread = arg;

	while (!stopping) {
		const struct call *call = draw_call(thread);
		unsigned int slot = draw(thread, NR_SLOTS);
		uint64_t resume = thread->random;

		/* What a call draws may depend on timing. The next call must not. */
		thread->random = ~resume;
		thread->call = call - calls;
		if (call->make(thread, slot) < 0 && !is_allowed(call, errno))
			failure("thread %u, call %llu: %s: %s", thread->index,
				thread->calls, call->name, strerror(errno));
		thread->random = resume;
		thread->calls++;
	}
	thread->ended = true;
	return NULL;
}

static void report(const char *word)
{
	unsigned long long count = 0;

	for (unsigned int i = 0; i < setup.nr_threads; i++)
		count += setup.threads[i].calls;
	printf("%s calls=%llu sent=%llu received=%llu from_peer=%llu operations=%llu\n",
	       word, count, totals.sent, totals.received, totals.from_peer,
	       totals.operations);
}

/* Every call has a short time limit, so one that stays is stuck. */
static void watch_threads(void)
{
	uint64_t calls_seen[MAX_THREADS] = {}, since[MAX_THREADS] = {};
	unsigned int running, round = 0;

	do {
		usleep(WATCH_MS * 1000);
		running = 0;
		for (unsigned int i = 0; i < setup.nr_threads; i++) {
			struct thread *thread = &setup.threads[i];

			if (thread->ended)
				continue;
			running++;
			if (!since[i] || thread->calls != calls_seen[i])
				since[i] = now_ms();
			calls_seen[i] = thread->calls;
			if (now_ms() - since[i] > (uint64_t)patience_ms())
				failure("thread %u, call %llu: %s does not return", i,
					thread->calls, calls[thread->call].name);
		}
		if (++round % 10 == 0)
			report("progress");
	} while (running);
}

static void on_signal(int number)
{
	if (number == SIGUSR1)
		stopping = true;
}

static void parse_arguments(int argc, char **argv)
{
	int option;

	setup.seed = arc4random();
	while ((option = getopt(argc, argv, "s:t:p:")) != -1) {
		if (option == 's')
			setup.seed = parse_number(optarg, UINT32_MAX);
		else if (option == 't')
			setup.nr_threads = parse_number(optarg, MAX_THREADS);
		else if (option == 'p')
			setup.first_port = parse_number(optarg, UINT16_MAX - NR_SLOTS);
		else
			errx(EXIT_USAGE, "%s", usage);
	}
	if (argc - optind != 5 || !setup.nr_threads)
		errx(EXIT_USAGE, "%s", usage);
	for (unsigned int i = 0; i < 2; i++) {
		setup.local[i] = addr_parse(argv[optind++], 0);
		setup.peer[i] = addr_parse(argv[optind++], 0);
	}
	setup.absent = addr_parse(argv[optind], 0);
}

int main(int argc, char **argv)
{
	struct sigaction action = { .sa_handler = on_signal };
	sigset_t stop;

	parse_arguments(argc, argv);
	setlinebuf(stdout);
	sigaction(SIGUSR1, &action, NULL);
	sigaction(SIGUSR2, &action, NULL);
	sigaction(SIGIO, &action, NULL);
	calls_begin();

	sigemptyset(&stop);
	sigaddset(&stop, SIGUSR1);
	pthread_sigmask(SIG_BLOCK, &stop, NULL);
	setup.threads = xzalloc(setup.nr_threads * sizeof(*setup.threads));
	for (unsigned int i = 0; i < setup.nr_threads; i++) {
		struct thread *thread = &setup.threads[i];

		thread->index = i;
		thread->random = (uint64_t)setup.seed << 32 |
				 (setup.local[0].v4.sin_addr.s_addr + i);
		errno = pthread_create(&thread->id, NULL, run_thread, thread);
		if (errno)
			err(EXIT_FAILURE, "pthread_create");
	}
	pthread_sigmask(SIG_UNBLOCK, &stop, NULL);

	printf("ready seed=%u\n", setup.seed);
	watch_threads();
	calls_end();
	report("done");
	return EXIT_SUCCESS;
}
