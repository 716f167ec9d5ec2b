// SPDX-License-Identifier: GPL-2.0

//! Settings in debugfs.
//!
//! The `kernel` crate's files do not pin their module, so closing one after `rmmod` runs freed
//! code. The files here need nothing of the module once they are removed.

use crate::bindings;
use kernel::{
    error::{from_err_ptr, from_result},
    fmt::{self, Write},
    prelude::*,
    str::Formatter,
    sync::Arc,
    uaccess::UserSlice,
};

/// The longest text that a setting takes, and that it shows.
const MAX_TEXT: usize = 128;
const MAX_SHOWN: usize = 256;

/// A directory, removed with its files when dropped. As is usual for debugfs, it can be used even if
/// creating it has failed.
///
/// # Invariants
///
/// `dentry` is what `debugfs_create_dir` returned, and `_parent` is the directory that holds it.
pub struct Dir {
    dentry: *mut bindings::dentry,
    _parent: Option<Arc<Dir>>,
}

// SAFETY: debugfs does its own locking.
unsafe impl Send for Dir {}
// SAFETY: As for `Send`.
unsafe impl Sync for Dir {}

impl Dir {
    /// Creates a directory in `parent`, or at the top.
    pub fn new(name: &CStr, parent: Option<Arc<Dir>>) -> Self {
        let above = parent
            .as_ref()
            .map_or(core::ptr::null_mut(), |dir| dir.dentry);
        Self {
            // SAFETY: `name` is a C string, and `above` is null or kept alive by `parent`.
            dentry: unsafe { bindings::shim_debugfs_create_dir(name.as_char_ptr(), above) },
            _parent: parent,
        }
    }

    /// Returns whether it was created. It is not if the name is taken.
    pub fn exists(&self) -> bool {
        from_err_ptr(self.dentry).is_ok()
    }

    /// Adds a file for a static value.
    pub fn add<S: Setting>(&self, name: &CStr, setting: &'static S) {
        // SAFETY: It lives for ever.
        unsafe { self.add_file(name, setting) };
    }

    /// # Safety
    ///
    /// `setting` must outlive the directory.
    unsafe fn add_file<S: Setting>(&self, name: &CStr, setting: &S) {
        let operations = &const {
            bindings::debugfs_short_fops {
                read: Some(read::<S>),
                write: Some(write::<S>),
                llseek: None,
            }
        };
        let setting = core::ptr::from_ref(setting).cast_mut().cast();
        // SAFETY: `name` is a C string and `operations` is static. `setting` outlives the file, as
        // `read` and `write` require.
        unsafe {
            bindings::shim_debugfs_create_file(name.as_char_ptr(), self.dentry, setting, operations)
        };
    }
}

impl Drop for Dir {
    fn drop(&mut self) {
        // SAFETY: By the type invariant; the call accepts an error pointer.
        unsafe { bindings::debugfs_remove(self.dentry) };
    }
}

/// A directory whose files show fields of one shared `T`.
pub struct Settings<T> {
    // Dropped first: removal waits for readers and writers of `data`.
    dir: Dir,
    data: Arc<T>,
}

// Were it forgotten, its files would stay for ever.
impl<T: Sync + 'static> Settings<T> {
    /// Takes over `dir` to show `data`.
    pub fn new(dir: Dir, data: Arc<T>) -> Self {
        Self { dir, data }
    }

    /// Adds a file for one field.
    pub fn add<S: Setting>(&self, name: &CStr, field: fn(&T) -> &S) {
        // SAFETY: The field lives as long as `data`, which outlives the directory.
        unsafe { self.dir.add_file(name, field(&self.data)) };
    }
}

/// A value that is read and written as a little text. Both methods may sleep.
pub trait Setting: Sync + 'static {
    /// Writes the text, without its last newline.
    fn show(&self, to: &mut dyn Write) -> fmt::Result;

    /// Takes a line, without the white space around it.
    fn store(&self, text: &str) -> Result;
}

/// # Safety
///
/// Must be called as this operation of a file whose data is a live `S`.
unsafe extern "C" fn read<S: Setting>(
    file: *mut bindings::file,
    buffer: *mut c_char,
    len: usize,
    position: *mut bindings::loff_t,
) -> isize {
    // SAFETY: By the safety requirements.
    let (setting, position) = unsafe {
        (
            &*bindings::shim_file_private_data(file).cast::<S>(),
            &mut *position,
        )
    };
    from_result(|| {
        let mut line = [0; MAX_SHOWN];
        let mut formatter = Formatter::new(&mut line);
        setting.show(&mut formatter)?;
        formatter.write_char('\n')?;
        let used = formatter.bytes_written();
        let mut user = UserSlice::new(UserPtr::from_ptr(buffer.cast()), len).writer();
        Ok(user.write_slice_file(&line[..used], position)? as isize)
    })
}

/// # Safety
///
/// Must be called as this operation of a file whose data is a live `S`.
unsafe extern "C" fn write<S: Setting>(
    file: *mut bindings::file,
    buffer: *const c_char,
    len: usize,
    _: *mut bindings::loff_t,
) -> isize {
    // SAFETY: By the safety requirements.
    let setting = unsafe { &*bindings::shim_file_private_data(file).cast::<S>() };
    from_result(|| {
        let mut line = [0; MAX_TEXT];
        let line = line.get_mut(..len).ok_or(EMSGSIZE)?;
        let user = UserSlice::new(UserPtr::from_addr(buffer as usize), len);
        user.reader().read_slice(line)?;
        setting.store(core::str::from_utf8(line)?.trim())?;
        Ok(len as isize)
    })
}
