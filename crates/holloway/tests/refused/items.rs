use holloway::{Jit, jit};

#[jit]
struct OnAType;

#[derive(Jit)]
struct Unit;

impl Unit {
    #[jit]
    fn on_a_method(&self) {}
}

#[jit(elidable)]
impl Unit {}

#[jit(fast)]
fn unknown_option() {}

#[jit(elidable, unroll_safe)]
fn two_options() {}

#[jit]
async fn asynchronous() {}

#[jit]
fn unnamed_type(_: impl Copy) {}

#[jit]
impl<T> std::ops::Add<T> for Unit {
    type Output = ();

    fn add(self, _: T) {}
}

#[jit]
impl Drop for Unit {
    fn drop(&mut self) {}
}

#[derive(Jit)]
union Overlaid {
    word: u32,
}

#[derive(Jit)]
#[repr(packed)]
struct Packed(u8, u32);

#[derive(Jit)]
struct UnknownFieldOption(#[jit(hidden)] u8);

fn main() {}
