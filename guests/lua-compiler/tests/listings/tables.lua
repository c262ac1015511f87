-- A template has every name that the table is seen to get.
local Class = { new = function() end }
function Class:size() end
local object = setmetatable({ 1, x = 2, [3] = 4, ... }, Class)
object.y = 5

--[[ listing
function(0 ...) frame 7 u0
  0 [2] NewTable r2 {.new 0}
  1 [2] Closure r3 0
  2 [2] DefineField r2 .new r3
  3 [3] Closure r3 1
  4 [3] DefineField r2 .size r3
  5 [4] GetUpvalueField r3 u0 .setmetatable
  6 [4] NewTable r4 {.x .y 1}
  7 [4] Constant r5 1
  8 [4] Constant r6 2
  9 [4] SetField r4 .x r6
 10 [4] Constant r6 4
 11 [4] SetItem r4 3 r6
 12 [4] Varargs r6 all
 13 [4] SetList r4 (2...) 0
 14 [4] Move r5 r2
 15 [4] Call r3 (2) 1
 16 [5] Constant r4 5
 17 [5] SetField r3 .y r4
 18 [5] Return r0 (0)
    function(0) frame 1
      0 [2] Return r0 (0)
    function(1) frame 2
      0 [3] Return r0 (0)
]]
