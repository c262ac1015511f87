//! Table constructors.

use super::Generator;
use super::assignments::Place;
use super::expressions::Operand;
use super::pools::Pool;
use crate::syntax::Symbol;
use crate::syntax::tree::{Call, Constructor, Expression, Field, Kind, Statement, Variable};
use crate::{Arguments, Op, Register, Template};

/// How many items wait in registers for one `SetList`.
const BATCH: usize = 50;

impl<'a> Generator<'a> {
    pub fn constructor(&mut self, constructor: &Constructor<'a>, to: Register, line: u32) {
        let (fields, spread) = match constructor.fields {
            [fields @ .., Field::Item(last)] if last.spreads() => (fields, Some(last)),
            fields => (fields, None),
        };
        let later = self.later_fields.take_if(|later| std::ptr::eq(later.0, constructor));
        let template = self.template(fields, later.as_ref().map_or(&[], |later| &later.1));
        if constructor.fields.is_empty() {
            return self.code.emit(Op::NewTable { to, template }, constructor.first_line);
        }
        let table = self.reserve(1);
        self.code.emit(Op::NewTable { to: table, template }, constructor.first_line);
        let (first_item, mut stored) = (self.top, 0);
        for field in fields {
            if self.top - first_item == BATCH {
                stored += self.store_items(first_item, stored, false, self.code.last_line());
            }
            match field {
                Field::Item(item) => _ = self.push(item),
                Field::Keyed { key, value, line } => {
                    let mark = self.top;
                    let key = self.pinned_operand(key);
                    self.assign(
                        Place::Index { table: Operand::Register(table), key },
                        value,
                        *line,
                    );
                    self.top = mark;
                }
            }
        }
        if let Some(last) = spread {
            self.push_results(last, None);
        }
        if self.top > first_item {
            self.store_items(first_item, stored, spread.is_some(), line);
        }
        self.load(Operand::Register(table), to, line);
    }

    /// Stores and frees the temporaries from `first` on, and gives their count.
    fn store_items(&mut self, first: usize, start: u32, spreads: bool, line: u32) -> u32 {
        let count = (self.top - first) as u8;
        self.code.emit(
            Op::SetList {
                table: (first - 1) as Register,
                items: Arguments { count, spreads },
                start,
            },
            line,
        );
        self.top = first;
        count.into()
    }

    /// Finds the names in `local t = {}; t.name = value`, so that the table can start with its final shape. It looks
    /// through `setmetatable({}, class)`. A wrong guess costs only room, since a nil field is as good as none.
    pub fn anticipate_fields(
        &mut self,
        variables: &[&Variable],
        values: &[Expression<'a>],
        following: &[Statement<'a>],
    ) {
        let ([variable], [value]) = (variables, values) else { return };
        let table = match value.kind {
            Kind::Call(Call { callee, method: None, arguments: [table, _] })
                if self.last_name(callee) == Some(Symbol::SETMETATABLE) =>
            {
                table
            }
            _ => value,
        };
        let Kind::Table(constructor) = table.kind else { return };
        let assignments = following.iter().filter_map(|statement| match *statement {
            // Those that define functions make a class or a module, which has no shape.
            Statement::Assign { targets, values, .. } if !values[0].is_function() => Some(targets),
            _ => None,
        });
        let names = assignments.flatten().filter_map(|target| match target.kind {
            Kind::Index { table: Expression { kind: Kind::Local(local), .. }, key }
                if std::ptr::eq(*local, *variable) =>
            {
                key.as_string()
            }
            _ => None,
        });
        self.later_fields = Some((constructor, names.collect()));
    }

    fn last_name(&self, expression: &Expression) -> Option<Symbol> {
        match expression.kind {
            Kind::Local(variable) => Some(variable.name),
            Kind::Upvalue(index) => Some(self.function.upvalues[usize::from(index)].name),
            Kind::Index { key, .. } => key.as_string(),
            _ => None,
        }
    }

    fn template(&mut self, fields: &[Field<'a>], later: &[Symbol]) -> u32 {
        let (mut names, mut items) = (Pool::default(), 0);
        for field in fields {
            match field {
                Field::Item(_) => items += 1,
                Field::Keyed { key, .. } => {
                    names.extend(key.as_string().map(|name| self.pools.name(name)))
                }
            }
        }
        names.extend(later.iter().map(|&name| self.pools.name(name)));
        self.pools.template(Template { names: names.into_iter().collect(), items })
    }
}
