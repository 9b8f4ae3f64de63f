// SPDX-License-Identifier: GPL-2.0
/* Finding and entering network namespaces: those with a name, and those of processes. */

#include <dirent.h>
#include <fcntl.h>
#include <sched.h>
#include <sys/stat.h>
#include <unistd.h>

#include "args.h"
#include "netns.h"

#define NAMED		"/run/netns/"
#define PID_PREFIX	"pid:"

static struct json_object *all;

static void switch_to(int fd, const char *name)
{
	if (setns(fd, CLONE_NEWNET))
		errx(exit_status_of(errno), "cannot enter the namespace %s: %s", name,
		     errno == EPERM ? "that needs CAP_SYS_ADMIN" :
		     errno == EINVAL ? "it is no network namespace" : strerror(errno));
	close(fd);
}

static char *path_of(const char *name)
{
	const char *pid = name;
	char *path;

	if (strchr(name, '/'))
		return text_of("%s", name);
	if (!strncmp(name, PID_PREFIX, strlen(PID_PREFIX)))
		pid += strlen(PID_PREFIX);

	path = text_of(NAMED "%s", name);
	if (!*pid || pid[strspn(pid, "0123456789")] || !access(path, F_OK))
		return path;
	free(path);
	return text_of("/proc/%s/ns/net", pid);
}

void netns_enter(const char *name)
{
	char *path = path_of(name), *shown = printable(name);
	int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);

	if (fd < 0 && errno == ENOENT)
		usage_error("\"%s\" is neither in \"ip netns\" nor the id of a process", name);
	if (fd < 0)
		err(exit_status_of(errno), "cannot open the namespace %s", shown);
	switch_to(fd, shown);
	free(shown);
	free(path);
}

static bool is_listed(ino_t inode)
{
	struct json_object_iter each;

	json_object_object_foreachC(all, each)
		if (get_number(each.val, "inode") == inode)
			return true;
	return false;
}

/* @home is our own namespace, whose link in /proc changes when we leave. */
static void add(const char *key, const char *path, int home)
{
	struct json_object *netns;
	struct stat ours, its;

	if (fstat(home, &ours) || stat(path, &its) || its.st_dev != ours.st_dev ||
	    is_listed(its.st_ino))
		return;

	netns = record_new();
	set_number(netns, "inode", its.st_ino);
	set_text(netns, "path", its.st_ino == ours.st_ino ? text_of("/proc/self/fd/%d", home) :
							    text_of("%s", path));
	set(all, key, netns);
}

/* In the order of their numbers, so that a namespace goes by its first process. */
static void add_folder(const char *folder, const char *suffix, const char *prefix, int home)
{
	struct dirent **entries;
	int count = scandir(folder, &entries, NULL, versionsort);
	char *name, *path, *key;

	for (int i = 0; i < count; i++) {
		name = printable(entries[i]->d_name);
		path = text_of("%s%s%s", folder, entries[i]->d_name, suffix);
		key = text_of("%s%s", prefix, name);
		add(key, path, home);
		free(key);
		free(path);
		free(name);
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
}

struct json_object *netns_all(void)
{
	int home;

	if (all)
		return all;
	home = open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC);
	if (home < 0)
		err(EXIT_ERROR, "cannot find namespaces in /proc");

	all = record_new();
	add_folder(NAMED, "", "", home);
	add_folder("/proc/", "/ns/net", PID_PREFIX, home);
	return all;
}

bool netns_visit(const char *key)
{
	struct json_object *netns = get(netns_all(), key);
	int fd = open(get_text(netns, "path"), O_RDONLY | O_CLOEXEC);
	struct stat its;

	if (fd < 0)
		return false;
	if (fstat(fd, &its) || its.st_ino != get_number(netns, "inode")) {
		close(fd);
		return false;
	}
	switch_to(fd, key);
	return true;
}
