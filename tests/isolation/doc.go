// Package isolation checks that no caller can cost another its lease, or take the memory of a server or of Redis.
//
// The tests without a build tag only count, so they run in make test. Those with the tag isolation flood servers and
// measure time and memory, so they need a quiet machine: make isolation runs them. docs/isolation.md has their figures.
package isolation
