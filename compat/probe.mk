# SPDX-License-Identifier: GPL-2.0
# Stable kernels backport, so look for each feature rather than at a version.

# $(call compat-probe,NAME,word,header) defines HAVE_NAME if the word is there.
compat-probe = $(shell grep -qsw '$(2)' $(srctree)/include/$(3) && echo -DHAVE_$(1))

compat-flags := $(call compat-probe,SOCKADDR_UNSIZED,sockaddr_unsized,linux/socket.h)
compat-flags += $(call compat-probe,MSG_SPLICE_PAGES,MSG_SPLICE_PAGES,linux/socket.h)
compat-flags += $(call compat-probe,QUOTED_IMPORT_NS,import_ns. ns,linux/module.h)
compat-flags += $(call compat-probe,ALLOC_OBJ,kzalloc_obj,linux/slab.h)
compat-flags += $(call compat-probe,IPV6_PINFO_OFFSET,ipv6_pinfo_offset,net/sock.h)
compat-flags += $(call compat-probe,GENL_SPLIT_OPS,genl_split_ops,net/genetlink.h)
compat-flags += $(call compat-probe,CUSTOM_SOCKOPT,SOCK_CUSTOM_SOCKOPT,linux/net.h)
compat-flags += $(call compat-probe,SYSCTL_SIZE,register_net_sysctl_sz,net/net_namespace.h)
compat-flags += $(call compat-probe,CONST_SYSCTL,proc_handler.const,linux/sysctl.h)
compat-flags += $(call compat-probe,MEMCG_FROM_SK,mem_cgroup_from_sk,net/sock.h)
compat-flags += $(call compat-probe,BHASH_NODE,bhash_node,net/inet_hashtables.h)
compat-flags += $(call compat-probe,EXTRACT_PAGES,iov_iter_extract_pages,linux/uio.h)
compat-flags += $(call compat-probe,REQUIRE_COHERENT,DMA_ATTR_REQUIRE_COHERENT,linux/dma-mapping.h)
compat-flags += $(call compat-probe,DMA_IOMMU,use_dma_iommu,linux/iommu-dma.h)
compat-flags += $(call compat-probe,NETDEV_DUMMY,alloc_netdev_dummy,linux/netdevice.h)
compat-flags += $(call compat-probe,NS_ACTIVE,__ns_ref_active_read,linux/ns_common.h)
compat-flags += $(call compat-probe,RXE_NETNS,dellink,rdma/rdma_netlink.h)
compat-flags += $(call compat-probe,CM_NODE_TYPE,rdma_restrict_node_type,rdma/rdma_cm.h)

# Searched after the kernel's own headers, so these only fill its gaps.
compat-flags += -I$(rds-top)/compat/include
compat-flags += -include $(rds-top)/compat/compat.h
