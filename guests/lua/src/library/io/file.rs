//! File handles, and their methods.

use std::io::SeekFrom;

use holloway::gc::{self, Gc};

use super::read;
use crate::host::stream::{Buffering, INPUT_BYTES, Stream};
use crate::host::streams::Shared;
use crate::library::os::{ending, failure, success_or_failure};
use crate::library::{define, module};
use crate::metamethods::{Event, set_metatable};
use crate::native::Call;
use crate::state::State;
use crate::unwind::{Outcome, Unwind};
use crate::userdata::UserData;
use crate::value::Value;
use crate::values::Values;

/// The name of the type, and the key of its metatable in the registry.
const NAME: &str = "FILE*";

/// A userdata that holds a [`Shared`] stream.
#[derive(Clone, Copy)]
pub struct File(Gc<UserData>);

/// Makes the metatable of files.
pub fn register(state: Gc<State>) {
    let methods = module(
        state,
        &[
            ("close", |call| Ok(File::open_argument(call)?.close())),
            ("flush", flush),
            ("lines", |call| {
                Ok(Values::one(read::iterator(call, File::open_argument(call)?, false)?))
            }),
            ("read", |call| read::read(call, File::open_argument(call)?, 1)),
            ("seek", seek),
            ("setvbuf", set_buffering),
            ("write", |call| File::open_argument(call)?.write(call, 1)),
        ],
    );
    let metatable = state.registered_table(NAME);
    metatable.set_field(state.event_name(Event::Index), Value::Table(methods));
    metatable.set_field(state.event_name(Event::Name), Value::string(NAME));
    define(state, metatable, &[("__gc", release), ("__close", release), ("__tostring", describe)]);
}

impl File {
    /// It is never closed, so it needs no finaliser.
    pub fn standard(state: Gc<State>, stream: &Shared) -> File {
        let file = File(UserData::new(stream.clone(), 0));
        file.0.metatable.set(Some(state.registered_table(NAME)));
        file
    }

    /// Finalisers cost the collector time, so a file that can simply be dropped gets none.
    pub fn new(state: Gc<State>, stream: Stream) -> File {
        let needs_closing = stream.needs_closing();
        let file = File::standard(state, &Shared::new(stream));
        if needs_closing {
            set_metatable(state, file.value(), file.0.metatable.get());
        }
        gc::add_pressure(INPUT_BYTES);
        file
    }

    pub fn of(value: Value) -> Option<File> {
        match value {
            Value::UserData(data) if data.content::<Shared>().is_some() => Some(File(data)),
            _ => None,
        }
    }

    fn argument(call: Call) -> Outcome<File> {
        File::of(call.get(0)).ok_or_else(|| call.wrong_type(0, NAME))
    }

    pub fn open_argument(call: Call) -> Outcome<File> {
        File::argument(call)?.expect_open()
    }

    pub fn expect_open(self) -> Outcome<File> {
        if self.is_closed() {
            Err(Unwind::library("attempt to use a closed file"))
        } else {
            Ok(self)
        }
    }

    pub fn value(self) -> Value {
        Value::UserData(self.0)
    }

    pub fn stream(&self) -> &Shared {
        self.0.content().expect("a file holds a stream")
    }

    pub fn is_closed(self) -> bool {
        self.stream().lock().is_closed()
    }

    pub fn close(self) -> Values {
        if self.stream().is_standard() {
            return Values::two(Value::Nil, Value::string("cannot close standard file"));
        }
        let closed = self.stream().lock().close();
        match closed {
            Ok(Some(status)) => ending(status),
            closed => success_or_failure(closed.map(drop), None),
        }
    }

    /// Writes the arguments from the one at `first` on.
    pub fn write(self, call: Call, first: usize) -> Outcome<Values> {
        let mut written = Ok(());
        for index in first..call.count() {
            let write = |bytes: &[u8]| written.and_then(|()| self.stream().lock().write(bytes));
            written = match call.get(index) {
                Value::Int(int) => write(itoa::Buffer::new().format(int).as_bytes()),
                // Unlike `tostring`, this does not mark a whole float as one.
                Value::Float(_) => {
                    let text = call.string(index)?;
                    write(text.units().strip_suffix(b".0").unwrap_or(text.units()))
                }
                _ => write(call.string(index)?.units()),
            };
        }
        Ok(written.map_or_else(|error| failure(&error, None), |()| Values::one(self.value())))
    }
}

fn flush(call: Call) -> Outcome<Values> {
    Ok(success_or_failure(File::open_argument(call)?.stream().lock().flush(), None))
}

fn seek(call: Call) -> Outcome<Values> {
    let file = File::open_argument(call)?;
    let (origin, offset) =
        (call.option(1, Some("cur"), &["set", "cur", "end"])?, call.integer_or(2, 0)?);
    // The system takes the offset as signed, and refuses one that is negative.
    let target =
        [SeekFrom::Start(offset as u64), SeekFrom::Current(offset), SeekFrom::End(offset)][origin];
    let position = file.stream().lock().seek(target);
    Ok(position.map_or_else(|error| failure(&error, None), |at| Values::one(Value::Int(at as i64))))
}

fn set_buffering(call: Call) -> Outcome<Values> {
    let file = File::open_argument(call)?;
    let choice = call.option(1, None, &["no", "full", "line"])?;
    // The size is only a hint.
    call.integer_or(2, 0)?;
    let buffering = [Buffering::None, Buffering::Full, Buffering::Line][choice];
    Ok(success_or_failure(file.stream().lock().set_buffering(buffering), None))
}

fn release(call: Call) -> Outcome<Values> {
    File::argument(call)?.close();
    Ok(Values::none())
}

fn describe(call: Call) -> Outcome<Values> {
    let file = File::argument(call)?;
    let place = if file.is_closed() {
        "closed".into()
    } else {
        format!("{:#x}", Gc::identity_hash(file.0))
    };
    Ok(Values::one(Value::string(format!("file ({place})"))))
}
