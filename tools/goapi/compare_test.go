package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

const released = `package api
import "io"
const Limit, Ratio = 5, 0.25
var Sink io.Writer
type Key struct{ Name string; hidden int }
type Box[T any] struct{ inner; Value T }
type inner struct{ Size int }
type Store interface{ Get(Key) error }
func (Key) Valid() bool { return true }
func (*Box[T]) Put(T) {}
func Open(name string) Store { return nil }
`

func loadSource(t *testing.T, source, pattern string) module {
	t.Helper()
	dir := t.TempDir()
	must(t, os.Mkdir(filepath.Join(dir, "api"), 0o700))
	must(t, os.WriteFile(filepath.Join(dir, "go.mod"), []byte("module example.test\ngo 1.26\n"), 0o600))
	must(t, os.WriteFile(filepath.Join(dir, "api", "api.go"), []byte(source), 0o600))
	m, err := load(dir, []string{pattern})
	must(t, err)
	return m
}

func TestANarrowPromiseCoversTheTypesThatItMentions(t *testing.T) {
	const pattern = "./api:Open"
	baselines := t.TempDir()
	must(t, loadSource(t, released, pattern).write(baselines))
	must(t, loadSource(t, strings.Replace(released, "Limit", "limit", 1), pattern).check(baselines))
	if loadSource(t, strings.Replace(released, "Name", "name", 1), pattern).check(baselines) == nil {
		t.Error("the loss of Key.Name went unnoticed")
	}
}

func TestOnlyBreaksAreRefused(t *testing.T) {
	baselines := t.TempDir()
	must(t, loadSource(t, released, "./api").write(baselines))

	for _, edit := range []struct{ from, to, complaint string }{
		{"hidden int", "Added bool", ""},
		{"func Open", "func Added() {}\nfunc Open", ""},
		{"func Open", "func open", "Open: removed"},
		{"name string)", "name string, more ...int)", "Open: changed"},
		{"= 5", "= 6", "Limit: value changed"},
		{"io.Writer", "io.Reader", "gone"},
		{"hidden int", "hidden []int", "comparable"},
		{"Size int", "size int", "Size: removed"},
		{"(Key) Valid", "(*Key) Valid", "Valid: removed"},
		{"Get(Key) error", "Get(Key) error; Close()", "Close: added"},
	} {
		err := loadSource(t, strings.Replace(released, edit.from, edit.to, 1), "./api").check(baselines)
		if (err == nil) != (edit.complaint == "") || err != nil && !strings.Contains(err.Error(), edit.complaint) {
			t.Errorf("%q to %q: want the complaint %q, got %v", edit.from, edit.to, edit.complaint, err)
		}
	}
	if err := (module{}).check(baselines); err == nil {
		t.Error("the loss of a package went unnoticed")
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
