package command

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/credfresh/credfresh/cli/credfresh/internal/config"
	"github.com/credfresh/credfresh/cli/credfresh/internal/credential"
	"github.com/credfresh/credfresh/cli/credfresh/internal/outlet"
	"github.com/credfresh/credfresh/cli/credfresh/internal/setting"
	"github.com/credfresh/credfresh/cli/credfresh/internal/source"
)

var record = flag.Bool("record", false, "write the tables of the reference page")

const repository = "../../../.."

func readPage(t *testing.T, path string) string {
	page, err := os.ReadFile(path)
	require.NoError(t, err)
	return strings.ReplaceAll(string(page), "\r\n", "\n")
}

func TestTheReferenceHasTheCommandsOwnFlagsAndKeys(t *testing.T) {
	path := filepath.Join(repository, "docs", "command-reference.md")
	page := readPage(t, path)
	want := page
	for name, tables := range map[string]string{"flags": flagTables(), "keys": keyTables()} {
		before, rest, begun := strings.Cut(want, "<!-- begin "+name+" -->\n")
		_, after, ended := strings.Cut(rest, "<!-- end "+name+" -->")
		require.True(t, begun && ended, name)
		want = fmt.Sprintf("%s<!-- begin %s -->\n%s\n<!-- end %[2]s -->%[4]s", before, name, tables, after)
	}
	if *record {
		require.NoError(t, os.WriteFile(path, []byte(want), 0o644))
		return
	}
	assert.Equal(t, want, page, "run this test with -record")
}

func flagTables() string {
	root := newRoot("")
	commands := slices.DeleteFunc(slices.Clone(root.Commands()), func(cmd *cobra.Command) bool { return cmd.Hidden || cmd.HasSubCommands() })
	var text strings.Builder
	text.WriteString("\n| Subcommand | What it does |\n|---|---|\n")
	var rows []string
	owners := map[string][]string{}
	for _, cmd := range commands {
		fmt.Fprintf(&text, "| `%s` | %s. |\n", strings.ReplaceAll(cmd.Use, "|", `\|`), cmd.Short)
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			row := flagRow(f)
			if owners[row] = append(owners[row], cmd.Name()); len(owners[row]) == 1 {
				rows = append(rows, row)
			}
		})
	}
	text.WriteString("\n| Flag | What it does | Subcommands |\n|---|---|---|\n")
	for _, row := range rows {
		fmt.Fprintf(&text, "%s %s |\n", row, strings.Join(owners[row], ", "))
	}
	root.PersistentFlags().VisitAll(func(f *pflag.Flag) { fmt.Fprintf(&text, "%s all |\n", flagRow(f)) })
	return text.String()
}

func flagRow(f *pflag.Flag) string {
	value, usage := pflag.UnquoteUsage(f)
	if !slices.Contains([]string{"", "0", "false"}, f.DefValue) {
		usage += " (default " + f.DefValue + ")"
	}
	usage = strings.NewReplacer("*", `\*`, "$", `\$`).Replace(usage)
	return fmt.Sprintf("| `%s` | %s. |", strings.TrimSpace("--"+f.Name+" "+strings.ToUpper(value)), strings.ToUpper(usage[:1])+usage[1:])
}

func keyTables() string {
	text := "\nAny credential may have these keys, and those of the [outlets](#outlets).\n" + keyTable([]setting.Declared{config.TypeKey(), credential.LoginKey})
	for _, t := range source.Types {
		text += fmt.Sprintf("\n### type = %q\n\n%s\n%s", t.Name, t.Help, keyTable(t.Keys))
	}
	text += "\n## Outlets\n\nAn outlet is a way in which programs get a credential. One with no keys needs no setting up.\n"
	for _, o := range outlet.Outlets {
		text += fmt.Sprintf("\n### The %s outlet\n\n%s\n%s", o.Name, o.Help, keyTable(o.Keys))
	}
	return text
}

func keyTable(keys []setting.Declared) string {
	if keys == nil {
		return ""
	}
	return "\n| Key | Value | Meaning |\n|---|---|---|\n" + keyRows("", keys)
}

func keyRows(prefix string, keys []setting.Declared) (rows string) {
	for _, key := range keys {
		d := key.Describe()
		if d.Required {
			d.Help += " It is required."
		}
		rows += fmt.Sprintf("| `%s%s` | %s | %s |\n", prefix, d.Name, d.Form, d.Help) + keyRows(prefix+d.Name+".", d.Fields)
	}
	return rows
}

// snippets returns the fenced blocks of all manuals, in the languages that match.
func snippets(t *testing.T, languages string) (blocks []string) {
	pages, err := filepath.Glob(filepath.Join(repository, "docs", "*.md"))
	require.NoError(t, err)
	fenced := regexp.MustCompile("(?s)```(?:" + languages + ")\n(.*?)```")
	for _, path := range append(pages, filepath.Join(repository, "README.md")) {
		for _, match := range fenced.FindAllStringSubmatch(readPage(t, path), -1) {
			blocks = append(blocks, match[1])
		}
	}
	require.NotEmpty(t, blocks)
	return blocks
}

func TestEachConfigurationFileInTheManualsIsAccepted(t *testing.T) {
	for _, snippet := range snippets(t, "toml") {
		file, err := config.Parse(filepath.Join(t.TempDir(), "config.toml"), []byte(snippet))
		if assert.NoError(t, err, snippet) {
			assert.NotEmpty(t, file.Specs, snippet)
		}
	}
}

func TestEachCommandLineInTheManualsHasOnlyRealFlags(t *testing.T) {
	call, flagName := regexp.MustCompile(`[\s(]credfresh ([a-z-]+)(.*)`), regexp.MustCompile(` --([a-z][a-z-]*)`)
	calls := call.FindAllStringSubmatch("\n"+strings.Join(snippets(t, "sh|yaml|ini"), "\n"), -1)
	require.NotEmpty(t, calls)
	for _, match := range calls {
		cmd, _, err := newRoot("").Find(match[1:2])
		require.NoError(t, err, match[0])
		ours, _, _ := strings.Cut(match[2], " -- ")
		for _, name := range flagName.FindAllStringSubmatch(ours, -1) {
			assert.NotNil(t, cmd.Flag(name[1]), match[0])
		}
	}
}
