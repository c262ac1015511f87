-- A chunk that was dumped in version 1 of the format runs as its source does.

local stem = "../lua-compiler/tests/chunks/version-1"
local expected = "9 5 14 3.5 3 1 49.0 2 7 5 28 1 8 6 10.5 3.5 3 3 3 -7 -8 false x7 "
  .. "false false false false false false true false true false m 20 20 30 closed 6 5"
local old, source = assert(loadfile(stem .. ".luac", "b")), assert(loadfile(stem .. ".lua", "t"))
assert(source() == expected and load(string.dump(source, true))() == expected)
for _ = 1, 5 do assert(old() == expected) end

print "ok"
