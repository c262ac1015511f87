-- The string library, but for patterns, `format` and `pack`. Loops make each part hot.

local function fails(message, f, ...)
  local ok, err = pcall(f, ...)
  assert(not ok and err:find(message, 1, true), err)
end

local function list(...) return table.concat({...}, " ") end

local min, max = math.mininteger, math.maxinteger

-- Every pair of positions around a short string, against a model that takes one byte at a time.
local letters = {"w", "x", "y", "z"}
local positions = {min, -5, -4, -1, 0, 1, 2, 4, 5, max}
for _, first in ipairs(positions) do
  for _, last in ipairs(positions) do
    local text, codes = "", {}
    for at, letter in ipairs(letters) do
      local from_end = at - 5
      if (first < 0 and from_end or at) >= first and (last < 0 and from_end or at) <= last then
        text, codes[#codes + 1] = text .. letter, 118 + at
      end
    end
    assert(("wxyz"):sub(first, last) == text)
    assert(list(("wxyz"):byte(first, last)) == table.concat(codes, " "))
  end
end

for turn = 1, 12 do
  assert(("abc"):len() == 3 and string.len(100 + turn) == 3 and ("\0\0"):len() == 2)
  assert(("abc"):sub(2) == "bc" and ("abc"):sub(2.0, "2") == "b")
  assert(("abc"):byte() == 97 and ("abc"):byte(-1) == 99 and select("#", ("abc"):byte(4)) == 0)
  assert(list(("abcdef"):byte(1, -1)) == "97 98 99 100 101 102")
  assert(string.char() == "" and string.char(64 + turn):byte() == 64 + turn)
  assert(string.char(0, 255, "65", 66.0) == "\0\255AB")
  assert(("aZ1\200"):upper() == "AZ1\200" and ("aZ1\200"):lower() == "az1\200" and ("q"):upper() == "Q")
  assert(("ab\0"):reverse() == "\0ba" and (""):reverse() == "")
  assert(#("abc"):rep(turn, "--") == 5 * turn - 2 and ("-"):rep(turn) == (""):rep(turn + 1, "-"))
  assert(("ab"):rep(3, ",") == "ab,ab,ab" and ("ab"):rep(1, ",") == "ab" and ("ab"):rep(-turn, ",") == "")
end

fails("(value out of range)", string.char, 65, 256)
fails("(value out of range)", string.char, -1)
fails("(number has no integer representation)", string.sub, "abc", 1.5)
fails("(string expected, got no value)", string.upper)
fails("resulting string too large", string.rep, "ab", max, "cd")
fails("resulting string too large", string.rep, "x", 1 << 31)
fails("string slice too long", string.byte, ("x"):rep(2000000), 1, -1)

-- Arithmetic takes strings for numbers. The bitwise operators do not.
for turn = 1, 12 do
  assert("10" + turn == 10 + turn and turn - " 0x10 " == turn - 16 and "1.5" * "2" == 3)
  assert(math.type("7" // "2") == "integer" and "7" % 4 == 3 and "7" / 2 == 3.5 and "2" ^ 3 == 8 and -"2" == -2)
end
assert("x" + setmetatable({}, {__add = function(left) return left .. "!" end}) == "x!")
fails("attempt to add a 'string' with a 'number'", function() return "x" + 1 end)
fails("attempt to mul a 'table' with a 'string'", function() return {} * "1" end)
fails("attempt to divide by zero", function() return "1" // 0 end)
fails("attempt to perform 'n%0'", function() return "1" % "0" end)
fails("attempt to perform bitwise operation on a string value", function() return "1" | 0 end)

assert(load(string.dump(function(a) return a + 1 end, true), "dumped", "b")(1) == 2)
fails("unable to dump given function", string.dump, print)

print "ok"
