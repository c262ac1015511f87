-- Each check runs often enough to be compiled, and then meets operands of other kinds.
local min, max = math.mininteger, math.maxinteger

local function same(a, b)
  if a ~= a then return b ~= b end
  return a == b and math.type(a) == math.type(b) and (a ~= 0 or 1 / a == 1 / b)
end

local function check(operator, cases)
  local apply = load("local a, b = ... return a " .. operator .. " b")
  for _ = 1, 6 do
    for i = 1, #cases, 3 do
      local a, b, expected = cases[i], cases[i + 1], cases[i + 2]
      assert(same(apply(a, b), expected), operator .. " case " .. i // 3 + 1)
    end
  end
end

check("+", {1, 2, 3, max, 1, min, 1, 0.5, 1.5, "10", 1, 11, -0.0, 0, 0.0})
check("*", {min, -1, min, 3, 2.0, 6.0, -1, 0.0, -0.0})
check("/", {7, 2, 3.5, 1, 0, math.huge, 0, 0, 0 / 0})
check("//", {7, 2, 3, -7, 2, -4, 7, -2, -4, -7, -2, 3, -8, 2, -4, 8, -2, -4, min, -1, min, -7.5, 2, -4.0})
check("%", {7, 3, 1, -7, 3, 2, 7, -3, -2, -7, -3, -1, min, -1, 0, -6, 3, 0, 5.5, -2, -0.5, -1, math.huge, math.huge})
check("^", {3, 2, 9.0, 4, 0.5, 2.0, 2, -1, 0.5})
check("<<", {1, 63, min, 1, 64, 0, -1, -1, max, 1, min, 0, 2.0, 1, 4})
check(">>", {-1, 63, 1, -1, 64, 0, 1, -2, 4, -1, min, 0})
check("<", {1, 2, true, max, 2.0 ^ 63, true, 2.0 ^ 63, max, false, max, 0 / 0, false, 0 / 0, max, false,
  2 ^ 53, (1 << 53) + 1, true, "a", "a\0", true, min, -2.0 ^ 63, false})
check("<=", {2, 2, true, min, -2.0 ^ 63, true, -2.0 ^ 63, min, true, (1 << 53) + 1, 2 ^ 53, false, 0 / 0, min, false})
check("==", {1, 1.0, true, max, 2.0 ^ 63, false, min, -2.0 ^ 63, true, "1", 1, false, ("ab"):rep(2), "abab", true})
check("..", {"a", "b", "ab", 1, 2, "12", 1.0, "", "1.0"})

local function turns(first, limit, step)
  local count, last = 0, nil
  for i = first, limit, step do count, last = count + 1, i end
  return count, last
end

for _ = 1, 6 do
  for _, case in ipairs {
    {1, 10, 3, 4, 10}, {10, 1, -4, 3, 2}, {1, 0, 1, 0}, {max - 2, max, 2, 2, max}, {min, max, max, 3, max - 1},
    {max, min, min, 2, -1}, {1, 2.5, 1, 2, 2}, {max - 1, math.huge, 1, 2, max}, {1, 0 / 0, 1, 0},
    {min, -math.huge, 1, 0}, {1.0, 2, 0.5, 3, 2.0},
  } do
    local count, last = turns(case[1], case[2], case[3])
    assert(count == case[4] and same(last, case[5]))
  end
end

-- A NaN stops a loop over floats after one turn. As a limit of integers, it is below them all.
local function turns(first, limit, step)
  local count = 0
  for _ = first, limit, step do
    count = count + 1
    if count == 3 then break end
  end
  return count
end
for _ = 1, 5 do
  assert(turns(1.0, 0 / 0, 1) == 1 and turns(0 / 0, 1, -1) == 1 and turns(1, 0 / 0, 1) == 0 and turns(1, 0 / 0, -1) == 3)
end

print "ok"
