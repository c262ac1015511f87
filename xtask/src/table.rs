//! Printing rows of figures.

use crate::measure::geometric_mean;

pub fn print<const N: usize>(name: &str, cells: [String; N]) {
    println!("{name:14}{}", cells.map(|cell| format!("{cell:>11}")).concat());
}

pub fn print_means<const N: usize>(rows: &[[f64; N]]) {
    let mean = |column| geometric_mean(&rows.iter().map(|row| row[column]).collect::<Vec<_>>());
    if !rows.is_empty() {
        print("geometric mean", std::array::from_fn::<_, N, _>(mean).map(show));
    }
}

/// A number with about three digits that matter.
pub fn show(number: f64) -> String {
    let decimals = usize::from(number < 100.0) + usize::from(number < 10.0);
    format!("{number:.decimals$}")
}
