// SPDX-License-Identifier: GPL-2.0
/* Child processes with a deadline. */

#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "child.h"
#include "path.h"

/* Closing a socket may wait a second for its link. */
#define EXIT_MS		5000

pid_t child_start(void)
{
	pid_t parent = getpid(), pid;

	/* If it was inherited as ignored, there would be no status to wait for. */
	signal(SIGCHLD, SIG_DFL);
	flush_output();
	pid = fork();
	if (pid < 0)
		err(EXIT_ERROR, "cannot start a process");
	if (!pid && (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent))
		_exit(EXIT_ERROR);
	return pid;
}

static bool reap(pid_t pid, uint64_t end, int *status)
{
	while (!waitpid(pid, status, WNOHANG)) {
		if (now_ns() >= end)
			return false;
		poll(NULL, 0, 2);
	}
	return true;
}

void child_stop(pid_t pid)
{
	kill(pid, SIGKILL);
	reap(pid, now_ns() + EXIT_MS * NS_PER_MS, NULL);
}

void child_finish(struct json_object *record)
{
	printf("\n%s", json_text(record, false));
	flush_output();
	exit(EXIT_SUCCESS);
}

static char *read_until(int fd, uint64_t end)
{
	struct pollfd readable = { .fd = fd, .events = POLLIN };
	char part[4096], *text;
	FILE *stream;
	ssize_t got;
	size_t len;

	stream = need(open_memstream(&text, &len));
	for (uint64_t now = now_ns(); now < end; now = now_ns()) {
		if (!poll_unmasked(&readable, end - now) || !readable.revents)
			continue;
		got = read(fd, part, sizeof(part));
		if (got <= 0)
			break;
		fwrite(part, 1, got, stream);
	}
	fclose(stream);
	return need(text);
}

static struct json_object *error_record(char *text)
{
	struct json_object *record = record_new();

	set_text(record, "error", text);
	return record;
}

/* Return: the first line of what err() has printed, less the program's name. */
static char *complaint(char *output)
{
	char *colon = strstr(output, ": ");

	output[strcspn(output, "\n")] = '\0';
	return printable(colon ? colon + 2 : output);
}

static struct json_object *outcome(int status, char *output)
{
	const char *last = strrchr(output, '\n');
	struct json_object *record;

	if (WIFSIGNALED(status))
		return error_record(text_of("its process got signal %d", WTERMSIG(status)));
	record = !WEXITSTATUS(status) && last ? record_parse(last + 1, strlen(last + 1)) : NULL;
	if (record)
		return record;
	record = error_record(complaint(output));
	set_flag(record, "denied", WEXITSTATUS(status) == EXIT_DENIED);
	return record;
}

struct json_object *child_call(struct json_object *(*work)(void *arg), void *arg, uint64_t ms)
{
	uint64_t end = now_ns() + ms * NS_PER_MS;
	struct json_object *record;
	int ends[2], status;
	char *output;
	pid_t pid;

	if (pipe2(ends, O_CLOEXEC))
		err(EXIT_ERROR, "cannot make a pipe");
	pid = child_start();
	if (!pid) {
		/* Nor does one that is stuck keep the reader of our output waiting. */
		dup2(ends[1], STDOUT_FILENO);
		dup2(ends[1], STDERR_FILENO);
		child_finish(work(arg));
	}
	close(ends[1]);
	output = read_until(ends[0], end);
	close(ends[0]);
	if (reap(pid, end, &status)) {
		record = outcome(status, output);
	} else {
		child_stop(pid);
		record = error_record(text_of("it has not ended in %s", duration_text(ms)));
	}
	free(output);
	return record;
}
