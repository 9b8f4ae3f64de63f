// SPDX-License-Identifier: GPL-2.0
/* What "ssh -n" is to real hosts, for the control cable between two guests,
 * where a key exchange would take longer than most commands.
 *
 *	rsh -l ADDRESS		serve
 *	rsh ADDRESS COMMAND	run a bash command there
 *
 * There is no authentication: never serve outside a guest.
 *
 * The client sends the command and shuts down its side. The server answers
 * with frames of output, and last with the exit status.
 */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define RSH_PORT	514
#define RSH_FAILED	255

/* In network order. */
struct frame {
	int fd;		/* 1 or 2; 0 in the last frame */
	int value;	/* bytes that follow; in the last frame, the status */
};

static char buf[65536];

static void put(int fd, const void *data, size_t len)
{
	while (len) {
		ssize_t done = write(fd, data, len);

		if (done < 0)
			err(RSH_FAILED, "write");
		data += done;
		len -= done;
	}
}

static void put_frame(int sock, int fd, int value)
{
	struct frame frame = { htonl(fd), htonl(value) };

	put(sock, &frame, sizeof(frame));
}

static void relay(int sock, int out_fd, int err_fd)
{
	struct pollfd fds[] = { { out_fd, POLLIN, 0 }, { err_fd, POLLIN, 0 } };

	while (fds[0].fd >= 0 || fds[1].fd >= 0) {
		if (poll(fds, 2, -1) < 0)
			err(RSH_FAILED, "poll");
		for (int i = 0; i < 2; i++) {
			ssize_t len;

			if (!fds[i].revents)
				continue;
			len = read(fds[i].fd, buf, sizeof(buf));
			if (len <= 0) {
				fds[i].fd = -1;
				continue;
			}
			put_frame(sock, i + 1, len);
			put(sock, buf, len);
		}
	}
}

static void session(int sock)
{
	int out_pipe[2], err_pipe[2], status, one = 1;
	ssize_t len;
	pid_t pid;

	setsockopt(sock, IPPROTO_TCP, TCP_NODELAY, &one, sizeof(one));
	len = recv(sock, buf, sizeof(buf), MSG_WAITALL);
	if (len < 0 || len == sizeof(buf))
		errx(RSH_FAILED, "bad command");
	buf[len] = '\0';

	if (pipe2(out_pipe, O_CLOEXEC) || pipe2(err_pipe, O_CLOEXEC))
		err(RSH_FAILED, "pipe");
	signal(SIGCHLD, SIG_DFL);
	pid = fork();
	if (pid < 0)
		err(RSH_FAILED, "fork");
	if (!pid) {
		dup2(out_pipe[1], STDOUT_FILENO);
		dup2(err_pipe[1], STDERR_FILENO);
		execlp("bash", "bash", "-c", buf, NULL);
		err(RSH_FAILED, "bash");
	}
	close(out_pipe[1]);
	close(err_pipe[1]);

	relay(sock, out_pipe[0], err_pipe[0]);
	if (waitpid(pid, &status, 0) < 0)
		err(RSH_FAILED, "waitpid");
	put_frame(sock, 0, WIFEXITED(status) ? WEXITSTATUS(status) :
					       128 + WTERMSIG(status));
}

static int serve(int listener, const struct sockaddr_in *addr)
{
	if (bind(listener, addr, sizeof(*addr)) || listen(listener, 64))
		err(RSH_FAILED, "listen");
	signal(SIGCHLD, SIG_IGN);
	for (;;) {
		int sock = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

		if (sock < 0)
			err(RSH_FAILED, "accept");
		if (!fork()) {
			session(sock);
			return 0;
		}
		close(sock);
	}
}

static int call(int sock, const struct sockaddr_in *addr, const char *command)
{
	struct frame frame;

	if (connect(sock, addr, sizeof(*addr)))
		err(RSH_FAILED, "connect");
	put(sock, command, strlen(command));
	shutdown(sock, SHUT_WR);

	while (recv(sock, &frame, sizeof(frame), MSG_WAITALL) == sizeof(frame)) {
		frame = (struct frame){ ntohl(frame.fd), ntohl(frame.value) };
		if (!frame.fd)
			return frame.value;
		if ((size_t)frame.value > sizeof(buf) ||
		    recv(sock, buf, frame.value, MSG_WAITALL) != frame.value)
			break;
		put(frame.fd, buf, frame.value);
	}
	errx(RSH_FAILED, "connection lost");
}

int main(int argc, char **argv)
{
	struct sockaddr_in addr = {
		.sin_family = AF_INET,
		.sin_port = htons(RSH_PORT),
	};
	int server = argc == 3 && !strcmp(argv[1], "-l");
	int sock;

	if (argc != 3 || !inet_aton(argv[1 + server], &addr.sin_addr))
		errx(RSH_FAILED, "usage: rsh -l ADDRESS | rsh ADDRESS COMMAND");
	sock = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
	if (sock < 0)
		err(RSH_FAILED, "socket");
	return server ? serve(sock, &addr) : call(sock, &addr, argv[2]);
}
