//go:build !linux

package rig

import (
	"syscall"
	"testing"
)

// Elsewhere a child outlives a test process that ends without its cleanups, and
// Pause returns as soon as the signal is sent.

func dieWithParent() *syscall.SysProcAttr { return nil }

func awaitStop(int) error { return nil }

// RunIsolated is m.Run, because only Linux has network namespaces.
func RunIsolated(m *testing.M, _ ...string) int { return m.Run() }
