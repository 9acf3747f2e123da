# The page of `tracepin view`. The top Makefile includes this.

.PHONY: page
page: dist/page/main.js dist/page/index.html

# main.css comes with it.
dist/page/main.js: $(shell find page/.) host/model/words.ts
	esbuild page/main.ts --bundle --format=esm --target=es2022 --log-level=warning --outdir=dist/page

dist/page/index.html: page/index.html
	install -D -m 644 $< $@
