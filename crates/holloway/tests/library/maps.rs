//! `Map`.

use std::hash::{Hash, Hasher};

use holloway::Jit;
use holloway::gc::{Gc, GcCell, Map, Str, Trace};

use crate::harness::compare_on_heap;
use crate::heap::{Value, natively, next_random, panic_message};

#[test]
fn a_map_agrees_with_a_list_of_pairs() {
    natively(|| {
        let (map, mut model) = (Map::new(), Vec::<(String, i64)>::new());
        let mut random = fastrand::Rng::with_seed(2);
        for step in 0..2000 {
            let name = random.u32(..if step < 1000 { 90 } else { 9 }).to_string();
            let key = Str::from(&*name);
            let position = model.iter().position(|(own, _)| *own == name);
            assert_eq!(map.get(key).map(|gc: Gc<i64>| *gc), position.map(|at| model[at].1));
            assert_eq!(map.contains_key(key), position.is_some());
            if random.u8(..3) == 0 {
                assert_eq!(map.remove(key).map(|gc| *gc), position.map(|at| model.remove(at).1));
            } else {
                map.set(key, Gc::new(step));
                match position {
                    Some(at) => model[at].1 = step,
                    None => model.push((name, step)),
                }
            }
            holloway::gc::poll();
            assert!(map.iter().map(|(key, value)| (key.to_string(), *value)).eq(model.clone()));
            assert_eq!((map.len(), map.is_empty()), (model.len(), model.is_empty()));
        }
    });
}

#[test]
fn keys_may_be_removed_during_iteration() {
    natively(|| {
        let (map, mut seen) = (squares(10), Vec::new());
        for (key, _) in map.iter() {
            map.remove(key);
            map.remove(key + 1);
            seen.push(key);
        }
        assert_eq!((seen, map.len()), (vec![0, 2, 4, 6, 8], 0));
    });
}

#[test]
fn objects_stay_keys_when_they_move() {
    natively(|| {
        let map = Map::new();
        (0..100).for_each(|number| map.set(Gc::new(number), number));
        holloway::gc::collect();
        assert_eq!(map.iter().filter(|&(key, _)| map.get(key) == Some(*key)).count(), 100);
        assert_eq!(map.get(Gc::new(0)), None);
    });
}

#[test]
fn a_key_that_changes_its_map_is_refused() {
    #[derive(Clone, Copy, PartialEq, Eq, Jit, Trace)]
    struct Meddler(Gc<GcCell<Option<Map<Meddler, i64>>>>);
    impl Hash for Meddler {
        fn hash<S: Hasher>(&self, _: &mut S) {
            if let Some(map) = self.0.get() {
                self.0.set(None);
                map.remove(*self);
            }
        }
    }
    natively(|| {
        let (map, key) = (Map::new(), Meddler(Gc::new(GcCell::new(None))));
        map.set(key, 1);
        key.0.set(Some(map));
        assert_eq!(panic_message(|| map.get(key)), "hashing or comparing a key changed its map");
    });
}

fn squares(count: i64) -> Map<i64, Value> {
    let map = Map::new();
    (0..count).for_each(|key| map.set(key, Value::Int(key * key)));
    map
}

#[test]
fn lookups_of_one_key_share_one_search() {
    let report = compare_on_heap(looping!(map: Map<i64, Value> = squares(7), |turn, sum| {
        let key = turn % 7;
        if map.contains_key(key) {
            map.set(key, Value::Int(map.get(key).expect("it is there").number() + 1));
        }
        sum += map.get(key).expect("it is there").number();
    }));
    report.body().assert_counts(&[("call", 1)]);
}

#[test]
fn the_search_for_a_fixed_key_leaves_the_loop() {
    let report = compare_on_heap(looping!(map: Map<i64, Value> = squares(7), |turn, sum| {
        sum += map.get(3).expect("it is there").number();
        map.set(3, Value::Int(turn));
    }));
    report.body().assert_counts(&[("call", 0)]);
}

#[test]
fn a_search_is_repeated_once_a_key_has_come_or_gone() {
    let report = compare_on_heap(looping!(map: Map<i64, Value> = squares(7), |turn, sum| {
        sum += map.remove(3).expect("it is there").number() + i64::from(map.contains_key(3));
        map.set(3, Value::boxed(turn));
        sum += map.get(3).expect("it is back").number();
    }));
    assert_eq!(report.statistics().bridges, 0);
}

#[test]
fn a_map_that_stays_empty_is_never_allocated() {
    let report = compare_on_heap(looping!(map: Map<i64, Value> = squares(1), |turn, sum| {
        let fresh = Map::new();
        sum += turn + fresh.len() as i64 + i64::from(fresh == map);
    }));
    report.body().assert_counts(&[("call", 0), ("new", 0)]);
}

#[test]
fn random_changes_give_the_same_map_in_compiled_code() {
    compare_on_heap(looping!(600, map: Map<Str, Value> = Map::new(), |turn, sum| {
        sum = next_random(sum);
        let key = Str::new(&[b'k', (sum >> 8) as u8 % 24]);
        let mut seen = None;
        match sum % 8 {
            0..=2 => map.set(key, Value::boxed(turn)),
            3 | 4 => seen = map.remove(key),
            5 => seen = map.get(key),
            _ => {
                if let Some((cursor, key, value)) = map.next_entry(turn as usize % 16) {
                    seen = Some(value);
                    sum += cursor as i64 + i64::from(key.units()[1]);
                }
            }
        }
        sum += seen.unwrap_or(Value::Nil).number() + map.len() as i64;
    }));
}
