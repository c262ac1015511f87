-- Debug hooks, also on code that was compiled before they were set.

-- The events of one run of `body`, in a thread of its own.
local function events(body, mask, describe, ...)
  local thread, log = coroutine.create(body), {}
  debug.sethook(thread, function(...) log[#log + 1] = describe(...) end, mask)
  repeat assert(coroutine.resume(thread, ...)) until coroutine.status(thread) == "dead"
  return table.concat(log, " ")
end

local function line(_, number) return number end
local function call(event) return event:sub(1, 1) .. ":" .. (debug.getinfo(3, "n").name or "?") end

do -- Lines
  local chunk = load [[
local function twice(n)
  return n * 2
end
for i = 1, ... do
  twice(i)
  if i == 0 then
    break
  end
end]]
  chunk(50)
  assert(events(chunk, "l", line, 2) == "3 4 5 2 6 4 5 2 6 4 9")
  assert(events(load "local n = 0 while n < 3 do n = n + 1 end", "l", line) == "1 1 1 1")
  assert(events(load "coroutine.yield() local a\nlocal b", "l", line) == "1 2")
end

do -- Calls and returns
  local function leaf() end
  local function forward() return leaf() end
  local function body()
    forward()
    pcall(coroutine.yield)
    for _ in next, { 1 } do end
  end
  local iteration = "c:for iterator r:for iterator "
  assert(events(body, "cr", call) == "c:? c:forward t:? r:? c:pcall c:? r:? r:pcall " .. iteration:rep(2) .. "r:?")
end

do -- The arguments and the results
  local function transferred()
    local info, values = debug.getinfo(3, "r"), {}
    for i = 1, info.ntransfer do values[i] = select(2, debug.getlocal(3, info.ftransfer + i - 1)) end
    return "(" .. table.concat(values, ",") .. ")"
  end
  local function body(first, ...) return first, math.max(...), ... end
  assert(events(body, "cr", transferred, 1, 2, 3) == "(1) (2,3) (3) (1,3,2,3)")

  local function constant() return 1 end
  debug.sethook(function()
    local info = debug.getinfo(2, "fr")
    if info.func == constant or info.func == math.abs then debug.setlocal(2, info.ftransfer, 10) end
  end, "r")
  local sum = constant() + math.abs(2)
  debug.sethook()
  assert(sum == 20)
end

do -- A count hook ends an endless loop that is already hot.
  local function arm(is_due) if is_due then debug.sethook(function() error("enough", 0) end, "", 100) end end
  local turns = 0
  local _, message = coroutine.resume(coroutine.create(function()
    while true do
      turns = turns + 1
      arm(turns == 40)
    end
  end))
  assert(message == "enough" and turns > 40 and turns < 140 and debug.gethook() == nil)
end

do -- A loop over a table loses no entry as hooks come and go.
  local entries, count = {}, 0
  for i = 1, 30 do entries["key" .. i] = true end
  for _ in pairs(entries) do
    count = count + 1
    if count == 10 then debug.sethook(function() end, "c") elseif count == 20 then debug.sethook() end
  end
  assert(count == 30)
end

do -- A hook that removes itself and collects leaves the arguments of the next call alone.
  local function identity(...) return ... end
  for period = 1, 8 do
    debug.sethook(function() debug.sethook() collectgarbage() end, "", period)
    local a, b, c = identity(1, "two", 3)
    debug.sethook()
    assert(a == 1 and b == "two" and c == 3)
  end
end

do -- A hook is not hooked, cannot yield, and belongs to one thread.
  local thread = coroutine.create(function() end)
  debug.sethook(thread, coroutine.yield, "lrc", 7)
  local hook, mask, period = debug.gethook(thread)
  assert(hook == coroutine.yield and mask == "crl" and period == 7 and debug.gethook() == nil)
  assert(select(2, coroutine.resume(thread)):find("attempt to yield across a C%-call boundary"))
  assert(events(function() end, "c", function() return debug.getinfo(2, "n").namewhat end) == "hook")
end

print "ok"
