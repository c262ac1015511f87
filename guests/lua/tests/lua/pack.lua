-- `string.pack`, `string.unpack` and `string.packsize`.

local pack, unpack, packsize = string.pack, string.unpack, string.packsize

local function fails(message, f, ...)
  local ok, err = pcall(f, ...)
  assert(not ok and err:find(message, 1, true), err)
end

-- The bytes, the format, and the values.
for _, case in ipairs {
  {"\255\255", "bB", -1, 255},
  {"\1\2\2\1", ">h <h", 0x102, 0x102},
  {"\254\255\255", "<i3", -2},
  {("\255"):rep(15) .. "\254", ">i16", -2},
  {("\255"):rep(8) .. "\0", "<I9", -1},
  {"\63\192\0\0" .. "\0\0\0\0\0\0\0\192", ">f <d", 1.5, -2},
  {"ab" .. "\0\2cd" .. "ef\0" .. "\0", ">c2 s2 z x", "ab", "cd", "ef"},
  {"\1\0\0\0" .. "\2\0\0\0\0\0\0\0", "<!4 b j", 1, 2},
  {"\1\0" .. "\2", "!8 b Xh b", 1, 2},
} do
  local bytes, format = case[1], case[2]
  assert(pack(format, table.unpack(case, 3)) == bytes, format)
  local values = {unpack(format, bytes)}
  assert(#values == #case - 1 and values[#values] == #bytes + 1, format)
  for index = 3, #case do assert(values[index - 2] == case[index], format) end
end

for size = 1, 7 do
  local half = 1 << (8 * size - 1)
  assert(unpack("i" .. size, pack("i" .. size, -half)) == -half)
  assert(unpack("I" .. size, pack("I" .. size, 2 * half - 1)) == 2 * half - 1)
  fails("(integer overflow)", pack, "i" .. size, half)
  fails("(unsigned overflow)", pack, "I" .. size, 2 * half)
end

assert(pack("c3", "a") == "a\0\0" and packsize("!8 b d c3") == 19)
assert(unpack("b", "abc", -1) == 99 and select(2, unpack("!2 h", "abcd", 2)) == 5)

fails("integral size (17) out of limits [1,16]", packsize, "i17")
fails("invalid format option 'y'", packsize, "y")
fails("missing size for format option 'c'", packsize, "c")
fails("(invalid next option for option 'X')", packsize, "Xz")
fails("(format asks for alignment not power of 2)", packsize, "!4 i3")
fails("(variable-length format)", packsize, "s")
fails("(format result too large)", packsize, "c2000000000 c2000000000")
fails("(string longer than given size)", pack, "c1", "ab")
fails("(string length does not fit in given size)", pack, "s1", ("x"):rep(256))
fails("(string contains zeros)", pack, "z", "\0")
fails("(data string too short)", unpack, "i4", "abc")
fails("(data string too short)", unpack, "s8", ("\255"):rep(9))
fails("(unfinished string for format 'z')", unpack, "z", "abc")
fails("(initial position out of string)", unpack, "", "abc", 1 << 32)
fails("9-byte integer does not fit into Lua Integer", unpack, "<i9", ("\255"):rep(8) .. "\0")

print "ok"
