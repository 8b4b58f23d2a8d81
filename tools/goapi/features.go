package main

import (
	"fmt"
	"go/token"
	"go/types"
	"regexp"
	"slices"
)

var (
	// parameterName matches the name that types.TypeString puts before a parameter or a result. Renaming one breaks nobody.
	parameterName = regexp.MustCompile(`(\(|, )(\w+) `)
	// loneResult matches the brackets that are then left around a single result.
	loneResult = regexp.MustCompile(`\) \(([^,()]+)\)`)
	// identifier takes a name together with its package, if it has one.
	identifier = regexp.MustCompile(`\w[\w./-]*`)
)

// features returns the sorted lines for the given names of a package, or for all that it exports if none is given.
func features(pkg *types.Package, names []string) []string {
	if len(names) == 0 {
		names = slices.DeleteFunc(pkg.Scope().Names(), func(name string) bool { return !token.IsExported(name) })
	}
	l := lister{pkg: pkg, seen: map[types.Object]bool{}}
	for _, name := range names {
		l.object(pkg.Scope().Lookup(name))
	}
	slices.Sort(l.lines)
	return l.lines
}

type lister struct {
	pkg   *types.Package
	seen  map[types.Object]bool
	lines []string
}

func (l *lister) add(format string, args ...any) {
	l.lines = append(l.lines, fmt.Sprintf(format, args...))
}

func (l *lister) object(object types.Object) {
	if l.seen[object] {
		return
	}
	l.seen[object] = true
	switch object := object.(type) {
	case *types.Const:
		l.add("const %s %s = %s", object.Name(), l.describe(object.Type()), object.Val().ExactString())
	case *types.Var:
		l.add("var %s %s", object.Name(), l.describe(object.Type()))
	case *types.Func:
		l.add("func %s %s", object.Name(), l.describe(object.Type()))
	case *types.TypeName:
		l.typeName(object)
	}
}

func (l *lister) typeName(object *types.TypeName) {
	name, t := object.Name(), object.Type()
	if fields, ok := t.Underlying().(*types.Struct); ok {
		l.add("type %s struct", l.describe(t))
		l.fields(name, fields)
	} else {
		// An interface is one line, because a new method breaks whoever implements it.
		l.add("type %s %s", l.describe(t), l.describe(t.Underlying()))
	}
	if types.Comparable(t) {
		l.add("type %s is comparable", name)
	}
	// A method of the value is a method of the pointer too, so it has both lines.
	for receiver, t := range map[string]types.Type{name: t, "*" + name: types.NewPointer(t)} {
		for method := range types.NewMethodSet(t).Methods() {
			if method.Obj().Exported() {
				l.add("method (%s).%s %s", receiver, method.Obj().Name(), l.describe(method.Type()))
			}
		}
	}
}

// fields adds a struct's exported fields, and those that it gets by embedding another struct.
func (l *lister) fields(name string, fields *types.Struct) {
	for field := range fields.Fields() {
		if field.Exported() {
			l.add("field %s.%s %s", name, field.Name(), l.describe(field.Type()))
		}
		if inner, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
			l.fields(name, inner)
		}
	}
}

// describe returns the text of a type, and adds the package's own types that it mentions.
func (l *lister) describe(t types.Type) string {
	text := parameterName.ReplaceAllStringFunc(types.TypeString(t, types.RelativeTo(l.pkg)), func(match string) string {
		parts := parameterName.FindStringSubmatch(match)
		if token.IsKeyword(parts[2]) { // It begins an unnamed parameter's type, as in "chan int".
			return match
		}
		return parts[1]
	})
	text = loneResult.ReplaceAllString(text, ") $1")
	for _, name := range identifier.FindAllString(text, -1) {
		if mentioned, ok := l.pkg.Scope().Lookup(name).(*types.TypeName); ok {
			l.object(mentioned)
		}
	}
	return text
}
