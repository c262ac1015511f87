-- A template has every name that the table is seen to get.
local Class = { new = function() end }
function Class:size() end
local object = setmetatable({ 1, x = 2, [3] = 4, ... }, Class)
object.y = 5

