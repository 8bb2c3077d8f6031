//! A library for `LD_PRELOAD` that stands between the program and its disk. The fault test compiles it.
//!
//! It sees each write and sync under `disk` in the working directory. A sync only updates the [`shadow`], which is what
//! a power cut would leave. Once the file `plan` is there, it counts calls, makes one go wrong, and describes that one
//! in the file `struck`.
//!
//! It is unsafe only in that it takes the names of four functions of the C library, with their signatures, and passes
//! each the pointer that it was given with a length that is no greater.

mod shadow;

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{LazyLock, Mutex};

const RTLD_NEXT: *mut c_void = -1_isize as _;
const EIO: c_int = 5;
const ENOSPC: c_int = 28;
const SIGKILL: c_int = 9;

type Write = unsafe extern "C" fn(c_int, *const c_void, usize) -> isize;
type WriteAt = unsafe extern "C" fn(c_int, *const c_void, usize, i64) -> isize;
type Sync = extern "C" fn(c_int) -> c_int;

unsafe extern "C" {
    fn dlsym(handle: *mut c_void, name: *const c_char) -> *mut c_void;
    safe fn raise(signal: c_int) -> c_int;
    safe fn __errno_location() -> &'static mut c_int;
}

static DISK: LazyLock<PathBuf> = LazyLock::new(|| fs::canonicalize("disk").unwrap());
/// How many calls the plan has concerned. It is held throughout each call on the disk.
static CALLS: Mutex<usize> = Mutex::new(0);

enum Verdict {
    Pass,
    /// With a number for whatever is left to chance.
    Kill(usize),
    Fail(usize),
    /// The disk has failed already.
    FailAgain,
}

/// A plan is an effect, the start of the paths that it concerns, how many calls go well first, and a random number.
fn judge(calls: &mut usize, call: &str, path: &Path) -> Verdict {
    let plan = fs::read_to_string("plan").unwrap_or_default();
    let [effect, place, spared, chance] = Vec::from_iter(plan.split(' '))[..] else { return Verdict::Pass };
    let [spared, chance] = [spared, chance].map(|number| number.parse::<usize>().unwrap());
    let name = path.strip_prefix(&*DISK).unwrap().to_str().unwrap();
    if effect != "kill" && effect != call {
        return Verdict::Pass;
    }
    if *calls > spared {
        return if chance % 2 == 0 { Verdict::FailAgain } else { Verdict::Pass };
    }
    *calls += usize::from(name.starts_with(place));
    if *calls <= spared {
        return Verdict::Pass;
    }
    fs::write("struck", format!("{call} {name}")).unwrap();
    if effect == "kill" { Verdict::Kill(chance) } else { Verdict::Fail(chance) }
}

/// The file's name, if it is on the disk, and a path that reaches it even if it has been deleted.
fn on_disk(descriptor: c_int) -> Option<(PathBuf, PathBuf)> {
    let handle = PathBuf::from(format!("/proc/self/fd/{descriptor}"));
    fs::read_link(&handle).ok().filter(|path| path.starts_with(&*DISK)).map(|path| (path, handle))
}

/// `write` writes so many of the bytes. With no `offset` they go at the end.
fn watch_write(descriptor: c_int, length: usize, offset: Option<i64>, write: impl Fn(usize) -> isize) -> isize {
    let Some((path, handle)) = on_disk(descriptor) else { return write(length) };
    let calls = &mut *CALLS.lock().unwrap();
    let sectors = |chance: usize| chance % (length + 1) / shadow::SECTOR * shadow::SECTOR;
    let grows = || offset.is_none_or(|offset| offset as u64 + length as u64 > fs::metadata(&handle).unwrap().len());
    // A full disk stays full. Some file systems can still overwrite, and others cannot.
    let is_full = || fs::read_to_string("struck").is_ok_and(|struck| struck.starts_with("write"));
    match judge(calls, "write", &path) {
        Verdict::Kill(chance) => {
            write(sectors(chance));
            raise(SIGKILL) as isize
        }
        Verdict::Fail(chance) if (1..length).contains(&sectors(chance)) && grows() => write(sectors(chance)),
        Verdict::Pass if !(is_full() && grows()) => write(length),
        _ => fail(ENOSPC) as isize,
    }
}

fn watch_sync(descriptor: c_int, name: &CStr) -> c_int {
    let Some((path, handle)) = on_disk(descriptor) else { return unsafe { next::<Sync>(name) }(descriptor) };
    let calls = &mut *CALLS.lock().unwrap();
    let verdict = judge(calls, "sync", &path);
    if matches!(verdict, Verdict::Pass) || matches!(verdict, Verdict::Kill(chance) if chance % 2 == 0) {
        shadow::record(Path::new("shadow"), &handle);
    }
    match verdict {
        Verdict::Pass => 0,
        Verdict::Kill(_) => raise(SIGKILL),
        Verdict::Fail(_) | Verdict::FailAgain => fail(EIO),
    }
}

fn fail(cause: c_int) -> c_int {
    *__errno_location() = cause;
    -1
}

/// The C library's own function, whose type must be `F`.
unsafe fn next<F>(name: &CStr) -> F {
    unsafe { std::mem::transmute_copy(&dlsym(RTLD_NEXT, name.as_ptr())) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn write(descriptor: c_int, bytes: *const c_void, length: usize) -> isize {
    watch_write(descriptor, length, None, |length| unsafe { next::<Write>(c"write")(descriptor, bytes, length) })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn pwrite64(descriptor: c_int, bytes: *const c_void, length: usize, offset: i64) -> isize {
    let write = |length| unsafe { next::<WriteAt>(c"pwrite64")(descriptor, bytes, length, offset) };
    watch_write(descriptor, length, Some(offset), write)
}

#[unsafe(no_mangle)]
extern "C" fn fsync(descriptor: c_int) -> c_int {
    watch_sync(descriptor, c"fsync")
}

#[unsafe(no_mangle)]
extern "C" fn fdatasync(descriptor: c_int) -> c_int {
    watch_sync(descriptor, c"fdatasync")
}
