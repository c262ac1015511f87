-- Operands come straight from locals, and results go straight to them.
local a, b, t = ...
local size <const> = 2 ^ 4 // 1 | 0
a = a * b + size
b = 1 - t.x.y[2][a]
t["k"], t[1] = -0.0, 1 // 0
a, b = b, a
t[a], a = a .. "-" .. b, #t
return t:m(a, ...)

--[[ listing
function(0 ...) frame 9 u0
  0 [2] Varargs r2 3
  1 [4] Multiply r5 r2 r3
  2 [4] AddConstant r2 r5 16
  3 [5] GetField r5 r4 .x
  4 [5] GetField r5 r5 .y
  5 [5] GetItem r5 r5 2
  6 [5] GetIndex r5 r5 r2
  7 [5] Constant r6 1
  8 [5] Subtract r3 r6 r5
  9 [6] Constant r5 0.0
 10 [6] Negate r5 r5
 11 [6] Constant r6 1
 12 [6] FloorDivideConstant r6 r6 0
 13 [6] SetItem r4 1 r6
 14 [6] SetField r4 .k r5
 15 [7] Move r5 r3
 16 [7] Move r3 r2
 17 [7] Move r2 r5
 18 [8] Move r5 r2
 19 [8] Move r6 r2
 20 [8] Constant r7 "-"
 21 [8] Move r8 r3
 22 [8] Concat r6 3
 23 [8] Length r2 r4
 24 [8] SetIndex r4 r5 r6
 25 [9] Method r5 r4 .m
 26 [9] Move r7 r2
 27 [9] Varargs r8 all
 28 [9] TailCall r5 (3...)
 29 [9] Return r5 (1...)
 30 [9] Return r0 (0)
]]
