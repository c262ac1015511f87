//! From source text to bytecode, in one pass. It knows nothing of the JIT.
//!
//! ```text
//! statement = "fn" name "(" names ")" block | "while" expression block | "if" expression block
//!           | "return" expression ";" | ["let"] name "=" expression ";"
//! expression = operand {("<" | "+" | "-" | "*" | "%") operand}
//! operand = (integer | name ["(" expressions ")"] | "(" expression ")"
//!           | "[" expression "," expression "]") {"." integer}
//! ```
//!
//! `let` makes a variable of the function. Any other name is global. `#` starts a comment.

use crate::bytecode::{Function, Op, Operator};
use crate::value::Value;

pub fn compile(source: &str) -> Result<Function, String> {
    let mut tokens = tokens(source);
    tokens.reverse();
    let mut compiler = Compiler { tokens, line: 1, scope: Scope::default() };
    while !compiler.tokens.is_empty() {
        compiler.statement()?;
    }
    Ok(compiler.finish("script", Scope::default()))
}

/// Each word or sign, with its line.
fn tokens(source: &str) -> Vec<(&str, usize)> {
    let mut tokens = Vec::new();
    for (line, number) in source.lines().zip(1..) {
        let mut rest = line.trim_start();
        while let Some(first) = rest.chars().next().filter(|&first| first != '#') {
            let word = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
            let (token, after) = rest.split_at(word.max(first.len_utf8()));
            tokens.push((token, number));
            rest = after.trim_start();
        }
    }
    tokens
}

/// A function that is being compiled.
#[derive(Default)]
struct Scope<'a> {
    function: Function,
    locals: Vec<&'a str>,
    operands: usize,
}

struct Compiler<'a> {
    /// The next is the last.
    tokens: Vec<(&'a str, usize)>,
    line: usize,
    scope: Scope<'a>,
}

impl<'a> Compiler<'a> {
    fn statement(&mut self) -> Result<(), String> {
        match self.name()? {
            "fn" => self.definition(),
            keyword @ ("while" | "if") => {
                let start = self.scope.function.code.len();
                self.expression(0)?;
                let test = self.emit(Op::JumpUnless(0));
                self.block()?;
                if keyword == "while" {
                    self.emit(Op::Jump(start));
                }
                let code = &mut self.scope.function.code;
                code[test] = Op::JumpUnless(code.len());
                Ok(())
            }
            "return" => {
                self.expression(0)?;
                self.emit(Op::Return);
                self.expect(";")
            }
            first => {
                let name = if first == "let" { self.name()? } else { first };
                self.expect("=")?;
                self.expression(0)?;
                if first == "let" {
                    self.scope.locals.push(name);
                }
                self.variable(name, Op::SetLocal, Op::SetGlobal);
                self.expect(";")
            }
        }
    }

    fn definition(&mut self) -> Result<(), String> {
        let name = self.name()?;
        let outer = std::mem::take(&mut self.scope);
        self.expect("(")?;
        self.scope.function.parameters = self.list(|this| {
            let parameter = this.name()?;
            this.scope.locals.push(parameter);
            Ok(())
        })?;
        self.block()?;
        let function = self.finish(name, outer);
        self.constant(function.into());
        self.variable(name, Op::SetLocal, Op::SetGlobal);
        Ok(())
    }

    /// Ends the function, and goes back to the one around it.
    fn finish(&mut self, name: &str, outer: Scope<'a>) -> Function {
        self.constant(Value::Nil);
        self.emit(Op::Return);
        let Scope { function, locals, .. } = std::mem::replace(&mut self.scope, outer);
        Function { name: name.to_owned(), locals: locals.len(), ..function }
    }

    fn block(&mut self) -> Result<(), String> {
        self.expect("{")?;
        while !self.accept("}") {
            self.statement()?;
        }
        Ok(())
    }

    /// An expression whose operators all bind more tightly than `floor`.
    fn expression(&mut self, floor: u8) -> Result<(), String> {
        self.operand()?;
        loop {
            let (operator, strength) = match self.peek() {
                "<" => (Operator::Less, 1),
                "+" => (Operator::Add, 2),
                "-" => (Operator::Subtract, 2),
                "*" => (Operator::Multiply, 3),
                "%" => (Operator::Remainder, 3),
                _ => return Ok(()),
            };
            if strength <= floor {
                return Ok(());
            }
            self.take();
            self.expression(strength)?;
            self.emit(Op::Binary(operator));
        }
    }

    fn operand(&mut self) -> Result<(), String> {
        if let Ok(int) = self.peek().parse() {
            self.take();
            self.constant(Value::Int(int));
        } else if self.accept("(") {
            self.expression(0)?;
            self.expect(")")?;
        } else if self.accept("[") {
            self.expression(0)?;
            self.expect(",")?;
            self.expression(0)?;
            self.expect("]")?;
            self.emit(Op::Binary(Operator::Pair));
        } else {
            let name = self.name()?;
            let arguments = self.accept("(").then(|| self.list(|this| this.expression(0)));
            self.variable(name, Op::GetLocal, Op::GetGlobal);
            if let Some(arguments) = arguments {
                self.emit(Op::Call(arguments?));
            }
        }
        while self.accept(".") {
            let index = self.peek().parse().map_err(|_| self.expected("0 or 1"))?;
            self.take();
            self.emit(Op::Field(index));
        }
        Ok(())
    }

    /// Items with commas between, up to a closing parenthesis. It gives their count.
    fn list(&mut self, item: fn(&mut Self) -> Result<(), String>) -> Result<usize, String> {
        let mut count = 0;
        while !self.accept(")") {
            if count > 0 {
                self.expect(",")?;
            }
            item(self)?;
            count += 1;
        }
        Ok(count)
    }

    fn variable(&mut self, name: &str, local: fn(usize) -> Op, global: fn(usize) -> Op) {
        let Scope { function, locals, .. } = &mut self.scope;
        let op = locals.iter().rposition(|&local| local == name).map(local).unwrap_or_else(|| {
            function.names.push(name.into());
            global(function.names.len() - 1)
        });
        self.emit(op);
    }

    fn constant(&mut self, value: Value) {
        self.emit(Op::Constant(self.scope.function.constants.len()));
        self.scope.function.constants.push(value);
    }

    /// Adds an instruction, and gives its position.
    fn emit(&mut self, op: Op) -> usize {
        let Scope { function, operands, .. } = &mut self.scope;
        match op {
            Op::Constant(_) | Op::GetLocal(_) | Op::GetGlobal(_) => *operands += 1,
            Op::Field(_) | Op::Jump(_) => {}
            Op::Call(arguments) => *operands -= arguments,
            _ => *operands -= 1,
        }
        function.operands = function.operands.max(*operands);
        function.lines.push(self.line);
        function.code.push(op);
        function.code.len() - 1
    }

    fn peek(&self) -> &'a str {
        self.tokens.last().map_or("", |&(token, _)| token)
    }

    fn take(&mut self) -> &'a str {
        let token;
        (token, self.line) = self.tokens.pop().expect("a token that was peeked at");
        token
    }

    fn accept(&mut self, token: &str) -> bool {
        (self.peek() == token).then(|| self.take()).is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), String> {
        if self.accept(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn name(&mut self) -> Result<&'a str, String> {
        let is_name = self.peek().starts_with(|c: char| c.is_alphabetic() || c == '_');
        if is_name { Ok(self.take()) } else { Err(self.expected("a name")) }
    }

    fn expected(&self, what: &str) -> String {
        match self.tokens.last() {
            Some((token, line)) => format!("line {line}: expected {what}, but found `{token}`"),
            None => format!("line {}: expected {what}, but the text ends", self.line),
        }
    }
}
