//! The files in `streams`, for what is too large to pass through the journal: blocks, and large states of queries.
//!
//! A file is named by its relation's id and a number. It is only appended to, and has no structure of its own: entries
//! say what lies where in it, with a checksum. It is synced before the record that has those entries, so start-up can
//! cut off whatever no entry claims. It is open only while it is read or written, and is deleted once nothing in memory
//! refers to it, which the [`Disk`](super::Disk) does for as long as an entry does.

use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Sender};
use std::sync::{Arc, Weak};
use std::thread::{self, JoinHandle};

use foldhash::HashMap;
use parking_lot::Mutex;
use tidewatch_types::{Error, Result, TableId};
use xxhash_rust::xxh3::xxh3_64;

use super::directory::{open_or_create, sync_folder};
use super::entries::{put_words, words};
use super::trouble::{damaged, unreadable};

/// With this many written and not yet synced, they are synced early so that they can be closed.
const MAX_OPEN: usize = 32;

pub(super) struct Files {
    folder: Arc<Folder>,
    next_number: u64,
    unsynced: HashMap<u64, File>,
    has_new_names: bool,
    deleter: Option<JoinHandle<()>>,
}

struct Folder {
    path: PathBuf,
    /// There is none until start-up has succeeded, nor after closing: what is let go of then is still needed.
    to_delete: Mutex<Option<Sender<PathBuf>>>,
}

struct DataFile {
    folder: Arc<Folder>,
    owner: TableId,
    number: u64,
}

impl DataFile {
    fn path(&self) -> PathBuf {
        self.folder.path.join(format!("{}-{}", self.owner.0, self.number))
    }

    fn unreadable(&self, cause: io::Error) -> Error {
        logged(unreadable(&self.path(), &cause))
    }
}

/// The reader who gets the error may be a user, and it is the operator who must act.
fn logged(error: Error) -> Error {
    tracing::error!(code = error.code.as_str(), cause = error.message, "could not read a stream");
    error
}

impl Drop for DataFile {
    /// Deleting can be slow, and this may be under any lock.
    fn drop(&mut self) {
        if let Some(to_delete) = &*self.folder.to_delete.lock() {
            to_delete.send(self.path()).ok();
        }
    }
}

/// Where an owner's next bytes go.
#[derive(Default)]
pub(crate) struct Cursor {
    file: Weak<DataFile>,
    end: u64,
}

impl Cursor {
    /// Moves on to a new file if this one has as many bytes.
    pub fn end_file_at(&mut self, bytes: u64) {
        if self.end >= bytes {
            *self = Self::default();
        }
    }
}

/// Bytes in a file. It is stored as five words: the file's number, the offset, the length, how many of the first bytes
/// its checksum covers, and that checksum.
#[derive(Clone)]
pub(crate) struct Place {
    file: Arc<DataFile>,
    offset: u64,
    length: u64,
    checked: u64,
    checksum: u64,
}

/// Some of a place's bytes.
#[derive(Clone, Copy)]
pub(crate) struct Section {
    pub offset: u64,
    pub length: u64,
    pub checksum: u64,
}

impl Place {
    pub fn put(&self, out: &mut Vec<u8>) {
        put_words([self.file.number, self.offset, self.length, self.checked, self.checksum], out);
    }

    pub fn open(&self) -> Result<OpenPlace<'_>> {
        Ok(OpenPlace {
            place: self,
            handle: File::open(self.file.path()).map_err(|cause| self.file.unreadable(cause))?,
        })
    }
}

pub(crate) struct OpenPlace<'a> {
    place: &'a Place,
    handle: File,
}

impl OpenPlace<'_> {
    /// The bytes that the place's own checksum covers.
    pub fn read_checked(&self) -> Result<Vec<u8>> {
        self.read(Section { offset: 0, length: self.place.checked, checksum: self.place.checksum })
    }

    pub fn read(&self, Section { offset, length, checksum }: Section) -> Result<Vec<u8>> {
        let (file, start) = (&self.place.file, self.place.offset.saturating_add(offset));
        let mut bytes = vec![0; length.min(self.place.length) as usize];
        self.handle.read_exact_at(&mut bytes, start).map_err(|cause| file.unreadable(cause))?;
        if xxh3_64(&bytes) != checksum {
            let detail = format!("The {length} bytes at {start} do not match their checksum.");
            return Err(logged(damaged(&[&file.path()], detail)));
        }
        Ok(bytes)
    }
}

/// The files that entries refer to at start-up.
pub(super) struct Claims {
    folder: Arc<Folder>,
    files: HashMap<(TableId, u64), Claim>,
}

struct Claim {
    file: Arc<DataFile>,
    /// Its length, which is 0 if it is missing, and the length that its entries need.
    found: u64,
    needed: u64,
}

/// The files of one owner, as its entries are read.
pub(crate) struct Found<'a> {
    claims: &'a mut Claims,
    owner: TableId,
}

impl Found<'_> {
    /// Reads a place from an entry, and says whether its file reaches its end.
    pub fn claim(&mut self, entry: &mut &[u8]) -> Option<(Place, bool)> {
        let [number, offset, length, checked, checksum] = words(entry)?;
        let (Claims { folder, files }, owner, end) = (&mut *self.claims, self.owner, offset.checked_add(length)?);
        let claim = files.entry((owner, number)).or_insert_with(|| Claim::new(folder, owner, number, 0));
        claim.needed = claim.needed.max(end);
        Some((Place { file: claim.file.clone(), offset, length, checked, checksum }, end <= claim.found))
    }
}

impl Claim {
    fn new(folder: &Arc<Folder>, owner: TableId, number: u64, found: u64) -> Self {
        Self { file: Arc::new(DataFile { folder: folder.clone(), owner, number }), found, needed: 0 }
    }
}

impl Claims {
    pub fn of(&mut self, owner: TableId) -> Found<'_> {
        Found { claims: self, owner }
    }

    /// Describes a file that has less than was synced to it, if any has.
    pub fn shortfall(&self) -> Option<Error> {
        let Claim { file, found, needed } = self.files.values().find(|claim| claim.found < claim.needed)?;
        Some(damaged(&[&file.path()], format!("{needed} bytes were synced to it, but {found} are there.")))
    }
}

impl Files {
    pub fn open(directory: &Path) -> io::Result<Self> {
        let folder = Arc::new(Folder { path: directory.join("streams"), to_delete: Mutex::new(None) });
        fs::create_dir_all(&folder.path)?;
        Ok(Self { folder, next_number: 0, unsynced: HashMap::default(), has_new_names: false, deleter: None })
    }

    /// The files that are there, with nothing claimed of them yet.
    pub fn list(&self) -> io::Result<Claims> {
        let mut files = HashMap::default();
        for entry in fs::read_dir(&self.folder.path)? {
            let entry = entry?;
            if let Some((owner, number)) = entry.file_name().to_str().and_then(parse_name) {
                files.insert((owner, number), Claim::new(&self.folder, owner, number, entry.metadata()?.len()));
            }
        }
        Ok(Claims { folder: self.folder.clone(), files })
    }

    /// Ends start-up. What is not claimed was written for a commit that never happened, or was due to be deleted.
    pub fn begin(&mut self, claims: Claims) -> io::Result<()> {
        for Claim { file, found, needed } in claims.files.values() {
            self.next_number = self.next_number.max(file.number + 1);
            if (1..*found).contains(needed) {
                open_or_create(&file.path())?.set_len(*needed)?;
            }
        }
        let (to_delete, paths) = mpsc::channel::<PathBuf>();
        let delete = move || {
            for path in paths {
                if let Err(cause) = fs::remove_file(&path)
                    && cause.kind() != ErrorKind::NotFound
                {
                    tracing::warn!(file = %path.display(), %cause, "could not delete a file");
                }
            }
        };
        self.deleter = Some(thread::Builder::new().name("tidewatch-delete".into()).spawn(delete)?);
        *self.folder.to_delete.lock() = Some(to_delete);
        drop(claims);
        Ok(())
    }

    /// The place's checksum covers the first `checked` of the bytes.
    pub fn append(&mut self, owner: TableId, cursor: &mut Cursor, bytes: &[u8], checked: usize) -> io::Result<Place> {
        let file = cursor.file.upgrade().unwrap_or_else(|| {
            let file = Arc::new(DataFile { folder: self.folder.clone(), owner, number: self.next_number });
            (self.next_number, self.has_new_names) = (self.next_number + 1, true);
            *cursor = Cursor { file: Arc::downgrade(&file), end: 0 };
            file
        });
        let handle = self.unsynced.remove(&file.number).map_or_else(|| open_or_create(&file.path()), Ok)?;
        let (offset, length) = (cursor.end, bytes.len() as u64);
        handle.write_all_at(bytes, offset)?;
        cursor.end += length;
        if self.unsynced.len() == MAX_OPEN {
            self.sync_contents()?;
        }
        self.unsynced.insert(file.number, handle);
        Ok(Place { file, offset, length, checked: checked as u64, checksum: xxh3_64(&bytes[..checked]) })
    }

    /// Returns once all that was appended would survive a power cut.
    pub fn sync(&mut self) -> io::Result<()> {
        self.sync_contents()?;
        if std::mem::take(&mut self.has_new_names) { sync_folder(&self.folder.path) } else { Ok(()) }
    }

    fn sync_contents(&mut self) -> io::Result<()> {
        self.unsynced.drain().try_for_each(|(_, file)| file.sync_data())
    }

    /// From now on no file is deleted.
    pub fn close(&mut self) {
        self.folder.to_delete.lock().take();
        self.deleter.take().map(JoinHandle::join);
    }
}

fn parse_name(name: &str) -> Option<(TableId, u64)> {
    let (owner, number) = name.split_once('-')?;
    Some((TableId(owner.parse().ok()?), number.parse().ok()?))
}
