-- A weak table gives back its room when the program removes the last entry that the collector has left.

local cache, kept = setmetatable({}, {__mode = "v"}), {}
for key = 1, 2000 do cache[key] = key % 100 == 0 and kept or {} end
collectgarbage()
local peak = collectgarbage("count")

local removed = 0
for key in pairs(cache) do cache[key], removed = nil, removed + 1 end
collectgarbage()
assert(removed == 20 and next(cache) == nil and collectgarbage("count") < peak - 50)

cache.again = kept
assert(next(cache) == "again")

print "ok"
