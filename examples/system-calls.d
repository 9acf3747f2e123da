#!/usr/bin/env -S tracepin script -s
/*
 * System calls by name.
 *
 *   ./system-calls.d -c 'ls /'
 */

syscall:::entry
{
	@calls[probefunc] = count();
}
