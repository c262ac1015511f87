//! Where the time went.
//!
//! The log clocks tracing, compiling, collecting and itself. The rest of the CPU time is shared among the other
//! activities as the samples are.

use crate::events::{Clocks, Samples};

/// Microseconds of CPU time, and counts of samples.
#[derive(Clone, Copy, Default)]
pub struct Time {
    pub total: f64,
    tracing: f64,
    compiling: f64,
    logging: f64,
    collector: f64,
    pub ticks: u64,
    /// In the interpreter, in compiled code, in what that calls, and in the blackhole.
    samples: [u64; 4],
}

/// Microseconds. The first four are unknown if no sample fell in any of them.
pub struct Split {
    pub interpreter: Option<f64>,
    pub compiled: Option<f64>,
    /// The part of that in native calls.
    pub calls: Option<f64>,
    pub blackhole: Option<f64>,
    pub tracing: f64,
    pub compiling: f64,
    pub collector: f64,
    pub logging: f64,
    /// What the first four come to.
    pub unclocked: f64,
}

impl Time {
    /// That which a line of samples covers, given the clocks of the line before.
    pub fn of(samples: &Samples, before: Clocks) -> Time {
        let since = |clock: fn(&Clocks) -> f64| (clock(&samples.clocks) - clock(&before)).max(0.0);
        let Samples { interpreter, entering, code, calls, exits, .. } = samples;
        let [code, calls, exits] = [code.len(), calls.len(), exits.len()].map(|it| it as u64);
        Time {
            total: since(|it| it.cpu_us),
            tracing: since(|it| it.tracing_us),
            compiling: since(|it| it.compiling_us),
            logging: since(|it| it.logging_us),
            collector: since(|it| it.collector_us),
            ticks: samples.ticks.into(),
            samples: [(*interpreter).into(), code, calls, u64::from(*entering) + exits],
        }
    }

    /// All that a log without samples says, by the wall clock.
    pub fn unsampled(total: f64, tracing: f64, compiling: f64) -> Time {
        Time { total: total.max(tracing + compiling), tracing, compiling, ..Time::default() }
    }

    pub fn add(&mut self, more: &Time) {
        self.total += more.total;
        self.tracing += more.tracing;
        self.compiling += more.compiling;
        self.logging += more.logging;
        self.collector += more.collector;
        self.ticks += more.ticks;
        self.samples.iter_mut().zip(more.samples).for_each(|(sum, more)| *sum += more);
    }

    pub fn split(&self) -> Split {
        let Time { total, tracing, compiling, logging, collector, .. } = *self;
        let unclocked = (total - tracing - compiling - logging - collector).max(0.0);
        let all: u64 = self.samples.iter().sum();
        let share = |samples: u64| (all > 0).then(|| unclocked * samples as f64 / all as f64);
        let [interpreter, code, calls, blackhole] = self.samples;
        Split {
            interpreter: share(interpreter),
            compiled: share(code + calls),
            calls: share(calls),
            blackhole: share(blackhole),
            tracing,
            compiling,
            collector,
            logging,
            unclocked,
        }
    }
}
