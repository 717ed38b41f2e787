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
        lower_priority();
        // A service that answers with one of its stages dead would lose lines in silence.
        if catch_unwind(AssertUnwindSafe(work)).is_err() {
            std::process::exit(1);
        }
    })
}

/// Linux derives a thread's I/O priority from its niceness.
#[cfg(target_os = "linux")]
fn lower_priority() {
    rustix::process::setpriority_process(Some(rustix::thread::gettid()), 10).ok();
}

#[cfg(target_os = "macos")]
#[expect(unsafe_code)]
fn lower_priority() {
    // SAFETY: it takes plain values and affects only the calling thread.
    unsafe { libc::pthread_set_qos_class_self_np(libc::qos_class_t::QOS_CLASS_UTILITY, 0) };
}
