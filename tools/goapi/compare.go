package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"path/filepath"
	"strings"

	"golang.org/x/exp/apidiff"
)

// compare fails if code that compiled against the baseline might not compile now.
func (m module) compare(baseline string) error {
	present := m.public[filepath.Base(baseline)]
	if present == nil {
		return errors.New("the package is gone")
	}
	fset := token.NewFileSet()
	file, err := parser.ParseFile(fset, baseline, nil, 0)
	if err != nil {
		return err
	}
	config := types.Config{Importer: m, IgnoreFuncBodies: true}
	released, err := config.Check(present.Path(), fset, []*ast.File{file}, nil)
	if err != nil {
		return fmt.Errorf("it names something that is gone: %w", err)
	}
	var breaks []string
	for _, change := range apidiff.Changes(released, present).Changes {
		if !change.Compatible {
			breaks = append(breaks, change.Message)
		}
	}
	if len(breaks) > 0 {
		return fmt.Errorf("incompatible changes:\n  %s", strings.Join(breaks, "\n  "))
	}
	return nil
}

// Import gives a baseline the present form of a package that it imports.
func (m module) Import(path string) (*types.Package, error) {
	pkg := m.all[path]
	if pkg == nil {
		return nil, errors.New("the API no longer uses it")
	}
	// The package has only what the API mentions, which is all that a baseline may need.
	pkg.MarkComplete()
	return pkg, nil
}
