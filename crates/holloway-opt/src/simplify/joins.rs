//! Where paths meet: which values need a parameter, and what is still known of memory.
//!
//! The contents of a location, or of a private object's slot, get a parameter if the paths differ in
//! them. Most such parameters are never used, and are swept out.
//!
//! New objects of one shape that meet in a parameter, and that nothing else refers to, are replaced by
//! one that is *remade* from their fields. Then none of them need be allocated.

use std::hash::BuildHasher;

use holloway_ir::{Block, Kind, Opcode, Operand, Type, Value};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;

use super::Builder;
use super::cells::Cell;
use super::memory::Entry;
use super::objects::Version;
use super::pinned::Pinned;
use super::scopes::{Path, Placement};
use crate::Pass;
use crate::location::{allocation_of, memory_descr};
use crate::mapping::Operands;
use crate::range::{Extension, Range, Width};

/// An argument of an edge, and what was known of it there.
#[derive(Clone, Copy)]
pub(crate) struct Passed {
    given: Operand,
    resolved: Operand,
    range: Option<Range>,
}

/// An edge to a join. It leaves `block` by a `goto` that is yet to be aimed.
pub(crate) struct Arrival {
    pub block: Block,
    /// Where its arguments start among all that were [`Passed`].
    pub first: usize,
    pub path: Path,
    pub pinned: Pinned,
}

/// One operand for each arrival.
type Column = SmallVec<[Operand; 4]>;

/// A slot of an object, and what it holds on each arrival.
struct Field {
    cell: Cell,
    column: Column,
}

/// The objects that one argument refers to, which can be remade as one.
struct Remake {
    objects: Column,
    fields: Vec<Field>,
}

/// The objects that are private after a join, but for those that no path changed.
struct Survivors {
    changed: Vec<(Value, Vec<Field>)>,
    remakes: Vec<Remake>,
}

/// What is noted of parameters, and room that joins reuse.
#[derive(Default)]
pub(super) struct Params {
    /// The columns of the parameters, one after another.
    args: Vec<Operand>,
    /// The first parameter whose column has each hash, and where that starts.
    known: FxHashMap<u64, (Value, usize)>,
    /// The parameters of all joins so far that are a constant on some path, in order.
    with_constants: Vec<Value>,
}

impl Params {
    fn has_constant(&self, param: Value) -> bool {
        self.with_constants.binary_search(&param).is_ok()
    }
}

struct Join<'j, 'a> {
    builder: &'j mut Builder<'a>,
    arrivals: &'j [Arrival],
    /// The end of the dominator. Only what is older can be used here.
    boundary: Value,
    /// The objects that are not private after the join.
    lost: FxHashSet<Value>,
}

impl Builder<'_> {
    pub fn pass(&self, given: Operand) -> Passed {
        let resolved = self.facts.resolve(given);
        let has_range = self.out.type_of(given).kind() != Kind::Float;
        let range = has_range.then(|| self.range(resolved)).filter(|range| !range.is_full());
        Passed { given, resolved, range }
    }

    /// Opens the block that some edges lead to, and gives what stands for each of their `count`
    /// arguments. The builder has returned to the `boundary`, at the end of their dominator.
    pub fn join(
        &mut self,
        (block, placement): (Block, Placement),
        boundary: Value,
        arrivals: &[Arrival],
        (passed, count): (&[Passed], usize),
    ) -> Operands {
        self.open(block, placement);
        self.params.args.clear();
        self.params.known.clear();
        let column = |index| arrivals.iter().map(move |arrival| &passed[arrival.first + index]);
        let mut join = Join { builder: self, arrivals, boundary, lost: FxHashSet::default() };
        let agreed: SmallVec<[Option<Operand>; 16]> =
            (0..count).map(|index| join.agreed_argument(column(index))).collect();
        let resolved = |index| column(index).map(|it| it.resolved).collect::<Column>();
        let is_new = |it: &Passed| allocation_of(&join.builder.out, it.resolved).is_some();
        let differing = (0..count).filter(|&it| agreed[it].is_none() && column(it).any(is_new));
        let Survivors { changed, remakes } = join.objects(differing.map(resolved).collect());
        let mut images = Operands::new();
        let mut remade: SmallVec<[(usize, usize); 2]> = SmallVec::new();
        for (index, agreed) in agreed.into_iter().enumerate() {
            images.push(agreed.unwrap_or_else(|| {
                let args = resolved(index);
                if let Some(remake) = remakes.iter().position(|remake| remake.objects == args) {
                    remade.push((index, remake));
                    return args[0];
                }
                let param = join.param(&args);
                if let Some(range) = union(column(index).map(|it| it.range)) {
                    join.builder.record(param, range);
                }
                join.builder.pin_fields(param, &args, arrivals);
                param.into()
            }));
        }
        join.builder.keep_pinned(arrivals);
        join.memory();
        let changed: Vec<_> = changed.iter().map(|(it, fields)| (*it, join.fill(fields))).collect();
        let remakes: Vec<_> =
            remakes.iter().map(|it| (it.objects[0], join.fill(&it.fields))).collect();
        join.aim(block);
        changed.iter().for_each(|(object, contents)| self.restate(*object, contents));
        let made: Operands =
            remakes.iter().map(|(model, contents)| self.remake(*model, contents)).collect();
        remade.into_iter().for_each(|(index, remake)| images[index] = made[remake]);
        images
    }

    /// Opens a block that more edges than these will lead to, with parameters of the given types.
    pub fn join_blindly(
        &mut self,
        (block, placement): (Block, Placement),
        arrivals: &[Arrival],
        passed: &[Passed],
        types: &[Type],
    ) -> Operands {
        for arrival in arrivals {
            let args = passed[arrival.first..][..types.len()].iter().map(|it| it.resolved);
            self.out.redirect(arrival.block, (block, &args.collect::<Operands>()));
        }
        let (fork, join) = (
            self.facts.history.outline.nodes[placement.parent + 1..].first().map(|it| it.start),
            self.now(),
        );
        for object in self.objects.private().collect::<SmallVec<[Value; 16]>>() {
            self.objects.abandon(object, fork.unwrap_or(join), join);
        }
        self.suffer_anything();
        self.open(block, placement);
        types.iter().map(|&ty| self.out.output(ty).into()).collect()
    }

    /// Whether a parameter of the open block is a constant on some path, through any earlier joins.
    pub fn is_sometimes_constant(&self, param: Value) -> bool {
        param > self.facts.history.outline.nodes[self.rank()].start
            && self.params.has_constant(param)
    }
}

/// A range that holds all of these, if each is known.
fn union(mut ranges: impl Iterator<Item = Option<Range>>) -> Option<Range> {
    let first = ranges.next()??;
    ranges.try_fold(first, |all, range| Some(all.join(&range?)))
}

impl Join<'_, '_> {
    fn agreed(&self, mut column: impl Iterator<Item = Operand>) -> Option<Operand> {
        let first = column.next()?;
        (first.value() < Some(self.boundary) && column.all(|other| other == first)).then_some(first)
    }

    fn agreed_argument<'p>(
        &self,
        column: impl Iterator<Item = &'p Passed> + Clone,
    ) -> Option<Operand> {
        let given = self.agreed(column.clone().map(|it| it.given));
        let agreed = given.or_else(|| self.agreed(column.map(|it| it.resolved)));
        agreed.filter(|_| self.builder.context.runs(Pass::Params))
    }

    /// The parameter that takes a column. Equal columns share one.
    fn param(&mut self, column: &[Operand]) -> Value {
        let Builder { params, out, .. } = self.builder;
        let new = (Value::at(out.len()), params.args.len());
        let (param, start) = *params.known.entry(FxBuildHasher.hash_one(column)).or_insert(new);
        if params.args.get(start..start + column.len()) == Some(column) {
            return param;
        }
        params.args.extend_from_slice(column);
        if column.iter().any(|arg| arg.value().is_none_or(|it| params.has_constant(it))) {
            params.with_constants.push(new.0);
        }
        out.output(out.type_of(column[0]))
    }

    /// What stands for the contents of a location.
    fn merged(&mut self, column: &[Operand]) -> Operand {
        self.agreed(column.iter().copied()).unwrap_or_else(|| {
            let param = self.param(column);
            let Builder { out, context, .. } = &*self.builder;
            // What the paths knew is out of scope. This much spares a narrow load its mask.
            let range = |&held: &Operand| match held
                .value()
                .filter(|&it| out[it].opcode == Opcode::Load)
            {
                Some(load) => {
                    let extension = Extension::of(context.descrs[memory_descr(out, load)].scalar)?;
                    Some(Range::of_extension(Width::of(out.type_of(held)), extension))
                }
                None => (out.type_of(held).kind() == Kind::Int).then(|| self.builder.range(held)),
            };
            if let Some(range) = union(column.iter().map(range)) {
                self.builder.refine(param.into(), range, 0);
            }
            param.into()
        })
    }

    fn fill(&mut self, fields: &[Field]) -> Vec<(Cell, Operand)> {
        fields.iter().map(|field| (field.cell, self.merged(&field.column))).collect()
    }

    fn aim(self, block: Block) {
        let Builder { params, out, .. } = self.builder;
        for (index, arrival) in self.arrivals.iter().enumerate() {
            let args = params.args.iter().skip(index).step_by(self.arrivals.len());
            out.redirect(arrival.block, (block, &args.copied().collect::<Operands>()));
        }
    }

    /// Keeps the locations whose contents every path knows.
    fn memory(&mut self) {
        let (arrivals, start) = (self.arrivals, self.builder.now());
        self.builder.is_validated = arrivals.iter().all(|arrival| arrival.path.is_validated);
        self.builder.memory.mutable.clear();
        self.builder.memory.last_retagging = Some(start);
        let mut column = Column::new();
        for (index, entry) in arrivals[0].path.memory.iter().enumerate() {
            let (out, is_same) =
                (&self.builder.out, |it: &&Entry| it.location.bytes == entry.location.bytes);
            let held = |Arrival { path, .. }: &Arrival| {
                let found = path.memory.get(index).filter(is_same);
                let held = found.or_else(|| path.memory.iter().rfind(is_same))?.held;
                (held == entry.held || out.type_of(held) == out.type_of(entry.held)).then_some(held)
            };
            column.clear();
            column.extend(arrivals.iter().map_while(held));
            if column.len() == arrivals.len() {
                let constant = Pinned::agreed(arrivals, entry.location.bytes);
                let held = constant.unwrap_or_else(|| self.merged(&column));
                self.builder.memory.mutable.push(Entry {
                    held,
                    since: self.boundary.min(entry.since),
                    ..*entry
                });
            }
        }
    }

    /// Settles which objects stay private, given the arguments that differ and refer to new ones.
    fn objects(&mut self, differing: Vec<Column>) -> Survivors {
        let mut changed = Vec::new();
        let older: SmallVec<[Value; 16]> = self.builder.objects.private().collect();
        for &object in &older {
            let before = self.builder.objects.version(object);
            if self.arrivals.iter().all(|arrival| arrival.path.objects.contains(&before)) {
                continue;
            }
            let versions = self.versions(std::iter::repeat(object.into()));
            match versions.and_then(|versions| self.fields(&versions, Some(before))) {
                Some(fields) => changed.push((object, fields)),
                None => self.lose(&[object.into()]),
            }
        }
        let mut remakes: Vec<Remake> = Vec::new();
        for objects in differing {
            if remakes.iter().any(|remake| remake.objects == objects) {
                continue;
            }
            let is_shared =
                |other: &Remake| other.objects.iter().zip(&objects).any(|(a, b)| a == b);
            match self.remade_fields(&objects).filter(|_| !remakes.iter().any(is_shared)) {
                Some(fields) => remakes.push(Remake { objects, fields }),
                None => self.lose(&objects),
            }
        }
        let fields = changed.iter().map(|it| &it.1).chain(remakes.iter().map(|it| &it.fields));
        for field in fields.flatten() {
            if self.agreed(field.column.iter().copied()).is_none() {
                self.lose(&field.column);
            }
        }
        self.follow_losses();
        while let Some(index) =
            remakes.iter().position(|it| it.objects.iter().any(|&it| self.is_lost(it)))
        {
            self.lose(&remakes.swap_remove(index).objects);
            self.follow_losses();
        }
        changed.retain(|&(object, _)| !self.lost.contains(&object));
        for object in older.into_iter().filter(|object| self.lost.contains(object)) {
            let join = self.builder.now();
            self.builder.objects.abandon(object, self.boundary, join);
        }
        Survivors { changed, remakes }
    }

    /// The state of one object on each arrival, if all are private.
    fn versions(&self, objects: impl Iterator<Item = Operand>) -> Option<SmallVec<[Version; 4]>> {
        let find = |(arrival, object): (&Arrival, Operand)| {
            self.builder.objects.find(&arrival.path.objects, object.value()?)
        };
        self.arrivals.iter().zip(objects).map(find).collect()
    }

    fn remade_fields(&self, objects: &[Operand]) -> Option<Vec<Field>> {
        let versions = self.versions(objects.iter().copied())?;
        let is_fit = |&object: &Operand| {
            object.value() >= Some(self.boundary) && self.builder.can_remake_as(object, objects[0])
        };
        objects.iter().all(is_fit).then(|| self.fields(&versions, None))?
    }

    /// The slots in which some version differs from the one `before`, if all are laid out alike.
    fn fields(&self, versions: &[Version], before: Option<Version>) -> Option<Vec<Field>> {
        let builder = &*self.builder;
        let mut fields = Vec::new();
        for cell in builder.common_cells(versions.iter().copied().chain(before))? {
            let store = |version| builder.objects[version].slot(cell.extent).map(|slot| slot.store);
            if before.is_none_or(|before| versions.iter().any(|&it| store(it) != store(before))) {
                let held = |&version: &Version| builder.held_in(version, cell, before.is_none());
                fields.push(Field {
                    cell,
                    column: versions.iter().map(held).collect::<Option<_>>()?,
                });
            }
        }
        Some(fields)
    }

    fn is_lost(&self, object: Operand) -> bool {
        object.value().is_some_and(|object| self.lost.contains(&object))
    }

    fn lose(&mut self, references: &[Operand]) {
        self.lost.extend(references.iter().filter_map(|&it| allocation_of(&self.builder.out, it)));
    }

    /// Loses all that the lost objects lead to, on any path.
    fn follow_losses(&mut self) {
        let (Builder { out, objects, .. }, mut followed) = (&*self.builder, 0);
        while followed < self.lost.len() {
            followed = self.lost.len();
            let versions = self.arrivals.iter().flat_map(|arrival| &arrival.path.objects);
            for object in versions.map(|&version| &objects[version]) {
                if self.lost.contains(&object.allocation) {
                    self.lost
                        .extend(object.slots.iter().filter_map(|it| allocation_of(out, it.held)));
                }
            }
        }
    }
}
