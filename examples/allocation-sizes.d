#!/usr/bin/env -S tracepin script -s
/*
 * The distribution of the sizes that malloc is asked for.
 *
 *   ./allocation-sizes.d -p PID --duration 10s
 */

pid$target:libc:malloc:entry
{
	@bytes = quantize(arg0);
}
