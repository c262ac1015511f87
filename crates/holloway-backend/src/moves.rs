//! Parallel moves: an order in which no value is overwritten before it is read.
//!
//! Each place is written at most once, so the moves form trees that hang from cycles. The trees go
//! first, from their leaves. Each cycle that is left is then opened by parking one of its values.

use std::ops::Range;

use smallvec::{SmallVec, smallvec};

use crate::location::{Class, Loc, Reg, RegSet};

/// A copy of one word. A target can make one between any two places.
#[derive(Clone, Copy, PartialEq, Eq, Debug)]
pub struct Move {
    pub to: Loc,
    pub from: Loc,
    pub class: Class,
}

#[derive(Clone, Copy, Default)]
struct Node {
    readers: u32,
    /// The move that writes here, until it is made.
    writer: Option<u32>,
}

/// Numbers the places that are written, which may be few of a large frame. All others are 0.
fn node(loc: Loc, written: &Range<u32>) -> usize {
    match loc {
        Loc::Reg(reg) => 1 + reg.index(),
        Loc::Slot(slot) if written.contains(&slot.0) => {
            1 + Reg::COUNT + (slot.0 - written.start) as usize
        }
        Loc::Slot(_) | Loc::Const(_) | Loc::Data(_) => 0,
    }
}

/// Whether each move fills a register of its own, which none reads. Then any order will do.
fn are_independent(moves: &[Move]) -> bool {
    let (mut read, mut written) = (RegSet::EMPTY, RegSet::EMPTY);
    for step in moves {
        let Some(to) = step.to.reg().filter(|&to| !written.contains(to)) else { return false };
        written.insert(to);
        read |= step.from.reg().into_iter().collect();
    }
    (read & written).is_empty()
}

/// Appends to `ordered` a sequence with the effect of making all of `moves` at once.
///
/// `spare` gives a place that no move writes and that holds nothing of use afterward. It may be a
/// source, since it is written only when all but the cycles are done.
pub fn resolve(moves: &[Move], mut spare: impl FnMut(Class) -> Loc, ordered: &mut Vec<Move>) {
    if are_independent(moves) {
        return ordered.extend_from_slice(moves);
    }
    // No data word is both read and written.
    let is_outward = |step: &Move| matches!(step.to, Loc::Data(_));
    ordered.extend(moves.iter().copied().filter(is_outward));
    let needed = || (0..).zip(moves).filter(|(_, step)| step.to != step.from && !is_outward(step));
    if needed().nth(1).is_none() {
        return ordered.extend(needed().map(|(_, &step)| step));
    }
    let slots = needed().filter_map(|(_, step)| step.to.slot());
    let (start, end) = slots.fold((u32::MAX, 0), |(a, b), slot| (slot.0.min(a), b.max(slot.0 + 1)));
    let node = |loc| node(loc, &(start..end));
    let last = needed().map(|(_, step)| node(step.to).max(node(step.from))).max().unwrap_or(0);
    let mut nodes: SmallVec<[Node; 96]> = smallvec![Node::default(); last + 1];
    for (index, step) in needed() {
        nodes[node(step.from)].readers += 1;
        let earlier = nodes[node(step.to)].writer.replace(index);
        assert!(earlier.is_none(), "{:?} is written twice", step.to);
    }

    for (_, leaf) in needed() {
        let mut at = node(leaf.to);
        while nodes[at].readers == 0
            && let Some(index) = nodes[at].writer.take()
        {
            let step = moves[index as usize];
            ordered.push(step);
            at = node(step.from);
            nodes[at].readers -= 1;
        }
    }

    for (_, &opened) in needed() {
        if nodes[node(opened.to)].writer.take().is_none() {
            continue;
        }
        let parked = spare(opened.class);
        ordered.push(Move { to: parked, ..opened });
        let mut at = node(opened.from);
        while let Some(index) = nodes[at].writer.take() {
            ordered.push(moves[index as usize]);
            at = node(moves[index as usize].from);
        }
        ordered.push(Move { from: parked, ..opened });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::location::Slot;

    /// Five places, each filled from any of them, from the spare register or with a constant.
    #[test]
    fn every_small_shuffle_is_right() {
        let [a, b, c, spare] = [0, 1, 2, 3].map(|number| Loc::Reg(Reg(number)));
        let sources = [a, b, c, Loc::Slot(Slot(0)), Loc::Slot(Slot(1)), spare, Loc::Const(7)];
        let position = |loc| sources.iter().position(|&source| source == loc).unwrap();
        for choice in 0..7_usize.pow(5) {
            let from = |place: usize| sources[choice / 7_usize.pow(place as u32) % 7];
            let moves: Vec<_> = (0..5)
                .map(|place| Move { to: sources[place], from: from(place), class: Class::Int })
                .collect();
            let (mut ordered, mut cycles) = (Vec::new(), 0);
            let park = |_| {
                cycles += 1;
                spare
            };
            resolve(&moves, park, &mut ordered);

            let mut contents = sources;
            for step in &ordered {
                contents[position(step.to)] = contents[position(step.from)];
            }
            assert_eq!(contents[..5], [0, 1, 2, 3, 4].map(from), "{ordered:?}");
            let needed = moves.iter().filter(|step| step.to != step.from).count();
            assert_eq!(ordered.len(), needed + cycles);
        }
    }
}
