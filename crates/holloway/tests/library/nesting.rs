//! A guest's value that holds each of the library's types, which hold such values in turn.

use holloway::gc::{Buffer, Class, Function, Gc, List, Map, Object, Str, Trace};
use holloway::{Jit, jit};

use crate::harness::compare_on_heap;

#[derive(Clone, Copy, Jit, Trace)]
#[repr(u8)]
enum Value {
    Int(i64),
    Text(Str),
    Bytes(Buffer),
    List(List<Value>),
    Map(Map<Str, Value>),
    Function(Gc<Function<(), (), Value>>),
    Object(Object<Value>),
}

const _: () = assert!(size_of::<Value>() <= 16);

#[jit]
fn captured(value: Gc<Value>, _: &mut (), _: ()) -> Value {
    *value
}

#[jit]
impl Value {
    fn wrap(self, kind: i64, class: Class<Value>) -> Value {
        match kind {
            0 => {
                let list = List::new();
                list.push(self);
                list.push(Value::Text(Str::from("four")));
                Value::List(list)
            }
            1 => {
                let map = Map::new();
                map.set(Str::from("inner"), self);
                map.set(Str::from("bytes"), Value::Bytes(Buffer::new(3)));
                Value::Map(map)
            }
            2 => Value::Function(Gc::new(Function::new(captured, Gc::new(self)))),
            _ => Value::Object(class.instantiate(self)),
        }
    }

    #[jit(unroll_safe)]
    fn weight(self) -> i64 {
        let mut weight = 0;
        match self {
            Value::Int(number) => weight = number,
            Value::Text(text) => weight = text.len() as i64,
            Value::Bytes(bytes) => weight = bytes.cells().len() as i64,
            Value::List(list) => {
                for item in list.iter() {
                    weight += item.weight();
                }
            }
            Value::Map(map) => {
                for (key, value) in map.iter() {
                    weight += key.len() as i64 + value.weight();
                }
            }
            Value::Function(function) => weight = function.call(&mut (), ()).weight(),
            Value::Object(object) => {
                let class = object.class();
                weight =
                    class.data().weight() + object.downcast::<Value>().expect("a value").weight();
            }
        }
        weight
    }
}

#[test]
fn values_nest_in_every_order() {
    compare_on_heap(
        looping!(64, class: Class<Value> = Class::new(None, Value::Int(9)), |turn, sum| {
            let nested = Value::Int(turn).wrap(turn % 4, class).wrap(turn / 4 % 4, class);
            sum += nested.wrap(turn / 16, class).weight();
        }),
    );
}

#[test]
fn items_whose_layout_only_rustc_knows_work_through_calls() {
    type Item = Option<(i64, Option<Str>)>;
    compare_on_heap(
        looping!(both: (List<Item>, Map<i64, Item>) = (List::new(), Map::new()), |turn, sum| {
            let (list, map) = both;
            list.push(Some((turn, Some(Str::new(&[turn as u8])))));
            map.set(turn, list.get(turn as usize / 3).unwrap_or(None));
            if turn % 2 == 1 {
                for item in [list.pop(), map.remove(turn / 2)] {
                    if let Some(Some((number, Some(text)))) = item {
                        sum += number + i64::from(text.units()[0]);
                    }
                }
            }
        }),
    );
}
