//! A bank whose customers write their standing orders in Lua.
//!
//! An order gets its account and a few libraries, and limited time and memory. One that fails harms no other.

use std::error::Error as StdError;
use std::fmt;
use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::Duration;

use holloway_lua::{
    Error, ErrorKind, Lua, LuaOptions, Result, StdLib, UserData, UserDataRefMut, UserDataRegistry,
};

/// Each has a name, the milliseconds that it may take, and its source.
const ORDERS: [(&str, u64, &str); 6] = [
    (
        "rent",
        60_000,
        "account:pay(payees.landlord, 700); return 'paid, leaving ' .. account.balance",
    ),
    ("yacht", 60_000, "account:pay(payees.shipyard, 90000)"),
    (
        "careful",
        60_000,
        "local _, why = pcall(account.pay, account, payees.shipyard, 400)
         return 'skipped: ' .. why",
    ),
    ("refund", 60_000, "account:pay(payees.landlord, -700)"),
    ("hoard", 60_000, "local all = 'gold'; while true do all = all .. all end"),
    ("dither", 50, "while true do pcall(function() while true do end end) end"),
];

struct Account {
    balance: u64,
}

#[derive(Debug)]
struct Overdraft {
    shortfall: u64,
}

impl fmt::Display for Overdraft {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} short", self.shortfall)
    }
}

impl StdError for Overdraft {}

impl UserData for Account {
    fn register(registry: &mut UserDataRegistry<Account>) {
        registry.add_field_method_get("balance", |_, this| Ok(this.balance));
        registry.add_method_mut(
            "pay",
            |_, this, (mut payee, amount): (UserDataRefMut<Account>, u64)| {
                if amount > this.balance {
                    return Err(Error::external(Overdraft { shortfall: amount - this.balance }));
                }
                this.balance -= amount;
                payee.balance += amount;
                Ok(())
            },
        );
    }
}

/// Interrupts the state if `work` takes too long.
fn with_deadline<R>(lua: &Lua, patience: Duration, work: impl FnOnce() -> R) -> R {
    let (handle, (done, waiting)) = (lua.interrupt_handle(), mpsc::channel::<()>());
    let result = thread::scope(|scope| {
        scope.spawn(move || {
            if waiting.recv_timeout(patience) == Err(RecvTimeoutError::Timeout) {
                handle.interrupt();
            }
        });
        let _done = done;
        work()
    });
    // The time may have run out just as the work ended.
    lua.interrupt_handle().cancel();
    result
}

/// Runs each order, and writes what came of it.
pub fn run(out: &mut impl Write) -> Result<()> {
    let libraries = StdLib::STRING | StdLib::TABLE | StdLib::MATH;
    let lua = Lua::new_with(libraries, LuaOptions::new().binary_chunks(false))?;
    lua.set_memory_limit(Some(4 << 20));

    let account = lua.create_userdata(Account { balance: 1000 })?;
    let payees = ["landlord", "shipyard"].map(|name| (name, Account { balance: 0 }));
    lua.globals().set("account", &account)?;
    lua.globals().set("payees", lua.create_table_from(payees)?)?;

    for (name, milliseconds, source) in ORDERS {
        let order = lua.load(source).set_name(format!("={name}")).into_function()?;
        let patience = Duration::from_millis(milliseconds);
        let outcome = match with_deadline(&lua, patience, || order.call::<Option<String>>(())) {
            Ok(note) => note.unwrap_or_default(),
            Err(error) => match (error.kind(), error.downcast_ref()) {
                (_, Some(Overdraft { shortfall })) => format!("offer a loan of {shortfall}"),
                (ErrorKind::Memory, _) => "took too much memory".to_owned(),
                (ErrorKind::Interrupted, _) => "took too long".to_owned(),
                _ => error.to_string(),
            },
        };
        writeln!(out, "{name}: {outcome}")?;
    }
    Ok(writeln!(out, "balance: {}", account.borrow::<Account>()?.balance)?)
}

fn main() -> Result<()> {
    run(&mut io::stdout())
}
