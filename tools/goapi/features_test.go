package main

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"slices"
	"strings"
	"testing"
)

const released = `package api
const Limit, Ratio = 5, 0.25
var Failure error
type Key struct{ Name string; hidden int }
type Box[T any] struct{ inner; Value T }
type inner struct{ Size int }
type Store interface{ Get(Key) error }
func (Key) Valid() bool { return true }
func (*Box[T]) Put(T) {}
func Open(name string) Store { return nil }
func Drain(chan int, ...Key) {}
`

// lost returns the lines that an edit of the source takes away.
func lost(t *testing.T, from, to string, names ...string) string {
	t.Helper()
	list := func(source string) []string {
		fset := token.NewFileSet()
		file, err := parser.ParseFile(fset, "api.go", source, 0)
		if err != nil {
			t.Fatal(err)
		}
		pkg, err := (&types.Config{}).Check("api", fset, []*ast.File{file}, nil)
		if err != nil {
			t.Fatal(err)
		}
		return features(pkg, names)
	}
	if !strings.Contains(released, from) {
		t.Fatalf("the source has no %q", from)
	}
	present := list(strings.Replace(released, from, to, 1))
	return strings.Join(slices.DeleteFunc(list(released), func(line string) bool { return slices.Contains(present, line) }), "\n")
}

func TestOnlyABreakTakesALineAway(t *testing.T) {
	for _, edit := range []struct{ from, to, want string }{
		{"hidden int", "Added bool", ""},
		{"func Open", "func Added() {}\nfunc Open", ""},
		{"(name string) Store", "(path string) (opened Store)", ""},
		{"(*Box[T]) Put", "(Box[T]) Put", ""},
		{"func Open", "func open", "func Open func(string) Store"},
		{"name string)", "name string, more ...int)", "func Open func(string) Store"},
		{"chan int", "int", "func Drain func(chan int, ...Key)"},
		{"= 5", "= 6", "const Limit untyped int = 5"},
		{"Failure error", "Failure any", "var Failure error"},
		{"hidden int", "hidden []int", "type Key is comparable"},
		{"Size int", "size int", "field Box.Size int"},
		{"T any", "T comparable", "type Box[T any] struct"},
		{"(Key) Valid", "(*Key) Valid", "method (Key).Valid func() bool"},
		{"Get(Key) error", "Get(Key) error; Close()", "type Store interface{Get(Key) error}"},
	} {
		if got := lost(t, edit.from, edit.to); got != edit.want {
			t.Errorf("%q to %q: lost %q, want %q", edit.from, edit.to, got, edit.want)
		}
	}
}

func TestANarrowPromiseCoversOnlyTheTypesThatItMentions(t *testing.T) {
	if got := lost(t, "Limit", "limit", "Open"); got != "" {
		t.Errorf("a name that was not promised is guarded: %s", got)
	}
	for _, name := range []string{"Open", "Drain"} {
		if lost(t, "Name", "name", name) == "" {
			t.Errorf("with %s promised, the loss of Key.Name went unnoticed", name)
		}
	}
	if lost(t, "func Open", "func open", "Open") == "" {
		t.Error("the loss of a promised name went unnoticed")
	}
}
