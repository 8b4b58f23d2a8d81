// Command keykinds prints each kind of Redis key that a module's code can name.
//
//	keykinds MODULE PATTERN...
//
// A kind is a constant that reaches the first parameter of a Key method of internal/store, directly or through
// parameters, fields and variables. Anything else that reaches it is an error, so no kind goes unseen.
package main

import (
	"errors"
	"fmt"
	"go/ast"
	"go/constant"
	"go/token"
	"go/types"
	"log"
	"os"
	"slices"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: keykinds MODULE PATTERN...")
	}
	kinds, err := find(os.Args[1], os.Args[2:])
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(strings.Join(kinds, "\n"))
}

func find(dir string, patterns []string) ([]string, error) {
	config := &packages.Config{Dir: dir, Mode: packages.LoadSyntax, Fset: token.NewFileSet()}
	loaded, err := packages.Load(config, patterns...)
	if err != nil {
		return nil, err
	}
	var parameters []types.Object
	all := flows{}
	for _, pkg := range loaded {
		if len(pkg.Errors) > 0 {
			return nil, pkg.Errors[0]
		}
		for _, file := range pkg.Syntax {
			for node := range ast.Preorder(file) {
				all.note(pkg.TypesInfo, node)
			}
		}
		for _, object := range pkg.TypesInfo.Defs {
			if f, ok := object.(*types.Func); ok && f.Name() == "Key" && strings.HasSuffix(pkg.PkgPath, "/internal/store") {
				parameters = append(parameters, f.Signature().Params().At(0))
			}
		}
	}
	if len(parameters) == 0 {
		return nil, errors.New("internal/store has no Key method")
	}
	return all.constants(config.Fset, parameters)
}

// flows has, for each parameter, field and variable, the expressions that are put in it.
type flows map[types.Object][]source

type source struct {
	ast.Expr
	info *types.Info
}

func (f flows) note(info *types.Info, node ast.Node) {
	add := func(to types.Object, from ast.Expr) { f[to] = append(f[to], source{from, info}) }
	switch node := node.(type) {
	case *ast.CallExpr:
		if signature, ok := info.TypeOf(node.Fun).(*types.Signature); ok {
			for i := range min(len(node.Args), signature.Params().Len()) {
				add(signature.Params().At(i).Origin(), node.Args[i])
			}
		}
	case *ast.CompositeLit:
		for i, element := range node.Elts {
			if pair, ok := element.(*ast.KeyValueExpr); ok {
				add(named(info, pair.Key), pair.Value)
			} else if fields, ok := info.TypeOf(node).Underlying().(*types.Struct); ok {
				add(fields.Field(i), element)
			}
		}
	case *ast.AssignStmt:
		for i, to := range node.Lhs {
			add(named(info, to), node.Rhs[min(i, len(node.Rhs)-1)])
		}
	case *ast.ValueSpec:
		for i, from := range node.Values {
			add(named(info, node.Names[i]), from)
		}
	}
}

// constants follows the flows back from the given variables.
func (f flows) constants(fset *token.FileSet, variables []types.Object) (found []string, err error) {
	for i := 0; i < len(variables); i++ {
		if len(f[variables[i]]) == 0 {
			return nil, unknown(fset, variables[i].Pos())
		}
		for _, from := range f[variables[i]] {
			switch value, next := from.info.Types[from.Expr].Value, named(from.info, from.Expr); {
			case value != nil:
				found = append(found, constant.StringVal(value))
			case next == nil:
				return nil, unknown(fset, from.Pos())
			case !slices.Contains(variables, next):
				variables = append(variables, next)
			}
		}
	}
	slices.Sort(found)
	return slices.Compact(found), nil
}

func unknown(fset *token.FileSet, at token.Pos) error {
	return fmt.Errorf("%s: this is a key's kind, so it must come from a constant", fset.Position(at))
}

// named is the variable or field that an expression names, or nil.
func named(info *types.Info, expression ast.Expr) types.Object {
	switch expression := expression.(type) {
	case *ast.Ident:
		return info.ObjectOf(expression)
	case *ast.SelectorExpr:
		return info.ObjectOf(expression.Sel)
	}
	return nil
}
