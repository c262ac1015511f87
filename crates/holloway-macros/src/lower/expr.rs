//! Expressions without control flow: constants, places, operators and constructors.

use holloway_syntax::{Access, ExprKind, Operator, methods};
use proc_macro2::{Delimiter, Group, Ident, Span, TokenStream};
use quote::{ToTokens, format_ident, quote, quote_spanned};
use syn::ext::IdentExt;
use syn::spanned::Spanned;
use syn::{BinOp, Expr, Result, UnOp, parse_quote};

use super::constant::{scalar_literal, takes_type_from_cast};
use super::scope::copied_name;
use super::{Context, Lowered, Lowering, argument_names, refuse};

/// The expression inside any parentheses.
pub fn bare(expr: &Expr) -> &Expr {
    match expr {
        Expr::Paren(inner) => bare(&inner.expr),
        Expr::Group(inner) => bare(&inner.expr),
        _ => expr,
    }
}

pub fn is_screaming(name: &Ident) -> bool {
    !name.unraw().to_string().contains(char::is_lowercase)
}

pub fn is_capitalised(name: &Ident) -> bool {
    name.unraw().to_string().starts_with(char::is_uppercase)
}

/// Whether this is a place inside a guard, such as `*cell.borrow_mut()`.
fn is_guarded(place: &Expr) -> bool {
    match bare(place) {
        Expr::Field(syn::ExprField { base, .. })
        | Expr::Index(syn::ExprIndex { expr: base, .. })
        | Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr: base, .. }) => is_guarded(base),
        Expr::MethodCall(call) if call.method == "unwrap" => is_guarded(&call.receiver),
        Expr::MethodCall(call) => methods::makes_guard(&call.method.to_string()),
        _ => false,
    }
}

pub fn member_name(member: &syn::Member) -> String {
    match member {
        syn::Member::Named(name) => name.unraw().to_string(),
        syn::Member::Unnamed(index) => index.index.to_string(),
    }
}

/// The operator, and whether it assigns.
pub fn operator(op: &BinOp) -> Option<(Operator, bool)> {
    use Operator::*;
    let text = op.to_token_stream().to_string();
    let comparisons = [("==", Eq), ("!=", Ne), ("<", Lt), ("<=", Le), (">", Gt), (">=", Ge)];
    let arithmetic = [
        ("+", Add),
        ("-", Sub),
        ("*", Mul),
        ("/", Div),
        ("%", Rem),
        ("&", BitAnd),
        ("|", BitOr),
        ("^", BitXor),
        ("<<", Shl),
        (">>", Shr),
    ];
    let find = |list: &[(&str, Operator)], text: &str| {
        list.iter().find(|(symbol, _)| *symbol == text).map(|found| found.1)
    };
    let plain =
        find(&comparisons, &text).or(find(&arithmetic, &text)).map(|operator| (operator, false));
    plain.or_else(|| Some((find(&arithmetic, text.strip_suffix('=')?)?, true)))
}

/// Operands, each with a probe.
#[derive(Default)]
pub struct Operands {
    pub trees: Vec<holloway_syntax::Expr>,
    pub copies: Vec<TokenStream>,
    pub probes: Vec<Ident>,
    pub spans: Vec<Span>,
}

impl Lowering {
    pub(super) fn expr(&mut self, expr: &Expr, context: Context) -> Result<Lowered> {
        let expr = bare(expr);
        let span = expr.span();
        if let Some(literal) = scalar_literal(expr) {
            return Ok(self
                .typed(Lowered::new(span, ExprKind::Literal(literal), quote!((#expr))), context));
        }
        let is_read = !matches!(context, Context::Place(Access::Write | Access::Unknown));
        match expr {
            Expr::Lit(_) | Expr::Const(_) => self.constant(expr),
            // A place behind a guard lasts only as long as the guard, so all its use is native.
            Expr::Field(_) | Expr::Index(_) | Expr::Unary(_) if is_read && is_guarded(expr) => {
                self.outline(expr)
            }
            Expr::Assign(assign) if is_guarded(&assign.left) => self.outline(expr),
            Expr::Binary(binary)
                if is_guarded(&binary.left) && matches!(operator(&binary.op), Some((_, true))) =>
            {
                self.outline(expr)
            }
            Expr::Cast(cast) if takes_type_from_cast(&cast.expr) => self.constant(expr),
            // It may be a function, whose own type no graph can hold.
            Expr::Cast(cast)
                if matches!(bare(&cast.expr), Expr::Path(_)) && !self.is_place(&cast.expr) =>
            {
                self.constant(expr)
            }
            Expr::Array(_)
                if context == Context::Place(Access::Read) && self.is_constant_array(expr) =>
            {
                self.static_place(expr)
            }
            Expr::Path(path) => self.path(path, context),
            Expr::Field(field) => {
                let ((base, copy), member) =
                    (self.expr(&field.base, place(context))?.split(), &field.member);
                Ok(Lowered::new(
                    span,
                    ExprKind::Field(base, member_name(member)),
                    quote!((#copy).#member),
                ))
            }
            Expr::Index(index) => self.index(index, context),
            Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), expr, .. }) => {
                let (pointer, copy) = self.expr(expr, place(context))?.split();
                Ok(Lowered::new(span, ExprKind::Deref(pointer), quote!((*#copy))))
            }
            Expr::Reference(borrow) => {
                self.borrow(span, &borrow.expr, borrow.mutability.is_some(), false)
            }
            Expr::RawAddr(borrow) => {
                let mutable = matches!(borrow.mutability, syn::PointerMutability::Mut(_));
                self.borrow(span, &borrow.expr, mutable, true)
            }
            Expr::Unary(unary) => self.unary(unary),
            Expr::Binary(binary) => self.binary(binary),
            Expr::Assign(assign) => self.assign(assign),
            Expr::Cast(cast) => {
                let ((operand, copy), ty) =
                    (self.expr(&cast.expr, Context::Unknown)?.split(), &cast.ty);
                let (probe, copy) = self.probed(&quote!(#copy as #ty));
                Ok(Lowered::new(span, ExprKind::Cast(operand, self.type_site(&probe)), copy))
            }
            Expr::Tuple(tuple) => {
                self.positional(span, None, &tuple.elems, |items| quote!((#(#items,)*)))
            }
            Expr::Array(array) => {
                self.positional(span, None, &array.elems, |items| quote!([#(#items,)*]))
            }
            Expr::Repeat(repeat) => {
                let ((item, copy), count) =
                    (self.expr(&repeat.expr, Context::Known)?.split(), &repeat.len);
                let (probe, copy) = self.probed(&quote!([#copy; #count]));
                Ok(Lowered::new(span, ExprKind::Repeat(item, self.type_site(&probe)), copy))
            }
            Expr::Struct(literal) => self.structure(literal),
            Expr::Range(range) => self.range(range),
            Expr::Call(call) => self.call(call),
            Expr::MethodCall(call) => self.method_call(call),
            Expr::Macro(call) => self.macro_call(&call.mac, context),
            Expr::Closure(_) => refuse(
                span,
                "a closure can only be the argument of a call here: write a function instead",
            ),
            Expr::Await(_) | Expr::Async(_) => {
                refuse(span, "`async` code cannot be traced: move it into a plain function")
            }
            _ => self.control(expr, context),
        }
    }

    /// Gives a probe to an expression whose type the codewriter cannot work out alone.
    pub(super) fn typed(&mut self, lowered: Lowered, context: Context) -> Lowered {
        if context == Context::Known {
            return lowered;
        }
        let (probe, copy) = self.probed(&lowered.copy);
        let (line, site) = (lowered.tree.line, self.type_site(&probe));
        let kind = ExprKind::Typed(site, Box::new(lowered.tree));
        Lowered { tree: holloway_syntax::Expr { line, kind }, copy }
    }

    pub(super) fn operands<'a>(
        &mut self,
        exprs: impl IntoIterator<Item = &'a Expr>,
    ) -> Result<Operands> {
        let mut operands = Operands::default();
        for expr in exprs {
            let lowered = self.expr(expr, Context::Known)?;
            let (probe, copy) = self.probed(&lowered.copy);
            operands.trees.push(lowered.tree);
            operands.copies.push(copy);
            operands.probes.push(probe);
            operands.spans.push(expr.span());
        }
        Ok(operands)
    }

    pub(super) fn local_named(&self, expr: &Expr) -> Option<(holloway_syntax::LocalId, Ident)> {
        let Expr::Path(syn::ExprPath { qself: None, path, .. }) = bare(expr) else { return None };
        let name = path.get_ident()?;
        Some((self.scope.find(name)?, copied_name(name)))
    }

    pub(super) fn is_place(&self, expr: &Expr) -> bool {
        match bare(expr) {
            Expr::Field(_)
            | Expr::Index(_)
            | Expr::Unary(syn::ExprUnary { op: UnOp::Deref(_), .. }) => true,
            Expr::Path(path) => self.local_named(expr).is_some() || Self::may_be_static(path),
            _ => false,
        }
    }

    fn path(&mut self, path: &syn::ExprPath, context: Context) -> Result<Lowered> {
        if let Some((local, name)) = self.local_named(&Expr::Path(path.clone())) {
            return Ok(Lowered::new(path.span(), ExprKind::Local(local), quote!(#name)));
        }
        // What is visibly written to is a copy of a constant.
        let is_shared = matches!(context, Context::Place(Access::Read | Access::Unknown));
        match is_shared && Self::may_be_static(path) {
            true => self.static_place(&Expr::Path(path.clone())),
            false => self.constant(path),
        }
    }

    /// Lowers an expression that is used as a place. If it is a temporary, it must not need dropping.
    pub(super) fn held(&mut self, expr: &Expr, access: Access) -> Result<Lowered> {
        let mut lowered = self.expr(expr, Context::Place(access))?;
        if matches!(bare(expr), Expr::Call(_) | Expr::MethodCall(_) | Expr::Macro(_) | Expr::Try(_))
        {
            let held = format_ident!("__held", span = bare(expr).span());
            let (copy, check) = (&lowered.copy, drop_check(&held));
            lowered.copy = quote!(({ let #held = #copy; #check #held }));
        }
        Ok(lowered)
    }

    fn borrow(&mut self, span: Span, place: &Expr, mutable: bool, raw: bool) -> Result<Lowered> {
        // Such a borrow is promoted to a static, so it may outlive the function.
        if !mutable && !raw && self.is_constant_data(place) {
            return self.constant(&quote_spanned!(span=> &#place));
        }
        let (place, copy) =
            self.held(place, if mutable { Access::Write } else { Access::Read })?.split();
        let copy = match (raw, mutable) {
            (false, false) => quote!((&#copy)),
            (false, true) => quote!((&mut #copy)),
            (true, false) => quote!((&raw const #copy)),
            (true, true) => quote!((&raw mut #copy)),
        };
        Ok(Lowered::new(span, ExprKind::Borrow { place, mutable, raw }, copy))
    }

    fn index(&mut self, index: &syn::ExprIndex, context: Context) -> Result<Lowered> {
        let access = if let Context::Place(access) = context { access } else { Access::Read };
        let (base, base_copy) = self.held(&index.expr, access)?.split();
        let Operands { mut trees, copies, probes, .. } = self.operands([&*index.index])?;
        let (address, mutability) = (self.probe(), (access == Access::Write).then(|| quote!(mut)));
        let (result, copy) =
            self.probed(&quote!(&#mutability (*__hw::at(#address, &#base_copy))[#(#copies)*]));

        let names = argument_names([index.expr.span(), index.index.span()]);
        let (pointer, position) = (&names[0], &names[1]);
        let element = [
            spanned_group(Delimiter::Parenthesis, quote!(*#pointer.0), index.expr.span()),
            spanned_group(Delimiter::Bracket, quote!(#position), index.bracket_token.span.join()),
        ];
        let closure = quote!(|#pointer, #position| unsafe { &#mutability #(#element)* });
        let native = self.native(index.span(), &[address, probes[0].clone()], &result, closure)?;
        let kind = ExprKind::Index { base, index: Box::new(trees.remove(0)), access, native };
        Ok(Lowered::new(index.span(), kind, quote!((*#copy))))
    }

    fn unary(&mut self, unary: &syn::ExprUnary) -> Result<Lowered> {
        let op = unary.op;
        let operator = if matches!(op, UnOp::Neg(_)) { Operator::Neg } else { Operator::Not };
        let Operands { trees: operands, copies, probes, spans } = self.operands([&*unary.expr])?;
        let (result, copy) = self.probed(&quote!(#op #(#copies)*));
        let names = argument_names(spans);
        let native = Some(self.native(
            unary.span(),
            &probes,
            &result,
            quote!(|#(#names)*| #op #(#names)*),
        )?);
        Ok(Lowered::new(unary.span(), ExprKind::Operator { operator, operands, native }, copy))
    }

    fn binary(&mut self, binary: &syn::ExprBinary) -> Result<Lowered> {
        let (span, op) = (binary.span(), binary.op);
        let Some((operator, assigns)) = operator(&op) else {
            let (left, left_copy) = self.expr(&binary.left, Context::Known)?.split();
            let (right, right_copy) = self.expr(&binary.right, Context::Known)?.split();
            let kind = if matches!(op, BinOp::And(_)) {
                ExprKind::And(left, right)
            } else {
                ExprKind::Or(left, right)
            };
            return Ok(Lowered::new(span, kind, quote!((#left_copy #op #right_copy))));
        };
        if operator.is_comparison() {
            return self.comparison(binary, operator);
        }
        let names = argument_names([binary.left.span(), binary.right.span()]);
        let (a, b) = (&names[0], &names[1]);
        if assigns {
            let (place, place_copy) =
                self.expr(&binary.left, Context::Place(Access::Write))?.split();
            let (address, place_copy) = self.probed(&quote!(&mut #place_copy));
            let Operands { mut trees, copies, mut probes, .. } = self.operands([&*binary.right])?;
            let (result, copy) = self.probed(&quote!(*#place_copy #op #(#copies)*));
            probes.insert(0, address);
            let target = quote_spanned!(binary.left.span()=> *#a);
            let native = self.native(span, &probes, &result, quote!(|#a, #b| #target #op #b))?;
            let value = Box::new(trees.remove(0));
            return Ok(Lowered::new(
                span,
                ExprKind::Compound { operator, place, value, native },
                copy,
            ));
        }
        let Operands { trees: operands, copies, probes, .. } =
            self.operands([&*binary.left, &*binary.right])?;
        let (left, right) = (&copies[0], &copies[1]);
        let (result, copy) = self.probed(&quote!(#left #op #right));
        let native = Some(self.native(span, &probes, &result, quote!(|#a, #b| #a #op #b))?);
        Ok(Lowered::new(span, ExprKind::Operator { operator, operands, native }, copy))
    }

    /// Comparisons borrow their operands.
    fn comparison(&mut self, binary: &syn::ExprBinary, operator: Operator) -> Result<Lowered> {
        let (span, op, sides) = (binary.span(), binary.op, [&*binary.left, &*binary.right]);
        let with_number = scalar_literal(sides[1]).is_some();
        let left = self.held(sides[0], Access::Read)?;
        let right = if with_number {
            self.expr(sides[1], Context::Known)?
        } else {
            self.held(sides[1], Access::Read)?
        };
        let (left_copy, right_copy, operands) =
            (left.copy, right.copy, vec![left.tree, right.tree]);
        if with_number {
            let kind = ExprKind::Operator { operator, operands, native: None };
            return Ok(Lowered::new(span, kind, quote!((#left_copy #op #right_copy))));
        }
        let ((a, left_copy), (b, right_copy)) =
            (self.probed(&quote!(&#left_copy)), self.probed(&quote!(&#right_copy)));
        let (result, copy) = self.probed(&quote!(*#left_copy #op *#right_copy));
        let native = Some(self.native(span, &[a, b], &result, quote!(|__a, __b| *__a #op *__b))?);
        Ok(Lowered::new(span, ExprKind::Operator { operator, operands, native }, copy))
    }

    fn assign(&mut self, assign: &syn::ExprAssign) -> Result<Lowered> {
        let right = &assign.right;
        let targets = match bare(&assign.left) {
            Expr::Infer(_) => return self.expr(&parse_quote!({ let _ = #right; }), Context::Known),
            Expr::Tuple(tuple)
                if !tuple.elems.iter().any(|item| matches!(item, Expr::Range(_))) =>
            {
                &tuple.elems
            }
            Expr::Tuple(_) | Expr::Array(_) | Expr::Struct(_) | Expr::Call(_) => {
                return refuse(
                    assign.span(),
                    "only a whole tuple can be taken apart here: use `let`, then assign each part",
                );
            }
            place => {
                let (place, place_copy) = self.expr(place, Context::Place(Access::Write))?.split();
                let (value, value_copy) = self.expr(right, Context::Unknown)?.split();
                let copy = quote!((#place_copy = #value_copy));
                return Ok(Lowered::new(assign.span(), ExprKind::Assign { place, value }, copy));
            }
        };
        let parts = argument_names(targets.iter().map(Spanned::span));
        let targets = targets.iter();
        self.expr(
            &parse_quote!({ let (#(#parts,)*) = #right; #(#targets = #parts;)* }),
            Context::Known,
        )
    }

    pub(super) fn positional<'a>(
        &mut self,
        span: Span,
        name: Option<String>,
        items: impl IntoIterator<Item = &'a Expr>,
        copy: impl FnOnce(&[TokenStream]) -> TokenStream,
    ) -> Result<Lowered> {
        let fields = items.into_iter().enumerate().map(|(index, item)| (index.to_string(), item));
        self.construct(span, name, fields, None, |copies, _| copy(copies))
    }

    fn construct<'a>(
        &mut self,
        span: Span,
        name: Option<String>,
        items: impl Iterator<Item = (String, &'a Expr)>,
        rest: Option<&Expr>,
        copy: impl FnOnce(&[TokenStream], Option<TokenStream>) -> TokenStream,
    ) -> Result<Lowered> {
        let (mut fields, mut copies) = (Vec::new(), Vec::new());
        for (member, item) in items {
            let lowered = self.expr(item, Context::Known)?;
            fields.push((member, lowered.tree));
            copies.push(lowered.copy);
        }
        let (rest, rest_copy) =
            rest.map(|rest| self.held(rest, Access::Read)).transpose()?.map(Lowered::split).unzip();
        let (probe, copy) = self.probed(&copy(&copies, rest_copy));
        Ok(Lowered::new(
            span,
            ExprKind::Construct { ty: self.type_site(&probe), name, fields, rest },
            copy,
        ))
    }

    fn structure(&mut self, literal: &syn::ExprStruct) -> Result<Lowered> {
        let path = syn::ExprPath {
            attrs: Vec::new(),
            qself: literal.qself.clone(),
            path: literal.path.clone(),
        };
        let fields = literal.fields.iter().map(|field| (member_name(&field.member), &field.expr));
        let members = literal.fields.iter().map(|field| &field.member);
        self.construct(
            literal.span(),
            Some(last_name(&literal.path)),
            fields,
            literal.rest.as_deref(),
            |copies, rest| {
                let rest = rest.into_iter();
                quote!(#path { #(#members: #copies,)* #(..#rest)* })
            },
        )
    }

    fn range(&mut self, range: &syn::ExprRange) -> Result<Lowered> {
        let (span, limits) = (range.span(), range.limits);
        if let (syn::RangeLimits::Closed(_), Some(start), Some(end)) =
            (limits, &range.start, &range.end)
        {
            let Operands { trees, copies, probes, .. } = self.operands([&**start, &**end])?;
            let (low, high) = (&copies[0], &copies[1]);
            let (result, copy) = self.probed(&quote!(#low..=#high));
            let native =
                self.native(span, &probes, &result, quote!(|__start, __end| __start..=__end))?;
            return Ok(Lowered::new(span, ExprKind::Native { args: trees, native }, copy));
        }
        let ends = [("start", &range.start), ("end", &range.end)];
        let fields =
            ends.into_iter().filter_map(|(name, end)| Some((name.to_owned(), end.as_deref()?)));
        self.construct(span, None, fields, None, |copies, _| {
            let (start, end) = copies.split_at(usize::from(range.start.is_some()));
            quote!(#(#start)* #limits #(#end)*)
        })
    }
}

/// The context of the base of a place expression.
fn place(context: Context) -> Context {
    if matches!(context, Context::Place(_)) { context } else { Context::Place(Access::Read) }
}

pub fn last_name(path: &syn::Path) -> String {
    path.segments.last().expect("a path has a segment").ident.unraw().to_string()
}

pub fn spanned_group(delimiter: Delimiter, tokens: TokenStream, span: Span) -> Group {
    let mut group = Group::new(delimiter, tokens);
    group.set_span(span);
    group
}

/// A statement that fails to compile, at `name`, if that variable visibly needs dropping.
pub fn drop_check(name: &Ident) -> TokenStream {
    quote_spanned!(name.span()=> __hw::Held::of(&#name).ownership().accept();)
}
