// The D language. syntax.ts describes the trees, and compile.ts the options.

{{
  const LOOSEST_FIRST = [
    ["||"], ["^^"], ["&&"], ["|"], ["^"], ["&"], ["==", "!="], ["<", ">", "<=", ">="], ["<<", ">>"], ["+", "-"],
    ["*", "/", "%"],
  ];
  const ESCAPES = { a: "\x07", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r", e: "\x1b", '"': '"', "'": "'", "?": "?", "\\": "\\" };

  const precedence = (operator) => LOOSEST_FIRST.findIndex((level) => level.includes(operator));
}}

{
  const { source, errors, typeNames, bytesOf, maxDepth } = options;
  let nesting = 0;

  const here = () => ({ source, offset: offset() });

  function node(kind, at, parts) {
    const depth = 1 + Object.values(parts).flat().reduce((most, part) => Math.max(most, part?.depth ?? 0), 0);
    if (depth > maxDepth) throw errors.tooDeep(at, maxDepth);
    return { kind, at, depth, ...parts };
  }

  /** Takes from `rest`, which is reversed, the operators that bind at least as tightly as `least`. */
  function climb(left, rest, least) {
    while (rest.length > 0 && precedence(rest.at(-1).operator) >= least) {
      const { operator, at, operand } = rest.pop();
      left = node("binary", at, { operator, left, right: climb(operand, rest, precedence(operator) + 1) });
    }
    return left;
  }

  const declared = (base, { pointers, ...rest }) => ({ ...rest, type: { ...base, pointers } });
}

Script = _ items:(@Item _)* { return items.flat(); }

Item = Directive / ";" { return []; } / Unsupported / Inline / Typedef / Declaration / Untyped / Clause

Directive "a probe"
  = "#" Blank* "pragma" Blank+ "D" Blank+ "option" Blank+ at:Here text:$(!Space !"/*" .)+ { return { kind: "option", at, text }; }
  / "#" ("!" / Blank* ("pragma" / "ident") !Letter) [^\r\n]* { return []; }
  / "#" Blank* word:$Letter* { throw errors.preprocessor(here(), word); }

Unsupported "a probe" = word:("translator" / "provider" / "extern") Space { throw errors.unsupported(here(), word); }

// Declarations

Inline = InlineWord _ type:TypeName _ at:Here name:Name _ "=" _ value:Assignment _ ";" {
  return { kind: "inline", at, name, type, value };
}

Typedef = TypedefWord _ base:Specifier _ names:(@Declarators _)? ";" {
  for (const { name } of names ?? []) typeNames.add(name);
  const aliases = (names ?? []).map((name) => ({ kind: "typedef", ...declared(base, name) }));
  return [{ kind: "type", type: { ...base, pointers: 0 } }, ...aliases];
}

Declaration = scope:(@ScopeWord _)? &TypeStart base:Specifier !ProbeCharacterButStar _ names:Declarators? _ ";" {
  const variables = (names ?? []).map((name) => ({ kind: "variable", scope: scope ?? "global", ...declared(base, name) }));
  return [{ kind: "type", type: { ...base, pointers: 0 } }, ...variables];
}

Untyped = scope:ScopeWord _ names:Declarators _ ";" {
  return names.map((name) => ({ kind: "variable", scope, ...declared({ at: name.at, name: "int" }, name) }));
}

InlineWord "a probe" = "inline" &Space
TypedefWord "a probe" = "typedef" &Space
ScopeWord "a probe" = @("self" / "this") &Space
TypeStart "a probe" = (Qualifier / BuiltinWord / Tag / KnownType)
ProbeCharacterButStar = !"*" ProbeCharacter

Declarators = Declarator|1.., _ "," _|

Declarator = pointers:Stars at:Here name:Name keys:(_ "[" _ @KeyTypes _ "]")? lengths:(_ "[" _ @Nested _ "]")* {
  return { at, name, pointers, lengths, ...(keys && { keys }) };
}

KeyTypes = @keys:TypeName|1.., _ "," _| &(_ "]") &{ return keys.every((key) => key.isCertain); }

Specifier
  = at:Here word:("struct" / "union") !Letter _ tag:(@Name _)? "{" Deeper _ members:(@Members _)* Shallower "}" {
      return { at, name: `${word} ${tag ?? `<${at.offset}>`}`, members: members.flat() };
    }
  / at:Here "enum" !Letter _ tag:(@Name _)? "{" _ enumerators:Enumerator|1.., _ "," _| _ ("," _)? "}" {
      return { at, name: `enum ${tag ?? `<${at.offset}>`}`, enumerators };
    }
  / BaseType

Members = base:Specifier _ names:Member|1.., _ "," _| _ ";" { return names.map((name) => declared(base, name)); }

Member
  = at:Here named:Declarator? _ ":" _ width:Conditional { return { ...(named ?? { at, name: "", pointers: 0 }), width }; }
  / Declarator

Enumerator = at:Here name:Name value:(_ "=" _ @Conditional)? { return { at, name, value: value ?? undefined }; }

TypeName = base:BaseType pointers:(_ &"*" @Stars)? {
  return { ...base, pointers: pointers ?? 0, isCertain: base.isCertain || pointers !== null };
}

BaseType "a type" = (Qualifier _)* at:Here base:TypeWords (_ Qualifier)* { return { at, ...base }; }

TypeWords
  = words:BuiltinWord|1.., _| { return { name: words.join(" "), isCertain: true }; }
  / tag:Tag _ name:Name { return { name: `${tag} ${name}`, isCertain: true }; }
  / name:Name { return { name, isCertain: typeNames.has(name) }; }

BuiltinWord = @("void" / "char" / "short" / "int" / "long" / "float" / "double" / "signed" / "unsigned" / "string") !Letter
Tag = @("struct" / "union" / "enum") !Letter
Qualifier = ("const" / "volatile" / "restrict" / "userland") !Letter
KnownType = name:Name &{ return typeNames.has(name); }
Stars = stars:("*" _ (Qualifier _)*)* { return stars.length; }

// Clauses

Clause = probes:Description|1.., _ "," _| predicate:(_ OpenPredicate _ @Sequence _ ClosePredicate)? _ body:(Block / End) {
  return { kind: "clause", probes, predicate: predicate ?? undefined, body };
}

End "the end" = !. { return []; }
OpenPredicate "a predicate" = "/"
ClosePredicate "the `/` that ends a predicate" = "/"

Description "a probe" = at:Here text:$("${" [^}]* "}" / ProbeCharacter / PathSlash)+ { return { at, text }; }
// A slash in a source file's path is told from the start of a predicate by the line that follows.
PathSlash = "/" &((Letter / [-+./])+ ":" ([0-9] / "*"))
ProbeCharacter = Letter / [-<>+$:.?*\\[\]!~`]

Block = "{" Deeper _ statements:(@Statement _)* Shallower "}" { return statements.flat(); }

Statement
  = If _ "(" _ condition:Sequence _ ")" _ then:Branch otherwise:(_ Else _ @Branch)? {
      return { kind: "if", at: here(), condition, then, otherwise: otherwise ?? [] };
    }
  / Loop
  / ";" { return []; }
  / @Sequence _ (";" / &"}")

Branch = Block / Deeper statement:Statement? Shallower &{ return statement !== null; } { return [statement].flat(); }

If "an expression" = "if" !Letter
Else "an expression" = "else" !Letter
Loop "an expression" = word:("for" / "while" / "do" / "switch" / "goto" / "return") !Letter { throw errors.unsupported(here(), word); }

// Expressions

Sequence = first:Assignment rest:(_ @Here Comma _ @Assignment)* {
  return rest.reduce((left, [at, right]) => node("binary", at, { operator: ",", left, right }), first);
}

Assignment = target:Conditional rest:(_ @Here @Assigner _ @Nested)? {
  return rest ? node("assign", rest[0], { operator: rest[1], target, operand: rest[2] }) : target;
}

Conditional = condition:Binary rest:(_ @Here Question _ @Nested _ ":" _ @Nested)? {
  return rest ? node("conditional", rest[0], { condition, then: rest[1], otherwise: rest[2] }) : condition;
}

Binary = first:Unary rest:(_ at:Here operator:Infix _ operand:Unary { return { at, operator, operand }; })* {
  return climb(first, rest.reverse(), 0);
}

Comma "an operator" = ","
Question "an operator" = "?"
Assigner "an operator" = $(("<<" / ">>" / [-+*/%&|^])? "=" !"=")

// The slash that ends a predicate is told from a division by what follows it.
Infix "an operator" = !Assigner @$("||" / "^^" / "&&" / "==" / "!=" / "<<" / ">>" / "<=" / ">=" / [-+*%&|^<>] / "/" !(_ ([{;] / !.)))

Unary
  = operator:Step _ target:NestedUnary { return node("step", here(), { operator, target, isPostfix: false }); }
  / operator:Prefix _ operand:NestedUnary { return node("unary", here(), { operator, operand }); }
  / Sizeof _ type:SizedType { return node("sizeofType", here(), { type }); }
  / Sizeof _ operand:NestedUnary { return node("sizeof", here(), { operand }); }
  / Offsetof _ "(" _ type:TypeName _ "," _ name:Name _ ")" { return node("offsetof", here(), { type, name }); }
  / Stringof _ operand:NestedUnary { return node("call", here(), { name: "stringof", operands: [operand] }); }
  / type:Cast _ operand:NestedUnary { return node("cast", here(), { type, operand }); }
  / first:Primary suffixes:(_ @Suffix)* { return suffixes.reduce((operand, apply) => apply(operand), first); }

Step "an expression" = "++" / "--"
Prefix "an expression" = [-+!~*&]
Sizeof "an expression" = "sizeof" !Letter
Offsetof "an expression" = "offsetof" !Letter
Stringof "an expression" = "stringof" !Letter

SizedType "an expression" = "(" _ @type:TypeName _ ")" &{ return type.isCertain; }
Cast "an expression" = "(" _ @type:TypeName _ ")" (&{ return type.isCertain; } / &(_ (Letter / [($])))

Suffix
  = at:Here operator:Dot _ name:MemberName { return (operand) => node("member", at, { operator, operand, name }); }
  / at:Here keys:Keys { return (operand) => node("index", at, { operand, keys }); }
  / at:Here operator:PostfixStep { return (target) => node("step", at, { operator, target, isPostfix: true }); }

Keys = OpenIndex _ @Nested|1.., _ "," _| _ "]"
Dot "an operator" = "." / "->"
OpenIndex "an operator" = "["
PostfixStep "an operator" = "++" / "--"
MemberName "a name" = $Letter+

Primary
  = name:AggregationName keys:(_ @Keys)? { return node("aggregation", here(), { name, keys: keys ?? [] }); }
  / name:Callee _ operands:Nested|.., _ "," _| _ ")" { return node("call", here(), { name, operands }); }
  / Token
  / OpenGroup _ @NestedSequence _ ")"

AggregationName "an expression" = "@" @$Letter*
Callee "an expression" = @Name _ "("
OpenGroup "an expression" = "("

Token "an expression"
  = Float / Integer / Character / String / Macro
  / scope:("self" / "this") _ "->" _ name:Name { return node("name", here(), { scope, name }); }
  / "``" name:Name { return node("sourceName", here(), { name }); }
  / Letter* "`" Letter+ { throw errors.kernelData(here(), text()); }
  / name:$("::"? Name|1.., "::"|) { return node("name", here(), { scope: "global", name }); }

Macro = "$" quote:"$"? name:($Letter+ / "{" @$Letter+ "}") { return node("macro", here(), { name, isQuoted: quote !== null }); }

Name "a name" = $(![0-9] Letter+)

// Literals

Float = digits:$([0-9]+ "." [0-9]+ ("e"i [-+]? [0-9]+)?) { return node("float", here(), { value: Number(digits) }); }

Integer = digits:$("0x"i [0-9a-f]i+ / "0" [0-7]* / [1-9] [0-9]*) suffix:$[ul]i|..3| !Letter {
  const value = BigInt(digits.replace(/^0(?=[0-7])/, "0o"));
  return node("integer", here(), { value, isDecimal: !digits.startsWith("0"), isUnsigned: /u/i.test(suffix), isLong: /l/i.test(suffix) });
}

Character = "'" parts:(Escape / @$[^\\'\r\n])|1..8| "'" {
  const value = [...parts.join("")].reduce((all, byte) => (all << 8n) | BigInt(byte.charCodeAt(0)), 0n);
  return node("integer", here(), { value, isDecimal: false, isUnsigned: false, isLong: false });
}

String = parts:Quoted|1.., _| { return node("string", here(), { value: parts.join("") }); }

Quoted = '"' parts:(Escape / run:$[^\\"\r\n]+ { return bytesOf(run); })* closed:'"'? {
  if (closed === null) throw errors.openString(here());
  return parts.join("");
}

// An escape that C does not know keeps its backslash, as in DTrace.
Escape
  = "\\x" digits:$[0-9a-f]i|1..2| { return String.fromCharCode(parseInt(digits, 16)); }
  / "\\" digits:$([0-3] [0-7]|2| / [0-7]|1..2|) { return String.fromCharCode(parseInt(digits, 8)); }
  / "\\" "\r"? "\n" { return ""; }
  / "\\" letter:. { return ESCAPES[letter] ?? bytesOf(text()); }

// Plumbing

// Nesting is counted on the way down, before it can exhaust the stack.
Nested = Deeper @inner:Assignment? Shallower &{ return inner !== null; }
NestedSequence = Deeper @inner:Sequence? Shallower &{ return inner !== null; }
NestedUnary = Deeper @inner:Unary? Shallower &{ return inner !== null; }
Deeper = "" { if (++nesting > maxDepth) throw errors.tooDeep(here(), maxDepth); }
Shallower = "" { nesting--; }

Here = "" { return here(); }
Letter = [A-Za-z0-9_] / !Space [\u00A1-\uFFFF]
Blank = [ \t]
Space = [ \t\r\n\v\f\u00A0\uFEFF]
Comment = "//" [^\r\n]* / "/*" (!"*/" .)* closed:"*/"? { if (closed === null) throw errors.openComment(here()); }
_ "space" = (Space / Comment / "\\" &[\r\n])*
