//! Turns text into trees, and resolves each name to a field or a rule. The JIT sees none of this.
//!
//! ```text
//! rule       = name "=" expression ";"
//! expression = operand | expression operator expression | expression "in" "[" constants "]"
//! operand    = constant | name | "(" expression ")" | "not" expression
//!            | "if" expression "then" expression "else" expression
//! ```

use std::rc::Rc;

use holloway::Frozen;

use crate::lexer::{self, SyntaxError, Token};
use crate::tree::{Expr, Node, Rule, Tree};
use crate::value::{Arithmetic, Comparison, Datum};

type Parsed<T> = Result<T, SyntaxError>;

/// Parsing, evaluating and dropping all recurse, and must not fill the stack.
const MAX_DEPTH: usize = 100;
const KEYWORDS: [&str; 9] = ["and", "or", "not", "in", "if", "then", "else", "true", "false"];

/// How tightly an operator binds, from the loosest.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Whole,
    Or,
    And,
    Comparison,
    Sum,
    Product,
}

enum Operator {
    Or,
    And,
    In,
    Compare(Comparison),
    Arithmetic(Arithmetic),
}

fn operator(text: &str) -> Option<(Level, Operator)> {
    Some(match text {
        "or" => (Level::Or, Operator::Or),
        "and" => (Level::And, Operator::And),
        "in" => (Level::Comparison, Operator::In),
        "==" => (Level::Comparison, Operator::Compare(Comparison::Equal)),
        "!=" => (Level::Comparison, Operator::Compare(Comparison::NotEqual)),
        "<" => (Level::Comparison, Operator::Compare(Comparison::Less)),
        "<=" => (Level::Comparison, Operator::Compare(Comparison::LessOrEqual)),
        ">" => (Level::Comparison, Operator::Compare(Comparison::Greater)),
        ">=" => (Level::Comparison, Operator::Compare(Comparison::GreaterOrEqual)),
        "+" => (Level::Sum, Operator::Arithmetic(Arithmetic::Add)),
        "-" => (Level::Sum, Operator::Arithmetic(Arithmetic::Subtract)),
        "*" => (Level::Product, Operator::Arithmetic(Arithmetic::Multiply)),
        "/" => (Level::Product, Operator::Arithmetic(Arithmetic::Divide)),
        "%" => (Level::Product, Operator::Arithmetic(Arithmetic::Remainder)),
        _ => return None,
    })
}

/// `fields` names those of a record, in order.
pub fn parse(source: &str, fields: &[&str]) -> Parsed<Vec<Rc<Frozen<Rule>>>> {
    let tokens = lexer::tokens(source)?;
    let mut parser = Parser { tokens: &tokens, fields, rules: Vec::new(), depth: 0 };
    while !parser.peek().text.is_empty() {
        let rule = parser.rule()?;
        parser.rules.push(Rc::new(Frozen::new(rule)));
    }
    Ok(parser.rules)
}

struct Parser<'a> {
    /// Those that are left. The last, which marks the end, is never taken.
    tokens: &'a [Token<'a>],
    fields: &'a [&'a str],
    rules: Vec<Rc<Frozen<Rule>>>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn rule(&mut self) -> Parsed<Rule> {
        let name = self.take();
        if !is_name(name.text) {
            return Err(name.instead_of("the name of a rule"));
        }
        if self.resolve(name.text).is_some() {
            return Err(name.error(format!("`{}` is already a field or a rule", name.text)));
        }
        self.expect("=")?;
        let body = self.expression_before(";")?;
        Ok(Rule { name: name.text.into(), position: name.position, body })
    }

    fn expression_before(&mut self, end: &str) -> Parsed<Tree> {
        let tree = self.expression(Level::Whole)?;
        self.expect(end)?;
        Ok(tree)
    }

    /// Takes operators while they bind more tightly than `outer`.
    fn expression(&mut self, outer: Level) -> Parsed<Tree> {
        self.depth += 1;
        check_depth(self.depth, self.peek())?;
        let mut left = self.operand()?;
        while let Some((level, operator)) = operator(self.peek().text)
            && level > outer
        {
            let token = self.take();
            let expr = match operator {
                Operator::Or => Expr::Or(left, self.expression(level)?),
                Operator::And => Expr::And(left, self.expression(level)?),
                Operator::In => Expr::In(left, self.list()?),
                Operator::Compare(how) => Expr::Compare(how, left, self.expression(level)?),
                Operator::Arithmetic(how) => Expr::Arithmetic(how, left, self.expression(level)?),
            };
            left = node(expr, token)?;
        }
        self.depth -= 1;
        Ok(left)
    }

    fn operand(&mut self) -> Parsed<Tree> {
        let token = self.peek();
        let expr = if self.accept("(") {
            return self.expression_before(")");
        } else if self.accept("not") {
            Expr::Not(self.expression(Level::And)?)
        } else if self.accept("if") {
            let condition = self.expression_before("then")?;
            Expr::If(condition, self.expression_before("else")?, self.expression(Level::Whole)?)
        } else if is_name(token.text) {
            let name = self.take().text;
            let unknown = || token.error(format!("`{name}` is not a field or an earlier rule"));
            self.resolve(name).ok_or_else(unknown)?
        } else {
            Expr::Constant(self.constant("an expression")?)
        };
        node(expr, token)
    }

    fn list(&mut self) -> Parsed<Vec<Datum>> {
        self.expect("[")?;
        let mut list = vec![self.constant("a constant")?];
        while self.accept(",") {
            list.push(self.constant("a constant")?);
        }
        self.expect("]")?;
        Ok(list)
    }

    fn constant(&mut self, wanted: &str) -> Parsed<Datum> {
        if self.accept("-") {
            return number("-", self.take());
        }
        let token = self.take();
        match token.text.as_bytes() {
            b"true" => Ok(Datum::Bool(true)),
            b"false" => Ok(Datum::Bool(false)),
            [b'"', ..] => Ok(Datum::Text(token.text.trim_matches('"').into())),
            [b'0'..=b'9', ..] => number("", token),
            _ => Err(token.instead_of(wanted)),
        }
    }

    fn resolve(&self, name: &str) -> Option<Expr> {
        let field = self.fields.iter().position(|&field| field == name).map(Expr::Field);
        field.or_else(|| self.rules.iter().find(|rule| rule.name == name).cloned().map(Expr::Call))
    }

    fn peek(&self) -> Token<'a> {
        self.tokens[0]
    }

    fn take(&mut self) -> Token<'a> {
        let token = self.peek();
        if !token.text.is_empty() {
            self.tokens = &self.tokens[1..];
        }
        token
    }

    fn accept(&mut self, text: &str) -> bool {
        let found = self.peek().text == text;
        if found {
            self.take();
        }
        found
    }

    fn expect(&mut self, text: &str) -> Parsed<()> {
        if self.accept(text) { Ok(()) } else { Err(self.peek().instead_of(&format!("`{text}`"))) }
    }
}

fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_alphabetic() || c == '_') && !KEYWORDS.contains(&text)
}

fn number(sign: &str, digits: Token) -> Parsed<Datum> {
    let text = format!("{sign}{}", digits.text);
    if text.contains('.') {
        text.parse().map(Datum::Float).map_err(|_| digits.instead_of("a number"))
    } else {
        text.parse().map(Datum::Int).map_err(|_| digits.instead_of("an integer of 64 bits"))
    }
}

fn node(expr: Expr, token: Token) -> Parsed<Tree> {
    let height = expr.height();
    check_depth(height, token)?;
    Ok(Box::new(Frozen::new(Node { expr, position: token.position, height })))
}

fn check_depth(depth: usize, token: Token) -> Parsed<()> {
    if depth > MAX_DEPTH {
        return Err(token.error(format!("this rule is nested more than {MAX_DEPTH} deep")));
    }
    Ok(())
}
