//! The files that have been written to and not yet closed. Linux tells of those on its own file systems. Elsewhere there
//! is only the time for which a file has been left alone to go by.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::time::{Duration, Instant};

/// A change that is made by a file's path, such as setting its time, looks like a write that no closing follows.
const PATIENCE: Duration = Duration::from_secs(3600);

#[derive(Default)]
pub struct Writers {
    /// With the time of the last write to each.
    open: HashMap<OsString, Instant>,
    #[cfg(target_os = "linux")]
    events: Option<std::os::fd::OwnedFd>,
}

impl Writers {
    pub fn has(&self, name: &OsStr) -> bool {
        self.open.contains_key(name)
    }

    pub fn names(&self) -> impl Iterator<Item = &OsString> {
        self.open.keys()
    }

    /// Takes in what has happened since the last time.
    pub fn update(&mut self, folder: &Path) {
        self.listen(folder);
        self.open.retain(|_, written| written.elapsed() < PATIENCE);
    }

    #[cfg(not(target_os = "linux"))]
    fn listen(&mut self, _: &Path) {}

    #[cfg(target_os = "linux")]
    fn listen(&mut self, folder: &Path) {
        use std::mem::MaybeUninit;
        use std::os::unix::ffi::OsStrExt;

        use rustix::fs::inotify::{self, CreateFlags, ReadFlags, WatchFlags};

        self.events = self.events.take().or_else(|| inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).ok());
        let Some(events) = &self.events else { return };
        // This changes nothing, unless the folder is new.
        let wanted = WatchFlags::MODIFY | WatchFlags::CLOSE_WRITE | WatchFlags::MOVE | WatchFlags::DELETE;
        inotify::add_watch(events, folder, wanted | WatchFlags::EXCL_UNLINK).ok();
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let (mut reader, mut moving) = (inotify::Reader::new(events, &mut buffer), None);
        while let Ok(event) = reader.next() {
            let (kind, name) = (event.events(), OsStr::from_bytes(event.file_name().unwrap_or_default().to_bytes()));
            let was_open = self.open.remove(name).is_some();
            if kind.contains(ReadFlags::QUEUE_OVERFLOW) {
                self.open.clear();
            } else if kind.contains(ReadFlags::MOVED_FROM) {
                moving = was_open.then_some(event.cookie());
            } else if kind.contains(ReadFlags::MODIFY) || moving == Some(event.cookie()) {
                self.open.insert(name.into(), Instant::now());
            }
        }
    }
}
