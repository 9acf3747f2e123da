#!/usr/bin/env -S tracepin script -s
/*
 * Bytes read and written, by file. A descriptor that was not opened during the run goes by its number.
 *
 *   ./file-bytes.d -c 'tar cf /tmp/etc.tar /etc'
 */

#pragma D option quiet

string path[pid_t, int];

syscall::open:entry, syscall::creat:entry { self->path = arg0; }
syscall::openat:entry { self->path = arg1; }

syscall::open:return, syscall::creat:return, syscall::openat:return
/self->path && arg1 >= 0/
{
	path[pid, arg1] = copyinstr(self->path);
}

syscall::open:return, syscall::creat:return, syscall::openat:return { self->path = 0; }

syscall::close:entry { path[pid, arg0] = 0; }

syscall::dup*:entry, syscall::*read*:entry, syscall::*write*:entry
{
	self->file = path[pid, arg0] != "" ? path[pid, arg0] : strjoin("descriptor ", lltostr(arg0));
}

syscall::dup*:return
/arg1 >= 0/
{
	path[pid, arg1] = self->file;
}

syscall::read:return, syscall::readv:return, syscall::pread*:return
/self->file != "" && arg1 > 0/
{
	@read[self->file] = sum(arg1);
}

syscall::write*:return, syscall::pwrite*:return
/self->file != "" && arg1 > 0/
{
	@written[self->file] = sum(arg1);
}

syscall::dup*:return, syscall::*read*:return, syscall::*write*:return { self->file = 0; }

END
{
	printf("%12s %12s  %s\n", "READ", "WRITTEN", "FILE");
	printa("%@12d %@12d  %s\n", @read, @written);
}
