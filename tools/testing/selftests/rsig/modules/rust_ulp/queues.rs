// SPDX-License-Identifier: GPL-2.0

//! Queues with plain MRs: requests, answers, refusals and ends.

use crate::{fixture::*, recorder::*, scattered::Scattered, Cases};
use core::mem::forget;
use kernel::{
    page::PAGE_SIZE,
    prelude::*,
    sync::atomic::{Atomic, Relaxed},
};
use rdma_ulp::{
    errno::{ECANCELED, ECONNRESET},
    new_spinlock_irq, Access, Config, Direction, Done, Failure, Handler, Immediate, Message,
    Notice, Pd, Peer, Pool, Queue, Remote, Request, Transfer,
};

pub(crate) const CASES: Cases = cases![
    pooled_parts_move_both_ways,
    borrowed_pages_move_at_offsets,
    messages_carry_their_length_and_immediate,
    answered_key_is_dead,
    peer_invalidates_the_key,
    wrong_invalidation_ends_the_queue,
    only_one_right_answer_counts,
    refusals_give_back_and_post_nothing,
    tags_are_bounded,
    posts_with_interrupts_off,
    abort_hands_back_every_request,
    aborted_key_is_dead_for_the_whole_pd,
    drop_hands_back_every_request,
    overlong_message_ends_both_ends,
    bad_configs_are_refused,
    pool_is_bounded_and_its_parts_are_apart,
];
pub(crate) const REMOVAL: Cases = cases![removal_hands_back_even_forgotten_requests];
pub(crate) const FORGET: Cases = cases![forget_a_busy_queue];

fn pooled_parts_move_both_ways() -> Result {
    let ends = Ends::new()?;
    // More rounds than there are slots, so that each MR is used again.
    for len in [1, 4096, 10_000].into_iter().cycle().take(9) {
        let command = ends.expose(pooled(ends.pattern(len)?), Access::RemoteRead, None)?;
        expect!(command.remote.len as usize, len);
        let read = [Transfer::read(command.remote)];
        let sink = pooled(ends.zeros(len, 0)?);
        let stored = ends.serve(command, Request::new().transfers(&read), sink)?;
        ends.answered()?;

        let command = ends.expose(pooled(ends.zeros(len, 0)?), Access::RemoteWrite, None)?;
        let write = [Transfer::write(command.remote)];
        ends.serve(command, Request::new().transfers(&write), stored)?;
        expect!(is_pattern(&as_part(ends.answered()?)?), true);
    }
    Ok(())
}

fn borrowed_pages_move_at_offsets() -> Result {
    const LEN: usize = 2 * PAGE_SIZE + 4000;
    const CUT: u32 = 5000;

    let ends = Ends::new()?;
    // A longer list follows a shorter one in the same slot.
    for lengths in [&[LEN][..], &[PAGE_SIZE, PAGE_SIZE, 4000]]
        .into_iter()
        .cycle()
        .take(2 * 5)
    {
        let command = ends.expose(
            borrowed(Scattered::new(lengths, &[])?),
            Access::RemoteWrite,
            None,
        )?;
        let part = |start, len| Remote {
            address: command.remote.address + u64::from(start),
            len,
            ..command.remote
        };
        let writes = [
            Transfer::write(part(CUT, LEN as u32 - CUT)).at(CUT),
            Transfer::write(part(0, CUT)),
        ];
        ends.serve(
            command,
            Request::new().transfers(&writes),
            pooled(ends.pattern(LEN)?),
        )?;
        let pages = as_scattered(ends.answered()?)?;
        let bytes = pages.data.iter().flatten().copied();
        expect!((bytes.eq(pattern().take(LEN)), pages.failure), (true, None));
        // Moves the next round on by one slot.
        ends.client.post(&Request::new().send(0), None, |_| ())?;
        ends.far().seen()?;
        ends.near().done()?;
    }
    Ok(())
}

fn messages_carry_their_length_and_immediate() -> Result {
    let ends = Ends::new()?;
    // More than there are receives.
    for len in 0..=NOTE_LEN {
        let request = Request::new().send(len).notice(Notice::Immediate(len << 8));
        let tag = ends.client.post(&request, None, |_| ())?;
        let (seen, done) = (ends.far().seen()?, ends.near().done()?);
        expect!(
            (seen.len, seen.immediate),
            (len as usize, Some(Immediate::Send(len << 8)))
        );
        expect!((done.tag, done.reply), (tag, None));
    }

    let command = ends.expose(pooled(ends.zeros(9, 0)?), Access::RemoteWrite, None)?;
    let write = [Transfer::write_with_immediate(command.remote, 5)];
    (ends.server).post(
        &Request::new().transfers(&write),
        pooled(ends.pattern(9)?),
        |_| (),
    )?;
    let seen = ends.near().seen()?;
    expect!(
        (seen.len, seen.immediate),
        (0, Some(Immediate::Write { value: 5, len: 9 }))
    );
    // Any context may answer.
    ends.client.answer(command.tag, command.id, 0)?;
    expect!(is_pattern(&as_part(ends.near().done()?.owner)?), true);
    Ok(())
}

/// Makes the server write to `remote`, which must fail.
fn expect_dead(ends: &Ends, remote: Remote) -> Result {
    expect!([ends.near().untaken(), ends.far().untaken()], [[0; 3]; 2]);
    let (write, data) = (
        [Transfer::write(remote)],
        ends.pattern(remote.len as usize)?,
    );
    (ends.server).post(&Request::new().transfers(&write), pooled(data), |_| ())?;
    let failure = ends.far().failure()?;
    expect!(failure.error, ends.far().cause()?);
    // The client's queue fails too, and its disconnection can overtake its refusal.
    expect!(matches!(failure.error, EACCES | ECONNRESET), true);
    expect!(is_pattern(&as_part(failure.owner)?), true);
    Ok(())
}

fn answer_and_expect_dead(invalidates: bool) -> Result {
    let ends = Ends::new()?;
    let command = ends.expose(pooled(ends.zeros(64, 0)?), Access::RemoteWrite, None)?;
    let key = invalidates.then_some(command.remote.key);
    let request = key.map_or(Request::new(), |key| {
        Request::new().notice(Notice::Invalidate(key))
    });
    ends.serve(command, request, None)?;
    let seen = ends.near().seen()?;
    expect!((seen.invalidated, seen.answered), (key, Some(Ok(()))));
    let part = as_part(ends.near().done()?.owner)?;
    expect_dead(&ends, command.remote)?;
    expect!(part.data(), &[0; 64]);
    Ok(())
}

fn answered_key_is_dead() -> Result {
    answer_and_expect_dead(false)
}

fn peer_invalidates_the_key() -> Result {
    answer_and_expect_dead(true)
}

fn wrong_invalidation_ends_the_queue() -> Result {
    let ends = Ends::new()?;
    let expose = || ends.expose(pooled(ends.zeros(64, 0)?), Access::RemoteWrite, None);
    let (first, second) = (expose()?, expose()?);
    let request = Request::new()
        .send(NOTE_LEN)
        .notice(Notice::Invalidate(second.remote.key));
    (ends.server).post(&request, None, |draft| first.answered(0).write(draft))?;
    expect!(ends.near().seen()?.answered, Some(Err(EACCES)));
    for _ in 0..2 {
        expect!(ends.near().failure()?.error, EACCES);
    }
    Ok(())
}

fn only_one_right_answer_counts() -> Result {
    let ends = Ends::new()?;
    let command = ends.expose(pooled(ends.zeros(64, 0)?), Access::RemoteWrite, None)?;
    let expect_ignored = |tag, id| {
        ends.serve(Note { tag, id, ..command }, Request::new(), None)?;
        expect!(ends.near().seen()?.answered, Some(Err(ENOENT)));
        expect!(ends.near().untaken(), [0; 3]);
        Ok(())
    };
    expect_ignored(command.tag, command.id + 1)?;
    expect_ignored(command.tag + 1, command.id)?;
    // The first slot of the receives, and none at all.
    expect_ignored(DEPTH, 0)?;
    expect_ignored(u32::MAX, command.id)?;
    ends.serve(command, Request::new(), None)?;
    ends.answered()?;
    expect_ignored(command.tag, command.id)
}

fn refusals_give_back_and_post_nothing() -> Result {
    let ends = Ends::new()?;
    let refuse = |request: Request<'_>, pages, error| {
        let mut is_written = false;
        let posted = (ends.client).post(&request.tag(0), borrowed(pages), |_| is_written = true);
        let refused = posted.err().ok_or(EDOM)?;
        expect!((refused.error, is_written), (error, false));
        expect!(as_scattered(refused.value)?.failure, None);
        Ok(())
    };
    let page = || Scattered::new(&[PAGE_SIZE], &[]);
    let (new, exposed) = (
        Request::new(),
        Request::new().expose(Access::RemoteWrite).send(1),
    );
    let command = exposed.await_answer(0);
    let read = |len| Transfer::read(Remote { len, ..NOWHERE });

    refuse(new, page()?, EINVAL)?;
    refuse(exposed, page()?, EINVAL)?;
    refuse(command.transfers(&[read(1)]), page()?, EINVAL)?;
    refuse(command.send(NOTE_LEN + 1), page()?, EMSGSIZE)?;
    refuse(new.transfers(&[read(1); 3]), page()?, EINVAL)?;
    // Only the last link of this chain is wrong.
    refuse(
        new.transfers(&[read(1), read(1).at(PAGE_SIZE as u32)])
            .send(1),
        page()?,
        EINVAL,
    )?;
    refuse(command, Scattered::new(&[], &[])?, EINVAL)?;
    refuse(command, Scattered::new(&[PAGE_SIZE], &[8])?, EINVAL)?;
    refuse(command, Scattered::new(&[PAGE_SIZE; 6], &[])?, EMSGSIZE)?;
    refuse(command, Scattered::new(&[100, PAGE_SIZE], &[])?, EMSGSIZE)?;
    let only = |direction| {
        page().map(|pages| Scattered {
            only: Some(direction),
            ..pages
        })
    };
    refuse(command, only(Direction::ToDevice)?, EACCES)?;
    refuse(
        command.expose(Access::RemoteRead),
        only(Direction::FromDevice)?,
        EACCES,
    )?;

    // The same slot still works, and this is the first that the peer hears of it.
    let command = ends.expose(pooled(ends.zeros(64, 0)?), Access::RemoteWrite, None)?;
    expect!((command.tag, command.remote.len), (0, 64));
    let write = [Transfer::write(command.remote)];
    ends.serve(
        command,
        Request::new().transfers(&write),
        pooled(ends.pattern(64)?),
    )?;
    expect!(is_pattern(&as_part(ends.answered()?)?), true);
    expect!([ends.near().untaken(), ends.far().untaken()], [[0; 3]; 2]);
    Ok(())
}

/// Gives each of the client's tags a request that the server does not answer.
fn fill(ends: &Ends) -> Result {
    for _ in 0..DEPTH {
        ends.expose(
            borrowed(Scattered::new(&[64], &[])?),
            Access::RemoteWrite,
            None,
        )?;
    }
    Ok(())
}

/// Expects those requests back, and then the end.
fn expect_emptied(recorder: &Recorder) -> Result<Error> {
    let cause = recorder.cause()?;
    expect!(recorder.untaken(), [0, DEPTH as usize, 0]);
    for tag in 0..DEPTH {
        let failure = recorder.failure()?;
        expect!(
            (failure.tag, failure.error, failure.bad_block),
            (tag, cause, None)
        );
        expect!(as_scattered(failure.owner)?.failure, Some(cause));
    }
    Ok(cause)
}

fn tags_are_bounded() -> Result {
    let ends = Ends::new()?;
    let request = Request::new().send(0).await_answer(9);
    let post = |request| (ends.client.post(&request, None, |_| ())).map_err(Error::from);
    expect!(post(request.tag(2)), Ok(2));
    expect!(post(request.tag(2)), Err(EBUSY));
    expect!(post(request.tag(DEPTH)), Err(EINVAL));
    expect!(
        [(); 4].map(|()| post(request)),
        [Ok(0), Ok(1), Ok(3), Err(EAGAIN)]
    );
    ends.client.answer(1, 9, 0)?;
    expect!(ends.near().done()?.tag, 1);
    expect!(post(request), Ok(1));
    Ok(())
}

/// The kernel complains if any of this sleeps.
fn posts_with_interrupts_off() -> Result {
    let ends = Ends::new()?;
    let lock = KBox::pin_init(new_spinlock_irq!(()), GFP_KERNEL)?;
    let signature = crate::protection::on_wire(rdma_ulp::Format::T10Crc);
    let request = Request::new()
        .expose(Access::RemoteRead)
        .protect(&signature);

    let guard = lock.lock();
    let part = pooled(ends.pattern(DATA_LEN)?);
    let tag = (ends.client).post(&request.send(0).await_answer(1), part, |_| ())?;
    ends.client.answer(tag, 1, 7)?;
    drop(guard);
    let done = ends.near().done()?;
    expect!(done.reply, Some(7));

    let guard = lock.lock();
    drop(done);
    ends.client.abort(ETIMEDOUT);
    drop(guard);
    expect!(ends.near().cause()?, ETIMEDOUT);
    Ok(())
}

fn abort_hands_back_every_request() -> Result {
    let ends = Ends::new()?;
    fill(&ends)?;
    ends.client.abort(ETIMEDOUT);
    ends.client.abort(EIO);
    let refused = (ends.client).post(&Request::new().send(0), pooled(ends.pattern(9)?), |_| ());
    let refused = refused.err().ok_or(EDOM)?;
    expect!(
        (refused.error, is_pattern(&as_part(refused.value)?)),
        (ECONNRESET, true)
    );
    expect!(expect_emptied(ends.near())?, ETIMEDOUT);
    expect!(ends.client.answer(0, 0, 0), Err(ECONNRESET));
    expect!(ends.far().cause()?, ECONNRESET);
    ends.client.stop();
    expect!(ends.near().untaken(), [0; 3]);
    Ok(())
}

/// Each queue has its own CQ, so this also has two of those in a PD.
fn aborted_key_is_dead_for_the_whole_pd() -> Result {
    let first = Ends::new()?;
    let second = Ends::with(
        &Config {
            vector: 1,
            ..CONFIG
        },
        Some(&first.pd),
    )?;
    let command = first.expose(pooled(first.zeros(64, 0)?), Access::RemoteWrite, None)?;
    let write = [Transfer::write(command.remote)];
    (second.server).post(
        &Request::new().transfers(&write),
        pooled(second.pattern(64)?),
        |_| (),
    )?;
    second.far().done()?;

    first.client.stop();
    expect!(is_pattern(&as_part(first.near().failure()?.owner)?), true);
    expect_dead(&second, command.remote)
}

fn drop_hands_back_every_request() -> Result {
    let ends = Ends::new()?;
    fill(&ends)?;
    let near = ends.near().clone();
    drop(ends.client);
    expect!(near.untaken(), [0, DEPTH as usize, 1]);
    expect!(expect_emptied(&near)?, ECANCELED);

    let ends = Ends::new()?;
    fill(&ends)?;
    drop(ends.server);
    expect!(expect_emptied(ends.client.handler())?, ECONNRESET);
    Ok(())
}

fn overlong_message_ends_both_ends() -> Result {
    let ends = Ends::with(
        &Config {
            receive_size: 8,
            ..CONFIG
        },
        None,
    )?;
    ends.client.post(&Request::new().send(9), None, |_| ())?;
    expect!(ends.near().failure()?.error, ends.near().cause()?);
    // Devices differ in the status that they give the receive.
    expect!(matches!(ends.far().cause()?, EMSGSIZE | EIO), true);
    expect!(ends.far().untaken(), [0; 3]);
    Ok(())
}

fn bad_configs_are_refused() -> Result {
    let peer = || Peer::resolve_in_callers_namespace(fresh_address(LOCAL), LONG);
    let pd = Pd::new(peer()?.device())?;
    let changes: [fn(&mut Config); 7] = [
        |config| config.requests = 0,
        |config| config.requests = u32::MAX,
        |config| config.requests = 1 << 24,
        |config| config.receives = 0,
        |config| config.transfers = Config::MAX_TRANSFERS + 1,
        |config| config.segments = 0,
        |config| config.segments = u32::MAX,
    ];
    for change in changes {
        let mut config = CONFIG;
        change(&mut config);
        expect_error!(
            Queue::connect(peer()?, &pd, &config, Recorder::new()?, &[]),
            EINVAL
        );
    }
    Ok(())
}

fn pool_is_bounded_and_its_parts_are_apart() -> Result {
    expect_error!(Pool::new(0, 1), EINVAL);
    expect_error!(Pool::new(2, usize::MAX / 2 + 1), EINVAL);
    expect_error!(Pool::new(1 << 20, 1 << 10), ENOMEM);
    let pool = Pool::new(2, 256)?;
    expect_error!(pool.take(256, 1), EINVAL);
    let (mut first, mut second) = (pool.take(248, 8)?, pool.take(256, 0)?);
    expect_error!(pool.take(1, 0), EAGAIN);
    first.data_mut().fill(1);
    first.integrity_mut().fill(2);
    second.data_mut().fill(3);
    drop(second);
    pool.take(1, 0)?;
    drop(pool);
    expect!(
        (first.data(), first.integrity()),
        (&[1; 248][..], &[2; 8][..])
    );
    Ok(())
}

fn removal_hands_back_even_forgotten_requests() -> Result {
    let (kept, forgotten) = (Ends::new()?, Ends::new()?);
    fill(&kept)?;
    fill(&forgotten)?;
    let recorder = forgotten.near().clone();
    forget(forgotten);
    pr_info!("ready\n");
    for recorder in [kept.near(), &recorder] {
        // The peer's end may go first.
        expect!(
            matches!(expect_emptied(recorder)?, ENODEV | ECONNRESET),
            true
        );
    }
    eventually(|| Pd::new(kept.client.device()).err())?;
    expect!(
        kept.client
            .post(&Request::new().send(0), None, |_| ())
            .is_err(),
        true
    );
    Ok(())
}

/// Returns each message, for ever.
struct Echo(Atomic<u32>);

impl Handler for Echo {
    type Owner = ();
    type Reply = ();

    fn received(&self, queue: &Queue<Self>, _: Message<'_, Self>) {
        self.0.add(1, Relaxed);
        let _ = queue.post(&Request::new().send(0), (), |_| ());
    }

    fn completed(&self, _: &Queue<Self>, _: Result<Done<Self>, Failure<Self>>) {}

    fn ended(&self, _: &Queue<Self>, _: Error) {
        pr_info!("a forgotten queue has ended\n");
    }
}

fn forget_a_busy_queue() -> Result {
    // There is room for the sends whose acknowledgements are late.
    let config = Config {
        requests: 64,
        receives: 4,
        ..Config::default()
    };
    let echo = || Echo(Atomic::new(0));
    let (client, server, _) = connect([&config; 2], (echo(), echo()), None)?;
    client.post(&Request::new().send(0), (), |_| ())?;
    eventually(|| (client.handler().0.load(Relaxed) > 100).then_some(()))?;
    forget((client, server));
    Ok(())
}
