// A file of printers. syntax.ts describes the trees. An expression is taken as text, for the expressions' own grammar.

{
  const { tooDeep, maxDepth } = options;
  let nesting = 0;
  const statement = (kind, parts = {}) => ({ kind, at: offset(), ...parts });
}

File = _ @(@Printer _)*

Printer = PrinterWord _ patterns:Pattern|1.., _ "," _| _ body:Block { return { at: offset(), patterns, body }; }
PrinterWord "`printer`" = "printer" !Letter

Pattern "a type's name" = '"' @$[^"\n]+ '"' / text:$(Angles / !Comment [^,{};<"])+ { return text.trim(); }
Angles = "<" Deeper (Angles / [^<>{};])* Shallower ">"

Block = "{" Deeper _ @(@Statement _)* Shallower "}"
Body = Block / Deeper only:Statement? Shallower &{ return only !== null; } { return [only]; }

Statement
  = If _ "(" _ condition:Expression ")" _ then:Body otherwise:(_ "else" !Letter _ @Body)? {
      return statement("if", { condition, then, otherwise: otherwise ?? [] });
    }
  / While _ "(" _ condition:Expression ")" _ body:Body { return statement("loop", { start: [], condition, body, next: [] }); }
  / For _ "(" _ start:Simples ";" _ condition:Expression ";" _ next:Simples ")" _ body:Body {
      return statement("loop", { start, condition, body, next });
    }
  / Tree _ "(" _ Var? name:Name _ "=" _ root:Expression ";" _ left:Expression ";" _ right:Expression ")" _ body:Body {
      return statement("tree", { name, root, left, right, body });
    }
  / kind:Finder _ "(" _ name:Name _ ")" _ body:Body { return statement(kind, { name, body }); }
  / Method _ name:Name _ body:Block { return statement("shownMethod", { name, body }); }
  / @(Simple / Definition / Command) _ ";"

If "a statement" = "if" !Letter
While "a statement" = "while" !Letter
For "a statement" = "for" !Letter
Tree "a statement" = "tree" !Letter
Finder "a statement" = @("find" / "guess") !Letter
Method "a statement" = "method" !Letter
Definer "a statement" = @("let" / "member" / "method") !Letter
Step "a statement" = "++" / "--"
Word "a statement" = Name

Simples = @Simple|.., _ "," _| _
Var "a statement" = "var" !Letter _

Simple
  = Var name:Name _ "=" _ value:Expression { return statement("var", { name, value }); }
  / name:Word _ operator:Assigner _ value:Expression { return statement("assign", { name, operator, value }); }
  / name:Word _ operator:Step { return statement("assign", { name, operator: operator[0], value: null }); }
  / operator:Step _ name:Name { return statement("assign", { name, operator: operator[0], value: null }); }

Assigner "`=`" = @[-+]? "=" !"="

Definition = kind:Definer _ name:Name _ "=" _ value:Expression {
  return statement(kind, { name, value });
}

Command = name:Word _ operands:Expression|.., "," _| { return statement("command", { name, operands }); }

Name "a name" = $(![0-9] Letter+)

// It ends at a comma or a closing bracket that is not its own, or at a semicolon.
Expression "an expression" = parts:Part+ { return { at: offset(), text: parts.join("") }; }
Part
  = Comment { return " ".repeat(text().length); }
  / $('"' ("\\" . / [^"\\\n])* '"' / "'" ("\\" . / [^'\\\n])* "'")
  / open:[([] Deeper inner:(Part / ",")* Shallower close:[)\]] { return open + inner.join("") + close; }
  / [^,;()[\]{}]

Deeper = "" { if (++nesting > maxDepth) tooDeep(offset()); }
Shallower = "" { nesting--; }

Comment = "//" [^\n]* / "/*" (!"*/" .)* "*/"
Letter = [A-Za-z0-9_] / !Space [\u00A1-\uFFFF]
Space = [ \t\r\n\v\f\u00A0\uFEFF]
_ "space" = (Space / Comment)*
