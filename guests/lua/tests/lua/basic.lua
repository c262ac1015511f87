-- The basic library. Each check runs often enough to be compiled.

local function list(...)
  local items = table.pack(...)
  for i = 1, items.n do items[i] = tostring(items[i]) end
  return table.concat(items, " ")
end

local function fails(expected, ...)
  local ok, message = pcall(...)
  assert(not ok and message == expected, message)
end

local guarded = setmetatable({}, {
  __index = function() return "inherited" end,
  __newindex = error,
  __len = function() return 9 end,
  __eq = function() return true end,
  __metatable = "hidden",
})

for turn = 1, 12 do
  assert(list(assert(turn, nil, 3)) == turn .. " nil 3")
  assert(list(type(nil), type(turn), type(""), type(type), type(io.stdout)) == "nil number string function userdata")

  assert(select("#") == 0 and select("#", nil, nil) == 2)
  assert(list(select(2, "a", "b", "c")) == "b c" and list(select(-1, "a", "b")) == "b")
  assert(list(select(turn + 2, "a", "b")) == "" and list(select(math.maxinteger, "a")) == "")

  assert(rawget(guarded, "x") == nil and rawlen(guarded) == 0 and rawlen("abc") == 3)
  assert(rawset(guarded, "y", turn) == guarded and guarded.y == turn)
  assert(guarded == {} and not rawequal(guarded, {}) and rawequal(turn, turn + 0.0))
  assert(getmetatable(guarded) == "hidden" and getmetatable(turn) == nil and getmetatable("").__index == string)
  assert(getmetatable(setmetatable(setmetatable({}, {}), nil)) == nil)

  assert(tonumber(" 0x10 ") == 16 and tonumber("1e1") == 10.0 and tonumber("1 2") == nil and tonumber({}) == nil)
  assert(tonumber("\v-fF\n", 16) == -255 and tonumber("+z", 36) == 35 and tonumber("2", 2) == nil)
  assert(tonumber("-", 10) == nil and tonumber("1 1", 2) == nil and tonumber("10000000000000001", 16) == 1)
  assert(tostring(turn / 2 * 2) == turn .. ".0" and tostring(false) == "false")

  assert(list(next({})) == "nil" and list(next({ "a" })) == "1 a" and list(next({ "a" }, 1)) == "nil")
  assert(pairs({}) == next and ipairs({}) == ipairs(""))
  assert(list(pairs(setmetatable({}, { __pairs = function() return 1, 2, 3, 4 end }))) == "1 2 3")
  local sum = 0
  for _, item in ipairs(setmetatable({ 5 }, { __index = { 0, 7 } })) do sum = sum + item end
  assert(sum == 12)

  assert(list(pcall(list, 1, 2)) == "true 1 2" and list(pcall(error)) == "false nil")
  assert(list(xpcall(error, string.upper, "quiet")) == "false QUIET")
  assert(select(2, pcall(error, guarded)) == guarded)
end

fails("assertion failed!", assert, false)
fails(nil, assert, nil, nil)
fails("bad argument #1 to 'assert' (value expected)", assert)
fails("bad argument #1 to 'select' (index out of range)", select, -2, "a")
fails("bad argument #1 to 'select' (index out of range)", select, math.mininteger)
fails("bad argument #2 to 'tonumber' (base out of range)", tonumber, "1", 37)
fails("bad argument #1 to 'tonumber' (string expected, got number)", tonumber, 1, 10)
fails("bad argument #2 to 'setmetatable' (nil or table expected, got no value)", setmetatable, {})
fails("cannot change a protected metatable", setmetatable, guarded, {})
fails("invalid key to 'next'", next, {}, "absent")
fails("'__tostring' must return a string", tostring, setmetatable({}, { __tostring = function() end }))
fails("bad argument #2 to 'warn' (string expected, got table)", warn, "a", {})

do -- load
  local function reader(...)
    local pieces = { ... }
    return function() return table.remove(pieces, 1) end
  end
  assert(load(reader("return ", 4, "2", "", "never read"))() == 42)
  assert(list(load(reader("+"))) == "nil (load):1: unexpected symbol near '+'")
  assert(list(pcall(load, reader({}))):find("^true nil reader function must return a string"))
  assert(load("return x", "chunk", "t", { x = 1 })() == 1)
  assert(load("return _ENV", "chunk", "t", nil)() == nil and load("return _ENV")() == _G)
  assert(list(load("", "chunk", "b")) == "nil attempt to load a text chunk (mode is 'b')")
end

do -- `pairs` and `dofile` may yield.
  local path = os.tmpname()
  assert(io.open(path, "w")):write("return coroutine.yield('in file'), ..."):close()
  local step = coroutine.wrap(function()
    return list(pairs(setmetatable({}, { __pairs = function() return coroutine.yield("in pairs") end }))), dofile(path)
  end)
  assert(step() == "in pairs" and step("f") == "in file" and list(step("done")) == "f nil nil done")
  assert(loadfile(path, "t", { coroutine = { yield = string.len } })() == 7)
  os.remove(path)
  assert(select(2, loadfile(path)):find("cannot open " .. path, 1, true) == 1)
end

do -- A store to a key that is there leaves a traversal alone, in whatever order the keys came.
  local t, seen = {}, 0
  for _, key in ipairs {5, 4, 6, 1, 2} do t[key] = 0 end
  for key in pairs(t) do
    seen = seen + 1
    if key > 4 then t[4] = t[4] + 1 end
  end
  assert(seen == 5)
end

print "ok"
