-- Captured locals live in cells, and each way out of a scope closes it.
local function again(n) return function() return again, n end end
for i = 10, 1, -1 do again(function() return i end) end
for k in again do
  local resource <close> = k
  if k then goto continue elseif resource then break else return again() end
  ::continue::
end

--[[ listing
function(0 ...) frame 10 u0
  0 [2] Nil r2 1
  1 [2] NewCell r2
  2 [2] Closure r3 0
  3 [2] SetCell r2 r3
  4 [3] Constant r3 10
  5 [3] Constant r4 1
  6 [3] Constant r5 -1
  7 [3] ForPrepare r3 -> 13
  8 [3] NewCell r6
  9 [3] GetCell r7 r2
 10 [3] Closure r8 1
 11 [3] Call r7 (1) 0
 12 [3] ForLoop r3 -1 -> 8
 13 [4] GetCell r3 r2
 14 [4] Nil r4 3
 15 [4] IteratePrepare r3 -> 32
 16 [5] Move r8 r7
 17 [5] MarkClose r8
 18 [6] JumpIf r7 false -> 22
 19 [6] Close r8
 20 [6] Jump -> 32
 21 [6] Jump -> 31
 22 [6] JumpIf r8 false -> 26
 23 [6] Close r8
 24 [6] Jump -> 34
 25 [6] Jump -> 31
 26 [6] GetCell r9 r2
 27 [6] Call r9 (0) all
 28 [6] Close r8
 29 [6] Close r6
 30 [6] Return r9 (1...)
 31 [7] Close r8
 32 [4] Iterate r3 1
 33 [4] IterateLoop r3 1 -> 16
 34 [8] Close r6
 35 [8] Return r0 (0)
    function(1) frame 3 r2
      0 [2] NewCell r1
      1 [2] Closure r2 0
      2 [2] ReturnOne r2
      3 [2] Return r0 (0)
        function(0) frame 3 u0 r1
          0 [2] GetUpvalue r1 u0
          1 [2] GetUpvalue r2 u1
          2 [2] Return r1 (2)
          3 [2] Return r0 (0)
    function(0) frame 2 r6
      0 [3] GetUpvalue r1 u0
      1 [3] ReturnOne r1
      2 [3] Return r0 (0)
]]
