// SPDX-License-Identifier: GPL-2.0

//! A rule of the `corrupt` file: `FIELD SIDE [block=N | rate=N] [times=N]`.

use super::shape::WireShape;
use core::{num::NonZeroU32, ops::Range};
use kernel::{
    fmt::{self, Write},
    prelude::*,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Field {
    Data,
    Guard,
    AppTag,
    RefTag,
}

const FIELDS: [(&str, Field); 4] = [
    ("data", Field::Data),
    ("guard", Field::Guard),
    ("apptag", Field::AppTag),
    ("reftag", Field::RefTag),
];

impl Field {
    /// Returns where in a block its victim is: the first byte of data, or a tuple field's last.
    fn offset(self, shape: WireShape) -> Option<usize> {
        let [guard, app_tag, ref_tag] = shape.field_ends();
        let end = match self {
            Self::Data => return Some(0),
            Self::Guard => guard,
            Self::AppTag => app_tag,
            Self::RefTag => ref_tag,
        };
        end?.checked_sub(1)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Side {
    /// After the sender's engine, and before the ICRC is computed.
    Send,
    /// After the ICRC is verified, and before the receiver's engine.
    Receive,
}

const SIDES: [(&str, Side); 2] = [("send", Side::Send), ("receive", Side::Receive)];

#[derive(Clone, Copy)]
enum Blocks {
    /// The block with this number in each registration.
    Number(u32),
    /// One block in `rate`.
    Rate { rate: NonZeroU32, spared: u32 },
}

impl Blocks {
    fn picks(&mut self, block: usize) -> bool {
        match self {
            Self::Number(number) => block == *number as usize,
            Self::Rate { rate, spared } => {
                *spared = (*spared + 1) % *rate;
                *spared == 0
            }
        }
    }
}

pub(super) struct Rule {
    field: Field,
    side: Side,
    blocks: Blocks,
    /// The hits that are left, if they are limited.
    times: Option<u32>,
}

fn lookup<T: Copy>(names: &[(&str, T)], word: &str) -> Option<T> {
    let found = names
        .iter()
        .find(|(name, _)| word.eq_ignore_ascii_case(name));
    found.map(|&(_, value)| value)
}

fn name_of<T: PartialEq>(names: &[(&'static str, T)], wanted: T) -> &'static str {
    let found = names.iter().find(|(_, value)| *value == wanted);
    found.map_or("", |&(name, _)| name)
}

impl Rule {
    /// Returns the rule, `None` for `off`, or what is wrong with `text`.
    pub(super) fn parse(text: &str) -> Result<Option<Self>, &'static str> {
        if text == "0" || text.eq_ignore_ascii_case("off") {
            return Ok(None);
        }
        let (mut field, mut side, mut blocks, mut times) = (None, None, None, None);
        for word in text.split_ascii_whitespace() {
            let repeated = match word.split_once('=') {
                None => match (lookup(&FIELDS, word), lookup(&SIDES, word)) {
                    (Some(named), _) => field.replace(named).is_some(),
                    (_, Some(named)) => side.replace(named).is_some(),
                    _ => return Err("a word is not data, guard, apptag, reftag, send or receive"),
                },
                Some((key, value)) => {
                    let number: u32 = value
                        .parse()
                        .map_err(|_| "a value is not a 32-bit number")?;
                    let positive = NonZeroU32::new(number).ok_or("rate and times start at 1");
                    if key.eq_ignore_ascii_case("block") {
                        blocks.replace(Blocks::Number(number)).is_some()
                    } else if key.eq_ignore_ascii_case("rate") {
                        let rate = positive?;
                        blocks.replace(Blocks::Rate { rate, spared: 0 }).is_some()
                    } else if key.eq_ignore_ascii_case("times") {
                        times.replace(positive?.get()).is_some()
                    } else {
                        return Err("a setting is not block, rate or times");
                    }
                }
            };
            if repeated {
                return Err("a rule has one field, one side, one block or rate, and one times");
            }
        }
        Ok(Some(Self {
            field: field.ok_or("name a field: data, guard, apptag or reftag")?,
            side: side.ok_or("name a side: send or receive")?,
            blocks: blocks.unwrap_or(Blocks::Number(0)),
            times,
        }))
    }

    /// Writes the rule as [`Rule::parse`] reads it.
    pub(super) fn show(&self, to: &mut dyn Write) -> fmt::Result {
        let (field, side) = (name_of(&FIELDS, self.field), name_of(&SIDES, self.side));
        let (key, value) = match self.blocks {
            Blocks::Number(number) => ("block", number),
            Blocks::Rate { rate, .. } => ("rate", rate.get()),
        };
        to.write_fmt(fmt!("{field} {side} {key}={value}"))?;
        self.times
            .map_or(Ok(()), |times| to.write_fmt(fmt!(" times={times}")))
    }

    /// Returns the offset of the byte to corrupt, if it is among `bytes` of a wire stream.
    pub(super) fn strike(
        &mut self,
        side: Side,
        shape: WireShape,
        bytes: &Range<usize>,
    ) -> Option<usize> {
        if side != self.side {
            return None;
        }
        let (stride, within) = (shape.stride(), self.field.offset(shape)?);
        let blocks_before = |offset: usize| offset.saturating_sub(within).div_ceil(stride);
        let block = (blocks_before(bytes.start)..blocks_before(bytes.end))
            .find(|&block| self.blocks.picks(block))?;
        self.times = self.times.map(|times| times.saturating_sub(1));
        Some(block * stride + within)
    }

    pub(super) fn is_spent(&self) -> bool {
        self.times == Some(0)
    }
}
