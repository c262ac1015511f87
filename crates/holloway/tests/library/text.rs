//! `Str` and `WideStr`.

use std::cell::Cell;

use holloway::gc::{Array, GcCell, Str, WideStr};
use holloway::{Jit, jit};

use crate::harness::compare_on_heap;

#[test]
fn importing_jit_hides_no_method_of_a_standard_string() {
    let line = String::from("a b");
    assert_eq!(line.split(' ').count(), 2);
}

type Words = Array<GcCell<Str>>;

fn words(texts: &[&str]) -> Words {
    let cells: Vec<_> = texts.iter().map(|&text| GcCell::new(Str::from(text))).collect();
    Array::from_slice((), &cells)
}

#[test]
fn strings_behave_as_their_content() {
    crate::heap::natively(|| {
        let [a, b] = ["né", "née"].map(Str::from);
        assert_eq!(a.concat("e".into()), b);
        assert_eq!(a.concat("e".into()).hash_code(), b.hash_code());
        assert!(a < b && a != b && a.hash_code() != b.hash_code());
        assert_eq!((b.len(), b.is_empty(), Str::new(&[]).is_empty()), (4, false, true));
        assert_eq!(b.slice(0..3), Some(a));
        let (start, end) = (3, 2);
        assert_eq!((b.slice(2..5), b.slice(start..end)), (None, None));
        assert_eq!(format!("{b:>4} {:?}", Str::new(b"\xff\n")), " née \"\u{fffd}\\n\"");

        let wide = WideStr::from("née").concat(WideStr::new(&[0xd800]));
        assert_eq!((wide.len(), wide.to_string()), (4, "née\u{fffd}".into()));
        assert_eq!(wide.promote().units()[1], u32::from('é'));
    });
}

#[test]
fn a_string_that_is_made_to_be_read_is_never_allocated() {
    let report = compare_on_heap(looping!(|turn, sum| {
        let joined = Str::from("ab").concat(Str::new(&[turn as u8, b'z']));
        let middle = joined.slice(1..3).expect("it has four bytes");
        sum += i64::from(middle.units()[1]) + joined.len() as i64;
        sum += i64::from(middle == Str::from("b\x07"));
    }));
    report.body().assert_counts(&[("new", 0), ("call", 0), ("copy", 0)]);
}

#[test]
fn a_wide_string_is_removed_too() {
    let report = compare_on_heap(looping!(|turn, sum| {
        let unit = WideStr::new(&[turn as u32 + 0x1_0000]);
        let twice = unit.concat(unit);
        sum +=
            i64::from(twice.units()[1]) + i64::from(twice.slice(0..1).expect("in range") == unit);
    }));
    report.body().assert_counts(&[("new", 0), ("call", 0), ("copy", 0)]);
}

#[test]
fn joining_and_slicing_strings_of_any_length_makes_no_call() {
    let report = compare_on_heap(
        looping!(words: Words = words(&["", "abcdefghijklmnopq"]), |turn, sum| {
            let joined = words[0].get().concat(words[1].get());
            words[0].set(joined.slice(turn as usize % 5..joined.len()).expect("it is long enough"));
            sum += i64::from(words[0].get().get(turn as usize).expect("it is long enough")) + joined.len() as i64;
        }),
    );
    report.body().assert_counts(&[("call", 0), ("new_array", 2), ("copy_items", 3)]);
}

#[test]
fn bytes_are_copied_in_and_out() {
    let report = compare_on_heap(looping!(words: Words = words(&["abcd"]), |turn, sum| {
           let mut bytes = [0; 4];
           let word = words[0].get();
    bytes.copy_from_slice(word.units());
           bytes[turn as usize % 4] ^= turn as u8;
           words[0].set(Str::new(&bytes));
           bytes[0] = 0;
           sum += i64::from(words[0].get().get(0).expect("it has four bytes")) + i64::from(bytes[1]);
       }));
    report.body().assert_counts(&[("call", 0)]);
}

#[test]
fn equality_goes_by_content_at_every_length() {
    const TEXTS: &[&str] =
        &["", "a", "b", "a", "long enough to call", "long enough to call", "long enough to fall"];
    compare_on_heap(looping!(words: Words = words(TEXTS), |turn, sum| {
        let (a, b) = (words[turn as usize % 7].get(), words[turn as usize / 7 % 7].get());
        sum = sum * 3 % 1_000_003 + i64::from(a == b) + i64::from(a != Str::from("a"));
    }));
}

#[test]
fn a_hash_is_a_load_and_a_conditional_call_that_keeps_other_loads() {
    #[derive(Clone, Copy, Jit)]
    struct State(Words, Array<Cell<i64>>);
    let state = || State(words(&["one", "two"]), Array::filled((), 1, Cell::new(5)));
    let report = compare_on_heap(looping!(state: State = state(), |turn, sum| {
        sum ^= state.0[turn as usize % 2].get().hash_code() as i64 % 1000 + state.1[0].get();
    }));
    report.body().assert_counts(&[("cond_call_value", 1), ("call", 0), ("raw_load", 2)]);
}

#[jit(elidable)]
fn weigh(text: Str) -> i64 {
    text.units().iter().map(|&byte| i64::from(byte)).sum()
}

#[test]
fn promotion_goes_by_content_and_lets_calls_fold() {
    const NAMES: &[&str] = &["a long method name", "a long method name", "a long method name"];
    let report = compare_on_heap(looping!(words: Words = words(NAMES), |turn, sum| {
        let name = words[turn as usize % 3].get().promote();
        sum += weigh(name) + (name.hash_code() % 7) as i64;
    }));
    report.body().assert_counts(&[("call", 1), ("cond_call", 0)]);
    assert_eq!(report.statistics().bridges, 0);
}

#[test]
fn each_promoted_content_gets_a_bridge_in_which_it_is_constant() {
    let report =
        compare_on_heap(looping!(words: Words = words(&["if", "or", "else"]), |turn, sum| {
            sum += weigh(words[turn as usize % 3].get().promote());
        }));
    assert!((2..=4).contains(&report.statistics().bridges), "{:?}", report.statistics());
    assert!(!report.text().contains("= call_"), "{}", report.text());
}

#[test]
fn equal_strings_have_one_hash_however_they_were_made() {
    crate::heap::natively(|| {
        for length in [0, 1, 2, 9, 17, 300] {
            let built = Str::build(length, |units| units.fill(b'x'));
            let whole = Str::new(&[b'x'; 400]);
            let halves = [length / 2, length - length / 2].map(|end| whole.slice(0..end).unwrap());
            for other in [whole.slice(0..length).unwrap(), halves[0].concat(halves[1])] {
                assert!(built == other && built.is(built) && !built.is(other));
                assert_eq!(built.hash_code(), other.hash_code());
                assert_eq!(built, other);
                assert_ne!(Str::identity_hash(built), Str::identity_hash(other));
            }
        }
    });
}

#[test]
fn every_unit_of_a_long_string_counts() {
    crate::heap::natively(|| {
        let (zeros, mut buckets) = (Str::build(1000, |_| ()), [0; 64]);
        for at in 0..1000 {
            let string = Str::build(1000, |units| units[at] = 1);
            assert_ne!(string, zeros);
            assert_ne!(string.hash_code(), zeros.hash_code());
            assert_ne!(string, zeros);
            buckets[string.hash_code() % 64] += 1;
        }
        assert!(buckets.iter().all(|count| (1..40).contains(count)), "{buckets:?}");
    });
}
