// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "pins.h"
#include "util.h"

/* Each CPU keeps part of the counts to itself until it is asked. */
static void fold_counts(void)
{
	int fd = open("/proc/sys/vm/stat_refresh", O_WRONLY);

	if (fd < 0 && errno == ENOENT)
		return;
	if (fd < 0 || write(fd, "1", 1) < 0)
		err(EXIT_FAILURE, "vm.stat_refresh");
	close(fd);
}

static long value_of(const char *text, const char *name)
{
	const char *at = strstr(text, name);

	if (!at)
		errx(EXIT_FAILURE, "/proc/vmstat lacks %s", name);
	return atol(at + strlen(name));
}

long pins_count(void)
{
	static char text[16384];
	FILE *file;

	fold_counts();
	file = fopen("/proc/vmstat", "r");
	if (!file)
		err(EXIT_FAILURE, "/proc/vmstat");
	text[fread(text, 1, sizeof(text) - 1, file)] = '\0';
	fclose(file);
	return value_of(text, "nr_foll_pin_acquired") -
	       value_of(text, "nr_foll_pin_released");
}

bool pins_reach(long count)
{
	uint64_t deadline = now_ms() + patience_ms();
	long found;

	while ((found = pins_count()) != count) {
		if (now_ms() > deadline) {
			warnx("%ld pages are pinned, not %ld", found, count);
			return false;
		}
		usleep(10000);
	}
	return true;
}
