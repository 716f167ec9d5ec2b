// SPDX-License-Identifier: GPL-2.0

//! Signature engines, and the way of a payload through one.

mod engine;
mod queue_space;

mod mlx5;
mod soft;
mod transfer;

pub(crate) use engine::{Control, Engine};
pub(crate) use transfer::{Notes, Transfer};

rdma::choice_parameter! {
    pub(crate) static ENGINE: &dyn Engine = [
        (c"soft", &soft::SoftEngine),
        (c"mlx5", &mlx5::Mlx5Engine),
    ];
    name: "engine",
    description: "Signature engine of links added from now on: soft (default) or mlx5",
}
