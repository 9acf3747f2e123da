# For each line of input, builds a chain of files by implicit rules. Fails at the end of the input.
LAPS := $(shell seq 20000)

all: $(LAPS:%=lap-%)

lap-%: %.sorted
	@cksum $<
	@echo "lap $* done"

%.sorted: %.words
	sort $< >$@

%.words:
	@read -r line
	printf '%s\n' $(foreach fruit,pear apple fig,$(subst p,P,$(fruit))-$*) >$@
