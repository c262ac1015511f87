-- The debug library, but for hooks. Much of it looks at code that is hot enough to be compiled.

local function variables(thread, level)
  local found = {}
  for number = 1, math.huge do
    local name, value = debug.getlocal(thread, level, number)
    if not name or name == "(temporary)" then return table.concat(found, " ") end
    if name ~= "(for state)" then found[#found + 1] = name .. "=" .. tostring(value) end
  end
end

local function assign(wanted, value)
  for number = 1, math.huge do
    if assert(debug.getlocal(2, number)) == wanted then return debug.setlocal(2, number, value) end
  end
end

do -- A callee reads the variables of a loop, on one late turn.
  local seen
  local function peek(is_due) if is_due then seen = variables(coroutine.running(), 3) end end
  local function loop(limit, ...)
    local sum, captured = 0.5, "cell"
    local function _() return captured end
    _ = nil
    for i = 1, limit do
      do local ended = i end
      sum = sum + i
      peek(i == 40)
    end
  end
  loop(50, "extra")
  assert(seen == "limit=50 sum=820.5 captured=cell _=nil i=40", seen)
end

do -- It changes them, and their types.
  local function loop()
    local step, sum, shared = 1, 0, 0
    local function get() return shared end
    for i = 1, 50 do
      sum = sum + step + get()
      if i == 30 then assign("step", 0.5) elseif i == 40 then assign("shared", 100) end
    end
    return sum
  end
  for _ = 1, 3 do assert(loop() == 30 + 10 + 1000) end
end

do -- It changes a variable of an inlined caller on every turn, and a table that was never allocated.
  local function double_first()
    local _, value = debug.getlocal(2, 1)
    debug.setlocal(2, 1, value * 2)
    select(2, debug.getlocal(2, 2)).x = value
  end
  local function middle(n)
    local point = { x = 0 }
    double_first()
    return n + point.x
  end
  for i = 1, 40 do assert(middle(i) == 3 * i) end
end

do -- Varargs
  local function swap(...)
    local name, first = debug.getlocal(1, -1)
    assert(name == "(vararg)" and debug.setlocal(1, -select("#", ...), first + 1) == name)
    assert(debug.getlocal(1, -3) == nil and debug.getlocal(1, 1000) == nil)
    return ...
  end
  for i = 1, 20 do assert(swap(i) == i + 1 and select(2, swap(i, 0)) == i + 1) end
end

do -- A suspended coroutine
  local thread = coroutine.create(function(total)
    for _, item in ipairs { 1, 2, 3 } do total = total + coroutine.yield() * item end
    return total
  end)
  coroutine.resume(thread, 0)
  coroutine.resume(thread, 10)
  assert(variables(thread, 1) == "total=10 _=2 item=2")
  assert(debug.setlocal(thread, 1, 1, 1000) == "total" and not pcall(debug.getlocal, thread, 2, 1))
  coroutine.resume(thread, 10)
  assert(select(2, coroutine.resume(thread, 10)) == 1050)
end

do -- Upvalues that compiled code takes as constants
  local one, hundred = 1, 100
  local function get() return one end
  local function other() return hundred end
  local sum = 0
  for i = 1, 60 do
    sum = sum + get()
    if i == 20 then assert(debug.setupvalue(get, 1, 2) == "one") end
    if i == 40 then debug.upvaluejoin(get, 1, other, 1) end
  end
  assert(sum == 20 + 40 + 2000 and one == 2)
  assert(debug.upvalueid(get, 1) == debug.upvalueid(other, 1) and debug.upvalueid(get, 2) == nil)
  assert(select("#", debug.getupvalue(get, 2)) == 0 and not pcall(debug.upvaluejoin, get, 2, other, 1))
end

do -- getinfo
  local function describe(a, b, ...)
    return debug.getinfo(1), debug.getinfo(2, "l").currentline
  end
  local function forward() return describe() end
  local here = debug.getinfo(1, "l").currentline
  for _ = 1, 20 do
    local info, line = describe()
    assert(info.name == "describe" and info.namewhat == "local" and not info.istailcall and line == here + 2)
    assert(info.func == describe and info.what == "Lua" and info.nparams == 2 and info.isvararg and info.nups == 1)
    assert(info.linedefined == here - 4 and info.currentline == here - 3 and info.lastlinedefined == here - 2)
    info, line = forward()
    assert(info.name == nil and info.namewhat == "" and info.istailcall and line == here + 6)
  end
  local lines = debug.getinfo(describe, "L").activelines
  assert(not lines[here - 4] and lines[here - 3] and lines[here - 2])
  local native = debug.getinfo(print)
  assert(native.what == "C" and native.short_src == "[C]" and native.currentline == -1 and native.linedefined == -1)
  assert(debug.getinfo(100) == nil and debug.getinfo(-1) == nil and not pcall(debug.getinfo, 1, "?"))
  assert(debug.getlocal(describe, 2) == "b" and debug.getlocal(describe, 3) == nil)
end

do -- The metatable of a whole type changes under a loop.
  local function index(value) return value.x end
  for i = 1, 40 do
    if i == 15 then debug.setmetatable(0, { __index = { x = "found" } }) end
    if i == 30 then debug.setmetatable(0, nil) end
    assert(pcall(index, i) == (i >= 15 and i < 30))
  end
  local metatable = { __metatable = false }
  assert(debug.getmetatable(setmetatable({}, metatable)) == metatable)
  assert(debug.getregistry()._LOADED == package.loaded and debug.getuservalue(1) == nil)
end

print "ok"
