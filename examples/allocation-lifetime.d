#!/usr/bin/env -S tracepin script -s
/*
 * How long a GLib program keeps what g_malloc gives it, in nanoseconds.
 *
 *   ./allocation-lifetime.d -c 'gio list /usr'
 */

uint64_t born[uintptr_t];

pid$target:libglib-2.0:g_malloc:return
/arg1 != NULL/
{
	born[arg1] = timestamp;
}

pid$target:libglib-2.0:g_free:entry
/born[arg0]/
{
	@freed["allocations freed"] = count();
	@lifetime["mean lifetime (ns)"] = avg(timestamp - born[arg0]);
	born[arg0] = 0;
}
