//! The interpreter. It runs one command at a time; all its speed comes from the JIT.

use std::io::{self, BufWriter, Read, StdinLock, StdoutLock, Write};

use holloway::{Frozen, Jit, jit, loop_header, merge_point, promote};

use crate::program::Op;

#[derive(Debug, Jit, thiserror::Error)]
pub enum Fault {
    #[error("the pointer moved left of the first cell")]
    OffLeft,
    #[error("the pointer moved right of the last cell; `--cells` makes the tape longer")]
    OffRight,
    #[error("cannot read the input: {0}")]
    Input(io::Error),
    #[error("cannot write the output: {0}")]
    Output(io::Error),
}

#[derive(Jit)]
pub struct Console {
    input: StdinLock<'static>,
    output: BufWriter<StdoutLock<'static>>,
}

impl Console {
    pub fn new() -> Console {
        Console { input: io::stdin().lock(), output: BufWriter::new(io::stdout().lock()) }
    }

    pub fn flush(&mut self) -> Result<(), Fault> {
        self.output.flush().map_err(Fault::Output)
    }
}

#[jit]
impl Console {
    #[jit(read_only)]
    fn write(&mut self, byte: u8) -> Result<(), Fault> {
        self.output.write_all(&[byte]).map_err(Fault::Output)
    }

    /// The next byte, or at the end of the input `current`.
    #[jit(read_only)]
    fn read(&mut self, current: u8) -> Result<u8, Fault> {
        self.flush()?;
        (&mut self.input).bytes().next().unwrap_or(Ok(current)).map_err(Fault::Input)
    }
}

#[jit]
pub fn run(
    code: &Frozen<Vec<Op>>,
    mut pc: usize,
    tape: &mut [u8],
    mut head: usize,
    console: &mut Console,
) -> Result<(), Fault> {
    loop {
        merge_point!(green(code, pc), location = describe);
        // With a constant length, a run of moves needs only one check.
        let cells = promote(tape.len());
        match code[pc] {
            Op::Right => {
                head += 1;
                if head >= cells {
                    return Err(Fault::OffRight);
                }
            }
            Op::Left => {
                head = head.wrapping_sub(1);
                if head >= cells {
                    return Err(Fault::OffLeft);
                }
            }
            Op::Increment => tape[head] = tape[head].wrapping_add(1),
            Op::Decrement => tape[head] = tape[head].wrapping_sub(1),
            Op::Write => console.write(tape[head])?,
            Op::Read => tape[head] = console.read(tape[head])?,
            Op::Open(end) if tape[head] == 0 => pc = end as usize,
            Op::Close(start) if tape[head] != 0 => {
                pc = start as usize;
                loop_header!();
            }
            // Entering a loop and repeating it both lead to its first command.
            Op::Open(_) => loop_header!(),
            Op::Close(_) => {}
            Op::End => return Ok(()),
        }
        pc += 1;
    }
}

fn describe(_: &Frozen<Vec<Op>>, pc: usize) -> String {
    format!("command {pc}")
}
