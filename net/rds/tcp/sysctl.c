// SPDX-License-Identifier: GPL-2.0
/*
 * The sizes of the TCP sockets' buffers, for each namespace. Links read them
 * until the last is closed, but they can be set only while there is a listener.
 */

#include <linux/sysctl.h>
#include <net/netns/generic.h>

#include "tcp.h"

struct settings {
	struct net *net;
	int sndbuf;
	int rcvbuf;
	struct ctl_table_header *header;
	struct ctl_table *table;
};

static unsigned int settings_id __read_mostly;

/* Both return 0 while TCP tunes the size. */
int rds_tcp_sndbuf(const struct net *net)
{
	const struct settings *s = net_generic(net, settings_id);

	return READ_ONCE(s->sndbuf);
}

int rds_tcp_rcvbuf(const struct net *net)
{
	const struct settings *s = net_generic(net, settings_id);

	return READ_ONCE(s->rcvbuf);
}

/* extra1 is the minimum and extra2 the settings, so the handler gets a copy. */
static int set_size(const struct ctl_table *table, int write, void *buffer,
		    size_t *len, loff_t *pos)
{
	struct settings *s = table->extra2;
	struct ctl_table plain = *table;
	int err;

	plain.extra2 = NULL;
	err = proc_dointvec_minmax(&plain, write, buffer, len, pos);
	if (!err && write) {
		rds_tcp_listen_resize(s->net);
		rds_transport_defer(&rds_tcp_transport, s->net);
	}
	return err;
}

static int min_sndbuf = SOCK_MIN_SNDBUF;
static int min_rcvbuf = SOCK_MIN_RCVBUF;

#define SIZE_SYSCTL(name) {						\
	.procname	= "rds_tcp_" #name,				\
	.maxlen		= sizeof(int),					\
	.mode		= 0644,						\
	.proc_handler	= set_size,					\
	.extra1		= &min_##name,					\
}

static const struct ctl_table template[] = {
	SIZE_SYSCTL(sndbuf),
	SIZE_SYSCTL(rcvbuf),
};

int rds_tcp_sysctl_register(struct net *net)
{
	struct settings *s = net_generic(net, settings_id);

	if (!IS_ENABLED(CONFIG_SYSCTL))
		return 0;

	s->net = net;
	s->table = kmemdup(template, sizeof(template), GFP_KERNEL);
	if (!s->table)
		return -ENOMEM;
	s->table[0].data = &s->sndbuf;
	s->table[0].extra2 = s;
	s->table[1].data = &s->rcvbuf;
	s->table[1].extra2 = s;

	s->header = register_net_sysctl_sz(net, "net/rds/tcp", s->table,
					   ARRAY_SIZE(template));
	if (s->header)
		return 0;
	kfree(s->table);
	return -ENOMEM;
}

void rds_tcp_sysctl_unregister(struct net *net)
{
	struct settings *s = net_generic(net, settings_id);

	unregister_net_sysctl_table(s->header);
	kfree(s->table);
}

static struct pernet_operations settings_ops = {
	.id	= &settings_id,
	.size	= sizeof(struct settings),
};

int __init rds_tcp_settings_init(void)
{
	return register_pernet_subsys(&settings_ops);
}

void rds_tcp_settings_exit(void)
{
	unregister_pernet_subsys(&settings_ops);
}
