// SPDX-License-Identifier: GPL-2.0

//! The counters in `rdma statistic show`. Their names are part of the interface.

use kernel::prelude::*;
use rdma::statistics::{CounterName, PerCpuCounters};

macro_rules! counters {
    ($($variant:ident = $name:literal,)*) => {
        #[derive(Clone, Copy)]
        pub(crate) enum Counter {
            $($variant,)*
        }

        impl Counter {
            pub(crate) const NAMES: &'static [CounterName] = &[$(CounterName::new($name),)*];
        }
    };
}

counters! {
    BlocksChecked = c"sig_blocks_checked",
    BlocksGenerated = c"sig_blocks_generated",
    GuardErrors = c"sig_guard_errors",
    RefTagErrors = c"sig_reftag_errors",
    AppTagErrors = c"sig_apptag_errors",
    Misuses = c"sig_misuses",
    QuirkType1Tags = c"quirk_type1_tags",
    QuirkErrorOffsets = c"quirk_error_offsets",
    QuirkUnusedLists = c"quirk_unused_lists",
    QuirkFlushedHandovers = c"quirk_flushed_handovers",
    QuirkRefusedCommands = c"quirk_refused_commands",
    QuirkSenseLbas = c"quirk_sense_lbas",
    QuirkAddedChecks = c"quirk_added_checks",
    InjectedErrors = c"injected_errors",
    InjectedDrops = c"injected_drops",
    SentPackets = c"sent_pkts",
    ReceivedPackets = c"rcvd_pkts",
    RetransmittedPackets = c"retransmitted_pkts",
    DuplicatePackets = c"duplicate_pkts",
    OutOfSequencePackets = c"out_of_sequence_pkts",
    MalformedPackets = c"malformed_pkts",
    UnexpectedPackets = c"unexpected_pkts",
    IcrcErrors = c"icrc_errors",
    BacklogDrops = c"backlog_drops",
    SendErrors = c"send_errors",
    NaksSent = c"sent_naks",
    NaksReceived = c"rcvd_naks",
    RnrNaksSent = c"sent_rnr_naks",
    RnrNaksReceived = c"rcvd_rnr_naks",
    AckTimeouts = c"ack_timeouts",
    Probes = c"tail_loss_probes",
    AccessViolations = c"remote_access_errors",
    InvalidRequests = c"invalid_requests",
    QpErrors = c"qp_errors",
    CqOverflows = c"cq_overflows",
    DelayedReadCounts = c"delayed_read_counts",
    CnpsReceived = c"rcvd_cnps",
    QuirkFlushedLogouts = c"quirk_flushed_logouts",
    CnpsSent = c"sent_cnps",
    DroppedMessages = c"dropped_uc_messages",
    PipelineStops = c"sig_pipeline_stops",
    QuirkHeldDisconnects = c"quirk_held_disconnects",
}

pub(crate) struct Counters(PerCpuCounters<{ Counter::NAMES.len() }>);

impl Counters {
    pub(crate) fn new() -> Result<Self> {
        PerCpuCounters::new().map(Self)
    }

    pub(crate) fn read(&self, index: usize) -> u64 {
        self.0.read(index).unwrap_or(0)
    }

    pub(crate) fn count_blocks(&self, outcome: &pi::Outcome) {
        self.add(Counter::BlocksChecked, outcome.checked);
        self.add(Counter::BlocksGenerated, outcome.generated);
        self.add(Counter::GuardErrors, outcome.guard_errors);
        self.add(Counter::RefTagErrors, outcome.ref_tag_errors);
        self.add(Counter::AppTagErrors, outcome.app_tag_errors);
    }

    pub(crate) fn add(&self, counter: Counter, amount: u64) {
        if amount > 0 {
            self.0.add(counter as usize, amount);
        }
    }
}
