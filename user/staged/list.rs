// SPDX-License-Identifier: GPL-2.0

//! A program's memory, which a device or another thread may change, and so is only ever copied.

use core::{ops::Range, ptr};
use pi::{
    vector::{Span, Spans},
    Fault, Memory,
};

/// `struct rsig_ib_sge`, whose address is a pointer.
#[repr(C)]
pub(crate) struct Sge {
    pub(crate) address: u64,
    pub(crate) length: u32,
    pub(crate) key: u32,
}

/// # Invariants
///
/// During `'a` the entries are valid to read, and also to write if `writable`. No reference points
/// into them.
pub(crate) struct List<'a> {
    entries: &'a [Sge],
    writable: bool,
    /// The entry that was used last, and its offset in the list.
    index: usize,
    start: usize,
}

impl<'a> List<'a> {
    /// # Safety
    ///
    /// The arguments must meet the type invariant.
    pub(crate) unsafe fn new(entries: &'a [Sge], writable: bool) -> Self {
        // INVARIANT: By the safety requirements.
        Self {
            entries,
            writable,
            index: 0,
            start: 0,
        }
    }

    pub(crate) fn len(&self) -> usize {
        self.entries.iter().map(|sge| sge.length as usize).sum()
    }

    /// Returns where the byte at `offset` is, and how many of its entry's start there.
    fn find(&mut self, offset: usize) -> Result<(*mut u8, usize), Fault> {
        while offset < self.start {
            self.index -= 1;
            self.start -= self.entries[self.index].length as usize;
        }
        loop {
            let entry = self.entries.get(self.index).ok_or(Fault)?;
            let (skipped, length) = (offset - self.start, entry.length as usize);
            if skipped < length {
                let first = entry.address as usize as *mut u8;
                return Ok((first.wrapping_add(skipped), length - skipped));
            }
            (self.index, self.start) = (self.index + 1, self.start + length);
        }
    }

    /// Calls `copy` with each contiguous piece of `len` bytes, and its place among them.
    fn pieces(
        &mut self,
        offset: usize,
        len: usize,
        mut copy: impl FnMut(*mut u8, Range<usize>),
    ) -> Result<(), Fault> {
        let mut done = 0;
        while done < len {
            let (piece, most) = self.find(offset + done)?;
            let end = len.min(done + most);
            copy(piece, done..end);
            done = end;
        }
        Ok(())
    }
}

impl Memory for List<'_> {
    fn read(&mut self, offset: usize, dst: &mut [u8]) -> Result<(), Fault> {
        self.pieces(offset, dst.len(), |piece, place| {
            let dst = &mut dst[place];
            // SAFETY: By the type invariant, since `pieces` stays within the entries.
            unsafe { ptr::copy_nonoverlapping(piece, dst.as_mut_ptr(), dst.len()) };
        })
    }

    fn write(&mut self, offset: usize, src: &[u8]) -> Result<(), Fault> {
        if !self.writable {
            return Err(Fault);
        }
        self.pieces(offset, src.len(), |piece, place| {
            let src = &src[place];
            // SAFETY: As above, and the list is writable.
            unsafe { ptr::copy_nonoverlapping(src.as_ptr(), piece, src.len()) };
        })
    }
}

impl Spans for List<'_> {
    fn span(&mut self, offset: usize) -> Result<Span<'_>, Fault> {
        let (start, len) = self.find(offset)?;
        // SAFETY: By the type invariant, since `find` stays within an entry.
        Ok(unsafe { Span::from_raw(start, len, self.writable) })
    }
}

#[test]
fn any_range_of_a_scattered_list() {
    let mut bytes: [u8; 16] = core::array::from_fn(|index| index as u8);
    let start = bytes.as_mut_ptr() as u64;
    let entries = [(9, 3), (0, 1), (5, 0), (4, 2)].map(|(offset, length)| Sge {
        address: start + offset,
        length,
        key: 0,
    });
    // SAFETY: They lie within `bytes`, which nothing else uses meanwhile.
    let mut list = unsafe { List::new(&entries, true) };
    let wanted = [9, 10, 11, 0, 4, 5];
    for (from, to) in (0..=6).flat_map(|to| (0..=to).map(move |from| (from, to))) {
        let found = &mut [0; 6][from..to];
        assert_eq!(
            (list.read(from, found), &*found),
            (Ok(()), &wanted[from..to])
        );
    }
    assert_eq!(list.read(5, &mut [0; 2]), Err(Fault));
    assert_eq!(list.write(2, &[20, 21, 22]), Ok(()));
    assert_eq!([11, 0, 4, 5].map(|index| bytes[index]), [20, 21, 22, 5]);
}
