//! The optimisations, and sets of them.

macro_rules! passes {
    ($($(#[$doc:meta])* $pass:ident $name:literal,)*) => {
        /// One optimisation. Each can be switched off alone.
        #[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
        pub enum Pass {
            $($(#[$doc])* $pass,)*
        }

        impl Pass {
            /// Every pass.
            pub const ALL: &[Pass] = &[$(Pass::$pass),*];

            /// The name that follows `no-` in a setting.
            pub fn name(self) -> &'static str {
                match self {
                    $(Pass::$pass => $name,)*
                }
            }
        }
    };
}

passes! {
    /// Computes operations on constants.
    Fold "fold",
    /// Applies algebraic identities.
    Rewrite "rewrite",
    /// Reuses common subexpressions.
    Cse "cse",
    /// Tracks the ranges and known bits of integers.
    Ranges "ranges",
    /// Turns division by a constant into multiplication.
    Divide "divide",
    /// Removes guards that earlier ones imply.
    Guards "guards",
    /// Strengthens a guard to cover later ones.
    Merge "merge",
    /// Reuses the results of pure calls.
    Calls "calls",
    /// Forwards loaded and stored values to later loads.
    Loads "loads",
    /// Drops stores that are overwritten or change nothing.
    Stores "stores",
    /// Makes an object only when it escapes, or when an exit needs it.
    Virtuals "virtuals",
    /// Removes operations whose results are unused.
    Dead "dead",
    /// Moves work that only exits need into the exits.
    Defer "defer",
    /// Peels a loop, so that invariant work is done once.
    Peel "peel",
    /// Skips to the last iteration of a counted loop.
    Counted "counted",
    /// Lets a jump enter a peeled loop at its label.
    Reenter "reenter",
    /// Removes the parameters of blocks that always get the same value.
    Params "params",
    /// Turns a branch to a block that only fails into a guard.
    Exits "exits",
    /// Sends an edge past a small block whose test it decides.
    Thread "thread",
    /// Moves a function's invariant pure operations out of its loops.
    Hoist "hoist",
}

/// A set of passes.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub struct Passes(u32);

impl Passes {
    /// Every pass.
    pub const ALL: Passes = Passes((1 << Pass::ALL.len()) - 1);
    /// No pass.
    pub const NONE: Passes = Passes(0);

    /// This set, less one pass.
    #[must_use]
    pub const fn without(self, pass: Pass) -> Passes {
        Passes(self.0 & !(1 << pass as u32))
    }

    /// Whether the pass is in this set.
    #[inline]
    pub const fn contains(self, pass: Pass) -> bool {
        self.0 & 1 << pass as u32 != 0
    }
}
