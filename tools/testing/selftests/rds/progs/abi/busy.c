// SPDX-License-Identifier: GPL-2.0
/* SO_BUSY_POLL. */
#include <sys/resource.h>
#include <time.h>

#include "abi.h"

/* Its reader would poll for half an hour, and knows where. */
static struct pair busy_pair(void)
{
	struct pair p = pair_wire();
	int usec = INT_MAX;

	EXPECT_ERRNO(setsockopt(p.rx, SOL_SOCKET, SO_BUSY_POLL, &usec, sizeof(usec)), 0);
	EXPECT_EQ(send_to(p.tx, &p.to, 1, 0), 1);
	EXPECT_EQ(take(p.rx, 0), 1);
	ASSERT_NE(get_option(p.rx, SOL_SOCKET, SO_INCOMING_NAPI_ID), 0);
	return p;
}

static long times_asleep(void)
{
	struct rusage usage;

	getrusage(RUSAGE_THREAD, &usage);
	return usage.ru_nvcsw;
}

TEST_F(rdma, a_busy_reader_never_sleeps)
{
	long before;
	struct pair p;
	int status, i;
	pid_t child;

	if (mainline("busy-poll"))
		return;
	p = busy_pair();
	child = fork();
	ASSERT_GE(child, 0);
	for (i = 0; !child; i++) {
		usleep(10000);
		if (i == 10 || send_to(p.tx, &p.to, i, 0) != i)
			_exit(i != 10);
	}

	EXPECT_EQ(take(p.rx, 0), 0);
	before = times_asleep();
	for (i = 1; i < 10; i++)
		EXPECT_EQ(take(p.rx, 0), i);
	EXPECT_EQ(times_asleep(), before);
	ASSERT_EQ(waitpid(child, &status, 0), child);
	EXPECT_EQ(status, 0);
}

static void on_signal(int number)
{
}

TEST_F(rdma, busy_polling_ends_as_a_sleep_would)
{
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGUSR1 };
	struct itimerspec often = { { .tv_nsec = 20000000 }, { .tv_nsec = 20000000 } };
	struct sigaction action = { .sa_handler = on_signal };
	struct timeval timeout = { .tv_usec = 50000 };
	struct pair p;
	timer_t timer;

	if (mainline("busy-poll"))
		return;
	p = busy_pair();
	EXPECT_ERRNO(take(p.rx, MSG_DONTWAIT), EAGAIN);

	EXPECT_ERRNO(sigaction(SIGUSR1, &action, NULL), 0);
	EXPECT_ERRNO(timer_create(CLOCK_MONOTONIC, &event, &timer), 0);
	EXPECT_ERRNO(timer_settime(timer, 0, &often, NULL), 0);
	EXPECT_ERRNO(take(p.rx, 0), EINTR);
	EXPECT_ERRNO(timer_delete(timer), 0);

	EXPECT_ERRNO(setsockopt(p.rx, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)), 0);
	EXPECT_ERRNO(take(p.rx, 0), ETIMEDOUT);
}
