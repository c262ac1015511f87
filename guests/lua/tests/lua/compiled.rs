//! What is left of a hot loop once it is compiled.

use holloway::testing::compare_command;

use crate::harness::lua;

/// Each line after the first has one loop, whose work needs no call and no object.
const LOOPS: &str = "local sum, text, items = 0, ('x'):rep(50), {('x'):rep(50):byte(1, -1)}
function Twice(x) return 2 * x end for i = 1, 50 do sum = sum + Twice(i) end
for i = 1, 50 do local point = {x = i, y = 2}; sum = sum + point.x * point.y end
local C = {}; C.__index = C; function C:get() return self.v end for i = 1, 50 do sum = sum + setmetatable({v = i}, C):get() end
local V = {__add = function(a, b) return a.v + b end} for i = 1, 50 do sum = sum + (setmetatable({v = i}, V) + 1) end
for i = 1, 50 do local function get() return i end sum = sum + get() end
local function last(...) return select('#', ...), select(-1, ...) end for i = 1, 50 do local n, v = last(1, i) sum = sum + n + v end
for i = 1, 50 do local ok, value = pcall(Twice, i) sum = sum + value end
for i = 1, 50 do sum = sum + math.floor(i / 3) + math.max(i, 7) + #type(i) + text:byte(i) end
for _, item in ipairs(items) do sum = sum + item end
for _, item in pairs(items) do sum = sum + item end
print(sum)";

#[test]
fn calls_objects_and_library_functions_leave_nothing_behind() {
    let settings = "tier=trace,threshold=20,function_threshold=400,bridge_threshold=100";
    let (output, log) = compare_command(settings, || lua(&["-e", LOOPS]));
    assert_eq!((output.status.code(), &*output.stdout), (Some(0), &b"32904\n"[..]), "{output:?}");
    assert!(log.events("pinned").is_empty(), "{:?}", log.events("pinned"));
    for line in 2..LOOPS.lines().count() {
        log.hot_loop(&format!("(command line):{line}")).assert_counts(&[("call", 0), ("new", 0)]);
    }
}
