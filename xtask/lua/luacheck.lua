-- Has luacheck check its own sources, and prints all that it finds.
package.path = "src/?.lua;src/?/init.lua"
local check = require "luacheck.check"

local function describe(warning)
  local fields = {}
  for key, value in pairs(warning) do
    fields[#fields + 1] = key .. "=" .. (type(value) == "table" and "{" .. describe(value) .. "}" or tostring(value))
  end
  table.sort(fields)
  return table.concat(fields, " ")
end

local listing = assert(io.popen "find src -name '*.lua' | LC_ALL=C sort")
for name in listing:lines() do
  local file = assert(io.open(name, "rb"))
  local report = check(file:read "*a")
  file:close()
  -- The order of two warnings at one place depends on that of `pairs`.
  local lines = {}
  for index, warning in ipairs(report.warnings) do lines[index] = describe(warning) end
  table.sort(lines)
  print(name, #report.line_lengths, #report.inline_options)
  print(table.concat(lines, "\n"))
end
listing:close()
