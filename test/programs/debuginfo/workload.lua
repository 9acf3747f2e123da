local words = {}
for word in ("the quick brown fox jumps over the lazy dog"):rep(3, " "):gmatch("%a+") do
  words[#words + 1] = word:upper() .. #words
end
table.sort(words, function(a, b) return a > b end)
local chunk = load("local a, b = ... ; return a // b, a % b, a ^ 0.5, a << 2, {a, x = b}")
local walker = coroutine.wrap(function() for i = 1, 3 do coroutine.yield(chunk(i * 7, 3)) end end)
local object = setmetatable({}, { __index = function(_, key) return key .. "!" end })
local text = string.format("%5.2f %q %s %s %g", math.pi, table.concat(words, ","), object.name, walker(), tonumber("1e-3"))
pcall(error, { text:gsub("%u", string.lower), string.pack("i4d", 1, 2.5), os.date("%c", 0) })
io.open("/dev/null", "w"):write(text):close()
collectgarbage()
