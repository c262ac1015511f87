//! The values that enter and leave a trace at a merge point.

use holloway_ir::{Detail, Opcode, Trace, Type};

use super::recording::Recording;
use super::{Machine, Operands, Tracked};
use crate::Visit;
use crate::compile::{Origin, Recorded};
use crate::frames::OpenFrame;
use crate::jit::Jit;
use crate::places::PlaceId;

impl Machine {
    /// Starts the only frame again, with its red parameters as the inputs of a new trace.
    pub(super) fn begin_root(&mut self, jit: &Jit, place: PlaceId, visit: Visit) {
        jit.places.borrow_mut().root(place);
        let convention = jit.places.borrow()[place].convention.clone();
        let mut trace = Trace::default();
        let mut inputs = convention
            .types()
            .into_iter()
            .map(|ty| trace.input(ty))
            .collect::<Vec<_>>()
            .into_iter();
        self.registers.iter_mut().for_each(|register| register.value = None);
        for &position in &convention.reds {
            self.registers[position].value = inputs.next();
        }
        // Any recording here has ended, and waits for the new one.
        let params = Operands::from(&self.registers[..convention.portal.params.len()]);
        let location = self.holding(jit, &params, || jit.locate(place));
        let waiting = self.recording.take();
        self.begin(jit, Origin::Place(place, visit), location, trace);
        self.recorder().waiting = waiting;
        self.top().pc = 0;
        jit.site_observer().inspect(|observer| self.note_start(observer));

        // The real frame has one owner, so it may as well be the one that the trace makes.
        let Some(OpenFrame { layout, length, words, .. }) = &convention.frame else { return };
        let new = Detail::New(layout.new);
        let made = self.recorder().record(
            Opcode::NewArray,
            Some(Type::Ref),
            &[Tracked::word(*length)],
            new,
        );
        self.registers[layout.position].value = Some(made);
        let (frame, mut writer) = (self.registers[layout.position], jit.writer.borrow_mut());
        for part in words {
            let value = if part.tag.is_none() { inputs.next() } else { None };
            let stored =
                Tracked { bits: part.ty.canonical(part.tag.unwrap_or(0)), ty: part.ty, value };
            self.recorder().store(
                [frame, Tracked::word(part.index)],
                part.descr,
                stored,
                &mut writer.descrs,
            );
        }
    }

    pub(super) fn begin(&mut self, jit: &Jit, origin: Origin, location: String, trace: Trace) {
        let mut recording = Recording::new(Recorded::new(origin, trace).at(location), &jit.config);
        recording.recorded.is_conservative =
            self.frames.iter().any(|frame| frame.code.may_hide_references);
        self.recording = Some(recording);
    }

    /// What the top frame, which stands at its merge point, passes to the code of this place. It guards
    /// on the shape of the guest's frame.
    pub(super) fn arguments(&mut self, jit: &Jit, place: PlaceId) -> Operands {
        let (convention, base) = (jit.places.borrow()[place].convention.clone(), self.top().base);
        let mut args: Operands =
            convention.reds.iter().map(|position| self.registers[base + position]).collect();
        let Some(OpenFrame { layout, words, .. }) = &convention.frame else { return args };
        let frame = self.registers[base + layout.position];
        let length = self.load(jit, [frame, Tracked::word(0)], (layout.length, Type::WORD), false);
        self.promote(length);
        for part in words {
            let loaded =
                self.load(jit, [frame, Tracked::word(part.index)], (part.descr, part.ty), false);
            match part.tag {
                Some(_) => drop(self.promote(loaded)),
                None => args.push(loaded),
            }
        }
        args
    }

    /// Takes the recording, with a jump to the place at which the only frame stands.
    pub(super) fn end_with_jump(&mut self, jit: &Jit, place: PlaceId) -> Box<Recording> {
        let args = self.arguments(jit, place);
        // A guard from here on must not resume into the very same jump.
        self.top().at_header = false;
        if holloway_gc::has_heap() {
            self.guard(Opcode::GuardNoPoll, &[]);
        }
        let snapshot = self.snapshot().expect("there is a recording");
        let mut recording = self.recording.take().expect("there is a recording");
        recording.record(Opcode::Jump, None, &args, Detail::Exit(snapshot));
        recording
    }
}
