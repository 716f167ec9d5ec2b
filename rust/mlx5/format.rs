// SPDX-License-Identifier: GPL-2.0

//! The bytes that mlx5 hardware reads and writes. Every field is big-endian.
//!
//! C headers: `include/linux/mlx5/qp.h` and `include/linux/mlx5/device.h`

pub(crate) mod bsf;
pub(crate) mod cqe;
pub(crate) mod wqe;

/// A completion queue entry.
pub type Cqe = [u8; 64];

/// The unit in which descriptors give sizes.
pub(crate) const OCTOWORD: usize = 16;
/// The unit in which a send queue is filled, and to which lists are padded.
pub(crate) const BLOCK: usize = 64;

/// A structure of `N` bytes. Those that no field covers are reserved, and zero.
pub(crate) trait Segment<const N: usize>: Sized {
    fn to_bytes(&self) -> [u8; N];

    /// Ignores reserved bytes.
    fn from_bytes(bytes: &[u8; N]) -> Self;
}

/// Defines a [`Segment`] from its size and the offset of each field.
macro_rules! segment {
    ($(#[$doc:meta])* $name:ident[$size:literal] {
        $($(#[$field_doc:meta])* $offset:literal => $field:ident: $type:ty,)*
    }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
        pub(crate) struct $name {
            $($(#[$field_doc])* pub(crate) $field: $type,)*
        }

        const _: () = { $(assert!(usize::saturating_add($offset, size_of::<$type>()) <= $size);)* };

        impl $crate::format::Segment<$size> for $name {
            fn to_bytes(&self) -> [u8; $size] {
                let mut bytes = [0; $size];
                $($crate::format::put(&mut bytes, $offset, self.$field.to_be_bytes());)*
                bytes
            }

            fn from_bytes(bytes: &[u8; $size]) -> Self {
                Self {
                    $($field: <$type>::from_be_bytes($crate::format::get(bytes, $offset)),)*
                }
            }
        }
    };
}
use segment;

#[inline]
fn put<const N: usize>(bytes: &mut [u8], offset: usize, field: [u8; N]) {
    if let Some(place) = bytes.get_mut(offset..).and_then(<[u8]>::first_chunk_mut) {
        *place = field;
    }
}

#[inline]
fn get<const N: usize>(bytes: &[u8], offset: usize) -> [u8; N] {
    let field = bytes.get(offset..).and_then(<[u8]>::first_chunk);
    field.copied().unwrap_or([0; N])
}

/// Returns `bits` if `condition` holds, and no bits otherwise.
pub(crate) fn flag<T: Default>(condition: bool, bits: T) -> T {
    if condition {
        bits
    } else {
        T::default()
    }
}
