-- Runs through most of the interpreter's instructions, and prints a checksum.
local sum = 0
local function add(value) sum = (sum * 31 + math.floor(value)) % 1000000007 end
local Point = {}
Point.__index = Point
Point.__add = function(a, b) return setmetatable({ x = a.x + b.x }, Point) end
function Point:twice() return self + self end
local function count(...) return select("#", ...) end
local function tail(n) if n == 0 then return 7 end return tail(n - 1) end
for i = 1, 200 do
  add(i // 3 + i % 7 - -i + (i ~ 5 | 2 & i) + (i << 2) + (i >> 1) + ~i % 9 + i / 4 + 2 ^ (i % 5))
  add(#("n" .. i) + count(table.unpack({ 1, 2, i })) + tail(i % 9))
  add(setmetatable({ x = i }, Point):twice().x)
  for key, value in ipairs({ i, 1.5, 3 }) do if value <= key or not (value > 2) then add(key) end end
  add(coroutine.wrap(function(n) coroutine.yield(n * 2) end)(i))
  add(#select(2, pcall(error, "e" .. i)))
end
print(sum)
