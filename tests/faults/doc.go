// Package faults is the fault suite: SDK clients in processes of their own drive real servers while one fault after
// another strikes, and every call that they made is then checked. docs/fault-suite.md says what that shows.
package faults
