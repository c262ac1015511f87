-- The math library. Loops make each part hot.

local function fails(message, f, ...)
  local ok, err = pcall(f, ...)
  assert(not ok and err:find(message, 1, true), err)
end

local function same(a, b) return a == b and math.type(a) == math.type(b) end
local function near(a, b) return math.abs(a - b) < 1e-12 end

local min, max, huge, pi = math.mininteger, math.maxinteger, math.huge, math.pi

for turn = 1, 12 do
  assert(same(math.floor(turn + 0.5), turn) and same(math.ceil(-turn - 0.5), -turn) and same(math.floor(max), max))
  assert(same(math.floor(2 ^ 63), 2 ^ 63) and same(math.ceil(-2 ^ 63), min) and same(math.floor("3.5"), 3))
  assert(same(math.abs(-turn), turn) and same(math.abs(min), min) and same(math.abs(-0.5), 0.5))
  assert(same(math.fmod(-7, 2), -1) and same(math.fmod(min, -1), 0) and same(math.fmod(7.5, -2), 1.5))
end

for turn = 1, 12 do
  assert(same(math.min(turn, 6), turn < 6 and turn or 6) and same(math.max(1, turn + 0.5, 0), turn + 0.5))
  assert(same(math.max(1, 1.0), 1) and same(math.min(1.0, 1), 1.0) and same(math.max(max, 2 ^ 63), 2 ^ 63))
  assert(same(math.tointeger(turn + 0.0), turn) and not math.tointeger(0.5) and not math.tointeger({}))
  assert(math.type(turn) == "integer" and math.type(0.0) == "float" and not math.type("1"))
  assert(math.ult(turn, -1) and not math.ult(-1, turn))
end

for turn = 1, 12 do
  local x = turn / 16
  assert(near(math.asin(math.sin(x)), x) and near(math.acos(math.cos(x)), x) and near(math.atan(math.tan(x)), x))
  assert(near(math.log(math.exp(x)), x) and near(math.log(3 ^ x, 3), x) and math.sqrt(x * x) == x)
  assert(math.log(2 ^ turn, 2) == turn and math.log(10 ^ turn, 10) == turn)
  assert(near(math.atan(0, -1), pi) and math.deg(pi) == 180 and math.rad(180) == pi)
end

for _, case in ipairs {{-3.25, -3, -0.25}, {5, 5, 0.0}, {-huge, -huge, 0.0}, {1e100, 1e100, 0.0}} do
  local whole, fraction = math.modf(case[1])
  assert(whole == case[2] and same(fraction, case[3]))
end
assert(math.ldexp(math.frexp(0.3)) == 0.3 and math.pow(2, 3) == 8 and math.log10(100) == 2)
assert(near(math.sinh(1) / math.cosh(1), math.tanh(1)))

-- A seed gives the numbers that it does in PUC Lua.
for _ = 1, 12 do
  math.randomseed(42)
  assert(math.random(0) == -1276290044721465627 and near(math.random(), 0.45178389935924))
  assert(math.random(100) == 76 and math.random(5, 1000) == 346)
end
local first, second = math.randomseed()
local number = math.random(0)
math.randomseed(first, second)
assert(math.random(min, max) == number + min and math.random(max, max) == max)

fails("(interval is empty)", math.random, 2, 1)
fails("wrong number of arguments", math.random, 1, 2, 3)
fails("bad argument #2 to 'math.fmod' (zero)", math.fmod, 1, 0)
fails("(value expected)", math.max)
fails("attempt to compare", math.min, 1, "2")
fails("(number expected, got table)", math.floor, {})

print "ok"
