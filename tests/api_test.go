package tests

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"tap-mysql/tests/harness"
)

var publicPackages = []string{"tap-mysql/tap", "tap-mysql/streams", "tap-mysql/catalog", "tap-mysql/bookmarks"}

// With -v this test lists the names that are new, for adding to the file at a release.
func TestReleasedGoNamesStillExist(t *testing.T) {
	t.Parallel()
	file, err := os.ReadFile("testdata/released-names.txt")
	if err != nil {
		t.Fatal(err)
	}
	released, today := strings.Split(strings.TrimSpace(string(file)), "\n"), exportedNames(t)
	for _, name := range released {
		if !slices.Contains(today, name) {
			t.Errorf("gone or changed: %s", name)
		}
	}
	for _, name := range today {
		if !slices.Contains(released, name) {
			t.Logf("not released yet: %s", name)
		}
	}
}

// exportedNames describes each exported name of the public packages in a line, with its type.
func exportedNames(t *testing.T) (lines []string) {
	t.Helper()
	listing := harness.Execute(t, exec.Command("go",
		append([]string{"list", "-buildvcs=false", "-export", "-f", "{{.ImportPath}}={{.Export}}"}, publicPackages...)...))
	listing.AssertSucceeded()
	compiled := map[string]string{}
	for line := range strings.Lines(string(listing.Stdout)) {
		path, file, _ := strings.Cut(strings.TrimSpace(line), "=")
		compiled[path] = file
	}
	packages := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(compiled[path]) })
	for _, path := range publicPackages {
		pkg, err := packages.Import(path)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				lines = append(lines, describeExported(pkg.Name()+"."+name, object)...)
			}
		}
	}
	return lines
}

func describeExported(name string, object types.Object) (lines []string) {
	add := func(member, kind string, of types.Type) {
		lines = append(lines, fmt.Sprintf("%s%s: %s %s", name, member, kind, spellType(of)))
	}
	switch object.(type) {
	case *types.Const:
		add("", "const", object.Type())
	case *types.Var:
		add("", "var", object.Type())
	case *types.Func:
		add("", "func", object.Type())
	case *types.TypeName:
		if fields, isStruct := object.Type().Underlying().(*types.Struct); isStruct {
			lines = append(lines, name+": type struct")
			for field := range fields.Fields() {
				if field.Exported() {
					add("."+field.Name(), "field", field.Type())
				}
			}
		} else {
			add("", "type", object.Type().Underlying())
		}
		for method := range types.NewMethodSet(types.NewPointer(object.Type())).Methods() {
			if method.Obj().Exported() {
				add("."+method.Obj().Name(), "method", method.Type())
			}
		}
	}
	return lines
}

// spellType leaves out the names of parameters, on which no caller depends.
func spellType(of types.Type) string {
	if signature, isFunc := of.(*types.Signature); isFunc {
		unnamed := func(tuple *types.Tuple) *types.Tuple {
			var variables []*types.Var
			for variable := range tuple.Variables() {
				variables = append(variables, types.NewParam(token.NoPos, nil, "", variable.Type()))
			}
			return types.NewTuple(variables...)
		}
		of = types.NewSignatureType(nil, nil, nil, unnamed(signature.Params()), unnamed(signature.Results()), signature.Variadic())
	}
	return strings.TrimPrefix(types.TypeString(of, (*types.Package).Name), "func")
}
