-- Seeded runs of operations on a table, checked against a model that is a chain of closures.

local seed = 1
local function random(count)
  seed = seed * 6364136223846793005 + 1442695040888963407
  return (seed >> 33) % count + 1
end

-- The model's entry for a key is made on first use. Keys are compared by ==, so 2.0 finds 2.
local function new_model()
  local first
  local function entry(key)
    local link = first
    while link and link("key") ~= key do link = link("next") end
    if link then return link end
    local rest, value = first, nil
    first = function(request, new)
      if request == "key" then return key elseif request == "next" then return rest end
      if request == "set" then value = new end
      return value
    end
    return first
  end
  local function count()
    local link, sum = first, 0
    while link do link, sum = link("next"), sum + (link("get") ~= nil and 1 or 0) end
    return sum
  end
  return function(key) return entry(key)("get") end, function(key, value) entry(key)("set", value) end, count
end

local odd = {0, -1, 2.0, 2.5, 1 << 40, math.mininteger, true, false, "a", "b", "c", "", ("k"):rep(80), {}, print}
local function any_key(t)
  local kind = random(4)
  if kind == 1 then return odd[random(#odd)] elseif kind == 2 then return "k" .. random(8) end
  return kind == 3 and #t + random(3) - 1 or random(20)
end

local function run(t, get, set, count)
  local function check_all()
    local seen = 0
    for key, value in pairs(t) do
      assert(get(key) == value and t[key] == value)
      assert(math.type(key) ~= "float" or key == 2.5)
      seen = seen + 1
    end
    assert(seen == count())
  end
  for value = 1, 120 do
    local operation, key = random(16), any_key(t)
    if operation <= 6 then t[key] = value set(key, value)
    elseif operation <= 9 then t[key] = nil set(key, nil)
    elseif operation == 10 then t.a, t.k1 = value, nil set("a", value) set("k1", nil)
    elseif operation == 11 then t.b, t.a = false, nil set("b", false) set("a", nil)
    elseif operation == 12 then set(#t + 1, value) table.insert(t, value)
    elseif operation == 13 and #t > 0 then
      local last = #t
      assert(table.remove(t) == get(last))
      set(last, nil)
    elseif operation == 14 then
      -- Entries may be changed or cleared while they are traversed.
      local before, seen = count(), 0
      for each in next, t do
        local new = random(6) > 1 and value or nil
        t[each], seen = new, seen + 1
        set(each, new)
      end
      assert(seen == before)
    elseif operation == 15 then check_all()
    end
    local border = #t
    assert(t[key] == get(key) and t.a == get("a") and t.k1 == get("k1"))
    assert((border == 0 or get(border) ~= nil) and get(border + 1) == nil)
  end
  check_all()
end

local starts = {
  function() return {} end,
  function(set) set(1, 1) set(3, 3) set("a", 0) return {1, nil, 3, a = 0, b = nil} end,
  function() return setmetatable({}, {__mode = "kv"}) end,
  function(set)
    local module = {}
    function module.c() end
    set("c", module.c)
    return module
  end,
}
for _, start in ipairs(starts) do
  local get, set, count = new_model()
  run(start(set), get, set, count)
end

print "ok"
