# The command's bundle: see bundle.ts. The top Makefile includes this.

# The script is one function, whose parameters stand for what Node gives a module. Packages with native code stay out.
BUNDLING := --bundle --format=iife --global-name=entry --platform=node --target=node20 --supported:dynamic-import=false --log-level=warning \
	--external:koffi --external:@duckdb/node-bindings --alias:msgpackr=./node_modules/msgpackr/index.js \
	--inject:host/bundle/lazy-wasm.ts --minify-whitespace --line-limit=120 --define:import.meta=importMeta \
	--banner:js='(function (require, __dirname, importMeta) { "use strict";' --footer:js='return entry; })'

# A build asks no server for debug information.
PRECOMPILE := env -u DEBUGINFOD_URLS XDG_CACHE_HOME="$$PWD/build/cache" node dist/bundle/precompile.js

# V8 would take stale bytecode for a script of the same length, so the two are made together.
# The last step traces the sample. A machine that forbids that only gets less bytecode.
dist/bundle/command.bytecode: dist/cli/main.js build/sample host/bundle/Makefile
	esbuild $(BUNDLING) host/bundle/entry.ts --outfile=dist/bundle/command.js
	cp node_modules/iced-x86/iced_x86_bg.wasm dist/bundle/
	$(PRECOMPILE) planning build/sample
	timeout -s KILL 30 $(PRECOMPILE) tracing build/sample </dev/null >build/rehearsal.log 2>&1 || true

build/sample: native/tools/describe.c | build/native
	gcc -std=gnu11 -O2 -g $< -o $@
