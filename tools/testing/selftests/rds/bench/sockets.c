// SPDX-License-Identifier: GPL-2.0
/* The workloads on RDS sockets. Each message's length and last byte are checked. */
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bench.h"

#define CLIENT_PORT	2000
#define SERVER_PORT	33500
#define NR_PORTS	(SERVER_PORT - CLIENT_PORT)
#define NR_TOS		256

/* The database's requests: their size, and how many of a thread's are outstanding. */
#define REQUEST_SIZE	256
#define DEPTH		8
#define LONE_GAP_US	200

struct channel {
	int fd;
	union addr peer;
};

struct end {
	const struct job *job;
	struct channel *channels;
	uint8_t *data;			/* room for a window, or for DEPTH transfers */
	unsigned int answered;		/* requests for transfers */
	struct mmsghdr batch[MAX_WINDOW];
	struct iovec pieces[MAX_WINDOW];
};

union control {
	struct cmsghdr header;
	char bytes[DEPTH * CMSG_SPACE(sizeof(struct rds_rdma_notify))];
};

/* The sender has gone to sleep by the time that an emulated device sends. */
static void schedule_lone(bool server)
{
	struct sched_param param = { .sched_priority = 1 };
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(server, &cpus);
	if (sched_setaffinity(0, sizeof(cpus), &cpus) ||
	    (!server && sched_setscheduler(0, SCHED_FIFO, &param)))
		err(EXIT_FAILURE, "schedule on CPU %d", server);
}

static void *end_open(const struct job *job, bool server, unsigned int thread)
{
	unsigned int slots = job->workload == WORK_DATABASE ? DEPTH : job->window;
	struct end *end = xzalloc(sizeof(*end));

	if ((thread + 1) * job->sockets > NR_PORTS)
		errx(EXIT_USAGE, "too many sockets");
	end->job = job;
	end->channels = xzalloc(job->sockets * sizeof(*end->channels));
	end->data = mmap(NULL, slots * job->size, PROT_READ | PROT_WRITE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (end->data == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");

	for (unsigned int i = 0; i < job->sockets; i++) {
		unsigned int n = thread * job->sockets + i;
		union addr near = addr_with_port(&job->client, CLIENT_PORT + n);
		union addr far = addr_with_port(&job->server, SERVER_PORT + n);
		unsigned int connection = i % job->connections;
		int fd;

		if (connection >= NR_TOS)
			near.v4.sin_addr.s_addr = htonl(ntohl(near.v4.sin_addr.s_addr) +
							connection / NR_TOS);
		fd = rds_open(server ? &far : &near);
		rds_set_sndbuf(fd, SOCKET_BUFFER);
		rds_set_rcvbuf(fd, SOCKET_BUFFER);
		/* Mainline's TCP transport takes no type of service, not even 0. */
		if (job->connections > 1)
			rds_set_tos(fd, connection % NR_TOS);
		if (job->busy_us &&
		    setsockopt(fd, SOL_SOCKET, SO_BUSY_POLL, &job->busy_us, sizeof(job->busy_us)))
			err(EXIT_FAILURE, "SO_BUSY_POLL");
		end->channels[i] = (struct channel){ fd, server ? near : far };
	}

	if (job->workload == WORK_LONE)
		schedule_lone(server);
	for (unsigned int i = 0; i < job->window && job_streams(job); i++) {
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

static size_t request_size(const struct job *job)
{
	return job->workload == WORK_DATABASE ? REQUEST_SIZE : 1;
}

/* Send a request or its reply, with a control message. */
static void put_control(struct end *end, struct channel *ch, uint8_t tag, int type,
			const void *body, size_t len)
{
	union control control = {
		.header = { CMSG_LEN(len), SOL_RDS, type },
	};
	uint8_t bytes[REQUEST_SIZE];
	struct iovec piece = { bytes, request_size(end->job) };
	struct msghdr mh = {
		.msg_name = &ch->peer,
		.msg_namelen = addr_len(&ch->peer),
		.msg_iov = &piece,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = CMSG_SPACE(len),
	};

	memset(bytes, tag, piece.iov_len);
	memcpy(CMSG_DATA(&control.header), body, len);
	if (sendmsg(ch->fd, &mh, 0) < 0)
		err(EXIT_FAILURE, "sendmsg");
}

/* Return: whether @mh holds statuses, in place of a message. */
static bool check_statuses(struct msghdr *mh)
{
	struct rds_rdma_notify notice;
	struct cmsghdr *cmsg;

	for (cmsg = CMSG_FIRSTHDR(mh); cmsg; cmsg = CMSG_NXTHDR(mh, cmsg)) {
		if (cmsg->cmsg_type != RDS_CMSG_RDMA_STATUS)
			return false;
		memcpy(&notice, CMSG_DATA(cmsg), sizeof(notice));
		if (notice.status)
			errx(EXIT_FAILURE, "a transfer failed");
	}
	return mh->msg_controllen;
}

/* Receive a request or its reply. Returns the cookie that came with it, or 0. */
static rds_rdma_cookie_t get_cookie(struct end *end, struct channel *ch, uint8_t tag)
{
	rds_rdma_cookie_t cookie = 0;
	union control control;
	uint8_t bytes[REQUEST_SIZE];
	struct iovec piece = { bytes, sizeof(bytes) };
	struct msghdr mh = { .msg_iov = &piece, .msg_iovlen = 1, .msg_control = &control };
	ssize_t len;

	do {
		mh.msg_controllen = sizeof(control);
		len = recvmsg(ch->fd, &mh, MSG_TRUNC);
	} while (!len && check_statuses(&mh));

	check(bytes, len, request_size(end->job), tag);
	if (mh.msg_controllen && control.header.cmsg_type == RDS_CMSG_RDMA_DEST)
		memcpy(&cookie, CMSG_DATA(&control.header), sizeof(cookie));
	return cookie;
}

static unsigned int depth(const struct job *job)
{
	return job->workload == WORK_DATABASE ? DEPTH : 1;
}

static uint8_t *block_of(struct end *end, unsigned int round)
{
	return end->data + round % depth(end->job) * end->job->size;
}

/* The rounds that use one block all go one way. */
static bool is_write(const struct job *job, unsigned int round)
{
	return job->workload == WORK_DATABASE ? round % 2 : job->workload == WORK_WRITE;
}

/* The last round waits for all replies, and any other until a block is free. */
static void offer_region(struct end *end, struct channel *ch, unsigned int round)
{
	const struct job *job = end->job;
	uint8_t *block = block_of(end, round);
	struct rds_get_mr_args args = {
		.vec = { (uintptr_t)block, job->size },
		.flags = RDS_RDMA_USE_ONCE | RDS_RDMA_READWRITE,
	};
	unsigned int left = round + 1 < job->rounds ? depth(job) - 1 : 0;

	block[job->size - 1] = is_write(job, round) ? ~round : round;
	put_control(end, ch, round, RDS_CMSG_RDMA_MAP, &args, sizeof(args));
	for (; end->answered + left <= round; end->answered++) {
		get_cookie(end, ch, end->answered);
		check(block_of(end, end->answered), job->size, job->size, end->answered);
	}
}

static void transfer(struct end *end, struct channel *ch, unsigned int round)
{
	const struct job *job = end->job;
	bool write = is_write(job, round);
	uint8_t *block = block_of(end, round);
	struct rds_iovec local = { (uintptr_t)block, job->size };
	struct rds_rdma_args args = {
		.cookie = get_cookie(end, ch, round),
		.remote_vec.bytes = job->size,
		.local_vec_addr = (uintptr_t)&local,
		.nr_local = 1,
		.flags = write ? RDS_RDMA_READWRITE : RDS_RDMA_FENCE,
	};

	if (job->workload == WORK_DATABASE)
		args.flags |= RDS_RDMA_NOTIFY_ME;
	/* The client's new request shows that the last read into this block has ended. */
	if (write)
		block[job->size - 1] = round;
	else if (round >= depth(job))
		check(block, job->size, job->size, round - depth(job));
	put_control(end, ch, round, RDS_CMSG_RDMA_ARGS, &args, sizeof(args));
}

static size_t reply_size(const struct job *job)
{
	return job_streams(job) ? 1 : job->size;
}

/* Messages are spread only once each socket has had a round, and so its connection. */
static bool spreads(const struct job *job, unsigned int round)
{
	return job->workload == WORK_SPREAD && round >= job->sockets;
}

static unsigned int messages_in(const struct job *job, unsigned int round)
{
	return job->workload != WORK_SPREAD || spreads(job, round) ? job->window : 1;
}

static struct channel *channel_of(struct end *end, unsigned int round, unsigned int message)
{
	return &end->channels[spreads(end->job, round) ? message : round % end->job->sockets];
}

static void client_round(void *arg, unsigned int round)
{
	struct end *end = arg;
	const struct job *job = end->job;
	struct channel *ch = channel_of(end, round, 0);
	unsigned int count = messages_in(job, round);

	switch (job->workload) {
	case WORK_READ:
	case WORK_WRITE:
	case WORK_DATABASE:
		offer_region(end, ch, round);
		return;
	case WORK_LONE:
		put(end, ch, job->size, round);
		meter_mark(MARK_SENT);
		/* The first waits for its connection. */
		usleep(round ? LONE_GAP_US : 100 * LONE_GAP_US);
		return;
	case WORK_MMSG:
		put_batch(end, ch, round);
		break;
	default:
		for (unsigned int i = 0; i < count; i++)
			put(end, channel_of(end, round, i), job->size, round + i);
	}
	get(end, ch, reply_size(job), ~round);
}

static void server_round(void *arg, unsigned int round)
{
	struct end *end = arg;
	const struct job *job = end->job;
	struct channel *ch = channel_of(end, round, 0);
	unsigned int count = messages_in(job, round);

	switch (job->workload) {
	case WORK_READ:
	case WORK_WRITE:
	case WORK_DATABASE:
		transfer(end, ch, round);
		return;
	case WORK_LONE:
		get(end, ch, job->size, round);
		meter_mark(MARK_RECEIVED);
		return;
	case WORK_MMSG:
		get_batch(end, ch, round);
		break;
	default:
		for (unsigned int i = 0; i < count; i++)
			get(end, channel_of(end, round, i), job->size, round + i);
	}
	put(end, ch, reply_size(job), ~round);
}

const struct engine socket_engine = { end_open, client_round, server_round };
