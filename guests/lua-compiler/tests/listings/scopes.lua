-- Captured locals live in cells, and each way out of a scope closes it.
local function again(n) return function() return again, n end end
for i = 10, 1, -1 do again(function() return i end) end
for k in again do
  local resource <close> = k
  if k then goto continue elseif resource then break else return again() end
  ::continue::
end

