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
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var (
	record  = flag.Bool("record", false, "write the exported names to api.txt")
	promise = flag.Bool("promise", false, "at a release, write the names that the manuals show to promised.txt")
)

const (
	apiFile      = "api.txt"
	promisedFile = "test/repocheck/testdata/promised.txt"
)

func readLines(t *testing.T, file string) []string {
	return strings.Split(strings.TrimSpace(files(t, ".txt")[file]), "\n")
}

func writeLines(t *testing.T, file string, lines []string) {
	text := strings.Join(slices.Compact(slices.Sorted(slices.Values(lines))), "\n") + "\n"
	require.NoError(t, os.WriteFile(filepath.Join(root, file), []byte(text), 0o644))
}

func TestPublicAPIIsAsRecorded(t *testing.T) {
	current := publicAPI(t)
	if *record {
		writeLines(t, apiFile, current)
	}
	recorded := readLines(t, apiFile)
	assert.Empty(t, without(recorded, current), "these are gone or changed; run this test with -record")
	assert.Empty(t, without(current, recorded), "these are new; run this test with -record")
}

func TestPromisedNamesAreKeptOrHaveAnUpgradeStep(t *testing.T) {
	manuals, current := files(t, ".md"), readLines(t, apiFile)
	if *promise {
		var shown strings.Builder
		for path, manual := range manuals {
			if path == "README.md" || strings.HasPrefix(path, "docs/") && path != "docs/contributing.md" {
				shown.WriteString(manual)
			}
		}
		writeLines(t, promisedFile, slices.DeleteFunc(slices.Clone(current), func(line string) bool { return !mentions(shown.String(), line) }))
	}
	_, upgrading, _ := strings.Cut(manuals["CHANGELOG.md"], "\n## Upgrading\n")
	upgrading, _, _ = strings.Cut(upgrading, "\n## ")
	for _, line := range without(readLines(t, promisedFile), current) {
		assert.True(t, mentions(upgrading, line), `the last release's manuals show this, so keep it or name it under "Upgrading" in CHANGELOG.md: %s`, line)
	}
}

// declaredName finds the name of the function, method, field, type or value in a line of api.txt.
var declaredName = regexp.MustCompile(`: (?:func \(.*?\)\.|field \w+(?:\[.*?\])?\.|\w+ )(\w+)`)

func mentions(text, apiLine string) bool {
	return regexp.MustCompile(`\b` + declaredName.FindStringSubmatch(apiLine)[1] + `\b`).MatchString(text)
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
