/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel headers that the bindings are generated from. */

#include <linux/crc-t10dif.h>
#include <linux/crc32.h>
#include <linux/crc64.h>
#include <linux/debugfs.h>
#include <linux/ethtool.h>
#include <linux/hashtable.h>
#include <linux/if_arp.h>
#include <linux/if_vlan.h>
#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <linux/kernel_stat.h>
#include <linux/memcontrol.h>
#include <linux/netdevice.h>
#include <linux/netfilter.h>
#include <linux/netfilter_bridge.h>
#include <linux/percpu.h>
#include <linux/random.h>
#include <linux/sched/mm.h>
#include <linux/skbuff.h>
#include <linux/vmalloc.h>
#include <linux/workqueue.h>
#include <linux/xarray.h>
#include <net/addrconf.h>
#include <net/ip6_checksum.h>
#include <net/ip6_route.h>
#include <net/udp_tunnel.h>
#include <net/xfrm.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>
#include <rdma/ib_ext_ops.h>
#include <rdma/ib_imm.h>
#include <rdma/ib_mad.h>
#include <rdma/ib_mr_counter.h>
#include <rdma/ib_qp_range.h>
#include <rdma/ib_sig.h>
#include <rdma/ib_umem.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>
#include <rdma/rdma_netlink.h>
#include <rdma/rw.h>
#include <rdma/uverbs_ioctl.h>
#include <rdma/uverbs_types.h>
#include <uapi/rdma/rsig-abi.h>

#ifdef CONFIG_X86
#include <asm/fpu/api.h>
#endif

/* bindgen cannot evaluate these macros. */
enum {
	SHIM_PORT_ROCE_V2 = RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP,
	SHIM_SKB_CB_OFFSET = offsetof(struct sk_buff, cb),
	SHIM_SKB_CB_SIZE = sizeof_field(struct sk_buff, cb),
};
