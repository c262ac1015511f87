-- What errors say, and where they say that they are.

local function check(source, expected)
  local chunk = assert(load(source, "=chunk", "t", setmetatable({}, { __index = _G })))
  for _ = 1, 5 do
    -- A message handler makes an error take another way.
    local _, plain = pcall(chunk)
    local _, handled = xpcall(chunk, function(message) return message end)
    assert(plain == expected and handled == expected, plain .. "\n" .. handled)
  end
end

for source, expected in pairs {
  ["return missing.x"] = "attempt to index a nil value (global 'missing')",
  ["local t = {} t.a.b = 1"] = "attempt to index a nil value (field 'a')",
  ["local n = 1 n:m()"] = "attempt to index a number value (local 'n')",
  ["local u; (function() u.x = 1 end)()"] = "attempt to index a nil value (upvalue 'u')",
  ["local c; local function f() return c end return c[1]"] = "attempt to index a nil value (local 'c')",
  ["return setmetatable({}, { __index = true }).x"] = "attempt to index a boolean value",
  ["local a, b = 1, {} return a * b"] = "attempt to perform arithmetic on a table value (local 'b')",
  ["local a = {} return -a"] = "attempt to perform arithmetic on a table value (local 'a')",
  ["return 1 | io.stdout"] = "attempt to perform bitwise operation on a FILE* value (field 'stdout')",
  ["local f = 0.5 return 1 & f"] = "number (local 'f') has no integer representation",
  ["local i = 1 return i & 0.5"] = "number has no integer representation",
  ["local a, b = {}, 'b' return a .. b .. b"] = "attempt to concatenate a table value (local 'a')",
  ["local a, b = 'a' return a .. a .. b"] = "attempt to concatenate a nil value (local 'b')",
  ["return #missing"] = "attempt to get length of a nil value (global 'missing')",
  ["local zero = 0 return 1 // zero"] = "attempt to divide by zero",
  ["local zero = 0 return 1 % zero"] = "attempt to perform 'n%0'",
  ["return 1 < {}"] = "attempt to compare number with table",
  ["missing()"] = "attempt to call a nil value (global 'missing')",
  ["return ('x'):missing()"] = "attempt to call a nil value (method 'missing')",
  ["return setmetatable({}, { __sub = 1 }) - 1"] = "attempt to call a number value (metamethod 'sub')",
  ["local x <close> = setmetatable({}, { __close = 1 })"] = "attempt to call a number value (metamethod 'close')",
  ["for _ in 1 do end"] = "attempt to call a number value (for iterator 'for iterator')",
  ["for _ in pairs(nil) do end"] = "bad argument #1 to 'for iterator' (table expected, got nil)",
  ["local alias = string.rep alias()"] = "bad argument #1 to 'alias' (string expected, got no value)",
  ["(string.rep or 1)()"] = "bad argument #1 to 'string.rep' (string expected, got no value)",
  ["('x'):rep({})"] = "bad argument #1 to 'rep' (number expected, got table)",
  ["({ len = string.len }):len()"] = "calling 'len' on bad self (string expected, got table)",
  ["return setmetatable({}, { __index = string.rep }).x"] = "bad argument #1 to 'index' (string expected, got table)",
  ["assert(false, 'text')"] = "text",
  ["return error('text')"] = "text",
} do
  check(source, "chunk:1: " .. expected)
end

local levels = "local function inner() error('text', %d) end\nlocal function outer() inner() end\nouter()"
for level, expected in pairs { [0] = "", "chunk:1: ", "chunk:2: ", "chunk:3: ", "", [1000] = "" } do
  check(levels:format(level), expected .. "text")
end
check("string.gsub('x', 'x', error)", "x")
check("for _ in ipairs(1) do end", "attempt to index a number value")

do -- Stripped code has no lines, and no names for its variables.
  local function stripped(f) return load(string.dump(f, true)) end
  assert(select(2, pcall(stripped(function(a) return a.b end))) == "?:-1: attempt to index a nil value")
  assert(select(2, pcall(stripped(function(f) f("text") end), error)) == "text")
end

do -- A traceback names each function as its caller knows it.
  local source = [[
local object = setmetatable({}, { __add = function() coroutine.yield(debug.traceback("live")) end })
function object:method() return 1 + self end
local function last() object:method() end
local function first() return last() end
for _ in function() pcall(first) end do end]]
  local thread = coroutine.create(load(source, "=chunk"))
  local lines = [[
	chunk:1: in metamethod 'add'
	chunk:2: in method 'method'
	chunk:3: in function <chunk:3>
	(...tail calls...)
	[C]: in function 'pcall'
	chunk:5: in for iterator 'for iterator'
	chunk:5: in main chunk]]
  assert(select(2, coroutine.resume(thread)) == "live\nstack traceback:\n" .. lines)
  assert(debug.traceback(thread) == "stack traceback:\n\t[C]: in function 'coroutine.yield'\n" .. lines)
  assert(debug.traceback(thread, nil, 1) == "stack traceback:\n" .. lines)
  assert(not coroutine.resume(coroutine.create(error)) and debug.traceback(thread, 7, 99) == "7\nstack traceback:")
end

do -- It passes from the calls made since a resume to those from before, and also sees a thread that has resumed another.
  local thread = coroutine.create(load([[
local function look(outer) return debug.traceback(outer) end
local function fresh() return (coroutine.wrap(look)(coroutine.running())) end
local function resumed() coroutine.yield() coroutine.yield(fresh()) return missing.x end
resumed()]], "=chunk"))
  local old = "\n\tchunk:3: in local 'resumed'\n\tchunk:4: in main chunk"
  coroutine.resume(thread)
  assert(select(2, coroutine.resume(thread)) == "stack traceback:\n\t[C]: in ?\n\tchunk:2: in upvalue 'fresh'" .. old)
  assert(not coroutine.resume(thread) and debug.traceback(thread) == "stack traceback:" .. old)
end

do -- A long one leaves out its middle.
  local function descend(depth) return (depth > 1 and descend(depth - 1) or debug.traceback()) end
  local function summary(depth)
    local text = coroutine.wrap(descend)(depth)
    return select(2, text:gsub("\n", "")) .. " " .. (text:match("\n\t%.%.%.\t(.-)\n") or "whole")
  end
  assert(summary(22) == "22 whole" and summary(23) == "22 (skipping 1 levels)" and summary(50) == "22 (skipping 28 levels)")
end

assert(select(2, pcall(coroutine.status, 1)) == "bad argument #1 to 'coroutine.status' (thread expected, got number)")
assert(select(2, load("", "", "b\0t")) == "attempt to load a text chunk (mode is 'b')")

print "ok"
