//! Gives back the memory of a burst of work once it is over. glibc would keep it for the next one.

use std::time::Duration;

use confab_archive::Archive;

/// Less CPU time than this is no burst.
const BUSY: Duration = Duration::from_millis(10);

#[derive(Default)]
pub struct Memory {
    cpu_at_last_look: Duration,
    cpu_at_last_return: Duration,
}

impl Memory {
    pub fn new() -> Self {
        limit_spare_pages();
        Self::default()
    }

    /// Call this about once a second.
    pub fn return_if_at_rest(&mut self, archive: &Archive) {
        let cpu = cpu_time();
        let is_at_rest = cpu - std::mem::replace(&mut self.cpu_at_last_look, cpu) < BUSY;
        if is_at_rest && cpu - self.cpu_at_last_return > BUSY {
            self.cpu_at_last_return = cpu;
            archive.drop_caches();
            return_free_pages();
        }
    }
}

#[expect(unsafe_code)]
fn cpu_time() -> Duration {
    let mut time = libc::timespec::default();
    // SAFETY: `time` is a valid place to write to.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

#[cfg(target_env = "gnu")]
#[expect(unsafe_code)]
fn return_free_pages() {
    // SAFETY: it releases only pages that hold no allocation.
    unsafe { libc::malloc_trim(0) };
}

#[cfg(not(target_env = "gnu"))]
fn return_free_pages() {}

/// The end of each thread's heap is out of `malloc_trim`'s reach, and by default may keep many
/// megabytes.
#[cfg(target_env = "gnu")]
#[expect(unsafe_code)]
fn limit_spare_pages() {
    // SAFETY: it takes plain values.
    unsafe {
        libc::mallopt(libc::M_TRIM_THRESHOLD, 600 << 10);
        libc::mallopt(libc::M_MMAP_THRESHOLD, 4 << 20);
    }
}

#[cfg(not(target_env = "gnu"))]
fn limit_spare_pages() {}
