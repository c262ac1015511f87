//! A function as text, for tests and for people who tune the bytecode.

use std::fmt;

use crate::operands::{Operand, Role};
use crate::{Arguments, Capture, Constant, Function, Number, Results};

/// Gives each instruction with its index and its `[line]`, and then the children, indented.
impl fmt::Display for Function {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.list(0, f)
    }
}

impl Function {
    fn list(&self, indent: usize, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let varargs = if self.has_varargs { " ..." } else { "" };
        write!(
            f,
            "{:indent$}function({}{varargs}) frame {}",
            "", self.parameters, self.frame_size
        )?;
        for capture in &self.captures {
            match capture {
                Capture::Local(register) => write!(f, " r{register}")?,
                Capture::Upvalue(index) => write!(f, " u{index}")?,
            }
        }
        writeln!(f)?;
        for (pc, op) in self.ops.iter().enumerate() {
            write!(f, "{:indent$}{pc:3} [{}] {}", "", self.line(pc).unwrap_or(0), op.mnemonic())?;
            for (role, number) in op.operands() {
                write!(f, " {}", self.describe(pc, role, number))?;
            }
            writeln!(f)?;
        }
        self.children.iter().try_for_each(|child| child.list(indent + 4, f))
    }

    fn describe(&self, pc: usize, role: Role, number: i64) -> String {
        let name = |index: usize| format!(".{}", self.names[index].escape_ascii());
        match role {
            Role::Value | Role::Result | Role::Cell | Role::Register => format!("r{number}"),
            Role::Upvalue => format!("u{number}"),
            Role::Name => name(number as usize),
            Role::Constant | Role::Number => match &self.constants[number as usize] {
                Constant::Boolean(value) => value.to_string(),
                Constant::Integer(value) => value.to_string(),
                Constant::Float(value) => Number::Float(*value).to_string(),
                Constant::String(text) => format!("\"{}\"", text.escape_ascii()),
            },
            Role::Template => {
                let template = &self.templates[number as usize];
                let names = template.names.iter().map(|&index| name(index as usize) + " ");
                format!("{{{}{}}}", names.collect::<String>(), template.items)
            }
            Role::Offset => format!("-> {}", pc as i64 + 1 + number),
            Role::Arguments => {
                let Arguments { count, spreads } =
                    Operand::from_number(number).expect("it came from one");
                format!("({count}{})", if spreads { "..." } else { "" })
            }
            Role::Results if number == Results::ALL.to_number() => "all".into(),
            Role::Truth => (number != 0).to_string(),
            Role::Results | Role::Child | Role::Plain => number.to_string(),
        }
    }
}
