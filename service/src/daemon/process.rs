//! The process's own settings: what it inherits, what it creates, and its threads' priority.

use std::{
    fs, io,
    os::fd::RawFd,
    panic::{AssertUnwindSafe, catch_unwind},
    thread::JoinHandle,
};

use rustix::fs::Mode;

/// Call this first, before anything opens a file.
pub fn prepare() {
    rustix::process::umask(Mode::RWXG | Mode::RWXO);
    close_inherited_descriptors();
}

/// An agent that waits for a pipe to close would otherwise wait for us.
#[expect(unsafe_code)]
fn close_inherited_descriptors() {
    let entries = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let listed: Vec<RawFd> =
        entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok()).collect();
    for descriptor in listed.into_iter().filter(|descriptor| *descriptor > 2) {
        // SAFETY: nothing in this process owns a descriptor yet. The listing's own is closed
        // already, which only makes this call fail.
        unsafe { libc::close(descriptor) };
    }
}

/// Starts a thread for bulk work. It and the threads that it starts yield the CPU and the disk
/// to the user's programs, and to the thread that answers hooks.
pub fn spawn_background(
    name: &str,
    work: impl FnOnce() + Send + 'static,
) -> io::Result<JoinHandle<()>> {
    std::thread::Builder::new().name(name.into()).spawn(|| {
        lower_priority(false);
        // A service that answers with one of its stages dead would lose lines in silence.
        if catch_unwind(AssertUnwindSafe(work)).is_err() {
            std::process::exit(1);
        }
    })
}

/// Has this thread yield even to the other background threads.
pub fn take_lowest_priority() {
    lower_priority(true);
}

/// Linux derives a thread's I/O priority from its niceness.
#[cfg(target_os = "linux")]
fn lower_priority(to_lowest: bool) {
    let niceness = if to_lowest { 19 } else { 10 };
    rustix::process::setpriority_process(Some(rustix::thread::gettid()), niceness).ok();
}

#[cfg(target_os = "macos")]
#[expect(unsafe_code)]
fn lower_priority(to_lowest: bool) {
    use libc::qos_class_t::{QOS_CLASS_BACKGROUND, QOS_CLASS_UTILITY};
    let class = if to_lowest { QOS_CLASS_BACKGROUND } else { QOS_CLASS_UTILITY };
    // SAFETY: it takes plain values and affects only the calling thread.
    unsafe { libc::pthread_set_qos_class_self_np(class, 0) };
}
