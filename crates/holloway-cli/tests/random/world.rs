//! The memory and functions that random traces work on.

use holloway_backend::NativeHost;
use holloway_cli::Library;
use holloway_gc::Settings;
use holloway_ir::eval::Host;
use holloway_ir::text::{self, Instance, Linker, Module, ObjectType, ParseError};
use holloway_ir::{CallDescr, Scalar};

use crate::natives::NATIVES;

/// `data` has two halves, of alias classes 1.1 and 2.1.
pub const HALF: u64 = 512;

/// The buffers that every file starts with. They lie one after another.
pub const BUFFERS: &str =
    "buffer data = 1024\nbuffer objects = 64\nbuffer classes = 32\nbuffer trips = 24";
const OBJECTS: usize = 1024 / 8;
const CLASSES: usize = OBJECTS + 8;
const TRIPS: usize = CLASSES + 4;

/// A function: its name, its declaration and its address. A `ref` that it takes is `data`.
pub struct Function(pub &'static str, pub &'static str, pub *const ());

pub const FUNCTIONS: [Function; 7] = [
    Function("mix", "c (i64, f64, i8, u16) -> (i16) elidable", mix as _),
    Function("blend", "c (f32, i32, f64) -> (f64) loop_invariant", blend as _),
    Function("many", "c (i64, i32, u8, i64, u32, i64, f64, i16, i64, i64) -> (i64)", many as _),
    Function("poke", "c (ref, i64) reads=[1.1] writes=[1.1]", poke as _),
    Function("peek", "c_errno (ref, u32) -> (u8) reads=[2.1] writes=[]", peek as _),
    Function("swap", "packed (ref, i32, f64) -> (i64, f32, i32) panics", swap as _),
    Function("fetch", "packed (ref, i64) -> (i64) reads=[1.1] writes=[] panics", fetch as _),
];

type Data = [u8; 2 * HALF as usize];

/// The bits of a NaN are open, so no function looks at them.
fn bits(float: f64) -> u64 {
    if float.is_nan() { 1 } else { float.to_bits() }
}

extern "C" fn mix(a: u64, b: f64, c: i8, d: u16) -> i16 {
    (a.wrapping_mul(0x9e37_79b9) >> 7 ^ bits(b) >> 50 ^ c as u64 ^ u64::from(d)) as i16
}

extern "C" fn blend(a: f32, b: i32, c: f64) -> f64 {
    f64::from(a) * 0.5 + f64::from(b) - c
}

extern "C" fn many(
    a: u64,
    b: i32,
    c: u8,
    d: u64,
    e: u32,
    f: u64,
    g: f64,
    h: i16,
    i: u64,
    j: u64,
) -> u64 {
    let words = [a, b as u64, c.into(), d, e.into(), f, bits(g), h as u64, i, j];
    words.into_iter().fold(0, |sum, word| sum.wrapping_mul(3).wrapping_add(word))
}

extern "C" fn poke(data: &mut Data, word: u64) {
    data[..64].iter_mut().for_each(|byte| *byte = byte.wrapping_add(word as u8 | 1));
}

extern "C" fn peek(data: &Data, index: u32) -> u8 {
    if index.is_multiple_of(3) {
        // This sets `errno`.
        assert!(std::fs::metadata("").is_err());
    }
    data[HALF as usize + index as usize % 32]
}

extern "C" fn swap(words: &mut [u64; 3]) -> u32 {
    // SAFETY: the first argument is always the address of `data`.
    let mut host = unsafe { NativeHost::new() };
    let (cell, int) = (words[0] + (words[1] & 1) * HALF + 8, words[1] as i32);
    let old = host.load(cell, Scalar::I64);
    host.store(cell, Scalar::I64, bits(f64::from_bits(words[2])));
    *words = [old, (int as f32).to_bits().into(), int.wrapping_neg() as u64];
    (int % 11 == 5).into()
}

extern "C" fn fetch(words: &mut [u64; 2]) -> u32 {
    // SAFETY: as for `swap`.
    words[0] = unsafe { NativeHost::new() }.load(words[0] + words[1] % 32, Scalar::I16);
    (words[1] % 13 == 7).into()
}

/// The same addresses serve every file, so that their results can be compared.
pub struct World {
    words: Vec<u64>,
    base: u64,
}

impl World {
    pub fn new() -> World {
        let mut words = vec![0; TRIPS + 3];
        World { base: words.as_mut_ptr().expose_provenance() as u64, words }
    }

    pub fn data(&self) -> u64 {
        self.base
    }

    /// Reads a file. The library holds its heap.
    pub fn parse(&self, text: &str, heap: Settings) -> Result<(Module, Library), ParseError> {
        let mut linker = WorldLinker { next: self.base, library: Library::new(heap) };
        Ok((text::parse(text, &mut linker)?, linker.library))
    }

    pub fn reset(&mut self) {
        let mut rng = fastrand::Rng::with_seed(0);
        self.words.fill_with(|| rng.u64(..));
        for (number, subtree) in [4, 2, 1, 1].into_iter().enumerate() {
            self.words[OBJECTS + 2 * number] = number as u64;
            self.words[OBJECTS + 2 * number + 1] = self.base + 8 * (CLASSES + number) as u64;
            let class = [number as u32, subtree].map(u32::to_ne_bytes);
            self.words[CLASSES + number] =
                u64::from_ne_bytes(class.as_flattened().try_into().unwrap());
        }
        self.words[TRIPS..].fill(0);
    }

    /// How many trips round a loop the last run started: of any loop, an inner one, an irreducible one.
    pub fn trips(&self) -> [u64; 3] {
        self.words[TRIPS..].try_into().unwrap()
    }

    pub fn memory(&self) -> Vec<u8> {
        self.words.iter().flat_map(|word| word.to_ne_bytes()).collect()
    }
}

struct WorldLinker {
    /// Where the next buffer starts.
    next: u64,
    library: Library,
}

impl Linker for WorldLinker {
    fn buffer(&mut self, size: u64) -> u64 {
        self.next += size;
        self.next - size
    }

    fn function(&mut self, name: &str, _: &CallDescr) -> Result<u64, String> {
        let mut all = FUNCTIONS.iter().map(|function| (function.0, function.2)).chain(NATIVES);
        let (_, address) = all.find(|&(known, _)| known == name).ok_or(format!("no {name}"))?;
        Ok(address.expose_provenance() as u64)
    }

    fn header(&mut self, ty: &ObjectType) -> Result<u64, String> {
        self.library.header(ty)
    }

    fn instance(&mut self, instance: &Instance) -> Result<u64, String> {
        self.library.instance(instance)
    }
}
