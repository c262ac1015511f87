-- `find`, `match`, `gmatch` and `gsub`.

local function fails(message, f, ...)
  local ok, err = pcall(f, ...)
  assert(not ok and err:find(message, 1, true), err)
end

local function list(...)
  local values = table.pack(...)
  for index = 1, values.n do values[index] = tostring(values[index]) end
  return table.concat(values, "|")
end

-- A subject, a pattern, and what `find` gives.
for _, case in ipairs {
  {"", "", "1|0"},
  {"a.b", "%.", "2|2"},
  {"a)b", "a)", "1|2"},
  {"aaaaaaaaaaaab", "ab", "12|13"},
  {"one two", "^two", "nil"},
  {"a^b$c", "a^b$c", "1|5"},
  {"a\0b", "%z.$", "2|3"},
  {"key = 12", "(%a+)%s*=%s*(%d+)", "1|8|key|12"},
  {"abc", "((a)(b))()", "1|2|ab|a|b|3"},
  {"aaab", "a*ab", "1|4"},
  {"aaab", "a+a", "1|3"},
  {"ab", "a+ab", "nil"},
  {"xaab", "a-b", "2|4"},
  {"<a><b>", "<(.-)>", "1|3|a"},
  {"<a><b>", "<(.*)>", "1|6|a><b"},
  {"  trim  ", "^%s*(.-)%s*$", "1|8|trim"},
  {"ab", "a?a?ab", "1|2"},
  {"x]-^", "[]^-]+", "2|4"},
  {"]a", "[^]]", "2|2"},
  {"Hex 0fF", "[%dA-Fa-f]+$", "5|7"},
  {"a b", "%S%W%U", "1|3"},
  {"f(a(b)c)(", "%b()", "2|8"},
  {"'a' 'b'", "%b''", "1|3"},
  {"(()", "^%b()", "nil"},
  {"scat cat", "%f[%a]cat%f[%A]", "6|8"},
  {"ab", "%f[\0]", "3|2"},
  {"[==[x]=]]==]", "%[(=*)%[(.-)%]%1%]", "1|12|==|x]=]"},
  {"aa", "()%1", "nil"},
  {"a", "b[", "nil"},
} do
  local found = list(case[1]:find(case[2]))
  assert(found == case[3], case[2] .. " gave " .. found)
end

local all = {}
for code = 0, 255 do all[code + 1] = string.char(code) end
all = table.concat(all)
for class, size in pairs {a = 52, c = 33, d = 10, g = 94, l = 26, p = 32, s = 6, u = 26, w = 62, x = 22} do
  assert(#all:gsub("%" .. class:upper(), "") == size and #all:gsub("[%" .. class .. "]", "") == 256 - size)
end

local function each(...)
  local found = {}
  for first, second in string.gmatch(...) do found[#found + 1] = first .. (second or "") end
  return table.concat(found, "|")
end

for turn = 1, 12 do
  assert(list(("a.b.c"):find(".", 3, true)) == "4|4" and list(("abc"):find("", 4)) == "4|3")
  assert(not ("abc"):find("", 5) and not ("abc"):match("", 5) and ("abc"):match("^.", -1) == "c")
  assert(("n" .. turn):match("%d+") == tostring(turn) and ("ab"):match("b()") == 3)
  assert(each("a=1, b=2", "(%w)=(%w)") == "a1|b2" and each("a,,b", "[^,]*") == "a||b")
  assert(each("^a^a", "^a") == "^a|^a" and each("abc", "()", 3) == "3|4" and each("abc", "", 5) == "")
end

assert(list(("abc"):gsub("", "-")) == "-a-b-c-|4" and list(("a b"):gsub("%a*", "x")) == "x x|2")
assert(list(("aaa"):gsub("a", 7, 2)) == "77a|2" and list(("aaa"):gsub("^a", "")) == "aa|1")
assert(("ab"):gsub("(a)()", "%2%1%0%%") == "2aa%b" and ("ab"):gsub("b", "%1%1") == "abb")
assert(list(("a b c"):gsub("%a", {a = 1.5, b = false})) == "1.5 b c|3")
assert(("ab"):gsub("(.)(.)", setmetatable({}, {__index = function(_, key) return key:upper() end})) == "A")
assert(("k=v"):gsub("(.)=(.)", function(key, value) return value:gsub(".", "%0" .. key) end) == "vk")

-- More patterns than are kept, while one is in use, and one that is too long to keep.
assert(("ab"):gsub("(%a)", function(letter)
  for number = 1, 200 do assert((letter .. number):find("^" .. letter .. number .. "$")) end
  collectgarbage()
  return letter:upper()
end) == "AB")
assert(select(2, ("ab"):rep(400):find(("a."):rep(400))) == 800)

for pattern, message in pairs {
  ["%"] = "malformed pattern (ends with '%')",
  ["[a%]"] = "malformed pattern (missing ']')",
  ["%ba"] = "malformed pattern (missing arguments to '%b')",
  ["%fa"] = "missing '[' after '%f' in pattern",
  ["(a%1)"] = "invalid capture index %1",
  ["a)"] = "invalid pattern capture",
  ["(a"] = "unfinished capture",
  [("()"):rep(33)] = "too many captures",
  [("a?"):rep(200)] = "pattern too complex",
} do
  fails(message, string.match, ("a"):rep(200), pattern)
end
assert(#("a"):rep(200):match(("a?"):rep(199)) == 199)
fails("invalid capture index %2", string.gsub, "a", "(a)", "%2")
fails("invalid use of '%' in replacement string", string.gsub, "a", "a", "%")
fails("invalid replacement value (a table)", string.gsub, "a", "a", {a = {}})
fails("(string/function/table expected, got boolean)", string.gsub, "a", "a", true)

print "ok"
