-- A change of __mode reaches the tables that have the metatable already.
local function count(t)
  collectgarbage()
  local n = 0
  for _ in pairs(t) do n = n + 1 end
  return n
end

local changes = {
  function(mt, mode) mt.__mode = mode end,
  function(mt, mode) mt[("__MODE"):lower()] = mode end,
  function(mt, mode) rawset(mt, "__mode", mode) end,
}

for _, change in ipairs(changes) do
  local t, mt = {}, {}
  setmetatable(t, mt)
  change(mt, "k")
  t[{}], t[1] = 1, {}
  assert(count(t) == 1 and t[1])
  change(mt, "v")
  t[{}] = 2
  assert(count(t) == 1 and not t[1])
  change(mt, nil)
  t[1] = {}
  assert(count(t) == 2)
end

do -- Users that only an upvalue, a coroutine, a key or a global leads to.
  local mt = {}
  local function new() return setmetatable({{}}, mt) end
  local function hide(t) return function() return t end end
  local closure, keys = hide(new()), {[new()] = true}
  local thread = coroutine.wrap(function()
    local t = new()
    coroutine.yield()
    return t
  end)
  thread()
  Global = new()
  mt.__mode = "v"
  assert(count(closure()) + count(thread()) + count((next(keys))) + count(Global) == 0)
end

do -- In a loop that is compiled, and for a table that is its own metatable.
  local all = {}
  for i = 1, 20 do
    local t = {{}}
    setmetatable(t, i % 2 == 0 and t or {})
    getmetatable(t).__mode = "v"
    all[i] = t
  end
  collectgarbage()
  for _, t in ipairs(all) do assert(t[1] == nil) end
end

print "ok"
