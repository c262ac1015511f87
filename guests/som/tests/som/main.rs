//! Runs `holloway-som` as its users do.

mod bad_input;
mod harness;
mod inlining;
mod language;
mod random;
mod traces;
