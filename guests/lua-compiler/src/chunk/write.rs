//! A function to the body of a chunk.

use std::collections::HashMap;

use super::tag;
use crate::{Capture, Constant, DebugInfo, Function};

struct Writer<'a> {
    bytes: Vec<u8>,
    /// The number of each string that has been written.
    strings: HashMap<&'a [u8], i64>,
    strip: bool,
}

pub fn body(function: &Function, strip: bool) -> Vec<u8> {
    let mut writer = Writer { bytes: Vec::new(), strings: HashMap::new(), strip };
    writer.function(function);
    writer.bytes
}

impl<'a> Writer<'a> {
    fn number(&mut self, number: impl Into<i64>) {
        let number = number.into();
        let mut rest = ((number << 1) ^ (number >> 63)) as u64;
        while rest >= 0x80 {
            self.bytes.push(rest as u8 | 0x80);
            rest >>= 7;
        }
        self.bytes.push(rest as u8);
    }

    fn string(&mut self, text: &'a [u8]) {
        if let Some(&earlier) = self.strings.get(text) {
            return self.number(!earlier);
        }
        self.strings.insert(text, self.strings.len() as i64);
        self.number(text.len() as i64);
        self.bytes.extend_from_slice(text);
    }

    fn list<T>(&mut self, items: &'a [T], mut write: impl FnMut(&mut Self, &'a T)) {
        self.number(items.len() as i64);
        items.iter().for_each(|item| write(self, item));
    }

    fn function(&mut self, function: &'a Function) {
        self.number(function.parameters);
        self.number(function.has_varargs);
        self.number(function.frame_size);
        self.number(function.first_line);
        self.number(function.last_line);
        self.list(&function.ops, |writer, op| {
            writer.bytes.push(op.code());
            op.operands().into_iter().for_each(|(_, number)| writer.number(number));
        });
        self.list(&function.names, |writer, name| writer.string(name));
        self.list(&function.constants, Self::constant);
        self.list(&function.templates, |writer, template| {
            writer.list(&template.names, |writer, &name| writer.number(name));
            writer.number(template.items);
        });
        self.list(&function.captures, |writer, &capture| match capture {
            Capture::Local(register) => writer.number(register),
            Capture::Upvalue(index) => writer.number(!i64::from(index)),
        });
        self.list(&function.children, |writer, child| writer.function(child));
        let debug = function.debug.as_ref().filter(|_| !self.strip);
        self.number(debug.is_some());
        if let Some(debug) = debug {
            self.debug_info(debug);
        }
    }

    fn constant(&mut self, constant: &'a Constant) {
        match constant {
            Constant::Boolean(false) => self.number(tag::FALSE),
            Constant::Boolean(true) => self.number(tag::TRUE),
            Constant::Integer(value) => {
                self.number(tag::INTEGER);
                self.number(*value);
            }
            Constant::Float(value) => {
                self.number(tag::FLOAT);
                self.bytes.extend(value.to_le_bytes());
            }
            Constant::String(text) => {
                self.number(tag::STRING);
                self.string(text);
            }
        }
    }

    fn debug_info(&mut self, debug: &'a DebugInfo) {
        self.string(&debug.source);
        let mut previous = 0;
        self.list(&debug.lines, |writer, &line| {
            writer.number(i64::from(line) - previous);
            previous = line.into();
        });
        self.list(&debug.locals, |writer, local| {
            writer.string(&local.name);
            writer.number(local.register);
            writer.number(local.scope.start);
            writer.number(local.scope.end);
        });
        self.list(&debug.upvalues, |writer, name| writer.string(name));
    }
}
