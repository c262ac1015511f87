//! Literals, constants and statics: what is known before the function runs.

use holloway_syntax::{ExprKind, Literal};
use proc_macro2::Ident;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Lit, Result, UnOp};

use super::expr::{bare, is_capitalised, is_screaming, last_name, operator};
use super::{Lowered, Lowering};

/// The value of a number, `bool`, `char` or byte literal, perhaps negated.
pub fn scalar_literal(expr: &Expr) -> Option<Literal> {
    let float = |digits: &str| {
        let (single, double) = (digits.parse::<f32>().ok()?, digits.parse::<f64>().ok()?);
        Some(Literal::Float { single: single.to_bits(), double: double.to_bits() })
    };
    match bare(expr) {
        Expr::Lit(literal) => match &literal.lit {
            Lit::Int(int) if int.suffix().starts_with('f') => float(int.base10_digits()),
            Lit::Int(int) => int.base10_parse().ok().map(Literal::Int),
            Lit::Float(number) => float(number.base10_digits()),
            Lit::Bool(flag) => Some(Literal::Int(flag.value.into())),
            Lit::Char(letter) => Some(Literal::Int(u32::from(letter.value()).into())),
            Lit::Byte(byte) => Some(Literal::Int(byte.value().into())),
            _ => None,
        },
        Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_), expr, .. }) => {
            Some(match scalar_literal(expr)? {
                Literal::Int(value) => Literal::Int(-value),
                Literal::Float { single, double } => {
                    Literal::Float { single: single ^ 1 << 31, double: double ^ 1 << 63 }
                }
            })
        }
        _ => None,
    }
}

/// Whether a cast gives this operand its type, as it does in `300 as u16`. A probe would hide that.
pub fn takes_type_from_cast(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Lit(_) => true,
        Expr::Unary(unary) => {
            !matches!(unary.op, UnOp::Deref(_)) && takes_type_from_cast(&unary.expr)
        }
        Expr::Block(block) => {
            matches!(&block.block.stmts[..], [syn::Stmt::Expr(tail, None)] if takes_type_from_cast(tail))
        }
        _ => false,
    }
}

impl Lowering {
    /// The closure is a safe context, so that a `static mut` is an error and is never folded.
    pub(super) fn constant(&mut self, expr: &dyn ToTokens) -> Result<Lowered> {
        let (probe, copy) = self.probed(&expr.to_token_stream());
        let site = self.native(expr.span(), &[], &probe, quote!(|| #expr))?;
        Ok(Lowered::new(expr.span(), ExprKind::Constant(site), copy))
    }

    /// Whether by its name this may be a `static`, whose address matters.
    pub(super) fn may_be_static(path: &syn::ExprPath) -> bool {
        let mut names = path.path.segments.iter().rev().map(|segment| &segment.ident);
        let is_type = |name: &Ident| is_capitalised(name) || super::call::is_primitive(name);
        path.qself.is_none()
            && names.next().is_some_and(is_screaming)
            && !names.next().is_some_and(is_type)
    }

    /// Whether rustc promotes a borrow of this to a static. A wrong yes is an error in the site.
    pub(super) fn is_constant_data(&self, expr: &Expr) -> bool {
        let is_constant = |part| self.is_constant_data(part);
        match bare(expr) {
            Expr::Lit(_) | Expr::Const(_) => true,
            Expr::Path(_) => self.local_named(expr).is_none(),
            Expr::Array(syn::ExprArray { elems, .. })
            | Expr::Tuple(syn::ExprTuple { elems, .. }) => elems.iter().all(is_constant),
            Expr::Call(call) => {
                matches!(bare(&call.func), Expr::Path(path) if last_name(&path.path).starts_with(char::is_uppercase))
                    && call.args.iter().all(is_constant)
            }
            Expr::Struct(literal) => literal
                .fields
                .iter()
                .map(|field| &field.expr)
                .chain(literal.rest.as_deref())
                .all(is_constant),
            Expr::Range(range) => {
                matches!(range.limits, syn::RangeLimits::HalfOpen(_))
                    && range.start.iter().chain(&range.end).all(|end| is_constant(end))
            }
            // Between two names, the operator may be a call.
            Expr::Binary(syn::ExprBinary { left, op, right, .. }) => {
                operator(op).is_some()
                    && is_constant(left)
                    && is_constant(right)
                    && (scalar_literal(left).is_some() || scalar_literal(right).is_some())
            }
            Expr::Unary(syn::ExprUnary { op: UnOp::Neg(_) | UnOp::Not(_), expr, .. })
            | Expr::Reference(syn::ExprReference { mutability: None, expr, .. })
            | Expr::Cast(syn::ExprCast { expr, .. })
            | Expr::Repeat(syn::ExprRepeat { expr, .. }) => is_constant(expr),
            _ => false,
        }
    }

    pub(super) fn is_constant_array(&self, expr: &Expr) -> bool {
        matches!(bare(expr), Expr::Array(_)) && self.is_constant_data(expr)
    }

    /// The place of a static, or of constant data that is promoted to one.
    pub(super) fn static_place(&mut self, data: &Expr) -> Result<Lowered> {
        let (address, copy) = self.constant(&quote_spanned!(data.span()=> &#data))?.split();
        Ok(Lowered::new(data.span(), ExprKind::Deref(address), quote!((*#copy))))
    }
}
