# Builds dist/. `npm run build` comes here.

export PATH := $(CURDIR)/node_modules/.bin:$(PATH)

.PHONY: all
.DELETE_ON_ERROR:

GRAMMARS := $(notdir $(basename $(wildcard host/*/*.peggy)))
vpath %.peggy $(wildcard host/*/)

# Node takes longer to find and link the command's hundreds of modules than to run them, so it gets a bundle. The
# library keeps them apart. Chunks lie as deep in dist/ as system/built-files.js, which finds the package from there.
INLINED := commander/index.js msgpackr/index.js picomatch/index.js which/lib/index.js
BUNDLING := --bundle --splitting --format=esm --platform=node --target=node20 --packages=external --log-level=warning \
	$(foreach entry,$(INLINED),--alias:$(firstword $(subst /, ,$(entry)))=./node_modules/$(entry)) \
	--outdir=dist --entry-names=cli/main --chunk-names=bundle/[name]-[hash] \
	--banner:js='import { createRequire as requireFrom } from "node:module"; const require = requireFrom(import.meta.url);'

all: native page dist/cli/main.js dist/agent.js $(GRAMMARS:%=dist/generated/%.js) dist/target/engine/wheel_adapter.py

include native/Makefile page/Makefile

# The compiler keeps its own record of what has changed, which is stale once its output has gone.
dist/cli/main.js: $(shell find host -mindepth 1) $(GRAMMARS:%=host/generated/%.js) Makefile tsconfig.json \
		package-lock.json | native
	test -e dist/index.js || rm -f build/host.tsbuildinfo
	tsc
	rm -rf dist/bundle
	esbuild $(BUNDLING) host/cli/main.ts
	chmod +x $@
	touch $@

host/generated/%.js: %.peggy | host/generated
	peggy --format es --dts --allowed-start-rules '*' -o $@ $<

dist/agent.js: $(wildcard agent/*)
	cd agent && frida-compile --no-source-maps index.ts -o ../$@

$(GRAMMARS:%=dist/generated/%.js) dist/target/engine/wheel_adapter.py: dist/%: host/%
	install -D -m 644 $< $@
