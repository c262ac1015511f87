-- Shapes outlive their tables, so the memory that dead tables leave behind tells how many they bred.

local function kilobytes_left_by(work)
  work(0)
  collectgarbage()
  local before = collectgarbage("count")
  for round = 1, 200 do work(round) end
  collectgarbage()
  return collectgarbage("count") - before
end

local function dictionary(round)
  local words = {size = 0}
  for index = 1, 4 do words[round .. ":" .. index] = true end
  rawset(words, "raw" .. round, true)
end
assert(kilobytes_left_by(dictionary) < 8)

-- Names that the code spells out do make shapes, which shows that the measure works.
local function record(round)
  load(("local t = {} t.a%d = 1 t.b = 1 t.c = 1 t.d = 1"):format(round))()
end
assert(kilobytes_left_by(record) > 40)

print "ok"
