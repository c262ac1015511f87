local folder = os.tmpname()
assert(os.remove(folder) and os.execute(("mkdir -p %s/a"):format(folder)))
package.path, package.cpath = folder .. "/?.lua;" .. folder .. "/?/init.lua", folder .. "/?.so"

local function put(name, text) assert(io.open(folder .. "/" .. name, "w")):write(text):close() end
local function complaint(name) return (select(2, pcall(require, name)):gsub(folder:gsub("%p", "%%%0"), "")) end

put("a/init.lua", "runs = (runs or 0) + 1 return {...}")
local a, origin = require "a"
assert(a[1] == "a" and a[2] == folder .. "/a/init.lua" and origin == a[2])
for _ = 1, 30 do assert(require "a" == a and select("#", require "a") == 1) end
assert(runs == 1)

put("a/silent.lua", "")
put("own.lua", "package.loaded[...] = 'set'")
put("never.lua", "runs = runs + 1 return false")
assert(require "a.silent" == true and require "own" == "set")
assert(require "never" == false and require "never" == false and runs == 3)

function package.preload.early(...) return table.concat({...}, " ") end
assert(require "early" == "early :preload:")

put("broken.lua", "x =")
assert(complaint "broken":find "^error loading module 'broken' from file '/broken.lua':\n\t.*near <eof>$")
assert(complaint "b.c" == [[
module 'b.c' not found:
	no field package.preload['b.c']
	no file '/b/c.lua'
	no file '/b/c/init.lua'
	no file '/b/c.so'
	no file '/b.so']])

assert(package.searchpath("a-init", "x;" .. package.path, "-") == folder .. "/a/init.lua")
assert(select(2, package.searchpath("x.y", "?;;??", ".", "_")) == "no file 'x_y'\n\tno file ''\n\tno file 'x_yx_y'")
assert(package.config == "/\n;\n?\n!\n-\n")

package.searchers = {
  function() end,
  function(name) return name == "made" and function(_, extra) return extra end or "not made", 42 end,
}
assert(require "made" == 42 and complaint "other" == "module 'other' not found:\n\tnot made")
package.searchers = nil
assert(complaint "other" == "'package.searchers' must be a table")

assert(os.execute("rm -r " .. folder))
print "ok"
