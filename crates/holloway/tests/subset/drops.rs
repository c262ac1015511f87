//! Temporaries that need dropping. Each is dropped once, in Rust's order, however its statement ends.

use std::cell::RefCell;

use holloway::{Jit, jit};

/// The number of each token that has been dropped.
type Dropped = RefCell<Vec<u8>>;

#[derive(Jit)]
struct Token<'a>(u8, &'a Dropped);

impl Drop for Token<'_> {
    fn drop(&mut self) {
        self.1.borrow_mut().push(self.0);
    }
}

fn consume(_first: Token, _second: Token, n: i64) -> i64 {
    n
}

#[jit]
fn make(number: u8, log: &Dropped) -> Token<'_> {
    Token(number, log)
}

#[jit]
fn attempt(n: i64, log: &Dropped) -> Result<i64, Token<'_>> {
    if n == 0 { Err(make(9, log)) } else { Ok(n) }
}

#[jit]
fn twice(n: i64, log: &Dropped) -> Result<i64, Token<'_>> {
    Ok(attempt(n, log)? + attempt(n - 1, log)?)
}

#[jit]
fn checked(n: i64) -> i64 {
    assert!(n != 1);
    n
}

agree! {
    mixed fn passed_on_or_left_unused(n: i64 = 0..2) [log: Dropped] -> i64 {
        make(1, log);
        _ = (make(2, log), make(3, log));
        consume(make(4, log), Token(5, log), n)
    }

    mixed fn interrupted_by_a_question_mark(n: Option<i64>) [log: Dropped] -> Option<i64> {
        Some(consume(make(1, log), make(2, log), n?))
    }

    mixed fn interrupted_by_a_jump(n: u8 = 0..4) [log: Dropped] -> i64 {
        for i in 0..3 {
            consume(make(i, log), make(i + 10, log), match i + n {
                1 => continue,
                3 => break,
                2 if i == 0 => return -1,
                _ => 0,
            });
        }
        0
    }

    mixed fn interrupted_by_a_panic(n: i64 = [2, 0, 1, 3]) [log: Dropped] -> i64 {
        consume(make(1, log), make(2, log), 10 / n + checked(n) + [1, 2, 3][n as usize])
    }

    inline fn an_error_that_never_comes_costs_nothing(n: i64 = 2..4) [log: Dropped] -> i64 {
        twice(n, log).unwrap_or(0)
    }

    mixed fn errors_are_passed_up_and_dropped(n: i64 = 0..3) [log: Dropped] -> (bool, Option<i64>, i64) {
        (twice(n, log).is_ok(), twice(n, log).ok(), twice(n, log).map(|n| n + 1).unwrap_or(-1))
    }

    mixed fn assignment_drops_the_old_value(n: i64 = 0..3) [slots: (Option<Box<i64>>, Vec<String>)] -> Option<String> {
        slots.0 = Some(Box::new(n));
        slots.0 = if n == 1 { None } else { Some(Box::new(n + 1)) };
        slots.1 = vec![n.to_string(); 2];
        slots.1[0] = String::from("first");
        slots.1.push(format!("{n}!"));
        slots.1.pop();
        slots.1.pop()
    }
}
