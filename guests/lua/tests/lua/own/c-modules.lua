local name = os.tmpname()
package.path, package.cpath = "", name
for i = 1, 20 do
  local _, message = pcall(require, "m" .. i)
  assert(message == ("error loading module 'm%d' from file '%s':\n\tC modules are not supported"):format(i, name))
end
local library, message, stage = package.loadlib(name, "*")
assert(library == nil and message == "C modules are not supported" and stage == "absent")
assert(os.remove(name))
print "ok"
