//! Made-up orders for the rules to judge. They are the same in every run.

use crate::value::{Datum, Record};

pub const FIELDS: [&str; 8] =
    ["price", "discount", "quantity", "age", "failures", "hour", "country", "channel"];

const COUNTRIES: [&str; 8] = ["DE", "FR", "GB", "US", "BR", "NG", "JP", "IN"];
const CHANNELS: [&str; 4] = ["web", "app", "phone", "store"];

pub fn sample(count: usize) -> Vec<Record> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut order = || {
        let fields = vec![
            Datum::Float(random.i64(0..100_000) as f64 / 100.0),
            Datum::Float(random.i64(0..50) as f64 / 100.0),
            Datum::Int(random.i64(1..=20)),
            Datum::Int(random.i64(0..2000)),
            Datum::Int(random.i64(0..6)),
            Datum::Int(random.i64(0..24)),
            Datum::Text(COUNTRIES[random.u8(0..8) as usize].into()),
            Datum::Text(CHANNELS[random.u8(0..4) as usize].into()),
        ];
        Record { fields }
    };
    (0..count).map(|_| order()).collect()
}
