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

