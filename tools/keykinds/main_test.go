package main

import (
	"os"
	"strings"
	"testing"
	"testing/fstest"
)

const user = `package user
import "example.test/internal/store"
const named = "constant"
type place struct{ name, kind string }
func (p place) key() string { return store.Scope{}.Key(p.kind, p.name) }
func locate(kind string) place { return place{"name", kind} }
func use() {
	store.Scope{}.Key("literal", "name")
	locate(named)
	p := place{kind: "field"}
	p.kind = "assigned"
}
`

func findIn(t *testing.T, source string) ([]string, error) {
	dir := t.TempDir()
	if err := os.CopyFS(dir, fstest.MapFS{
		"go.mod":                 {Data: []byte("module example.test\ngo 1.26\n")},
		"internal/store/keys.go": {Data: []byte("package store\ntype Scope struct{}\nfunc (Scope) Key(kind, name string) string { return kind }")},
		"user/user.go":           {Data: []byte(source)},
	}); err != nil {
		t.Fatal(err)
	}
	return find(dir, []string{"./..."})
}

func TestKindsAreFollowedToTheirConstants(t *testing.T) {
	kinds, err := findIn(t, user)
	if got := strings.Join(kinds, " "); err != nil || got != "assigned constant field literal" {
		t.Errorf("got %q and %v", got, err)
	}
}

func TestAComputedKindIsRefused(t *testing.T) {
	_, err := findIn(t, strings.Replace(user, "p.kind,", `p.kind+"-log",`, 1))
	if err == nil || !strings.Contains(err.Error(), "user.go:5") {
		t.Errorf("got %v", err)
	}
}
