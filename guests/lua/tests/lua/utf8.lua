-- The utf8 library.

local function fails(message, f, ...)
  local ok, err = pcall(f, ...)
  assert(not ok and err:find(message, 1, true), err)
end

local function list(...) return table.concat({...}, " ") end

-- The first and the last code point of each length.
local first = 0
for length, bits in ipairs {7, 11, 16, 21, 26, 31} do
  for _, code in ipairs {first, (1 << bits) - 1} do
    local text = utf8.char(code)
    assert(#text == length and text == load(("return '\\u{%x}'"):format(code))())
    assert(utf8.codepoint(text, 1, 1, true) == code and text:match(utf8.charpattern) == text)
    assert((utf8.len(text) == 1) == (code <= 0x10FFFF))
  end
  first = 1 << bits
end

local text = "aé€😀"
for _ = 1, 12 do
  local seen = {}
  for position, code in utf8.codes(text) do seen[#seen + 1] = position .. ":" .. code end
  assert(table.concat(seen, " ") == "1:97 2:233 4:8364 7:128512")
  assert(list(utf8.codepoint(text, 2, -1)) == "233 8364 128512" and utf8.codepoint(text, -4) == 128512)
  assert(utf8.len(text) == 4 and utf8.len(text, 2, 4) == 2 and utf8.len(text, 11) == 0)
end
assert(utf8.char() == "" and utf8.char(97, 233, 8364, 128512) == text)

assert(utf8.offset(text, 3) == 4 and utf8.offset(text, 5) == 11 and not utf8.offset(text, 6))
assert(utf8.offset(text, -1) == 7 and utf8.offset(text, -2, 4) == 1 and not utf8.offset(text, -5))
assert(utf8.offset(text, 0, 6) == 4 and not utf8.offset(text, math.mininteger))

local function walk(...) for _ in utf8.codes(...) do end end
for _, bad in ipairs {"\xC0\x80", "\xE2\x82", "\xFE", "\u{D800}", "\u{110000}"} do
  assert(select(2, utf8.len("ab" .. bad)) == 3)
  fails("invalid UTF-8 code", utf8.codepoint, bad)
  fails("invalid UTF-8 code", walk, "ab" .. bad)
end
walk("\u{D800}\u{7FFFFFFF}", true)

fails("(value out of range)", utf8.char, 1 << 31)
fails("(out of bounds)", utf8.codepoint, text, 1, 11)
fails("(initial position out of bounds)", utf8.len, text, 12)
fails("(final position out of bounds)", utf8.len, text, 1, 11)
fails("(position out of bounds)", utf8.offset, text, 1, -11)
fails("initial position is a continuation byte", utf8.offset, text, 1, 3)

print "ok"
