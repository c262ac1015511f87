//! What the builder knows as it moves about a function.
//!
//! Facts about values never lapse, so they hold in a [`Scope`]: all that their block dominates.
//! The contents of memory do, so each [`Path`] has its own, and they are merged where paths meet.

use holloway_ir::{Block, Value};

use super::Builder;
use super::memory::Entry;
use super::objects::Version;
use crate::journal::Mark;
use crate::outline::Rank;

/// The facts at some point, to return to from a block that it dominates.
pub(crate) struct Scope {
    facts: [Mark; 4],
    expressions: Mark,
    calls: Mark,
    immutable: Mark,
    objects: Mark,
}

/// What holds at the end of one path.
#[derive(Default)]
pub(crate) struct Path {
    pub(super) memory: Vec<Entry>,
    /// The private objects, oldest first.
    pub(super) objects: Vec<Version>,
    pub(super) is_validated: bool,
}

/// Where a new block stands in the [outline](crate::outline).
#[derive(Clone, Copy)]
pub(crate) struct Placement {
    pub parent: Rank,
    pub header: Option<Value>,
}

impl Builder<'_> {
    /// Makes this the builder of a function, whose entry is open, with room for so many blocks.
    pub fn start_function(&mut self, blocks: usize) {
        self.facts.history.outline.nodes.reserve(blocks);
        self.out.become_function();
        self.facts.history.outline.add(Block::ENTRY, Value::at(0), 0, None);
    }

    /// The block that is open, or else the last that was.
    pub fn rank(&self) -> Rank {
        self.facts.history.outline.nodes.len() - 1
    }

    /// Starts a block. Its parameters may be added next.
    pub fn open(&mut self, block: Block, Placement { parent, header }: Placement) {
        let start = self.now();
        let _ = self.out.open(block, &[]);
        self.facts.history.outline.add(block, start, parent, header);
        // Another path may look at what was stored before.
        self.objects.last_observer = Some(start);
    }

    pub fn path(&mut self) -> Path {
        self.limit_private_objects();
        let mut path = self.spare_paths.pop().unwrap_or_default();
        path.memory.clone_from(&self.memory.mutable);
        self.objects.freeze(&mut path.objects);
        path.is_validated = self.is_validated;
        path
    }

    /// Keeps the room that a path had for a later one.
    pub fn discard(&mut self, path: Path) {
        if path.memory.capacity() + path.objects.capacity() > 0 {
            self.spare_paths.push(path);
        }
    }

    /// The point that has been reached.
    pub fn scope(&mut self) -> (Scope, Path) {
        let path = self.path();
        let scope = Scope {
            facts: self.facts.mark(),
            expressions: self.expressions.mark(),
            calls: self.calls.mark(),
            immutable: self.memory.immutable.mark(),
            objects: self.objects.mark(),
        };
        (scope, path)
    }

    pub fn return_to(&mut self, scope: &Scope, path: &Path) {
        self.facts.return_to(scope.facts);
        self.expressions.return_to(scope.expressions);
        self.calls.return_to(scope.calls);
        self.memory.immutable.return_to(scope.immutable);
        self.objects.return_to(scope.objects, &path.objects);
        self.memory.mutable.clone_from(&path.memory);
        self.is_validated = path.is_validated;
    }
}
