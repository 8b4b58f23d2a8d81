//go:build !linux

package main

// adoptOrphans leaves them to init.
func adoptOrphans() {}
