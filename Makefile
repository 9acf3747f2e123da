# Builds dist/. `npm run build` comes here.

export PATH := $(CURDIR)/node_modules/.bin:$(PATH)

.PHONY: all host
.DELETE_ON_ERROR:

GRAMMARS := $(notdir $(basename $(wildcard host/*/*.peggy)))
vpath %.peggy $(wildcard host/*/)

all: host dist/agent.js $(GRAMMARS:%=dist/generated/%.js) dist/target/engine/wheel_adapter.py

include native/Makefile

# The compiler keeps its own record of what has changed, which is stale once its output has gone.
host: native $(GRAMMARS:%=host/generated/%.js)
	test -e dist/cli/main.js || rm -f build/host.tsbuildinfo
	tsc
	chmod +x dist/cli/main.js

host/generated/%.js: %.peggy | host/generated
	peggy --format es --dts --allowed-start-rules '*' -o $@ $<

dist/agent.js: $(wildcard agent/*)
	cd agent && frida-compile --no-source-maps index.ts -o ../$@

$(GRAMMARS:%=dist/generated/%.js) dist/target/engine/wheel_adapter.py: dist/%: host/%
	install -D -m 644 $< $@
