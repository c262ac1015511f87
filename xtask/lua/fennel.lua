-- Has Fennel's bootstrap compiler turn the two largest files of its successor into Lua.
for _, name in ipairs {"specials", "compiler"} do
  arg = {"src/fennel/" .. name .. ".fnl"}
  dofile "bootstrap/aot.lua"
end
