//! Enters a loop, perhaps after peeling its first iteration, and closes it.
//!
//! A peeled iteration is replayed like any other code, with its back edges as the edges of a join. It
//! dominates the loop proper, which so loses the guards and loads that it has settled.

use holloway_ir::{Block, Cfg, LoopId, Opcode, Operand, Trace, Type, Value};
use smallvec::SmallVec;

use super::Round;
use super::edges::Waiting;
use super::walk::{Walk, Way};
use crate::Pass;
use crate::mapping::Operands;
use crate::simplify::{Arrival, Circuit, Placement};

/// A loop is surveyed only if those within it nest less deep than this, so that no operation is
/// looked at more often.
const MAX_HEIGHT: u32 = 5;

#[derive(Default)]
enum Stage {
    #[default]
    Ahead,
    /// Its first iteration is being replayed.
    Peeling,
    Open(Header),
}

/// The header that a loop has in the result.
struct Header {
    block: Block,
    start: Value,
    circuit: Circuit,
    /// What stands for each parameter that no back edge has changed so far, and its first value.
    unchanged: SmallVec<[Option<[Operand; 2]>; 8]>,
}

#[derive(Default)]
struct State {
    stage: Stage,
    /// Where its peeled iteration starts.
    peeled: Option<Value>,
    /// How deep the loops within it nest.
    height: u32,
    /// The start of its header or, until it has one, of the header around it.
    header: Option<Value>,
}

pub(super) struct Loops {
    states: Vec<State>,
    is_trusted: bool,
    /// The position of the block that holds each value of the source.
    pub homes: Vec<u32>,
    /// The last survey that found each value invariant, and the count of surveys.
    pub invariant_in: Vec<u32>,
    pub surveys: u32,
}

impl Loops {
    pub fn new(source: &Trace, cfg: &Cfg, is_trusted: bool) -> Loops {
        let mut states: Vec<State> = cfg.loops().iter().map(|_| State::default()).collect();
        for (index, inner) in cfg.loops().iter().enumerate().rev() {
            if let Some(outer) = inner.parent {
                states[outer.index()].height =
                    states[outer.index()].height.max(states[index].height + 1);
            }
        }
        let size = if states.is_empty() { 0 } else { source.len() };
        let mut homes = vec![0; size];
        for (&block, position) in cfg.order().iter().zip(0..).filter(|_| size > 0) {
            source.block_values(block).for_each(|at| homes[at.index()] = position);
        }
        Loops { states, is_trusted, homes, invariant_in: vec![0; size], surveys: 0 }
    }

    pub fn is_peeled(&self, id: LoopId) -> bool {
        self.states[id.index()].peeled.is_some()
    }

    /// Whether some header has a parameter that has turned out to be trivial.
    pub fn has_trivial_params(&self) -> bool {
        self.states.iter().any(|state| match &state.stage {
            Stage::Open(header) => header.unchanged.iter().any(Option::is_some),
            _ => false,
        })
    }
}

impl Walk<'_, '_> {
    /// Whether a block is the header of a loop whose first iteration is being replayed.
    pub fn is_peeling(&self, block: Block) -> bool {
        let state = self.cfg.loop_headed_by(block).map(|id| &self.loops.states[id.index()]);
        state.is_some_and(|state| matches!(state.stage, Stage::Peeling))
    }

    /// The start of the innermost loop of the result that an edge to a block is in.
    pub fn header_around(&self, block: Block) -> Option<Value> {
        let id = self.cfg.loop_of(block)?;
        let header = |id: LoopId| self.loops.states[id.index()].header;
        header(id).or_else(|| header(self.cfg[id].parent?))
    }

    pub fn enter_loop(&mut self, id: LoopId, args: &[Operand]) {
        let header = self.cfg[id].header;
        let is_innermost = self.loops.states[id.index()].height == 0;
        if self.is_peeling(header) {
            self.end_peeling(header);
            self.replay.mapping.outdate_snapshots(&self.builder.out);
        } else if is_innermost && self.round != Round::Last && self.builder.context.runs(Pass::Peel)
        {
            if self.round == Round::First {
                self.has_more = self.has_more || self.is_worth_peeling(id);
            } else if self.is_worth_peeling(id) && self.can_copy() {
                self.start_peeling(id);
                return self.bind_params(header, args);
            }
        }
        self.open_loop(id, args);
    }

    fn start_peeling(&mut self, id: LoopId) {
        let (cfg, state) = (self.cfg, &mut self.loops.states[id.index()]);
        (state.stage, state.peeled) = (Stage::Peeling, Some(self.builder.now()));
        for &from in &cfg.order()[cfg[id].range.clone()] {
            for (edge, to) in self.source.edges(from).iter().map(|edge| edge.to).enumerate() {
                if to == cfg[id].header || !cfg.is_in_loop(to, id) {
                    self.expect(Way { from, edge });
                }
            }
        }
    }

    /// If a block heads a loop that is being peeled, has the others wait for their edges once more.
    pub fn end_peeling(&mut self, block: Block) {
        let Some(id) = self.cfg.loop_headed_by(block).filter(|_| self.is_peeling(block)) else {
            return;
        };
        self.loops.states[id.index()].stage = Stage::Ahead;
        for &inner in &self.cfg.order()[self.cfg[id].range.clone()][1..] {
            self.waiting[inner.index()] = Waiting::new(self.cfg, inner);
        }
    }

    fn open_loop(&mut self, id: LoopId, args: &[Operand]) {
        let (header, mut circuit) = (self.cfg[id].header, Circuit::default());
        let State { height, peeled, .. } = self.loops.states[id.index()];
        let args: Operands = args.iter().map(|&arg| self.builder.facts.resolve(arg)).collect();
        if height >= MAX_HEIGHT || !self.loops.is_trusted {
            self.builder.escape_everything();
        } else if self.builder.objects.has_private() {
            self.survey_objects(id, &mut circuit);
            let remade: SmallVec<[bool; 8]> =
                self.varying_params(id).map(|it| self.is_always_new(id, it)).collect();
            self.builder.choose_objects(
                &mut circuit,
                &args,
                &remade,
                peeled.unwrap_or(self.builder.now()),
            );
        }
        if height < MAX_HEIGHT {
            self.survey_effects(id)
        } else {
            self.builder.suffer_anything()
        }
        let params = self.varying_params(id).zip(&args);
        let ranges: SmallVec<[_; 8]> =
            params.map(|(param, &first)| self.range_in_loop(id, param, first)).collect();
        let (block, start) = (self.builder.out.new_block(), Value::at(self.builder.out.len() + 1));
        let (parent, is_irreducible) = (self.builder.rank(), self.is_irreducible());
        if self.source.is_cold(header) {
            self.builder.out.set_cold(block);
        }
        let passed = self.builder.leave_for_loop(block, &circuit, &args);
        if is_irreducible {
            self.push_fork(SmallVec::new());
        }
        let target = (block, Placement { parent, header: Some(start) });
        let images = self.builder.enter_loop(target, &mut circuit, &passed, &ranges);
        self.bind_params(header, &images);
        let is_open = |image| {
            self.builder.context.runs(Pass::Params)
                && !self.builder.facts.resolve(image).is_constant()
        };
        let unchanged =
            images.iter().zip(args).map(|(&image, first)| is_open(image).then_some([image, first]));
        let unchanged = unchanged.collect();
        self.has_more |= circuit.remakes_any();
        self.set_open(id, Header { block, start, circuit, unchanged });
    }

    fn set_open(&mut self, id: LoopId, header: Header) {
        let state = &mut self.loops.states[id.index()];
        (state.header, state.stage) = (Some(header.start), Stage::Open(header));
        self.is_joined = false;
    }

    /// Opens the header of a loop that has other entries. Only what dominates them all is known there.
    pub fn enter_irreducible(
        &mut self,
        header: Block,
        target: (Block, Placement),
        arrivals: &[Arrival],
    ) {
        let id = self.cfg.loop_headed_by(header).expect("it is a header");
        let types = self.varying_params(id).map(|param| self.source.type_of(param.into()));
        let (start, types) = (self.builder.now(), types.collect::<SmallVec<[Type; 8]>>());
        let images = self.builder.join_blindly(target, arrivals, &self.passed, &types);
        self.bind_params(header, &images);
        self.set_open(
            id,
            Header {
                block: target.0,
                start,
                circuit: Circuit::default(),
                unchanged: SmallVec::new(),
            },
        );
    }

    /// Ends the open block with an edge back to a header.
    pub fn repeat(&mut self, header: Block, args: &[Operand]) {
        let id = self.cfg.loop_headed_by(header).expect("a back edge leads to a header");
        let Stage::Open(Header { block, circuit, unchanged, .. }) =
            &mut self.loops.states[id.index()].stage
        else {
            unreachable!("a loop's header is replayed before its other blocks");
        };
        let mut args = Operands::from_slice(args);
        for (arg, unchanged) in args.iter_mut().zip(unchanged) {
            // Passing a parameter on costs nothing, even where it is known to be a constant.
            if unchanged.is_none_or(|[image, _]| image != *arg) {
                *arg = self.builder.facts.resolve(*arg);
                unchanged.take_if(|[_, first]| first != arg);
            }
        }
        // A peeled loop could pass a new object as its fields.
        self.has_more |=
            self.round == Round::First && args.iter().any(|&arg| self.builder.is_private(arg));
        if let Err(unforeseen) = self.builder.close_loop(*block, circuit, &args) {
            self.outcome = Err(unforeseen);
        }
    }

    /// The parameters of a loop's header that are not trivial.
    pub fn varying_params(&self, id: LoopId) -> impl Iterator<Item = Value> {
        self.source.params(self.cfg[id].header).filter(|&param| !self.aliases.is_trivial(param))
    }

    /// Each back edge of a loop, with what it passes to one of the header's parameters.
    pub fn next_values(&self, id: LoopId, param: Value) -> impl Iterator<Item = (Way, Operand)> {
        let (source, header) = (self.source, self.cfg[id].header);
        let first = source.block_values(header).next().expect("a header is filled");
        let edges = self.cfg.predecessors(header).iter().rev();
        edges.take_while(move |it| self.cfg.is_in_loop(it.block, id)).map(move |it| {
            let way = Way { from: it.block, edge: it.edge as usize };
            let args = source.edge_args(way.from, &source.edges(way.from)[way.edge]);
            (way, self.aliases.root(args[param.index() - first.index() - 1]))
        })
    }

    /// Whether every back edge passes a parameter an object that its iteration made.
    pub fn is_always_new(&self, id: LoopId, param: Value) -> bool {
        self.next_values(id, param).all(|(_, next)| {
            let is_new =
                |it: Value| matches!(self.source[it].opcode, Opcode::New | Opcode::NewArray);
            next.value().is_some_and(|it| is_new(it) && !self.is_outside(id, next))
        })
    }
}
