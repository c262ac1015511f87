-- Whatever the debug library stores, wherever it does, the worst that comes of it is an error.

local types = { ["nil"] = 1, boolean = 1, number = 1, string = 1, table = 1, ["function"] = 1, userdata = 1, thread = 1 }
local closable = setmetatable({}, { __close = function() end, __concat = function() return "joined" end })

local function victim(first, ...)
  local guard <close> = closable
  local function get() return first end
  for i = 1, 2 do first = { i, get(), ... } end
  for key in pairs { a = 1, b = 2 } do first = key .. guard .. key end
  return select("#", ...), coroutine.yield(...)
end

-- Overwrites one variable before one instruction. It says whether the victim came that far.
local function tamper(instruction, number, value)
  local thread, has_fired = coroutine.create(victim), false
  debug.sethook(thread, function()
    has_fired = true
    debug.sethook()
    local _, old = debug.getlocal(2, number)
    assert(types[type(old)] and (old ~= nil or rawequal(old, nil)))
    debug.setlocal(2, number, value)
  end, "", instruction)
  coroutine.resume(thread, 1, 2, 3)
  coroutine.resume(thread)
  coroutine.close(thread)
  return has_fired
end

local values, instruction = { false, 1.5, "text", closable }, 1
repeat
  local has_fired
  for number = -1, 12 do has_fired = tamper(instruction, number, values[(instruction + number) % 5]) end
  instruction = instruction + 1
until not has_fired
assert(instruction > 40)

for _, make in ipairs {
  function() return coroutine.wrap(type) end,
  function() return ("abc"):gmatch(".") end,
  function() return io.tmpfile():lines("n") end,
} do
  for number = 1, debug.getinfo(make(), "u").nups do
    for _, value in ipairs { false, -1, 1 << 40, "text", {} } do
      local native = make()
      assert(debug.setupvalue(native, number, value) == "")
      pcall(native)
    end
  end
end

for _, number in ipairs { 0, math.mininteger, math.maxinteger, 1 << 32 | 1 } do
  assert(debug.getlocal(1, number) == nil and debug.setlocal(1, number, 0) == nil and debug.upvalueid(victim, number) == nil)
end

print "ok"
