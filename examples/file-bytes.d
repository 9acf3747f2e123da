#!/usr/bin/env -S tracepin script -s
/*
 * Bytes read and written, by file. A descriptor that was not opened during the run goes by its number.
 *
 *   ./file-bytes.d -c 'tar cf /tmp/etc.tar /etc'
 */

#pragma D option quiet

string path[pid_t, int];

/* fd, fd_in and the rest are the parameters of the system calls. They can be read at a return too. */

syscall::open:return, syscall::openat:return, syscall::creat:return
/arg1 >= 0/
{
	path[pid, arg1] = copyinstr(pathname);
}

syscall::dup*:return
/arg1 >= 0/
{
	path[pid, arg1] = path[pid, oldfd];
}

syscall::close:entry
{
	path[pid, fd] = 0;
}

syscall::read:return, syscall::readv:return, syscall::pread*:return
/arg1 > 0/
{
	@read[path[pid, fd] != "" ? path[pid, fd] : lltostr(fd)] = sum(arg1);
}

syscall::write*:return, syscall::pwrite*:return
/arg1 > 0/
{
	@written[path[pid, fd] != "" ? path[pid, fd] : lltostr(fd)] = sum(arg1);
}

syscall::copy_file_range:return
/arg1 > 0/
{
	@read[path[pid, fd_in] != "" ? path[pid, fd_in] : lltostr(fd_in)] = sum(arg1);
	@written[path[pid, fd_out] != "" ? path[pid, fd_out] : lltostr(fd_out)] = sum(arg1);
}

END
{
	printf("%12s %12s  %s\n", "READ", "WRITTEN", "FILE");
	printa("%@12d %@12d  %s\n", @read, @written);
}
