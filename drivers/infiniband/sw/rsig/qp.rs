// SPDX-License-Identifier: GPL-2.0

//! Queue pairs, as their consumers see them.

mod backoff;
mod context;
mod endpoint;
mod gsi;
mod link;
mod queue;
mod rc;
mod request;
mod srq;
mod worker;

pub(crate) use srq::Srq;
pub(crate) use worker::Worker;

use crate::{device::Device, mr::Pd, port::Port};
use context::Context;
use endpoint::Endpoint;
use kernel::{prelude::*, sync::Arc};
use queue::{Gate, Queues};
use rdma::{
    id_table::Entry,
    provider::{QpAttrs, QpCaps, QpChange, QpInit, QpKind, QueuePair, RecvChain, SendChain},
    workqueue::QueueRef,
};
use request::Request;
use roce::wire::Qpn;

pub(crate) struct Qp {
    port: Arc<Port>,
    entry: Entry<Worker>,
    worker: Arc<Worker>,
    queues: Arc<Queues>,
    pd: Pd,
    caps: QpCaps,
}

impl Qp {
    pub(crate) fn new(
        port: &Arc<Port>,
        pd: Pd,
        workqueue: QueueRef,
        init: QpInit<'_, Device>,
    ) -> Result<Self> {
        let caps = init.caps;
        let queues = Queues::new(&caps, pd, init.srq)?;
        let worker = Worker::new(workqueue, port.socket.clone())?;
        let entry = match caps.kind {
            QpKind::Rc => port.workers.insert(worker.clone()),
            QpKind::Gsi => port.workers.insert_at(Qpn::GSI.get(), worker.clone()),
        }?;
        let endpoint = Endpoint::new(port.clone(), pd, entry.id(), queues.clone(), init);
        worker.attach(KBox::new(Context::new(caps.kind, endpoint), GFP_KERNEL)?);
        Ok(Self {
            port: port.clone(),
            entry,
            worker,
            queues,
            pd,
            caps,
        })
    }
}

impl QueuePair<Device> for Qp {
    fn number(&self) -> u32 {
        self.entry.id()
    }

    fn modify(&self, change: &QpChange<'_>) -> Result {
        self.worker
            .with_context(|context| context.modify(change))??;
        Worker::wake(&self.worker);
        Ok(())
    }

    fn query(&self) -> Result<(QpAttrs, QpCaps)> {
        self.worker
            .with_context(|context| (context.attrs(), self.caps))
    }

    fn post_send(&self, chain: &mut SendChain<'_, Device>) -> Result {
        let mut queue = self.queues.send.lock();
        let flushing = queue.gate == Gate::Flushing;
        let result = chain.try_for_each(|wr| {
            queue.post(wr.id, wr.sges, |space| {
                Request::new(&wr, self, space, flushing)
            })
        });
        drop(queue);
        Worker::wake(&self.worker);
        result
    }

    fn post_recv(&self, chain: &mut RecvChain<'_, Device>) -> Result {
        let mut queue = self.queues.recv.lock();
        let flushing = queue.gate == Gate::Flushing;
        let result = chain.try_for_each(|wr| queue.post(wr.id, wr.sges, |_| Ok(((), 0))));
        drop(queue);
        if flushing {
            Worker::wake(&self.worker);
        }
        result
    }
}

impl Drop for Qp {
    fn drop(&mut self) {
        self.worker.detach();
    }
}
