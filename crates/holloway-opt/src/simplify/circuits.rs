//! The header of a loop in a function, and the edges back to it.
//!
//! The back edges are not known when the header is made. So the caller first says what the loop may do
//! to memory and to private objects. An object that stays private gets a parameter for each cell that
//! the loop stores to, and each back edge checks that the loop did no more than was foreseen.

use holloway_ir::{Block, Effects, MemId, Operand, Type, Value};
use smallvec::SmallVec;

use super::Builder;
use super::cells::{Cell, Cells};
use super::objects::Version;
use super::scopes::Placement;
use crate::location::Location;
use crate::mapping::Operands;
use crate::range::Range;

/// How many objects may stay private through one loop.
const MAX_KEPT: usize = 8;

/// An object whose cells go round a loop as parameters.
struct Carried {
    /// At first the object that enters the loop, and then the one in it.
    object: Value,
    /// The argument that refers to it, if each iteration remakes it. Otherwise it is older than the loop.
    argument: Option<usize>,
    cells: Cells,
    /// Its state at the start of an iteration.
    version: Version,
}

/// What a loop's header expects of the edges that lead to it.
#[derive(Default)]
pub(crate) struct Circuit {
    carried: Vec<Carried>,
}

/// A back edge did not have the objects that its header counted on.
pub(crate) struct Unforeseen;

impl Builder<'_> {
    /// Notes that the loop ahead stores a value of type `ty` at an address that is known here.
    pub fn foresee_store(
        &mut self,
        circuit: &mut Circuit,
        id: MemId,
        [base, index]: [Operand; 2],
        ty: Type,
    ) {
        let Some(object) = self.object(base).filter(|it| it.is_private).map(|it| it.allocation)
        else {
            return;
        };
        let location = Location::new(&self.out, &self.context.descrs[id], base, index);
        let is_added = location.extent_in(object).filter(|it| it.start >= 0).and_then(|extent| {
            let cell =
                Cell { extent, descr: id, index: (base == object.into()).then_some(index), ty };
            let version = self.objects.version(object);
            self.add_cell(&mut self.common_cells([version].into_iter())?, cell)?;
            self.held_in(version, cell, false)?;
            self.add_cell(&mut circuit.entry(object, version).cells, cell)
        });
        if is_added.is_none() {
            self.escape(base);
        }
    }

    /// Notes that the loop ahead loads a reference through one that is known here. Gives whether that
    /// cost an object its privacy.
    pub fn foresee_reference(&mut self, holder: Operand) -> bool {
        let slots = self.object(holder).filter(|it| it.is_private).map_or(&[][..], |it| &it.slots);
        let held: Operands =
            slots.iter().map(|it| it.held).filter(|&it| self.is_private(it)).collect();
        self.escape_all(&held);
        !held.is_empty()
    }

    pub fn escape_everything(&mut self) {
        self.escape_all(&self.objects.private().map(Operand::from).collect::<Operands>());
    }

    /// Forgets all that any code could change.
    pub fn suffer_anything(&mut self) {
        self.escape_everything();
        self.suffer(self.now(), &Effects::WORST);
    }

    /// Settles which objects are private in the loop ahead. `remade` says of each of its first arguments
    /// whether the back edges pass a new object for it. Those made since `fresh` have no other names.
    pub fn choose_objects(
        &mut self,
        circuit: &mut Circuit,
        args: &[Operand],
        remade: &[bool],
        fresh: Value,
    ) {
        for (index, &arg) in args.iter().enumerate() {
            let is_fit = remade[index] && arg.value() >= Some(fresh);
            match is_fit.then(|| self.as_remade(arg, args)).flatten() {
                Some(carried) => circuit.carried.push(Carried { argument: Some(index), ..carried }),
                None => self.escape(arg),
            }
        }
        for object in self.objects.private().collect::<SmallVec<[Value; 16]>>() {
            if circuit.carried.iter().any(|it| it.object == object) {
                continue;
            }
            if self.objects.of(object).slots.is_empty() || circuit.carried.len() >= MAX_KEPT {
                self.escape(object.into());
            } else {
                circuit.entry(object, self.objects.version(object));
            }
        }
        for carried in &circuit.carried {
            let contents = self.contents(carried, carried.object).expect("the cells were checked");
            self.escape_all(&contents);
        }
        circuit.carried.retain(|carried| self.objects.of(carried.object).is_private);
    }

    fn as_remade(&self, arg: Operand, args: &[Operand]) -> Option<Carried> {
        let object =
            arg.value().filter(|_| self.is_private(arg) && self.can_remake_as(arg, arg))?;
        let is_alias =
            |other: Operand| self.object(other).is_some_and(|it| it.allocation == object);
        let slots = self.objects.private().flat_map(|holder| &self.objects.of(holder).slots);
        let names = args.iter().copied().chain(slots.map(|slot| slot.held));
        let version = self.objects.version(object);
        let cells = self.common_cells([version].into_iter())?;
        (names.filter(|&name| is_alias(name)).count() == 1).then_some(Carried {
            object,
            argument: None,
            cells,
            version,
        })
    }

    fn contents(&self, carried: &Carried, object: Value) -> Option<Operands> {
        let (version, is_remade) = (self.objects.version(object), carried.argument.is_some());
        carried.cells.iter().map(|&cell| self.held_in(version, cell, is_remade)).collect()
    }

    /// Ends the open block with an edge to a header, and gives all that it passes.
    pub fn leave_for_loop(
        &mut self,
        header: Block,
        circuit: &Circuit,
        args: &[Operand],
    ) -> Operands {
        let mut passed: Operands = circuit.plain(args).collect();
        for carried in &circuit.carried {
            passed.extend(self.contents(carried, carried.object).expect("the cells were checked"));
        }
        self.out.goto((header, &passed));
        passed
    }

    /// Opens that header. Gives what stands there for each argument, which lies in its one of `ranges`.
    pub fn enter_loop(
        &mut self,
        (header, placement): (Block, Placement),
        circuit: &mut Circuit,
        passed: &[Operand],
        ranges: &[Option<Range>],
    ) -> Operands {
        self.open(header, placement);
        self.memory.last_retagging = self.out.last();
        let params: Operands =
            passed.iter().map(|&it| self.out.output(self.out.type_of(it)).into()).collect();
        let (mut params, mut images) =
            (params.into_iter(), Operands::from_elem(self.zeros[0], ranges.len()));
        for index in (0..ranges.len()).filter(|&index| !circuit.remakes(index)) {
            images[index] = params.next().expect("each plain argument has a parameter");
            if let Some((param, range)) = images[index].value().zip(ranges[index]) {
                self.record(param, range);
            }
        }
        for carried in &mut circuit.carried {
            let contents: Vec<_> = carried.cells.iter().copied().zip(&mut params).collect();
            match carried.argument {
                None => self.restate(carried.object, &contents),
                Some(index) => {
                    images[index] = self.remake(carried.object.into(), &contents);
                    carried.object = images[index].value().expect("it is an allocation");
                }
            }
            carried.version = self.objects.pin(carried.object);
        }
        images
    }

    /// Ends the open block with an edge back to a header.
    pub fn close_loop(
        &mut self,
        header: Block,
        circuit: &Circuit,
        args: &[Operand],
    ) -> Result<(), Unforeseen> {
        let mut passed: Operands = circuit.plain(args).collect();
        let mut objects: SmallVec<[Value; MAX_KEPT]> = SmallVec::new();
        for carried in &circuit.carried {
            let object = self.successor_of(carried, args).filter(|it| !objects.contains(it));
            objects.push(object.ok_or(Unforeseen)?);
            passed.extend(object.and_then(|it| self.contents(carried, it)).ok_or(Unforeseen)?);
        }
        if !objects.is_empty() {
            self.escape_all(&passed);
        }
        self.out.goto((header, &passed));
        objects.iter().all(|&it| self.objects.of(it).is_private).then_some(()).ok_or(Unforeseen)
    }

    /// The object that the next iteration will take for `carried`, if only its cells may have changed.
    fn successor_of(&self, carried: &Carried, args: &[Operand]) -> Option<Value> {
        let own = carried.object.into();
        let next = carried.argument.map_or(own, |index| args[index]);
        let is_like = next == own || (next.value() > own.value() && self.can_remake_as(next, own));
        let object = self.object(next).filter(|object| is_like && object.is_private)?;
        let version = self.objects.version(object.allocation);
        if version != carried.version {
            let mut cells = self.common_cells([version, carried.version].into_iter())?;
            carried.cells.iter().try_for_each(|&cell| self.add_cell(&mut cells, cell))?;
            let is_carried = |cell: &Cell| carried.cells.iter().any(|it| it.extent == cell.extent);
            let held =
                |version, cell: &Cell| self.objects[version].slot(cell.extent).map(|it| it.held);
            let is_kept =
                |cell| is_carried(cell) || held(version, cell) == held(carried.version, cell);
            cells.iter().all(is_kept).then_some(())?;
        }
        Some(object.allocation)
    }
}

impl Circuit {
    fn entry(&mut self, object: Value, version: Version) -> &mut Carried {
        let index = self.carried.iter().position(|it| it.object == object).unwrap_or_else(|| {
            self.carried.push(Carried { object, argument: None, cells: Cells::new(), version });
            self.carried.len() - 1
        });
        &mut self.carried[index]
    }

    pub fn remakes_any(&self) -> bool {
        self.carried.iter().any(|carried| carried.argument.is_some())
    }

    fn remakes(&self, index: usize) -> bool {
        self.carried.iter().any(|carried| carried.argument == Some(index))
    }

    /// The arguments that are passed as they are.
    fn plain(&self, args: &[Operand]) -> impl Iterator<Item = Operand> {
        args.iter().enumerate().filter(|&(index, _)| !self.remakes(index)).map(|(_, &arg)| arg)
    }
}
