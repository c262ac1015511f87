-- Draws the Mandelbrot set. An argument gives the width, in characters.

local width = math.tointeger(tonumber(arg[1] or 78)) or error("the width must be a whole number", 0)
local height = width // 3
local SHADES, LIMIT, SAMPLES = " .:-=+*#%@", 1000, 6

-- How many steps it takes the point to escape, or LIMIT if it stays.
local function steps(re, im)
  local x, y = 0.0, 0.0
  for step = 1, LIMIT do
    x, y = x * x - y * y + re, 2 * x * y + im
    if x * x + y * y > 4 then return step end
  end
  return LIMIT
end

-- Each character is the mean of a grid of points.
local function shade(column, row)
  local depth = 0
  for i = 0.5, SAMPLES do
    for j = 0.5, SAMPLES do
      local re, im = (column + i / SAMPLES) / width * 2.8 - 2.1, (row + j / SAMPLES) / height * 2.4 - 1.2
      depth = depth + math.log(steps(re, im), LIMIT)
    end
  end
  local index = math.floor((depth / SAMPLES ^ 2) ^ 1.5 * (#SHADES - 0.5)) + 1
  return SHADES:sub(index, index)
end

for row = 0, height - 1 do
  local line = {}
  for column = 0, width - 1 do line[#line + 1] = shade(column, row) end
  print(table.concat(line))
end
print(("%d points in %.2f s"):format(width * height * SAMPLES * SAMPLES, os.clock()))
