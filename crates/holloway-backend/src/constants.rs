//! The objects that code refers to.
//!
//! One that may move is read from a word of the data pages, and only such words are visited in a
//! minor collection. So its cost does not grow with the count of traces.

use holloway_gc::Relocator;
use rustc_hash::FxHashSet;

use crate::data::DataWord;
use crate::memory::Data;

pub struct Constants {
    /// The words of the table that are taken.
    count: u32,
    /// Those that held a young object when they were last seen.
    young: Vec<DataWord>,
    /// The addresses that can no longer change, if it is to keep them alive.
    settled: Option<FxHashSet<usize>>,
}

impl Constants {
    pub fn new(keeps: bool) -> Constants {
        Constants { count: 0, young: Vec::new(), settled: keeps.then(FxHashSet::default) }
    }

    /// Fills the next words of the table.
    pub fn extend_table(&mut self, data: Data, addresses: &[u64]) {
        for &address in addresses {
            let word = DataWord::constant(self.count);
            data.set_address(word, address as usize);
            self.young.push(word);
            self.count += 1;
        }
    }

    /// Keeps alive the objects at addresses that cannot change.
    pub fn keep(&mut self, addresses: impl Iterator<Item = u64>) {
        let addresses = addresses.map(|address| address as usize);
        if let Some(settled) = &mut self.settled {
            settled.extend(addresses.filter(|&address| holloway_gc::contains(address)));
        }
    }

    pub fn relocate(&mut self, data: Data, relocator: &mut Relocator<'_>) {
        if relocator.is_marking() {
            self.settled.iter().flatten().for_each(|&address| _ = relocator.relocate(address));
        }
        self.young.retain(|&word| {
            let address = relocator.relocate(data.address(word));
            data.set_address(word, address);
            let is_young = relocator.is_young(address);
            if let Some(settled) = self.settled.as_mut().filter(|_| !is_young) {
                settled.insert(address);
            }
            is_young
        });
    }
}
