//! On a platform without a back end, a guest is a plain interpreter. Run this with
//! `--features holloway-backend/absent`, or on such a platform.

use holloway::gc::{Frame, Gc, Heap, Trace};
use holloway::testing::Log;
use holloway::{Config, Jit, jit, loop_header, merge_point};

#[derive(Jit, Trace)]
struct Link {
    number: u64,
    next: Option<Gc<Link>>,
}

/// Conses the numbers below `count` onto the frame's one slot.
#[jit]
fn run(mut count: u64, frame: Frame<Option<Gc<Link>>>) -> Option<Gc<Link>> {
    loop {
        merge_point!();
        if count == 0 {
            return frame.get(0);
        }
        count -= 1;
        frame.set(0, Some(Gc::new(Link { number: count, next: frame.get(0) })));
        loop_header!();
    }
}

#[test]
fn a_hot_loop_is_interpreted_and_the_log_says_why() {
    let log = tempfile::NamedTempFile::new().unwrap();
    let config = Config::default().with_gc("stress=100").unwrap().log(log.path());
    // SAFETY: every reference is on the stack.
    let _heap = unsafe { Heap::new(&config) };
    config.install();

    let links = std::iter::successors(run(5000, Frame::new((), 1, None)), |link| link.next);
    assert!(links.map(|link| link.number).eq(0..5000));
    assert!(holloway::gc::statistics().minor_collections > 10);
    assert_eq!(holloway::statistics().traces, 0);
    let log = Log::read(log);
    assert!(log.events("disabled")[0]["reason"].contains("no back end"), "{log}");
}

#[test]
#[should_panic = "no back end"]
fn under_strict_that_is_fatal() {
    Config::default().strict(true).install();
}

#[test]
fn a_module_of_functions_is_refused() {
    let error = holloway::function::Module::new().unwrap_err();
    assert_eq!(error.kind(), holloway::function::ErrorKind::Unsupported);
    assert!(error.to_string().contains("no back end"), "{error}");
}
