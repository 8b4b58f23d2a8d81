package fair

import "sync"

// Account is the part of an owner's holding that belongs to one call, so that all of it can be returned when the call
// ends. Before Open and after Close it counts nothing and refuses nothing. It is safe for concurrent use.
type Account struct {
	mu     sync.Mutex
	budget *Budget
	owner  string
	held   int
	closed bool
}

// Open starts to count against a budget.
func (a *Account) Open(budget *Budget, owner string) { a.budget, a.owner = budget, owner }

// OpenBeside is Open for the budget and owner of another account, which may be closed.
func (a *Account) OpenBeside(other *Account) { a.Open(other.budget, other.owner) }

// Take is Budget.Take.
func (a *Account) Take(n int) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.counts() && !a.budget.Take(a.owner, n) {
		return false
	}
	a.held += n
	return true
}

// Force is Budget.Force.
func (a *Account) Force(n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.held += n; a.counts() {
		a.budget.Force(a.owner, n)
	}
}

// Return is Budget.Return.
func (a *Account) Return(n int) { a.Force(-n) }

// Close returns all that the account holds.
func (a *Account) Close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.counts() {
		a.budget.Return(a.owner, a.held)
	}
	a.closed = true
}

func (a *Account) counts() bool { return a.budget != nil && !a.closed }
