package pool

import "syscall"

// yieldCore lets another thread that waits for this core have it.
func yieldCore() { _, _, _ = syscall.RawSyscall(syscall.SYS_SCHED_YIELD, 0, 0, 0) } // cannot fail
