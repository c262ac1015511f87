//! A back end with all that the runtime would give it: a handler, roots, and a native callee.

use std::cell::RefCell;
use std::rc::{Rc, Weak};

use holloway_backend::{Backend, CodeId, EntryId, ExitId, Handler, Linkage, Options, Words};
use holloway_gc::{Pins, Relocator, Roots};
use holloway_ir::eval::Panicked;
use holloway_ir::{Type, verify};

use crate::{parse, run};

/// Why Rust code is running.
#[derive(Clone, Copy, PartialEq, Debug)]
pub enum Event {
    Call(EntryId),
    Finish(ExitId),
    /// A trace has called `NATIVE`, a packed function of one word, or `NATIVE_C`.
    Native,
}

type Reaction = Rc<dyn Fn(&World, Event, &mut Words) -> Result<(), Panicked>>;

pub struct World {
    pub backend: Backend,
    reaction: RefCell<Reaction>,
    events: RefCell<Vec<Event>>,
}

thread_local! {
    static CURRENT: RefCell<Weak<World>> = const { RefCell::new(Weak::new()) };
}

/// A compiled trace, with its guards in order.
pub struct Code {
    pub id: CodeId,
    pub guards: Vec<ExitId>,
}

impl World {
    pub fn new() -> Rc<World> {
        World::with(Options { check: true, ..Options::default() })
    }

    pub fn with(options: Options) -> Rc<World> {
        let world = Rc::new(World {
            backend: Backend::for_host(options).unwrap(),
            reaction: RefCell::new(Rc::new(|_, event, _| panic!("{event:?} was not expected"))),
            events: RefCell::default(),
        });
        world.backend.set_handler(Rc::downgrade(&world) as Weak<dyn Handler>);
        holloway_gc::set_roots(Some(world.clone()));
        CURRENT.set(Rc::downgrade(&world));
        world
    }

    pub fn react(&self, to: impl Fn(&World, Event, &mut Words) -> Result<(), Panicked> + 'static) {
        self.reaction.replace(Rc::new(to));
    }

    /// What has happened since this was last asked.
    pub fn events(&self) -> Vec<Event> {
        self.events.take()
    }

    fn on(&self, event: Event, words: &mut Words) -> Result<(), Panicked> {
        self.events.borrow_mut().push(event);
        let reaction = self.reaction.borrow().clone();
        reaction(self, event, words)
    }

    pub fn link(&self, text: &str, linkage: Linkage) -> Code {
        let text = text.replace("NATIVE_C", &format!("{}", native_c as *const () as usize));
        let module = parse(&text.replace("NATIVE", &format!("{}", native as *const () as usize)));
        verify(&module.root, &module.descrs).unwrap();
        let id = self.backend.compile(&module.root, &module.descrs, linkage).unwrap();
        Code { id, guards: module.root.guards().map(|(at, _)| ExitId { code: id, at }).collect() }
    }

    pub fn root(&self, text: &str) -> Code {
        self.link(text, Linkage::default())
    }

    pub fn bridge(&self, guard: ExitId, text: &str, jump_to: Option<CodeId>) -> Code {
        self.link(text, Linkage { origin: Some(guard), jump_to, ..Linkage::default() })
    }

    /// Makes the next entry, with a root for it.
    pub fn function(&self, params: &[Type], results: &[Type], text: &str) -> (EntryId, Code) {
        let entry = self.backend.new_entry(params, results);
        let code = self.root(text);
        self.backend.set_entry(entry, Some(code.id));
        (entry, code)
    }

    /// The position of the guard that a run leaves by, unless it finishes, and what it delivers.
    pub fn run(&self, code: &Code, args: &[u64]) -> (Option<usize>, Vec<u64>) {
        let (exit, delivered) = run(&self.backend, code.id, args);
        (code.guards.iter().position(|&guard| guard == exit), delivered)
    }
}

extern "C" fn native(word: &mut u64) -> u32 {
    let world = CURRENT.with_borrow(Weak::upgrade).unwrap();
    let mut words = Words::from_slice(&[*word]);
    let outcome = world.on(Event::Native, &mut words);
    crate::processor::trample();
    *word = words[0];
    outcome.is_err().into()
}

extern "C" fn native_c(mut word: u64) -> u64 {
    assert_eq!(native(&mut word), 0, "a C function cannot panic");
    word
}

impl Handler for World {
    fn call(&self, entry: EntryId, words: &mut Words) -> Result<(), Panicked> {
        self.on(Event::Call(entry), words)
    }

    fn finish_call(&self, exit: ExitId, words: &mut Words) -> Result<(), Panicked> {
        self.on(Event::Finish(exit), words)
    }
}

impl Roots for World {
    fn pin(&self, pins: &mut Pins) {
        self.backend.pin(pins);
    }

    fn relocate(&self, relocator: &mut Relocator<'_>) {
        self.backend.relocate(relocator);
    }

    fn heap_changed(&self) {}
}
