//go:build !linux

package rig

import "syscall"

// Elsewhere a child outlives a test process that ends without its cleanups, and
// Pause returns as soon as the signal is sent.

func dieWithParent() *syscall.SysProcAttr { return nil }

func awaitStop(int) error { return nil }
