-- Has markdown.lua turn its own README into HTML, many times over.
package.path = "?.lua"
-- It would take itself for the main program if it saw arguments.
arg = nil
local markdown = require "markdown"

local file = assert(io.open("README.md", "rb"))
local text = file:read "*a"
file:close()
for round = 1, 50 do print(markdown(("# Round %d\n\n%s"):format(round, text))) end
