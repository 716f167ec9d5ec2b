// SPDX-License-Identifier: GPL-2.0

//! Two endpoints, and faults chosen one at a time.

use crate::support::endpoint::{pattern, rtr, rts, Endpoint, ACK_TIMEOUT, MTU};
use crate::support::network::Network;
use crate::support::random::Random;
use crate::support::workload::{Kind, Workload};
use crate::support::MILLISECOND;
use roce::wire::RnrTimer;
use roce::{Event, Fault, RtrConfig, RtsConfig};
use verbs::{Status, Work};

fn network(rtr: RtrConfig, rts: RtsConfig) -> Network {
    Network::new([(); 2].map(|()| Endpoint::with(rtr, rts)), Random(1))
}

/// Runs `work`, given in packets, with no retry to spend, and checks the result.
fn transfer(work: &[(Kind, u32)], prepare: impl FnOnce(&mut Network)) -> Network {
    let mut network = network(
        rtr(),
        RtsConfig {
            retry_cnt: 0,
            ..rts()
        },
    );
    let mut workload = Workload::new(0);
    for &(kind, packets) in work {
        workload.post(&mut network, kind, pattern(packets * MTU - 3), false);
    }
    prepare(&mut network);
    network.run_to_end();
    workload.verify(&network);
    network
}

fn count(network: &Network, event: Event) -> usize {
    network
        .nodes
        .iter()
        .map(|node| node.endpoint.host.count(event))
        .sum()
}

/// Posts two SENDs. The first must fail with `status`, and the second be flushed.
#[track_caller]
fn assert_sending_fails(network: &mut Network, status: Status) {
    let host = &mut network.nodes[0].endpoint.host;
    for _ in 0..2 {
        host.post(Work::Send(None), pattern(2 * MTU));
    }
    network.run_to_end();

    let sender = &network.nodes[0].endpoint;
    assert_eq!(sender.host.completed, [status, Status::Flushed]);
    sender.assert_failed(Fault::Send(status));
}

const MIXED: [(Kind, u32); 7] = [
    (Kind::Local, 1),
    (Kind::Write(None), 4),
    (Kind::Read, 4),
    (Kind::Local, 1),
    (Kind::Send(None), 3),
    (Kind::Read, 1),
    (Kind::Read, 3),
];

#[test]
fn a_clean_network_needs_no_recovery() {
    let network = transfer(&[(Kind::Write(None), 2000), (Kind::Read, 2000)], |_| {});
    assert!(network
        .nodes
        .iter()
        .all(|node| node.endpoint.host.events.is_empty()));
    assert!(network.packets_sent <= 4000 + 2000 / 16 + 2000 / 32 + 1);
}

#[test]
fn any_one_lost_packet_costs_at_most_one_probe() {
    let singles = [Kind::Send(None), Kind::Write(None), Kind::Read].map(|kind| [(kind, 300)]);
    for work in singles.iter().map(|work| &work[..]).chain([&MIXED[..]]) {
        for doomed in 0..transfer(work, |_| {}).packets_sent {
            let network = transfer(work, |network| network.doomed = vec![doomed]);
            assert_eq!(network.happened.loss, 1);
            assert!(count(&network, Event::Probe) <= 1);
            assert!(network.now < 7 * MILLISECOND);
        }
    }
}

#[test]
fn any_three_lost_packets_cost_no_timeout() {
    // Far enough to reach the NAKs, probes and retransmissions too.
    let reach = 2 * transfer(&MIXED, |_| {}).packets_sent;
    for first in 0..reach / 2 {
        for second in first + 1..reach {
            for third in second + 1..reach {
                let network = transfer(&MIXED, |network| {
                    network.doomed = vec![first, second, third]
                });
                assert!(network.happened.loss > 0 && network.now < 100 * MILLISECOND);
            }
        }
    }
}

#[test]
fn duplicates_provoke_no_retransmitted_request() {
    let work = [
        (Kind::Write(None), 500),
        (Kind::Read, 500),
        (Kind::Send(None), 500),
    ];
    let network = transfer(&work, |network| network.chances.duplication = 100);
    assert!(count(&network, Event::DuplicateRequest) >= 1000);
    assert_eq!(network.nodes[0].endpoint.host.retransmissions(), 0);
}

#[test]
fn an_rnr_delay_may_outlast_the_ack_timeout() {
    let timer = RnrTimer::new(0);
    assert!(timer.delay() > ACK_TIMEOUT);
    let rtr = RtrConfig {
        min_rnr_timer: timer,
        ..rtr()
    };
    let mut network = network(
        rtr,
        RtsConfig {
            retry_cnt: 0,
            ..rts()
        },
    );
    let mut workload = Workload::new(0);
    workload.receives_at = 20 * timer.delay();
    workload.post(&mut network, Kind::Send(None), pattern(3 * MTU), false);
    network.run_to_end();

    workload.verify(&network);
    assert_eq!(count(&network, Event::RnrReceived), 20);
    assert_eq!(
        count(&network, Event::Probe) + count(&network, Event::Timeout),
        0
    );
}

#[test]
fn rnr_retries_run_out() {
    for rnr_retry in 0..7 {
        let mut network = network(rtr(), RtsConfig { rnr_retry, ..rts() });
        assert_sending_fails(&mut network, Status::RnrRetryExceeded);
        assert_eq!(count(&network, Event::RnrSent), usize::from(rnr_retry) + 1);
    }
}

#[test]
fn retries_run_out_on_a_dead_network() {
    for retry_cnt in 0..=7 {
        let mut network = network(rtr(), RtsConfig { retry_cnt, ..rts() });
        network.chances.loss = 100;
        assert_sending_fails(&mut network, Status::RetryExceeded);
        assert_eq!(count(&network, Event::Timeout), usize::from(retry_cnt) + 1);
        assert_eq!(network.now / ACK_TIMEOUT, u64::from(retry_cnt) + 1);
    }
}

#[test]
fn go_back_n_stays_efficient_under_loss() {
    for kind in [Kind::Write(None), Kind::Read] {
        for (loss, most_packets) in [(1, 16_000), (5, 33_000)] {
            let mut network = network(rtr(), rts());
            network.chances.loss = loss;
            let mut workload = Workload::new(0);
            workload.post(&mut network, kind, pattern(10_000 * MTU), false);
            network.run_to_end();

            workload.verify(&network);
            println!(
                "{loss}%: {} packets, {} ns",
                network.packets_sent, network.now
            );
            assert!(network.happened.loss > 0 && network.packets_sent < most_packets);
        }
    }
}

/// Returns the answers to what `reader` has to send.
fn exchange(reader: &mut Endpoint, server: &mut Endpoint) -> Vec<Vec<u8>> {
    let _ = reader.poll(100);
    for request in reader.host.outbox.drain(..) {
        assert!(server.deliver(&request));
    }
    let _ = server.poll(100);
    std::mem::take(&mut server.host.outbox)
}

#[test]
fn responses_beyond_a_gap_are_not_waited_for_again() {
    const PACKETS: u32 = 8;

    let (mut reader, mut server) = (Endpoint::new(), Endpoint::new());
    let data = pattern(PACKETS * MTU);
    let remote = server.host.register(data.clone());
    reader.host.post(Work::Read(remote), data.clone());

    // Each round loses what the other delivers, so neither has two responses in a row.
    for round in 0..2 {
        assert!(reader.host.completed.is_empty());
        let responses = exchange(&mut reader, &mut server).into_iter();
        for response in responses.skip(1 - round).step_by(2) {
            assert!(reader.deliver(&response));
        }
    }
    assert_eq!(reader.host.completed, [Status::Success]);
    assert!(reader.host.posted[0].data == data);
    assert_eq!(reader.host.count(Event::ImpliedNak), 1);
}

#[test]
fn a_later_read_never_shows_older_memory() {
    let (mut reader, mut server) = (Endpoint::new(), Endpoint::new());
    let remote = server.host.register(vec![0; 8]);
    for _ in 0..2 {
        reader.host.post(Work::Read(remote), vec![0; 8]);
    }
    // The first response is lost, and memory changes before it is asked for again.
    for (version, lost) in [(1, 1), (2, 0)] {
        server.host.region(remote).data.fill(version);
        for response in exchange(&mut reader, &mut server).iter().skip(lost) {
            assert!(reader.deliver(response));
        }
    }
    assert_eq!(reader.host.completed, [Status::Success; 2]);
    assert!(reader.host.posted.iter().all(|read| read.data == [2; 8]));
}
