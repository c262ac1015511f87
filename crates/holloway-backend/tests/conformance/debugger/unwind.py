"""What the tests have gdb do. Each line that they compare starts with `=`."""

import re

import gdb

PRESERVED = {
    "i386:x86-64": ["rbx", "rbp", "r12", "r13", "r14", "r15"],
    "i386": ["ebx", "ebp", "esi", "edi"],
    "aarch64": [f"x{n}" for n in range(19, 30)] + [f"d{n}" for n in range(8, 16)],
    "s390:64-bit": [f"r{n}" for n in range(6, 14)] + [f"f{n}" for n in range(8, 16)],
}
CALLED_BY_RUST = ["enter", "forward", "call_with"]
ROUTINES = "|".join(CALLED_BY_RUST + ["leave_called", "handle", "allocate", "remember"])
ASSEMBLY = re.compile(rf"holloway_backend::native::(?:\w+::)+({ROUTINES})(?:::h[0-9a-f]+)?")


def stack():
    frames = [gdb.newest_frame()]
    while older := frames[-1].older():
        frames.append(older)
    return frames


def own_name(frame):
    """The name of a frame of compiled code or of the back end's assembly, or else nothing."""
    name = frame.name() or ""
    if routine := ASSEMBLY.fullmatch(name):
        return routine[1]
    return name.removeprefix("guest ") if name.startswith("guest ") else None


def summary(frames):
    """The names of the back end's frames. gdb can guess its way over bad ones, so none may be among them."""
    names = [own_name(frame) for frame in frames]
    for callee, caller in zip(names, names[1:]):
        assert caller or callee in CALLED_BY_RUST or not callee, f"{callee} has a stray caller"
    return " < ".join(filter(None, names))


def state(frames):
    """Where some frames are, and the registers that the innermost relies on."""
    registers = PRESERVED[frames[0].architecture().name()]
    values = [frames[0].read_register(name).format_string(format="x") for name in ["sp"] + registers]
    return [frame.pc() for frame in frames], values


def is_running():
    return gdb.selected_inferior().pid != 0


def step_through():
    """Runs the back end's code an instruction at a time, and lists the stacks that it has.

    At each stop, the callers of every `enter` on the stack must unwind as they did when it began.
    """
    symbols = gdb.execute("info functions holloway_backend::native::.*::enter", to_string=True)
    entry = int(re.search(r"^0x\w+", symbols, re.MULTILINE)[0], 16)
    gdb.Breakpoint(f"*{entry}", internal=True).silent = True
    gdb.execute("continue")
    callers, seen = [], set()
    while is_running():
        frames = stack()
        if frames[0].pc() == entry:
            callers.append((len(frames) - 1, state(frames[1:])))
        for count, expected in callers:
            if (found := state(frames[-count:])) != expected:
                gdb.execute("x/i $pc")
                gdb.execute("backtrace")
                raise gdb.GdbError(f"the callers were {expected}, and now are {found}")
        if len(frames) == callers[-1][0]:
            callers.pop()
        if not callers:
            gdb.execute("continue")
        elif own_name(frames[0]):
            seen.add(summary(frames))
            gdb.execute("stepi", to_string=True)
        else:
            back = gdb.Breakpoint(f"*{next(filter(own_name, frames)).pc()}", internal=True)
            gdb.execute("continue", to_string=True)
            back.delete()
    for line in sorted(seen):
        print("=", line)


def visit_checkpoints():
    """Gives the count of object files that gdb knows of, and the stack, at each checkpoint."""
    while is_running():
        files = sum(file.filename.startswith("<in-memory") for file in gdb.objfiles())
        frames = stack()
        assert any("__rust_begin_short_backtrace" in str(frame.name()) for frame in frames), "it is whole"
        print("=", files, summary(frames))
        gdb.execute("continue")
