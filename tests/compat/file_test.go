package compat

import (
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// A fixture's line is a word and quoted texts: what the scene kept, or after the word redis, a command.
const header, command = "# Written by make baselines. Do not edit.\n", "redis"

func (f *fixture) save(file string) {
	lines := slices.Clone(f.kept)
	for _, args := range f.dump() {
		lines = append(lines, append([]string{command}, args...))
	}
	text := []byte(header)
	for _, line := range lines {
		text = append(text, line[0]...)
		for _, field := range line[1:] {
			if strings.Contains(field, `"`) && strconv.CanBackquote(field) {
				text = append(text, " `"+field+"`"...)
			} else {
				text = strconv.AppendQuoteToASCII(append(text, ' '), field)
			}
		}
		text = append(text, '\n')
	}
	require.NoError(f, os.WriteFile(file, text, 0o644))
}

func (f *fixture) load(file string) {
	for _, line := range readLines(f.T, file) {
		if line[0] != command {
			f.kept = append(f.kept, line)
			continue
		}
		var args []any
		for _, arg := range line[1:] {
			args = append(args, arg)
		}
		f.do(args...)
	}
}

func readLines(t *testing.T, file string) (lines [][]string) {
	text, err := os.ReadFile(file)
	require.NoError(t, err, "make baselines writes the fixture of a new scene")
	for line := range strings.Lines(strings.TrimPrefix(string(text), header)) {
		word, rest, _ := strings.Cut(line, " ")
		fields := []string{word}
		for rest != "" {
			quoted, err := strconv.QuotedPrefix(rest)
			require.NoError(t, err, line)
			field, _ := strconv.Unquote(quoted) // QuotedPrefix has checked it.
			fields, rest = append(fields, field), strings.TrimSpace(rest[len(quoted):])
		}
		lines = append(lines, fields)
	}
	return lines
}
