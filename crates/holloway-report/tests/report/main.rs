//! The report, on the logs of real guests and on bad ones.

#[macro_use]
mod guest;
mod bad_input;
#[cfg(unix)]
mod browser;
mod findings;
#[cfg(unix)]
mod page;
mod time;
