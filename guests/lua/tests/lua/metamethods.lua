local seen
local meta = {}
for _, event in ipairs {"add", "sub", "mul", "div", "idiv", "mod", "pow", "unm", "band", "bor", "bxor", "shl", "shr",
  "bnot", "concat", "len", "eq", "lt", "le", "index", "newindex", "call"} do
  meta["__" .. event] = function(a, b)
    if coroutine.isyieldable() then coroutine.yield(event) end
    seen = {event, a, b}
    return event
  end
end
local x, y = setmetatable({}, meta), setmetatable({}, meta)

local function expect(result, value, event, a, b)
  assert(result == value and seen[1] == event and rawequal(seen[2], a) and rawequal(seen[3], b), event)
end

local function use_all()
  expect(x + 1, "add", "add", x, 1)
  expect(1 - x, "sub", "sub", 1, x)
  expect(x * y, "mul", "mul", x, y)
  expect(x // 0, "idiv", "idiv", x, 0)
  expect(1.5 | x, "bor", "bor", 1.5, x)
  expect(-x, "unm", "unm", x, x)
  expect(#x, "len", "len", x, x)
  expect(x ~= y, false, "eq", x, y)
  expect(x > 2, true, "lt", 2, x)
  expect(x >= y, true, "le", y, x)
  expect(x.name, "index", "index", x, "name")
  expect(x[1], "index", "index", x, 1)
  expect(x(7), "call", "call", x, 7)
  expect("a" .. 1 .. x .. "b" .. 2, "a1concat", "concat", x, "b2")
  expect(x .. y .. y, "concat", "concat", x, "concat")
  x.name = 1
  expect(rawget(x, "name"), nil, "newindex", x, "name")
  return "end"
end

for _ = 1, 5 do use_all() end
for _ = 1, 5 do
  local events = {}
  for event in coroutine.wrap(use_all) do
    events[#events + 1] = event
    if event == "end" then break end
  end
  assert(table.concat(events, " ")
    == "add sub mul idiv bor unm len eq lt le index index call concat concat concat newindex end")
end

-- A hot lookup follows each change to the chain of classes.
local Base, Derived = {}, {}
function Base.name() return "base" end
function Derived.other() end
setmetatable(Derived, {__index = Base})
local object = setmetatable({}, {__index = Derived})
local changes = {
  function() Derived.name = function() return "derived" end return "derived" end,
  function() object.name = function() return "own" end return "own" end,
  function() object.name, Derived.name = nil, nil return "base" end,
  function() getmetatable(Derived).__index = {name = function() return "new" end} return "new" end,
  function() setmetatable(object, {__index = function() return function() return "made" end end}) return "made" end,
}
local expected = "base"
for i = 1, 59 do
  if i % 10 == 0 then expected = changes[i // 10]() end
  assert(object.name() == expected)
end

-- Without __le, a <= b is not (b < a), across a yield too. PUC Lua needs LUA_COMPAT_5_3 for that.
local Ranked = {__lt = function(a, b)
  if coroutine.isyieldable() then coroutine.yield() end
  return a.rank < b.rank
end}
local function orders()
  local low, high = setmetatable({rank = 1}, Ranked), {rank = 2}
  return ("%s %s %s %s"):format(low <= high, high <= low, low >= low, low < high)
end
for _ = 1, 8 do
  local step, result = coroutine.wrap(orders)
  repeat result = step() until result
  assert(result == "true false true true" and orders() == result)
end

print "ok"
