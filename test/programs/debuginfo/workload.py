import collections
import json
import math
import re
import struct
import time

source = "def f(a, *b, c=2.5):\n    return [x * c for x in b if x > a] or {a: b}\n"
names = {}
exec(compile(source, "source", "exec"), names)  # noqa: S102 - it exercises the compiler
words = re.findall(r"\w+", source * 3)
counts = collections.Counter(words)
text = json.dumps({"counts": counts, "f": names["f"](1, 2, 3), "big": 7**80 // 3**20, "root": math.sqrt(2)})
sorted(json.loads(text).items(), key=str)
"{:>10.3f} {!r}".format(1 / 3, text.upper().encode().split(b","))
set(words) ^ set(text), struct.pack("<qd", -5, 0.1), divmod(10**30, 97), round(2.675, 2), time.strftime("%c")
