package main

import "syscall"

// childAttributes ends the servers even if the benchmark panics or is killed.
func childAttributes() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
