//! The dispatch loop. A call of a guest function is a call of `run`.

use holloway::gc::{Frame, Gc};
use holloway::{jit, loop_header, merge_point, promote};

use crate::bytecode::{Function, Op};
use crate::globals::Globals;
use crate::stack::Stack;
use crate::value::Value;

fn describe(function: Gc<Function>, pc: usize, _top: usize) -> String {
    format!("{}:{}", function.name, function.lines[pc])
}

pub fn start(script: Function) -> Result<Value, String> {
    let (top, frame) = (script.locals, Frame::new((), script.locals + script.operands, Value::Nil));
    run(Gc::new(script), 0, top, frame, &mut Globals::new())
}

#[jit]
fn run(
    function: Gc<Function>,
    mut pc: usize,
    mut top: usize,
    frame: Frame<Value>,
    globals: &mut Globals,
) -> Result<Value, String> {
    loop {
        merge_point!(green(function, pc, top), location = describe);
        let mut stack = Stack { frame: &frame, top: &mut top };
        let op = function.code[pc];
        pc += 1;
        match op {
            Op::Constant(index) => stack.push(function.constants[index]),
            Op::GetLocal(local) => stack.push(stack.get(local)),
            Op::SetLocal(local) => {
                let value = stack.pop();
                stack.set(local, value);
            }
            Op::GetGlobal(name) => stack.push(globals.get(&function.names[name])),
            Op::SetGlobal(name) => globals.set(&function.names[name], stack.pop()),
            Op::Binary(operator) => {
                let (right, left) = (stack.pop(), stack.pop());
                stack.push(left.binary(operator, right)?);
            }
            Op::Field(index) => {
                let pair = stack.pop();
                stack.push(pair.field(index)?);
            }
            Op::Jump(target) => {
                if target < pc {
                    loop_header!();
                }
                pc = target;
            }
            Op::JumpUnless(target) => {
                if !stack.pop().is_true() {
                    pc = target;
                }
            }
            Op::Call(arguments) => {
                let callee = promote(stack.pop().callee(arguments)?);
                let result = run(callee, 0, callee.locals, stack.enter(&callee), globals)?;
                stack.push(result);
            }
            Op::Return => return Ok(stack.pop()),
        }
    }
}
