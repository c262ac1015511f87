-- collectgarbage, and collections that come by themselves.

do -- Settings are given back.
  collectgarbage("generational")
  assert(collectgarbage("incremental", 160, 300) == "generational")
  assert(collectgarbage("incremental", 0, 0) == "incremental")
  assert(collectgarbage("setpause", 123) == 160 and collectgarbage("setpause", 200) == 120)
  assert(collectgarbage("setstepmul", 100) == 300)
  assert(collectgarbage() == 0 and collectgarbage("collect") == 0)
  assert(select(2, pcall(collectgarbage, "sweep")):find("invalid option 'sweep'"))
  assert(select(2, pcall(collectgarbage, "incremental", 1, 2, {})):find("#4"))
end

do -- The count follows what is allocated and freed.
  collectgarbage()
  local before = collectgarbage("count")
  local text = ("x"):rep(300 * 1024)
  assert(math.type(before) == "float" and collectgarbage("count") >= before + 300)
  collectgarbage()
  assert(collectgarbage("count") >= before + #text // 1024 - 1)
  text = nil
  collectgarbage()
  assert(collectgarbage("count") < before + 2)
end

local function litter(kilobytes) return #("x"):rep(kilobytes * 1024) end

do -- A stopped collector clears and finalises nothing, until steps have ended a cycle.
  assert(collectgarbage("stop") == 0 and not collectgarbage("isrunning"))
  local before, is_finalised = collectgarbage("count"), false
  local weak = setmetatable({{}}, {__mode = "v"})
  setmetatable({}, {__gc = function() is_finalised = true end})
  for _ = 1, 120 do litter(100) end
  assert(weak[1] and not is_finalised and collectgarbage("count") > before + 12000)
  repeat until collectgarbage("step")
  assert(not weak[1] and is_finalised and collectgarbage("count") < before + 1000)
  assert(not collectgarbage("isrunning"))
  assert(collectgarbage("restart") == 0 and collectgarbage("isrunning"))
end

do -- A loop that waits for a collection ends, whatever its callers' dead registers hold.
  local kept, dead = setmetatable({}, {__gc = function(object) object.is_finalised = true end}), 0
  local function wait()
    local weak = setmetatable({{}}, {__mode = "v"})
    repeat litter(100) until dead == 1 and not weak[1]
  end
  do
    local _, _, _, _, _, _ = 1, 2, 3, 4, 5, setmetatable({}, {__gc = function() dead = dead + 1 end})
  end
  coroutine.wrap(wait)()
  assert(not kept.is_finalised)
end

print "ok"
