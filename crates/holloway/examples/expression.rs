//! Compiles a formula in `x` and `y` to machine code, and prints a table of its values.
//!
//! ```sh
//! cargo run -p holloway --example expression -- 'x < y ? sqrt(x * x + y * y) : sin(x) / 2'
//! ```

use std::error::Error;

use holloway::ffi::{CType, Signature};
use holloway::function::Type::F64;
use holloway::function::{Builder, Function, Module, Value};

type Outcome<T> = Result<T, Box<dyn Error>>;

/// A formula, as machine code.
struct Formula(Function<(f64, f64), f64>);

impl Formula {
    fn compile(module: &Module, text: &str) -> Outcome<Formula> {
        let id = module.declare("formula", &[F64, F64], &[F64])?;
        let mut parser = Parser { rest: text, f: module.build(id)? };
        let result = parser.choice()?;
        if !parser.rest.trim().is_empty() {
            return Err(parser.expected("an operator"));
        }
        parser.f.ret(&[result]);
        parser.f.compile()?;
        Ok(Formula(module.function(id)?))
    }

    fn at(&self, x: f64, y: f64) -> f64 {
        // SAFETY: a formula touches no memory, and `sin` and `cos` take any number.
        unsafe { self.0.call((x, y)) }.expect("a formula does not recurse")
    }
}

extern "C" fn sin(x: f64) -> f64 {
    x.sin()
}

extern "C" fn cos(x: f64) -> f64 {
    x.cos()
}

/// A recursive descent that builds as it reads.
struct Parser<'a> {
    rest: &'a str,
    f: Builder,
}

impl Parser<'_> {
    /// `a < b ? c : d`, or just `a`.
    fn choice(&mut self) -> Outcome<Value> {
        let left = self.sum()?;
        if !self.eat("<") {
            return Ok(left);
        }
        let right = self.sum()?;
        let (yes, no, join) = (self.f.block(&[]), self.f.block(&[]), self.f.block(&[F64]));
        let is_less = self.f.lt(left, right);
        self.f.branch(is_less, (yes, &[]), (no, &[]));
        for (token, arm) in [("?", yes), (":", no)] {
            self.expect(token)?;
            self.f.switch_to(arm);
            let value = self.choice()?;
            self.f.goto(join, &[value]);
        }
        self.f.switch_to(join);
        Ok(self.f.params(join)[0])
    }

    fn sum(&mut self) -> Outcome<Value> {
        self.chain(Self::product, [("+", Builder::add), ("-", Builder::sub)])
    }

    fn product(&mut self) -> Outcome<Value> {
        self.chain(Self::atom, [("*", Builder::mul), ("/", Builder::div)])
    }

    /// Operands that are joined from the left.
    fn chain(
        &mut self,
        operand: fn(&mut Self) -> Outcome<Value>,
        operators: [Operator; 2],
    ) -> Outcome<Value> {
        let mut left = operand(self)?;
        while let Some((_, apply)) = operators.iter().find(|(token, _)| self.eat(token)) {
            let right = operand(self)?;
            left = apply(&mut self.f, left, right);
        }
        Ok(left)
    }

    fn atom(&mut self) -> Outcome<Value> {
        if self.eat("-") {
            let value = self.atom()?;
            return Ok(self.f.neg(value));
        }
        let length = self.rest.find(|it: char| !it.is_alphanumeric() && it != '.');
        let word = self.rest.split_at(length.unwrap_or(self.rest.len()));
        self.rest = word.1;
        Ok(match word.0 {
            "" => self.parenthesised()?,
            "x" => self.f.params(self.f.entry())[0],
            "y" => self.f.params(self.f.entry())[1],
            "sqrt" => self.parenthesised().map(|value| self.f.sqrt(value))?,
            "sin" => self.native(sin)?,
            "cos" => self.native(cos)?,
            word => word.parse::<f64>().map_err(|_| format!("`{word}` is unknown"))?.into(),
        })
    }

    fn native(&mut self, function: extern "C" fn(f64) -> f64) -> Outcome<Value> {
        let (argument, signature) =
            (self.parenthesised()?, Signature::new(&[CType::F64], Some(CType::F64)));
        Ok(self
            .f
            .call_native(&signature, function as *const (), &[argument])
            .expect("it has a result"))
    }

    fn parenthesised(&mut self) -> Outcome<Value> {
        self.expect("(")?;
        let value = self.choice()?;
        self.expect(")").map(|()| value)
    }

    fn eat(&mut self, token: &str) -> bool {
        self.rest = self.rest.trim_start();
        self.rest.strip_prefix(token).map(|rest| self.rest = rest).is_some()
    }

    fn expect(&mut self, token: &str) -> Outcome<()> {
        if self.eat(token) { Ok(()) } else { Err(self.expected(&format!("`{token}`"))) }
    }

    fn expected(&self, what: &str) -> Box<dyn Error> {
        format!("expected {what} before `{}`", self.rest).into()
    }
}

type Operator = (&'static str, fn(&mut Builder, Value, Value) -> Value);

fn main() -> Outcome<()> {
    let text = std::env::args().nth(1).unwrap_or_else(|| "sqrt(x * x + y * y)".into());
    let formula = Formula::compile(&Module::new()?, &text)?;
    for y in 0..5 {
        (0..5).for_each(|x| print!("{:9.3}", formula.at(x.into(), y.into())));
        println!();
    }
    Ok(())
}

#[test]
fn a_formula_means_what_it_does_in_rust() {
    let text = "x < y ? sqrt(x*x + y*y) : y < 0 ? -cos(y) : sin(x) / 2 - 1.5 - x";
    let formula = Formula::compile(&Module::new().unwrap(), text).unwrap();
    assert_eq!(formula.at(3.0, 4.0), 5.0);
    assert_eq!(formula.at(3.0, -1.0), -cos(-1.0));
    assert_eq!(formula.at(3.0, 1.0), sin(3.0) / 2.0 - 1.5 - 3.0);
}

#[test]
fn a_bad_formula_is_refused() {
    let refusal = |text| Formula::compile(&Module::new().unwrap(), text).err().unwrap().to_string();
    assert_eq!(refusal("x + z"), "`z` is unknown");
    assert_eq!(refusal("x y"), "expected an operator before `y`");
    assert_eq!(refusal("(x"), "expected `)` before ``");
}
