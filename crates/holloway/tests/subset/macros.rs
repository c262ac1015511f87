//! The standard macros, the places of panics, and functions that `macro_rules!` generates.

use std::fmt::Write;

use holloway::{Jit, jit};

#[derive(Debug, Jit)]
struct Label(i64);

#[jit]
impl Label {
    fn show(&self, width: usize) -> String {
        format!("{self:?} {:>width$} {{{0}}}", self.0)
    }
}

fn fail_natively(n: i64) -> i64 {
    panic!("native {n}")
}

#[track_caller]
fn blame_the_caller() -> i64 {
    panic!("blamed")
}

macro_rules! binary {
    ($($name:ident: |$a:ident, $b:ident| $value:expr;)*) => {$(
        #[jit]
        fn $name($a: i64, $b: i64) -> i64 {
            let a = 100;
            $value * 2 + a
        }
    )*};
}

binary! {
    sum: |a, b| a + b;
    difference: |b, a| b - a;
}

macro_rules! repeat {
    ($name:ident, $label:lifetime, $count:ident, $format:literal, $body:block) => {
        #[jit(unroll_safe)]
        fn $name(mut $count: i64) -> String {
            $label: loop {
                'inner: loop {
                    $body
                    if $count > 3 {
                        break 'inner;
                    }
                }
                $count += 100;
            }
            format!($format)
        }
    };
}

repeat!(count_up, 'inner, count, "{count}", {
    count += 1;
    if count == 2 || count > 100 {
        break 'inner;
    }
});

agree! {
    mixed fn formatting(a: i64, b: f64 = [0.25, f64::NAN]) [text: String] -> (String, String) {
        let (digits, label) = (1, Label(a));
        writeln!(text, "{b:.digits$} {n}", n = a / 2).unwrap();
        (format!("{a:#x} {} {label:?}", a / 2), label.show(4))
    }

    inline fn panics_name_their_lines(which: i64 = 0..14) -> i64 {
        let items = [1, 2];
        match which {
            1 => panic!("plain"),
            2 => panic!("with {which} and {}", which + 1),
            3 => unreachable!(),
            4 => unimplemented!("{which}"),
            5 => assert!(which < 0 && items[0] == 1),
            6 => assert!(which < 0, "{which} is not negative"),
            7 => assert_eq!(which, 0),
            8 => assert_ne!(which, 8, "twice"),
            9 => return fail_natively(which),
            10 => return blame_the_caller(),
            11 => return items
                [which as usize],
            12 => return 1
                + which
                / (which - 12),
            13 => return which
                .checked_sub(i64::MIN)
                .unwrap(),
            _ => {}
        }
        which
    }

    inline fn debug_assertions_follow_the_profile(a: i64 = 0..2) [checks: u8] -> bool {
        debug_assert!({ *checks += 1; a == 0 });
        cfg!(debug_assertions)
    }

    inline fn constant_macros(a: u32 = 0..2) -> (u32, &'static str, &'static str) {
        (line!() + a, concat!("a", 1), module_path!())
    }

    inline fn generated_functions_keep_names_apart(a: i64 = 0..3) -> (i64, i64) {
        (sum(a, 5), difference(a, 5))
    }

    inline fn a_fragment_keeps_its_precedence(a: i64 = 0..3) {
        assert!(sum(a, 5) == (a + 5) * 2 + 100);
    }

    mixed fn generated_functions_keep_labels_apart(a: i64 = 0..4) -> String {
        count_up(a)
    }
}
