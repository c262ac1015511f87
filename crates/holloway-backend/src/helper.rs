//! The operations on 64-bit integers that a 32-bit target leaves to a call.

/// Each takes one or two operands of 8 bytes.
#[derive(Clone, Copy)]
pub enum Helper {
    Divide,
    Remainder,
    DivideUnsigned,
    RemainderUnsigned,
    ToSigned,
    ToUnsigned,
    ToUnsignedWord,
    ToSingle,
    UnsignedToSingle,
}

macro_rules! address {
    (|$($operand:ident: $ty:ty),*| -> $result:ty $body:block) => {{
        extern "C" fn helper($($operand: $ty),*) -> $result $body
        helper as *const () as u64
    }};
}

impl Helper {
    /// Where it is in this process.
    #[allow(dead_code, reason = "a platform without a back end calls none")]
    pub fn address(self) -> u64 {
        match self {
            Helper::Divide => {
                address!(|a: i64, b: i64| -> i64 { if b == 0 { 0 } else { a.wrapping_div(b) } })
            }
            Helper::Remainder => {
                address!(|a: i64, b: i64| -> i64 { if b == 0 { a } else { a.wrapping_rem(b) } })
            }
            Helper::DivideUnsigned => {
                address!(|a: u64, b: u64| -> u64 { a.checked_div(b).unwrap_or(0) })
            }
            Helper::RemainderUnsigned => {
                address!(|a: u64, b: u64| -> u64 { a.checked_rem(b).unwrap_or(a) })
            }
            Helper::ToSigned => address!(|x: f64| -> i64 { x as i64 }),
            Helper::ToUnsigned => address!(|x: f64| -> u64 { x as u64 }),
            Helper::ToUnsignedWord => address!(|x: f64| -> u32 { x as u32 }),
            Helper::ToSingle => address!(|x: i64| -> f32 { x as f32 }),
            Helper::UnsignedToSingle => address!(|x: u64| -> f32 { x as f32 }),
        }
    }

    /// For code that will not run.
    pub fn placeholder(self) -> u64 {
        0xf600 + 0x10 * self as u64
    }
}
