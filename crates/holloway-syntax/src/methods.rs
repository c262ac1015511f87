//! The standard methods that the macro and the codewriter both know by name.

fn listed(list: &str, name: &str) -> bool {
    list.split_ascii_whitespace().any(|listed| listed == name)
}

/// Whether the codewriter may have its own code for a method of this name.
pub fn is_built_in(name: &str) -> bool {
    const NUMBERS: &str = "abs unsigned_abs abs_diff signum min max clone into rem_euclid div_euclid \
        is_positive is_negative rotate_left rotate_right count_ones leading_zeros trailing_zeros \
        cast_signed cast_unsigned sqrt floor ceil trunc round sin cos tan exp ln log2 log10 powf atan2 \
        is_nan is_finite is_infinite to_bits cmp partial_cmp is_eq is_ne is_lt is_le is_gt is_ge";
    const MEMORY: &str = "len is_empty get get_mut get_unchecked get_unchecked_mut first first_mut last \
        last_mut swap copy_from_slice copy_within split_at split_at_mut as_slice as_mut_slice as_bytes \
        as_str as_ptr as_mut_ptr push pop truncate clear contains set replace add sub offset read write \
        read_unaligned write_unaligned is_null cast cast_mut cast_const head set_head";
    const VARIANTS: &str = "is_some is_none is_ok is_err as_ref as_mut take copied";
    ["wrapping_", "checked_", "overflowing_", "saturating_"].iter().any(|p| name.starts_with(p))
        || [NUMBERS, MEMORY, VARIANTS].iter().any(|list| listed(list, name))
        || consumes_variant(name)
}

/// Whether `Option` or `Result` has a method of this name that takes `self`.
pub fn consumes_variant(name: &str) -> bool {
    listed("unwrap expect unwrap_or unwrap_or_default ok err ok_or or copied", name)
        || handles_success(name)
        || handles_failure(name)
}

/// Whether by convention a method of this name takes `self`, whatever its type.
pub fn converts(name: &str) -> bool {
    name == "into" || name == "try_into" || name.starts_with("into_")
}

/// Whether this combinator calls its closure on the payload of `Some` or `Ok`. That is inlined.
pub fn handles_success(name: &str) -> bool {
    listed("map map_or and_then filter is_some_and is_none_or is_ok_and", name)
}

/// Whether this combinator calls its closure only on `None` or `Err`.
pub fn handles_failure(name: &str) -> bool {
    listed("map_err or_else ok_or_else unwrap_or_else", name)
}

/// Whether this method's result is by convention an iterator or a guard, which graphs cannot hold.
pub fn starts_native_chain(name: &str) -> bool {
    const NAMES: &str = "iter iter_mut into_iter drain keys values values_mut entry chars char_indices \
        bytes lines split split_whitespace splitn chunks windows";
    listed(NAMES, name) || makes_guard(name)
}

/// Whether this method's result is by convention a guard, which lends its content until it is dropped.
pub fn makes_guard(name: &str) -> bool {
    listed("borrow borrow_mut lock", name)
}
