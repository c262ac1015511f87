-- Conditions are jumps, and a jump to a jump goes straight on.
local a, b, c = ...
if a == nil or not (0 < b and c ~= "x") then a = 1 elseif a > b then a = 2 end
a = a or b
c = a < b and a or b
while a do
  if b then break end
  if c then a = false end
  if a then
    b = a >= 1.5
  end
end

--[[ listing
function(0 ...) frame 5 u0
  0 [2] Varargs r2 3
  1 [3] JumpIfNil r2 true -> 4
  2 [3] JumpIfGreaterConstant r3 0 false -> 4
  3 [3] JumpIfEqualConstant r4 "x" false -> 6
  4 [3] Constant r2 1
  5 [3] Jump -> 8
  6 [3] JumpIfLess r3 r2 false -> 8
  7 [3] Constant r2 2
  8 [4] JumpIf r2 true -> 10
  9 [4] Move r2 r3
 10 [5] JumpIfLess r2 r3 false -> 14
 11 [5] JumpIf r2 false -> 14
 12 [5] Move r4 r2
 13 [5] Jump -> 15
 14 [5] Move r4 r3
 15 [6] JumpIf r2 false -> 26
 16 [7] JumpIf r3 true -> 26
 17 [8] JumpIf r4 false -> 19
 18 [8] Boolean r2 false
 19 [9] JumpIf r2 false -> 25
 20 [10] JumpIfAtLeastConstant r2 1.5 true -> 23
 21 [10] Boolean r3 false
 22 [10] Repeat 4 -> 15
 23 [10] Boolean r3 true
 24 [11] Repeat 4 -> 15
 25 [9] Repeat 4 -> 15
 26 [12] Return r0 (0)
]]
