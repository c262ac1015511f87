//! The stages in order, and the tables that link traces to one another.
//!
//! Nothing here touches code memory. Addresses are offsets into it.

use holloway_ir::{Abi, Cfg, Descrs, Detail, Opcode, Trace, Type, Value};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::code::{Code, Gate, Port};
use crate::data::DataWord;
use crate::emit::function::{Compiled, Guidance};
use crate::entries::{Passing, Passings, Signature, takes};
use crate::environment::Environment;
use crate::exits::Exits;
use crate::graph::Graph;
use crate::links::{Linkage, Links, Patch, input_types, operand_types};
use crate::location::Slot;
use crate::lower::{Lowered, lower};
use crate::mir::{Flow, Function, Role, Source};
use crate::nominate::{Nominations, Nominator};
use crate::op::Op;
use crate::regalloc::{self, Allocation};
use crate::rewrite::{self, Layout};
use crate::safepoint::{Safepoint, Stop};
use crate::target::{ExitSite, Frames, MachineCode, Target, Unit};
use crate::{BackendError, CodeId, EntryId, ExitId, Line, Options, Statistics, frame};

/// What one compilation adds to code memory.
pub struct Update<'a> {
    pub start: u32,
    pub bytes: &'a [u8],
    /// In the order of their sites.
    pub patches: &'a [Patch],
    /// The first values of the next words in the table of constants.
    pub constants: &'a [u64],
}

pub struct Compiler<T> {
    target: T,
    pub options: Options,
    codes: Vec<Code>,
    gates: Vec<Gate>,
    /// Each `finish`, by the number that it gives to native code.
    finishes: Vec<(ExitId, Passing)>,
    pub signatures: Vec<Signature>,
    passings: Passings,
    stops: Vec<Stop>,
    /// The position of the stop for each return address.
    returns: FxHashMap<u32, u32>,
    pub has_conservative_frames: bool,
    /// The descriptors of rewritten traces.
    lowered: Descrs,
    /// The words of the table of constants that are taken.
    constants: u32,
    /// The end of the code so far.
    end: u32,
}

/// A trace after the rewrite.
struct Input<'a> {
    trace: &'a Trace,
    descrs: &'a Descrs,
    /// The operation of the given trace that each stands for, unless they are the same.
    origins: Option<&'a [Value]>,
    environment: &'a Environment,
    /// If it is a function.
    flow: Option<(&'a Cfg, &'a Nominations)>,
}

/// What is to be recorded of code that has been installed.
struct Installed {
    code: Code,
    call_entry: u32,
    safepoints: Vec<Safepoint>,
    finishes: Vec<Value>,
    /// The count of words that it has put in the table of constants.
    constants: u32,
}

impl Input<'_> {
    fn origin(&self, at: Value) -> Value {
        self.origins.map_or(at, |origins| origins[at.index()])
    }
}

impl<T: Target> Compiler<T> {
    pub fn new(target: T, options: Options) -> Self {
        Compiler {
            target,
            options,
            codes: Vec::new(),
            signatures: Vec::new(),
            gates: Vec::new(),
            finishes: Vec::new(),
            passings: Passings::default(),
            stops: Vec::new(),
            returns: FxHashMap::default(),
            has_conservative_frames: false,
            lowered: Descrs::default(),
            constants: 0,
            end: 0,
        }
    }

    #[inline]
    pub fn code(&self, id: CodeId) -> &Code {
        &self.codes[id.index()]
    }

    pub fn take_listing(&mut self, id: CodeId) -> Vec<Line> {
        std::mem::take(&mut self.codes[id.index()].listing)
    }

    #[inline]
    pub fn gate(&self, id: CodeId) -> &Gate {
        &self.gates[id.index()]
    }

    /// The `finish` with a number, and where it leaves its results.
    #[inline]
    pub fn finish(&self, number: u32) -> &(ExitId, Passing) {
        &self.finishes[number as usize]
    }

    /// The safepoint whose call returns to an address.
    #[inline]
    pub fn stop(&self, address: u32) -> &Stop {
        let &position = self.returns.get(&address).expect(
            "a call that collects or looks at frames says so in its effects or by `guard_not_forced`",
        );
        &self.stops[position as usize]
    }

    pub fn new_entry(&mut self, params: &[Type], results: &[Type]) -> EntryId {
        let longest = params.len().max(results.len());
        assert!(longest <= DataWord::TRANSFERS as usize, "a call cannot pass {longest} values");
        let [params, results] =
            [params, results].map(|types| self.passings.of(T::REGISTERS, types.iter().copied()));
        self.signatures.push(Signature { params, results });
        EntryId(self.signatures.len() as u32 - 1)
    }

    /// Has `apply` make the patches that invalidate some traces, and records that if it succeeds.
    pub fn invalidate(
        &mut self,
        ids: &[CodeId],
        apply: impl FnOnce(&[Patch]) -> Result<(), BackendError>,
    ) -> Result<(), BackendError> {
        let mut ids: SmallVec<[CodeId; 8]> = ids.into();
        ids.retain(|id| !self.code(*id).is_invalidated);
        ids.sort_unstable();
        let mut patches = Vec::new();
        for Code { start, invalidations, .. } in ids.iter().map(|&id| self.code(id)) {
            let jumps = invalidations.iter().map(|it| (start + it.offset, start + it.to));
            patches.extend(jumps.map(|(site, to)| Patch::Jump { site, to }));
        }
        if !patches.is_empty() {
            apply(&patches)?;
        }
        ids.iter().for_each(|id| self.codes[id.index()].is_invalidated = true);
        Ok(())
    }

    /// The patches that send a bridge's guard to its exit again, if it can be done.
    pub fn detachment(&self, bridge: CodeId) -> Option<Vec<Patch>> {
        let ExitId { code, at } = self.code(bridge).detachable_from?;
        let parent = self.code(code);
        let sites = parent.sites(parent.exits.position(at), T::JUMP_BYTES);
        let aim = |it: &ExitSite| Patch::Aim {
            site: parent.start + it.site.offset,
            to: parent.start + it.stub,
        };
        Some(sites.map(aim).collect())
    }

    /// Compiles a trace or a function, and records it if `install` succeeds. A function's `cfg` is
    /// made here, unless it is given.
    pub fn compile(
        &mut self,
        (source, descrs): (&Trace, &Descrs),
        cfg: Option<&Cfg>,
        environment: &Environment,
        linkage: Linkage,
        nominator: &mut dyn Nominator,
        install: impl FnOnce(Update) -> Result<(), BackendError>,
    ) -> Result<CodeId, BackendError> {
        self.admit(source, descrs, environment)?;
        let can_move = |address| environment.can_move(address);
        let nursery = environment.nursery.as_ref().map(|nursery| rewrite::Nursery {
            object_limit: nursery.object_limit,
            barrier_reach: nursery.reach,
            can_move: &can_move,
        });
        let layout = Layout { nursery, ..T::LAYOUT };
        let made = (source.is_function() && cfg.is_none()).then(|| Cfg::new(source));
        let cfg = cfg.or(made.as_ref());
        let mut nominations =
            cfg.map(|cfg| Nominations::gather(nominator, source, cfg, T::REGISTERS));
        let rewritten = rewrite::is_needed(source, descrs, &layout)
            .then(|| rewrite::rewrite_with(source, cfg, descrs, &layout, &mut self.lowered));
        if let (Some(nominations), Some(rewritten)) = (&mut nominations, &rewritten) {
            nominations.translate(rewritten);
        }
        let (trace, descrs, origins) = match &rewritten {
            Some(rewritten) => (&rewritten.trace, &self.lowered, Some(&rewritten.origins[..])),
            None => (source, descrs, None),
        };
        let flow = cfg.zip(nominations.as_ref());
        let input = Input { trace, descrs, origins, environment, flow };
        let installed = self.assemble(&input, linkage, install)?;
        Ok(self.record(source, installed, linkage.is_conservative))
    }

    fn record(&mut self, trace: &Trace, installed: Installed, is_conservative: bool) -> CodeId {
        let Installed { code, call_entry, safepoints, finishes, constants } = installed;
        let (id, start) = (CodeId(self.codes.len() as u32), code.start);
        for safepoint in safepoints {
            let position = self.stops.len() as u32;
            self.returns.extend(safepoint.returns.iter().map(|offset| (start + offset, position)));
            self.stops.push(Stop { code: id, is_conservative, safepoint });
            self.has_conservative_frames |= is_conservative;
        }
        for at in finishes {
            let results = self.passings.of(T::REGISTERS, operand_types(trace, at));
            self.finishes.push((ExitId { code: id, at }, results));
        }
        self.gates.push(Gate {
            start,
            call: start + call_entry,
            params: code.is_root.then(|| self.passings.of(T::REGISTERS, input_types(trace))),
        });
        self.constants += constants;
        self.end = start + code.statistics.code_bytes as u32;
        self.codes.push(code);
        id
    }

    /// Checks what the verifier cannot know.
    fn admit(
        &self,
        trace: &Trace,
        descrs: &Descrs,
        environment: &Environment,
    ) -> Result<(), BackendError> {
        for at in trace.values() {
            match (trace[at].opcode, trace[at].detail) {
                (Opcode::MallocNursery, _) => {
                    let bytes = trace.constant(trace.args(at)[0]).expect("a constant").bits();
                    let limit = environment.nursery.as_ref().map_or(0, |it| it.object_limit);
                    if !(1..=limit.into()).contains(&bytes) || !bytes.is_multiple_of(8) {
                        return Err(BackendError::BadBump(bytes));
                    }
                }
                (Opcode::Call, Detail::Call(id)) if descrs[id].abi == Abi::Compiled => {
                    let (&callee, args) = trace.args(at).split_first().expect("there is a callee");
                    let number = trace.constant(callee).expect("a constant").bits();
                    if number >= DataWord::ENTRIES.into() {
                        return Err(BackendError::TableFull("entries"));
                    }
                    let fits = |Signature { params, results }: &Signature| {
                        takes(params, args.iter().map(|&arg| trace.type_of(arg)))
                            && takes(results, trace.outputs(at).map(|v| trace.type_of(v.into())))
                    };
                    if !self.signatures.get(number as usize).is_some_and(fits) {
                        return Err(BackendError::NoSuchEntry(number));
                    }
                }
                (Opcode::Finish, _) if trace.args(at).len() > DataWord::TRANSFERS as usize => {
                    let bytes = trace.args(at).len() * Slot::BYTES as usize;
                    return Err(BackendError::FrameTooLarge(bytes));
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn assemble(
        &self,
        input: &Input,
        linkage: Linkage,
        install: impl FnOnce(Update) -> Result<(), BackendError>,
    ) -> Result<Installed, BackendError> {
        let links = Links::new(input.trace, linkage, &self.codes, T::REGISTERS);
        let Lowered { function, ops, constants } = lower(
            &self.target,
            (input.trace, input.descrs),
            input.flow.map(|(cfg, _)| cfg),
            input.environment,
            self.constants,
        );
        if self.constants + constants.len() as u32 > DataWord::CONSTANTS {
            return Err(BackendError::TableFull("constants"));
        }
        let Compiled { mut machine, allocation, frame_bytes } =
            self.generate(input, &links, &function, &ops)?;
        if self.options.check {
            regalloc::check(&function, T::REGISTERS, links.boundary(), &allocation)
                .map_err(BackendError::Checker)?;
        }

        let start = self.place(&machine)?;
        let patches = links.connect::<T>(&mut machine, start);
        install(Update { start, bytes: &machine.bytes, patches: &patches, constants: &constants })?;

        for line in &mut machine.listing {
            line.place(start, &machine.bytes);
            line.part.rename(|at| input.origin(at));
        }
        let label = machine.label.map(|offset| {
            let inst = function.insts.iter().find(|inst| inst.flow == Flow::Label);
            let locs = &allocation.locs[inst.expect("there is a label").args()];
            Port { address: start + offset, locs: locs[..locs.len() / 2].to_vec() }
        });
        let (code_bytes, spills) = (machine.bytes.len(), allocation.spills);
        let code = Code {
            start,
            is_root: linkage.origin.is_none(),
            is_invalidated: false,
            detachable_from: linkage
                .origin
                .filter(|_| patches.iter().all(|it| matches!(it, Patch::Aim { .. }))),
            statistics: Statistics { code_bytes, frame_bytes, spills },
            listing: machine.listing,
            entry: Port { address: start + machine.jump_entry, locs: links.entry },
            label,
            exits: guards(input, &function, &allocation, &machine.exits),
            exit_sites: machine.exit_sites,
            invalidations: machine.invalidations,
            unwinding: machine.unwinding,
        };
        let MachineCode { call_entry, safepoints, mut finishes, .. } = machine;
        finishes.iter_mut().for_each(|at| *at = input.origin(*at));
        Ok(Installed { code, call_entry, safepoints, finishes, constants: constants.len() as u32 })
    }

    /// Allocates and encodes: a trace in two passes, and a function in one.
    fn generate(
        &self,
        input: &Input,
        links: &Links,
        function: &Function,
        ops: &[Op<T>],
    ) -> Result<Compiled, BackendError> {
        let (inherited, ending) = (links.inherited_frame(), links.ending);
        let unit = Unit {
            target: &self.target,
            function,
            ops,
            allocation: &Allocation::default(),
            descrs: input.descrs,
            environment: input.environment,
            frames: Frames { inherited, own: 0 },
            ending,
            id: self.codes.len() as u32,
            first_finish: self.finishes.len() as u32,
            wants_listing: self.options.listing,
            is_sampled: self.options.is_sampled,
            is_debugged: self.options.audience.gdb,
        };
        if let Some((cfg, nominations)) = input.flow {
            let graph = &Graph::new(input.trace, cfg);
            return T::compile(&unit, &Guidance { graph, nominations, arrivals: &links.entry });
        }
        let allocation = regalloc::allocate(function, T::REGISTERS, links.boundary());
        let own = frame::size::<T>(function, allocation.slots, inherited, ending)?;
        let machine =
            T::emit(&Unit { allocation: &allocation, frames: Frames { inherited, own }, ..unit });
        Ok(Compiled { machine, allocation, frame_bytes: own })
    }

    /// Where new code goes. Padding before the code aligns its loop, so none is ever executed.
    fn place(&self, machine: &MachineCode) -> Result<u32, BackendError> {
        let anchor = machine.anchor();
        let start = (self.end + anchor).next_multiple_of(machine.alignment) - anchor;
        let limit = self.options.reachable_limit::<T>();
        if start as usize + machine.bytes.len() > limit {
            return Err(BackendError::CodeLimit(limit));
        }
        Ok(start)
    }
}

/// Every guard, and the places and types of what it delivers.
fn guards(input: &Input, function: &Function, allocation: &Allocation, positions: &[u32]) -> Exits {
    let leaving = || positions.iter().map(|&position| &function.insts[position as usize]);
    let values = leaving().map(|inst| inst.args().len()).sum();
    let mut exits = Exits::with_capacity(positions.len(), values);
    for inst in leaving() {
        let places = function.args_of(inst).iter().zip(&allocation.locs[inst.args()]);
        let delivered = places.filter(|(arg, _)| arg.role == Role::Exit).map(|(arg, &loc)| {
            match arg.source {
                Source::Var(var) => (loc, input.trace.type_of(Value::at(var.index()).into())),
                // A constant is in canonical form already.
                Source::Const(_) => (loc, Type::I64),
            }
        });
        let first = inst.args().end - delivered.clone().count();
        let stored = allocation.stored_among(inst.args()).iter();
        let stored = stored.map(|&(position, slot)| (position - first as u32, slot));
        exits.push(input.origin(inst.origin), delivered, stored);
    }
    exits.sort();
    exits
}
