-- `string.format`.

local function fails(message, ...)
  local ok, err = pcall(string.format, ...)
  assert(not ok and err:find(message, 1, true), err)
end

local shown = setmetatable({}, {__tostring = function() return ("<%d>"):format(1) end})

-- The result, and the arguments.
for _, case in ipairs {
  {"100%\0", "100%%\0"},
  {"-7|  7|7  |007|+7| 7", "%d|%3i|%-3d|%03d|%+d|% d", -7, 7, 7.0, "7", 7, 7},
  {"|  -007|-0007", "%.0d|%06.3d|%05d", 0, -7, -7},
  {"-9223372036854775808 18446744073709551615", "%1d %u", math.mininteger, -1},
  {"ff 0XFF 0 0x0ff ffffffffffffffff", "%x %#X %#x %#05x %x", 255, 255, 0, 255, -1},
  {"10 010 0 1777777777777777777777", "%o %#o %#.0o %o", 8, 8, 0, -1},
  {"\0|  a", "%c|%3c", 0, 97},
  {"1.500000 2 2 0.12 3. -0.0", "%f %.0f %.f %.2f %#.0f %.1f", 1.5, 1.5, 2.5, 0.125, 3, -0.0},
  {"10000000000000000905969664", "%.0f", 1e25},
  {"1.000000e+00 2E+01 1.e-300 -01.2e+03", "%e %.0E %#.0e %09.1e", 1, 25, 1e-300, -1234},
  {"100000 1e+06 0.0001 1E-05 0 1.50000 1e+02", "%g %g %g %G %g %#g %.0g", 1e5, 1e6, 1e-4, 1e-5, 0, 1.5, 99},
  {"0x1p+0 -0X1.8P-1 0x0p+0 0x2p+0 0x1.00p+1", "%a %A %a %.0a %.2a", 1, -0.75, 0, 1.5, 2},
  {"0x0.0000000000001p-1022 0x001p+0", "%a %08a", 5e-324, 1},
  {"  inf|-INF|+inf", "%05f|%G|%+a", 1 / 0, -1 / 0, 1 / 0},
  {"a\0b|   ab|ab |1.5|true", "%s|%5.2s|%-3s|%s|%s", "a\0b", "abc", "ab", 1.5, true},
  {"<1>| <1>", "%s|%4s", shown, shown},
  {"(null)| (null)", "%p|%7p", 1, false},
  {'"\\"\\\\\\\n\\13\\0001\\127\200"', "%q", '"\\\n\r\0001\127\200'},
  {"0x8000000000000000 0x1.8p+0 -1e9999 (0/0) false", "%q %q %q %q %q", math.mininteger, 1.5, -1 / 0, 0 / 0, false},
} do
  local text = string.format(table.unpack(case, 2))
  assert(text == case[1], text)
end

assert(("%p"):format(shown) == ("%p"):format(shown) and ("%p"):format(shown) ~= ("%p"):format({}))
assert(#("%99.99f"):format(-1e308) == 410)

-- A hot call meets a metamethod that changes what the loop reads, and then a long result.
local calls = 0
local counting = setmetatable({}, {__tostring = function() calls = calls + 1 return "" end})
local long = ("x"):rep(40000)
for turn = 1, 30 do
  local value = turn <= 15 and "" or turn <= 25 and counting or long
  local before = calls
  assert(#("%s%2d"):format(value, turn) == (value == long and 40002 or 2))
  assert(calls == before + (value == counting and 1 or 0))
end

for _, template in ipairs {"%100d", "%.100f", "%#d", "%+x", "%05s", "%.1c", "%1 d"} do
  fails("invalid conversion specification: '" .. template .. "'", template, 1)
end
fails("invalid conversion '%5y' to 'format'", "%5y", 1)
fails("invalid conversion '%' to 'format'", "%", 1)
fails("invalid format (too long)", "%" .. ("-"):rep(21) .. "d", 1)
fails("specifier '%q' cannot have modifiers", "%5q", 1)
fails("bad argument #3 to 'string.format' (no value)", "%d%d", 1)
fails("(number has no integer representation)", "%d", 1.5)
fails("(number expected, got string)", "%f", "x")
fails("(string contains zeros)", "%5s", "\0")
fails("(value has no literal form)", "%q", {})

print "ok"
