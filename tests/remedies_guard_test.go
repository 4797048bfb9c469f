package tests

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"tap-mysql/tests/harness"
)

var followedElsewhere []string

// followsWarning tells the guard of a test, outside the tables of troubles, that provokes a standing warning and follows
// its advice. Write it here or above that test:
//
//	var _ = followsWarning(TestName, "a phrase of the warning, as it stands in the code")
func followsWarning(_ func(*testing.T), phrase string) bool { //nolint:unparam // The result lets a declaration call it.
	followedElsewhere = append(followedElsewhere, phrase)
	return true
}

var (
	_ = followsWarning(TestRowsThatVanishFromAMemberLeaveAWarningThatRepairMends, "only target-pg, with activate_version on")
	_ = followsWarning(TestActivationThatTheTargetSkipsLeavesAWarning, "did not carry out ACTIVATE_MEMBER")
	_ = followsWarning(TestMergedStreamWithNoKeyIsAppended, "holds rows twice after")
	_ = followsWarning(TestRowsThatAreLeftBehindAreFoundByTheWarning, "rows are left behind")
)

func TestEveryStandingWarningHasItsRemedyTested(t *testing.T) {
	t.Parallel()
	phrases := slices.Clone(followedElsewhere)
	for _, c := range slices.Concat(standingWarnings, serverTroubles) {
		if c.exitCode == 0 {
			phrases = append(phrases, c.says)
		}
	}
	warnings := readProduct(t).standingWarnings()
	for _, w := range warnings {
		if !slices.ContainsFunc(phrases, w.says) {
			t.Errorf("%s: no test follows the standing warning %q; add it to standingWarnings, or see followsWarning", w.place, w.text)
		}
	}
	for _, phrase := range phrases {
		if !slices.ContainsFunc(warnings, func(w warningInCode) bool { return w.says(phrase) }) {
			t.Errorf("no standing warning was found in the code for %q", phrase)
		}
	}
}

type warningInCode struct {
	place token.Position
	// text is the format, or "" if it could not be found.
	text string
}

func (w warningInCode) says(phrase string) bool { return strings.Contains(w.text, phrase) }

// product is the source of the tap.
type product struct {
	files     *token.FileSet
	functions []*ast.FuncDecl
	constants map[string]ast.Expr
	// sinks names the functions and fields whose last argument or value becomes a standing warning.
	sinks map[string]bool
}

func readProduct(t *testing.T) *product {
	p := &product{files: token.NewFileSet(), constants: map[string]ast.Expr{}, sinks: map[string]bool{"Warn": true}}
	err := filepath.WalkDir(harness.Root(t), func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir() && path != harness.Root(t) && (entry.Name() == "tests" || entry.Name()[0] == '.'):
			return filepath.SkipDir
		case !strings.HasSuffix(path, ".go") || strings.HasSuffix(path, "_test.go"):
			return nil
		}
		file, err := parser.ParseFile(p.files, path, nil, parser.SkipObjectResolution)
		if err != nil {
			return err
		}
		for node := range ast.Preorder(file) {
			if function, ok := node.(*ast.FuncDecl); ok {
				p.functions = append(p.functions, function)
			} else if value, ok := node.(*ast.ValueSpec); ok && len(value.Values) == 1 {
				p.constants[value.Names[0].Name] = value.Values[0]
			}
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// standingWarnings lists all that reach a sink. What only hands a warning on becomes a sink too.
func (p *product) standingWarnings() (found []warningInCode) {
	for known := 0; known < len(p.sinks); {
		known, found = len(p.sinks), nil
		for _, function := range p.functions {
			for node := range ast.Preorder(function) {
				warning := p.warningIn(node)
				switch holder, name := nameOf(warning); {
				case warning == nil:
				case holder != "" && p.constants[name] == nil:
					p.sinks[name] = true
				case isParameter(function, name):
					p.sinks[function.Name.Name] = true
				default:
					for _, text := range p.formats(function, warning) {
						found = append(found, warningInCode{p.files.Position(node.Pos()), text})
					}
				}
			}
		}
	}
	return found
}

// warningIn gives what the node hands to a sink, or nil.
func (p *product) warningIn(node ast.Node) ast.Expr {
	switch node := node.(type) {
	case *ast.CallExpr:
		if qualifier, name := nameOf(node.Fun); p.sinks[name] && qualifier != "slog" && len(node.Args) > 0 {
			return node.Args[len(node.Args)-1]
		}
	case *ast.KeyValueExpr:
		if _, name := nameOf(node.Key); p.sinks[name] {
			return node.Value
		}
	}
	return nil
}

// formats gives each text that an expression can have, with its verbs unfilled.
func (p *product) formats(in *ast.FuncDecl, expression ast.Expr) (texts []string) {
	switch e := expression.(type) {
	case *ast.BasicLit:
		text, _ := strconv.Unquote(e.Value) // It has been parsed.
		return []string{text}
	case *ast.BinaryExpr:
		return []string{strings.Join(slices.Concat(p.formats(in, e.X), p.formats(in, e.Y)), "")}
	case *ast.CallExpr:
		_, name := nameOf(e.Fun)
		if name == "Sprintf" {
			return p.formats(in, e.Args[0])
		}
		texts = p.formatsReturnedBy(name)
	default:
		_, name := nameOf(e)
		if texts = p.formatsAssigned(in, name); texts == nil && p.constants[name] != nil {
			texts = p.formats(in, p.constants[name])
		} else if texts == nil && name == "warning" {
			return nil // It stood in the bookmark before.
		}
	}
	if texts == nil {
		return []string{""}
	}
	return texts
}

func (p *product) formatsReturnedBy(name string) (texts []string) {
	for _, function := range p.functions {
		if function.Name.Name != name {
			continue
		}
		for node := range ast.Preorder(function) {
			if result, ok := node.(*ast.ReturnStmt); ok && len(result.Results) > 0 {
				texts = append(texts, p.formats(function, result.Results[0])...)
			}
		}
	}
	return texts
}

func (p *product) formatsAssigned(in *ast.FuncDecl, variable string) (texts []string) {
	for node := range ast.Preorder(in) {
		if assignment, ok := node.(*ast.AssignStmt); ok {
			if _, name := nameOf(assignment.Lhs[0]); name == variable && assignment.Tok == token.DEFINE {
				texts = append(texts, p.formats(in, assignment.Rhs[0])...)
			}
		}
	}
	return texts
}

func nameOf(expression ast.Expr) (qualifier, name string) {
	switch e := expression.(type) {
	case *ast.Ident:
		return "", e.Name
	case *ast.SelectorExpr:
		_, qualifier = nameOf(e.X)
		return qualifier, e.Sel.Name
	}
	return "", ""
}

func isParameter(function *ast.FuncDecl, name string) bool {
	return slices.ContainsFunc(function.Type.Params.List, func(field *ast.Field) bool {
		return slices.ContainsFunc(field.Names, func(other *ast.Ident) bool { return other.Name == name })
	})
}
