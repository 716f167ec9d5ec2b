// SPDX-License-Identifier: GPL-2.0

//! Protected blocks under loss: `pi` at each end, given the accesses that the transport has made.

use crate::harness::{between, noise, t10, Region};
use crate::reference::{total, Image, Transfer};
use crate::support::endpoint::Endpoint;
use crate::support::network::Network;
use crate::support::random::Random;
use crate::support::workload::{Kind, Workload};
use pi::{Format, Protection, Signature};

/// Enough for a READ to take two requests.
const BLOCKS: usize = 24;
const BAD_BLOCK: usize = 17;

/// Memory has another kind of guard than the wire, so that both ends check one and compute one.
fn both_ends() -> Signature {
    let mem = Protection {
        format: Format::T10Checksum,
        ..t10(512)
    };
    between(Some(mem), Some(t10(512)))
}

fn transfer(kind: Kind, source: &Image, doomed: Option<u32>) -> Network {
    let signature = both_ends();
    let sent = Transfer::send(&signature, source);
    let received = Transfer::receive(&signature, &sent.output);
    let stream = sent.output.stream();

    let mut network = Network::new([(); 2].map(|()| Endpoint::new()), Random(1));
    network.doomed.extend(doomed);
    let mut workload = Workload::new(0);
    workload.post(&mut network, kind, stream.clone(), false);
    network.run_to_end();
    workload.verify(&network);

    let from = usize::from(matches!(kind, Kind::Read));
    let [sender, receiver] = [from, 1 - from].map(|side| &network.nodes[side].endpoint.host);
    let mut region = Region::flat(&signature, source);
    let outcomes = sender.fetched.iter().map(|(packet, replay)| {
        let (bytes, outcome) = region.send(packet.clone(), *replay);
        assert!(bytes == stream[packet.clone()]);
        outcome
    });
    assert_eq!(total(outcomes), sent.outcome(&region.all()));

    let mut region = Region::flat(
        &signature,
        &Image::protect(signature.mem, &[0; BLOCKS * 512]),
    );
    let packets = receiver.stored.iter().cloned();
    let outcome = total(packets.map(|packet| region.receive(&stream, packet)));
    assert_eq!(outcome, received.outcome(&region.all()));
    assert_eq!(outcome.checked as usize, BLOCKS);
    assert_eq!(outcome.first_error.is_some(), *source != clean());
    assert!(region.lists() == (source.payload.clone(), received.output.metas.concat()));
    network
}

fn clean() -> Image {
    Image::protect(both_ends().mem, &noise(7, BLOCKS * 512))
}

#[test]
fn any_one_lost_packet_neither_causes_nor_hides_an_error() {
    let mut damaged = clean();
    damaged.metas[BAD_BLOCK][7] ^= 1;

    for kind in [Kind::Send(None), Kind::Write(None), Kind::Read] {
        let mut restarts_inside_a_block = 0;
        for source in [&clean(), &damaged] {
            for doomed in 0..transfer(kind, source, None).packets_sent {
                let network = transfer(kind, source, Some(doomed));
                assert_eq!(network.happened.loss, 1);
                let mut fetched = network.nodes.iter().flat_map(|n| &n.endpoint.host.fetched);
                let restart = fetched.find(|(_, replay)| *replay);
                restarts_inside_a_block +=
                    usize::from(restart.is_some_and(|(packet, _)| packet.start % 520 != 0));
            }
        }
        assert!(restarts_inside_a_block > 2 * BLOCKS);
    }
}
