// SPDX-License-Identifier: GPL-2.0
/* Who has a socket open, as far as /proc lets the caller see. */

#include <dirent.h>
#include <fcntl.h>
#include <unistd.h>

#include "show.h"

static char *process_name(int process)
{
	int fd = openat(process, "comm", O_RDONLY | O_CLOEXEC);
	char name[64];
	ssize_t len;

	if (fd < 0)
		return text_of("?");
	len = read(fd, name, sizeof(name));
	close(fd);
	if (len <= 0)
		return text_of("?");
	/* Only the last newline is the kernel's. */
	name[len - 1] = '\0';
	return printable(name);
}

/* @by_link has each socket's list of processes, under its link's text. */
static void scan_process(struct json_object *by_link, int process, int pid)
{
	int folder = openat(process, "fd", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct json_object *owners, *owner;
	struct dirent *entry;
	char link[64];
	ssize_t len;
	DIR *fds;

	if (folder < 0)
		return;
	fds = fdopendir(folder);
	if (!fds) {
		/* The process has gone meanwhile. */
		close(folder);
		return;
	}
	while ((entry = readdir(fds))) {
		len = readlinkat(folder, entry->d_name, link, sizeof(link) - 1);
		link[len > 0 ? len : 0] = '\0';
		owners = get(by_link, link);
		if (!owners)
			continue;

		owner = record_new();
		set_text(owner, "name", process_name(process));
		set_number(owner, "pid", pid);
		set_number(owner, "fd", atoi(entry->d_name));
		append(owners, owner);
	}
	closedir(fds);
}

void add_owners(struct json_object *socks)
{
	struct json_object *by_link = record_new(), *sock;
	struct dirent *entry;
	int process;
	char *link;
	DIR *proc;

	for_each_item(sock, socks) {
		set(sock, "processes", list_new());
		link = text_of("socket:[%s]", get_text(sock, "inode"));
		set(by_link, link, json_object_get(get(sock, "processes")));
		free(link);
	}

	proc = list_length(socks) ? opendir("/proc") : NULL;
	while (proc && (entry = readdir(proc))) {
		if (atoi(entry->d_name) <= 0)
			continue;
		process = openat(dirfd(proc), entry->d_name, O_PATH | O_CLOEXEC);
		if (process < 0)
			continue;
		scan_process(by_link, process, atoi(entry->d_name));
		close(process);
	}
	if (proc)
		closedir(proc);
	json_object_put(by_link);
}
