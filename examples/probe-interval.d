#!/usr/bin/env -S tracepin script -s
/*
 * The average time from one USDT probe to another in the same thread, in nanoseconds.
 *
 *   ./probe-interval.d python gc-start gc-done -p PID
 */

$1$target:::$2
{
	self->since = timestamp;
}

$1$target:::$3
/self->since/
{
	@intervals["intervals"] = count();
	@average["average (ns)"] = avg(timestamp - self->since);
	self->since = 0;
}
