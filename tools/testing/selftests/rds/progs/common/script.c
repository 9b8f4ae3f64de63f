// SPDX-License-Identifier: GPL-2.0
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "script.h"

static int resume_fd;

static bool verb_allows(const struct verb *verb, const char *key)
{
	for (const char *at = verb->keys; *at; at += strspn(at, " ")) {
		size_t len = strcspn(at, " ");

		if (len == strlen(key) && !strncmp(at, key, len))
			return true;
		at += len;
	}
	return false;
}

static void usage(const struct verb *verbs)
{
	fputs("Steps, and the keys that they take:\n", stderr);
	for (; verbs->name; verbs++)
		fprintf(stderr, "  %-8s %s\n", verbs->name, verbs->keys);
	exit(EXIT_USAGE);
}

static void step_parse(struct step *step, const struct verb *verbs, char *text)
{
	char *word = strtok(text, " ") ?: text;

	for (step->verb = verbs; step->verb->name; step->verb++)
		if (!strcmp(step->verb->name, word))
			break;
	if (!step->verb->name) {
		warnx("unknown step: %s", word);
		usage(verbs);
	}

	while ((word = strtok(NULL, " "))) {
		const char *key = strsep(&word, "=");

		if (!verb_allows(step->verb, key) || step->nr_keys == STEP_MAX_KEYS)
			errx(EXIT_USAGE, "%s: unexpected %s", step->verb->name, key);
		step->key[step->nr_keys] = key;
		step->value[step->nr_keys++] = word ?: "1";
	}
}

void script_run(const struct verb *verbs, int count, char **texts)
{
	static struct step *steps;
	sigset_t resume;

	if (count < 1)
		usage(verbs);
	steps = xzalloc(count * sizeof(*steps));
	for (int i = 0; i < count; i++)
		step_parse(&steps[i], verbs, texts[i]);

	setlinebuf(stdout);
	sigemptyset(&resume);
	sigaddset(&resume, SIGUSR1);
	sigprocmask(SIG_BLOCK, &resume, NULL);
	resume_fd = signalfd(-1, &resume, SFD_NONBLOCK);
	if (resume_fd < 0)
		err(EXIT_FAILURE, "signalfd");

	for (int i = 0; i < count; i++)
		steps[i].verb->run(&steps[i]);
}

int script_resume_fd(void)
{
	return resume_fd;
}

void script_pause(const struct step *step, void (*idle)(void))
{
	struct pollfd poller = { .fd = resume_fd, .events = POLLIN };
	struct signalfd_siginfo info;

	printf("paused %s\n", step_text(step, "at", "end"));
	while (read(resume_fd, &info, sizeof(info)) < 0) {
		if (idle)
			idle();
		else
			poll(&poller, 1, -1);
	}
}

const char *step_text(const struct step *step, const char *key,
		      const char *fallback)
{
	for (unsigned int i = 0; i < step->nr_keys; i++)
		if (!strcmp(step->key[i], key))
			return step->value[i];
	return fallback;
}

const char *step_need(const struct step *step, const char *key)
{
	const char *text = step_text(step, key, NULL);

	if (!text)
		errx(EXIT_USAGE, "%s: needs %s", step->verb->name, key);
	return text;
}

uint64_t step_number(const struct step *step, const char *key,
		     uint64_t fallback)
{
	const char *text = step_text(step, key, NULL);
	uint64_t value;
	char *end;

	if (!text)
		return fallback;
	errno = 0;
	value = strtoull(text, &end, 0);
	if (errno || end == text || *end)
		errx(EXIT_USAGE, "%s=%s: not a number", key, text);
	return value;
}
