// SPDX-License-Identifier: GPL-2.0
/*
 * A service with an event loop: see sum.h. One socket for each local address
 * serves any number of clients, and no client can hold up another.
 *
 *	sum_server 192.0.2.2 2001:db8::2
 *
 * What the kernel does not take at once waits in a backlog for its client:
 *
 *	ENOBUFS  the client does not read; retry on RDS_CMSG_CONG_UPDATE
 *	EAGAIN   its host has used up its share of the buffer; retry on EPOLLOUT
 *
 * A client is forgotten when its socket or its host is gone, or has long been quiet.
 */
#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/queue.h>
#include <time.h>

#include "sum.h"

#define MAX_BACKLOG	1024
#define MAX_READS	64
#define QUIET_SECONDS	60
/* Messages from one socket before the others get their turn. */
#define BATCH		64

/* A region to read if @data is set, and else a reply to send. */
struct job {
	STAILQ_ENTRY(job) node;
	union name client;
	rds_rdma_cookie_t cookie;
	void *data;
	size_t len;
	char reply[TAG_LEN + 24];
};

struct client {
	struct client *next;
	union name name;
	time_t heard;
	bool congested;
	unsigned int nr_jobs;

	STAILQ_HEAD(, job) backlog;
};

/* A service with thousands of clients would keep them in a hash table. */
struct service {
	int fd;
	struct client *clients;
	unsigned int nr_reads;
	bool needs_space;
};

static int epoll_fd;

static void *allocate(size_t size)
{
	void *memory = calloc(1, size);

	if (!memory)
		err(1, "calloc");
	return memory;
}

static time_t now(void)
{
	struct timespec ts;

	clock_gettime(CLOCK_MONOTONIC, &ts);
	return ts.tv_sec;
}

static void say(const union name *name, const char *what)
{
	char host[NI_MAXHOST], port[NI_MAXSERV];

	if (!getnameinfo(&name->sa, sizeof(*name), host, sizeof(host), port, sizeof(port),
			 NI_NUMERICHOST | NI_NUMERICSERV))
		printf("%s port %s: %s\n", host, port, what);
}

/* All names on one socket have one family and one scope. */
static bool same_host(const union name *a, const union name *b)
{
	if (a->sa.sa_family == AF_INET)
		return a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr;
	return IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr);
}

/* Both families keep the port in the same place. Port 0 stands for any. */
static struct client **find_client(struct service *service, const union name *name)
{
	struct client **link = &service->clients;

	for (; *link; link = &(*link)->next)
		if (same_host(&(*link)->name, name) &&
		    (!name->v4.sin_port || name->v4.sin_port == (*link)->name.v4.sin_port))
			break;
	return link;
}

static struct client *get_client(struct service *service, const union name *name)
{
	struct client **link = find_client(service, name);

	if (!*link) {
		*link = allocate(sizeof(**link));
		(*link)->name = *name;
		STAILQ_INIT(&(*link)->backlog);
	}
	(*link)->heard = now();
	return *link;
}

static void free_data(struct service *service, struct job *job)
{
	service->nr_reads -= !!job->data;
	free(job->data);
	job->data = NULL;
}

static void forget_client(struct service *service, struct client **link, const char *why)
{
	struct client *client = *link;
	union name host = client->name;
	struct job *job;

	/* Each read that this ends reports RDS_RDMA_CANCELED. */
	if (setsockopt(service->fd, SOL_RDS, RDS_CANCEL_SENT_TO, &host, sizeof(host)))
		err(1, "RDS_CANCEL_SENT_TO");
	while ((job = STAILQ_FIRST(&client->backlog))) {
		STAILQ_REMOVE_HEAD(&client->backlog, node);
		free_data(service, job);
		free(job);
	}
	*link = client->next;

	/* The kernel keeps a link to a watched host, or keeps dialling it. */
	host.v4.sin_port = 0;
	if (!*find_client(service, &host) &&
	    setsockopt(service->fd, SOL_RDS, RDS_UNWATCH_PEER, &host, sizeof(host)))
		err(1, "RDS_UNWATCH_PEER");
	say(&client->name, why);
	free(client);
}

static void want_space(struct service *service, bool wanted)
{
	struct epoll_event event = {
		.events = wanted ? EPOLLIN | EPOLLOUT : EPOLLIN,
		.data.ptr = service,
	};

	if (wanted != service->needs_space &&
	    epoll_ctl(epoll_fd, EPOLL_CTL_MOD, service->fd, &event))
		err(1, "epoll_ctl");
	service->needs_space = wanted;
}

/* Turn @job into its reply: the sum of @data, or a failure if that is NULL. */
static void set_reply(struct service *service, struct job *job, const void *data, size_t len)
{
	unsigned long sum = 0;

	for (size_t i = 0; data && i < len; i++)
		sum += ((const unsigned char *)data)[i];
	job->len = TAG_LEN + (data ? sprintf(job->reply + TAG_LEN, "%lu", sum) :
				     sprintf(job->reply + TAG_LEN, "failed"));
	free_data(service, job);
}

static ssize_t submit(struct service *service, struct job *job)
{
	struct rds_iovec local = { .addr = (uintptr_t)job->data, .bytes = job->len };
	struct rds_rdma_args read = {
		.cookie = job->cookie,
		.remote_vec.bytes = job->len,
		.local_vec_addr = (uintptr_t)&local,
		.nr_local = 1,
		/* The client gets no datagram for the read itself. */
		.flags = RDS_RDMA_NOTIFY_ME | RDS_RDMA_SILENT,
		.user_token = (uintptr_t)job,
	};

	if (job->data)
		return send_with(service->fd, job->client, (struct iovec){}, RDS_CMSG_RDMA_ARGS,
				 &read, sizeof(read));
	return send_with(service->fd, job->client, (struct iovec){ job->reply, job->len },
			 0, NULL, 0);
}

static void flush(struct service *service, struct client *client)
{
	struct job *job;

	while (!client->congested && (job = STAILQ_FIRST(&client->backlog))) {
		int error = submit(service, job) < 0 ? errno : 0;

		if (error == ENOBUFS) {
			say(&client->name, "congested");
			client->congested = true;
			return;
		}
		if (error == EAGAIN) {
			want_space(service, true);
			return;
		}
		if (error)
			say(&client->name, strerror(error));
		if (error && job->data) {
			set_reply(service, job, NULL, 0);
			continue;
		}

		STAILQ_REMOVE_HEAD(&client->backlog, node);
		client->nr_jobs--;
		/* A read is the kernel's until its status comes. */
		if (!job->data)
			free(job);
	}
}

/* @freed has a bit for each port that may have come free. */
static void flush_all(struct service *service, __u64 freed)
{
	want_space(service, false);
	for (struct client *client = service->clients; client; client = client->next) {
		if (freed & RDS_CONG_MONITOR_MASK(ntohs(client->name.v4.sin_port)))
			client->congested = false;
		flush(service, client);
	}
}

static void queue_job(struct service *service, struct job *job)
{
	struct client *client = get_client(service, &job->client);

	STAILQ_INSERT_TAIL(&client->backlog, job, node);
	if (++client->nr_jobs > MAX_BACKLOG)
		forget_client(service, find_client(service, &job->client), "too far behind");
	else
		flush(service, client);
}

/* @request ends with a NUL, which @len does not count. */
static void on_request(struct service *service, const union name *from, const char *request,
		       size_t len, rds_rdma_cookie_t cookie)
{
	struct job *job = allocate(sizeof(*job));

	job->client = *from;
	job->cookie = cookie;
	job->len = strtoul(request + TAG_LEN, NULL, 10);
	memcpy(job->reply, request, TAG_LEN);

	if (!cookie && len <= TAG_LEN + MAX_INLINE) {
		set_reply(service, job, request + TAG_LEN, len - TAG_LEN);
	} else if (cookie && job->len && job->len <= MAX_REGION && service->nr_reads < MAX_READS) {
		job->data = allocate(job->len);
		service->nr_reads++;
	} else {
		set_reply(service, job, NULL, 0);
	}
	queue_job(service, job);
}

static void on_status(struct service *service, const struct rds_rdma_notify *done)
{
	struct job *job = (struct job *)(uintptr_t)done->user_token;

	set_reply(service, job, done->status == RDS_RDMA_SUCCESS ? job->data : NULL, job->len);
	if (*find_client(service, &job->client))
		queue_job(service, job);
	else
		free(job);
}

static void on_event(struct service *service, const struct rds_sock_event *event)
{
	const char *why = event->type == RDS_EVENT_UNREACHABLE ? "unreachable" :
			  event->type == RDS_EVENT_RESTARTED ? "restarted" : "gone";
	struct client **link;
	union name peer;

	/* A client whose end we have missed will be found quiet. */
	if (event->type == RDS_EVENT_LOST)
		return;
	memcpy(&peer, &event->peer, sizeof(peer));
	while (*(link = find_client(service, &peer)))
		forget_client(service, link, why);
}

/* Return: false if nothing was pending. */
static bool receive(struct service *service)
{
	/* One byte shows that a request is too long, and one is for a NUL. */
	char request[TAG_LEN + MAX_INLINE + 2];
	struct iovec iov = { request, sizeof(request) - 1 };
	rds_rdma_cookie_t cookie = 0;
	union control control;
	union name from = {};
	struct msghdr msg = {
		.msg_name = &from,
		.msg_namelen = sizeof(from),
		.msg_iov = &iov,
		.msg_iovlen = 1,
		.msg_control = &control,
		.msg_controllen = sizeof(control),
	};
	ssize_t len = recvmsg(service->fd, &msg, 0);

	if (len < 0 && errno != EAGAIN)
		err(1, "recvmsg");
	if (len < 0)
		return false;

	for (struct cmsghdr *cmsg = CMSG_FIRSTHDR(&msg); cmsg; cmsg = CMSG_NXTHDR(&msg, cmsg)) {
		union {
			struct rds_rdma_notify status;
			struct rds_sock_event event;
			__u64 number;
		} data;

		if (cmsg->cmsg_level != SOL_RDS)
			continue;
		memcpy(&data, CMSG_DATA(cmsg), cmsg->cmsg_len - CMSG_LEN(0));
		if (cmsg->cmsg_type == RDS_CMSG_RDMA_DEST)
			cookie = data.number;
		else if (cmsg->cmsg_type == RDS_CMSG_RDMA_STATUS)
			on_status(service, &data.status);
		else if (cmsg->cmsg_type == RDS_CMSG_CONG_UPDATE)
			flush_all(service, data.number);
		else if (cmsg->cmsg_type == RDS_CMSG_EVENT)
			on_event(service, &data.event);
	}
	if (len >= TAG_LEN && from.v4.sin_port) {
		request[len] = '\0';
		on_request(service, &from, request, len, cookie);
	}
	return true;
}

static void forget_quiet(struct service *service)
{
	struct client **link = &service->clients;

	while (*link) {
		if (now() - (*link)->heard > QUIET_SECONDS)
			forget_client(service, link, "quiet");
		else
			link = &(*link)->next;
	}
}

static void open_service(struct service *service, const char *address)
{
	struct epoll_event event = { .events = EPOLLIN, .data.ptr = service };

	service->fd = open_socket(parse_name(address, SUM_PORT), SOCK_NONBLOCK);
	set_option(service->fd, RDS_CONG_MONITOR, 1);
	set_option(service->fd, RDS_EVENTS,
		   RDS_EVENT_UNREACHABLE | RDS_EVENT_RESTARTED | RDS_EVENT_NO_SOCKET);
	if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, service->fd, &event))
		err(1, "epoll_ctl");
}

static void serve(struct service *service, __u32 events)
{
	if (events & EPOLLOUT)
		flush_all(service, 0);
	for (int i = 0; i < BATCH; i++)
		if (!receive(service))
			break;
}

int main(int argc, char **argv)
{
	struct service *services = allocate(argc * sizeof(*services));
	struct epoll_event event;
	time_t swept = now();

	if (argc < 2)
		errx(2, "usage: sum_server LOCAL...");
	epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	if (epoll_fd < 0)
		err(1, "epoll_create1");
	for (int i = 1; i < argc; i++)
		open_service(&services[i - 1], argv[i]);
	setlinebuf(stdout);
	puts("listening");

	for (;;) {
		int ready = epoll_wait(epoll_fd, &event, 1, QUIET_SECONDS * 1000);

		if (ready < 0 && errno != EINTR)
			err(1, "epoll_wait");
		if (ready > 0)
			serve(event.data.ptr, event.events);
		if (now() - swept < QUIET_SECONDS)
			continue;
		swept = now();
		for (int i = 0; i < argc - 1; i++)
			forget_quiet(&services[i]);
	}
}
