-- Operands come straight from locals, and results go straight to them.
local a, b, t = ...
local size <const> = 2 ^ 4 // 1 | 0
a = a * b + size
b = 1 - t.x.y[2][a]
t["k"], t[1] = -0.0, 1 // 0
a, b = b, a
t[a], a = a .. "-" .. b, #t
return t:m(a, ...)

