#!/usr/bin/env -S tracepin script -s
/*
 * Nanoseconds spent off the processor inside system calls, by stack. The longest comes last.
 *
 *   ./blocked-time.d -p PID --duration 10s
 */

syscall:::entry
{
	self->entered = timestamp;
	self->computed = vtimestamp;
}

syscall:::return
/self->entered/
{
	this->blocked = (int64_t)((timestamp - self->entered) - (vtimestamp - self->computed));
	@blocked[probefunc, ustack()] = sum(this->blocked > 0 ? this->blocked : 0);
	self->entered = 0;
	self->computed = 0;
}

END
{
	trunc(@blocked, 20);
}
