-- __gc, with collections that are asked for.

local log = {}
local Logged = {__gc = function(object) log[#log + 1] = object.name end}
local function logged(name) return setmetatable({name = name}, Logged) end
local function collected()
  collectgarbage()
  local names = table.concat(log, " ")
  log = {}
  return names
end

collectgarbage("stop")

do -- The last to be marked goes first, and only the dead go.
  local a, b, c = {name = "a"}, {name = "b"}, {name = "c"}
  local kept = logged("kept")
  setmetatable(b, Logged)
  setmetatable(a, Logged)
  setmetatable(c, Logged)
  setmetatable(b, Logged)
  a, b, c = nil
  assert(collected() == "c a b")
  assert(collected() == "" and kept.name == "kept")
end
assert(collected() == "kept")

do -- The field must be there when the metatable is set, and is read when the object is dead.
  local late, changed, removed = {}, {__gc = true}, {__gc = error}
  setmetatable({name = "late"}, late)
  setmetatable({name = "changed"}, changed)
  setmetatable({name = "removed"}, removed)
  setmetatable(logged("bare"), nil)
  late.__gc, changed.__gc, removed.__gc = Logged.__gc, Logged.__gc, nil
  assert(collected() == "changed")
end

do -- A finaliser may keep its object. It runs again only if it marks it again.
  local saved, runs = nil, 0
  setmetatable({inner = {7}}, {__gc = function(object)
    runs, saved = runs + 1, object
    if runs < 3 then setmetatable(object, getmetatable(object)) end
  end})
  for round = 1, 5 do
    collectgarbage()
    assert(runs == math.min(round, 3) and (round > 3 or saved.inner[1] == 7))
    saved = nil
  end
end

do -- Errors and yields stay inside, and no message handler sees them.
  logged("after")
  setmetatable({}, {__gc = function() error("lost") end})
  setmetatable({}, {__gc = function() coroutine.yield("lost") end})
  setmetatable({}, {__gc = 5})
  local run = coroutine.wrap(function() return xpcall(collected, os.exit) end)
  assert(select(2, run()) == "after")
end

do -- A finaliser cannot steer the collector, is not hooked, and knows its name.
  local results, info, lines = nil, nil, {}
  setmetatable({}, {__gc = function()
    results = table.pack(collectgarbage(), collectgarbage("count"), collectgarbage("restart"))
    info = debug.getinfo(1, "nl")
  end})
  debug.sethook(function(_, line) lines[line] = true end, "l")
  collectgarbage()
  debug.sethook()
  assert(results.n == 3 and not (results[1] or results[2] or results[3]))
  assert(info.name == "__gc" and info.namewhat == "metamethod" and not lines[info.currentline])
  assert(not collectgarbage("isrunning"))
end

do -- What a running call, its arguments, a message handler or a coroutine holds is alive.
  local function holding(...) return collected(), select("#", ...) end
  assert(holding(logged("vararg")) == "")
  assert(collected() == "vararg")

  local thread = coroutine.wrap(function()
    local own = logged("own")
    coroutine.yield(collected())
    return own.name
  end)
  assert(thread() == "" and collected() == "")
  thread = nil
  assert(collected() == "own")

  local list = {logged("first"), collected(), logged("second")}
  assert(list[2] == "")
  list = nil
  assert(collected() == "second first")

  local _, thrown = pcall(function()
    local _ <close> = setmetatable({}, {__close = function() assert(collected() == "") end})
    error(logged("thrown"))
  end)
  assert(thrown.name == "thrown")
  thrown = nil
  assert(collected() == "thrown")

  local function returning()
    local _ <close> = setmetatable({}, {__close = function() assert(collected() == "") end})
    return logged("returned")
  end
  returning()
  assert(collected() == "returned")

  local _, handled = xpcall(error, function(object) return collected() .. object.name end, logged("handled"))
  assert(handled == "handled" and collected() == "handled")
end

do -- What a library function holds stays alive while it calls out.
  local function survives(...)
    assert(collected() == "")
    return select("#", ...)
  end
  local function settle() assert(collected() ~= "") end

  local maker = setmetatable({}, {__index = function() collectgarbage() return logged("made") end})
  assert(survives(table.unpack(maker, 1, 2)) == 2)
  settle()

  local store = {logged("c"), logged("e"), logged("a"), logged("d"), logged("b")}
  local proxy = setmetatable({}, {
    __index = store,
    __len = function() return #store end,
    __newindex = function(_, key, value) store[key] = value collectgarbage() end,
  })
  table.sort(proxy, function(a, b) return a.name < b.name end)
  assert(survives(table.remove(proxy, 1)) == 1 and collected() == "a")
  store, proxy = nil
  settle()

  table.insert(package.searchers, 1, function() return function() collectgarbage() end, logged("origin") end)
  assert(survives(require("anything")) == 2)
  table.remove(package.searchers, 1)
  settle()

  local Closed = {__gc = Logged.__gc, __close = function() assert(collected() == "") end}
  local _, message = pcall(function()
    local _ <close> = setmetatable({name = "closed"}, Closed)
    error("failed", 0)
  end)
  assert(message == "failed")
  settle()
end

do -- Hot code holds on to nothing: not to dead variables, nor to the closures and tables that it has met.
  local function apply(f, object)
    local sum = 0
    for _ = 1, 12 do sum = sum + f() + #object.name end
    return sum
  end
  for round = 1, 8 do
    do
      local _, _, upvalue, argument = 1, 2, logged("upvalue"), logged("argument")
      assert(apply(function() return #upvalue.name end, argument) == 180)
      assert(round % 2 == 0 or collected() == "")
    end
    assert(collected() == "argument upvalue")
  end

  local environment = logged("chunk")
  assert(load("local n = 0 for i = 1, 20 do n = n + #name end return n", "=chunk", "t", environment)() == 100)
  environment = nil
  assert(collected() == "chunk")
end

print "ok"
