// SPDX-License-Identifier: GPL-2.0

//! The name under which the core knows this module.

use kernel::prelude::*;

/// The owner of our resources in `rdma resource show`.
pub(crate) const NAME: &CStr = c"rdma_ulp";
