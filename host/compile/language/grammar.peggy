// Tracepoints, locations and C expressions. syntax.ts describes the trees, and parser.ts the options.

{{
  const LOOSEST_FIRST = [
    ["||"], ["&&"], ["|"], ["^"], ["&"], ["==", "!="], ["<", ">", "<=", ">="], ["<<", ">>"], ["@"], ["+", "-"],
    ["*", "/", "%"],
  ];
  const WORD_BYTES = 8;
  const NANOSECONDS = { ns: 1n, us: 1000n, "µs": 1000n, ms: 1000000n, s: 1000000000n };
  const ESCAPES = { a: 7, b: 8, t: 9, n: 10, v: 11, f: 12, r: 13, e: 27, '"': 34, "'": 39, "?": 63, "\\": 92 };

  const precedence = (operator) => LOOSEST_FIRST.findIndex((level) => level.includes(operator));
  const utf8 = (characters) => [...new TextEncoder().encode(characters)];
  const oneSpace = (words) => words.replace(/\s+/g, " ");
  const present = (parts) => Object.fromEntries(Object.entries(parts).filter(([, part]) => part !== null));
}}

{
  const { refuse, isType, maxDepth } = options;
  let nesting = 0;
  let doubtfulNames = [];

  function node(kind, at, parts) {
    const depth = 1 + Math.max(0, ...Object.values(parts).flat().map((part) => part?.depth ?? 0));
    if (depth > maxDepth) refuse.tooDeep(at);
    return { kind, at, depth, ...parts };
  }

  /** Takes from `rest` the operators that bind at least as tightly as `least`. */
  function climb(left, rest, least) {
    while (rest.length > 0 && precedence(rest[0].operator) >= least) {
      const { operator, at, operand } = rest.shift();
      left = node("binary", at, { operator, left, right: climb(operand, rest, precedence(operator) + 1) });
    }
    return left;
  }
}

// Tracepoints

Tracepoint = _ place:Place clauses:(_ @Clause)* _ { return { ...place, clauses }; }

Clause
  = If _ value:Whole { return { name: "condition", word: "if", at: offset(), value }; }
  / Collect format:Format? _ list:Labelled|1.., _ "," _| {
      const value = list.map((action) => present({ ...action, format }));
      return { name: "collect", word: format ? `collect/${format}` : "collect", at: offset(), value };
    }
  / Printf _ format:FormatString value:(_ "," _ @Labelled)* {
      return { name: "printf", word: "printf", at: offset(), format, value };
    }
  / word:(Limit / Every) _ value:Count { return { name: word, word, at: offset(), value }; }

If "`if`" = "if" !Letter
Collect "`collect`" = "collect" !Letter
Printf "`printf`" = "printf" !Letter
As "`as`" = "as" !Letter
Limit "`limit`" = @"limit" !Letter
Every "`every`" = @"every" !Letter

// The others are fair names for variables, so they are keywords only before what they take.
ClauseStart = If / Collect / (Limit / Every) _ [0-9] / Printf _ '"' / As _ Identifier

Labelled = expression:Whole name:(_ As _ @Label)? { return present({ ...expression, name }); }
Label "a name" = !ClauseStart @Identifier

Format = Slash @FormatLetter
Slash "space" = _ "/"
FormatLetter "one of the formats x, z, d, u, o, t and c" = @[xzduotc] !Letter
FormatString "a format in double quotes" = String

Count = value:Natural {
  if (value < 1n || value > Number.MAX_SAFE_INTEGER) refuse.badCount(offset());
  return Number(value);
}

Natural "a number" = digits:$("0x"i [0-9a-f]i+ / [0-9]+) !Letter { return BigInt(digits); }

// Locations

Location = _ place:Place _ { return place.location; }

Place = location:(Watch / Signal / Throw) { return { location }; }
  / place:(Usdt / SystemCall / LibraryCall / Code) end:Here returns:Return? {
    const isCall = ["function", "syscall", "plt"].includes(place.kind);
    if (returns !== null && !isCall) refuse.noReturn(returns);
    const location = returns === null ? place : { ...place, returns: true };
    return isCall ? { location, callee: input.slice(offset(), end) } : { location };
  }

Code = !Provider module:Module? place:(Address / InFile / Function) { return present({ module, ...place }); }

Provider = ("usdt" / "syscall" / "plt" / "watch" / "signal" / "throw") ":" !":"

Usdt = UsdtWord module:Module? provider:(@Glob ":")? name:Glob {
  return present({ kind: "usdt", module, provider: provider ?? "*", name });
}
SystemCall = SyscallWord name:Glob { return { kind: "syscall", name }; }
LibraryCall = PltWord module:Module? name:FunctionName { return present({ kind: "plt", module, name }); }
Signal = SignalWord Fatal { return { kind: "signal" }; }
Throw = ThrowWord type:TypeGlob { return { kind: "throw", type }; }
Watch = WatchWord _ target:(WatchedRange / $Assignment) { doubtfulNames = []; return { kind: "watch", target }; }
WatchedRange = "*" _ address:Natural size:(_ "@" _ @Count)? { return { address, size: size ?? WORD_BYTES }; }

UsdtWord "a location" = "usdt:" !":"
SyscallWord "a location" = "syscall:" !":"
PltWord "a location" = "plt:" !":"
WatchWord "a location" = "watch:" !":"
SignalWord "a location" = "signal:" !":"
ThrowWord "a location" = "throw:" !":"
TypeGlob "a type, or `*`" = Quoted / $(Angles / Parentheses / Braces / !Space [^%'"])+
Fatal "`fatal`" = "fatal" !Letter
Glob "a name" = $(Brackets / Braces / Letter / [-*?.])+

Return "`%return`" = _ @Here "%" _ "return" !Letter

Module "a location" = @path:Path !{ return /(^|:)operator$/.test(path); } _ "!" _
Path = Quoted / $(Brackets / !Space [^!'"[(<])+
File "a location" = @(Quoted / $(Brackets / !Space [^:!'"[(<])+) _ ":" !":"

Address "a location" = "*" _ address:Natural !NameCharacter { return { kind: "address", address }; }

InFile = file:File _ place:(Line / EveryLine / Function) { return { file, ...place }; }
Line = line:Count { return { kind: "line", line }; }
EveryLine "a line" = "*" !NamePart { return { kind: "everyLine" }; }

Function = name:FunctionName distance:(Plus _ @Natural)? {
  return distance === null ? { kind: "function", name } : { kind: "offset", name, offset: distance };
}

Plus "`+`" = _ "+"

FunctionName "a location" = Quoted / ![0-9] parts:NamePart+ { return oneSpace(parts.join("")); }

NamePart
  = OperatorName
  / _ @"::" _
  / _ @$(Parentheses (_ ("const" / "volatile") !Letter)* (_ "&"+)?)
  / $(Angles / Brackets / Braces / Letter+ / NameCharacter)

NameCharacter = !Space [^!:+%,'"<>()[\]{}]

OperatorName
  = "operator" _ symbol:$("()" / "[]" / "<=>" / "<<" "="? / ">>" "="? / "->" "*"? / "++" / "--" / "&&" / "||"
      / [-+*/%^&|~!=<>,] "="?) template:$(_ Angles)? { return `operator${symbol}${template}`; }
  / $("operator" (Space+ !ClauseStart Letter+)+ (_ [*&])*)

Parentheses = "(" Enclosed ")"
Angles = "<" Enclosed ">"
Brackets = "[" [^\]]* "]"
Braces = "{" [^{}]* (Braces [^{}]*)* "}"
Enclosed = Deeper ("->" / [^()<>] / Parentheses / Angles)* Shallower

Quoted = "'" @$[^']+ "'" / '"' @$[^"]+ '"'

// Expressions

Expression = _ @Whole _

Whole = tree:Assignment {
  const expression = { text: text(), source: input, tree, offset: offset(), doubtfulNames };
  doubtfulNames = [];
  return expression;
}

Assignment = target:Conditional rest:(_ @Here @Assigner _ @Nested)? {
  return rest ? node("assign", rest[0], { operator: rest[1], target, operand: rest[2] }) : target;
}

Assigner "an operator" = $(("<<" / ">>" / [-+*/%&|^])? "=" !"=")

Conditional = condition:Binary rest:(_ @Here Question _ @Nested _ ":" _ @Nested)? {
  return rest ? node("conditional", rest[0], { condition, then: rest[1], otherwise: rest[2] }) : condition;
}

Question "an operator" = "?"

Binary = first:Unary rest:(_ at:Here operator:Infix _ operand:Unary { return { at, operator, operand }; })* {
  return climb(first, rest, 0);
}

Infix "an operator" = !Assigner @$("||" / "&&" / "==" / "!=" / "<<" / ">>" / "<=" / ">=" / [-+*/%&|^<>@])

Unary
  = operator:Step _ target:NestedUnary { return node("step", offset(), { operator, target, postfix: false }); }
  / operator:Prefix _ operand:NestedUnary { return node("unary", offset(), { operator, operand }); }
  / Sizeof _ type:SizedType { return node("sizeofType", offset(), { type }); }
  / Sizeof _ operand:NestedUnary { return node("sizeof", offset(), { operand }); }
  / type:Cast _ operand:NestedUnary { return node("cast", offset(), { type, operand }); }
  / first:Primary suffixes:(_ @Suffix)* { return suffixes.reduce((operand, apply) => apply(operand), first); }

Step "an expression" = "++" / "--"
Prefix "an expression" = [-+!~*&]
Sizeof "an expression" = "sizeof" !Letter

Suffix
  = at:Here Dot _ name:MemberName { return (operand) => node("member", at, { operand, name }); }
  / at:Here OpenIndex _ index:Nested _ "]" { return (operand) => node("index", at, { operand, index }); }
  / at:Here OpenCall _ list:Argument|.., _ "," _| _ ")" {
      return (callee) => node("call", at, { callee, operands: list });
    }
  / at:Here operator:PostfixStep { return (target) => node("step", at, { operator, target, postfix: true }); }

// A macro may take a type, as `offsetof` does.
Argument = TypeArgument / Nested
TypeArgument "an expression" = type:TypeName &{ return type.certain; } &[,)] {
  return node("name", offset(), { name: text().trim() });
}

Dot "an operator" = "." / "->"
OpenIndex "an operator" = "["
OpenCall "an operator" = "("
PostfixStep "an operator" = "++" / "--"
MemberName "a member's name" = QualifiedName / $[0-9]+ / $("(" Asserted+ ")")
// The type of `x.(T)`, as its own language writes it.
Asserted = [^()] / "(" Deeper Asserted* Shallower ")"

Primary = Token / OpenGroup _ @Nested _ ")"
OpenGroup "an expression" = "("

Token "an expression"
  = Duration / Float / Integer / Character / String
  / "$" name:$("self->"? Letter+) { return node("dollar", offset(), { name }); }
  / !If name:($("::"? QualifiedName) / "'" @$[^']+ "'") { return node("name", offset(), { name }); }

QualifiedName = $Identifier|1.., "::"|
Identifier = $(![0-9$] Letter+)

// Types

// C cannot tell `(name) - 1` from a cast without knowing the name, so such names are noted for a second reading.
Cast "an expression" = "(" _ @type:TypeName _ ")" (
    &{ return type.certain; }
  / !(_ ClauseStart) &(_ (Step _ "$" / "!" !"=" / [~("'] / "." [0-9] / Letter))
  / &(_ [-+*&]) &{ doubtfulNames.push(type.name); return isType(type.name); }
)

SizedType "an expression" = "(" _ @type:TypeName _ ")" &{
  doubtfulNames.push(type.name);
  return type.certain || isType(type.name);
}

TypeName = Qualifiers at:Here base:BaseType _ Qualifiers pointers:Stars array:ArrayPart? {
  const certain = base.certain || pointers > 0 || array?.pointers > 0;
  return present({ at, name: base.name, pointers, array, certain });
}

Stars = stars:("*" _ Qualifiers)* { return stars.length; }

ArrayPart = pointers:("(" _ &"*" @Stars ")" _)? lengths:("[" _ @Natural _ "]" _)+ {
  return { pointers: pointers ?? 0, lengths: lengths.map(Number) };
}

BaseType
  = words:BuiltinWord|1.., _ Qualifiers| { return { name: words.join(" "), certain: true }; }
  / tag:("struct" / "union" / "enum" / "class") !Letter _ name:TemplateName {
      return { name: `${tag} ${name}`, certain: true };
    }
  / name:(PackageType / TemplateName / QuotedType) { return { name, certain: false }; }

// Go's `http.Request`, and any name in quotes that cannot be a character.
PackageType = $(Identifier "." Identifier)
QuotedType = !Character "'" @$[^']+ "'"

BuiltinWord = @("void" / "char" / "short" / "int" / "long" / "float" / "double" / "signed" / "unsigned" / "_Bool"
  / "__int128") !Letter
Qualifiers = (("const" / "volatile" / "restrict") !Letter _)*
TemplateName = (Identifier Angles?)|1.., "::"| { return oneSpace(text()); }

// Literals

Duration = whole:$[0-9]+ fraction:("." @$[0-9]+)? unit:("ns" / "us" / "µs" / "ms" / "s") !Letter {
  const value = (BigInt(whole + (fraction ?? "")) * NANOSECONDS[unit]) / 10n ** BigInt(fraction?.length ?? 0);
  return node("integer", offset(), { value, decimal: true, unsigned: false, long: true });
}

Float = digits:$(([0-9]+ "." [0-9]* / "." [0-9]+) Exponent? / [0-9]+ Exponent) single:"f"i? !Letter {
  return node("float", offset(), { value: Number(digits), single: single !== null });
}

Exponent = "e"i [-+]? [0-9]+

Integer = digits:$("0x"i [0-9a-f]i+ / "0b"i [01]+ / "0" [0-7]* / [1-9] [0-9]*)
    suffix:$("u"i "l"i|..2| / "l"i|1..2| "u"i?)? !(Letter / ".") {
  const value = BigInt(digits.replace(/^0(?=[0-7])/, "0o"));
  const decimal = !digits.startsWith("0");
  return node("integer", offset(), { value, decimal, unsigned: /u/i.test(suffix), long: /l/i.test(suffix) });
}

Character = "'" bytes:(Escape / ![\\'] @CodePoint) "'" {
  return node("character", offset(), { bytes: Uint8Array.from(bytes) });
}

// A literal takes the width of the string that it is compared with, so its prefix says nothing.
String = [LuU]? '"' parts:(Escape / ![\\"] @CodePoint)* closed:'"'? {
  if (closed === null) refuse.openString(offset());
  return node("string", offset(), { bytes: Uint8Array.from(parts.flat()) });
}

CodePoint = ([\uD800-\uDBFF] . / .) { return utf8(text()); }

Escape
  = "\\x" digits:$[0-9a-f]i|1..2| { return [parseInt(digits, 16)]; }
  / "\\u" digits:$[0-9a-f]i|4| { return utf8(String.fromCharCode(parseInt(digits, 16))); }
  / "\\" digits:$([0-3] [0-7]|2| / [0-7]|1..2|) { return [parseInt(digits, 8)]; }
  / "\\" letter:. { return letter in ESCAPES ? [ESCAPES[letter]] : refuse.badEscape(offset()); }

// Plumbing

// Nesting is counted on the way down, before it can exhaust the stack.
Nested = Deeper @inner:Assignment? Shallower &{ return inner !== null; }
NestedUnary = Deeper @inner:Unary? Shallower &{ return inner !== null; }
Deeper = "" { if (++nesting > maxDepth) refuse.tooDeep(offset()); }
Shallower = "" { nesting--; }

Here = "" { return offset(); }
Letter = [A-Za-z0-9_$] / !Space [\u00A1-\uFFFF]
Space = [ \t\r\n\v\f\u00A0\uFEFF]
_ "space" = Space*
