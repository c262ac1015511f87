local function walk(depth)
  if depth == 0 then return coroutine.yield(1) end
  return walk(depth - 1) + walk(depth - 1)
end
local tree = coroutine.create(walk)
local leaves, ok, value = 0, coroutine.resume(tree, 5)
while coroutine.status(tree) == "suspended" do
  leaves = leaves + value
  ok, value = coroutine.resume(tree, 2)
end
assert(ok and leaves == 32 and value == 64)
assert(select(2, coroutine.resume(tree)) == "cannot resume dead coroutine")

-- A protected call outlives a yield, with its handler.
local guarded = coroutine.wrap(function()
  for i = 1, 12 do
    local ok, result = xpcall(function()
      local inner = select(2, pcall(function() error(coroutine.yield(i), 0) end))
      if coroutine.yield(inner) then error(i) end
      return -i
    end, function(error) return error * 2 end)
    assert(ok == (i % 2 == 1) and result == (ok and -i or 2 * i))
  end
  return "done"
end)
for i = 1, 12 do assert(guarded(i % 2 == 1) == i and guarded("inner") == "inner") end
assert(guarded(true) == "done")

local function closer(log, name, action)
  return setmetatable({}, {__close = function(_, error)
    log[#log + 1] = name .. ":" .. tostring(error)
    if action then action(name, 0) end
  end})
end

for _ = 1, 8 do
  local log = {}
  local closing = coroutine.wrap(function()
    return pcall(function()
      local a <close> = closer(log, "a")
      local b <close> = closer(log, "b", error)
      local c <close> = closer(log, "c", coroutine.yield)
      for _ in next, {1}, nil, closer(log, "loop", coroutine.yield) do break end
      error("body", 0)
    end)
  end)
  assert(closing() == "loop" and closing() == "c" and select(2, closing()) == "b")
  assert(table.concat(log, " ") == "loop:nil c:body b:body a:b")

  log = {}
  local failing = coroutine.create(function() local a <close> = closer(log, "a") error("late", 0) end)
  assert(not coroutine.resume(failing) and #log == 0)
  assert(select(2, coroutine.close(failing)) == "late" and log[1] == "a:late" and coroutine.close(failing))
end

for _ = 1, 8 do
  local outer
  outer = coroutine.create(function()
    assert(coroutine.wrap(function() return coroutine.status(outer) end)() == "normal")
    assert(select(2, coroutine.resume(outer)) == "cannot resume non-suspended coroutine")
    table.sort({1, 2}, coroutine.yield)
  end)
  assert(select(2, coroutine.resume(outer)) == "attempt to yield across a C-call boundary")
  assert(select(2, pcall(coroutine.yield)) == "attempt to yield from outside a coroutine")
end

-- Running out of memory has no position, even through wrap.
assert(select(2, pcall(function() coroutine.wrap(error)("not enough memory", 0) end)) == "not enough memory")

print "ok"
