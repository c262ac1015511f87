//! The operating system, as the C library presents it. Nothing here knows of Lua's values.

pub mod calendar;
pub mod shell;
pub mod stream;
pub mod streams;
pub mod strftime;

use std::ffi::OsString;
use std::io;
use std::time::Duration;

/// What C sees of a string: the bytes before the first zero.
pub fn c_string(bytes: &[u8]) -> &[u8] {
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}

pub fn os_string(bytes: &[u8]) -> OsString {
    let name = c_string(bytes);
    #[cfg(unix)]
    return <OsString as std::os::unix::ffi::OsStringExt>::from_vec(name.to_vec());
    #[cfg(not(unix))]
    return String::from_utf8_lossy(name).into_owned().into();
}

pub fn variable(name: &[u8]) -> Option<Vec<u8>> {
    std::env::var_os(os_string(name)).map(OsString::into_encoded_bytes)
}

/// What `strerror` says of an error.
pub fn describe(error: &io::Error) -> String {
    let mut text = error.to_string();
    text.truncate(text.rfind(" (os error ").unwrap_or(text.len()));
    text
}

/// The processor time that this process has used.
#[cfg(unix)]
pub fn clock() -> Duration {
    let time = rustix::time::clock_gettime(rustix::time::ClockId::ProcessCPUTime);
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}

/// Microsoft's `clock` measures the time that has passed.
#[cfg(not(unix))]
pub fn clock() -> Duration {
    static START: std::sync::OnceLock<std::time::Instant> = std::sync::OnceLock::new();
    START.get_or_init(std::time::Instant::now).elapsed()
}
