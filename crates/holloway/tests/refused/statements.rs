use holloway::jit;

macro_rules! one {
    () => {
        1
    };
}

#[jit]
fn unknown_macro() -> u8 {
    one!()
}

#[jit]
fn macro_as_a_pattern(n: u8) -> bool {
    matches!(n, one!())
}

#[jit]
fn stored_closure() -> u8 {
    let one = || 1;
    one()
}

#[jit]
fn moving_closure(items: &[u8], n: u8) -> bool {
    items.iter().any(move |item| *item > n)
}

#[jit]
fn closure_in_a_loop(items: &[u8]) {
    for _ in items.iter().filter(|item| **item > 1) {}
}

#[jit]
fn future() {
    drop(async {});
}

#[jit]
fn inner_item() {
    fn inner() {}
    inner()
}

#[jit]
fn item_in_native_code() -> String {
    format!("{}", {
        const ONE: u8 = 1;
        ONE
    })
}

#[jit]
fn jump_from_native_code(n: Option<u8>) -> Option<String> {
    Some(format!("{}", n?))
}

#[jit]
fn several_declarations() -> u8 {
    let (a, b);
    a = 1;
    b = 2;
    a + b
}

#[jit]
fn typed_pattern(pair: (u8, u8)) -> u8 {
    let (a, b): (u8, u8) = pair;
    a + b
}

#[jit]
fn array_assignment(mut a: u8, mut b: u8) -> u8 {
    [a, b] = [b, a];
    a - b
}

#[jit]
fn many_captures([a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q]: [u8; 17]) -> String {
    format!("{a}{b}{c}{d}{e}{f}{g}{h}{i}{j}{k}{l}{m}{n}{o}{p}{q}")
}

fn main() {}
