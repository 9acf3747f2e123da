#!/usr/bin/env -S tracepin script -s
/*
 * PostgreSQL's ten slowest queries, of those sent by the simple protocol. The slowest comes last.
 *
 *   ./slow-queries.d -p "$(head -1 "$PGDATA/postmaster.pid")" --follow-forks --duration 1m
 */

#pragma D option quiet
#pragma D option strsize=1k

postgresql$target:::query-start
{
	self->started = timestamp;
}

postgresql$target:::query-done
/self->started/
{
	@slowest[copyinstr(arg0)] = max(timestamp - self->started);
	self->started = 0;
}

END
{
	trunc(@slowest, 10);
	normalize(@slowest, 1000);
	printf("%12s  %s\n", "MICROSECONDS", "QUERY");
	printa("%@12d  %s\n", @slowest);
}
