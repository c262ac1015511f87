//! The least ELF file that names some code of this process and says how to unwind it.

use std::ops::Range;

const WORD: usize = size_of::<usize>();
const HEADER_BYTES: usize = 40 + 3 * WORD;
const SECTION_HEADER_BYTES: usize = 16 + 6 * WORD;
const SYMBOL_BYTES: usize = 8 + 2 * WORD;

const ET_EXEC: u16 = 2;
const SHT_PROGBITS: u32 = 1;
const SHT_SYMTAB: u32 = 2;
const SHT_STRTAB: u32 = 3;
const SHT_NOBITS: u32 = 8;
const SHF_ALLOC_EXECINSTR: usize = 2 | 4;
const GLOBAL_FUNCTION: u8 = 1 << 4 | 2;

/// The positions of the sections that others refer to.
const TEXT: u16 = 1;
const STRINGS: u16 = 2;
/// One table has the names of the sections, in their order, and then that of the symbol.
const SECTION_NAMES: &str = "\0.text\0.strtab\0.symtab\0.debug_frame\0";

#[derive(Default)]
struct Section {
    kind: u32,
    flags: usize,
    address: usize,
    /// In the file.
    span: Range<usize>,
    link: u32,
    info: u32,
    entry_bytes: usize,
}

/// Appends integers, each in its own width and in this processor's byte order.
macro_rules! put {
    ($bytes:expr, $($field:expr),*) => {{ $($bytes.extend($field.to_ne_bytes());)* }};
}

/// The code itself is not in the file: a debugger reads it from memory.
pub fn object_file(machine: u16, code: &Range<usize>, name: &str, debug_frame: &[u8]) -> Vec<u8> {
    let mut file = vec![0; HEADER_BYTES];
    let mut append = |bytes: &[u8]| {
        let span = file.len()..file.len() + bytes.len();
        file.extend(bytes);
        file.resize(span.end.next_multiple_of(WORD), 0);
        span
    };
    let strings = format!("{SECTION_NAMES}{name}\0");
    let sections = [
        Section::default(),
        Section {
            kind: SHT_NOBITS,
            flags: SHF_ALLOC_EXECINSTR,
            address: code.start,
            span: 0..code.len(),
            ..Section::default()
        },
        Section { kind: SHT_STRTAB, span: append(strings.as_bytes()), ..Section::default() },
        Section {
            kind: SHT_SYMTAB,
            span: append(&symbols(code)),
            link: STRINGS.into(),
            // The first symbol that is not local.
            info: 1,
            entry_bytes: SYMBOL_BYTES,
            ..Section::default()
        },
        Section { kind: SHT_PROGBITS, span: append(debug_frame), ..Section::default() },
    ];
    let header = header(machine, file.len(), sections.len());
    file[..HEADER_BYTES].copy_from_slice(&header);
    let mut name = 0_u32;
    for (section, text) in sections.iter().zip(SECTION_NAMES.split_inclusive('\0')) {
        let Section { kind, flags, address, span, link, info, entry_bytes } = section;
        put!(file, name, kind, flags, address, span.start, span.len());
        put!(file, link, info, 0_usize, entry_bytes);
        name += text.len() as u32;
    }
    file
}

/// There is no entry point, and no segment.
fn header(machine: u16, section_headers: usize, sections: usize) -> Vec<u8> {
    let (class, order) = (WORD as u8 / 4, if cfg!(target_endian = "big") { 2 } else { 1 });
    let mut bytes = vec![0x7f, b'E', b'L', b'F', class, order, 1];
    bytes.resize(16, 0);
    put!(bytes, ET_EXEC, machine, 1_u32, 0_usize, 0_usize, section_headers, 0_u32);
    put!(bytes, HEADER_BYTES as u16, 0_u16, 0_u16);
    put!(bytes, SECTION_HEADER_BYTES as u16, sections as u16, STRINGS);
    bytes
}

/// The null symbol, and that of the code.
fn symbols(code: &Range<usize>) -> Vec<u8> {
    let (mut bytes, name) = (vec![0; SYMBOL_BYTES], SECTION_NAMES.len() as u32);
    if WORD == 8 {
        put!(bytes, name, GLOBAL_FUNCTION, 0_u8, TEXT, code.start, code.len());
    } else {
        put!(bytes, name, code.start, code.len(), GLOBAL_FUNCTION, 0_u8, TEXT);
    }
    bytes
}
