package server

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// pollEvery is how often files are read. Comparing contents works however a file is replaced: in place, by a rename,
// or by the swap of a link that Kubernetes makes.
const pollEvery = 500 * time.Millisecond

// files are the settings that reload while a server runs.
type files struct {
	log    *slog.Logger
	groups []*fileGroup
	bad    atomic.Int64 // groups whose present contents were refused
}

// fileGroup is files that make sense only together, such as a certificate and its key.
type fileGroup struct {
	what  string
	paths []string
	apply func(texts [][]byte) error // changes nothing if it fails

	seen    snapshot
	pending bool // seen has not been applied or refused yet
	bad     bool
}

type snapshot struct {
	texts [][]byte
	err   error
}

// add applies the files' contents now, and again whenever they change once run has started.
func (f *files) add(what string, apply func(texts [][]byte) error, paths ...string) error {
	g := &fileGroup{what: what, paths: paths, apply: apply, seen: readFiles(paths)}
	if err := g.load(); err != nil {
		return fmt.Errorf("loading %s: %w", what, err)
	}
	f.groups = append(f.groups, g)
	return nil
}

func (f *files) run(ctx context.Context) {
	for len(f.groups) > 0 && pause(ctx, pollEvery) {
		for _, g := range f.groups {
			f.poll(g)
		}
	}
}

// poll acts on a change only when it has read the same twice, which passes over a file that is half written.
func (f *files) poll(g *fileGroup) {
	if now := readFiles(g.paths); !now.equal(g.seen) {
		g.seen, g.pending = now, true
		return
	}
	if !g.pending {
		return
	}
	g.pending = false
	err := g.load()
	switch {
	case err != nil && !g.bad:
		f.bad.Add(1)
	case err == nil && g.bad:
		f.bad.Add(-1)
	}
	if g.bad = err != nil; g.bad {
		f.log.Error("reload failed, keeping the old "+g.what, "error", err)
	} else {
		f.log.Info("reloaded " + g.what)
	}
}

func (g *fileGroup) load() error {
	if g.seen.err != nil {
		return g.seen.err
	}
	if err := g.apply(g.seen.texts); err != nil {
		return fmt.Errorf("%s: %w", strings.Join(g.paths, " and "), err)
	}
	return nil
}

func readFiles(paths []string) snapshot {
	var s snapshot
	for _, path := range paths {
		data, err := os.ReadFile(path)
		if err != nil {
			return snapshot{err: err}
		}
		s.texts = append(s.texts, decodeText(data))
	}
	return s
}

func (s snapshot) equal(other snapshot) bool {
	return slices.EqualFunc(s.texts, other.texts, bytes.Equal)
}

// decodeText obeys the byte order mark that Windows tools write.
func decodeText(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // Bad bytes are replaced, not refused.
	return text
}

// lines splits text at LF, CRLF or CR.
func lines(text []byte) []string {
	return strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(string(text)), "\n")
}

// pause reports whether d passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
