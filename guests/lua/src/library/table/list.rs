//! A value that the library takes for a list: a table, or anything with the right metamethods.

use holloway::gc::Root;
use holloway::{Jit, gc, jit};

use crate::context::Context;
use crate::metamethods::Event;
use crate::native::Call;
use crate::table::Table;
use crate::unwind::{Outcome, Unwind};
use crate::value::Value;

#[derive(Clone, Copy, Jit)]
pub struct List {
    pub context: Context,
    pub value: Value,
}

/// What a function does to a list.
#[derive(Clone, Copy, Jit)]
pub enum Access {
    Read,
    Write,
    ReadAndMeasure,
    All,
}

#[jit]
impl List {
    #[inline(always)]
    pub fn new(context: Context, value: Value) -> List {
        List { context, value }
    }

    #[inline(always)]
    pub fn argument(call: Call, index: usize, access: Access) -> Outcome<List> {
        let value = call.get(index);
        if !matches!(value, Value::Table(_)) {
            check_metamethods(call, index, access)?;
        }
        Ok(List::new(call.context(), value))
    }

    /// The table, if it has no metatable. Any call of Lua code may change that.
    #[inline(always)]
    pub fn plain(self) -> Option<Table> {
        match self.value {
            Value::Table(table) if table.metatable().is_none() => Some(table),
            _ => None,
        }
    }

    #[inline(always)]
    pub fn length(self) -> Outcome<i64> {
        if let Some(table) = self.plain() {
            return Ok(table.border());
        }
        match self.context.length(self.value)?.to_integer() {
            Some(length) => Ok(length),
            None => Err(Unwind::library("object length is not an integer")),
        }
    }

    #[inline(always)]
    pub fn get(self, key: i64) -> Outcome {
        match self.plain() {
            Some(table) => Ok(table.get_item(key)),
            None => self.context.index(self.value, Value::Int(key)),
        }
    }

    #[inline(always)]
    pub fn set(self, key: i64, value: Value) -> Outcome<()> {
        let Some(table) = self.plain() else {
            return self.context.set_index(self.value, Value::Int(key), value);
        };
        table.set_item(key, value);
        Ok(())
    }

    /// Copies `count` items of `source`, from the key `from` on, to the key `to` on. No key may overflow.
    #[inline]
    pub fn copy_from(
        self,
        source: List,
        from: i64,
        to: i64,
        count: i64,
        backwards: bool,
    ) -> Outcome<()> {
        if let (Some(target), Some(source)) = (self.plain(), source.plain())
            && target.move_items(to, source, from, count)
        {
            return Ok(());
        }
        self.copy_each(source, from, to, count, backwards)
    }
}

impl List {
    /// Keeps an item from being finalised while metamethods run, since they may leave it in no table. The
    /// collector does not count what only native code refers to.
    #[inline]
    pub fn keep(self, item: Value) -> Option<Root<Value>> {
        self.plain().is_none().then(|| Root::new(item))
    }

    fn copy_each(
        self,
        source: List,
        from: i64,
        to: i64,
        count: i64,
        backwards: bool,
    ) -> Outcome<()> {
        for step in 0..count {
            let offset = if backwards { count - 1 - step } else { step };
            self.set(to + offset, source.get(from + offset)?)?;
            poll_now_and_then(step);
        }
        Ok(())
    }
}

/// Lets a loop that a program can make endless be interrupted, and keeps it within the heap's limit.
#[inline(always)]
pub fn poll_now_and_then(turn: i64) {
    if turn & 1023 == 1023 {
        gc::poll();
    }
}

#[cold]
fn check_metamethods(call: Call, index: usize, access: Access) -> Outcome<()> {
    let needed: &[Event] = match access {
        Access::Read => &[Event::Index],
        Access::Write => &[Event::NewIndex],
        Access::ReadAndMeasure => &[Event::Index, Event::Length],
        Access::All => &[Event::Index, Event::NewIndex, Event::Length],
    };
    let lacks = |&event: &Event| call.state.metamethod(call.get(index), event).is_nil();
    if needed.iter().any(lacks) { Err(call.wrong_type(index, "table")) } else { Ok(()) }
}
