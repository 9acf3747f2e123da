#!/usr/bin/env -S tracepin script -s
/*
 * Who asks malloc for zero bytes. The program tests the predicate itself, so other calls cost almost nothing.
 *
 *   ./zero-allocations.d -p PID
 */

pid$target:libc:malloc:entry
/arg0 == 0/
{
	@stacks[ustack()] = count();
}
