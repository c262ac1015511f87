local function count(...) return select("#", ...) end
local function pass(...) return ... end
local function none() end
local function three() return 1, 2, 3 end

for i = 1, 12 do
  assert(count(none()) == 0 and count((none())) == 1 and count(three(), three()) == 4)
  assert(count(pass(nil, nil)) == 2 and count(pass(table.unpack({}, 1, i))) == i)
  local a, b, c, d = pass(i, three())
  assert(a == i and b == 1 and c == 2 and d == 3)
  local list = {none(), three()}
  assert(list[1] == nil and list[4] == 3)
end

-- Tail calls take no stack, however they go round.
local even, odd
function even(n) if n == 0 then return true end return odd(n - 1) end
function odd(n, ...) if n == 0 then return false end return even(n - 1, ...) end
assert(even(40) and not even(41))
local function depth() local level = 1 while debug.getinfo(level, "l") do level = level + 1 end return level end
local callable = setmetatable({}, {__call = function(self, n) if n == 0 then return depth() end return self(n - 1) end})
assert(callable(30) == callable(0))

local chained = setmetatable({}, {__call = setmetatable({}, {__call = count})})
for _ = 1, 8 do assert(chained(1) == 3) end

-- Each turn has variables of its own, and closures share what they capture.
local getters, setters = {}, {}
for i = 1, 12 do
  getters[i], setters[i] = function() return i end, function(value) i = value end
end
for i = 1, 12 do setters[i](-getters[i]()) end
for i = 1, 12 do assert(getters[i]() == -i) end

-- Compiled code takes these for constants until they change.
local scale = 1
Offset = 0
local function scaled(n) return n * scale + Offset end
local sum = 0
for i = 1, 60 do
  if i % 4 == 0 then scale = scale + 1 end
  if i == 30 then Offset = 0.5 end
  sum = sum + scaled(1)
end
assert(sum == 510.5, sum)

local function adder(n) return function(m) return n + m end end
local first = adder(1)
for i = 1, 12 do assert(first(i) == i + 1) end
local second = adder(2)
for i = 1, 12 do assert(second(i) == i + 2 and first(i) == i + 1) end

print "ok"
