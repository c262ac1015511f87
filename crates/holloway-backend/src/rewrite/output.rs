//! The trace being written, and what each part of the source has become in it.

use holloway_ir::{
    Block, Cfg, Class, Const, Descrs, Detail, Opcode, Operand, SnapshotId, StoreGroup, Trace, Type,
    Value,
};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::era::{Calendar, Stamp};
use super::{Layout, Rewritten};

pub(super) type Operands = SmallVec<[Operand; 16]>;

pub(super) struct Output<'a> {
    source: &'a Trace,
    source_descrs: &'a Descrs,
    layout: &'a Layout<'a>,
    pub trace: Trace,
    pub descrs: &'a mut Descrs,
    pub calendar: Calendar<'a>,
    origins: Vec<Value>,
    /// The operation being rewritten.
    at: Value,
    images: Vec<Option<Value>>,
    snapshots: Vec<Option<SnapshotId>>,
    groups: Vec<Option<StoreGroup>>,
    details: FxHashMap<Detail, Detail>,
    /// The constants that have been read from the table since the label.
    loaded: FxHashMap<Operand, (Operand, Stamp)>,
    multiples: FxHashMap<(Operand, u32), Operand>,
    /// The last label, start of a block or call. A multiple from before there is made again.
    horizon: Option<Value>,
}

impl<'a> Output<'a> {
    pub fn new(
        source: &'a Trace,
        cfg: Option<&'a Cfg>,
        source_descrs: &'a Descrs,
        layout: &'a Layout<'a>,
        descrs: &'a mut Descrs,
    ) -> Self {
        let mut trace = Trace::sized_like(source);
        (trace.target, trace.speculative) = (source.target, source.speculative);
        if source.is_function() {
            trace.become_function();
            source.blocks().skip(1).for_each(|_| _ = trace.new_block());
            source.blocks().filter(|&it| source.is_cold(it)).for_each(|it| trace.set_cold(it));
        }
        Output {
            calendar: Calendar::new(cfg, source.blocks().len()),
            horizon: None,
            source,
            source_descrs,
            layout,
            trace,
            descrs,
            groups: vec![None; source.group_count()],
            details: FxHashMap::default(),
            origins: Vec::with_capacity(source.len()),
            at: Value::at(0),
            images: vec![None; source.len()],
            snapshots: vec![None; source.snapshot_count()],
            loaded: FxHashMap::default(),
            multiples: FxHashMap::default(),
        }
    }

    /// What is written from now on is for this operation of the source.
    pub fn begin(&mut self, at: Value) {
        self.at = at;
    }

    pub fn finish(self) -> Rewritten {
        Rewritten { trace: self.trace, origins: self.origins, renamed: self.images }
    }

    pub fn push(
        &mut self,
        opcode: Opcode,
        ty: Option<Type>,
        args: &[Operand],
        detail: Detail,
    ) -> Value {
        self.origins.push(self.at);
        self.trace.push(opcode, ty, args, detail)
    }

    pub fn compute(&mut self, opcode: Opcode, ty: Type, args: &[Operand]) -> Operand {
        self.push(opcode, Some(ty), args, Detail::None).into()
    }

    pub fn effect(&mut self, opcode: Opcode, args: &[Operand], detail: Detail) {
        self.push(opcode, None, args, detail);
    }

    pub fn bind(&mut self, value: Value, image: Value) {
        self.images[value.index()] = Some(image);
    }

    pub fn image(&self, value: Value) -> Option<Value> {
        self.images[value.index()]
    }

    /// An operand of the source, for an exit. The collector updates those constants where they are.
    fn verbatim(&mut self, operand: Operand) -> Operand {
        match operand.value() {
            Some(value) => self.image(value).expect("a value is copied before its uses").into(),
            None => self.trace.import(self.source, operand),
        }
    }

    /// An operand of the source, for machine code, which cannot hold an address that may change.
    pub fn operand(&mut self, operand: Operand) -> Operand {
        let image = self.verbatim(operand);
        let moves =
            |constant: Const| constant.ty() == Type::Ref && self.layout.can_move(constant.bits());
        if !self.source.constant(operand).is_some_and(moves) {
            return image;
        }
        if let Some(&(loaded, then)) = self.loaded.get(&image)
            && self.calendar.has_passed(then)
        {
            return loaded;
        }
        let loaded = self.compute(Opcode::LoadFromGcTable, Type::Ref, &[image]);
        self.loaded.insert(image, (loaded, self.calendar.now()));
        loaded
    }

    /// The descriptor or the snapshot of an operation of the source.
    pub fn detail(&mut self, at: Value) -> Detail {
        let detail = match self.source[at].detail {
            Detail::None => return Detail::None,
            Detail::Exit(exit) => return Detail::Exit(self.exit(exit, None)),
            descriptor => descriptor,
        };
        let import = || self.descrs.import(self.source_descrs, detail);
        *self.details.entry(detail).or_insert_with(import)
    }

    /// Writes an operation of the source again, without binding it.
    pub fn repeat(&mut self, at: Value) -> Value {
        let (source, op) = (self.source, self.source[at]);
        let reads_operands = !op.deferred
            && op.opcode.class() != Class::Marker
            && !matches!(op.opcode, Opcode::LoadFromGcTable | Opcode::GuardException);
        let image = if reads_operands { Self::operand } else { Self::verbatim };
        let args: Operands = source.args(at).iter().map(|&arg| image(self, arg)).collect();
        let detail = self.detail(at);
        let copy = self.push(op.opcode, op.ty, &args, detail);
        self.trace.set_deferred(copy, op.deferred);
        copy
    }

    pub fn copy(&mut self, at: Value) {
        let copy = self.repeat(at);
        self.bind(at, copy);
        let opcode = self.source[at].opcode;
        if opcode == Opcode::Label {
            self.loaded.clear();
        }
        if matches!(opcode, Opcode::Label | Opcode::Call) {
            self.horizon = Some(copy);
        }
    }

    /// Starts a block other than the entry. Gives the count of operations that this has copied.
    pub fn open(&mut self, block: Block) -> usize {
        let source = self.source;
        let types: SmallVec<[Type; 16]> =
            source.params(block).map(|param| source.type_of(param.into())).collect();
        self.horizon = self.trace.last();
        for (param, image) in source.params(block).zip(self.trace.open(block, &types)) {
            self.bind(param, image);
        }
        self.origins.extend(source.block_values(block).take(1 + types.len()));
        self.calendar.enter(block);
        1 + types.len()
    }

    /// Copies the last operation of a block, with its edges.
    pub fn end(&mut self, block: Block) {
        let (source, at) = (self.source, self.source.terminator(block));
        self.begin(at);
        let edges = source.edges(block);
        let Some(first) = edges.first() else {
            self.copy(at);
            self.trace.close();
            return;
        };
        let args: Operands = source.args(at).iter().map(|&arg| self.operand(arg)).collect();
        let tested = args[..first.arg_range().start].first().copied();
        let edges = edges.iter().map(|edge| (edge.case, (edge.to, &args[edge.arg_range()])));
        self.trace.end(source[at].opcode, tested, edges);
        self.origins.push(at);
    }

    /// Copies a snapshot. Frames are shared as in the source, unless a value of the source is
    /// `replaced` by one of the output.
    pub fn exit(&mut self, exit: SnapshotId, replaced: Option<(Value, Value)>) -> SnapshotId {
        let source = self.source;
        let mut missing: SmallVec<[SnapshotId; 8]> = SmallVec::new();
        let mut copy = None;
        for frame in std::iter::successors(Some(exit), |&frame| source[frame].parent) {
            copy = self.snapshots[frame.index()].filter(|_| replaced.is_none());
            if copy.is_some() {
                break;
            }
            missing.push(frame);
        }
        for &frame in missing.iter().rev() {
            let image = |&operand: &Operand| match replaced {
                Some((old, new)) if operand == old.into() => new.into(),
                _ => self.verbatim(operand),
            };
            let values: Operands = source.frame_values(frame).iter().map(image).collect();
            copy = Some(self.trace.snapshot(copy, source[frame].position, &values));
            if replaced.is_none() {
                self.snapshots[frame.index()] = copy;
            }
        }
        let copy = copy.expect("a snapshot has a frame");
        let groups = source.pending_groups(exit).iter().map(|&group| self.group(group));
        let groups: SmallVec<[StoreGroup; 8]> = groups.collect();
        if groups.is_empty() { copy } else { self.trace.snapshot_with_groups(copy, &groups) }
    }

    fn group(&mut self, group: StoreGroup) -> StoreGroup {
        let image = |store: &Value| self.images[store.index()].expect("a store precedes its guard");
        let copy = || self.trace.store_group(self.source.group(group).iter().map(image));
        *self.groups[group.index()].get_or_insert_with(copy)
    }
}

/// Arithmetic on offsets, which are as wide as pointers. The operands are those of the output.
impl Output<'_> {
    pub fn word(&mut self, number: i64) -> Operand {
        self.trace.intern(Const::int(self.layout.word(), number))
    }

    pub fn integer(&self, operand: Operand) -> Option<i64> {
        self.trace.constant(operand).map(Const::signed)
    }

    /// An integer of either width, times a constant.
    pub fn multiple(&mut self, operand: Operand, factor: u32) -> Operand {
        if let Some(number) = self.integer(operand).or((factor == 0).then_some(0)) {
            return self.word(number.wrapping_mul(factor.into()));
        }
        if let Some(&known) = self.multiples.get(&(operand, factor))
            && known.value() > self.horizon
        {
            return known;
        }
        let word = self.layout.word();
        let product = match self.trace.type_of(operand) {
            ty if factor == 1 && ty == word => return operand,
            Type::I32 if factor == 1 => self.compute(Opcode::IntExtend, word, &[operand]),
            _ if factor == 1 => self.compute(Opcode::IntTruncate, word, &[operand]),
            _ => {
                let (opcode, by) = match factor.is_power_of_two() {
                    true => (Opcode::IntLshift, factor.ilog2()),
                    false => (Opcode::IntMul, factor),
                };
                let args = [self.multiple(operand, 1), self.word(by.into())];
                self.compute(opcode, word, &args)
            }
        };
        self.multiples.insert((operand, factor), product);
        product
    }

    /// An offset plus a constant.
    pub fn sum(&mut self, offset: Operand, addend: i64) -> Operand {
        match self.integer(offset) {
            Some(number) => self.word(number.wrapping_add(addend)),
            None if addend == 0 => offset,
            None => {
                let args = [offset, self.word(addend)];
                self.compute(Opcode::IntAdd, self.layout.word(), &args)
            }
        }
    }
}
