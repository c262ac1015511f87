//! `Buffer`.

use holloway::gc::Buffer;

use crate::harness::compare_on_heap;
use crate::heap::{natively, panic_message};

#[test]
fn numbers_lie_in_the_byte_order_of_the_target() {
    natively(|| {
        let buffer = Buffer::new(9);
        buffer.write(1, 1.5_f64);
        let bytes: Vec<u8> = buffer.cells().iter().map(|byte| byte.get()).collect();
        assert_eq!(bytes, [&[0], &1.5_f64.to_ne_bytes()[..]].concat());
        assert!(panic_message(|| buffer.read::<u32>(6)).contains("out of range"));
        assert!(panic_message(|| buffer.write(usize::MAX, 0_u16)).contains("out of range"));
    });
}

#[test]
fn every_kind_of_number_is_one_access() {
    let report = compare_on_heap(looping!(buffer: Buffer = Buffer::new(64), |turn, sum| {
        let at = turn as usize % 32;
        buffer.write(at, turn.wrapping_mul(-0x0123_4567_89ab_cdef));
        sum += i64::from(buffer.read::<i8>(3)) + i64::from(buffer.read::<u8>(4));
        sum += i64::from(buffer.read::<i16>(5)) + i64::from(buffer.read::<u16>(7));
        sum += i64::from(buffer.read::<i32>(9)) + i64::from(buffer.read::<u32>(13));
        buffer.write(at + 1, turn as f32);
        sum += (buffer.read::<f64>(17).to_bits() >> 40) as i64 + i64::from(buffer.cells()[at].get());
    }));
    report.body().assert_counts(&[("call", 0), ("raw_store", 2), ("raw_load", 8)]);
}

#[test]
fn a_buffer_that_stays_in_the_trace_is_never_allocated() {
    let report = compare_on_heap(looping!(|turn, sum| {
        let buffer = Buffer::new(16);
        buffer.write(0, turn as f64);
        buffer.write(9, turn as i16 - 50);
        if turn % 16 == 15 {
            sum += i64::from(buffer.cells()[turn as usize / 16 + 5].get());
        }
        sum += buffer.read::<f64>(0) as i64
            + i64::from(buffer.read::<i16>(9))
            + i64::from(buffer.read::<u32>(12));
    }));
    report.body().assert_counts(&[("new", 0), ("raw_store", 0), ("raw_load", 0), ("call", 0)]);
}

#[test]
fn a_new_buffer_can_be_read_in_other_pieces_than_it_was_written() {
    compare_on_heap(looping!(|turn, sum| {
        let buffer = Buffer::new(8);
        buffer.write(0, turn * 0x0101_0101_0101);
        buffer.write(2, !turn as u8);
        sum += i64::from(buffer.read::<u16>(1))
            + (buffer.read::<i64>(0) >> 9)
            + buffer.read::<f32>(4) as i64;
    }));
}
