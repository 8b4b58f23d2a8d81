//go:build !linux

package supervise

// adoptOrphans does nothing on this system, where init collects what the command leaves behind.
func adoptOrphans() {}
