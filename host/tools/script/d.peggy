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
  const { source, errors, typeNames, newTag, bytesOf, maxDepth } = options;
  // By their offsets, since space is read more than once.
  const pragmas = new Map();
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

  const declared = (base, { pointers, isOfFunction, ...rest }) =>
    ({ ...rest, type: { ...(isOfFunction ? { at: base.at, name: "void" } : base), pointers } });
  const typeItem = (base) => ({ kind: "type", type: { ...base, pointers: 0 } });
  const isOfSystem = () => source.isOfSystem?.(offset()) ?? false;
}

Script = _ items:(@Item _)* { return [...pragmas.values(), ...items.flat()]; }

Item = ";" { return []; } / OfSystem / Provider / Translator / Inline / Typedef / Declaration / Untyped / Code / Clause

Pragma
  = PragmaWord "D" Blank+ "option" Blank+ at:Here text:$(!Space !"/*" .)+ { pragmas.set(at.offset, { kind: "option", at, text }); }
  / PragmaWord "D" Blank+ "error" text:$[^\r\n]* { throw errors.inPreprocessor(here(), `#error${text}`); }
  / PragmaWord "pack" !Letter { throw errors.unsupported(here(), "#pragma pack"); }
  / "#" ("!" / Blank* ("pragma" / "ident") !Letter) [^\r\n]*

PragmaWord = "#" Blank* "pragma" Blank+

Provider "a probe" = "provider" Space { throw errors.unsupported(here(), "provider"); }

// What C has besides types

// A type that D cannot lay out, as for an attribute, stays unknown. The program's own is then used.
OfSystem "a probe" = &{ return isOfSystem(); } items:(Typedef / Declaration / Skipped { return []; }) {
  return { kind: "system", items: items.filter(({ kind }) => kind !== "variable") };
}

// The program's variables and functions are known without their declarations.
Code "a probe" = (("extern" / "static") &Space / &TypeStart BaseType _ Stars Name _ &"(") Skipped { return []; }
Skipped = (!";" !FunctionBody Balanced _)* (";" / FunctionBody)
FunctionBody = Parenthesised _ Braced
Balanced = Parenthesised / Braced / Quoted / Character / [^(){}]
Parenthesised = "(" Deeper _ (Balanced _)* Shallower ")"
Braced = "{" Deeper _ (Balanced _)* Shallower "}"

// Declarations

Inline = InlineWord _ type:TypeName _ at:Here name:Name _ parameters:("[" _ @Parameter|1.., _ "," _| _ "]" _)? "=" _ value:Assignment _ ";" {
  return { kind: "inline", at, name, type, parameters: parameters ?? [], value };
}

Translator = TranslatorWord _ output:TypeName _ "<" _ input:Parameter _ ">" _ "{" _ members:(@Translated _)* "}" _ ";" {
  return { kind: "translator", output, input, members };
}

Translated = at:Here name:Name _ "=" _ value:Assignment _ ";" { return { at, name, value }; }
Parameter = type:TypeName _ at:Here name:Name { return { at, name, type }; }

Typedef = Extension TypedefWord _ base:Specifier _ names:(@Declarators _)? ";" {
  for (const { name } of names ?? []) typeNames.add(name);
  const aliases = (names ?? []).map((name) => ({ kind: "typedef", ...declared(base, name) }));
  return [typeItem(base), ...aliases];
}

Declaration = scope:(@ScopeWord _)? &TypeStart base:Specifier !ProbeCharacterButStar _ names:Declarators? _ ";" {
  const variables = (names ?? []).map((name) => ({ kind: "variable", scope: scope ?? "global", ...declared(base, name) }));
  return [typeItem(base), ...variables];
}

Untyped = scope:ScopeWord _ names:Declarators _ ";" {
  return names.map((name) => ({ kind: "variable", scope, ...declared({ at: name.at, name: "int" }, name) }));
}

InlineWord "a probe" = "inline" &Space
TranslatorWord "a probe" = "translator" &Space
Extension "a probe" = ("__extension__" _)?
TypedefWord "a probe" = "typedef" &Space
ScopeWord "a probe" = @("self" / "this") &Space
TypeStart "a probe" = (Qualifier / BuiltinWord / Tag / KnownType)
ProbeCharacterButStar = !"*" ProbeCharacter

Declarators = Declarator|1.., _ "," _|

Declarator
  = pointers:Stars at:Here name:Name keys:(_ "[" _ @KeyTypes _ "]")? lengths:Lengths {
      return { at, name, pointers, lengths, ...(keys && { keys }) };
    }
  / Stars "(" _ "*" _ at:Here name:Name lengths:Lengths _ ")" _ Parenthesised { return { at, name, lengths, pointers: 1, isOfFunction: true }; }

Lengths = (_ "[" _ @Nested _ "]")*

KeyTypes = @keys:TypeName|1.., _ "," _| &(_ "]") &{ return keys.every((key) => key.isCertain); }

Specifier
  = at:Here word:("struct" / "union") !Letter _ tag:(@Name _)? "{" Deeper _ members:(@Members _)* Shallower "}" {
      return { at, name: `${word} ${tag ?? newTag()}`, isAnonymous: tag === null, members: members.flat() };
    }
  / at:Here "enum" !Letter _ tag:(@Name _)? "{" _ enumerators:Enumerator|1.., _ "," _| _ ("," _)? "}" {
      return { at, name: `enum ${tag ?? newTag()}`, enumerators };
    }
  / BaseType

Members = Extension base:Specifier _ names:Member|.., _ "," _| _ ";" &{ return names.length > 0 || base.isAnonymous; } {
  return (names.length > 0 ? names : [{ at: base.at, name: "", pointers: 0 }]).map((name) => declared(base, name));
}

Member
  = at:Here named:Declarator? _ ":" _ width:Conditional { return { ...(named ?? { at, name: "", pointers: 0 }), width }; }
  / named:Declarator isFlexible:(_ "[" _ "]")? {
      return isFlexible ? { ...named, lengths: [node("integer", named.at, { value: 0n }), ...named.lengths] } : named;
    }

Enumerator = at:Here name:Name value:(_ "=" _ @Conditional)? { return { at, name, value: value ?? undefined }; }

TypeName = base:BaseType pointers:(_ &"*" @Stars)? {
  return { ...base, pointers: pointers ?? 0, isCertain: base.isCertain || pointers !== null };
}

BaseType "a type" = (Qualifier _)* at:Here base:TypeWords (_ Qualifier)* { return { at, ...base }; }

TypeWords
  = words:BuiltinWord|1.., _| { return { name: words.join(" "), isCertain: true }; }
  / tag:Tag _ "D`"? name:Name { return { name: `${tag} ${name}`, isCertain: true }; }
  / "D`"? name:Name { return { name, isCertain: typeNames.has(name) }; }

BuiltinWord = "__signed__" { return "signed"; } / @("void" / "char" / "short" / "int" / "long" / "float" / "double" / "signed" / "unsigned" / "string") !Letter
Tag = @("struct" / "union" / "enum") !Letter
Qualifier = ("const" / "volatile" / "restrict" / "__restrict" / "userland") !Letter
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
Offsetof "an expression" = "__builtin_"? "offsetof" !Letter
Stringof "an expression" = "stringof" !Letter

SizedType "an expression" = "(" _ @type:TypeName _ ")" &{ return type.isCertain; }
Cast "an expression" = "(" _ @type:TypeName _ ")" (&{ return type.isCertain; } / &(_ (Letter / [($])))

Suffix
  = at:Here Dot _ name:MemberName _ OpenCall _ operands:Nested|.., _ "," _| _ ")" {
      return (operand) => node("method", at, { operand, name, operands });
    }
  / at:Here operator:Dot _ name:MemberName { return (operand) => node("member", at, { operator, operand, name }); }
  / at:Here keys:Keys { return (operand) => node("index", at, { operand, keys }); }
  / at:Here operator:PostfixStep { return (target) => node("step", at, { operator, target, isPostfix: true }); }

Keys = OpenIndex _ @Nested|1.., _ "," _| _ "]"
Dot "an operator" = "." / "->"
OpenCall "an operator" = "("
OpenIndex "an operator" = "["
PostfixStep "an operator" = "++" / "--"
MemberName "a name" = $Letter+

Primary
  = name:AggregationName keys:(_ @Keys)? { return node("aggregation", here(), { name, keys: keys ?? [] }); }
  / Xlate _ "<" _ type:TypeName _ ">" _ "(" _ operand:NestedSequence _ ")" { return node("xlate", here(), { type, operand }); }
  / name:Callee _ operands:Nested|.., _ "," _| _ ")" { return node("call", here(), { name, operands }); }
  / Token
  / OpenGroup _ @NestedSequence _ ")"

AggregationName "an expression" = "@" @$Letter*
Xlate "an expression" = "xlate" !Letter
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

Float = digits:$([0-9]+ ("." [0-9]+ Exponent? / Exponent)) { return node("float", here(), { value: Number(digits) }); }
Exponent = "e"i [-+]? [0-9]+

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
_ "space" = (Space / Comment / Pragma / "\\" &[\r\n])*
