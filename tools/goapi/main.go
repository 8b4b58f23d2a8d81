// Command goapi prints the exported API of Go packages, one line for each thing that a program can rely on. A change
// that only adds to the API only adds lines, so a line that goes missing is a break. Go guards its standard library in
// the same way.
//
//	goapi MODULE ./PACKAGE[:NAME,NAME]...
//
// With names, it prints only those and the types that they mention.
//
// The apidiff command does not serve here. It cannot be limited to some of a package's names, and its baselines are
// export data, which a review cannot read and which is only supported for two releases of Go.
package main

import (
	"fmt"
	"log"
	"os"
	"strings"

	"golang.org/x/tools/go/packages"
)

func main() {
	log.SetFlags(0)
	if len(os.Args) < 3 {
		log.Fatal("usage: goapi MODULE ./PACKAGE[:NAME,NAME]...")
	}
	for _, arg := range os.Args[2:] {
		folder, names, _ := strings.Cut(arg, ":")
		loaded, err := packages.Load(&packages.Config{Dir: os.Args[1], Mode: packages.NeedName | packages.NeedTypes}, folder)
		if err != nil {
			log.Fatal(err)
		}
		if packages.PrintErrors(loaded) > 0 {
			os.Exit(1)
		}
		for _, line := range features(loaded[0].Types, strings.FieldsFunc(names, func(r rune) bool { return r == ',' })) {
			fmt.Printf("%s: %s\n", strings.TrimPrefix(folder, "./"), line)
		}
	}
}
