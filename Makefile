# Builds dist/. `make` builds all that runs, and `make package` adds the library's types. Neither checks types, which
# takes longer than the rest together and is left to scripts/lint.

export PATH := $(CURDIR)/node_modules/.bin:$(PATH)

.PHONY: all package
.DELETE_ON_ERROR:

GRAMMAR_FILES := $(shell find host -name '*.peggy')
GRAMMARS := $(notdir $(basename $(GRAMMAR_FILES)))
PRINTERS := $(notdir $(wildcard host/compile/printers/built-in/*))
SHELLS := bash zsh fish
COPIED := dist/agent/helper/wheel_adapter.py dist/remote/bootstrap.sh dist/remote/node.sh
vpath %.peggy $(dir $(GRAMMAR_FILES))

# Here and in the other lists of sources, folders are included, so that removing a file counts as a change.
HOST := $(shell find host) $(GRAMMARS:%=host/generated/%.js) Makefile tsconfig.json package-lock.json
FOR_NODE := --format=esm --platform=node --target=node20 --log-level=warning --outdir=dist \
	--banner:js='import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);'

all: native page dist/bundle/command.bytecode dist/agent.js dist/script-library.js dist/agent/api.d.ts \
	$(GRAMMARS:%=dist/generated/%.js) $(SHELLS:%=dist/completion/tracepin.%) $(COPIED) $(PRINTERS:%=dist/printers/%)
package: all dist/index.d.ts

include native/Makefile page/Makefile host/bundle/Makefile

# What earlier builds made goes first, or a module that has since been removed would be packed.
# The command is CommonJS, which Node starts sooner.
dist/cli/main.js: $(HOST) | native
	find dist -mindepth 2 -name '*.js' -not -path 'dist/page/*' -not -path 'dist/generated/*' -delete
	esbuild $(FOR_NODE) --outbase=host --log-override:unsupported-require-call=silent \
		$$(find host -name '*.ts' -not -name '*.d.ts')
	esbuild --bundle --format=cjs --platform=node --log-level=warning --outfile=$@ host/bundle/main.ts \
		--define:import.meta.dirname=__dirname --define:import.meta.filename=__filename
	echo '{ "type": "commonjs" }' > $(@D)/package.json
	chmod +x $@

dist/index.d.ts: $(HOST) tsconfig.library.json | dist/cli/main.js
	find dist -name '*.d.ts' -not -name api.d.ts -delete
	tsc --project tsconfig.library.json

host/generated/%.js: %.peggy | host/generated
	peggy --format es --dts --allowed-start-rules '*' -o $@ $<

dist/agent.js: $(wildcard agent/*.*)
	cd agent && frida-compile --no-source-maps index.ts -o ../$@

dist/script-library.js: $(shell find agent/script) $(HOST) | native
	node agent/script/build.js $@

# It stands alone, with the text of the one file that it imports.
dist/agent/api.d.ts: agent/script/api.d.ts host/trace/values/snapshot-type.ts
	mkdir -p $(@D)
	grep -hv '^import type' $^ > $@

$(GRAMMARS:%=dist/generated/%.js) $(COPIED): dist/%: host/%
	install -D -m 644 $< $@

dist/completion/%: host/ui/cli/completion/%
	install -D -m 644 $< $@

dist/printers/%: host/compile/printers/built-in/%
	install -D -m 644 $< $@
