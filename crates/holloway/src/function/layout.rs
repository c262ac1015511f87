//! Turns a builder's chains of operations into the IR's blocks, and checks what needs the whole graph.
//!
//! The IR wants each block after those that dominate it. Any search from the entry finds them in such an
//! order, so a value that has not been copied by the time of a use cannot dominate it. Whether one that has
//! been copied does is asked once there is a graph.

use holloway_ir::{self as ir, Cfg, Detail, Opcode, Operand, Scratch, Trace, scratch};

use super::value::Repr;
use super::{Builder, Error, ErrorKind};

struct Layout<'a> {
    builder: &'a Builder,
    out: Trace,
    /// The copy of each value of the builder's arena.
    copies: Scratch<Option<ir::Value>>,
    /// The values that are used outside their blocks, but for the entry's, and where.
    distant_uses: Scratch<(ir::Value, ir::Block)>,
    operands: Scratch<Operand>,
}

impl Builder {
    /// The function, whose blocks keep their numbers, and its graph.
    pub(super) fn lay_out(&mut self) -> Result<(Trace, Cfg), Error> {
        let out = Trace::function_for(&mut self.arena, self.blocks.len(), self.edges.len());
        let mut layout = Layout {
            builder: self,
            out,
            copies: scratch!(Option<ir::Value>).filled(None, self.arena.len()),
            distant_uses: scratch!((ir::Value, ir::Block)),
            operands: scratch!(Operand),
        };
        let mut waiting = scratch!(ir::Block).with([ir::Block::ENTRY]);
        let mut is_found = scratch!(bool).filled(false, self.blocks.len());
        while let Some(block) = waiting.pop() {
            layout.copy_block(block)?;
            let successors = layout.out.edges(block).iter().rev().map(|edge| edge.to);
            waiting.extend(
                successors.filter(|to| !std::mem::replace(&mut is_found[to.index()], true)),
            );
        }
        let cfg = Cfg::new(&layout.out);
        layout.check_dominance(&cfg)?;
        Ok((layout.out, cfg))
    }
}

impl Layout<'_> {
    fn copy_block(&mut self, block: ir::Block) -> Result<(), Error> {
        let builder = self.builder;
        let data = &builder.blocks[block.index()];
        if !data.is_ended {
            let error = Error::new(ErrorKind::MissingTerminator, "it has no terminator");
            return Err(error.in_block(builder.handle(block)));
        }
        if block != ir::Block::ENTRY {
            _ = self.out.open(block, &[]);
        }
        let opcode = if block == ir::Block::ENTRY { Opcode::Input } else { Opcode::Output };
        for param in &builder.params[data.params.clone()] {
            let Repr::Defined { at, ty, .. } = param.0 else { unreachable!("nothing was refused") };
            self.copies[at.index()] = Some(self.out.push(opcode, Some(ty.ir()), &[], Detail::None));
        }
        if data.is_cold {
            self.out.set_cold(block);
        }
        std::iter::successors(data.first, |at| builder.places[at.index()].next)
            .try_for_each(|at| self.copy_operation(at, block))
    }

    fn copy_operation(&mut self, at: ir::Value, block: ir::Block) -> Result<(), Error> {
        let arena = &self.builder.arena;
        let (ir::Op { opcode, ty, detail, .. }, args) = (arena[at], arena.args(at));
        let copy = match opcode {
            Opcode::Goto | Opcode::Branch | Opcode::Switch => {
                self.operands.clear();
                for &arg in args {
                    let copy = self.use_operand(arg, block)?;
                    self.operands.push(copy);
                }
                self.copy_edges(opcode, block)
            }
            Opcode::GuardNoException => {
                let exit = self.out.snapshot(None, 0, &[]);
                self.out.push(opcode, None, &[], Detail::Exit(exit))
            }
            _ => {
                for &arg in args {
                    let copy = self.use_operand(arg, block)?;
                    self.out.stage(copy);
                }
                self.out.push_staged(opcode, ty, args.len(), detail)
            }
        };
        if opcode == Opcode::Finish {
            self.out.close();
        }
        self.copies[at.index()] = Some(copy);
        Ok(())
    }

    fn copy_edges(&mut self, opcode: Opcode, block: ir::Block) -> ir::Value {
        let Builder { blocks, edges, .. } = self.builder;
        let mut rest = &self.operands[..];
        let tested = (opcode != Opcode::Goto).then(|| rest.split_off_first()).flatten().copied();
        let edges = edges[blocks[block.index()].edges.clone()].iter().map(|edge| {
            let args = rest.split_off(..blocks[edge.to.index()].params.len());
            (edge.case, (edge.to, args.expect("each parameter was passed a value")))
        });
        self.out.end(opcode, tested, edges)
    }

    #[inline(always)]
    fn use_operand(&mut self, operand: Operand, block: ir::Block) -> Result<Operand, Error> {
        let Some(value) = operand.value() else { return Ok(operand) };
        let home = self.builder.places[value.index()].block;
        if home != block && home != ir::Block::ENTRY {
            self.distant_uses.push((value, block));
        }
        self.copies[value.index()]
            .map(Operand::from)
            .ok_or_else(|| self.not_dominated(value, block))
    }

    fn check_dominance(&self, cfg: &Cfg) -> Result<(), Error> {
        let places = &self.builder.places;
        let mut uses = self.distant_uses.iter();
        let stray =
            uses.find(|&&(value, block)| !cfg.dominates(places[value.index()].block, block));
        stray.map_or(Ok(()), |&(value, block)| Err(self.not_dominated(value, block)))
    }

    #[cold]
    fn not_dominated(&self, value: ir::Value, block: ir::Block) -> Error {
        let builder = self.builder;
        let home = builder.handle(builder.places[value.index()].block);
        let fault = format_args!("is defined in {home}, which does not dominate this use");
        Error::of_value(ErrorKind::NotDominated, builder.value(value), fault)
            .in_block(builder.handle(block))
    }
}
