-- version-1.luac is this file's chunk. It has every instruction and kind of constant of that version.
local a, b = 7, 2
local log = {}
local function note(...) for _, value in ipairs { ... } do log[#log + 1] = tostring(value) end end
note(a + b, a - b, a * b, a / b, a // b, a % b, a ^ b, a & b, a | b, a ~ b, a << b, a >> b)
note(a + 1, a - 1, a * 1.5, a / 2, a // 2, a % 4, a & 3, -a, ~a, not a, "x" .. a)
note(a == b, a < b, a <= b, a == true, a == false, a == nil, a < 8, a <= 6, a > 6, a >= 8)
local count, object = 0, { 10, name = "n" }
function object:bump() count = count + self[1]; object.last = count; return object.name end
object[1], object[b], object.name = 20, 30, "m"
note(object:bump(), count, object.last, object[b], nil)
count = 0
for i = 1, 3 do count = count + i end
while b and b < 5 do b = b + 1 end
do local _ <close> = setmetatable({}, { __close = function() note "closed" end }) end
note(count, b)
return table.concat(log, " ")
