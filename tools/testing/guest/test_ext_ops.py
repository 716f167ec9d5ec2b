# SPDX-License-Identifier: GPL-2.0
"""A provider that is not rsig registers its hooks from C, and the verbs reach them."""


def test_verbs_reach_the_hooks(guest):
    """Loading the module runs its checks, and fails if one does."""
    guest.run("modprobe rdma_ext_ops_test")
    guest.unload("rdma_ext_ops_test")
