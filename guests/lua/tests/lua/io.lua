local name = os.tmpname()

local function same(expected, ...)
  local count = select("#", ...)
  assert(count == (expected.n or #expected), count)
  for i = 1, count do
    local value = select(i, ...)
    assert(value == expected[i] and math.type(value) == math.type(expected[i]), value)
  end
end
local function fails(words, ...)
  local ok, message = pcall(...)
  assert(not ok and message:find(words, 1, true), message)
end
local function holding(text, mode)
  assert(assert(io.open(name, "wb")):write(text)):close()
  return assert(io.open(name, mode))
end
local function content()
  local file <close> = assert(io.open(name, "rb"))
  return file:read "a"
end
local pack = table.pack

do -- Formats
  local file <close> = holding "one\r\n\ntwo\0three\nrest"
  same({"one\r", "\n", "", "two\0", "three"}, file:read("l", "L", 0, 4, "*line"))
  same(pack("rest", "", nil), file:read(100, "a", 0, "a"))
  same(pack(nil), file:read())
  fails("invalid format", file.read, file, "x")
  fails("string expected, got table", file.read, file, {})
  fails("no integer representation", file.read, file, 0.5)
end

for text, expected in pairs {
  [" \n\t12 x"] = {12, " x"}, ["-0x1F;"] = {-31, ";"}, ["+.5e1e"] = {5.0, "e"}, ["0x.8p1"] = {1.0, ""},
  ["3.;"] = {3.0, ";"}, ["1e+x"] = pack(nil, "x"), ["0xg"] = pack(nil, "g"), ["nan"] = pack(nil, "nan"),
  [("1"):rep(203)] = pack(nil, "111"), [""] = pack(nil, ""),
} do
  local file <close> = holding(text)
  same(expected, file:read "n", file:read "a")
end

do -- Texts that are longer than any buffer
  local line = ("0123456789"):rep(5000)
  local file <close> = holding(line .. "\n" .. line .. (" "):rep(20000) .. "7")
  same({line, line, 7}, file:read("l", #line, "n"))
end

do -- Reading, writing and seeking share one position.
  local file <close> = holding("abcdefgh", "r+")
  same({"ab", 2}, file:read(2), file:seek())
  same({"ef"}, file:write(1, 2.0):read(2))
  same({7, "h", 4}, file:seek("end", -1), file:read "a", file:seek("cur", -4))
  same(pack(nil, "Invalid argument", 22), file:seek("set", -1))
  same({0, "ab12efgh"}, file:seek "set", file:read "a")
end

do -- Modes
  local file = holding("old", "a")
  same({3, 0}, file:seek(), file:seek "set")
  same(pack(nil, "Bad file descriptor", 9), file:write(1.5):read())
  file:close()
  file = assert(io.open(name, "a+b"))
  same({"old1.5", 7}, file:read "a", file:write "!":seek())
  file:close()
  file = holding("old", "w+")
  same({""}, file:read "a")
  file:close()
  file = holding "old"
  same(pack(nil, "Bad file descriptor", 9), file:write "new")
  file:close()
  for _, mode in ipairs {"", "x", "rw", "rb+", "r++"} do fails("invalid mode", io.open, name, mode) end
  same(pack(nil, name .. "/x: Not a directory", 20), io.open(name .. "/x"))
  same(pack(nil, "Is a directory", 21), assert(io.open "/"):read())
end

do -- Buffering
  local file = holding("", "w")
  same({""}, file:write "a\n" and content())
  same({"a\n"}, file:flush() and content())
  same({"a\nb\n"}, file:setvbuf "line" and file:write "b\n" and content())
  same({"a\nb\nc"}, file:setvbuf "no" and file:write "c" and content())
  fails("invalid option 'some'", file.setvbuf, file, "some")
  file:close()
  same(pack(nil, "No space left on device", 28), assert(io.open("/dev/full", "w")):write "x":close())
end

do -- Iterators
  holding(("1 2\n"):rep(30)):close()
  local sum = 0
  for a, b in io.lines(name, "n", "n") do sum = sum + a * b end
  assert(sum == 60)
  local step, _, _, file = io.lines(name)
  while step() do assert(io.type(file) == "file") end
  assert(io.type(file) == "closed file")
  fails("file is already closed", step)
  fails("cannot open file '" .. name .. "?' (No such file or directory)", io.lines, name .. "?")
  file = holding "a\nb"
  for _ in file:lines "L" do end
  same({true}, file:close())
end

do -- The default files
  io.output(name)
  same({true}, io.write("x", 1) and io.close())
  fails("default output file is closed", io.write)
  io.output(io.stdout)
  io.input(name)
  same({"x", "1"}, io.read(1), io.lines()())
  io.input():close()
  fails("default input file is closed", io.read)
  fails("attempt to use a closed file", io.lines)
  fails("FILE* expected, got table", io.input, {})
  same(pack(nil, "cannot close standard file"), io.stderr:close())
end

do -- Handles
  local file = io.tmpfile()
  assert(tostring(file):match "^file %(0x%x+%)$")
  same({0, "kept"}, file:write "kept":seek "set", file:read "a")
  do local _ <close> = file end
  same(pack("file (closed)", "closed file", nil), tostring(file), io.type(file), io.type(1))
  fails("attempt to use a closed file", file.seek, file)
  ;(function() holding("", "w"):write "collected" end)()
  collectgarbage()
  same({"collected"}, content())
end

do -- Pipes
  local pipe = assert(io.popen "echo out; exit 3")
  same({"out\n"}, pipe:read "a")
  same(pack(nil, "exit", 3), pipe:close())
  same({true, "exit", 0}, io.popen("cat > " .. name, "w"):write "in":close())
  same({"in"}, content())
  fails("invalid mode", io.popen, "true", "rw")
end

do -- Files of code
  for text, line in pairs {[""] = 1, ["\xEF\xBB\xBF"] = 1, ["#!lua\n"] = 2, ["\xEF\xBB\xBF#\r\n\r\n"] = 3} do
    holding(text .. "return debug.getinfo(1).currentline"):close()
    same({line}, dofile(name))
  end
  holding("#!lua\n" .. string.dump(function() return 5 end)):close()
  same({5}, dofile(name))
end

assert(os.remove(name))
print "ok"
