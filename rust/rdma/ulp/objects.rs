// SPDX-License-Identifier: GPL-2.0

//! The verbs objects and the memory that they reach, each destroyed before its device goes.

pub(crate) mod cq;

pub(crate) mod pd;

pub(crate) mod buffer;
pub(crate) mod mr;

pub(crate) mod blocks;
pub(crate) mod srq;

pub(crate) mod queue_pair;
