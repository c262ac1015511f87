-- Encodes and decodes some thousands of records.
package.path = "src/?.lua"
local json = require "lunajson"

local records = {}
for id = 1, 5000 do
  records[id] = {
    id = id,
    name = ('user "%d"\t\195\169\\'):format(id * 7919 % 10007),
    score = id / 8 + 0.0625,
    active = id % 3 == 0,
    tags = {"t" .. id % 11, "line\nbreak", ("x"):rep(id % 20)},
    place = {x = -id, y = id * 1e-3 + 0.5, path = {id, {id + 1, {id + 2}}}},
  }
end

local text
for _ = 1, 5 do
  text = json.encode(records)
  records = json.decode(text)
end

-- The order of an object's keys is that of `pairs`, so only arrays are printed.
print(#text)
for _, it in ipairs(records) do
  print(json.encode {it.id, it.name, it.score, it.active, it.tags, it.place.x, it.place.y, it.place.path})
end
