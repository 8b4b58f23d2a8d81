package store

import "slices"

// Kind is one sort of key, such as a lock's queue. Its name is part of the key, and so of the stored format. The name
// begins with that of the primitive that owns it, as in "lock-queue".
//
// Kinds are declared in package variables. That lets a test demand a stored-record fixture for each.
type Kind struct{ name string }

var storedKinds []Kind

// NewKind declares a kind of key that later releases must be able to read.
func NewKind(name string) Kind {
	storedKinds = append(storedKinds, Kind{name})
	return Kind{name}
}

// NewTransientKind declares a kind of key that holds nothing for a later release: it is gone when its script ends, or
// it only saves work.
func NewTransientKind(name string) Kind { return Kind{name} }

// StoredKinds lists what the packages of this program have declared with NewKind.
func StoredKinds() []Kind { return slices.Clone(storedKinds) }

func (k Kind) String() string { return k.name }
