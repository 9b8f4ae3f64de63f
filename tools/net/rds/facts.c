// SPDX-License-Identifier: GPL-2.0
/* The versions of a host, the interface and adapter of an address, and their counters. */

#include <glob.h>
#include <ifaddrs.h>
#include <limits.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <linux/ethtool.h>
#include <linux/sockios.h>

#include "facts.h"
#include "netlink.h"

#define ADAPTERS	"/sys/class/infiniband/"
#define MAX_COUNTERS	1024

char *first_line(const char *format, ...)
{
	char line[256], *name;
	va_list args;
	FILE *file;

	va_start(args, format);
	name = vtext_of(format, args);
	va_end(args);
	file = fopen(name, "re");
	free(name);
	if (!file)
		return NULL;
	if (!fgets(line, sizeof(line), file))
		*line = '\0';
	fclose(file);
	line[strcspn(line, "\n")] = '\0';
	return *line ? printable(line) : NULL;
}

static void set_known(struct json_object *record, const char *key, char *text)
{
	if (text && *text)
		set_text(record, key, text);
}

struct json_object *rds_counters(void)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET | SOCK_CLOEXEC, 0), size;
	static struct rds_info_counter all[MAX_COUNTERS];
	struct json_object *counters = record_new();
	socklen_t len = sizeof(all);
	char *name;

	size = getsockopt(fd, SOL_RDS, RDS_INFO_COUNTERS, all, &len);
	for (size_t i = 0; size == sizeof(*all) && i < len / sizeof(*all); i++) {
		name = text_of("%.*s", (int)sizeof(all->name), all[i].name);
		set_number(counters, printable(name), all[i].value);
		free(name);
	}
	close(fd);
	return counters;
}

static void add_counters(struct json_object *counters, const char *prefix, const char *pattern)
{
	glob_t files;
	char *value;

	if (glob(pattern, GLOB_BRACE, NULL, &files))
		return;
	for (char **file = files.gl_pathv; *file; file++) {
		value = first_line("%s", *file);
		if (value)
			set_number(counters, text_of("%s.%s", prefix, printable(basename(*file))),
				   strtoull(value, NULL, 10));
		free(value);
	}
	globfree(&files);
}

/* Return: its name, without the label of an alias; or NULL. */
static char *interface_of(const union addr *local)
{
	struct ifaddrs *all;
	char *name = NULL;

	if (getifaddrs(&all))
		return NULL;
	for (struct ifaddrs *ifa = all; ifa && !name; ifa = ifa->ifa_next)
		if (ifa->ifa_addr && addr_equal(local, (const union addr *)ifa->ifa_addr))
			name = text_of("%.*s", (int)strcspn(ifa->ifa_name, ":"), ifa->ifa_name);
	freeifaddrs(all);
	return name;
}

static void add_interface(struct json_object *facts, const char *name)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	struct ethtool_drvinfo info = { .cmd = ETHTOOL_GDRVINFO };
	struct ifreq request = {};

	set_text(facts, "interface", printable(name));
	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);
	if (!ioctl(fd, SIOCGIFMTU, &request))
		set_number(facts, "mtu", request.ifr_mtu);
	request.ifr_data = (void *)&info;
	if (!ioctl(fd, SIOCETHTOOL, &request)) {
		set_known(facts, "interface_driver", printable(info.driver));
		set_known(facts, "interface_firmware", printable(info.fw_version));
	}
	close(fd);
	add_counters(get(facts, "counters"), "interface",
		     text_of("/sys/class/net/%s/statistics/*_{errors,dropped}", name));
}

/* On RoCE a GID names the interface. IPoIB's has none, but shares the adapter's device. */
static bool find_port(const char *interface, char adapter[NAME_MAX + 1], unsigned int *port)
{
	char *wanted = printable(interface), *name;
	bool found = false;
	glob_t files = {};

	glob(ADAPTERS "*/ports/*/gid_attrs/ndevs/*", GLOB_NOSORT, NULL, &files);
	for (size_t i = 0; i < files.gl_pathc && !found; i++) {
		name = first_line("%s", files.gl_pathv[i]);
		found = name && !strcmp(name, wanted) &&
			sscanf(files.gl_pathv[i], ADAPTERS "%255[^/]/ports/%u", adapter, port) == 2;
		free(name);
	}
	globfree(&files);
	if (found)
		return true;

	if (glob(text_of("/sys/class/net/%s/device/infiniband/*", interface), 0, NULL, &files))
		return false;
	snprintf(adapter, NAME_MAX + 1, "%s", basename(files.gl_pathv[0]));
	*port = atoi(first_line("/sys/class/net/%s/dev_port", interface) ?: "0") + 1;
	globfree(&files);
	return true;
}

/* A software device has no driver there, and its description is no host's name. */
static char *driver_of(const char *folder)
{
	char *driver = realpath(text_of("%s/device/driver", folder), NULL);

	if (driver)
		return printable(basename(driver));
	return first_line("%s/parent", folder) ? first_line("%s/node_desc", folder) : NULL;
}

static void add_adapter(struct json_object *facts, const char *name, unsigned int number)
{
	char *folder = text_of(ADAPTERS "%s", name), *port = text_of("%s/ports/%u", folder, number);
	char *vendor = first_line("%s/device/vendor", folder);
	char *model = first_line("%s/device/device", folder);
	struct json_object *devices, *device;

	set_text(facts, "adapter", printable(name));
	set_number(facts, "port", number);
	set_known(facts, "driver", driver_of(folder));
	set_known(facts, "firmware", first_line("%s/fw_ver", folder));
	if (vendor && model)
		set_text(facts, "pci_id", text_of("%s:%s", vendor, model));
	set_known(facts, "board", first_line("%s/board_id", folder));
	set_known(facts, "link_layer", first_line("%s/link_layer", port));
	set_known(facts, "rate", first_line("%s/rate", port));
	add_counters(get(facts, "counters"), "adapter", text_of("%s/{,hw_}counters/*", port));

	devices = nl_available() ? nl_dump(RDS_CMD_DEVICE_GET, NULL) : NULL;
	for_each_item(device, devices)
		if (text_is(device, "name", get_text(facts, "adapter")))
			copy_field(facts, device, "declined");
}

/* Ask only a loaded transport, as the question would load it. */
static void add_transport(struct json_object *facts, struct path path, int transport)
{
	int fd;

	path.transport = transport;
	path.preset = true;
	fd = transport_is_loaded(path_transport(&path)) ? path_try_open(&path) : -1;
	if (fd < 0)
		return;
	append(get(facts, "transports"), json_object_new_string(path_transport(&path)));
	close(fd);
}

static char *module_version(void)
{
	char *version = first_line("/sys/module/rds/version");

	return version ?: text_of(access("/sys/module/rds", F_OK) ? "not loaded" : "unknown");
}

struct json_object *host_facts(const struct path *path)
{
	struct json_object *facts = record_new();
	char adapter[NAME_MAX + 1], *interface;
	struct utsname kernel;
	unsigned int port;

	uname(&kernel);
	set_text(facts, "rdsctl", text_of(RDSCTL_VERSION));
	set_text(facts, "rds", module_version());
	set_known(facts, "srcversion", first_line("/sys/module/rds/srcversion"));
	set_text(facts, "kernel", printable(kernel.release));
	set_text(facts, "machine", printable(kernel.machine));
	set_number(facts, "page_size", getpagesize());
	set_number(facts, "cpus", sysconf(_SC_NPROCESSORS_ONLN));
	set(facts, "transports", list_new());
	set(facts, "settings", changed_settings());
	set(facts, "counters", rds_counters());
	if (!path->local.sa.sa_family)
		return facts;

	set_text(facts, "address", addr_text(&path->local));
	add_transport(facts, *path, RDS_TRANS_IB);
	add_transport(facts, *path, RDS_TRANS_TCP);
	interface = interface_of(&path->local);
	if (interface)
		add_interface(facts, interface);
	if (interface && find_port(interface, adapter, &port))
		add_adapter(facts, adapter, port);
	return facts;
}
