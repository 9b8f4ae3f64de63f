// SPDX-License-Identifier: GPL-2.0
/* Print the number of pinned pages, or wait until it is the given one. */
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

#include "pins.h"
#include "util.h"

int main(int argc, char **argv)
{
	if (argc > 2)
		errx(EXIT_USAGE, "usage: rds_pins [COUNT]");
	if (argc == 2)
		return pins_reach(parse_number(argv[1], LONG_MAX)) ? EXIT_SUCCESS : EXIT_FAILURE;
	printf("%ld\n", pins_count());
	return EXIT_SUCCESS;
}
