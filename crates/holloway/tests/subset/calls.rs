//! Functions, methods, traits, operators and function pointers, in this crate and another.

use std::ops::{Add, Mul, Neg, SubAssign};

use holloway::{Jit, jit};
use other_crate::{Stack, Weigh};

#[derive(Clone, Copy, Default, Debug, Jit)]
struct Vector {
    x: i64,
    y: i64,
}

#[jit]
impl Vector {
    const UNIT: Vector = Vector { x: 1, y: 1 };

    fn new(x: i64, y: i64) -> Self {
        Self { x, y }
    }

    fn diagonal(n: i64) -> Self {
        Self::new(n, n) + Self::UNIT
    }

    fn sum(self) -> i64 {
        self.x + self.y
    }

    fn larger(&mut self) -> &mut i64 {
        if self.x > self.y { &mut self.x } else { &mut self.y }
    }

    fn scaled<const FACTOR: i64>(&self) -> Self {
        *self * FACTOR
    }

    fn choose<T: Jit>(&self, a: T, b: T) -> T {
        if self.x > 0 { a } else { b }
    }
}

#[jit]
impl Add for Vector {
    type Output = Self;

    fn add(self, other: Self) -> Self::Output {
        Vector::new(self.x + other.x, self.y + other.y)
    }
}

#[jit]
impl Mul<i64> for Vector {
    type Output = Vector;

    fn mul(self, factor: i64) -> Vector {
        Vector::new(self.x * factor, self.y * factor)
    }
}

#[jit]
impl Neg for Vector {
    type Output = Vector;

    fn neg(self) -> Vector {
        self * -1
    }
}

#[jit]
impl SubAssign for Vector {
    fn sub_assign(&mut self, other: Vector) {
        *self = *self + -other;
    }
}

#[jit]
impl PartialEq for Vector {
    fn eq(&self, other: &Vector) -> bool {
        self.sum() == other.sum()
    }
}

#[jit]
impl From<i64> for Vector {
    fn from(x: i64) -> Vector {
        Vector { x, y: 0 }
    }
}

/// Not `Copy`, so its methods move it.
#[derive(Jit)]
struct Ticket(i64);

#[jit]
impl Ticket {
    fn into_number(self) -> i64 {
        self.0
    }

    fn redeem(self) -> i64 {
        self.into_number() + 1
    }
}

impl From<Ticket> for i64 {
    fn from(ticket: Ticket) -> i64 {
        ticket.0 * 3
    }
}

#[jit]
trait Animal {
    const LEGS: i64;

    fn age(&self) -> i64;

    fn score(&self) -> i64 {
        self.age() * Self::LEGS
    }
}

macro_rules! animals {
    ($($name:ident)*) => { $(#[derive(Jit)] struct $name(i64);)* };
}

animals!(Inherits Overrides Unmarked Hides);

#[jit]
impl Animal for Inherits {
    const LEGS: i64 = 4;

    fn age(&self) -> i64 {
        self.0
    }
}

#[jit]
impl Animal for Overrides {
    const LEGS: i64 = 2;

    fn age(&self) -> i64 {
        self.0 + 1
    }

    fn score(&self) -> i64 {
        -self.age()
    }
}

impl Animal for Unmarked {
    const LEGS: i64 = 6;

    fn age(&self) -> i64 {
        self.0
    }

    fn score(&self) -> i64 {
        1000 + self.0
    }
}

#[jit]
impl Animal for Hides {
    const LEGS: i64 = 8;

    fn age(&self) -> i64 {
        self.0
    }
}

impl Hides {
    fn age(&self) -> i64 {
        500
    }

    fn score(&self) -> i64 {
        600
    }
}

#[jit]
fn score_of<A: Animal + Jit>(animal: &A) -> i64 {
    animal.score()
}

#[jit]
fn score_beside<T: Jit>(_: T, animal: &Hides) -> i64 {
    animal.score()
}

#[jit]
impl Weigh for Vector {
    fn weight(&self) -> i64 {
        self.x
    }
}

#[jit]
fn last<T: Jit + Copy, const N: usize>(items: [T; N]) -> (T, usize) {
    (items[N - 1], N)
}

#[jit]
fn double<T: Jit + Copy + Add<Output = T>>(value: T) -> T {
    value + value
}

mod nested {
    #[holloway::jit]
    pub fn size<T: holloway::Jit + Copy>(_: T, extra: usize) -> usize {
        extra + const { size_of::<T>() }
    }
}

#[jit]
fn factorial(n: i64) -> i64 {
    if n == 0 { 1 } else { n * factorial(n - 1) }
}

#[jit]
fn triangle(n: i64, calls: &mut i64) -> i64 {
    let mut sum = 0;
    for i in 0..=n {
        sum += i;
    }
    *calls += 1;
    sum
}

#[jit]
#[inline(never)]
fn grow(vector: &mut Vector, by: i64) {
    vector.x += by;
}

#[jit]
#[inline(never)]
fn shrink(vector: &mut Vector, by: i64) {
    vector.y -= by;
}

static ACTIONS: [fn(&mut Vector, i64); 2] = [grow, shrink];

fn unmarked(n: i64) -> i64 {
    n ^ 5
}

fn generic_unmarked<T: Default>(_: T) -> T {
    T::default()
}

agree! {
    inline fn methods_and_paths(a: i64 = -1..3) [vector: Vector] -> (i64, i64) {
        let mut local = Vector::diagonal(a);
        *local.larger() += 10;
        *vector = local;
        *vector.larger() *= 2;
        (Vector::sum(local), vector.sum())
    }

    inline fn generic_methods(a: i64 = 0..2) -> (Vector, u8, f64) {
        let vector = Vector::from(a);
        (vector.scaled::<3>(), vector.choose(1, 2), vector.choose::<f64>(0.5, 1.5))
    }

    inline fn generic_functions(a: i64) -> ((i64, usize), (bool, usize), f32, usize) {
        (last([1, 2, double(a)]), last::<bool, 1>([true]), double(a as f32), nested::size(a, 1))
    }

    inline fn marked_operators(a: i64 = -1..3) -> (Vector, bool, bool) {
        let mut vector = double(Vector::new(a, 2)) * 3;
        vector -= Vector::UNIT;
        (-vector, vector == Vector::from(10), vector != Vector::from(16))
    }

    inline fn methods_that_move(a: i64 = 0..2) -> i64 {
        let (first, second) = (Ticket(a), Ticket(5));
        first.into_number() + Ticket(a).redeem() + Ticket::redeem(second)
    }

    mixed fn conversions_that_move(a: i64 = 0..2) -> (i64, Option<u8>) {
        let ticket = Ticket(a);
        (ticket.into(), a.try_into().ok())
    }

    inline fn marked_traits(a: i64 = 0..3) -> [i64; 5] {
        let (first, second) = (Inherits(a), Overrides(a));
        [score_of(&first), score_of(&second), first.age(), second.score(), Animal::age(&second)]
    }

    mixed fn a_default_does_not_survive_an_unmarked_override(a: i64 = 0..3) -> [i64; 2] {
        [score_of(&Unmarked(a)), Unmarked(a).score()]
    }

    mixed fn inherent_methods_hide_those_of_a_trait(a: i64 = 0..3) -> [i64; 4] {
        let animal = Hides(a);
        [animal.age(), animal.score(), score_of(&animal), score_beside(a, &animal)]
    }

    inline fn recursion(n: i64 = 0..4) -> i64 {
        factorial(n)
    }

    mixed fn a_function_with_a_loop_is_called(n: i64 = 0..4) -> (i64, i64) {
        let mut calls = 0;
        (triangle(n, &mut calls) + triangle(n, &mut calls), calls)
    }

    mixed fn unmarked_functions(a: i64) -> (i64, i64) {
        (unmarked(a), generic_unmarked(a))
    }

    inline fn function_pointers(which: usize = 0..3, a: i64 = 1..3) [vector: Vector] -> i64 {
        ACTIONS[which](vector, a);
        let chosen: fn(i64) -> i64 = if a == 1 { factorial } else { other_crate::away_from_zero };
        let cast = factorial as fn(i64) -> i64;
        chosen(a) + cast(a)
    }

    mixed fn a_pointer_to_native_code(a: i64) -> i64 {
        let function: fn(i64) -> i64 = unmarked;
        function(a)
    }

    inline fn across_crates(a: i64 = -1..2) -> [i64; 3] {
        let vector = Vector::from(other_crate::away_from_zero(a));
        [vector.weight(), other_crate::weigh_twice(&vector), other_crate::bump_a_copy(&(a, 2))]
    }

    inline fn private_fields_across_crates(n: u8 = 0..4) [stack: Stack<u8>] -> Option<u8> {
        for i in 0..n {
            stack.push(i + 1);
        }
        stack.pop()
    }

    inline fn functions_that_never_return(a: i64 = 0..4) -> i64 {
        if a == 1 {
            other_crate::fail(a);
        }
        let n = match a {
            2 => other_crate::fail(-a),
            _ => a,
        };
        n + 1
    }
}
