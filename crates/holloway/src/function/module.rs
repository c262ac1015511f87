//! The owner of code memory, and its table of functions.

use std::borrow::Cow;
use std::cell::{Cell, OnceCell, RefCell};
use std::fmt;
use std::rc::Rc;

use holloway_backend::{Backend, CodeId, EntryId, Linkage, Options};
use holloway_ir::{self as ir, Abi, CallDescr, CallId, Cfg, Descrs, Effects, Trace};
use holloway_opt::Passes;
use smallvec::SmallVec;

use super::nominate::{Adapter, Nominator};
use super::value::Owner;
use super::{Builder, Error, ErrorKind, Type};

/// Functions that can call one another, and the memory for their code.
///
/// The memory is mapped at the first compilation, and freed when the module and each [`Builder`] and
/// [`Function`](super::Function) from it have been dropped. All of these stay on their thread:
///
/// ```compile_fail,E0277
/// let module = holloway::function::Module::new().unwrap();
/// std::thread::spawn(move || drop(module));
/// ```
pub struct Module(pub(super) Rc<Shared>);

/// A function of one [`Module`], whether or not it has been compiled.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct FunctionId {
    owner: Owner,
    pub(super) entry: EntryId,
    /// Their count, so that a builder which refuses a call can still give as many.
    pub(super) results: u8,
}

pub(super) struct Shared {
    owner: Owner,
    pub backend: Backend,
    pub descrs: RefCell<Descrs>,
    /// By their entries.
    pub declarations: RefCell<Vec<Rc<Declaration>>>,
    /// Why the running call is being left.
    pub failure: Cell<Option<Error>>,
    /// Room for results, kept from one call to the next.
    pub delivered: Cell<Vec<u64>>,
    /// An empty arena, which the last builder left.
    pub spare_arena: Cell<Trace>,
}

/// Those of parameters or of results.
type Types<T> = SmallVec<[T; 16]>;

pub(super) struct Declaration {
    pub name: String,
    pub params: Types<Type>,
    pub results: Types<Type>,
    pub descr: CallId,
    pub definition: OnceCell<Definition>,
}

pub(super) struct Definition {
    pub body: Body,
    pub code: CodeId,
}

/// A function as it was built.
pub(super) struct Body {
    pub function: Trace,
    pub wants_optimising: bool,
}

impl Module {
    /// The most parameters of a function, and the most results.
    pub const MAX_ARITY: usize = u8::MAX as usize;

    /// An empty module for 128 MiB of code, or 16 MiB where addresses have 32 bits.
    ///
    /// It is [an error](ErrorKind::Unsupported) on a platform without a back end.
    pub fn new() -> Result<Module, Error> {
        Module::with_code_limit(if usize::BITS == 64 { 128 << 20 } else { 16 << 20 })
    }

    /// An empty module for so many bytes of code. Only the pages that it fills take memory.
    pub fn with_code_limit(bytes: usize) -> Result<Module, Error> {
        let check = cfg!(debug_assertions);
        let options = Options {
            code_limit: bytes,
            check,
            keeps_constants: false,
            seals_lazily: true,
            ..Options::default()
        };
        let shared = Rc::new(Shared {
            owner: Owner::new(),
            backend: Backend::for_host(options).map_err(Error::of_backend)?,
            descrs: RefCell::default(),
            declarations: RefCell::default(),
            failure: Cell::default(),
            delivered: Cell::default(),
            spare_arena: Cell::default(),
        });
        shared.backend.set_handler(Rc::<Shared>::downgrade(&shared));
        Ok(Module(shared))
    }

    /// Adds a function without a body. The name is only for errors and text, and need not be unique.
    pub fn declare(
        &self,
        name: &str,
        params: &[Type],
        results: &[Type],
    ) -> Result<FunctionId, Error> {
        if params.len().max(results.len()) > Self::MAX_ARITY {
            let fault = format_args!("it has over {} parameters or results", Self::MAX_ARITY);
            return Err(Error::new(ErrorKind::TooLarge, fault).in_function(name));
        }
        let scalars = |types: &[Type]| types.iter().map(|ty| ty.ir().into()).collect();
        let descr = self.0.descrs.borrow_mut().call(CallDescr {
            abi: Abi::Compiled,
            params: scalars(params),
            results: scalars(results),
            effects: Effects { can_invalidate: false, ..Effects::WORST },
        });
        let declaration = Declaration {
            name: name.to_owned(),
            params: Types::from_slice(params),
            results: Types::from_slice(results),
            descr,
            definition: OnceCell::new(),
        };
        let (params, results) = declaration.signature();
        let entry = self.0.backend.new_entry(&params, &results);
        self.0.declarations.borrow_mut().push(Rc::new(declaration));
        Ok(FunctionId { owner: self.0.owner, entry, results: results.len() as u8 })
    }

    /// Starts the body of a function. Any number of builders may be open at once.
    pub fn build(&self, function: FunctionId) -> Result<Builder, Error> {
        self.0.admit(function)?;
        Ok(Builder::new(self.0.clone(), function, &self.0.declaration(function).params))
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_set().entries(self.0.declarations.borrow().iter().map(|it| &it.name)).finish()
    }
}

impl Shared {
    /// Refuses another module's function.
    pub fn admit(&self, function: FunctionId) -> Result<(), Error> {
        if function.owner == self.owner {
            return Ok(());
        }
        Err(Error::new(ErrorKind::Foreign, "the function belongs to another module"))
    }

    /// That of a function which has been admitted.
    pub fn declaration(&self, function: FunctionId) -> Rc<Declaration> {
        self.declarations.borrow()[function.entry.index()].clone()
    }

    pub fn define(
        &self,
        function: FunctionId,
        body: Body,
        cfg: &Cfg,
        nominator: &mut dyn Nominator,
    ) -> Result<(), Error> {
        let (declaration, descrs) = (self.declaration(function), self.descrs.borrow());
        if declaration.definition.get().is_some() {
            return Err(Error::new(ErrorKind::Redefined, "it has been compiled already"));
        }
        let code = self
            .backend
            .compile_analysed(
                &body.prepared(&descrs),
                (!body.wants_optimising).then_some(cfg),
                &descrs,
                Linkage::default(),
                &mut Adapter(nominator),
            )
            .map_err(Error::of_backend)?;
        self.backend.set_entry(function.entry, Some(code));
        declaration.definition.get_or_init(|| Definition { body, code });
        Ok(())
    }
}

impl Declaration {
    pub fn signature(&self) -> (Types<ir::Type>, Types<ir::Type>) {
        let types = |types: &[Type]| types.iter().map(|ty| ty.ir()).collect();
        (types(&self.params), types(&self.results))
    }

    pub fn defined(&self) -> Result<&Definition, Error> {
        let undefined = || Error::new(ErrorKind::Undefined, "it has not been compiled");
        self.definition.get().ok_or_else(|| undefined().in_function(&self.name))
    }
}

impl Body {
    /// What the back end is given.
    pub fn prepared(&self, descrs: &Descrs) -> Cow<'_, Trace> {
        if cfg!(debug_assertions) {
            ir::verify(&self.function, descrs)
                .expect("the builder checks all that the verifier does");
        }
        if !self.wants_optimising {
            return Cow::Borrowed(&self.function);
        }
        Cow::Owned(holloway_opt::optimise(&self.function, descrs, Passes::ALL, None).trace)
    }
}
