// SPDX-License-Identifier: GPL-2.0
/* Good and bad RDMA writes to rds_target, on one connection.
 *
 *	rds_writer LOCAL TARGET TOS STEP...
 *
 * No write asks for a status. The region is made through TOS 0, as mainline
 * cannot replace a link while a region that was made through it exists.
 */
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "script.h"
#include "target.h"

/* Write n goes to slot n % SLOTS, and has the bytes of seed n + 1. */
#define SLOTS		300
#define SLOT_BYTES	3400
#define WINDOW		100
/* Its key names no region. */
#define BAD_COOKIE	0x00fffe01

static union addr local, target;
static uint8_t tos, (*slots)[SLOT_BYTES];

struct series {
	int fd;
	rds_rdma_cookie_t cookie;
	bool lossy;
	/* All below @settled have been answered or reported as dropped. */
	uint64_t sent, settled, next_answer, dropped;
	bool known[SLOTS];
};

static int open_socket(uint8_t its_tos)
{
	int fd = rds_open(&local);

	rds_set_tos(fd, its_tos);
	set_receive_timeout(fd, patience_ms());
	return fd;
}

static bool told_to_stop(void)
{
	struct pollfd stop = { .fd = script_resume_fd(), .events = POLLIN };

	return poll(&stop, 1, 0);
}

/* About all the slots. */
static void call(int fd, enum request_kind kind, struct datagram *reply)
{
	struct request req = request_swap((struct request){ kind, 0, SLOTS * SLOT_BYTES, 0 });

	if (sendto(fd, &req, sizeof(req), 0, &target.sa, addr_len(&target)) < 0 ||
	    datagram_receive(fd, reply, 0) <= 0)
		err(EXIT_FAILURE, "request %d", kind);
}

/* The datagram makes the target check the slot at once, and answer. */
static void post_write(int fd, rds_rdma_cookie_t cookie, uint64_t n)
{
	struct request req = { REQ_TAKE, n % SLOTS * SLOT_BYTES, SLOT_BYTES, n };
	struct rds_iovec vec = vector(slots[n % SLOTS], SLOT_BYTES);
	struct rds_rdma_args args = rdma_args(cookie, req.offset, &vec, 1, RDS_RDMA_READWRITE);
	struct datagram d;

	args.user_token = n;
	req = request_swap(req);
	datagram_out(&d, &target, &req, sizeof(req));
	datagram_add(&d, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
	if (sendmsg(fd, &d.hdr, 0) < 0)
		err(EXIT_FAILURE, "write %ju", (uintmax_t)n);
}

/* Return: a status, or NULL if @d has a datagram instead. */
static struct rds_rdma_notify *receive(int fd, struct datagram *d, uint64_t n)
{
	datagram_in(d);
	d->hdr.msg_controllen = CMSG_SPACE(sizeof(struct rds_rdma_notify));
	if (recvmsg(fd, &d->hdr, 0) < 0)
		err(EXIT_FAILURE, "no word of write %ju", (uintmax_t)n);
	return datagram_find(d, SOL_RDS, RDS_CMSG_RDMA_STATUS, sizeof(struct rds_rdma_notify));
}

/* Return: the status of bad write @n. */
static int take_failure(int fd, uint64_t n)
{
	struct datagram d;
	struct rds_rdma_notify *note = receive(fd, &d, n);

	if (!note || note->status == RDS_RDMA_SUCCESS || note->user_token != n)
		errx(EXIT_FAILURE, "bad write %ju was not the next to fail", (uintmax_t)n);
	return note->status;
}

static uint64_t check_answer(struct series *s, const void *data)
{
	struct taken answer;

	memcpy(&answer, data, sizeof(answer));
	answer = (struct taken){ le64toh(answer.value), le64toh(answer.sum) };
	if (answer.value < s->next_answer || (!s->lossy && answer.value > s->next_answer))
		errx(EXIT_FAILURE, "datagram %ju came in place of %ju",
		     (uintmax_t)answer.value, (uintmax_t)s->next_answer);
	if (answer.sum != checksum(slots[answer.value % SLOTS], SLOT_BYTES))
		errx(EXIT_FAILURE, "datagram %ju came without its data", (uintmax_t)answer.value);
	s->next_answer = answer.value + 1;
	return answer.value;
}

static void settle_one(struct series *s)
{
	struct datagram d;
	struct rds_rdma_notify *note = receive(s->fd, &d, s->settled);

	if (note && (!s->lossy || note->status != RDS_RDMA_DROPPED))
		errx(EXIT_FAILURE, "good write %ju ended with status %d",
		     (uintmax_t)note->user_token, note->status);
	s->dropped += !!note;
	s->known[(note ? note->user_token : check_answer(s, d.data)) % SLOTS] = true;
	while (s->settled < s->sent && s->known[s->settled % SLOTS])
		s->settled++;
}

static void write_one(struct series *s)
{
	while (s->sent - s->settled == WINDOW)
		settle_one(s);
	s->known[s->sent % SLOTS] = false;
	fill_random(slots[s->sent % SLOTS], SLOT_BYTES, s->sent + 1);
	post_write(s->fd, s->cookie, s->sent++);
}

/* "n" writes, or until SIGUSR1, with "bad" ones from another socket among them.
 * With "lossy", a write may be reported as dropped; its slot is then unsafe to
 * use again.
 */
static void do_writes(const struct step *step)
{
	uint64_t count = step_number(step, "n", UINT64_MAX), bad = step_number(step, "bad", 0);
	struct series s = { .fd = open_socket(tos), .lossy = step_number(step, "lossy", 0) };
	int calls = open_socket(0), rogue = open_socket(tos);
	unsigned int guesses = 0, refused = 0;
	struct datagram d;
	uint64_t sum;
	void *cookie;

	if (s.lossy && count > SLOTS)
		errx(EXIT_USAGE, "lossy: at most %d writes", SLOTS);
	call(calls, REQ_MAP, &d);
	cookie = datagram_find(&d, SOL_RDS, RDS_CMSG_RDMA_DEST, sizeof(s.cookie));
	if (!cookie)
		errx(EXIT_FAILURE, "no cookie");
	memcpy(&s.cookie, cookie, sizeof(s.cookie));

	while (s.sent < count && !told_to_stop()) {
		write_one(&s);
		if (s.sent == WINDOW + 1)
			puts("flowing");
		if (guesses < bad && s.sent >= count * (guesses + 1) / (bad + 1))
			post_write(rogue, BAD_COOKIE, guesses++);
	}
	while (s.settled < s.sent)
		settle_one(&s);
	for (unsigned int n = 0; n < guesses; n++)
		refused += take_failure(rogue, n) == RDS_RDMA_REMOTE_ERROR;

	call(calls, REQ_SUM, &d);
	memcpy(&sum, d.data, sizeof(sum));
	if (sum && !s.dropped)
		errx(EXIT_FAILURE, "a write was repeated after its datagram");
	printf("done writes=%ju dropped=%ju refused=%u\n", (uintmax_t)s.sent,
	       (uintmax_t)s.dropped, refused);
}

/* Keep "ahead" bad writes queued, until SIGUSR1. Each must be reported. */
static void do_guess(const struct step *step)
{
	struct pollfd waits[] = {
		{ .fd = script_resume_fd(), .events = POLLIN },
		{ .fd = open_socket(tos), .events = POLLIN },
	};
	uint64_t ahead = step_number(step, "ahead", 1), start = now_ms(), sent = 0, failed = 0;

	for (;;) {
		while (sent < failed + ahead)
			post_write(waits[1].fd, BAD_COOKIE, sent++);
		if (poll(waits, ARRAY_SIZE(waits), patience_ms()) < 1)
			errx(EXIT_FAILURE, "no word of write %ju", (uintmax_t)failed);
		if (waits[0].revents)
			break;
		take_failure(waits[1].fd, failed);
		if (!failed++)
			puts("refused");
	}
	printf("done failed=%ju ms=%ju\n", (uintmax_t)failed, (uintmax_t)(now_ms() - start));
}

static const struct verb verbs[] = {
	{ "writes", "n bad lossy", do_writes },
	{ "guess", "ahead", do_guess },
	{}
};

int main(int argc, char **argv)
{
	if (argc < 4)
		errx(EXIT_USAGE, "usage: rds_writer LOCAL TARGET TOS STEP...");
	local = addr_parse(argv[1], 0);
	target = addr_parse(argv[2], TARGET_PORT);
	tos = parse_number(argv[3], UINT8_MAX);
	slots = pages_alloc(SLOTS * SLOT_BYTES);
	script_run(verbs, argc - 4, argv + 4);
	return EXIT_SUCCESS;
}
