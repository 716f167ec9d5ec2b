# SPDX-License-Identifier: GPL-2.0
# Stops the build, with the cause and the cure, if the kernel or rustc will not do.

stop = $(error rsig: $1)
need = $(if $(CONFIG_$1),,$(call stop,the kernel lacks CONFIG_$1; use one that has it$2))
refuse = $(if $(CONFIG_$1),$(call stop,the kernel has CONFIG_$1; use one that is built without it))

ifeq ($(call test-lt,$(VERSION)$(shell printf %03d $(PATCHLEVEL)),7002),y)
$(call stop,Linux $(VERSION).$(PATCHLEVEL) is too old; use 7.2 or later$(comma) as in Debian's backports)
endif

$(call need,RUST,$(comma) as in Debian's backports)
# Without it a spinlock's try always succeeds, even for its holder.
$(call need,SMP)
$(call need,INFINIBAND)
$(call need,INFINIBAND_ADDR_TRANS)
$(call need,NET_UDP_TUNNEL, (CONFIG_RDMA_RXE selects it))
$(call need,CRC32, (CONFIG_RDMA_RXE selects it))
$(call need,CRC64, (CONFIG_BLK_DEV_INTEGRITY selects it))
$(call need,CRC_T10DIF, (CONFIG_BLK_DEV_INTEGRITY selects it))

# A DMA address of the device is a kernel virtual address.
$(call refuse,HIGHMEM)
# Three device operations have enums in their types, which Rust hashes as integers.
$(call refuse,CFI)

# Only the compiler that wrote crate metadata can read it.
rustc-found := $(shell $(RUSTC) --version 2>/dev/null)
ifneq ($(rustc-found),$(CONFIG_RUSTC_VERSION_TEXT))
$(call stop,the kernel was built with "$(CONFIG_RUSTC_VERSION_TEXT)" but $(RUSTC) is \
	$(if $(rustc-found),"$(rustc-found)",missing); \
	install that version$(comma) or name it with RUSTC=)
endif
