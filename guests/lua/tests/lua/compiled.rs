//! What is left of a hot loop once it is compiled.

use crate::harness::{Run, lua};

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
    let settings = "strict,tier=trace,threshold=20";
    let run = Run::with_input(lua(&["-"]).env("HOLLOWAY_JIT", settings), LOOPS);
    run.prints("32904\n");
    assert_eq!(run.events("pinned").len(), 0, "{:?}", run.events("pinned"));
    let traces = run.events("compiled");
    for line in 2..LOOPS.lines().count() {
        let location = format!("stdin:{line}");
        let trace = traces.iter().find(|it| it["location"] == location.as_str());
        let trace = trace.and_then(|it| it["trace"].as_str()).expect(&location);
        let body = trace.rsplit("label(").next().unwrap_or(trace);
        let is_costly = |text: &&str| {
            let operation = text.rsplit(" = ").next().unwrap_or(text);
            !text.starts_with("deferred")
                && ["call_", "call(", "new"].iter().any(|it| operation.starts_with(it))
        };
        assert_eq!(body.lines().find(is_costly), None, "at {location}:\n{trace}");
    }
}
