// SPDX-License-Identifier: GPL-2.0
/* The workloads on RDS sockets. Each message's length and last byte are checked. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "bench.h"

#define CLIENT_PORT	2000
#define SERVER_PORT	33500
#define NR_PORTS	(SERVER_PORT - CLIENT_PORT)

struct channel {
	int fd;
	union addr peer;
};

struct end {
	const struct job *job;
	struct channel *channels;
	uint8_t *data;			/* room for a window */
	struct mmsghdr batch[MAX_WINDOW];
	struct iovec pieces[MAX_WINDOW];
};

union control {
	struct cmsghdr header;
	char bytes[CMSG_SPACE(sizeof(struct rds_rdma_args))];
};

static void *end_open(const struct job *job, bool server, unsigned int thread)
{
	struct end *end = xzalloc(sizeof(*end));

	if ((thread + 1) * job->sockets > NR_PORTS)
		errx(EXIT_USAGE, "too many sockets");
	end->job = job;
	end->channels = xzalloc(job->sockets * sizeof(*end->channels));
	end->data = mmap(NULL, job->window * job->size, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (end->data == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");

	for (unsigned int i = 0; i < job->sockets; i++) {
		unsigned int n = thread * job->sockets + i;
		union addr near = addr_with_port(&job->client, CLIENT_PORT + n);
		union addr far = addr_with_port(&job->server, SERVER_PORT + n);
		int fd = rds_open(server ? &far : &near);

		rds_set_sndbuf(fd, SOCKET_BUFFER);
		rds_set_rcvbuf(fd, SOCKET_BUFFER);
		/* Mainline's TCP transport takes no type of service, not even 0. */
		if (job->connections > 1)
			rds_set_tos(fd, i % job->connections);
		end->channels[i] = (struct channel){ fd, server ? near : far };
	}

	for (unsigned int i = 0; i < job->window; i++) {
		end->pieces[i] = (struct iovec){ end->data + i * job->size, job->size };
		end->batch[i].msg_hdr.msg_iov = &end->pieces[i];
		end->batch[i].msg_hdr.msg_iovlen = 1;
	}
	return end;
}

static void check(const uint8_t *data, ssize_t len, size_t size, uint8_t tag)
{
	if (len < 0)
		err(EXIT_FAILURE, "receive");
	if ((size_t)len != size || data[size - 1] != tag)
		errx(EXIT_FAILURE, "a message was lost, damaged or out of order");
}

static void put(struct end *end, struct channel *ch, size_t size, uint8_t tag)
{
	end->data[size - 1] = tag;
	if (sendto(ch->fd, end->data, size, 0, &ch->peer.sa, addr_len(&ch->peer)) < 0)
		err(EXIT_FAILURE, "sendto");
}

static void get(struct end *end, struct channel *ch, size_t size, uint8_t tag)
{
	check(end->data, recv(ch->fd, end->data, size, MSG_TRUNC), size, tag);
}

static void put_batch(struct end *end, struct channel *ch, uint8_t tag)
{
	unsigned int i, window = end->job->window;
	int count;

	for (i = 0; i < window; i++) {
		end->data[(i + 1) * end->job->size - 1] = tag + i;
		end->batch[i].msg_hdr.msg_name = &ch->peer;
		end->batch[i].msg_hdr.msg_namelen = addr_len(&ch->peer);
	}
	for (i = 0; i < window; i += count) {
		count = sendmmsg(ch->fd, end->batch + i, window - i, 0);
		if (count < 0)
			err(EXIT_FAILURE, "sendmmsg");
	}
}

static void get_batch(struct end *end, struct channel *ch, uint8_t tag)
{
	unsigned int i, window = end->job->window;
	int count;

	for (i = 0; i < window; i += count) {
		count = recvmmsg(ch->fd, end->batch + i, window - i, MSG_TRUNC, NULL);
		if (count < 0)
			err(EXIT_FAILURE, "recvmmsg");
	}
	for (i = 0; i < window; i++)
		check(end->pieces[i].iov_base, end->batch[i].msg_len,
		      end->job->size, tag + i);
}

/* Send one byte, with a control message. */
static void put_control(struct channel *ch, uint8_t tag, int type,
			const void *body, size_t len)
{
	union control control = {
		.header = { CMSG_LEN(len), SOL_RDS, type },
	};
	struct iovec piece = { &tag, 1 };
	struct msghdr mh = {
		.msg_name = &ch->peer,
		.msg_namelen = addr_len(&ch->peer),
		.msg_iov = &piece,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_SPACE(len),
	};

	memcpy(CMSG_DATA(&control.header), body, len);
	if (sendmsg(ch->fd, &mh, 0) < 0)
		err(EXIT_FAILURE, "sendmsg");
}

/* Receive one byte. Returns the cookie that came with it, or 0. */
static rds_rdma_cookie_t get_cookie(struct channel *ch, uint8_t tag)
{
	rds_rdma_cookie_t cookie = 0;
	union control control;
	uint8_t byte;
	struct iovec piece = { &byte, 1 };
	struct msghdr mh = {
		.msg_iov = &piece,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};

	check(&byte, recvmsg(ch->fd, &mh, MSG_TRUNC), 1, tag);
	if (mh.msg_controllen && control.header.cmsg_type == RDS_CMSG_RDMA_DEST)
		memcpy(&cookie, CMSG_DATA(&control.header), sizeof(cookie));
	return cookie;
}

static void offer_region(struct end *end, struct channel *ch, uint8_t tag)
{
	size_t size = end->job->size;
	struct rds_get_mr_args args = {
		.vec = { (uintptr_t)end->data, size },
		.flags = RDS_RDMA_USE_ONCE | RDS_RDMA_READWRITE,
	};

	end->data[size - 1] = end->job->workload == WORK_READ ? tag : ~tag;
	put_control(ch, tag, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	get_cookie(ch, tag);
	check(end->data, size, size, tag);
}

static void transfer(struct end *end, struct channel *ch, unsigned int round)
{
	bool write = end->job->workload == WORK_WRITE;
	size_t size = end->job->size;
	struct rds_iovec local = { (uintptr_t)end->data, size };
	struct rds_rdma_args args = {
		.cookie = get_cookie(ch, round),
		.remote_vec.bytes = size,
		.local_vec_addr = (uintptr_t)&local,
		.nr_local = 1,
		.flags = write ? RDS_RDMA_READWRITE : RDS_RDMA_FENCE,
	};

	/* The client's new request shows that the last read has ended. */
	if (write)
		end->data[size - 1] = round;
	else if (round)
		check(end->data, size, size, round - 1);
	put_control(ch, round, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
}

static size_t reply_size(const struct job *job)
{
	return job_streams(job) ? 1 : job->size;
}

static void client_round(void *arg, unsigned int round)
{
	struct end *end = arg;
	const struct job *job = end->job;
	struct channel *ch = &end->channels[round % job->sockets];

	if (job->workload == WORK_READ || job->workload == WORK_WRITE) {
		offer_region(end, ch, round);
		return;
	}

	if (job->workload == WORK_MMSG)
		put_batch(end, ch, round);
	else
		for (unsigned int i = 0; i < job->window; i++)
			put(end, ch, job->size, round + i);
	get(end, ch, reply_size(job), ~round);
}

static void server_round(void *arg, unsigned int round)
{
	struct end *end = arg;
	const struct job *job = end->job;
	struct channel *ch = &end->channels[round % job->sockets];

	if (job->workload == WORK_READ || job->workload == WORK_WRITE) {
		transfer(end, ch, round);
		return;
	}

	if (job->workload == WORK_MMSG)
		get_batch(end, ch, round);
	else
		for (unsigned int i = 0; i < job->window; i++)
			get(end, ch, job->size, round + i);
	put(end, ch, reply_size(job), ~round);
}

const struct engine socket_engine = { end_open, client_round, server_round };
