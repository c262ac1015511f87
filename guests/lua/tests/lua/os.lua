local function fails(words, ...)
  local ok, message = pcall(...)
  assert(not ok and message:find(words, 1, true), message)
end
local function joined(...)
  local values = table.pack(...)
  for i = 1, values.n do values[i] = tostring(values[i]) end
  return table.concat(values, " ")
end

for format, expected in pairs {
  ["%a %A %b %h %B"] = "Sun Sunday Sep Sep September",
  ["%c"] = "Sun Sep  9 01:46:40 2001",
  ["%C %y %Y %j %d %e %m"] = "20 01 2001 252 09  9 09",
  ["%D %x %F"] = "09/09/01 09/09/01 2001-09-09",
  ["%H %I %M %S %p"] = "01 01 46 40 AM",
  ["%r %R %T %X"] = "01:46:40 AM 01:46 01:46:40 01:46:40",
  ["%u %w %U %W %V %g %G"] = "7 0 36 36 36 01 2001",
  ["%n%t%%\0%z %Z"] = "\n\t%\0+0000 GMT",
  ["%EY %Od"] = "2001 09",
} do
  assert(os.date("!" .. format, 1000000000) == expected, format)
end
assert(os.date("!%F %G-%V", 1104537600) == "2005-01-01 2004-53")
assert(os.date("!%F %G-%V", 1230508800) == "2008-12-29 2009-01")
assert(os.date("!%F %T", -1) == "1969-12-31 23:59:59")
assert(os.date("!%Y", 1 << 50) == "35680317")
fails("date result cannot be represented", os.date, "!%Y", math.mininteger)
fails("invalid conversion specifier '%Ed'", os.date, "%Ed")
fails("invalid conversion specifier '%'", os.date, "x%")

for time = -5000000000, 9000000000, 456789012 do assert(os.time(os.date("*t", time)) == time) end
local date = {year = 2023, month = 14, day = 30, hour = "12", min = -1}
os.time(date)
assert(joined(date.year, date.month, date.day, date.hour, date.min, date.sec, date.yday, date.wday)
  == "2024 3 1 11 59 0 61 6")
fails("field 'day' missing in date table", os.time, {year = 1, month = 1})
fails("field 'month' is not an integer", os.time, {year = 1, month = 1.5})
fails("field 'year' is out-of-bound", os.time, {year = math.mininteger})
fails("time result cannot be represented", os.time, {year = (1 << 31) + 1899, month = 14, day = 1})
assert(joined(os.difftime(7, 9)) == "-2.0")

local start = os.clock()
repeat until os.clock() > start

assert(os.execute() == true)
assert(joined(os.execute "true") == "true exit 0")
assert(joined(os.execute "exit 7") == "nil exit 7")
assert(joined(os.execute "kill -9 $$") == "nil signal 9")

local old, new = os.tmpname(), os.tmpname()
assert(old ~= new and os.rename(old, new) and os.remove(new))
assert(joined(os.remove(old)) == "nil " .. old .. ": No such file or directory 2")
assert(joined(os.rename(old, new)) == "nil No such file or directory 2")
assert(os.execute("mkdir " .. old) and os.remove(old))

assert(os.getenv "PATH" and os.getenv "" == nil and os.getenv "no=such" == nil)
assert(joined(os.setlocale(), os.setlocale("C", "time"), os.setlocale "xx_YY") == "C C nil")
fails("invalid option 'colour'", os.setlocale, nil, "colour")
print "ok"
