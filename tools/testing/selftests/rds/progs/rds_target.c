// SPDX-License-Identifier: GPL-2.0
/* Serve memory to rds_initiator, until killed. See target.h. */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "control.h"
#include "target.h"

static union addr local, client;
static uint64_t nr_plain;
static uint8_t *arena;
static pid_t lender;
static int fd;

static void reply(const void *data, size_t len)
{
	if (sendto(fd, data, len, 0, &client.sa, addr_len(&client)) < 0)
		err(EXIT_FAILURE, "reply");
}

static void reply_value(uint64_t value)
{
	value = htole64(value);
	reply(&value, sizeof(value));
}

static void reply_words(const uint8_t *range, size_t len)
{
	uint64_t *words = memcpy(xzalloc(len), range, len);

	for (size_t i = 0; i < len / sizeof(*words); i++)
		words[i] = htole64(words[i]);
	reply(words, len);
	free(words);
}

static void map(const struct request *req)
{
	struct rds_get_mr_args args = region_args(arena + req->offset, req->len, NULL, req->value);
	const uint64_t one = 1;
	struct datagram d;

	datagram_out(&d, &client, &one, sizeof(one));
	datagram_add(&d, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	/* Mainline refuses until the connection is up at this end too. */
	while (sendmsg(fd, &d.hdr, 0) < 0) {
		if (errno != EAGAIN)
			err(EXIT_FAILURE, "RDS_CMSG_RDMA_MAP");
		usleep(10000);
	}
}

static void lend(const struct request *req)
{
	union addr any_port = addr_with_port(&local, 0);
	struct rds_get_mr_args args;
	rds_rdma_cookie_t cookie;

	lender = fork();
	if (lender < 0)
		err(EXIT_FAILURE, "fork");
	if (lender)
		return;

	prctl(PR_SET_PDEATHSIG, SIGKILL);
	args = region_args(arena + req->offset, req->len, &cookie, req->value);
	if (setsockopt(rds_open(&any_port), SOL_RDS, RDS_GET_MR, &args, sizeof(args)))
		err(EXIT_FAILURE, "RDS_GET_MR");
	reply_value(cookie);
	for (;;)
		pause();
}

static void note(struct slot *slot)
{
	slot->taken += __atomic_exchange_n(&slot->value, 0, __ATOMIC_SEQ_CST);
	slot->notes++;
}

static void take(uint8_t *range, const struct request *req)
{
	struct taken taken = { htole64(req->value), htole64(checksum(range, req->len)) };

	memset(range, 0, req->len);
	reply(&taken, sizeof(taken));
}

static void serve(const struct request *req)
{
	uint8_t *range = arena + req->offset;

	switch (req->kind) {
	case REQ_FILL:
		if (req->value)
			fill_random(range, req->len, req->value);
		else
			memset(range, 0, req->len);
		return reply_value(0);
	case REQ_MAP:
		return map(req);
	case REQ_LEND:
		return lend(req);
	case REQ_FREE:
		if (region_free(fd, req->value, 0))
			err(EXIT_FAILURE, "RDS_FREE_MR");
		return reply_value(0);
	case REQ_KILL:
		if (!lender || kill(lender, SIGKILL) || waitpid(lender, NULL, 0) < 0)
			err(EXIT_FAILURE, "kill the lender");
		lender = 0;
		return reply_value(0);
	case REQ_SUM:
		return reply_value(checksum(range, req->len));
	case REQ_TAKE:
		return take(range, req);
	case REQ_FETCH:
		return reply_words(range, req->len);
	case REQ_COUNT:
		reply_value(nr_plain);
		nr_plain = 0;
		return;
	case REQ_PLAIN:
		if (req->value != nr_plain++)
			errx(EXIT_FAILURE, "a plain datagram is out of sequence");
		return;
	case REQ_NOTE:
		return note((struct slot *)range);
	case REQ_RESET:
		return link_reset(&local, &client, req->value);
	default:
		errx(EXIT_FAILURE, "unknown request");
	}
}

int main(int argc, char **argv)
{
	if (argc != 2)
		errx(EXIT_USAGE, "usage: rds_target LOCAL");
	local = addr_parse(argv[1], TARGET_PORT);
	arena = arena_alloc(ARENA_BYTES, DAX_LOW);
	fd = rds_open(&local);
	rds_set_rcvbuf(fd, RDS_MAX_DATAGRAM);
	puts("ready");
	fflush(stdout);

	for (;;) {
		socklen_t len = sizeof(client);
		struct request req;
		ssize_t got = recvfrom(fd, &req, sizeof(req), 0, &client.sa, &len);

		/* An empty one only accompanies an operation. */
		if (!got)
			continue;
		if (got != sizeof(req))
			err(EXIT_FAILURE, "receive a request");
		req = request_swap(req);
		if (req.offset > ARENA_BYTES || req.len > ARENA_BYTES - req.offset)
			errx(EXIT_FAILURE, "a range is outside the arena");
		serve(&req);
	}
}
