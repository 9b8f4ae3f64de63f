// SPDX-License-Identifier: GPL-2.0
/*
 * Check the socket API on one node, with our modules or with mainline's, over
 * the transport that $RDS_TRANSPORT names. The cases are in abi/; this file
 * runs them and reports in KTAP.
 */
#include <regex.h>
#include <signal.h>
#include <sys/wait.h>

#include "abi/abi.h"

struct abi_case {
	const char *group;
	char *name;
	void (*run)(void);
};

static struct abi_case *cases;
static size_t nr_cases;
static bool ours, failed;
bool over_tcp;

void case_add(const char *group, const char *name, void (*run)(void))
{
	char *words = strdup(name);

	cases = reallocarray(cases, nr_cases + 1, sizeof(*cases));
	if (!cases || !words)
		err(EXIT_FAILURE, "add a case");
	for (char *c = words; (c = strchr(c, '_'));)
		*c = ' ';
	cases[nr_cases++] = (struct abi_case){ group, words, run };
}

static const char *errno_name(int error)
{
	return error ? strerrorname_np(error) ?: "an unknown error" : "success";
}

bool check_value(const char *file, int line, const char *text, long got, long want)
{
	if (got == want)
		return true;
	printf("# %s:%d: %s is %ld, not %ld%s%s\n", file, line, text, got, want,
	       got == -1 ? ": " : "", got == -1 ? errno_name(errno) : "");
	failed = true;
	return false;
}

void check_errno(const char *file, int line, const char *text, long ret, int want)
{
	int got = ret == -1 ? errno : 0;

	if (got == want)
		return;
	printf("# %s:%d: %s gave %s, not %s\n", file, line, text, errno_name(got),
	       errno_name(want));
	failed = true;
}

void require(bool passed)
{
	if (!passed)
		exit(EXIT_FAILURE);
}

bool keep_waiting(const char *file, int line, const char *text, bool done)
{
	static __thread uint64_t deadline;

	if (done) {
		deadline = 0;
		return false;
	}
	if (!deadline)
		deadline = now_ms() + patience_ms() / 2;
	if (now_ms() > deadline)
		errx(EXIT_FAILURE, "%s:%d: timed out on %s", file, line, text);
	usleep(2000);
	return true;
}

bool mainline(const char *id)
{
	static const char *last = "";
	int saved = errno;

	if (!ours && strcmp(id, last))
		printf("# known difference: %s\n", id);
	last = id;
	errno = saved;
	return !ours;
}

long differs(const char *id, long our_value, long theirs)
{
	return mainline(id) ? theirs : our_value;
}

int repeats(void)
{
	const char *scale = getenv("RDS_SCALE") ?: "short";

	if (!strcmp(scale, "full"))
		return 10000;
	return strcmp(scale, "tiny") ? 200 : 10;
}

/* This interrupts any wait, and exit() then restores the sysctls. */
static void time_out(int signal)
{
	errx(EXIT_FAILURE, "%s: out of time", strsignal(signal));
}

static bool passes_in_child(void (*run)(void))
{
	pid_t child = fork();
	int status;

	if (!child) {
		signal(SIGALRM, time_out);
		alarm(patience_ms() / 1000);
		run();
		exit(failed ? EXIT_FAILURE : EXIT_SUCCESS);
	}
	if (child < 0 || waitpid(child, &status, 0) < 0)
		err(EXIT_FAILURE, "run a case");
	if (WIFSIGNALED(status))
		printf("# %s\n", strsignal(WTERMSIG(status)));
	return !status;
}

void in_child(void (*run)(void))
{
	CHECK(passes_in_child(run));
}

/* Mainline unpins when it sees fit, so only our modules are held to the count. */
static bool passes(const struct abi_case *c)
{
	long pins = pins_count();
	bool passed = passes_in_child(c->run);

	return (!ours || pins_reach(pins)) && passed;
}

bool lends_pages(void)
{
	return strcmp(getenv("RDS_EXTENSIONS") ?: "1", "0");
}

static bool belongs(const struct abi_case *c, const char *group)
{
	if (!strcmp(c->group, group))
		return true;
	if (strcmp(group, "default"))
		return false;
	if (!over_tcp)
		return !strcmp(c->group, "rdma");
	return !strcmp(c->group, "tcp") ||
	       !strcmp(c->group, lends_pages() ? "lending" : "copying");
}

static void select_cases(const char *group, const char *pattern)
{
	size_t kept = 0;
	regex_t regex;

	if (regcomp(&regex, pattern, REG_EXTENDED | REG_NOSUB))
		errx(EXIT_USAGE, "bad regular expression: %s", pattern);
	for (size_t i = 0; i < nr_cases; i++)
		if (belongs(&cases[i], group) && !regexec(&regex, cases[i].name, 0, NULL, 0))
			cases[kept++] = cases[i];
	nr_cases = kept;
	regfree(&regex);
}

int main(int argc, char **argv)
{
	int status = EXIT_SUCCESS;

	if (argc < 2 || argc > 3)
		errx(EXIT_USAGE, "usage: rds_abi default|inet|core-only [REGEX]");
	over_tcp = !strcmp(getenv("RDS_TRANSPORT") ?: "rdma", "tcp");
	select_cases(argv[1], argv[2] ?: "");
	if (!nr_cases)
		errx(EXIT_USAGE, "no such case");

	setlinebuf(stdout);
	/* So that err() prints KTAP comments, in their place. */
	dup2(STDOUT_FILENO, STDERR_FILENO);
	program_invocation_short_name = "# rds_abi";
	ours = modules_are_ours();
	fixtures_init();

	printf("KTAP version 1\n1..%zu\n", nr_cases);
	for (size_t i = 0; i < nr_cases; i++) {
		bool passed = passes(&cases[i]);

		printf("%sok %zu %s\n", passed ? "" : "not ", i + 1, cases[i].name);
		if (!passed)
			status = EXIT_FAILURE;
	}
	return status;
}
