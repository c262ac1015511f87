//! A nominator of one's own, and what it does to a loop. It prints the loop's code without and with it.
//!
//! ```sh
//! cargo run -p holloway --example nominator
//! ```

use std::cmp::Reverse;

use holloway::ffi::CType;
use holloway::function::Type::{I64, Pointer};
use holloway::function::nominate::{BlockId, Graph, NoNominees, Nominations, Nominator, OpId};
use holloway::function::{Error, FunctionId, Module};

/// Names the same values in every block: those that are most used outside their own blocks, where a use
/// counts eight times as much for each loop around it. That suits a function with one hot loop.
#[derive(Default)]
struct Busiest {
    ranking: Vec<OpId>,
}

impl Busiest {
    /// No target has more registers, and a bound keeps the time linear.
    const MOST: usize = 64;
}

impl Nominator for Busiest {
    fn begin(&mut self, graph: &Graph) {
        let (mut homes, mut weights) =
            (vec![None; graph.op_bound()], vec![0_u64; graph.op_bound()]);
        for block in graph.blocks() {
            let weight = 8_u64.pow(graph.loop_depth(block).min(8));
            graph.params(block).for_each(|param| weights[param.index()] += weight);
            for op in graph.ops(block) {
                homes[op.index()] = Some(block);
                let distant =
                    graph.operands(op).filter(|value| homes[value.index()] != Some(block));
                distant.for_each(|value| weights[value.index()] += weight);
            }
        }
        let ops = graph.blocks().flat_map(|block| graph.ops(block));
        self.ranking = ops.filter(|op| weights[op.index()] > 0).collect();
        self.ranking.sort_by_key(|op| Reverse(weights[op.index()]));
        self.ranking.truncate(Self::MOST);
    }

    fn nominate(&mut self, _: &Graph, _: BlockId, out: &mut Nominations) {
        for &value in &self.ranking {
            // Some are not live here, and some not even defined yet. Such advice does no harm.
            out.nominate(value);
        }
    }
}

/// Counts the items of an array that lie below a limit.
fn count_below(module: &Module, nominator: &mut dyn Nominator) -> Result<FunctionId, Error> {
    let id = module.declare("count_below", &[Pointer, I64, I64], &[I64])?;
    let mut f = module.build(id)?;
    let &[items, length, limit] = f.params(f.entry()) else { unreachable!() };
    let (header, body, done) = (f.block(&[I64, I64]), f.block(&[]), f.block(&[]));
    let &[index, count] = f.params(header) else { unreachable!() };
    f.goto(header, &[0.into(), 0.into()]);

    f.switch_to(header);
    let has_more = f.lt(index, length);
    f.branch(has_more, (body, &[]), (done, &[]));

    f.switch_to(body);
    let item = f.load(CType::I64, items, index);
    let (is_below, more) = (f.lt(item, limit), f.add(count, 1));
    let next = [f.add(index, 1), f.select(is_below, more, count)];
    f.goto(header, &next);

    f.switch_to(done);
    f.ret(&[count]);
    f.compile_with(nominator).map(|()| id)
}

fn main() -> Result<(), Error> {
    let module = Module::new()?;
    let id = count_below(&module, &mut Busiest::default())?;
    println!("With no nominees:\n{}", module.listing(id, &mut NoNominees)?);
    println!("With the busiest values:\n{}", module.listing(id, &mut Busiest::default())?);

    let (function, items) = (module.function::<_, i64>(id)?, [5_i64, -2, 9, 0, 7]);
    // SAFETY: it reads as many items as it is told that there are.
    let count = unsafe { function.call((items.as_ptr(), items.len() as i64, 6_i64)) }?;
    assert_eq!(count, 3);
    Ok(())
}

#[test]
fn the_function_counts() {
    main().unwrap();
}
