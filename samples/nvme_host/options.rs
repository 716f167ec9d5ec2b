// SPDX-License-Identifier: GPL-2.0

//! The module's parameters, and what they may be.

use core::{
    net::{IpAddr, SocketAddr},
    ops::RangeInclusive,
};
use kernel::{prelude::*, time::Delta};
use rdma_ulp::{string_parameter, StringParameter};

string_parameter!(ADDRESS, "address", default: c"", description: "The target's IP address");
string_parameter!(NQN, "nqn", default: c"", description: "The name of its subsystem");
string_parameter!(HOST_NQN, "hostnqn", default: c"", description: "As in /etc/nvme/hostnqn");

const MAX_NQN_BYTES: usize = 223;

/// The numbers among the parameters, as given.
pub(crate) struct Numbers {
    pub(crate) port: u16,
    pub(crate) nsid: u32,
    pub(crate) queues: u32,
    pub(crate) depth: u32,
    pub(crate) timeout: u32,
    pub(crate) keep_alive: u32,
}

pub(crate) struct Options {
    pub(crate) address: SocketAddr,
    pub(crate) nqn: &'static str,
    pub(crate) host_nqn: &'static str,
    pub(crate) nsid: u32,
    pub(crate) queues: u16,
    pub(crate) depth: u16,
    pub(crate) timeout: Delta,
    pub(crate) keep_alive: Delta,
}

impl Options {
    /// Logs what is wrong, if anything is.
    pub(crate) fn new(numbers: Numbers) -> Result<Self> {
        let Ok(ip) = ADDRESS.value().unwrap_or_default().parse::<IpAddr>() else {
            pr_err!("address must be the target's IPv4 or IPv6 address\n");
            return Err(EINVAL);
        };
        let cpus = kernel::cpu::nr_cpu_ids();
        let queues = match within("queues", numbers.queues, 0..=u16::MAX.into())? {
            0 => cpus,
            queues => cpus.min(queues),
        };
        let seconds = |name, value| within(name, value, 1..=3600).map(i64::from);
        Ok(Self {
            address: (
                ip,
                within("port", numbers.port.into(), 1..=0xffff)?.try_into()?,
            )
                .into(),
            nqn: qualified_name("nqn", &NQN)?,
            host_nqn: qualified_name("hostnqn", &HOST_NQN)?,
            nsid: within("nsid", numbers.nsid, 1..=u32::MAX - 1)?,
            queues: queues.try_into()?,
            depth: within("depth", numbers.depth, 1..=1023)?.try_into()?,
            timeout: Delta::from_secs(seconds("timeout", numbers.timeout)?),
            keep_alive: Delta::from_secs(seconds("keep_alive", numbers.keep_alive)?),
        })
    }
}

fn within(name: &str, value: u32, range: RangeInclusive<u32>) -> Result<u32> {
    if !range.contains(&value) {
        let (least, most) = range.into_inner();
        pr_err!("{name} must be from {least} to {most}, not {value}\n");
        return Err(EINVAL);
    }
    Ok(value)
}

fn qualified_name(name: &str, parameter: &'static StringParameter) -> Result<&'static str> {
    let nqn = parameter.value().unwrap_or_default();
    if !nqn.starts_with("nqn.") || nqn.len() > MAX_NQN_BYTES {
        pr_err!("{name} must start with \"nqn.\", and have at most {MAX_NQN_BYTES} bytes\n");
        return Err(EINVAL);
    }
    Ok(nqn)
}
