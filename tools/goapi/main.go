// Command goapi guards the exported names of Go packages with apidiff.
//
//	goapi write MODULE BASELINES PATTERN...
//	goapi check MODULE BASELINES PATTERN...
//
// A pattern of the form ./PACKAGE:NAME,NAME promises only those names, and the types that they mention.
//
// A baseline is the package's exported declarations as Go source, so a review can read its changes. The apidiff
// command's own baselines are binary, and hold every type that an unexported field reaches.
package main

import (
	"errors"
	"fmt"
	"go/types"
	"log"
	"os"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 5 || os.Args[1] != "write" && os.Args[1] != "check" {
		log.Fatal("usage: goapi write|check MODULE BASELINES PATTERN...")
	}
	dir := os.Args[3]
	m, err := load(os.Args[2], os.Args[4:])
	if err == nil && os.Args[1] == "write" {
		err = m.write(dir)
	}
	if err == nil {
		err = m.check(dir)
	}
	if err != nil {
		log.Fatal(err)
	}
}

// module is the present code.
type module struct {
	// public has the guarded packages, by the names of their baselines.
	public map[string]*types.Package
	// all has those and what they import, by path.
	all map[string]*types.Package
	// only has the promised names of the packages that do not promise all, by the names of their baselines.
	only map[string][]string
}

func baselineName(folder string) string { return strings.ReplaceAll(folder, "/", "-") + ".txt" }

func load(dir string, patterns []string) (module, error) {
	m := module{public: map[string]*types.Package{}, all: map[string]*types.Package{}, only: map[string][]string{}}
	var folders []string
	for _, pattern := range patterns {
		folder, names, narrowed := strings.Cut(pattern, ":")
		if narrowed {
			m.only[baselineName(path.Clean(folder))] = strings.Split(names, ",")
		}
		folders = append(folders, folder)
	}
	// Without NeedDeps, types come from the build cache and nothing is parsed.
	config := &packages.Config{Dir: dir, Mode: packages.NeedName | packages.NeedTypes | packages.NeedModule}
	loaded, err := packages.Load(config, folders...)
	if err != nil {
		return module{}, err
	}
	for _, pkg := range loaded {
		if len(pkg.Errors) > 0 {
			return module{}, pkg.Errors[0]
		}
		if !strings.Contains(pkg.PkgPath+"/", "/internal/") {
			m.public[baselineName(strings.TrimPrefix(pkg.PkgPath, pkg.Module.Path+"/"))] = pkg.Types
		}
		m.add(pkg.Types)
	}
	return m, nil
}

func (m module) add(pkg *types.Package) {
	if m.all[pkg.Path()] == nil {
		m.all[pkg.Path()] = pkg
		for _, imported := range pkg.Imports() {
			m.add(imported)
		}
	}
}

func (m module) write(dir string) error {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	for name, pkg := range m.public {
		source, err := declarations(pkg, m.only[name])
		if err != nil {
			return fmt.Errorf("%s: %w", pkg.Path(), err)
		}
		if err := os.WriteFile(filepath.Join(dir, name), source, 0o644); err != nil {
			return err
		}
	}
	return nil
}

func (m module) check(dir string) error {
	baselines, err := os.ReadDir(dir)
	problems := []error{err}
	for _, baseline := range baselines {
		if err := m.compare(filepath.Join(dir, baseline.Name())); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", baseline.Name(), err))
		}
	}
	return errors.Join(problems...)
}
