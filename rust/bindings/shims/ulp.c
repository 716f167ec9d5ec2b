// SPDX-License-Identifier: GPL-2.0
/* The shims of rdma_ulp.ko. */

#include <linux/dma-mapping.h>
#include <linux/module.h>
#include <linux/nsproxy.h>
#include <linux/sched/mm.h>
#include <linux/workqueue.h>
#include <rdma/ib_cm.h>
#include <rdma/ib_imm.h>
#include <rdma/ib_verbs.h>
#include <rdma/rdma_cm.h>

int shim_ib_post_send(struct ib_qp *qp, const struct ib_send_wr *wr,
		      const struct ib_send_wr **bad_wr)
{
	return ib_post_send(qp, wr, bad_wr);
}

int shim_ib_post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr)
{
	return ib_post_recv(qp, wr, NULL);
}

bool shim_is_ib_or_roce(struct ib_device *device)
{
	u32 port;

	rdma_for_each_port(device, port)
		if (!rdma_ib_or_roce(device, port))
			return false;
	return true;
}

struct ib_srq *shim_ib_create_srq(struct ib_pd *pd,
				  struct ib_srq_init_attr *attr)
{
	return ib_create_srq(pd, attr);
}

int shim_ib_post_srq_recv(struct ib_srq *srq, const struct ib_recv_wr *wr)
{
	return ib_post_srq_recv(srq, wr, NULL);
}

bool shim_has_send_completions(struct ib_qp *qp)
{
	return ib_req_notify_cq(qp->send_cq, IB_CQ_NEXT_COMP |
				IB_CQ_REPORT_MISSED_EVENTS) > 0;
}

u32 shim_next_key(struct ib_mr *mr)
{
	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->rkey));
	return mr->rkey;
}

bool shim_all_ports_have_imm_data(const struct ib_device *device)
{
	u32 port;

	rdma_for_each_port(device, port)
		if (!rdma_cap_imm_data(device, port))
			return false;
	return true;
}

struct rdma_cm_id *shim_rdma_create_id(rdma_cm_event_handler handler,
				       void *context, bool in_callers_net)
{
	struct net *net = &init_net;

	/* A task that is exiting has no namespaces. */
	if (in_callers_net && current->nsproxy)
		net = current->nsproxy->net_ns;
	return rdma_create_id(net, handler, context, RDMA_PS_TCP, IB_QPT_RC);
}

int shim_rdma_reject(struct rdma_cm_id *id, const void *data, u8 len)
{
	return rdma_reject(id, data, len, IB_CM_REJ_CONSUMER_DEFINED);
}

void shim_sockaddr_v4(struct sockaddr_storage *storage, u32 address, u16 port)
{
	struct sockaddr_in *in = (struct sockaddr_in *)storage;

	in->sin_family = AF_INET;
	in->sin_addr.s_addr = htonl(address);
	in->sin_port = htons(port);
}

void shim_sockaddr_v6(struct sockaddr_storage *storage, const u8 *address,
		      u16 port, u32 scope)
{
	struct sockaddr_in6 *in6 = (struct sockaddr_in6 *)storage;

	in6->sin6_family = AF_INET6;
	memcpy(&in6->sin6_addr, address, sizeof(in6->sin6_addr));
	in6->sin6_port = htons(port);
	in6->sin6_scope_id = scope;
}

/* Returns whether it is an IPv4 address. */
bool shim_sockaddr_read(const struct sockaddr_storage *storage, u8 *address,
			u16 *port, u32 *scope)
{
	const struct sockaddr_in6 *in6 = (const struct sockaddr_in6 *)storage;
	const struct sockaddr_in *in = (const struct sockaddr_in *)storage;

	if (storage->ss_family == AF_INET) {
		memcpy(address, &in->sin_addr, sizeof(in->sin_addr));
		*port = ntohs(in->sin_port);
	} else if (storage->ss_family == AF_INET6) {
		memcpy(address, &in6->sin6_addr, sizeof(in6->sin6_addr));
		*port = ntohs(in6->sin6_port);
		*scope = in6->sin6_scope_id;
	}
	return storage->ss_family == AF_INET;
}

int shim_buffer_map(struct ib_device *device, struct scatterlist *sg,
		    void *start, u32 size)
{
	sg_init_one(sg, start, size);
	return ib_dma_map_sg(device, sg, 1, DMA_BIDIRECTIONAL) ? 0 : -ENOMEM;
}

void shim_buffer_unmap(struct ib_device *device, struct scatterlist *sg)
{
	ib_dma_unmap_sg_attrs(device, sg, 1, DMA_BIDIRECTIONAL,
			      DMA_ATTR_SKIP_CPU_SYNC);
}

u64 shim_buffer_address(const struct scatterlist *sg)
{
	return sg_dma_address(sg);
}

void shim_buffer_sync_for_device(struct ib_device *device,
				 struct scatterlist *sg)
{
	if (!ib_uses_virt_dma(device))
		dma_sync_sg_for_device(device->dma_device, sg, 1,
				       DMA_BIDIRECTIONAL);
}

void shim_buffer_sync_for_cpu(struct ib_device *device, struct scatterlist *sg)
{
	if (!ib_uses_virt_dma(device))
		dma_sync_sg_for_cpu(device->dma_device, sg, 1,
				    DMA_BIDIRECTIONAL);
}

void shim_sg_set_buf(struct scatterlist *sg, const void *start, u32 size)
{
	sg_set_buf(sg, start, size);
}

void shim_sg_unmark_end(struct scatterlist *sg)
{
	sg_unmark_end(sg);
}

int shim_list_map(struct ib_device *device, struct scatterlist *sg, int nents,
		  enum dma_data_direction direction)
{
	return ib_dma_map_sg(device, sg, nents, direction);
}

void shim_list_unmap(struct ib_device *device, struct scatterlist *sg,
		     int nents, enum dma_data_direction direction)
{
	ib_dma_unmap_sg(device, sg, nents, direction);
}

static void (*module_going)(struct module *mod);

static int notify_module(struct notifier_block *block, unsigned long state,
			 void *mod)
{
	if (state == MODULE_STATE_GOING)
		module_going(mod);
	return NOTIFY_DONE;
}

static struct notifier_block module_notifier = {
	.notifier_call = notify_module,
};

int shim_watch_modules(void (*going)(struct module *mod))
{
	module_going = going;
	return register_module_notifier(&module_notifier);
}

void shim_unwatch_modules(void)
{
	unregister_module_notifier(&module_notifier);
}

bool shim_within_module(unsigned long address, const struct module *mod)
{
	return within_module(address, mod);
}

static struct workqueue_struct *queues_wq;

int shim_queues_init(void)
{
	queues_wq = alloc_workqueue("rdma_ulp", WQ_MEM_RECLAIM | WQ_UNBOUND, 0);
	return queues_wq ? 0 : -ENOMEM;
}

void shim_queues_exit(void)
{
	destroy_workqueue(queues_wq);
}

unsigned int shim_ulp_noio_save(void)
{
	return memalloc_noio_save();
}

void shim_ulp_noio_restore(unsigned int saved)
{
	memalloc_noio_restore(saved);
}

void shim_init_work(struct work_struct *work, work_func_t func)
{
	INIT_WORK(work, func);
}

void shim_queue_work(struct work_struct *work)
{
	queue_work(queues_wq, work);
}

void shim_disable_work_sync(struct work_struct *work)
{
	disable_work_sync(work);
}
