//! Without Unix's signals, Ctrl-C keeps its default, which is to end the process.

use holloway::gc::Interrupt;

pub struct Listener;
pub struct Stopper;

pub fn listen() -> std::io::Result<(Listener, Stopper)> {
    Ok((Listener, Stopper))
}

impl Listener {
    pub fn serve(self) {}
}

impl Stopper {
    pub fn stop(&self) {}
}

pub fn interruptibly<T>(_: &Interrupt, action: impl FnOnce() -> T) -> T {
    action()
}

pub fn die_of_ctrl_c() -> ! {
    const STATUS_CONTROL_C_EXIT: u32 = 0xC000_013A;
    std::process::exit(STATUS_CONTROL_C_EXIT as i32)
}
