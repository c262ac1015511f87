//! The report, on the logs of real guests and on bad ones.

#[macro_use]
mod guest;
mod bad_input;
mod findings;
mod time;
