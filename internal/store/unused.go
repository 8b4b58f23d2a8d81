package store

import (
	"slices"
	"strings"
)

// dropUnusedFunctions takes out of a script the top-level functions that it never names. Redis builds every function of a
// script anew on each run, and an included file has many that a given script does not call.
//
// It reads the script backwards. A function can be named only below its definition, so by then all its uses are known.
func dropUnusedFunctions(source string) string {
	lines, named := slices.Collect(strings.Lines(source)), map[string]bool{}
	for end := len(lines); end > 0; {
		start := startOfBlock(lines[:end])
		header, isFunction := strings.CutPrefix(lines[start], "local function ")
		if name, _, _ := strings.Cut(header, "("); isFunction && !named[name] {
			lines = slices.Delete(lines, start, end)
		} else {
			for _, line := range lines[start:end] {
				noteNames(line, named)
			}
		}
		end = start
	}
	return strings.Join(lines, "")
}

// startOfBlock finds the line that the last one closes, if that is an `end` at the top level, and otherwise gives the last.
func startOfBlock(lines []string) int {
	start := len(lines) - 1
	if lines[start] == "end\n" {
		for start--; start > 0 && strings.IndexByte(" \t\n", lines[start][0]) >= 0; {
			start--
		}
	}
	return start
}

func noteNames(line string, named map[string]bool) {
	if strings.HasPrefix(strings.TrimSpace(line), "--") {
		return
	}
	for word := range strings.FieldsFuncSeq(line, func(r rune) bool {
		return r != '_' && (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9')
	}) {
		named[word] = true
	}
}
