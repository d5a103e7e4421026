package repocheck

import (
	"flag"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var record = flag.Bool("record", false, "add new exported names to api.txt")

const apiFile = "api.txt"

// Recording only ever adds lines, so it cannot hide a break.
func TestPublicAPIIsAsRecorded(t *testing.T) {
	recorded, current := strings.Split(strings.TrimSpace(files(t, ".txt")[apiFile]), "\n"), publicAPI(t)
	if *record {
		recorded = slices.Compact(slices.Sorted(slices.Values(append(recorded, current...))))
		recorded = without(recorded, []string{""})
		require.NoError(t, os.WriteFile(filepath.Join(root, apiFile), []byte(strings.Join(recorded, "\n")+"\n"), 0o644))
	}
	assert.Empty(t, without(recorded, current), "these are gone or changed, which breaks users' programs")
	assert.Empty(t, without(current, recorded), "these are new; to keep them for good, run this test with -record")
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

// publicAPI returns a line for each exported name, field and method.
func publicAPI(t *testing.T) (lines []string) {
	exports := map[string]string{}
	for _, dir := range published(t) {
		public := slices.DeleteFunc(goList(t, dir, "-f", "{{if and .GoFiles (ne .Name `main`)}}{{.ImportPath}}{{end}}", "./..."), func(path string) bool {
			return strings.Contains(path, "/internal/") || strings.Contains(path, "/examples/")
		})
		for _, line := range goList(t, dir, append([]string{"-export", "-f", "{{.ImportPath}} {{.Export}}"}, public...)...) {
			path, export, _ := strings.Cut(line, " ")
			exports[path] = export
		}
	}
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for path := range exports {
		pkg, err := compiled.Import(path)
		require.NoError(t, err)
		for _, name := range pkg.Scope().Names() {
			if object := pkg.Scope().Lookup(name); object.Exported() {
				for _, line := range describe(object, types.RelativeTo(pkg)) {
					lines = append(lines, strings.ReplaceAll(path+": "+line, module+"/", ""))
				}
			}
		}
	}
	return lines
}

func describe(object types.Object, qualify types.Qualifier) []string {
	if constant, ok := object.(*types.Const); ok {
		return []string{types.ObjectString(object, qualify) + " = " + constant.Val().ExactString()}
	}
	named, ok := object.Type().(*types.Named)
	if _, isType := object.(*types.TypeName); !isType || !ok {
		return []string{types.ObjectString(object, qualify)}
	}

	name := types.TypeString(named, qualify)
	lines := []string{types.ObjectString(object, qualify)}
	if fields, ok := named.Underlying().(*types.Struct); ok { // a struct may gain fields
		lines[0] = "type " + name + " struct"
		if types.Comparable(named) && !slices.ContainsFunc(slices.Collect(fields.Fields()), func(f *types.Var) bool { return !f.Exported() }) {
			lines = append(lines, "type "+name+" is comparable")
		}
		for field := range fields.Fields() {
			if field.Exported() {
				lines = append(lines, fmt.Sprintf("field %s.%s %s", name, field.Name(), types.TypeString(field.Type(), qualify)))
			}
		}
	}
	for method := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		if method.Obj().Exported() {
			lines = append(lines, types.ObjectString(method.Obj(), qualify))
		}
	}
	return lines
}
