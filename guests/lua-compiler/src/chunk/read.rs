//! The body of a chunk to a function that is yet to be verified. It allocates only for what it has read.

use std::sync::Arc;

use super::{Refusal, tag};
use crate::operands::Operand;
use crate::syntax::NESTING_LIMIT;
use crate::{Capture, Constant, DebugInfo, Function, Local, Op, Template};

struct Reader<'a> {
    rest: &'a [u8],
    strings: Vec<Arc<[u8]>>,
    /// How deep the caller's stack lets functions nest.
    nesting: u32,
    /// Why it has failed, if it has.
    refusal: Refusal,
}

pub fn body(bytes: &[u8], nesting: u32) -> Result<Arc<Function>, Refusal> {
    let mut reader =
        Reader { rest: bytes, strings: Vec::new(), nesting, refusal: "malformed chunk" };
    reader.function(0).filter(|_| reader.rest.is_empty()).ok_or(reader.refusal)
}

impl Reader<'_> {
    fn byte(&mut self) -> Option<u8> {
        self.rest.split_off_first().copied()
    }

    fn number(&mut self) -> Option<i64> {
        let mut bits = 0_u64;
        for shift in (0..64).step_by(7) {
            let byte = self.byte()?;
            bits |= u64::from(byte & 0x7f) << shift;
            if byte < 0x80 {
                return Some((bits >> 1) as i64 ^ -(bits as i64 & 1));
            }
        }
        None
    }

    fn narrow<T: Operand>(&mut self) -> Option<T> {
        T::from_number(self.number()?)
    }

    fn string(&mut self) -> Option<Arc<[u8]>> {
        let number = self.number()?;
        if number < 0 {
            return self.strings.get(usize::try_from(!number).ok()?).cloned();
        }
        let text = Arc::<[u8]>::from(self.rest.split_off(..usize::try_from(number).ok()?)?);
        self.strings.push(text.clone());
        Some(text)
    }

    fn list<T>(&mut self, mut read: impl FnMut(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        let mut items = Vec::new();
        for _ in 0..u32::try_from(self.narrow::<i32>()?).ok()? {
            items.push(read(self)?);
        }
        Some(items)
    }

    fn function(&mut self, depth: u32) -> Option<Arc<Function>> {
        if depth > NESTING_LIMIT {
            return None;
        } else if depth > self.nesting {
            self.refusal = "C stack overflow";
            return None;
        }
        Some(Arc::new(Function {
            parameters: self.narrow()?,
            has_varargs: self.narrow()?,
            frame_size: self.narrow()?,
            first_line: self.narrow()?,
            last_line: self.narrow()?,
            ops: self.list(|reader| Op::from_code(reader.byte()?, || reader.number()))?,
            names: self.list(Self::string)?,
            constants: self.list(Self::constant)?,
            templates: self.list(|reader| {
                Some(Template { names: reader.list(Self::narrow)?, items: reader.narrow()? })
            })?,
            captures: self.list(Self::capture)?,
            children: self.list(|reader| reader.function(depth + 1))?,
            debug: if self.narrow()? { Some(self.debug_info()?) } else { None },
        }))
    }

    fn constant(&mut self) -> Option<Constant> {
        Some(match self.number()? {
            tag::FALSE => Constant::Boolean(false),
            tag::TRUE => Constant::Boolean(true),
            tag::INTEGER => Constant::Integer(self.number()?),
            tag::FLOAT => {
                Constant::Float(f64::from_le_bytes(self.rest.split_off(..8)?.try_into().ok()?))
            }
            tag::STRING => Constant::String(self.string()?),
            _ => return None,
        })
    }

    fn capture(&mut self) -> Option<Capture> {
        match self.number()? {
            register @ 0.. => u8::from_number(register).map(Capture::Local),
            index => u8::from_number(!index).map(Capture::Upvalue),
        }
    }

    fn debug_info(&mut self) -> Option<DebugInfo> {
        let mut line = 0;
        Some(DebugInfo {
            source: self.string()?,
            lines: self.list(|reader| {
                line = u32::from_number(reader.number()?.checked_add(i64::from(line))?)?;
                Some(line)
            })?,
            locals: self.list(|reader| {
                Some(Local {
                    name: reader.string()?,
                    register: reader.narrow()?,
                    scope: reader.narrow()?..reader.narrow()?,
                })
            })?,
            upvalues: self.list(Self::string)?,
        })
    }
}
